/* Decodes a whole recording to learn what ran in it. "doctor" and "pack" both start with this. */
#ifndef COMPAT_COMMAND_STATS_H
#define COMPAT_COMMAND_STATS_H

#include "command/findings.h"
#include "options/common.h"
#include "perfdata/format.h"
#include "sample/edge_cache.h"
#include <auxflow/pt.h>

struct image_use {
	uint64_t branches; /* that start in it */
};

struct thread_use {
	int32_t pid, tid, machine_pid;
	const char *comm; /* the last that it had */
	uint64_t branches;
};

/* Start with zeroes. */
struct recording_stats {
	struct auxflow_source *source;
	struct auxflow_session *session;
	struct auxflow_sink sink;
	struct auxflow_arena arena;

	uint32_t aux_type;			    /* 0 without AUX data */
	const struct auxflow_pt_settings *settings; /* NULL unless the trace is Intel PT */
	uint64_t trace_bytes, branches, samples, lost_records;
	uint64_t first_time, last_time; /* 0 if nothing has a time */

	struct auxflow_table images; /* struct image_use, by the address of the image */
	struct auxflow_table cpus, guests, thread_by_id;
	struct thread_use **threads; /* in the order in which they first ran */
	size_t thread_count, thread_capacity;
	struct findings findings;
	struct edge_cache edges; /* of pointers to a struct image_use */

	bool is_partial; /* reading ended early, for this reason */
	struct auxflow_error failure;
};

#define STATS_USAGE "It decodes the whole trace, so --itrace is refused."

struct stats_command {
	const char *usage;
	struct common_options *common;
	struct option_group own; /* its target is passed to run() */
	int (*run)(void *target, struct auxflow_error *error);
};

/* Parses the command line, runs the command and reports a failure. Returns the exit status. */
int stats_run_command(const struct stats_command *command, int argc, char **argv);

/* Fails only if nothing can be learnt. Free it in any case. */
int stats_gather(struct recording_stats *stats, const struct common_options *options,
		 struct auxflow_error *error);
/* Fails if the recording was unreadable in part, or if it has shrunk since. */
int stats_check(const struct recording_stats *stats, struct auxflow_error *error);
void stats_free(struct recording_stats *stats);

/* Returns NULL unless a branch, a sample or an error lies in the image. */
const struct image_use *stats_image_use(const struct recording_stats *stats,
					const struct auxflow_image *image);

/* Like auxflow_images_next(). */
struct auxflow_image *stats_next_image(const struct recording_stats *stats,
				       struct auxflow_image *image);

#endif
