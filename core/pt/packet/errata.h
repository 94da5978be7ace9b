/* The errata of Intel PT that change what a trace means, named as in Intel's updates and libipt. */
#ifndef PT_PACKET_ERRATA_H
#define PT_PACKET_ERRATA_H

#include <auxflow/base.h>
#include <string.h>

enum pt_erratum {
	PT_APL11 = 1 << 0,  /* a TIP.PGD may follow an OVF */
	PT_APL12 = 1 << 1,  /* a FUP may follow an OVF although tracing is off */
	PT_BDM64 = 1 << 2,  /* the branch just before a transaction aborts may be misreported */
	PT_BDM70 = 1 << 3,  /* the PSB+ before a TIP.PGE may hold a FUP */
	PT_SKD007 = 1 << 4, /* an OVF may cut a CYC short after its first byte */
	PT_SKD010 = 1 << 5, /* the FUP or TIP.PGE after an OVF may be dropped */
	PT_SKD022 = 1 << 6, /* a VM entry that turns tracing off has a FUP before its TIP.PGD */
	PT_SKZ84 = 1 << 7,  /* a guest's TMA may be corrupt, and one byte too long */
};

/* Whether the two bytes after the first spell an OVF packet. */
static inline bool pt_ovf_follows_byte(const uint8_t *bytes)
{
	return !memcmp(bytes + 1, "\x02\xf3", 2);
}

#endif
