#include "callstack/exact/functions/functions.h"

#include <auxflow/output.h>
#include <auxflow/search.h>
#include <ctype.h>

#define MOST_SUGGESTIONS 5
#define LONGEST_COMPARED 128
#define NOT_NEAR SIZE_MAX

/* What follows @start in @text, or NULL if it does not start so. */
static const char *after(const char *text, const char *start)
{
	size_t length = strlen(start);

	return text && !strncmp(text, start, length) ? text + length : NULL;
}

static bool is_named(const struct auxflow_calls *calls, uint32_t function, const char *wanted)
{
	const struct auxflow_symbol *symbol = auxflow_calls_function(calls, function)->symbol;
	const char *rest = after(auxflow_calls_name(calls, function), wanted);

	return (rest && (!*rest || *rest == '(')) ||
	       (symbol && !strcmp(auxflow_symbol_name(symbol), wanted));
}

/* What follows "NAME (" in @wanted, or NULL. */
static const char *qualifier(const struct auxflow_calls *calls, uint32_t function,
			     const char *wanted)
{
	return after(after(wanted, auxflow_calls_name(calls, function)), " (");
}

bool search_may_match(const struct auxflow_calls *calls, uint32_t function, const char *wanted)
{
	return is_named(calls, function, wanted) || qualifier(calls, function, wanted);
}

bool auxflow_search_learn(struct auxflow_search *search, const struct auxflow_calls *calls,
			  uint32_t function)
{
	struct auxflow_text *answers = &search->answers;
	bool may_match = search->wanted && search_may_match(calls, function, search->wanted);

	if (function >= answers->length)
		auxflow_text_repeat(answers, 0, function + 1 - answers->length);
	if (function < answers->length)
		answers->data[function] = may_match ? 2 : 1;
	return may_match;
}

int auxflow_search_matches(struct auxflow_calls *calls, uint32_t function, const char *wanted)
{
	struct auxflow_image *image = auxflow_calls_function(calls, function)->image;
	const char *rest = qualifier(calls, function, wanted);

	if (is_named(calls, function, wanted))
		return 1;
	if (!rest || !image)
		return 0;

	const char *label = auxflow_calls_label(calls, function);

	if (!label)
		return -1;
	if (strcmp(label, auxflow_calls_name(calls, function)) != 0)
		return !strcmp(label, wanted);
	/* A function that needs no label may still be given with its image. */
	rest = after(rest, auxflow_image_short_name(image));
	return rest && !strcmp(rest, ")");
}

/* The fewest letters to add, drop or change, in either case, to make a part of @name @wanted. */
static size_t distance_within(const char *wanted, size_t length, const char *name)
{
	size_t row[LONGEST_COMPARED + 1], least = length;

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *name && *name != '('; name++) {
		size_t diagonal = 0;

		for (size_t i = 1; i <= length; i++) {
			size_t changed = diagonal + (tolower((unsigned char)*name) !=
						     tolower((unsigned char)wanted[i - 1]));
			size_t skipped = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);

			diagonal = row[i];
			row[i] = changed < skipped ? changed : skipped;
		}
		least = row[length] < least ? row[length] : least;
	}
	return least;
}

/* Lower for a better suggestion: few wrong letters first, and then few extra ones. */
static size_t remoteness(const char *wanted, const char *name)
{
	size_t length = strcspn(wanted, "(");

	length = length < LONGEST_COMPARED ? length : LONGEST_COMPARED;

	size_t distance = distance_within(wanted, length, name), whole = strcspn(name, "(");
	size_t extra = whole > length ? whole - length : length - whole;
	/* Two swapped letters count as two changes. */
	size_t allowed = length / 3 + (length > 3 && extra < 2);

	if (!length || distance > allowed || strstr(name, "@plt"))
		return NOT_NEAR;
	return distance * 8 + (extra < 24 ? extra : 24);
}

struct suggestion {
	size_t remoteness;
	const char *name;
};

static int compare(struct suggestion a, struct suggestion b)
{
	if (a.remoteness != b.remoteness)
		return a.remoteness < b.remoteness ? -1 : 1;
	return strcmp(a.name, b.name);
}

/* Keeps the best in order, each once. @best has room for one more. */
static size_t consider(struct suggestion *best, size_t count, struct suggestion new)
{
	size_t at = 0;

	while (at < count && compare(best[at], new) < 0)
		at++;
	if (at < count && !compare(best[at], new))
		return count;
	memmove(best + at + 1, best + at, (count - at) * sizeof(*best));
	best[at] = new;
	return count + (count < MOST_SUGGESTIONS);
}

int auxflow_search_fail(const struct auxflow_calls *calls, const char *recording,
			const char *wanted, struct auxflow_error *error)
{
	struct suggestion best[MOST_SUGGESTIONS + 1];
	struct auxflow_text text = { 0 };
	size_t count = 0;

	for (uint32_t i = auxflow_calls_totals(calls).functions; i--;) {
		if (!auxflow_calls_function(calls, i)->image || is_named(calls, i, wanted))
			continue;

		const char *name = auxflow_calls_name(calls, i);
		struct suggestion new = { remoteness(wanted, name), name };

		if (new.remoteness != NOT_NEAR)
			count = consider(best, count, new);
	}
	for (size_t i = 0; i < count; i++) {
		auxflow_text_string(&text, i ? "', '" : "; similar names are '");
		auxflow_text_plain(&text, best[i].name, "");
	}
	auxflow_text_string(&text, count ? "'" : "");
	auxflow_fail(error, "%s: no function named '%s' ran in what was decoded%.*s", recording,
		     wanted, (int)text.length, text.data ? text.data : "");
	auxflow_text_free(&text);
	return -1;
}
