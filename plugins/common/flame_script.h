/* The style sheet and the script of a flame graph. */
#ifndef COMMON_FLAME_SCRIPT_H
#define COMMON_FLAME_SCRIPT_H

extern const char flame_style[], flame_script[];

#endif
