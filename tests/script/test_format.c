/* The quick ways of printing, against printf. */
#include "sample/flags.h"
#include "script/print/format.h"
#include "support/support.h"
#include <auxflow/flow.h>
#include <inttypes.h>

#define ROUNDS 2000

static void assert_text(struct auxflow_text *text, const char *expected)
{
	ck_assert_str_eq(test_format("%.*s", (int)text->length, text->data), expected);
	auxflow_text_free(text);
}

START_TEST(numbers_are_as_printf_gives_them)
{
	uint64_t state = test_seed();

	for (int i = 0; i < ROUNDS; i++) {
		uint64_t value =
			test_random_below(&state, UINT64_MAX) >> test_random_below(&state, 64);
		int32_t small = (int32_t)(i % 2 ? value : 0 - value);
		int width = (int)test_random_below(&state, 22);
		struct auxflow_text text = { 0 };

		put_address(&text, value);
		assert_text(&text, test_format("%16" PRIx64, value));
		put_hex(&text, value, (size_t)width);
		put_unsigned(&text, value, (size_t)width);
		put_signed(&text, small, (size_t)width);
		put_zero_padded(&text, small, (size_t)width);
		assert_text(&text, test_format("%*" PRIx64 "%*" PRIu64 "%*d%0*d", width, value,
					       width, value, width, small, width, small));
	}
}
END_TEST

START_TEST(eight_digits_are_right_for_every_half)
{
	for (uint64_t half = 0; half < 10000; half++) {
		uint64_t value = half * 10000 + (9999 - half);
		uint64_t digits = eight_digits(value) | 0x3030303030303030;

		ck_assert_mem_eq(&digits, test_format("%08" PRIu64, value), sizeof(digits));
	}
}
END_TEST

static void assert_flags_in(const char *dialect, uint32_t flags, const char *expected)
{
	struct auxflow_text text = { 0 };

	put_flags(&text, dialect_find(dialect, NULL), flags);
	assert_text(&text, expected);
}

static void assert_flags(uint32_t flags, const char *expected)
{
	assert_flags_in("6.12", AUXFLOW_FLAG_BRANCH | flags, expected);
}

START_TEST(flags_have_names_marks_or_letters)
{
	assert_flags(0, "jmp                  ");
	assert_flags(AUXFLOW_FLAG_TRACE_END | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_SYSCALL,
		     "tr end  syscall      ");
	assert_flags(AUXFLOW_FLAG_CONDITIONAL | AUXFLOW_FLAG_IN_TX | AUXFLOW_FLAG_INTERRUPTS_OFF,
		     "jcc              (xD)");
	assert_flags(AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_VM_EXIT,
		     "vmexit               ");
	assert_flags(AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN | 1U << 20, "bcr?");
}
END_TEST

START_TEST(perf_7_names_the_kind_after_a_prefix_and_we_keep_the_marks)
{
	const uint32_t begin = AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_TRACE_BEGIN;

	assert_flags_in("7.3", begin, "tr strt jmp");
	assert_flags_in("7.3", AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_TRACE_END, "tr end  jmp");
	assert_flags_in("7.3", begin | AUXFLOW_FLAG_IN_TX, "tr strt jmp               (x)");
	assert_flags_in("7.3", begin | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN, "tr strt ");
	assert_flags_in("7.3", AUXFLOW_FLAG_INTERRUPTS_OFF, "                  (D)");
	assert_flags_in("7.3", AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN, "cr");
}
END_TEST

TEST_SUITE("format", numbers_are_as_printf_gives_them, eight_digits_are_right_for_every_half,
	   flags_have_names_marks_or_letters,
	   perf_7_names_the_kind_after_a_prefix_and_we_keep_the_marks)
