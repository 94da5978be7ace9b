/* Searches for the symbols of a binary or a module, in perf's order, and loads them. */
#include "symbols/image.h"
#include "symbols/inflate.h"

#define SMALLEST_KEPT_FILE (1 << 20)

const char *images_rooted_path(const struct auxflow_images *store, struct path *result,
			       const char *path)
{
	const char *symfs = store->options.symfs;

	return path_format(result, "%s%s%s", symfs, *symfs && *path != '/' ? "/" : "", path);
}

const char *image_root(const struct auxflow_image *image)
{
	return image->identity.root ? image->identity.root : image->store->options.symfs;
}

const char *image_binary_path(const struct auxflow_image *image, struct path *result)
{
	const struct image_identity *identity = &image->identity;

	return identity->root ? path_format(result, "%s%s", identity->root, identity->long_name)
			      : images_rooted_path(image->store, result, identity->long_name);
}

const char *image_cache_path(struct auxflow_image *image, struct path *result, const char *member)
{
	struct auxflow_build_id id = image_known_build_id(image);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	struct path entry;

	if (!id.size)
		return "";
	path_format(&entry, "%s/.build-id/%.2s/%s", image->store->options.build_id_cache,
		    hex.digits, hex.digits + 2);
	/* In old caches the entry is the file itself. */
	if (path_is_file(entry.text))
		return path_format(result, "%s", entry.text);
	return path_format(result, "%s/%s", entry.text,
			   image->identity.kind == IMAGE_VDSO ? "vdso" : member);
}

/* Keeps the first file with a full symbol table, and the first that is fit to run. */
static void consider_for(struct auxflow_image *image, const char *path, enum file_use use)
{
	struct elf_pair *files = &image->symbols.files;
	Elf *elf = files->symbols && files->runtime ? NULL : image_open_elf(image, path, use);

	if (!elf)
		return;
	image->symbols.has_binary |= use == FOR_CODE;
	if (!files->symbols && elf_file_symtab(elf).handle)
		files->symbols = elf;
	if (!files->runtime && (elf_file_dynsym(elf).handle || elf_file_debug_data(elf).handle))
		files->runtime = elf;
	if (elf == files->symbols || (elf == files->runtime && !files->symbols))
		image->symbols.path = image_note_attempt(image, path);
	else if (elf != files->runtime)
		elf_end(elf);
}

static void consider(struct auxflow_image *image, const char *path)
{
	consider_for(image, path, FOR_DEBUG);
}

const char *build_id_debug_path(struct path *result, const char *root,
				const struct auxflow_build_id_text *hex)
{
	return path_format(result, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, hex->digits,
			   hex->digits + 2);
}

bool debug_link_path(struct path *result, size_t index, const char *binary, const char *link)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { "/usr/lib/debug", "" } };

	if (index >= AUXFLOW_COUNT(places))
		return false;
	path_format(result, "%s%.*s%s%s", places[index][0], (int)(path_last_part(binary) - binary),
		    binary, places[index][1], link);
	return true;
}

/* The places begin with the current directory, and end at the first that has symbols. */
static void consider_debug_link(struct auxflow_image *image, const char *binary, Elf *elf)
{
	const char *link = elf_file_debug_link(elf);
	struct path path;
	size_t place = 0;

	if (!link)
		return;
	path_format(&path, "%s", link);
	do {
		if (path_is_file(path.text) && image_fits_debug_link(image, path.text, elf))
			consider(image, path.text);
	} while (!image->symbols.files.symbols && debug_link_path(&path, place++, binary, link));
}

static void consider_cache(struct auxflow_image *image)
{
	struct path path;

	consider_for(image, image_cache_path(image, &path, "elf"), FOR_CODE);
	consider(image, image_cache_path(image, &path, "debug"));
}

static void consider_distributions(struct auxflow_image *image, const char *binary)
{
	const char *symfs = image_root(image), *name = image->identity.long_name;
	struct auxflow_build_id id = image_known_build_id(image);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	const char *file = path_last_part(binary);
	struct path path;

	consider(image, path_format(&path, "%s/usr/lib/debug%s.debug", symfs, name));
	consider(image, path_format(&path, "%s/usr/lib/debug%s", symfs, name));
	if (id.size)
		consider(image, build_id_debug_path(&path, symfs, &hex));
	if (id.size && image->identity.root)
		consider(image, build_id_debug_path(&path, image->store->options.symfs, &hex));
	consider_for(image, binary, FOR_CODE);
	consider(image, path_format(&path, "%.*s.debug/%s", (int)(file - binary), binary, file));
	if (strncmp(name, "/usr/lib/", 9) == 0)
		consider(image, path_format(&path, "%s/usr/lib/debug%s", symfs, name + 4));
}

static void consider_downloads(struct auxflow_image *image)
{
	const struct image_symbols *symbols = &image->symbols;

	if (!symbols->has_binary && !(symbols->files.symbols && symbols->files.runtime))
		consider_for(image, image_download(image, DOWNLOAD_EXECUTABLE), FOR_CODE);
	if (!symbols->files.symbols)
		consider(image, image_download(image, DOWNLOAD_DEBUG_FILE));
}

static void find_symbol_files(struct auxflow_image *image)
{
	struct elf_pair *files = &image->symbols.files;
	bool is_module = image->identity.kind == IMAGE_MODULE;
	struct path binary;
	Elf *elf = elf_file_open(image_binary_path(image, &binary), &image->store->out_of_memory);

	if (elf)
		image->symbols.binary_id = elf_file_build_id(elf);
	/* Before release 7, perf tests for the file outside the symfs, and then reads it inside. */
	if (elf && (images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_SYMFS_BUILD_IDS) ||
		    image->identity.root || path_is_file(image->identity.long_name)))
		image_adopt_build_id(image, &image->symbols.binary_id);
	if (elf && !is_module)
		consider_debug_link(image, binary.text, elf);
	elf_end(elf);
	consider_cache(image);
	if (is_module)
		consider_for(image, binary.text, FOR_CODE);
	else
		consider_distributions(image, binary.text);
	consider_downloads(image);
	if (files->symbols)
		image_forget_debug_files(image, 0);
	else
		files->symbols = files->runtime;
	if (!files->runtime)
		files->runtime = files->symbols;
}

/* A stripped file may list the functions that it does not export in MiniDebugInfo. */
static void open_embedded_symbols(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;
	Elf_Data *packed = elf_rawdata(elf_file_debug_data(symbols->files.runtime).handle, NULL);

	if (!packed || !packed->d_buf)
		return;
	if (inflate_xz(packed->d_buf, packed->d_size, &symbols->embedded))
		symbols->files.embedded =
			elf_memory(symbols->embedded.data, symbols->embedded.length);
	if (symbols->embedded.failed)
		images_check_alloc(image->store, NULL);
	else if (!elf_file_symtab(symbols->files.embedded).handle)
		images_warn(image->store,
			    "%s: the symbols in .gnu_debugdata are damaged or too large, so only "
			    "exported functions have names",
			    symbols->path);
}

static void load_binary(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;

	if (!symbols->files.symbols)
		return;

	GElf_Shdr text = elf_file_section(symbols->files.runtime, ".text").header;

	if (!elf_file_symtab(symbols->files.symbols).handle)
		open_embedded_symbols(image);
	symbols->link_bias = text.sh_addr - text.sh_offset;
	symbols->table.demangling = image_demangling(image);
	if (elf_symbols_load_user(&symbols->table, symbols->files))
		elf_symbols_add_stubs(
			&symbols->table, symbols->files.runtime,
			images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_PLAIN_PLT));
}

static void open_own_vdso(struct auxflow_image *image)
{
	size_t size;
	const void *vdso = auxflow_image_own_vdso(image, &size);
	/* libelf wants memory that it may write to. */
	char *copy = vdso ? images_check_alloc(image->store,
					       auxflow_arena_copy(&image->arena, vdso, size))
			  : NULL;
	Elf *elf = copy ? elf_memory(copy, size) : NULL;

	if (!elf)
		return;

	struct auxflow_build_id id = elf_file_build_id(elf);

	image_adopt_build_id(image, &id);
	image->symbols.files.runtime = image->symbols.files.symbols = elf;
}

static bool is_code(const GElf_Shdr *section)
{
	return section->sh_flags & SHF_ALLOC && section->sh_flags & SHF_EXECINSTR;
}

/* The end of the code sections that lie in the file just as the kernel lays them out in memory. */
static uint64_t end_of_resident_code(Elf *elf)
{
	struct elf_section section;
	uint64_t end = 0;

	for (size_t i = 1; (section = elf_file_section_at(elf, i)).handle; i++) {
		uint64_t gap = section.header.sh_offset - end;

		if (!is_code(&section.header))
			continue;
		if (strncmp(section.name, ".init", 5) == 0 ||
		    strncmp(section.name, ".exit", 5) == 0 ||
		    (end && gap && gap >= section.header.sh_addralign))
			break;
		end = section.header.sh_offset + section.header.sh_size;
	}
	return end;
}

struct module_loader {
	struct image_symbols *symbols;
	uint64_t code_end;
};

static struct symbol_table *route_module_section(void *argument, const struct elf_section *section)
{
	struct module_loader *loader = argument;

	if (strcmp(section->name, ".text") == 0)
		loader->symbols->text_offset = section->header.sh_offset;
	else if (!is_code(&section->header) || section->header.sh_offset > loader->code_end)
		return NULL;
	return &loader->symbols->table;
}

static void load_module(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;
	struct module_loader loader = { .symbols = symbols };

	if (!symbols->files.symbols || !elf_file_symtab(symbols->files.symbols).handle)
		return;
	if (!images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_MODULE_TEXT_ONLY))
		loader.code_end = end_of_resident_code(symbols->files.runtime);
	/* The file's symbols replace those that kallsyms gave. */
	symbols->table.root = symbols->table.last = NULL;
	symbols->table.demangling = image_demangling(image);
	elf_symbols_load_kernel(&symbols->table, symbols->files, route_module_section, &loader);
}

/* The program writes its map itself, so it is never below the symfs, unless "pack" has kept it. */
static void load_jit_map(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;
	const char *name = image->identity.long_name;
	struct path kept;

	path_format(&kept, "%s/jit/%s", image->store->options.build_id_cache, path_last_part(name));
	if (image->identity.jit_map)
		name = image->identity.jit_map;

	const char *path = image_note_attempt(image, path_is_file(kept.text) ? kept.text : name);
	struct list_entry entry;

	if (!path || !image_can_read(image, path, FOR_DEBUG))
		return;
	if (list_open(&symbols->list, path))
		symbols->path = path;
	list_read_whole(&symbols->list);
	images_check_list(image->store, &symbols->list, path);
	while (list_next_jit_symbol(&symbols->list, &entry))
		symbol_table_add(&symbols->table,
				 (struct auxflow_symbol){ entry.address, entry.address + entry.size,
							  STB_GLOBAL },
				 entry.name);
}

void image_close_symbol_files(struct auxflow_image *image)
{
	struct elf_pair *files = &image->symbols.files;

	if (files->runtime != files->symbols)
		elf_end(files->runtime);
	elf_end(files->symbols);
	elf_end(files->embedded);
	*files = (struct elf_pair){ 0 };
	auxflow_text_free(&image->symbols.embedded);
}

/* Only a large file stays mapped, since most of its names are never read. */
static void finish_with_files(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;
	size_t size = 0;

	symbols->has_elf_file = symbols->files.symbols;
	symbols->has_symtab = elf_file_symtab(symbols->files.symbols).handle;
	symbols->has_embedded_symtab = elf_file_symtab(symbols->files.embedded).handle;
	elf_rawfile(symbols->files.symbols, &size);
	if (size >= SMALLEST_KEPT_FILE && mapping_budget_take(&image->store->mappings))
		return;
	symbol_table_copy_names(&symbols->table);
	image_close_symbol_files(image);
}

void image_search_symbols(struct auxflow_image *image)
{
	switch (image->identity.kind) {
	case IMAGE_BINARY:
	case IMAGE_VDSO:
		find_symbol_files(image);
		load_binary(image);
		finish_with_files(image);
		break;
	case IMAGE_OWN_VDSO:
		open_own_vdso(image);
		load_binary(image);
		finish_with_files(image);
		break;
	case IMAGE_MODULE:
		find_symbol_files(image);
		load_module(image);
		finish_with_files(image);
		break;
	case IMAGE_JIT:
		load_jit_map(image);
		break;
	case IMAGE_BPF_PROGRAM:
	case IMAGE_BPF_TRAMPOLINE:
	case IMAGE_TRAMPOLINE:
		/* Generated code is one symbol, and its variant is its size. */
		symbol_table_add(
			&image->symbols.table,
			(struct auxflow_symbol){ .end = (uint32_t)image->identity.variant },
			image->identity.name);
		break;
	case IMAGE_KERNEL:
		if (image->symbols.fill_table)
			image->symbols.fill_table(image);
		break;
	case IMAGE_ANONYMOUS:
		break;
	}
}
