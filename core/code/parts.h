/* What the files behind walker.h share. */
#ifndef CODE_PARTS_H
#define CODE_PARTS_H

#include "code/walker.h"

/* placement.c */
/* Finds the region that holds @address. It is quickest if that has the number @likely_region. */
const struct code_placement *placement_search(struct code_walker *walker, uint64_t address,
					      uint32_t likely_region);
/* Whether a walk may pass from one address to the other without its caller having to know. */
bool placement_may_link(const struct code_options *options, uint64_t from, uint64_t to);

static inline struct code_placement *placement_slot(const struct code_walker *walker, uint64_t key)
{
	return &walker->placements[((walker->view << 24) + key) * 0x9e3779b97f4a7c15 >>
				   (64 - PLACEMENT_BITS)];
}

static inline bool placement_holds(const struct code_placement *placement,
				   const struct code_walker *walker, uint64_t address)
{
	return placement->view == walker->view && address - placement->base < placement->size &&
	       placement->age <= walker->space->age;
}

/* The result is valid until the next call. */
static inline const struct code_placement *placement_at(struct code_walker *walker,
							uint64_t address, uint32_t likely_region)
{
	const struct code_placement *placement = placement_slot(walker, likely_region);

	return placement_holds(placement, walker, address)
		       ? placement
		       : placement_search(walker, address, likely_region);
}

static inline const struct code_placement *
placement_of(struct code_walker *walker, const struct code_block *block, uint64_t base)
{
	const struct code_block_facts *facts = code_block_facts(block);

	return placement_at(walker, base + facts->offset, facts->region);
}

/* decode.c */
/* Decodes a block that is in no index yet. A direct branch within the region is left unlinked. */
struct code_block *block_decode(struct code_walker *walker, const struct code_placement *placement,
				uint32_t offset);
/* Whether the branch of @block, in the region at @base, gets an edge if it goes to @target. */
bool block_wants_edge(const struct code_walker *walker, const struct code_block *block,
		      uint64_t base, uint64_t target);
/* Makes an edge with the addresses that its ends have at home. Returns NULL if out of memory. */
const struct auxflow_edge *block_make_edge(struct code_walker *walker,
					   const struct code_block *block,
					   const struct code_placement *placement,
					   uint64_t target_at_home);

/* link.c */
/* Returns the block at @offset, with all direct branches from there linked. */
struct code_block *link_block_at(struct code_walker *walker, const struct code_placement *placement,
				 uint32_t offset);
struct code_block *link_chain(struct code_walker *walker, const struct code_placement *placement,
			      struct code_block *first);

#endif
