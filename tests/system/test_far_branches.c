/* Interrupts, far branches and PIP packets in orders that the scenarios do not make. */
#include "system.h"

/* 0: nop; 1: jmp 4; 3: int3; 4: nop; 5: mov %eax, %eax; 7: jnz 0; 9: syscall */
static const char code[] = "\x90\xeb\x01\xcc\x90\x89\xc0\x75\xf7\x0f\x05";

/* In the order in which they run. The last is inside an instruction. */
static const uint8_t places[] = { 0, 1, 4, 5, 7, 6 };

/* What may come between any two packets without being an error. */
static void add_filler(struct tracer *tracer, uint64_t *random)
{
	switch (test_random_below(random, 8)) {
	case 0:
		tracer_pip(tracer);
		break;
	case 1:
		tracer_raw(tracer, "\0\0", 2);
		break;
	case 2:
		tracer_run(tracer, 2000);
		break;
	default:
		break;
	}
}

/* From the start of the code at @base to that at @next. */
static void leave_code(struct tracer *tracer, uint64_t *random, uint64_t base, uint64_t next)
{
	for (uint64_t rounds = test_random_below(random, 3); rounds; rounds--)
		tracer_conditional(tracer, true);
	if (test_random_below(random, 2))
		tracer_ip(tracer, ppt_fup, base + TEST_PICK(random, places));
	else
		tracer_conditional(tracer, false);
	add_filler(tracer, random);
	tracer_ip(tracer, ppt_tip, next);
	add_filler(tracer, random);
}

static const char *record_far_branches(uint64_t seed)
{
	const uint64_t bases[] = { LOW_CODE, HIGH_CODE };
	struct handmade made;
	uint64_t base = LOW_CODE;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	made.tracer.context.has_pip = true;
	tracer_enable(&made.tracer, base);
	for (int i = 0; i < 2000; i++) {
		uint64_t next = TEST_PICK(&seed, bases);

		leave_code(&made.tracer, &seed, base, next);
		base = next;
	}
	return handmade_end(&made);
}

START_TEST(each_far_branch_is_decoded_as_in_perf)
{
	static const char *const jobs[] = { "--itrace=be --ns -F+flags,+insn", "--call-ret-trace",
					    "--itrace=bi23ie -F+insn", "--itrace=i1usle" };
	const char *folder = record_far_branches(test_seed() + (uint64_t)_i);
	const char *errors = decode(folder, "--itrace=e");

	test_assert_contains(errors, "Trace doesn't match instruction");
	for (size_t i = 0; i < AUXFLOW_COUNT(jobs); i++) {
		ck_assert_uint_gt(assert_like_perf(folder, jobs[i]), test_count(errors, "\n"));
		assert_same_at_any_speed(folder, jobs[i]);
	}
}

LOOP_SUITE("far branches", each_far_branch_is_decoded_as_in_perf, 3)
