#include "script/repeat.h"

/* Whether two samples' lines start alike, if their times do. A call's note is also its padding. */
HOT bool is_like(const struct auxflow_sample *sample, const struct auxflow_sample *model,
		 enum plan_form form)
{
	uint32_t compared = form == PLAN_CALL ? NOTE_NO_SOURCE_LINE : UINT32_MAX;

	return sample->context == model->context && sample->event == model->event &&
	       sample->period == model->period && sample->kind == AUXFLOW_SAMPLE &&
	       !((sample->note ^ model->note) & compared);
}

HOT struct repeated repeat(const struct cache *cache, const struct head *head, uint64_t tag,
			   const struct auxflow_sample *model, const struct auxflow_sample *end,
			   const struct pen *pen, enum plan_form form)
{
	const text_block *start = (const text_block *)head->text.data;
	const text_block first = start[0], second = start[1], third = start[2];
	const struct auxflow_sample same = *model, *sample = model + 1;
	const struct edge_slot *slots = cache->edges;
	const char *store = cache->store.data;
	const uint64_t scene = tag - model->edge->id, mask = cache->edge_mask;
	const uint64_t time = head->time, steady = head->steady, digits = head->digits;
	const size_t length = head->text.length, digits_at = head->digits_at;
	const uintptr_t last_start = (uintptr_t)pen->end - longest_line(cache, head);
	char *at = pen->at;

	for (; sample < end && is_like(sample, &same, form) && sample->time - time <= steady;
	     sample++) {
		tag = scene + sample->edge->id;

		const struct edge_slot *slot = &slots[tag & mask];
		const char *body = store + slot->offset;
		const uint32_t body_length = slot->length;

		if (RARELY(slot->tag != tag) || RARELY(body_length == HIDDEN) ||
		    RARELY((uintptr_t)at + spaces_in(sample, form) >= last_start))
			break;
		((text_block *)at)[0] = first;
		((text_block *)at)[1] = second;
		((text_block *)at)[2] = third;
		memcpy(at + digits_at, &digits, sizeof(digits));
		at = copy_chunks(at + length, body, body_length);
		if (form == PLAN_CALL)
			at = finish_call(at, sample, body + body_length);
	}
	return (struct repeated){ sample - 1, at };
}

#define REPEATER(name)                                                                             \
	__attribute__((noinline)) struct repeated name(                                            \
		const struct cache *cache, const struct head *head, uint64_t tag,                  \
		const struct auxflow_sample *model, const struct auxflow_sample *end,              \
		const struct pen *pen)                                                             \
	{                                                                                          \
		return head->plan->form == PLAN_CALL                                               \
			       ? repeat(cache, head, tag, model, end, pen, PLAN_CALL)              \
			       : repeat(cache, head, tag, model, end, pen, PLAN_WHOLE);            \
	}

REPEATER(repeat_line)
WIDE_MOVES REPEATER(repeat_line_widely)
