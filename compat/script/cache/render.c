#include "script/cache/render.h"

#include "dump/dump.h"
#include "script/print/parts.h"
#include "script/cache/repeat.h"

static void render_record(struct line *line)
{
	const struct auxflow_sample *sample = line->sample;
	const struct auxflow_record *record = sample->extra->record;

	if (sample->event && sample->context) {
		line->layout = &line->printer->layouts[sample->event->index];
		print_parts(line, &line->layout->text, 0, line->layout->record_parts);
	}
	dump_record(line->out, line->printer->dialect, record, sample->context);
}

/* The reference for all that the cache does. */
static void render_plainly(struct line line, const struct auxflow_sample *sample)
{
	struct printer *printer = line.printer;

	line.sample = sample;
	line.cache = NULL;
	switch (sample->kind) {
	case AUXFLOW_SAMPLE:
		line.layout = &printer->layouts[sample->event->index];
		if (printer->selects || filter_passes(&printer->filter, sample))
			print_parts(&line, &line.layout->text, 0, line.layout->text.count);
		break;
	case AUXFLOW_SAMPLE_ERROR:
		if (!printer->options->common.itrace.disabled)
			dump_trace_error(line.out, sample->extra->error);
		break;
	case AUXFLOW_SAMPLE_RECORD:
		render_record(&line);
		break;
	default:
		auxflow_text_append(line.out, sample->extra->values.raw,
				    sample->extra->values.raw_size);
	}
}

/* Prints all after the first run of edge parts. The second one is stored at @offset. */
HOT void finish_line(struct line *line, const struct plan *plan, size_t offset)
{
	const struct auxflow_text *store = &line->cache->store;

	for (size_t i = 0; i < plan->step_count; i++) {
		part_printer *step = plan->steps[i];

		if (step) {
			if (step != print_ipc || line->sample->ipc_cycles)
				step(line);
			continue;
		}

		struct further_run run = further_run_at(store->data + offset);

		put_chunks(line->out, run.text, run.length);
		offset += sizeof(run.length) + run.length;
	}
}

/* Returns the tag of the edge's text, or 0 if the line is hidden. */
HOT uint64_t render_cached(struct cache *cache, struct line *line, struct pen *pen,
			   struct head *head, const struct auxflow_sample *sample)
{
	cache_moment(cache, head, sample);
	if (RARELY(head->hidden))
		return 0;

	const struct edge_slot edge = *cache_edge(cache, head, sample);
	enum plan_form form = head->plan->form;

	if (RARELY(edge.length == HIDDEN) ||
	    !make_room(line->out, pen, longest_line(cache, head) + spaces_in(sample, form)))
		return 0;

	const char *body = cache->store.data + edge.offset;
	char *start = pen->at, *rest = copy_chunks(start, head->text.data, head->text.length);

	memcpy(start + head->digits_at, &head->digits, sizeof(head->digits));
	pen->at = copy_chunks(rest, body, edge.length);
	if (form == PLAN_CALL) {
		pen->at = finish_call(pen->at, sample, body + edge.length);
	} else if (form == PLAN_OTHER) {
		lay_down_pen(line->out, *pen);
		line->layout = head->layout;
		line->scene = head->scenes[0];
		line->sample = sample;
		finish_line(line, head->plan, edge.offset + edge.length);
		*pen = take_pen(line->out);
	}
	return edge.tag;
}

/* Returns the tag of the edge's text and sets *@head, or returns 0 if no cached line was made. */
HOT uint64_t render_one(struct line *line, struct pen *pen, const struct auxflow_sample *sample,
			struct head **head)
{
	if (RARELY(sample->kind != AUXFLOW_SAMPLE || !sample->edge->id ||
		   !(*head = cache_head(line->cache, sample))->layout)) {
		lay_down_pen(line->out, *pen);
		render_plainly(*line, sample);
		*pen = take_pen(line->out);
		return 0;
	}
	return render_cached(line->cache, line, pen, *head, sample);
}

HOT void render_all(struct line *line, const struct auxflow_sample *sample, size_t count,
		    line_repeater *repeat)
{
	struct cache *cache = line->cache;
	struct pen pen = take_pen(line->out);
	bool repeats = has_long_runs(sample, count);

	for (const struct auxflow_sample *end = sample + count; sample < end; sample++) {
		struct head *head;
		uint64_t tag = render_one(line, &pen, sample, &head);

		if (!repeats || !tag || !fits_stencil(head))
			continue;

		struct repeated last =
			repeat(cache, head, tag, sample, end, &(struct pen){ pen.at, pen.end });

		sample = last.sample;
		pen.at = last.end;
	}
	lay_down_pen(line->out, pen);
}

WIDE_MOVES static void render_all_widely(struct line *line, const struct auxflow_sample *samples,
					 size_t count)
{
	render_all(line, samples, count, repeat_line_widely);
}

/* Returns the first step that it cannot stamp, or @end. */
HOT const struct auxflow_step *stamp_branches(const struct cache *cache, const struct head *head,
					      struct pen *pen, const struct auxflow_step *step,
					      const struct auxflow_step *end)
{
	const struct stencil stencil = cut_stencil(cache, head, head->stamped_scene, pen->end);

	for (; step < end; step++)
		if (step->kinds & AUXFLOW_STEP_BRANCH &&
		    !stamp(&stencil, &pen->at, step->edge, step->time, 0))
			break;
	return step;
}

/* Makes a line the long way, which may let the next ones be stamped. */
static __attribute__((noinline)) struct pen render_step(struct line *line, struct pen pen,
							struct auxflow_sample *sample,
							const struct auxflow_step *step)
{
	struct head *head;

	sample->edge = step->edge;
	sample->time = step->time;

	uint64_t tag = render_one(line, &pen, sample, &head);

	if (tag && head->plan->form == PLAN_WHOLE && fits_stencil(head))
		head->stamped_scene = tag - step->edge->id;
	return pen;
}

HOT void render_run(struct line *line, struct pen *pen, struct auxflow_sample *sample,
		    const struct auxflow_run *run)
{
	const struct auxflow_step *step = run->steps, *end = step + run->count;

	/* A whole VM entry has a context of its own, whose head would displace the host's. */
	if (run->count == 1 && !(step->kinds & AUXFLOW_STEP_BRANCH))
		return;
	sample->context = &run->origin->context;
	sample->time = step->time;

	const struct head *head = cache_head(line->cache, sample);

	for (; step < end; step++) {
		if (head->stamped_scene &&
		    (step = stamp_branches(line->cache, head, pen, step, end)) == end)
			return;
		if (step->kinds & AUXFLOW_STEP_BRANCH)
			*pen = render_step(line, *pen, sample, step);
	}
}

HOT void render_runs(struct line *line, const struct auxflow_event *event,
		     const struct auxflow_flow flow)
{
	struct auxflow_sample sample = { .event = event, .period = 1 };
	struct pen pen = take_pen(line->out);

	for (size_t i = 0; i < flow.run_count; i++)
		render_run(line, &pen, &sample, &flow.runs[i]);
	lay_down_pen(line->out, pen);
}

WIDE_MOVES static void render_runs_widely(struct line *line, const struct auxflow_event *event,
					  const struct auxflow_flow *flow)
{
	render_runs(line, event, *flow);
}

static bool begin_lines(struct line *line, struct cache *cache, struct auxflow_text *out)
{
	*line = (struct line){ .printer = cache->printer, .out = out, .cache = cache };
	return cache_prepare(cache) && auxflow_text_reserve(out, CHUNK);
}

static int end_lines(const struct line *line, struct auxflow_error *error)
{
	return line->out->failed || line->cache->store.failed ? auxflow_out_of_memory(error) : 0;
}

int render_samples(struct cache *cache, struct source_code *source_code,
		   const struct auxflow_sample *samples, size_t count, struct auxflow_text *out,
		   struct auxflow_error *error)
{
	struct line line;

	if (!begin_lines(&line, cache, out))
		return auxflow_out_of_memory(error);
	line.source_code = source_code;
	if (HAS_WIDE_MOVES)
		render_all_widely(&line, samples, count);
	else
		render_all(&line, samples, count, repeat_line);
	return end_lines(&line, error);
}

int render_branches(struct cache *cache, const struct auxflow_event *event,
		    const struct auxflow_flow *flow, struct auxflow_text *out,
		    struct auxflow_error *error)
{
	struct line line;

	if (!begin_lines(&line, cache, out))
		return auxflow_out_of_memory(error);
	if (HAS_WIDE_MOVES)
		render_runs_widely(&line, event, flow);
	else
		render_runs(&line, event, *flow);
	return end_lines(&line, error);
}
