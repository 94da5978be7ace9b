/* The public functions that make, end and ask about the stacks. */
#include "callstack/exact/threads.h"
#include "util/sized.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_needs(struct auxflow_setup *setup, const struct auxflow_calls_options *options)
{
	struct auxflow_needs *needs = setup->needs;

	needs->function_jumps = true;
	needs->inlined_jumps |= options->inlines;
	needs->branch_flags |= STACK_BRANCH_FLAGS;
	/* A range may begin and end within one long loop. */
	needs->kinds |=
		options->step_kinds | (setup->itrace->range_count ? AUXFLOW_STEP_BRANCH : 0);
	needs->counts |=
		options->weight <= AUXFLOW_WEIGHT_CYCLES || options->smooth || options->details;
	needs->cycles |=
		options->weight == AUXFLOW_WEIGHT_CYCLES || (options->details && options->cycles);
	setup->wants_exits = true;
	setup->wants_switches |= options->switches;
	setup->wants_errors |= options->errors;
}

/* The tracker must have its options. */
static bool start_tracker(struct auxflow_calls *calls, const struct auxflow_itrace *itrace)
{
	struct tracker *tracker = &calls->tracker;
	const struct auxflow_calls_options *options = &tracker->options;

	tracker->itrace = itrace;
	tracker->most_inlined = MOST_INLINED;
	tracker->most_ahead =
		calls->trace->timeless ? UINT64_MAX : calls->trace->resolution - UINT64_C(1);
	tracker->entry_weight = options->smooth && options->weight >= AUXFLOW_WEIGHT_TRACED_TIME;
	tracker->shortest = options->summarize ? 0 : options->shortest;
	tracker->skips_jumps = options->weight >= AUXFLOW_WEIGHT_TRACED_TIME && !options->smooth &&
			       !options->details && !options->step_kinds && !itrace->range_count;
	return tracker_init(tracker, calls->edges, MOVES_HELD);
}

static int set_up(struct auxflow_calls *calls, struct auxflow_setup *setup,
		  const struct auxflow_calls_options *given, struct auxflow_error *error)
{
	struct tracker *tracker = &calls->tracker;
	const struct auxflow_calls_options *options = &tracker->options;

	calls->session = setup->session;
	calls->trace = setup->trace;
	calls->last_link = &calls->stacks;
	if (sized_copy(&tracker->options, sizeof(*given), given, "auxflow_calls_options", error))
		return -1;

	struct functions *functions = functions_create(setup->session);
	bool times_calls = options->smooth || options->weight == AUXFLOW_WEIGHT_ELAPSED_TIME;
	struct layouts_options cutting = { times_calls, options->sought, calls };
	struct layouts *layouts = options->inlines ? layouts_create(functions, cutting) : NULL;

	calls->edges = edges_create(functions, layouts);
	if (!calls->edges || (options->inlines && !layouts) || !start_tracker(calls, setup->itrace))
		return auxflow_out_of_memory(error);
	add_needs(setup, options);
	return options->in_shards ? calls_join_shards(calls, error) : 0;
}

struct auxflow_calls *auxflow_calls_create(struct auxflow_setup *setup,
					   const struct auxflow_calls_options *options,
					   struct auxflow_error *error)
{
	if (setup->itrace->quick) {
		auxflow_fail(error, "--itrace=q skips branches, so it cannot give call stacks");
		return NULL;
	}

	struct auxflow_calls *calls = calloc(1, sizeof(*calls));

	if (calls ? !set_up(calls, setup, options, error) : !auxflow_out_of_memory(error))
		return calls;
	auxflow_calls_destroy(calls);
	return NULL;
}

struct auxflow_calls *auxflow_calls_duplicate(const struct auxflow_calls *calls, void *self,
					      struct auxflow_error *error)
{
	if (calls->tracker.options.in_shards) {
		auxflow_fail(error, "stacks with the option in_shards cannot be duplicated");
		return NULL;
	}

	struct auxflow_calls *copy = malloc(sizeof(*copy));

	if (copy) {
		*copy = (struct auxflow_calls){ .tracker = { .options = calls->tracker.options,
							     .is_duplicate = true },
						.session = calls->session,
						.edges = calls->edges,
						.trace = calls->trace,
						.last_link = &copy->stacks };
		copy->tracker.options.self = self;
	}
	if (copy && start_tracker(copy, calls->tracker.itrace))
		return copy;
	auxflow_calls_destroy(copy);
	auxflow_out_of_memory(error);
	return NULL;
}

void auxflow_calls_destroy(struct auxflow_calls *calls)
{
	if (!calls)
		return;
	calls->tracker.note_thread = NULL;
	threads_free(calls);
	calls_shards_free(calls->shards);
	tracker_free(&calls->tracker);
	if (!calls->tracker.is_duplicate)
		edges_destroy(calls->edges);
	free(calls);
}

int auxflow_calls_finish(struct auxflow_calls *calls, struct auxflow_error *error)
{
	calls->tracker.error = error;
	threads_end_all(calls);
	threads_free(calls);
	if (!calls->tracker.is_duplicate)
		calls->tracker.functions->all_count = true;
	return calls->tracker.failed ? -1 : 0;
}

const struct auxflow_function *auxflow_calls_function(const struct auxflow_calls *calls,
						      uint32_t function)
{
	return &functions_get(calls->tracker.functions, function)->public;
}

struct auxflow_calls_totals auxflow_calls_totals(const struct auxflow_calls *calls)
{
	struct auxflow_calls_totals totals = calls->tracker.totals;

	totals.functions = calls->tracker.functions->count;
	totals.resolution = calls->ticks.count ? calls->ticks.time / calls->ticks.count
					       : calls->trace->resolution;
	return totals;
}

void auxflow_calls_warn(const struct auxflow_calls *calls)
{
	const struct auxflow_calls_totals *totals = &calls->tracker.totals;

	if (totals->gaps)
		auxflow_warn("the stacks were picked up again after %" PRIu64 " gap%s in the trace",
			     totals->gaps, totals->gaps == 1 ? "" : "s");
	if (totals->too_deep)
		auxflow_warn("stacks are cut at about %d frames, where \"[too deep]\" stands for "
			     "the rest",
			     AUXFLOW_MAX_DEPTH);
}
