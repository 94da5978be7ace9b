/* perf's names for the flags of a branch. */
#ifndef COMPAT_SAMPLE_FLAGS_H
#define COMPAT_SAMPLE_FLAGS_H

#include <auxflow/util.h>

#define FLAGS_WIDTH 21

/* As "call", "tr end  jcc" or "jmp   (x)", in 21 columns; or as letters, if they have no name. */
void put_flags(struct auxflow_text *out, uint32_t flags);
/* As "bc" for a call. */
void put_flag_letters(struct auxflow_text *out, uint32_t flags);

#endif
