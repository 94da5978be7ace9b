/* The values of plugins' options. */
#include "loader/loader.h"

#include <ctype.h>
#include <errno.h>
#include <private/host.h>
#include <stdlib.h>

static bool find_word(const char *choices, const char *word, uint64_t *index)
{
	for (*index = 0; choices && *choices; ++*index) {
		size_t length = strcspn(choices, "|");

		if (length == strlen(word) && !strncmp(choices, word, length))
			return true;
		choices += length + (choices[length] == '|');
	}
	return false;
}

static bool read_flag(const char *text, uint64_t *number)
{
	bool known = find_word("no|yes|0|1|false|true|off|on", text, number);

	*number %= 2;
	return known;
}

/* Returns what follows the digits, or NULL. */
static const char *read_digits(const char *text, int base, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, base);
	return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

static bool read_number(const char *text, uint64_t *number)
{
	const char *end = read_digits(text, strncmp(text, "0x", 2) ? 10 : 16, number);

	return end && !*end;
}

static bool read_duration(const char *text, uint64_t *nanoseconds)
{
	const char *fraction = read_digits(text, 10, nanoseconds);
	uint64_t unit;

	if (!fraction)
		return false;
	fraction += *fraction == '.';

	size_t places = strspn(fraction, "0123456789");

	if (!find_word("ns|us|ms|s", fraction + places, &unit))
		return !strcmp(text, "0");
	for (size_t i = 0; i < 3 * unit; i++)
		if (__builtin_mul_overflow(*nanoseconds, 10, nanoseconds) ||
		    __builtin_add_overflow(*nanoseconds, i < places ? fraction[i] - '0' : 0,
					   nanoseconds))
			return false;
	return true;
}

int auxflow_parse_duration(const char *text, uint64_t *nanoseconds, struct auxflow_error *error)
{
	if (read_duration(text, nanoseconds))
		return 0;
	return auxflow_fail(
		error, "'%s' is not a duration with a unit, such as 200ns, 1.5us, 3ms or 1s", text);
}

int setting_parse(const struct auxflow_option *option, struct auxflow_setting *setting,
		  struct auxflow_error *error)
{
	const char *text = setting->text, *wanted = NULL;

	if (option->type == AUXFLOW_OPTION_FLAG && !read_flag(text, &setting->number))
		wanted = "yes or no";
	if (option->type == AUXFLOW_OPTION_NUMBER && !read_number(text, &setting->number))
		wanted = "a number from 0 up";
	if (option->type == AUXFLOW_OPTION_DURATION)
		return auxflow_parse_duration(text, &setting->number, error);
	if (option->type == AUXFLOW_OPTION_CHOICE &&
	    !find_word(option->value_name, text, &setting->number))
		return auxflow_fail(error, "'%s' is not one of %s", text, option->value_name);
	return wanted ? auxflow_fail(error, "'%s' is not %s", text, wanted) : 0;
}
