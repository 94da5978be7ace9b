/* Names for functions that stay the same when a program is built again. */
#ifndef DIFF_NAMES_H
#define DIFF_NAMES_H

#include <auxflow/util.h>

/* Appends @name without the marks and numbers that compilers give to its copies, and a zero. */
void name_across_builds(struct auxflow_text *out, const char *name);

#endif
