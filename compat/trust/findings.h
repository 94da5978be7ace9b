/* A session's trace errors in a user's terms: what went wrong, with which file, and what helps. */
#ifndef COMPAT_TRUST_FINDINGS_H
#define COMPAT_TRUST_FINDINGS_H

#include <auxflow/damage.h>

struct problem {
	const char *key; /* for programs to read */
	const char *title, *remedy;
};

struct finding {
	const struct problem *problem;
	struct auxflow_image *image; /* or NULL */
	uint64_t count, skipped, first_ip;
};

/* Findings with the same problem are adjacent. They last as long as the session. */
struct findings {
	struct finding *items;
	size_t count, capacity;
	uint64_t errors, skipped;
	uint64_t trace_size; /* 0 if unknown */
};

/* Free the items, even if this fails. */
int findings_gather(struct findings *findings, struct auxflow_session *session,
		    struct auxflow_error *error);

/* Indented lines for each problem. With @verbose, places that only symbols come from are listed. */
void findings_describe(const struct findings *findings, bool verbose, struct auxflow_text *out);
/* "12 trace errors; 1.5 KiB of the trace (2.0%) was skipped" */
void findings_headline(const struct findings *findings, struct auxflow_text *out);

/* By name. One file can have several images, such as the sections of a kernel: these are equal. */
int image_order(struct auxflow_image *a, struct auxflow_image *b);

/* The image's name and build id, without a newline. */
void describe_image(struct auxflow_image *image, struct auxflow_text *out);
/* Lines that say where a missing file was sought, or which build a stale one is from. */
void describe_search(struct auxflow_image *image, bool verbose, struct auxflow_text *out);
void describe_size(uint64_t bytes, struct auxflow_text *out);

static inline int fail_as_strict(struct auxflow_error *error)
{
	return auxflow_fail(error, "--strict: the trace has errors");
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
