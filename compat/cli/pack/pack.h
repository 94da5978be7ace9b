/* auxflow pack: a recording and the files that it needs, in one directory that decodes anywhere. */
#ifndef COMPAT_CLI_PACK_PACK_H
#define COMPAT_CLI_PACK_PACK_H

/* Returns the exit status. */
int pack_main(int argc, char **argv);

#endif
