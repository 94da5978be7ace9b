/*
 * For reports: the tree of all call paths with exact sums on each, built on all cores from the
 * stacks of <auxflow/calls.h>. The plugin owns the struct auxflow_paths, and passes on its ops of
 * the same names. The tree does not depend on the number of jobs, though the numbers of its nodes
 * and functions do.
 */
#ifndef AUXFLOW_PATHS_H
#define AUXFLOW_PATHS_H

#include <auxflow/calls.h>

/* A worker keeps no more call paths. The sums of any further one go to its caller. */
#define AUXFLOW_MAX_PATHS (1 << 23)
/* A node with this bit in its @function is no function, but a guest or the threads of one name. */
#define AUXFLOW_PATH_GROUP 0x80000000U

struct auxflow_paths;

struct auxflow_paths_options {
	size_t size;
	enum auxflow_weight weight;
	bool inlines;
	bool counts;	  /* also counts calls and instructions */
	bool by_thread;	  /* paths start with their guest, if any, and their thread's name */
	bool each_thread; /* with @by_thread: threads of one name stay apart */
	bool cycles;	  /* with @counts: also counts cycles */
	bool in_shards;	  /* the report learns of the trace from the tree alone, and so can run in
			     them */
};

/* Nodes are indices, and 0 is none. Children are sorted by auxflow_paths_label(). */
struct auxflow_path {
	uint32_t parent, child, sibling;
	uint32_t function;
	uint64_t weight; /* its own; 0 unless the function passes --dsos and --symbols */
	uint64_t total;	 /* with its descendants' */
};

/* A node's own, and filtered as its weight is. */
struct auxflow_path_counts {
	uint64_t calls, instructions, cycles;
};

/*
 * Node 1 is the root, which has no function. The others follow in the order of a walk that takes
 * each node before its children, with unused ones between, whose parent is 0. A path is left out if
 * all its sums and those of its descendants are 0.
 */
struct auxflow_path_tree {
	const struct auxflow_path *nodes;
	const struct auxflow_path_counts *counts; /* by node; NULL unless asked for */
	size_t count;
	uint64_t left_out; /* the weight of the functions that do not pass --dsos and --symbols */
};

/* During create() only. */
AUXFLOW_API struct auxflow_paths *auxflow_paths_create(struct auxflow_setup *setup,
						       const struct auxflow_paths_options *options,
						       struct auxflow_error *error);
AUXFLOW_API void auxflow_paths_destroy(struct auxflow_paths *paths);

/* All of @summary belongs to these, from the first to the third. */
AUXFLOW_API int auxflow_paths_summarize(struct auxflow_paths *paths, void **worker,
					const struct auxflow_flow *flow,
					struct auxflow_text *summary, struct auxflow_error *error);
AUXFLOW_API int auxflow_paths_combine(struct auxflow_paths *paths, const struct auxflow_flow *flow,
				      struct auxflow_text *summary, struct auxflow_error *error);
AUXFLOW_API int auxflow_paths_synthesize(struct auxflow_paths *paths, struct auxflow_text *summary,
					 struct auxflow_error *error);
AUXFLOW_API void auxflow_paths_free_worker(struct auxflow_paths *paths, void *worker);

/* Once, from the flush op. The tree lives as long as @paths. */
AUXFLOW_API const struct auxflow_path_tree *auxflow_paths_finish(struct auxflow_paths *paths,
								 struct auxflow_error *error);

/* For the functions' names and places. */
AUXFLOW_API struct auxflow_calls *auxflow_paths_calls(const struct auxflow_paths *paths);
/* For the @function of a node in the finished tree: its label or its group's name. On any thread.
 */
AUXFLOW_API const char *auxflow_paths_label(const struct auxflow_paths *paths, uint32_t function);
/* With @each_thread: the thread that such a group stands for, as it ended. Otherwise NULL. */
AUXFLOW_API const struct auxflow_thread *auxflow_paths_thread(const struct auxflow_paths *paths,
							      uint32_t function);
/* As auxflow_calls_warn(), and also warns if there were too many paths. */
AUXFLOW_API void auxflow_paths_warn(const struct auxflow_paths *paths);

#endif
