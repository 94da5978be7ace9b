#include "listing.h"

#include <stdlib.h>

int listing_summarize(void *self, void **worker, const struct auxflow_flow *flow,
		      struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_calls_summarize(((struct listing *)self)->calls, worker, flow, summary,
				       error);
}

void listing_free_worker(void *self, void *worker)
{
	auxflow_calls_free_worker(((struct listing *)self)->calls, worker);
}

/* With no other thread to give them to, records are formatted while they are in the cache. */
int listing_end_records(struct listing *listing, struct auxflow_error *error)
{
	if (listing->records.failed)
		return auxflow_out_of_memory(error);
	if (!listing->in_order)
		return 0;

	/* Otherwise the write op may be changing this. */
	size_t before = listing->out.text.length;

	listing->format(listing, &listing->records, listing->records.length, &listing->out.text);
	listing->records.length = 0;
	listing->written += listing->out.text.length - before;
	return auxflow_report_write_if_full(&listing->out, error);
}

int listing_combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		    struct auxflow_error *error)
{
	struct listing *listing = self;

	listing->in_order = flow->in_order;
	if (auxflow_calls_combine(listing->calls, flow, summary, error))
		return -1;

	struct auxflow_text spare = *summary;

	*summary = listing->records;
	listing->records = spare;
	listing->records.length = 0;
	return 0;
}

/* The text follows the records in their buffer, and their size follows the text. */
int listing_synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		       struct auxflow_error *error)
{
	const struct listing *listing = self;
	struct auxflow_text *buffer = flow->summary;
	size_t size = buffer->length;

	if (!size)
		return 0;
	listing->format(listing, buffer, size, buffer);
	auxflow_text_append(buffer, &size, sizeof(size));
	return buffer->failed ? auxflow_out_of_memory(error) : 0;
}

/* Small texts are gathered, since most batches of a filtered report have little to write. */
int listing_write(void *self, struct auxflow_text *summary, struct auxflow_error *error)
{
	struct listing *listing = self;
	struct auxflow_report *out = &listing->out;
	size_t start, size;

	if (!summary->length)
		return 0;
	memcpy(&start, summary->data + summary->length - sizeof(start), sizeof(start));
	size = summary->length - sizeof(start) - start;
	listing->written += size;
	if (size < 1 << 14) {
		auxflow_text_append(&out->text, summary->data + start, size);
		return auxflow_report_write_if_full(out, error);
	}
	if (auxflow_output_drain(&out->output, &out->text, error))
		return -1;
	return auxflow_output_write(&out->output, summary->data + start, size, error);
}

int listing_finish(struct listing *listing, struct auxflow_error *error)
{
	listing->in_order = true;
	return auxflow_calls_finish(listing->calls, error);
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->function_capacity; i++)
		if (listing->functions[i])
			free(listing->functions[i]->text);
	free(listing->functions);
	auxflow_arena_free(&listing->arena);
	auxflow_text_free(&listing->records);
	auxflow_calls_destroy(listing->calls);
	auxflow_report_close(&listing->out);
}

struct listed_function *listing_add_function(struct listing *listing, uint32_t function)
{
	size_t known = listing->function_capacity;
	struct listed_function *listed = auxflow_arena_alloc(&listing->arena, sizeof(*listed));

	if (!listed || auxflow_grow(&listing->functions, &listing->function_capacity,
				    (size_t)function + 1, sizeof(struct listed_function *)))
		return NULL;
	while (known < listing->function_capacity)
		listing->functions[known++] = NULL;
	listed->function = function;
	listed->number = ++listing->function_count;
	return listing->functions[function] = listed;
}

/* Workers that race make the same text, and the first one's is kept. */
const struct listed_text *listing_make_text(const struct listing *listing,
					    struct listed_function *function)
{
	struct auxflow_text made = { 0 };
	struct listed_text *text = NULL, *earlier = NULL;
	size_t first_size = listing->describe(listing, function, &made);

	if (!made.failed && (text = calloc(1, sizeof(*text) + made.length + LISTED_TEXT_LEAST))) {
		*text = (struct listed_text){ made.length, first_size };
		if (made.length)
			memcpy(text->bytes, made.data, made.length);
	}
	auxflow_text_free(&made);
	if (!text || atomic_compare_exchange_strong(&function->text, &earlier, text))
		return text;
	free(text);
	return earlier;
}
