/* The symbols of user programs, and the search for their files. */
#include "machine/fixture.h"
#include "machine/symbol_named.h"
#include "options/dialect.h"
#include "symbols/image.h"
#include "symbols/table/demangle.h"

#include <inttypes.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#define LINK_32_BIT "echo nop | as --32 -o small.o && ld -m elf_i386 -N -e 0 small.o"

static const char program[] =
	"#include <stdio.h>\n"
	"static int chosen(void) { return 1; }\n"
	"static void *choose(void) { return chosen; }\n"
	"static int indirect(void) __attribute__((ifunc(\"choose\")));\n"
	"int _ZN5shape4areaEi(int side) { return side * side; }\n"
	"int main(int count, char **words) { return puts(words[0]) + indirect(); }\n";

static struct fixture *open_like_perf(const char *folder)
{
	return fixture_open(folder,
			    (struct auxflow_image_options){ .quirks = fixture_perf_quirks() });
}

static const char *build_program(const char *flags)
{
	const char *folder = test_directory();

	fixture_compile(folder, "program.c", program,
			test_format("-o program -fpie -pie -Wl,--build-id %s", flags));
	return folder;
}

static struct auxflow_image *mapped_image(struct fixture *fixture, const char *path)
{
	fixture_map_file(fixture, path);
	return fixture_locate(fixture, FIXTURE_USER, FIXTURE_BASE).map->image;
}

static void assert_sweep_like_perf(const char *folder, const char *path, uint64_t samples)
{
	struct fixture *fixture = open_like_perf(folder);
	size_t size = fixture_map_file(fixture, path);

	fixture_sweep(fixture, FIXTURE_USER, FIXTURE_BASE, size, size / samples | 1);
	fixture_finish_like_perf(fixture, "");
}

START_TEST(programs_are_named_as_by_perf)
{
	static const char *const flags[] = { "", "-s -rdynamic", "-fcf-protection -Wl,-z,ibtplt",
					     "-no-pie -Wl,-z,now", "-no-pie -static" };

	for (size_t i = 0; i < AUXFLOW_COUNT(flags); i++) {
		const char *folder = build_program(flags[i]);

		assert_sweep_like_perf(folder, test_format("%s/program", folder), 6000);
	}
}

START_TEST(the_c_library_is_named_as_by_perf)
{
	assert_sweep_like_perf(
		NULL, test_output(NULL, "realpath -z $(cc -print-file-name=libc.so.6)"), 20000);
}

/* Symbols that nest, overlap, share an address or have no size, in no order. */
START_TEST(tangled_symbols_are_named_as_by_perf)
{
	static const char *const bindings[] = { ".local", ".globl", ".weak" };
	static const char *const prefixes[] = {
		"f", "_f", "__f", "SyS_", "long_name", "_ZN1a1bEv.x"
	};
	static const int sizes[] = { 0, 0, 1, 4, 4, 16, 100 };
	const char *folder = test_directory();
	struct auxflow_text source = { 0 };
	uint64_t random = test_seed();

	auxflow_text_string(&source, ".text\nbase: .fill 4096\n");
	for (int i = 0; i < 1500; i++) {
		const char *name = test_format("%s%d", TEST_PICK(&random, prefixes), i);

		auxflow_text_printf(&source, "%s %s\n.set %s, base + %" PRIu64 "\n",
				    TEST_PICK(&random, bindings), name, name,
				    test_random_below(&random, 1024) * 4);
		auxflow_text_printf(&source, ".type %s, @function\n.size %s, %d\n", name, name,
				    TEST_PICK(&random, sizes));
	}
	auxflow_text_append(&source, "", 1);
	fixture_compile(folder, "tangle.s", source.data, "-shared -nostdlib -o tangle");
	auxflow_text_free(&source);
	assert_sweep_like_perf(folder, test_format("%s/tangle", folder), 1000000);
}

static size_t count_stubs(const char *folder, uint32_t quirks, const char *const names[4])
{
	struct fixture *fixture =
		fixture_open(folder, (struct auxflow_image_options){ .quirks = quirks });
	struct auxflow_image *image = mapped_image(fixture, test_format("%s/program", folder));
	size_t count = 0;

	for (size_t i = 0; i < 4; i++)
		count += symbol_named(image, names[i]) != NULL;
	fixture_close(fixture);
	return count;
}

START_TEST(only_new_perf_names_every_stub)
{
	static const char *const names[] = { "puts@plt", ".plt", "__cxa_finalize@plt",
					     "indirect@plt" };
	const char *folder = build_program("");

	ck_assert_uint_eq(count_stubs(folder, 0, names), 4);
	ck_assert_uint_eq(count_stubs(build_program("-Wl,-z,ibtplt"), 0, names), 4);
	ck_assert_uint_eq(count_stubs(folder, AUXFLOW_IMAGE_QUIRK_PLAIN_PLT, names), 1);
}

static void assert_demangled(const char *name, enum demangling style, const char *expected)
{
	char *result = demangle_symbol(name, style);

	ck_assert_str_eq(result ? result : name, expected);
	free(result);
}

START_TEST(names_are_demangled)
{
	static const char *const cases[][3] = {
		{ "_ZN5shape4areaEi", "shape::area(int)", "shape::area" },
		{ "f", "float", "f" },
		{ "_ZN4core3ptr23drop$LT$a..B$C$$RF$$GT$17h0123456789abcde0E",
		  "core::ptr::drop<a::B,&>", "core::ptr::drop<a::B,&>" },
		{ "_ZN1a13_$u7b$x$u7d$y17h0123456789abcde0E", "a::_$u7b$x$u7d$y::h0123456789abcde0",
		  "a::{x}y" },
		{ "_RNvC5crate4main", "_RNvC5crate4main", "crate::main" },
		{ "camlStdlib__map$3e_12", "Stdlib.map>_12", "Stdlib.map>_12" },
		{ "Ljava/lang/String;at(I[[BLa/B;)C", "java.lang.String.at(int, byte[][], a.B)",
		  "java.lang.String.at(int, byte[][], a.B)" },
		{ "La/B;<init>()V", "a.B<init>()", "a.B<init>()" },
		{ "Lbroken;(Q)", "Lbroken;(Q)", "Lbroken;(Q)" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		assert_demangled(cases[i][0], DEMANGLE_NOTHING, cases[i][0]);
		assert_demangled(cases[i][0], DEMANGLE_SIGNATURES, cases[i][1]);
		assert_demangled(cases[i][0], DEMANGLE_NAMES, cases[i][2]);
	}
}

START_TEST(debug_files_are_found_in_every_place)
{
	static const char *const places[] = {
		"usr/lib/program.dbg",		 "usr/lib/.debug/program.dbg",
		".debug/.build-id/$ID/debug",	 "usr/lib/debug/usr/lib/program.debug",
		"usr/lib/debug/usr/lib/program", "usr/lib/debug/.build-id/$ID.debug",
		"usr/lib/.debug/program",	 "usr/lib/debug/lib/program",
	};
	const char *built = build_program("");

	test_output(built, "objcopy --only-keep-debug program program.dbg && "
			   "objcopy -S --add-gnu-debuglink=program.dbg program stripped");
	for (size_t i = 0; i < AUXFLOW_COUNT(places); i++) {
		struct fixture *fixture =
			fixture_open(NULL, (struct auxflow_image_options){
						   .symfs = ".", .quirks = fixture_perf_quirks() });
		const char *id = fixture_identify(fixture, FIXTURE_USER, "/usr/lib/program",
						  test_format("%s/program", built));

		test_output(fixture->folder,
			    "ID=%.2s/%s; install -D %s/stripped usr/lib/program && "
			    "install -D %s/program.dbg %s",
			    id, id + 2, built, built, places[i]);
		fixture_map_file(fixture, "/usr/lib/program");
		ck_assert_str_eq(
			fixture_sample(fixture, FIXTURE_USER,
				       FIXTURE_BASE + fixture_address(built, "program", "chosen")),
			"chosen+0x0 (/usr/lib/program)");
		fixture_finish_like_perf(fixture, "--symfs .");
	}
}

START_TEST(the_cache_wins_over_a_replaced_file)
{
	const char *folder = build_program("");
	struct fixture *fixture = open_like_perf(folder);
	const char *path = test_format("%s/replaced", folder);
	const char *id = fixture_identify(fixture, FIXTURE_USER, path, "program");

	test_output(folder, "echo new > replaced; install -D program .debug/.build-id/%.2s/%s/elf",
		    id, id + 2);

	struct auxflow_image *image = mapped_image(fixture, path);
	struct auxflow_image_files files = auxflow_image_files(image);

	ck_assert_int_eq(files.state, AUXFLOW_IMAGE_FOUND);
	test_assert_contains(files.code_path, "/.debug/.build-id/");
	ck_assert_str_eq(files.symbol_path, files.code_path);
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 4), "7f454c46");
	ck_assert(auxflow_image_adjusts_symbols(image) && auxflow_image_is_64_bit(image));
	test_assert_contains(
		auxflow_symbol_name(auxflow_image_symbol_at(
			image, fixture_address(folder, "program", "_ZN5shape4areaEi"))),
		"shape::area");
	ck_assert_ptr_eq(auxflow_images_next(fixture->images, NULL), image);
	ck_assert_ptr_null(auxflow_images_next(fixture->images, image));
	fixture_close(fixture);
}

static struct fixture *open_with_embedded_symbols(const char *flags, const char *packer)
{
	const char *folder = build_program(flags);
	struct fixture *fixture = fixture_open(folder, (struct auxflow_image_options){ 0 });

	test_output(folder,
		    "objcopy --only-keep-debug program mini && objcopy -S -K chosen mini && %s < "
		    "mini > packed && "
		    "objcopy -S --add-section .gnu_debugdata=packed program stripped",
		    packer);
	fixture_catch_warnings(fixture);
	return fixture;
}

START_TEST(minidebuginfo_adds_to_the_exported_names)
{
	for (int is_static = 0; is_static < 2; is_static++) {
		struct fixture *fixture = open_with_embedded_symbols(
			is_static ? "-no-pie -static" : "-rdynamic", "xz");
		struct auxflow_image *image =
			mapped_image(fixture, test_format("%s/stripped", fixture->folder));
		uint64_t offset = fixture_address(fixture->folder, "program", "chosen") -
				  (is_static ? 0x400000 : 0);

		ck_assert_uint_eq(symbol_named(image, "chosen")->start, offset);
		ck_assert_int_eq(symbol_named(image, "main") == NULL, is_static);
		ck_assert(!auxflow_image_is_stripped(image));
		fixture_close(fixture);
	}
}

START_TEST(damaged_minidebuginfo_is_warned_of)
{
	struct fixture *fixture = open_with_embedded_symbols("-rdynamic", "(xz | head -c 100)");
	struct auxflow_image *image =
		mapped_image(fixture, test_format("%s/stripped", fixture->folder));

	ck_assert(auxflow_image_is_stripped(image) && symbol_named(image, "main"));
	test_assert_contains(fixture_warnings(fixture),
			     "stripped: the symbols in .gnu_debugdata are damaged");
	fixture_close(fixture);
}

START_TEST(a_map_may_carry_its_build_id)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .build_id_cache = "cache" });
	uint64_t body[] = {
		FIXTURE_PID * 0x100000001, FIXTURE_BASE, 4096, 0, 0x3412cdab00000004, 0, 0, 5, '/'
	};

	test_output(fixture->folder, "mkdir -p cache/.build-id/ab && " LINK_32_BIT
				     " --build-id=0xabcd1234 -o cache/.build-id/ab/cd1234");
	datafile_record(&fixture->file,
			fixture_stamp(fixture, FIXTURE_USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
				      FIXTURE_PID, FIXTURE_PID),
			PERF_RECORD_MMAP2, body, sizeof(body));
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE + 3, 2), "4601");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE + 4000, 16), "failed");
	ck_assert(!auxflow_image_is_64_bit(
		fixture_locate(fixture, FIXTURE_USER, FIXTURE_BASE).map->image));
	fixture_close(fixture);
}

START_TEST(only_regular_files_are_opened)
{
	static const char *const names[] = { "/absent", "/fifo", "/folder" };
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });

	test_output(fixture->folder, "mkfifo fifo && mkdir folder && touch empty");
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		struct auxflow_image_files files =
			auxflow_image_files(mapped_image(fixture, names[i]));
		size_t mentions = 0;

		for (size_t k = 0; k < files.tried_count; k++)
			mentions += strcmp(files.tried[k] + 1, names[i]) == 0;
		ck_assert_uint_eq(mentions, 1);
		ck_assert_int_eq(files.state, i ? AUXFLOW_IMAGE_UNREADABLE : AUXFLOW_IMAGE_MISSING);
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1), "no file");
	}
	fixture_map_file(fixture, "/empty");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 1), "failed");
	fixture_close(fixture);
}

static size_t count_mappings(void)
{
	struct auxflow_text maps = { 0 };
	size_t count = 0;

	ck_assert(file_read_text("/proc/self/maps", &maps));
	for (size_t i = 0; i < maps.length; i++)
		count += maps.data[i] == '\n';
	auxflow_text_free(&maps);
	return count;
}

static const char padded_library[] = ".text; .globl first; .type first, @function\n"
				     "first: .byte 0x91; .size first, 1; .fill SIZE, 1, 0x92\n";

/* Its code lies at offset 0x1000. */
static struct fixture *open_with_library(int size)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });

	fixture_compile(
		fixture->folder, "library.s", padded_library,
		test_format(
			"-shared -nostdlib -Wl,-z,separate-code -Wa,--defsym,SIZE=%d -o library",
			size));
	return fixture;
}

static void read_many_images(int size)
{
	struct fixture *fixture = open_with_library(size);
	size_t mappings = count_mappings();
	struct rlimit usual;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, usual.rlim_max }), 0);
	fixture->images->mappings.wanted = MOST_LASTING_MAPPINGS - 10;
	for (int i = 0; i < 300; i++) {
		const char *path = test_format("/library%d", i);

		ck_assert_int_eq(link("library", path + 1), 0);
		fixture_map(fixture, FIXTURE_USER,
			    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, FIXTURE_BASE, 0x2000,
						   0, path });
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE + 0x1000, 2),
				 "9192");
		ck_assert_str_eq(fixture_sample(fixture, FIXTURE_USER, FIXTURE_BASE + 0x1000),
				 test_format("first+0x0 (%s)", path));
	}
	ck_assert_uint_lt(count_mappings(), mappings + 150);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
	fixture_close(fixture);
}

START_TEST(more_small_images_than_mappings_and_descriptors_can_be_read)
{
	read_many_images(20 << 10);
}

START_TEST(more_large_images_than_mappings_and_descriptors_can_be_read)
{
	read_many_images(1 << 20);
}

START_TEST(bytes_of_a_replaced_file_are_never_mixed_in)
{
	struct fixture *fixture = open_with_library(16);
	struct auxflow_error error = { 0 };

	fixture_map_file(fixture, "/library");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 2), "7f45");
	ck_assert_int_eq(images_check_files(fixture->images, &error), 0);
	test_output(fixture->folder, "cp library other && mv other library");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE + 0x1000, 2), "9192");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 2), "failed");
	ck_assert_int_eq(images_check_files(fixture->images, &error), -1);
	ck_assert_str_eq(error.message, "./library: it changed while it was being read");
	fixture_close(fixture);
}

START_TEST(damaged_files_are_harmless)
{
	const char *folder = build_program("-Wl,-z,noseparate-code,-z,norelro");
	uint64_t random = test_seed();

	for (int round = 0; round < 300; round++) {
		struct fixture *fixture = fixture_open(
			folder, (struct auxflow_image_options){ .quirks = round % 2 ? ~0U : 0 });
		size_t size;
		char *bytes = test_read_file("program", &size);

		for (int i = 0; i < 60; i++)
			bytes[64 + test_random_below(&random, size - 64)] =
				(char)test_random_below(&random, 256);
		test_write_file("damaged", bytes, size);

		struct auxflow_image *image =
			mapped_image(fixture, test_format("%s/damaged", folder));

		ck_assert_ptr_null(symbol_named(image, "no such symbol"));
		fixture_close(fixture);
	}
}

START_TEST(our_vdso_stands_in)
{
	struct fixture *fixture = open_like_perf(NULL);
	struct auxflow_image *image = mapped_image(fixture, "[vdso]");

	ck_assert_int_eq(auxflow_image_next_symbol(image, NULL) != NULL,
			 getauxval(AT_SYSINFO_EHDR) != 0);
	if (getauxval(AT_SYSINFO_EHDR)) {
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE, 2), "7f45");
		ck_assert_uint_gt(auxflow_image_build_id(image).size, 0);
		fixture_sweep(fixture, FIXTURE_USER, FIXTURE_BASE, 4096, 7);
	}
	fixture_finish_like_perf(fixture, "");
}

static void assert_no_vdso(struct fixture *fixture)
{
	struct auxflow_image *image = mapped_image(fixture, "[vdso]");

	ck_assert_int_eq(auxflow_image_files(image).state, AUXFLOW_IMAGE_MISSING);
	ck_assert_ptr_null(auxflow_image_next_symbol(image, NULL));
	fixture_close(fixture);
}

START_TEST(our_vdso_is_not_used_for_another_kernel_or_a_32_bit_process)
{
	struct fixture *fixture = open_like_perf(NULL);

	fixture->recording.os_release = "2.6.32-other";
	assert_no_vdso(fixture);

	fixture = open_like_perf(NULL);
	fixture_compile(fixture->folder, "small.s", "nop\n",
			"-m32 -nostdlib -static -Wl,-e,0 -o small");
	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, 4096, 4096, 0,
					   test_format("%s/small", fixture->folder) });
	assert_no_vdso(fixture);

	if (access("/sys/kernel/notes", R_OK)) {
		test_skip("the running kernel does not tell its build id");
		return;
	}
	fixture = open_like_perf(NULL);
	datafile_build_id(&fixture->file, -1, FIXTURE_KERNEL, "[kernel.kallsyms]",
			  (const uint8_t *)"another build", 13);
	assert_no_vdso(fixture);
}

static const char *name_in_library(uint32_t quirks, uint64_t offset)
{
	static const char source[] =
		".type plain, @function\nplain: .globl label\nlabel: nop\n"
		".size plain, 1\n.size label, 1\n"
		".type _RNvCs1234_5crate4work, @function\n_RNvCs1234_5crate4work: nop\n";
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .quirks = quirks });

	fixture_compile(fixture->folder, "names.s", source, "-shared -nostdlib -o names");
	fixture_map_file(fixture, test_format("%s/names", fixture->folder));

	const char *name = fixture_sample(
		fixture, FIXTURE_USER,
		FIXTURE_BASE + fixture_address(fixture->folder, "names", "plain") + offset);

	if (quirks == fixture_perf_quirks())
		fixture_finish_like_perf(fixture, "");
	else
		fixture_close(fixture);
	return test_format("%.*s", (int)strcspn(name, "+"), name);
}

START_TEST(perf_7_prefers_functions_to_labels_and_knows_all_rust_names)
{
	uint32_t newest = dialect_find("7.3", NULL)->image_quirks;

	ck_assert_str_eq(name_in_library(0, 0), "label");
	ck_assert_str_eq(name_in_library(newest, 0), "plain");
	ck_assert_str_eq(name_in_library(0, 1), "_RNvCs1234_5crate4work");
	ck_assert_str_eq(name_in_library(newest, 1), "crate::work");
}

START_TEST(a_32_bit_process_has_its_own_vdso)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });

	test_output(fixture->folder, LINK_32_BIT " --build-id=0x33323332 -o small && install -D "
						 "small .debug/.build-id/33/323332/vdso");
	datafile_build_id(&fixture->file, -1, FIXTURE_USER, "[vdso32]", (const uint8_t *)"3232", 4);
	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, 4096, 4096, 0, "/small" });
	ck_assert_str_eq(auxflow_image_name(mapped_image(fixture, "[vdso]")), "[vdso32]");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_USER, FIXTURE_BASE + 4, 1), "01");
	fixture_close(fixture);
}

START_TEST(jit_code_is_named_by_its_map_file)
{
	static const char list[] =
		"\xef\xbb\xbf"
		"1000 20 Script.run (a.js:1)\r\n\r\nnonsense\n0x1100 0x8 last one";
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });
	const char *path = test_format("/tmp/perf-%d.map", getpid());
	int32_t pid = getpid();

	test_write_file(path, list, sizeof(list) - 1);
	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ pid, pid, 0x1000, 0x1000, 0x7000, "//anon" });

	struct auxflow_context context = fixture_context(fixture, FIXTURE_USER, pid, pid);
	struct auxflow_location place = auxflow_locate(&context, FIXTURE_USER, 0x101f);

	unlink(path);
	ck_assert_str_eq(auxflow_symbol_name(place.symbol), "Script.run (a.js:1)");
	ck_assert_str_eq(auxflow_image_name(place.map->image), path);
	ck_assert_str_eq(auxflow_image_short_name(place.map->image),
			 test_format("[JIT] tid %d", pid));
	ck_assert_int_eq(auxflow_image_files(place.map->image).state, AUXFLOW_IMAGE_NOT_A_FILE);
	ck_assert_ptr_null(auxflow_locate(&context, FIXTURE_USER, 0x1020).symbol);
	test_assert_contains(fixture_sample_of(fixture, FIXTURE_USER, pid, pid, 0x1107),
			     " last one+0x7 ");
	fixture_close(fixture);
}

START_TEST(the_index_agrees_with_the_tree_or_leaves_it_the_answer)
{
	const uint64_t span = 4000;
	uint64_t random = test_seed(), answered = 0, left = 0;

	for (size_t count = 1; count < 400; count += 7) {
		struct symbol *symbols = test_alloc(count * sizeof(*symbols)), *root = NULL;
		struct symbol_index index = { 0 };

		for (size_t i = 0; i < count; i++) {
			uint64_t start = test_random_below(&random, span);
			uint64_t size = test_random_below(&random, i % 50 ? 12 : 200);

			symbols[i] = (struct symbol){ .range = { start, start + size } };
			symbol_tree_insert(&root, &symbols[i]);
		}
		symbol_index_build(&index, root);
		for (uint64_t offset = 0; offset < span; offset++) {
			struct symbol *found = symbol_index_find(&index, offset);

			if (found && found != symbol_tree_find(root, offset))
				ck_abort_msg("%zu symbols: they differ at %" PRIu64, count, offset);
			answered += found != NULL;
			left += !found && symbol_tree_find(root, offset);
		}
		symbol_index_free(&index);
	}
	ck_assert_uint_gt(answered, 1000);
	ck_assert_uint_gt(left, 1000);
}

TEST_SUITE("symbols", the_index_agrees_with_the_tree_or_leaves_it_the_answer,
	   programs_are_named_as_by_perf, the_c_library_is_named_as_by_perf,
	   tangled_symbols_are_named_as_by_perf, only_new_perf_names_every_stub,
	   names_are_demangled, debug_files_are_found_in_every_place,
	   the_cache_wins_over_a_replaced_file, minidebuginfo_adds_to_the_exported_names,
	   damaged_minidebuginfo_is_warned_of, a_map_may_carry_its_build_id,
	   only_regular_files_are_opened,
	   more_small_images_than_mappings_and_descriptors_can_be_read,
	   more_large_images_than_mappings_and_descriptors_can_be_read,
	   bytes_of_a_replaced_file_are_never_mixed_in, damaged_files_are_harmless,
	   our_vdso_stands_in, our_vdso_is_not_used_for_another_kernel_or_a_32_bit_process,
	   perf_7_prefers_functions_to_labels_and_knows_all_rust_names,
	   a_32_bit_process_has_its_own_vdso, jit_code_is_named_by_its_map_file)
