/*
 * A model of one CPU's Intel PT unit: told what the CPU does, it appends the packets that hardware
 * would. Packets are encoded by libipt. Like all of tests/recorder, it exits when memory runs out.
 */
#ifndef RECORDER_TRACER_H
#define RECORDER_TRACER_H

#include <auxflow/util.h>
#include <intel-pt.h>

/* The simulated processor: a 2.4 GHz TSC, 100 ticks to each tick of the crystal clock. */
#define TRACER_NOMINAL_RATIO 24
#define TRACER_TSC_PER_CTC 100
#define TRACER_TIME_SHIFT 31
#define TRACER_TIME_MULTIPLIER 894784853
#define TRACER_TIME_ZERO (-7000000000ULL)
#define TRACER_FIRST_TSC 0x2000000000000ULL

/* Bits of the intel_pt event's attr.config. */
#define TRACER_CONFIG_PT (1ULL << 0)
#define TRACER_CONFIG_CYC (1ULL << 1)
#define TRACER_CONFIG_POWER (1ULL << 4)
#define TRACER_CONFIG_FUP_ON_PTWRITE (1ULL << 5)
#define TRACER_CONFIG_MTC (1ULL << 9)
#define TRACER_CONFIG_TSC (1ULL << 10)
#define TRACER_CONFIG_NO_RETURN_COMPRESSION (1ULL << 11)
#define TRACER_CONFIG_PTWRITE (1ULL << 12)
#define TRACER_CONFIG_BRANCH (1ULL << 13)
#define TRACER_CONFIG_MTC_PERIOD(period) ((uint64_t)(period) << 14)
#define TRACER_CONFIG_EVENT_TRACE (1ULL << 31)

#define TRACER_RETURN_DEPTH 64
#define TRACER_MOST_DEFERRED 8

struct tracer_options {
	bool tsc, mtc, cyc;
	bool no_return_compression, deferred_tips, long_tnt;
	unsigned mtc_period;	/* an MTC every 2^this crystal ticks */
	unsigned cyc_threshold; /* the fewest cycles worth a CYC */
	size_t psb_period;	/* bytes */
};

/* perf's defaults. */
#define TRACER_DEFAULTS                                                                            \
	((struct tracer_options){ .tsc = true, .mtc = true, .mtc_period = 3, .psb_period = 16384 })

struct tracer {
	struct tracer_options options;
	struct auxflow_text bytes; /* the trace; the caller may take bytes and reset the length */
	bool enabled;		   /* between TIP.PGE and TIP.PGD */

	/* The caller sets these, and PSB+ repeats them. */
	struct {
		bool is_32_bit, interrupt_flag;
		bool has_tsx, in_transaction;
		bool has_pip, non_root;
		uint64_t cr3, vmcs;  /* no VMCS packet while zero */
		uint64_t tsc_offset; /* added to TSC packets, as inside a guest */
	} context;

	/* The rest is private. */
	struct {
		uint64_t cycles, reported_cycles, next_mtc_cycles, next_mtc;
		uint64_t base_cycles, base_tsc;
		unsigned ratio;
	} clock;
	struct {
		uint64_t bits, deferred[TRACER_MOST_DEFERRED];
		unsigned count, deferred_count;
	} tnt;
	struct {
		uint64_t addresses[TRACER_RETURN_DEPTH];
		unsigned top, depth;
	} returns;
	uint64_t last_ip;
	bool has_last_ip;
	size_t bytes_since_psb;
	struct pt_encoder *encoder;
	uint8_t *scratch;
};

/* Starts with tracing off and no bytes; a trace normally begins with tracer_psb(). */
void tracer_init(struct tracer *tracer, const struct tracer_options *options, uint64_t tsc);
void tracer_free(struct tracer *tracer);
uint64_t tracer_config(const struct tracer_options *options);

/* Time. */
uint64_t tracer_tsc(const struct tracer *tracer);
uint64_t tracer_nanoseconds(uint64_t tsc);
/* Lets core cycles pass, with any MTC packets that fall due. */
void tracer_run(struct tracer *tracer, uint64_t cycles);
/* Moves the clock on to @tsc, if that is later, in silence: follow it with a timestamp or a PSB. */
void tracer_sleep_until(struct tracer *tracer, uint64_t tsc);
/* TSC and TMA, as far as the options have them. */
void tracer_timestamp(struct tracer *tracer);
/* CBR; the core runs at @ratio times 100 MHz from here on. */
void tracer_frequency(struct tracer *tracer, unsigned ratio);

/* Control flow while tracing is on. A direct jump needs no call at all. */
void tracer_conditional(struct tracer *tracer, bool taken);
/* For every near call but one to the next instruction; an indirect one needs tracer_indirect() too.
 */
void tracer_call(struct tracer *tracer, uint64_t return_address);
void tracer_indirect(struct tracer *tracer, uint64_t target);
void tracer_return(struct tracer *tracer, uint64_t target);
/* A far transfer, whose TIP is never deferred. */
void tracer_far(struct tracer *tracer, uint64_t target);
/* FUP and TIP, or FUP and TIP.PGD if @to is 0. The instruction at @from has not run. */
void tracer_interrupt(struct tracer *tracer, uint64_t from, uint64_t to);
void tracer_enable(struct tracer *tracer, uint64_t ip);
/* TIP.PGD, with no IP if @target is 0. */
void tracer_disable(struct tracer *tracer, uint64_t target);
/* OVF, then a FUP if tracing resumes at a non-zero @ip. Branches not yet written are written first.
 */
void tracer_overflow(struct tracer *tracer, uint64_t ip);

/* PSB+ before the instruction at @ip, which is ignored while tracing is off. */
void tracer_psb(struct tracer *tracer, uint64_t ip);

static inline bool tracer_psb_due(const struct tracer *tracer)
{
	return tracer->bytes_since_psb >= tracer->options.psb_period;
}

/* Single packets. Each first writes the TNT bits and TIPs held back, as tracer_flush() does. */
void tracer_flush(struct tracer *tracer);
/* CYC, if enabled and due. The functions above call it where hardware would; those below do not. */
void tracer_cycles(struct tracer *tracer);
/* FUP or a TIP of any kind, compressed; suppressed if @ip is 0. */
void tracer_ip(struct tracer *tracer, enum pt_packet_type type, uint64_t ip);
void tracer_mode_exec(struct tracer *tracer); /* these three report tracer->context */
void tracer_pip(struct tracer *tracer);
void tracer_vmcs(struct tracer *tracer);
void tracer_packet(struct tracer *tracer, struct pt_packet packet);
void tracer_raw(struct tracer *tracer, const void *bytes, size_t size);

#endif
