#include "srcline/debug_file.h"

#include "symbols/image.h"
#include "symbols/inflate.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <private/image.h>
#include <stdlib.h>

/* Returns a descriptor from which libdw can read the DWARF of @elf, the file at @path, or -1. */
static int open_for_libdw(struct auxflow_image *image, Elf *elf, const char *path)
{
	if (!has_zstd_sections(elf))
		return file_open(path, NULL);

	int descriptor = inflate_zstd_sections(elf);

	if (descriptor < 0 && errno == ENOMEM)
		images_check_alloc(image->store, NULL);
	else if (descriptor < 0)
		image_reject(image,
			     (struct auxflow_rejected_file){
				     path,
				     errno == EBADMSG ? "A section that zstd compressed is damaged"
						      : strerror(errno),
				     .is_debug_file = true });
	return descriptor;
}

static bool try_supplement(struct auxflow_image *image, struct dwarf_lines *lines, const char *path,
			   const struct auxflow_build_id *id)
{
	Elf *elf = image_open_build(image, path, id, FOR_DEBUG);
	bool is_used = elf && dwarf_lines_supplement(lines, open_for_libdw(image, elf, path));

	elf_end(elf);
	return is_used;
}

/*
 * dwz moves what several files share into a supplement. libdw would seek it too, but not below the
 * symfs, and would take another build. Returns false if only such a one is there.
 */
static bool find_supplement(struct auxflow_image *image, struct dwarf_lines *lines,
			    const char *file)
{
	const char *name, *root = image_root(image);
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &bytes);
	struct path real, beside, path;

	if (size <= 0)
		return true;

	struct auxflow_build_id id = build_id_from(bytes, (size_t)size);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	size_t rejected = image->rejected_count;

	/* The link to a live container's root reads as our own root. */
	if (!image->identity.root && realpath(file, real.text))
		file = real.text;
	path_format(&beside, "%.*s%s", *name == '/' ? 0 : (int)(path_last_part(file) - file), file,
		    name);
	return (*name == '/' &&
		try_supplement(image, lines, path_format(&path, "%s%s", root, name), &id)) ||
	       try_supplement(image, lines, beside.text, &id) ||
	       try_supplement(image, lines, build_id_debug_path(&path, root, &hex), &id) ||
	       try_supplement(image, lines, build_id_debug_path(&path, "", &hex), &id) ||
	       try_supplement(image, lines, downloads_get(image, &id, DOWNLOAD_DEBUG_FILE), &id) ||
	       image->rejected_count == rejected;
}

static bool use_file(struct auxflow_image *image, struct dwarf_lines *lines, Elf *elf,
		     const char *path)
{
	if (dwarf_lines_open(lines, open_for_libdw(image, elf, path), path) &&
	    find_supplement(image, lines, path) && dwarf_lines_index(lines))
		return true;
	dwarf_lines_close(lines);
	return false;
}

static bool try_file(struct auxflow_image *image, struct dwarf_lines *lines, const char *path,
		     const struct auxflow_build_id *id)
{
	Elf *elf = image_open_build(image, path, id, FOR_DEBUG);
	bool is_used = elf && use_file(image, lines, elf, path);

	elf_end(elf);
	return is_used;
}

/* The system may have the file outside the symfs. On success @path is the one that was used. */
static bool find_separate_file(struct auxflow_image *image, struct dwarf_lines *lines, Elf *elf,
			       const char *file, struct path *path)
{
	const char *roots[] = { image_root(image), "" };
	struct auxflow_build_id id = elf_file_build_id(elf);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	const char *link = elf_file_debug_link(elf);

	if (try_file(image, lines, image_cache_path(image, path, "debug"), &id))
		return true;
	/* Here "pack" keeps a file that it found outside the symfs. */
	path_format(path, "%s/lines/%s", image->store->options.build_id_cache, hex.digits);
	if (id.size && try_file(image, lines, path->text, &id))
		return true;
	for (size_t i = 0; id.size && i < AUXFLOW_COUNT(roots); i++)
		if (try_file(image, lines, build_id_debug_path(path, roots[i], &hex), &id))
			return true;
	for (size_t i = 0; link && debug_link_path(path, i, file, link); i++)
		if (image_fits_debug_link(image, path->text, elf) &&
		    try_file(image, lines, path->text, &id))
			return true;
	path_format(path, "%s", downloads_get(image, &id, DOWNLOAD_DEBUG_FILE));
	return try_file(image, lines, path->text, &id);
}

const char *debug_file_open(struct auxflow_image *image, struct dwarf_lines *lines, Elf *elf,
			    const char *path)
{
	size_t rejected = image->rejected_count;
	struct path separate;

	if (!use_file(image, lines, elf, path)) {
		if (!find_separate_file(image, lines, elf, path, &separate))
			return path;
		path = images_check_alloc(image->store,
					  auxflow_arena_string(&image->arena, separate.text));
	}
	image_forget_debug_files(image, rejected);
	return path;
}
