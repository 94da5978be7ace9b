/* Loads a kernel from its ELF file, and moves it to where it ran. */
#include "machine/kernel_loader.h"

struct vmlinux {
	struct kernel_loader *loader;
	const char *name;
	struct auxflow_table sections; /* their images, by a hash of the name */
};

static struct range range_of(const struct vmlinux *vmlinux, const GElf_Shdr *section,
			     struct auxflow_image *image)
{
	uint64_t start = section->sh_addr + vmlinux->loader->image->relocation;

	return (struct range){ .map = { start, start + section->sh_size, section->sh_offset,
					image } };
}

/* perf shows each section but .text as an image, such as "[kernel.kallsyms].init.text". */
static struct auxflow_image *add_section(struct vmlinux *vmlinux, const struct elf_section *section)
{
	struct kernel_loader *loader = vmlinux->loader;
	const struct auxflow_image *kernel = loader->image;
	struct path name;
	struct auxflow_image *image = loader_new_image(
		loader, path_format(&name, "%s%s", kernel->identity.short_name, section->name));

	if (!image)
		return NULL;

	struct range range = range_of(vmlinux, &section->header, image);

	loader_rename(loader, image, vmlinux->name);
	image->symbols.table.demangling = kernel->symbols.table.demangling;
	image->symbols.path = image->vmlinux_path = kernel->vmlinux_path;
	image->relocation = kernel->relocation;
	image->code_searched = image_open_code(image, kernel->vmlinux_path);
	ranges_put(&loader->editor, &loader->layout->maps, &range);
	return image;
}

static struct symbol_table *route_section(void *argument, const struct elf_section *section)
{
	struct vmlinux *vmlinux = argument;
	struct kernel_loader *loader = vmlinux->loader;

	if (strcmp(section->name, ".text") == 0) {
		loader->layout->text = range_of(vmlinux, &section->header, loader->image);
		return &loader->image->symbols.table;
	}

	uint64_t key = auxflow_hash_bytes(0, section->name, strlen(section->name));
	struct auxflow_image *image = auxflow_table_get(&vmlinux->sections, key);

	if (!image && (image = add_section(vmlinux, section)) &&
	    auxflow_table_put(&vmlinux->sections, key, image))
		loader->store->out_of_memory = true;
	return image ? &image->symbols.table : NULL;
}

/* Notes the file and its relocation in the kernel's image. */
static Elf *open_vmlinux(struct kernel_loader *loader, const char *name, bool named)
{
	struct auxflow_image *image = loader->image;
	struct path rooted;
	const char *path = *name == '/' ? name : images_rooted_path(loader->store, &rooted, name);
	size_t rejected = image->rejected_count;
	Elf *elf = image_open_elf(image, path, FOR_CODE);

	if (!elf || !elf_file_symtab(elf).handle) {
		if (named && image->rejected_count > rejected)
			loader->rejected_vmlinux = image->rejected[rejected];
		else if (named)
			images_warn(loader->store,
				    path_is_file(path) ? "%s: not a kernel with a symbol table"
						       : "%s: no such file",
				    path);
		elf_end(elf);
		return NULL;
	}

	uint64_t linked =
		loader->plan->reference ? elf_symbols_value(elf, loader->plan->reference) : 0;

	image->relocation = linked ? loader->plan->reference_address - linked : 0;
	image->vmlinux_path = image_note_attempt(image, path);
	return elf;
}

bool loader_use_vmlinux(struct kernel_loader *loader, const char *name, bool named)
{
	struct auxflow_image *image = loader->image;
	struct vmlinux vmlinux = { .loader = loader, .name = name };
	Elf *elf = *name ? open_vmlinux(loader, name, named) : NULL;

	if (!elf)
		return false;
	loader_rename(loader, image, name);
	image->symbols.files = (struct elf_pair){ .symbols = elf, .runtime = elf };
	image->symbols.has_elf_file = image->symbols.has_symtab = true;
	image->symbols.path = image->vmlinux_path;
	image->symbols.table.demangling = image_demangling(image);
	image->code_searched = image_open_code(image, image->vmlinux_path);
	elf_symbols_load_kernel(&image->symbols.table, image->symbols.files, route_section,
				&vmlinux);
	auxflow_table_free(&vmlinux.sections, NULL);
	return true;
}

void loader_use_debug_information(struct kernel_loader *loader, const char *name)
{
	elf_end(open_vmlinux(loader, name, true));
}

bool loader_search_vmlinux(struct kernel_loader *loader)
{
	static const char *const places[][2] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
	};
	const char *release = loader->store->recording->os_release;
	struct path path;

	if (loader_use_vmlinux(loader, image_cache_path(loader->image, &path, "elf"), false) ||
	    loader_use_vmlinux(loader, "vmlinux", false) ||
	    loader_use_vmlinux(loader, "/boot/vmlinux", false))
		return true;
	if (!release || *loader->store->options.symfs)
		return false;
	for (size_t i = 0; i < AUXFLOW_COUNT(places); i++) {
		path_format(&path, "%s%s%s", places[i][0], release, places[i][1]);
		if (loader_use_vmlinux(loader, path.text, false))
			return true;
	}
	return false;
}
