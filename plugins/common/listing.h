/*
 * For reports that list calls, and are written while the trace is decoded. The plugin's take op
 * notes in order what is to be written, as records of one size, and any worker then formats them.
 * A plugin has a struct listing at the start of its state, and uses LISTING_OPS in its descriptor,
 * with a write op that is or calls listing_write().
 */
#ifndef COMMON_LISTING_H
#define COMMON_LISTING_H

#include <auxflow/calls.h>
#include <auxflow/report.h>
#include <stdatomic.h>

/* So many bytes of any text can be read, which lets a short one be copied without a call. */
#define LISTED_TEXT_LEAST 16

struct listed_text {
	size_t size, first_size;
	char bytes[];
};

/* A function that some record names. Only @text changes once it has been filled in. */
struct listed_function {
	uint32_t function;
	uint32_t number;   /* from 1, in the order of first use, and so the same for any jobs */
	const char *label; /* the plugin's to set */
	_Atomic(struct listed_text *) text;
};

struct listing {
	struct auxflow_calls *calls;
	struct auxflow_report out;
	/*
	 * Appends the text for the first @size bytes of @records. That may be @out itself, so each
	 * record is to be copied before its text is made.
	 */
	void (*format)(const struct listing *listing, const struct auxflow_text *records,
		       size_t size, struct auxflow_text *out);
	/*
	 * Makes the text that each mention of a function has, in two parts, and returns the size of
	 * the first. Both ops run on any worker.
	 */
	size_t (*describe)(const struct listing *listing, const struct listed_function *function,
			   struct auxflow_text *out);

	struct auxflow_text records; /* append to this; a failure is reported later */
	uint64_t written;	     /* bytes */
	bool in_order;
	struct auxflow_arena arena;
	struct listed_function **functions;
	size_t function_capacity;
	uint32_t function_count;
};

int listing_summarize(void *self, void **worker, const struct auxflow_flow *flow,
		      struct auxflow_text *summary, struct auxflow_error *error);
int listing_combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		    struct auxflow_error *error);
int listing_synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		       struct auxflow_error *error);
int listing_write(void *self, struct auxflow_text *summary, struct auxflow_error *error);
void listing_free_worker(void *self, void *worker);

#define LISTING_OPS                                                                                \
	.summarize = listing_summarize, .combine = listing_combine,                                \
	.synthesize = listing_synthesize, .free_worker = listing_free_worker

/* At the end of the take op, and after records that flush adds. */
int listing_end_records(struct listing *listing, struct auxflow_error *error);
/* From the flush op: takes the last moves. The plugin then publishes the report. */
int listing_finish(struct listing *listing, struct auxflow_error *error);
void listing_free(struct listing *listing);

struct listed_function *listing_add_function(struct listing *listing, uint32_t function);
const struct listed_text *listing_make_text(const struct listing *listing,
					    struct listed_function *function);

/* From the take op. NULL if out of memory. */
static inline struct listed_function *listing_function(struct listing *listing, uint32_t function)
{
	return function < listing->function_capacity && listing->functions[function]
		       ? listing->functions[function]
		       : listing_add_function(listing, function);
}

/* What the describe op makes of the function. On any worker; NULL if out of memory. */
static inline const struct listed_text *listing_text(const struct listing *listing,
						     struct listed_function *function)
{
	const struct listed_text *text = atomic_load(&function->text);

	return text ? text : listing_make_text(listing, function);
}

/* Writes at most 20 digits, many times quicker than printf() does, and returns their end. */
static inline char *put_decimal(char *to, uint64_t value)
{
	size_t length = 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		length++;
	for (size_t i = length; i--; value /= 10)
		to[i] = (char)('0' + value % 10);
	return to + length;
}

#endif
