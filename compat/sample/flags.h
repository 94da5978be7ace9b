/* perf's names for the flags of a branch. Any thread may call these. */
#ifndef COMPAT_SAMPLE_FLAGS_H
#define COMPAT_SAMPLE_FLAGS_H

#include "options/dialect.h"
#include <auxflow/util.h>

#define FLAGS_WIDTH 21

/* Appends "call", "tr end  jcc" or "jmp   (x)", or else the letters. The caller pads the column. */
void put_flags(struct auxflow_text *out, const struct dialect *dialect, uint32_t flags);
/* The same for scripts, which pad and compare this text. A VM exit stays without a name. */
void put_flags_as_perf(struct auxflow_text *out, const struct dialect *dialect, uint32_t flags);
/* Appends a letter for each flag, such as "bc" for a call. */
void put_flag_letters(struct auxflow_text *out, uint32_t flags);

#endif
