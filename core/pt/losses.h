/* Why each error arose and what it cost, for the session's ledger. */
#ifndef PT_LOSSES_H
#define PT_LOSSES_H

#include "pt/decoder.h"
#include "pt/owner.h"

/* Describes the failure in the draft. This only looks at the trace, and moves nothing. */
void pt_describe_loss(const struct pt_decoder *d, struct pt_note *note);

/* For the session's thread. Returns 0, or -1 if out of memory. */
int pt_count_loss(struct pt_owner *owner, const struct pt_note *note);

#endif
