/* make install and make uninstall. check-clone and check-deb go further. */
#include "interface/places.h"

#include <string.h>

#define PREFIX "/opt/a b"

static void run_make(const char *target, const char *folder)
{
	test_output(SOURCE_ROOT,
		    "make -s %s BUILD=" BUILD_AS_GIVEN " 'DESTDIR=%s/root' 'PREFIX=" PREFIX "'",
		    target, folder);
}

START_TEST(an_installed_tree_can_be_moved)
{
	static const char *const files[] = {
		"bin/auxflow",
		"lib/libauxflow.so",
		"lib/libauxflow.so.1",
		"lib/libauxflow-perfdata.so",
		"lib/auxflow/intel-pt.so",
		"include/auxflow/plugin.h",
		"include/auxflow/perfdata.h",
		"share/man/man1/auxflow.1",
		"share/bash-completion/completions/auxflow",
		"share/doc/auxflow/examples/far-calls.c",
	};
	const char *folder = test_directory();

	run_make("install", folder);
	test_output(folder, "mv 'root" PREFIX "' moved && rmdir root/opt root");
	for (size_t i = 0; i < AUXFLOW_COUNT(files); i++)
		test_output(folder, "test -f moved/%s", files[i]);
	ck_assert_str_eq(
		test_output(folder, "find moved ! -type l \\( -perm /022 -o ! -perm -444 \\)"), "");
	ck_assert_str_eq(test_output(folder, "eval set -- $(pkg-config --cflags "
					     "moved/lib/pkgconfig/auxflow.pc); echo \"$1\""),
			 "-I" PREFIX "/include\n");
	test_assert_contains(test_output(folder, "nm -D moved/lib/libauxflow.so"),
			     " auxflow_session_run@@AUXFLOW_1\n");
	test_assert_contains(test_output(folder, "nm -D moved/bin/auxflow"),
			     " auxflow_fail_in@AUXFLOW_PRIVATE_" AUXFLOW_VERSION "\n");

	test_output(folder, "ln -s moved/bin/auxflow link");
	ck_assert(!strstr(test_output(folder, "./link plugins && ldd moved/bin/auxflow"),
			  BUILD_ROOT));
	ck_assert_uint_gt(test_assert_same_output(test_recording("calls"), "$AUXFLOW script",
						  test_format("%s/link script", folder), 0),
			  100);
}

START_TEST(uninstall_leaves_only_what_others_put_there)
{
	const char *folder = test_directory();

	run_make("install", folder);
	test_output(folder, "cp " PROBE " 'root" PREFIX "/lib/auxflow'");
	test_assert_contains(test_output(folder, "'root" PREFIX "/bin/auxflow' plugins --commands"),
			     "probe\n");
	run_make("uninstall", folder);
	ck_assert_str_eq(test_output(folder, "find root ! -type d -o -name '*auxflow*'"),
			 "root" PREFIX "/lib/auxflow\nroot" PREFIX "/lib/auxflow/probe.so\n");
}

/* This only plans the work. check-clone really builds and installs such a tree. */
START_TEST(no_rule_of_the_product_needs_the_tests)
{
	const char *folder = test_directory();

	test_output(folder,
		    "cp -r " SOURCE_ROOT "/{Makefile,README,core,plugins,compat,Documentation} .");

	const char *plan =
		test_output(folder, "env -u MAKEFLAGS make -n BUILD=build all install deb");

	test_assert_contains(plan, "make-deb");
	ck_assert_ptr_null(strstr(plan, "tests/"));
}

TEST_SUITE("interface/install", an_installed_tree_can_be_moved,
	   uninstall_leaves_only_what_others_put_there, no_rule_of_the_product_needs_the_tests)
