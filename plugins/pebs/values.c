#include "values.h"

#define FIRST_XMM_REGISTER 32
#define LBR_ENTRIES_PER_BLOCK (AUXFLOW_PEBS_ITEMS / 3)

/* The item that holds a register of perf's numbering, or -1. PEBS has no segment registers. */
static int register_item(unsigned number)
{
	/* ax, bx, cx, dx, si, di, bp, sp, ip, flags */
	static const int8_t classic[] = { 2, 5, 3, 4, 8, 9, 7, 6, 1, 0 };

	if (number < AUXFLOW_COUNT(classic))
		return classic[number];
	return number >= 16 && number < 24 ? (int)number - 6 : -1; /* r8 to r15 */
}

static int fill_registers(const struct auxflow_pebs *pebs, uint64_t wanted,
			  struct auxflow_arena *arena, struct auxflow_registers *registers)
{
	uint64_t *next;

	if (!pebs->present[AUXFLOW_PEBS_REGISTERS] && !pebs->present[AUXFLOW_PEBS_XMM])
		return 0;
	next = auxflow_arena_alloc(arena, (__builtin_popcountll(wanted) + 1) * sizeof(*next));
	if (!next)
		return -1;
	registers->abi = pebs->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
	registers->values = next;
	for (; wanted; wanted &= wanted - 1) {
		unsigned number = __builtin_ctzll(wanted);
		bool is_xmm = number >= FIRST_XMM_REGISTER;
		enum auxflow_pebs_block block = is_xmm ? AUXFLOW_PEBS_XMM : AUXFLOW_PEBS_REGISTERS;
		int item = is_xmm ? (int)number - FIRST_XMM_REGISTER : register_item(number);

		if (item >= 0 && pebs_has(pebs, block, item)) {
			registers->mask |= UINT64_C(1) << number;
			*next++ = pebs->items[block][item];
		}
	}
	return 0;
}

/* From LBR_INFO to the bit fields mispred, predicted, in_tx, abort and cycles. */
static uint64_t branch_flags(uint64_t info)
{
	return (info >> 63 ? 1 : 2) | (info >> 62 & 1) << 2 | (info >> 61 & 1) << 3 |
	       (info & 0xffff) << 4;
}

static int fill_branches(const struct auxflow_pebs *pebs, struct auxflow_arena *arena,
			 struct auxflow_values *values)
{
	const uint32_t *present = &pebs->present[AUXFLOW_PEBS_LBR0];
	struct auxflow_branch *branches;

	if (!(present[0] | present[1] | present[2]))
		return 0;
	branches = auxflow_arena_alloc(arena, sizeof(*branches) * 3 * LBR_ENTRIES_PER_BLOCK);
	if (!branches)
		return -1;
	for (unsigned entry = 0; entry < 3 * LBR_ENTRIES_PER_BLOCK; entry++) {
		unsigned block = entry / LBR_ENTRIES_PER_BLOCK;
		unsigned first = entry % LBR_ENTRIES_PER_BLOCK * 3;
		const uint64_t *items = &pebs->items[AUXFLOW_PEBS_LBR0 + block][first];

		if ((present[block] >> first & 7) == 7)
			branches[values->branch_count++] =
				(struct auxflow_branch){ items[0], items[1],
							 branch_flags(items[2]) };
	}
	values->branches = branches;
	return 0;
}

static void fill_weight(const struct auxflow_pebs *pebs, struct auxflow_values *values)
{
	uint64_t latency = pebs_item(pebs, AUXFLOW_PEBS_MEMORY, MEMORY_LATENCY, 0);

	/* Since Sapphire Rapids the item has two parts. No single latency is that long. */
	if (latency >> 32) {
		values->weight = (uint16_t)(latency >> 32);
		values->instruction_latency = (uint16_t)latency;
	} else {
		values->weight = latency;
	}
	/* A transaction's weight is the cycles of its last block. */
	if (!values->weight)
		values->weight = (uint32_t)pebs_item(pebs, AUXFLOW_PEBS_MEMORY, MEMORY_TSX, 0);
}

static uint64_t transaction(const struct auxflow_pebs *pebs)
{
	uint64_t bits = pebs_item(pebs, AUXFLOW_PEBS_MEMORY, MEMORY_TSX, 0) >> 32 & 0xff;
	uint64_t status = pebs_item(pebs, AUXFLOW_PEBS_REGISTERS, REGISTER_RAX, 0);
	bool by_xabort = (bits & PERF_TXN_TRANSACTION) && (status & 1);

	return by_xabort ? bits | (status >> 24 & 0xff) << PERF_TXN_ABORT_SHIFT : bits;
}

int pebs_fill_values(const struct auxflow_pebs *pebs, const struct perf_event_attr *attr,
		     struct auxflow_arena *arena, struct auxflow_values *values)
{
	if (attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		fill_weight(pebs, values);
	if (attr->sample_type & PERF_SAMPLE_TRANSACTION)
		values->transaction = transaction(pebs);
	if ((attr->sample_type & PERF_SAMPLE_REGS_INTR) &&
	    fill_registers(pebs, attr->sample_regs_intr, arena, &values->interrupt_registers))
		return -1;
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? fill_branches(pebs, arena, values)
							    : 0;
}
