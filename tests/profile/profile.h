/* What the suites on "auxflow profile" share. */
#ifndef TESTS_PROFILE_H
#define TESTS_PROFILE_H

#include "reports/reports.h"

#define COUNTED SOURCE_ROOT "/tests/programs/counted.c"
#define RECORD BUILD_ROOT "/record "

/* A new folder with a recording of counted.c, which is built as "prog" with these flags. */
static inline const char *record_counted(const char *flags, const char *recorder_options)
{
	const char *folder = test_directory();

	test_output(folder, "gcc -g %s " COUNTED " -o prog && " RECORD "%s . ./prog", flags,
		    recorder_options);
	return folder;
}

/* Likewise, where three processes have counted.c as the library libcounted.so. */
static inline const char *record_library_thrice(void)
{
	const char *folder = test_directory();

	test_output(
		folder,
		"gcc -g -O2 -DLIBRARY -shared -fPIC -Wl,--emit-relocs " COUNTED
		" -o libcounted.so && echo 'long run(void); int main(void) { return !run(); }' | "
		"gcc -xc - -xnone $PWD/libcounted.so -o prog && " RECORD
		"--cpus=2 . /bin/sh -c './prog; ./prog; ./prog; :'");
	return folder;
}

/* Gives the function "twice" a name that means something in every format, and records again. */
static inline const char *record_strange_name(void)
{
	const char *folder = test_directory();

	test_output(folder,
		    "gcc -O2 " COUNTED " -o plain && objcopy --redefine-sym "
		    "\"thrice=(1) x\" plain && python3 -c '"
		    "open(\"prog\", \"wb\").write(open(\"plain\", \"rb\").read().replace("
		    "b\"twice\\0\", b\"=,\\\"\\nb\\0\"))' && chmod +x prog && " RECORD ". ./prog");
	return folder;
}

static inline long true_instructions(const char *folder)
{
	return number_printed(folder,
			      "awk '$7 == \"traced\" { n += $6 } END { print n }' truth.txt");
}

#endif
