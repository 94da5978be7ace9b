/*
 * Which file a map of a program or library shows, where its path does not say. Each decision is
 * kept in the store, so that all sets of machines get the same one.
 */
#ifndef MACHINE_PLACEMENT_H
#define MACHINE_PLACEMENT_H

#include "machine/containers.h"
#include "machine/machine.h"

/* The builds that the recording gives for a map, newest first. */
struct listed_build {
	struct auxflow_build_id id;
	const struct listed_build *earlier;
};

struct placement_question {
	const struct map_record *record;
	const struct listed_build *builds; /* or NULL */
	const struct container *container; /* of the process or an ancestor, or NULL */
};

struct placement {
	bool is_made;
	bool is_unknown;  /* the file that ran has been replaced */
	const char *root; /* NULL for the usual places */
	struct auxflow_build_id build_id;
	uint64_t variant; /* tells apart files without a build id */

	bool rests_on_this_machine, is_noted;
	struct auxflow_placed_map use;
};

/* Returns NULL if the path and the recording's build id are all there is to go by. */
struct placement *placement_of(struct auxflow_images *store,
			       const struct placement_question *question);
/* Notes the image that was made for @placement, for auxflow_image_placed_maps(). */
void placement_note_use(struct placement *placement, struct auxflow_image *image,
			const struct map_record *record);

#endif
