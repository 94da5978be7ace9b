#include "settings.h"
#include <err.h>
#include <stdlib.h>
#include <string.h>

void apply_number_setting(const struct number_setting *numbers, size_t count, const char *word)
{
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(numbers[i].prefix);
		unsigned long long value;
		char *end;

		if (strncmp(word, numbers[i].prefix, length) != 0)
			continue;
		value = strtoull(word + length, &end, 0);
		if (*end || end == word + length || value > INT32_MAX)
			errx(EXIT_FAILURE, "%s: expected a number below 2^31", word);
		*numbers[i].value = value;
		return;
	}
	errx(EXIT_FAILURE, "%s is not a setting", word);
}
