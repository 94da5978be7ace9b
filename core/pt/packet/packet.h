/* Sets of packet types, for saying what may appear where, and a way to look ahead at packets. */
#ifndef PT_PACKET_PACKET_H
#define PT_PACKET_PACKET_H

#include <auxflow/pt_packet.h>
#include <private/host.h>

#define PT_SET(name) (UINT64_C(1) << AUXFLOW_PT_##name)

#define PT_TIPS (PT_SET(TIP) | PT_SET(TIP_PGE) | PT_SET(TIP_PGD))
#define PT_TIMING (PT_SET(TSC) | PT_SET(TMA) | PT_SET(MTC) | PT_SET(CYC) | PT_SET(CBR))
/* The timing packets that fall due at any moment, even between two packets of one event. */
#define PT_TICKS (PT_SET(MTC) | PT_SET(CYC))
#define PT_MODES (PT_SET(MODE_EXEC) | PT_SET(MODE_TSX) | PT_SET(PIP))
#define PT_IGNORED (PT_SET(PAD) | PT_SET(VMCS) | PT_SET(MNT) | PT_SET(TRIG))
#define PT_POWER (PT_SET(EXSTOP) | PT_SET(MWAIT) | PT_SET(PWRE) | PT_SET(PWRX))
#define PT_EVENTS                                                                                  \
	(PT_POWER | PT_SET(PTWRITE) | PT_SET(BBP) | PT_SET(BIP) | PT_SET(BEP) | PT_SET(CFE) |      \
	 PT_SET(EVD))
/* What a PSB+ may hold, besides its FUP. */
#define PT_STATUS (PT_TIMING | PT_MODES | PT_IGNORED)

static inline bool pt_is(const struct auxflow_pt_packet *packet, uint64_t set)
{
	return set >> packet->type & 1;
}

/* The trace that follows a packet in its buffer. */
struct pt_lookahead {
	const uint8_t *next, *end;
	uint8_t item_size;
	uint8_t errata;
};

static inline struct auxflow_pt_packet pt_parse_ahead(struct pt_lookahead *ahead)
{
	return auxflow_pt_parse_with_errata(ahead->next, (size_t)(ahead->end - ahead->next),
					    &ahead->item_size, ahead->errata);
}

#endif
