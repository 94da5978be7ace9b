/* Numbers and columns, without the cost of printf. */
#ifndef COMPAT_SCRIPT_FORMAT_H
#define COMPAT_SCRIPT_FORMAT_H

#include <auxflow/util.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

static inline void put_char(struct auxflow_text *out, char character)
{
	if (auxflow_text_reserve(out, 1))
		out->data[out->length++] = character;
}

/*
 * Text is moved in whole chunks, so there must be this much room beyond its end. A chunk is long
 * because a copy loop whose count varies costs more in mispredictions than the bytes do.
 */
#define CHUNK 128

/* One move with AVX2, and two without. */
typedef char text_block __attribute__((vector_size(32), aligned(1), may_alias));

#define HOT static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), false)

HOT void copy_chunk(char *to, const char *from)
{
	text_block *target = (text_block *)to;
	const text_block *source = (const text_block *)from;

	target[0] = source[0];
	target[1] = source[1];
	target[2] = source[2];
	target[3] = source[3];
}

/* These two return the end of the text proper. */
HOT char *copy_chunks(char *to, const char *from, size_t length)
{
	copy_chunk(to, from);
	for (size_t done = CHUNK; RARELY(done < length); done += CHUNK)
		copy_chunk(to + done, from + done);
	return to + length;
}

HOT char *fill_chunks(char *to, size_t spaces)
{
	const text_block blank = (text_block){ 0 } + ' ';
	size_t done = 0;

	do {
		text_block *target = (text_block *)(to + done);

		target[0] = target[1] = target[2] = target[3] = blank;
		done += CHUNK;
	} while (RARELY(done < spaces));
	return to + spaces;
}

HOT void put_chunks(struct auxflow_text *out, const char *from, size_t length)
{
	if (auxflow_text_reserve(out, length + CHUNK)) {
		copy_chunks(out->data + out->length, from, length);
		out->length += length;
	}
}

static inline void put_spaces(struct auxflow_text *out, size_t count)
{
	if (auxflow_text_reserve(out, count + CHUNK)) {
		fill_chunks(out->data + out->length, count);
		out->length += count;
	}
}

/* Adds spaces until what was written since @start is @width long. */
static inline void pad_from(struct auxflow_text *out, size_t start, size_t width)
{
	if (out->length - start < width)
		put_spaces(out, width - (out->length - start));
}

/* The decimal digits of a number below 10^8, one to a byte, the highest in the lowest byte. */
HOT uint64_t eight_digits(uint64_t value)
{
	uint64_t high = value / 10000;
	uint64_t fours = high | (value - high * 10000) << 32;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

/* All of these align to the right, in at least @width columns. Numbers take at most 32. */
void put_string(struct auxflow_text *out, const char *string, size_t width);
void put_hex(struct auxflow_text *out, uint64_t value, size_t width);
void put_unsigned(struct auxflow_text *out, uint64_t value, size_t width);
void put_signed(struct auxflow_text *out, int32_t value, size_t width);
void put_zero_padded(struct auxflow_text *out, int32_t value, size_t width);

/* Each byte as two hexadecimal digits, with spaces between. */
void put_bytes(struct auxflow_text *out, const uint8_t *bytes, size_t count);

#endif
