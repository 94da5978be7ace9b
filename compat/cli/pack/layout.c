/* The recording itself, and the files of programs, libraries and modules. */
#include "cli/pack/layout.h"

#include "perfdata/read/catalog.h"
#include <auxflow/source.h>
#include <elf.h>
#include <fcntl.h>
#include <private/host.h>
#include <private/image.h>
#include <private/machines.h>
#include <unistd.h>

static void add_recording(struct layout *layout, const char *input)
{
	const struct catalog *catalog = catalog_of(layout->stats->source);
	struct manifest *manifest = layout->manifest;

	layout->is_directory = catalog->recording.directory ||
			       (!catalog->recording.is_pipe && layout_needs_kcore_folder(layout));
	if (!catalog->recording.directory) {
		manifest_add(manifest, MANIFEST_COPY, input,
			     layout->is_directory ? "perf.data/data" : "perf.data");
		return;
	}
	for (size_t i = 0; i < catalog->file_count; i++) {
		const char *name = basename(catalog->files[i].path);

		manifest_add(manifest, MANIFEST_COPY,
			     manifest_format(manifest, "%s/%s", input, name),
			     manifest_format(manifest, "perf.data/%s", name));
	}
}

void layout_leave_out(struct layout *layout, struct auxflow_image *image, const char *reason)
{
	struct auxflow_text name = { 0 };

	describe_image(image, &name);
	auxflow_warn("%.*s is not packed: %s", (int)name.length, name.data ? name.data : "",
		     reason);
	auxflow_text_free(&name);
	layout->left_out++;
}

/* A recording can name any file as code, and a pack is made to be given away. */
static bool may_give_away(const struct layout *layout, struct auxflow_image *image,
			  const char *path)
{
	char magic[SELFMAG] = { 0 };
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool is_elf = file >= 0 && read(file, magic, SELFMAG) == SELFMAG &&
		      !memcmp(magic, ELFMAG, SELFMAG);

	if (file >= 0)
		close(file);
	/* A compressed module has shown what it is if its symbols could be read. */
	return is_elf || layout->takes_any_file ||
	       (auxflow_image_kind(image) == AUXFLOW_IMAGE_MODULE &&
		auxflow_source_debug_file(image) == path);
}

static bool add_to_cache(struct layout *layout, struct auxflow_image *image, const char *source,
			 const char *member)
{
	struct auxflow_build_id id = auxflow_image_build_id(image);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);

	return id.size > 1 &&
	       manifest_add(layout->manifest, MANIFEST_COPY, source,
			    manifest_format(layout->manifest, ".debug/.build-id/%.2s/%s/%s",
					    hex.digits, hex.digits + 2, member));
}

/* Images in the list of maps are counted apart, since they can do without their path. */
static uint64_t path_key(struct auxflow_image *image, bool is_listed)
{
	const char *name = auxflow_image_long_name(image);

	return auxflow_hash_bytes(is_listed, name, strlen(name));
}

/* Stands for a path that images with different files, or with none, have in common. */
static const char disputed[] = "";

static void note_path(struct layout *layout, struct auxflow_image *image)
{
	const char *file = auxflow_image_files(image).code_path;
	uint64_t key = path_key(image, auxflow_image_placed_maps(image));
	const char *earlier = auxflow_table_get(&layout->paths, key);

	if (!file || (earlier && strcmp(earlier, file)))
		file = disputed;
	if (auxflow_table_put(&layout->paths, key, (void *)file))
		layout->manifest->failed = true;
}

static bool is_disputed(const struct layout *layout, struct auxflow_image *image)
{
	bool is_listed = auxflow_image_placed_maps(image);

	return auxflow_table_get(&layout->paths, path_key(image, is_listed)) == disputed ||
	       (is_listed && auxflow_table_get(&layout->paths, path_key(image, false)));
}

/* Another image would take the file for its own, unless only its build id leads to it. */
static bool add_by_path(struct layout *layout, struct auxflow_image *image, const char *source,
			const char *root)
{
	const char *name = auxflow_image_long_name(image);
	bool is_ours = strstr(name, "/.debug/containers/") == name;

	if (!*root && (*name == '[' || is_ours ||
		       (is_disputed(layout, image) && auxflow_image_build_id(image).size)))
		return false;
	return manifest_add(
		layout->manifest, MANIFEST_COPY, source,
		manifest_format(layout->manifest, "%s%s", root, name + strspn(name, "/")));
}

/* A file that gave only source lines goes where it cannot add symbols, which would show. */
static void add_lines(struct manifest *manifest, const char *source, struct auxflow_build_id id)
{
	if (id.size)
		manifest_add(manifest, MANIFEST_COPY, source,
			     manifest_format(manifest, ".debug/lines/%s",
					     auxflow_build_id_text(&id).digits));
}

void layout_add_supplement(struct layout *layout, struct auxflow_image *image)
{
	struct auxflow_build_id id;
	const char *supplement = auxflow_source_supplement(image, &id);

	if (supplement)
		add_lines(layout->manifest, supplement, id);
}

static void add_debug_files(struct layout *layout, struct auxflow_image *image, bool by_path,
			    const char *root)
{
	struct auxflow_image_files files = auxflow_image_files(image);
	const char *code = files.code_path ? files.code_path : "", *symbols = files.symbol_path;
	const char *lines = auxflow_source_debug_file(image);
	const char *name = auxflow_image_long_name(image);
	struct manifest *manifest = layout->manifest;

	if (symbols && strcmp(symbols, code) &&
	    !(by_path && auxflow_image_kind(image) == AUXFLOW_IMAGE_PROGRAM &&
	      manifest_add(manifest, MANIFEST_COPY, symbols,
			   manifest_format(manifest, "%susr/lib/debug/%s.debug", root,
					   name + strspn(name, "/")))) &&
	    !add_to_cache(layout, image, symbols, "debug"))
		layout_leave_out(layout, image, "there is no place for the file with its symbols");
	if (lines && symbols && strcmp(lines, symbols) && strcmp(lines, code))
		add_lines(manifest, lines, auxflow_image_code_build_id(image));
	layout_add_supplement(layout, image);
}

static bool add_own_vdso(struct layout *layout, struct auxflow_image *image)
{
	size_t size;
	const void *bytes = auxflow_image_own_vdso(image, &size);

	return bytes && manifest_add_bytes(layout->manifest, bytes, size, AUXFLOW_PACKED_VDSO);
}

static void add_binary(struct layout *layout, struct auxflow_image *image)
{
	struct auxflow_image_files files = auxflow_image_files(image);
	bool is_vdso = auxflow_image_kind(image) == AUXFLOW_IMAGE_VDSO;
	const char *code = files.code_path,
		   *root = layout_note_maps(layout, image, is_disputed(layout, image));
	bool by_path = false;

	if (!root || add_own_vdso(layout, image))
		return;
	if (files.state == AUXFLOW_IMAGE_WRONG_BUILD_ID)
		layout_leave_out(layout, image, "it is stale");
	else if (files.state == AUXFLOW_IMAGE_UNREADABLE)
		layout_leave_out(layout, image, "it cannot be read");
	else if (!code)
		layout_leave_out(layout, image, "it is missing");
	else if (!may_give_away(layout, image, code))
		layout_leave_out(layout, image,
				 "it is no ELF file; --any-file takes it all the same");
	else if (!(by_path = add_by_path(layout, image, code, root)) &&
		 !add_to_cache(layout, image, code, is_vdso ? "vdso" : "elf"))
		layout_leave_out(layout, image, "its path has no place in the directory");
	if (auxflow_image_kind(image) != AUXFLOW_IMAGE_MODULE || auxflow_source_debug_file(image))
		add_debug_files(layout, image, by_path, root);
}

/* perf reads these only from /tmp. Without a symbol, the file may be anything. */
static void add_jit_map(struct layout *layout, struct auxflow_image *image)
{
	const char *map = auxflow_image_files(image).symbol_path;

	if (map && auxflow_image_next_symbol(image, NULL))
		manifest_add(layout->manifest, MANIFEST_COPY, map,
			     manifest_format(layout->manifest, ".debug/jit/%s",
					     basename(auxflow_image_long_name(image))));
}

static void add_images(struct layout *layout, bool kernels)
{
	const struct recording_stats *stats = layout->stats;

	for (struct auxflow_image *image = NULL; (image = stats_next_image(stats, image));) {
		enum auxflow_image_kind kind = auxflow_image_kind(image);

		if (kernels && kind == AUXFLOW_IMAGE_KERNEL)
			layout_add_kernel(layout, image);
		if (kernels && kind == AUXFLOW_IMAGE_KERNEL && stats_image_use(stats, image) &&
		    !auxflow_image_files(image).code_path)
			layout_leave_out(layout, image, "its code is missing");
		if (kernels || !stats_image_use(stats, image))
			continue;
		if (kind == AUXFLOW_IMAGE_ANONYMOUS)
			add_jit_map(layout, image);
		else if (kind != AUXFLOW_IMAGE_KERNEL && kind != AUXFLOW_IMAGE_GENERATED)
			add_binary(layout, image);
	}
}

/* Names of our own are taken first, so that no path from the recording can have one. */
int layout_plan(struct layout *layout, const char *input, struct auxflow_error *error)
{
	const struct recording_stats *stats = layout->stats;
	struct manifest *manifest = layout->manifest;

	layout_find_needed_kernels(layout);
	add_recording(layout, input);
	add_images(layout, true);
	layout_add_guest_options(layout);
	manifest_add(manifest, MANIFEST_TEXT,
		     manifest_format(manifest, "--symfs=.%.*s\n", (int)layout->words.length,
				     layout->words.data ? layout->words.data : ""),
		     "args");
	for (struct auxflow_image *image = NULL; (image = stats_next_image(stats, image));)
		if (stats_image_use(stats, image))
			note_path(layout, image);
	add_images(layout, false);
	layout_add_maps(layout);
	if (manifest->failed || layout->maps.failed || layout->words.failed)
		return auxflow_out_of_memory(error);
	return auxflow_images_check(auxflow_session_images(stats->session), error);
}

void layout_free(struct layout *layout)
{
	auxflow_text_free(&layout->words);
	auxflow_text_free(&layout->maps);
	auxflow_table_free(&layout->paths, NULL);
	auxflow_table_free(&layout->kernels, NULL);
}
