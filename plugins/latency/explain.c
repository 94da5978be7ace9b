#include "explain.h"

#include "follower.h"
#include "report.h"

#include <stdlib.h>

#define MOST_CAUSES 10
#define ENOUGH_TYPICAL_STEPS 500000
#define SLOW_CALLS_FOR_A_WORKER 4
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
	explanation->session = setup->session;
	explanation->calls = follower_calls_create(setup, inlines, error);
	explanation->profile.calls = explanation->calls;
	if (explanation->calls)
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
	auxflow_calls_destroy(explanation->calls);
	keeper_free(&explanation->keeper);
	free(explanation);
}

/* A slow call that has been followed, and is not yet compared. */
struct slow_call {
	struct profile profile;
	bool is_found;
};

/* One comparison. */
struct job {
	struct explanation *explanation;
	struct function_times *record;
	struct followed followed;
	size_t slow_count;
	const struct timed_call *typical, *typical_end;
	struct yardstick yardstick;
	struct auxflow_error *error;

	struct follower **followers; /* by worker */
	/* Each profile takes memory, so only so many slow calls are followed at a time. */
	struct slow_call *group;
	size_t group_size, group_start;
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

static int follow(const struct job *job, unsigned worker, struct profile *profile,
		  const struct timed_call *call, struct auxflow_error *error)
{
	struct follower **follower = &job->followers[worker];

	if (call->steps != STEPS_KEPT)
		return 0;
	if (!*follower && !(*follower = follower_create(&job->followed, error)))
		return -1;
	return follower_follow(*follower, profile, call, error);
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
static int follow_typical(const struct job *job, unsigned worker, struct auxflow_error *error)
{
	struct profile *profile = &job->explanation->profile;
	size_t count = 0;

	for (const struct timed_call *call = job->typical_end;
	     call-- > job->typical && profile->steps < ENOUGH_TYPICAL_STEPS;) {
		int found = follow(job, worker, profile, call, error);

		if (found < 0)
			return -1;
		if (found)
			profile_add_typical(profile, ++count);
	}
	if (!count)
		job->explanation->typical_count = 0;
	return 0;
}

static bool is_slow_call(const struct job *job, size_t rank)
{
	return is_slow(&job->yardstick, (double)call_duration(&job->record->slowest.items[rank]));
}

/* Index 0 stands for the typical calls, which are followed beside the first group. */
static int follow_one(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	const struct job *job = argument;

	if (!index)
		return !job->group_start && is_slow_call(job, 0)
			       ? follow_typical(job, worker, error)
			       : 0;

	struct slow_call *slow = &job->group[index - 1];
	size_t rank = job->group_start + index - 1;
	int found = is_slow_call(job, rank) ? follow(job, worker, &slow->profile,
						     &job->record->slowest.items[rank], error)
					    : 0;

	slow->is_found = found > 0;
	return found;
}

/* Returns false if out of memory. */
static bool add_slow(const struct job *job, size_t rank)
{
	struct explanation *explanation = job->explanation;
	const struct timed_call *call = &job->record->slowest.items[rank];
	struct slow_call *slow = &job->group[rank - job->group_start];
	bool is_compared = explanation->typical_count && is_slow_call(job, rank);

	if (is_compared ? !slow->is_found : call->steps != STEPS_KEPT) {
		explanation->left_out[call->steps]++;
		return true;
	}
	add_to_mean(&explanation->slow, &explanation->slow_count, call);
	return !is_compared || (profile_copy_latest(&explanation->profile, &slow->profile) &&
				causes_add(&explanation->causes, &explanation->profile,
					   &job->yardstick, (double)call_duration(call)));
}

/* The calls are followed on all workers, and then compared in order. */
static int compare_group(struct job *job)
{
	size_t left = job->slow_count - job->group_start;
	size_t count = left < job->group_size ? left : job->group_size;

	for (size_t i = 0; i < count; i++)
		job->group[i] = (struct slow_call){ .profile.calls = job->explanation->calls };

	int result = auxflow_parallel_for(job->explanation->session, count + 1, follow_one, job,
					  job->error);

	for (size_t i = 0; i < count; i++) {
		if (!result && !add_slow(job, job->group_start + i))
			result = auxflow_out_of_memory(job->error);
		profile_free(&job->group[i].profile);
	}
	return result;
}

static int compare_groups(struct job *job)
{
	unsigned workers = auxflow_worker_count(job->explanation->session);

	job->group_size = (size_t)SLOW_CALLS_FOR_A_WORKER * workers;
	job->group = calloc(job->group_size, sizeof(*job->group));
	job->followers = calloc(workers, sizeof(struct follower *));

	int result = job->group && job->followers ? 0 : auxflow_out_of_memory(job->error);

	for (; !result && job->group_start < job->slow_count; job->group_start += job->group_size)
		result = compare_group(job);
	for (unsigned i = 0; job->followers && i < workers; i++)
		follower_destroy(job->followers[i]);
	free(job->followers);
	free(job->group);
	return result;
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
	if (compare_groups(job))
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
			   .followed = { explanation->calls, &explanation->keeper,
					 auxflow_calls_function(measure->calls, row->function),
					 row->name },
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
