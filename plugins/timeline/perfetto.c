/*
 * Perfetto's protobuf: a Trace of TracePackets that hold TrackEvents. It is written directly, since
 * a slice may cost only some nanoseconds.
 */
#include "../common/protobuf.h"
#include "events.h"

/* Field numbers, from Perfetto's protos/perfetto/trace. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,

	EVENT_CATEGORY_ID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,
	EVENT_COUNTER = 30,
	EVENT_SOURCE_ID = 34,

	ANNOTATION_NAME_ID = 1,
	ANNOTATION_NUMBER = 3,
	ANNOTATION_DOUBLE = 5,

	INTERNED_CATEGORY = 1,
	INTERNED_EVENT_NAME = 2,
	INTERNED_ANNOTATION_NAME = 3,
	INTERNED_SOURCE = 4,
	INTERNED_ID = 1,
	INTERNED_TEXT = 2, /* a name, or the file of a source location */
	SOURCE_LINE = 4,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	COUNTER_UNIT = 6,
};

enum {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3,
	TYPE_COUNTER = 4,
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
	THE_SEQUENCE = 1,
	WIRE_DOUBLE = 1,
	LOW_BITS = 14,
	EVENT_ROOM = 96,

	/* The ids of interned names. */
	INLINED = 1,
	INSTRUCTIONS = 1,
	IPC = 2,
};

/* Tracks of processes and groups have uuids above those of threads. */
#define GROUP_UUID(track) (UINT64_C(1) << 32 | track_group(track))

static size_t open_packet(struct auxflow_text *out)
{
	size_t packet = protobuf_open(out, TRACE_PACKET);

	protobuf_number(out, PACKET_SEQUENCE, THE_SEQUENCE);
	return packet;
}

static void intern(struct auxflow_text *out, uint32_t field, uint32_t id, const char *text,
		   uint32_t line)
{
	size_t entry = protobuf_open(out, field);

	protobuf_number(out, INTERNED_ID, id);
	protobuf_string(out, INTERNED_TEXT, text);
	if (line)
		protobuf_number(out, SOURCE_LINE, line);
	protobuf_close(out, entry);
}

static void start(struct auxflow_text *out)
{
	size_t packet = open_packet(out), data = protobuf_open(out, PACKET_INTERNED);

	intern(out, INTERNED_CATEGORY, INLINED, "inlined", 0);
	intern(out, INTERNED_ANNOTATION_NAME, INSTRUCTIONS, "instructions", 0);
	intern(out, INTERNED_ANNOTATION_NAME, IPC, "ipc", 0);
	protobuf_close(out, data);
	protobuf_number(out, PACKET_FLAGS, STATE_CLEARED);
	protobuf_close(out, packet);
}

static void prepare(struct track *track)
{
	track->prefix[0] = EVENT_TRACK_UUID << 3;
	track->prefix_size =
		(uint8_t)(protobuf_put_varint(track->prefix + 1, track->number) - track->prefix);
}

static void add_group(struct printer *printer, const struct event *event)
{
	struct auxflow_text *out = printer->out;
	size_t packet = open_packet(out), descriptor = protobuf_open(out, PACKET_TRACK);

	protobuf_number(out, TRACK_UUID, GROUP_UUID(event->track));
	if (track_is_host_thread(event->track)) {
		size_t process = protobuf_open(out, TRACK_PROCESS);

		protobuf_number(out, PROCESS_PID, (uint32_t)event->track->pid);
		protobuf_string(out, PROCESS_NAME, group_name(printer, event));
		protobuf_close(out, process);
	} else {
		protobuf_string(out, TRACK_NAME, group_name(printer, event));
	}
	protobuf_close(out, descriptor);
	protobuf_close(out, packet);
}

static void add_track(struct printer *printer, const struct event *event)
{
	const struct track *track = event->track;
	struct auxflow_text *out = printer->out;

	if (track_names_its_group(track))
		add_group(printer, event);

	size_t packet = open_packet(out), descriptor = protobuf_open(out, PACKET_TRACK);

	protobuf_number(out, TRACK_UUID, track->number);
	if (track_is_host_thread(track) && !track->thread) {
		size_t thread = protobuf_open(out, TRACK_THREAD);

		protobuf_number(out, THREAD_PID, (uint32_t)track->pid);
		protobuf_number(out, THREAD_TID, (uint32_t)track->id.tid);
		protobuf_string(out, THREAD_NAME, event_name(printer, event));
		protobuf_close(out, thread);
	} else {
		protobuf_number(out, TRACK_PARENT,
				track_is_host_thread(track) ? track->thread->number
							    : GROUP_UUID(track));
		protobuf_string(out, TRACK_NAME, event_name(printer, event));
	}
	if (track->id.kind == TRACK_FREQUENCY) {
		size_t counter = protobuf_open(out, TRACK_COUNTER);

		protobuf_string(out, COUNTER_UNIT, "MHz");
		protobuf_close(out, counter);
	}
	protobuf_close(out, descriptor);
	protobuf_close(out, packet);
}

static void add_function(struct printer *printer, const struct listed_function *function)
{
	struct auxflow_source_frame source = function_source(printer->listing, function);
	struct auxflow_text *out = printer->out;
	size_t packet = open_packet(out), data = protobuf_open(out, PACKET_INTERNED);

	intern(out, INTERNED_EVENT_NAME, function->number, function->label, 0);
	if (source.file)
		intern(out, INTERNED_SOURCE, function->number, source.file, source.line);
	protobuf_close(out, data);
	protobuf_number(out, PACKET_FLAGS, NEEDS_STATE);
	protobuf_close(out, packet);
}

/* The fields of a begin. */
static size_t describe(const struct listing *listing, const struct listed_function *function,
		       struct auxflow_text *out)
{
	protobuf_number(out, EVENT_NAME_ID, function->number);
	if (function_source(listing, function).file)
		protobuf_number(out, EVENT_SOURCE_ID, function->number);
	if (auxflow_calls_function(listing->calls, function->function)->is_inlined)
		protobuf_number(out, EVENT_CATEGORY_ID, INLINED);
	return out->length;
}

static inline char *put_time(struct printer *printer, char *to, uint64_t time)
{
	if (printer->high_time != time >> LOW_BITS || !printer->high_size) {
		printer->high_time = time >> LOW_BITS;
		printer->high_size =
			(uint8_t)(protobuf_put_varint(printer->high, time >> LOW_BITS) -
				  printer->high);
	}
	to[0] = PACKET_TIMESTAMP << 3;
	to[1] = (char)(time | 0x80);
	to[2] = (char)(time >> 7 | 0x80);
	memcpy(to + 3, printer->high, 8);
	return to + 3 + printer->high_size;
}

static inline char *put_counts(char *to, const struct event *event)
{
	static const char instructions[] = { EVENT_ANNOTATION << 3 | PROTOBUF_BYTES, 0,
					     ANNOTATION_NAME_ID << 3, INSTRUCTIONS,
					     ANNOTATION_NUMBER << 3 };
	static const char ipc[] = { EVENT_ANNOTATION << 3 | PROTOBUF_BYTES, 3 + sizeof(double),
				    ANNOTATION_NAME_ID << 3, IPC,
				    ANNOTATION_DOUBLE << 3 | WIRE_DOUBLE };
	char *end = protobuf_put_varint(mempcpy(to, instructions, sizeof(instructions)),
					event->instructions);

	to[1] = (char)(end - to - 2);
	if (!event->cycles)
		return end;

	double value = (double)ipc_thousandths(event) / 1000;

	return mempcpy(mempcpy(end, ipc, sizeof(ipc)), &value, sizeof(value));
}

/* Both ends of a call are too short for their lengths to need padding. */
static inline void add_call(struct printer *printer, const struct event *event)
{
	static const char sequence[] = { PACKET_SEQUENCE << 3,
					 THE_SEQUENCE,
					 PACKET_FLAGS << 3,
					 NEEDS_STATE,
					 PACKET_EVENT << 3 | PROTOBUF_BYTES,
					 0,
					 EVENT_TYPE << 3,
					 0 };
	struct auxflow_text *out = printer->out;
	bool begins = event->kind == EVENT_BEGIN;
	const struct listed_text *text =
		begins ? listing_text(printer->listing, event->function) : NULL;

	out->failed |= begins && !text;
	if (out->failed || !auxflow_text_reserve(out, EVENT_ROOM))
		return;

	char *packet = out->data + out->length;
	char *to = mempcpy(put_time(printer, packet + 2, event->time), sequence, sizeof(sequence));
	char *fields = to - 2;

	fields[1] = begins ? TYPE_BEGIN : TYPE_END;
	memcpy(to, event->track->prefix, 8);
	to += event->track->prefix_size;
	to = text ? (char *)memcpy(to, text->bytes, LISTED_TEXT_LEAST) + text->size
		  : put_counts(to, event);
	fields[-1] = (char)(to - fields);
	packet[0] = TRACE_PACKET << 3 | PROTOBUF_BYTES;
	packet[1] = (char)(to - packet - 2);
	out->length += (size_t)(to - packet);
}

static void add_other(struct printer *printer, const struct event *event, uint32_t type,
		      uint64_t time)
{
	struct auxflow_text *out = printer->out;
	size_t packet = open_packet(out), fields = protobuf_open(out, PACKET_EVENT);

	protobuf_number(out, EVENT_TYPE, type);
	protobuf_number(out, EVENT_TRACK_UUID, event->track->number);
	if (type == TYPE_COUNTER)
		protobuf_number(out, EVENT_COUNTER, event->value);
	else if (type != TYPE_END)
		protobuf_string(out, EVENT_NAME, event_name(printer, event));
	protobuf_close(out, fields);
	protobuf_number(out, PACKET_TIMESTAMP, time);
	protobuf_close(out, packet);
}

static inline void add(struct printer *printer, const struct event *event)
{
	if (event->kind == EVENT_BEGIN || event->kind == EVENT_END) {
		add_call(printer, event);
	} else if (event->kind == EVENT_FUNCTION) {
		add_function(printer, event->function);
	} else if (event->kind == EVENT_TRACK) {
		add_track(printer, event);
	} else if (event->kind == EVENT_OFF_CPU || event->kind == EVENT_RUNNING) {
		add_other(printer, event, TYPE_BEGIN, event->time);
		add_other(printer, event, TYPE_END, event->time + event->duration);
	} else {
		add_other(printer, event,
			  event->kind == EVENT_FREQUENCY ? TYPE_COUNTER : TYPE_INSTANT,
			  event->time);
	}
}

static void format(const struct listing *listing, const struct auxflow_text *records, size_t size,
		   struct auxflow_text *out)
{
	events_format(listing, records, size, out, add);
}

/* Perfetto's viewer holds the whole trace in the memory of one tab. */
const struct format perfetto_format = {
	.most_slices = 5000000,
	.most_bytes = UINT64_MAX,
	.start = start,
	.prepare = prepare,
	.describe = describe,
	.format = format,
};
