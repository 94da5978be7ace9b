/*
 * Worker threads. The session's own thread is worker 0: whenever it has to wait for a job it runs
 * one, so a pool of one thread is simply a sequential program.
 */
#ifndef SESSION_POOL_H
#define SESSION_POOL_H

#include <auxflow/base.h>

struct job {
	void (*run)(struct job *job, unsigned worker);
	bool urgent; /* it frees memory or feeds the output, so it goes before the others */
	/* The pool's. */
	enum {
		JOB_IDLE,
		JOB_QUEUED,
		JOB_RUNNING,
		JOB_PAUSING, /* it is still running, but will not be over when it returns */
		JOB_RESUMED, /* and is to run again */
		JOB_PAUSED,
	} state;
	struct job *next;
};

struct pool;

/* Threads start with the first job. If one cannot, the others do its share. */
struct pool *pool_create(unsigned size);
/* All jobs must have been waited for or withdrawn. */
void pool_destroy(struct pool *pool);
unsigned pool_size(const struct pool *pool);
/* How many jobs of one kind should be in flight at most. Each holds memory. */
size_t pool_backlog_limit(const struct pool *pool);

void pool_submit(struct pool *pool, struct job *job);
bool pool_has_run(struct pool *pool, const struct job *job);
/* Returns once @job has run. */
void pool_wait(struct pool *pool, struct job *job);
/* Returns once @job has run or never will. */
void pool_withdraw(struct pool *pool, struct job *job);

/* A running job calls this, and then returns. It has not "run" until it has been resumed. */
void pool_pause(struct pool *pool, struct job *job);
/* Any thread may resume a job, and have it run @again, before all others. */
void pool_resume(struct pool *pool, struct job *job, bool again);

/* Whether the workers have been woken and have more to do. */
bool pool_has_backlog(struct pool *pool);
/* Runs a job that has not been submitted, on the thread that owns the pool. */
void pool_run(struct pool *pool, struct job *job);

/* With @enabled, the pool adds up the CPU time spent in pool_wait() and pool_run(). */
void pool_time_jobs(struct pool *pool, bool enabled);
double pool_helping_seconds(const struct pool *pool);
double thread_cpu_seconds(void);
int64_t monotonic_nanoseconds(void);

#endif
