/*
 * Copies prefixes and templates to the output. The caller has checked the room for the whole line.
 * All of it is inline, so that it is compiled for the same processor as the caller.
 */
#ifndef COMPAT_SCRIPT_CACHE_COPY_H
#define COMPAT_SCRIPT_CACHE_COPY_H

#include "script/cache/template.h"

/*
 * Text is moved in whole blocks, and often more of them than it fills, because a loop whose count
 * varies costs more in mispredictions than the bytes do. The next text overwrites the surplus.
 */
typedef char text_block __attribute__((vector_size(32), aligned(1), may_alias));

#define BLOCK sizeof(text_block)

/* The output needs this much room beyond the end of the text. */
#define MOST_SURPLUS STORE_OVERREAD

/* Few prefixes are longer than this. */
#define PREFIX_BLOCKS 3

/* The free end of the output. As a local value it stays in registers while bytes are written. */
struct cursor {
	char *at, *end;
};

HOT struct cursor cursor_of(const struct auxflow_text *out)
{
	return (struct cursor){ out->data + out->length, out->data + out->capacity };
}

HOT void end_text_at(struct auxflow_text *out, const char *at)
{
	out->length = (size_t)(at - out->data);
}

HOT void copy_blocks(char *to, const char *from, size_t count)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		((text_block *)to)[i] = ((const text_block *)from)[i];
}

/* Copies what there is of @length bytes after the first @done, two blocks at a time. */
HOT void copy_rest(char *to, const char *from, size_t length, size_t done)
{
	for (; RARELY(done < length); done += 2 * BLOCK) {
		copy_blocks(to + done, from + done, 2);
		/* This keeps the compiler from turning the loop into a call of memcpy(). */
		__asm__("");
	}
}

HOT char *write_spaces(char *to, size_t count)
{
	const text_block blank = (text_block){ 0 } + ' ';
	size_t done = 0;

	do {
		text_block *target = (text_block *)(to + done);

		target[0] = target[1] = target[2] = target[3] = blank;
		done += 4 * BLOCK;
	} while (RARELY(done < count));
	return to + count;
}

HOT void write_addresses(char *to, const struct segment *segment, const struct auxflow_edge *edge)
{
	write_address(to + segment->from_at, edge->from);
	write_address(to + segment->to_at, edge->to);
}

/* It moves at least so many @blocks. With @moved, the edge's addresses replace the segment's. */
HOT char *write_segment(char *to, const struct segment *segment, size_t blocks,
			const struct auxflow_edge *edge, bool moved)
{
	size_t length = segment->length;

	copy_blocks(to, segment->text, blocks);
	copy_rest(to, segment->text, length, blocks * BLOCK);
	if (moved)
		write_addresses(to, segment, edge);
	return to + length;
}

HOT char *write_prefix(char *to, const struct prefix *prefix)
{
	copy_blocks(to, prefix->text.data, PREFIX_BLOCKS);
	copy_rest(to, prefix->text.data, prefix->text.length, PREFIX_BLOCKS * BLOCK);
	memcpy(to + prefix->digits_at, &prefix->digits, sizeof(prefix->digits));
	return to + prefix->text.length;
}

/* Returns a number of blocks that few templates have exceeded lately. */
HOT size_t usual_blocks(const struct cache *cache, const struct prefix *prefix)
{
	size_t rest = cache->line_length > prefix->text.length
			      ? cache->line_length - prefix->text.length
			      : 0;

	return (rest + rest / 16 + BLOCK - 1) / BLOCK;
}

#endif
