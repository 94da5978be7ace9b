/* A session's trace errors in a user's terms: what went wrong, with which file, and what helps. */
#ifndef COMPAT_COMMAND_FINDINGS_H
#define COMPAT_COMMAND_FINDINGS_H

#include <auxflow/damage.h>
#include <private/image.h>

struct problem {
	const char *key; /* for programs to read */
	const char *title, *remedy;
	bool is_of_debug_file;
};

struct finding {
	const struct problem *problem;
	struct auxflow_image *image; /* or NULL */
	uint64_t count, skipped, first_ip;
};

/* Those of one problem are adjacent, most frequent first. They last as long as the session. */
struct findings {
	struct finding *items;
	size_t count, capacity;
	uint64_t errors, skipped;
	uint64_t trace_size; /* 0 if unknown */
};

/* Free the items, even if this fails. */
int findings_gather(struct findings *findings, struct auxflow_session *session,
		    struct auxflow_error *error);

enum detail {
	DETAIL_BRIEF, /* only the first few files of each problem */
	DETAIL_FULL,
	DETAIL_VERBOSE, /* also the places that only symbols come from */
};

/* Indented lines for each problem. */
void findings_describe(const struct findings *findings, enum detail detail,
		       struct auxflow_text *out);
/* "12 trace errors; 1.5 KiB of the trace (2.0%) was skipped" */
void findings_headline(const struct findings *findings, struct auxflow_text *out);

/* By name. One file can have several images, such as the sections of a kernel: these are equal. */
int image_order(struct auxflow_image *a, struct auxflow_image *b);

/* The image's name and build id, without a newline. */
void describe_image(struct auxflow_image *image, struct auxflow_text *out);
/* Lines that say where a file was sought, and why those that were there could not be used. */
void describe_search(struct auxflow_image *image, bool verbose, struct auxflow_text *out);
void describe_size(uint64_t bytes, struct auxflow_text *out);

/* Such as "[vsyscall]", which no file could stand for. */
static inline bool is_kernel_page(struct auxflow_image *image)
{
	return auxflow_image_kind(image) == AUXFLOW_IMAGE_PROGRAM &&
	       *auxflow_image_long_name(image) == '[';
}

static inline int fail_as_strict(uint64_t trace_errors, struct auxflow_error *error)
{
	return auxflow_fail(error, "--strict: %s",
			    trace_errors ? "the trace has errors"
					 : "a file is stale or cannot be read");
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
