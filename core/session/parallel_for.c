/* Lends the session's workers to a plugin, for work of its own such as writing a report. */
#include "session/internal.h"

#include <stdatomic.h>
#include <stdlib.h>

struct loop {
	int (*run)(void *argument, size_t index, unsigned worker, struct auxflow_error *error);
	void *argument;
	size_t count;
	_Atomic size_t next;
};

struct loop_job {
	struct job job;
	struct loop *loop;
	size_t failed_at;
	struct auxflow_error error;
};

static void run_indices(struct job *job, unsigned worker)
{
	struct loop_job *own = (struct loop_job *)job;
	struct loop *loop = own->loop;

	for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
		if (loop->run(loop->argument, index, worker, &own->error) < 0) {
			own->failed_at = index;
			loop->next = loop->count;
		}
}

unsigned auxflow_worker_count(const struct auxflow_session *session)
{
	return pool_size(session->pool);
}

int auxflow_parallel_for(struct auxflow_session *session, size_t count,
			 int (*run)(void *argument, size_t index, unsigned worker,
				    struct auxflow_error *error),
			 void *argument, struct auxflow_error *error)
{
	struct loop loop = { run, argument, count, 0 };
	size_t job_count = lesser(count, pool_size(session->pool)), first_failure = SIZE_MAX;
	struct loop_job *jobs = calloc(job_count + 1, sizeof(*jobs));

	if (!jobs)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < job_count; i++) {
		jobs[i] = (struct loop_job){ .job = { .run = run_indices, .urgent = true },
					     .loop = &loop,
					     .failed_at = SIZE_MAX };
		pool_submit(session->pool, &jobs[i].job);
	}
	for (size_t i = job_count; i--;) {
		pool_wait(session->pool, &jobs[i].job);
		if (jobs[i].failed_at < first_failure) {
			first_failure = jobs[i].failed_at;
			*error = jobs[i].error;
		}
	}
	free(jobs);
	return first_failure == SIZE_MAX ? 0 : -1;
}
