/* Names for the stubs of the procedure linkage table, which no symbol table lists. */
#include "symbols/elf_symbols.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct stubs {
	struct symbol_table *table;
	Elf *elf;
	uint16_t machine;
};

struct plt_layout {
	uint64_t header_size, stub_size;
};

struct relocations {
	GElf_Rela *entries;
	size_t count;
	struct elf_symbols symbols;
};

static bool is_x86(const struct stubs *stubs)
{
	return stubs->machine == EM_X86_64 || stubs->machine == EM_386;
}

static struct plt_layout declared_layout(const struct stubs *stubs, const GElf_Shdr *section)
{
	switch (stubs->machine) {
	case EM_ARM:
		return (struct plt_layout){ 20, 12 };
	case EM_AARCH64:
		return (struct plt_layout){ 32, 16 };
	default:
		return (struct plt_layout){ section->sh_entsize, section->sh_entsize };
	}
}

/* Some linkers for x86 declare no entry size, or that of a word. */
static struct plt_layout real_layout(const struct stubs *stubs, const GElf_Shdr *section)
{
	uint64_t size = section->sh_addralign == 8 ? 8 : 16;

	if (!is_x86(stubs) || section->sh_entsize == 8 || section->sh_entsize == 16)
		return declared_layout(stubs, section);
	return (struct plt_layout){ size, size };
}

static struct relocations read_relocations(const struct stubs *stubs, struct elf_section section)
{
	Elf_Data *data = elf_getdata(section.handle, NULL);
	struct relocations list = { 0 };

	if (!data || (data->d_type != ELF_T_RELA && data->d_type != ELF_T_REL))
		return list;
	list.symbols = elf_file_symbols(stubs->elf,
					elf_file_section_at(stubs->elf, section.header.sh_link));

	size_t count = data->d_size / gelf_fsize(stubs->elf, data->d_type, 1, EV_CURRENT);

	if (!count || !list.symbols.count)
		return list;
	list.entries = calloc(count, sizeof(*list.entries));
	if (!list.entries) {
		*stubs->table->out_of_memory = true;
		return list;
	}
	for (; list.count < count; list.count++) {
		GElf_Rel plain;

		if (data->d_type == ELF_T_RELA)
			gelf_getrela(data, (int)list.count, &list.entries[list.count]);
		else if (gelf_getrel(data, (int)list.count, &plain))
			list.entries[list.count] = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	}
	return list;
}

static struct elf_section jump_relocations(Elf *elf)
{
	struct elf_section section = elf_file_section(elf, ".rela.plt");

	return section.handle ? section : elf_file_section(elf, ".rel.plt");
}

static int by_slot(const void *left, const void *right)
{
	uint64_t a = ((const GElf_Rela *)left)->r_offset, b = ((const GElf_Rela *)right)->r_offset;

	return (a > b) - (a < b);
}

static void sort_by_slot(struct relocations *list)
{
	if (list->count)
		qsort(list->entries, list->count, sizeof(*list->entries), by_slot);
}

static const char *target_name(const struct relocations *list, const GElf_Rela *relocation)
{
	return elf_symbols_get(&list->symbols, GELF_R_SYM(relocation->r_info), &(GElf_Sym){ 0 });
}

/* With a null @name it is named for its place. */
static void add_stub(const struct stubs *stubs, uint64_t offset, uint64_t size, const char *name)
{
	struct auxflow_symbol range = { offset, offset + size, STB_GLOBAL };
	char place[32];

	if (!name) {
		snprintf(place, sizeof(place), "offset_%#" PRIx64, offset);
		name = auxflow_arena_string(&stubs->table->arena, place);
	}

	struct symbol *symbol = name ? symbol_table_add(stubs->table, range, name) : NULL;

	if (symbol)
		symbol->is_stub = true;
	else
		*stubs->table->out_of_memory = true;
}

static void add_plain_stubs(const struct stubs *stubs, const GElf_Shdr *plt)
{
	struct elf_section section = jump_relocations(stubs->elf);
	struct elf_section dynsym = elf_file_dynsym(stubs->elf);

	if (!dynsym.handle || section.header.sh_link != elf_ndxscn(dynsym.handle))
		return;

	struct relocations list = read_relocations(stubs, section);
	struct plt_layout plt_layout = declared_layout(stubs, plt);

	for (size_t i = 0; i < list.count; i++)
		add_stub(stubs, plt->sh_offset + plt_layout.header_size + i * plt_layout.stub_size,
			 plt_layout.stub_size, target_name(&list, &list.entries[i]));
	free(list.entries);
}

/* The slot that a stub of "[endbr64] [bnd] jmp *slot(%rip)" reads, from the stub's start; or 0. */
static uint32_t slot_distance(const uint8_t *code, size_t size)
{
	size_t at = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	uint32_t displacement;

	at += at < size && code[at] == 0xf2;
	if (size - at < 6 || code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	memcpy(&displacement, code + at + 2, sizeof(displacement));
	return (uint32_t)at + 6 + displacement;
}

/* perf adds the distance to the stub's file offset, so it finds no slot where those differ. */
static const char *slot_name(const struct relocations *list, uint64_t offset, uint32_t distance)
{
	GElf_Rela key = { .r_offset = offset + distance };
	const GElf_Rela *found = distance && list->count ? bsearch(&key, list->entries, list->count,
								   sizeof(key), by_slot)
							 : NULL;
	const char *name = found ? target_name(list, found) : "";

	return *name ? name : NULL;
}

/* .plt.got holds the stubs of functions that are bound when the program starts. */
static void add_bound_stubs(const struct stubs *stubs)
{
	struct elf_section section = elf_file_section(stubs->elf, ".plt.got");
	Elf_Data *code = elf_getdata(section.handle, NULL);
	uint64_t size = section.header.sh_entsize;
	struct relocations list = { 0 };

	if (!code || !code->d_buf || !size)
		return;
	if (stubs->machine == EM_X86_64)
		list = read_relocations(stubs, elf_file_section(stubs->elf, ".rela.dyn"));
	sort_by_slot(&list);
	for (size_t at = 0; at < code->d_size; at += size < code->d_size ? size : code->d_size) {
		uint64_t offset = section.header.sh_offset + at;
		uint32_t distance = slot_distance((uint8_t *)code->d_buf + at, code->d_size - at);

		add_stub(stubs, offset, size, slot_name(&list, offset, distance));
	}
	free(list.entries);
}

/* The stub of an indirect function has no symbol, only the address of its resolver. */
static const char *resolver_name(const struct stubs *stubs, const GElf_Rela *relocation)
{
	uint64_t address = (uint64_t)relocation->r_addend;
	GElf_Phdr segment;

	if (stubs->machine != EM_X86_64 || GELF_R_TYPE(relocation->r_info) != R_X86_64_IRELATIVE ||
	    !elf_file_segment(stubs->elf, address, &segment))
		return NULL;

	uint64_t offset = address - segment.p_vaddr + segment.p_offset;
	const struct symbol *symbol = symbol_tree_find(stubs->table->root, offset);

	return symbol && symbol->range.start == offset && symbol->is_ifunc ? symbol->stored_name
									   : NULL;
}

static void add_jump_stubs(const struct stubs *stubs, const GElf_Shdr *plt, struct symbol *header)
{
	struct elf_section second = elf_file_section(stubs->elf, ".plt.sec");
	struct relocations list = read_relocations(stubs, jump_relocations(stubs->elf));
	uint64_t size = real_layout(stubs, plt).stub_size, offset = header->range.end;

	if (is_x86(stubs) && second.handle) {
		header->range.end = plt->sh_offset + plt->sh_size;
		size = real_layout(stubs, &second.header).stub_size;
		offset = second.header.sh_offset;
	} else if (list.count && list.count * size == plt->sh_size) {
		/* A static program's table has no header. */
		symbol_table_remove(stubs->table, header);
		offset = plt->sh_offset;
	}
	if (is_x86(stubs))
		sort_by_slot(&list);
	for (size_t i = 0; i < list.count; i++) {
		const char *name = target_name(&list, &list.entries[i]);

		add_stub(stubs, offset + i * size, size,
			 *name ? name : resolver_name(stubs, &list.entries[i]));
	}
	free(list.entries);
}

static void add_all_stubs(const struct stubs *stubs, const GElf_Shdr *plt)
{
	struct symbol *before = symbol_tree_find(stubs->table->root, plt->sh_offset);
	struct plt_layout plt_layout = real_layout(stubs, plt);
	struct auxflow_symbol range = { plt->sh_offset, plt->sh_offset + plt_layout.header_size,
					STB_GLOBAL };

	/* _init has no size, and was stretched over the table. */
	if (before && before->range.start < plt->sh_offset)
		before->range.end = plt->sh_offset;

	struct symbol *header =
		plt_layout.stub_size ? symbol_table_add(stubs->table, range, ".plt") : NULL;

	if (!header)
		return;
	if (is_x86(stubs))
		add_bound_stubs(stubs);
	add_jump_stubs(stubs, plt, header);
}

void elf_symbols_add_stubs(struct symbol_table *table, Elf *elf, bool plain)
{
	struct stubs stubs = { table, elf, elf_file_machine(elf) };
	struct elf_section plt = elf_file_section(elf, ".plt");

	if (plt.handle && plain)
		add_plain_stubs(&stubs, &plt.header);
	else if (plt.handle)
		add_all_stubs(&stubs, &plt.header);
}
