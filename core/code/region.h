/*
 * A region is a part of an image as it is mapped, with an index of the blocks that have been
 * decoded in it. Any thread may use one, and finding a block takes no lock.
 *
 * The index holds what is true at all times. A block over bytes that the kernel has ever patched is
 * marked BLOCK_PATCHED, and has versions instead, each of which holds between two text pokes.
 */
#ifndef CODE_REGION_H
#define CODE_REGION_H

#include "code/block.h"
#include "machine/space.h"

#include <private/pages.h>

/* Maps with the same key hold the same code, and make the same edges apart from their addresses. */
struct region_key {
	struct space_source source;
	uint64_t size;
	uint64_t fixed_start; /* 0 if it may be mapped anywhere */
	uint32_t mode_flags, cpumode;
};

struct block_version {
	struct block_version *older;
	struct code_block *block;
	uint64_t first;	      /* it holds from the poke with this number */
	_Atomic uint64_t end; /* until before this one, as far as the region knows */
};

#define REGION_BUCKET_BITS 5
#define REGION_LEAF_BITS 14

typedef struct code_block *_Atomic region_bucket;

struct code_region {
	struct region_key key;
	uint32_t number;
	uint64_t home; /* where it was first seen, which is the address that its edges have */
	region_bucket *_Atomic *leaves;

	pthread_mutex_t lock; /* guards the rest, and all changes to the index */
	_Atomic uint64_t pokes_seen;
	uint32_t longest_block;
	struct auxflow_table pokes, versions; /* by bucket; by patched block */
	struct auxflow_table jumps;	      /* the edges of its indirect branches */
};

/* Its index and its versions come from the callers' @memory, which must outlive the region. */
struct code_region *region_create(const struct region_key *key, uint32_t number, uint64_t home);
void region_destroy(void *untyped);

static inline struct code_block *region_find(const struct code_region *region, uint32_t offset)
{
	region_bucket *leaf = code_load(region->leaves[offset >> REGION_LEAF_BITS]);
	uint32_t bucket = (offset & ((1 << REGION_LEAF_BITS) - 1)) >> REGION_BUCKET_BITS;
	struct code_block *block = leaf ? code_load(leaf[bucket]) : NULL;

	while (block && code_block_facts(block)->offset != offset)
		block = code_block_facts(block)->neighbour;
	return block;
}

/* Returns @block, or the one that another worker added first, or NULL if out of memory. */
struct code_block *region_add(struct code_region *region, struct code_block *block,
			      struct auxflow_share *memory);

/* A region must be told of a space's pokes before it is used for that space. */
bool region_note_pokes(struct code_region *region, const struct text_poke *last,
		       struct auxflow_share *memory);

/*
 * Returns the version of @patched that holds after poke number @poke. If there is none yet it adds
 * @fresh as that version, or returns NULL if that is NULL or memory runs out.
 */
const struct block_version *region_version(struct code_region *region,
					   const struct code_block *patched, uint64_t poke,
					   struct code_block *fresh, struct auxflow_share *memory);

/* Returns the edge that was first stored between these blocks, storing @fresh unless it is NULL. */
const struct auxflow_edge *region_jump_edge(struct code_region *region,
					    const struct code_block *from,
					    const struct code_block *to,
					    const struct auxflow_edge *fresh,
					    struct auxflow_share *memory);

#endif
