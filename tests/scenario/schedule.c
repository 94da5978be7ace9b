/* What the simulated kernels do at their hooks: switch tasks, and start and end processes. */
#include "computer.h"

/* A task that has left one CPU reaches another no sooner than this, in any CPU's trace. */
#define MIGRATION_TICKS 8000

static struct task *choose_task(struct cpu *cpu)
{
	struct core *core = cpu->core;
	struct task *best = NULL;

	for (uint32_t i = 0; i < core->os->task_count; i++) {
		struct task *task = core->os->tasks[i];

		if (!task->running && !task->dead && task->ready_at <= cpu->time &&
		    (!best || task->ready_at < best->ready_at))
			best = task;
	}
	if (best)
		return best;
	return core->task->sleeping || core->task->dead ? core->idle : core->task;
}

/* Each accident happens once, on a CPU of its own, a third of the way through. */
static bool plant(struct cpu *cpu, uint64_t trait, uint32_t victim, const char *kind)
{
	struct computer *computer = cpu->computer;

	if (!has(computer, trait & ~computer->planted) || in_guest(cpu) ||
	    cpu->number != victim % computer->settings.cpus ||
	    computer->branches < computer->settings.branches / 3)
		return false;
	computer->planted |= trait;
	note(cpu, kind, current_ip(cpu), 0);
	return true;
}

static enum switch_style choose_style(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;

	if (in_guest(cpu) || has(computer, TRAIT(TRACEPOINT)))
		return SWITCH_EARLY;
	if (has(computer, TRAIT(WORKLOAD) | TRAIT(PER_THREAD) | TRAIT(TRACE_STOP)))
		return SWITCH_GAP;
	return draw_below(&computer->random, SWITCH_STYLES);
}

static void pick(struct cpu *cpu)
{
	struct core *core = cpu->core;

	core->reschedule = false;
	core->previous = core->task;
	core->next = choose_task(cpu);
	if (core->next == core->task) {
		core->next = NULL;
		return;
	}
	core->next->running = true;
	core->style = choose_style(cpu);
	core->drop_out = plant(cpu, TRAIT(LOST_OUT), 1, "+fault:lost-out");
	core->in_written = !core->drop_out && plant(cpu, TRAIT(EARLY_IN), 2, "+fault:early-in");
	if (core->drop_out || core->in_written)
		core->style = SWITCH_EARLY;
}

static void switch_out_if(struct cpu *cpu, enum switch_style style)
{
	if (cpu->core->style == style && !cpu->core->drop_out)
		record_switch(cpu, cpu->core, true);
}

static void begin_switch(struct cpu *cpu)
{
	struct core *core = cpu->core;

	switch_out_if(cpu, SWITCH_EARLY);
	switch_out_if(cpu, SWITCH_GAP);
	if (core->in_written) {
		cpu->time += 10;
		record_switch(cpu, core, false);
	}
	if (core->style == SWITCH_GAP && one_in(&cpu->computer->random, 2))
		trace_disable(cpu);
	if (core->style != SWITCH_GAP && plant(cpu, TRAIT(SWITCH_OVERFLOW), 0, "+fault:overflow"))
		trace_overflow_begin(cpu);
}

/* A gap that only begins here leaves a decoder expecting a jump that it will never see. */
static void switch_memory(struct cpu *cpu)
{
	if (cpu->core->style == SWITCH_GAP)
		trace_disable(cpu);
	trace_page_table(cpu, cpu->core->next->process->page_table);
}

static void switch_stack(struct cpu *cpu)
{
	struct core *core = cpu->core;

	core->next->at = core->previous->at;
	core->task = core->next;
	core->task->sleeping = false;
}

static void finish_switch(struct cpu *cpu)
{
	struct core *core = cpu->core;
	struct task *previous = core->previous;

	previous->running = false;
	previous->ready_at = cpu->time + MIGRATION_TICKS;
	if (previous->sleeping)
		previous->ready_at +=
			draw_below(&cpu->computer->random, 2 * cpu->computer->settings.slice);
	trace_overflow_end(cpu);
	if (!in_guest(cpu) && !cpu->enabled && core->task->process->traced)
		trace_enable(cpu);
	if (!core->in_written)
		record_switch(cpu, core, false);
	core->next = NULL;
}

static void fork_process(struct cpu *cpu)
{
	struct os *os = cpu->core->os;
	const struct task *parent = cpu->core->task;
	struct process *process = add_process(cpu->computer, os, NULL);
	struct place start = { &process->maps[MAP_PROGRAM], parent->stack[0].place.op };
	struct task *child;

	memcpy(process->maps, parent->process->maps, sizeof(process->maps));
	process->parent = parent->process->pid;
	process->page_table = parent->process->page_table + (uint64_t)os->task_count * PAGE;
	child = add_task(cpu->computer, os, process, start);
	child->is_child = true;
	child->ready_at = cpu->time + MIGRATION_TICKS;
	os->children++;
	os->forks++;
	record_fork(cpu, child);
}

static void exec_tool(struct cpu *cpu)
{
	struct task *task = cpu->core->task;

	load_program(cpu->computer, cpu->core->os, task->process, cpu->core->os->tool);
	task->stack[0].place = entry_of(&task->process->maps[MAP_PROGRAM], ENTRY_MAIN);
	strcpy(task->comm, "tool");
	record_exec(cpu);
}

void run_hook(struct cpu *cpu, enum hook hook)
{
	struct core *core = cpu->core;

	switch (hook) {
	case HOOK_PICK:
		pick(cpu);
		break;
	case HOOK_EARLY_OUT:
		begin_switch(cpu);
		break;
	case HOOK_SWITCH_MEMORY:
		switch_memory(cpu);
		break;
	case HOOK_EXACT_OUT:
		switch_out_if(cpu, SWITCH_EXACT);
		break;
	case HOOK_SWITCH_STACK:
		switch_stack(cpu);
		break;
	case HOOK_LATE_OUT:
		switch_out_if(cpu, SWITCH_LATE);
		break;
	case HOOK_SWITCH_IN:
		finish_switch(cpu);
		break;
	case HOOK_SLEEP:
		core->task->sleeping = true;
		break;
	case HOOK_FORK:
		fork_process(cpu);
		break;
	case HOOK_EXEC:
		exec_tool(cpu);
		break;
	case HOOK_EXIT:
		core->task->dead = true;
		core->os->children--;
		record_exit(cpu, core->task);
		break;
	case HOOK_LOAD_VMCS:
		trace_vmcs(cpu);
		break;
	case HOOK_SAMPLE:
		record_sample(cpu);
		break;
	}
}
