/*
 * Flow is what decoders make: runs of steps, each with an edge. Samples are what synthesizers make
 * of it. This header has only types and inline functions, which any thread may use.
 *
 * The session owns both, and lends them for one call of an op. Copy what you need for longer, and
 * never keep the pointer to an edge.
 */
#ifndef AUXFLOW_FLOW_H
#define AUXFLOW_FLOW_H

#include <auxflow/machine.h>

/* The same bits as the flags of a perf sample. */
enum auxflow_flag {
	AUXFLOW_FLAG_BRANCH = 1 << 0,
	AUXFLOW_FLAG_CALL = 1 << 1,
	AUXFLOW_FLAG_RETURN = 1 << 2,
	AUXFLOW_FLAG_CONDITIONAL = 1 << 3,
	AUXFLOW_FLAG_SYSCALL = 1 << 4,
	AUXFLOW_FLAG_ASYNC = 1 << 5,
	AUXFLOW_FLAG_INTERRUPT = 1 << 6,
	AUXFLOW_FLAG_TX_ABORT = 1 << 7,
	AUXFLOW_FLAG_TRACE_BEGIN = 1 << 8,
	AUXFLOW_FLAG_TRACE_END = 1 << 9,
	AUXFLOW_FLAG_IN_TX = 1 << 10,
	AUXFLOW_FLAG_VM_ENTRY = 1 << 11,
	AUXFLOW_FLAG_VM_EXIT = 1 << 12,
	AUXFLOW_FLAG_INTERRUPTS_OFF = 1 << 13,
	AUXFLOW_FLAG_INTERRUPTS_TOGGLE = 1 << 14,
};

/* An instruction and, if it branched, where to. */
struct auxflow_edge {
	uint64_t id; /* a sparse key that is never reused; 0 for an edge made for one sample */
	uint64_t from, to;
	uint32_t flags;
	uint8_t cpumode;
	uint8_t length; /* 0 if the instruction is not known */
	uint8_t bytes[16];
	bool has_site; /* see auxflow_edge_site() */
};

/*
 * Returns a small number for the edge's instruction and target as places in their images, or 0. It
 * is the same in all processes, so it can key a cache of names. Edges with one site differ only in
 * their addresses and ids. An edge without a site is known by its id and the ids of the context's
 * spaces.
 */
static inline uint32_t auxflow_edge_site(const struct auxflow_context *context,
					 const struct auxflow_edge *edge)
{
	return edge->has_site && context->has_sites ? (uint32_t)edge->id : 0;
}

/* What happened at a step. Several may at once. */
enum auxflow_step_kind {
	AUXFLOW_STEP_BRANCH = 1 << 0,	   /* a taken branch, or the trace's start or end */
	AUXFLOW_STEP_INSTRUCTION = 1 << 1, /* the instruction period ran out */
	AUXFLOW_STEP_CYCLES = 1 << 2,	   /* the cycle count is exact here */
	AUXFLOW_STEP_TRANSACTION = 1 << 3,
	/* A VM entry or exit is a WHOLE step, for call stacks, then a HALF for each machine. */
	AUXFLOW_STEP_WHOLE = 1 << 4,
	AUXFLOW_STEP_HALF = 1 << 5,
	/* These have a run of their own, with a struct auxflow_detail. */
	AUXFLOW_STEP_PTWRITE = 1 << 8,
	AUXFLOW_STEP_MWAIT = 1 << 9,
	AUXFLOW_STEP_POWER_ENTRY = 1 << 10,
	AUXFLOW_STEP_EXECUTION_STOP = 1 << 11,
	AUXFLOW_STEP_POWER_EXIT = 1 << 12,
	AUXFLOW_STEP_FREQUENCY = 1 << 13,
	AUXFLOW_STEP_SYNC = 1 << 14, /* a PSB packet */
	AUXFLOW_STEP_PEBS = 1 << 15,
	AUXFLOW_STEP_EVENT = 1 << 16,
	AUXFLOW_STEP_INTERRUPT_FLAG = 1 << 17,
};

struct auxflow_step {
	const struct auxflow_edge *edge;
	uint64_t time; /* perf time in nanoseconds, or 0 */
	/* Since the queue's previous step. See struct auxflow_needs for when they are counted. */
	uint64_t cycles;
	uint32_t instructions;
	uint32_t kinds;
};

/* Where steps have no counts, returns the instructions that an instruction step stands for. */
static inline uint64_t auxflow_step_period(const struct auxflow_step *step)
{
	return step->cycles << 32 | step->instructions;
}

/* Says whether the step is a taken branch with one of these @flags. */
static inline bool auxflow_step_is_branch(const struct auxflow_step *step, uint32_t flags)
{
	return step->kinds & AUXFLOW_STEP_BRANCH && step->edge->flags & flags;
}

#define AUXFLOW_PEBS_BLOCKS 8
#define AUXFLOW_PEBS_ITEMS 32
#define AUXFLOW_MAX_EVENT_DATA 64

enum auxflow_pebs_block {
	AUXFLOW_PEBS_REGISTERS,
	AUXFLOW_PEBS_BASIC,
	AUXFLOW_PEBS_MEMORY,
	AUXFLOW_PEBS_LBR0,
	AUXFLOW_PEBS_LBR1,
	AUXFLOW_PEBS_LBR2,
	AUXFLOW_PEBS_XMM,
};

/* A PEBS record, by block and item number as in Intel's manual. */
struct auxflow_pebs {
	uint32_t present[AUXFLOW_PEBS_BLOCKS];
	uint64_t items[AUXFLOW_PEBS_BLOCKS][AUXFLOW_PEBS_ITEMS];
	bool is_32_bit;
};

struct auxflow_event_data {
	uint64_t type, payload;
};

/* The payloads of a rare step. Each is set only if the step has that kind. */
struct auxflow_detail {
	bool has_ip; /* whether the trace named the instruction */
	bool interrupts_on;
	uint8_t event_type, event_vector;
	uint32_t frequency; /* the CBR packet's payload */
	uint64_t ptwrite, mwait, power_entry, power_exit;
	uint64_t sync_offset;
	const struct auxflow_event_data *event_data;
	size_t event_data_count;
	const struct auxflow_pebs *pebs;
	/* The offset in the queue's trace. perf's @sync_offset is stale after a gap. */
	uint64_t true_sync_offset;
};

/* Where a run was traced. */
struct auxflow_origin {
	struct auxflow_context context;
	uint32_t queue;
	/* The host thread on whose call stack the run's calls go; NULL if unknown. */
	const struct auxflow_task *host_task;
	uint64_t kernel_start;
	uint64_t trace_nr; /* changes after each gap between the queue's buffers */
};

/* Consecutive steps of one queue and one thread. */
struct auxflow_run {
	const struct auxflow_origin *origin;
	const struct auxflow_step *steps;
	const struct auxflow_detail *detail;
	uint32_t count;
	uint32_t order; /* of its first step; the others follow */
};

struct auxflow_switch;

/* Something that happened just before the step with this @order. One of the pointers is set. */
struct auxflow_notice {
	uint32_t order;
	const struct auxflow_record *record;
	const struct auxflow_switch *change;
	const struct auxflow_trace_error *error;
};

/* A batch of runs in output order. Nothing in it outlives the call that it is passed to. */
struct auxflow_flow {
	const struct auxflow_run *runs;
	size_t run_count;
	size_t step_count;
	uint32_t rare_kinds; /* the kinds of all steps that have a detail */

	/* The rest is for a plugin that has the combine op. */
	uint32_t queue_count; /* the queues of all runs are below this */
	/* No other batch is in its ops meanwhile, so the plugin may do without a summary. */
	bool in_order;
	bool is_skipped; /* --itrace=s leaves out all of its samples; never set with @in_order */
	/* For summarize and combine: what this plugin or any other has asked for, in order. */
	const struct auxflow_notice *notices;
	size_t notice_count;
	struct auxflow_text *summary; /* for synthesize: what combine has left */
};

enum auxflow_sample_kind {
	AUXFLOW_SAMPLE,
	AUXFLOW_SAMPLE_ERROR,  /* only @extra and its error are set */
	AUXFLOW_SAMPLE_RECORD, /* a record that the sink posted, with @context, @time and @extra */
	AUXFLOW_SAMPLE_TEXT,   /* text that the sink posted, as the raw data of @extra */
};

/* The values that most samples do not have. */
struct auxflow_extra {
	struct auxflow_values values;	     /* for all that struct auxflow_sample lacks */
	const struct auxflow_record *record; /* if it was read, not synthesized */
	const struct auxflow_trace_error *error;
};

struct auxflow_sample {
	const struct auxflow_edge *edge; /* ip, addr, flags, cpumode and instruction */
	const struct auxflow_context *context;
	const struct auxflow_event *event;
	struct auxflow_extra *extra; /* may be NULL */
	uint64_t time, period;
	uint64_t ipc_instructions, ipc_cycles;
	uint32_t order; /* of the step that it was made from */
	uint32_t kind;	/* enum auxflow_sample_kind */
	/* With call_depth: the depth of its thread's stack after the step, or -1 if it has none. */
	int32_t depth;
	uint32_t sink_data; /* zero; a sink's select may leave a value here for its render */
};

/* Returns NULL for a recorded sample. A synthesized one keeps the context of its run's origin. */
static inline const struct auxflow_origin *
auxflow_sample_origin(const struct auxflow_sample *sample)
{
	return sample->event->synthesized ? (const struct auxflow_origin *)sample->context : NULL;
}

/* A growing list of samples, and memory that lives as long as they do. */
struct auxflow_samples {
	struct auxflow_sample *items;
	size_t count, capacity;
	struct auxflow_arena *arena;
	uint64_t *skip; /* how many samples --itrace=s still wants left out; NULL once it is none */
};

#endif
