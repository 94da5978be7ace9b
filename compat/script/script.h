/* The "script" subcommand. */
#ifndef COMPAT_SCRIPT_SCRIPT_H
#define COMPAT_SCRIPT_SCRIPT_H

#include <stdbool.h>

/* argv[0] is "script". Returns the exit status. */
int script_main(int argc, char **argv, bool may_page);

#endif
