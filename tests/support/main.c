/* The main() of every test program that has none. */
#include "support/support.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

/* A test asks no server but one that it has started, and leaves the user's downloads alone. */
static void forget_debuginfod(void)
{
	static const char *const names[] = { "URLS",	    "CACHE_PATH", "TIMEOUT",
					     "RETRY_LIMIT", "MAXSIZE",	  "MAXTIME",
					     "PROGRESS",    "VERBOSE",	  "HEADERS_FILE" };
	char name[64];

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		snprintf(name, sizeof(name), "DEBUGINFOD_%s", names[i]);
		unsetenv(name);
	}
}

int main(void)
{
	const char *parent = getenv("TMPDIR");
	char scratch[4096];

	snprintf(scratch, sizeof(scratch), "%s/auxflow-test-XXXXXX", parent ? parent : "/tmp");
	if (!mkdtemp(scratch) || setenv("TMPDIR", scratch, 1)) {
		perror(scratch);
		return EXIT_FAILURE;
	}

	forget_debuginfod();

	SRunner *runner = srunner_create(test_suite());

	srunner_run_all(runner, CK_ENV);

	bool passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);

	srunner_free(runner);
	if (getenv("TEST_KEEP"))
		printf("Files are kept in %s\n", scratch);
	else
		nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
