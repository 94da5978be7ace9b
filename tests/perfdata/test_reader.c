/* The order of records, and what the reader makes of each. */
#include "fixture.h"
#include "perfdata/format.h"
#include "perfdata/read/order.h"

#include <unistd.h>

static const char *rounds(enum datafile_form form)
{
	/* 1 stands for a round. */
	static const uint64_t times[] = { 30, 10, 0, 1, 50, 20, 1, 15, 60, 1, 55 };
	struct datafile file = fixture_start(0);

	for (size_t i = 0; i < AUXFLOW_COUNT(times); i++)
		if (times[i] == 1)
			datafile_finish_round(&file);
		else
			datafile_comm(&file, fixture_trailer(1, times[i]), "name");
	return fixture_save(&file, form);
}

START_TEST(a_round_lets_go_of_what_waited_at_the_round_before)
{
	for (enum datafile_form form = DATAFILE_FILE; form <= DATAFILE_DIRECTORY; form++)
		ck_assert_str_eq(fixture_summary(rounds(form), NULL),
				 "c0 r r c10 c20 c30 r c15 c50 c55 c60 ");
}

START_TEST(options_change_the_order)
{
	const char *path = rounds(DATAFILE_FILE);

	ck_assert_str_eq(fixture_summary(path, &(struct perfdata_options){ .unordered = true }),
			 "c30 c10 c0 r c50 c20 r c15 c60 r c55 ");
	ck_assert_str_eq(
		fixture_summary(path, &(struct perfdata_options){ .ignores_rounds = true }),
		"c0 r r r c10 c15 c20 c30 c50 c55 c60 ");
}

START_TEST(sorting_is_stable)
{
	uint64_t seed = test_seed();
	struct order order = { 0 };
	struct waiting_record last = { 0 };
	size_t count = 0;

	/* Times differ in every byte, and yet many are equal. */
	for (uint64_t i = 1; i <= 1000; i++) {
		uint64_t shift = test_random_below(&seed, 60);
		struct waiting_record record = {
			.time = 77 + (test_random_below(&seed, 16) << shift), .offset = i
		};

		ck_assert_int_eq(order_add(&order, &record), 0);
	}
	order_finish(&order);
	for (const struct waiting_record *next; (next = order_take(&order)); last = *next, count++)
		ck_assert(last.time < next->time ||
			  (last.time == next->time && last.offset < next->offset));
	ck_assert_uint_eq(count, 1000);
	order_free(&order);
}

static struct auxflow_record next_of(struct auxflow_source *source, uint32_t type)
{
	struct auxflow_record record;
	struct auxflow_error error;

	do
		ck_assert_int_eq(source->next(source, &record, &error), 1);
	while (record.type != type);
	return record;
}

static void expect_member(struct auxflow_source *source, const char *name, uint64_t period,
			  bool repeated)
{
	struct auxflow_record record = next_of(source, PERF_RECORD_SAMPLE);

	ck_assert_str_eq(record.event->name, name);
	ck_assert_uint_eq(record.values.period, period);
	ck_assert(record.repeated == repeated && !record.ignored);
	ck_assert_uint_eq(record.values.counters[1].lost, 4);
}

START_TEST(a_group_gives_a_sample_for_each_counter_that_advanced)
{
	static const uint64_t reads[][7] = { { 2, 10, 1, 3, 100, 2, 4 },
					     { 2, 10, 1, 3, 150, 2, 4 },
					     { 2, 10, 1, 3, 150, 2, 4 } };
	struct perf_event_attr attr = fixture_attr(PERF_SAMPLE_READ);
	struct datafile file = { 0 };

	attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_LOST;
	datafile_add_event(&file, "leader", &attr, 1, 1);
	datafile_add_event(&file, "member", &attr, 2, 1);
	for (size_t i = 0; i < AUXFLOW_COUNT(reads); i++)
		datafile_sample(&file, fixture_trailer(1, 5 + i), 0, 0, 1, reads[i],
				sizeof(reads[i]));

	struct auxflow_source *source = fixture_reader(fixture_save(&file, DATAFILE_FILE));

	expect_member(source, "leader", 10, false);
	expect_member(source, "member", 100, true);
	expect_member(source, "member", 50, false);
	ck_assert(next_of(source, PERF_RECORD_SAMPLE).ignored);
	source->close(source);
}

START_TEST(the_id_index_tells_machine_and_vcpu)
{
	struct datafile_id id = { .id = 2, .cpu = -1, .tid = 91, .machine_pid = 90, .vcpu = 3 };
	struct datafile file = fixture_start(0);

	datafile_id_index(&file, &id, 1);
	datafile_comm(&file, fixture_trailer(2, 5), "guest");

	struct auxflow_source *source = fixture_reader(fixture_save(&file, DATAFILE_FILE));
	struct auxflow_record record = next_of(source, PERF_RECORD_COMM);

	ck_assert_int_eq(record.values.machine_pid, 90);
	ck_assert_int_eq(record.values.vcpu, 3);
	ck_assert_int_eq(source->find_id(source, 2)->tid, 91);
	ck_assert_ptr_null(source->find_id(source, 3));
	source->close(source);
}

START_TEST(all_layouts_of_stored_errors_are_read)
{
	struct datafile file = fixture_start(0);

	for (uint32_t layout = 0; layout < 3; layout++) {
		struct aux_error_record stored = {
			.layout = layout, .time = 9, .message = "why", .machine_pid = 90
		};

		if (layout == 0)
			memcpy(&stored.time, "why", sizeof("why"));
		datafile_user_record(&file, AUXFLOW_RECORD_AUXTRACE_ERROR, &stored.type,
				     layout < 2 ? 40 + 8 * layout
						: sizeof(stored) - sizeof(stored.header));
	}

	struct auxflow_source *source = fixture_reader(fixture_save(&file, DATAFILE_FILE));

	for (uint32_t layout = 0; layout < 3; layout++) {
		const struct auxflow_trace_error *trace_error =
			next_of(source, AUXFLOW_RECORD_AUXTRACE_ERROR).error;

		ck_assert_str_eq(trace_error->message, "why");
		ck_assert_uint_eq(trace_error->time, layout ? 9 : 0);
		ck_assert_int_eq(trace_error->machine_pid, layout == 2 ? 90 : 0);
	}
	source->close(source);
}

START_TEST(unnamed_events_get_the_names_of_perf)
{
	static const struct {
		struct perf_event_attr attr;
		const char *name;
	} cases[] = {
		{ { .config = 4, .exclude_kernel = 1, .exclude_hv = 1 }, "branches:u" },
		{ { .config = 1, .exclude_kernel = 1, .exclude_hv = 1, .exclude_guest = 1 },
		  "instructions:uH" },
		{ { .config = 0, .precise_ip = 2, .exclude_host = 1 }, "cycles:ppG" },
		{ { .config = UINT64_C(8) << 32, .exclude_guest = 1 }, "cpu/cycles/" },
		{ { .type = PERF_TYPE_SOFTWARE, .config = 9 }, "dummy:HG" },
		{ { .type = PERF_TYPE_HW_CACHE, .config = 0x10102, .exclude_guest = 1 },
		  "LLC-store-misses" },
		{ { .type = PERF_TYPE_HW_CACHE, .config = 0x104, .exclude_guest = 1 },
		  "invalid-cache" },
		{ { .type = PERF_TYPE_RAW, .config = 0x1c4, .exclude_user = 1 }, "raw 0x1c4:kh" },
		{ { .type = PERF_TYPE_BREAKPOINT, .bp_addr = 16, .bp_type = 3, .exclude_guest = 1 },
		  "mem:0x10:rw" },
		{ { .type = PERF_TYPE_TRACEPOINT }, "unknown tracepoint" },
		{ { .type = AUXFLOW_TYPE_SYNTH }, "unknown attr type: -2147483648" },
	};
	struct auxflow_source *source = fixture_reader(rounds(DATAFILE_FILE));
	struct auxflow_error error;

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct auxflow_event model = { .attr = &cases[i].attr, .synthesized = true };

		ck_assert_str_eq(source->add_event(source, &model, &error)->name, cases[i].name);
	}
	ck_assert_uint_eq(source->recording->event_count, 1 + AUXFLOW_COUNT(cases));
	source->close(source);
}

static int list_aux(void *text, const struct auxflow_aux_data *data)
{
	auxflow_text_printf(text, "%u:%.*s ", data->queue, (int)data->size, data->bytes);
	return 0;
}

static void expect_aux(struct datafile *file, const char *expected)
{
	struct auxflow_source *source = fixture_reader(fixture_save(file, DATAFILE_FILE));
	struct auxflow_text text = { 0 };
	struct auxflow_error error;

	next_of(source, AUXFLOW_RECORD_ID_INDEX);
	ck_assert_int_eq(source->visit_aux(source, list_aux, &text, &error), 0);
	auxflow_text_append(&text, "", 1);
	ck_assert_str_eq(text.data, expected);
	auxflow_text_free(&text);
	source->close(source);
}

static struct datafile traced(uint64_t more_fields)
{
	struct datafile file = fixture_start(more_fields);

	datafile_id_index(&file, &(struct datafile_id){ .id = 2, .queue = 5 }, 1);
	fixture_trace(&file, 1, "the 1st.", 8);
	datafile_comm(&file, fixture_trailer(1, 5), "name");
	fixture_trace(&file, 0, "the 2nd.", 8);
	return file;
}

START_TEST(trace_is_found_by_index_or_else_by_scan)
{
	struct datafile file = traced(0);

	file.aux_index.length /= 2;
	expect_aux(&file, "1:the 1st. ");
	file = traced(0);
	file.aux_index.length = 0;
	expect_aux(&file, "1:the 1st. 0:the 2nd. ");
}

START_TEST(trace_in_samples_is_found_too)
{
	struct datafile file = traced(PERF_SAMPLE_AUX);

	datafile_sample(&file, fixture_trailer(2, 6), 0, 0, 1, "\10\0\0\0\0\0\0\0sampled.", 16);
	expect_aux(&file, "1:the 1st. 0:the 2nd. 5:sampled. ");
}

START_TEST(the_trace_of_a_true_pipe_lasts_until_it_is_released)
{
	struct datafile file = traced(0);
	size_t size;
	const char *bytes = test_read_file(fixture_save(&file, DATAFILE_PIPE), &size);
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(write(ends[1], bytes, size), (ssize_t)size);
	close(ends[1]);

	struct auxflow_source *source = fixture_reader(test_format("/dev/fd/%d", ends[0]));
	const uint8_t *first = next_of(source, AUXFLOW_RECORD_AUXTRACE).aux->bytes;

	source->release(source, first, 4);
	ck_assert_mem_eq(next_of(source, AUXFLOW_RECORD_AUXTRACE).aux->bytes, "the 2nd.", 8);
	ck_assert_mem_eq(first, "the 1st.", 8);
	source->release(source, first + 4, 4);
	ck_assert(!source->reopen && !source->visit_aux);
	source->close(source);
	close(ends[0]);
}

START_TEST(a_second_reader_starts_afresh_and_outlives_the_first)
{
	struct auxflow_source *source = fixture_reader(rounds(DATAFILE_FILE));
	struct auxflow_error error;

	next_of(source, AUXFLOW_RECORD_FINISHED_ROUND);

	struct auxflow_source *second = source->reopen(source, &error);

	source->close(source);
	ck_assert_uint_eq(next_of(second, PERF_RECORD_COMM).values.time, 0);
	ck_assert_uint_eq(next_of(second, PERF_RECORD_COMM).values.time, 10);
	second->close(second);
}

TEST_SUITE("perf.data reader", a_round_lets_go_of_what_waited_at_the_round_before,
	   options_change_the_order, sorting_is_stable,
	   a_group_gives_a_sample_for_each_counter_that_advanced,
	   the_id_index_tells_machine_and_vcpu, all_layouts_of_stored_errors_are_read,
	   unnamed_events_get_the_names_of_perf, trace_is_found_by_index_or_else_by_scan,
	   trace_in_samples_is_found_too, the_trace_of_a_true_pipe_lasts_until_it_is_released,
	   a_second_reader_starts_afresh_and_outlives_the_first)
