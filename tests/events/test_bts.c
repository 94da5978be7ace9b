/* The intel-bts decoder. */
#include "events/builder.h"

#define KERNEL 0xffffffff81000000
#define NOWHERE 0x900000
#define OTHER_TID 43

struct branch {
	uint64_t from, to, flags;
};

/* perf skips the last record of a buffer, so for a comparison that one is empty. */
static const struct branch program[] = {
	{ 0, CODE_START, 0 },
	{ CODE_LOOP, CODE_START, 0 },
	{ CODE_INDIRECT, CODE_CALL, 0 },
	{ 0, 0, 0 },
	{ CODE_CALL, CODE_RETURN, 0 },
	{ NOWHERE, CODE_START, 0 },
	{ CODE_START, KERNEL, 0 },
	{ CODE_RETURN, CODE_SYSCALL, 0 },
	{ CODE_SYSCALL, KERNEL, 0 },
	{ CODE_LOOP, 0, 0 },
	{ 0, 0, 0 },
};

static void add_info(struct builder *builder, uint64_t shift, bool snapshot, size_t missing_bytes)
{
	uint64_t info[] = { 2, DATAFILE_BTS_PMU, shift, TRACER_TIME_MULTIPLIER, TRACER_TIME_ZERO,
			    1, snapshot };

	datafile_user_record(&builder->file, AUXFLOW_RECORD_AUXTRACE_INFO, info,
			     sizeof(info) - missing_bytes);
}

static void begin(struct builder *builder, bool snapshot)
{
	builder_open(builder, DATAFILE_BTS_PMU, 0);
	add_info(builder, TRACER_TIME_SHIFT, snapshot, 0);
	builder_start_thread(builder);
}

/* A buffer that was read @later ticks after the start. */
static void add_buffer(struct builder *builder, int32_t tid, uint64_t later,
		       const struct branch *branches, size_t count)
{
	struct auxflow_aux_data data = {
		.bytes = (const uint8_t *)branches,
		.size = count * sizeof(*branches),
		.reference = TRACER_FIRST_TSC + later,
		.queue = tid - BUILDER_TID,
		.cpu = -1,
		.tid = tid,
	};

	datafile_aux(&builder->file, &data);
}

static const struct datafile_stamp *at(struct builder *builder, uint64_t later)
{
	builder->stamp.time = tracer_nanoseconds(TRACER_FIRST_TSC + later);
	return &builder->stamp;
}

/* Two threads take turns. The first is renamed, loses data, and exits before its last buffer. */
static const char *record_threads(enum datafile_form form)
{
	struct builder builder;

	begin(&builder, false);
	/* perf fails its first read from a file without symbols, unless a sample came before. */
	datafile_sample(&builder.file, &builder.stamp, CODE_START, 0, 1, NULL, 0);
	datafile_fork(&builder.file, &builder.stamp, BUILDER_TID, OTHER_TID);
	for (uint64_t i = 0; i < 6; i++)
		add_buffer(&builder, i % 2 ? OTHER_TID : BUILDER_TID, 1000 * (i + 1), program,
			   AUXFLOW_COUNT(program));
	datafile_comm(&builder.file, at(&builder, 1500), "renamed");
	datafile_aux_written(&builder.file, at(&builder, 2500), 0, 24, PERF_AUX_FLAG_TRUNCATED);
	datafile_aux_written(&builder.file, at(&builder, 2600), 0, 24, 0);
	datafile_exit(&builder.file, at(&builder, 3500), 1);
	return builder_save(&builder, form);
}

START_TEST(kinds_and_errors)
{
	const char *text = test_output(record_threads(DATAFILE_FILE),
				       "$AUXFLOW script --itrace=be -F comm,flags,ip,addr");
	static const char *const once_a_buffer[] = { "tr strt", " jcc ",    " jmp ",
						     " call ",	" return ", "syscall",
						     "hw int",	"tr end",   "code 5" };

	for (size_t i = 0; i < AUXFLOW_COUNT(once_a_buffer); i++)
		ck_assert_uint_eq(test_count(text, once_a_buffer[i]), 6);
	ck_assert_uint_eq(test_count(text, "code 9: Lost trace data"), 1);
	ck_assert_uint_eq(test_count(text, "renamed"), 2 * 9);
}

START_TEST(same_as_perf)
{
	static const char *const arguments[] = {
		"",
		"--itrace=be -F+flags,+insn,+addr --show-task-events",
		"--itrace=ce -F+flags",
		"--itrace=cr -F+callindent",
		"--itrace=ie",
		"--itrace=bs3", /* the skip-one-more quirk */
		"--itrace=rs1 -F+callindent",
	};
	const char *folder = record_threads(DATAFILE_FILE);

	for (size_t i = 0; i < AUXFLOW_COUNT(arguments); i++)
		test_assert_same_as_perf(folder, arguments[i], 0);
}

START_TEST(a_pipe_gives_every_branch)
{
	const char *text = test_output(record_threads(DATAFILE_PIPE),
				       "cat perf.data | $AUXFLOW script -i - --itrace=b -F ip");

	ck_assert_uint_eq(test_count(text, "\n"), 1 + 6 * 9);
}

/* Each branch has a target of its own. The last record of each buffer counts too. */
START_TEST(long_snapshots_that_overlap)
{
	enum {
		COUNT = 9000
	};
	struct branch *branches = test_alloc(COUNT * sizeof(*branches));
	struct builder builder;
	char *text;

	for (uint64_t i = 0; i < COUNT; i++)
		branches[i] = (struct branch){ CODE_INDIRECT, NOWHERE + i, 0 };
	begin(&builder, true);
	add_buffer(&builder, BUILDER_TID, 1, branches, 3000);
	add_buffer(&builder, BUILDER_TID, 2, branches + 1000, 4000);
	add_buffer(&builder, BUILDER_TID, 3, branches + 4990, 10);
	add_buffer(&builder, BUILDER_TID, 4, branches + 6000, 3000);
	text = test_output(
		builder_save(&builder, DATAFILE_FILE),
		"$AUXFLOW script --itrace=b -F addr > all && wc -l < all && sort -u all | wc -l");
	ck_assert_str_eq(text, "8000\n8000\n");
}

START_TEST(the_longest_overlap_of_a_loop_is_dropped)
{
	const struct branch a = program[1], b = program[2];
	const struct branch older[] = { b, a, a, b, a, a, a, b, a, a },
			    newer[] = { a, a, b, a, a, b };
	struct builder builder;

	begin(&builder, true);
	add_buffer(&builder, BUILDER_TID, 1, older, AUXFLOW_COUNT(older));
	add_buffer(&builder, BUILDER_TID, 2, newer, AUXFLOW_COUNT(newer));
	ck_assert_str_eq(test_output(builder_save(&builder, DATAFILE_FILE),
				     "$AUXFLOW script --itrace=b | wc -l"),
			 "11\n");
}

START_TEST(bad_settings_are_refused)
{
	struct builder builder;

	builder_open(&builder, DATAFILE_BTS_PMU, 0);
	add_info(&builder, TRACER_TIME_SHIFT, false, 8);
	test_assert_refused(builder_save(&builder, DATAFILE_FILE), "$AUXFLOW script", "too short");
	builder_open(&builder, DATAFILE_BTS_PMU, 0);
	add_info(&builder, 64, false, 0);
	test_assert_refused(builder_save(&builder, DATAFILE_FILE), "$AUXFLOW script", "time shift");
}

TEST_SUITE("bts", kinds_and_errors, same_as_perf, a_pipe_gives_every_branch,
	   long_snapshots_that_overlap, the_longest_overlap_of_a_loop_is_dropped,
	   bad_settings_are_refused)
