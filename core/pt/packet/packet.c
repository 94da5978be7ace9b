/* The packet layouts of Intel's manual, volume 3, chapter "Intel Processor Trace". */
#include "pt/packet/packet.h"

#include <string.h>

/* A packet of fixed size, whose payload is a run of whole bytes. */
struct layout {
	uint8_t type, size, payload_at, payload_size;
};

/* By the byte that follows the escape, 0x02. */
static const struct layout escaped[256] = {
	[0x03] = { AUXFLOW_PT_CBR, 4, 2, 2 },	  [0x12] = { AUXFLOW_PT_PTWRITE, 6, 2, 4 },
	[0x13] = { AUXFLOW_PT_CFE, 4, 3, 1 },	  [0x22] = { AUXFLOW_PT_PWRE, 4, 2, 2 },
	[0x23] = { AUXFLOW_PT_PSBEND, 2, 0, 0 },  [0x32] = { AUXFLOW_PT_PTWRITE, 10, 2, 8 },
	[0x33] = { AUXFLOW_PT_BEP, 2, 0, 0 },	  [0x43] = { AUXFLOW_PT_PIP, 8, 2, 6 },
	[0x53] = { AUXFLOW_PT_EVD, 11, 3, 8 },	  [0x62] = { AUXFLOW_PT_EXSTOP, 2, 0, 0 },
	[0x63] = { AUXFLOW_PT_BBP, 3, 2, 1 },	  [0x73] = { AUXFLOW_PT_TMA, 7, 2, 2 },
	[0x82] = { AUXFLOW_PT_PSB, 16, 0, 0 },	  [0x83] = { AUXFLOW_PT_TRACESTOP, 2, 0, 0 },
	[0x92] = { AUXFLOW_PT_PTWRITE, 6, 2, 4 }, [0xa2] = { AUXFLOW_PT_PWRX, 7, 2, 5 },
	[0xa3] = { AUXFLOW_PT_TNT, 8, 2, 6 },	  [0xb2] = { AUXFLOW_PT_PTWRITE, 10, 2, 8 },
	[0xb3] = { AUXFLOW_PT_BEP, 2, 0, 0 },	  [0xc2] = { AUXFLOW_PT_MWAIT, 10, 2, 8 },
	[0xc3] = { AUXFLOW_PT_MNT, 11, 3, 8 },	  [0xc8] = { AUXFLOW_PT_VMCS, 7, 2, 5 },
	[0xe2] = { AUXFLOW_PT_EXSTOP, 2, 0, 0 },  [0xf3] = { AUXFLOW_PT_OVF, 2, 0, 0 },
};

static const uint8_t psb[AUXFLOW_PT_PSB_SIZE] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
						  2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

static const struct auxflow_pt_packet bad = { .type = AUXFLOW_PT_BAD, .size = 1 };

static inline struct auxflow_pt_packet fixed(struct layout layout, const uint8_t *bytes,
					     size_t size)
{
	if (!layout.size || layout.size > size)
		return bad;

	struct auxflow_pt_packet packet = { .type = layout.type, .size = layout.size };

	if (size - layout.payload_at < sizeof(packet.payload)) {
		for (unsigned i = 0; i < layout.payload_size; i++)
			packet.payload |= (uint64_t)bytes[layout.payload_at + i] << 8 * i;
	} else if (layout.payload_size) {
		memcpy(&packet.payload, bytes + layout.payload_at, sizeof(packet.payload));
		packet.payload &= UINT64_MAX >> (64 - 8 * layout.payload_size);
	}
	return packet;
}

/* The highest set bit of @field only marks where the TNT bits begin. */
static void take_tnt_bits(struct auxflow_pt_packet *packet, uint64_t field)
{
	packet->count = (uint16_t)(63 - __builtin_clzll(field | 1));
	packet->payload = packet->count ? field << (64 - packet->count) : 0;
}

static struct auxflow_pt_packet parse_escaped(const uint8_t *bytes, size_t size)
{
	struct auxflow_pt_packet packet = size < 2 ? bad : fixed(escaped[bytes[1]], bytes, size);

	switch (packet.type) {
	case AUXFLOW_PT_TNT:
		take_tnt_bits(&packet, packet.payload);
		break;
	case AUXFLOW_PT_PSB:
		return memcmp(bytes, psb, sizeof(psb)) != 0 ? bad : packet;
	case AUXFLOW_PT_MNT:
		return bytes[2] == 0x88 ? packet : bad;
	case AUXFLOW_PT_TMA:
		packet.count = (uint16_t)(bytes[5] | (bytes[6] & 1) << 8);
		break;
	case AUXFLOW_PT_PTWRITE:
		packet.count = bytes[1] >> 5 & 3;
		packet.has_fup = bytes[1] >> 7;
		break;
	case AUXFLOW_PT_EXSTOP:
	case AUXFLOW_PT_BEP:
		packet.has_fup = bytes[1] >> 7;
		break;
	case AUXFLOW_PT_BBP:
		packet.count = bytes[2] >> 7;
		packet.payload &= 0x1f;
		break;
	case AUXFLOW_PT_CFE:
		packet.count = bytes[2] & 0x1f;
		packet.has_fup = bytes[2] >> 7;
		break;
	case AUXFLOW_PT_EVD:
		packet.count = bytes[2] & 0x3f;
		break;
	default:
		break;
	}
	return packet;
}

static struct auxflow_pt_packet parse_cyc(const uint8_t *bytes, size_t size)
{
	struct auxflow_pt_packet packet = { .type = AUXFLOW_PT_CYC, .size = 1 };

	packet.payload = bytes[0] >> 3;
	for (bool more = bytes[0] & 4; more; packet.size++) {
		if (packet.size == size || packet.size == 10)
			return bad;
		packet.payload |= (uint64_t)(bytes[packet.size] >> 1) << (7 * packet.size - 2);
		more = bytes[packet.size] & 1;
	}
	return packet;
}

static struct auxflow_pt_packet parse_ip(uint8_t type, const uint8_t *bytes, size_t size)
{
	static const uint8_t sizes[8] = { 1, 3, 5, 7, 7, 0, 9, 0 };
	uint8_t form = bytes[0] >> 5;
	struct layout layout = { type, sizes[form], 1, (uint8_t)(sizes[form] - 1) };
	struct auxflow_pt_packet packet = fixed(layout, bytes, size);

	packet.count = packet.type == type ? form : 0;
	return packet;
}

static struct auxflow_pt_packet parse_mode(const uint8_t *bytes, size_t size)
{
	static const uint8_t widths[3] = { 16, 64, 32 };

	if (size < 2 || bytes[1] >> 5 > 1 || (bytes[1] & 3) == 3)
		return bad;
	if (bytes[1] >> 5)
		return (struct auxflow_pt_packet){ bytes[1] & 3, 0, AUXFLOW_PT_MODE_TSX, 2, false };
	return (struct auxflow_pt_packet){ widths[bytes[1] & 3], bytes[1], AUXFLOW_PT_MODE_EXEC, 2,
					   false };
}

static struct auxflow_pt_packet parse_trigger(const uint8_t *bytes, size_t size)
{
	enum {
		HAS_COUNT = 0x40
	};
	uint8_t length = size > 1 && bytes[1] & HAS_COUNT ? 5 : 3;
	struct layout layout = { AUXFLOW_PT_TRIG, length, 1, (uint8_t)(length - 1) };
	struct auxflow_pt_packet packet = fixed(layout, bytes, size);

	packet.has_fup = packet.payload & 0x80;
	return packet;
}

static struct auxflow_pt_packet parse_odd(const uint8_t *bytes, size_t size)
{
	switch (bytes[0]) {
	case 0x19:
		return fixed((struct layout){ AUXFLOW_PT_TSC, 8, 1, 7 }, bytes, size);
	case 0x59:
		return fixed((struct layout){ AUXFLOW_PT_MTC, 2, 1, 1 }, bytes, size);
	case 0x99:
		return parse_mode(bytes, size);
	case 0xd9:
		return parse_trigger(bytes, size);
	default:
		break;
	}
	switch (bytes[0] & 0x1f) {
	case 0x01:
		return parse_ip(AUXFLOW_PT_TIP_PGD, bytes, size);
	case 0x0d:
		return parse_ip(AUXFLOW_PT_TIP, bytes, size);
	case 0x11:
		return parse_ip(AUXFLOW_PT_TIP_PGE, bytes, size);
	case 0x1d:
		return parse_ip(AUXFLOW_PT_FUP, bytes, size);
	default:
		return bytes[0] & 2 ? parse_cyc(bytes, size) : bad;
	}
}

static struct auxflow_pt_packet parse_even(const uint8_t *bytes, size_t size, uint8_t item_size)
{
	struct auxflow_pt_packet packet = { .type = AUXFLOW_PT_PAD, .size = 1 };

	if (bytes[0] == 2)
		return parse_escaped(bytes, size);
	if (item_size && (bytes[0] & 7) == 4) {
		struct layout layout = { AUXFLOW_PT_BIP, (uint8_t)(1 + item_size), 1, item_size };

		packet = fixed(layout, bytes, size);
		packet.count = bytes[0] >> 3;
	} else if (bytes[0]) {
		packet.type = AUXFLOW_PT_TNT;
		take_tnt_bits(&packet, bytes[0] >> 1);
	}
	return packet;
}

struct auxflow_pt_packet auxflow_pt_parse(const uint8_t *bytes, size_t size, uint8_t *item_size)
{
	const uint64_t within_block = PT_TIMING | (PT_POWER & ~PT_SET(MWAIT)) | PT_SET(BAD) |
				      PT_SET(PAD) | PT_SET(FUP) | PT_SET(MNT) | PT_SET(BIP) |
				      PT_SET(TRIG);

	if (!size)
		return bad;

	struct auxflow_pt_packet packet =
		bytes[0] & 1 ? parse_odd(bytes, size) : parse_even(bytes, size, *item_size);

	if (packet.type == AUXFLOW_PT_BBP)
		*item_size = packet.count ? 4 : 8;
	else if (!pt_is(&packet, within_block))
		*item_size = 0;
	return packet;
}

/*
 * Any PSB covers a whole aligned word, so only those are compared, in a loop that compilers turn
 * into vector code.
 */
static bool has_psb_word(const uint8_t *bytes, size_t words)
{
	uint64_t even, odd;
	unsigned found = 0;

	memcpy(&even, psb, sizeof(even));
	memcpy(&odd, psb + 1, sizeof(odd));
	for (size_t i = 0; i < 2 * words; i++) {
		uint32_t half;

		memcpy(&half, bytes + i * sizeof(half), sizeof(half));
		found |= (half == (uint32_t)even) | (half == (uint32_t)odd);
	}
	return found;
}

const uint8_t *auxflow_pt_find_psb(const uint8_t *bytes, size_t size)
{
	enum {
		STRIDE = 128
	};
	size_t at = 0;

	for (; at + STRIDE + sizeof(psb) <= size; at += STRIDE) {
		if (!has_psb_word(bytes + at, STRIDE / sizeof(uint64_t)))
			continue;

		size_t from = at < sizeof(psb) ? 0 : at - sizeof(psb);
		const uint8_t *found =
			memmem(bytes + from, at + STRIDE + sizeof(psb) - from, psb, sizeof(psb));

		if (found)
			return found;
	}
	at = at < sizeof(psb) ? 0 : at - sizeof(psb);
	return size ? memmem(bytes + at, size - at, psb, sizeof(psb)) : NULL;
}
