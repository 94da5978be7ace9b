/* The command that writes one scenario. */
#include "scenario.h"
#include "settings.h"
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(void)
{
	puts("usage: make-scenario NAME FOLDER [SETTING...]\n"
	     "       make-scenario --list\n\n"
	     "Writes a recording of a simulated computer. To read it:\n"
	     "    cd FOLDER && auxflow script $(cat args)\n\n"
	     "Settings:\n"
	     "    seed=N branches=N cpus=N guests=N functions=N psb=BYTES slice=TICKS forks=N\n"
	     "    vary      draw the sizes that are not given from the seed\n"
	     "    +TRAIT    add a trait\n"
	     "    -TRAIT    remove one\n\n"
	     "Traits:");
	for (unsigned int bit = 0; bit < SCENARIO_TRAIT_COUNT; bit++)
		printf("%s%s", bit % 6 ? " " : bit ? "\n    " : "    ", scenario_trait_name(bit));
	putchar('\n');
}

static uint64_t find_trait(const char *name)
{
	for (unsigned int bit = 0; bit < SCENARIO_TRAIT_COUNT; bit++) {
		if (!strcmp(scenario_trait_name(bit), name))
			return UINT64_C(1) << bit;
	}
	errx(EXIT_FAILURE, "no trait is called %s", name);
}

static void apply_number(struct scenario *scenario, const char *setting)
{
	const struct number_setting numbers[] = {
		{ "seed=", &scenario->seed },	      { "forks=", &scenario->forks },
		{ "branches=", &scenario->branches }, { "cpus=", &scenario->cpus },
		{ "guests=", &scenario->guests },     { "functions=", &scenario->functions },
		{ "psb=", &scenario->psb_period },    { "slice=", &scenario->slice },
	};

	apply_number_setting(numbers, AUXFLOW_COUNT(numbers), setting);
}

static void apply(struct scenario *scenario, const char *setting)
{
	if (setting[0] == '+')
		scenario->traits |= find_trait(setting + 1);
	else if (setting[0] == '-')
		scenario->traits &= ~find_trait(setting + 1);
	else if (!strcmp(setting, "vary"))
		scenario->vary = true;
	else
		apply_number(scenario, setting);
}

int main(int argc, char **argv)
{
	struct scenario scenario;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (const struct scenario *each = scenarios; each->name; each++)
			puts(each->name);
		return EXIT_SUCCESS;
	}
	if (argc < 3) {
		print_usage();
		return EXIT_FAILURE;
	}
	if (!scenario_find(argv[1]))
		errx(EXIT_FAILURE, "no scenario is called %s; see --list", argv[1]);
	scenario = *scenario_find(argv[1]);
	for (int i = 3; i < argc; i++)
		apply(&scenario, argv[i]);
	scenario_write(&scenario, argv[2]);
	return EXIT_SUCCESS;
}
