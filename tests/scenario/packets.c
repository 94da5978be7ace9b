/* The packets that are not control flow. libipt 2.0 cannot encode Event Trace or PEBS blocks. */
#include "computer.h"

enum {
	CFE_INTERRUPT = 1,
	CFE_IRET = 2,
	CFE_VMENTRY = 7,
	CFE_VMEXIT = 8,
	CFE_HAS_IP = 0x80
};
enum {
	EVD_FAULT_ADDRESS,
	EVD_EXIT_QUALIFICATION,
	EVD_EXIT_REASON
};
enum {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY = 5,
	BLOCK_LBR = 8,
	BLOCK_XMM = 16
};

static bool is_writing(struct cpu *cpu)
{
	return trace_catch_up(cpu) && cpu->tracing;
}

static void write_fup(struct cpu *cpu)
{
	tracer_ip(&cpu->tracer, ppt_fup, current_ip(cpu));
}

static void write_cfe(struct cpu *cpu, uint8_t type, uint8_t vector)
{
	tracer_raw(&cpu->tracer, (uint8_t[]){ 0x02, 0x13, type, vector }, 4);
}

static void write_evd(struct cpu *cpu, uint8_t type, uint64_t payload)
{
	tracer_raw(&cpu->tracer, (uint8_t[]){ 0x02, 0x53, type }, 3);
	tracer_raw(&cpu->tracer, &payload, sizeof(payload));
}

static void write_tsx(struct cpu *cpu, bool inside, bool aborted)
{
	struct pt_packet_mode mode = { pt_mol_tsx, .bits.tsx = { inside, aborted } };

	tracer_packet(&cpu->tracer, (struct pt_packet){ .type = ppt_mode, .payload.mode = mode });
}

void trace_iflag(struct cpu *cpu)
{
	struct tracer *tracer = &cpu->tracer;

	if (!has(cpu->computer, TRAIT(EVENT_TRACE)) ||
	    tracer->context.interrupt_flag == cpu->core->iflag)
		return;
	tracer->context.interrupt_flag = cpu->core->iflag;
	if (is_writing(cpu)) {
		tracer_mode_exec(tracer);
		write_fup(cpu);
	}
}

void trace_interrupt_event(struct cpu *cpu, enum entry entry)
{
	uint8_t vector = entry == ENTRY_TIMER ? 236 : entry == ENTRY_NMI ? 2 : 14;

	if (!has(cpu->computer, TRAIT(EVENT_TRACE)) || !trace_catch_up(cpu))
		return;
	if (entry == ENTRY_PAGE_FAULT)
		write_evd(cpu, EVD_FAULT_ADDRESS, draw(&cpu->computer->random) >> 17);
	write_cfe(cpu, CFE_INTERRUPT, vector);
	note(cpu, "+interrupt", current_ip(cpu), vector);
}

void trace_transfer_event(struct cpu *cpu, enum transfer kind, uint64_t from)
{
	if (kind == TRANSFER_ABORT)
		write_tsx(cpu, false, true);
	if (!has(cpu->computer, TRAIT(EVENT_TRACE)))
		return;
	if (kind == TRANSFER_IRET || kind == TRANSFER_VMENTRY) {
		write_cfe(cpu, CFE_HAS_IP | (kind == TRANSFER_IRET ? CFE_IRET : CFE_VMENTRY), 0);
		tracer_ip(&cpu->tracer, ppt_fup, from);
	} else if (kind == TRANSFER_VMEXIT) {
		write_evd(cpu, EVD_EXIT_QUALIFICATION, draw_below(&cpu->computer->random, 0x200));
		write_evd(cpu, EVD_EXIT_REASON, draw_below(&cpu->computer->random, 50));
		write_cfe(cpu, CFE_VMEXIT, 0);
	}
}

void trace_transaction(struct cpu *cpu, bool begin)
{
	cpu->tracer.context.in_transaction = begin;
	if (!is_writing(cpu))
		return;
	write_tsx(cpu, begin, false);
	write_fup(cpu);
	note(cpu, begin ? "+xbegin" : "+xend", current_ip(cpu), 0);
}

void trace_ptwrite(struct cpu *cpu, uint64_t payload, unsigned int size)
{
	struct pt_packet_ptw ptw = { payload, size == 8, has(cpu->computer, TRAIT(PTWRITE_FUP)) };

	if (!is_writing(cpu))
		return;
	tracer_cycles(&cpu->tracer);
	tracer_packet(&cpu->tracer, (struct pt_packet){ .type = ppt_ptw, .payload.ptw = ptw });
	if (ptw.ip)
		write_fup(cpu);
	note(cpu, "+ptwrite", current_ip(cpu), payload);
}

void trace_sleep(struct cpu *cpu, uint64_t until)
{
	struct tracer *tracer = &cpu->tracer;
	uint8_t state = draw_below(&cpu->computer->random, 7);
	const struct pt_packet falling_asleep[] = {
		{ .type = ppt_mwait, .payload.mwait = { state << 4, 1 } },
		{ .type = ppt_pwre, .payload.pwre.state = state },
		{ .type = ppt_exstop, .payload.exstop.ip = 1 },
	};
	struct pt_packet_pwrx waking = { state, state, .interrupt = 1 };

	if (!has(cpu->computer, TRAIT(POWER)) || !is_writing(cpu))
		return;
	for (size_t i = 0; i < AUXFLOW_COUNT(falling_asleep); i++)
		tracer_packet(tracer, falling_asleep[i]);
	write_fup(cpu);
	note(cpu, "+mwait", current_ip(cpu), state);
	tracer_sleep_until(tracer, until);
	tracer_timestamp(tracer);
	tracer_frequency(tracer, 20 + 4 * draw_below(&cpu->computer->random, 3));
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_pwrx, .payload.pwrx = waking });
}

static void write_block(struct cpu *cpu, uint8_t type, size_t item_size, const uint64_t *values,
			uint8_t count)
{
	tracer_raw(&cpu->tracer, (uint8_t[]){ 0x02, 0x63, type | (item_size == 4) << 7 }, 3);
	for (uint8_t i = 0; i < count; i++) {
		tracer_raw(&cpu->tracer, &(uint8_t){ i << 3 | 4 }, 1);
		tracer_raw(&cpu->tracer, &values[i], item_size);
	}
}

static void write_processor_state(struct cpu *cpu, uint64_t *values)
{
	uint64_t ip = values[1] = current_ip(cpu);
	uint64_t branches[] = { ip - 9, ip, 7, ip - 40, ip - 20, UINT64_C(1) << 63 | 3 };

	write_block(cpu, BLOCK_REGISTERS, one_in(&cpu->computer->random, 4) ? 4 : 8, values, 18);
	write_block(cpu, BLOCK_XMM, 8, values + 2, 4);
	write_block(cpu, BLOCK_LBR, 8, branches, AUXFLOW_COUNT(branches));
}

void trace_pebs(struct cpu *cpu)
{
	uint64_t counters = 1 + draw_below(&cpu->computer->random, 3);
	uint64_t basic[] = { current_ip(cpu), counters, cpu->time }, values[18];
	bool has_ip = one_in(&cpu->computer->random, 2);

	for (size_t i = 0; i < AUXFLOW_COUNT(values); i++)
		values[i] = draw(&cpu->computer->random) >> 20;
	write_block(cpu, BLOCK_BASIC, 8, basic, AUXFLOW_COUNT(basic));
	if (counters & 2)
		write_block(cpu, BLOCK_MEMORY, 8, (uint64_t[]){ values[0], 1, values[1] % 300, 0 },
			    4);
	if (counters & 1)
		write_processor_state(cpu, values);
	tracer_raw(&cpu->tracer, (uint8_t[]){ 0x02, has_ip ? 0xb3 : 0x33 }, 2);
	if (has_ip)
		write_fup(cpu);
	for (int counter = 0; counter < 2; counter++) {
		if (counters >> counter & 1)
			note(cpu, "+pebs", current_ip(cpu), counter);
	}
}

/* A byte that starts no packet, or packets that the code does not ask for. */
void trace_nonsense(struct cpu *cpu)
{
	uint32_t choice = draw_below(&cpu->computer->random, 3);

	note(cpu, "+fault:packet", current_ip(cpu), choice);
	if (choice == 0)
		tracer_raw(&cpu->tracer, "\x05", 1);
	else if (choice == 1)
		tracer_far(&cpu->tracer, current_ip(cpu));
	else
		tracer_raw(&cpu->tracer, "\xd6", 1);
}
