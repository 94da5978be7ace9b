/* perf's names for the flags of a branch. Any thread may call these. */
#ifndef COMPAT_SAMPLE_FLAGS_H
#define COMPAT_SAMPLE_FLAGS_H

#include <auxflow/util.h>

#define FLAGS_WIDTH 21

/* Appends "call", "tr end  jcc" or "jmp   (x)" in FLAGS_WIDTH columns, or else the letters. */
void put_flags(struct auxflow_text *out, uint32_t flags);
/* Appends a letter for each flag, such as "bc" for a call. */
void put_flag_letters(struct auxflow_text *out, uint32_t flags);

#endif
