/*
 * A queue's count of cycles. Without CYC packets perf estimates it from the time since tracing was
 * enabled, in floating point, so that even the rounding depends on the whole past. A chunk
 * therefore only logs what bears on the estimate. Its counts are places in that log until it has
 * joined its queue, which can then work out the true ones.
 */
#ifndef PT_TIME_CYCLES_H
#define PT_TIME_CYCLES_H

#include <auxflow/flow.h>

struct pt_cycles {
	uint64_t total;
	uint64_t reached;  /* the total when the last packet was reached */
	uint64_t exact;	   /* the total when it was last known to the instruction */
	uint64_t reported; /* what the steps so far add up to */
	/* Without CYC packets, cycles are estimated from the time since tracing was enabled. */
	uint64_t base, base_time;
	double per_tick;
	bool counted; /* a CYC packet has been seen */
	bool fresh;
};

/* All zeroes is a log that is not in use. */
struct pt_cycle_log {
	struct pt_cycle_entry {
		uint64_t time;
		double per_tick; /* negative if the estimate starts afresh at this time */
		uint64_t total;	 /* once the log has been replayed */
	} * entries;
	struct pt_cycle_step {
		uint32_t index, entries; /* the step, and how far it moves on in the log */
	} * steps;
	size_t count, capacity, step_count, step_capacity;
	bool is_open, failed;
};

void pt_cycles_rebase(struct pt_cycles *cycles, struct pt_cycle_log *log, uint64_t time);
void pt_cycles_estimate(struct pt_cycles *cycles, struct pt_cycle_log *log, uint64_t time);

/* With @is_approximate, steps have the cycles up to the last packet that was reached. */
void pt_cycle_log_open(struct pt_cycle_log *log, struct pt_cycles *cycles, bool is_approximate);
/* Notes which of the chunk's steps have cycles, while they are still in this thread's cache. */
void pt_cycle_log_list_steps(struct pt_cycle_log *log, const struct auxflow_step *steps,
			     size_t count);
/* Gives those steps their true cycles, given the counts at the start of the log. */
void pt_cycle_log_mend_steps(const struct pt_cycle_log *log, const struct pt_cycles *start,
			     bool is_approximate, struct auxflow_step *steps);
/* Does the same for the counts at its end, and closes it. */
void pt_cycle_log_close(struct pt_cycle_log *log, const struct pt_cycles *start,
			struct pt_cycles *end);
void pt_cycle_log_free(struct pt_cycle_log *log);

#endif
