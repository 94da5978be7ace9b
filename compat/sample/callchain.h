/*
 * Walks the frames of a sample's call chain as perf does. It is inline, so that a walk costs no
 * calls, and it keeps no state.
 */
#ifndef COMPAT_SAMPLE_CALLCHAIN_H
#define COMPAT_SAMPLE_CALLCHAIN_H

#include "options/dialect.h"
#include "perfdata/format.h"

/* The addresses of a chain, from the innermost frame on. */
struct chain {
	const uint64_t *words; /* with PERF_CONTEXT_* markers */
	size_t word_count;
	size_t most_frames;
	/* With --call-graph=lbr, the user frames follow in the branch stack. */
	const struct auxflow_branch *calls;
	size_t call_count;
	uint64_t ip; /* unless it is 0, the first of those frames */
};

typedef void frame_visitor(void *argument, uint8_t cpumode, uint64_t address);

static inline struct chain chain_of(const struct dialect *dialect,
				    const struct auxflow_event *event,
				    const struct auxflow_values *values, size_t most_frames)
{
	struct chain chain = {
		values->callchain, values->callchain_length, most_frames, NULL, 0, 0
	};

	if (!(event->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		return chain;
	for (size_t i = 0; i < chain.word_count && i < most_frames; i++)
		if (chain.words[i] == (uint64_t)PERF_CONTEXT_USER)
			return (struct chain){ chain.words,
					       i + 1,
					       SIZE_MAX,
					       values->branches,
					       values->branch_count,
					       dialect->lbr_chains_from_ip ? values->ip : 0 };
	return chain;
}

static inline bool is_chain_marker(uint64_t word)
{
	return word >= (uint64_t)PERF_CONTEXT_MAX;
}

/* Returns zero for a marker that perf does not know. */
static inline uint8_t chain_marker_mode(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_USER || marker == FORMAT_CONTEXT_USER_DEFERRED)
		return PERF_RECORD_MISC_USER;
	if (marker == (uint64_t)PERF_CONTEXT_KERNEL)
		return PERF_RECORD_MISC_KERNEL;
	return marker == (uint64_t)PERF_CONTEXT_HV ? PERF_RECORD_MISC_HYPERVISOR : 0;
}

static inline size_t chain_length(const struct chain *chain)
{
	return chain->word_count + (chain->call_count ? chain->call_count + 1 : 0);
}

static inline uint64_t chain_word(const struct chain *chain, size_t index)
{
	if (index < chain->word_count)
		return chain->words[index];
	index -= chain->word_count;
	if (index)
		return chain->calls[index - 1].from;
	return chain->ip ? chain->ip : chain->calls[0].to;
}

/* The mode that holds at @index. */
static inline uint8_t chain_mode_at(const struct chain *chain, size_t index)
{
	while (index--)
		if (is_chain_marker(chain_word(chain, index)))
			return chain_marker_mode(chain_word(chain, index));
	return PERF_RECORD_MISC_USER;
}

/*
 * Returns false at an unknown marker. perf takes such a chain to be damaged, and uses none of it.
 */
static inline bool chain_walk(const struct chain *chain, bool callers_first, frame_visitor *visit,
			      void *argument)
{
	size_t length = chain_length(chain), left = chain->most_frames;
	uint8_t cpumode = chain_mode_at(chain, callers_first ? length : 0);

	for (size_t step = 0; step < length && left && cpumode; step++) {
		size_t index = callers_first ? length - 1 - step : step;
		uint64_t word = chain_word(chain, index);

		if (is_chain_marker(word)) {
			cpumode = chain_mode_at(chain, callers_first ? index : index + 1);
		} else {
			left--;
			visit(argument, cpumode, word);
		}
	}
	return cpumode;
}

#endif
