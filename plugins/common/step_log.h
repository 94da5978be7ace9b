/*
 * Keeps copies of a thread's steps after their batch is gone, in about four bytes each, for a
 * report that learns only later which of them it wants to look at.
 *
 * A log is plain bytes in a struct auxflow_text. It consists of sections that each stand alone, so
 * logs can be joined, and cut where a section begins. That is at a multiple of 8 bytes.
 */
#ifndef COMMON_STEP_LOG_H
#define COMMON_STEP_LOG_H

#include <auxflow/calls.h>

enum {
	STEP_LOG_SLOT_BITS = 13,
	STEP_LOG_SLOTS = 1 << STEP_LOG_SLOT_BITS,
};

/* Tells threads apart as <auxflow/calls.h> does, but lasts across an exec. */
uint64_t thread_key(const struct auxflow_thread *thread);
uint64_t thread_key_of_context(const struct auxflow_context *context);

/* It is large, and can serve one section after another. */
struct step_writer {
	struct auxflow_text *log;
	const struct auxflow_origin *origin;
	uint64_t time;
	uint32_t slots;
	uint64_t edge_ids[STEP_LOG_SLOTS]; /* of those that the section has copies of */
};

/* Begins a section of about so many @steps, all of one batch. A failure shows in @log. */
void step_writer_begin(struct step_writer *writer, struct auxflow_text *log, size_t steps);
/* Adds the steps of @run from @first to before @end. Their cycles and details are not kept. */
void step_writer_add(struct step_writer *writer, const struct auxflow_run *run, uint32_t first,
		     uint32_t end);

/* Has a struct auxflow_calls follow logs from no known stack. */
struct replay {
	struct auxflow_calls *calls;
	uint64_t since; /* it begins one step before the first of this time or later */
	size_t skip;	/* and without this many */
	bool *done; /* the take op may set it to end early; once it is set, moves mean nothing */

	/* The last step that was left out for its time. */
	struct auxflow_step earlier;
	struct auxflow_origin origin;
};

int replay_follow(struct replay *replay, const struct auxflow_text *log,
		  struct auxflow_error *error);
/* Sets *@done, and readies the stacks for another replay. */
int replay_finish(const struct replay *replay, struct auxflow_error *error);

#endif
