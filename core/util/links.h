/* Follows symbolic links to where they lead, also if nothing is there yet. */
#ifndef UTIL_LINKS_H
#define UTIL_LINKS_H

/* The number of the descriptor that @path stands for, as /dev/stdout does for 1, or else -1. */
int links_descriptor(const char *path);

#endif
