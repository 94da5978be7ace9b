/* A kernel from a copy of /proc: symbols from kallsyms, and code from kcore. */
#include "machine/loader.h"

#include <ctype.h>

/* Where kallsyms puts the symbols that tie it to a recording and a kcore; 0 if it lacks one. */
struct landmarks {
	uint64_t anchor, text;
	bool has_symbols, has_addresses;
};

static void note_landmark(const struct kernel_plan *plan, struct landmarks *marks,
			  const struct list_entry *entry)
{
	marks->has_symbols = true;
	marks->has_addresses |= entry->address != 0;
	if (!strchr("TtWwA", entry->type))
		return;
	if (!marks->anchor && plan->anchor && strcmp(entry->name, plan->anchor) == 0)
		marks->anchor = entry->address;
	if (!marks->text && strcmp(entry->name, "_stext") == 0)
		marks->text = entry->address;
}

/* @table may be NULL. */
static struct landmarks read_symbols(const struct kernel_plan *plan, struct list_file *list,
				     struct symbol_table *table)
{
	struct landmarks marks = { 0 };
	struct list_entry entry;

	while (list_next_kernel_symbol(list, &entry)) {
		struct auxflow_symbol range = { entry.address, entry.address, STB_LOCAL };

		note_landmark(plan, &marks, &entry);
		if (isupper((unsigned char)entry.type))
			range.binding = entry.type == 'W' ? STB_WEAK : STB_GLOBAL;
		if (table && strchr("TtWwDdBb", entry.type) && entry.name[0] != '$')
			symbol_table_add(table, range, entry.name);
	}
	return marks;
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

	if (!list_open(&list, path, loader->store))
		return false;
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

	bool agree = agreeing.count == loader->modules_by_name.count;

	auxflow_table_free(&agreeing, NULL);
	list_close(&list);
	return agree;
}

static bool kcore_fits(struct kernel_loader *loader, const char *kallsyms,
		       const struct landmarks *marks)
{
	struct path path;

	return (!loader->plan->anchor || marks->anchor == loader->plan->anchor_address) &&
	       modules_agree(loader, beside(kallsyms, "modules", &path));
}

bool loader_kcore_fits(struct kernel_loader *loader, const char *kallsyms)
{
	struct list_file list;

	if (!list_open(&list, kallsyms, loader->store))
		return false;

	struct landmarks marks = read_symbols(loader->plan, &list, NULL);

	list_close(&list);
	return kcore_fits(loader, kallsyms, &marks);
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
		image->code_sought = true;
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
	char *tab = strchr(symbol->stored_name, '\t');

	if (!tab)
		return NULL;
	*tab = '\0';
	return tab + 1;
}

static void move(struct symbol_table *table, const struct symbol *symbol, uint64_t end,
		 uint64_t distance, bool names_module)
{
	struct auxflow_symbol range = { symbol->range.start + distance, end + distance,
					symbol->range.binding };
	struct symbol *moved = symbol_table_add(table, range, symbol->stored_name);

	if (!moved)
		return;
	moved->names_module = names_module;
	moved->alias = symbol->alias;
}

/* With a kcore, modules are part of the kernel's image. */
static void deal_to_kcore(struct kernel_loader *loader, const struct symbol *symbol)
{
	for (; symbol; symbol = symbol_tree_next(symbol)) {
		const struct range *range = ranges_find(&loader->layout->maps, symbol->range.start);
		const char *module_name = detach_module(symbol);

		if (range)
			move(&loader->image->symbols.table, symbol,
			     symbol->range.end < range->map.end ? symbol->range.end
								: range->map.end,
			     range->map.page_offset - range->map.start, module_name);
	}
}

static void deal_to_modules(struct kernel_loader *loader, const struct symbol *symbol,
			    uint64_t relocation)
{
	struct symbol_table *kernel = &loader->image->symbols.table;
	const struct range *module = NULL;

	for (; symbol; symbol = symbol_tree_next(symbol)) {
		const char *module_name = detach_module(symbol);

		if (module_name) {
			module = loader_module(loader, module_name);
			if (module)
				move(&module->map.image->symbols.table, symbol, symbol->range.end,
				     -module->map.start, true);
		} else if (strcmp(symbol->stored_name, "__entry_SYSCALL_64_trampoline") != 0 &&
			   (!module || !kernel->root)) {
			/* perf loses the kernel's own symbols that lie above a module. */
			module = NULL;
			move(kernel, symbol, symbol->range.end, relocation, false);
		}
	}
	if (kernel->root) {
		loader->layout->text.map.start = symbol_tree_first(kernel->root)->range.start;
		loader->layout->text.map.end = symbol_tree_last(kernel->root)->range.end;
	}
}

static const char *module_of(const struct symbol *symbol)
{
	const char *module = strchr(symbol->stored_name, '[');

	return module ? module : "";
}

/* kallsyms has no sizes. The last symbol of the kernel or of a module gets a page or two. */
static uint64_t end_within_module(const struct symbol *symbol, const struct symbol *next)
{
	uint64_t guess = symbol_guessed_end(symbol->range.start);

	return guess < next->range.start && strcmp(module_of(symbol), module_of(next)) != 0
		       ? guess
		       : next->range.start;
}

static uint64_t end_across_modules(const struct symbol *symbol, const struct symbol *next)
{
	return !*module_of(symbol) != !*module_of(next) ? symbol_guessed_end(symbol->range.start)
							: next->range.start;
}

static bool is_usable(struct kernel_loader *loader, const char *path, const struct landmarks *marks)
{
	if (!marks->has_symbols)
		images_warn(loader->store, "%s: no kernel symbols in this file", path);
	else if (!marks->has_addresses)
		images_warn(
			loader->store,
			"%s: every address is zero; read it as root, or lower kernel.kptr_restrict",
			path);
	else if (loader->plan->anchor && !marks->anchor)
		images_warn(loader->store,
			    "%s: no symbol %s, by which the recording places the kernel", path,
			    loader->plan->anchor);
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

static bool use_kcore(struct kernel_loader *loader, const char *kallsyms,
		      const struct landmarks *marks, bool named)
{
	struct path path;
	const char *kcore = beside(kallsyms, "kcore", &path);

	if (!image_can_read(loader->image, kcore, FOR_CODE) ||
	    !has_module_list(loader, kallsyms, named))
		return false;
	if (!kcore_fits(loader, kallsyms, marks)) {
		if (named)
			images_warn(loader->store,
				    "%s: not used, since the kernel or its modules were elsewhere "
				    "when the recording was made",
				    kcore);
		return false;
	}

	struct range text =
		map_kcore(loader, loader->image, kcore, marks->text, &loader->layout->maps);

	if (!text.map.image) {
		images_warn(loader->store, "%s: not used, since it is no ELF core file", kcore);
		return false;
	}
	loader->layout->text = text;
	loader_rename(loader, loader->image, kcore);
	return true;
}

static void deal_out(struct kernel_loader *loader, struct symbol_table *all,
		     const struct landmarks *marks, bool named)
{
	struct auxflow_image *image = loader->image;
	bool adjoin = images_have_quirk(loader->store, AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN);

	symbol_table_settle(all, adjoin ? end_across_modules : end_within_module);
	if (use_kcore(loader, image->symbols.path, marks, named)) {
		deal_to_kcore(loader, symbol_tree_first(all->root));
		return;
	}
	deal_to_modules(loader, symbol_tree_first(all->root),
			loader->plan->anchor ? loader->plan->anchor_address - marks->anchor : 0);
	image->is_kallsyms_only = true;
	image->code_sought = true;
	if (loader->plan->machine_pid == HOST_PID)
		loader_rename(loader, image, "[kernel.kallsyms]");
}

bool loader_use_kallsyms(struct kernel_loader *loader, const char *path, bool named)
{
	struct image_symbols *symbols = &loader->image->symbols;
	struct symbol_table all;

	path = image_note_attempt(loader->image, path);
	if (!path || !image_can_read(loader->image, path, FOR_CODE)) {
		if (path && named && !path_read_error(path))
			images_warn(loader->store,
				    "%s: cannot read the kernel's symbols: no such file", path);
		return false;
	}
	if (!list_open(&symbols->list, path, loader->store))
		return false;
	symbol_table_init(&all, &loader->store->out_of_memory);

	struct landmarks marks = read_symbols(loader->plan, &symbols->list, &all);
	bool usable = is_usable(loader, path, &marks);

	if (usable) {
		symbols->path = path;
		deal_out(loader, &all, &marks, named);
	} else {
		list_close(&symbols->list);
	}
	symbol_table_free(&all);
	return usable;
}
