#include "script/cache/writer.h"

#include "script/cache/series.h"
#include "script/print/parts.h"

/* The loops are compiled twice, since AVX2 halves their moves. */
#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#else
#define WITH_AVX2
#define HAS_AVX2 false
#endif

struct writer {
	struct line line;
	struct cache *cache;
	size_t start; /* the length that the output had before */
};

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
