/*
 * Chrome's trace event JSON, whose times are microseconds. A call is a begin and an end: viewers
 * add a duration to its start as doubles, and the rounding errors would break the nesting.
 */
#include "events.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	EVENT_ROOM = 256
};

#define PUT(to, literal) ((char *)memcpy(to, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static void start(struct auxflow_text *out)
{
	/* With a first event, every other can start with a comma. */
	auxflow_text_string(
		out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,"
		     "\"tid\":0,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
}

static void prepare(struct track *track)
{
	bool is_thread = track->id.kind == TRACK_CALLS && track_is_host_thread(track);
	/* Viewers take a tid to be unique, which a guest's is not. */
	uint32_t tid = is_thread ? (uint32_t)track->id.tid : (1U << 24) + track->number;

	track->prefix_size = (uint8_t)snprintf(track->prefix, sizeof(track->prefix),
					       "\"pid\":%u,\"tid\":%u,", track_group(track), tid);
}

static void add_name(struct auxflow_text *out, const struct track *track, const char *kind,
		     const char *name)
{
	auxflow_text_printf(out, ",\n{\"ph\":\"M\",%s\"name\":\"%s_name\",\"args\":{\"name\":",
			    track->prefix, kind);
	auxflow_text_json(out, name);
	auxflow_text_string(out, "}}");
}

static void add_track(struct printer *printer, const struct event *event)
{
	const struct track *track = event->track;

	if (track_names_its_group(track))
		add_name(printer->out, track, "process", group_name(printer, event));
	if (track->id.kind != TRACK_FREQUENCY)
		add_name(printer->out, track, "thread", event_name(printer, event));
}

/* The name for both ends of a call, and what follows it in the begin. */
static size_t describe(const struct listing *listing, const struct listed_function *function,
		       struct auxflow_text *out)
{
	struct auxflow_source_frame source = function_source(listing, function);

	auxflow_text_string(out, ",\"name\":");
	auxflow_text_json(out, function->label);

	size_t first_size = out->length;

	if (auxflow_calls_function(listing->calls, function->function)->is_inlined)
		auxflow_text_string(out, ",\"cat\":\"inlined\"");
	if (source.file) {
		auxflow_text_string(out, ",\"args\":{\"file\":");
		auxflow_text_json(out, source.file);
		auxflow_text_printf(out, ",\"line\":%u}", source.line);
	}
	return first_size;
}

static inline char *put_fraction(char *to, uint32_t thousandths)
{
	to[0] = '.';
	to[1] = (char)('0' + thousandths / 100);
	to[2] = (char)('0' + thousandths / 10 % 10);
	to[3] = (char)('0' + thousandths % 10);
	return to + 4;
}

static inline char *put_time(struct printer *printer, char *to, uint64_t time)
{
	if (printer->high_time != time / 1000 || !printer->high_size) {
		printer->high_time = time / 1000;
		printer->high_size =
			(uint8_t)(put_decimal(printer->high, time / 1000) - printer->high);
	}
	memcpy(to, printer->high, sizeof(printer->high));
	return put_fraction(to + printer->high_size, (uint32_t)(time % 1000));
}

static char *put_counts(char *to, const struct event *event)
{
	to = put_decimal(PUT(to, ",\"args\":{\"instructions\":"), event->instructions);
	if (event->cycles) {
		uint64_t ipc = ipc_thousandths(event);

		to = put_fraction(put_decimal(PUT(to, ",\"ipc\":"), ipc / 1000),
				  (uint32_t)(ipc % 1000));
	}
	return PUT(to, "}");
}

static void add_call(struct printer *printer, const struct event *event)
{
	const struct listed_text *text = listing_text(printer->listing, event->function);
	struct auxflow_text *out = printer->out;
	bool begins = event->kind == EVENT_BEGIN;

	out->failed |= !text;
	if (!text || !auxflow_text_reserve(out, EVENT_ROOM + text->size))
		return;

	char *to = out->data + out->length;

	to = begins ? PUT(to, ",\n{\"ph\":\"B\",") : PUT(to, ",\n{\"ph\":\"E\",");
	memcpy(to, event->track->prefix, sizeof(event->track->prefix));
	to = put_time(printer, PUT(to + event->track->prefix_size, "\"ts\":"), event->time);
	/* A fifth of a nanosecond more, as speedscope guesses the order of events at one time. */
	*to = '2';
	to = mempcpy(to + begins, text->bytes, text->first_size);
	to = begins ? mempcpy(to, text->bytes + text->first_size, text->size - text->first_size)
		    : put_counts(to, event);
	out->length = (size_t)(PUT(to, "}") - out->data);
}

static void add_other(struct printer *printer, const struct event *event)
{
	struct auxflow_text *out = printer->out;
	bool is_slice = event->kind == EVENT_OFF_CPU || event->kind == EVENT_RUNNING;

	auxflow_text_printf(out, ",\n{\"ph\":%s,%s\"ts\":%" PRIu64 ".%03u,\"name\":",
			    is_slice			     ? "\"X\""
			    : event->kind == EVENT_FREQUENCY ? "\"C\""
							     : "\"i\",\"s\":\"t\"",
			    event->track->prefix, event->time / 1000,
			    (unsigned)(event->time % 1000));
	auxflow_text_json(out, event_name(printer, event));
	if (is_slice)
		auxflow_text_printf(out, ",\"dur\":%" PRIu64 ".%03u", event->duration / 1000,
				    (unsigned)(event->duration % 1000));
	if (event->kind == EVENT_FREQUENCY)
		auxflow_text_printf(out, ",\"args\":{\"MHz\":%" PRIu64 "}", event->value);
	auxflow_text_string(out, "}");
}

static inline void add(struct printer *printer, const struct event *event)
{
	if (event->kind == EVENT_BEGIN || event->kind == EVENT_END)
		add_call(printer, event);
	else if (event->kind == EVENT_TRACK)
		add_track(printer, event);
	else if (event->kind != EVENT_FUNCTION)
		add_other(printer, event);
}

static void format(const struct listing *listing, const struct auxflow_text *records, size_t size,
		   struct auxflow_text *out)
{
	events_format(listing, records, size, out, add);
}

static void finish(struct auxflow_text *out, uint64_t origin)
{
	auxflow_text_printf(out, "\n],\"otherData\":{\"origin_seconds\":%" PRIu64 "}}\n",
			    origin / 1000000000);
}

const struct format chrome_format = {
	.most_slices = 2000000,
	.most_bytes = 500000000, /* viewers read it as one string, and V8 has none of 2^29 bytes */
	.has_doubles = true,
	.start = start,
	.prepare = prepare,
	.describe = describe,
	.format = format,
	.finish = finish,
};
