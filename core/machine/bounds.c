/* Stripping keeps the unwind tables, which give the start of each function. */
#include "machine/bounds.h"

#include "srcline/inlining.h"
#include "symbols/image.h"
#include "symbols/unwind.h"
#include "util/search.h"

#include <private/image.h>

/* The most padding that a kernel's configuration puts before a function. */
#define LONGEST_PREFIX 64

static void search_starts(struct auxflow_image *image)
{
	bool is_binary = image->code_path && image->identity.kind <= IMAGE_VDSO;
	Elf *elf = is_binary ? elf_file_open(image->code_path, &image->store->out_of_memory) : NULL;

	if (!unwind_read_starts(elf, &image->starts.functions))
		image->store->out_of_memory = true;
	elf_end(elf);
}

/* Returns the image's file, with the image locked. Few images have their unwind tables read. */
static Elf *lock_file(struct auxflow_image *image)
{
	pthread_mutex_lock(&image->lock);
	if (!image->starts.is_reopened)
		image->starts.elf = elf_file_open_lasting(image->code_path, &image->store->mappings,
							  &image->store->out_of_memory);
	image->starts.is_reopened = true;
	return image->starts.elf;
}

static const struct function_starts *starts_of(struct auxflow_image *image)
{
	if (!atomic_load_explicit(&image->starts.searched, memory_order_acquire)) {
		image_code(image);
		image_search_once(image, &image->starts.searched, search_starts);
	}
	return &image->starts.functions;
}

static size_t count_up_to(const struct function_starts *starts, uint64_t offset)
{
	return COUNT_UP_TO(starts->items, starts->count, offset, offset);
}

static uint64_t start_before(const struct function_starts *starts, uint64_t offset)
{
	size_t count = count_up_to(starts, offset);

	if (!count)
		return BOUNDS_UNKNOWN;

	uint64_t start = starts->items[count - 1].offset;

	/* The dynamic loader's first function has no unwind table. */
	return starts->entry > start && starts->entry <= offset ? starts->entry : start;
}

/* Calls land in the padding before a function with call depth tracking, and with FineIBT. */
static bool is_prefix(const struct auxflow_symbol *symbol)
{
	const char *name = symbol_true_name((const struct symbol *)symbol);

	return symbol->end - symbol->start - 1 < LONGEST_PREFIX &&
	       (!strncmp(name, "__pfx_", 6) || !strncmp(name, "__cfi_", 6));
}

/* A place in a prefix counts as the first instruction of the function that follows. */
static void skip_prefixes(struct function_bounds *bounds)
{
	while (bounds->symbol && is_prefix(bounds->symbol)) {
		const struct auxflow_symbol *next =
			auxflow_image_next_symbol(bounds->map->image, bounds->symbol);

		if (!next || next->start - bounds->symbol->start > LONGEST_PREFIX)
			return;
		bounds->symbol = next;
		bounds->offset = next->start;
	}
}

struct function_bounds bounds_at(const struct auxflow_space *space, uint64_t address)
{
	struct function_bounds bounds = { .start = BOUNDS_UNKNOWN };

	bounds.map = space ? auxflow_space_find(space, address) : NULL;
	if (!bounds.map)
		return bounds;
	bounds.offset = auxflow_map_offset(bounds.map, address);
	bounds.symbol = auxflow_image_symbol_at(bounds.map->image, bounds.offset);
	skip_prefixes(&bounds);
	bounds.start = bounds.symbol ? bounds.symbol->start
				     : start_before(starts_of(bounds.map->image), bounds.offset);
	return bounds;
}

bool bounds_jump_matters(const struct auxflow_space *space, uint64_t from, uint64_t to,
			 bool inlines)
{
	struct function_bounds a = bounds_at(space, from), b = bounds_at(space, to);

	return a.start != b.start || a.symbol != b.symbol ||
	       (a.map ? a.map->image : NULL) != (b.map ? b.map->image : NULL) ||
	       (inlines && a.symbol && source_inlined_ranges(a.map, a.symbol).count);
}

bool bounds_is_program_entry(const struct function_bounds *bounds)
{
	return bounds->map && starts_of(bounds->map->image)->entry == bounds->offset;
}

uint64_t bounds_landing_pad(const struct auxflow_space *space, uint64_t return_address)
{
	uint64_t call = return_address - 1;
	const struct auxflow_map *map = space ? auxflow_space_find(space, call) : NULL;
	const struct function_starts *starts = map ? starts_of(map->image) : NULL;
	size_t count = map ? count_up_to(starts, auxflow_map_offset(map, call)) : 0;

	if (!count)
		return 0;

	uint64_t distance = auxflow_map_offset(map, call) - starts->items[count - 1].offset;
	uint64_t pad =
		unwind_landing_pad(lock_file(map->image), starts->items[count - 1].fde, distance);

	pthread_mutex_unlock(&map->image->lock);
	return pad ? call - distance + pad : 0;
}

bool bounds_is_part(const struct function_bounds *bounds)
{
	const struct function_starts *starts = starts_of(bounds->map->image);
	size_t count = count_up_to(starts, bounds->start);

	if (!count || starts->items[count - 1].offset != bounds->start)
		return false;

	bool is_part =
		unwind_starts_in_frame(lock_file(bounds->map->image), starts->items[count - 1].fde);

	pthread_mutex_unlock(&bounds->map->image->lock);
	return is_part;
}
