#include "srcline/origins.h"

#include <stdlib.h>

struct origin {
	uint64_t start, end;
	uint64_t size, rank; /* choose among those with one start: the highest wins */
	const char *file;
};

struct reader {
	Elf *elf;
	bool like_binutils;
	const char *file;
	bool has_symbol, has_several_files;
};

static bool marks_code_or_data(const struct reader *reader, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return false;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE ||
	       (type == STT_OBJECT && !reader->like_binutils);
}

static struct origin describe(const struct reader *reader, const GElf_Sym *symbol, size_t index)
{
	bool is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
	const char *file = reader->file && *reader->file ? reader->file : NULL;
	struct origin origin = { symbol->st_value, symbol->st_value + symbol->st_size,
				 symbol->st_size, index, is_local ? file : NULL };

	if (!reader->like_binutils) {
		if (!symbol->st_size)
			origin.end = UINT64_MAX;
		return origin;
	}

	/* binutils heeds no size, and gives global symbols the file if there is only one. */
	GElf_Shdr section = elf_file_section_at(reader->elf, symbol->st_shndx).header;

	origin.end = section.sh_addr + section.sh_size;
	origin.rank = ~origin.rank;
	origin.file =
		reader->file && (is_local || !reader->has_several_files) ? reader->file : "??";
	return origin;
}

static int by_place(const void *left, const void *right)
{
	const struct origin *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return a->rank < b->rank ? -1 : a->rank > b->rank;
}

int origins_load(struct origins *origins, Elf *elf, bool like_binutils)
{
	struct elf_section table = elf_file_symtab(elf);
	struct elf_symbols symbols =
		elf_file_symbols(elf, table.handle ? table : elf_file_dynsym(elf));
	struct reader reader = { .elf = elf, .like_binutils = like_binutils };

	origins->entries = calloc(symbols.count + 1, sizeof(*origins->entries));
	if (!origins->entries)
		return -1;
	for (size_t i = 1; i < symbols.count; i++) {
		GElf_Sym symbol;
		const char *name = elf_symbols_get(&symbols, i, &symbol);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) {
			reader.file = name;
			reader.has_several_files = reader.has_symbol;
			continue;
		}
		reader.has_symbol = true;
		if (marks_code_or_data(&reader, &symbol))
			origins->entries[origins->count++] = describe(&reader, &symbol, i);
	}
	qsort(origins->entries, origins->count, sizeof(*origins->entries), by_place);
	return 0;
}

const char *origins_find(const struct origins *origins, uint64_t address)
{
	const struct origin *last = origins->entries;

	if (!origins->count)
		return NULL;
	for (size_t left = origins->count; left > 1; left -= left / 2)
		if (last[left / 2].start <= address)
			last += left / 2;
	return last->start <= address && address < last->end ? last->file : NULL;
}

void origins_free(struct origins *origins)
{
	free(origins->entries);
	*origins = (struct origins){ 0 };
}
