/*
 * One worker's way through the shared blocks. It knows where the current address space has each
 * region, and remembers the indirect branches that it has lately followed.
 *
 * A function that returns no block means that the code has to be walked instruction by instruction.
 * That includes running out of memory, since a cache that cannot grow only costs time. Blocks stay
 * valid until the walker is given another cache.
 */
#ifndef CODE_WALKER_H
#define CODE_WALKER_H

#include "code/cache.h"

/* What blocks are made for. It must be the same for all that use one cache. */
struct code_options {
	uint32_t branch_flags; /* a branch with one of these gets an edge */
	bool function_jumps;   /* so does a jump from one function to another */
	bool inlined_jumps;    /* and with that, any in a function that has inlined code */
	bool each_instruction; /* so does every instruction */
	uint64_t kernel_start; /* no link crosses this address */
	uint64_t avoided[2];   /* and none leads to these */
};

/* Otherwise calls have no room to remember returns, and need none. */
static inline bool code_makes_edges(const struct code_options *options)
{
	return options->branch_flags || options->each_instruction || options->function_jumps;
}

/* Where a branch leads. @base is the address at which the region of @block starts. */
struct code_target {
	struct code_block *block;
	const struct auxflow_edge *edge;
	uint64_t base;
};

/* Where a region lies in all spaces of one lineage, from some age on. */
struct code_placement {
	uint64_t view, age;
	uint64_t base, size;
	struct code_region *region;
};

struct code_jump {
	uintptr_t from; /* a block, plus an enum jump_key */
	uint64_t key;
	struct code_block *to;
	union {
		const struct auxflow_edge *edge;
		const struct block_version *version;
	};
};

/* A branch into another region, as it goes in the spaces of one lineage from some age on. */
struct code_crossing {
	const struct code_block *from;
	uint64_t address, view, age;
	struct code_target target;
};

#define PLACEMENT_BITS 12

/* All zeroes is a walker without a cache. */
struct code_walker {
	uint64_t base; /* of the region that the walk is in */
	struct code_jump *jumps;
	size_t jump_mask, jump_misses;
	struct code_crossing *crossings;
	size_t crossing_mask, crossing_misses;

	const struct auxflow_space *space;
	uint64_t view; /* the space's lineage, with the cpumode and the mode flags */
	uint32_t mode_flags;
	uint8_t cpumode;
	uint32_t last_regions[2]; /* that were entered in user and kernel mode */
	struct code_placement *placements;

	const struct code_options *options;
	struct code_cache *cache;
	struct auxflow_share memory;
	struct block_page *page;
	size_t free_slots;
	uint64_t next_id, ids_end;
	size_t entries_to_skip;
};

/* Makes the walker use @cache. Returns false if out of memory. */
bool code_walker_attach(struct code_walker *walker, struct code_cache *cache,
			const struct code_options *options);
void code_walker_free(struct code_walker *walker);

/* Starts a walk at @address. Its edges will have @cpumode, and @mode_flags among their flags. */
struct code_block *code_enter(struct code_walker *walker, const struct auxflow_space *space,
			      uint8_t cpumode, uint32_t mode_flags, uint64_t address);

/* Fills in a link of a block in the walker's region, and returns it. */
struct code_block *code_link(struct code_walker *walker, struct code_block *block, bool taken);
/* Returns what a BLOCK_PATCHED holds in the walker's space. */
struct code_block *code_unpatch(struct code_walker *walker, const struct code_block *block);
/* Follows a BLOCK_JUMP_OUT or BLOCK_CALL_OUT. The caller then sets the walker's base. */
struct code_target code_leave(struct code_walker *walker, const struct code_block *block);
/* Whether the direct branches that start at @block, in the region at @base, come to an end soon. */
bool code_chain_ends(struct code_walker *walker, const struct code_block *block, uint64_t base);

struct code_target code_find_jump(struct code_walker *walker, const struct code_block *from,
				  uint64_t address);
struct code_target code_find_return(struct code_walker *walker, const struct code_block *from,
				    struct code_block *call, uint64_t call_base);

/* How far the region at @base, which holds @block, lies from its home. Returns false if unknown. */
bool code_shift_of(struct code_walker *walker, const struct code_block *block, uint64_t base,
		   uint64_t *shift);

static inline struct code_jump *code_jump_slot(const struct code_walker *walker, uintptr_t from,
					       uint64_t key)
{
	return &walker->jumps[((from << 16) + key) * 0x9e3779b97f4a7c15 >> 40 & walker->jump_mask];
}

/* Follows an indirect branch. The caller then sets the walker's base. */
static inline struct code_target code_jump(struct code_walker *walker,
					   const struct code_block *from, uint64_t target)
{
	uint64_t offset = target - walker->base;
	const struct code_jump *jump = code_jump_slot(walker, (uintptr_t)from, offset);

	if (__builtin_expect(jump->from == (uintptr_t)from && jump->key == offset, 1))
		return (struct code_target){ jump->to, jump->edge, walker->base };
	return code_find_jump(walker, from, target);
}

/*
 * Follows a return to after @call. Most calls come back by one or two, which they remember.
 * @needs_edge may be set only if the options make edges.
 */
static inline struct code_target code_return(struct code_walker *walker,
					     const struct code_block *from, struct code_block *call,
					     uint64_t call_base, bool needs_edge)
{
	const struct code_return *known = code_call_returns(call);

	/* Which of the two it is cannot be predicted, so that is no branch. */
	if (needs_edge)
		known += code_load(known->from) != from;
	if (needs_edge && __builtin_expect(code_load(known->from) != from, 0))
		return code_find_return(walker, from, call, call_base);

	struct code_block *to = code_load(call->next[0]);

	if (__builtin_expect(needs_edge || to, 1))
		return (struct code_target){ to, needs_edge ? known->edge : NULL, call_base };
	return code_find_return(walker, from, call, call_base);
}

#endif
