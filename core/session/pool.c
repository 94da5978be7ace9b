#include "session/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* Nothing recurses deeply, and many small stacks fit where address space is limited. */
#define STACK_SIZE (2 << 20)

#define READING_TRIALS 16
#define MOST_SPARE_JOBS 6

struct worker {
	struct pool *pool;
	pthread_t thread;
	unsigned number;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t work, progress;
	struct job *queues[2]; /* ordinary, then urgent */
	unsigned size, started;
	bool launched, closing, timed;
	double helping_seconds;
	double reading_seconds; /* what timing itself costs outside the span that it measures */
	struct worker workers[];
};

double thread_cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t monotonic_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void queue_first(struct pool *pool, struct job *job)
{
	job->next = pool->queues[job->urgent];
	job->state = JOB_QUEUED;
	pool->queues[job->urgent] = job;
}

static void unlink_job(struct pool *pool, struct job *job)
{
	struct job **link = &pool->queues[job->urgent];

	while (*link != job)
		link = &(*link)->next;
	*link = job->next;
}

/* The lock is held on entry and on return, but not meanwhile. */
static void run_job(struct pool *pool, struct job *job, unsigned worker)
{
	if (job->state == JOB_QUEUED)
		unlink_job(pool, job);
	job->state = JOB_RUNNING;
	pthread_mutex_unlock(&pool->lock);
	job->run(job, worker);
	pthread_mutex_lock(&pool->lock);
	if (job->state == JOB_RESUMED)
		queue_first(pool, job);
	else
		job->state = job->state == JOB_PAUSING ? JOB_PAUSED : JOB_IDLE;
	if (worker)
		pthread_cond_signal(&pool->progress);
}

static struct job *next_job(const struct pool *pool)
{
	return pool->queues[true] ? pool->queues[true] : pool->queues[false];
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (next_job(pool))
			run_job(pool, next_job(pool), worker->number);
		else
			pthread_cond_wait(&pool->work, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static void launch(struct pool *pool)
{
	pthread_attr_t attributes;

	pool->launched = true;
	if (pthread_attr_init(&attributes))
		return;
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	while (pool->started + 1 < pool->size) {
		struct worker *worker = &pool->workers[pool->started];

		*worker = (struct worker){ .pool = pool, .number = pool->started + 1 };
		if (pthread_create(&worker->thread, &attributes, work, worker))
			break;
		pool->started++;
	}
	pthread_attr_destroy(&attributes);
}

struct pool *pool_create(unsigned size)
{
	struct pool *pool = calloc(1, sizeof(*pool) + size * sizeof(*pool->workers));

	if (!pool)
		return NULL;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->work, NULL);
	pthread_cond_init(&pool->progress, NULL);
	pool->size = size;
	return pool;
}

void pool_destroy(struct pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->work);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < pool->started; i++)
		pthread_join(pool->workers[i].thread, NULL);
	pthread_cond_destroy(&pool->work);
	pthread_cond_destroy(&pool->progress);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned pool_size(const struct pool *pool)
{
	return pool->size;
}

/* A few threads need a spare job each. Among many, the spare ones are shared. */
size_t pool_backlog_limit(const struct pool *pool)
{
	return pool->size + (pool->size < MOST_SPARE_JOBS ? pool->size : MOST_SPARE_JOBS) + 2;
}

void pool_submit(struct pool *pool, struct job *job)
{
	if (!pool->launched)
		launch(pool);
	pthread_mutex_lock(&pool->lock);

	struct job **link = &pool->queues[job->urgent];

	while (*link)
		link = &(*link)->next;
	*link = job;
	job->next = NULL;
	job->state = JOB_QUEUED;

	/* Waking a worker is slow, and ordinary jobs are submitted well before they are needed. */
	bool wakes = job->urgent || pool->queues[false] != job;

	pthread_mutex_unlock(&pool->lock);
	if (wakes)
		pthread_cond_signal(&pool->work);
}

void pool_pause(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	job->state = JOB_PAUSING;
	pthread_mutex_unlock(&pool->lock);
}

void pool_resume(struct pool *pool, struct job *job, bool again)
{
	pthread_mutex_lock(&pool->lock);
	if (job->state == JOB_PAUSING)
		job->state = again ? JOB_RESUMED : JOB_RUNNING;
	else if (again)
		queue_first(pool, job);
	else
		job->state = JOB_IDLE;
	pthread_mutex_unlock(&pool->lock);
	if (again)
		pthread_cond_signal(&pool->work);
	pthread_cond_signal(&pool->progress);
}

bool pool_has_backlog(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);

	const struct job *first = pool->queues[false];
	bool waiting = pool->queues[true] || (first && first->next);

	pthread_mutex_unlock(&pool->lock);
	return waiting;
}

static void add_helping_time(struct pool *pool, double start)
{
	pool->helping_seconds += thread_cpu_seconds() - start + pool->reading_seconds;
}

void pool_run(struct pool *pool, struct job *job)
{
	double start = pool->timed ? thread_cpu_seconds() : 0;

	pthread_mutex_lock(&pool->lock);
	run_job(pool, job, 0);
	pthread_mutex_unlock(&pool->lock);
	if (pool->timed)
		add_helping_time(pool, start);
}

bool pool_has_run(struct pool *pool, const struct job *job)
{
	pthread_mutex_lock(&pool->lock);

	bool has_run = job->state == JOB_IDLE;

	pthread_mutex_unlock(&pool->lock);
	return has_run;
}

void pool_wait(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);

	bool timed = pool->timed && job->state != JOB_IDLE;
	double start = timed ? thread_cpu_seconds() : 0;

	while (job->state != JOB_IDLE) {
		struct job *help = job->state == JOB_QUEUED ? job : next_job(pool);

		if (help)
			run_job(pool, help, 0);
		else
			pthread_cond_wait(&pool->progress, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	if (timed)
		add_helping_time(pool, start);
}

void pool_withdraw(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (job->state != JOB_IDLE && job->state != JOB_QUEUED && job->state != JOB_PAUSED)
		pthread_cond_wait(&pool->progress, &pool->lock);
	if (job->state == JOB_QUEUED)
		unlink_job(pool, job);
	job->state = JOB_IDLE;
	pthread_mutex_unlock(&pool->lock);
}

void pool_time_jobs(struct pool *pool, bool enabled)
{
	pool->timed = enabled;
	for (int i = 0; enabled && i < READING_TRIALS; i++) {
		double start = thread_cpu_seconds(), seconds = thread_cpu_seconds() - start;

		if (!i || seconds < pool->reading_seconds)
			pool->reading_seconds = seconds;
	}
}

double pool_helping_seconds(const struct pool *pool)
{
	return pool->helping_seconds;
}
