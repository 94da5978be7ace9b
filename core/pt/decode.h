/* One call of the PT decoder, which alternates between the fast path and the reference walk. */
#ifndef PT_DECODE_H
#define PT_DECODE_H

#include "pt/walk/decoder.h"

/* It adds the actions of the reference walk to *@actions. Returns 0, or -1 if out of memory. */
int pt_decode(struct pt_decoder *d, uint64_t *actions);

#endif
