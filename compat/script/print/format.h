/*
 * Prints numbers and columns without the cost of printf. If memory runs out, the text fails and
 * nothing more is added to it.
 */
#ifndef COMPAT_SCRIPT_FORMAT_H
#define COMPAT_SCRIPT_FORMAT_H

#include <auxflow/util.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define ADDRESS_WIDTH 16

#define HOT static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), false)

static inline void put_char(struct auxflow_text *out, char character)
{
	if (auxflow_text_reserve(out, 1))
		out->data[out->length++] = character;
}

static inline void put_spaces(struct auxflow_text *out, size_t count)
{
	auxflow_text_repeat(out, ' ', count);
}

HOT size_t hex_length(uint64_t value)
{
	return (size_t)(67 - __builtin_clzll(value | 1)) / 4;
}

/* Writes ADDRESS_WIDTH characters at @to: the last @length digits, after spaces for zeroes. */
HOT void write_hex_digits(char *to, uint64_t address, size_t length)
{
#ifdef __x86_64__
	/* A leading '0' ends as a space if this bit is taken from it. */
	static const char blanks[2 * ADDRESS_WIDTH] =
		"\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20";
	__m128i bytes = _mm_cvtsi64_si128((int64_t)__builtin_bswap64(address));
	__m128i digits = _mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes) & _mm_set1_epi8(15);
	__m128i letters = _mm_cmpgt_epi8(digits, _mm_set1_epi8(9)) & _mm_set1_epi8('a' - '0' - 10);
	__m128i text = _mm_add_epi8(digits | _mm_set1_epi8('0'), letters);

	_mm_storeu_si128((__m128i *)to, text ^ _mm_loadu_si128((const __m128i *)(blanks + length)));
#else
	memset(to, ' ', ADDRESS_WIDTH);
	for (size_t i = 0; i < length; i++)
		to[ADDRESS_WIDTH - 1 - i] = "0123456789abcdef"[address >> 4 * i & 15];
#endif
}

/* Writes "%16lx". */
HOT void write_address(char *to, uint64_t address)
{
	write_hex_digits(to, address, hex_length(address));
}

/* Appends "0x%lx". */
HOT void put_prefixed_hex(struct auxflow_text *out, uint64_t value)
{
	size_t length = hex_length(value);

	if (!auxflow_text_reserve(out, 2 + ADDRESS_WIDTH))
		return;

	char *to = out->data + out->length;

	to[0] = '0';
	to[1] = 'x';
	write_hex_digits(to + 2, value << 4 * (ADDRESS_WIDTH - length), ADDRESS_WIDTH);
	out->length += 2 + length;
}

static inline void put_address(struct auxflow_text *out, uint64_t address)
{
	if (auxflow_text_reserve(out, ADDRESS_WIDTH)) {
		write_address(out->data + out->length, address);
		out->length += ADDRESS_WIDTH;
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
