/* Collects how each thread's trace ends: its last steps, and the frames that it was still in. */
#ifndef TAIL_ENDINGS_H
#define TAIL_ENDINGS_H

#include "../common/step_log.h"

/* A crash is in user space, however long the kernel then takes to end the thread. */
enum level {
	LEVEL_USER,   /* steps that start or end there */
	LEVEL_KERNEL, /* the steps after the last of those */
	LEVELS
};

/* At least the last steps that were asked for, if there were so many. */
struct last_steps {
	struct auxflow_text log;
	struct auxflow_text sections; /* struct section, as endings.c has it */
	size_t count;
	/* Where the last one left off. */
	struct auxflow_context context;
	uint64_t address, time;
};

struct final_frame {
	uint32_t function, depth;
	uint64_t called_from; /* or 0 */
};

struct ending {
	uint64_t key;
	struct auxflow_thread thread; /* zeroes until its trace has ended */
	struct last_steps steps[LEVELS];
	struct final_frame *frames; /* innermost first */
	size_t frame_count;
	/* The last error, if no step followed it. Its batch is 0 otherwise. */
	struct auxflow_trace_error error;
	uint64_t error_batch, error_order;
};

struct endings {
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	size_t most_steps;
	uint64_t batch;
	struct auxflow_table by_key;
	struct auxflow_arena arena;
};

/* On any worker: appends the last steps of each thread in @flow. Returns false if out of memory. */
bool endings_summarize(const struct endings *endings, struct step_writer *writer,
		       const struct auxflow_flow *flow, struct auxflow_text *summary);
/* Takes that off the end of @summary again. */
bool endings_combine(struct endings *endings, const struct auxflow_flow *flow,
		     struct auxflow_text *summary);

/* Ops for <auxflow/calls.h>. */
int endings_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error);
void endings_free_thread(void *data);

void endings_free(struct endings *endings);

#endif
