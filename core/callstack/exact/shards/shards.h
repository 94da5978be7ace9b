/*
 * The stacks in shards. A checkpoint holds them as they stand. A part holds the moves that the
 * plugin would have taken in its shard, and a merge gives it those of all parts, in order.
 */
#ifndef CALLSTACK_EXACT_SHARDS_SHARDS_H
#define CALLSTACK_EXACT_SHARDS_SHARDS_H

#include "archive/flow.h"
#include "callstack/exact/threads.h"

/* Each run numbers the functions differently, so an archive describes those of its writer. */
struct function_numbers {
	uint32_t *own; /* when reading: this run's, by the writer's */
	size_t count, capacity;
};

struct calls_shards {
	struct auxflow_calls *calls;
	struct auxflow_calls_options plugin; /* the tracker has other ops in a shard */
	struct function_numbers numbers;
	struct auxflow_archive *part; /* once the shard has begun */

	struct auxflow_table threads; /* by number: as the part last described them */
	struct auxflow_thread *last;  /* of the previous move */
	uint64_t time;		      /* likewise */
	struct auxflow_arena arena;   /* in a merge, for what the moves point to */
};

/* checkpoint.c */
void calls_checkpoint(void *self, struct auxflow_archive *archive);
void archive_totals(struct auxflow_calls *calls, struct auxflow_archive *archive);
void archive_thread(struct auxflow_archive *archive, struct auxflow_thread *thread);

/* functions.c: describes those that have been added since the last call. */
void archive_new_functions(struct calls_shards *shards, struct auxflow_archive *archive);
uint32_t archive_function(const struct calls_shards *shards, struct auxflow_archive *archive,
			  uint32_t function);
/* These two may be NULL. */
const struct piece *archive_piece(const struct calls_shards *shards,
				  struct auxflow_archive *archive, const struct piece *piece);
const struct scope *archive_scope(const struct calls_shards *shards,
				  struct auxflow_archive *archive, const struct scope *scope);

#endif
