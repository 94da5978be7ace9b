/*
 * What any decoder of AUX data needs: a queue for each trace buffer, the thread that each queue
 * belongs to at each moment, perf's order among the queues, and decoding ahead on other cores.
 *
 * A decoder plugin describes its format in a struct auxflow_aux_decoder, and uses the auxtrace as
 * its "self". The functions that take that "self" are the plugin's ops, and run on the session's
 * thread. The auxtrace owns the queues and the decoder's state for each of them.
 */
#ifndef AUXFLOW_AUXTRACE_H
#define AUXFLOW_AUXTRACE_H

#include <auxflow/damage.h>
#include <auxflow/plugin.h>

/* The records that say which thread runs on a CPU, numbered as in perf's AUXTRACE_INFO for PT. */
enum auxflow_switch_source {
	AUXFLOW_SWITCHES_NONE,
	AUXFLOW_SWITCHES_TRACEPOINT,
	AUXFLOW_SWITCHES_PER_TASK,
	AUXFLOW_SWITCHES_CPU_WIDE,
};

/* One call of a decoder's decode op. Only the library makes these. */
struct auxflow_decoding {
	uint64_t trace_nr;     /* changes after each gap between the queue's buffers */
	uint64_t kernel_start; /* the lowest kernel address */
	unsigned worker;       /* 0 is the session's thread */
};

/* A place in a queue's trace, with the time there in the ticks of the trace's clock. */
struct auxflow_trace_point {
	uint64_t offset, time;
};

/* A place where decoding can start without knowing the past, such as Intel PT's PSB packet. */
struct auxflow_sync_point {
	struct auxflow_trace_point start;
	/* By this point, a start there has caught up with a decoder that knew the past. */
	struct auxflow_trace_point join;
};

/* What a buffer adds to the one before it, which snapshots and AUX-area samples partly repeat. */
struct auxflow_overlap {
	size_t repeated; /* bytes at its start */
	bool continues;	 /* the rest follows without a gap */
};

/*
 * These are for a state that owns memory, or that can differ without any effect on the output. Give
 * all of them or none, in which case a state is copied and compared as bytes. Only copy and free
 * may run on a worker.
 */
struct auxflow_state_ops {
	/* Returns false if out of memory. @copy is zeroes or an earlier copy. */
	bool (*copy)(void *copy, const void *state);
	void (*free)(void *state);
	/* Lets a chunk's zeroed first state take guesses from the state that its queue has now. */
	void (*guess)(void *first, const void *queue_state);
	/* Says whether a chunk can follow @queue_state. If so, it may adjust the chunk's steps. */
	bool (*join)(void *self, void *queue_state, const void *at_join, const void *at_end,
		     struct auxflow_step *steps, size_t step_count);
	/* Carries over what the chunk could not know, as @at_end becomes the state of the queue. */
	void (*conclude)(void *self, void *at_end, const void *queue_state, size_t step_count);
};

/* Only decode is required. */
struct auxflow_aux_decoder {
	size_t size;
	void *self;
	size_t state_size; /* of what it carries along each queue, which starts as zeroes */

	enum auxflow_switch_source switches;
	const struct auxflow_event *switch_event; /* sched:sched_switch, for the tracepoint */
	bool snapshots, aux_samples;
	/* The trace has no times, so each buffer is due when the sideband reaches its reference. */
	bool orders_whole_buffers;
	bool steps_each_instruction;
	uint32_t lost_data_code; /* of the trace error for a truncated AUX record */

	/*
	 * Makes steps until auxflow_decoding_read() returns 0. It returns 0, or -1 if out of
	 * memory. With find_sync_point it runs on several threads at once, and may see the same
	 * bytes twice.
	 */
	int (*decode)(void *self, void *state, struct auxflow_decoding *decoding);
	/* Fills in the message for the error's code, or returns false to leave the error out. */
	bool (*describe_error)(void *self, struct auxflow_trace_error *trace_error);
	/* @earlier is the last buffer that added anything. It returns 0, or -1 if out of memory. */
	int (*find_overlap)(void *self, const struct auxflow_aux_data *earlier,
			    const struct auxflow_aux_data *next, struct auxflow_overlap *overlap);

	/*
	 * Lets workers decode chunks ahead. It finds the first sync point in @data, with offsets
	 * that count from the first of its bytes. Those lie data->offset bytes into the new part of
	 * their buffer. @earlier_time is that of the sync point before, or 0.
	 */
	bool (*find_sync_point)(void *self, const struct auxflow_aux_data *data,
				uint64_t earlier_time, struct auxflow_sync_point *found);
	/* Asked once the needs are final: whether a start at a sync point can ever catch up. */
	bool (*allows_chunks)(void *self);
	const struct auxflow_state_ops *state_ops;

	/* Hears of each record, once the trace before it has been decoded. */
	void (*process_event)(void *self, const struct auxflow_record *record);
	int (*flush)(void *self, struct auxflow_error *error);
	void (*destroy)(void *self);
};

struct auxflow_auxtrace;

/*
 * For a decoder's create op, after it has filled in setup->trace. It copies @decoder. If it fails,
 * it has called the decoder's destroy op and returns NULL.
 */
AUXFLOW_API struct auxflow_auxtrace *
auxflow_auxtrace_create(const struct auxflow_setup *setup,
			const struct auxflow_aux_decoder *decoder, struct auxflow_error *error);

/* A decoder plugin puts these five in its descriptor, as the ops of the same names. */
AUXFLOW_API int auxflow_auxtrace_queue_data(void *auxtrace, const struct auxflow_aux_data *data,
					    struct auxflow_error *error);
AUXFLOW_API int auxflow_auxtrace_process_event(void *auxtrace, const struct auxflow_record *record,
					       struct auxflow_error *error);
AUXFLOW_API int auxflow_auxtrace_context_switch(void *auxtrace, const struct auxflow_switch *change,
						struct auxflow_error *error);
AUXFLOW_API int auxflow_auxtrace_flush(void *auxtrace, struct auxflow_error *error);
AUXFLOW_API void auxflow_auxtrace_destroy(void *auxtrace);

/*
 * These four are for the decode op, on whichever thread runs it.
 *
 * This one copies the next @size bytes of the queue, or fewer where a buffer ends, and returns
 * their number. After 0 the decode op must return. After any other read it may add one error and
 * then one step, since the queue may have to yield to another before the next.
 */
AUXFLOW_API size_t auxflow_decoding_read(struct auxflow_decoding *decoding, void *bytes,
					 size_t size);
/* Returns the address space of the kernel or of the queue's thread, or NULL if it is not known. */
AUXFLOW_API const struct auxflow_space *auxflow_decoding_space(struct auxflow_decoding *decoding,
							       uint64_t address);
/* The step's time is in ticks, and its edge is from auxflow_intern_edge(). */
AUXFLOW_API void auxflow_decoding_add_step(struct auxflow_decoding *decoding,
					   const struct auxflow_step *step);
AUXFLOW_API void auxflow_decoding_add_error(struct auxflow_decoding *decoding, uint32_t code,
					    enum auxflow_cause cause, uint64_t address);

#endif
