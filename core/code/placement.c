/* Finds out which region an address space has at an address. */
#include "code/parts.h"
#include "util/numbers.h"

/* Offsets in a region have 32 bits, so a huge map is cut into regions of this size. */
#define LARGEST_REGION (UINT64_C(1) << 28)
#define UPPER_HALF (UINT64_C(1) << 63)

bool placement_may_link(const struct code_options *options, uint64_t from, uint64_t to)
{
	return to && to != options->avoided[0] && to != options->avoided[1] &&
	       (from >= options->kernel_start) == (to >= options->kernel_start) &&
	       !((from ^ to) & UPPER_HALF);
}

/* Keeps the side of @boundary that @address is on. */
static void cut_at(struct space_extent *extent, uint64_t address, uint64_t boundary)
{
	if (boundary <= extent->start || boundary >= extent->end)
		return;
	if (address < boundary) {
		extent->end = boundary;
		return;
	}
	extent->source.offset += boundary - extent->start;
	extent->source.code_offset += boundary - extent->start;
	extent->start = boundary;
}

static bool holds(const struct space_extent *extent, uint64_t address)
{
	return address >= extent->start && address < extent->end;
}

/* A kernel's pokes are known by their addresses, and so are the places that links avoid. */
static bool may_move(const struct code_walker *walker, const struct space_extent *extent)
{
	const struct code_options *options = walker->options;

	return !walker->space->kernel &&
	       extent->start < lesser(options->kernel_start, UPPER_HALF) &&
	       !holds(extent, options->avoided[0]) && !holds(extent, options->avoided[1]);
}

static bool find_placement(struct code_walker *walker, uint64_t address,
			   struct code_placement *found)
{
	struct space_extent extent;

	if (!address || !space_find_extent(walker->space, address, &extent))
		return false;

	uint64_t window = address - (address - extent.start) % LARGEST_REGION;

	cut_at(&extent, address, window);
	cut_at(&extent, address, window + LARGEST_REGION);
	cut_at(&extent, address, walker->options->kernel_start);
	cut_at(&extent, address, UPPER_HALF);
	cut_at(&extent, address, 1);

	struct region_key key = { .source = extent.source,
				  .size = extent.end - extent.start,
				  .fixed_start = may_move(walker, &extent) ? 0 : extent.start,
				  .mode_flags = walker->mode_flags,
				  .cpumode = walker->cpumode };
	struct code_region *region = code_cache_region(walker->cache, &key, extent.start);

	if (!region || !region_note_pokes(region, walker->space->last_poke, &walker->memory))
		return false;
	*found = (struct code_placement){ walker->view, walker->space->age, extent.start, key.size,
					  region };
	return true;
}

/* Each placement is remembered under its region's number, and under the addresses asked for. */
const struct code_placement *placement_search(struct code_walker *walker, uint64_t address,
					      uint32_t likely_region)
{
	struct code_placement *by_address = placement_slot(walker, address);

	if (!placement_holds(by_address, walker, address) &&
	    !find_placement(walker, address, by_address))
		return NULL;
	*placement_slot(walker, by_address->region->number) = *by_address;
	return by_address;
}

bool code_shift_of(struct code_walker *walker, const struct code_block *block, uint64_t base,
		   uint64_t *shift)
{
	const struct code_placement *placement = placement_of(walker, block, base);

	*shift = placement ? base - placement->region->home : 0;
	return placement;
}
