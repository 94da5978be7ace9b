#include "pt/time/cycles.h"

#include <auxflow/util.h>
#include <stdlib.h>

/* The first entries stand for the counts at the start. */
enum {
	ENTRY_EXACT,
	ENTRY_REACHED,
	ENTRY_TOTAL,
	FIRST_ENTRY
};

static void add_entry(struct pt_cycle_log *log, uint64_t time, double per_tick)
{
	if (log->count < log->capacity ||
	    !auxflow_grow(&log->entries, &log->capacity, log->count + 1, sizeof(*log->entries)))
		log->entries[log->count++] = (struct pt_cycle_entry){ time, per_tick, 0 };
	else
		log->failed = true;
}

static void rebase(struct pt_cycles *cycles, uint64_t time)
{
	cycles->base = cycles->total;
	cycles->base_time = time;
}

static void estimate(struct pt_cycles *cycles, uint64_t time, double per_tick)
{
	if (time <= cycles->base_time)
		return;

	double elapsed = (double)(time - cycles->base_time);
	double estimated = elapsed * per_tick + (double)cycles->base;
	/* It is infinite if the base ratio is unknown. x86 makes 0 of that, and Arm would not. */
	uint64_t total = estimated < 0x1p64 ? (uint64_t)estimated : 0;

	if (total > cycles->total)
		cycles->total = total;
}

void pt_cycles_rebase(struct pt_cycles *cycles, struct pt_cycle_log *log, uint64_t time)
{
	if (log->is_open)
		add_entry(log, time, -1);
	else
		rebase(cycles, time);
}

void pt_cycles_estimate(struct pt_cycles *cycles, struct pt_cycle_log *log, uint64_t time)
{
	if (!log->is_open) {
		estimate(cycles, time, cycles->per_tick);
		return;
	}
	cycles->total = log->count;
	add_entry(log, time, cycles->per_tick);
}

void pt_cycle_log_open(struct pt_cycle_log *log, struct pt_cycles *cycles, bool is_approximate)
{
	log->is_open = true;
	log->count = log->step_count = 0;
	for (size_t i = 0; i < FIRST_ENTRY; i++)
		add_entry(log, 0, 0);
	cycles->exact = ENTRY_EXACT;
	cycles->reached = ENTRY_REACHED;
	cycles->total = ENTRY_TOTAL;
	cycles->reported = is_approximate ? ENTRY_REACHED : ENTRY_EXACT;
}

void pt_cycle_log_list_steps(struct pt_cycle_log *log, const struct auxflow_step *steps,
			     size_t count)
{
	/* Each of them moves on by at least one entry. */
	log->failed |=
		!!auxflow_grow(&log->steps, &log->step_capacity, log->count, sizeof(*log->steps));
	for (size_t i = 0; !log->failed && i < count && log->step_count < log->count; i++)
		if (steps[i].cycles)
			log->steps[log->step_count++] =
				(struct pt_cycle_step){ (uint32_t)i, (uint32_t)steps[i].cycles };
}

/* Fills in the totals, and returns the estimate's state after the last entry. */
static struct pt_cycles replay(const struct pt_cycle_log *log, struct pt_cycles cycles)
{
	struct pt_cycle_entry *entries = log->entries;

	entries[ENTRY_EXACT].total = cycles.exact;
	entries[ENTRY_REACHED].total = cycles.reached;
	entries[ENTRY_TOTAL].total = cycles.total;
	for (size_t i = FIRST_ENTRY; i < log->count; i++) {
		if (entries[i].per_tick < 0)
			rebase(&cycles, entries[i].time);
		else
			estimate(&cycles, entries[i].time, entries[i].per_tick);
		entries[i].total = cycles.total;
	}
	return cycles;
}

void pt_cycle_log_mend_steps(const struct pt_cycle_log *log, const struct pt_cycles *start,
			     bool is_approximate, struct auxflow_step *steps)
{
	const struct pt_cycle_entry *entry =
		log->entries + (is_approximate ? ENTRY_REACHED : ENTRY_EXACT);

	replay(log, *start);
	for (size_t i = 0; i < log->step_count; entry += log->steps[i++].entries)
		steps[log->steps[i].index].cycles =
			entry[log->steps[i].entries].total - entry->total;
}

void pt_cycle_log_close(struct pt_cycle_log *log, const struct pt_cycles *start,
			struct pt_cycles *end)
{
	struct pt_cycles last = replay(log, *start);

	end->total = last.total;
	end->base = last.base;
	end->base_time = last.base_time;
	end->exact = log->entries[end->exact].total;
	end->reached = log->entries[end->reached].total;
	end->reported = log->entries[end->reported].total;
	pt_cycle_log_free(log);
}

void pt_cycle_log_free(struct pt_cycle_log *log)
{
	free(log->entries);
	free(log->steps);
	*log = (struct pt_cycle_log){ 0 };
}
