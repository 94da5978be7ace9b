#include "small_recordings.h"

const char *small_recording_with_build_id(const char *path, const uint8_t id[20])
{
	/* 0: nop; 1: jnz 0; 3: syscall */
	static const char code[] = "\x90\x75\xfd\x0f\x05";
	const struct datafile_stamp stamp = { 1, 2, 42, 42, 0, PERF_RECORD_MISC_USER };
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	datafile_mmap2(&made.file, &stamp,
		       &(struct datafile_map){ 42, 42, LOW_CODE, 4096, id ? 4096 : 0, path });
	if (id)
		datafile_build_id(&made.file, -1, PERF_RECORD_MISC_USER, path, id, 20);
	tracer_enable(&made.tracer, LOW_CODE);
	for (int round = 3; round >= 0; round--)
		tracer_conditional(&made.tracer, round);
	tracer_disable(&made.tracer, 0);
	return handmade_end(&made);
}

void wrap_small_code(const char *folder, const char *build_id, const char *path)
{
	test_output(folder,
		    "echo '.incbin \"code\"' | cc -x assembler -static -nostdlib "
		    "-Wl,-e,0,-z,separate-code,--build-id=0x%s -o %s -",
		    build_id, path);
}

const char *small_recording_mapping(const char *path)
{
	return small_recording_with_build_id(path, NULL);
}

const char *small_recording_at_two_addresses(void)
{
	/* 0: nop; 1: jmp 3; 3: jnz 0; 5: jmp *%rax */
	static const char code[] = "\x90\xeb\x00\x75\xfb\xff\xe0";
	const struct datafile_stamp stamp = { 1, 2, 42, 42, 0, PERF_RECORD_MISC_USER };
	const uint64_t starts[] = { LOW_CODE, HIGH_CODE };
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	test_output(made.folder,
		    "echo '.type first,@function; first: .incbin \"code\",0,3; .size first,3; "
		    ".type second,@function; second: .incbin \"code\",3; .size second,4' | "
		    "cc -x assembler -shared -nostdlib -Wl,-z,separate-code -o library -");
	for (size_t i = 0; i < AUXFLOW_COUNT(starts); i++)
		datafile_mmap2(&made.file, &stamp,
			       &(struct datafile_map){ 42, 42, starts[i], 4096, 4096, "/library" });
	tracer_enable(&made.tracer, LOW_CODE);
	for (size_t turn = 1; turn <= 6; turn++) {
		for (int round = 20; round >= 0; round--)
			tracer_conditional(&made.tracer, round);
		tracer_indirect(&made.tracer, starts[turn % 2]);
	}
	tracer_conditional(&made.tracer, false);
	tracer_disable(&made.tracer, 0);
	return handmade_end(&made);
}

const char *small_recording_with_root(void)
{
	const char *folder = test_directory();

	test_output(folder,
		    "cp %s/perf.data . && mkdir root && " AUXFLOW
		    " script --itrace=b -F dso,ip | sed -n 's/.*(\\(\\/.*\\))$/\\1/p' | sort -u | "
		    "xargs cp --parents -t root",
		    test_recording("calls"));
	return folder;
}

char *ask_json(const char *folder, const char *command, const char *expression)
{
	return test_output(
		folder, "%s | python3 -c 'import json, sys; j = json.load(sys.stdin); print(%s)'",
		command, expression);
}
