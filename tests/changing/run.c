/* Runs the code that is mapped, choosing at random where a branch may go, and traces it. */
#include "changing/machine.h"

enum {
	GAP_TICKS = 2000, /* around the changes between two rounds, when no CPU is traced */
	MOST_UNTRACED = 100,
	INTERRUPT_PERIOD = 2000, /* slots */
	RACE_PERIOD = 4,	 /* one change in this many is followed by a switch */
};

uint8_t *layout_slot(const struct computer *computer, const struct layout *layout, uint64_t address)
{
	uint64_t offset = address - layout->base, place = offset / FUNCTION_SIZE;

	return place < computer->place_count && layout->places[place]
		       ? layout->places[place] + offset % FUNCTION_SIZE
		       : NULL;
}

/* The same @choice gives the same function of the same file in every process. */
static uint64_t choose_function(const struct computer *computer, const struct layout *layout,
				uint64_t choice)
{
	uint32_t place = (choice >> 8) % computer->settings.functions;

	place += choice & 8 ? layout->program : layout->library;
	if (choice % 8 == 0)
		place = layout->changed;
	return place_address(layout, layout->places[place] ? place : layout->program);
}

static uint64_t draw_entry(struct computer *computer, const struct layout *layout)
{
	return choose_function(computer, layout, draw(&computer->random));
}

static void make_change(struct computer *computer, struct layout *process)
{
	const struct changing_settings *settings = &computer->settings;
	uint64_t *random = &computer->random;
	enum change change;

	do
		change = draw_below(random, CHANGE_COUNT);
	while (!(settings->changes & 1U << change));
	if (change == CHANGE_POKE || change == CHANGE_KSYMBOL ||
	    (change == CHANGE_LOOP && settings->kernel && !one_in(random, 3)))
		kernel_change(computer, change);
	else
		process_change(computer, process, change);
	computer->next_change += 1 + draw_below(random, 2 * settings->period);
}

static bool change_is_due(const struct computer *computer)
{
	return computer->settings.changes && computer->branches >= computer->next_change;
}

static void switch_to(struct computer *computer, struct processor *cpu, struct layout *process)
{
	struct datafile_stamp stamp = stamp_now(computer, cpu->pid, PERF_RECORD_MISC_SWITCH_OUT);

	stamp.cpu = cpu->number;
	datafile_switch(&computer->file, &stamp, process->pid, process->pid);
	stamp.misc = 0;
	stamp.pid = stamp.tid = process->pid;
	datafile_switch(&computer->file, &stamp, cpu->pid, cpu->pid);
	if (cpu->layout == cpu->process)
		cpu->layout = process;
	cpu->process = process;
	cpu->pid = process->pid;
}

/* Each CPU has its own share of the processes. */
static struct layout *draw_process(struct computer *computer, const struct processor *cpu)
{
	uint32_t cpus = computer->settings.cpus, share = computer->settings.processes / cpus;

	return &computer->processes[draw_below(&computer->random, share) * cpus + cpu->number];
}

/* The records get a time between two packets, with nothing in the trace to mark it. */
static void race(struct computer *computer, struct processor *cpu)
{
	computer->tsc = tracer_tsc(&cpu->tracer);
	make_change(computer, cpu->process);
	if (cpu->pid != cpu->process->pid)
		switch_to(computer, cpu, cpu->process);
	else if (one_in(&computer->random, RACE_PERIOD))
		switch_to(computer, cpu, draw_process(computer, cpu));
	tracer_run(&cpu->tracer, 10);
	if (one_in(&computer->random, 2))
		tracer_timestamp(&cpu->tracer);
}

/* The kernel will resume after this slot. If it is not traced, any function comes next. */
static void enter_kernel(struct computer *computer, struct processor *cpu, bool is_interrupt)
{
	uint64_t from = cpu->ip;

	if (cpu->layout == cpu->process) {
		cpu->user_ip = from + SLOT_SIZE;
		cpu->user_depth = cpu->depth;
		cpu->layout = computer->settings.kernel ? &computer->kernel : cpu->process;
	}
	cpu->ip = draw_entry(computer, cpu->layout);
	if (is_interrupt)
		tracer_interrupt(&cpu->tracer, from, computer->settings.kernel ? cpu->ip : 0);
	else if (computer->settings.kernel)
		tracer_far(&cpu->tracer, cpu->ip);
	else
		tracer_disable(&cpu->tracer, 0);
	if (!computer->settings.kernel)
		tracer_enable(&cpu->tracer, cpu->ip);
	computer->branches++;
	cpu->untraced = 0;
}

static uint64_t mapped_or_drawn(struct computer *computer, const struct processor *cpu,
				uint64_t address)
{
	return layout_slot(computer, cpu->layout, address) ? address
							   : draw_entry(computer, cpu->layout);
}

static uint64_t run_indirect(struct computer *computer, struct processor *cpu, enum slot_kind kind,
			     uint64_t site)
{
	uint64_t target = 0;

	if (kind == SLOT_IRET && cpu->layout == &computer->kernel) {
		cpu->layout = cpu->process;
		cpu->depth = cpu->user_depth;
		cpu->user_depth = 0;
		target = cpu->user_ip;
	} else if (kind == SLOT_RETURN && cpu->depth > cpu->user_depth) {
		target = cpu->returns[--cpu->depth];
	} else if (kind == SLOT_INDIRECT_JUMP || kind == SLOT_INDIRECT_CALL) {
		target = choose_function(computer, cpu->layout,
					 auxflow_hash(site, draw_below(&computer->random, 3)));
	}
	target = mapped_or_drawn(computer, cpu, target);
	if (kind == SLOT_RETURN)
		tracer_return(&cpu->tracer, target);
	else if (kind == SLOT_IRET)
		tracer_far(&cpu->tracer, target);
	else
		tracer_indirect(&cpu->tracer, target);
	return target;
}

static void push(struct processor *cpu, uint64_t address)
{
	tracer_call(&cpu->tracer, address);
	if (cpu->depth < MOST_CALLS)
		cpu->returns[cpu->depth++] = address;
}

static void run_branch(struct computer *computer, struct processor *cpu, struct slot slot,
		       uint64_t site)
{
	uint64_t next = cpu->ip + SLOT_SIZE, target = next + slot.displacement;
	bool taken = slot.kind != SLOT_NOP;

	if (slot.kind == SLOT_CONDITIONAL) {
		taken = one_in(&computer->random, 6) != (site >> 32 & 1);
		tracer_conditional(&cpu->tracer, taken);
	}
	if (slot.kind == SLOT_INDIRECT_CALL || (slot.kind == SLOT_CALL && slot.displacement))
		push(cpu, next);
	if (slot.kind >= SLOT_RETURN)
		target = run_indirect(computer, cpu, slot.kind, site);
	cpu->untraced =
		slot.kind == SLOT_CONDITIONAL || slot.kind >= SLOT_RETURN ? 0 : cpu->untraced + 1;
	computer->branches += taken;
	cpu->ip = taken ? target : next;
}

/* A decoder that is in the loop can never reach a packet of this kind. */
static void leave_loop(struct computer *computer, struct processor *cpu)
{
	if (one_in(&computer->random, 2))
		tracer_conditional(&cpu->tracer, true);
	else
		tracer_far(&cpu->tracer, cpu->ip);
	cpu->layout->changed = cpu->layout->program;
	enter_kernel(computer, cpu, true);
	tracer_psb(&cpu->tracer, cpu->ip);
}

/* An interrupt gets the CPU away from code that would lead to where nothing is mapped. */
static void run_slot(struct computer *computer, struct processor *cpu)
{
	const uint8_t *bytes = layout_slot(computer, cpu->layout, cpu->ip);
	struct slot slot = bytes ? slot_read(bytes) : (struct slot){ .kind = SLOT_NOP };
	uint64_t content[2] = { 0 };

	if (bytes)
		memcpy(content, bytes, sizeof(content));
	tracer_run(&cpu->tracer, 1 + draw_below(&computer->random, 4));
	if (tracer_psb_due(&cpu->tracer))
		tracer_psb(&cpu->tracer, cpu->ip);
	if (cpu->untraced > MOST_UNTRACED) {
		leave_loop(computer, cpu);
	} else if (!bytes || one_in(&computer->random, INTERRUPT_PERIOD) ||
		   (slot.kind <= SLOT_CALL &&
		    !layout_slot(computer, cpu->layout, cpu->ip + SLOT_SIZE + slot.displacement))) {
		enter_kernel(computer, cpu, true);
	} else if (slot.kind == SLOT_SYSCALL) {
		enter_kernel(computer, cpu, false);
	} else {
		run_branch(computer, cpu, slot,
			   auxflow_hash(content[0] + cpu->ip % FUNCTION_SIZE, content[1]));
	}
}

static void begin_slice(struct computer *computer, struct processor *cpu, uint64_t start)
{
	bool in_guest = computer->settings.guest && one_in(&computer->random, 3);

	computer->tsc = start;
	switch_to(computer, cpu, draw_process(computer, cpu));
	cpu->layout = in_guest ? &computer->guest : cpu->process;
	cpu->ip = draw_entry(computer, cpu->layout);
	cpu->depth = cpu->user_depth = cpu->untraced = 0;
	tracer_sleep_until(&cpu->tracer, start + GAP_TICKS);
	tracer_timestamp(&cpu->tracer);
	cpu->tracer.context.non_root = in_guest;
	cpu->tracer.context.cr3 = (uint64_t)cpu->pid * PAGE;
	if (computer->settings.kernel)
		tracer_pip(&cpu->tracer);
	tracer_enable(&cpu->tracer, cpu->ip);
}

void run_round(struct computer *computer)
{
	const struct changing_settings *settings = &computer->settings;
	uint64_t start = computer->tsc + GAP_TICKS, end = start;

	for (uint32_t i = 0; i < settings->cpus; i++) {
		struct processor *cpu = &computer->processors[i];
		uint64_t last =
			computer->branches + 1 + draw_below(&computer->random, 2 * settings->slice);

		begin_slice(computer, cpu, start);
		while (computer->branches < last) {
			run_slot(computer, cpu);
			if (settings->races && change_is_due(computer))
				race(computer, cpu);
		}
		tracer_interrupt(&cpu->tracer, cpu->ip, 0);
		end = tracer_tsc(&cpu->tracer) > end ? tracer_tsc(&cpu->tracer) : end;
	}
	computer->tsc = end + GAP_TICKS;
	while (change_is_due(computer))
		make_change(
			computer,
			&computer->processes[draw_below(&computer->random, settings->processes)]);
}
