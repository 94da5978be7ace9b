/* Source lines, inlined frames and source text. */
#include "machine/fixture.h"

#include <auxflow/source.h>
#include <private/image.h>
#include <pthread.h>

/* dwz moves entries to the supplement only if there are many, and otherwise just strings. */
#define WITH_TYPES "-g -include stdio.h -fno-eliminate-unused-debug-types"
#define SHARE "cp whole twin && dwz -m shared -r program twin"
#define SHARE_AS_DWARF_5 "cp whole twin && dwz -5 -m shared -r program twin"

static const char program[] = "static volatile int sink;\n"
			      "static inline __attribute__((always_inline)) void inner(void)\n"
			      "{\n"
			      "	__asm__ volatile(\".globl spot; spot: nop\");\n"
			      "}\n"
			      "static inline __attribute__((always_inline)) void outer(void)\n"
			      "{\n"
			      "	sink++; inner(); sink--;\n"
			      "}\n"
			      "int main(void) { outer(); return sink; }";

static struct fixture *open_program(const char *flags, const char *afterwards, uint32_t quirks)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .quirks = quirks });

	fixture_compile(
		fixture->folder, "program.c", program,
		test_format("-O1 -fpie -pie -Wl,--build-id -o whole %s && cp whole program && %s",
			    flags, afterwards));
	fixture_map_file(fixture, test_format("%s/program", fixture->folder));
	return fixture;
}

static struct auxflow_location locate(struct fixture *fixture, const char *symbol)
{
	return fixture_locate(fixture, FIXTURE_USER,
			      FIXTURE_BASE + fixture_address(fixture->folder, "whole", symbol));
}

static void assert_frames(struct fixture *fixture)
{
	static const struct auxflow_source_frame expected[] = { { NULL, "inner", 4 },
								{ NULL, "outer", 8 },
								{ NULL, "main", 10 } };
	struct auxflow_location spot = locate(fixture, "spot");
	struct auxflow_source_frames found = auxflow_source_frames(spot.map, spot.offset);

	ck_assert_uint_eq(found.count, AUXFLOW_COUNT(expected));
	for (size_t i = 0; i < found.count; i++) {
		ck_assert_str_eq(found.frames[i].file,
				 test_format("%s/program.c", fixture->folder));
		ck_assert_str_eq(found.frames[i].function, expected[i].function);
		ck_assert_uint_eq(found.frames[i].line, expected[i].line);
	}
	ck_assert_ptr_eq(auxflow_source_frames(spot.map, spot.offset).frames, found.frames);
	ck_assert_uint_eq(auxflow_source_line(spot.map, spot.offset)->line, 4);
	fixture_close(fixture);
}

START_TEST(inlined_frames_come_from_every_form_of_dwarf)
{
	static const char *const forms[][2] = {
		{ "-gdwarf-4", "true" },
		{ "-gdwarf-5", "objcopy -R .debug_aranges program" },
		{ "-gdwarf-5", "objcopy --compress-debug-sections program" },
		{ "-g", "objcopy --only-keep-debug whole apart && objcopy -S "
			"--add-gnu-debuglink=apart program" },
		{ "-g", "objcopy --compress-debug-sections=zstd program" },
		{ "-g", "objcopy --compress-debug-sections=zlib-gnu program" },
		{ "-g", "objcopy --only-keep-debug --compress-debug-sections=zstd whole apart && "
			"objcopy -S --add-gnu-debuglink=apart program" },
		{ "-gdwarf-4 -gsplit-dwarf", "true" },
		{ "-gdwarf-5 -gsplit-dwarf", "true" },
		{ "-g -flto", "true" },
		/* A discarded function without code looks like the end of the unit's addresses. */
		{ "-g -ffunction-sections -Wl,--gc-sections -fno-toplevel-reorder "
		  "-fcf-protection=none "
		  "-include <(echo 'void gone(void) { __builtin_unreachable(); }')",
		  "true" },
		{ WITH_TYPES, SHARE },
		{ WITH_TYPES, SHARE_AS_DWARF_5 },
		{ WITH_TYPES, SHARE " && objcopy "
				    "--compress-debug-sections=zstd shared" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(forms); i++)
		assert_frames(open_program(forms[i][0], forms[i][1], 0));
}

START_TEST(dwarf_is_sought_beyond_the_file_with_the_symbols)
{
	struct fixture *fixture = open_program("-g", "objcopy -g program", 0);
	const char *id = fixture_identify(fixture, FIXTURE_USER,
					  test_format("%s/program", fixture->folder), "whole");

	test_output(fixture->folder,
		    "F=.debug/.build-id/%.2s/%s; install -D program $F/elf && cp whole $F/debug",
		    id, id + 2);
	assert_frames(fixture);
}

START_TEST(unusable_dwarf_is_rejected)
{
	static const char *const cases[][2] = {
		{ SHARE " && cp whole shared", "stale" },
		{ SHARE_AS_DWARF_5 " && cp whole shared", "stale" },
		{ "objcopy --compress-debug-sections=zstd program && perl -0777 -pi -e "
		  "'s/\\x28\\xb5\\x2f\\xfd/oops/g' program",
		  "A compressed section is damaged" },
		{ "objcopy --compress-debug-sections=zlib program && perl -0777 -pi -e "
		  "'s/\\0\\x78\\x9c.../\\0\\x78\\x9cbad/gs' program",
		  "A compressed section is damaged" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct fixture *fixture = open_program("-g", cases[i][0], 0);
		struct auxflow_location spot = locate(fixture, "spot");

		ck_assert_ptr_null(auxflow_source_line(spot.map, spot.offset));

		const struct auxflow_rejected_file *file =
			auxflow_image_rejected_file(spot.map->image, 0);

		ck_assert(file && file->is_debug_file);
		ck_assert_str_eq(file->read_error ? file->read_error : "stale", cases[i][1]);
		fixture_close(fixture);
	}
}

static int read_unit(void *self, const char *file)
{
	return 1;
}

static int add_line(void *sum, const struct auxflow_source_row *row)
{
	*(uint32_t *)sum += row->line;
	return 0;
}

START_TEST(a_unit_without_addresses_has_those_of_its_line_table)
{
	/* The unit has one attribute, DW_AT_stmt_list. */
	static const char source[] =
		".file 1 \"/unit.c\"\nspot: .loc 1 7\nnop\n.loc 1 8\nnop\n"
		".section .other, \"ax\"\napart: .loc 1 20\nnop\n"
		".section .debug_abbrev\n.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0\n"
		".section .debug_info\n.long 12\n.short 4\n.long 0\n.byte 8, 1\n.long 0\n";
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });
	uint32_t sum = 0;
	struct auxflow_source_visitor visitor = {
		.size = sizeof(visitor), .self = &sum, .unit = read_unit, .row = add_line
	};

	fixture_compile(fixture->folder, "unit.s", source, "-shared -nostdlib -o whole");
	fixture_map_file(fixture, test_format("%s/whole", fixture->folder));

	struct auxflow_location spot = locate(fixture, "spot"), apart = locate(fixture, "apart");

	ck_assert_uint_eq(auxflow_source_line(spot.map, spot.offset + 1)->line, 8);
	ck_assert_uint_eq(auxflow_source_line(apart.map, apart.offset)->line, 20);
	ck_assert_int_eq(auxflow_source_visit(spot.map, &visitor, &(struct auxflow_error){ 0 }), 0);
	ck_assert_uint_eq(sum, 7 + 8 + 20);
	fixture_close(fixture);
}

START_TEST(lines_are_as_in_perf)
{
	struct fixture *fixture = open_program("-gdwarf-4", "true", fixture_perf_quirks());
	uint64_t start = fixture_address(fixture->folder, "whole", "_init");

	fixture->with_lines = true;
	fixture_sweep(fixture, FIXTURE_USER, FIXTURE_BASE + start,
		      fixture_address(fixture->folder, "whole", "_fini") - start + 16, 3);
	fixture_finish_like_perf(fixture, "");
}

static const char *file_without_dwarf(uint32_t quirks, const char *symbol)
{
	struct fixture *fixture = open_program("", "true", quirks);
	struct auxflow_location place = locate(fixture, symbol);
	const struct auxflow_source_frame *line = auxflow_source_line(place.map, place.offset);
	const char *file = line ? test_format("%s:%u", line->file, line->line) : "none";

	fixture_close(fixture);
	return file;
}

START_TEST(without_dwarf_the_symbol_table_names_the_file)
{
	ck_assert_str_eq(file_without_dwarf(0, "frame_dummy"), "crtstuff.c:0");
	ck_assert_str_eq(file_without_dwarf(0, "main"), "none");
	ck_assert_str_eq(file_without_dwarf(AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES, "main"), "??:0");
}

static const char *file_of_first_function(uint32_t quirks)
{
	static const char source[] =
		".file 0 \"/\" \"unit.c\"\n.file 1 \"header.h\"\n.file 2 \"other.h\"\n"
		"spot: .loc 1 7\nnop\n.loc 2 8\nnop\n.loc 1 9\nnop\n.type spot, @function\n.size "
		"spot, 3\n";
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .quirks = quirks });

	fixture_compile(fixture->folder, "unit.s", source, "-gdwarf-5 -shared -nostdlib -o whole");
	fixture_map_file(fixture, test_format("%s/whole", fixture->folder));

	struct auxflow_location spot = locate(fixture, "spot");
	const char *files =
		test_format("%s %s", basename(auxflow_source_line(spot.map, spot.offset)->file),
			    basename(auxflow_source_line(spot.map, spot.offset + 2)->file));

	fixture_close(fixture);
	return files;
}

START_TEST(binutils_starts_in_the_wrong_file)
{
	ck_assert_str_eq(file_of_first_function(0), "header.h header.h");
	ck_assert_str_eq(file_of_first_function(AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES),
			 "unit.c header.h");
}

static const char *text_of(struct auxflow_location place, const char *file, uint32_t line)
{
	struct auxflow_source_frame frame = { .file = file, .line = line };
	size_t length;
	const char *text = auxflow_source_text(place.map, &frame, &length);

	return text ? test_format("%.*s", (int)length, text) : "none";
}

START_TEST(the_text_of_lines_is_read)
{
	struct fixture *fixture = open_program("-g", "true", 0);
	struct auxflow_location spot = locate(fixture, "spot");

	ck_assert_str_eq(text_of(spot, "program.c", 1), "static volatile int sink;");
	ck_assert_str_eq(text_of(spot, "program.c", 10),
			 "int main(void) { outer(); return sink; }");
	ck_assert_str_eq(text_of(spot, "program.c", 0), "none");
	ck_assert_str_eq(text_of(spot, "program.c", 11), "none");
	ck_assert_str_eq(text_of(spot, "absent.c", 1), "none");
	fixture_close(fixture);
}

struct visitor {
	pthread_t thread;
	struct auxflow_context context;
	uint64_t address;
	const char *name;
	const struct auxflow_source_frame *frames;
	uint8_t code;
};

static void *visit(void *argument)
{
	struct visitor *visitor = argument;
	struct auxflow_location place =
		auxflow_locate(&visitor->context, FIXTURE_USER, visitor->address);

	auxflow_space_read(visitor->context.task->space, place.map, visitor->address,
			   &visitor->code, 1);
	visitor->name = auxflow_symbol_name(place.symbol);
	visitor->frames = auxflow_source_frames(place.map, place.offset).frames;
	return NULL;
}

START_TEST(threads_that_come_first_together_get_one_answer)
{
	struct fixture *fixture = open_program("-g", "true", 0);
	struct visitor model = {
		.context = fixture_context(fixture, FIXTURE_USER, FIXTURE_PID, FIXTURE_PID),
		.address = FIXTURE_BASE + fixture_address(fixture->folder, "whole", "spot")
	};
	struct visitor visitors[8];

	for (size_t i = 0; i < AUXFLOW_COUNT(visitors); i++) {
		visitors[i] = model;
		ck_assert_int_eq(pthread_create(&visitors[i].thread, NULL, visit, &visitors[i]), 0);
	}
	for (size_t i = 0; i < AUXFLOW_COUNT(visitors); i++) {
		pthread_join(visitors[i].thread, NULL);
		ck_assert_uint_eq(visitors[i].code, 0x90);
		ck_assert_ptr_eq(visitors[i].name, visitors[0].name);
		ck_assert_ptr_eq(visitors[i].frames, visitors[0].frames);
	}
	assert_frames(fixture);
}

START_TEST(a_missing_binary_has_no_lines)
{
	struct fixture *fixture = open_program("-g", "rm program", 0);
	struct auxflow_location spot = locate(fixture, "spot");

	ck_assert_ptr_null(auxflow_source_line(spot.map, spot.offset));
	ck_assert_uint_eq(auxflow_source_frames(spot.map, spot.offset).count, 0);
	ck_assert_uint_eq(auxflow_source_address(spot.map, spot.offset), spot.offset);
	fixture_close(fixture);
}

TEST_SUITE("source", inlined_frames_come_from_every_form_of_dwarf,
	   dwarf_is_sought_beyond_the_file_with_the_symbols, unusable_dwarf_is_rejected,
	   a_unit_without_addresses_has_those_of_its_line_table, lines_are_as_in_perf,
	   without_dwarf_the_symbol_table_names_the_file, binutils_starts_in_the_wrong_file,
	   the_text_of_lines_is_read, threads_that_come_first_together_get_one_answer,
	   a_missing_binary_has_no_lines)
