#include "callstack/perf/reduced.h"

#include <assert.h>
#include <stdlib.h>

void reduced_flow_destroy(struct reduced_flow *reduced)
{
	if (!reduced)
		return;
	free(reduced->keeps);
	free(reduced->relative_depths);
	free(reduced->depths.items);
	free(reduced->runs);
	free(reduced->is_ring_only);
	free(reduced->samples.items);
	free(reduced);
}

size_t reduced_flow_step_count(const struct reduced_flow *reduced)
{
	return reduced->step_count;
}

bool reduced_flow_begin(struct reduced_flow **place, const struct auxflow_flow *flow)
{
	struct reduced_flow *reduced = *place ? *place : (*place = calloc(1, sizeof(**place)));
	const struct auxflow_run *last = flow->run_count ? &flow->runs[flow->run_count - 1] : NULL;
	size_t count = last ? last->order + last->count : 0;

	assert(count < 1 << RELATIVE_DEPTH_BITS);
	if (!reduced ||
	    auxflow_grow(&reduced->keeps, &reduced->keep_capacity, count + sizeof(uint64_t), 1) ||
	    auxflow_grow(&reduced->relative_depths, &reduced->relative_capacity, count,
			 sizeof(*reduced->relative_depths)))
		return false;
	memset(reduced->keeps, 0, count + sizeof(uint64_t));
	reduced->order_count = count;
	reduced->run_count = reduced->step_count = reduced->samples.count = 0;
	return true;
}

bool reduced_flow_keep_sample(struct reduced_flow *reduced, const struct auxflow_samples *samples,
			      const struct auxflow_sample *sample)
{
	struct auxflow_samples *kept = &reduced->samples;

	if (auxflow_grow(&kept->items, &kept->capacity, kept->count + 1, sizeof(*sample)))
		return false;
	kept->items[kept->count] = *sample;
	kept->items[kept->count++].sink_data = (uint32_t)(sample - samples->items);
	return true;
}

static bool list_step(struct reduced_flow *reduced, const struct auxflow_run *run, uint32_t order)
{
	const struct auxflow_step *step = run->steps + (order - run->order);
	bool is_ring_only = reduced->keeps[order] == KEEP_IN_RING;
	size_t count = reduced->run_count;
	struct auxflow_run *last = count ? &reduced->runs[count - 1] : NULL;

	reduced->step_count++;
	if (last && order > run->order && last->order + last->count == order &&
	    reduced->is_ring_only[count - 1] == is_ring_only) {
		last->count++;
		return true;
	}
	if (auxflow_grow(&reduced->runs, &reduced->run_capacity, count + 1, sizeof(*run)) ||
	    auxflow_grow(&reduced->is_ring_only, &reduced->flag_capacity, count + 1, sizeof(bool)))
		return false;
	reduced->runs[count] = (struct auxflow_run){ run->origin, step, NULL, 1, order };
	reduced->is_ring_only[reduced->run_count++] = is_ring_only;
	return true;
}

bool reduced_flow_list_runs(struct reduced_flow *reduced, const struct auxflow_flow *flow)
{
	const struct auxflow_run *run = flow->runs;

	for (uint32_t order = 0; order < reduced->order_count; order++) {
		uint64_t eight;

		memcpy(&eight, reduced->keeps + order, sizeof(eight));
		if (!eight)
			order += sizeof(eight) - 1;
		if (!reduced->keeps[order])
			continue;
		while (run->order + run->count <= order)
			run++;
		if (!list_step(reduced, run, order))
			return false;
	}
	return true;
}

int call_stacks_follow_reduced(struct call_stacks *stacks, const struct stack_input *input,
			       struct reduced_flow *reduced, struct auxflow_error *error)
{
	struct auxflow_samples *kept = &reduced->samples;
	struct stack_input rest = { { .runs = reduced->runs, .run_count = reduced->run_count },
				    kept,
				    input->kernel_start };
	struct following following = { &reduced->depths, reduced->has_depths,
				       reduced->is_ring_only };

	kept->arena = input->samples->arena;
	if (call_stacks_follow_as(stacks, &rest, following, error))
		return -1;
	for (const struct auxflow_sample *copy = kept->items; copy < kept->items + kept->count;
	     copy++) {
		input->samples->items[copy->sink_data].extra = copy->extra;
		input->samples->items[copy->sink_data].depth = copy->depth;
	}
	return 0;
}

static int32_t true_depth(const struct reduced_flow *reduced, uint32_t relative)
{
	return reduced->depths.items[relative >> RELATIVE_DEPTH_BITS] +
	       (int32_t)(relative & ((1U << RELATIVE_DEPTH_BITS) - 1));
}

void reduced_flow_give_depths(const struct reduced_flow *reduced, struct auxflow_samples *samples)
{
	const struct auxflow_sample *end = samples->items + samples->count;

	for (struct auxflow_sample *sample = samples->items; reduced->has_depths && sample < end;
	     sample++) {
		if (sample->event == reduced->branch_event && sample->event) {
			sample->depth =
				true_depth(reduced, reduced->relative_depths[sample->order]);
		} else if (sample->sink_data) {
			sample->depth = true_depth(reduced, sample->sink_data - 1);
			sample->sink_data = 0;
		}
	}
}
