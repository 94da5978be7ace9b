#include "pt/time/clock.h"

#include "pt/packet/errata.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define TSC_WRAP (UINT64_C(1) << 56)
/* A TSC packet may be written after an MTC that is later, by less than this. */
#define TSC_SLIP 0x10000
/* A measured cycle this much longer than CBR says means that the clock was stopped. */
#define IMPLAUSIBLE_SLOWDOWN 1.25

struct pt_clock_config pt_clock_configure(uint32_t mtc_shift, uint32_t numerator,
					  uint32_t denominator, uint32_t base_ratio)
{
	struct pt_clock_config config = { .mtc_shift = mtc_shift & 15, .base_ratio = base_ratio };

	if (numerator && denominator) {
		config.numerator = numerator;
		config.denominator = denominator;
		config.whole_ratio = numerator % denominator ? 0 : numerator / denominator;
	}
	return config;
}

uint64_t pt_widen_tsc(uint64_t tsc, uint64_t reference)
{
	uint64_t wide = (reference & ~(TSC_WRAP - 1)) | tsc;

	if (wide < reference)
		return reference - wide > TSC_WRAP / 2 ? wide + TSC_WRAP : wide;
	return wide - reference > TSC_WRAP / 2 ? wide - TSC_WRAP : wide;
}

static void restart_interpolation(struct pt_clock *clock)
{
	clock->cyc = (struct pt_interpolation){ .origin = clock->time, .measured = -1 };
}

/* Time never goes back: a lower TSC has slipped, has wrapped, or is wrong. */
static void follow_tsc(struct pt_clock *clock, uint64_t tsc, uint64_t buffer_end)
{
	uint64_t wide = (clock->time & ~(TSC_WRAP - 1)) | tsc;
	bool far_behind = wide < clock->time && clock->time - wide >= TSC_SLIP;
	bool wrapped = far_behind && (!buffer_end || wide + TSC_WRAP < buffer_end);

	clock->last_tsc = wrapped ? wide + TSC_WRAP : wide;
	if (wrapped || wide > clock->time)
		clock->time = clock->last_tsc;
}

bool pt_clock_tsc(struct pt_clock *clock, uint64_t tsc, uint64_t buffer_end, bool after_cyc)
{
	bool usable = clock->reference || clock->time;

	if (clock->reference)
		clock->time = clock->last_tsc = pt_widen_tsc(tsc, clock->reference);
	else if (usable)
		follow_tsc(clock, tsc, buffer_end);
	clock->reference = 0;
	clock->crystal.aligned = false;
	if (after_cyc)
		restart_interpolation(clock);
	return usable;
}

void pt_clock_tma(struct pt_clock *clock, const struct pt_clock_config *config,
		  const struct auxflow_pt_packet *packet)
{
	uint32_t count = (uint32_t)packet->payload;
	uint32_t past_mtc = count & ((1U << config->mtc_shift) - 1);

	if (!config->denominator)
		return;
	clock->crystal = (struct pt_crystal){
		.origin = clock->last_tsc - packet->count - pt_crystal_to_ticks(config, past_mtc),
		.origin_count = count - past_mtc,
		.last_mtc = (uint8_t)(count >> config->mtc_shift),
		.aligned = true,
		.short_of_bits = config->mtc_shift > 8,
	};
}

/* Returns the time of an MTC packet. A repeated value means a whole turn of the counter. */
static uint64_t advance_crystal(struct pt_crystal *crystal, const struct pt_clock_config *config,
				uint8_t mtc)
{
	unsigned known_bits = crystal->short_of_bits ? 16 - config->mtc_shift : 8;
	unsigned periods = ((mtc - crystal->last_mtc - 1U) & ((1U << known_bits) - 1)) + 1;

	crystal->short_of_bits = false;
	crystal->last_mtc = mtc;
	crystal->elapsed += periods << config->mtc_shift;
	return crystal->origin + pt_crystal_to_ticks(config, crystal->elapsed);
}

/* What has been seen while looking for the next MTC that a CYC pins down. */
struct cycle_scan {
	struct pt_lookahead trace;
	uint64_t cycles;
	bool after_cyc;
};

#ifdef __SSE2__
static inline __m128i bytes_with(__m128i bytes, uint8_t mask, uint8_t value)
{
	return _mm_cmpeq_epi8(bytes & _mm_set1_epi8((char)mask), _mm_set1_epi8((char)value));
}

static inline unsigned sum_of_bytes(__m128i bytes)
{
	__m128i sums = _mm_sad_epu8(bytes, _mm_setzero_si128());

	return (unsigned)(_mm_cvtsi128_si32(sums) + _mm_extract_epi16(sums, 4));
}

/*
 * Passes short TNT packets and CYC packets of one or two bytes, up to 15 at once. The second byte
 * of such a CYC is even, so it never looks like the first of another. There must be 18 bytes.
 */
static inline void skim_at_once(const uint8_t **next, uint64_t *cycles, unsigned *after_cyc)
{
	const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	__m128i first = _mm_loadu_si128((const __m128i *)*next);
	__m128i second = _mm_loadu_si128((const __m128i *)(*next + 1));
	__m128i third = _mm_loadu_si128((const __m128i *)(*next + 2));
	__m128i before_ovf = bytes_with(second, 0xff, 0x02) & bytes_with(third, 0xff, 0xf3);
	__m128i longer = bytes_with(first, 7, 7) & bytes_with(second, 1, 0) & ~before_ovf;
	__m128i cyc = bytes_with(first, 7, 3) | longer;
	__m128i tnt = bytes_with(first, 1, 0) & ~bytes_with(first, 0xfd, 0);
	unsigned tails = (unsigned)_mm_movemask_epi8(longer) << 1;
	unsigned count = (unsigned)__builtin_ctz(~((unsigned)_mm_movemask_epi8(cyc | tnt) | tails) |
						 1U << 15);
	__m128i passed = _mm_cmplt_epi8(places, _mm_set1_epi8((char)count));

	*cycles += (sum_of_bytes(first & _mm_set1_epi8(~7) & cyc & passed) >> 3) +
		   (sum_of_bytes(second & longer & passed) << 4);
	count += tails >> count & 1;
	*after_cyc = (((unsigned)_mm_movemask_epi8(cyc) | tails) << 1 | *after_cyc) >> count & 1;
	*next += count;
}
#else
static inline void skim_at_once(const uint8_t **next, uint64_t *cycles, unsigned *after_cyc)
{
}
#endif

/* Passes over the packets that make up most of a trace, without a branch on their type. */
static void skim(struct cycle_scan *scan)
{
#define ROW(two, tip)                                                                              \
	1, 0, two, 1, 1, 0, 1, 2, 1, 0, 1, 1, 1, tip, 1, 2, 1, 0, 1, 1, 1, 0, 1, 2, 1, 0, 1, 1, 1, \
		0, 1, 2
	/* The size of each PAD, short TNT, TIP and CYC of at most two bytes, by its first byte. */
	static const uint8_t sizes[256] = { ROW(0, 1), ROW(1, 3), ROW(1, 5), ROW(1, 7),
					    ROW(1, 7), ROW(1, 0), ROW(1, 9), ROW(1, 0) };
#undef ROW
	const uint8_t *next = scan->trace.next;
	uint64_t cycles = scan->cycles;
	unsigned after_cyc = scan->after_cyc;

	while (scan->trace.end - next > 16 + 9) {
		skim_at_once(&next, &cycles, &after_cyc);

		unsigned first = next[0], size = sizes[first];
		unsigned is_cyc = (first & 3) == 3, second = next[1] & -(unsigned)(size == 2);

		if (!size || second & 1 || pt_ovf_follows_byte(next))
			break;
		cycles += (first >> 3 | second << 4) & -is_cyc;
		after_cyc = is_cyc | (after_cyc & !first);
		next += size;
	}
	scan->trace.next = next;
	scan->cycles = cycles;
	scan->after_cyc = after_cyc;
}

/* Returns the next packet that is not a CYC, or a bad one at the end of the buffer. */
static struct auxflow_pt_packet scan_next(struct cycle_scan *scan)
{
	struct pt_lookahead *trace = &scan->trace;

	for (;;) {
		if (!trace->item_size)
			skim(scan);

		struct auxflow_pt_packet packet = pt_parse_ahead(trace);

		if (packet.type == AUXFLOW_PT_BAD)
			return packet;
		trace->next += packet.size;
		if (packet.type == AUXFLOW_PT_CYC) {
			scan->cycles += packet.payload;
			scan->after_cyc = true;
		} else if (packet.type != AUXFLOW_PT_PAD) {
			return packet;
		}
	}
}

static double plausible_rate(uint64_t ticks, uint64_t cycles, uint64_t ratio,
			     const struct pt_clock_config *config)
{
	if (!cycles)
		return -1;

	double rate = (double)ticks / (double)cycles;
	double nominal = (double)config->base_ratio / (double)(ratio ? ratio : 1);

	return ratio && rate > nominal && rate / nominal > IMPLAUSIBLE_SLOWDOWN ? -1 : rate;
}

/* Ticks per cycle from here to the next MTC that follows a CYC, if the clock runs all the way. */
static double measure_rate(const struct pt_clock *clock, const struct pt_clock_config *config,
			   const struct pt_lookahead *trace)
{
	const uint64_t interruptions = PT_SET(BAD) | PT_SET(TSC) | PT_SET(TMA) | PT_SET(OVF) |
				       PT_SET(TIP_PGD) | PT_SET(TRACESTOP) | PT_POWER;
	struct cycle_scan scan = { .trace = *trace, .after_cyc = true };
	struct pt_crystal crystal = clock->crystal;
	uint64_t time = clock->time, ratio = 0;

	for (;; scan.after_cyc = false) {
		struct auxflow_pt_packet packet = scan_next(&scan);

		if (pt_is(&packet, interruptions))
			return -1;
		if (packet.type == AUXFLOW_PT_CBR) {
			if (ratio && ratio != packet.payload)
				return -1;
			ratio = packet.payload;
		} else if (packet.type == AUXFLOW_PT_MTC) {
			uint64_t earlier = time;

			time = advance_crystal(&crystal, config, (uint8_t)packet.payload);
			if (time < earlier)
				return -1;
			if (scan.after_cyc)
				return plausible_rate(time - clock->time, scan.cycles,
						      ratio ? ratio : clock->ratio, config);
		}
	}
}

bool pt_clock_mtc(struct pt_clock *clock, const struct pt_clock_config *config, uint8_t mtc,
		  const struct pt_lookahead *after_cyc)
{
	if (!clock->crystal.aligned)
		return false;

	uint64_t time = advance_crystal(&clock->crystal, config, mtc);

	if (time > clock->time)
		clock->time = time;
	if (after_cyc) {
		restart_interpolation(clock);
		clock->cyc.measured = measure_rate(clock, config, after_cyc);
	}
	return true;
}

bool pt_clock_cbr(struct pt_clock *clock, const struct pt_clock_config *config, uint8_t ratio)
{
	if (ratio == clock->ratio)
		return false;
	clock->ratio = ratio;
	clock->nominal = ratio ? (double)config->base_ratio / ratio : 0;
	clock->cyc.origin = clock->time;
	clock->cyc.cycles = 0;
	return true;
}
