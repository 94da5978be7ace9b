#include "options/itrace.h"

#include "options/dialect.h"
#include <ctype.h>
#include <stdlib.h>

#define DEFAULT_PERIOD_NANOSECONDS 100000
#define DEFAULT_CALLCHAIN_SIZE 16
#define DEFAULT_LAST_BRANCHES_SIZE 64
#define LARGEST_STACK 1024

#define SWITCH(letter, member)                                                                     \
	{                                                                                          \
		letter, offsetof(struct auxflow_itrace, member)                                    \
	}

/* What each letter turns on. */
static const struct {
	char letter;
	size_t offset;
} switches[] = {
	SWITCH('i', instructions),
	SWITCH('y', cycles),
	SWITCH('b', branches),
	SWITCH('c', branches),
	SWITCH('c', calls),
	SWITCH('r', branches),
	SWITCH('r', returns),
	SWITCH('x', transactions),
	SWITCH('w', ptwrites),
	SWITCH('p', power),
	SWITCH('o', pebs),
	SWITCH('I', interrupts),
	SWITCH('e', errors),
	SWITCH('d', log),
	SWITCH('g', callchain),
	SWITCH('G', add_callchain),
	SWITCH('l', last_branches),
	SWITCH('Z', timeless),
	SWITCH('L', add_last_branches),
	SWITCH('A', approximate_ipc),
};

/* perf takes these for the traces of other processors, and they change nothing in Intel's. */
static const char foreign_letters[] = "fmtaMT";

static const struct {
	const char *name;
	enum auxflow_period_unit unit;
	uint64_t scale;
} period_units[] = {
	{ "i", AUXFLOW_PERIOD_INSTRUCTIONS, 1 },       { "t", AUXFLOW_PERIOD_TICKS, 1 },
	{ "ms", AUXFLOW_PERIOD_NANOSECONDS, 1000000 }, { "us", AUXFLOW_PERIOD_NANOSECONDS, 1000 },
	{ "ns", AUXFLOW_PERIOD_NANOSECONDS, 1 },
};

/* One use of the option. */
struct reader {
	const char *next;
	struct auxflow_itrace *values;
	bool has_period, has_unit;
	struct auxflow_error *error;
};

static void skip(struct reader *reader, const char *characters)
{
	reader->next += strspn(reader->next, characters);
}

static bool read_number(struct reader *reader, uint64_t *number)
{
	char *end;

	skip(reader, " ,");
	if (!isdigit((unsigned char)*reader->next))
		return false;
	*number = strtoull(reader->next, &end, 10);
	reader->next = end;
	return true;
}

static int read_period(struct reader *reader)
{
	if (!read_number(reader, &reader->values->period))
		return 0;
	reader->has_period = true;
	skip(reader, " ,");
	if (!*reader->next)
		return 0;
	for (size_t i = 0; i < AUXFLOW_COUNT(period_units); i++) {
		size_t length = strlen(period_units[i].name);

		if (strncmp(reader->next, period_units[i].name, length))
			continue;
		reader->next += length;
		reader->values->period *= period_units[i].scale;
		reader->values->period_unit = period_units[i].unit;
		reader->has_unit = true;
		return 0;
	}
	return auxflow_fail(reader->error, "a period's unit is i, t, ms, us or ns, not '%s'",
			    reader->next);
}

static int read_stack_size(struct reader *reader, uint32_t *size, uint64_t wanted)
{
	if (read_number(reader, &wanted) && (!wanted || wanted > LARGEST_STACK))
		return auxflow_fail(reader->error, "a stack holds from 1 to %d entries",
				    LARGEST_STACK);
	*size = (uint32_t)wanted;
	return 0;
}

static int read_flags(struct reader *reader, uint32_t *plus, uint32_t *minus)
{
	for (skip(reader, " "); *reader->next == '+' || *reader->next == '-'; skip(reader, " ")) {
		char sign = *reader->next++;

		skip(reader, " ");
		if (*reader->next < 'a' || *reader->next > 'z')
			return auxflow_fail(reader->error, "a small letter must follow '%c'", sign);
		*(sign == '+' ? plus : minus) |= AUXFLOW_LETTER(*reader->next++);
	}
	return 0;
}

static int read_skip(struct reader *reader)
{
	if (*reader->next == ',' || !read_number(reader, &reader->values->skip))
		return auxflow_fail(reader->error, "a number must follow 's'");
	return 0;
}

static bool turn_on(struct auxflow_itrace *values, char letter)
{
	bool known = false;

	for (size_t i = 0; i < AUXFLOW_COUNT(switches); i++) {
		if (switches[i].letter == letter) {
			*(bool *)((char *)values + switches[i].offset) = true;
			known = true;
		}
	}
	return known;
}

static int read_letter(struct reader *reader, char letter)
{
	struct auxflow_itrace *values = reader->values;
	bool known = turn_on(values, letter) || strchr(foreign_letters, letter);
	uint32_t meaningless = 0;

	if (letter == 'i' || letter == 'y')
		return read_period(reader);
	if (letter == 'g' || letter == 'G')
		return read_stack_size(reader, &values->callchain_size, DEFAULT_CALLCHAIN_SIZE);
	if (letter == 'l' || letter == 'L')
		return read_stack_size(reader, &values->last_branches_size,
				       DEFAULT_LAST_BRANCHES_SIZE);
	if (letter == 'e')
		return read_flags(reader, &meaningless, &values->error_minus);
	if (letter == 'd')
		return read_flags(reader, &values->log_plus, &values->log_minus);
	if (letter == 's')
		return read_skip(reader);
	if (letter == 'q')
		values->quick++;
	else if (!known)
		return auxflow_fail(reader->error,
				    "unknown letter '%c'; choose from iybcrxwpoIedgGlLsqAZT",
				    letter);
	return 0;
}

static int read_letters(struct itrace_option *option, const char *text, struct auxflow_error *error)
{
	struct reader reader = { .next = text, .values = &option->values, .error = error };
	bool periodic = false;

	for (skip(&reader, " ,"); *reader.next; skip(&reader, " ,")) {
		char letter = *reader.next++;

		if (read_letter(&reader, letter))
			return -1;
		option->letters[(unsigned char)letter] = true;
		periodic |= letter == 'i' || letter == 'y';
	}
	if (periodic && !reader.has_unit)
		option->values.period_unit = AUXFLOW_PERIOD_NANOSECONDS;
	if (periodic && !reader.has_period)
		option->values.period = DEFAULT_PERIOD_NANOSECONDS;
	option->period_is_old = !periodic;
	return 0;
}

static void add_defaults(struct itrace_option *option)
{
	struct auxflow_itrace *values = &option->values;

	for (const char *letter = option->sampled ? "iybxwpoIe" : "cxwpoIe"; *letter; letter++)
		turn_on(values, *letter);
	values->period_unit =
		option->sampled ? AUXFLOW_PERIOD_NANOSECONDS : AUXFLOW_PERIOD_INSTRUCTIONS;
	values->period = option->sampled ? DEFAULT_PERIOD_NANOSECONDS : 1;
	values->callchain_size = DEFAULT_CALLCHAIN_SIZE;
	values->last_branches_size = DEFAULT_LAST_BRANCHES_SIZE;
	values->skip = 0;
	option->period_is_old = false;
}

int itrace_option_apply(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	struct itrace_option *option = target;

	option->given = true;
	if (value)
		return read_letters(option, value, error);
	if (negated)
		option->disabled = true;
	else
		add_defaults(option);
	return 0;
}

int itrace_option_finish(struct itrace_option *option, const struct dialect *dialect,
			 struct auxflow_error *error)
{
	struct auxflow_itrace *values = &option->values;

	for (const char *letter = dialect->missing_itrace_letters; *letter; letter++)
		if (option->letters[(unsigned char)*letter])
			return auxflow_fail(error, "--itrace: dialect %s has no letter '%c'",
					    dialect->name, *letter);
	if (!option->given)
		add_defaults(option);
	if (option->period_is_old && dialect->forgets_itrace_period) {
		values->period_unit = AUXFLOW_PERIOD_NANOSECONDS;
		values->period = DEFAULT_PERIOD_NANOSECONDS;
	}
	if (strchr(dialect->missing_itrace_letters, 'y'))
		values->cycles = false;
	if (!values->callchain_size)
		values->callchain_size = DEFAULT_CALLCHAIN_SIZE;
	if (!values->last_branches_size)
		values->last_branches_size = DEFAULT_LAST_BRANCHES_SIZE;
	values->size = sizeof(*values);
	return 0;
}
