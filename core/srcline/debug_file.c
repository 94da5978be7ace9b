#include "srcline/debug_file.h"

#include "srcline/supplement.h"
#include "symbols/image.h"

#include <private/image.h>
#include <stdlib.h>

static void reject_if_damaged(struct auxflow_image *image, struct dwarf_lines *lines,
			      const char *path)
{
	if (lines->is_damaged)
		image_reject(image, (struct auxflow_rejected_file){
					    path, "A compressed section is damaged",
					    .is_debug_file = true });
	lines->is_damaged = false;
}

/* Here "pack" keeps a supplement, and a file with lines that it found outside the symfs. */
static const char *packed_path(struct auxflow_image *image, struct path *path,
			       const struct auxflow_build_id_text *hex)
{
	return path_format(path, "%s/lines/%s", image->store->options.build_id_cache, hex->digits);
}

static const char *lasting(struct auxflow_image *image, const char *path)
{
	return images_check_alloc(image->store, auxflow_arena_string(&image->arena, path));
}

static bool try_supplement(struct auxflow_image *image, struct dwarf_lines *lines, const char *path,
			   const struct supplement_link *link)
{
	Elf *elf = image_open_build(image, path, &(struct auxflow_build_id){ 0 }, FOR_DEBUG);

	if (!elf)
		return false;

	struct auxflow_build_id found = supplement_id(link, elf);

	if (!build_id_accepts(&link->id, &found)) {
		image_reject(image, (struct auxflow_rejected_file){ path, NULL, link->id, found,
								    .is_debug_file = true });
	} else if (dwarf_lines_supplement(lines, path)) {
		lines->supplement_path = lasting(image, path);
		lines->supplement_id = link->id;
	}
	reject_if_damaged(image, lines, path);
	elf_end(elf);
	return lines->supplement != NULL;
}

/*
 * libdw would seek a supplement too, but not below the symfs, and would take another build. Returns
 * false if only such a one is there. Where there is none, the line tables are still of use.
 */
static bool find_supplement(struct auxflow_image *image, struct dwarf_lines *lines,
			    const char *file)
{
	struct supplement_link link = supplement_link(lines->dwarf);
	const char *name = link.name, *root = image_root(image);
	struct path real, beside, path;

	if (!name)
		return true;

	struct auxflow_build_id_text hex = auxflow_build_id_text(&link.id);
	size_t rejected = image->rejected_count;

	/* The link to a live container's root reads as our own root. */
	if (!image->identity.root && realpath(file, real.text))
		file = real.text;
	path_format(&beside, "%.*s%s", *name == '/' ? 0 : (int)(path_last_part(file) - file), file,
		    name);
	if ((*name == '/' &&
	     try_supplement(image, lines, path_format(&path, "%s%s", root, name), &link)) ||
	    try_supplement(image, lines, beside.text, &link) ||
	    (link.id.size && try_supplement(image, lines, packed_path(image, &path, &hex), &link)))
		return true;
	if (!link.is_dwarf_5 &&
	    (try_supplement(image, lines, build_id_debug_path(&path, root, &hex), &link) ||
	     try_supplement(image, lines, build_id_debug_path(&path, "", &hex), &link) ||
	     try_supplement(image, lines, downloads_get(image, &link.id, DOWNLOAD_DEBUG_FILE),
			    &link)))
		return true;
	lines->missing_supplement = lasting(image, beside.text);
	return image->rejected_count == rejected;
}

static bool use_file(struct auxflow_image *image, struct dwarf_lines *lines, const char *path)
{
	if (dwarf_lines_open(lines, path) && find_supplement(image, lines, path) &&
	    dwarf_lines_index(lines))
		return true;
	reject_if_damaged(image, lines, path);
	dwarf_lines_close(lines);
	return false;
}

static bool try_file(struct auxflow_image *image, struct dwarf_lines *lines, const char *path,
		     const struct auxflow_build_id *id)
{
	Elf *elf = image_open_build(image, path, id, FOR_DEBUG);
	bool is_used = elf && use_file(image, lines, path);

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
	if (id.size && try_file(image, lines, packed_path(image, path, &hex), &id))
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

	if (!use_file(image, lines, path)) {
		if (!find_separate_file(image, lines, elf, path, &separate))
			return path;
		path = lasting(image, separate.text);
	}
	image_forget_debug_files(image, rejected);
	if (lines->missing_supplement)
		image_reject(image, (struct auxflow_rejected_file){
					    lines->missing_supplement,
					    "This supplement from dwz is missing or damaged, so "
					    "functions and inlined frames are lacking",
					    .is_debug_file = true });
	return path;
}

void debug_file_reject_dwo(struct auxflow_image *image, const char *path)
{
	image_reject(image, (struct auxflow_rejected_file){
				    path,
				    "This .dwo file is missing, stale or in a form that libdw does "
				    "not read, so functions and inlined frames are lacking",
				    .is_debug_file = true });
}
