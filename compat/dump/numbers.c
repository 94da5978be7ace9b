/* Lists, sizes and bytes as perf writes them. */
#include "parts.h"

void number_list_end(struct number_list *list)
{
	if (!list->is_open)
		return;
	auxflow_text_printf(list->out, "%s%" PRId64, list->has_written ? "," : "", list->first);
	if (list->last != list->first)
		auxflow_text_printf(list->out, "-%" PRId64, list->last);
	list->is_open = false;
	list->has_written = true;
}

void number_list_add(struct number_list *list, int64_t number)
{
	if (!list->is_open || number != list->last + 1) {
		number_list_end(list);
		list->first = number;
	}
	list->last = number;
	list->is_open = true;
}

uint64_t number_list_add_bits(struct number_list *list, struct bytes *words, uint64_t count,
			      size_t word_size)
{
	uint64_t added = 0;

	for (uint64_t base = 0; base < count && !words->failed; base += 8 * word_size) {
		for (uint64_t word = bytes_number(words, word_size); word; word &= word - 1) {
			uint64_t number = base + __builtin_ctzll(word);

			if (number < count) {
				number_list_add(list, (int64_t)number);
				added++;
			}
		}
	}
	return added;
}

void dump_size(struct auxflow_text *out, uint64_t size)
{
	const char *unit = "BKMG";

	for (; size >= 2048 && unit[1]; unit++)
		size /= 1024;
	auxflow_text_printf(out, "%" PRIu64 "%c", size, *unit);
}

void dump_hex(struct auxflow_text *out, const uint8_t *bytes, size_t size, size_t width)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		char text[] = { ' ', digits[bytes[i] >> 4], digits[bytes[i] & 15] };

		auxflow_text_append(out, text, sizeof(text));
	}
	if (size < width)
		auxflow_text_repeat(out, ' ', 3 * (width - size));
}
