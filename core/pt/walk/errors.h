/* Why each error arose and what it cost, for the session's error counts. */
#ifndef PT_WALK_ERRORS_H
#define PT_WALK_ERRORS_H

#include "pt/walk/decoder.h"

/* Describes the failure in the draft. This only looks at the trace, and moves nothing. */
void pt_describe_error(const struct pt_decoder *d, struct step_note *note);

#endif
