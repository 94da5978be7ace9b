/* Batches are rendered on any thread and written in order. Their number bounds the memory used. */
#include "session/internal.h"

#include <assert.h>
#include <stdlib.h>
#include <time.h>

/* With one thread a batch's text should stay in the cache. With more, a handover should be rare. */
enum {
	STEPS_ON_ONE_THREAD = 2048,
	STEPS_ON_SEVERAL = 8192,
	STEPS_ON_MANY = 4096, /* since each thread adds a batch of text to the memory */
	MANY_THREADS = 8,
	TEXT_ON_ONE_THREAD = 112 << 10,
	TEXT_ON_SEVERAL = 448 << 10,
	MOST_VOTES = 8
};

static struct batch *batch_of(const struct pipeline *pipeline, uint64_t serial)
{
	return &pipeline->batches[serial % pipeline->size];
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void write_batch(struct auxflow_session *session, struct batch *batch)
{
	const struct auxflow_sink *sink = session->sink;
	struct auxflow_error error;

	batch->write_time -= now();
	/* What came before a failure is still written, and that failure is the one to report. */
	if (batch->text.length && !batch->is_outside_shard && sink->write &&
	    sink->write(sink->self, batch->text.data, batch->text.length, &error) < 0 &&
	    !batch->failed) {
		batch->failed = true;
		batch->error = error;
	}
	batch->write_time += now();
}

int pipeline_write_early(struct auxflow_session *session, struct batch *batch)
{
	struct pipeline *pipeline = &session->pipeline;
	bool is_alone = pipeline->size == 1 || !batch->is_job;

	if (batch->text.length < (is_alone ? TEXT_ON_ONE_THREAD : TEXT_ON_SEVERAL))
		return 0;
	pthread_mutex_lock(&pipeline->lock);

	bool is_due = pipeline->written + 1 == batch->serial && !pipeline->failed;

	pthread_mutex_unlock(&pipeline->lock);
	if (!is_due)
		return 0;
	write_batch(session, batch);
	batch->text.length = 0;
	return batch->failed ? -1 : 0;
}

/* The buffer that this thread used last is the likeliest to be in its cache. */
static void take_text(struct pipeline *pipeline, struct batch *batch, unsigned worker)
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

static void give_text_back(struct pipeline *pipeline, struct batch *batch)
{
	assert(pipeline->spare_count < pipeline->size);
	batch->text.length = 0;
	pipeline->spare_texts[pipeline->spare_count++] =
		(struct spare_text){ batch->text, batch->renderer };
	batch->text = (struct auxflow_text){ 0 };
}

/* Whoever finishes the next batch to be written writes it, and any that are ready behind it. */
static void write_in_order(struct auxflow_session *session, struct batch *rendered)
{
	struct pipeline *pipeline = &session->pipeline;

	pthread_mutex_lock(&pipeline->lock);
	rendered->rendered = true;
	while (!pipeline->writing && batch_of(pipeline, pipeline->written + 1)->rendered) {
		struct batch *batch = batch_of(pipeline, pipeline->written + 1);

		if (!pipeline->failed) {
			pipeline->writing = true;
			pthread_mutex_unlock(&pipeline->lock);
			write_batch(session, batch);
			pthread_mutex_lock(&pipeline->lock);
			pipeline->writing = false;
			pipeline->failed = batch->failed;
			if (batch->failed)
				pipeline->error = batch->error;
		}
		give_text_back(pipeline, batch);
		batch->rendered = false;
		pipeline->written++;
		pthread_cond_signal(&pipeline->progress);
	}
	pthread_mutex_unlock(&pipeline->lock);
}

static void render_batch(struct job *job, unsigned worker)
{
	struct batch *batch = (struct batch *)job;
	struct auxflow_session *session = batch->session;
	struct worker_memory *memory = &session->pipeline.memories[worker];

	take_text(&session->pipeline, batch, worker);
	batch->write_time = 0;
	batch->render_time = -now();
	batch->failed = synthesize_and_render(session, batch, memory, &batch->error) < 0;
	batch->render_time += now() - batch->write_time;
	write_in_order(session, batch);
}

/* Each batch has one vote, so that a write that was held up once changes nothing. */
static void weigh_writing(struct pipeline *pipeline, const struct batch *batch)
{
	if (batch->write_time > batch->render_time)
		pipeline->write_votes += pipeline->write_votes < MOST_VOTES;
	else
		pipeline->write_votes -= pipeline->write_votes > -MOST_VOTES;
	if (batch->is_job)
		pipeline->write_time += batch->write_time;
}

/* Waits until the batch with this serial has been written, and makes it ready for use again. */
static int reclaim(struct auxflow_session *session, uint64_t serial, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	bool failed = false;

	while (pipeline->reclaimed < serial) {
		struct batch *batch = batch_of(pipeline, ++pipeline->reclaimed);

		pool_wait(session->pool, &batch->job);
		pthread_mutex_lock(&pipeline->lock);
		while (pipeline->written < batch->serial)
			pthread_cond_wait(&pipeline->progress, &pipeline->lock);
		failed = pipeline->failed;
		pthread_mutex_unlock(&pipeline->lock);
		weigh_writing(pipeline, batch);
		batch_reset(batch);
	}
	if (failed)
		*error = pipeline->error;
	session->failed_downstream |= failed;
	return failed ? -1 : 0;
}

static void open_batch(struct pipeline *pipeline, uint64_t serial)
{
	pipeline->open = batch_of(pipeline, serial);
	pipeline->open->serial = serial;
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
 * Where writing sets the pace, text that is made ahead only goes cold, and copying it then costs
 * more than making it. So this thread makes and writes it in turn, and leaves decoding to the
 * others.
 */
static int send_batch(struct auxflow_session *session, struct batch *batch,
		      struct auxflow_error *error)
{
	const struct pipeline *pipeline = &session->pipeline;
	uint64_t serial = batch->serial;

	batch->is_job = pipeline->write_votes <= 0;
	if (batch->is_job) {
		if (is_better_kept(session, batch))
			pool_run(session->pool, &batch->job);
		else
			pool_submit(session->pool, &batch->job);
		return serial < pipeline->size
			       ? 0
			       : reclaim(session, serial + 1 - pipeline->size, error);
	}
	/* A failure stays, so the second call reports it. */
	reclaim(session, serial - 1, error);
	render_batch(&batch->job, 0);
	return reclaim(session, serial, error);
}

int pipeline_close_batch(struct auxflow_session *session, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	struct batch *batch = pipeline->open;
	uint64_t serial = batch->serial;
	int result = 0;

	if (!batch->next_order)
		return 0;
	if (session->in_order || session->sink->select || session->skip)
		result = synthesize_in_order(session, batch, error);
	if (result < 0) {
		discard_open_batch(pipeline);
		session->failed_downstream = true;
		return result;
	}
	batch->is_outside_shard = session->progress.is_outside_shard;
	result = send_batch(session, batch, error);
	open_batch(pipeline, serial + 1);
	return result;
}

int session_drain(struct auxflow_session *session, struct auxflow_error *error)
{
	struct auxflow_error later;
	int result = pipeline_close_batch(session, error);

	return reclaim(session, session->pipeline.open->serial - 1, result ? &later : error) |
	       result;
}

int pipeline_create(struct auxflow_session *session, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	size_t threads = pool_size(session->pool);

	pthread_mutex_init(&pipeline->lock, NULL);
	pthread_cond_init(&pipeline->progress, NULL);
	pipeline->size = threads == 1 ? 1 : pool_backlog_limit(session->pool) - 1;
	pipeline->batch_steps = threads == 1		 ? STEPS_ON_ONE_THREAD
				: threads < MANY_THREADS ? STEPS_ON_SEVERAL
							 : STEPS_ON_MANY;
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
		pipeline->batches[i].job = (struct job){ .run = render_batch, .urgent = true };
		pipeline->batches[i].session = session;
		pipeline->batches[i].step_limit = pipeline->batch_steps;
	}
	open_batch(pipeline, 1);
	return 0;
}

void pipeline_destroy(struct auxflow_session *session)
{
	struct pipeline *pipeline = &session->pipeline;

	for (size_t i = 0; pipeline->batches && i < pipeline->size; i++)
		pool_withdraw(session->pool, &pipeline->batches[i].job);
	for (size_t i = 0; pipeline->batches && i < pipeline->size; i++)
		batch_free(&pipeline->batches[i]);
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
	pthread_cond_destroy(&pipeline->progress);
	pthread_mutex_destroy(&pipeline->lock);
}
