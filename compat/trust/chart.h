/* What "doctor" has found, ready to be printed as text or as JSON. */
#ifndef COMPAT_TRUST_CHART_H
#define COMPAT_TRUST_CHART_H

#include "trust/census.h"

#include <private/image.h>

#define CHART_MOST_FACTS 40
#define CHART_MOST_ADVICE 16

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
struct chart_image {
	struct auxflow_image *image;
	enum auxflow_image_state state;
	bool is_used;
	uint64_t branches;
};

/* Start with zeroes. */
struct chart {
	const struct census *census;
	struct fact facts[CHART_MOST_FACTS];
	struct advice advice[CHART_MOST_ADVICE];
	size_t fact_count, advice_count;
	struct chart_image *images; /* by name */
	size_t image_count, image_capacity;
	struct auxflow_text command, events;
};

int chart_draw_up(struct chart *chart, const struct census *census, struct auxflow_error *error);
void chart_free(struct chart *chart);

/* As the manual lists them, such as "found" or "stale". */
const char *chart_state_name(enum auxflow_image_state state);

/* advice.c: needs the images. */
void chart_advise(struct chart *chart);

/* chart_text.c and chart_json.c */
void chart_as_text(const struct chart *chart, bool verbose, struct auxflow_text *out);
void chart_as_json(const struct chart *chart, struct auxflow_text *out);

#endif
