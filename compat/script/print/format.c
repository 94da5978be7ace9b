#include "script/print/format.h"

#define WIDEST_NUMBER 32

static const char digit_names[] = "0123456789abcdef";

void put_string(struct auxflow_text *out, const char *string, size_t width)
{
	size_t length = strlen(string);

	if (length < width)
		put_spaces(out, width - length);
	auxflow_text_append(out, string, length);
}

static size_t decimal_length(uint64_t value)
{
	size_t length = 1;

	for (uint64_t power = 10; length < 20 && value >= power; power *= 10)
		length++;
	return length;
}

/* Appends a column of @fill for @length characters, and returns its end. NULL if out of memory. */
static char *open_column(struct auxflow_text *out, size_t length, size_t width, char fill)
{
	if (!auxflow_text_reserve(out, WIDEST_NUMBER))
		return NULL;
	memset(out->data + out->length, fill, WIDEST_NUMBER);
	out->length += length > width ? length : width;
	return out->data + out->length;
}

void put_hex(struct auxflow_text *out, uint64_t value, size_t width)
{
	size_t length = hex_length(value);
	char *end = open_column(out, length, width, ' ');

	for (; end && length; length--, value >>= 4)
		*--end = digit_names[value & 15];
}

/* Returns the first digit. */
static char *put_decimal(struct auxflow_text *out, uint64_t value, size_t signs, size_t width,
			 char fill)
{
	size_t length = decimal_length(value);
	char *end = open_column(out, length + signs, width, fill);

	for (; end && length; length--, value /= 10)
		*--end = digit_names[value % 10];
	return end;
}

void put_unsigned(struct auxflow_text *out, uint64_t value, size_t width)
{
	put_decimal(out, value, 0, width, ' ');
}

static uint32_t magnitude(int32_t value)
{
	return value < 0 ? 0 - (uint32_t)value : (uint32_t)value;
}

void put_signed(struct auxflow_text *out, int32_t value, size_t width)
{
	char *digits = put_decimal(out, magnitude(value), value < 0, width, ' ');

	if (digits && value < 0)
		digits[-1] = '-';
}

void put_zero_padded(struct auxflow_text *out, int32_t value, size_t width)
{
	size_t start = out->length;

	if (put_decimal(out, magnitude(value), value < 0, width, '0') && value < 0)
		out->data[start] = '-';
}

void put_bytes(struct auxflow_text *out, const uint8_t *bytes, size_t count)
{
	if (!count || !auxflow_text_reserve(out, 3 * count))
		return;

	char *next = out->data + out->length;

	for (size_t i = 0; i < count; i++) {
		*next++ = digit_names[bytes[i] >> 4];
		*next++ = digit_names[bytes[i] & 15];
		*next++ = ' ';
	}
	out->length += 3 * count - 1;
}
