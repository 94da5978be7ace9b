/* Decides what of the control flow is traced, and tells the PT unit and the truth. */
#include "computer.h"
#include "recorder/must.h"

#define BTS_PREDICTED 0x10

struct step {
	enum transfer kind;
	uint64_t from, to, next; /* @next follows the instruction at @from */
	const struct core *left;
};

static const char *const transfer_names[] = {
	"jcc", "jmp",	 "call", "jmp",	    "call",   "return", "syscall",
	"int", "sysret", "iret", "vmentry", "vmexit", "async",	"abort",
};

struct tracer_options trace_options(const struct computer *computer)
{
	return (struct tracer_options){
		.tsc = !has(computer, TRAIT(NO_TSC)),
		.mtc = !has(computer, TRAIT(NO_TSC) | TRAIT(NO_MTC)),
		.cyc = has(computer, TRAIT(CYC)),
		.no_return_compression = has(computer, TRAIT(NO_RETCOMP)),
		.deferred_tips = has(computer, TRAIT(DEFERRED_TIPS)),
		.long_tnt = has(computer, TRAIT(LONG_TNT)),
		.mtc_period = 3,
		.psb_period = computer->settings.psb_period,
	};
}

bool trace_catch_up(struct cpu *cpu)
{
	struct tracer *tracer = &cpu->tracer;
	uint64_t now = tracer_tsc(tracer);

	if (!cpu->enabled || cpu->overflow_until || has(cpu->computer, TRAIT(BTS))) {
		tracer_sleep_until(tracer, cpu->time);
		return false;
	}
	if (cpu->time > now)
		tracer_run(tracer, (cpu->time - now) * tracer->clock.ratio / TRACER_NOMINAL_RATIO);
	return true;
}

static bool ring_is_traced(const struct cpu *cpu)
{
	return !has(cpu->computer,
		    in_kernel(current_ip(cpu)) ? TRAIT(USER_ONLY) : TRAIT(KERNEL_ONLY));
}

static bool in_a_range(const struct cpu *cpu)
{
	const struct computer *computer = cpu->computer;
	struct place at = cpu->core->task->at;

	for (size_t i = 0; i < AUXFLOW_COUNT(computer->ranges); i++) {
		if (at.mapping->image == computer->filtered &&
		    op_at(at)->offset - computer->ranges[i].offset < computer->ranges[i].size)
			return true;
	}
	return false;
}

static bool must_stop(const struct cpu *cpu)
{
	return has(cpu->computer, TRAIT(TRACE_STOP)) && cpu->enabled && in_a_range(cpu);
}

static bool is_traced(const struct cpu *cpu)
{
	return cpu->enabled && ring_is_traced(cpu) && !must_stop(cpu) &&
	       (!has(cpu->computer, TRAIT(FILTER)) || in_a_range(cpu));
}

/* Returns whether that changed the mode. */
static bool follow_mode(struct cpu *cpu)
{
	bool is_32_bit = cpu->core->task->at.mapping->image->is_32_bit;
	bool iflag = has(cpu->computer, TRAIT(EVENT_TRACE)) && cpu->core->iflag;
	struct tracer *tracer = &cpu->tracer;
	bool changed =
		is_32_bit != tracer->context.is_32_bit || iflag != tracer->context.interrupt_flag;

	tracer->context.is_32_bit = is_32_bit;
	tracer->context.interrupt_flag = iflag;
	return changed;
}

static void follow_machine(struct cpu *cpu)
{
	struct tracer *tracer = &cpu->tracer;

	tracer->context.has_pip =
		!has(cpu->computer, TRAIT(USER_ONLY)) || cpu->computer->settings.guests;
	tracer->context.has_tsx = true;
	tracer->context.non_root = in_guest(cpu);
	tracer->context.cr3 = cpu->core->task->process->page_table;
	tracer->context.tsc_offset = cpu->core->os->tsc_offset;
}

static void begin_tracing(struct cpu *cpu)
{
	note_branch(cpu, cpu->core, "begin", 0, current_ip(cpu));
	if (cpu->computer->settings.guests &&
	    has(cpu->computer, TRAIT(USER_ONLY) | TRAIT(KERNEL_ONLY)))
		tracer_pip(&cpu->tracer);
	tracer_enable(&cpu->tracer, current_ip(cpu));
}

void trace_enable(struct cpu *cpu)
{
	trace_catch_up(cpu);
	cpu->enabled = true;
	cpu->tracing = is_traced(cpu);
	if (has(cpu->computer, TRAIT(BTS)))
		return;
	record_trace_start(cpu);
	follow_machine(cpu);
	follow_mode(cpu);
	/* Some processors already put a FUP in this PSB+. */
	cpu->tracer.enabled = cpu->tracing && one_in(&cpu->computer->random, 2);
	tracer_psb(&cpu->tracer, current_ip(cpu));
	if (cpu->tracing)
		begin_tracing(cpu);
}

void trace_disable(struct cpu *cpu)
{
	if (has(cpu->computer, TRAIT(BTS)))
		return;
	trace_overflow_end(cpu);
	if (trace_catch_up(cpu) && cpu->tracing) {
		note_branch(cpu, cpu->core, "end", current_ip(cpu), 0);
		tracer_interrupt(&cpu->tracer, current_ip(cpu), 0);
	}
	cpu->enabled = cpu->tracing = false;
	if (has(cpu->computer, TRAIT(PER_THREAD))) {
		must_append(&cpu->host->task->trace, cpu->tracer.bytes.data,
			    cpu->tracer.bytes.length);
		cpu->tracer.bytes.length = 0;
	}
}

void trace_overflow_begin(struct cpu *cpu)
{
	if (trace_catch_up(cpu)) {
		tracer_flush(&cpu->tracer);
		cpu->overflow_until = cpu->time + 8000;
	}
}

void trace_overflow_end(struct cpu *cpu)
{
	if (!cpu->overflow_until)
		return;
	trace_catch_up(cpu);
	cpu->overflow_until = 0;
	if (cpu->computer->settings.guests)
		tracer_pip(&cpu->tracer);
	tracer_overflow(&cpu->tracer, cpu->tracing ? current_ip(cpu) : 0);
	note(cpu, "+fault:overflow-end", current_ip(cpu), 0);
}

static void plant_faults(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;

	if (has(computer, TRAIT(OVERFLOW)) && one_in(&computer->random, 300)) {
		note(cpu, "+fault:overflow", current_ip(cpu), 0);
		trace_overflow_begin(cpu);
		cpu->overflow_until = cpu->time + 20 + draw_below(&computer->random, 1000);
	} else if (has(computer, TRAIT(BAD_PACKETS)) && cpu->tracing &&
		   one_in(&computer->random, 200)) {
		trace_nonsense(cpu);
	}
}

void trace_between_instructions(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;

	if (cpu->time >= cpu->overflow_until)
		trace_overflow_end(cpu);
	if (!trace_catch_up(cpu))
		return;
	if (tracer_psb_due(&cpu->tracer))
		tracer_psb(&cpu->tracer, current_ip(cpu));
	if (has(computer, TRAIT(FREQUENCY)) && one_in(&computer->random, 200))
		tracer_frequency(&cpu->tracer, 12 + draw_below(&computer->random, 30));
	if (has(computer, TRAIT(PEBS)) && cpu->tracing && one_in(&computer->random, 40))
		trace_pebs(cpu);
	plant_faults(cpu);
}

void trace_not_taken(struct cpu *cpu)
{
	if (cpu->tracing && trace_catch_up(cpu))
		tracer_conditional(&cpu->tracer, false);
}

void trace_page_table(struct cpu *cpu, uint64_t page_table)
{
	bool writing = trace_catch_up(cpu);

	cpu->tracer.context.cr3 = page_table;
	if (writing && cpu->tracing)
		tracer_pip(&cpu->tracer);
}

void trace_vmcs(struct cpu *cpu)
{
	uint64_t vmcs = cpu->core->task->vcpu->vmcs;
	bool writing = trace_catch_up(cpu) && vmcs != cpu->tracer.context.vmcs;

	cpu->tracer.context.vmcs = vmcs;
	if (writing)
		tracer_vmcs(&cpu->tracer);
}

static bool is_asynchronous(const struct step *step)
{
	return step->kind >= TRANSFER_VMEXIT;
}

static bool crosses_machines(const struct step *step)
{
	return step->kind == TRANSFER_VMENTRY || step->kind == TRANSFER_VMEXIT;
}

static void write_near(struct tracer *tracer, const struct step *step)
{
	if (step->kind == TRANSFER_BRANCH)
		tracer_conditional(tracer, true);
	else if (step->kind == TRANSFER_RETURN)
		tracer_return(tracer, step->to);
	else if (step->kind == TRANSFER_JUMP_INDIRECT || step->kind == TRANSFER_CALL_INDIRECT)
		tracer_indirect(tracer, step->to);
}

/* All that precedes the TIP or TIP.PGD of a transfer. */
static void announce(struct cpu *cpu, const struct step *step)
{
	tracer_cycles(&cpu->tracer);
	trace_transfer_event(cpu, step->kind, step->from);
	if (is_asynchronous(step))
		tracer_ip(&cpu->tracer, ppt_fup, step->from);
	if (crosses_machines(step))
		tracer_pip(&cpu->tracer);
}

static void write_traced(struct cpu *cpu, const struct step *step, bool new_mode)
{
	const char *name = transfer_names[step->kind];

	if (crosses_machines(step)) {
		note_branch(cpu, step->left, name, step->from, 0);
		note_branch(cpu, cpu->core, name, 0, step->to);
	} else {
		note_branch(cpu, cpu->core, name, step->from, step->to);
	}
	if (step->kind <= TRANSFER_RETURN) {
		write_near(&cpu->tracer, step);
		return;
	}
	announce(cpu, step);
	if (new_mode)
		tracer_mode_exec(&cpu->tracer);
	tracer_ip(&cpu->tracer, ppt_tip, step->to);
}

/* The target is shown only if an address range is what hides it. */
static void write_leaving(struct cpu *cpu, const struct step *step)
{
	uint64_t shown = ring_is_traced(cpu) ? step->to : 0;

	note_branch(cpu, step->left, "end", step->from, shown);
	announce(cpu, step);
	tracer_disable(&cpu->tracer, shown);
	if (step->kind == TRANSFER_RETURN)
		cpu->tracer.returns.depth = 0;
}

static void store_branch(struct cpu *cpu, const struct step *step)
{
	uint64_t record[] = { step->from, step->to, step->from & BTS_PREDICTED };

	if (in_kernel(step->from) || in_kernel(step->to))
		return;
	must_append(&cpu->core->task->trace, record, sizeof(record));
	note_branch(cpu, cpu->core, transfer_names[step->kind], step->from, step->to);
}

void trace_transfer(struct cpu *cpu, enum transfer kind, struct place from, const struct core *left)
{
	struct step step = { kind, address_of(from), current_ip(cpu),
			     address_of(from) + op_at(from)->length, left };
	bool writing = trace_catch_up(cpu), was_tracing = cpu->tracing;
	bool new_mode = kind > TRANSFER_RETURN && follow_mode(cpu);

	cpu->tracing = is_traced(cpu);
	if (crosses_machines(&step))
		follow_machine(cpu);
	if (kind == TRANSFER_ABORT)
		cpu->tracer.context.in_transaction = false;
	if (has(cpu->computer, TRAIT(BTS)))
		store_branch(cpu, &step);
	if (!writing)
		return;
	if (was_tracing && (kind == TRANSFER_CALL || kind == TRANSFER_CALL_INDIRECT))
		tracer_call(&cpu->tracer, step.next);
	if (was_tracing && cpu->tracing)
		write_traced(cpu, &step, new_mode);
	else if (was_tracing)
		write_leaving(cpu, &step);
	else if (cpu->tracing)
		begin_tracing(cpu);
	if (must_stop(cpu)) {
		tracer_packet(&cpu->tracer, (struct pt_packet){ .type = ppt_stop });
		cpu->enabled = false;
	}
}
