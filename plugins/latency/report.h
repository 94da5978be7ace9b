/*
 * The finished figures, and the two ways to print them. A report borrows its strings and rows from
 * the struct measure.
 */
#ifndef LATENCY_REPORT_H
#define LATENCY_REPORT_H

#include "measure.h"

#include <auxflow/report.h>

/* A time of fewer ticks may be off by a quarter or more. */
#define COARSE_TICKS 4

/* In the order of the choices of --sort. From MINIMUM on they need a call that was seen whole. */
enum figure {
	CALLS,
	TOTAL,
	SELF,
	MINIMUM,
	MEDIAN,
	P99,
	P999,
	MAXIMUM,
	FIGURES
};

struct row {
	const char *name, *image; /* the image may be NULL */
	const char *label;	  /* no other function has it */
	uint64_t figures[FIGURES];
	uint64_t timed, sort_key;
	uint32_t function;
	const struct auxflow_calls *calls; /* to break ties */
};

struct report {
	const char *recording, *chosen;
	bool has_clock;
	struct auxflow_calls_totals totals;
	struct row *rows;
	size_t row_count, rows_left_out;
	/* With a chosen function. The histogram's buckets are as in histogram_by_powers(). */
	uint64_t histogram[65];
	size_t first_bucket, end_bucket;
	struct timed_call *slowest;
	size_t slowest_count;
	const struct explanation *explanation; /* or NULL */
};

static inline bool row_has(const struct report *report, const struct row *row, enum figure figure)
{
	return figure == CALLS || (report->has_clock && (figure < MINIMUM || row->timed));
}

/* If the clock was never seen to tick, any time is. */
static inline bool is_coarse(const struct report *report, uint64_t time)
{
	return !report->totals.resolution || time < COARSE_TICKS * report->totals.resolution;
}

static inline uint64_t bucket_start(size_t bucket)
{
	return bucket > 64 ? UINT64_MAX : bucket ? UINT64_C(1) << (bucket - 1) : 0;
}

struct words {
	char text[32];
};

/* To three digits. */
struct words in_words(uint64_t time, const char *prefix);
/* As the value of --time. */
void add_time_range(struct auxflow_text *text, const struct timed_call *call);
/* A further member of a JSON object. */
void add_number(struct auxflow_text *text, const char *key, bool known, uint64_t number);

void print_table(struct auxflow_text *text, const struct report *report);
void print_json(struct auxflow_text *text, const struct report *report);
/* Their parts for --explain. */
void print_causes(struct auxflow_text *text, const struct report *report);
void print_causes_json(struct auxflow_text *text, const struct report *report);

#endif
