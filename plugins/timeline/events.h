/*
 * What a timeline holds, whatever its format. Events are added in order, and any worker has the
 * format turn them into bytes. No function here returns a failure: a lack of memory is noted in the
 * text, and reported later.
 */
#ifndef TIMELINE_EVENTS_H
#define TIMELINE_EVENTS_H

#include "../common/listing.h"

#include <auxflow/source.h>

enum track_kind {
	TRACK_CALLS,
	TRACK_OFF_CPU,	 /* of a thread; apart from its calls, with which it need not nest */
	TRACK_CPU,	 /* which thread ran */
	TRACK_FREQUENCY, /* of a CPU, or of a thread if the trace does not say where that ran */
};

struct track_id {
	int32_t kind;
	int32_t tid; /* INT32_MIN for a CPU's */
	int32_t cpu; /* -1 for a thread's, unless that exists once for each CPU */
	int32_t machine_pid;
	int32_t in_guest;
};

/* One row of the timeline. It does not change once an event names it. */
struct track {
	struct track_id id;
	int32_t pid;
	uint32_t number;	    /* from 1 */
	const struct track *thread; /* the track of calls that this one belongs to, or NULL */
	/* The format's: bytes that all its events have. */
	uint8_t prefix_size;
	char prefix[47];
};

enum event_kind {
	EVENT_BEGIN,
	EVENT_END,
	EVENT_FUNCTION, /* comes before a function's first use */
	EVENT_TRACK,	/* likewise, and again if its thread's name, @text, has changed */
	EVENT_MARK,
	EVENT_SWITCH,  /* a mark whose @text is followed by the @cpu */
	EVENT_PTWRITE, /* a mark for the @value */
	EVENT_OFF_CPU, /* a slice with a @duration */
	EVENT_RUNNING, /* likewise, for the thread named @text */
	EVENT_FREQUENCY,
};

struct event {
	const struct track *track;
	uint64_t time;
	union {
		struct listed_function *function;
		const char *text; /* lives as long as the session */
	};
	union {
		uint64_t instructions, value, duration;
	};
	union {
		uint64_t cycles;
		int32_t cpu;
		const struct track *running;
	};
	enum event_kind kind;
};

struct events {
	struct listing listing;
	const struct format *format;
	uint64_t origin; /* what is taken off each time */
	bool has_origin;
};

/* The state of one call of a format's format op. */
struct printer {
	const struct listing *listing;
	struct auxflow_text *out;
	struct auxflow_text name;
	/* The high digits of the last time written, which seldom change. */
	uint64_t high_time;
	uint8_t high_size;
	char high[23];
};

struct format {
	/* What its viewers can load. */
	uint64_t most_slices, most_bytes;
	bool has_doubles; /* its times are exact only if they are small */
	void (*start)(struct auxflow_text *out);
	void (*prepare)(struct track *track);
	size_t (*describe)(const struct listing *listing, const struct listed_function *function,
			   struct auxflow_text *out);
	void (*format)(const struct listing *listing, const struct auxflow_text *records,
		       size_t size, struct auxflow_text *out);
	void (*finish)(struct auxflow_text *out, uint64_t origin); /* may be NULL */
};

extern const struct format perfetto_format, chrome_format;

void events_start(struct events *events, const struct format *format);
uint64_t events_since_origin(struct events *events, uint64_t time);
void events_add(struct events *events, struct event event);

/* For a begin or an end. Copying a whole event that was just put together would stall. */
static inline void events_add_call(struct events *events, enum event_kind kind,
				   const struct track *track, uint64_t time,
				   struct listed_function *function, uint64_t instructions,
				   uint64_t cycles)
{
	struct auxflow_text *records = &events->listing.records;

	if (!auxflow_text_reserve(records, sizeof(struct event)))
		return;

	struct event *event = (void *)(records->data + records->length);

	records->length += sizeof(*event);
	event->kind = kind;
	event->track = track;
	event->function = function;
	event->instructions = instructions;
	event->cycles = cycles;
	event->time = time - events->origin;
	if (time < events->origin || !events->has_origin)
		event->time = events_since_origin(events, time);
}

/* The body of a format's format op, into which its own @add is inlined. */
static inline void events_format(const struct listing *listing, const struct auxflow_text *records,
				 size_t size, struct auxflow_text *out,
				 void (*add)(struct printer *printer, const struct event *event))
{
	struct printer printer = { .listing = listing, .out = out };
	struct event event;

	for (size_t at = 0; at < size; at += sizeof(event)) {
		memcpy(&event, records->data + at, sizeof(event));
		add(&printer, &event);
	}
	auxflow_text_free(&printer.name);
}

/* Whether a viewer can take the track's ids for those of a thread of the host. */
static inline bool track_is_host_thread(const struct track *track)
{
	return !track->id.in_guest && track->id.cpu < 0 && track->pid > 0 && track->id.tid > 0;
}

/* Whether the track's first event should also give its process or group a name. */
static inline bool track_names_its_group(const struct track *track)
{
	return !track->thread && (!track_is_host_thread(track) || track->pid == track->id.tid);
}

/* For an end that has cycles. */
static inline uint64_t ipc_thousandths(const struct event *event)
{
	return (uint64_t)(1000 * (double)event->instructions / (double)event->cycles + 0.5);
}

/* The pid of a host thread, or else a number above any pid. */
uint32_t track_group(const struct track *track);

/* These return a name that lasts until the next one is asked of @printer. */
const char *group_name(struct printer *printer, const struct event *event);
/* Of the track, the counter, the mark or the slice. Not for calls. */
const char *event_name(struct printer *printer, const struct event *event);

/* Where the function is defined. The file is NULL if that is not known. */
struct auxflow_source_frame function_source(const struct listing *listing,
					    const struct listed_function *listed);

#endif
