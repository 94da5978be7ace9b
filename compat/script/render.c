#include "script/render.h"

#include "dump/dump.h"
#include "script/parts.h"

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

/* The shortest parts are called by name, so that the linker can inline them. */
HOT void run_step(struct line *line, part_printer *step)
{
	if (step == print_call_indent)
		print_call_indent(line);
	else if (step == print_call_padding)
		print_call_padding(line);
	else if (step != print_ipc || line->sample->ipc_cycles)
		step(line);
}

/* Prints all after the first run of edge parts. The second one is stored at @offset. */
HOT void finish_line(struct line *line, const struct plan *plan, size_t offset)
{
	const struct auxflow_text *store = &line->cache->store;

	for (size_t i = 0; i < plan->step_count; i++) {
		uint32_t length;

		if (plan->steps[i]) {
			run_step(line, plan->steps[i]);
			continue;
		}
		memcpy(&length, store->data + offset, sizeof(length));
		offset += sizeof(length);
		put_chunks(line->out, store->data + offset, length);
		offset += length;
	}
}

HOT void render_cached(struct cache *cache, struct line *line, struct head *head,
		       const struct auxflow_sample *sample, bool has_steps)
{
	struct auxflow_text *out = line->out;

	cache_moment(cache, head, sample);
	if (head->hidden)
		return;

	struct edge_slot edge = cache_edge(cache, head, sample);
	size_t head_length = head->text.length, digits_at = head->digits_at;

	if (edge.length == HIDDEN || !auxflow_text_reserve(out, head_length + edge.length + CHUNK))
		return;

	char *start = out->data + out->length;
	const char *body = cache->store.data + edge.offset;
	uint64_t digits = head->digits;

	out->length += head_length + edge.length;
	copy_chunks(start, head->text.data, head_length);
	memcpy(start + digits_at, &digits, sizeof(digits));
	copy_chunks(start + head_length, body, edge.length);
	if (has_steps) {
		line->sample = sample;
		finish_line(line, head->plan, edge.offset + edge.length);
	}
}

HOT bool is_cacheable(const struct auxflow_sample *sample)
{
	return sample->kind == AUXFLOW_SAMPLE && sample->edge->id;
}

/* Renders samples for as long as they share @head. Returns the first that does not. */
HOT const struct auxflow_sample *render_run(struct line *line, struct head *head,
					    const struct auxflow_sample *sample,
					    const struct auxflow_sample *end, bool has_steps)
{
	const struct auxflow_context *context = sample->context;
	const struct auxflow_event *event = sample->event;
	struct cache *cache = line->cache;

	line->layout = head->layout;
	line->scene = head->scenes[0];
	do
		render_cached(cache, line, head, sample++, has_steps);
	while (sample < end && sample->context == context && sample->event == event &&
	       is_cacheable(sample));
	return sample;
}

HOT void render_all(struct line line, const struct auxflow_sample *sample, size_t count)
{
	for (const struct auxflow_sample *end = sample + count; sample < end;) {
		struct head *head = is_cacheable(sample) ? cache_head(line.cache, sample) : NULL;

		if (!head || !head->layout)
			render_plainly(line, sample++);
		else if (head->plan->step_count)
			sample = render_run(&line, head, sample, end, true);
		else
			sample = render_run(&line, head, sample, end, false);
	}
}

#ifdef __x86_64__
#define WIDE_MOVES __attribute__((target("avx2")))
#define HAS_WIDE_MOVES __builtin_cpu_supports("avx2")
#else
#define WIDE_MOVES
#define HAS_WIDE_MOVES false
#endif

WIDE_MOVES static void render_all_widely(struct line line, const struct auxflow_sample *samples,
					 size_t count)
{
	render_all(line, samples, count);
}

int render_samples(struct cache *cache, struct source_code *source_code,
		   const struct auxflow_sample *samples, size_t count, struct auxflow_text *out,
		   struct auxflow_error *error)
{
	struct line line = {
		.printer = cache->printer, .out = out, .source_code = source_code, .cache = cache
	};

	if (!cache_prepare(cache))
		return auxflow_out_of_memory(error);
	if (HAS_WIDE_MOVES)
		render_all_widely(line, samples, count);
	else
		render_all(line, samples, count);
	return out->failed || cache->store.failed ? auxflow_out_of_memory(error) : 0;
}
