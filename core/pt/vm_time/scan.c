/* Follows one queue's packets, without its code, and rewrites the guest times in it. */
#include "pt/vm_time/correlate.h"

/* How many timing packets may lie between two packets that belong together. */
#define MAX_BETWEEN 16
#define PEBS_BASIC_BLOCK 4
#define PEBS_TIMESTAMP_ITEM 2
#define NO_VMCS UINT64_C(0xffffffffff)
/* A TSC packet may be written after an MTC that is later, by less than this. */
#define TSC_SLIP 0x10000

/* The next packet that is not padding. It is a bad one at the end of the buffer. */
static struct auxflow_pt_packet take(struct pt_lookahead *trace)
{
	while (trace->next < trace->end) {
		struct auxflow_pt_packet packet = pt_parse_ahead(trace);

		trace->next += packet.size;
		if (packet.type != AUXFLOW_PT_PAD)
			return packet;
	}
	return (struct auxflow_pt_packet){ .type = AUXFLOW_PT_BAD };
}

/* The first packet ahead that is not in the set @between. */
static struct auxflow_pt_packet companion(struct pt_lookahead trace, uint64_t between)
{
	struct auxflow_pt_packet packet = take(&trace);

	for (int seen = 1; seen < MAX_BETWEEN && pt_is(&packet, between); seen++)
		packet = take(&trace);
	return packet;
}

static void survey_psb(struct vm_scan *scan, struct pt_lookahead trace)
{
	struct vm_evidence *evidence = &scan->evidence;
	struct auxflow_pt_packet packet;
	bool has_tsc = false;

	*evidence = (struct vm_evidence){ .vmcs = scan->vmcs, .crystal = scan->clock.crystal };
	while (packet = take(&trace), pt_is(&packet, PT_STATUS | PT_SET(FUP))) {
		has_tsc |= packet.type == AUXFLOW_PT_TSC;
		if (packet.type == AUXFLOW_PT_TMA)
			evidence->tma = packet;
		else if (packet.type == AUXFLOW_PT_PIP)
			evidence->side = packet.payload & 1 ? VM_GUEST : VM_HOST;
		else if (packet.type == AUXFLOW_PT_VMCS)
			evidence->vmcs = packet.payload == NO_VMCS ? 0 : packet.payload;
	}
	scan->in_psb = packet.type == AUXFLOW_PT_PSBEND;
	if (has_tsc && !scan->in_psb)
		fputs("ERROR: PSB without PSBEND\n", scan->report);
}

/* Replaces the payload of the packet that ends at @end. */
static void patch(const struct vm_scan *scan, const struct auxflow_pt_packet *packet,
		  const uint8_t *end, uint64_t payload)
{
	size_t size = packet->size - 1U;

	if (!scan->dry_run && payload != packet->payload)
		memcpy((uint8_t *)end - size, &payload, size);
}

static void follow_tsc(struct vm_scan *scan, const struct auxflow_pt_packet *packet,
		       const struct pt_lookahead *trace)
{
	struct pt_clock *clock = &scan->clock;
	bool continues = !clock->reference;
	uint64_t tsc;

	if (!scan->in_psb)
		scan->evidence = (struct vm_evidence){
			.side = !scan->tracing	 ? VM_EITHER
				: scan->in_guest ? VM_GUEST
						 : VM_HOST,
			.vmcs = scan->vmcs,
			.tma = companion(*trace, PT_SET(CYC) | PT_SET(MTC)),
			.crystal = clock->crystal,
		};
	tsc = vm_host_tsc(scan, packet->payload);
	patch(scan, packet, trace->next, tsc);
	pt_clock_tsc(clock, tsc, scan->buffer_end, scan->after_cyc);
	if (continues)
		vm_check_time(scan, clock->time, clock->time - clock->last_tsc >= TSC_SLIP);
	scan->no_gap = true;
	scan->unbroken = scan->tracing;
}

static void follow_timing(struct vm_scan *scan, const struct auxflow_pt_packet *packet,
			  const struct pt_lookahead *trace)
{
	if (packet->type == AUXFLOW_PT_CYC)
		pt_clock_cyc(&scan->clock, packet->payload);
	else if (packet->type == AUXFLOW_PT_MTC)
		pt_clock_mtc(&scan->clock, scan->config, (uint8_t)packet->payload,
			     scan->after_cyc ? trace : NULL);
	else if (packet->type == AUXFLOW_PT_TSC)
		follow_tsc(scan, packet, trace);
	else if (packet->type == AUXFLOW_PT_TMA)
		pt_clock_tma(&scan->clock, scan->config, packet);
	else
		pt_clock_cbr(&scan->clock, scan->config, (uint8_t)packet->payload);
}

static void set_tracing(struct vm_scan *scan, bool tracing)
{
	scan->tracing = tracing;
	scan->unbroken &= tracing;
}

static void follow_state(struct vm_scan *scan, const struct auxflow_pt_packet *packet,
			 const struct pt_lookahead *trace)
{
	switch (packet->type) {
	case AUXFLOW_PT_PSB:
		survey_psb(scan, *trace);
		break;
	case AUXFLOW_PT_PSBEND:
		scan->in_psb = false;
		break;
	case AUXFLOW_PT_FUP:
		scan->tracing |= scan->in_psb;
		break;
	case AUXFLOW_PT_TRACESTOP:
		scan->clock.crystal.aligned = false;
		set_tracing(scan, false);
		break;
	case AUXFLOW_PT_OVF:
		scan->in_psb = false;
		set_tracing(scan, companion(*trace, PT_SET(CYC) | PT_SET(MTC) | PT_SET(TSC)).type ==
					  AUXFLOW_PT_FUP);
		break;
	case AUXFLOW_PT_PIP:
		scan->in_guest = packet->payload & 1;
		break;
	case AUXFLOW_PT_VMCS:
		scan->vmcs = packet->payload == NO_VMCS ? scan->vmcs : packet->payload;
		break;
	case AUXFLOW_PT_BBP:
	case AUXFLOW_PT_BEP:
		scan->block_type = packet->type == AUXFLOW_PT_BBP ? packet->payload : 0;
		break;
	case AUXFLOW_PT_BIP:
		if (scan->block_type == PEBS_BASIC_BLOCK && packet->count == PEBS_TIMESTAMP_ITEM)
			patch(scan, packet, trace->next, vm_host_pebs_time(scan, packet->payload));
		break;
	default:
		break;
	}
}

/* Bytes are only changed where the packets are surely in step, so damage costs a PSB period. */
static bool synchronise(struct vm_scan *scan, struct pt_lookahead *trace)
{
	const uint8_t *psb = auxflow_pt_find_psb(trace->next, (size_t)(trace->end - trace->next));

	if (!psb)
		return false;
	*trace = (struct pt_lookahead){ psb, trace->end, 0, scan->errata };
	scan->synchronised = true;
	scan->clock.crystal.aligned = false;
	scan->no_gap = false;
	set_tracing(scan, false);
	return true;
}

void vm_scan_restart(struct vm_scan *scan, uint64_t reference)
{
	scan->clock = (struct pt_clock){ .reference = reference, .cyc.measured = -1 };
	/* Like perf, take the top byte of the first TSC for zero when judging its side. */
	scan->clock.time = 1;
	scan->last_host_time = scan->first_host_time;
	scan->synchronised = false;
}

void vm_scan_buffer(struct vm_scan *scan, const struct auxflow_aux_data *data)
{
	struct pt_lookahead trace = { data->bytes, data->bytes + data->size, scan->item_size,
				      scan->errata };

	scan->buffer_end = data->reference;
	while (trace.next < trace.end && (scan->synchronised || synchronise(scan, &trace))) {
		struct auxflow_pt_packet packet = take(&trace);

		if (!packet.size)
			break;
		if (pt_is(&packet, PT_TIMING))
			follow_timing(scan, &packet, &trace);
		else if (pt_is(&packet, PT_TIPS | PT_SET(TNT)))
			set_tracing(scan, packet.type != AUXFLOW_PT_TIP_PGD);
		else
			follow_state(scan, &packet, &trace);
		scan->synchronised = packet.type != AUXFLOW_PT_BAD;
		scan->after_cyc = packet.type == AUXFLOW_PT_CYC;
	}
	scan->item_size = trace.item_size;
}
