/* Stripping keeps the index of the unwind tables, which lists the start of each function. */
#include "symbols/bounds.h"

#include "symbols/elf_file.h"
#include "symbols/image.h"

#include <dwarf.h>

/* The start of .eh_frame_hdr in the one form that linkers write. The entries follow it. */
struct unwind_index {
	uint8_t version, pointer_form, count_form, entry_form;
	uint32_t pointer, count;
};

struct unwind_entry {
	int32_t start, description;
};

static bool is_usual(const struct unwind_index *index, size_t size)
{
	return index->version == 1 && (index->pointer_form & 7) == DW_EH_PE_udata4 &&
	       index->count_form == DW_EH_PE_udata4 &&
	       index->entry_form == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	       index->count <= (size - sizeof(*index)) / sizeof(struct unwind_entry);
}

/* @segment is the one that held the previous address, which nearly always holds this one too. */
static uint64_t offset_of(Elf *elf, GElf_Phdr *segment, uint64_t address)
{
	if (address - segment->p_vaddr < segment->p_filesz ||
	    elf_file_segment(elf, address, segment))
		return address - segment->p_vaddr + segment->p_offset;
	segment->p_filesz = 0;
	return BOUNDS_UNKNOWN;
}

static void read_index(struct auxflow_image *image, Elf *elf, const GElf_Phdr *place)
{
	struct image_starts *starts = &image->starts;
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	struct unwind_index index;
	GElf_Phdr segment = { 0 };

	if (!bytes || place->p_offset > size || size - place->p_offset < sizeof(index))
		return;
	bytes += place->p_offset;
	memcpy(&index, bytes, sizeof(index));
	if (!is_usual(&index, size - place->p_offset) || !index.count)
		return;
	starts->offsets = images_note(
		image->store, auxflow_arena_alloc(&image->arena, index.count * sizeof(uint64_t)));
	for (size_t i = 0; starts->offsets && i < index.count; i++) {
		struct unwind_entry entry;

		memcpy(&entry, bytes + sizeof(index) + i * sizeof(entry), sizeof(entry));

		uint64_t offset = offset_of(elf, &segment, place->p_vaddr + (uint64_t)entry.start);

		if (offset != BOUNDS_UNKNOWN &&
		    (!starts->count || offset > starts->offsets[starts->count - 1]))
			starts->offsets[starts->count++] = offset;
	}
}

static void search_starts(struct auxflow_image *image)
{
	bool is_binary = image->code_path && image->identity.kind <= IMAGE_VDSO;
	Elf *elf = is_binary ? elf_file_open(image->code_path, &image->store->out_of_memory) : NULL;
	GElf_Phdr segment = { 0 };
	GElf_Ehdr header;

	image->starts.entry = BOUNDS_UNKNOWN;
	if (elf && gelf_getehdr(elf, &header)) {
		if (header.e_entry)
			image->starts.entry = offset_of(elf, &segment, header.e_entry);
		for (int i = 0; !image->starts.offsets && gelf_getphdr(elf, i, &segment); i++)
			if (segment.p_type == PT_GNU_EH_FRAME)
				read_index(image, elf, &segment);
	}
	elf_end(elf);
}

static const struct image_starts *starts_of(struct auxflow_image *image)
{
	if (!atomic_load_explicit(&image->starts.sought, memory_order_acquire)) {
		image_code(image);
		image_search_once(image, &image->starts.sought, search_starts);
	}
	return &image->starts;
}

static uint64_t start_before(const struct image_starts *starts, uint64_t offset)
{
	size_t low = 0, high = starts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (starts->offsets[middle] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return BOUNDS_UNKNOWN;

	uint64_t start = starts->offsets[low - 1];

	/* The dynamic loader's first function has no unwind table. */
	return starts->entry > start && starts->entry <= offset ? starts->entry : start;
}

struct function_bounds bounds_at(const struct auxflow_space *space, uint64_t address)
{
	struct function_bounds bounds = { .start = BOUNDS_UNKNOWN };

	bounds.map = space ? auxflow_space_find(space, address) : NULL;
	if (!bounds.map)
		return bounds;
	bounds.offset = auxflow_map_offset(bounds.map, address);
	bounds.symbol = auxflow_image_symbol_at(bounds.map->image, bounds.offset);
	bounds.start = bounds.symbol ? bounds.symbol->start
				     : start_before(starts_of(bounds.map->image), bounds.offset);
	return bounds;
}

bool bounds_differ(const struct auxflow_space *space, uint64_t one, uint64_t other)
{
	struct function_bounds a = bounds_at(space, one), b = bounds_at(space, other);

	return a.start != b.start || a.symbol != b.symbol ||
	       (a.map ? a.map->image : NULL) != (b.map ? b.map->image : NULL);
}

bool bounds_is_program_entry(const struct function_bounds *bounds)
{
	return bounds->map && starts_of(bounds->map->image)->entry == bounds->offset;
}
