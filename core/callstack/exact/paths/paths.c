/* The public functions of the tree of call paths, which pass a batch from one stage to the next. */
#include "callstack/exact/paths/partial.h"
#include "callstack/exact/paths/sum.h"
#include "util/sized.h"

#include <stdlib.h>

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct auxflow_paths *paths = self;

	return log_take(&paths->log, moves, count) ? 0 : auxflow_out_of_memory(error);
}

static int summarize(void *self, void **worker, const struct auxflow_move *moves, size_t count,
		     struct auxflow_text *out, struct auxflow_error *error)
{
	const struct auxflow_paths *paths = self;
	struct partial_maker *maker = *worker;
	bool made = partial_make(&maker, moves, count, paths->log.options.counts, out);

	*worker = maker;
	return made ? 0 : auxflow_out_of_memory(error);
}

static void renumber(void *self, void *summary, size_t size, const uint32_t *numbers)
{
	struct partial_header *partial = summary;
	struct partial_node *nodes = (void *)(partial + 1);

	for (size_t i = 0; i < partial->count; i++)
		nodes[i].function = numbers[nodes[i].function];
}

static void free_maker(void *self, void *worker)
{
	free(worker);
}

static int set_up(struct auxflow_paths *paths, struct auxflow_setup *setup,
		  const struct auxflow_paths_options *given, struct auxflow_error *error)
{
	struct auxflow_paths_options *options = &paths->log.options;
	int result = sized_copy(options, sizeof(*options), given, "auxflow_paths_options", error);
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.weight = options->weight,
		.self = paths,
		.take = take,
		.free_data = log_free_thread,
		.summarize = summarize,
		.free_worker = free_maker,
		.inlines = options->inlines,
		.details = options->counts,
		.cycles = options->cycles,
		.in_shards = options->in_shards,
		.renumber = renumber,
	};

	forests_init(&paths->forests, options->counts);
	paths->session = setup->session;
	if (result || (!log_init(&paths->log) && auxflow_out_of_memory(error)))
		return -1;
	paths->calls = auxflow_calls_create(setup, &calls_options, error);
	return paths->calls ? 0 : -1;
}

struct auxflow_paths *auxflow_paths_create(struct auxflow_setup *setup,
					   const struct auxflow_paths_options *options,
					   struct auxflow_error *error)
{
	struct auxflow_paths *paths = calloc(1, sizeof(*paths));

	if (!paths)
		auxflow_out_of_memory(error);
	else if (!set_up(paths, setup, options, error))
		return paths;
	auxflow_paths_destroy(paths);
	return NULL;
}

void auxflow_paths_destroy(struct auxflow_paths *paths)
{
	if (!paths)
		return;
	auxflow_calls_destroy(paths->calls);
	forests_free(&paths->forests);
	log_free(&paths->log);
	free(paths->nodes);
	free(paths->counts);
	free(paths);
}

int auxflow_paths_summarize(struct auxflow_paths *paths, void **worker,
			    const struct auxflow_flow *flow, struct auxflow_text *summary,
			    struct auxflow_error *error)
{
	return auxflow_calls_summarize(paths->calls, worker, flow, summary, error);
}

void auxflow_paths_free_worker(struct auxflow_paths *paths, void *worker)
{
	auxflow_calls_free_worker(paths->calls, worker);
}

static int begin_batch(struct auxflow_paths *paths, bool is_direct, struct auxflow_error *error)
{
	log_begin_batch(&paths->log);
	paths->log.direct = is_direct ? forests_take(&paths->forests, &paths->log.header) : NULL;
	return is_direct && !paths->log.direct ? auxflow_out_of_memory(error) : 0;
}

static int end_batch(struct auxflow_paths *paths, struct auxflow_error *error)
{
	if (!log_end_batch(&paths->log))
		return auxflow_out_of_memory(error);
	if (paths->log.direct)
		forests_return(&paths->forests, paths->log.direct, &paths->log.header);
	return 0;
}

int auxflow_paths_combine(struct auxflow_paths *paths, const struct auxflow_flow *flow,
			  struct auxflow_text *summary, struct auxflow_error *error)
{
	if (begin_batch(paths, flow->in_order || flow->is_skipped || !flow->run_count, error) ||
	    auxflow_calls_combine(paths->calls, flow, summary, error) || end_batch(paths, error))
		return -1;

	struct auxflow_text log = paths->log.text;

	paths->log.text = *summary;
	*summary = log;
	return 0;
}

int auxflow_paths_synthesize(struct auxflow_paths *paths, struct auxflow_text *summary,
			     struct auxflow_error *error)
{
	const struct log_header *header = (const void *)summary->data;

	if (summary->length <= sizeof(*header))
		return 0;

	struct forest *forest = forests_take(&paths->forests, header);

	if (!forest || !forest_replay(forest, summary))
		return auxflow_out_of_memory(error);
	forests_return(&paths->forests, forest, header);
	/* The op may be called again for another slice of the batch. */
	summary->length = 0;
	return 0;
}

const struct auxflow_path_tree *auxflow_paths_finish(struct auxflow_paths *paths,
						     struct auxflow_error *error)
{
	/* The last batch is replayed while the other forests hear of it. */
	if (begin_batch(paths, false, error) || auxflow_calls_finish(paths->calls, error) ||
	    end_batch(paths, error) || paths_sum(paths, error))
		return NULL;
	return &paths->tree;
}

struct auxflow_calls *auxflow_paths_calls(const struct auxflow_paths *paths)
{
	return paths->calls;
}

const struct auxflow_thread *auxflow_paths_thread(const struct auxflow_paths *paths,
						  uint32_t function)
{
	return auxflow_table_get(&paths->log.threads, function);
}

void auxflow_paths_warn(const struct auxflow_paths *paths)
{
	auxflow_calls_warn(paths->calls);
	if (paths->overflowed)
		auxflow_warn(
			"there are more than %d call paths; the later ones weigh on their callers",
			AUXFLOW_MAX_PATHS);
}
