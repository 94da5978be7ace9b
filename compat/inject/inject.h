/*
 * auxflow inject rewrites a recording, with samples in place of its trace or with a guest's records
 * added.
 */
#ifndef COMPAT_INJECT_INJECT_H
#define COMPAT_INJECT_INJECT_H

/* argv[0] is "inject". Returns the exit status. */
int inject_main(int argc, char **argv);

#endif
