/* Lookups in snapshots of address spaces. Any thread may make them. */
#include "machine/space.h"

#include <private/image.h>
#include <private/machines.h>

uint64_t auxflow_space_id(const struct auxflow_space *space)
{
	return space->id;
}

uint64_t auxflow_space_kernel_start(const struct auxflow_space *space)
{
	const char *arch = space && space->kernel ? space->kernel->store->recording->arch : NULL;

	if (!arch || strcmp(arch, "x86_64") == 0 || !space->kernel->plan.placeholder)
		return UINT64_C(1) << 63;
	return kernel_layout(space->kernel)->text.map.start;
}

const struct auxflow_map *auxflow_space_find(const struct auxflow_space *space, uint64_t address)
{
	const struct range *range = ranges_find(&space->maps, address);

	if (space->kernel) {
		const struct range *fixed =
			ranges_find(&kernel_layout(space->kernel)->maps, address);

		if (fixed && !(range && range->hides_kcore && fixed->map.image->is_kcore))
			range = fixed;
	}
	return range ? &range->map : NULL;
}

/* What is added to an address to give its offset. */
static uint64_t bias(const struct auxflow_map *map)
{
	if (((const struct range *)map)->is_identity)
		return 0;
	/* Where a module's code begins is only known from its file. */
	if (map->image->identity.kind == IMAGE_MODULE)
		return map->page_offset + image_symbols(map->image)->text_offset - map->start;
	return map->page_offset - map->start;
}

uint64_t auxflow_map_offset(const struct auxflow_map *map, uint64_t address)
{
	return address + bias(map);
}

uint64_t auxflow_map_address(const struct auxflow_map *map, uint64_t offset)
{
	return offset - bias(map);
}

bool space_find_extent(const struct auxflow_space *space, uint64_t address,
		       struct space_extent *extent)
{
	const struct auxflow_map *map = auxflow_space_find(space, address), *code = map;

	if (!map)
		return false;
	*extent = (struct space_extent){ .start = map->start, .end = map->end };
	if (space->kernel) {
		const struct kernel_layout *layout = kernel_layout(space->kernel);
		const struct range *live = ranges_find(&layout->live_code, address);

		ranges_narrow(&space->maps, address, &extent->start, &extent->end);
		ranges_narrow(&layout->maps, address, &extent->start, &extent->end);
		ranges_narrow(&layout->live_code, address, &extent->start, &extent->end);
		code = live ? &live->map : map;
	}
	extent->source =
		(struct space_source){ map->image, code->image, extent->start + bias(map),
				       extent->start + bias(code),
				       space->kernel ? space->kernel->plan.machine_pid : 0 };
	return true;
}

static int read_map(const struct auxflow_map *map, uint64_t address, void *buffer, int size)
{
	if (map->image->identity.kind != IMAGE_TRAMPOLINE)
		return code_file_read(image_code(map->image), address + bias(map), buffer, size);
	if (size <= 0 || address < map->start || address > map->end)
		return AUXFLOW_READ_FAILED;
	memset(buffer, 0, (size_t)size);
	return size;
}

static void apply_pokes(const struct ranges *pokes, uint64_t address, uint8_t *buffer, size_t size)
{
	const struct range *poke;

	for (uint64_t at = address; (poke = ranges_from(pokes, at)); at = poke->map.end) {
		uint64_t start = poke->map.start > address ? poke->map.start : address;

		if (start - address >= size)
			break;

		uint64_t room = size - (start - address), length = poke->map.end - start;

		memcpy(buffer + (start - address),
		       poke->bytes + poke->map.page_offset + (start - poke->map.start),
		       length < room ? length : room);
	}
}

int auxflow_space_read(const struct auxflow_space *space, const struct auxflow_map *map,
		       uint64_t address, void *buffer, int size)
{
	if (!space->kernel)
		return read_map(map, address, buffer, size);

	const struct range *live = ranges_find(&kernel_layout(space->kernel)->live_code, address);
	int count = read_map(live ? &live->map : map, address, buffer, size);

	if (count > 0)
		apply_pokes(&space->pokes, address, buffer, (size_t)count);
	return count;
}

static const struct auxflow_space *space_of_mode(const struct auxflow_context *context,
						 uint8_t cpumode)
{
	const struct auxflow_space *user = context->task ? context->task->space : NULL;

	switch (cpumode) {
	case PERF_RECORD_MISC_KERNEL:
		return context->kernel;
	case PERF_RECORD_MISC_USER:
		return user;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return context->in_guest ? context->kernel : NULL;
	case PERF_RECORD_MISC_GUEST_USER:
		return context->in_guest ? user : NULL;
	default:
		return NULL;
	}
}

static const struct auxflow_map *map_in(const struct auxflow_space *space, uint64_t address)
{
	return space ? auxflow_space_find(space, address) : NULL;
}

static struct auxflow_location locate_in(const struct auxflow_map *map, uint64_t address)
{
	struct auxflow_location location = { .map = map, .offset = address };

	if (map) {
		location.offset += bias(map);
		location.symbol = auxflow_image_symbol_at(map->image, location.offset);
	}
	return location;
}

struct auxflow_location auxflow_locate(const struct auxflow_context *context, uint8_t cpumode,
				       uint64_t address)
{
	return locate_in(map_in(space_of_mode(context, cpumode), address), address);
}

const struct auxflow_map *auxflow_target_map(const struct auxflow_context *context, uint8_t cpumode,
					     uint64_t address)
{
	const struct auxflow_space *space = space_of_mode(context, cpumode),
				   *kernel = context->kernel;
	const struct auxflow_map *map = map_in(space, address);

	if (map || !space || !kernel || !kernel->shares_addresses)
		return map;
	if (address >= auxflow_space_kernel_start(kernel))
		return map_in(kernel, address);
	return map_in(space_of_mode(context, PERF_RECORD_MISC_USER), address);
}

struct auxflow_location auxflow_locate_target(const struct auxflow_context *context,
					      uint8_t cpumode, uint64_t address)
{
	return locate_in(auxflow_target_map(context, cpumode, address), address);
}
