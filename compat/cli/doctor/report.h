/*
 * What "doctor" has found, ready to be printed as text or as JSON. It points into the statistics
 * that it was made from, which must outlive it.
 */
#ifndef COMPAT_CLI_DOCTOR_REPORT_H
#define COMPAT_CLI_DOCTOR_REPORT_H

#include "command/stats.h"

#include <private/image.h>

#define REPORT_MOST_FACTS 40
#define REPORT_MOST_ADVICE 16

struct fact {
	const char *key, *label;
	enum {
		FACT_TEXT, /* NULL if it is unknown */
		FACT_COUNT,
		FACT_FLAG,
		FACT_BYTES,
		FACT_NANOSECONDS,
	} type;
	const char *text;
	uint64_t number;
};

struct advice {
	const char *option, *reason;
};

/* One file, however many images it was loaded as. */
struct report_image {
	struct auxflow_image *image;
	enum auxflow_image_state state;
	bool is_used;
	uint64_t branches;
};

/* Start with zeroes. */
struct doctor_report {
	const struct recording_stats *stats;
	struct fact facts[REPORT_MOST_FACTS];
	struct advice advice[REPORT_MOST_ADVICE];
	size_t fact_count, advice_count;
	struct report_image *images; /* by name */
	size_t image_count, image_capacity;
	struct auxflow_text command, events;
};

int report_create(struct doctor_report *report, const struct recording_stats *stats,
		  struct auxflow_error *error);
void report_free(struct doctor_report *report);

/* As the manual lists them, such as "found" or "stale". */
const char *image_state_name(enum auxflow_image_state state);

/* advice.c: call it once the images are listed. */
void report_advise(struct doctor_report *report);

/* text.c and json.c */
void report_as_text(const struct doctor_report *report, bool verbose, struct auxflow_text *out);
void report_as_json(const struct doctor_report *report, struct auxflow_text *out);

#endif
