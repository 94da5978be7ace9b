/*
 * The input is a kallsyms and, after a form feed, a list of modules, for the host or for a guest.
 * With FUZZ_VARIANT it is the map file of a JIT compiler.
 */
#include "fuzz/fuzz.h"
#include "recorder/datafile.h"
#include <stdio.h>
#include <unistd.h>

#define JIT_START 0x7f0000000000

static const struct place {
	const char *original, *kallsyms, *modules;
} places[] = {
	{ "kallsyms", "proc/kallsyms", "proc/modules" },
	{ "kcore-dir", "perf.data/kcore_dir/kallsyms", "perf.data/kcore_dir/modules" },
	{ "guest-kallsyms", "guest/kallsyms", "guest/modules" },
	{ "text-poke", "proc/kallsyms", "proc/modules" },
};

static void run_kernel(struct sandbox *sandbox, const struct fuzz_input *input)
{
	const struct place *place = &places[input->choices.original % AUXFLOW_COUNT(places)];
	const struct original *original = original_enter(sandbox, original_named(place->original));
	const char *end = input->bytes + input->size;
	const char *cut = memchr(input->bytes, '\f', input->size);

	write_file(place->kallsyms, input->bytes, (cut ? cut : end) - input->bytes);
	write_file(place->modules, cut ? cut + 1 : end, cut ? end - cut - 1 : 0);
	sandbox_run(sandbox, input->choices, "%s -i perf.data", original->arguments);
}

static void write_jit_recording(const char *path, int32_t pid)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							     PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR };
	const struct datafile_stamp stamp = { 1, 1, pid, pid, 0, PERF_RECORD_MISC_USER };
	struct datafile file = { 0 };

	datafile_describe_host(&file, 1);
	datafile_add_event(&file, "cpu-clock", &attr, 1, 1);
	datafile_mmap2(&file, &stamp,
		       &(struct datafile_map){ pid, pid, JIT_START, 0x1000, 0, "//anon" });
	for (uint64_t offset = 0; offset < 0x100; offset += 0x18)
		datafile_sample(&file, &stamp, JIT_START + offset, JIT_START, 1, NULL, 0);
	datafile_save(&file, path, DATAFILE_FILE);
	datafile_free(&file);
}

/* The map's path follows from the pid, so the recording has ours, which no one else can have. */
static void run_jit(struct sandbox *sandbox, const struct fuzz_input *input)
{
	char map[32];

	original_enter(sandbox, 0);
	if (access("jit.data", F_OK))
		write_jit_recording("jit.data", getpid());
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", (int)getpid());
	write_file(map, input->bytes, input->size);
	sandbox_run(sandbox, input->choices, "-i jit.data");
	unlink(map);
}

static void run(struct sandbox *sandbox, const struct fuzz_input *input)
{
	(input->choices.flags & FUZZ_VARIANT ? run_jit : run_kernel)(sandbox, input);
}

static void make_seeds(struct sandbox *sandbox)
{
	static const char map[] = "7f0000000000 20 first\n7f0000000020 0 _ZN3jit6secondEv\r\n"
				  "0x7f0000000040 0x80 Lthird;::call(I)V\n7f0000000050 8 inner\n";
	static const char oddities[] =
		"ffffffff81000010 W weak\nffffffff81000010 t $x\n"
		"ffffffff81000020 D data\nffffffffc0100000 t bpf_prog_1\t[bpf]\n"
		"ffffffff81000030 T __entry_SYSCALL_64_trampoline\n"
		"0000000000000000 A absolute\n\f";

	for (unsigned i = 0; i < 4 * AUXFLOW_COUNT(places); i++) {
		const struct place *place = &places[i % AUXFLOW_COUNT(places)];
		struct fuzz_choices choices = { i, i / 4, i / 4 & FUZZ_OLD_DIALECT, 0 };

		original_enter(sandbox, original_named(place->original));

		struct auxflow_text seed = read_file(place->kallsyms);
		struct auxflow_text modules = read_file(place->modules);

		auxflow_text_string(&seed, i < 8 ? "\f" : oddities);
		must_append(&seed, modules.data, modules.length);
		sandbox_seed(sandbox, choices, seed.data, seed.length);
		auxflow_text_free(&seed);
		auxflow_text_free(&modules);
	}
	sandbox_seed(sandbox, (struct fuzz_choices){ 0, 1, FUZZ_VARIANT, 0 }, map, strlen(map));
}

const struct fuzz_target fuzz_lists = { "lists", run, make_seeds };
