/* Makes blocks and their edges from the bytes of an address space. */
#include "code/parts.h"
#include "machine/bounds.h"

enum {
	LONGEST_BLOCK = 4096, /* instructions, whose bytes can be counted in 16 bits */
	IDS_AT_A_TIME = 256,
};

/* An edge's id is also its site, which has only 32 bits. Returns false once they are used up. */
static bool fill_edge(struct code_walker *walker, struct auxflow_edge *edge, uint64_t from,
		      const struct code_instruction *instruction)
{
	if (walker->next_id == walker->ids_end) {
		walker->next_id = edge_pool_reserve_ids(walker->cache->edges, IDS_AT_A_TIME);
		walker->ids_end = walker->next_id + IDS_AT_A_TIME;
	}
	*edge = (struct auxflow_edge){ .id = walker->next_id++,
				       .from = from,
				       .flags = instruction->flags | walker->mode_flags,
				       .cpumode = walker->cpumode,
				       .length = (uint8_t)instruction->length,
				       .has_site = true };
	memcpy(edge->bytes, instruction->bytes, sizeof(edge->bytes));
	return edge->id <= UINT32_MAX;
}

bool block_wants_edge(const struct code_walker *walker, const struct code_block *block,
		      uint64_t base, uint64_t target)
{
	const struct code_options *options = walker->options;

	return options->branch_flags & code_block_facts(block)->flags ||
	       options->each_instruction ||
	       (options->function_jumps &&
		bounds_jump_matters(walker->space, base + code_branch_offset(block), target,
				    options->inlined_jumps));
}

const struct auxflow_edge *block_make_edge(struct code_walker *walker,
					   const struct code_block *block,
					   const struct code_placement *placement,
					   uint64_t target_at_home)
{
	struct auxflow_edge *edge = auxflow_share_take(&walker->memory, sizeof(*edge));
	struct code_instruction branch;

	code_block_branch(block, &branch);
	if (!edge ||
	    !fill_edge(walker, edge, placement->region->home + code_branch_offset(block), &branch))
		return NULL;
	edge->to = target_at_home;
	return edge;
}

static const struct auxflow_edge *make_instruction_edges(struct code_walker *walker,
							 const struct code_placement *placement,
							 uint64_t offset, uint32_t count)
{
	struct auxflow_edge *edges = auxflow_share_take(&walker->memory, count * sizeof(*edges));
	struct code_reader reader;

	code_reader_open(&reader, walker->space);
	for (uint32_t i = 0; edges && i < count; i++) {
		struct auxflow_x86_instruction decoded;

		if (code_reader_decode(&reader, placement->base + offset, &decoded))
			return NULL;

		struct code_instruction instruction =
			code_reader_copy(&reader, placement->base + offset, &decoded);

		if (!fill_edge(walker, &edges[i], placement->region->home + offset, &instruction))
			return NULL;
		offset += decoded.length;
	}
	return edges;
}

static enum code_block_kind kind_of(const struct auxflow_x86_instruction *branch, bool leaves)
{
	if (branch->branch == AUXFLOW_X86_CONDITIONAL)
		return BLOCK_CONDITIONAL;
	if (branch->branch == AUXFLOW_X86_DIRECT && !leaves)
		return BLOCK_UNLINKED;
	if (branch->branch == AUXFLOW_X86_DIRECT)
		return code_pushes_return(branch) ? BLOCK_CALL_OUT : BLOCK_JUMP_OUT;
	if (code_is_return(branch->flags))
		return BLOCK_RETURN;
	return code_pushes_return(branch) ? BLOCK_INDIRECT_CALL : BLOCK_INDIRECT;
}

/* Where a block does not end in a branch, its lead still says how far it was read. */
static enum code_block_kind read_block(const struct code_walker *walker,
				       const struct code_placement *placement,
				       struct code_block_facts *facts,
				       struct code_instruction *branch, uint32_t *count)
{
	struct auxflow_x86_instruction last = { 0 };
	uint64_t start = placement->base + facts->offset, address = start;
	struct code_reader reader;

	code_reader_open(&reader, walker->space);
	for (; !last.branch; ++*count) {
		address += last.length;
		facts->lead = (uint16_t)(address - start);
		if (address - placement->base >= placement->size || *count == LONGEST_BLOCK ||
		    code_reader_decode(&reader, address, &last))
			return BLOCK_ODD;
	}
	facts->flags = last.flags;
	facts->length = last.length;
	facts->displacement = last.displacement;
	*branch = code_reader_copy(&reader, address, &last);
	memcpy(facts->bytes, branch->bytes, sizeof(facts->bytes));
	if (code_emulates_ptwrite(&reader, address, &last) ||
	    (last.flags & AUXFLOW_FLAG_INTERRUPT && code_is_int1(&reader, address, &last)))
		return BLOCK_ODD;
	return kind_of(&last, code_target_of(address, &last) - placement->base >= placement->size);
}

static union block_slot *take_slots(struct code_walker *walker, size_t count)
{
	if (walker->free_slots < count) {
		walker->page = auxflow_pages_take(walker->memory.pages, sizeof(*walker->page));
		if (!walker->page) {
			walker->free_slots = 0;
			return NULL;
		}
		walker->free_slots = BLOCK_PAGE_SLOTS;
	}
	walker->free_slots -= count;
	return &walker->page->slots[BLOCK_PAGE_SLOTS - walker->free_slots - count];
}

struct code_block *block_decode(struct code_walker *walker, const struct code_placement *placement,
				uint32_t offset)
{
	struct code_block_facts facts = { .region = placement->region->number, .offset = offset };
	bool each_instruction = walker->options->each_instruction;
	struct code_instruction branch;
	uint32_t count = 0;
	enum code_block_kind kind = read_block(walker, placement, &facts, &branch, &count);
	bool is_long = facts.length > sizeof(facts.bytes);
	union block_slot *slots = take_slots(walker, 1 + (each_instruction || is_long ||
							  (facts.flags & AUXFLOW_FLAG_CALL &&
							   code_makes_edges(walker->options))));

	if (!slots)
		return NULL;
	if (each_instruction && kind != BLOCK_ODD &&
	    !(slots[BLOCK_PAGE_SLOTS + 1].more.instructions =
		      make_instruction_edges(walker, placement, offset, count)))
		return NULL;
	if (is_long)
		memcpy(slots[BLOCK_PAGE_SLOTS + 1].more.bytes, branch.bytes, sizeof(branch.bytes));
	slots->block.count = count;
	atomic_init(&slots->block.kind, kind);
	slots[BLOCK_PAGE_SLOTS].facts = facts;
	return &slots->block;
}
