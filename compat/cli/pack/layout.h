/* Where each file goes in a packed recording, so that perf and auxflow both find it again. */
#ifndef COMPAT_CLI_PACK_LAYOUT_H
#define COMPAT_CLI_PACK_LAYOUT_H

#include "cli/pack/manifest.h"
#include "command/stats.h"

/* Set the first four members. */
struct layout {
	struct manifest *manifest;
	const struct recording_stats *stats;
	const struct auxflow_image_options *options;
	bool takes_any_file;

	bool is_directory;	      /* the packed recording is one */
	struct auxflow_text words;    /* the options that decode it, besides --symfs */
	struct auxflow_table paths;   /* the one file behind each recorded path */
	struct auxflow_table kernels; /* holds the pid of each machine whose kernel ran */
	struct auxflow_text maps;     /* the lines of .debug/containers/maps */
	size_t roots, left_out;
};

/* Fills the manifest, and warns of each file that has to be left out. @input holds the records. */
int layout_plan(struct layout *layout, const char *input, struct auxflow_error *error);

/* Warns that the image's file is not packed. */
void layout_leave_out(struct layout *layout, struct auxflow_image *image, const char *reason);

/* Adds the file from dwz that the image's debug information refers to, if there is one. */
void layout_add_supplement(struct layout *layout, struct auxflow_image *image);

void layout_free(struct layout *layout);

/* layout_maps.c */
/*
 * Notes which maps show @image, if only this machine can tell. Returns the folder that its path
 * goes below, with a final slash, or an empty string for the directory itself, or NULL after a
 * warning.
 */
const char *layout_note_maps(struct layout *layout, struct auxflow_image *image, bool is_disputed);
void layout_add_maps(struct layout *layout);

/* layout_kernels.c */
void layout_find_needed_kernels(struct layout *layout);
void layout_add_kernel(struct layout *layout, struct auxflow_image *image);
void layout_add_guest_options(struct layout *layout);
/* Whether the host's kernel comes from a kallsyms, which a directory can bring along unasked. */
bool layout_needs_kcore_folder(const struct layout *layout);

#endif
