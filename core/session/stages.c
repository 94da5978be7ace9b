/*
 * Takes a batch through its stages. Those that need the order take the batches in turn. A batch
 * that comes too early does not hold up its thread: it waits here, and the thread that ends the
 * turn before it takes its turn as well, and then hands it back to the pool.
 */
#include "session/internal.h"

static bool is_ordered(enum stage stage)
{
	return stage % 2;
}

static int run_stage(struct batch *batch, enum stage stage, unsigned worker)
{
	struct auxflow_session *session = batch->session;
	struct worker_memory *memory = &session->pipeline.memories[worker];

	switch (stage) {
	case STAGE_SUMMARIZE:
		return summaries_make(session, batch, worker, &batch->error);
	case STAGE_COMBINE:
		return summaries_combine(session, batch, &batch->error);
	case STAGE_SYNTHESIZE:
		return synthesize_ahead(session, batch, memory, &batch->error);
	case STAGE_FOLLOW_STACKS:
		return follow_reduced_flow(session, batch, &batch->error);
	case STAGE_PREPARE:
		return prepare_samples(session, batch, memory, &batch->error);
	case STAGE_SELECT:
		return session->sink->select_prepared(session->sink->self, &batch->samples,
						      &batch->error);
	case STAGE_RENDER:
		return synthesize_and_render(session, batch, memory, &batch->error);
	default:
		return summaries_write(session, batch, &batch->error);
	}
}

static void run_in_parallel(struct batch *batch, enum stage stage, unsigned worker)
{
	int64_t written = batch->write_time;

	batch->render_time -= monotonic_nanoseconds();
	if (stage == STAGE_RENDER)
		pipeline_take_text(&batch->session->pipeline, batch, worker);
	batch->failed = batch->failed || run_stage(batch, stage, worker) < 0;
	batch->render_time += monotonic_nanoseconds() - (batch->write_time - written);
}

/* What comes after a failure is passed over. The earlier batch is the one that reports it. */
static void run_in_order(struct batch *batch, enum stage stage, struct turns *turns,
			 unsigned worker)
{
	bool is_timed = batch->session->stats.is_wanted && batch->is_job;
	double start = is_timed ? thread_cpu_seconds() : 0;

	batch->failed = batch->failed || turns->has_failed || run_stage(batch, stage, worker) < 0;
	if (is_timed)
		batch->ordered_seconds += thread_cpu_seconds() - start;
	if (stage == STAGE_WRITE && !turns->has_failed)
		pipeline_write_text(batch->session, batch);
	turns->has_failed = batch->failed;
}

/* Returns the next batch if it is waiting for this turn. The lock is held. */
static struct batch *end_turn(struct pipeline *pipeline, struct batch *batch, enum stage stage)
{
	struct batch *next = pipeline_batch(pipeline, batch->serial + 1);

	pipeline->turns[stage].done++;
	batch->stages &= ~STAGE_BIT(stage);
	if (stage == STAGE_WRITE)
		pipeline_give_text_back(pipeline, batch);
	if (next->awaited != STAGE_BIT(stage))
		return NULL;
	next->awaited = 0;
	return next;
}

/* Returns false if the batch has been left to wait. */
static bool take_turn(struct batch *own, enum stage stage, unsigned worker)
{
	struct auxflow_session *session = own->session;
	struct pipeline *pipeline = &session->pipeline;
	struct turns *turns = &pipeline->turns[stage];

	pthread_mutex_lock(&pipeline->lock);

	bool is_due = turns->done + 1 == own->serial;

	if (!is_due) {
		own->awaited = STAGE_BIT(stage);
		pool_pause(session->pool, &own->job);
	}
	for (struct batch *batch = is_due ? own : NULL, *next; batch; batch = next) {
		pthread_mutex_unlock(&pipeline->lock);
		run_in_order(batch, stage, turns, worker);
		pthread_mutex_lock(&pipeline->lock);
		next = end_turn(pipeline, batch, stage);
		if (batch != own)
			pool_resume(session->pool, &batch->job, batch->stages != 0);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return is_due;
}

void stages_run(struct job *job, unsigned worker)
{
	struct batch *batch = (struct batch *)job;

	if (!batch->failed && batch_finish_runs(batch))
		batch->failed = auxflow_out_of_memory(&batch->error);
	while (batch->stages) {
		enum stage stage = (enum stage)__builtin_ctz(batch->stages);

		if (!is_ordered(stage)) {
			run_in_parallel(batch, stage, worker);
			batch->stages &= ~STAGE_BIT(stage);
		} else if (!take_turn(batch, stage, worker)) {
			return;
		}
	}
}
