/* The image store, which several sets of machines and all worker threads share. */
#include "symbols/store.h"
#include "symbols/image.h"
#include "util/numbers.h"
#include "util/sized.h"

#include <auxflow/output.h>
#include <errno.h>
#include <private/machines.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct owned_arena {
	struct auxflow_arena arena;
	struct owned_arena *next;
};

void *images_check_alloc(struct auxflow_images *store, void *memory)
{
	if (!memory)
		store->out_of_memory = true;
	return memory;
}

int auxflow_images_check(struct auxflow_images *images, struct auxflow_error *error)
{
	if (images->out_of_memory)
		return auxflow_out_of_memory(error);
	return images->has_failed ? auxflow_fail(error, "%s", images->failure.message) : 0;
}

void images_fail(struct auxflow_images *store, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	pthread_mutex_lock(&store->lock);
	if (!store->has_failed)
		vsnprintf(store->failure.message, sizeof(store->failure.message), format,
			  arguments);
	store->has_failed = true;
	pthread_mutex_unlock(&store->lock);
	va_end(arguments);
}

void images_check_list(struct auxflow_images *store, const struct list_file *list, const char *path)
{
	if (list->error == EILSEQ)
		images_fail(store, "%s: it is in UTF-16; save it as UTF-8", path);
	else if (list->error == ENOMEM)
		store->out_of_memory = true;
	else if (list->error == EFBIG)
		images_fail(store,
			    "%s: it is larger than the limit of %d GiB for a list of symbols or "
			    "modules; remove the lines that are not needed",
			    path, LONGEST_TEXT_FILE >> 30);
	else if (list->error && list->text.length)
		images_fail(store, "%s: %s", path, strerror(list->error));
}

/* A binary is worth keeping also if its code came from the build-id cache, or never ran. */
static void note_binaries(struct auxflow_images *images)
{
	for (struct auxflow_image *image = NULL; (image = auxflow_images_next(images, image));) {
		struct path path;

		if (image->identity.kind != IMAGE_BINARY && image->identity.kind != IMAGE_MODULE)
			continue;
		image_binary_path(image, &path);
		if (!image->code_searched || !image->code_path ||
		    strcmp(image->code_path, path.text))
			auxflow_protect_input(path.text, 0);
	}
}

int images_check_files(struct auxflow_images *images, struct auxflow_error *error)
{
	note_binaries(images);
	for (struct auxflow_image *image = NULL; (image = auxflow_images_next(images, image));)
		if (image->code_searched && code_file_check(&image->code, error))
			return -1;
	return auxflow_images_check(images, error);
}

static void keep(struct auxflow_images *store, const char **string)
{
	if (*string)
		*string = images_check_alloc(store, auxflow_arena_string(&store->arena, *string));
}

static bool is_root(const char *directory)
{
	struct path resolved;

	return realpath(directory, resolved.text) && strcmp(resolved.text, "/") == 0;
}

static void adopt_options(struct auxflow_images *store, const struct auxflow_image_options *given)
{
	struct auxflow_image_options *options = &store->options;
	const char *home = getenv("HOME");
	struct path cache;

	/* A caller that gives no size may have been built before the later members came. */
	if (given)
		memcpy(options, given,
		       given->size ? lesser(given->size, sizeof(*given))
				   : offsetof(struct auxflow_image_options, download_progress));
	if (options->symfs && !options->build_id_cache)
		home = options->symfs;
	if (!options->build_id_cache)
		options->build_id_cache = path_format(&cache, "%s/.debug", home ? home : ".");
	if (!options->symfs || is_root(options->symfs))
		options->symfs = "";

	const char **strings[] = { &options->symfs,	     &options->build_id_cache,
				   &options->vmlinux,	     &options->kallsyms,
				   &options->guest_mount,    &options->guest_vmlinux,
				   &options->guest_kallsyms, &options->guest_modules };

	for (size_t i = 0; i < AUXFLOW_COUNT(strings); i++) {
		if (*strings[i])
			auxflow_protect_input(*strings[i], 0);
		keep(store, strings[i]);
	}
}

struct auxflow_images *images_open(const struct auxflow_image_options *options,
				   const struct auxflow_recording *recording,
				   struct auxflow_error *error)
{
	static const struct auxflow_recording unknown_recording;

	if (options && options->size &&
	    sized_check(options, options->size, sizeof(*options), "auxflow_image_options", error))
		return NULL;

	struct auxflow_images *store = calloc(1, sizeof(*store));

	if (!store) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	elf_version(EV_CURRENT);
	pthread_mutex_init(&store->lock, NULL);
	pthread_mutex_init(&store->kernel_lock, NULL);
	pthread_mutex_init(&store->placements.lock, NULL);
	store->recording = recording ? recording : &unknown_recording;
	store->last_link = &store->first;
	adopt_options(store, options);
	downloads_open(store);
	if (auxflow_images_check(store, error)) {
		images_close(store);
		return NULL;
	}
	return store;
}

static void close_image(struct auxflow_image *image)
{
	struct image_symbols *symbols = &image->symbols;

	if (image->lines)
		image->free_lines(image->lines);
	image_close_symbol_files(image);
	list_close(&symbols->list);
	kallsyms_free(symbols->kallsyms);
	symbol_table_free(&symbols->table);
	code_file_close(&image->code);
	elf_end(image->unpacked);
	elf_end(image->starts.elf);
	free(image->starts.functions.items);
	symbol_index_free(&image->index);
	free((void *)image->tried);
	free((void *)image->rejected);
	auxflow_arena_free(&image->arena);
	pthread_mutex_destroy(&image->lock);
}

static void free_placements(struct placements *placements)
{
	auxflow_table_free(&placements->containers, NULL);
	auxflow_table_free(&placements->candidates, NULL);
	auxflow_table_free(&placements->decisions, NULL);
	auxflow_arena_free(&placements->arena);
	pthread_mutex_destroy(&placements->lock);
}

void images_close(struct auxflow_images *images)
{
	if (!images)
		return;
	for (struct auxflow_image *image = images->first; image; image = image->next)
		close_image(image);
	for (struct owned_arena *owned = images->owned; owned; owned = owned->next)
		auxflow_arena_free(&owned->arena);
	downloads_close(images);
	free_placements(&images->placements);
	auxflow_table_free(&images->by_hash, NULL);
	auxflow_table_free(&images->kernels, NULL);
	auxflow_table_free(&images->warnings, NULL);
	auxflow_arena_free(&images->kernel_arena);
	auxflow_arena_free(&images->arena);
	pthread_mutex_destroy(&images->kernel_lock);
	pthread_mutex_destroy(&images->lock);
	free(images);
}

struct auxflow_arena *images_new_arena(struct auxflow_images *store)
{
	pthread_mutex_lock(&store->lock);

	struct owned_arena *owned = auxflow_arena_alloc(&store->arena, sizeof(*owned));

	if (owned) {
		owned->next = store->owned;
		store->owned = owned;
	}
	pthread_mutex_unlock(&store->lock);
	return owned ? &owned->arena : NULL;
}

void images_warn(struct auxflow_images *store, const char *format, ...)
{
	struct auxflow_error warning;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning.message, sizeof(warning.message), format, arguments);
	va_end(arguments);

	uint64_t key = auxflow_hash_bytes(0, warning.message, strlen(warning.message));

	pthread_mutex_lock(&store->lock);
	if (!auxflow_table_get(&store->warnings, key)) {
		auxflow_warn("%s", warning.message);
		if (auxflow_table_put(&store->warnings, key, store))
			store->out_of_memory = true;
	}
	pthread_mutex_unlock(&store->lock);
}

static uint64_t hash_identity(const struct image_identity *identity)
{
	const char *names[] = { identity->name, identity->short_name, identity->long_name };
	uint64_t hash = auxflow_hash(identity->kind, (uint32_t)identity->machine_pid);

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		hash = auxflow_hash_bytes(hash, names[i], strlen(names[i]));
	hash = auxflow_hash_bytes(hash, identity->build_id.bytes, identity->build_id.size);
	hash = auxflow_hash(hash, identity->function ? identity->function->program + 1ULL : 0);
	return auxflow_hash(hash + identity->is_ambiguous + (identity->root ? 2 : 0),
			    identity->variant);
}

static struct auxflow_image *add_image(struct auxflow_images *store,
				       const struct image_identity *identity, uint64_t hash)
{
	struct auxflow_image *image = auxflow_arena_alloc(&store->arena, sizeof(*image));

	if (!image)
		return NULL;
	image->store = store;
	image->hash = hash;
	image->identity = *identity;
	keep(store, &image->identity.name);
	keep(store, &image->identity.short_name);
	if (identity->long_name == identity->name)
		image->identity.long_name = image->identity.name;
	else
		keep(store, &image->identity.long_name);
	if (store->out_of_memory || auxflow_table_put(&store->by_hash, hash, image))
		return NULL;
	pthread_mutex_init(&image->lock, NULL);
	symbol_table_init(&image->symbols.table, &store->out_of_memory);
	image->symbols.table.demotes_labels =
		images_have_quirk(store, AUXFLOW_IMAGE_QUIRK_TYPED_ALIASES);
	*store->last_link = image;
	store->last_link = &image->next;
	return image;
}

struct auxflow_image *images_intern(struct auxflow_images *store,
				    const struct image_identity *identity, bool is_placeholder)
{
	uint64_t hash = hash_identity(identity) + is_placeholder;

	pthread_mutex_lock(&store->lock);

	struct auxflow_image *image = auxflow_table_get(&store->by_hash, hash);

	if (!image && (image = add_image(store, identity, hash)))
		image->is_placeholder = is_placeholder;
	pthread_mutex_unlock(&store->lock);
	return images_check_alloc(store, image);
}

struct auxflow_image *auxflow_images_next(struct auxflow_images *images,
					  struct auxflow_image *image)
{
	/* A kernel's images are not whole while it loads. */
	pthread_mutex_lock(&images->kernel_lock);
	pthread_mutex_lock(&images->lock);
	image = image ? image->next : images->first;
	while (image && image->is_placeholder)
		image = image->next;
	pthread_mutex_unlock(&images->lock);
	pthread_mutex_unlock(&images->kernel_lock);
	return image;
}

void image_adopt_build_id(struct auxflow_image *image, const struct auxflow_build_id *id)
{
	pthread_mutex_lock(&image->store->lock);
	if (!image->identity.build_id.size)
		image->identity.build_id = *id;
	pthread_mutex_unlock(&image->store->lock);
}

struct auxflow_build_id image_known_build_id(struct auxflow_image *image)
{
	pthread_mutex_lock(&image->store->lock);

	struct auxflow_build_id id = image->identity.build_id;

	pthread_mutex_unlock(&image->store->lock);
	return id;
}
