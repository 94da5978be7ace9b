/* Kernels, modules and generated code. */
#include "machine/machines.h"
#include "machine/small_kernel.h"
#include "machine/symbol_named.h"
#include "perfdata/read/bpf_programs.h"

#include <auxflow/source.h>
#include <private/image.h>
#include <private/machines.h>

#define LINKED 0xffffffff81000000
#define GENERATED 0xffffffffd0000000

static const char module_source[] = "int in_file(int x) { return x + 1; }\n"
				    "__attribute__((section(\".text.unlikely\")))\n"
				    "int cold(int x) { return x + 2; }\n";

static struct fixture *open_host(struct auxflow_image_options options, const char *afterwards)
{
	struct fixture *fixture = open_kernel(options, afterwards);

	map_kernel(fixture, FIXTURE_KERNEL, -1, "[kernel.kallsyms]_text");
	return fixture;
}

static struct auxflow_image *image_at(struct fixture *fixture, uint64_t address)
{
	return fixture_locate(fixture, FIXTURE_KERNEL, address).map->image;
}

static void finish_with_sweep(struct fixture *fixture, const char *arguments)
{
	fixture_sweep(fixture, FIXTURE_KERNEL, TEXT, 0x200, 8);
	fixture_sweep(fixture, FIXTURE_KERNEL, TEXT + 0xf00, 0x2000, 0x80);
	fixture_sweep(fixture, FIXTURE_KERNEL, MODULE, 0x40, 3);
	fixture_sweep(fixture, FIXTURE_KERNEL, MODULE, 0x9000, 0x400);
	ck_assert_str_eq(fixture_warnings(fixture), "");
	fixture_finish_like_perf(fixture, arguments);
}

START_TEST(vmlinux_is_moved_to_where_it_ran)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .vmlinux = "vmlinux",
							  .quirks = fixture_perf_quirks() },
			  "true");
	struct auxflow_machine *host = auxflow_machines_host(fixture->machines);
	uint64_t init = fixture_address(fixture->folder, "vmlinux", "start_kernel") - LINKED + TEXT;

	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 0x41),
			 "helper+0x1 ([kernel.kallsyms])");
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, init),
			 "start_kernel+0x0 ([kernel.kallsyms].init.text)");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT + 0x3f, 2), "9091");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, init, 1), "93");
	ck_assert_uint_eq(machine_kernel_symbol(host, "schedule", true), TEXT + 0x80);
	ck_assert_uint_eq(machine_kernel_symbol(host, "helper", false), TEXT + 0x40);
	ck_assert_uint_eq(machine_kernel_symbol(host, "helper", true), 0);
	ck_assert_str_eq(auxflow_image_long_name(image_at(fixture, TEXT)), "vmlinux");
	finish_with_sweep(fixture, "--symfs . --vmlinux vmlinux");
}

START_TEST(kallsyms_alone_gives_names_but_no_code)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .kallsyms = "proc/kallsyms",
							  .quirks = fixture_perf_quirks() },
			  "rm proc/kcore; sed -i s/^ffffffff9a/ffffffff88/ proc/kallsyms");

	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 0x80),
			 "schedule+0x0 ([kernel.kallsyms])");
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, MODULE + 0x11),
			 "second+0x1 ([my_mod])");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 1), "no file");
	ck_assert(!auxflow_image_is_object_file(image_at(fixture, TEXT)));
	finish_with_sweep(fixture, "--symfs . --kallsyms proc/kallsyms");
}

static bool last_symbol_of_module_is_long(uint32_t quirks)
{
	struct fixture *fixture = open_host(
		(struct auxflow_image_options){ .kallsyms = "proc/kallsyms", .quirks = quirks },
		"rm proc/kcore");
	bool is_named = fixture_locate(fixture, FIXTURE_KERNEL, MODULE + 0x3000).symbol;

	fixture_close(fixture);
	return is_named;
}

START_TEST(only_in_old_perf_do_modules_adjoin)
{
	ck_assert(!last_symbol_of_module_is_long(0));
	ck_assert(last_symbol_of_module_is_long(AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN));
}

static void assert_symbols_are_found(struct auxflow_machine *host)
{
	ck_assert_uint_eq(machine_kernel_symbol(host, "schedule", true), TEXT + 0x80);
	ck_assert_uint_eq(machine_kernel_symbol(host, "helper", false), TEXT + 0x40);
	ck_assert_uint_eq(machine_kernel_symbol(host, "late", true), TEXT + 0x20);

	static const char *const absent[] = { "weak_alias", "constant", "first", "help" };

	ck_assert_uint_eq(machine_kernel_symbol(host, "helper", true), 0);
	for (size_t i = 0; i < AUXFLOW_COUNT(absent); i++)
		ck_assert_uint_eq(machine_kernel_symbol(host, absent[i], false), 0);
}

START_TEST(names_are_found_before_and_after_the_table_is_filled)
{
	struct fixture *fixture = open_host(
		(struct auxflow_image_options){ .kallsyms = "proc/kallsyms",
						.quirks = fixture_perf_quirks() },
		"printf 'ffffffffc0000008 t between\\t[my_mod]\\nFFFFFFFF9A000020 T late\\n' "
		">> proc/kallsyms");

	fixture_context(fixture, FIXTURE_KERNEL, FIXTURE_PID, FIXTURE_PID);
	assert_symbols_are_found(auxflow_machines_host(fixture->machines));
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 0x21),
			 "late+0x1 ([kernel.kallsyms])");
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, MODULE + 9),
			 "between+0x1 ([kernel.kallsyms])");
	assert_symbols_are_found(auxflow_machines_host(fixture->machines));
	finish_with_sweep(fixture, "--symfs . --kallsyms proc/kallsyms");
}

static void assert_kcore_is_used(struct fixture *fixture)
{
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 0x40),
			 "helper+0x0 ([kernel.kallsyms])");
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, MODULE + 0x11),
			 "second+0x1 ([kernel.kallsyms])");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, MODULE, 1), "dd");
	ck_assert(auxflow_image_is_kcore(image_at(fixture, TEXT)));
	ck_assert_ptr_null(auxflow_images_next(fixture->images, image_at(fixture, TEXT)));
}

START_TEST(kcore_holds_the_kernel_and_its_modules)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .kallsyms = "proc/kallsyms",
							  .quirks = fixture_perf_quirks() },
			  "true");

	assert_kcore_is_used(fixture);
	finish_with_sweep(fixture, "--symfs . --kallsyms proc/kallsyms");
}

START_TEST(crlf_and_blank_lines_change_nothing)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ 0 },
			  "sed -i 's/$/ \\r\\n\\r/' proc/kallsyms proc/modules; mv proc kcore_dir");

	fixture->recording.directory = ".";
	assert_kcore_is_used(fixture);
	fixture_close(fixture);
}

START_TEST(the_cache_is_searched_by_build_id)
{
	static const char *const entries[][2] = {
		{ "mkdir -p .debug/.build-id/$H/$T; mv vmlinux .debug/.build-id/$H/$T/elf", "90" },
		{ "rm vmlinux; D=.debug/[kernel.kcore]/$H$T; mkdir -p $D; mv proc "
		  "$D/2020",
		  "cc" },
		{ "rm vmlinux; install -D proc/kallsyms .debug/[kernel.kallsyms]/$H$T/kallsyms",
		  "no file" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(entries); i++) {
		struct fixture *fixture =
			open_host((struct auxflow_image_options){ .symfs = "/",
								  .build_id_cache = ".debug",
								  .quirks = fixture_perf_quirks() },
				  "true");
		const char *id =
			fixture_identify(fixture, FIXTURE_KERNEL, "[kernel.kallsyms]", "vmlinux");

		test_output(fixture->folder, "H=%.2s T=%s; %s", id, id + 2, entries[i][0]);
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 1), entries[i][1]);
		/* perf 7 prefers the running kernel's names to a cached kallsyms. */
		if (strcmp(entries[i][1], "no file") == 0 && *test_perf_dialect() == '7') {
			ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, TEXT),
					 "_stext+0x0 ([kernel.kallsyms])");
			fixture_close(fixture);
		} else {
			finish_with_sweep(fixture, "");
		}
	}
}

static void assert_live_code_and_lines(struct fixture *fixture)
{
	struct auxflow_location place = fixture_locate(fixture, FIXTURE_KERNEL, TEXT + 0x40);

	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT + 0x40, 1), "cc");
	ck_assert_uint_eq(auxflow_source_address(place.map, place.offset), LINKED + 0x40);
	ck_assert_uint_eq(auxflow_source_line(place.map, place.offset)->line, 4);
	fixture_close(fixture);
}

START_TEST(code_comes_from_kcore_and_lines_from_vmlinux)
{
	struct fixture *fixture = open_host((struct auxflow_image_options){ .vmlinux = "vmlinux" },
					    "mv proc kcore_dir");

	fixture->recording.directory = ".";
	assert_live_code_and_lines(fixture);
	assert_live_code_and_lines(open_host(
		(struct auxflow_image_options){ .vmlinux = "vmlinux", .kallsyms = "proc/kallsyms" },
		"true"));
}

START_TEST(pack_takes_the_supplement_of_a_vmlinux)
{
	struct fixture *fixture = open_host(
		(struct auxflow_image_options){ .vmlinux = "vmlinux" },
		"cc -g -include stdio.h -fno-eliminate-unused-debug-types -c -xc /dev/null && "
		"cc -g kernel.s null.o -nostdlib -static -o vmlinux "
		"-Wl,--build-id,-e,_text,-Ttext=0xffffffff81000000 && "
		"cp vmlinux twin && dwz -m shared vmlinux twin");

	fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 0x40);
	datafile_save(&fixture->file, "perf.data", DATAFILE_FILE);
	test_output(fixture->folder, "$AUXFLOW pack --symfs . --vmlinux vmlinux -o packed && "
				     "cmp shared packed/.debug/lines/*");
	fixture_close(fixture);
}

START_TEST(a_module_file_wins_over_kallsyms)
{
	struct fixture *fixture =
		open_kernel((struct auxflow_image_options){ .kallsyms = "proc/kallsyms",
							    .quirks = fixture_perf_quirks() },
			    "rm proc/kcore; mkdir lib");

	/* Linkers differ in where they put the cold section by themselves. */
	test_output(fixture->folder,
		    "echo 'SECTIONS { .note.gnu.build-id 0 : { *(.note.gnu.build-id) } .text 0 : { "
		    "*(.text) } .text.unlikely 0 : { "
		    "*(.text.unlikely) } }' > module.ld");
	fixture_compile(fixture->folder, "module.c", module_source,
			"-g -O1 -T module.ld -r -nostdlib -Wl,--build-id -o module && objcopy "
			"--compress-debug-sections module && gzip < "
			"module > lib/my-mod.ko.gz");
	fixture_identify(fixture, FIXTURE_KERNEL, "/lib/my-mod.ko.gz", "module");
	map_kernel(fixture, FIXTURE_KERNEL, -1, "[kernel.kallsyms]_text");
	fixture_sample(fixture, FIXTURE_KERNEL, TEXT);

	struct auxflow_location place = fixture_locate(fixture, FIXTURE_KERNEL, MODULE);

	ck_assert_str_eq(auxflow_symbol_name(place.symbol), "in_file");
	ck_assert_str_eq(auxflow_image_short_name(place.map->image), "[my_mod]");
	ck_assert_str_ne(fixture_code(fixture, FIXTURE_KERNEL, MODULE, 1), "7f");
	ck_assert_uint_eq(auxflow_source_line(place.map, place.offset)->line, 1);
	ck_assert_int_eq(!symbol_named(place.map->image, "cold"),
			 !!(fixture_perf_quirks() & AUXFLOW_IMAGE_QUIRK_MODULE_TEXT_ONLY));
	fixture_sweep(fixture, FIXTURE_KERNEL, MODULE, 0x20, 1);
	fixture_finish_like_perf(fixture, "--symfs . --kallsyms proc/kallsyms");
}

static void assert_one_warning(struct fixture *fixture, const char *text)
{
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 1), "no file");
	fixture_map(fixture, FIXTURE_KERNEL,
		    (struct datafile_map){ -1, 0, 0x1000, 1, 0, "__entry_SYSCALL_64_trampoline" });
	fixture_locate(fixture, FIXTURE_KERNEL, TEXT);
	ck_assert_uint_eq(test_count(fixture_warnings(fixture), "\n"), 1);
	test_assert_contains(fixture_warnings(fixture), text);
	fixture_close(fixture);
}

START_TEST(unusable_files_get_one_warning)
{
	static const char *const damage[][2] = {
		{ "sed -i 's/^[0-9a-f]*/0000/' proc/kallsyms",
		  "proc/kallsyms: every address is zero" },
		{ "rm proc/kallsyms", "proc/kallsyms: cannot read" },
		{ "echo words > proc/kallsyms", "proc/kallsyms: no kernel symbols" },
		{ "sed -i /_text/d proc/kallsyms", "proc/kallsyms: no symbol _text" },
		{ "sed -i s/c000/c111/ proc/modules", "proc/kcore: not used" },
	};
	struct auxflow_image_options named = { .vmlinux = "vmlinux" };

	for (size_t i = 0; i < AUXFLOW_COUNT(damage); i++)
		assert_one_warning(
			open_host((struct auxflow_image_options){ .kallsyms = "proc/kallsyms" },
				  damage[i][0]),
			damage[i][1]);
	assert_one_warning(open_host(named, "rm vmlinux"), "vmlinux: no such file");
	assert_one_warning(open_host(named, "strip vmlinux"),
			   "vmlinux: not a kernel with a symbol table");
}

START_TEST(user_code_needs_no_kernel_file)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .kallsyms = "absent" }, "true");
	struct auxflow_context context = fixture_context(fixture, FIXTURE_USER, 1, 1);

	ck_assert_uint_eq(auxflow_machine_kernel_start(auxflow_machines_host(fixture->machines)),
			  1ULL << 63);
	ck_assert_ptr_null(auxflow_locate_target(&context, FIXTURE_USER, 0).map);
	ck_assert_ptr_null(auxflow_locate(&context, PERF_RECORD_MISC_GUEST_KERNEL, TEXT).map);
	ck_assert_str_eq(fixture_warnings(fixture), "");
	ck_assert_ptr_nonnull(auxflow_locate_target(&context, FIXTURE_USER, TEXT).map);
	ck_assert_str_ne(fixture_warnings(fixture), "");
	fixture_close(fixture);
}

static void announce(struct fixture *fixture, uint64_t type, uint64_t flags, const char *name)
{
	uint64_t body[4] = { GENERATED, 0x40 | type << 32 | flags << 48 };

	memcpy(&body[2], name, strlen(name));
	datafile_record(&fixture->file, fixture_stamp(fixture, 0, 0, 0), PERF_RECORD_KSYMBOL, body,
			sizeof(body));
}

static void poke(struct fixture *fixture, uint64_t address, uint64_t two_bytes)
{
	uint64_t body[] = { address, 2 | 2 << 16 | two_bytes << 48 };

	datafile_record(&fixture->file, fixture_stamp(fixture, FIXTURE_KERNEL, 0, 0),
			PERF_RECORD_TEXT_POKE, body, sizeof(body));
}

START_TEST(a_poke_makes_a_new_space)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .vmlinux = "vmlinux" }, "true");
	const struct auxflow_space *old = fixture_context(fixture, FIXTURE_KERNEL, 0, 0).kernel;
	uint8_t byte;

	poke(fixture, TEXT + 1, 0x0201);
	poke(fixture, TEXT + 2, 0x0403);
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 5), "9001030490");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT + 3, 1), "04");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, TEXT, 3), "900103");
	ck_assert_uint_ne(auxflow_space_id(old),
			  auxflow_space_id(fixture_context(fixture, FIXTURE_KERNEL, 0, 0).kernel));
	ck_assert_int_eq(auxflow_space_read(old, auxflow_space_find(old, TEXT), TEXT + 1, &byte, 1),
			 1);
	ck_assert_uint_eq(byte, 0x90);
	fixture_close(fixture);
}

START_TEST(generated_code_comes_and_goes)
{
	struct fixture *fixture =
		open_host((struct auxflow_image_options){ .vmlinux = "vmlinux",
							  .quirks = fixture_perf_quirks() },
			  "true");

	fixture_sample(fixture, FIXTURE_KERNEL, TEXT);
	for (int round = 0; round < 2; round++) {
		announce(fixture, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "trampoline");
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, GENERATED, 3), "000000");
		poke(fixture, GENERATED, 0xc390);
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, GENERATED, 3), "90c300");
		ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, GENERATED + 1),
				 "trampoline+0x1 (trampoline)");
		announce(fixture, PERF_RECORD_KSYMBOL_TYPE_OOL,
			 PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, "trampoline");
		ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, GENERATED),
				 "[unknown] ([unknown])");
	}
	announce(fixture, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, "bpf_prog_1_x");
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, GENERATED),
			 "bpf_prog_1_x+0x0 (bpf_prog_1_x)");
	ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, GENERATED, 1), "no file");
	fixture_finish_like_perf(fixture, "--symfs . --vmlinux vmlinux");
}

/* Two functions of two bytes each; the second is the one at GENERATED. */
static void store_bpf_program(struct fixture *fixture, uint32_t id)
{
	struct auxflow_text *feature = &fixture->file.features[PERFDATA_BPF_PROGRAMS];
	const uint64_t data[] = { GENERATED - 0x100, GENERATED, 2 | 2ULL << 32, 0xc355c390 };
	struct bpf_prog_info info = { .id = id,
				      .jited_prog_len = 4,
				      .jited_prog_insns = 24,
				      .nr_jited_ksyms = 2,
				      .nr_jited_func_lens = 2,
				      .jited_func_lens = 16 };

	datafile_put32(feature, 1);
	datafile_put32(feature, sizeof(info));
	datafile_put32(feature, sizeof(data));
	datafile_put64(feature, 0);
	auxflow_text_append(feature, &info, sizeof(info));
	auxflow_text_append(feature, data, sizeof(data));
}

START_TEST(bpf_code_comes_from_the_header)
{
	struct fixture *fixture = open_host((struct auxflow_image_options){ 0 }, "true");
	struct auxflow_error error;

	store_bpf_program(fixture, 7);
	datafile_save(&fixture->file, "perf.data", DATAFILE_FILE);

	struct auxflow_source *source =
		perfdata_open("perf.data", &(struct perfdata_options){ 0 }, &error);

	ck_assert_ptr_nonnull(source);
	fixture->recording = *source->recording;
	announce(fixture, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, "bpf_prog_1_x");
	for (uint64_t id = 6; id <= 7; id++) {
		uint64_t body[2] = { PERF_BPF_EVENT_PROG_LOAD | id << 32 };

		datafile_record(&fixture->file, fixture_stamp(fixture, 0, 0, 0),
				PERF_RECORD_BPF_EVENT, body, sizeof(body));
		ck_assert_str_eq(fixture_code(fixture, FIXTURE_KERNEL, GENERATED, 8),
				 id == 7 ? "55c3" : "no file");
	}
	ck_assert_str_eq(fixture_sample(fixture, FIXTURE_KERNEL, GENERATED),
			 "bpf_prog_1_x+0x0 (bpf_prog_1_x)");
	fixture_close(fixture);
	source->close(source);
}

TEST_SUITE("kernel", vmlinux_is_moved_to_where_it_ran, kallsyms_alone_gives_names_but_no_code,
	   only_in_old_perf_do_modules_adjoin, names_are_found_before_and_after_the_table_is_filled,
	   kcore_holds_the_kernel_and_its_modules, crlf_and_blank_lines_change_nothing,
	   the_cache_is_searched_by_build_id, code_comes_from_kcore_and_lines_from_vmlinux,
	   pack_takes_the_supplement_of_a_vmlinux, a_module_file_wins_over_kallsyms,
	   unusable_files_get_one_warning, user_code_needs_no_kernel_file, a_poke_makes_a_new_space,
	   generated_code_comes_and_goes, bpf_code_comes_from_the_header)
