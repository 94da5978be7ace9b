/* "auxflow tail": where each thread was when its trace ended, and how it got there. */
#include "print.h"

#include <auxflow/report.h>
#include <stdlib.h>

#define MOST_BRANCHES 1000000

enum {
	OPTION_OUTPUT,
	OPTION_LINES,
	OPTION_BRANCHES,
	OPTION_INLINE,
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to standard output" },
	[OPTION_LINES] = { "lines", AUXFLOW_OPTION_NUMBER, 'n', "N", "30",
			   "cut each tree to about N lines, or not at all for 0" },
	[OPTION_BRANCHES] = { "branches", AUXFLOW_OPTION_NUMBER, 0, "N", "1000",
			      "make each tree of the thread's last N taken branches" },
	[OPTION_INLINE] = { "inline", AUXFLOW_OPTION_FLAG, 0, NULL, "yes",
			    "show inlined functions in stacks; --no-inline does not" },
};

struct tail {
	struct endings endings;
	struct tree_builder builder;
	struct naming naming;
	uint64_t most_lines;
	struct view *views;
	size_t view_count;
	struct auxflow_report out;
};

struct worker {
	void *of_calls;
	struct step_writer writer;
};

static void destroy(void *self)
{
	struct tail *tail = self;

	for (size_t i = 0; i < tail->view_count; i++) {
		for (size_t level = 0; level < LEVELS; level++)
			free(tail->views[i].trees[level].lines);
		auxflow_text_free(&tail->views[i].text);
	}
	free(tail->views);
	auxflow_calls_destroy(tail->naming.frames);
	auxflow_calls_destroy(tail->builder.calls);
	endings_free(&tail->endings);
	auxflow_report_close(&tail->out);
}

/* A call that is over is no part of a final stack. */
static int ignore_calls(void *self, void **worker, const struct auxflow_move *moves, size_t count,
			struct auxflow_text *out, struct auxflow_error *error)
{
	return 0;
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct tail *tail = *self;
	const struct auxflow_setting *settings = setup->settings;
	const char *path = settings[OPTION_OUTPUT].text;
	uint64_t branches = settings[OPTION_BRANCHES].number;
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.self = &tail->endings,
		.take = endings_take,
		.free_data = endings_free_thread,
		.summarize = ignore_calls,
		.details = true,
	};

	if (!branches || branches > MOST_BRANCHES)
		return auxflow_fail(error, "--branches must be from 1 to %d", MOST_BRANCHES);
	setup->rough_order = setup->wants_errors = true;
	tail->endings = (struct endings){ .session = setup->session,
					  .itrace = setup->itrace,
					  .most_steps = branches };
	tail->most_lines = settings[OPTION_LINES].number;
	tail->naming.inlines = settings[OPTION_INLINE].number;
	tail->naming.traces_kernel = setup->trace->traces_kernel;
	if (!(tail->naming.frames = auxflow_calls_create(setup, &calls_options, error)) ||
	    tree_builder_init(&tail->builder, setup, error))
		return -1;
	tail->naming.lines = tail->builder.calls;
	return auxflow_report_open(&tail->out, setup, path ? path : "-", error) ? -1 : 1;
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	struct tail *tail = self;
	struct worker *own = *worker ? *worker : (*worker = calloc(1, sizeof(*own)));

	if (!own)
		return auxflow_out_of_memory(error);
	if (auxflow_calls_summarize(tail->naming.frames, &own->of_calls, flow, summary, error))
		return -1;
	return endings_summarize(&tail->endings, &own->writer, flow, summary)
		       ? 0
		       : auxflow_out_of_memory(error);
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	struct tail *tail = self;

	if (!endings_combine(&tail->endings, flow, summary))
		return auxflow_out_of_memory(error);
	return auxflow_calls_combine(tail->naming.frames, flow, summary, error);
}

static void free_worker(void *self, void *worker)
{
	struct worker *own = worker;

	if (own->of_calls)
		auxflow_calls_free_worker(((struct tail *)self)->naming.frames, own->of_calls);
	free(own);
}

static int latest_last(const void *left, const void *right)
{
	const struct ending *a = ((const struct view *)left)->ending;
	const struct ending *b = ((const struct view *)right)->ending;

	if (very_last(a)->time != very_last(b)->time)
		return very_last(a)->time < very_last(b)->time ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static int make_views(struct tail *tail, struct auxflow_error *error)
{
	const struct auxflow_table *table = &tail->endings.by_key;

	if (!(tail->views = calloc(table->count + 1, sizeof(*tail->views))))
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < table->capacity; i++) {
		const struct ending *ending = table->slots[i].value;

		if (ending && ending->thread.comm && very_last(ending)->count)
			tail->views[tail->view_count++].ending = ending;
	}
	qsort(tail->views, tail->view_count, sizeof(*tail->views), latest_last);
	for (struct view *view = tail->views; view < tail->views + tail->view_count; view++)
		for (enum level level = 0; level < LEVELS; level++) {
			if (tree_build(&tail->builder, &view->trees[level], view->ending, level,
				       tail->endings.most_steps, error))
				return -1;
			if (tail->most_lines)
				tree_prune(&view->trees[level], tail->most_lines);
		}
	return 0;
}

static int print_one(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct tail *tail = argument;

	print_view(&tail->views[index], &tail->naming);
	return tail->views[index].text.failed ? auxflow_out_of_memory(error) : 0;
}

static int flush(void *self, struct auxflow_error *error)
{
	struct tail *tail = self;
	struct auxflow_session *session = tail->endings.session;

	if (auxflow_calls_finish(tail->naming.frames, error) || make_views(tail, error) ||
	    auxflow_parallel_for(session, tail->view_count, print_one, tail, error))
		return -1;
	if (!tail->view_count)
		auxflow_warn("no thread ran in what was decoded");
	for (size_t i = 0; i < tail->view_count; i++) {
		auxflow_text_string(&tail->out.text, i ? "\n" : "");
		auxflow_text_append(&tail->out.text, tail->views[i].text.data,
				    tail->views[i].text.length);
		if (auxflow_report_write_if_full(&tail->out, error))
			return -1;
	}

	int result = auxflow_report_publish(&tail->out, error);

	auxflow_calls_warn(tail->naming.frames);
	return result;
}

AUXFLOW_DEFINE_PLUGIN(.name = "tail",
		      .summary = "show each thread's final stack, and its last calls and branches",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .shows_all_code = true,
		      .state_size = sizeof(struct tail), .create = create, .summarize = summarize,
		      .combine = combine, .free_worker = free_worker, .flush = flush,
		      .destroy = destroy)
