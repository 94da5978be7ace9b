/* Runs one instruction, or takes one interrupt. */
#include "computer.h"
#include "recorder/must.h"

/* Longer than the trace's clock takes to tick. */
#define SLOW_TICKS 1000

static struct place following(const struct task *task)
{
	return (struct place){ task->at.mapping, task->at.op + 1 };
}

static struct place target_of(const struct task *task)
{
	return (struct place){ task->at.mapping, op_at(task->at)->target };
}

static void push(struct core *core, struct place place)
{
	struct task *task = core->task;

	if (task->depth == MOST_FRAMES)
		errx(EXIT_FAILURE, "the stack of simulated task %d is full", task->tid);
	task->stack[task->depth++] = (struct frame){ place, core->iflag };
}

static void go(struct cpu *cpu, enum transfer kind, struct place to)
{
	struct place from = cpu->core->task->at;

	cpu->core->task->at = to;
	cpu->time += 2;
	trace_transfer(cpu, kind, from, cpu->core);
}

static void call(struct cpu *cpu, enum transfer kind, struct place to)
{
	push(cpu->core, following(cpu->core->task));
	go(cpu, kind, to);
}

static void go_back(struct cpu *cpu, enum transfer kind)
{
	struct task *task = cpu->core->task;
	struct frame frame = task->stack[--task->depth];

	if (kind != TRANSFER_RETURN)
		cpu->core->iflag = frame.iflag;
	go(cpu, kind, frame.place);
}

static void branch(struct cpu *cpu, bool taken)
{
	struct task *task = cpu->core->task;

	if (taken) {
		go(cpu, TRANSFER_BRANCH, target_of(task));
	} else {
		trace_not_taken(cpu);
		task->at.op++;
	}
}

static bool holds(struct cpu *cpu, enum condition condition)
{
	struct core *core = cpu->core;

	switch (condition) {
	case IF_RESCHEDULE:
		return core->reschedule;
	case IF_MAY_FORK:
		return core->os->children < 2 && core->os->task_count < MOST_TASKS &&
		       (!cpu->computer->settings.forks ||
			core->os->forks < cpu->computer->settings.forks);
	case IF_CHILD:
		return core->task->is_child;
	case IF_NEXT_BIT_CLEAR:
		return !(core->task->emulated_payload >> --core->task->bits_left & 1);
	case IF_STAYING_IN_GUEST:
		return !one_in(&cpu->computer->random, 6);
	case IF_TEXT_STABLE:
		return text_is_stable(cpu);
	case IF_SWITCHING:
		return core->next;
	}
	return false;
}

static struct place function_of(const struct mapping *mapping, uint32_t number)
{
	return (struct place){ mapping, mapping->image->functions[number].first_op };
}

/* As in real programs, most call sites have a favourite target. */
static struct place choose_export(struct cpu *cpu, const struct mapping *library)
{
	uint64_t choice = one_in(&cpu->computer->random, 8)
				  ? draw(&cpu->computer->random)
				  : auxflow_hash(0, cpu->core->task->at.op);

	return function_of(library, choice % library->image->worker_count);
}

static struct place choose_callee(struct cpu *cpu, const struct op *op)
{
	const struct task *task = cpu->core->task;
	const struct os *os = cpu->core->os;

	switch ((enum pool)op->argument) {
	case POOL_SERVICE:
		return entry_of(&os->kernel, task->service);
	case POOL_PLUGIN:
		note(cpu, "+fault:plugin", current_ip(cpu), 0);
		return choose_export(cpu, &task->process->maps[MAP_PLUGIN]);
	case POOL_LIBRARY:
		if (task->at.mapping != &os->kernel)
			return choose_export(cpu, &task->process->maps[MAP_LIBRARY]);
		return choose_export(cpu, os->module.image ? &os->module : &os->kernel);
	case POOL_OWN:
		break;
	}
	return function_of(task->at.mapping,
			   op->target - (op->target && one_in(&cpu->computer->random, 6)));
}

static void enter_kernel(struct cpu *cpu, enum transfer kind, enum entry entry, struct place back)
{
	push(cpu->core, back);
	cpu->core->iflag = false;
	cpu->time += 40;
	go(cpu, kind, entry_of(&cpu->core->os->kernel, entry));
}

static void system_call(struct cpu *cpu, enum entry service)
{
	struct task *task = cpu->core->task;

	task->service = service;
	if (task->at.mapping->image->is_32_bit)
		enter_kernel(cpu, TRANSFER_INT, ENTRY_INT80, following(task));
	else
		enter_kernel(cpu, TRANSFER_SYSCALL, ENTRY_SYSCALL, following(task));
}

void abort_transaction(struct cpu *cpu)
{
	struct task *task = cpu->core->task;
	struct place fallback = task->fallback;

	if (!fallback.mapping)
		return;
	task->fallback.mapping = NULL;
	task->depth = task->fallback_depth;
	go(cpu, TRANSFER_ABORT, fallback);
}

void interrupt(struct cpu *cpu, enum entry entry)
{
	abort_transaction(cpu);
	trace_interrupt_event(cpu, entry);
	enter_kernel(cpu, TRANSFER_INTERRUPT, entry, cpu->core->task->at);
}

static void enter_guest(struct cpu *cpu)
{
	struct task *thread = cpu->host->task;
	struct place from = thread->at;

	thread->at = entry_of(&cpu->host->os->kernel, ENTRY_VMEXIT);
	cpu->core = thread->vcpu;
	cpu->time += 300;
	trace_transfer(cpu, TRANSFER_VMENTRY, from, cpu->host);
}

void leave_guest(struct cpu *cpu)
{
	struct core *vcpu = cpu->core;

	abort_transaction(cpu);
	cpu->core = cpu->host;
	cpu->wants_exit = false;
	cpu->time += 300;
	trace_transfer(cpu, TRANSFER_VMEXIT, vcpu->task->at, vcpu);
}

static void wait_for_interrupt(struct cpu *cpu)
{
	uint64_t until = cpu->time + 2000 + draw_below(&cpu->computer->random, 6000);

	if (in_guest(cpu)) {
		cpu->time += SLOW_TICKS;
		cpu->wants_exit = true;
		return;
	}
	trace_sleep(cpu, until);
	cpu->time = until;
	cpu->core->next_timer = until;
}

static uint64_t draw_payload(struct cpu *cpu)
{
	/* perf also prints a payload that reads as text. */
	return one_in(&cpu->computer->random, 3) ? 0x6f6c6c6548 : draw(&cpu->computer->random);
}

/* The instructions that always continue with the next one. */
static void run_in_line(struct cpu *cpu, const struct op *op)
{
	struct task *task = cpu->core->task;

	switch (op->kind) {
	case OP_SLOW:
		cpu->time += SLOW_TICKS;
		break;
	case OP_SET_IFLAG:
		cpu->core->iflag = op->argument;
		trace_iflag(cpu);
		break;
	case OP_MWAIT:
		wait_for_interrupt(cpu);
		break;
	case OP_XBEGIN:
		task->fallback = target_of(task);
		task->fallback_depth = task->depth;
		trace_transaction(cpu, true);
		break;
	case OP_XEND:
		task->fallback.mapping = NULL;
		trace_transaction(cpu, false);
		break;
	case OP_PTWRITE:
		trace_ptwrite(cpu, draw_payload(cpu) & UINT64_MAX >> (64 - 8 * op->argument),
			      op->argument);
		break;
	case OP_HOOK:
		run_hook(cpu, op->argument);
		break;
	default:
		break;
	}
	task->at.op++;
}

static void run_patched(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct task *task = cpu->core->task;
	bool is_label = task->at.op == task->at.mapping->image->entries[ENTRY_JUMP_LABEL];

	if (is_label && computer->label_on)
		go(cpu, TRANSFER_JUMP, target_of(task));
	else if (!is_label && computer->call_on)
		call(cpu, TRANSFER_CALL, entry_of(&computer->trampoline, ENTRY_MAIN));
	else
		task->at.op++;
}

static void begin_emulated_ptwrite(struct cpu *cpu)
{
	struct task *task = cpu->core->task;

	task->emulated_payload = draw_payload(cpu);
	task->bits_left = 64;
	if (cpu->tracing)
		note(cpu, "+ptwrite", current_ip(cpu), task->emulated_payload);
}

void execute(struct cpu *cpu)
{
	struct task *task = cpu->core->task;
	const struct op *op = op_at(task->at);

	cpu->time += 1 + (op->length & 1);
	switch (op->kind) {
	case OP_PLAIN:
		task->at.op++;
		break;
	case OP_BRANCH:
		branch(cpu, (uint8_t)draw(&cpu->computer->random) <= op->argument);
		break;
	case OP_BRANCH_UNLESS:
		branch(cpu, !holds(cpu, op->argument));
		break;
	case OP_EMULATED_PTWRITE:
		begin_emulated_ptwrite(cpu);
		go(cpu, TRANSFER_JUMP, target_of(task));
		break;
	case OP_JUMP:
		go(cpu, TRANSFER_JUMP, target_of(task));
		if (op->argument == HOOK_SWITCH_STACK)
			run_hook(cpu, HOOK_SWITCH_STACK);
		break;
	case OP_JUMP_INDIRECT:
		go(cpu, TRANSFER_JUMP_INDIRECT, target_of(task));
		break;
	case OP_CALL:
		call(cpu, TRANSFER_CALL, target_of(task));
		break;
	case OP_CALL_INDIRECT:
		call(cpu, TRANSFER_CALL_INDIRECT, choose_callee(cpu, op));
		break;
	case OP_RETURN:
		go_back(cpu, TRANSFER_RETURN);
		break;
	case OP_SYSCALL:
		system_call(cpu, op->argument);
		break;
	case OP_SYSRET:
		go_back(cpu, TRANSFER_SYSRET);
		break;
	case OP_IRET:
		go_back(cpu, TRANSFER_IRET);
		break;
	case OP_VMENTER:
		enter_guest(cpu);
		break;
	case OP_XABORT:
		abort_transaction(cpu);
		break;
	case OP_PATCHED:
		run_patched(cpu);
		break;
	default:
		run_in_line(cpu, op);
	}
}
