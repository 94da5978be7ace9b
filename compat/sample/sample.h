/*
 * What perf makes of a sample and its event, for all that prints or passes on samples. These
 * functions keep no state, so any thread may call them.
 */
#ifndef COMPAT_SAMPLE_SAMPLE_H
#define COMPAT_SAMPLE_SAMPLE_H

#include <auxflow/flow.h>

/* Returns zeroes if the sample has none. */
static inline const struct auxflow_values *sample_values(const struct auxflow_sample *sample)
{
	static const struct auxflow_values none;

	return sample->extra ? &sample->extra->values : &none;
}

static inline bool sample_was_recorded(const struct auxflow_sample *sample)
{
	return sample->extra && sample->extra->record;
}

/* A synthesized sample that states no id or stream_id has the first id of its event. */
static inline uint64_t sample_id(const struct auxflow_sample *sample, uint64_t stated)
{
	return stated || sample_was_recorded(sample) || !sample->event->id_count
		       ? stated
		       : sample->event->ids[0];
}

/* perf tests one bit of the config here, so it takes branch misses and bus cycles for branches. */
static inline bool counts_every_branch(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (attr->config & PERF_COUNT_HW_BRANCH_INSTRUCTIONS) && attr->sample_period == 1;
}

/* Whether perf looks for a symbol at the addr of this event's samples. */
static inline bool addr_is_code(const struct perf_event_attr *attr)
{
	return counts_every_branch(attr) || (attr->type == PERF_TYPE_SOFTWARE &&
					     (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
					      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
					      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}

static inline uint64_t offset_in_symbol(const struct auxflow_location *place)
{
	uint64_t offset = place->offset - place->symbol->start;

	/* A symbol of no size is found at its own address, and perf then subtracts too much. */
	return place->offset < place->symbol->end ? offset : offset - place->map->start;
}

/* The flags of a struct auxflow_branch. */
struct branch_flags {
	bool mispredicted, predicted, in_transaction, aborted, not_taken;
	uint32_t cycles;
};

static inline struct branch_flags branch_flags(const struct auxflow_branch *branch)
{
	uint64_t bits = branch->flags;

	return (struct branch_flags){
		.mispredicted = bits & 1,
		.predicted = bits & 2,
		.in_transaction = bits & 4,
		.aborted = bits & 8,
		.not_taken = bits >> 33 & 1,
		.cycles = bits >> 4 & 0xffff,
	};
}

#endif
