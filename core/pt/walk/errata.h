/* Where the reference walk corrects for errata. The fast path leaves all these places to it. */
#ifndef PT_WALK_ERRATA_H
#define PT_WALK_ERRATA_H

#include "pt/packet/errata.h"
#include "pt/walk/instructions.h"

/*
 * APL11, APL12 and SKD010, for a packet between an OVF and the return of tracing. Returns whether
 * it has dealt with @packet, and then sets *@result.
 */
bool pt_mend_overflow(struct pt_decoder *d, const struct auxflow_pt_packet *packet,
		      enum pt_result *result);

/* BDM70: whether the PSB+ at the cursor was written while tracing was off, even if it has a FUP. */
bool pt_psb_precedes_pge(const struct pt_decoder *d);

/* SKD022: whether the FUP that the walk has reached is that of a VM entry which does run. */
bool pt_fup_is_of_vm_entry(struct pt_decoder *d);

/* BDM64: corrects the next TNT bit, which belongs to the branch that @walk ends at. */
void pt_mend_bit_before_abort(struct pt_decoder *d, const struct pt_walk *walk);

/* BDM64: the true target of the indirect branch whose TIP was the last packet. */
uint64_t pt_target_before_abort(struct pt_decoder *d);

static inline bool pt_has_erratum(const struct pt_decoder *d, uint32_t errata)
{
	return d->config->settings.errata & errata;
}

#endif
