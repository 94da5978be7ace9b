/* Loads a kernel from a copy of /proc, with symbols from kallsyms and code from kcore. */
#include "machine/kernel_loader.h"
#include "util/numbers.h"

/* Reading /proc/kallsyms is slow, so a file that has just been tested is not read again. */
static struct kallsyms *read_kallsyms(struct kernel_loader *loader, const char *path)
{
	struct auxflow_images *store = loader->store;

	if (loader->kallsyms && strcmp(path, loader->kallsyms_path.text) == 0)
		return loader->kallsyms;
	kallsyms_free(loader->kallsyms);
	path_format(&loader->kallsyms_path, "%s", path);
	loader->kallsyms = images_check_alloc(
		store, kallsyms_open(path, loader->plan->reference,
				     images_have_quirk(store, AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN)));
	if (loader->kallsyms && loader->kallsyms->list.error) {
		images_check_list(store, &loader->kallsyms->list, path);
		kallsyms_free(loader->kallsyms);
		loader->kallsyms = NULL;
	}
	return loader->kallsyms;
}

/* The file @name beside @kallsyms, which must be called that. */
static const char *beside(const char *kallsyms, const char *name, struct path *path)
{
	const char *file = path_last_part(kallsyms);

	if (file == kallsyms || strcmp(file, "kallsyms") != 0)
		return "";
	return path_format(path, "%.*s%s", (int)(file - kallsyms), kallsyms, name);
}

static bool modules_agree(struct kernel_loader *loader, const char *path)
{
	struct auxflow_table agreeing = { 0 };
	struct list_file list;
	struct list_entry entry;
	struct path name;
	bool has_modules = false, has_addresses = false;

	list_open(&list, path);
	while (list_next_module(&list, &entry)) {
		struct range *module =
			loader_module(loader, path_format(&name, "[%s]", entry.name));

		has_modules = true;
		has_addresses |= entry.address != 0;
		if (module && module->map.start == entry.address &&
		    auxflow_table_put(&agreeing, entry.address, module))
			loader->store->out_of_memory = true;
	}
	if (has_modules && !has_addresses)
		images_warn(
			loader->store,
			"%s: every address is zero; copy it as root, or lower kernel.kptr_restrict",
			path);

	bool agree = !list.error && agreeing.count == loader->modules_by_name.count;

	auxflow_table_free(&agreeing, NULL);
	images_check_list(loader->store, &list, path);
	list_close(&list);
	return agree;
}

bool loader_kcore_fits(struct kernel_loader *loader, const char *kallsyms)
{
	const struct kallsyms *symbols = read_kallsyms(loader, kallsyms);
	struct path path;

	return symbols &&
	       (!loader->plan->reference ||
		symbols->reference == loader->plan->reference_address) &&
	       modules_agree(loader, beside(kallsyms, "modules", &path));
}

/* Returns the smallest segment that holds @text, or else the last. It has no image on failure. */
static struct range map_kcore(struct kernel_loader *loader, struct auxflow_image *image,
			      const char *path, uint64_t text, struct ranges *maps)
{
	Elf *elf = elf_file_open(path, &image->store->out_of_memory);
	struct range chosen = { 0 };
	bool holds_text = false;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t size =
			segment.p_memsz < segment.p_filesz ? segment.p_memsz : segment.p_filesz;
		struct range range = { .map = { segment.p_vaddr, segment.p_vaddr + size,
						segment.p_offset, image } };
		bool is_around = text - segment.p_vaddr < size;

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_R) || !size)
			continue;
		if (!image->is_kcore && !image_open_code(image, path))
			break;
		image->is_kcore = true;
		image->code_searched = true;
		ranges_put(&loader->editor, maps, &range);
		if (!holds_text || (is_around && size <= chosen.map.end - chosen.map.start))
			chosen = range;
		holds_text |= is_around;
	}
	elf_end(elf);
	ranges_put(&loader->editor, maps, &chosen);
	return chosen;
}

void loader_use_live_code(struct kernel_loader *loader, const char *kallsyms)
{
	struct path path;
	const char *kcore = beside(kallsyms, "kcore", &path);

	if (!image_can_read(loader->image, kcore, FOR_CODE) || !loader_kcore_fits(loader, kallsyms))
		return;

	struct auxflow_image *image = loader_new_image(loader, kcore);

	if (image)
		map_kcore(loader, image, kcore, loader->plan->start, &loader->layout->live_code);
}

/* Cuts "\t[module]" from the symbol's name, and returns the module or NULL. */
static const char *detach_module(const struct symbol *symbol)
{
	char *tab = strchr((char *)symbol->stored_name, '\t');

	if (!tab)
		return NULL;
	*tab = '\0';
	return tab + 1;
}

static void add_moved(struct symbol_table *table, const struct symbol *symbol, uint64_t distance,
		      bool names_module)
{
	struct auxflow_symbol range = { symbol->range.start + distance,
					symbol->range.end + distance, symbol->range.binding };
	struct symbol *moved = symbol_table_add(table, range, symbol->stored_name);

	if (!moved)
		return;
	moved->names_module = names_module;
	moved->alias = symbol->alias;
}

static void reserve_table(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;

	kallsyms_read_whole(symbols->kallsyms);
	images_check_list(image->store, &symbols->kallsyms->list, symbols->path);
	symbol_table_reserve(&symbols->table, symbols->kallsyms->count);
}

/* With a kcore, modules are part of the kernel's image. */
static void fill_kcore_table(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;
	const struct range *range = NULL;
	struct symbol symbol;

	reserve_table(image);
	for (size_t cursor = 0; kallsyms_next(symbols->kallsyms, &cursor, &symbol);) {
		const char *module_name = detach_module(&symbol);

		if (!range || symbol.range.start >= range->map.end)
			range = ranges_find(&symbols->layout->maps, symbol.range.start);
		if (!range)
			continue;
		symbol.range.end = lesser(symbol.range.end, range->map.end);
		add_moved(&symbols->table, &symbol, range->map.page_offset - range->map.start,
			  module_name);
	}
	kallsyms_keep_only_names(symbols->kallsyms);
}

static void fill_module_tables(struct kernel_loader *loader, struct kallsyms *kallsyms)
{
	const struct kernel_plan *plan = loader->plan;
	uint64_t relocation = plan->reference ? plan->reference_address - kallsyms->reference : 0;
	struct symbol_table *kernel = &loader->image->symbols.table;
	const struct range *module = NULL;
	struct symbol symbol;

	reserve_table(loader->image);
	for (size_t cursor = 0; kallsyms_next(kallsyms, &cursor, &symbol);) {
		const char *module_name = detach_module(&symbol);

		if (module_name) {
			module = loader_module(loader, module_name);
			if (module)
				add_moved(&module->map.image->symbols.table, &symbol,
					  -module->map.start, true);
		} else if (strcmp(symbol.stored_name, "__entry_SYSCALL_64_trampoline") != 0 &&
			   (!module || !kernel->root)) {
			/* perf loses the kernel's own symbols that lie above a module. */
			module = NULL;
			add_moved(kernel, &symbol, relocation, false);
		}
	}
	kallsyms_keep_only_names(kallsyms);
	if (kernel->root) {
		loader->layout->text.map.start = symbol_tree_first(kernel->root)->range.start;
		loader->layout->text.map.end = kernel->last->range.end;
	}
}

/* The address of a symbol at @offset if it lies in the kernel proper and is wanted, or else 0. */
static uint64_t address_in_text(const struct kernel_layout *layout, uint64_t offset,
				uint8_t binding, bool global_only)
{
	const struct auxflow_map *text = &layout->text.map;
	uint64_t address = auxflow_map_address(text, offset);

	return (binding == STB_GLOBAL || !global_only) && address >= text->start &&
			       address < text->end
		       ? address
		       : 0;
}

static uint64_t address_in_list(const struct kernel_layout *layout, const struct kallsyms *kallsyms,
				const char *name, bool global_only)
{
	uint64_t address = 0;
	struct symbol symbol;

	for (size_t cursor = 0;
	     !address && kallsyms_next_named(kallsyms, &cursor, name, &symbol);) {
		const struct range *range = ranges_find(&layout->maps, symbol.range.start);

		if (range)
			address = address_in_text(
				layout, auxflow_map_offset(&range->map, symbol.range.start),
				symbol.range.binding, global_only);
	}
	return address;
}

uint64_t kernel_symbol_address(const struct kernel_layout *layout, const char *name,
			       bool global_only)
{
	struct auxflow_image *image = layout->text.map.image;
	uint64_t address = 0;

	if (!image)
		return 0;
	/* Each symbol is either still in the list or already in the table. */
	pthread_mutex_lock(&image->lock);

	struct kallsyms *kallsyms = image->symbols.kallsyms;

	if (kallsyms) {
		kallsyms_read_past(kallsyms, name);
		address = address_in_list(layout, kallsyms, name, global_only);
		if (!address) {
			kallsyms_read_whole(kallsyms);
			address = address_in_list(layout, kallsyms, name, global_only);
		}
		images_check_list(image->store, &kallsyms->list, image->symbols.path);
	}
	for (const struct symbol *symbol = symbol_tree_first(image->symbols.table.root);
	     symbol && !address; symbol = symbol_tree_next(symbol))
		if (strcmp(symbol->stored_name, name) == 0)
			address = address_in_text(layout, symbol->range.start,
						  symbol->range.binding, global_only);
	pthread_mutex_unlock(&image->lock);
	return address;
}

static bool is_usable(struct kernel_loader *loader, const char *path,
		      const struct kallsyms *kallsyms)
{
	if (!kallsyms->has_symbols)
		images_warn(loader->store, "%s: no kernel symbols in this file", path);
	else if (!kallsyms->has_addresses)
		images_warn(
			loader->store,
			"%s: every address is zero; read it as root, or lower kernel.kptr_restrict",
			path);
	else if (loader->plan->reference && !kallsyms->reference)
		images_warn(loader->store,
			    "%s: no symbol %s, by which the recording places the kernel", path,
			    loader->plan->reference);
	else
		return true;
	return false;
}

static bool has_module_list(struct kernel_loader *loader, const char *kallsyms, bool named)
{
	struct path path;

	if (image_can_read(loader->image, beside(kallsyms, "modules", &path), FOR_CODE))
		return true;
	if (named && !path_read_error(path.text))
		images_warn(loader->store,
			    "%s: no such file, so the kcore beside it is not used; copy "
			    "/proc/modules there",
			    path.text);
	return false;
}

static bool use_kcore(struct kernel_loader *loader, const char *kallsyms, bool named)
{
	struct path path;
	const char *kcore = beside(kallsyms, "kcore", &path);

	if (!image_can_read(loader->image, kcore, FOR_CODE) ||
	    !has_module_list(loader, kallsyms, named))
		return false;
	if (!loader_kcore_fits(loader, kallsyms)) {
		if (named)
			images_warn(loader->store,
				    "%s: not used, since the kernel or its modules were elsewhere "
				    "when the recording was made",
				    kcore);
		return false;
	}

	struct range text = map_kcore(loader, loader->image, kcore, loader->kallsyms->stext,
				      &loader->layout->maps);

	if (!text.map.image) {
		images_warn(loader->store, "%s: not used, since it is no ELF core file", kcore);
		return false;
	}
	loader->layout->text = text;
	loader_rename(loader, loader->image, kcore);
	return true;
}

bool loader_use_kallsyms(struct kernel_loader *loader, const char *path, bool named)
{
	struct auxflow_image *image = loader->image;

	path = image_note_attempt(image, path);
	if (!path || !image_can_read(image, path, FOR_CODE)) {
		if (path && named && !path_read_error(path))
			images_warn(loader->store,
				    "%s: cannot read the kernel's symbols: no such file", path);
		return false;
	}
	if (!read_kallsyms(loader, path) || !is_usable(loader, path, loader->kallsyms))
		return false;
	image->symbols.path = path;
	image->symbols.kallsyms = loader->kallsyms;
	if (use_kcore(loader, path, named)) {
		image->symbols.fill_table = fill_kcore_table;
		image->symbols.layout = loader->layout;
	} else {
		fill_module_tables(loader, loader->kallsyms);
		image->is_kallsyms_only = true;
		image->code_searched = true;
		if (loader->plan->machine_pid == HOST_PID)
			loader_rename(loader, image, "[kernel.kallsyms]");
	}
	loader->kallsyms = NULL;
	return true;
}
