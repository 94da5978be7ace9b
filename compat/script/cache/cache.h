/*
 * One thread's memory of text that it has made: the start of a line for each context and event,
 * the rest for each edge, and a frame for each address. It also remembers the filters' verdicts.
 */
#ifndef COMPAT_SCRIPT_CACHE_H
#define COMPAT_SCRIPT_CACHE_H

#include "script/print/format.h"
#include "script/print/printer.h"

#define HEAD_SLOTS (1U << 8)
#define RECENT_HEAD_BITS 5
#define ADDRESS_SLOTS (1U << 15)

/* Scenes are this far apart. The upper half of each is for lines without their source line. */
#define SCENE_SHIFT 40

/* The length of an edge that the filters hide. */
#define HIDDEN UINT32_MAX

/* The start of the lines of one context and event. */
struct head {
	/* Contexts are freed between batches, so their addresses are compared only within one. */
	_Alignas(64) const struct auxflow_context *seen_as;
	const struct auxflow_event *event;
	const struct layout *layout; /* NULL if its samples cannot be cached */
	const struct plan *plan;
	uint64_t scenes[2];	/* the second is for edges that never leave the kernel */
	uint64_t stamped_scene; /* of the last line, if the next may be stamped; or else 0 */
	uint64_t period, period_mask;
	uint64_t time, steady; /* the text is right for so long after that time */
	uint64_t digits;       /* eight characters to put in @text, at @digits_at */
	size_t digits_at;
	struct auxflow_text text;
	bool context_hidden, hidden;

	struct auxflow_context context;
	size_t fixed_length;	   /* of the parts that do not depend on the time or the period */
	uint64_t earliest, latest; /* between these times only the digits change */
	uint64_t epoch;		   /* the time at which the digits are all zero */
	uint64_t zero_text;	   /* what the eight characters read then */
	uint32_t unit;		   /* of the last digit, in nanoseconds; 0 if no time is shown */
};

struct edge_slot {
	uint64_t tag; /* the scene plus the edge's id */
	union {
		/* In the store: the first run of edge parts, and each further one after its length.
		 */
		struct {
			uint32_t offset, length;
		};
		struct edge_facts facts; /* in a cache for selection; hidden just as text is */
	};
};

/* Prints something that depends only on the scene and its arguments. Its result is kept too. */
typedef bool address_printer(const struct line *line, uint8_t cpumode, uint64_t address);

struct address_slot {
	uint64_t address, tag;
	address_printer *print;
	uint32_t offset;
	uint32_t length : 31, result : 1;
};

struct cache {
	struct printer *printer;
	bool for_selection;		 /* it holds facts instead of text */
	struct source_code *source_code; /* for those facts */
	uint64_t generation;
	struct auxflow_text store;
	size_t longest_edge; /* in the store */
	struct edge_slot *edges;
	size_t edge_mask, edge_clashes;
	uint64_t newest_edge; /* no higher id need be sought among the displaced */
	struct address_slot *addresses;
	struct auxflow_table displaced, scenes;
	struct auxflow_arena arena;
	uint64_t scene_count;
	struct head *recent_heads[1 << RECENT_HEAD_BITS]; /* of this batch, or else @no_head */
	struct head heads[HEAD_SLOTS], no_head;
};

struct cache *cache_create(struct printer *printer);
struct cache *cache_create_for_selection(struct printer *printer, struct source_code *source_code);
void cache_destroy(struct cache *cache);

/* Call it before each batch. False if out of memory. */
bool cache_prepare(struct cache *cache);

/* What the inline functions below do on a miss. */
struct head *cache_find_head(struct cache *cache, const struct auxflow_sample *sample);
void cache_move_moment(struct cache *cache, struct head *head, const struct auxflow_sample *sample);
const struct edge_slot *cache_fill_edge(struct cache *cache, const struct head *head,
					const struct auxflow_sample *sample, uint64_t tag);
bool cache_fill_address(const struct line *line, struct address_slot *slot,
			struct address_slot wanted, uint8_t cpumode);

/* Valid until the next call. CPUs take turns too irregularly to branch on a change of context. */
HOT struct head *cache_head(struct cache *cache, const struct auxflow_sample *sample)
{
	uint64_t key = (uintptr_t)sample->context + (uintptr_t)sample->event;
	struct head **recent =
		&cache->recent_heads[key * 0x9e3779b97f4a7c15 >> (64 - RECENT_HEAD_BITS)];

	if (RARELY((*recent)->seen_as != sample->context || (*recent)->event != sample->event))
		*recent = cache_find_head(cache, sample);
	return *recent;
}

/* Whether looking for runs of samples with one head is likely to pay, judged at a few places. */
static inline bool has_long_runs(const struct auxflow_sample *samples, size_t count)
{
	const size_t places = 24, most_changes = 7;
	size_t changes = 0;

	for (size_t i = 1; i < count; i += count / places + 1)
		changes += samples[i].context != samples[i - 1].context;
	return changes <= most_changes;
}

/* Brings @head to the sample's time and period. */
HOT void cache_moment(struct cache *cache, struct head *head, const struct auxflow_sample *sample)
{
	if (RARELY(sample->time - head->time > head->steady ||
		   (sample->period ^ head->period) & head->period_mask))
		cache_move_moment(cache, head, sample);
}

static inline bool stays_in_kernel(const struct auxflow_edge *edge)
{
	/* A target of zero is none at all. */
	return (edge->cpumode == PERF_RECORD_MISC_KERNEL ||
		edge->cpumode == PERF_RECORD_MISC_GUEST_KERNEL) &&
	       (edge->to - 1) >> 63;
}

/* The edge must have an id. Valid until the next call. */
HOT const struct edge_slot *cache_edge(struct cache *cache, const struct head *head,
				       const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	uint64_t tag = head->scenes[0];

	if (RARELY(edge->cpumode != PERF_RECORD_MISC_USER))
		tag = head->scenes[stays_in_kernel(edge)];
	tag += edge->id + ((uint64_t)(sample->note / NOTE_NO_SOURCE_LINE) << (SCENE_SHIFT - 1));

	const struct edge_slot *slot = &cache->edges[tag & cache->edge_mask];

	return RARELY(slot->tag != tag) ? cache_fill_edge(cache, head, sample, tag) : slot;
}

/* Does what @print does, from the cache if the line has one. */
static inline bool put_address(const struct line *line, address_printer *print, uint8_t cpumode,
			       uint64_t address)
{
	if (!line->cache)
		return print(line, cpumode, address);

	uint64_t tag = line->scene + cpumode;
	uint64_t hash = (address + tag) * 0x9e3779b97f4a7c15 >> 40;
	struct address_slot *slot = &line->cache->addresses[hash % ADDRESS_SLOTS];

	if (slot->address != address || slot->tag != tag || slot->print != print)
		return cache_fill_address(
			line, slot,
			(struct address_slot){ .address = address, .tag = tag, .print = print },
			cpumode);
	put_chunks(line->out, line->cache->store.data + slot->offset, slot->length);
	return slot->result;
}

#endif
