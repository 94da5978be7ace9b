#include "system.h"
#include <unistd.h>

const char *scenario_folder(const char *name)
{
	const struct scenario *scenario = scenario_find(name);
	const char *folder = test_directory();

	ck_assert_msg(scenario, "no scenario is called %s", name);
	scenario_write(scenario, folder);
	return folder;
}

/* perf 6.1 reads pipe mode only from a real pipe. */
const char *script_command(const char *folder, const char *program, const char *arguments)
{
	bool piped = !access(test_format("%s/piped", folder), F_OK);

	return test_format("%s%s script %s$(cat args) %s", piped ? "cat perf.data | " : "", program,
			   piped ? "-i - " : "", arguments);
}

char *decode(const char *folder, const char *arguments)
{
	return test_output(folder, "%s", script_command(folder, AUXFLOW, arguments));
}

static const char *masked(const char *command)
{
	return test_format("%s | %s", command, MASK_VM_EXITS);
}

size_t assert_like_perf(const char *folder, const char *arguments)
{
	const char *auxflow = test_format("AUXFLOW_DIALECT=%s " AUXFLOW, test_perf_dialect());

	return test_assert_same_output(folder, masked(script_command(folder, PERF, arguments)),
				       masked(script_command(folder, auxflow, arguments)), 0);
}

void assert_same_at_any_speed(const char *folder, const char *arguments)
{
	static const char *const fast[] = { "AUXFLOW_JOBS=1 AUXFLOW_PIECE_SIZE=700 " AUXFLOW,
					    "AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=200 " AUXFLOW };
	const char *plain = script_command(folder, "AUXFLOW_REFERENCE=1 " AUXFLOW, arguments);

	for (size_t i = 0; i < AUXFLOW_COUNT(fast); i++)
		test_assert_same_output(folder, plain, script_command(folder, fast[i], arguments),
					0);
}

const char *seeded_folder(const char *name, uint32_t seed)
{
	struct scenario scenario = *scenario_find(name);
	const char *folder = test_directory();

	scenario.seed = seed;
	scenario.vary = true;
	scenario_write(&scenario, folder);
	return folder;
}
