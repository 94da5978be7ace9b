/*
 * Most lines have the same prefix as the one before. Such a series is written by a loop that is
 * small enough to keep the prefix in registers. It stops at any line that is not cached by site.
 */
#ifndef COMPAT_SCRIPT_CACHE_SERIES_H
#define COMPAT_SCRIPT_CACHE_SERIES_H

#include "script/cache/copy.h"

/* All that consecutive lines with one prefix share, as a local value that can stay in registers. */
struct series {
	text_block first, second, third;
	const struct site_table *table;
	uint64_t time, lasts, digits;
	size_t length, digits_at;
	uintptr_t limit; /* no line may end beyond it */
};

/* Writes the next line of a series at *@at. Returns false if that line needs more care. */
HOT bool continue_series(const struct series *series, char **at, const struct auxflow_edge *edge,
			 uint64_t time, size_t blocks)
{
	if (RARELY(!edge->has_site) || RARELY(time - series->time > series->lasts) ||
	    RARELY((uintptr_t)*at >= series->limit))
		return false;

	const struct line_template *cached = site_table_find(series->table, (uint32_t)edge->id);

	if (RARELY(!cached))
		return false;

	const struct segment *segment = first_segment(cached);
	const size_t length = segment->length;
	const bool moved = cached->id != edge->id;
	char *rest = *at + series->length;

	((text_block *)*at)[0] = series->first;
	((text_block *)*at)[1] = series->second;
	((text_block *)*at)[2] = series->third;
	memcpy(*at + series->digits_at, &series->digits, sizeof(series->digits));
	copy_blocks(rest, segment->text, blocks);
	/* The length of a hidden template is 0, so this one test finds both rare cases. */
	if (RARELY(length - 1 >= blocks * BLOCK)) {
		if (cached->hidden || (uintptr_t)*at + length >= series->limit)
			return cached->hidden;
		copy_rest(rest, segment->text, length, blocks * BLOCK);
	}
	if (RARELY(moved))
		write_addresses(rest, segment, edge);
	*at = rest + length;
	return true;
}

/* What a series is made of: the branches among @steps, or else the samples from @model on. */
struct series_input {
	const struct auxflow_sample *model; /* has the context, the event and the first time */
	const struct auxflow_step *steps;
	size_t count;
	bool has_steps;
};

HOT bool begins_alike(const struct auxflow_sample *sample, const struct auxflow_sample *model)
{
	return sample->context == model->context && sample->event == model->event &&
	       sample->period == model->period && sample->kind == AUXFLOW_SAMPLE &&
	       sample->sink_data == model->sink_data;
}

HOT size_t follow_series(const struct series *series, char **at, struct series_input input,
			 size_t blocks)
{
	if (input.has_steps) {
		const struct auxflow_step *step = input.steps, *end = step + input.count;

		while (step < end && step->kinds & AUXFLOW_STEP_BRANCH &&
		       continue_series(series, at, step->edge, step->time, blocks))
			step++;
		return (size_t)(step - input.steps);
	}

	const struct auxflow_sample model = *input.model;
	const struct auxflow_sample *sample = input.model, *end = sample + input.count;

	while (sample < end && begins_alike(sample, &model) &&
	       continue_series(series, at, sample->edge, sample->time, blocks))
		sample++;
	return (size_t)(sample - input.model);
}

/* Writes lines for as long as they have the same prefix. Returns how much of @input that used. */
HOT size_t write_series(struct cache *cache, struct cursor *cursor, struct series_input input)
{
	const struct auxflow_sample *model = input.model;
	const struct site_table *table = site_table_of(cache, model->event, model->sink_data);

	if (RARELY(!table || !model->context->has_sites))
		return 0;

	struct prefix *prefix = prefix_of(&cache->prefixes, model);

	prefix_update(&cache->prefixes, prefix, model->time, model->period);
	if (RARELY(!prefix->layout || prefix->layout->form != FORM_ONE_SEGMENT || prefix->hidden ||
		   prefix->text.length > PREFIX_BLOCKS * BLOCK))
		return 0;

	const text_block *text = (const text_block *)prefix->text.data;
	const struct series series = {
		.first = text[0],
		.second = text[1],
		.third = text[2],
		.table = table,
		.time = prefix->time,
		.lasts = prefix->lasts,
		.digits = prefix->digits,
		.length = prefix->text.length,
		.digits_at = prefix->digits_at,
		.limit = (uintptr_t)cursor->end - prefix->text.length - MOST_SURPLUS,
	};
	size_t blocks = usual_blocks(cache, prefix);

	if (blocks <= 3)
		return follow_series(&series, &cursor->at, input, 3);
	if (blocks <= 4)
		return follow_series(&series, &cursor->at, input, 4);
	if (blocks <= 5)
		return follow_series(&series, &cursor->at, input, 5);
	if (blocks <= 6)
		return follow_series(&series, &cursor->at, input, 6);
	return follow_series(&series, &cursor->at, input, 8);
}

/* Whether looking for series is likely to pay, judged at a few places. */
static inline bool has_long_series(const struct printer *printer,
				   const struct auxflow_sample *samples, size_t count)
{
	const size_t places = 12, most_changes = 3;
	size_t changes = 0;

	for (size_t i = 1; i < count; i += count / places + 1)
		changes += samples[i].kind != AUXFLOW_SAMPLE ||
			   samples[i].context != samples[i - 1].context ||
			   printer->layouts[samples[i].event->index].form != FORM_ONE_SEGMENT;
	return changes <= most_changes;
}

#endif
