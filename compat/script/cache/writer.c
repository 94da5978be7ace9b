#include "script/cache/writer.h"

#include "script/cache/template.h"
#include "script/print/parts.h"

/* The loops are compiled twice, since AVX2 halves their moves. */
#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#else
#define WITH_AVX2
#define HAS_AVX2 false
#endif

/*
 * Text is moved in whole blocks, and often more of them than it fills, because a loop whose count
 * varies costs more in mispredictions than the bytes do. The next text overwrites the surplus.
 */
typedef char text_block __attribute__((vector_size(32), aligned(1), may_alias));

#define BLOCK sizeof(text_block)
#define CACHE_LINE ((size_t)64)
#define MOST_SURPLUS STORE_OVERREAD

/* Few prefixes are longer than this. */
#define PREFIX_BLOCKS 3

struct writer {
	struct line line;
	struct cache *cache;
	size_t start; /* the length that the output had before */
};

/* The free end of the output. As a local value it stays in registers while bytes are written. */
struct cursor {
	char *at, *end;
};

HOT struct cursor cursor_of(const struct auxflow_text *out)
{
	return (struct cursor){ out->data + out->length, out->data + out->capacity };
}

HOT void end_text_at(struct auxflow_text *out, const char *at)
{
	out->length = (size_t)(at - out->data);
}

HOT void copy_blocks(char *to, const char *from, size_t count)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		((text_block *)to)[i] = ((const text_block *)from)[i];
}

/* Copies what there is of @length bytes after the first @done, two blocks at a time. */
HOT void copy_rest(char *to, const char *from, size_t length, size_t done)
{
	for (; RARELY(done < length); done += 2 * BLOCK) {
		copy_blocks(to + done, from + done, 2);
		/* This keeps the compiler from turning the loop into a call of memcpy(). */
		__asm__("");
	}
}

HOT char *write_spaces(char *to, size_t count)
{
	const text_block blank = (text_block){ 0 } + ' ';
	size_t done = 0;

	do {
		text_block *target = (text_block *)(to + done);

		target[0] = target[1] = target[2] = target[3] = blank;
		done += 4 * BLOCK;
	} while (RARELY(done < count));
	return to + count;
}

HOT void write_addresses(char *to, const struct segment *segment, const struct auxflow_edge *edge)
{
	write_address(to + segment->from_at, edge->from);
	write_address(to + segment->to_at, edge->to);
}

/* It moves at least so many @blocks. With @moved, the edge's addresses replace the segment's. */
HOT char *write_segment(char *to, const struct segment *segment, size_t blocks,
			const struct auxflow_edge *edge, bool moved)
{
	size_t length = segment->length;

	copy_blocks(to, segment->text, blocks);
	copy_rest(to, segment->text, length, blocks * BLOCK);
	if (moved)
		write_addresses(to, segment, edge);
	return to + length;
}

HOT char *write_prefix(char *to, const struct prefix *prefix)
{
	copy_blocks(to, prefix->text.data, PREFIX_BLOCKS);
	copy_rest(to, prefix->text.data, prefix->text.length, PREFIX_BLOCKS * BLOCK);
	memcpy(to + prefix->digits_at, &prefix->digits, sizeof(prefix->digits));
	return to + prefix->text.length;
}

static void append_segment(struct auxflow_text *out, const struct segment *segment,
			   const struct auxflow_edge *edge, bool moved)
{
	if (auxflow_text_reserve(out, segment->length + MOST_SURPLUS))
		end_text_at(out, write_segment(out->data + out->length, segment, 2, edge, moved));
}

static bool write_value(const struct line *line, enum value_kind kind, value_printer *print,
			uint8_t cpumode, uint64_t value)
{
	const struct line_template *cached = template_of_value(line, kind, print, cpumode, value);

	if (!cached)
		return print(line, cpumode, value);
	append_segment(line->out, first_segment(cached), &(struct auxflow_edge){ .from = value },
		       cached->id != value);
	return cached->ends_chain;
}

/* Writes all after the first segment, which ends at @at, for a layout of any form. */
static struct cursor write_other_parts(struct line *line, const char *at,
				       const struct auxflow_sample *sample,
				       const struct line_template *cached)
{
	const struct layout *layout = &line->printer->layouts[sample->event->index];
	const struct auxflow_edge *edge = sample->edge;
	const struct segment *segment = first_segment(cached);

	end_text_at(line->out, at);
	line->layout = layout;
	line->sample = sample;
	for (size_t i = layout->first_sample_part; i < layout->part_count; i++) {
		if (layout->parts[i].dependency == DEPENDS_ON_SAMPLE) {
			layout->parts[i].print(line);
		} else if (layout->parts[i - 1].dependency == DEPENDS_ON_SAMPLE) {
			segment = next_segment(segment);
			append_segment(line->out, segment, edge, cached->id != edge->id);
		}
	}
	return cursor_of(line->out);
}

/* Returns a number of blocks that few templates have exceeded lately. */
HOT size_t usual_blocks(const struct cache *cache, const struct prefix *prefix)
{
	size_t rest = cache->line_length > prefix->text.length
			      ? cache->line_length - prefix->text.length
			      : 0;

	return (rest + rest / 16 + BLOCK - 1) / BLOCK;
}

HOT size_t spaces_of(const struct auxflow_sample *sample, enum layout_form form)
{
	return form == FORM_CALL ? (size_t)sample->depth + selected_width(sample) : 0;
}

HOT size_t room_for(const struct prefix *prefix, const struct line_template *cached, size_t spaces)
{
	return prefix->text.length + cached->size + spaces + MOST_SURPLUS;
}

/* Writes the whole line, or with FORM_OTHER only as far as its first segment. */
HOT char *write_line(char *to, const struct prefix *prefix, const struct line_template *cached,
		     const struct auxflow_sample *sample, enum layout_form form, size_t blocks)
{
	const struct auxflow_edge *edge = sample->edge;
	const struct segment *segment = first_segment(cached);
	bool moved = cached->id != edge->id;

	to = write_prefix(to, prefix);
	if (form != FORM_CALL)
		return blocks > 4 ? write_segment(to, segment, 6, edge, moved)
				  : write_segment(to, segment, 4, edge, moved);
	to = write_segment(to, segment, 2, edge, false);
	segment = next_segment(segment);
	to = write_spaces(to, (uint32_t)sample->depth);
	to = write_segment(to, segment, 2, edge, moved);
	segment = next_segment(segment);
	to = write_spaces(to, selected_width(sample));
	return write_segment(to, segment, 1, edge, moved && segment->length > ADDRESS_WIDTH);
}

/* Handles any sample, and fills the cache for those to come. */
static __attribute__((noinline)) struct cursor write_slowly(struct writer *writer, const char *at,
							    const struct auxflow_sample *sample)
{
	struct cache *cache = writer->cache;
	struct auxflow_text *out = writer->line.out;
	const struct line_template *cached = NULL;
	struct prefix *prefix = NULL;

	end_text_at(out, at);
	if (sample->kind == AUXFLOW_SAMPLE && sample->edge->id) {
		prefix = prefix_of(&cache->prefixes, sample);
		prefix_update(&cache->prefixes, prefix, sample->time, sample->period);
		if (prefix->layout && prefix->hidden)
			return cursor_of(out);
		cached = prefix->layout ? template_of_edge(cache, sample) : NULL;
	}
	if (!cached) {
		print_plainly(&writer->line, sample);
		return cursor_of(out);
	}

	enum layout_form form = prefix->layout->form;

	if (cached->hidden ||
	    !auxflow_text_reserve(out, room_for(prefix, cached, spaces_of(sample, form))))
		return cursor_of(out);
	at = write_line(out->data + out->length, prefix, cached, sample, form, 0);
	if (form == FORM_OTHER)
		return write_other_parts(&writer->line, at, sample, cached);
	end_text_at(out, at);
	return cursor_of(out);
}

/* Returns false, with nothing written, if the line needs more care. */
HOT bool write_quickly(struct writer *writer, struct cursor *cursor,
		       const struct auxflow_sample *sample, const struct line_template *cached)
{
	struct prefixes *prefixes = &writer->cache->prefixes;
	struct prefix *prefix = prefix_of(prefixes, sample);

	prefix_update(prefixes, prefix, sample->time, sample->period);
	if (RARELY(!prefix->layout))
		return false;
	if (RARELY(prefix->hidden | cached->hidden))
		return true;

	enum layout_form form = prefix->layout->form;

	if (RARELY((size_t)(cursor->end - cursor->at) <=
		   room_for(prefix, cached, spaces_of(sample, form))))
		return false;
	cursor->at = write_line(cursor->at, prefix, cached, sample, form,
				usual_blocks(writer->cache, prefix));
	if (form == FORM_OTHER)
		*cursor = write_other_parts(&writer->line, cursor->at, sample, cached);
	return true;
}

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
static bool has_long_series(const struct printer *printer, const struct auxflow_sample *samples,
			    size_t count)
{
	const size_t places = 12, most_changes = 3;
	size_t changes = 0;

	for (size_t i = 1; i < count; i += count / places + 1)
		changes += samples[i].kind != AUXFLOW_SAMPLE ||
			   samples[i].context != samples[i - 1].context ||
			   printer->layouts[samples[i].event->index].form != FORM_ONE_SEGMENT;
	return changes <= most_changes;
}

HOT void write_each_sample(struct writer *writer, const struct auxflow_sample *sample, size_t count)
{
	const struct auxflow_sample *end = sample + count;
	struct cache *cache = writer->cache;
	struct cursor cursor = cursor_of(writer->line.out);
	bool has_series = has_long_series(cache->printer, sample, count);

	while (sample < end) {
		const struct line_template *cached = template_of_site(cache, sample);
		struct series_input rest = { .model = sample, .count = (size_t)(end - sample) };
		size_t done = cached && has_series ? write_series(cache, &cursor, rest) : 0;

		if (!done && RARELY(!cached || !write_quickly(writer, &cursor, sample, cached)))
			cursor = write_slowly(writer, cursor.at, sample);
		sample += done ? done : 1;
	}
	end_text_at(writer->line.out, cursor.at);
}

/* @sample has the event of all samples. */
HOT void write_run(struct writer *writer, struct cursor *cursor, struct auxflow_sample *sample,
		   const struct auxflow_run *run)
{
	const struct auxflow_step *step = run->steps, *end = step + run->count;

	sample->context = &run->origin->context;
	while (step < end) {
		struct series_input rest = { sample, step, (size_t)(end - step),
					     .has_steps = true };
		size_t done = 0;

		sample->edge = step->edge;
		sample->time = step->time;
		if (step->kinds & AUXFLOW_STEP_BRANCH &&
		    RARELY(!(done = write_series(writer->cache, cursor, rest))))
			*cursor = write_slowly(writer, cursor->at, sample);
		step += done ? done : 1;
	}
}

HOT void write_each_run(struct writer *writer, const struct auxflow_event *event,
			const struct auxflow_flow *flow)
{
	struct cursor cursor = cursor_of(writer->line.out);
	struct auxflow_sample sample = { .event = event, .period = 1 };

	for (size_t i = 0; i < flow->run_count; i++)
		write_run(writer, &cursor, &sample, &flow->runs[i]);
	end_text_at(writer->line.out, cursor.at);
}

WITH_AVX2 static void write_samples_with_avx2(struct writer *writer,
					      const struct auxflow_sample *samples, size_t count)
{
	write_each_sample(writer, samples, count);
}

WITH_AVX2 static void write_runs_with_avx2(struct writer *writer, const struct auxflow_event *event,
					   const struct auxflow_flow *flow)
{
	write_each_run(writer, event, flow);
}

/* Returns false if @out has failed. */
static bool begin_writing(struct writer *writer, struct cache *cache, struct auxflow_text *out)
{
	*writer = (struct writer){
		.line = { cache->printer, .out = out, .source_code = cache->source_code,
			  .cache = cache },
		.cache = cache,
		.start = out->length,
	};
	cache_begin_batch(cache);
	if (cache->prefixes.can_cache && !cache->printer->common->reference)
		writer->line.write_value = write_value;
	return auxflow_text_reserve(out, MOST_SURPLUS);
}

static void end_writing(const struct writer *writer, size_t line_count)
{
	if (line_count)
		writer->cache->line_length =
			(writer->line.out->length - writer->start) / line_count;
}

void write_samples(struct cache *cache, const struct auxflow_sample *samples, size_t count,
		   struct auxflow_text *out)
{
	struct writer writer;

	if (!begin_writing(&writer, cache, out))
		return;
	if (HAS_AVX2)
		write_samples_with_avx2(&writer, samples, count);
	else
		write_each_sample(&writer, samples, count);
	end_writing(&writer, count);
}

void write_branches(struct cache *cache, const struct auxflow_event *event,
		    const struct auxflow_flow *flow, struct auxflow_text *out)
{
	struct writer writer;

	if (!begin_writing(&writer, cache, out))
		return;
	if (HAS_AVX2)
		write_runs_with_avx2(&writer, event, flow);
	else
		write_each_run(&writer, event, flow);
	end_writing(&writer, flow->step_count);
}
