/*
 * Parses Intel PT packets one at a time, for a plugin or host that reads the trace for itself. The
 * caller owns the bytes and all state, so any thread may call these functions.
 */
#ifndef AUXFLOW_PT_PACKET_H
#define AUXFLOW_PT_PACKET_H

#include <auxflow/base.h>

#define AUXFLOW_PT_PSB_SIZE 16

/* After each name: what @count and @payload hold. */
enum auxflow_pt_packet_type {
	AUXFLOW_PT_BAD,
	AUXFLOW_PT_PAD,
	AUXFLOW_PT_TNT,	      /* the number of bits; the bits, oldest in bit 63 */
	AUXFLOW_PT_TIP,	      /* the IPBytes field; the address bytes */
	AUXFLOW_PT_TIP_PGE,   /* the same */
	AUXFLOW_PT_TIP_PGD,   /* the same */
	AUXFLOW_PT_FUP,	      /* the same */
	AUXFLOW_PT_MODE_EXEC, /* the mode byte; 16, 32 or 64 */
	AUXFLOW_PT_MODE_TSX,  /* -; 1 in a transaction, 2 at an abort */
	AUXFLOW_PT_PIP,	      /* -; six bytes, with the non-root bit lowest */
	AUXFLOW_PT_VMCS,      /* -; the address >> 12 */
	AUXFLOW_PT_TSC,
	AUXFLOW_PT_TMA, /* the fast counter; the low bits of the crystal clock */
	AUXFLOW_PT_MTC,
	AUXFLOW_PT_CYC,
	AUXFLOW_PT_CBR, /* -; two bytes, with the ratio lowest */
	AUXFLOW_PT_PSB,
	AUXFLOW_PT_PSBEND,
	AUXFLOW_PT_OVF,
	AUXFLOW_PT_TRACESTOP,
	AUXFLOW_PT_MNT,
	AUXFLOW_PT_PTWRITE, /* the PayloadBytes field; the operand */
	AUXFLOW_PT_EXSTOP,
	AUXFLOW_PT_MWAIT,
	AUXFLOW_PT_PWRE,
	AUXFLOW_PT_PWRX,
	AUXFLOW_PT_BBP, /* 1 for 4-byte items; the block type */
	AUXFLOW_PT_BIP, /* the item number; its value */
	AUXFLOW_PT_BEP,
	AUXFLOW_PT_CFE, /* the event type; the vector */
	AUXFLOW_PT_EVD, /* the data type; the data */
	AUXFLOW_PT_TRIG,
};

struct auxflow_pt_packet {
	uint64_t payload;
	uint16_t count;
	uint8_t type;
	uint8_t size; /* without any padding that follows */
	bool has_fup; /* the IP bit of PTWRITE, EXSTOP, BEP, CFE and TRIG */
};

/*
 * Parses the packet at @bytes. *@item_size, zero at the start of a stream, remembers an open PEBS
 * block. A packet that is invalid or cut short comes back as AUXFLOW_PT_BAD, of size 1.
 */
AUXFLOW_API struct auxflow_pt_packet auxflow_pt_parse(const uint8_t *bytes, size_t size,
						      uint8_t *item_size);

/* Returns the set of errata of the processor that a recording's CPUID text, or NULL, names. */
AUXFLOW_API uint32_t auxflow_pt_errata(const char *cpuid);

/* Returns the first PSB packet that lies wholly within the bytes, or NULL. */
AUXFLOW_API const uint8_t *auxflow_pt_find_psb(const uint8_t *bytes, size_t size);

/* Returns the address that an IP packet with a non-zero @count stands for. */
static inline uint64_t auxflow_pt_address(const struct auxflow_pt_packet *packet, uint64_t last_ip)
{
	if (packet->count == 3)
		return (uint64_t)((int64_t)(packet->payload << 16) >> 16);
	if (packet->count == 6)
		return packet->payload;

	unsigned bits = packet->count == 4 ? 48 : 16U * packet->count;

	return last_ip >> bits << bits | packet->payload;
}

#endif
