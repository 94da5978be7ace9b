/*
 * The plugin interface, and the one header that a synthesizer needs. A plugin is a shared object
 * that links libauxflow and exports auxflow_plugin_entry(). A decoder turns AUX data into flow, and
 * a synthesizer turns flow into samples or a report. Documentation/plugin-tutorial.md writes both.
 *
 * A plugin owns its "self", and only borrows what an op is given. Its ops run on the session's
 * thread, and so must its calls of these functions, unless their comments say otherwise. The
 * auxflow_sample functions belong to whichever thread is running the synthesize op.
 */
#ifndef AUXFLOW_PLUGIN_H
#define AUXFLOW_PLUGIN_H

#include <auxflow/session.h>

/*
 * It rises with each release that adds to the interface. A host accepts its own version and the
 * earlier ones of the same soname.
 */
#define AUXFLOW_PLUGIN_VERSION 2

/* How TSC ticks become perf time. */
struct auxflow_clock {
	uint64_t zero;
	uint32_t multiplier;
	uint16_t shift;
};

/* What the decoder knows about the trace. It fills this in before any synthesizer is created. */
struct auxflow_trace {
	/* The recorded event, which synthesized events take after. NULL if there is none. */
	const struct auxflow_event *event;
	uint32_t aux_type;
	uint32_t kinds; /* the kinds of step that it can hold */
	bool timeless, per_cpu, traces_kernel;
	struct auxflow_clock clock;
	uint32_t base_ratio;	/* the highest frequency without turbo, in bus clocks */
	uint32_t khz_per_ratio; /* the bus clock */
	uint32_t resolution;	/* nanoseconds from one timing packet to the next; 0 if not known */
	const void *settings; /* what else it knows, in a form that goes with @aux_type; or NULL */
	uint64_t reserved[3];
};

/* What the synthesizers want. A decoder may deliver more, so they still check each step. */
struct auxflow_needs {
	uint32_t kinds;	       /* steps of these kinds */
	uint32_t branch_flags; /* and the branches that have one of these flags */
	/*
	 * Instructions and cycles on every step. Without it only instruction steps count
	 * instructions, since the one before: see auxflow_step_period(). A plugin that asks for
	 * this runs in order, unless it has the combine op.
	 */
	bool counts;
	bool cycles; /* with @counts: cycles are really used, which can cost parallelism */
	bool stacks; /* set by the host: the flow feeds its call stacks */
	/*
	 * Also the jumps from one function to another. With @counts, a step of no kind and no
	 * address then holds what ran before an error or before the data ended.
	 */
	bool function_jumps;
	bool inlined_jumps; /* with that: also all jumps in a function that has inlined code */
};

enum auxflow_option_type {
	AUXFLOW_OPTION_FLAG,	 /* "key", "key=yes" or "key=no"; its number is 1 or 0 */
	AUXFLOW_OPTION_TEXT,	 /* anything */
	AUXFLOW_OPTION_NUMBER,	 /* decimal, or hexadecimal after 0x */
	AUXFLOW_OPTION_DURATION, /* such as 1.5ms; its number is nanoseconds */
	AUXFLOW_OPTION_CHOICE, /* one of the words "a|b|c" in value_name; its number is the index */
};

/* Users write "--plugin NAME,key=value", or "--key value" after a subcommand. */
struct auxflow_option {
	const char *key;
	enum auxflow_option_type type;
	char letter;		/* a subcommand's short form, or 0 */
	const char *value_name; /* for the help, such as "FILE" */
	const char *fallback;	/* the value if none is given, or NULL */
	const char *help;
};

/* The checked value of an option. With neither a value nor a fallback it is all zeroes. */
struct auxflow_setting {
	const char *text;
	uint64_t number;
	bool given;
};

/* What create() is given. It is valid during that call only, but what it points to stays. */
struct auxflow_setup {
	size_t size;
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	const struct auxflow_record *info; /* AUXTRACE_INFO; valid during the call only */
	struct auxflow_trace *trace;
	struct auxflow_needs *needs; /* synthesizers add to it; it is final at the first record */
	bool wants_ipc;

	/* Set by a synthesizer. */
	bool any_worker;       /* synthesize may run on several threads at once, in any order */
	uint64_t record_types; /* a bit for each kernel record type that process_event wants */

	const struct auxflow_setting *settings; /* one for each of the plugin's options, in order */

	/* A command sets this if it needs each thread's order, but not perf's order of CPUs. */
	bool rough_order;

	/*
	 * Set by a synthesizer that does nothing but auxflow_samples_add() with this event, for
	 * each step that is a branch. A host can then make do without calling it.
	 */
	const struct auxflow_event *every_branch;

	/* Set by a synthesizer with the combine op, to find these among the flow's notices. */
	bool wants_switches, wants_errors, wants_exits;

	/* Given to a command that compares, for its second recording: its "self" for the first. */
	void *earlier;
};

/*
 * Any op may be NULL. Unless any_worker or their comments say otherwise, all are called on one
 * thread, in output order. An op that returns -1 has filled in @error, and ends the run.
 */
struct auxflow_plugin {
	uint32_t size;	  /* sizeof(struct auxflow_plugin) */
	uint32_t version; /* AUXFLOW_PLUGIN_VERSION */
	const char *name;
	const char *summary;
	uint32_t aux_type; /* a decoder's AUXTRACE_INFO type; 0 for a synthesizer */
	int32_t rank;	   /* of the samples made from one step, lower ranks come first */

	/* Returns 1, 0 if the plugin has nothing to do in this session, or -1. */
	int (*create)(struct auxflow_setup *setup, void **self, struct auxflow_error *error);

	/* A decoder's input. @data is borrowed, but its bytes stay until they are released. */
	int (*queue_data)(void *self, const struct auxflow_aux_data *data,
			  struct auxflow_error *error);

	/* A kernel record, before the machines follow it. A decoder catches up to its time. */
	int (*process_event)(void *self, const struct auxflow_record *record,
			     struct auxflow_error *error);

	/* Follows process_event for each switch, host or guest, in or out. */
	int (*context_switch)(void *self, const struct auxflow_switch *change,
			      struct auxflow_error *error);

	int (*auxtrace_error)(void *self, const struct auxflow_trace_error *trace_error,
			      struct auxflow_error *error);

	/* Adds samples to @out, in the order of their steps. */
	int (*synthesize)(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
			  struct auxflow_error *error);

	/*
	 * The recording or the shard has ended. A decoder decodes the rest, unless
	 * auxflow_advance() has stopped it; synthesizers follow when it has.
	 */
	int (*flush)(void *self, struct auxflow_error *error);

	void (*destroy)(void *self);

	const struct auxflow_option *options;
	size_t option_count;

	/*
	 * Makes "auxflow NAME" a subcommand, which runs this synthesizer in place of the built-in
	 * ones and prints nothing itself. The value is its --itrace letters: "e" for errors alone.
	 */
	const char *command_itrace;

	/*
	 * Unless this is 0, the host owns "self": create() finds so many zeroed bytes in *@self.
	 * The host then calls destroy() whatever create() returned, and frees them afterwards.
	 */
	size_t state_size;

	/*
	 * With these a synthesizer that has state runs on all cores. For each batch, summarize runs
	 * on any worker, and appends to the empty @summary what the batch does to the state. It
	 * must not read the state. combine then applies that, in output order and one batch at a
	 * time, but on any thread. It may leave in @summary the state at the batch's start, from
	 * which synthesize goes on, on any worker and perhaps in several consecutive calls.
	 *
	 * Where batches end depends on the number of jobs. The machines have moved on meanwhile, so
	 * these ops use only what the flow points to. The plugin gets notices instead of calls of
	 * process_event, context_switch and auxtrace_error. If it sets any_worker, it needs these
	 * ops only when the steps have counts. *@worker belongs to the thread, and starts as NULL.
	 */
	int (*summarize)(void *self, void **worker, const struct auxflow_flow *flow,
			 struct auxflow_text *summary, struct auxflow_error *error);
	int (*combine)(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		       struct auxflow_error *error);
	/*
	 * For a report that formats its text in synthesize, which is then called just once for each
	 * batch. This follows it, in output order, but may overlap with a later batch's combine.
	 */
	int (*write)(void *self, struct auxflow_text *summary, struct auxflow_error *error);
	void (*free_worker)(void *self, void *worker); /* before destroy */

	/*
	 * Makes the subcommand "auxflow NAME OLD NEW". Each recording has a session, one after the
	 * other, and the first is destroyed last.
	 */
	bool compares;
	bool shows_all_code; /* the subcommand refuses --dsos and --symbols */
};

/* Returns a descriptor that lives as long as the plugin, or NULL if the host is too old. */
AUXFLOW_API const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version);

/* In C, defines that function from the descriptor's other members: .name = "mine", and so on. */
#define AUXFLOW_DEFINE_PLUGIN(...)                                                                 \
	const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)                   \
	{                                                                                          \
		static const struct auxflow_plugin plugin = { .size = sizeof(plugin),              \
							      .version = AUXFLOW_PLUGIN_VERSION,   \
							      __VA_ARGS__ };                       \
                                                                                                   \
		(void)host_version;                                                                \
		return &plugin;                                                                    \
	}

static inline uint64_t auxflow_ticks_to_time(const struct auxflow_clock *clock, uint64_t ticks)
{
	uint64_t low = ticks & ((UINT64_C(1) << clock->shift) - 1);

	return clock->zero + (ticks >> clock->shift) * clock->multiplier +
	       (low * clock->multiplier >> clock->shift);
}

static inline uint64_t auxflow_duration_to_ticks(const struct auxflow_clock *clock, uint64_t span)
{
	return (span / clock->multiplier << clock->shift) +
	       (span % clock->multiplier << clock->shift) / clock->multiplier;
}

static inline uint64_t auxflow_time_to_ticks(const struct auxflow_clock *clock, uint64_t time)
{
	return auxflow_duration_to_ticks(clock, time - clock->zero);
}

/*
 * For synthesizers.
 */

/*
 * Says whether --cpu, --comms, --pid and --tid let the context pass. The host applies such filters
 * to samples but not to flow. Any thread may ask, here and below. Names are compared, so ask once
 * for each run or edge and not for each step.
 */
AUXFLOW_API bool auxflow_wants_context(const struct auxflow_session *session,
				       const struct auxflow_context *context);
/* Says the same for --dsos and --symbols, judged by where the edge starts. */
AUXFLOW_API bool auxflow_wants_edge(const struct auxflow_session *session,
				    const struct auxflow_context *context,
				    const struct auxflow_edge *edge);

/* Says the same for --time. A step without a time always passes. */
static inline bool auxflow_wants_time(const struct auxflow_itrace *itrace, uint64_t time)
{
	for (size_t i = 0; i < itrace->range_count; i++)
		if (time >= itrace->ranges[i].start &&
		    (time <= itrace->ranges[i].end || !itrace->ranges[i].end))
			return true;
	return !itrace->range_count || !time;
}

/*
 * Sets a subcommand's exit status, from 0 to 125, for a run that does not fail. The highest one
 * stands. Call it on the session's thread.
 */
AUXFLOW_API void auxflow_set_exit_status(struct auxflow_session *session, int status);

/* Returns the number of threads that run ops, the session's own included. */
AUXFLOW_API unsigned auxflow_worker_count(const struct auxflow_session *session);

/*
 * From a flush op: calls @run once for each index below @count, on all workers, and waits for them.
 * @worker is below auxflow_worker_count(). Of several failures it reports that of the lowest index.
 */
AUXFLOW_API int auxflow_parallel_for(struct auxflow_session *session, size_t count,
				     int (*run)(void *argument, size_t index, unsigned worker,
						struct auxflow_error *error),
				     void *argument, struct auxflow_error *error);

struct auxflow_output;

/*
 * Finishes an output in a flush op. If the run is going to fail because the recording is cut or
 * damaged or memory ran out, it fails with that cause instead, and no file appears.
 */
AUXFLOW_API int auxflow_publish(struct auxflow_session *session, struct auxflow_output *output,
				struct auxflow_error *error);

/* For a spec: an event that perf does not have. The host picks its attribute's type and config. */
#define AUXFLOW_TYPE_OWN 0x80000001U

/* An event to declare. The rest of its attribute follows the traced event and --itrace. */
struct auxflow_event_spec {
	const char *name; /* NULL for the name that perf gives this type and config */
	uint32_t type;
	uint64_t config;
	uint64_t period;      /* 0 stands for 1 in an own event */
	uint64_t sample_type; /* bits to add, such as PERF_SAMPLE_ADDR, _PERIOD or _RAW */
	bool has_stacks;      /* the host adds the stacks that --itrace=g and l ask for */
	const struct auxflow_field *fields; /* of the raw data; only for the types OWN and SYNTH */
	size_t field_count;
};

/* Call auxflow_declare_event() instead, which passes the size. */
AUXFLOW_API const struct auxflow_event *
auxflow_declare_sized_event(struct auxflow_session *session, const struct auxflow_event_spec *given,
			    size_t size, struct auxflow_error *error);

/* Adds an event, during a synthesizer's create op only. The spec is copied. */
static inline const struct auxflow_event *
auxflow_declare_event(struct auxflow_session *session, const struct auxflow_event_spec *spec,
		      struct auxflow_error *error)
{
	return auxflow_declare_sized_event(session, spec, sizeof(*spec), error);
}

/* Makes room for @more samples. */
AUXFLOW_API int auxflow_samples_reserve(struct auxflow_samples *samples, size_t more,
					struct auxflow_error *error);

/* Call before adding each sample: true means that --itrace=s leaves this one out. */
static inline bool auxflow_samples_skip(struct auxflow_samples *samples)
{
	if (!samples->skip || !*samples->skip)
		return false;
	--*samples->skip;
	return true;
}

/* Adds a sample of period 1 for step @index of @run. There must be room. */
static inline struct auxflow_sample *auxflow_samples_add(struct auxflow_samples *samples,
							 const struct auxflow_event *event,
							 const struct auxflow_run *run,
							 uint32_t index)
{
	struct auxflow_sample *sample = &samples->items[samples->count++];

	/* C++17 takes this as an extension. Naming the zeroes too would cost a store. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
	*sample = __extension__(struct auxflow_sample){
		.edge = run->steps[index].edge,
		.context = &run->origin->context,
		.event = event,
		.time = run->steps[index].time,
		.period = 1,
		.order = run->order + index,
	};
#pragma GCC diagnostic pop
	return sample;
}

/* Returns the sample's extra values, which start as zeroes, or NULL if out of memory. */
AUXFLOW_API struct auxflow_extra *auxflow_sample_extra(struct auxflow_samples *samples,
						       struct auxflow_sample *sample);

/*
 * Gives the sample @size zeroed bytes of raw data, or returns NULL. As in a recorded sample, they
 * start four bytes after a multiple of eight.
 */
static inline uint8_t *auxflow_sample_raw(struct auxflow_samples *samples,
					  struct auxflow_sample *sample, size_t size)
{
	struct auxflow_extra *extra = auxflow_sample_extra(samples, sample);
	uint8_t *block = extra ? (uint8_t *)auxflow_arena_alloc(samples->arena, size + 4) : NULL;

	if (!block)
		return NULL;
	extra->values.raw = block + 4;
	extra->values.raw_size = size;
	return block + 4;
}

/* Does all of the above: it adds a sample with a copy of @raw, unless that is to be skipped. */
AUXFLOW_API int auxflow_samples_put(struct auxflow_samples *samples,
				    const struct auxflow_event *event,
				    const struct auxflow_run *run, uint32_t index, const void *raw,
				    size_t size, struct auxflow_error *error);

/* Gives the sample an edge of its own to change, or returns NULL if out of memory. */
AUXFLOW_API struct auxflow_edge *auxflow_sample_own_edge(struct auxflow_samples *samples,
							 struct auxflow_sample *sample);

/*
 * For decoders. One that stands on <auxflow/auxtrace.h> needs only auxflow_intern_edge().
 */

/*
 * A reference count that keeps memory alive while runs that point to it are in flight. release() is
 * called on the session's thread.
 */
struct auxflow_hold {
	uint32_t references;
	uint64_t last_batch; /* the host's; starts as zero */
	void (*release)(struct auxflow_hold *hold);
};

/* Drops one reference, and calls release() if it was the last. */
AUXFLOW_API void auxflow_hold_put(struct auxflow_hold *hold);

/* Returns a copy that emitted runs may point to, or NULL. The caller puts its hold when done. */
AUXFLOW_API const struct auxflow_origin *auxflow_origin_create(const struct auxflow_origin *origin,
							       struct auxflow_hold **hold);

/*
 * Returns the shared edge that equals @edge in all but the id, or NULL if out of memory. It lives
 * as long as the session. Any thread may call this.
 */
AUXFLOW_API const struct auxflow_edge *auxflow_intern_edge(struct auxflow_session *session,
							   const struct auxflow_edge *edge);

/*
 * Puts a run next in the output; its order is ignored. Its origin is from auxflow_origin_create(),
 * and @hold keeps its steps, their edges and its detail alive.
 */
AUXFLOW_API int auxflow_emit_run(struct auxflow_session *session, const struct auxflow_run *run,
				 struct auxflow_hold *hold, struct auxflow_error *error);

/* Does the same by copying @origin and steps that have interned edges and no detail. */
AUXFLOW_API int auxflow_emit_steps(struct auxflow_session *session,
				   const struct auxflow_origin *origin,
				   const struct auxflow_step *steps, uint32_t count,
				   struct auxflow_error *error);

/* Puts an error next in the output, and tells the plugins. */
AUXFLOW_API int auxflow_emit_error(struct auxflow_session *session,
				   const struct auxflow_trace_error *trace_error,
				   struct auxflow_error *error);

/*
 * Says that @bytes more of the trace have been decoded. Shards are cut here, so call it at places
 * that depend on the recording alone. It also returns -1 to end the run when a shard is complete.
 */
AUXFLOW_API int auxflow_advance(struct auxflow_session *session, uint64_t bytes,
				struct auxflow_error *error);

#endif
