#include "code/parts.h"

#include <assert.h>
#include <stdlib.h>

enum {
	FIRST_JUMPS = 1 << 11,
	FIRST_CROSSINGS = 1 << 9,
	LONG_BLOCK = 32,
	DECODES_PER_ENTRY = 4,
};

void code_walker_free(struct code_walker *walker)
{
	free(walker->jumps);
	free(walker->crossings);
	free(walker->placements);
	code_cache_put(walker->cache);
	*walker = (struct code_walker){ 0 };
}

bool code_walker_attach(struct code_walker *walker, struct code_cache *cache,
			const struct code_options *options)
{
	if (walker->cache == cache)
		return true;
	code_walker_free(walker);
	walker->jumps = auxflow_alloc_written(FIRST_JUMPS, sizeof(*walker->jumps));
	walker->placements =
		auxflow_alloc_written(1 << PLACEMENT_BITS, sizeof(*walker->placements));
	walker->crossings = auxflow_alloc_written(FIRST_CROSSINGS, sizeof(*walker->crossings));
	if (!walker->jumps || !walker->crossings || !walker->placements) {
		code_walker_free(walker);
		return false;
	}
	walker->jump_mask = FIRST_JUMPS - 1;
	walker->crossing_mask = FIRST_CROSSINGS - 1;
	walker->options = options;
	walker->cache = code_cache_get(cache);
	walker->memory.pages = &cache->pages;
	return true;
}

/*
 * Samples and interrupts can make every instruction of a long run an entry, and a block for each
 * would decode the rest of the run again. So after a long block, the next new entries get none,
 * until that block has cost only a few instructions for each of them.
 */
static struct code_block *block_to_enter(struct code_walker *walker,
					 const struct code_placement *placement, uint32_t offset)
{
	bool is_new = !region_find(placement->region, offset);

	if (is_new && walker->entries_to_skip) {
		walker->entries_to_skip--;
		return NULL;
	}

	struct code_block *block = link_block_at(walker, placement, offset);

	if (is_new && block && block->count > LONG_BLOCK)
		walker->entries_to_skip = block->count / DECODES_PER_ENTRY;
	return block;
}

struct code_block *code_enter(struct code_walker *walker, const struct auxflow_space *space,
			      uint8_t cpumode, uint32_t mode_flags, uint64_t address)
{
	uint32_t *last_region = &walker->last_regions[space->kernel != NULL];

	assert(cpumode <= PERF_RECORD_MISC_CPUMODE_MASK);
	walker->space = space;
	walker->cpumode = cpumode;
	walker->mode_flags = mode_flags;
	walker->view = space->lineage << 4 | (mode_flags ? 8 : 0) | cpumode;

	const struct code_placement *placement = placement_at(walker, address, *last_region);

	if (!placement)
		return NULL;
	*last_region = placement->region->number;
	walker->base = placement->base;
	return block_to_enter(walker, placement, (uint32_t)(address - placement->base));
}
