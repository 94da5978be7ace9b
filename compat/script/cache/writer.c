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
#define MOST_SURPLUS STORE_OVERREAD

/* Where lines are longer than this on average, more blocks are moved for each. */
#define LONG_LINE 170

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

/* Moves at least @least bytes, which is a multiple of a block. Returns the end of the text. */
HOT char *copy_blocks(char *to, const char *from, size_t length, size_t least)
{
#ifdef __SANITIZE_THREAD__
	/* Another thread may be writing the surplus bytes, whose values are never used. */
	memcpy(to, from, length);
#else
#pragma GCC unroll 8
	for (size_t done = 0; done < least; done += BLOCK)
		*(text_block *)(to + done) = *(const text_block *)(from + done);
	for (size_t done = least; RARELY(done < length); done += 4 * BLOCK)
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			((text_block *)(to + done))[i] = ((const text_block *)(from + done))[i];
#endif
	return to + length;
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

/* With @moved, the edge's addresses replace those of the segment. */
HOT char *write_segment(char *to, const struct segment *segment, size_t least,
			const struct auxflow_edge *edge, bool moved)
{
	char *end = copy_blocks(to, segment->text, segment->length, least);

	if (moved) {
		write_address(to + segment->from_at, edge->from);
		write_address(to + segment->to_at, edge->to);
	}
	return end;
}

HOT char *write_prefix(char *to, const struct prefix *prefix)
{
	char *end = copy_blocks(to, prefix->text.data, prefix->text.length, 3 * BLOCK);

	memcpy(to + prefix->digits_at, &prefix->digits, sizeof(prefix->digits));
	return end;
}

static void append_segment(struct auxflow_text *out, const struct segment *segment,
			   const struct auxflow_edge *edge, bool moved)
{
	if (auxflow_text_reserve(out, segment->length + MOST_SURPLUS))
		end_text_at(out, write_segment(out->data + out->length, segment, 2 * BLOCK, edge,
					       moved));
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

/* Writes all after the first segment, for a layout of any form. */
static void write_other_parts(struct line *line, const struct line_template *cached)
{
	const struct layout *layout = line->layout;
	const struct auxflow_edge *edge = line->sample->edge;
	const struct segment *segment = first_segment(cached);

	for (size_t i = layout->first_sample_part; i < layout->part_count; i++) {
		if (layout->parts[i].dependency == DEPENDS_ON_SAMPLE) {
			layout->parts[i].print(line);
		} else if (layout->parts[i - 1].dependency == DEPENDS_ON_SAMPLE) {
			segment = next_segment(segment);
			append_segment(line->out, segment, edge, cached->id != edge->id);
		}
	}
}

HOT size_t spaces_of(const struct auxflow_sample *sample, enum layout_form form)
{
	return form == FORM_CALL ? (size_t)sample->depth + noted_width(sample) : 0;
}

HOT size_t room_for(const struct prefix *prefix, const struct line_template *cached, size_t spaces)
{
	return prefix->text.length + cached->size + spaces + MOST_SURPLUS;
}

/* Writes the whole line, or with FORM_OTHER only as far as its first segment. */
HOT char *write_line(char *to, const struct prefix *prefix, const struct line_template *cached,
		     const struct auxflow_sample *sample, enum layout_form form, bool is_long)
{
	const struct auxflow_edge *edge = sample->edge;
	const struct segment *segment = first_segment(cached);
	bool moved = cached->id != edge->id;

	to = write_prefix(to, prefix);
	if (form != FORM_CALL)
		return is_long ? write_segment(to, segment, 6 * BLOCK, edge, moved)
			       : write_segment(to, segment, 4 * BLOCK, edge, moved);
	to = write_segment(to, segment, 2 * BLOCK, edge, false);
	segment = next_segment(segment);
	to = write_spaces(to, (uint32_t)sample->depth);
	to = write_segment(to, segment, 2 * BLOCK, edge, moved);
	segment = next_segment(segment);
	to = write_spaces(to, noted_width(sample));
	return write_segment(to, segment, BLOCK, edge, moved && segment->length > ADDRESS_WIDTH);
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
		cached = prefix->layout ? template_of_edge(cache, prefix, sample) : NULL;
	}
	if (!cached) {
		print_plainly(&writer->line, sample);
		return cursor_of(out);
	}

	enum layout_form form = prefix->layout->form;

	if (cached->hidden ||
	    !auxflow_text_reserve(out, room_for(prefix, cached, spaces_of(sample, form))))
		return cursor_of(out);
	end_text_at(out, write_line(out->data + out->length, prefix, cached, sample, form, false));
	if (form == FORM_OTHER) {
		writer->line.layout = prefix->layout;
		writer->line.sample = sample;
		write_other_parts(&writer->line, cached);
	}
	return cursor_of(out);
}

/* Returns false, with nothing written, unless the line's site has a template and there is room. */
HOT bool write_quickly(struct writer *writer, struct cursor *cursor, struct prefix *prefix,
		       const struct auxflow_sample *sample, enum layout_form form, bool is_long)
{
	const struct line_template *cached = template_of_site(
		prefix, auxflow_edge_site(sample->context, sample->edge), sample->note);

	prefix_update(&writer->cache->prefixes, prefix, sample->time, sample->period);
	if (RARELY(!cached || !prefix->layout))
		return false;
	if (RARELY(prefix->hidden | cached->hidden))
		return true;
	if (RARELY((size_t)(cursor->end - cursor->at) <=
		   room_for(prefix, cached, spaces_of(sample, form))))
		return false;
	cursor->at = write_line(cursor->at, prefix, cached, sample, form, is_long);
	if (form == FORM_OTHER) {
		end_text_at(writer->line.out, cursor->at);
		writer->line.layout = prefix->layout;
		writer->line.sample = sample;
		write_other_parts(&writer->line, cached);
		*cursor = cursor_of(writer->line.out);
	}
	return true;
}

HOT void write_each_sample(struct writer *writer, const struct auxflow_sample *sample, size_t count)
{
	struct cursor cursor = cursor_of(writer->line.out);
	bool is_long = writer->cache->has_long_lines;

	for (const struct auxflow_sample *end = sample + count; sample < end; sample++) {
		struct prefix *prefix = RARELY(sample->kind != AUXFLOW_SAMPLE || !sample->edge->id)
						? NULL
						: prefix_of(&writer->cache->prefixes, sample);

		if (RARELY(!prefix || !prefix->layout ||
			   !write_quickly(writer, &cursor, prefix, sample, prefix->layout->form,
					  is_long)))
			cursor = write_slowly(writer, cursor.at, sample);
	}
	end_text_at(writer->line.out, cursor.at);
}

HOT struct auxflow_sample branch_sample(const struct auxflow_event *event,
					const struct auxflow_context *context,
					const struct auxflow_step *step)
{
	return (struct auxflow_sample){ step->edge, context, event, .time = step->time,
					.period = 1 };
}

/* Only this function takes the address of a sample, so the loop below need not store one. */
static __attribute__((noinline)) struct cursor
write_branch_slowly(struct writer *writer, const char *at, const struct auxflow_event *event,
		    const struct auxflow_context *context, const struct auxflow_step *step)
{
	struct auxflow_sample sample = branch_sample(event, context, step);

	return write_slowly(writer, at, &sample);
}

HOT void write_run(struct writer *writer, struct cursor *cursor, const struct auxflow_event *event,
		   const struct auxflow_run *run, bool is_long)
{
	const struct auxflow_context *context = &run->origin->context;
	const struct auxflow_step *step = run->steps, *end = step + run->count;

	/* A whole VM entry has a context of its own, whose prefix would displace the host's. */
	if (run->count == 1 && !(step->kinds & AUXFLOW_STEP_BRANCH))
		return;

	struct auxflow_sample first = branch_sample(event, context, step);
	struct prefix *prefix = prefix_of(&writer->cache->prefixes, &first);
	bool is_simple = prefix->layout && prefix->layout->form == FORM_ONE_SEGMENT;

	for (; step < end; step++) {
		struct auxflow_sample sample = branch_sample(event, context, step);

		if (step->kinds & AUXFLOW_STEP_BRANCH &&
		    RARELY(!is_simple || !write_quickly(writer, cursor, prefix, &sample,
							FORM_ONE_SEGMENT, is_long)))
			*cursor = write_branch_slowly(writer, cursor->at, event, context, step);
	}
}

HOT void write_each_run(struct writer *writer, const struct auxflow_event *event,
			const struct auxflow_flow *flow)
{
	struct cursor cursor = cursor_of(writer->line.out);
	bool is_long = writer->cache->has_long_lines;

	for (size_t i = 0; i < flow->run_count; i++)
		write_run(writer, &cursor, event, &flow->runs[i], is_long);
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
	if (cache->prefixes.can_cache && !cache->printer->options->common.reference)
		writer->line.write_value = write_value;
	return auxflow_text_reserve(out, MOST_SURPLUS);
}

static void end_writing(const struct writer *writer, size_t line_count)
{
	writer->cache->has_long_lines =
		writer->line.out->length - writer->start > LONG_LINE * line_count;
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
