#include "symbols/elf_symbols.h"

struct loader {
	struct symbol_table *table;
	struct elf_pair files;
	elf_section_router *route; /* NULL in user space */
	void *argument;
	uint16_t machine;

	/* Neighbours in a table mostly share these. */
	size_t section_index;
	struct elf_section section;
	GElf_Phdr segment;
};

/* "$a", "$d.1" and the like say what kind of bytes follow. */
static bool is_arm_marker(const struct loader *loader, const char *name)
{
	return (loader->machine == EM_ARM || loader->machine == EM_AARCH64) && name[0] == '$' &&
	       name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static void select_section(struct loader *loader, size_t index)
{
	if (index == loader->section_index)
		return;
	loader->section_index = index;
	loader->section = elf_file_section_at(loader->files.symbols, index);
	/* A debug file has emptied the section, and so lost its place in the binary. */
	if (loader->section.header.sh_type == SHT_NOBITS &&
	    loader->section.header.sh_flags & SHF_ALLOC)
		loader->section = elf_file_section_at(loader->files.runtime, index);
}

static bool is_wanted(struct loader *loader, const GElf_Sym *entry, const char *name)
{
	int type = GELF_ST_TYPE(entry->st_info), visibility = GELF_ST_VISIBILITY(entry->st_other);

	if (!entry->st_name || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
	    is_arm_marker(loader, name))
		return false;
	select_section(loader, entry->st_shndx);
	if (!(loader->section.header.sh_flags & SHF_ALLOC))
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
	return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
	       (strstr(loader->section.name, "text") || strstr(loader->section.name, "data"));
}

static uint64_t file_offset(struct loader *loader, uint64_t address)
{
	GElf_Phdr *segment = &loader->segment;

	if (!loader->route && (address - segment->p_vaddr < segment->p_filesz ||
			       elf_file_segment(loader->files.runtime, address, segment)))
		return address - segment->p_vaddr + segment->p_offset;
	*segment = (GElf_Phdr){ 0 };
	return address - loader->section.header.sh_addr + loader->section.header.sh_offset;
}

static void add(struct loader *loader, const GElf_Sym *entry, const char *name)
{
	struct symbol_table *table =
		loader->route ? loader->route(loader->argument, &loader->section) : loader->table;
	int type = GELF_ST_TYPE(entry->st_info);
	bool is_thumb = loader->machine == EM_ARM && type == STT_FUNC && entry->st_value & 1;
	uint64_t start = file_offset(loader, entry->st_value - is_thumb);
	struct auxflow_symbol range = { start, start + entry->st_size,
					GELF_ST_BIND(entry->st_info) };
	struct symbol *symbol = table ? symbol_table_add(table, range, name) : NULL;

	if (!symbol)
		return;
	symbol->is_ifunc = type == STT_GNU_IFUNC;
	symbol->is_label = type == STT_NOTYPE && table->demotes_labels;
}

static size_t add_table(struct loader *loader, struct elf_section section)
{
	struct elf_symbols symbols = elf_file_symbols(loader->files.symbols, section);
	size_t count = 0;

	symbol_table_reserve(loader->table, symbols.count);
	for (size_t i = 0; i < symbols.count; i++) {
		GElf_Sym entry;
		const char *name = elf_symbols_get(&symbols, i, &entry);

		if (is_wanted(loader, &entry, name)) {
			add(loader, &entry, name);
			count++;
		}
	}
	return count;
}

static size_t load_table(struct loader *loader, struct elf_section section)
{
	size_t count = add_table(loader, section);

	if (count)
		symbol_table_fix_up(loader->table);
	return count;
}

static size_t load_both_tables(struct loader loader)
{
	Elf *elf = loader.files.symbols;

	loader.machine = elf_file_machine(elf);

	size_t count = load_table(&loader, elf_file_symtab(elf));

	return count + load_table(&loader, elf_file_dynsym(elf));
}

size_t elf_symbols_load_user(struct symbol_table *table, struct elf_pair files)
{
	struct loader whole = { .table = table, .files = files }, embedded = whole;

	if (!files.embedded)
		return load_both_tables(whole);
	/* The two tables form one, so a symbol without a size ends at the next in either. */
	embedded.files.symbols = files.embedded;
	whole.machine = embedded.machine = elf_file_machine(files.runtime);

	size_t count = add_table(&embedded, elf_file_symtab(files.embedded));

	count += add_table(&whole, elf_file_dynsym(files.symbols));
	symbol_table_fix_up(table);
	return count;
}

size_t elf_symbols_load_kernel(struct symbol_table *table, struct elf_pair files,
			       elf_section_router *route, void *argument)
{
	if (!elf_file_symtab(files.symbols).handle)
		return 0;
	return load_both_tables((struct loader){
		.table = table, .files = files, .route = route, .argument = argument });
}

uint64_t elf_symbols_value(Elf *elf, const char *name)
{
	struct elf_symbols symbols = elf_file_symbols(elf, elf_file_symtab(elf));
	GElf_Sym entry;

	for (size_t i = 0; i < symbols.count; i++)
		if (strcmp(elf_symbols_get(&symbols, i, &entry), name) == 0)
			return entry.st_value;
	return 0;
}
