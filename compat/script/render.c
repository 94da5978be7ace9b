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

/* Prints all after the first run of edge parts. The second one is stored at @offset. */
static void finish_line(struct line *line, const struct plan *plan, size_t offset)
{
	const struct auxflow_text *store = &line->cache->store;

	for (size_t i = 0; i < plan->step_count; i++) {
		uint32_t length;

		if (plan->steps[i]) {
			plan->steps[i](line);
			continue;
		}
		memcpy(&length, store->data + offset, sizeof(length));
		offset += sizeof(length);
		put_chunks(line->out, store->data + offset, length);
		offset += length;
	}
}

static inline void render_cached(struct cache *cache, struct line *line, struct head *head,
				 const struct auxflow_sample *sample)
{
	struct auxflow_text *out = line->out;

	cache_moment(cache, head, sample);
	if (head->hidden)
		return;

	struct edge_slot edge = cache_edge(cache, head, sample);
	size_t head_length = head->text.length;

	if (edge.length == HIDDEN || !auxflow_text_reserve(out, head_length + edge.length + CHUNK))
		return;

	char *start = out->data + out->length;
	const char *body = cache->store.data + edge.offset;

	out->length += head_length + edge.length;
	copy_chunks(start, head->text.data, head_length);
	memcpy(start + head->digits_at, &head->digits, sizeof(head->digits));
	copy_chunks(start + head_length, body, edge.length);
	if (head->plan->step_count) {
		line->layout = head->layout;
		line->sample = sample;
		line->scene = head->scenes[0];
		finish_line(line, head->plan, edge.offset + edge.length);
	}
}

int render_samples(struct cache *cache, struct source_code *source_code,
		   const struct auxflow_sample *samples, size_t count, struct auxflow_text *out,
		   struct auxflow_error *error)
{
	struct line line = {
		.printer = cache->printer, .out = out, .source_code = source_code, .cache = cache
	};
	const struct auxflow_context *context = NULL;
	struct head *head = NULL;

	if (!cache_prepare(cache))
		return auxflow_out_of_memory(error);
	for (const struct auxflow_sample *sample = samples; sample < samples + count; sample++) {
		bool cacheable = sample->kind == AUXFLOW_SAMPLE && sample->edge->id;

		if (cacheable && (sample->context != context || sample->event != head->event)) {
			context = sample->context;
			head = cache_head(cache, sample);
		}
		if (cacheable && head->layout)
			render_cached(cache, &line, head, sample);
		else
			render_plainly(line, sample);
	}
	return out->failed || cache->store.failed ? auxflow_out_of_memory(error) : 0;
}
