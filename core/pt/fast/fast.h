/*
 * The fast path follows TNT, TIP, MTC and CYC packets over cached blocks. Where the trace is
 * ordinary it takes over from the reference walk, and leaves the same state, steps and marks.
 */
#ifndef PT_FAST_FAST_H
#define PT_FAST_FAST_H

#include "pt/walk/decoder.h"

/*
 * Gives @d what its worker keeps in *@fast, which starts as NULL. If memory runs out, @d is left to
 * do without the fast path.
 */
void pt_fast_prepare(struct pt_fast **fast, struct pt_decoder *d);
void pt_fast_free(struct pt_fast *fast);

/* Returns whether it took over. */
bool pt_run_fast(struct pt_decoder *d);

#endif
