/* Takes moves in order, and writes them down for a forest. It knows each thread's open frames. */
#ifndef CALLSTACK_EXACT_PATHS_LOG_H
#define CALLSTACK_EXACT_PATHS_LOG_H

#include "callstack/exact/paths/forests.h"

struct path_log {
	struct auxflow_paths_options options;
	struct auxflow_text text; /* the batch's header, and its entries that wait */
	struct auxflow_text news; /* of this batch */
	struct log_header header;
	struct forest *
		direct; /* if the batch is replayed in this as it is taken, and leaves no entries */
	struct news *latest_news; /* at first an empty one */
	uint64_t last_id;
	uint64_t left_out;	   /* the weight of frames that are not wanted */
	const struct root *sought; /* that the path of the entries starts from, or NULL */
	const char **groups;	   /* their names */
	size_t group_count, group_capacity;
	struct auxflow_table group_numbers;
	struct auxflow_table threads; /* by group, with each_thread */
	struct auxflow_arena arena;
};

bool log_init(struct path_log *log);
void log_free(struct path_log *log);
void log_free_thread(void *data);

/* Those that return a bool return false if out of memory. */
void log_begin_batch(struct path_log *log);
bool log_take(struct path_log *log, const struct auxflow_move *moves, size_t count);
bool log_end_batch(struct path_log *log);

#endif
