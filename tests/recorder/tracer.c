#include "recorder/tracer.h"
#include "recorder/must.h"

#define LONGEST_PACKET 32
#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS 47

static void append(struct tracer *tracer, const void *bytes, size_t size)
{
	must_append(&tracer->bytes, bytes, size);
	tracer->bytes_since_psb += size;
}

static void encode(struct tracer *tracer, struct pt_packet packet)
{
	int size = pt_enc_sync_set(tracer->encoder, 0);

	if (size >= 0)
		size = pt_enc_next(tracer->encoder, &packet);
	if (size < 0)
		errx(EXIT_FAILURE, "packet type %d: %s", packet.type, pt_errstr(pt_errcode(size)));
	append(tracer, tracer->scratch, size);
}

static struct pt_packet_ip compress(const struct tracer *tracer, uint64_t ip)
{
	uint64_t changed = tracer->has_last_ip ? ip ^ tracer->last_ip : UINT64_MAX;
	uint64_t low_48 = ip & 0xffffffffffff;

	if (!ip)
		return (struct pt_packet_ip){ pt_ipc_suppressed, 0 };
	if (!(changed >> 16))
		return (struct pt_packet_ip){ pt_ipc_update_16, (uint16_t)ip };
	if (!(changed >> 32))
		return (struct pt_packet_ip){ pt_ipc_update_32, (uint32_t)ip };
	if (ip >> 47 == 0 || ip >> 47 == 0x1ffff)
		return (struct pt_packet_ip){ pt_ipc_sext_48, low_48 };
	if (!(changed >> 48))
		return (struct pt_packet_ip){ pt_ipc_update_48, low_48 };
	return (struct pt_packet_ip){ pt_ipc_full, ip };
}

static void encode_ip(struct tracer *tracer, enum pt_packet_type type, uint64_t ip)
{
	encode(tracer, (struct pt_packet){ .type = type, .payload.ip = compress(tracer, ip) });
	if (ip) {
		tracer->last_ip = ip;
		tracer->has_last_ip = true;
	}
}

void tracer_flush(struct tracer *tracer)
{
	if (!tracer->tnt.count)
		return;
	encode(tracer, (struct pt_packet){
			       .type = tracer->tnt.count > SHORT_TNT_BITS ? ppt_tnt_64 : ppt_tnt_8,
			       .payload.tnt = { tracer->tnt.count, tracer->tnt.bits },
		       });
	for (unsigned i = 0; i < tracer->tnt.deferred_count; i++)
		encode_ip(tracer, ppt_tip, tracer->tnt.deferred[i]);
	tracer->tnt.bits = tracer->tnt.count = tracer->tnt.deferred_count = 0;
}

void tracer_packet(struct tracer *tracer, struct pt_packet packet)
{
	tracer_flush(tracer);
	encode(tracer, packet);
}

void tracer_raw(struct tracer *tracer, const void *bytes, size_t size)
{
	tracer_flush(tracer);
	append(tracer, bytes, size);
}

void tracer_ip(struct tracer *tracer, enum pt_packet_type type, uint64_t ip)
{
	tracer_flush(tracer);
	encode_ip(tracer, type, ip);
}

/* libipt 2.0 does not know the interrupt flag. */
void tracer_mode_exec(struct tracer *tracer)
{
	uint8_t bytes[] = { 0x99, (tracer->context.is_32_bit ? 2 : 1) |
					  (tracer->context.interrupt_flag ? 4 : 0) };

	tracer_raw(tracer, bytes, sizeof(bytes));
}

void tracer_pip(struct tracer *tracer)
{
	struct pt_packet_pip pip = { tracer->context.cr3, tracer->context.non_root };

	tracer_packet(tracer, (struct pt_packet){ .type = ppt_pip, .payload.pip = pip });
}

void tracer_vmcs(struct tracer *tracer)
{
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_vmcs,
						  .payload.vmcs.base = tracer->context.vmcs });
}

uint64_t tracer_tsc(const struct tracer *tracer)
{
	uint64_t cycles = tracer->clock.cycles - tracer->clock.base_cycles;

	return tracer->clock.base_tsc + cycles * TRACER_NOMINAL_RATIO / tracer->clock.ratio;
}

uint64_t tracer_nanoseconds(uint64_t tsc)
{
	unsigned __int128 scaled = (unsigned __int128)tsc * TRACER_TIME_MULTIPLIER;

	return TRACER_TIME_ZERO + (uint64_t)(scaled >> TRACER_TIME_SHIFT);
}

static void schedule_mtc(struct tracer *tracer)
{
	uint64_t period = (uint64_t)TRACER_TSC_PER_CTC << tracer->options.mtc_period;

	tracer->clock.next_mtc = tracer_tsc(tracer) / period + 1;

	uint64_t ticks = tracer->clock.next_mtc * period - tracer->clock.base_tsc;
	uint64_t cycles =
		(ticks * tracer->clock.ratio + TRACER_NOMINAL_RATIO - 1) / TRACER_NOMINAL_RATIO;

	tracer->clock.next_mtc_cycles =
		tracer->options.mtc ? tracer->clock.base_cycles + cycles : UINT64_MAX;
}

static void set_clock(struct tracer *tracer, uint64_t tsc, unsigned ratio)
{
	tracer->clock.base_tsc = tsc;
	tracer->clock.base_cycles = tracer->clock.cycles;
	tracer->clock.ratio = ratio;
	schedule_mtc(tracer);
}

void tracer_cycles(struct tracer *tracer)
{
	uint64_t cycles = tracer->clock.cycles - tracer->clock.reported_cycles;

	tracer_flush(tracer);
	if (tracer->options.cyc && cycles && cycles >= tracer->options.cyc_threshold) {
		encode(tracer, (struct pt_packet){ .type = ppt_cyc, .payload.cyc.value = cycles });
		tracer->clock.reported_cycles = tracer->clock.cycles;
	}
}

void tracer_run(struct tracer *tracer, uint64_t cycles)
{
	uint64_t end = tracer->clock.cycles + cycles;

	while (tracer->clock.next_mtc_cycles <= end) {
		tracer->clock.cycles = tracer->clock.next_mtc_cycles;
		tracer_cycles(tracer);
		encode(tracer, (struct pt_packet){ .type = ppt_mtc,
						   .payload.mtc.ctc = tracer->clock.next_mtc });
		schedule_mtc(tracer);
	}
	tracer->clock.cycles = end;
}

void tracer_sleep_until(struct tracer *tracer, uint64_t tsc)
{
	if (tsc > tracer_tsc(tracer))
		set_clock(tracer, tsc, tracer->clock.ratio);
}

void tracer_timestamp(struct tracer *tracer)
{
	uint64_t tsc = tracer_tsc(tracer);
	uint64_t shown = (tsc + tracer->context.tsc_offset) & 0xffffffffffffff;
	struct pt_packet_tma tma = { tsc / TRACER_TSC_PER_CTC, tsc % TRACER_TSC_PER_CTC };

	if (!tracer->options.tsc)
		return;
	tracer_cycles(tracer);
	encode(tracer, (struct pt_packet){ .type = ppt_tsc, .payload.tsc.tsc = shown });
	if (tracer->options.mtc)
		encode(tracer, (struct pt_packet){ .type = ppt_tma, .payload.tma = tma });
}

void tracer_frequency(struct tracer *tracer, unsigned ratio)
{
	tracer_cycles(tracer);
	encode(tracer, (struct pt_packet){ .type = ppt_cbr, .payload.cbr.ratio = ratio });
	if (ratio != tracer->clock.ratio)
		set_clock(tracer, tracer_tsc(tracer), ratio);
}

void tracer_conditional(struct tracer *tracer, bool taken)
{
	if (!tracer->tnt.count)
		tracer_cycles(tracer);
	tracer->tnt.bits = tracer->tnt.bits << 1 | taken;
	if (++tracer->tnt.count == (tracer->options.long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS))
		tracer_flush(tracer);
}

void tracer_call(struct tracer *tracer, uint64_t return_address)
{
	tracer->returns.addresses[++tracer->returns.top % TRACER_RETURN_DEPTH] = return_address;
	if (tracer->returns.depth < TRACER_RETURN_DEPTH)
		tracer->returns.depth++;
}

void tracer_far(struct tracer *tracer, uint64_t target)
{
	tracer_cycles(tracer);
	encode_ip(tracer, ppt_tip, target);
}

void tracer_indirect(struct tracer *tracer, uint64_t target)
{
	if (tracer->options.deferred_tips && tracer->tnt.count &&
	    tracer->tnt.deferred_count < TRACER_MOST_DEFERRED)
		tracer->tnt.deferred[tracer->tnt.deferred_count++] = target;
	else
		tracer_far(tracer, target);
}

/* A decoder takes a return for compressed while TNT bits remain, so its TIP is never deferred. */
void tracer_return(struct tracer *tracer, uint64_t target)
{
	uint64_t expected = 0;

	if (tracer->returns.depth) {
		tracer->returns.depth--;
		expected = tracer->returns.addresses[tracer->returns.top-- % TRACER_RETURN_DEPTH];
	}
	if (target == expected && !tracer->options.no_return_compression)
		tracer_conditional(tracer, true);
	else
		tracer_far(tracer, target);
}

void tracer_interrupt(struct tracer *tracer, uint64_t from, uint64_t to)
{
	tracer_cycles(tracer);
	encode_ip(tracer, ppt_fup, from);
	encode_ip(tracer, to ? ppt_tip : ppt_tip_pgd, to);
	tracer->enabled = to != 0;
}

void tracer_enable(struct tracer *tracer, uint64_t ip)
{
	tracer_cycles(tracer);
	tracer_mode_exec(tracer);
	encode_ip(tracer, ppt_tip_pge, ip);
	tracer->enabled = true;
}

void tracer_disable(struct tracer *tracer, uint64_t target)
{
	tracer_cycles(tracer);
	encode_ip(tracer, ppt_tip_pgd, target);
	tracer->enabled = false;
}

static void forget_history(struct tracer *tracer)
{
	tracer->has_last_ip = false;
	tracer->returns.depth = 0;
}

void tracer_overflow(struct tracer *tracer, uint64_t ip)
{
	tracer_cycles(tracer);
	encode(tracer, (struct pt_packet){ .type = ppt_ovf });
	forget_history(tracer);
	tracer->enabled = ip != 0;
	if (ip)
		encode_ip(tracer, ppt_fup, ip);
}

static void report_context(struct tracer *tracer)
{
	struct pt_packet_mode tsx = { pt_mol_tsx, .bits.tsx.intx = tracer->context.in_transaction };

	if (tracer->context.has_pip)
		tracer_pip(tracer);
	if (tracer->context.vmcs)
		tracer_vmcs(tracer);
	if (tracer->context.has_tsx)
		encode(tracer, (struct pt_packet){ .type = ppt_mode, .payload.mode = tsx });
}

void tracer_psb(struct tracer *tracer, uint64_t ip)
{
	tracer_flush(tracer);
	tracer->bytes_since_psb = 0;
	encode(tracer, (struct pt_packet){ .type = ppt_psb });
	forget_history(tracer);
	tracer_timestamp(tracer);
	report_context(tracer);
	tracer_frequency(tracer, tracer->clock.ratio);
	if (tracer->enabled) {
		tracer_mode_exec(tracer);
		encode_ip(tracer, ppt_fup, ip);
	}
	encode(tracer, (struct pt_packet){ .type = ppt_psbend });
}

uint64_t tracer_config(const struct tracer_options *options)
{
	return TRACER_CONFIG_PT | TRACER_CONFIG_BRANCH | (options->tsc ? TRACER_CONFIG_TSC : 0) |
	       (options->mtc ? TRACER_CONFIG_MTC : 0) | (options->cyc ? TRACER_CONFIG_CYC : 0) |
	       (options->no_return_compression ? TRACER_CONFIG_NO_RETURN_COMPRESSION : 0) |
	       TRACER_CONFIG_MTC_PERIOD(options->mtc_period);
}

void tracer_init(struct tracer *tracer, const struct tracer_options *options, uint64_t tsc)
{
	struct pt_config config;

	*tracer = (struct tracer){ .options = *options };
	tracer->scratch = must_have(malloc(LONGEST_PACKET));
	pt_config_init(&config);
	config.begin = tracer->scratch;
	config.end = tracer->scratch + LONGEST_PACKET;
	tracer->encoder = must_have(pt_alloc_encoder(&config));
	set_clock(tracer, tsc, TRACER_NOMINAL_RATIO);
}

void tracer_free(struct tracer *tracer)
{
	pt_free_encoder(tracer->encoder);
	free(tracer->scratch);
	auxflow_text_free(&tracer->bytes);
}
