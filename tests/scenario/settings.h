/* Reads the NAME=NUMBER words of the commands that generate recordings. */
#ifndef TESTS_SCENARIO_SETTINGS_H
#define TESTS_SCENARIO_SETTINGS_H

#include <auxflow/base.h>

struct number_setting {
	const char *prefix; /* the name, with its "=" */
	uint32_t *value;
};

/* Ends the program unless @word sets one of the @numbers. */
void apply_number_setting(const struct number_setting *numbers, size_t count, const char *word);

#endif
