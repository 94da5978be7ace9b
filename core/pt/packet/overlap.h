/* Snapshots and AUX-area samples repeat trace, which is found by the TSC packets of its PSB+. */
#ifndef PT_PACKET_OVERLAP_H
#define PT_PACKET_OVERLAP_H

#include <auxflow/pt.h>

/* Returns the TSC packet of the PSB+ at @psb, or NULL. Its seven bytes are put in *@tsc. */
const uint8_t *pt_psb_tsc(const uint8_t *psb, const uint8_t *end, uint64_t *tsc);

#endif
