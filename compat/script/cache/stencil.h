/* All that lines with one start share, gathered so that a loop can keep it in registers. */
#ifndef COMPAT_SCRIPT_STENCIL_H
#define COMPAT_SCRIPT_STENCIL_H

#include "script/cache/pen.h"

struct stencil {
	text_block first, second, third;
	const struct edge_slot *slots;
	const char *store;
	uint64_t scene, mask;
	uint64_t time, steady, digits;
	size_t length, digits_at;
	uintptr_t last_start;
};

static inline bool fits_stencil(const struct head *head)
{
	return head->plan->form != PLAN_OTHER && head->text.length <= 3 * sizeof(text_block);
}

HOT struct stencil cut_stencil(const struct cache *cache, const struct head *head, uint64_t scene,
			       const char *end)
{
	const text_block *start = (const text_block *)head->text.data;

	return (struct stencil){
		.first = start[0],
		.second = start[1],
		.third = start[2],
		.slots = cache->edges,
		.store = cache->store.data,
		.scene = scene,
		.mask = cache->edge_mask,
		.time = head->time,
		.steady = head->steady,
		.digits = head->digits,
		.length = head->text.length,
		.digits_at = head->digits_at,
		.last_start = (uintptr_t)end - longest_line(cache, head),
	};
}

/*
 * Writes a line up to the end of the edge's first run of parts, and moves *@at there. Returns what
 * follows that run in the store, or NULL if the stencil is of no use here.
 */
HOT const char *stamp(const struct stencil *stencil, char **at, const struct auxflow_edge *edge,
		      uint64_t time, size_t spaces)
{
	const uint64_t tag = stencil->scene + edge->id;
	const struct edge_slot *slot = &stencil->slots[tag & stencil->mask];
	const char *body = stencil->store + slot->offset;
	const uint32_t body_length = slot->length;
	text_block *start = (text_block *)*at;

	if (RARELY(time - stencil->time > stencil->steady) || RARELY(slot->tag != tag) ||
	    RARELY(body_length == HIDDEN) || RARELY((uintptr_t)*at + spaces >= stencil->last_start))
		return NULL;
	start[0] = stencil->first;
	start[1] = stencil->second;
	start[2] = stencil->third;
	memcpy(*at + stencil->digits_at, &stencil->digits, sizeof(stencil->digits));
	*at = copy_chunks(*at + stencil->length, body, body_length);
	return body + body_length;
}

#endif
