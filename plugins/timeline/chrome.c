/*
 * Chrome's trace event JSON, whose times are microseconds. A slice is a begin and an end: viewers
 * add a duration to its start as doubles, and the rounding errors would break the nesting.
 */
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	EVENT_ROOM = 160
};

/* Microseconds below 2^38 are doubles to within a fiftieth of a nanosecond. That is three days. */
#define LATEST_EXACT (UINT64_C(1000) << 38)
#define ORIGIN_STEP (UINT64_C(100000) * 1000000000)

#define PUT(to, literal) ((char *)memcpy(to, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static void start(struct writer *writer)
{
	/* With a first event, every other can start with a comma. */
	auxflow_text_string(
		&writer->out.text,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,"
		"\"tid\":0,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
}

static void add_name(struct writer *writer, const struct track *track, const char *kind,
		     const char *name)
{
	auxflow_text_printf(
		&writer->out.text,
		",\n{\"ph\":\"M\",%s\"name\":\"%s_name\",\"args\":{\"name\":", track->prefix, kind);
	auxflow_text_json(&writer->out.text, name);
	auxflow_text_string(&writer->out.text, "}}");
}

static void describe(struct writer *writer, struct track *track)
{
	bool is_host = track_is_host_thread(track);
	/* Viewers take a tid to be unique, which a guest's is not. */
	uint32_t pid = is_host ? (uint32_t)track->pid : track_group(track);
	uint32_t tid = is_host ? (uint32_t)track->tid : (1U << 24) + track->number;

	track->prefix_size = (uint8_t)snprintf(track->prefix, sizeof(track->prefix),
					       "\"pid\":%u,\"tid\":%u,", pid, tid);
	if (!is_host || pid == tid)
		add_name(writer, track, "process",
			 is_host ? track->comm : writer_group_name(writer, track));
	add_name(writer, track, "thread",
		 is_host && *track->comm ? track->comm : writer_track_name(writer, track));
}

static char *put_decimal(char *to, uint64_t value)
{
	size_t length = 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		length++;
	for (size_t i = length; i--; value /= 10)
		to[i] = (char)('0' + value % 10);
	return to + length;
}

static inline char *put_fraction(char *to, uint32_t thousandths)
{
	to[0] = '.';
	to[1] = (char)('0' + thousandths / 100);
	to[2] = (char)('0' + thousandths / 10 % 10);
	to[3] = (char)('0' + thousandths % 10);
	return to + 4;
}

/*
 * A late trace counts from a round number of seconds, so that its last digits stay those of
 * "script". The first event need not be the earliest, so at least half a step is left before it.
 */
static void choose_origin(struct writer *writer, uint64_t time)
{
	writer->has_origin = true;
	if (time >= LATEST_EXACT)
		writer->origin = (time - ORIGIN_STEP / 2) / ORIGIN_STEP * ORIGIN_STEP;
}

static inline uint64_t since_origin(struct writer *writer, uint64_t time)
{
	/* A thread's first steps may come before any timestamp. */
	if (__builtin_expect(!writer->has_origin, 0) && time >= ORIGIN_STEP)
		choose_origin(writer, time);
	return time >= writer->origin ? time - writer->origin : time % ORIGIN_STEP;
}

static inline char *put_time(struct writer *writer, char *to, uint64_t time)
{
	time = since_origin(writer, time);
	if (writer->high_time != time / 1000 || !writer->high_size) {
		writer->high_time = time / 1000;
		writer->high_size =
			(uint8_t)(put_decimal(writer->high, time / 1000) - writer->high);
	}
	memcpy(to, writer->high, sizeof(writer->high));
	return put_fraction(to + writer->high_size, (uint32_t)(time % 1000));
}

static bool make_label(struct writer *writer, struct label *label, uint32_t function)
{
	struct auxflow_text *text = &writer->scratch;

	text->length = 0;
	auxflow_text_string(text, ",\"name\":");
	auxflow_text_json(text, writer_function_name(writer, function));
	auxflow_text_string(text, "}");
	if (!text->failed)
		*label = (struct label){
			auxflow_arena_copy(&writer->arena, text->data, text->length), text->length
		};
	writer->out.text.failed |= !label->bytes;
	return label->bytes;
}

static inline void add_event(struct writer *writer, const struct track *track, uint32_t function,
			     uint64_t time, bool begins)
{
	struct label *label = writer_label(writer, function);

	if (!label || (!label->bytes && !make_label(writer, label, function)) ||
	    !auxflow_text_reserve(&writer->out.text, EVENT_ROOM + label->size))
		return;

	char *to = writer->out.text.data + writer->out.text.length;

	to = begins ? PUT(to, ",\n{\"ph\":\"B\",") : PUT(to, ",\n{\"ph\":\"E\",");
	memcpy(to, track->prefix, sizeof(track->prefix));
	to = put_time(writer, PUT(to + track->prefix_size, "\"ts\":"), time);
	/* A fifth of a nanosecond more, since speedscope guesses the order of events at one time.
	 */
	*to = '2';
	to += begins;
	memcpy(to, label->bytes, label->size);
	writer->out.text.length = (size_t)(to - writer->out.text.data) + label->size;
}

static void begin(struct writer *writer, const struct track *track, uint32_t function,
		  uint64_t time)
{
	add_event(writer, track, function, time, true);
}

static void end(struct writer *writer, const struct track *track, uint32_t function, uint64_t time)
{
	add_event(writer, track, function, time, false);
}

static void mark(struct writer *writer, const struct track *track, const char *name, uint64_t time)
{
	time = since_origin(writer, time);
	auxflow_text_printf(&writer->out.text,
			    ",\n{\"ph\":\"i\",\"s\":\"t\",%s\"ts\":%" PRIu64 ".%03u,\"name\":",
			    track->prefix, time / 1000, (unsigned)(time % 1000));
	auxflow_text_json(&writer->out.text, name);
	auxflow_text_string(&writer->out.text, "}");
}

static void finish(struct writer *writer)
{
	auxflow_text_printf(&writer->out.text,
			    "\n],\"otherData\":{\"origin_seconds\":%" PRIu64 "}}\n",
			    writer->origin / 1000000000);
}

const struct format chrome_format = {
	.start = start,
	.describe = describe,
	.begin = begin,
	.end = end,
	.mark = mark,
	.finish = finish,
};
