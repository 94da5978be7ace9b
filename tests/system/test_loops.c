/* Never-ending loops of direct branches, reached through other direct branches and another map. */
#include "system.h"

#define CASES 12
#define SECOND_MAP 64 /* its offset */

static size_t put_jump(char *code, size_t at, size_t target)
{
	code[at] = '\xeb';
	code[at + 1] = (char)(target - at - 2);
	return at + 2;
}

/* The loop has nothing but jumps, since a sample at any other instruction would hide it. */
static void write_code(uint64_t *random, char *code)
{
	size_t at = 2, loop = SECOND_MAP;

	/* jnz 0 */
	code[0] = '\x75';
	code[1] = '\xfe';
	for (uint64_t jumps = 1 + test_random_below(random, 12); jumps--;) {
		if (!test_random_below(random, 3))
			code[at++] = '\x90';
		at = put_jump(code, at, at + 2);
	}
	put_jump(code, at, loop);
	for (uint64_t jumps = test_random_below(random, 8); jumps--;)
		loop = put_jump(code, loop, loop + 2);
	put_jump(code, loop, test_random_below(random, 2) ? SECOND_MAP : at);
}

START_TEST(a_loop_is_noticed_where_perf_notices_it)
{
	static const char *const modes[] = { "--itrace=be", "--itrace=i1ie", "--itrace=i3ibe" };
	uint64_t random = test_seed() << 32 | (uint64_t)_i << 16;
	char code[2 * SECOND_MAP] = { 0 };
	struct handmade made;

	write_code(&random, code);
	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	handmade_map(&made, LOW_CODE + SECOND_MAP, SECOND_MAP, SECOND_MAP);
	for (int round = 0; round < 3; round++) {
		tracer_enable(&made.tracer, LOW_CODE);
		for (int bit = 0; bit < 400; bit++)
			tracer_conditional(&made.tracer, bit != 30);
		tracer_disable(&made.tracer, 0);
		tracer_psb(&made.tracer, 0);
	}

	const char *folder = handmade_end(&made);

	test_assert_contains(decode(folder, "--itrace=e"), "Never-ending loop");
	for (size_t i = 0; i < AUXFLOW_COUNT(modes); i++) {
		assert_same_at_any_speed(folder, modes[i]);
		assert_like_perf(folder, modes[i]);
	}
}

/* perf never ends here. */
START_TEST(a_loop_is_noticed_although_each_round_has_a_sample)
{
	/* 0: nop; 1: jmp 3; 3: jmp 8; 8, in the second map: nop; 9: jmp 0 */
	static const char code[] = "\x90\xeb\x00\xeb\x03\xcc\xcc\xcc\x90\xeb\xf5";
	const char *mode = _i ? "--itrace=i4ie -F ip" : "--itrace=i1ie -F ip";
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	handmade_map(&made, LOW_CODE + 8, 8, 8);
	tracer_enable(&made.tracer, LOW_CODE);
	for (int bit = 0; bit < 400; bit++)
		tracer_conditional(&made.tracer, true);

	const char *folder = handmade_end(&made);

	test_assert_contains(decode(folder, test_format("%s | head -300000 | tail -1", mode)),
			     "Never-ending loop");
	assert_same_at_any_speed(folder, mode);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("loops", &cases);

	tcase_add_loop_test(cases, a_loop_is_noticed_where_perf_notices_it, 0, CASES);
	tcase_add_loop_test(cases, a_loop_is_noticed_although_each_round_has_a_sample, 0, 2);
	return suite;
}
