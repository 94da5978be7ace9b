/*
 * One thread's memory of text that it has made: the start of a line for each context and event,
 * the rest for each edge, and a frame for each address. It also remembers the filters' verdicts.
 */
#ifndef COMPAT_SCRIPT_CACHE_H
#define COMPAT_SCRIPT_CACHE_H

#include "script/format.h"
#include "script/printer.h"

#define HEAD_SLOTS (1U << 8)
#define ADDRESS_SLOTS (1U << 15)

/* The length of an edge that the filters hide. */
#define HIDDEN UINT32_MAX

/* The start of the lines of one context and event. */
struct head {
	struct auxflow_context context;
	const struct auxflow_event *event;
	const struct layout *layout; /* NULL if its samples cannot be cached */
	const struct plan *plan;
	uint64_t scenes[2]; /* the second is for edges that never leave the kernel */
	bool context_hidden, hidden;

	struct auxflow_text text;
	size_t fixed_length; /* of the parts that do not depend on the time or the period */
	uint64_t period, period_mask;
	/* For times from @earliest to @latest, only eight characters of @text change. */
	uint64_t earliest, latest;
	uint64_t time, digits; /* those characters, for that time */
	size_t digits_at;
	uint64_t epoch;	    /* the time at which the digits among them are all zero */
	uint64_t zero_text; /* what they read then */
	bool nanoseconds;
};

/* Text in the store: the first run of edge parts, and each further one after its length. */
struct edge_slot {
	uint64_t tag; /* the scene plus the edge's id */
	uint32_t offset, length;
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
	bool for_selection; /* it holds struct edge_facts instead of lines */
	uint64_t generation;
	struct auxflow_text store;
	struct edge_slot *edges;
	size_t edge_mask, edge_clashes;
	struct address_slot *addresses;
	struct auxflow_table displaced, scenes;
	struct auxflow_arena arena;
	uint64_t scene_count;
	struct head heads[HEAD_SLOTS];
};

struct cache *cache_create(struct printer *printer, bool for_selection);
void cache_destroy(struct cache *cache);

/* Call it before each batch. False if out of memory. */
bool cache_prepare(struct cache *cache);

/* What the inline functions below do on a miss. */
void cache_fill_head(struct cache *cache, struct head *head, const struct auxflow_sample *sample);
void cache_fill_moment(struct cache *cache, struct head *head, const struct auxflow_sample *sample);
const struct edge_slot *cache_fill_edge(struct cache *cache, const struct head *head,
					const struct auxflow_sample *sample, uint64_t tag);
bool cache_fill_address(const struct line *line, struct address_slot *slot,
			struct address_slot wanted, uint8_t cpumode);

static inline bool same_context(const struct auxflow_context *a, const struct auxflow_context *b)
{
	return a->task == b->task && a->kernel == b->kernel && a->pid == b->pid &&
	       a->tid == b->tid && a->cpu == b->cpu && a->machine_pid == b->machine_pid &&
	       a->vcpu == b->vcpu && a->in_guest == b->in_guest;
}

/* Valid until the next call. */
HOT struct head *cache_head(struct cache *cache, const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;
	uint32_t lane = (uint32_t)(context->cpu < 0 ? context->tid : context->cpu);
	struct head *head = &cache->heads[(lane + sample->event->index * 67) % HEAD_SLOTS];

	if (head->event != sample->event || !same_context(&head->context, context))
		cache_fill_head(cache, head, sample);
	return head;
}

/* The decimal digits of a number below 10^8, one to a byte, the highest in the lowest byte. */
static inline uint64_t eight_digits(uint64_t value)
{
	uint64_t high = value / 10000;
	uint64_t fours = high | (value - high * 10000) << 32;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

static inline uint64_t head_digits(const struct head *head, uint64_t time)
{
	uint32_t passed = (uint32_t)(time - head->epoch);

	return eight_digits(head->nanoseconds ? passed : passed / 1000);
}

/* Brings @head to the sample's time and period. */
HOT void cache_moment(struct cache *cache, struct head *head, const struct auxflow_sample *sample)
{
	uint64_t time = sample->time;
	uint64_t other_period = (sample->period ^ head->period) & head->period_mask;

	if (time == head->time && !other_period)
		return;
	if (other_period || time < head->earliest || time > head->latest) {
		cache_fill_moment(cache, head, sample);
		return;
	}
	head->time = time;
	head->digits = head->zero_text ^ head_digits(head, time);
}

static inline bool stays_in_kernel(const struct auxflow_edge *edge)
{
	/* A target of zero is none at all. */
	return (edge->cpumode == PERF_RECORD_MISC_KERNEL ||
		edge->cpumode == PERF_RECORD_MISC_GUEST_KERNEL) &&
	       (edge->to - 1) >> 63;
}

/* The edge must have an id. */
HOT struct edge_slot cache_edge(struct cache *cache, const struct head *head,
				const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	uint64_t tag = head->scenes[0] + edge->id;

	if (__builtin_expect(stays_in_kernel(edge), false))
		tag = head->scenes[1] + edge->id;

	const struct edge_slot *slot = &cache->edges[tag & cache->edge_mask];

	return *(slot->tag == tag ? slot : cache_fill_edge(cache, head, sample, tag));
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
