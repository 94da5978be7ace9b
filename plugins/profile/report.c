#include "report.h"

#include <stdlib.h>

/* These bound the text that is kept in memory. */
#define ITEMS_PER_PIECE 2048
#define PIECES_PER_WORKER 8

struct pieces {
	formatter *format;
	const void *argument;
	size_t first, end; /* items */
	struct auxflow_text *texts;
};

bool name_matches(const char *name, const char *chosen)
{
	size_t length = strlen(chosen);

	return !strncmp(name, chosen, length) && (!name[length] || name[length] == '(');
}

int fail_for_want_of_function(const struct report *report, struct auxflow_error *error)
{
	return auxflow_fail(error,
			    "%s: no function named '%s' ran and passes the filters; "
			    "\"auxflow profile --top 0\" lists those that do",
			    report->recording, report->chosen);
}

const char *report_keep(struct report *report, struct auxflow_text *text)
{
	auxflow_text_append(text, "", 1);

	const char *copy = text->failed ? NULL : auxflow_arena_string(&report->arena, text->data);

	auxflow_text_free(text);
	return copy;
}

static int format_piece(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	const struct pieces *pieces = argument;
	size_t first = pieces->first + index * ITEMS_PER_PIECE;
	size_t end = pieces->end - first < ITEMS_PER_PIECE ? pieces->end : first + ITEMS_PER_PIECE;
	/* The texts of two workers would share a cache line. */
	struct auxflow_text text = pieces->texts[index];

	pieces->format(pieces->argument, first, end, &text);
	pieces->texts[index] = text;
	return 0;
}

int report_write_items(struct report *report, size_t count, formatter *format, const void *argument,
		       struct auxflow_error *error)
{
	size_t most = (size_t)auxflow_worker_count(report->session) * PIECES_PER_WORKER;
	struct pieces pieces = { format, argument, 0, count, calloc(most, sizeof(*pieces.texts)) };

	if (!pieces.texts)
		return auxflow_out_of_memory(error);

	int result = auxflow_output_drain(&report->out.output, &report->out.text, error);

	for (; !result && pieces.first < count; pieces.first += most * ITEMS_PER_PIECE) {
		size_t left = (count - pieces.first + ITEMS_PER_PIECE - 1) / ITEMS_PER_PIECE;
		size_t round = left < most ? left : most;

		result = auxflow_parallel_for(report->session, round, format_piece, &pieces, error);
		for (size_t i = 0; !result && i < round; i++)
			result = auxflow_output_drain(&report->out.output, &pieces.texts[i], error);
	}
	for (size_t i = 0; i < most; i++)
		auxflow_text_free(&pieces.texts[i]);
	free(pieces.texts);
	return result;
}

static inline void add_digits(struct auxflow_text *text, uint64_t number, unsigned base, char after)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;

	*--first = after;
	do
		*--first = "0123456789abcdef"[number % base];
	while (number /= base);
	auxflow_text_append(text, first, (size_t)(end - first));
}

void text_decimal(struct auxflow_text *text, uint64_t number, char after)
{
	add_digits(text, number, 10, after);
}

void text_hexadecimal(struct auxflow_text *text, uint64_t number, char after)
{
	add_digits(text, number, 16, after);
}
