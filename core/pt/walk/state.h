/*
 * Everything that one queue's decoding carries from one packet to the next, as plain values that
 * can be copied and compared.
 *
 * perf's decoder yields a series of "states": one for each taken branch, instruction sample, event
 * and error. Its output depends on exactly where they fall, so ours yields the same ones.
 */
#ifndef PT_WALK_STATE_H
#define PT_WALK_STATE_H

#include "code/reader.h"
#include "pt/time/clock.h"
#include "pt/time/cycles.h"

#include <auxflow/flow.h>

enum pt_phase {
	PT_SEEK_PSB,
	PT_SEEK_FULL_IP, /* after code could not be read: the last IP is no use either */
	PT_SEEK_IP,
	PT_READ,
	PT_TNT_REST,
	PT_RESAMPLE, /* when hopping: an instruction sample at a branch's target is due */
	/* From here on a packet has been read but not reached, so states keep the earlier time. */
	PT_TNT_FIRST,
	PT_TIP,
	PT_TIP_PGD,
	PT_FUP_TIP,
	PT_FUP_ALONE,
	PT_FUP_OF_PSB,
};

/* TNT bits are kept oldest first from bit 63, and end with a one. */
#define PT_NO_BITS (UINT64_C(1) << 63)

struct pt_cursor {
	const uint8_t *next, *end;
	const uint8_t *packet; /* where the last packet began */
	uint32_t loaded;       /* the number of segments begun */
	uint8_t item_size;
	uint8_t item_size_before;  /* the last packet */
	uint8_t last, before_last; /* types of packet */
	uint8_t errata;		   /* enum pt_erratum */
};

/* Notices direct branches that go round for ever without using the trace. */
struct pt_loop_watch {
	uint64_t suspect;
	uint32_t length, patience, countdown;
	uint32_t
		total; /* the same count as @length, which perf restarts at an instruction sample */
};

static inline void pt_end_loop_watch(struct pt_loop_watch *watch)
{
	watch->length = watch->total = 0;
}

/* What the next FUP stands for, besides an address. */
enum pt_binding {
	PT_BOUND_TRANSACTION = 1 << 0,
	PT_BOUND_PTWRITE = 1 << 1,
	PT_BOUND_MWAIT = 1 << 2,
	PT_BOUND_POWER_ENTRY = 1 << 3,
	PT_BOUND_EXECUTION_STOP = 1 << 4,
	PT_BOUND_PEBS = 1 << 5,
	PT_BOUND_EVENT = 1 << 6,     /* a CFE that borrows a branch's FUP */
	PT_BOUND_OWN_EVENT = 1 << 7, /* a CFE with a FUP of its own */
	PT_BOUND_INTERRUPT_FLAG = 1 << 8,
	PT_BOUND_TRIGGER = 1 << 9, /* a TRIG, which makes no state */
};

/* The interrupt flag in MODE.Exec, and the bits of MODE.TSX. */
enum {
	PT_INTERRUPTS_ON = 4
};
enum {
	PT_IN_TRANSACTION = 1,
	PT_ABORTED = 2
};

struct pt_flow {
	uint64_t ip, last_ip;
	uint64_t bits;
	uint32_t phase;
	uint32_t bindings;
	struct code_instruction
		instruction; /* the last one walked, which perf shows in each state */
	bool has_last_ip, tip_has_ip;
	bool tip_is_async; /* the next TIP is that of the FUP at which the walk got into step */
	bool enabled, overflowed;
	bool missed_branches;  /* since an overflow whose FUP was dropped */
	bool emulated_ptwrite; /* the TNT bits that follow spell a value */
	uint8_t transaction, bound_transaction;
	/* A mode packet takes effect at the branch that it precedes. */
	bool pip_guest, next_guest, guest, walks_guest;
	bool next_interrupts, interrupts, interrupts_before, interrupts_after;
};

enum pt_error {
	PT_ERROR_INTERNAL = 2,
	PT_ERROR_BAD_PACKET = 3,
	PT_ERROR_NO_DATA = 4,
	PT_ERROR_NO_INSTRUCTION = 5,
	PT_ERROR_MISMATCH = 6,
	PT_ERROR_OVERFLOW = 7,
	PT_ERROR_LOST = 8,
	PT_ERROR_LOOP = 10,
	PT_ERROR_BROKEN_PTWRITE = 11,
};

/* The state being put together. */
struct pt_draft {
	uint64_t from, to;
	uint32_t kinds; /* enum auxflow_step_kind */
	uint16_t flags; /* TRACE_BEGIN, TRACE_END, ASYNC, TX_ABORT and IN_TX */
	uint8_t error;
	bool has_ip;
	bool toggles_interrupts;
	bool fup_alone; /* no TIP belongs to the next FUP */
};

struct pt_times {
	uint64_t sample; /* the clock when the last packet was reached */
	uint64_t queue;	 /* what samples show, and what orders the queues */
	/* Instructions since the clock was set, and since it was set to @sample. */
	uint64_t since_clock, since_sample;
};

struct pt_period {
	uint64_t progress; /* instructions since the last sample, or the last period sampled */
	bool continuous;   /* a tick period has begun since tracing was enabled */
	bool is_guess;	   /* a chunk does not know that yet */
};

/* What the step buffer has been told so far. */
struct pt_reported {
	uint64_t trace_nr;
	uint32_t ratio;
	uint32_t range;	   /* the --time range that the queue is in or before */
	bool before_range; /* states are hidden until it begins */
	bool sought;	   /* the trace before that range has been stepped over */
	bool guest;
	bool trace_off;
	bool seeks_first_time; /* states are dropped until one has a time */
	bool needs_mark;       /* the next state must be marked, as the queue may stop there */
	bool needs_branch;     /* the next branch must be a step, as it may flush a call stack */
};

struct pt_payloads {
	uint64_t ptwrite, mwait, power_entry, power_exit;
	uint64_t bound_ptwrite, bound_power_entry;
	uint64_t shown_psb; /* perf does not update it at a PSB that it had to search for */
	uint32_t cbr, frequency;
	uint32_t ratio; /* as of the last state */
	uint8_t event_type, event_vector;
};

/* Bulky payloads, among which no chunk may take over. */
struct pt_blocks {
	struct auxflow_pebs pebs;
	int pebs_block; /* -1 for a type that we do not know */
	uint32_t event_data_count, event_data_taken;
	struct auxflow_event_data event_data[AUXFLOW_MAX_EVENT_DATA];
};

/* The addresses that compressed returns go to. It belongs to the queue, not to a thread. */
struct pt_returns {
	uint64_t *addresses;
	size_t depth, capacity;
};

struct pt_values {
	struct pt_cursor cursor;
	struct pt_flow flow;
	struct pt_loop_watch loop;
	struct pt_draft draft;
	struct pt_clock clock;
	struct pt_times times;
	struct pt_cycles cycles;
	struct pt_period period;
	struct pt_reported reported;
	struct pt_payloads payloads;
	uint64_t trace_nr;
	uint64_t unreported; /* instructions that no step has counted yet */
};

/* What passes between a queue and its chunks, and is never compared. */
struct pt_chunk_link {
	uint32_t range;
	bool met_cbr_change;
	bool used_guess; /* a tick period ended while it was a guess whether they are continuous */
	/* Counts that ran up before the join point. */
	uint64_t instructions_owed, cycles_owed;
	size_t first_count; /* the first step at which the reference walk counted instructions */
};

struct pt_state {
	struct pt_values v;
	struct pt_returns returns;
	struct pt_blocks *blocks; /* allocated at the first such packet */
	struct pt_cycle_log cycle_log;
	struct pt_chunk_link chunk;
	bool has_begun;
};

#endif
