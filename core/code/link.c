/* Links blocks to their successors within one region. */
#include "code/parts.h"

#define LONGEST_CHAIN 32 /* of direct branches */

static struct code_block *find_or_decode(struct code_walker *walker,
					 const struct code_placement *placement, uint32_t offset)
{
	struct code_block *block = region_find(placement->region, offset);

	if (block)
		return block;
	block = block_decode(walker, placement, offset);
	return block ? region_add(placement->region, block, &walker->memory) : NULL;
}

static bool may_link(const struct code_walker *walker, const struct code_placement *placement,
		     const struct code_block *block, bool taken)
{
	uint64_t offset = code_successor_offset(block, taken);

	return offset < placement->size &&
	       placement_may_link(walker->options, placement->base + code_branch_offset(block),
				  placement->base + offset);
}

/* Of the edges that racing workers make, the first stays, since its id is a key for others. */
static bool add_edge(struct code_walker *walker, const struct code_placement *placement,
		     struct code_block *block)
{
	uint64_t offset = code_successor_offset(block, true);
	const struct auxflow_edge *none = NULL;

	if (!block_wants_edge(walker, block, placement->base, placement->base + offset))
		return true;

	const struct auxflow_edge *edge =
		block_make_edge(walker, block, placement, placement->region->home + offset);

	if (edge)
		atomic_compare_exchange_strong(&block->edge, &none, edge);
	return edge;
}

/* Unless the block has been patched meanwhile, or another worker was quicker. */
static void settle_kind(struct code_block *block, uint8_t kind)
{
	uint8_t unlinked = BLOCK_UNLINKED;

	atomic_compare_exchange_strong(&block->kind, &unlinked, kind);
}

static void link_direct(struct code_walker *walker, const struct code_placement *placement,
			struct code_block *block, struct code_block *next)
{
	const struct code_block_facts *facts = code_block_facts(block);
	bool pushes =
		facts->flags == (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL) && facts->displacement;

	if (!next || code_load(next->kind) >= BLOCK_ODD ||
	    code_load(next->chain) >= LONGEST_CHAIN || !add_edge(walker, placement, block)) {
		settle_kind(block, BLOCK_ODD);
		return;
	}
	code_store(block->chain, code_load(next->chain) + 1);
	code_store(block->next[1], next);
	settle_kind(block, pushes ? BLOCK_CALL : BLOCK_JUMP);
}

/*
 * Direct branches are followed to their end at once, and linked from there backwards. A walk over
 * linked blocks then needs no check for a loop that uses no trace.
 */
struct code_block *link_chain(struct code_walker *walker, const struct code_placement *placement,
			      struct code_block *first)
{
	struct code_block *chain[LONGEST_CHAIN + 1] = { first };
	size_t end = 0;

	for (; end < LONGEST_CHAIN && chain[end] && code_load(chain[end]->kind) == BLOCK_UNLINKED;
	     end++)
		chain[end + 1] = may_link(walker, placement, chain[end], true)
					 ? find_or_decode(walker, placement,
							  code_successor_offset(chain[end], true))
					 : NULL;
	for (; end; end--)
		link_direct(walker, placement, chain[end - 1], chain[end]);
	return first;
}

struct code_block *link_block_at(struct code_walker *walker, const struct code_placement *placement,
				 uint32_t offset)
{
	struct code_block *block = find_or_decode(walker, placement, offset);

	return block && code_load(block->kind) == BLOCK_UNLINKED
		       ? link_chain(walker, placement, block)
		       : block;
}

/* A conditional branch makes a step on the fast path only if all of them do, or inlined code needs
 * it. */
static bool is_wanted_alone(const struct code_walker *walker, const struct code_block *block)
{
	const struct code_options *options = walker->options;

	return !(options->branch_flags & code_block_facts(block)->flags) &&
	       !options->each_instruction && !options->inlined_jumps &&
	       block_wants_edge(walker, block, walker->base,
				walker->base + code_successor_offset(block, true));
}

struct code_block *code_link(struct code_walker *walker, struct code_block *block, bool taken)
{
	const struct code_placement *placement = placement_of(walker, block, walker->base);

	if (!placement || !may_link(walker, placement, block, taken) ||
	    (taken && (is_wanted_alone(walker, block) || !add_edge(walker, placement, block))))
		return NULL;

	struct code_block *next =
		link_block_at(walker, placement, (uint32_t)code_successor_offset(block, taken));

	if (next)
		code_store(block->next[taken], next);
	return next;
}
