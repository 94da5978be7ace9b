/*
 * Draws a flame graph as an SVG. The picture is complete without its script, which fits it to the
 * window and adds zoom, search and the box that follows the pointer.
 */
#ifndef COMMON_FLAME_H
#define COMMON_FLAME_H

#include <auxflow/report.h>

/* A frame of less than one part in so many is not worth drawing. */
#define FLAME_NARROWEST 10000

enum flame_kind {
	FLAME_OTHER, /* no function: a thread, or the like of "[gap]" */
	FLAME_USER,
	FLAME_KERNEL,
};

struct flame_frame {
	const char *name;  /* borrowed until the graph is written */
	uint64_t weight;   /* with its callees */
	uint64_t old, new; /* only in a graph that compares */
	uint32_t row;
	enum flame_kind kind;
	bool is_inlined;
};

/* Start with zeroes and fill in the first part. */
struct flame {
	const char *title;
	const char *unit;
	const char *remark; /* follows the total; may be NULL */
	bool compares;	    /* colours show the change from @old to @new */

	struct flame_frame *frames;
	size_t count, capacity;
};

/* The root comes first, on row 0, and each frame is followed by its descendants. */
bool flame_add(struct flame *flame, struct flame_frame frame);

/* The caller publishes the report. */
int flame_write(const struct flame *flame, struct auxflow_report *out, struct auxflow_error *error);

void flame_free(struct flame *flame);

#endif
