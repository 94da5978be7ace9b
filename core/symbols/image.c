/* Answers what plugins and the printer ask about an image. */
#include "symbols/image.h"
#include "symbols/store.h"

#include <private/image.h>

#define LOOKUPS_WORTH_AN_INDEX 1000

void image_search_once(struct auxflow_image *image, atomic_bool *done,
		       void (*search)(struct auxflow_image *image))
{
	pthread_mutex_lock(&image->lock);
	if (!*done) {
		search(image);
		*done = true;
	}
	pthread_mutex_unlock(&image->lock);
}

enum demangling image_demangling(const struct auxflow_image *image)
{
	const struct auxflow_image_options *options = &image->store->options;

	if (image->identity.kind >= IMAGE_KERNEL ? !options->demangle_kernel : options->no_demangle)
		return DEMANGLE_NOTHING;
	if (images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_ALL_RUST_NAMES))
		return DEMANGLE_ALL_RUST;
	return images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_NO_PARAMETERS)
		       ? DEMANGLE_NAMES
		       : DEMANGLE_SIGNATURES;
}

const char *auxflow_image_short_name(struct auxflow_image *image)
{
	return image->identity.short_name;
}

const char *auxflow_image_name(struct auxflow_image *image)
{
	return image->identity.name;
}

const char *auxflow_image_long_name(struct auxflow_image *image)
{
	return image->identity.long_name;
}

bool auxflow_image_is_64_bit(struct auxflow_image *image)
{
	return image_code(image)->elf_class != ELFCLASS32;
}

void auxflow_image_note_fetch(struct auxflow_image *image)
{
	image->fetched = true;
}

bool image_was_fetched(const struct auxflow_image *image)
{
	return image->fetched;
}

bool auxflow_image_is_kernel(struct auxflow_image *image)
{
	return image->identity.kind >= IMAGE_KERNEL;
}

bool auxflow_image_is_kcore(struct auxflow_image *image)
{
	return image->is_kcore;
}

bool auxflow_image_is_object_file(struct auxflow_image *image)
{
	return !image->is_kallsyms_only && image->identity.kind != IMAGE_TRAMPOLINE &&
	       image->identity.kind != IMAGE_BPF_TRAMPOLINE;
}

bool auxflow_image_adjusts_symbols(struct auxflow_image *image)
{
	return image_symbols(image)->has_elf_file || image->is_kcore;
}

int32_t auxflow_image_machine_pid(struct auxflow_image *image)
{
	return image->identity.machine_pid;
}

struct auxflow_build_id auxflow_image_build_id(struct auxflow_image *image)
{
	struct auxflow_build_id id = image_known_build_id(image);

	if (id.size)
		return id;
	image_symbols(image);
	return image_known_build_id(image);
}

enum auxflow_image_kind auxflow_image_kind(struct auxflow_image *image)
{
	static const enum auxflow_image_kind kinds[] = {
		[IMAGE_BINARY] = AUXFLOW_IMAGE_PROGRAM, [IMAGE_VDSO] = AUXFLOW_IMAGE_VDSO,
		[IMAGE_OWN_VDSO] = AUXFLOW_IMAGE_VDSO,	[IMAGE_ANONYMOUS] = AUXFLOW_IMAGE_ANONYMOUS,
		[IMAGE_JIT] = AUXFLOW_IMAGE_ANONYMOUS,	[IMAGE_KERNEL] = AUXFLOW_IMAGE_KERNEL,
		[IMAGE_MODULE] = AUXFLOW_IMAGE_MODULE,
	};

	if (image_is_named_memory(image))
		return AUXFLOW_IMAGE_ANONYMOUS;
	return image->identity.kind > IMAGE_MODULE ? AUXFLOW_IMAGE_GENERATED
						   : kinds[image->identity.kind];
}

const char *auxflow_image_vmlinux(struct auxflow_image *image)
{
	return image->vmlinux_path;
}

struct auxflow_build_id auxflow_image_code_build_id(struct auxflow_image *image)
{
	image_code(image);

	Elf *elf = image->code_path ? elf_file_open(image->code_path, &image->store->out_of_memory)
				    : NULL;
	struct auxflow_build_id id = elf ? elf_file_build_id(elf) : (struct auxflow_build_id){ 0 };

	elf_end(elf);
	return id;
}

static enum auxflow_image_state state_of(struct auxflow_image *image)
{
	enum auxflow_image_kind kind = auxflow_image_kind(image);
	enum auxflow_image_state state = AUXFLOW_IMAGE_MISSING;
	const struct auxflow_rejected_file *file;

	if (kind == AUXFLOW_IMAGE_ANONYMOUS || kind == AUXFLOW_IMAGE_GENERATED)
		return AUXFLOW_IMAGE_NOT_A_FILE;
	if (image->code.form != CODE_FILE_CLOSED)
		return AUXFLOW_IMAGE_FOUND;
	if (image->identity.is_ambiguous)
		return AUXFLOW_IMAGE_AMBIGUOUS;
	/* The file's own path comes after the cache, and says more. */
	for (size_t i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		if (!file->is_debug_file)
			state = file->read_error ? AUXFLOW_IMAGE_UNREADABLE
						 : AUXFLOW_IMAGE_WRONG_BUILD_ID;
	return state;
}

bool auxflow_image_is_stripped(struct auxflow_image *image)
{
	const struct image_symbols *symbols = image_symbols(image);

	return image->identity.kind == IMAGE_BINARY &&
	       image_code(image)->form != CODE_FILE_CLOSED && !symbols->has_symtab &&
	       !symbols->has_embedded_symtab;
}

struct auxflow_image_files auxflow_image_files(struct auxflow_image *image)
{
	image_code(image);
	image_symbols(image);
	return (struct auxflow_image_files){
		.state = state_of(image),
		.code_path = image->code_path,
		.symbol_path = image->symbols.path,
		.tried = image->tried,
		.tried_count = image->tried_count,
	};
}

static const struct auxflow_symbol *range_of(const struct symbol *symbol)
{
	return symbol ? &symbol->range : NULL;
}

const struct auxflow_symbol *auxflow_image_next_symbol(struct auxflow_image *image,
						       const struct auxflow_symbol *symbol)
{
	return range_of(symbol ? symbol_tree_next((const struct symbol *)symbol)
			       : symbol_tree_first(image_symbols(image)->table.root));
}

static void index_symbols(struct auxflow_image *image)
{
	symbol_index_build(&image->index, image->symbols.table.root);
}

const struct auxflow_symbol *auxflow_image_symbol_at(struct auxflow_image *image, uint64_t offset)
{
	struct symbol *root = image_symbols(image)->table.root, *symbol = NULL;

	if (atomic_load_explicit(&image->is_indexed, memory_order_acquire))
		symbol = symbol_index_find(&image->index, offset);
	else if (++image->lookups == LOOKUPS_WORTH_AN_INDEX)
		image_search_once(image, &image->is_indexed, index_symbols);
	return range_of(symbol ? symbol : symbol_tree_find(root, offset));
}
