/* Memory, text, seeds and files for tests. */
#include "support/support.h"
#include <auxflow/util.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HANG_SECONDS 180
#define SHOWN_BYTES 1500 /* Check cannot pass on a long message */

/* Each test is a process of its own, and its end frees this. */
static struct auxflow_arena memory;

Suite *test_new_suite(const char *name, TCase **only_case)
{
	Suite *suite = suite_create(name);

	*only_case = tcase_create(name);
	tcase_set_timeout(*only_case, HANG_SECONDS);
	suite_add_tcase(suite, *only_case);
	return suite;
}

void test_skip(const char *reason)
{
	ck_assert_msg(!getenv("TEST_NO_SKIPS"), "cannot be tested here: %s", reason);
	printf("SKIPPED: %s: %s\n", tcase_name(), reason);
	fflush(stdout);
}

void *test_alloc(size_t size)
{
	void *block = auxflow_arena_alloc(&memory, size);

	if (!block)
		abort();
	return block;
}

char *test_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);

	char *text = test_alloc(size);

	va_start(arguments, format);
	vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

/* A sanitizer checks all the rest of the text at each call of strstr() or memmem(). */
size_t test_count(const char *text, const char *part)
{
	size_t length = strlen(part), count = 0;

	while (*text) {
		bool found = *text == *part && !strncmp(text, part, length);

		count += found;
		text += found ? length : 1;
	}
	return count;
}

void test_assert_contains(const char *text, const char *part)
{
	ck_assert_msg(strstr(text, part), "\"%s\" is not in:\n%.*s", part, SHOWN_BYTES, text);
}

static int shown_line_length(const char *line)
{
	size_t length = strcspn(line, "\n");

	return length < SHOWN_BYTES ? (int)length : SHOWN_BYTES;
}

void test_assert_same_text(const char *expected, const char *actual)
{
	size_t line = 1, start = 0, at = 0;

	for (; expected[at] && expected[at] == actual[at]; at++) {
		if (expected[at] == '\n') {
			line++;
			start = at + 1;
		}
	}
	ck_assert_msg(expected[at] == actual[at], "line %zu\n  expected: %.*s\n  actual:   %.*s",
		      line, shown_line_length(expected + start), expected + start,
		      shown_line_length(actual + start), actual + start);
}

uint64_t test_seed(void)
{
	const char *seed = getenv("TEST_SEED");

	return seed ? strtoull(seed, NULL, 0) : 1;
}

uint64_t test_random_below(uint64_t *state, uint64_t limit)
{
	return auxflow_hash(0x5eed, ++*state) % limit;
}

const char *test_directory(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = test_format("%s/test-XXXXXX", parent ? parent : "/tmp");

	ck_assert_msg(mkdtemp(path), "%s: %s", path, strerror(errno));
	return path;
}

void test_write_file(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "wb");

	ck_assert_msg(file, "%s: %s", path, strerror(errno));
	ck_assert(!size || fwrite(data, size, 1, file) == 1);
	ck_assert_int_eq(fclose(file), 0);
}

char *test_read_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "rb");
	struct stat status;

	ck_assert_msg(file, "%s: %s", path, strerror(errno));
	ck_assert_int_eq(fstat(fileno(file), &status), 0);

	char *data = test_alloc((size_t)status.st_size + 1);

	ck_assert(!status.st_size || fread(data, status.st_size, 1, file) == 1);
	fclose(file);
	if (size)
		*size = status.st_size;
	return data;
}

const char *test_recording(const char *name)
{
	const char *folder = test_format("%s/recordings/%s", BUILD_ROOT, name);

	ck_assert_msg(!access(test_format("%s/perf.data", folder), R_OK),
		      "%s is missing: run \"make recordings\"", folder);
	return folder;
}

const char *test_plant(const char *recorder_options, const char *way)
{
	const char *folder = test_directory();

	test_output(folder,
		    BUILD_ROOT "/record --no-truth --psb-period=2048 --seed=%u %s . " BUILD_ROOT
			       "/programs/static-planted %s",
		    (unsigned)(test_seed() % 100000), recorder_options, way);
	return folder;
}
