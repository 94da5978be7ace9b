/*
 * The list of the maps whose files were told by a live process or by an inode, neither of which
 * the directory will have. core/machine/placement.c reads it.
 */
#include "cli/pack/layout.h"

#include <inttypes.h>
#include <private/image.h>

#define FOLDER ".debug/containers"

const char *layout_note_maps(struct layout *layout, struct auxflow_image *image, bool is_disputed)
{
	const struct auxflow_placed_map *maps = auxflow_image_placed_maps(image);
	const char *path = auxflow_image_long_name(image), *root = "";

	/* A file that has its path to itself needs no note, and perf finds it too. */
	if (!maps || !(is_disputed || maps->is_unknown || maps->is_by_build_id))
		return root;
	if (strpbrk(path, "\r\n")) {
		layout_leave_out(layout, image, "its path has a line break");
		return NULL;
	}

	struct auxflow_build_id id = auxflow_image_build_id(image);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	const char *file = hex.digits;

	if (!maps->is_by_build_id && !maps->is_unknown) {
		file = manifest_format(layout->manifest, "/%zu", ++layout->roots);
		root = manifest_format(layout->manifest, FOLDER "%s/", file);
	}
	for (const struct auxflow_placed_map *map = maps; map; map = map->next)
		auxflow_text_printf(&layout->maps, "%d %" PRIu64 " %s %s\n", map->pid, map->inode,
				    map->is_unknown ? "?" : file, path);
	return root;
}

void layout_add_maps(struct layout *layout)
{
	if (layout->maps.length)
		manifest_add(layout->manifest, MANIFEST_TEXT,
			     manifest_format(layout->manifest, AUXFLOW_MAPS_HEADING "\n%.*s",
					     (int)layout->maps.length, layout->maps.data),
			     FOLDER "/maps");
}
