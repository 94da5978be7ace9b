/*
 * What the two formats have in common. Their functions return no failure: a lack of memory is noted
 * in the text, and reported when that is written.
 */
#ifndef TIMELINE_WRITER_H
#define TIMELINE_WRITER_H

#include <auxflow/calls.h>
#include <auxflow/report.h>

/* One row of the timeline. A thread keeps its track through an exec. */
struct track {
	uint32_t number; /* from 1 */
	int32_t pid, tid, machine_pid;
	int32_t cpu; /* -1 unless the thread exists once for each CPU */
	bool in_guest;
	const char *comm;
	uint64_t latest;
	/* The format's: bytes that all its slices have. */
	uint8_t prefix_size;
	char prefix[47];
};

/* A function's name in the form that the format wants. All zeroes until it is first used. */
struct label {
	const char *bytes;
	size_t size;
};

struct writer {
	const struct format *format;
	struct auxflow_calls *calls;
	struct auxflow_report out;
	struct auxflow_text scratch;
	struct auxflow_arena arena;
	struct label *labels; /* by function */
	size_t label_count, label_capacity;
	uint64_t origin; /* what the format takes off each time */
	bool has_origin;
	/* The high digits of the last time written, which seldom change. */
	uint64_t high_time;
	uint8_t high_size;
	char high[23];
};

struct format {
	void (*start)(struct writer *writer);
	/* Before a track's first use, and again if its name has changed. */
	void (*describe)(struct writer *writer, struct track *track);
	void (*begin)(struct writer *writer, const struct track *track, uint32_t function,
		      uint64_t time);
	void (*end)(struct writer *writer, const struct track *track, uint32_t function,
		    uint64_t time);
	void (*mark)(struct writer *writer, const struct track *track, const char *name,
		     uint64_t time);
	void (*finish)(struct writer *writer); /* may be NULL */
};

extern const struct format perfetto_format, chrome_format;

/* NULL if out of memory, which is then noted in the text. */
struct label *writer_new_label(struct writer *writer, uint32_t function);

static inline struct label *writer_label(struct writer *writer, uint32_t function)
{
	return function < writer->label_count ? &writer->labels[function]
					      : writer_new_label(writer, function);
}

/* Whether a viewer can take the track's ids for those of a thread of the host. */
static inline bool track_is_host_thread(const struct track *track)
{
	return !track->in_guest && track->cpu < 0 && track->pid > 0 && track->tid > 0;
}

/* A lack of memory is noted in the text. */
const char *writer_function_name(struct writer *writer, uint32_t function);

/* These return a name that lasts until the scratch text is next used. */
const char *writer_track_name(struct writer *writer, const struct track *track);
/* The name and a number above any pid, for the group of a track that is no host thread. */
const char *writer_group_name(struct writer *writer, const struct track *track);
uint32_t track_group(const struct track *track);

#endif
