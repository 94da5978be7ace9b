#include "sample/data_source.h"

#include <auxflow/record.h>
#include <inttypes.h>

#define LONGEST_TEXT 99
#define HIT_OR_MISS 6 /* in the bits of the level and of the TLB alike */
#define UNKNOWN_LEVEL_NUMBER 15

struct level {
	uint32_t bits, number, hops;
	bool remote;
};

static const char *const level_bits[] = {
	"N/A",
	NULL,
	NULL,
	"L1",
	"LFB/MAB",
	"L2",
	"L3",
	"Local RAM",
	"Remote RAM (1 hop)",
	"Remote RAM (2 hops)",
	"Remote Cache (1 hop)",
	"Remote Cache (2 hops)",
	"I/O",
	"Uncached",
};

static const char *const level_numbers[16] = {
	NULL,	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
	NULL,	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
	"PMEM", "N/A",
};
#define FIRST_OLD_LEVEL_NAME 9

static uint32_t bits_of(uint64_t value, unsigned shift, unsigned count)
{
	return (uint32_t)(value >> shift) & ((1U << count) - 1);
}

/* Returns whether any bit had a name. */
static bool put_choices(struct auxflow_text *out, uint32_t bits, const char *const *names,
			size_t count)
{
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		if (bits >> i & 1 && names[i]) {
			auxflow_text_printf(out, "%s%s", any ? " or " : "", names[i]);
			any = true;
		}
	}
	return any;
}

static void put_hit_or_miss(struct auxflow_text *out, uint32_t bits)
{
	auxflow_text_string(out, bits & PERF_MEM_LVL_HIT ? " hit" : "");
	auxflow_text_string(out, bits & PERF_MEM_LVL_MISS ? " miss" : "");
}

static void put_distance(struct auxflow_text *out, struct level level)
{
	static const char *const hops[8] = { "", "core, same node ", "node, same socket ",
					     "socket, same board ", "board " };

	auxflow_text_string(out, level.remote ? "Remote " : "");
	auxflow_text_string(out, hops[level.hops] ? hops[level.hops] : "");
}

static void put_one_level(struct auxflow_text *out, struct level level)
{
	if (level.number && level.number != UNKNOWN_LEVEL_NUMBER) {
		put_distance(out, level);
		if (level_numbers[level.number])
			auxflow_text_string(out, level_numbers[level.number]);
		else
			auxflow_text_printf(out, "Unknown level %u", level.number);
	} else if (!put_choices(out, level.bits & ~(uint32_t)PERF_MEM_LVL_NA, level_bits,
				AUXFLOW_COUNT(level_bits))) {
		auxflow_text_string(out, "N/A");
		return;
	}
	if (level.bits & HIT_OR_MISS)
		auxflow_text_string(out, level.bits & PERF_MEM_LVL_HIT ? " hit" : " miss");
	else
		auxflow_text_string(out, " ");
}

static void put_all_levels(struct auxflow_text *out, struct level level)
{
	size_t start = out->length;

	put_distance(out, level);
	if (!level.hops && put_choices(out, level.bits, level_bits, AUXFLOW_COUNT(level_bits)) &&
	    level.number)
		auxflow_text_string(out, " or ");
	if (level.number >= FIRST_OLD_LEVEL_NAME)
		auxflow_text_string(out, level_numbers[level.number]);
	else if (level.number)
		auxflow_text_printf(out, "L%u", level.number);
	if (out->length == start)
		auxflow_text_string(out, "N/A");
	put_hit_or_miss(out, level.bits);
}

static void put_level(struct auxflow_text *out, const struct dialect *dialect, uint64_t value)
{
	struct level level = {
		.bits = bits_of(value, PERF_MEM_LVL_SHIFT, 14),
		.number = bits_of(value, PERF_MEM_LVLNUM_SHIFT, 4),
		.hops = bits_of(value, PERF_MEM_HOPS_SHIFT, 3),
		.remote = bits_of(value, PERF_MEM_REMOTE_SHIFT, 1),
	};

	if (dialect->one_memory_level)
		put_one_level(out, level);
	else
		put_all_levels(out, level);
}

static void put_snoop_and_tlb(struct auxflow_text *out, uint64_t value)
{
	static const char *const snoops[] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	static const char *const tlbs[] = { "N/A", NULL, NULL, "L1", "L2", "Walker", "Fault" };
	uint32_t snoop = bits_of(value, PERF_MEM_SNOOP_SHIFT, 5) |
			 bits_of(value, PERF_MEM_SNOOPX_SHIFT, 2) << 5;
	uint32_t tlb = bits_of(value, PERF_MEM_TLB_SHIFT, 7);

	auxflow_text_string(out, "|SNP ");
	if (!put_choices(out, snoop, snoops, AUXFLOW_COUNT(snoops)))
		auxflow_text_string(out, "N/A");
	auxflow_text_string(out, "|TLB ");
	if (!put_choices(out, tlb, tlbs, AUXFLOW_COUNT(tlbs)))
		auxflow_text_string(out, "N/A");
	put_hit_or_miss(out, tlb);
}

static void cut_from(struct auxflow_text *out, size_t start)
{
	if (out->length - start > LONGEST_TEXT)
		out->length = start + LONGEST_TEXT;
}

void put_data_source_words(struct auxflow_text *out, const struct dialect *dialect, uint64_t value)
{
	static const char *const operations[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No" };
	static const char *const locks[] = { "No", "N/A", "Yes", "N/A" };
	static const char *const blocks[] = { " N/A", " Data", " Addr", " Data Addr" };
	uint32_t block = bits_of(value, PERF_MEM_BLK_SHIFT, 3);
	size_t start = out->length;

	auxflow_text_printf(out, "|OP %s|LVL ", operations[__builtin_ctzll(value | 1 << 5)]);
	put_level(out, dialect, value);
	put_snoop_and_tlb(out, value);
	auxflow_text_printf(out, "|LCK %s|BLK %s", locks[bits_of(value, PERF_MEM_LOCK_SHIFT, 2)],
			    blocks[block & PERF_MEM_BLK_NA ? 0 : block >> 1]);
	cut_from(out, start);
}

void put_data_source(struct auxflow_text *out, const struct dialect *dialect, uint64_t value)
{
	size_t start = out->length;

	auxflow_text_printf(out, "%16" PRIx64 " ", value);
	put_data_source_words(out, dialect, value);
	cut_from(out, start);
}
