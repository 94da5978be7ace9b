/* Recordings from other releases and machines, and ones that are cut or damaged. */
#include "fixture.h"
#include "perfdata/write/encode.h"

#include <zstd.h>

#define WHOLE "x16 c5 s6 "

static struct datafile small_recording(void)
{
	struct datafile file = fixture_start(0);

	datafile_comm(&file, fixture_trailer(1, 5), "name");
	fixture_trace(&file, 0, "sixteen bytes...", 16);
	datafile_sample(&file, fixture_trailer(2, 6), 0, 0, 1, NULL, 0);
	return file;
}

static void put_compressed(struct datafile *file, uint32_t type, const char *bytes, size_t size)
{
	size_t start = encode_begin(&file->records, type, 0);

	if (type == AUXFLOW_RECORD_COMPRESSED2)
		encode_u64(&file->records, size);
	auxflow_text_append(&file->records, bytes, size);
	if (type == AUXFLOW_RECORD_COMPRESSED2)
		auxflow_text_repeat(&file->records, 'p', -size % 8);
	encode_end(&file->records, start);
}

/* Enough samples to outgrow the reader's window, in chunks that end anywhere. */
static const char *compressed(uint32_t type, size_t chunk, size_t left_out)
{
	struct datafile file = fixture_start(0);

	for (uint64_t time = 1; time <= 5000; time++)
		datafile_sample(&file, fixture_trailer(1, time), 0, 0, 1, NULL, 0);

	size_t room = ZSTD_compressBound(file.records.length);
	char *packed = test_alloc(room);
	size_t size =
		ZSTD_compress(packed, room, file.records.data, file.records.length - left_out, 1);

	file.records.length = 0;
	for (size_t at = 0; at < size; at += chunk)
		put_compressed(&file, type, packed + at, size - at < chunk ? size - at : chunk);
	return fixture_save(&file, DATAFILE_FILE);
}

START_TEST(both_forms_of_compression_are_read)
{
	const char *summary =
		fixture_summary(compressed(AUXFLOW_RECORD_COMPRESSED, 60000, 0), NULL);

	ck_assert_uint_eq(test_count(summary, "s"), 5000);
	ck_assert_ptr_null(strchr(summary, '!'));
	ck_assert(!strcmp(fixture_summary(compressed(AUXFLOW_RECORD_COMPRESSED, 101, 0), NULL),
			  summary));
	ck_assert(!strcmp(fixture_summary(compressed(AUXFLOW_RECORD_COMPRESSED2, 101, 0), NULL),
			  summary));
	test_assert_contains(fixture_summary(compressed(AUXFLOW_RECORD_COMPRESSED2, 999, 8), NULL),
			     "s4999 ! ");
}

START_TEST(a_record_that_inflates_without_end_is_refused)
{
	static char record[UINT16_MAX] = { 85, 0, 0, 0, 0, 0, -1, -1 }, packed[65000];
	struct datafile file = fixture_start(0);
	size_t size = 0;

	for (int i = 0; i < 2100; i++)
		size += ZSTD_compress(packed + size, sizeof(packed) - size, record, sizeof(record),
				      1);
	put_compressed(&file, AUXFLOW_RECORD_COMPRESSED, packed, size);
	test_assert_contains(fixture_summary(fixture_save(&file, DATAFILE_FILE), NULL),
			     "limit of 128 MiB");
}

START_TEST(the_files_of_a_directory_are_merged)
{
	struct datafile file = fixture_start(0), thread = fixture_start(0);

	datafile_put64(&file.features[PERFDATA_DIRECTORY_FORMAT], 1);
	datafile_comm(&file, fixture_trailer(1, 2), "name");

	const char *path = fixture_save(&file, DATAFILE_DIRECTORY);

	for (int i = 0; i < 2; i++) {
		thread.records.length = 0;
		datafile_sample(&thread, fixture_trailer(1, 1 + 2 * i), 0, 0, 1, NULL, 0);
		datafile_sample(&thread, fixture_trailer(1, 5 - i), 0, 0, 1, NULL, 0);
		test_write_file(test_format("%s/data.%d", path, i), thread.records.data,
				thread.records.length);
	}
	test_output(path, "touch data.2 && mkfifo data.3");
	ck_assert_str_eq(fixture_summary(path, NULL), "s1 c2 s3 s4 s5 ");
	datafile_free(&thread);
}

START_TEST(unknown_records_and_features_are_stepped_over)
{
	struct datafile file = fixture_start(0);

	datafile_put64(&file.features[53], 1);
	datafile_user_record(&file, 95, "from later", 10);
	datafile_record(&file, fixture_trailer(1, 6), 42, "as well.", 8);
	datafile_comm(&file, fixture_trailer(1, 5), "name");
	ck_assert_str_eq(fixture_summary(fixture_save(&file, DATAFILE_FILE), NULL), "95 c5 42 ");
}

/* Numbers of the sizes that the digits of @sizes give. */
static void put_numbers(struct auxflow_text *out, bool big_endian, const char *sizes,
			const uint64_t *numbers)
{
	for (; *sizes; sizes++, numbers++)
		for (int size = *sizes - '0', i = 0; i < size; i++)
			auxflow_text_repeat(
				out, (char)(*numbers >> 8 * (big_endian ? size - 1 - i : i)), 1);
}

#define PUT(sizes, ...) put_numbers(&out, big_endian, sizes, (const uint64_t[]){ __VA_ARGS__ })

/* One event with one id, a COMM, an MMAP2, and a sample with a call chain, raw data and a branch.
 */
static const char *handmade(bool big_endian, uint32_t attr_size, bool is_pipe)
{
	const uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK;
	/* exclude_kernel, precise_ip = 2 and sample_id_all; mispredicted, after 3 cycles. */
	uint64_t flags = big_endian ? UINT64_C(0x0401200000000000) : 0x50020;
	uint64_t branch_flags = big_endian ? UINT64_C(0x8000300000000000) : 0x31;
	const char *path = test_format("%s/perf.data", test_directory());
	struct auxflow_text out = { 0 };

	if (is_pipe)
		PUT("88422", FORMAT_MAGIC, 16, AUXFLOW_RECORD_ATTR, 0, 8 + attr_size + 8);
	else
		PUT("8888888888888", FORMAT_MAGIC, 104, attr_size + 16, 104, attr_size + 16,
		    128 + attr_size, 40 + 96 + 96, 0, 0, 0, 0, 0, 0);
	PUT("4488888", PERF_TYPE_HARDWARE, attr_size, 0, 1, fields, 0, flags);
	auxflow_text_repeat(&out, 0, attr_size - 48);
	if (!is_pipe)
		PUT("88", 120 + attr_size, 8);
	PUT("8", 77);
	PUT("4224411111111448", PERF_RECORD_COMM, 0, 40, 7, 8, 'o', 'l', 'd', 0, 0, 0, 0, 0, 7, 8,
	    4);
	PUT("42244888448844", PERF_RECORD_MMAP2, 2, 96, 7, 8, 0x1000, 0x1000, 0, 8, 1, 99, 0, 5, 2);
	PUT("11111111448", '/', 'x', 0, 0, 0, 0, 0, 0, 7, 8, 5);
	PUT("4228448888", PERF_RECORD_SAMPLE, 2, 96, 0x1234, 7, 8, 6, 2, 0x1234, 0x1567);
	PUT("411118888", 4, 'r', 'a', 'w', 0, 1, 0x1100, 0x1200, branch_flags);
	test_write_file(path, out.data, out.length);
	auxflow_text_free(&out);
	return path;
}

static void expect_handmade(const char *path)
{
	ck_assert_str_eq(
		test_output(NULL,
			    "$AUXFLOW script --dialect 6.12 -i %s -G -F "
			    "comm,pid,tid,time,event,ip,dso,brstack --ns "
			    "--show-mmap-events | tr -s ' '",
			    path),
		" old 7/8 0.000000005: PERF_RECORD_MMAP2 7/8: [0x1000(0x1000) @ 0 08:01 99 0]: "
		"r-xp /x\n"
		" old 7/8 0.000000006: cycles:uhpp: 1234 (/x) 0x1100 (/x)/0x1200 (/x)/M/-/-/3//- "
		"\n");
}

START_TEST(attributes_of_any_size_are_read)
{
	static const uint32_t sizes[] = { 64, 96, 136, 176, 512 };

	for (size_t i = 0; i < AUXFLOW_COUNT(sizes); i++) {
		expect_handmade(handmade(false, sizes[i], false));
		expect_handmade(handmade(false, sizes[i], true));
	}
}

START_TEST(the_other_byte_order_is_read)
{
	expect_handmade(handmade(true, 128, false));
	expect_handmade(handmade(true, 128, true));
	test_assert_refused(NULL, test_format("$AUXFLOW inject -i %s", handmade(true, 128, false)),
			    "byte order");
}

static void expect_error(const char *path, const char *before, const char *cause)
{
	const char *summary = fixture_summary(path, NULL);

	test_assert_contains(summary, test_format("%s! %s: ", before, path));
	test_assert_contains(summary, cause);
}

START_TEST(what_is_no_recording_is_named_with_the_cause)
{
	const char *folder = test_directory();
	struct datafile file = small_recording();

	test_output(folder, ": >empty; echo 'some text of more than 16 bytes' >text; mkdir folder");
	expect_error(test_format("%s/missing", folder), "", "No such file");
	expect_error(test_format("%s/empty", folder), "", "empty");
	expect_error(test_format("%s/text", folder), "", "not a perf.data file");
	expect_error(test_format("%s/folder", folder), "", "data: No such file");
	test_assert_refused(
		NULL,
		test_format("cat %s | $AUXFLOW script -i -", fixture_save(&file, DATAFILE_FILE)),
		"standard input: this recording cannot be read from a pipe");
}

START_TEST(a_file_cut_anywhere_gives_what_came_before_and_an_error)
{
	struct datafile file = small_recording();
	const char *path = fixture_save(&file, DATAFILE_FILE);
	size_t size, partial_traces = 0, complete = 0;
	const char *bytes = test_read_file(path, &size);

	ck_assert_str_eq(fixture_summary(path, NULL), WHOLE);
	for (size_t length = 0; length < size; length++) {
		test_write_file(path, bytes, length);

		const char *summary = fixture_summary(path, NULL);

		test_assert_contains(summary, test_format("! %s: ", path));
		partial_traces +=
			test_count(summary, "c5 ! ") && test_count(summary, "of 16 bytes");
		complete += test_count(summary, WHOLE);
	}
	ck_assert_uint_eq(partial_traces, 16);
	ck_assert_uint_gt(complete, 100);
}

START_TEST(an_unfinished_file_is_read_to_its_end)
{
	struct datafile file = small_recording();
	const char *path = fixture_save(&file, DATAFILE_FILE);
	struct file_header header;
	char *bytes = test_read_file(path, NULL);

	memcpy(&header, bytes, sizeof(header));
	memset(bytes + offsetof(struct file_header, data.size), 0, sizeof(header.data.size));
	test_write_file(path, bytes, header.data.offset + header.data.size);
	expect_error(path, WHOLE, "data size is 0");
}

START_TEST(damaged_records_end_the_reading)
{
	static const struct {
		uint32_t type;
		uint64_t words[6];
		size_t count;
		const char *cause;
	} cases[] = {
		{ PERF_RECORD_MMAP, { 1, 1 }, 2, "MMAP record is too short" },
		{ PERF_RECORD_COMM, { 1, UINT64_MAX }, 2, "COMM record is too short" },
		{ PERF_RECORD_SAMPLE, { 1 }, 1, "sample is too short" },
		{ AUXFLOW_RECORD_ID_INDEX, { UINT64_MAX }, 1, "ID_INDEX record is too short" },
		{ AUXFLOW_RECORD_ID_INDEX, { 1, 99 }, 5, "id 99, which no event has" },
		{ AUXFLOW_RECORD_AUXTRACE, { 0, 0, 0, UINT32_MAX }, 5, "limit is 65536 buffers" },
		{ AUXFLOW_RECORD_COMPRESSED2, { UINT64_MAX - 7 }, 1, "larger than its record" },
		{ AUXFLOW_RECORD_COMPRESSED, { 1, 2, 3 }, 3, "cannot inflate" },
		{ 0, { 0 }, 1, "a record of type 0" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct datafile file = small_recording();

		datafile_user_record(&file, cases[i].type, cases[i].words, 8 * cases[i].count);
		expect_error(fixture_save(&file, DATAFILE_FILE), WHOLE, cases[i].cause);
	}
}

START_TEST(no_changed_byte_crashes_the_reader)
{
	uint64_t seed = test_seed();
	struct datafile file = small_recording();
	const char *paths[] = { fixture_save(&file, DATAFILE_FILE), handmade(true, 128, true) };
	size_t refused = 0;

	for (int round = 0; round < 2000; round++) {
		size_t size;
		char *bytes = test_read_file(paths[round % 2], &size);
		const char *changed = test_format("%s.changed", paths[0]);

		bytes[test_random_below(&seed, size)] = (char)test_random_below(&seed, 256);
		test_write_file(changed, bytes, size);
		refused +=
			test_count(fixture_summary(changed, NULL), test_format("! %s: ", changed));
	}
	ck_assert(refused > 50 && refused < 1950);
}

TEST_SUITE("perf.data layouts", a_record_that_inflates_without_end_is_refused,
	   both_forms_of_compression_are_read, the_files_of_a_directory_are_merged,
	   unknown_records_and_features_are_stepped_over, attributes_of_any_size_are_read,
	   the_other_byte_order_is_read, what_is_no_recording_is_named_with_the_cause,
	   a_file_cut_anywhere_gives_what_came_before_and_an_error,
	   an_unfinished_file_is_read_to_its_end, damaged_records_end_the_reading,
	   no_changed_byte_crashes_the_reader)
