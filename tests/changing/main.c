/* The command that writes one recording of changing code. */
#include "changing/changing.h"
#include "scenario/settings.h"
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHANGE_NAME(symbol, name) name,
#define CHANGE_WORD(symbol, name) " " name

static void apply(struct changing_settings *settings, const char *word)
{
	static const char *const changes[] = { CHANGES(CHANGE_NAME) };
	const struct number_setting numbers[] = {
		{ "seed=", &settings->seed },		{ "branches=", &settings->branches },
		{ "cpus=", &settings->cpus },		{ "processes=", &settings->processes },
		{ "functions=", &settings->functions }, { "slice=", &settings->slice },
		{ "period=", &settings->period },	{ "psb=", &settings->psb_period },
	};
	const struct {
		const char *name;
		bool *value;
	} switches[] = { { "kernel", &settings->kernel },
			 { "guest", &settings->guest },
			 { "cyc", &settings->cyc },
			 { "falls-through", &settings->falls_through },
			 { "races", &settings->races } };

	for (size_t i = 0; i < AUXFLOW_COUNT(changes); i++) {
		if (!strcmp(word, changes[i])) {
			settings->changes |= 1U << i;
			return;
		}
	}
	for (size_t i = 0; i < AUXFLOW_COUNT(switches); i++) {
		if (!strcmp(word, switches[i].name)) {
			*switches[i].value = true;
			return;
		}
	}
	apply_number_setting(numbers, AUXFLOW_COUNT(numbers), word);
}

int main(int argc, char **argv)
{
	struct changing_settings settings = { .branches = 1000000,
					      .cpus = 4,
					      .processes = 16,
					      .functions = 1000,
					      .slice = 2000,
					      .period = 2000,
					      .psb_period = 16384 };

	if (argc < 2)
		errx(EXIT_FAILURE,
		     "usage: make-changing FOLDER [SETTING...] [CHANGE...]\n"
		     "Writes a recording of changing code, and prints its number of branches.\n"
		     "Settings: seed=N branches=N cpus=N processes=N functions=N slice=BRANCHES\n"
		     "    period=BRANCHES psb=BYTES kernel guest cyc falls-through races\n"
		     "Changes:" CHANGES(CHANGE_WORD));
	for (int i = 2; i < argc; i++)
		apply(&settings, argv[i]);
	printf("%" PRIu64 "\n", changing_write(&settings, argv[1]));
	return EXIT_SUCCESS;
}
