/* Follows the branches whose successor a block cannot hold, and patched blocks to their versions.
 */
#include "code/parts.h"

#include <stdlib.h>

enum {
	MOST_JUMPS = 1 << 15,
	MOST_CROSSINGS = 1 << 14,
	LONGEST_CHAIN = 32, /* of direct branches that may cross regions */
};

/* What the key of a struct code_jump is. */
enum jump_key {
	KEY_OFFSET,	   /* of a target in the same region */
	KEY_REGION_OFFSET, /* the number of another region, and an offset in it */
	KEY_PATCHED,	   /* nothing; the entry has the block's last version */
};

/* The walk tries only the first slot of a pair, so the entry that was used last is moved there. */
static struct code_jump *recall(struct code_walker *walker, uintptr_t from, uint64_t key)
{
	struct code_jump *first = code_jump_slot(walker, from, key);
	struct code_jump *second = &walker->jumps[(size_t)(first - walker->jumps) ^ 1];

	if (first->from == from && first->key == key)
		return first;
	if (second->from != from || second->key != key)
		return NULL;

	struct code_jump found = *second;

	*second = *first;
	*first = found;
	return first;
}

static void store(struct code_walker *walker, const struct code_jump *jump)
{
	struct code_jump *first = code_jump_slot(walker, jump->from, jump->key);

	if (first->from)
		walker->jumps[(size_t)(first - walker->jumps) ^ 1] = *first;
	*first = *jump;
}

static void enlarge(struct code_walker *walker)
{
	struct code_jump *old = walker->jumps;
	size_t old_size = walker->jump_mask + 1;
	struct code_jump *larger = auxflow_alloc_written(2 * old_size, sizeof(*old));

	walker->jump_misses = 0;
	if (!larger)
		return;
	walker->jumps = larger;
	walker->jump_mask = 2 * old_size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (old[i].from)
			store(walker, &old[i]);
	free(old);
}

static void remember(struct code_walker *walker, const struct code_jump *jump)
{
	if (walker->jump_mask < MOST_JUMPS - 1 && ++walker->jump_misses > walker->jump_mask / 4)
		enlarge(walker);
	store(walker, jump);
}

/* Sets *@edge if the branch is wanted. Returns false if out of memory. */
static bool find_edge(struct code_walker *walker, const struct code_block *from, uint64_t from_base,
		      const struct code_block *to, const struct code_placement *there,
		      const struct auxflow_edge **edge)
{
	uint32_t offset = code_block_facts(to)->offset;
	uint64_t at_home = there->region->home + offset;
	struct auxflow_share *memory = &walker->memory;

	if (!block_wants_edge(walker, from, from_base, there->base + offset))
		return true;

	const struct code_placement *here = placement_of(walker, from, from_base);

	*edge = here ? region_jump_edge(here->region, from, to, NULL, memory) : NULL;
	if (here && !*edge)
		*edge = region_jump_edge(here->region, from, to,
					 block_make_edge(walker, from, here, at_home), memory);
	return *edge;
}

static __attribute__((noinline)) struct code_target
learn_jump(struct code_walker *walker, const struct code_block *from, uint64_t from_base,
	   uint64_t target, struct code_placement there, struct code_jump *jump)
{
	if (!placement_may_link(walker->options, from_base + code_branch_offset(from), target) ||
	    !(jump->to = link_block_at(walker, &there, (uint32_t)(target - there.base))) ||
	    !find_edge(walker, from, from_base, jump->to, &there, &jump->edge))
		return (struct code_target){ 0 };
	remember(walker, jump);
	return (struct code_target){ jump->to, jump->edge, there.base };
}

/* The first target of such a branch is kept as its next[1], as a hint at the region of the next. */
static struct code_target find_target(struct code_walker *walker, const struct code_block *from,
				      uint64_t from_base, uint64_t target)
{
	const struct code_block *hint = code_load(from->next[1]);
	const struct code_placement *there =
		placement_at(walker, target, code_block_facts(hint ? hint : from)->region);

	if (!there)
		return (struct code_target){ 0 };

	struct code_jump wanted = { .from = (uintptr_t)from, .key = target - there->base };

	if (there->base != from_base) {
		wanted.from += KEY_REGION_OFFSET;
		wanted.key |= (uint64_t)there->region->number << 32;
	}

	const struct code_jump *known = recall(walker, wanted.from, wanted.key);

	if (known)
		return (struct code_target){ known->to, known->edge, there->base };

	struct code_target found = learn_jump(walker, from, from_base, target, *there, &wanted);

	if (found.block && !hint)
		code_store(((struct code_block *)from)->next[1], found.block);
	return found;
}

static struct code_crossing *crossing_slot(const struct code_walker *walker,
					   const struct code_block *from, uint64_t address)
{
	return &walker->crossings[(((uintptr_t)from << 16) + address) * 0x9e3779b97f4a7c15 >> 40 &
				  walker->crossing_mask];
}

static const struct code_crossing *recall_crossing(const struct code_walker *walker,
						   const struct code_block *from, uint64_t address)
{
	const struct code_crossing *known = crossing_slot(walker, from, address);

	return known->from == from && known->address == address && known->view == walker->view &&
			       known->age <= walker->space->age
		       ? known
		       : NULL;
}

/* Only a crossing that pushes out another of its lineage shows that a larger table would help. */
static void remember_crossing(struct code_walker *walker, const struct code_block *from,
			      uint64_t address, const struct code_target *target)
{
	walker->crossing_misses += crossing_slot(walker, from, address)->view == walker->view;
	if (walker->crossing_misses > walker->crossing_mask &&
	    walker->crossing_mask < MOST_CROSSINGS - 1) {
		struct code_crossing *larger =
			auxflow_alloc_written(2 * (walker->crossing_mask + 1), sizeof(*larger));

		walker->crossing_misses = 0;
		if (larger) {
			free(walker->crossings);
			walker->crossings = larger;
			walker->crossing_mask = 2 * walker->crossing_mask + 1;
		}
	}
	*crossing_slot(walker, from, address) =
		(struct code_crossing){ from, address, walker->view, walker->space->age, *target };
}

struct code_target code_find_jump(struct code_walker *walker, const struct code_block *from,
				  uint64_t address)
{
	const struct code_crossing *known = recall_crossing(walker, from, address);

	if (known)
		return known->target;

	struct code_target target = find_target(walker, from, walker->base, address);

	if (target.block && target.base != walker->base)
		remember_crossing(walker, from, address, &target);
	return target;
}

struct code_target code_find_return(struct code_walker *walker, const struct code_block *from,
				    struct code_block *call, uint64_t call_base)
{
	struct code_target target =
		code_jump(walker, from, call_base + code_successor_offset(call, false));
	struct code_return *known = code_call_returns(call);

	if (!target.block || target.base != call_base)
		return target;
	if (!code_load(call->next[0]))
		code_store(call->next[0], target.block);
	if (!code_makes_edges(walker->options) || code_load(known[BLOCK_RETURNS - 1].from))
		return target;
	/* A call is no return, so it can stand for an entry that is being written. */
	for (size_t i = 0; i < BLOCK_RETURNS; i++) {
		const struct code_block *other = NULL;

		if (atomic_compare_exchange_strong(&known[i].from, &other, call)) {
			known[i].edge = target.edge;
			code_store(known[i].from, from);
		}
		if (!other || other == from)
			break;
	}
	return target;
}

static __attribute__((noinline)) const struct block_version *
learn_version(struct code_walker *walker, const struct code_block *patched, uint64_t base,
	      uint64_t poke)
{
	const struct code_placement *placement = placement_of(walker, patched, base);
	struct auxflow_share *memory = &walker->memory;

	if (!placement)
		return NULL;

	const struct block_version *version =
		region_version(placement->region, patched, poke, NULL, memory);

	if (version)
		return version;

	struct code_block *fresh =
		block_decode(walker, placement, code_block_facts(patched)->offset);

	return region_version(placement->region, patched, poke,
			      fresh ? link_chain(walker, placement, fresh) : NULL, memory);
}

static struct code_block *find_version(struct code_walker *walker, const struct code_block *patched,
				       uint64_t base)
{
	const struct text_poke *last = walker->space->last_poke;
	uint64_t poke = last ? last->number : 0;
	struct code_jump wanted = { .from = (uintptr_t)patched + KEY_PATCHED };
	struct code_jump *known = recall(walker, wanted.from, 0);

	if (known && known->version->first <= poke && poke < code_load(known->version->end))
		return known->to;
	wanted.version = learn_version(walker, patched, base, poke);
	if (!wanted.version)
		return NULL;
	wanted.to = wanted.version->block;
	if (known)
		*known = wanted;
	else
		remember(walker, &wanted);
	return wanted.to;
}

bool code_chain_ends(struct code_walker *walker, const struct code_block *block, uint64_t base)
{
	for (unsigned length = 0; block && length < LONGEST_CHAIN; length++) {
		uint8_t kind = code_load(block->kind);

		if (kind == BLOCK_JUMP || kind == BLOCK_CALL) {
			block = code_load(block->next[1]);
		} else if (kind == BLOCK_PATCHED) {
			block = find_version(walker, block, base);
		} else if (kind == BLOCK_JUMP_OUT || kind == BLOCK_CALL_OUT) {
			struct code_target target = find_target(
				walker, block, base, base + code_successor_offset(block, true));

			block = target.block;
			base = target.base;
		} else {
			return kind < BLOCK_ODD;
		}
	}
	return false;
}

struct code_block *code_unpatch(struct code_walker *walker, const struct code_block *block)
{
	struct code_block *version = find_version(walker, block, walker->base);

	return code_chain_ends(walker, version, walker->base) ? version : NULL;
}

struct code_target code_leave(struct code_walker *walker, const struct code_block *block)
{
	uint64_t address = walker->base + code_successor_offset(block, true);
	const struct code_crossing *known = recall_crossing(walker, block, address);

	if (known)
		return known->target;

	struct code_target target = find_target(walker, block, walker->base, address);

	if (!code_chain_ends(walker, target.block, target.base))
		return (struct code_target){ 0 };
	remember_crossing(walker, block, address, &target);
	return target;
}
