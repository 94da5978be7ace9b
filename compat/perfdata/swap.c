#include "perfdata/swap.h"

#include <string.h>

enum {
	ATTR_FLAGS_OFFSET = 40,
	ATTR_FLAGS_SIZE = 8,
};

void swap_numbers(void *numbers, size_t count, size_t size)
{
	for (uint8_t *number = numbers; count--; number += size) {
		for (size_t low = 0, high = size - 1; low < high; low++, high--) {
			uint8_t byte = number[low];

			number[low] = number[high];
			number[high] = byte;
		}
	}
}

void swap_fields(void *fields, size_t size, const char *sizes)
{
	uint8_t *field = fields;

	for (; *sizes; sizes++) {
		size_t width = (size_t)(*sizes - '0');
		size_t count = sizes[1] == '*' ? size / width : 1;

		if (*sizes == '*' || width > size)
			return;
		swap_numbers(field, count, width);
		field += count * width;
		size -= count * width;
	}
}

/* Moves each field of a word from the top end to the bottom end; the rest is dropped. */
static uint64_t mirror_fields(uint64_t word, const uint8_t *widths, size_t count)
{
	uint64_t mirrored = 0;
	unsigned position = 0;

	for (size_t i = 0; i < count; position += widths[i++]) {
		uint64_t mask = (UINT64_C(1) << widths[i]) - 1;

		mirrored |= (word >> (64 - position - widths[i]) & mask) << position;
	}
	return mirrored;
}

void swap_attr(void *attr, size_t size)
{
	/* All flags are one bit wide but precise_ip. */
	static const uint8_t flag_widths[] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2,
					       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
					       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 };
	uint8_t *flags = (uint8_t *)attr + ATTR_FLAGS_OFFSET;
	uint64_t word;

	swap_fields(attr, size, "4488888448888448422448*");
	if (size < ATTR_FLAGS_OFFSET + ATTR_FLAGS_SIZE)
		return;
	memcpy(&word, flags, sizeof(word));
	word = mirror_fields(word, flag_widths, AUXFLOW_COUNT(flag_widths));
	memcpy(flags, &word, sizeof(word));
}

void swap_branch_flags(struct auxflow_branch *branches, size_t count)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };

	for (size_t i = 0; i < count; i++)
		branches[i].flags = mirror_fields(branches[i].flags, widths, AUXFLOW_COUNT(widths));
}
