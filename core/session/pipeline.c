/* Sends batches through their stages, and takes them back. Their number bounds the memory used. */
#include "callstack/perf/stacks.h"
#include "session/internal.h"

#include <assert.h>
#include <stdlib.h>

/* With one thread a batch's text should stay in the cache. With more, a handover should be rare. */
enum {
	STEPS_ON_ONE_THREAD = 2048,
	STEPS_ON_SEVERAL = 8192,
	STEPS_ON_MANY = 4096, /* since each thread adds a batch of text to the memory */
	STEPS_WITH_LITTLE_TEXT = 32768,
	LONG_PERIOD = 1000,
	LITTLE_TEXT_PER_STEP = 16,
	MANY_THREADS = 8,
	TEXT_ON_ONE_THREAD = 112 << 10,
	TEXT_ON_SEVERAL = 448 << 10,
	MOST_VOTES = 8
};

/* No built-in synthesizers make more samples of one step, all together. */
#define MOST_SAMPLES_OF_STEP 32

/* Whether the session's thread takes the batch through all its stages, with no other in flight. */
static bool is_alone(const struct pipeline *pipeline, const struct batch *batch)
{
	return pipeline->size == 1 || !batch->is_job;
}

void pipeline_write_text(struct auxflow_session *session, struct batch *batch)
{
	const struct auxflow_sink *sink = session->sink;
	struct auxflow_error error;

	batch->written += batch->text.length;
	batch->write_time -= monotonic_nanoseconds();
	/* What came before a failure is still written, and that failure is the one to report. */
	if (batch->text.length && !batch->is_outside_shard && sink->write &&
	    sink->write(sink->self, batch->text.data, batch->text.length, &error) < 0 &&
	    !batch->failed) {
		batch->failed = true;
		batch->error = error;
	}
	batch->write_time += monotonic_nanoseconds();
}

int pipeline_write_early(struct auxflow_session *session, struct batch *batch)
{
	struct pipeline *pipeline = &session->pipeline;
	const struct turns *turns = &pipeline->turns[STAGE_WRITE];

	if (batch->text.length < (is_alone(pipeline, batch) ? TEXT_ON_ONE_THREAD : TEXT_ON_SEVERAL))
		return 0;
	pthread_mutex_lock(&pipeline->lock);

	bool is_due = turns->done + 1 == batch->serial && !turns->has_failed;

	pthread_mutex_unlock(&pipeline->lock);
	if (!is_due)
		return 0;
	pipeline_write_text(session, batch);
	batch->text.length = 0;
	return batch->failed ? -1 : 0;
}

/* The buffer that this thread used last is the likeliest to be in its cache. */
void pipeline_take_text(struct pipeline *pipeline, struct batch *batch, unsigned worker)
{
	struct spare_text *spares = pipeline->spare_texts;

	batch->renderer = worker;
	pthread_mutex_lock(&pipeline->lock);
	if (pipeline->spare_count) {
		size_t last = --pipeline->spare_count, taken = last;

		while (taken && spares[taken].worker != worker)
			taken--;
		batch->text = spares[taken].text;
		memmove(spares + taken, spares + taken + 1, (last - taken) * sizeof(*spares));
	}
	pthread_mutex_unlock(&pipeline->lock);
}

void pipeline_give_text_back(struct pipeline *pipeline, struct batch *batch)
{
	assert(pipeline->spare_count < pipeline->size);
	batch->text.length = 0;
	pipeline->spare_texts[pipeline->spare_count++] =
		(struct spare_text){ batch->text, batch->renderer };
	batch->text = (struct auxflow_text){ 0 };
}

/* Each batch has one vote, so that a write that was held up once changes nothing. */
static void weigh_writing(struct pipeline *pipeline, const struct batch *batch)
{
	if (batch->write_time > batch->render_time)
		pipeline->write_votes += pipeline->write_votes < MOST_VOTES;
	else
		pipeline->write_votes -= pipeline->write_votes > -MOST_VOTES;
	if (batch->is_job)
		pipeline->ordered_seconds +=
			(double)batch->write_time / 1e9 + batch->ordered_seconds;
}

static void retire_batch(struct auxflow_session *session, struct batch *batch)
{
	struct pipeline *pipeline = &session->pipeline;

	if (batch->failed && !pipeline->failed) {
		pipeline->failed = true;
		pipeline->error = batch->error;
	}
	if (batch->is_skipped) {
		assert(batch->skipped <= (uint64_t)batch->next_order * MOST_SAMPLES_OF_STEP);
		pipeline->most_skipped -= (uint64_t)batch->next_order * MOST_SAMPLES_OF_STEP;
		session->skip -= batch->skipped;
	}
	pipeline->has_little_text =
		batch->written <= (size_t)batch->next_order * LITTLE_TEXT_PER_STEP;
	weigh_writing(pipeline, batch);
	batch_reset(batch);
}

/* Waits until the batch with this serial has been written, and makes it ready for use again. */
static int reclaim(struct auxflow_session *session, uint64_t serial, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	bool is_needed = pipeline->reclaimed < serial;

	while (pipeline->reclaimed < serial) {
		struct batch *batch = pipeline_batch(pipeline, ++pipeline->reclaimed);

		pool_wait(session->pool, &batch->job);
		retire_batch(session, batch);
	}
	if (!is_needed || !pipeline->failed)
		return 0;
	*error = pipeline->error;
	session->failed_downstream = true;
	return -1;
}

/*
 * Reports, and stacks that are seldom sampled, spend about as long in turn on a batch of any size.
 * The period limits how much text a batch can make once a filter stops hiding it.
 */
static bool gains_from_large_batches(const struct auxflow_session *session)
{
	const struct auxflow_itrace *itrace = &session->itrace;

	if (session->options.command)
		return session->summarizes;
	return session->stacks && !itrace->branches && itrace->period >= LONG_PERIOD &&
	       session->pipeline.has_little_text;
}

static uint32_t steps_of_batch(const struct auxflow_session *session)
{
	size_t threads = pool_size(session->pool);

	if (threads == 1)
		return STEPS_ON_ONE_THREAD;
	if (gains_from_large_batches(session) && !session->in_order)
		return STEPS_WITH_LITTLE_TEXT;
	return threads < MANY_THREADS ? STEPS_ON_SEVERAL : STEPS_ON_MANY;
}

static void open_batch(struct auxflow_session *session, uint64_t serial)
{
	struct pipeline *pipeline = &session->pipeline;

	pipeline->open = pipeline_batch(pipeline, serial);
	pipeline->open->serial = serial;
	pipeline->open->step_limit = steps_of_batch(session);
}

static void discard_open_batch(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->open;

	for (size_t i = 0; i < batch->hold_count; i++)
		batch->holds[i]->last_batch = 0;
	batch_reset(batch);
}

/*
 * Samples that this thread has just made are in its cache, so it renders them too unless the others
 * are running out of work. Nor is a thread woken for a batch that has nothing to show.
 */
static bool is_better_kept(struct auxflow_session *session, const struct batch *batch)
{
	return batch->synthesized && (!batch->samples.count || pool_has_backlog(session->pool));
}

/*
 * The batch after @sent needs a place. Any that are over go as well, since the step buffers that
 * they hold would otherwise be replaced by fresh memory.
 */
static uint64_t last_to_reclaim(struct auxflow_session *session, uint64_t sent)
{
	struct pipeline *pipeline = &session->pipeline;
	uint64_t last = pipeline->reclaimed + (sent - pipeline->reclaimed == pipeline->size);

	while (last < sent && pool_has_run(session->pool, &pipeline_batch(pipeline, last + 1)->job))
		last++;
	return last;
}

static int send_batch(struct auxflow_session *session, struct batch *batch,
		      struct auxflow_error *error)
{
	if (!batch->is_job) {
		stages_run(&batch->job, 0);
		return reclaim(session, batch->serial, error);
	}
	if (is_better_kept(session, batch))
		pool_run(session->pool, &batch->job);
	else
		pool_submit(session->pool, &batch->job);
	return reclaim(session, last_to_reclaim(session, batch->serial), error);
}

/* Whether --itrace=s is sure to last beyond the batch, whatever those in flight turn out to have.
 */
static bool is_wholly_skipped(const struct auxflow_session *session, const struct batch *batch)
{
	return !session->module_count &&
	       session->skip > session->pipeline.most_skipped +
				       (uint64_t)batch->next_order * MOST_SAMPLES_OF_STEP;
}

static bool needs_session_thread(const struct auxflow_session *session, const struct batch *batch)
{
	const struct auxflow_sink *sink = session->sink;
	bool alone = is_alone(&session->pipeline, batch);

	return session->in_order || (sink->select && (alone || !SINK_HAS(sink, prepare))) ||
	       (session->stacks && alone) ||
	       (session->skip && (alone || !is_wholly_skipped(session, batch)));
}

static unsigned stages_in_parallel(const struct auxflow_session *session)
{
	unsigned stages = 0;

	if (session->summarizes)
		stages |= STAGE_BIT(STAGE_SUMMARIZE) | STAGE_BIT(STAGE_COMBINE);
	if (session->stacks)
		stages |= STAGE_BIT(STAGE_FOLLOW_STACKS) | STAGE_BIT(STAGE_PREPARE);
	if (session->sink->select)
		stages |= STAGE_BIT(STAGE_PREPARE) | STAGE_BIT(STAGE_SELECT);
	if (stages & STAGE_BIT(STAGE_PREPARE) || session->formats || session->skip)
		stages |= STAGE_BIT(STAGE_SYNTHESIZE);
	return stages;
}

/* What workers could do instead counts against writing, or the choice would confirm itself. */
static int synthesize_here(struct auxflow_session *session, struct batch *batch,
			   struct auxflow_error *error)
{
	if (batch->is_job || session->in_order)
		return synthesize_in_order(session, batch, error);
	batch->render_time -= monotonic_nanoseconds();

	int result = synthesize_in_order(session, batch, error);

	batch->render_time += monotonic_nanoseconds();
	return result;
}

/*
 * Where writing sets the pace, text that is made ahead only goes cold, and copying it then costs
 * more than making it. So this thread makes and writes it in turn, and leaves decoding to the
 * others.
 */
static int choose_stages(struct auxflow_session *session, struct batch *batch,
			 struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;

	batch->is_job = pipeline->write_votes <= 0;

	bool is_kept = needs_session_thread(session, batch);

	batch->in_order = is_kept || is_alone(pipeline, batch);
	batch->is_skipped = session->skip && !is_kept;
	batch->stages = (is_kept ? 0 : stages_in_parallel(session)) | STAGE_BIT(STAGE_RENDER) |
			STAGE_BIT(STAGE_WRITE);
	/* Batches in flight all have the same stages, so that none is missing from a turn. */
	if (batch->stages != pipeline->last_stages || !batch->is_job ||
	    (session->stacks && call_stacks_need_cleanup(session->stacks))) {
		if (reclaim(session, batch->serial - 1, error))
			return -1;
		for (size_t i = 0; i < STAGE_COUNT; i++)
			pipeline->turns[i].done = batch->serial - 1;
		if (session->stacks)
			call_stacks_clean_up(session->stacks);
	}
	pipeline->last_stages = batch->stages;
	if (batch->is_skipped)
		pipeline->most_skipped += (uint64_t)batch->next_order * MOST_SAMPLES_OF_STEP;
	return is_kept ? synthesize_here(session, batch, error) : 0;
}

int pipeline_close_batch(struct auxflow_session *session, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	struct batch *batch = pipeline->open;
	uint64_t serial = batch->serial;

	if (!batch->next_order && !batch->notice_count)
		return 0;
	batch->is_outside_shard = session->progress.is_outside_shard;
	if (session->stacks)
		batch->kernel_start =
			auxflow_machine_kernel_start(auxflow_machines_host(session->machines));
	if (choose_stages(session, batch, error)) {
		discard_open_batch(pipeline);
		session->failed_downstream = true;
		return -1;
	}

	int result = send_batch(session, batch, error);

	open_batch(session, serial + 1);
	return result;
}

int session_drain(struct auxflow_session *session, struct auxflow_error *error)
{
	struct auxflow_error later;
	int result = pipeline_close_batch(session, error);

	return reclaim(session, session->pipeline.open->serial - 1, result ? &later : error) |
	       result;
}

void pipeline_size_batches(struct auxflow_session *session)
{
	session->pipeline.open->step_limit = steps_of_batch(session);
}

int pipeline_create(struct auxflow_session *session, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	size_t threads = pool_size(session->pool);

	pthread_mutex_init(&pipeline->lock, NULL);
	pipeline->size = threads == 1 ? 1 : pool_backlog_limit(session->pool) - 1;
	pipeline->memories = aligned_alloc(_Alignof(struct worker_memory),
					   threads * sizeof(*pipeline->memories));
	if (!pipeline->memories)
		return auxflow_out_of_memory(error);
	memset(pipeline->memories, 0, threads * sizeof(*pipeline->memories));
	pipeline->batches = calloc(pipeline->size, sizeof(*pipeline->batches));
	pipeline->spare_texts = calloc(pipeline->size, sizeof(*pipeline->spare_texts));
	if (!pipeline->batches || !pipeline->spare_texts)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < pipeline->size; i++) {
		pipeline->batches[i].job = (struct job){ .run = stages_run, .urgent = true };
		pipeline->batches[i].session = session;
	}
	open_batch(session, 1);
	return 0;
}

void pipeline_destroy(struct auxflow_session *session)
{
	struct pipeline *pipeline = &session->pipeline;

	for (size_t i = 0; pipeline->batches && i < pipeline->size; i++)
		pool_withdraw(session->pool, &pipeline->batches[i].job);
	summaries_free(session);
	for (size_t i = 0; pipeline->batches && i < pipeline->size; i++) {
		reduced_flow_destroy(pipeline->batches[i].reduced);
		batch_free(&pipeline->batches[i]);
	}
	for (size_t i = 0; pipeline->memories && i < pool_size(session->pool); i++) {
		struct worker_memory *memory = &pipeline->memories[i];

		if (memory->sink_worker && session->sink->free_worker)
			session->sink->free_worker(session->sink->self, memory->sink_worker);
		free(memory->samples.items);
		free(memory->more.items);
	}
	while (pipeline->spare_count)
		auxflow_text_free(&pipeline->spare_texts[--pipeline->spare_count].text);
	free(pipeline->spare_texts);
	free(pipeline->batches);
	free(pipeline->memories);
	pthread_mutex_destroy(&pipeline->lock);
}
