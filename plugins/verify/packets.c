/* Packets that libipt needs help with. */
#include "reference.h"

#include <auxflow/pt_packet.h>

#define TIP_PGE_OPCODE 0x11
#define WHOLE_ADDRESS 6 /* as the IPBytes field */
#define WHOLE_PACKET_SIZE (1 + sizeof(uint64_t))

static bool is_flow(uint8_t type)
{
	return type == AUXFLOW_PT_BAD || type == AUXFLOW_PT_PSB || type == AUXFLOW_PT_OVF ||
	       (type >= AUXFLOW_PT_TNT && type <= AUXFLOW_PT_FUP);
}

/* Moves *@at to the next packet that bears on the flow. */
static struct auxflow_pt_packet next_flow(uint8_t **at, const uint8_t *end, bool *has_left_psb)
{
	for (uint8_t item_size = 0;;) {
		struct auxflow_pt_packet packet =
			auxflow_pt_parse(*at, (size_t)(end - *at), &item_size);

		if (is_flow(packet.type))
			return packet;
		*has_left_psb |= packet.type == AUXFLOW_PT_PSBEND;
		*at += packet.size;
	}
}

/* Drops the FUP, and uses its room to spell out the address of the TIP.PGE. */
static void mend_psb(uint8_t *psb, const uint8_t *end)
{
	uint8_t *first = psb + AUXFLOW_PT_PSB_SIZE;
	bool has_left_psb = false;
	struct auxflow_pt_packet fup = next_flow(&first, end, &has_left_psb);

	if (fup.type != AUXFLOW_PT_FUP || !fup.count || has_left_psb)
		return;

	uint8_t *between = first + fup.size, *second = between;
	struct auxflow_pt_packet enable = next_flow(&second, end, &has_left_psb);

	if (enable.type != AUXFLOW_PT_TIP_PGE || !enable.count ||
	    (size_t)fup.size + enable.size < WHOLE_PACKET_SIZE)
		return;

	uint64_t address = auxflow_pt_address(&enable, auxflow_pt_address(&fup, 0));
	uint8_t *room = first + (second - between);

	memmove(first, between, (size_t)(second - between));
	memset(room, 0, (size_t)fup.size + enable.size);
	*room = WHOLE_ADDRESS << 5 | TIP_PGE_OPCODE;
	memcpy(room + 1, &address, sizeof(address));
}

/*
 * Some processors put a FUP in a PSB+ although tracing is enabled only by the TIP.PGE after it.
 * perf forgives that everywhere. libipt does only on models known for erratum BDM70, and then
 * forgets the FUP's address, against which the TIP.PGE may be compressed.
 */
void mend_early_fups(uint8_t *trace, size_t size)
{
	const uint8_t *end = trace + size;

	for (uint8_t *psb = trace; (psb = (uint8_t *)auxflow_pt_find_psb(psb, (size_t)(end - psb)));
	     psb += AUXFLOW_PT_PSB_SIZE)
		mend_psb(psb, end);
}

static bool is_before_fup(uint8_t *at, const uint8_t *end)
{
	bool has_left_psb = false;

	return next_flow(&at, end, &has_left_psb).type == AUXFLOW_PT_FUP && !has_left_psb;
}

/* A FUP has to stay, since later addresses are compressed against it. An EXSTOP takes it over. */
static void hide(uint8_t *packet, size_t size, bool has_fup)
{
	static const uint8_t exstop_with_ip[] = { 0x02, 0xe2 };

	memset(packet, 0, size);
	if (has_fup)
		memcpy(packet, exstop_with_ip, sizeof(exstop_with_ip));
}

/* Goes from a PSB to the end, or to bytes that are no packet. Returns where it stopped. */
static uint8_t *hide_from_psb(uint8_t *at, const uint8_t *end, bool has_event_trace)
{
	bool is_in_psb = false;

	for (uint8_t item_size = 0;;) {
		struct auxflow_pt_packet packet =
			auxflow_pt_parse(at, (size_t)(end - at), &item_size);

		if (packet.type == AUXFLOW_PT_BAD)
			return at;
		if (packet.type == AUXFLOW_PT_PSB || packet.type == AUXFLOW_PT_PSBEND ||
		    packet.type == AUXFLOW_PT_OVF)
			is_in_psb = packet.type == AUXFLOW_PT_PSB;
		if (packet.type >= AUXFLOW_PT_BBP)
			hide(at, packet.size, packet.has_fup);
		else if (packet.type == AUXFLOW_PT_MODE_EXEC && has_event_trace && !is_in_psb &&
			 is_before_fup(at, end))
			hide(at, packet.size, true);
		at += packet.size;
	}
}

/*
 * libipt 2.0 is older than PEBS via PT, Event Trace and trigger tracing. Their packets do not
 * change the flow, and neither does the MODE.Exec with a FUP by which Event Trace reports CLI and
 * STI.
 */
void hide_new_packets(uint8_t *trace, size_t size, bool has_event_trace)
{
	const uint8_t *end = trace + size;

	for (uint8_t *at = trace; (at = (uint8_t *)auxflow_pt_find_psb(at, (size_t)(end - at)));)
		at = hide_from_psb(at, end, has_event_trace);
}
