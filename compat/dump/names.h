/* perf's names for registers and for the kinds of branch in a branch stack. */
#ifndef COMPAT_DUMP_NAMES_H
#define COMPAT_DUMP_NAMES_H

#include <auxflow/base.h>

/* @arch is the recording's, or NULL for x86. */
const char *register_name(const char *arch, unsigned bit);

/* Both take the flags of a struct auxflow_branch, and give "" if those do not say. */
const char *branch_type_name(uint64_t flags);
const char *branch_speculation_name(uint64_t flags);

#endif
