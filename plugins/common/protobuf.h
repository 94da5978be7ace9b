/* Writes protobuf's wire format, quickly enough for a message to cost only some nanoseconds. */
#ifndef COMMON_PROTOBUF_H
#define COMMON_PROTOBUF_H

#include <auxflow/output.h>

enum {
	PROTOBUF_BYTES = 2, /* the wire type of strings and messages */
	/* A message's length is padded, so that it can be filled in afterwards. */
	PROTOBUF_LENGTH_SIZE = 4,
	PROTOBUF_LONGEST_VARINT = 10,
};

static inline char *protobuf_put_varint(char *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (char)(value | 0x80);
	*to++ = (char)value;
	return to;
}

static inline void protobuf_varint(struct auxflow_text *text, uint64_t value)
{
	if (auxflow_text_reserve(text, PROTOBUF_LONGEST_VARINT))
		text->length = (size_t)(protobuf_put_varint(text->data + text->length, value) -
					text->data);
}

static inline void protobuf_number(struct auxflow_text *text, uint32_t field, uint64_t value)
{
	protobuf_varint(text, field << 3);
	protobuf_varint(text, value);
}

/* Returns where its contents start, for protobuf_close(). */
static inline size_t protobuf_open(struct auxflow_text *text, uint32_t field)
{
	protobuf_varint(text, field << 3 | PROTOBUF_BYTES);
	auxflow_text_repeat(text, 0, PROTOBUF_LENGTH_SIZE);
	return text->length;
}

static inline void protobuf_close(struct auxflow_text *text, size_t start)
{
	size_t length = text->length - start;

	for (size_t i = 0; i < PROTOBUF_LENGTH_SIZE && !text->failed; i++, length >>= 7)
		text->data[start - PROTOBUF_LENGTH_SIZE + i] =
			(char)((length & 0x7f) | (i + 1 < PROTOBUF_LENGTH_SIZE ? 0x80 : 0));
}

static inline void protobuf_string(struct auxflow_text *text, uint32_t field, const char *string)
{
	size_t start = protobuf_open(text, field);

	auxflow_text_plain(text, string, "");
	protobuf_close(text, start);
}

#endif
