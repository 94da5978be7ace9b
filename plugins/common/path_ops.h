/*
 * The ops of a report that needs only the tree of call paths. The plugin's state starts with its
 * pointer to a struct auxflow_paths, and its descriptor has PATH_OPS.
 */
#ifndef COMMON_PATH_OPS_H
#define COMMON_PATH_OPS_H

#include <auxflow/paths.h>

static inline struct auxflow_paths *paths_of(void *self)
{
	return *(struct auxflow_paths **)self;
}

static inline int path_summarize(void *self, void **worker, const struct auxflow_flow *flow,
				 struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_paths_summarize(paths_of(self), worker, flow, summary, error);
}

static inline int path_combine(void *self, const struct auxflow_flow *flow,
			       struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_paths_combine(paths_of(self), flow, summary, error);
}

static inline int path_synthesize(void *self, const struct auxflow_flow *flow,
				  struct auxflow_samples *out, struct auxflow_error *error)
{
	return auxflow_paths_synthesize(paths_of(self), flow->summary, error);
}

static inline void path_free_worker(void *self, void *worker)
{
	auxflow_paths_free_worker(paths_of(self), worker);
}

#define PATH_OPS                                                                                   \
	.summarize = path_summarize, .combine = path_combine, .synthesize = path_synthesize,       \
	.free_worker = path_free_worker

#endif
