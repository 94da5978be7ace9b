/* The few packets that the fast path reads in place. Sixteen bytes must be readable at each. */
#ifndef PT_PACKET_RAW_H
#define PT_PACKET_RAW_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
	PT_RAW_ESCAPE = 0x02,
	PT_RAW_MTC = 0x59,
	PT_RAW_MODE = 0x99,
	/* The low bits of a header, below the form of its address. */
	PT_RAW_IP_TYPE = 0x1f,
	PT_RAW_TIP = 0x0d,
	PT_RAW_FUP = 0x1d,
	/* After an escape. */
	PT_RAW_PIP = 0x43,
	PT_RAW_LONG_TNT = 0xa3,
	PT_RAW_PIP_SIZE = 8,
};

static inline bool pt_raw_is_long_tnt(const uint8_t *bytes)
{
	return bytes[0] == PT_RAW_ESCAPE && bytes[1] == PT_RAW_LONG_TNT;
}

static inline bool pt_raw_is_pip(const uint8_t *bytes)
{
	return bytes[0] == PT_RAW_ESCAPE && bytes[1] == PT_RAW_PIP;
}

static inline bool pt_raw_pip_is_guest(const uint8_t *bytes)
{
	return bytes[2] & 1;
}

/* Returns the size of the packet, or 0 if it is not of @type or has no address. */
static inline unsigned pt_raw_ip(const uint8_t *bytes, uint8_t type, uint64_t last_ip,
				 uint64_t *address)
{
	static const uint8_t sizes[8] = { 0, 3, 5, 7, 7, 0, 9, 0 };
	static const uint64_t masks[8] = { 0, 0xffff,	 0xffffffff, 0xffffffffffff, 0xffffffffffff,
					   0, UINT64_MAX };
	unsigned form = bytes[0] >> 5;
	uint64_t payload;

	memcpy(&payload, bytes + 1, sizeof(payload));
	*address = (last_ip & ~masks[form]) | (payload & masks[form]);
	*address = form == 3 ? (uint64_t)((int64_t)(payload << 16) >> 16) : *address;
	return (bytes[0] & PT_RAW_IP_TYPE) == type ? sizes[form] : 0;
}

static inline unsigned pt_raw_tip(const uint8_t *bytes, uint64_t last_ip, uint64_t *target)
{
	return pt_raw_ip(bytes, PT_RAW_TIP, last_ip, target);
}

/* Whether it is a short TNT or a TIP, which cannot be used without reading code. */
static inline bool pt_raw_needs_code(const uint8_t *bytes)
{
	uint64_t unused;

	return (bytes[0] > PT_RAW_ESCAPE && !(bytes[0] & 1)) || pt_raw_tip(bytes, 0, &unused);
}

/* Whether it is a FUP, a mode, or escaped and no TNT. Two bytes are enough for this one. */
static inline bool pt_raw_is_odd(const uint8_t *bytes)
{
	return (bytes[0] == PT_RAW_ESCAPE && !pt_raw_is_long_tnt(bytes)) ||
	       (bytes[0] & PT_RAW_IP_TYPE) == PT_RAW_FUP || bytes[0] == PT_RAW_MODE;
}

#endif
