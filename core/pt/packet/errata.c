/* Which processors have which errata, and the errata that corrupt single packets. */
#include "pt/packet/errata.h"

#include <auxflow/pt_packet.h>
#include <private/host.h>
#include <stdlib.h>

#define MOST_MODELS 13
#define TMA_SIZE 7

/* The models are those for which libipt lists each erratum. */
static const struct {
	uint8_t family, models[MOST_MODELS];
	uint32_t errata;
} processors[] = {
	/* Broadwell */
	{ 6, { 61, 71, 79, 86 }, PT_BDM64 | PT_BDM70 },
	/* Skylake to Comet Lake */
	{ 6, { 78, 94, 142, 158, 165, 166 }, PT_BDM70 | PT_SKD007 | PT_SKD010 | PT_SKD022 },
	/* Cannon Lake to Rocket Lake */
	{ 6, { 102, 125, 126, 140, 141, 167, 168 }, PT_BDM70 | PT_SKD022 },
	/* Alder Lake and later client processors */
	{ 6,
	  { 151, 154, 170, 172, 181, 183, 186, 189, 191, 197, 198, 204, 213 },
	  PT_APL11 | PT_BDM70 | PT_SKD022 },
	{ 18, { 1, 3 }, PT_APL11 | PT_BDM70 | PT_SKD022 },
	/* Xeons from Skylake to Diamond Rapids */
	{ 6, { 85, 106, 108, 143, 173, 174, 207 }, PT_BDM70 | PT_SKD022 | PT_SKZ84 },
	{ 19, { 1 }, PT_BDM70 | PT_SKD022 | PT_SKZ84 },
	/* Goldmont, and later Atoms */
	{ 6, { 92, 95 }, PT_APL11 | PT_APL12 },
	{ 6, { 122, 134, 150, 156, 175, 182, 221 }, PT_APL11 },
};

uint32_t auxflow_pt_errata(const char *cpuid)
{
	static const char vendor[] = "GenuineIntel,";
	char *rest;

	if (!cpuid || strncmp(cpuid, vendor, strlen(vendor)) != 0)
		return 0;

	unsigned long family = strtoul(cpuid + strlen(vendor), &rest, 10);
	unsigned long model = *rest == ',' ? strtoul(rest + 1, NULL, 10) : 0;

	for (size_t i = 0; model && model <= UINT8_MAX && i < AUXFLOW_COUNT(processors); i++)
		if (processors[i].family == family &&
		    memchr(processors[i].models, (int)model, MOST_MODELS))
			return processors[i].errata;
	return 0;
}

/* Read as sound, these bytes would be two short CYC packets in a row, which no processor writes. */
static bool is_cut_cyc(const uint8_t *bytes, size_t size)
{
	return size >= 3 && pt_ovf_follows_byte(bytes) && (bytes[0] & 7) == 7;
}

/* Only its reserved bits tell a corrupt TMA from a sound one. */
static bool is_corrupt_tma(const uint8_t *bytes, size_t size)
{
	return size > TMA_SIZE && !memcmp(bytes, "\x02\x73", 2) && (bytes[4] || bytes[6] > 1);
}

struct auxflow_pt_packet auxflow_pt_parse_with_errata(const uint8_t *bytes, size_t size,
						      uint8_t *item_size, uint32_t errata)
{
	if (errata & PT_SKD007 && is_cut_cyc(bytes, size))
		return (struct auxflow_pt_packet){ .type = AUXFLOW_PT_PAD, .size = 1 };
	if (errata & PT_SKZ84 && is_corrupt_tma(bytes, size))
		return (struct auxflow_pt_packet){ .type = AUXFLOW_PT_PAD, .size = TMA_SIZE + 1 };
	return auxflow_pt_parse(bytes, size, item_size);
}
