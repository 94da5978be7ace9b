#include "loss.h"

#include <auxflow/damage.h>
#include <inttypes.h>
#include <stdlib.h>

/* perf's numbers for the errors of Intel PT. */
#define OVERFLOW_CODE 7
#define LOST_CODE 8

struct gap_queue {
	uint64_t time;	     /* of its last step; 0 if it has had none */
	uint64_t error_time; /* in a gap, that of its error; otherwise 0 */
	const struct auxflow_run
		*run; /* a later one of this batch, which the rest lacks; or NULL */
	struct auxflow_context context; /* of its last step */
};

/* Reading each run's last step would take longer than all the rest. */
static void catch_up(struct gaps *gaps)
{
	for (size_t i = 0; i < gaps->queue_count; i++) {
		struct gap_queue *queue = &gaps->queues[i];

		if (!queue->run)
			continue;
		queue->time = queue->run->steps[queue->run->count - 1].time;
		queue->context = queue->run->origin->context;
		queue->run = NULL;
	}
}

/* The kernel reports lost data, and names a CPU and a thread but no queue. */
static struct gap_queue *queue_of(const struct gaps *gaps, const struct auxflow_trace_error *error)
{
	if (error->code == OVERFLOW_CODE && error->queue < gaps->queue_count)
		return &gaps->queues[error->queue];
	for (size_t i = 0; error->code == LOST_CODE && i < gaps->queue_count; i++) {
		const struct auxflow_context *context = &gaps->queues[i].context;

		if (gaps->queues[i].time &&
		    (context->cpu >= 0 ? context->cpu == error->cpu : context->tid == error->tid))
			return &gaps->queues[i];
	}
	return NULL;
}

/* The trace of any other CPU is not decoded, so its gaps are neither seen nor missed. */
static bool is_on_wanted_cpu(const struct gaps *gaps, const struct auxflow_trace_error *error)
{
	const bool *cpus = gaps->itrace->cpus;

	return !cpus || error->cpu < 0 || (error->cpu < AUXFLOW_MAX_CPUS && cpus[error->cpu]);
}

static void follow_notice(struct gaps *gaps, const struct auxflow_notice *notice)
{
	if (!notice->error ||
	    (notice->error->code != OVERFLOW_CODE && notice->error->code != LOST_CODE))
		return;
	catch_up(gaps);

	struct gap_queue *queue = queue_of(gaps, notice->error);

	if (!queue || !queue->time) {
		gaps->placed += !is_on_wanted_cpu(gaps, notice->error);
		return;
	}
	gaps->placed++;
	if (!queue->error_time)
		queue->error_time = notice->error->time ? notice->error->time : queue->time;
}

/* On average, half a tick of the clock was still traced at either end. */
static void end_gap(struct gaps *gaps, struct gap_queue *queue, uint64_t time)
{
	if (time - queue->time > gaps->resolution &&
	    auxflow_wants_time(gaps->itrace, queue->time) &&
	    auxflow_wants_context(gaps->session, &queue->context))
		gaps->time += time - queue->time - gaps->resolution;
	queue->error_time = 0;
}

/* The first steps after an overflow may still have the time from before it. */
static void follow_run(struct gaps *gaps, const struct auxflow_run *run)
{
	struct gap_queue *queue = &gaps->queues[run->origin->queue];

	for (uint32_t i = 0; queue->error_time && i < run->count; i++) {
		uint64_t time = run->steps[i].time;

		if (time > queue->time && time >= queue->error_time)
			end_gap(gaps, queue, time);
		queue->time = time;
		queue->context = run->origin->context;
	}
	queue->run = run;
}

int gaps_follow(struct gaps *gaps, const struct auxflow_flow *flow)
{
	size_t notice = 0;

	if (auxflow_grow(&gaps->queues, &gaps->queue_capacity, flow->queue_count,
			 sizeof(*gaps->queues)))
		return -1;
	while (gaps->queue_count < flow->queue_count)
		gaps->queues[gaps->queue_count++] = (struct gap_queue){ 0 };
	for (size_t i = 0; i < flow->run_count; i++) {
		const struct auxflow_run *run = &flow->runs[i];

		while (notice < flow->notice_count && flow->notices[notice].order <= run->order)
			follow_notice(gaps, &flow->notices[notice++]);
		if (run->count)
			follow_run(gaps, run);
	}
	while (notice < flow->notice_count)
		follow_notice(gaps, &flow->notices[notice++]);
	catch_up(gaps);
	return 0;
}

static void archive_gaps(void *self, struct auxflow_archive *archive)
{
	struct gaps *gaps = self;

	gaps->queue_count = auxflow_archive_array(archive, &gaps->queues, &gaps->queue_capacity,
						  gaps->queue_count, sizeof(*gaps->queues));
	for (struct gap_queue *queue = gaps->queues; queue < gaps->queues + gaps->queue_count;
	     queue++) {
		AUXFLOW_ARCHIVE(archive, queue->time);
		AUXFLOW_ARCHIVE(archive, queue->error_time);
		auxflow_archive_context(archive, &queue->context);
	}
	AUXFLOW_ARCHIVE(archive, gaps->time);
	AUXFLOW_ARCHIVE(archive, gaps->placed);
}

/* The sums run on through the checkpoints, so the last shard has those of the whole trace. */
static void end_part(void *self, struct auxflow_archive *part, bool is_last)
{
	archive_gaps(self, part);
}

static bool add_part(void *self, struct auxflow_archive *part)
{
	archive_gaps(self, part);
	return false;
}

int gaps_join_shards(struct gaps *gaps, struct auxflow_error *error)
{
	const struct auxflow_shard_ops ops = { sizeof(ops), gaps,     archive_gaps,
					       NULL,	    end_part, add_part };

	return auxflow_shards_join(gaps->session, &ops, error);
}

void gaps_free(struct gaps *gaps)
{
	free(gaps->queues);
}

/* A gap after which a queue has no trace lasts as long as any other queue goes on. */
static bool end_last_gaps(struct gaps *gaps)
{
	uint64_t end = 0;
	bool is_known = true;

	for (size_t i = 0; i < gaps->queue_count; i++)
		if (gaps->queues[i].time > end)
			end = gaps->queues[i].time;
	for (size_t i = 0; i < gaps->queue_count; i++) {
		if (!gaps->queues[i].error_time)
			continue;
		is_known &= end > gaps->queues[i].time;
		end_gap(gaps, &gaps->queues[i], end);
	}
	return is_known;
}

struct loss loss_estimate(struct gaps *gaps, uint64_t traced_time)
{
	const struct auxflow_error_count *errors;
	double skipped = auxflow_session_skipped_share(gaps->session), kept = 1 - skipped;
	struct loss loss = { .is_known = end_last_gaps(gaps) && skipped >= 0 };
	uint64_t of_gaps = 0;

	for (size_t i = 0; (errors = auxflow_session_error_count(gaps->session, i)); i++) {
		loss.errors += errors->count;
		loss.is_known &= errors->cause != AUXFLOW_CAUSE_STORED;
		if (errors->cause == AUXFLOW_CAUSE_OVERFLOW || errors->cause == AUXFLOW_CAUSE_LOST)
			of_gaps += errors->count;
		loss.is_bound |= errors->cause == AUXFLOW_CAUSE_LOST;
	}
	/* A few gaps at the very start of a queue change little. */
	loss.is_known &= 2 * gaps->placed >= of_gaps;
	if (gaps->time)
		kept *= (double)traced_time / (double)(traced_time + gaps->time);
	loss.share = 1 - kept;
	return loss;
}

void loss_describe(struct auxflow_text *text, const struct loss *loss)
{
	auxflow_text_printf(text, "the trace has %" PRIu64 " error%s, so the counts lack ",
			    loss->errors, loss->errors == 1 ? "" : "s");
	if (!loss->is_known)
		auxflow_text_string(text, "a share of the run that cannot be estimated");
	else if (loss->share < 0.0001)
		auxflow_text_string(text, "less than 0.01% of the run");
	else
		auxflow_text_printf(text, "%sabout %.2f%% of the run",
				    loss->is_bound ? "at most " : "", 100 * loss->share);
}
