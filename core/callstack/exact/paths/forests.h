/*
 * Lets several workers build one tree without locks. Moves are taken in order, but only to write a
 * log of what each batch adds. Any worker then replays that in a forest that nobody else is using,
 * and the forests are added up at the end.
 *
 * A forest has a tree for each segment, since its callers are not known yet, and one for each
 * thread, since its name is not. Such a root has the same id in all forests. When it finds its
 * place under another, each forest hears of that before the next batch that it replays.
 */
#ifndef CALLSTACK_EXACT_PATHS_FORESTS_H
#define CALLSTACK_EXACT_PATHS_FORESTS_H

#include "callstack/exact/paths/tree.h"

#include <pthread.h>

/* The id of the root under which all others end up. */
#define FINAL_ROOT 0

/* A log is a row of these. They work on a path from a root, in which @depth picks a node. */
struct entry {
	enum entry_kind {
		ENTRY_SEEK,   /* the path is the @depth names that follow, from the root @value */
		ENTRY_ENTER,  /* the node is the child @number of the one before it */
		ENTRY_WEIGH,  /* adds @value to its weight */
		ENTRY_COUNT,  /* adds @number calls and @value instructions */
		ENTRY_CYCLES, /* adds @value cycles */
		ENTRY_ADD_PARTIAL, /* adds the summary that follows */
		ENTRY_MERGE, /* the root @value becomes part of it; the bytes are a SEEK to it */
	} kind : 8;
	uint16_t depth;
	uint32_t number; /* or the bytes that follow, a multiple of 8 */
	uint64_t value;
};

/* The MERGE entries of one batch whose roots are older than it. */
struct news {
	struct news *next;
	size_t size;
	uint64_t entries[];
};

/* The start of a batch's log. */
struct log_header {
	uint64_t batch;
	const struct news *before, *after; /* the latest news then */
};

struct forest {
	struct forest *next;
	struct tree tree;
	struct auxflow_table roots; /* their nodes, by id */
	const struct news *heard;
	uint64_t batch; /* the last that it was taken for */
	pthread_t user;
	bool is_taken;
	uint32_t path[AUXFLOW_MAX_INLINED_DEPTH];
	uint32_t numbers[AUXFLOW_MOST_MOVES];
};

struct forests {
	pthread_mutex_t lock;
	struct forest *first;
	size_t count;
	bool has_counts;
};

void forests_init(struct forests *forests, bool has_counts);
void forests_free(struct forests *forests);

/* Returns a forest that has heard all news before the batch, or NULL if out of memory. */
struct forest *forests_take(struct forests *forests, const struct log_header *header);
void forests_return(struct forests *forests, struct forest *forest,
		    const struct log_header *header);

/* These return false if out of memory. */
bool forest_replay(struct forest *forest, const struct auxflow_text *log);
bool forest_hear(struct forest *forest, const struct news *latest);

/* Its node, or 0 if the forest has no such root. */
uint32_t forest_root(const struct forest *forest, uint64_t id);

#endif
