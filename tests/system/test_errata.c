/* Errata outside the walk: the table of models, -D, the rate of cycles and guests' clocks. */
#include "pt/packet/errata.h"
#include "pt/time/clock.h"
#include "system.h"

START_TEST(each_model_has_the_errata_that_libipt_knows)
{
	int known = 0;

	for (int model = 1; model <= UINT8_MAX; model++) {
		struct pt_cpu cpu = { .vendor = pcv_intel, .family = 6, .model = (uint8_t)model };
		struct pt_errata its = { 0 };

		if (pt_cpu_errata(&its, &cpu) < 0)
			continue;

		uint32_t expected = its.apl11 * PT_APL11 | its.apl12 * PT_APL12 |
				    its.bdm64 * PT_BDM64 | its.bdm70 * PT_BDM70 |
				    its.skd007 * PT_SKD007 | its.skd010 * PT_SKD010 |
				    its.skd022 * PT_SKD022;
		uint32_t errata = auxflow_pt_errata(test_format("GenuineIntel,6,%d,0", model));

		/* An older libipt lists fewer. */
		ck_assert_msg((errata & expected) == expected, "model %d", model);
		known += expected != 0;
	}
	ck_assert_int_gt(known, 15);
	ck_assert(auxflow_pt_errata("GenuineIntel,19,1,0") & PT_SKZ84);
}

START_TEST(other_processors_have_none)
{
	static const char *const names[] = { NULL,
					     "",
					     "GenuineIntel,6",
					     "GenuineIntel,6,0,0",
					     "GenuineIntel,6,334,0",
					     "GenuineIntel,15,78,3",
					     "AuthenticAMD,6,78,3" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		ck_assert_uint_eq(auxflow_pt_errata(names[i]), 0);
}

static const char *dump(int model, const char *packets)
{
	struct listing listing = { .model = model, .code = "90", .packets = packets };

	return decode(listing_record(&listing, 1, false),
		      "-D | sed -n '/PSBEND/,$p' | grep -E '^[.]  0' | cut -c 63- | xargs");
}

START_TEST(a_dump_stays_in_step)
{
	test_assert_contains(dump(78, "x:1f02f3"), "Corrupted by an erratum OVF PSB");
	test_assert_contains(dump(150, "x:1f02f3"), "CYC 0x23 CYC 0x1e PSB");
	test_assert_contains(dump(106, "x:0273112233445519"), "Corrupted by an erratum PSB");
}

static double rate_measured(uint8_t errata)
{
	/* TNT, a CYC cut short, OVF, TNT, CYC and the next MTC, far from the end. */
	static const uint8_t trace[64] = { 0x06, 0x1f, 0x02, 0xf3, 0x06, 0x0b, 0x59, 0x02 };
	struct pt_clock_config config = pt_clock_configure(0, 100, 1, 24);
	struct pt_clock clock = { .crystal.aligned = true };

	pt_clock_mtc(&clock, &config, 1,
		     &(struct pt_lookahead){ trace, trace + sizeof(trace), 0, errata });
	return clock.cyc.measured;
}

START_TEST(no_rate_is_measured_across_a_hidden_overflow)
{
	ck_assert_double_gt(rate_measured(0), 0);
	ck_assert_double_lt(rate_measured(PT_SKD007), 0);
}

/* Appends a CYC of up to three bytes, and returns its cycles. */
static uint64_t add_cyc(uint8_t **next, uint64_t *state)
{
	uint64_t cycles = 1 + test_random_below(state, 1U << (4 + 5 * test_random_below(state, 3)));

	*(*next)++ = (uint8_t)(cycles << 3 | (cycles >> 5 ? 7 : 3));
	for (uint64_t rest = cycles >> 5; rest; rest >>= 7)
		*(*next)++ = (uint8_t)(rest << 1 | (rest > 127));
	return cycles;
}

/* The scan passes many packets at once, and the bytes of a TIP may look like any of them. */
START_TEST(the_rate_counts_every_cycle_up_to_the_next_mtc)
{
	struct pt_clock_config config = pt_clock_configure(0, 100, 1, 24);
	uint64_t state = test_seed();

	for (int round = 0; round < 500; round++) {
		struct pt_clock clock = { .crystal.aligned = true };
		uint8_t trace[512] = { 0 }, *next = trace;
		uint64_t cycles = 0;

		for (uint64_t left = test_random_below(&state, 60); left--;) {
			uint64_t kind = test_random_below(&state, 12);

			cycles += kind % 2 ? add_cyc(&next, &state) : 0;
			*next++ =
				kind < 2 ? 0x2d : (uint8_t)(4 + 2 * test_random_below(&state, 126));
			for (int i = 0; kind < 2 && i < 2; i++)
				*next++ = (uint8_t)test_random_below(&state, 256);
			next += kind == 2;
		}
		cycles += add_cyc(&next, &state);
		*next++ = 0x59;
		*next = 2;
		pt_clock_mtc(&clock, &config, 1,
			     &(struct pt_lookahead){ trace, trace + sizeof(trace), 0, 0 });
		ck_assert_double_eq(clock.cyc.measured, 100 / (double)cycles);
	}
}

START_TEST(a_corrupt_tma_does_not_stop_a_known_tsc_offset)
{
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, "\x0f\x05", 2);
	handmade_set_model(&made, 106);
	tracer_enable(&made.tracer, LOW_CODE);
	made.tracer.context.non_root = true;
	tracer_pip(&made.tracer);
	tracer_run(&made.tracer, 1000);

	uint64_t tsc = tracer_tsc(&made.tracer);

	tracer_packet(&made.tracer, (struct pt_packet){ .type = ppt_tsc,
							.payload.tsc.tsc = tsc + 0x500000000000 });
	tracer_raw(&made.tracer, "\x02\x73\x11\x22\x33\x44\x55\x19", 8);
	tracer_disable(&made.tracer, 0);
	test_assert_contains(
		test_output(handmade_end(&made),
			    "$AUXFLOW inject -i perf.data --force "
			    "--vm-time-correlation=0x500000000000 && $AUXFLOW script -D"),
		test_format("TSC 0x%llx\n", (unsigned long long)tsc));
}

TEST_SUITE("errata", each_model_has_the_errata_that_libipt_knows, other_processors_have_none,
	   a_dump_stays_in_step, a_corrupt_tma_does_not_stop_a_known_tsc_offset,
	   no_rate_is_measured_across_a_hidden_overflow,
	   the_rate_counts_every_cycle_up_to_the_next_mtc)
