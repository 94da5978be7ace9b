/* The helpers that all suites rely on fail when they should. */
#include "support/support.h"
#include <stdio.h>
#include <stdlib.h>

static const char *const vain_comparisons[][2] = {
	{ "echo a; false", "echo a; false" },
	{ "true", "true" },
	{ "echo a", "{ echo a; false; } | cat" },
	{ "echo a; kill -SEGV $$", "echo a; kill -SEGV $$" },
	{ "echo a", "echo b" },
};

START_TEST(compares_in_vain)
{
	test_assert_same_output(NULL, vain_comparisons[_i][0], vain_comparisons[_i][1], 0);
}

START_TEST(fails_early_in_a_pipeline)
{
	test_output(NULL, "$AUXFLOW script | wc -l");
}

START_TEST(reaches_for_perf)
{
	test_output(NULL, "$AUXFLOW list");
}

START_TEST(skips_where_that_is_forbidden)
{
	setenv("TEST_NO_SKIPS", "1", 1);
	test_skip("no reason");
}

START_TEST(drops_many_draws)
{
	for (int i = 0; i < 100; i++)
		test_note_draw(i % 5 ? TEST_PRINTED : TEST_NO_ENDING);
	test_judge_draws(50);
}

START_TEST(each_of_those_tests_fails)
{
	TCase *cases;
	SRunner *runner = srunner_create(test_new_suite("failing", &cases));

	tcase_add_loop_test(cases, compares_in_vain, 0, AUXFLOW_COUNT(vain_comparisons));
	tcase_add_test(cases, fails_early_in_a_pipeline);
	tcase_add_test(cases, reaches_for_perf);
	tcase_add_test(cases, skips_where_that_is_forbidden);
	tcase_add_test(cases, drops_many_draws);
	ck_assert_ptr_nonnull(freopen("/dev/null", "w", stdout));
	srunner_run_all(runner, CK_SILENT);

	int ran = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	ck_assert_int_gt(ran, AUXFLOW_COUNT(vain_comparisons));
	ck_assert_int_eq(failed, ran);
}

TEST_SUITE("guards", each_of_those_tests_fails)
