/* An archive is one stream of a file, as a series of values. <auxflow/shards.h> has the rules. */
#ifndef ARCHIVE_ARCHIVE_H
#define ARCHIVE_ARCHIVE_H

#include "archive/file.h"

#include <auxflow/shards.h>

/* What a session's archives refer to, and what they have read. Set @machines, and zero the rest. */
struct archive_names {
	struct auxflow_machines *machines;
	struct auxflow_arena arena;
	struct auxflow_table strings, tasks; /* so that equal ones are at one address */
};

/* Set the first three, and zero the rest. */
struct auxflow_archive {
	struct archive_file *file;
	struct archive_names *names;
	uint32_t stream;
	struct auxflow_text block;
	size_t position, next_block; /* when reading */
};

void archive_names_free(struct archive_names *names);

/* Writes what is left, or checks that nothing is, and frees the archive's memory. */
void archive_end(struct auxflow_archive *archive);
/* Only frees it. */
void archive_drop(struct auxflow_archive *archive);

/* Compilers cannot be asked for a struct's members, so this at least notices a new one. */
#define ARCHIVE_COVERS(type, size)                                                                 \
	_Static_assert(sizeof(void *) != 8 || sizeof(type) == (size),                              \
		       "archive the new member of " #type                                          \
		       ", and raise ARCHIVE_FORMAT if released")

/* references.c: a table whose keys are the addresses of images, and whose values are the same. */
void archive_image_set(struct auxflow_archive *archive, struct auxflow_table *images);
/* Returns NULL if the records so far have not led to it. */
struct auxflow_image *archive_find_image(struct auxflow_archive *archive, uint64_t hash,
					 bool in_kernel);

/* machines.c: the journal's entries from number @first up to @end, or to the last. */
void archive_journal(struct auxflow_archive *archive, size_t first, size_t end);
/* Which thread is where. The rest of the machines follows from the records and the journal. */
void archive_running_threads(struct auxflow_archive *archive);

/* binaries.c: says what the images' files were like, or fails if they are not the same now. */
void archive_binaries(struct auxflow_archive *archive);

#endif
