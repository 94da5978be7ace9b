/* The structs of flow in an archive. What is read into must start as zeroes. */
#ifndef ARCHIVE_FLOW_H
#define ARCHIVE_FLOW_H

#include "archive/archive.h"

/* It leaves the edge's values in @edge, for a reader to give the step a lasting copy. */
void archive_step(struct auxflow_archive *archive, struct auxflow_step *step,
		  struct auxflow_edge *edge);
/* @given may be NULL, and is when reading. */
const struct auxflow_detail *archive_detail(struct auxflow_archive *archive,
					    const struct auxflow_detail *given,
					    struct auxflow_arena *arena);
void archive_pebs(struct auxflow_archive *archive, struct auxflow_pebs *pebs);
void archive_event_data(struct auxflow_archive *archive, struct auxflow_event_data *data,
			size_t count);

void archive_origin(struct auxflow_archive *archive, struct auxflow_origin *origin);
void archive_switch(struct auxflow_archive *archive, struct auxflow_switch *change);
void archive_trace_error(struct auxflow_archive *archive, struct auxflow_trace_error *error);

#endif
