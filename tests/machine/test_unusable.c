/* Files that are stale, unreadable or too large, and the search that goes on past them. */
#include "machine/machines.h"
#include "machine/small_kernel.h"
#include "symbols/store.h"

#include <auxflow/source.h>
#include <private/image.h>
#include <private/machines.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define NOBODY 65534

/* "right" is recorded as /program. Each build has a debug file and a stripped copy. */
static struct fixture *open_builds(const char *flags, const char *afterwards)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });

	fixture_compile(
		fixture->folder, "program.c",
		"static void NAME(void) {}\nint main(void) { NAME(); }\n",
		test_format("-g -fpie -pie %s -DNAME=right -o right && cc program.c -g -fpie "
			    "-pie %s -DNAME=wrong -o wrong",
			    flags, flags));

	const char *id = *flags ? "" : fixture_identify(fixture, FIXTURE_USER, "/program", "right");

	test_output(fixture->folder,
		    "mkdir .debug; for b in right wrong; do objcopy --only-keep-debug $b link && "
		    "objcopy -S --add-gnu-debuglink=link $b $b.stripped && mv link $b.debug; done; "
		    "CACHE=.debug/.build-id/%.2s/%s; %s",
		    id, *id ? id + 2 : "", afterwards);
	fixture_map_file(fixture, "/program");
	return fixture;
}

static struct auxflow_location locate(struct fixture *fixture)
{
	return fixture_locate(fixture, FIXTURE_USER,
			      FIXTURE_BASE + fixture_address(fixture->folder, "right", "right"));
}

/* What the image gave, and the last part of the path of each rejected file. It closes the fixture.
 */
static const char *outcome_at(struct fixture *fixture, struct auxflow_location place)
{
	static const char *const states[] = { "found",	 "missing",    "stale",
					      "no-file", "unreadable", "ambiguous" };
	struct auxflow_image *image = place.map->image;
	const struct auxflow_source_frame *line = auxflow_source_line(place.map, place.offset);
	const struct auxflow_rejected_file *file;
	const char *text = test_format("%s %s line %u", states[auxflow_image_files(image).state],
				       place.symbol ? auxflow_symbol_name(place.symbol) : "?",
				       line ? line->line : 0);

	for (size_t i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		text = test_format("%s, %s%s: %s", text, file->is_debug_file ? "debug " : "",
				   basename(file->path),
				   file->read_error ? file->read_error : "stale");
	fixture_close(fixture);
	return text;
}

static const char *outcome(struct fixture *fixture)
{
	return outcome_at(fixture, locate(fixture));
}

START_TEST(another_build_gives_no_code_and_no_names)
{
	static const char *const ways[] = { "cp wrong program",
					    "objcopy -R .note.gnu.build-id right program",
					    "echo text > program" };

	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++) {
		struct fixture *fixture = open_builds("", ways[i]);

		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1), "no file");
		ck_assert_str_eq(outcome(fixture), "stale ? line 0, program: stale");
	}
}

START_TEST(the_search_goes_on_past_a_stale_file)
{
	static const char *const cases[][2] = {
		{ "install -D wrong $CACHE/elf", "stale ? line 0, elf: stale" },
		{ "install -D wrong $CACHE/elf; cp right program",
		  "found right line 1, elf: stale" },
		{ "install -D right $CACHE/elf; cp wrong program", "found right line 1" },
		{ "cp right.stripped program; cp wrong.debug .debug/link",
		  "found ? line 0, debug link: stale" },
		{ "cp right.stripped program; cp wrong.debug link; cp right.debug .debug/link",
		  "found right line 1" },
		{ "objcopy -g --add-gnu-debuglink=wrong.debug right program",
		  "found right line 0, debug wrong.debug: stale" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(outcome(open_builds("", cases[i][0])), cases[i][1]);
}

START_TEST(without_a_recorded_id_the_binary_checks_its_debug_file)
{
	static const char *const flags[] = { "-Wl,--build-id", "-Wl,--build-id=none" };

	for (size_t i = 0; i < AUXFLOW_COUNT(flags); i++) {
		ck_assert_str_eq(
			outcome(open_builds(
				flags[i], "cp right.stripped program; cp right.debug .debug/link")),
			"found right line 1");
		ck_assert_str_eq(
			outcome(open_builds(
				flags[i], "cp right.stripped program; cp wrong.debug .debug/link")),
			"found ? line 0, debug link: stale");
	}
}

START_TEST(a_file_that_cannot_be_read_is_not_missing)
{
	static const char *const cases[][2] = {
		{ "install -m 0 right program", "unreadable ? line 0, program: Permission denied" },
		{ "mkdir -m 0 closed; ln -s closed/right program",
		  "unreadable ? line 0, program: Permission denied" },
		{ "mkfifo program", "unreadable ? line 0, program: Not a regular file" },
		{ "ln -s /proc/self/mem program", "unreadable ? line 0, program: " },
		{ "cp right.stripped program; install -m 0 right.debug .debug/link",
		  "found ? line 0, debug link: Permission denied" },
		{ "true", "missing ? line 0" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct fixture *fixture =
			open_builds("", test_format("chmod -R a+rX .; %s", cases[i][0]));
		uint64_t address =
			FIXTURE_BASE + fixture_address(fixture->folder, "right", "right");

		/* Root would read them all. For another user these calls change nothing. */
		setfsuid(NOBODY);

		const char *text =
			outcome_at(fixture, fixture_locate(fixture, FIXTURE_USER, address));

		setfsuid(geteuid());
		test_assert_contains(text, cases[i][1]);
	}
}

static void map_vdso(struct fixture *fixture)
{
	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, 4096, 4096, 0, "[vdso]" });
	fixture_context(fixture, FIXTURE_USER, 0, 0);
}

/* perf looks at a program to choose its vDSO, and then reports a missing one once and not twice. */
START_TEST(a_stale_program_is_missing_for_the_choice_of_a_vdso)
{
	for (int is_stale = 0; is_stale < 2; is_stale++) {
		struct fixture *fixture =
			open_builds("", is_stale ? "cp wrong program" : "cp right program");

		map_vdso(fixture);

		struct auxflow_context context =
			fixture_context(fixture, FIXTURE_USER, FIXTURE_PID, FIXTURE_PID);
		struct auxflow_image *image =
			auxflow_space_find(context.task->space, FIXTURE_BASE)->image;

		ck_assert_int_eq(image_was_fetched(image), is_stale);
		ck_assert_ptr_null(auxflow_image_rejected_file(image, 0));
		fixture_close(fixture);
	}
}

START_TEST(two_builds_of_one_path_need_an_order)
{
	for (int is_mapped_between = 0; is_mapped_between < 2; is_mapped_between++) {
		struct fixture *fixture = open_builds("", "cp wrong program");

		if (is_mapped_between)
			ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1),
					 "no file");
		fixture_identify(fixture, FIXTURE_USER, "/program", "wrong");
		fixture_map_file(fixture, "/program");
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1),
				 is_mapped_between ? "7f" : "no file");
		test_assert_contains(outcome(fixture), is_mapped_between ? "found" : "ambiguous");
	}
}

/* In a pipe, the build id comes after the maps, and that of the vDSO makes us look at the file. */
static struct fixture *open_with_late_id(bool is_read_first)
{
	struct fixture *fixture = open_builds("-Wl,--build-id", "cp wrong program");

	map_vdso(fixture);
	if (is_read_first)
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1), "7f");
	return fixture;
}

static const char *failure_of(struct fixture *fixture)
{
	struct auxflow_error error;

	ck_assert_int_eq(auxflow_images_check(fixture->images, &error), -1);
	fixture_free(fixture);
	return test_format("%s", error.message);
}

START_TEST(a_build_id_that_comes_late_still_counts)
{
	struct fixture *fixture = open_with_late_id(false);

	fixture_identify(fixture, FIXTURE_USER, "/program", "right");
	ck_assert_str_eq(outcome(fixture), "stale ? line 0, program: stale");

	const struct {
		struct perf_event_header header;
		int32_t pid;
		char id[24], path[12];
	} body = { { AUXFLOW_RECORD_BUILD_ID, FIXTURE_USER, sizeof(body) }, -1, "AB", "/program" };
	struct auxflow_record record = { .type = body.header.type,
					 .misc = FIXTURE_USER,
					 .size = sizeof(body),
					 .bytes = (const uint8_t *)&body };

	fixture = open_with_late_id(true);
	ck_assert_int_eq(machines_apply(fixture->machines, &record, &(struct auxflow_error){ 0 }),
			 -1);
	test_assert_contains(failure_of(fixture), "./program is stale: its build id is ");
}

static struct fixture *open_host(struct auxflow_image_options options, const char *afterwards)
{
	struct fixture *fixture = open_kernel(options, afterwards);

	map_kernel(fixture, FIXTURE_KERNEL, -1, "[kernel.kallsyms]_text");
	return fixture;
}

static const char *outcome_in_kernel(struct fixture *fixture, uint64_t address)
{
	return outcome_at(fixture, fixture_locate(fixture, FIXTURE_KERNEL, address));
}

START_TEST(a_stale_vmlinux_or_module_is_passed_over)
{
	static const char other[] =
		"objcopy -R .note.gnu.build-id vmlinux other && mv vmlinux recorded";
	struct auxflow_image_options options = { .vmlinux = "other" };
	struct fixture *fixture = open_host(options, other);

	fixture_identify(fixture, FIXTURE_KERNEL, "[kernel.kallsyms]", "recorded");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 1), "no file");
	ck_assert_str_eq(outcome_in_kernel(fixture, TEXT + 64), "stale ? line 0, other: stale");

	fixture = open_host(options, test_format("%s && cp recorded vmlinux", other));
	fixture_identify(fixture, FIXTURE_KERNEL, "[kernel.kallsyms]", "recorded");
	ck_assert_str_eq(outcome_in_kernel(fixture, TEXT + 64),
			 "found helper line 4, other: stale");

	fixture = open_host((struct auxflow_image_options){ 0 },
			    "mkdir lib && xz < vmlinux > lib/my-mod.ko.xz");
	datafile_build_id(&fixture->file, -1, FIXTURE_KERNEL, "/lib/my-mod.ko.xz",
			  (const uint8_t *)"AB", 2);
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, MODULE, 1), "no file");
	ck_assert_str_eq(outcome_in_kernel(fixture, MODULE), "stale ? line 0, my-mod.ko.xz: stale");
}

START_TEST(a_kcore_that_cannot_be_read_is_named)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .kallsyms = "proc/kallsyms" },
			  "rm proc/kcore; mkdir proc/kcore");

	ck_assert_str_eq(outcome_in_kernel(fixture, TEXT + 64),
			 "unreadable helper line 0, kcore: Not a regular file");
}

START_TEST(a_list_that_is_too_long_or_in_utf16_is_refused)
{
	static const char *const cases[][2] = {
		{ "truncate -s 1025M proc/kallsyms",
		  "proc/kallsyms: it is larger than the limit of 1 GiB" },
		{ "truncate -s 1025M proc/modules", "proc/modules: it is larger than the limit" },
		{ "mkdir -p .debug/jit; truncate -s 1025M .debug/jit/perf-4190000.map",
		  "perf-4190000.map: it is larger than the limit" },
		{ "iconv -t UTF-16 -o wide proc/kallsyms; mv wide proc/kallsyms",
		  "proc/kallsyms: it is in UTF-16" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct fixture *fixture = open_host(
			(struct auxflow_image_options){ .kallsyms = "proc/kallsyms" }, cases[i][0]);

		fixture_map_file(fixture, "//anon");

		struct auxflow_context context =
			fixture_context(fixture, FIXTURE_USER, FIXTURE_PID, FIXTURE_PID);

		auxflow_locate(&context, FIXTURE_USER, FIXTURE_BASE);
		auxflow_locate(&context, FIXTURE_KERNEL, TEXT);
		test_assert_contains(failure_of(fixture), cases[i][1]);
	}
}

TEST_SUITE("unusable", another_build_gives_no_code_and_no_names,
	   the_search_goes_on_past_a_stale_file,
	   without_a_recorded_id_the_binary_checks_its_debug_file,
	   a_file_that_cannot_be_read_is_not_missing,
	   a_stale_program_is_missing_for_the_choice_of_a_vdso,
	   two_builds_of_one_path_need_an_order, a_build_id_that_comes_late_still_counts,
	   a_stale_vmlinux_or_module_is_passed_over, a_kcore_that_cannot_be_read_is_named,
	   a_list_that_is_too_long_or_in_utf16_is_refused)
