#include "explain.h"

#include "report.h"

#include <stdlib.h>

#define MOST_CAUSES 10
#define LEAST_OF_LARGEST 0.01
/* Each time may be wrong by a tick, so a difference of two is the least that means anything. */
#define LEAST_IN_TICKS 2
/* Noise is six standard deviations, each estimated as three quarters of the interquartile range. */
#define NOISE_IN_TICKS 6
#define NOISE_IN_RANGES 4.5

struct explanation *explanation_create(struct auxflow_setup *setup, bool inlines,
				       struct auxflow_error *error)
{
	struct explanation *explanation = calloc(1, sizeof(*explanation));

	if (!explanation) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	explanation->traces_kernel = setup->trace->traces_kernel;
	setup->wants_switches = true;
	if (!profile_init(&explanation->profile, setup, &explanation->keeper, inlines, error))
		return explanation;
	explanation_destroy(explanation);
	return NULL;
}

void explanation_destroy(struct explanation *explanation)
{
	if (!explanation)
		return;
	causes_free(&explanation->causes);
	profile_free(&explanation->profile);
	keeper_free(&explanation->keeper);
	free(explanation);
}

/* One comparison. */
struct job {
	struct explanation *explanation;
	struct function_times *record;
	const struct auxflow_function *function;
	const char *name;
	size_t slow_count;
	struct yardstick yardstick;
	struct auxflow_error *error;
};

/* Sorts the sample as the slowest calls are, and returns how many of it are among those. */
static size_t sort_sample(const struct job *job)
{
	struct selection *sample = &job->record->sample;
	const struct timed_call *last_slow = &job->record->slowest.items[job->slow_count - 1];
	size_t slow = 0;

	for (size_t i = 0; i < sample->count; i++)
		sample->items[i].merit = call_duration(&sample->items[i]);
	qsort(sample->items, sample->count, sizeof(*sample->items), most_merit_first);
	while (slow < sample->count && most_merit_first(&sample->items[slow], last_slow) <= 0)
		slow++;
	return slow;
}

static int follow(const struct job *job, const struct timed_call *call)
{
	if (call->steps != STEPS_KEPT)
		return 0;
	return profile_call(&job->explanation->profile, call, job->function, job->name, job->error);
}

/* Typical calls are the middle quarter of a random sample. */
static int follow_typical(struct job *job, double tick)
{
	struct explanation *explanation = job->explanation;
	size_t slow = sort_sample(job), count = job->record->sample.count - slow;
	const struct timed_call *calls = job->record->sample.items + slow;

	for (size_t i = count * 3 / 8; i < count - count * 3 / 8; i++) {
		int found = follow(job, &calls[i]);

		if (found < 0)
			return -1;
		if (!found)
			continue;
		profile_add_typical(&explanation->profile, ++explanation->typical_count);
		explanation->typical += ((double)call_duration(&calls[i]) - explanation->typical) /
					(double)explanation->typical_count;
	}

	uint64_t range = count ? calls[count / 4].merit - calls[count * 3 / 4].merit : 0;
	double spread = NOISE_IN_RANGES * (double)range, ticks = NOISE_IN_TICKS * tick;

	/* However much calls vary, one that takes twice as long as is typical is slow. */
	spread = spread < explanation->typical ? spread : explanation->typical;
	job->yardstick = (struct yardstick){ explanation->typical, LEAST_IN_TICKS * tick,
					     spread > ticks ? spread : ticks };
	return 0;
}

static int follow_slow(const struct job *job)
{
	struct explanation *explanation = job->explanation;

	for (size_t i = 0; i < job->slow_count; i++) {
		const struct timed_call *call = &job->record->slowest.items[i];
		double duration = (double)call_duration(call);
		int found = follow(job, call);

		if (found < 0)
			return -1;
		if (!found) {
			explanation->left_out[call->steps]++;
			continue;
		}
		explanation->slow +=
			(duration - explanation->slow) / (double)++explanation->slow_count;
		if (explanation->typical_count &&
		    !causes_add(&explanation->causes, &explanation->profile, &job->yardstick,
				duration))
			return auxflow_out_of_memory(job->error);
	}
	return 0;
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	if (a->extra != b->extra)
		return a->extra > b->extra ? -1 : 1;
	return a->kind != b->kind ? (a->kind > b->kind) - (a->kind < b->kind)
				  : (a->turning.offset > b->turning.offset) -
					    (a->turning.offset < b->turning.offset);
}

static enum verdict judge(const struct job *job, double tick)
{
	const struct explanation *explanation = job->explanation;
	double slowest = (double)call_duration(job->record->slowest.items);

	if (!explanation->slow_count || !explanation->typical_count)
		return VERDICT_NOT_KEPT;
	if (explanation->causes.count)
		return VERDICT_EXPLAINED;
	/* Where the clock is fine enough to show a doubling, no difference is an answer. */
	return slowest - explanation->typical <= job->yardstick.noise &&
			       explanation->typical < COARSE_TICKS * tick
		       ? VERDICT_COARSE_CLOCK
		       : VERDICT_NO_CAUSE;
}

static int compare(struct job *job, uint64_t tick)
{
	struct causes *causes = &job->explanation->causes;
	uint64_t half = job->record->durations.count / 2;

	job->slow_count = job->record->slowest.count < half ? job->record->slowest.count : half;
	if (follow_typical(job, (double)tick) || follow_slow(job))
		return -1;
	if (causes->count)
		qsort(causes->items, causes->count, sizeof(*causes->items), largest_first);
	causes->count = causes->count < MOST_CAUSES ? causes->count : MOST_CAUSES;
	while (causes->count &&
	       causes->items[causes->count - 1].extra < LEAST_OF_LARGEST * causes->items->extra)
		causes->count--;
	job->explanation->verdict = judge(job, (double)tick);
	return 0;
}

int explain(struct explanation *explanation, struct measure *measure, const struct report *report,
	    struct auxflow_error *error)
{
	const struct row *row = report->rows;

	for (size_t i = 0; report->slowest_count && i < report->row_count + report->rows_left_out;
	     i++)
		row = report->rows[i].label == report->slowest[0].label ? &report->rows[i] : row;

	struct job job = { .explanation = explanation,
			   .record = measure->records[row->function],
			   .function = auxflow_calls_function(measure->calls, row->function),
			   .name = row->name,
			   .error = error };

	explanation->label = row->label;
	explanation->record = job.record;
	if (!report->has_clock)
		explanation->verdict = VERDICT_NO_CLOCK;
	else if (row->timed < FEWEST_TO_COMPARE)
		explanation->verdict = VERDICT_TOO_FEW_CALLS;
	else if (!report->totals.resolution)
		explanation->verdict = VERDICT_COARSE_CLOCK;
	else
		return compare(&job, report->totals.resolution);
	return 0;
}
