#include "script/cache/repeat.h"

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
	const struct stencil stencil = cut_stencil(cache, head, tag - model->edge->id, pen->end);
	const struct auxflow_sample same = *model, *sample = model + 1;
	char *at = pen->at;

	for (; sample < end && is_like(sample, &same, form); sample++) {
		const char *rest =
			stamp(&stencil, &at, sample->edge, sample->time, spaces_in(sample, form));

		if (!rest)
			break;
		if (form == PLAN_CALL)
			at = finish_call(at, sample, rest);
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
