/*
 * The call paths of two recordings, joined into one tree by the names of their functions. Threads,
 * images and addresses play no part, since they differ from one build or run to the next.
 */
#ifndef DIFF_COMPARISON_H
#define DIFF_COMPARISON_H

#include <auxflow/paths.h>

enum {
	OLD,
	NEW,
	SIDES
};

/* In the order of the choices of --weight. */
enum measure {
	INSTRUCTIONS,
	CALLS,
	TIME,
	MEASURES
};

struct side {
	const char *recording;
	struct auxflow_calls *calls;
	const struct auxflow_path_tree *tree;
	uint64_t errors; /* in the trace; each makes the counts too low */
	bool has_clock;
};

/* None of these includes callees. */
struct sums {
	uint64_t of[SIDES][MEASURES];
};

struct compared_function {
	const char *name;
	struct sums sums;
};

/* Path 0 is the root. A parent comes before its children. */
struct compared_path {
	uint32_t parent, function;
	uint32_t first_node[SIDES]; /* in each side's own tree, or 0 */
	struct sums sums;
};

/* Start with zeroes, and fill in the first two. */
struct comparison {
	const struct side *sides[SIDES];
	enum measure measure; /* what changes are ranked by */

	struct sums total;
	struct compared_function *functions;
	size_t function_count, function_capacity;
	struct compared_path *paths;
	size_t path_count;
	struct auxflow_arena arena;

	/* Indices, with the largest change first. Those that have none come last. */
	uint32_t *ranked_functions, *ranked_paths;
	size_t changed_functions, changed_paths, ranked_path_count;
};

/* Both return false if out of memory. */
bool comparison_join(struct comparison *comparison);
/* Ranks all functions, and the @most_paths paths that changed most; 0 for all that did. */
bool comparison_rank(struct comparison *comparison, size_t most_paths);

void comparison_free(struct comparison *comparison);

static inline bool sums_ran(const struct sums *sums, size_t side)
{
	return sums->of[side][INSTRUCTIONS] || sums->of[side][CALLS];
}

static inline bool comparison_has_times(const struct comparison *comparison)
{
	return comparison->sides[OLD]->has_clock && comparison->sides[NEW]->has_clock;
}

#endif
