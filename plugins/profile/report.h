/* What every output of "auxflow profile" is given: the options, the totals and the place to write.
 */
#ifndef PROFILE_REPORT_H
#define PROFILE_REPORT_H

#include "loss.h"
#include <auxflow/counts.h>
#include <auxflow/report.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* These three are in the order of their options' choices. */
enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_CALLGRIND,
	FORMAT_PPROF,
	FORMAT_BOLT,
	FORMAT_LLVM
};

enum grouping {
	BY_FUNCTION,
	BY_IMAGE,
	BY_THREAD,
	BY_FILE,
	BY_LINE
};

enum weight {
	WEIGHT_INSTRUCTIONS,
	WEIGHT_CYCLES,
	WEIGHT_TIME,
	WEIGHT_CALLS
};

struct report {
	struct auxflow_session *session;
	const char *recording;
	enum format format;
	enum grouping grouping;
	enum weight weight;
	bool by_total;
	uint64_t top;	    /* 0 for all rows */
	const char *chosen; /* the function of --function or --annotate, or NULL */
	bool has_time, has_cycles;

	struct auxflow_cost cost; /* of all that passes the filters */
	struct loss loss;

	struct auxflow_report out;
	struct auxflow_arena arena;
};

static inline void cost_add(struct auxflow_cost *sum, const struct auxflow_cost *more)
{
	sum->instructions += more->instructions;
	sum->cycles += more->cycles;
	sum->time += more->time;
}

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Says whether the user's @chosen means the function of this @name, with or without parameters. */
bool name_matches(const char *name, const char *chosen);
int fail_for_want_of_function(const struct report *report, struct auxflow_error *error);

/* Returns a terminated copy that lasts as long as the report, or NULL. It empties @text. */
const char *report_keep(struct report *report, struct auxflow_text *text);

/* Formats the text for @count items on all workers, some at a time, and writes it in order. */
typedef void formatter(const void *argument, size_t first, size_t end, struct auxflow_text *text);
int report_write_items(struct report *report, size_t count, formatter *format, const void *argument,
		       struct auxflow_error *error);

/* Append a number, several times as fast as printf does. */
void text_decimal(struct auxflow_text *text, uint64_t number, char after);
void text_hexadecimal(struct auxflow_text *text, uint64_t number, char after);

#endif
