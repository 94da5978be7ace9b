/*
 * The prefix of a line is what comes before the parts that depend on its edge: the thread, the CPU,
 * the time, the period and the event. Each thread keeps one for each recent context and event. As
 * time passes, only the last eight characters of the time are made again.
 */
#ifndef COMPAT_SCRIPT_CACHE_PREFIX_H
#define COMPAT_SCRIPT_CACHE_PREFIX_H

#include "script/print/format.h"
#include "script/print/printer.h"

#define PREFIX_SLOTS 256
#define RECENT_PREFIX_BITS 5

/* So many bytes after the end of a prefix's text may be read. */
#define PREFIX_OVERREAD 128

struct prefix {
	/* Contexts are freed between batches, so their addresses are compared only within one. */
	_Alignas(64) const struct auxflow_context *seen_as;
	const struct auxflow_event *event;
	const struct layout *layout; /* NULL if its samples must be printed plainly */
	uint64_t period, period_mask;
	uint64_t time, lasts; /* the text is right from that time on, for so many nanoseconds */
	uint64_t digits;      /* eight characters to put in @text, at @digits_at */
	size_t digits_at;
	struct auxflow_text text;
	bool context_hidden, hidden; /* by the filters */

	struct auxflow_context context;
	struct auxflow_task task;  /* a copy, since another task may come to have its address */
	size_t fixed_length;	   /* of the parts that do not depend on the time or the period */
	uint64_t earliest, latest; /* between these times only the digits change */
	uint64_t epoch;		   /* the time at which the digits are all zero */
	uint64_t zero_text;	   /* what the eight characters read then */
	uint32_t unit;		   /* of the last digit, in nanoseconds; 0 if no time is shown */
};

/* One thread's prefixes. The owner sets the first four members, and the rest start as zeroes. */
struct prefixes {
	struct printer *printer;
	const struct filter *filter; /* NULL if another stage applies it */
	bool have_text;		     /* false if only the filter's verdict is wanted */
	bool can_cache;		     /* false while there is no memory for a store */
	struct prefix *recent[1 << RECENT_PREFIX_BITS]; /* of this batch, or else @none */
	struct prefix slots[PREFIX_SLOTS], none;
};

void prefixes_begin_batch(struct prefixes *prefixes);
/* Forgets all prefixes and frees their text. */
void prefixes_clear(struct prefixes *prefixes);

/* What the inline functions below do on a miss. */
struct prefix *prefix_search(struct prefixes *prefixes, const struct auxflow_sample *sample);
void prefix_move(struct prefixes *prefixes, struct prefix *prefix, uint64_t time, uint64_t period);

/* Valid until the next call. CPUs take turns too irregularly to branch on a change of context. */
HOT struct prefix *prefix_of(struct prefixes *prefixes, const struct auxflow_sample *sample)
{
	uint64_t key = (uintptr_t)sample->context + (uintptr_t)sample->event;
	struct prefix **recent =
		&prefixes->recent[key * 0x9e3779b97f4a7c15 >> (64 - RECENT_PREFIX_BITS)];

	if (RARELY((*recent)->seen_as != sample->context || (*recent)->event != sample->event))
		*recent = prefix_search(prefixes, sample);
	return *recent;
}

/* Brings @prefix to the time and the period of a sample. If that fails, it loses its layout. */
HOT void prefix_update(struct prefixes *prefixes, struct prefix *prefix, uint64_t time,
		       uint64_t period)
{
	if (RARELY(time - prefix->time > prefix->lasts ||
		   (period ^ prefix->period) & prefix->period_mask))
		prefix_move(prefixes, prefix, time, period);
}

#endif
