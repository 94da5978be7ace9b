/* Trace time, in TSC ticks, from the timing packets. */
#ifndef PT_TIME_CLOCK_H
#define PT_TIME_CLOCK_H

#include "pt/packet/packet.h"

struct pt_clock_config {
	uint32_t mtc_shift;
	/* TSC ticks per crystal tick. The denominator is 0 if the ratio is not known. */
	uint32_t numerator, denominator;
	uint32_t whole_ratio; /* the same, if it is a whole number */
	uint32_t base_ratio;
};

/* The crystal clock, which MTC packets sample and a TMA packet ties to the TSC. */
struct pt_crystal {
	uint64_t origin;       /* TSC at the MTC boundary before the last TMA */
	uint64_t elapsed;      /* crystal ticks since then */
	uint32_t origin_count; /* the low bits of the crystal counter at @origin */
	uint16_t last_mtc;
	bool aligned;
	bool short_of_bits; /* last_mtc came from a TMA, which has only 16 bits of the counter */
};

/* Time between MTC packets: a reference point plus the cycles counted since. */
struct pt_interpolation {
	uint64_t origin;
	uint64_t cycles;
	double measured; /* ticks per cycle up to the next MTC; negative if unknown */
};

struct pt_clock {
	uint64_t time;
	uint64_t last_tsc;
	uint64_t reference; /* supplies the top byte of the first TSC after a gap */
	struct pt_crystal crystal;
	struct pt_interpolation cyc;
	double nominal; /* ticks per cycle according to CBR */
	uint64_t ratio; /* the core-to-bus ratio */
};

struct pt_clock_config pt_clock_configure(uint32_t mtc_shift, uint32_t numerator,
					  uint32_t denominator, uint32_t base_ratio);

/* The 8-byte value nearest to @reference that ends in the 7 bytes of a TSC packet. */
uint64_t pt_widen_tsc(uint64_t tsc, uint64_t reference);

/* The functions below return whether they set the time, even if to what it was. */

/* @buffer_end is the reference value of the buffer that holds the packet, or 0. */
bool pt_clock_tsc(struct pt_clock *clock, uint64_t tsc, uint64_t buffer_end, bool after_cyc);
void pt_clock_tma(struct pt_clock *clock, const struct pt_clock_config *config,
		  const struct auxflow_pt_packet *packet);
/* @after_cyc is the trace that follows if a CYC came just before, and otherwise NULL. */
bool pt_clock_mtc(struct pt_clock *clock, const struct pt_clock_config *config, uint8_t mtc,
		  const struct pt_lookahead *after_cyc);
/* Returns whether the ratio changed. */
bool pt_clock_cbr(struct pt_clock *clock, const struct pt_clock_config *config, uint8_t ratio);

static inline uint64_t pt_crystal_to_ticks(const struct pt_clock_config *config, uint64_t count)
{
	if (config->whole_ratio || !config->denominator)
		return count * config->whole_ratio;
	return count / config->denominator * config->numerator +
	       count % config->denominator * config->numerator / config->denominator;
}

static inline bool pt_clock_cyc(struct pt_clock *clock, uint64_t cycles)
{
	struct pt_interpolation *cyc = &clock->cyc;
	bool measured = cyc->measured >= 0;

	cyc->cycles += cycles;
	if (!cyc->origin || !(measured || clock->ratio))
		return false;

	/* The sum is rounded as a double, origin included, because perf's is. */
	double ticks = (double)cyc->cycles * (measured ? cyc->measured : clock->nominal);
	double sum = (double)cyc->origin + ticks;
	/* Only damage gives a sum that does not fit, and time then stands still. */
	uint64_t time = sum < 0x1p64 ? (uint64_t)sum : 0;

	clock->time = time > clock->time ? time : clock->time;
	return true;
}

#endif
