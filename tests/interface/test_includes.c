/* The check of includes that "make lint" runs, on small trees with one fault each. */
#include "support/support.h"

#define CHECK SOURCE_ROOT "/tests/support/includes.py"
/* "uses FILE HEADER" adds an include to a file, and makes the file if it is new. */
#define USES "uses() { mkdir -p \"${1%/*}\" && echo \"#include $2\" >>\"$1\"; }; "

static const char *sound_tree(void)
{
	const char *folder = test_directory();

	test_output(folder, "%s",
		    USES "uses core/include/auxflow/base.h '<stdio.h>'; "
			 "uses core/include/private/host.h '<auxflow/base.h>'; "
			 "uses core/util/table.h '<private/host.h>'; "
			 "uses core/session/internal.h '\"util/table.h\"'; "
			 "uses core/session/pool.h '\"internal.h\"'; "
			 "uses plugins/one/one.h '<auxflow/base.h>'; "
			 "uses plugins/one/parts/part.h '\"../one.h\"'; "
			 "uses compat/python/python.h '<private/host.h>'; "
			 "uses compat/script/script.h '\"python/python.h\"'");
	return folder;
}

START_TEST(each_kind_of_wrong_include_is_named)
{
	static const char *const cases[][2] = {
		{ "core/session/internal.h '\"session/pool.h\"'",
		  "circle of includes: core/session/" },
		{ "plugins/one/one.c '\"parts/part.h\"'", "circle of includes: plugins/one" },
		{ "core/util/table.c '\"session/pool.h\"'",
		  "core/session does not come before core/util" },
		{ "compat/inject/inject.c '\"python/python.h\"'",
		  "does not come before compat/inject" },
		{ "core/auxtrace/merge.c '\"session/internal.h\"'", "for core/session alone" },
		{ "plugins/one/one.c '<private/host.h>'", "only the public headers" },
		{ "plugins/two/two.c '\"../one/one.h\"'", "only the public headers" },
		{ "compat/cli/main.c '\"../../core/util/table.h\"'", "only through core/include" },
		{ "core/new/new.c '<stdio.h>'", "core/new: this folder has no place" },
	};

	test_output(sound_tree(), CHECK);
	test_assert_refused(test_directory(), CHECK, "no sources");
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_refused(sound_tree(),
				    test_format("%suses %s; " CHECK, USES, cases[i][0]),
				    cases[i][1]);
}

TEST_SUITE("interface/includes", each_kind_of_wrong_include_is_named)
