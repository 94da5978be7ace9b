/* Lets a directory from "auxflow pack" stand for its recording and the options that it needs. */
#ifndef COMPAT_OPTIONS_PACKED_H
#define COMPAT_OPTIONS_PACKED_H

#include "options/common.h"

/*
 * Makes @operand the input, before common_options_finish(). If it is a folder that has a perf.data,
 * that is the input, and a file "args" beside it replaces the options that locate files. The paths
 * are kept in @arena.
 */
int packed_choose_input(struct common_options *options, const char *operand,
			struct auxflow_arena *arena, struct auxflow_error *error);

#endif
