/* Runs the command lines of the manual, as they stand in its pages. */
#include "support/support.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define RUN_PAGE                                                                                   \
	"SANITIZERS='" SANITIZERS "' STAGE=" STAGE " STAGED_LIBDIR=" STAGED_LIBDIR " " SOURCE_ROOT \
	"/tests/manual/run-page " BUILD_ROOT " "

static glob_t find_pages(void)
{
	const char *only = getenv("TEST_PAGE");
	glob_t pages = { 0 };

	glob(test_format(SOURCE_ROOT "/{.,Documentation}/%s", only ? only : "{README,*.md,*.1}"),
	     GLOB_BRACE, NULL, &pages);
	return pages;
}

START_TEST(every_line_of_a_page_runs)
{
	glob_t pages = find_pages();

	ck_assert_msg((size_t)_i < pages.gl_pathc, "there is no such page");

	const char *page = test_format("%s", pages.gl_pathv[_i]);

	globfree(&pages);

	const char *report = test_output(test_directory(), RUN_PAGE "%s", page);

	if (strstr(test_read_file(page, NULL), "```sh"))
		ck_assert_str_ne(report, "");
}

static struct test_outcome run_text(const char *text)
{
	const char *page = test_format("%s/page.md", test_directory());

	test_write_file(page, text, strlen(text));
	return test_run(test_directory(), RUN_PAGE "%s", page);
}

START_TEST(a_wrong_line_is_found_in_every_kind_of_block)
{
	static const char *const pages[] = {
		"\n```sh\nauxflow script --itrace=e \\\n    --wrong\n```\n",
		"Text\n\n    auxflow script --wrong | tail\n",
		"\n```console\n$ auxflow script --itrace=e --symbols mian\nOutput\n```\n",
		"\n```sh\nmake chekc\n```\n",
		"Text\n\n    $ auxflow script --itrace=e\n    auxflow: an error that is no more\n",
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(pages); i++) {
		struct test_outcome outcome = run_text(pages[i]);

		ck_assert_int_eq(outcome.status, 1);
		test_assert_contains(outcome.err, "page.md:3: ");
	}
}

START_TEST(a_mark_leaves_out_just_its_line_or_block)
{
	ck_assert_str_eq(run_text("<!-- not run: it is wrong -->\n```sh\nfalse\n```\n"
				  "```sh\nfalse  # needs a miracle\ntrue\n```\n")
				 .out,
			 "left out: page.md:3\nleft out: page.md:6\nran: page.md:7\n");
}

/* AutoFDO succeeds with an empty profile too. */
START_TEST(autofdo_makes_a_profile_that_clang_uses)
{
	const char *folder = test_directory();

	if (test_run(NULL, "command -v create_gcov").status) {
		test_skip("AutoFDO is not installed");
		return;
	}
	test_output(folder, RUN_PAGE SOURCE_ROOT "/Documentation/inject.md");
	test_assert_contains(test_output(folder, "clang -O2 -g -D_GNU_SOURCE -S -emit-llvm -o - "
						 "-fprofile-sample-use=program.afdo program.c"),
			     "branch_weights");
}

Suite *test_suite(void)
{
	TCase *only_case;
	Suite *suite = test_new_suite("manual", &only_case);
	glob_t pages = find_pages();

	tcase_add_loop_test(only_case, every_line_of_a_page_runs, 0,
			    pages.gl_pathc ? (int)pages.gl_pathc : 1);
	globfree(&pages);
	if (getenv("TEST_PAGE"))
		return suite;
	tcase_add_test(only_case, a_wrong_line_is_found_in_every_kind_of_block);
	tcase_add_test(only_case, a_mark_leaves_out_just_its_line_or_block);
	tcase_add_test(only_case, autofdo_makes_a_profile_that_clang_uses);
	return suite;
}
