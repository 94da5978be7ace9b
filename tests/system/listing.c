#include "system.h"
#include <stdlib.h>

#define MODULE UINT64_C(0xffffffffa0000000)
#define ROUNDS 24
/* Turns the output into the notation of a listing. */
#define BRIEFLY                                                                                    \
	"| sed -E 's/.* code ([0-9]+): .*/E\\1/; s/ +//g; s/=>/>/; s/\\b0\\b/-/g; "                \
	"s/\\b40{1,4}(.)/\\1/g; s/\\bf{8}a0{1,6}(.)/k\\1/g' | tr '\\n' ' '"

static size_t from_hex(const char *text, char *bytes)
{
	size_t size = 0;

	for (text += strspn(text, " "); *text; text += 2 + strspn(text + 2, " "))
		bytes[size++] = (char)strtoul(test_format("%.2s", text), NULL, 16);
	return size;
}

static uint64_t address_of(const char *text)
{
	if (!text)
		return 0;
	return *text == 'k' ? MODULE + strtoull(text + 1, NULL, 16)
			    : LOW_CODE + strtoull(text, NULL, 16);
}

static void write_packet(struct tracer *tracer, char *word)
{
	static const struct {
		const char *name, *bytes;
		enum pt_packet_type type;
	} packets[] = {
		{ "psb", "0282 0282 0282 0282 0282 0282 0282 0282", ppt_psb },
		{ "psbend", "0223", ppt_psbend },
		{ "ovf", "02f3", ppt_ovf },
		{ "begin", "9921", ppt_mode },
		{ "abort", "9922", ppt_mode },
		{ "tip", NULL, ppt_tip },
		{ "pge", NULL, ppt_tip_pge },
		{ "pgd", NULL, ppt_tip_pgd },
		{ "fup", NULL, ppt_fup },
	};
	const char *name = strsep(&word, ":"), *hex = strcmp(name, "x") ? NULL : word;
	char bytes[32];

	for (size_t i = 0; i < AUXFLOW_COUNT(packets); i++) {
		if (strcmp(name, packets[i].name) != 0)
			continue;
		hex = packets[i].bytes;
		tracer->has_last_ip &= packets[i].type != ppt_psb;
		if (!hex)
			tracer_ip(tracer, packets[i].type, address_of(word));
	}
	for (; !strcmp(name, "tnt") && word && *word; word++)
		tracer_conditional(tracer, *word == 'T');
	if (hex)
		tracer_raw(tracer, bytes, from_hex(hex, bytes));
	tracer_flush(tracer);
}

static void map_module(struct handmade *made, const char *code, size_t size)
{
	const struct datafile_stamp stamp = { 1, 1, -1, 0, 0, PERF_RECORD_MISC_KERNEL };

	test_write_file(test_format("%s/code.ko", made->folder), code, size);
	datafile_mmap(&made->file, &stamp,
		      &(struct datafile_map){ -1, 0, MODULE, 4096, 0, "/code.ko" });
}

const char *listing_record(const struct listing *listing, int rounds, bool buffer_per_packet)
{
	char *code = test_alloc(strlen(listing->code));
	size_t size = from_hex(listing->code, code);
	struct handmade made;

	handmade_begin_filtered(&made, &(struct tracer_options){ .psb_period = 4096 }, 0, code,
				size, listing->filter);
	handmade_set_model(&made, listing->model);
	map_module(&made, code, size);
	for (int round = 0; round < rounds; round++) {
		for (char *words = test_format("%s psb psbend", listing->packets); words;) {
			if (buffer_per_packet)
				handmade_cut(&made, made.tracer.bytes.length, 0);
			write_packet(&made.tracer, strsep(&words, " "));
		}
	}
	return handmade_end(&made);
}

static void assert_text(const struct listing *listing, const char *folder, const char *arguments,
			const char *round)
{
	const char *expected = "",
		   *printed = decode(folder, test_format("%s %s", arguments, BRIEFLY));

	for (int i = 0; i < ROUNDS; i++)
		expected = test_format("%s%s ", expected, round);
	ck_assert_msg(!strcmp(printed, expected), "%s: expected\n%s, got\n%.200s", listing->name,
		      round, printed);
	assert_same_at_any_speed(folder, arguments);
}

void assert_listing(const struct listing *listing)
{
	for (int split = 0; split < 2; split++) {
		const char *folder = listing_record(listing, ROUNDS, split);

		assert_text(listing, folder, "--itrace=be -F ip,addr", listing->branches);
		if (listing->instructions)
			assert_text(listing, folder, "--itrace=i1ie -F ip", listing->instructions);
	}
}
