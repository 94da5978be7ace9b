/* Where a load or store was served, on the two Atom cores that say so in PEBS via PT. */
#include "values.h"

#define MEM(field, value) PERF_MEM_S(field, value)
#define SNOOP(result) MEM(SNOOP, result)
#define FORWARDED MEM(SNOOPX, FWD)
#define REMOTE MEM(REMOTE, REMOTE)
#define HIT_IN(number) (MEM(LVL, HIT) | MEM(LVLNUM, number))
#define HIT(level, number) (HIT_IN(number) | MEM(LVL, level))

#define UNKNOWN_SOURCE                                                                             \
	(MEM(OP, NA) | MEM(LVL, NA) | SNOOP(NA) | MEM(LOCK, NA) | MEM(TLB, NA) | MEM(LVLNUM, NA))

enum core {
	GRACEMONT,
	CRESTMONT,
	OTHER_CORE,
};

/* The level that each four-bit source code names. */
static uint64_t level(enum core core, unsigned code)
{
	if (code >= 4 && code <= 8)
		return HIT(L3, L3);
	if (code >= 11 && code <= 13 && core == CRESTMONT)
		return HIT_IN(RAM) | REMOTE;
	switch (code) {
	case 0:
		return MEM(LVL, MISS) | MEM(LVLNUM, L3);
	case 1:
		return HIT(L1, L1);
	case 2:
		return HIT(LFB, LFB);
	case 3:
		return HIT(L2, L2);
	case 9:
		return HIT(REM_CCE1, L3) | REMOTE;
	case 11:
		return HIT(REM_RAM1, L3) | REMOTE;
	case 13:
		return HIT(REM_RAM1, RAM) | REMOTE;
	case 14:
		return HIT(IO, NA);
	case 15:
		return HIT(UNC, NA);
	default:
		return HIT(LOC_RAM, RAM);
	}
}

static uint64_t snoop(enum core core, unsigned code)
{
	/* Where no snoop was needed, an entry is left out. */
	static const uint64_t results[16][2] = {
		[0] = { SNOOP(NA), SNOOP(NA) },
		[5] = { SNOOP(HIT), SNOOP(MISS) },
		[6] = { SNOOP(HITM), SNOOP(HIT) },
		[7] = { SNOOP(HITM), FORWARDED },
		[8] = { FORWARDED, SNOOP(HITM) },
		[9] = { SNOOP(HITM), SNOOP(HITM) },
		[10] = { SNOOP(HIT) },
		[11] = { SNOOP(HIT) },
		[12] = { SNOOP(NONE) | SNOOP(MISS), FORWARDED },
		[13] = { SNOOP(NONE) | SNOOP(MISS), SNOOP(HITM) },
	};

	return results[code][core] ? results[code][core] : SNOOP(NONE);
}

static enum core find_core(const char *cpuid)
{
	static const struct {
		const char *prefix;
		enum core core;
	} models[] = {
		{ "GenuineIntel,6,190,", GRACEMONT }, /* Alder Lake N */
		{ "GenuineIntel,6,175,", CRESTMONT }, /* Sierra Forest */
		{ "GenuineIntel,6,182,", CRESTMONT }, /* Grand Ridge */
	};

	for (size_t i = 0; cpuid && i < AUXFLOW_COUNT(models); i++) {
		if (!strncmp(cpuid, models[i].prefix, strlen(models[i].prefix)))
			return models[i].core;
	}
	return OTHER_CORE;
}

static bool counts_loads_or_stores(const struct perf_event_attr *attr)
{
	uint16_t selector = attr->config;

	return attr->type == PERF_TYPE_RAW && (selector == 0x05d0 || selector == 0x06d0);
}

uint64_t pebs_data_source(const struct auxflow_pebs *pebs, const struct perf_event_attr *attr,
			  const char *cpuid)
{
	enum core core = find_core(cpuid);
	uint64_t info = pebs_item(pebs, AUXFLOW_PEBS_MEMORY, MEMORY_INFO, 0);
	/* Locked, missed the second TLB, blocked: they follow a code of four or five bits. */
	uint64_t facts = info >> (core == CRESTMONT ? 5 : 4);

	if (core == OTHER_CORE || !counts_loads_or_stores(attr) ||
	    !pebs_has(pebs, AUXFLOW_PEBS_MEMORY, MEMORY_INFO))
		return UNKNOWN_SOURCE;
	return MEM(OP, LOAD) | level(core, info & 15) | snoop(core, info & 15) |
	       (facts & 1 ? MEM(LOCK, LOCKED) : 0) | MEM(TLB, L2) |
	       (facts & 2 ? MEM(TLB, MISS) : MEM(TLB, HIT) | MEM(TLB, L1)) |
	       (facts & 4 ? MEM(BLK, DATA) : MEM(BLK, NA));
}
