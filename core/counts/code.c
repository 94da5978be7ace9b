/* Reads and names the code of a counted image, by the addresses that its counts have. */
#include "counts/sums.h"
#include "machine/bounds.h"
#include "symbols/image.h"

#include <inttypes.h>
#include <private/image.h>

#define SEGMENT_ALIGNMENT 4096

/* A kernel has several maps. Code that a process never mapped is read as if its map went on. */
static const struct auxflow_map *map_at(const struct auxflow_counted_image *image, uint64_t loaded)
{
	const struct auxflow_map *map = image->map;

	if (loaded < map->start || loaded >= map->end)
		map = auxflow_space_find(image->space, loaded);
	return map && map->image == image->image ? map : image->map;
}

struct auxflow_location auxflow_counted_locate(const struct auxflow_counted_image *image,
					       uint64_t address)
{
	uint64_t loaded = address + load_bias_of(image->map);
	const struct auxflow_map *map = map_at(image, loaded);
	uint64_t offset = auxflow_map_offset(map, loaded);

	return (struct auxflow_location){ map, auxflow_image_symbol_at(image->image, offset),
					  offset };
}

int auxflow_counted_code(const struct auxflow_counted_image *image, uint64_t address, void *buffer,
			 int size)
{
	uint64_t loaded = address + load_bias_of(image->map);

	return auxflow_space_read(image->space, map_at(image, loaded), loaded, buffer, size);
}

struct auxflow_counted_function auxflow_counted_function(const struct auxflow_counted_image *image,
							 uint64_t address)
{
	uint64_t loaded = address + load_bias_of(image->map);
	struct function_bounds bounds = bounds_at(image->space, loaded);

	if (!bounds.map || bounds.map->image != image->image) {
		bounds.symbol = auxflow_counted_locate(image, address).symbol;
		bounds.start = bounds.symbol ? bounds.symbol->start : BOUNDS_UNKNOWN;
	}
	if (bounds.start == BOUNDS_UNKNOWN)
		return (struct auxflow_counted_function){ 0 };

	uint64_t offset = auxflow_map_offset(map_at(image, loaded), loaded);

	return (struct auxflow_counted_function){ bounds.symbol, address - (offset - bounds.start),
						  bounds.start };
}

void auxflow_counted_name(struct auxflow_text *text, const struct auxflow_counted_image *image,
			  const struct auxflow_counted_function *function)
{
	const struct symbol *symbol = (const struct symbol *)function->symbol;
	const char *name = auxflow_image_short_name(image->image);

	if (symbol)
		auxflow_text_string(text, symbol->alias ? symbol->alias
							: auxflow_symbol_name(&symbol->range));
	else if (function->start)
		auxflow_text_printf(text, "%s+%#" PRIx64, name, function->offset);
	else
		auxflow_text_printf(text, *name == '[' ? "%s" : "[%s]", name);
}

void auxflow_counted_disassemble(struct auxflow_text *text,
				 const struct auxflow_counted_image *image, uint64_t address)
{
	uint8_t bytes[16];
	int size = auxflow_counted_code(image, address, bytes, sizeof(bytes));
	struct auxflow_x86_text words;

	if (size > 0 &&
	    auxflow_x86_disassemble(bytes, (size_t)size, auxflow_image_is_64_bit(image->image),
				    address, &words))
		auxflow_text_printf(text, "%s%s%s", words.mnemonic, *words.operands ? " " : "",
				    words.operands);
	else
		auxflow_text_string(text, "(bad)");
}

const char *auxflow_counted_source(const struct auxflow_counted_image *image, uint64_t address,
				   size_t *length)
{
	struct auxflow_location location = auxflow_counted_locate(image, address);
	const struct auxflow_source_frame *frame =
		auxflow_source_line(location.map, location.offset);

	return frame ? auxflow_source_text(location.map, frame, length) : NULL;
}

bool auxflow_counted_layout(const struct auxflow_counted_image *image,
			    struct auxflow_counted_layout *layout)
{
	static const char *const stubs[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	struct auxflow_image *file = image->image;
	/* A kcore is an ELF file too, but not one that was linked. */
	const char *path = auxflow_image_is_kernel(file) ? file->vmlinux_path : file->code_path;
	Elf *elf = path ? elf_file_open(path, &file->store->out_of_memory) : NULL;
	GElf_Phdr segment;
	bool found = false;

	for (int i = 0; !found && gelf_getphdr(elf, i, &segment); i++)
		found = segment.p_type == PT_LOAD && segment.p_flags & PF_X;
	if (found)
		layout->code_start = segment.p_vaddr & -(uint64_t)SEGMENT_ALIGNMENT;
	for (size_t i = 0; found && i < AUXFLOW_COUNT(stubs); i++) {
		GElf_Shdr section = elf_file_section(elf, stubs[i]).header;

		layout->stubs[i] =
			(struct auxflow_source_range){ section.sh_addr,
						       section.sh_addr + section.sh_size };
	}
	elf_end(elf);
	return found;
}
