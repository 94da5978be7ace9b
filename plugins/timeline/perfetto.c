/*
 * Perfetto's protobuf: a Trace of TracePackets that hold TrackEvents. It is written directly, since
 * a slice may cost only some nanoseconds.
 */
#include "writer.h"

/* Field numbers, from Perfetto's protos/perfetto/trace. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,

	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,

	INTERNED_EVENT_NAME = 2,
	NAME_ID = 1,
	NAME_TEXT = 2,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
};

enum {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3,
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
	THE_SEQUENCE = 1,
	WIRE_BYTES = 2,
	LENGTH_SIZE = 4, /* a message's length is padded, so that it can be filled in afterwards */
	LOW_BITS = 14,
	EVENT_ROOM = 64,
};

/* Tracks of processes and groups have uuids above those of threads. */
#define GROUP_UUID(number) (UINT64_C(1) << 32 | (number))

static char *put_varint(char *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (char)(value | 0x80);
	*to++ = (char)value;
	return to;
}

static void add_varint(struct auxflow_text *text, uint64_t value)
{
	char bytes[10];

	auxflow_text_append(text, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

static void add_number(struct auxflow_text *text, uint32_t field, uint64_t value)
{
	add_varint(text, field << 3);
	add_varint(text, value);
}

/* Returns where its contents start, for close_field(). */
static size_t open_field(struct auxflow_text *text, uint32_t field)
{
	add_varint(text, field << 3 | WIRE_BYTES);
	auxflow_text_repeat(text, 0, LENGTH_SIZE);
	return text->length;
}

static void close_field(struct auxflow_text *text, size_t start)
{
	size_t length = text->length - start;

	for (size_t i = 0; i < LENGTH_SIZE && !text->failed; i++, length >>= 7)
		text->data[start - LENGTH_SIZE + i] =
			(char)((length & 0x7f) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
}

static void add_string(struct auxflow_text *text, uint32_t field, const char *string)
{
	size_t start = open_field(text, field);

	auxflow_text_plain(text, string, "");
	close_field(text, start);
}

static size_t open_packet(struct auxflow_text *text)
{
	size_t packet = open_field(text, TRACE_PACKET);

	add_number(text, PACKET_SEQUENCE, THE_SEQUENCE);
	return packet;
}

static void start(struct writer *writer)
{
	size_t packet = open_packet(&writer->out.text);

	add_number(&writer->out.text, PACKET_FLAGS, STATE_CLEARED);
	close_field(&writer->out.text, packet);
}

static void describe_group(struct writer *writer, const struct track *track)
{
	struct auxflow_text *text = &writer->out.text;
	size_t packet = open_packet(text), descriptor = open_field(text, PACKET_TRACK);

	if (track_is_host_thread(track)) {
		add_number(text, TRACK_UUID, GROUP_UUID((uint32_t)track->pid));

		size_t process = open_field(text, TRACK_PROCESS);

		add_number(text, PROCESS_PID, (uint32_t)track->pid);
		add_string(text, PROCESS_NAME, track->comm);
		close_field(text, process);
	} else {
		add_number(text, TRACK_UUID, GROUP_UUID(track_group(track)));
		add_string(text, TRACK_NAME, writer_group_name(writer, track));
	}
	close_field(text, descriptor);
	close_field(text, packet);
}

static void describe(struct writer *writer, struct track *track)
{
	struct auxflow_text *text = &writer->out.text;

	if (!track_is_host_thread(track) || track->pid == track->tid)
		describe_group(writer, track);

	size_t packet = open_packet(text), descriptor = open_field(text, PACKET_TRACK);

	add_number(text, TRACK_UUID, track->number);
	if (track_is_host_thread(track)) {
		size_t thread = open_field(text, TRACK_THREAD);

		add_number(text, THREAD_PID, (uint32_t)track->pid);
		add_number(text, THREAD_TID, (uint32_t)track->tid);
		add_string(text, THREAD_NAME, writer_track_name(writer, track));
		close_field(text, thread);
	} else {
		add_number(text, TRACK_PARENT, GROUP_UUID(track_group(track)));
		add_string(text, TRACK_NAME, writer_track_name(writer, track));
	}
	close_field(text, descriptor);
	close_field(text, packet);
	track->prefix[0] = EVENT_TRACK << 3;
	track->prefix_size =
		(uint8_t)(put_varint(track->prefix + 1, track->number) - track->prefix);
}

static void intern(struct writer *writer, uint32_t function)
{
	struct auxflow_text *text = &writer->out.text;
	size_t packet = open_packet(text), data = open_field(text, PACKET_INTERNED);
	size_t name = open_field(text, INTERNED_EVENT_NAME);

	add_number(text, NAME_ID, function);
	add_string(text, NAME_TEXT, writer_function_name(writer, function));
	close_field(text, name);
	close_field(text, data);
	add_number(text, PACKET_FLAGS, NEEDS_STATE);
	close_field(text, packet);
}

static inline char *put_time(struct writer *writer, char *to, uint64_t time)
{
	if (writer->high_time != time >> LOW_BITS || !writer->high_size) {
		writer->high_time = time >> LOW_BITS;
		writer->high_size =
			(uint8_t)(put_varint(writer->high, time >> LOW_BITS) - writer->high);
	}
	to[0] = PACKET_TIMESTAMP << 3;
	to[1] = (char)(time | 0x80);
	to[2] = (char)(time >> 7 | 0x80);
	memcpy(to + 3, writer->high, 8);
	return to + 3 + writer->high_size;
}

/* A begin if there is a @function, and otherwise an end. Both are too short to need padding. */
static inline void add_event(struct writer *writer, const struct track *track, uint32_t function,
			     uint64_t time)
{
	static const char sequence[] = { PACKET_SEQUENCE << 3, THE_SEQUENCE, PACKET_FLAGS << 3,
					 NEEDS_STATE };

	if (!auxflow_text_reserve(&writer->out.text, EVENT_ROOM))
		return;

	char *packet = writer->out.text.data + writer->out.text.length;
	char *event = put_time(writer, packet + 2, time), *to;

	memcpy(event, sequence, sizeof(sequence));
	event += function ? 4 : 2;
	event[0] = PACKET_EVENT << 3 | WIRE_BYTES;
	event[2] = EVENT_TYPE << 3;
	event[3] = function ? TYPE_BEGIN : TYPE_END;
	memcpy(event + 4, track->prefix, 8);
	to = event + 4 + track->prefix_size;
	if (function) {
		*to++ = EVENT_NAME_ID << 3;
		to = put_varint(to, function);
	}
	event[1] = (char)(to - event - 2);
	packet[0] = TRACE_PACKET << 3 | WIRE_BYTES;
	packet[1] = (char)(to - packet - 2);
	writer->out.text.length += (size_t)(to - packet);
}

static void begin(struct writer *writer, const struct track *track, uint32_t function,
		  uint64_t time)
{
	struct label *label = writer_label(writer, function);

	if (label && !label->bytes) {
		label->bytes = "";
		intern(writer, function);
	}
	add_event(writer, track, function, time);
}

static void end(struct writer *writer, const struct track *track, uint32_t function, uint64_t time)
{
	add_event(writer, track, 0, time);
}

static void mark(struct writer *writer, const struct track *track, const char *name, uint64_t time)
{
	struct auxflow_text *text = &writer->out.text;
	size_t packet = open_packet(text), event = open_field(text, PACKET_EVENT);

	add_number(text, EVENT_TYPE, TYPE_INSTANT);
	add_number(text, EVENT_TRACK, track->number);
	add_string(text, EVENT_NAME, name);
	close_field(text, event);
	add_number(text, PACKET_TIMESTAMP, time);
	close_field(text, packet);
}

const struct format perfetto_format = {
	.start = start,
	.describe = describe,
	.begin = begin,
	.end = end,
	.mark = mark,
};
