/*
 * Spreads the counting over the workers. A worker does not know where a queue stood before its
 * batch, so it leaves the queue's first range to combine, which does.
 */
#include "counts/workers.h"
#include "util/sized.h"

#include <stdlib.h>

/* A summary is an array of these, one for each queue that has a range ending in the batch. */
struct queue_summary {
	uint32_t run, step; /* where the first one ends */
	struct position last;
};

static struct worker *add_worker(struct auxflow_counts *counts)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	pthread_mutex_lock(&counts->lock);
	if (worker && !auxflow_grow(&counts->workers, &counts->worker_capacity,
				    counts->worker_count + 1, sizeof(void *))) {
		worker->counter = counts->settings;
		counts->workers[counts->worker_count++] = worker;
	} else {
		free(worker);
		worker = NULL;
	}
	pthread_mutex_unlock(&counts->lock);
	return worker;
}

static int check_trace(const struct auxflow_setup *setup, struct auxflow_error *error)
{
	if (setup->itrace->quick)
		return auxflow_fail(error, "--itrace=q skips the branches that are to be counted");
	if (!(setup->trace->kinds & AUXFLOW_STEP_BRANCH))
		return auxflow_fail(error, "the trace holds no branches");
	return 0;
}

struct auxflow_counts *auxflow_counts_create(struct auxflow_setup *setup,
					     const struct auxflow_counts_options *options,
					     struct auxflow_error *error)
{
	struct auxflow_counts_options known;

	if (check_trace(setup, error) ||
	    sized_copy(&known, sizeof(known), options, "auxflow_counts_options", error))
		return NULL;

	struct auxflow_counts *counts = calloc(1, sizeof(*counts));

	if (counts) {
		pthread_mutex_init(&counts->lock, NULL);
		counts->session = setup->session;
		counts->settings =
			(struct counter){ setup->session, setup->itrace, .has_costs = known.costs };
		counts->positions = calloc(AUXFLOW_MAX_QUEUES, sizeof(*counts->positions));
	}
	if (!counts || !counts->positions || !(counts->in_order = add_worker(counts))) {
		auxflow_counts_destroy(counts);
		auxflow_out_of_memory(error);
		return NULL;
	}
	setup->needs->kinds |= AUXFLOW_STEP_BRANCH;
	setup->needs->counts |= known.costs;
	setup->needs->function_jumps |= known.costs;
	setup->needs->cycles |= known.costs && known.cycles;
	return counts;
}

void auxflow_counts_destroy(struct auxflow_counts *counts)
{
	if (!counts)
		return;
	counted_images_free(&counts->images);
	for (size_t i = 0; i < counts->worker_count; i++) {
		counter_free(&counts->workers[i]->counter);
		free(counts->workers[i]->summaries);
		free(counts->workers[i]);
	}
	pthread_mutex_destroy(&counts->lock);
	free(counts->workers);
	free(counts->positions);
	free(counts);
}

static struct auxflow_run part_of(const struct auxflow_run *run, uint32_t first, uint32_t count)
{
	return (struct auxflow_run){ run->origin, run->steps + first, .count = count };
}

static int summarize_run(struct worker *worker, const struct auxflow_flow *flow, uint32_t index,
			 struct auxflow_text *summary)
{
	const struct auxflow_run *run = &flow->runs[index];
	uint32_t *number = &worker->summaries[run->origin->queue], first = 0;

	if (!*number) {
		while (first < run->count && !step_ends_range(&run->steps[first]))
			first++;

		struct auxflow_run head = part_of(run, 0, first);

		if (first && counter_add(&worker->counter, &head, &(struct position){ 0 }))
			return -1;
		if (first == run->count)
			return 0;

		struct queue_summary queue = { index, first,
					       position_after(worker->counter.itrace, run->origin,
							      &run->steps[first]) };

		auxflow_text_append(summary, &queue, sizeof(queue));
		if (summary->failed)
			return -1;
		*number = (uint32_t)(summary->length / sizeof(queue));
		first++;
	}

	struct auxflow_run rest = part_of(run, first, run->count - first);

	return counter_add(&worker->counter, &rest,
			   &((struct queue_summary *)summary->data)[*number - 1].last);
}

int auxflow_counts_summarize(struct auxflow_counts *counts, void **worker,
			     const struct auxflow_flow *flow, struct auxflow_text *summary,
			     struct auxflow_error *error)
{
	struct worker *own = *worker ? *worker : add_worker(counts);
	int result = 0;

	*worker = own;
	if (own && !own->summaries)
		own->summaries = calloc(AUXFLOW_MAX_QUEUES, sizeof(*own->summaries));
	if (!own || !own->summaries)
		return auxflow_out_of_memory(error);
	for (uint32_t i = 0; !result && !counts->is_before_shard && i < flow->run_count; i++)
		result = summarize_run(own, flow, i, summary);

	const struct queue_summary *queues = (const struct queue_summary *)summary->data;

	for (size_t i = 0; i < summary->length / sizeof(*queues); i++)
		own->summaries[flow->runs[queues[i].run].origin->queue] = 0;
	return result ? auxflow_out_of_memory(error) : 0;
}

int auxflow_counts_combine(struct auxflow_counts *counts, const struct auxflow_flow *flow,
			   const struct auxflow_text *summary, struct auxflow_error *error)
{
	const struct queue_summary *queues = (const struct queue_summary *)summary->data;

	for (size_t i = 0; counts->is_before_shard && i < flow->run_count; i++)
		position_pass(counts->settings.itrace, &flow->runs[i],
			      &counts->positions[flow->runs[i].origin->queue]);
	for (size_t i = 0; i < summary->length / sizeof(*queues); i++) {
		struct auxflow_run first = part_of(&flow->runs[queues[i].run], queues[i].step, 1);
		struct position *position = &counts->positions[first.origin->queue];

		if (counter_add(&counts->in_order->counter, &first, position))
			return auxflow_out_of_memory(error);
		*position = queues[i].last;
	}
	return 0;
}

static int drain_worker(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	counter_drain(&((struct auxflow_counts *)argument)->workers[index]->counter);
	return 0;
}

const struct auxflow_counts_totals *auxflow_counts_finish(struct auxflow_counts *counts,
							  struct auxflow_error *error)
{
	struct auxflow_counts_totals *totals = &counts->totals;
	int result = 0;

	if (auxflow_parallel_for(counts->session, counts->worker_count, drain_worker, counts,
				 error))
		return NULL;
	for (size_t i = 0; !result && i < counts->worker_count; i++) {
		const struct counter *counter = &counts->workers[i]->counter;

		if (counter->has_costs)
			cost_add(&totals->cost, &counter->sums.cost);
		totals->traced_time += counter->traced_time;
		result = counted_images_add(&counts->images, &counter->sums);
	}
	if (result || counted_images_list(&counts->images)) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	totals->images = counts->images.items;
	totals->image_count = counts->images.count;
	return totals;
}

int auxflow_counts_read(struct auxflow_counts *counts, struct auxflow_error *error)
{
	return counted_images_read(&counts->images, counts->session, error);
}
