#include "explain.h"

#include "report.h"

#include <stdlib.h>

#define MOST_CAUSES 10
#define ENOUGH_TYPICAL_STEPS 500000
#define LEAST_OF_LARGEST 0.01
/* Each time may be wrong by a tick, so a difference of two is the least that means anything. */
#define LEAST_IN_TICKS 2
/*
 * The slowest of a million calls lies five or six standard deviations above the median by chance.
 * One deviation is the way from the median to this quantile, which outliers do not move.
 */
#define NOISE_IN_DEVIATIONS 8
#define DEVIATION_PER_MILLE 841
#define NOISE_IN_TICKS 6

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
	const struct timed_call *typical, *typical_end;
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

static void add_to_mean(double *mean, size_t *count, const struct timed_call *call)
{
	*mean += ((double)call_duration(call) - *mean) / (double)++*count;
}

/* Typical calls are the middle quarter of a random sample. */
static void choose_typical(struct job *job, double tick)
{
	struct explanation *explanation = job->explanation;
	size_t slow = sort_sample(job), count = job->record->sample.count - slow;
	const struct timed_call *calls = job->record->sample.items + slow;

	job->typical = calls + count * 3 / 8;
	job->typical_end = calls + count - count * 3 / 8;
	for (const struct timed_call *call = job->typical; call < job->typical_end; call++)
		if (call->steps == STEPS_KEPT)
			add_to_mean(&explanation->typical, &explanation->typical_count, call);

	uint64_t deviation = histogram_quantile(&job->record->durations, DEVIATION_PER_MILLE) -
			     histogram_quantile(&job->record->durations, 500);
	double spread = NOISE_IN_DEVIATIONS * (double)deviation, ticks = NOISE_IN_TICKS * tick;

	/* However much calls vary, one that takes twice as long as is typical is slow. */
	spread = spread < explanation->typical ? spread : explanation->typical;
	job->yardstick = (struct yardstick){ explanation->typical, LEAST_IN_TICKS * tick,
					     spread > ticks ? spread : ticks };
}

/* Long calls even out within themselves, so fewer of them will do. The shortest come first. */
static int follow_typical(const struct job *job)
{
	struct profile *profile = &job->explanation->profile;
	size_t count = 0;

	for (const struct timed_call *call = job->typical_end;
	     call-- > job->typical && profile->steps < ENOUGH_TYPICAL_STEPS;) {
		int found = follow(job, call);

		if (found < 0)
			return -1;
		if (found)
			profile_add_typical(profile, ++count);
	}
	if (!count)
		job->explanation->typical_count = 0;
	return 0;
}

static int follow_slow(const struct job *job)
{
	struct explanation *explanation = job->explanation;

	for (size_t i = 0; i < job->slow_count; i++) {
		const struct timed_call *call = &job->record->slowest.items[i];
		double duration = (double)call_duration(call);
		bool is_followed = explanation->typical_count && is_slow(&job->yardstick, duration);
		int found = is_followed ? follow(job, call) : call->steps == STEPS_KEPT;

		if (found < 0)
			return -1;
		if (!found) {
			explanation->left_out[call->steps]++;
			continue;
		}
		add_to_mean(&explanation->slow, &explanation->slow_count, call);
		if (is_followed && !causes_add(&explanation->causes, &explanation->profile,
					       &job->yardstick, duration))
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
	choose_typical(job, (double)tick);
	if ((is_slow(&job->yardstick, (double)call_duration(job->record->slowest.items)) &&
	     follow_typical(job)) ||
	    follow_slow(job))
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
