/*
 * For hosts. A session reads one source, runs the plugins, and hands the samples to one sink.
 *
 * The host owns the session, the source and the sink, and destroys the session first. The thread
 * that calls auxflow_session_run() is called the session's thread, and only it may call these
 * functions during the run. The session starts and ends its own workers.
 */
#ifndef AUXFLOW_SESSION_H
#define AUXFLOW_SESSION_H

#include <auxflow/flow.h>
#include <auxflow/util.h>

struct auxflow_session;
struct auxflow_module;

enum auxflow_period_unit {
	AUXFLOW_PERIOD_INSTRUCTIONS,
	AUXFLOW_PERIOD_TICKS,
	AUXFLOW_PERIOD_NANOSECONDS,
};

/* The bit for a letter that follows + or - in --itrace, as in "e-o" or "d+a". */
#define AUXFLOW_LETTER(letter) (1U << ((letter) - 'a'))

/* In perf time, both ends included. Zero is an open end. */
struct auxflow_time_range {
	uint64_t start, end;
};

/* The meaning of --itrace, with perf's defaults already filled in. */
struct auxflow_itrace {
	size_t size;
	bool instructions, cycles;	/* i, y */
	bool branches, calls, returns;	/* b, c, r; the last two imply the first */
	bool transactions, ptwrites;	/* x, w */
	bool power, pebs, interrupts;	/* p, o, I */
	bool errors, log;		/* e, d */
	bool callchain, last_branches;	/* g, l */
	bool add_callchain;		/* G */
	bool add_last_branches;		/* L */
	bool timeless, approximate_ipc; /* Z, A */
	bool mispredict_all;		/* perf's intel-pt.mispred-all setting */
	uint32_t quick;			/* the number of q */
	enum auxflow_period_unit period_unit;
	uint64_t period;
	uint32_t callchain_size, last_branches_size;
	uint64_t skip;
	uint32_t error_minus, log_plus, log_minus; /* AUXFLOW_LETTER() bits */
	uint32_t max_loops;			   /* perf's intel-pt.max-loops setting, or 0 */
	const struct auxflow_time_range *ranges;   /* ascending */
	size_t range_count;
	const bool *cpus; /* AUXFLOW_MAX_CPUS entries, or NULL for all */
};

/* A context switch record, host or guest. */
struct auxflow_switch {
	uint64_t time;
	int32_t cpu, pid, tid, machine_pid, vcpu;
	int32_t other_pid, other_tid; /* the next task if @out, else the previous; -1 if unknown */
	bool out, preempted, cpu_wide, in_guest;
	/* For a plugin: the thread's name then, which lives as long as the session; or NULL. */
	const char *comm;
	uint64_t reserved[1];
};

/* Says whether @record is a context switch, which is then put in @change. */
AUXFLOW_API bool auxflow_record_is_switch(const struct auxflow_record *record,
					  struct auxflow_switch *change);

/*
 * Where samples end up. Any op may be NULL. Unless their comments say otherwise, they are called on
 * the thread that runs the session. An op that returns -1 has filled in @error, and ends the run.
 */
struct auxflow_sink {
	size_t size;
	void *self;
	bool wants_ipc;	       /* fill in ipc_instructions and ipc_cycles */
	bool wants_call_depth; /* fill in depth */

	/* An event was added to the recording's list. No batch is in flight during the call. */
	int (*add_event)(void *self, const struct auxflow_event *event,
			 struct auxflow_error *error);

	/*
	 * Called twice for each record, once the trace has been decoded up to its time: before the
	 * machines follow it, and after, with @applied set. It may post the record. No batch is in
	 * flight for a record that can change an event: ATTR, TRACING_DATA, EVENT_UPDATE, FEATURE.
	 */
	int (*record)(void *self, struct auxflow_session *session,
		      const struct auxflow_record *record, bool applied,
		      struct auxflow_error *error);

	/*
	 * Sees every batch in order, and may drop or change samples. It keeps the synthesizers on
	 * one thread, so set it only for work that depends on earlier samples.
	 */
	int (*select)(void *self, struct auxflow_samples *samples, struct auxflow_error *error);

	/*
	 * Turns a batch into bytes, on any thread. *@worker belongs to that thread, and starts as
	 * NULL.
	 */
	int (*render)(void *self, void **worker, const struct auxflow_samples *samples,
		      struct auxflow_text *out, struct auxflow_error *error);
	void (*free_worker)(void *self, void *worker);

	/* Takes the rendered bytes in order, on any thread but on one at a time. */
	int (*write)(void *self, const char *bytes, size_t size, struct auxflow_error *error);

	bool wants_unread_marks; /* set AUXFLOW_BRANCH_*_UNREAD in synthesized branch stacks */

	/*
	 * This replaces render where the only samples would be those of auxflow_setup's
	 * @every_branch. It makes the bytes that render would make of them.
	 */
	int (*render_branches)(void *self, void **worker, const struct auxflow_event *event,
			       const struct auxflow_flow *flow, struct auxflow_text *out,
			       struct auxflow_error *error);

	/*
	 * A sink with select may offer the same in two parts, which leave the synthesizers on all
	 * cores. prepare runs on any thread, with render's *@worker. select_prepared then sees
	 * every batch in order and one at a time, but on any thread. A batch gets either both, or
	 * select.
	 */
	int (*prepare)(void *self, void **worker, struct auxflow_samples *samples,
		       struct auxflow_error *error);
	int (*select_prepared)(void *self, struct auxflow_samples *samples,
			       struct auxflow_error *error);
};

/* The host's answers to auxflow_wants_context() and auxflow_wants_edge(), on any thread. */
struct auxflow_filter {
	size_t size;
	const void *self;
	bool (*context)(const void *self, const struct auxflow_context *context);
	bool (*edge)(const void *self, const struct auxflow_context *context,
		     const struct auxflow_edge *edge);
};

struct auxflow_session_options {
	size_t size;
	struct auxflow_source *source; /* stays the caller's */
	const struct auxflow_sink *sink;
	const struct auxflow_image_options *images;
	const struct auxflow_itrace *itrace; /* NULL leaves the AUX data undecoded */

	/* Plugins to load besides the built-in ones, each as for auxflow_module_open(). */
	const char *const *plugins;
	size_t plugin_count;

	/* None of these changes the output. */
	uint32_t jobs;	     /* 0 for all CPUs that the process may use */
	uint32_t chunk_size; /* bytes of trace in a worker's chunk; 0 to let it choose */
	bool reference;	     /* use the plain, slow walk */

	uint32_t shard, shard_count; /* render only this part, from 1; 0 for everything */

	/* Called now and then with the bytes of trace decoded so far, and in all (0 if unknown). */
	void (*progress)(void *argument, uint64_t done, uint64_t total);
	void *progress_argument;

	struct auxflow_module *command; /* a synthesizer to run in place of the built-in ones */
	const struct auxflow_filter *filter; /* NULL lets everything pass */
	/* For a command that compares: the session that has run it on the first recording. */
	struct auxflow_session *earlier;
};

/* All that @options points to must outlive the session. The sink may change its ops as it runs. */
AUXFLOW_API struct auxflow_session *
auxflow_session_create(const struct auxflow_session_options *options, struct auxflow_error *error);

/* Reads the source to its end. If that fails, what was read before is still decoded and written. */
AUXFLOW_API int auxflow_session_run(struct auxflow_session *session, struct auxflow_error *error);

/* Returns what the plugins gave to auxflow_set_exit_status(), or 0. */
AUXFLOW_API int auxflow_session_exit_status(const struct auxflow_session *session);

AUXFLOW_API void auxflow_session_destroy(struct auxflow_session *session);

AUXFLOW_API struct auxflow_machines *auxflow_session_machines(struct auxflow_session *session);
AUXFLOW_API struct auxflow_source *auxflow_session_source(struct auxflow_session *session);

/*
 * Puts a copy of the record next in the output, from a sink's record op. It returns 0, or -1 if out
 * of memory.
 */
AUXFLOW_API int auxflow_session_post(struct auxflow_session *session,
				     const struct auxflow_record *record,
				     const struct auxflow_context *context);

#endif
