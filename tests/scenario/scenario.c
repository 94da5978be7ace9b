/* Runs a scenario: the CPU that is furthest behind goes next, for a few instructions. */
#include "computer.h"
#include "recorder/must.h"
#include <inttypes.h>
#include <stdlib.h>

#define SAMPLED (TRAIT(CYCLES) | TRAIT(COUNTERS) | TRAIT(COUNTERS_LOST) | TRAIT(AUX_SAMPLE))

void note_branch(struct cpu *cpu, const struct core *core, const char *kind, uint64_t from,
		 uint64_t to)
{
	struct computer *computer = cpu->computer;
	int32_t machine_pid = core->os->machine_pid;
	bool per_thread = has(computer, TRAIT(PER_THREAD));
	const struct task *task = per_thread ? cpu->host->task : core->task;

	computer->branches += kind[0] != '+';
	if (!computer->truth)
		return;
	fprintf(computer->truth, "%d %" PRIu64 " %d %d %d %d %s %" PRIx64 " %" PRIx64 "\n",
		per_thread ? -1 : (int)cpu->number, tracer_nanoseconds(cpu->time),
		task->process->pid, task->tid, machine_pid, machine_pid ? (int)core->number : -1,
		kind, from, to);
}

void note(struct cpu *cpu, const char *kind, uint64_t first, uint64_t second)
{
	note_branch(cpu, cpu->core, kind, first, second);
}

static uint32_t choose(struct computer *computer, uint32_t given, uint32_t usual, uint32_t least,
		       uint32_t most)
{
	if (given)
		return given;
	return computer->settings.vary ? least + draw_below(&computer->random, most - least + 1)
				       : usual;
}

static void fill_in_settings(struct computer *computer)
{
	struct scenario *settings = &computer->settings;

	computer->random =
		auxflow_hash_bytes(settings->seed, settings->name, strlen(settings->name));
	settings->cpus = choose(computer, settings->cpus, 2, 1, 5);
	settings->functions = choose(computer, settings->functions, 12, 4, 40);
	settings->psb_period = choose(computer, settings->psb_period, 512, 128, 2048);
	settings->slice = choose(computer, settings->slice, 12000, 4000, 40000);
	if (!settings->branches)
		settings->branches = 6000;
	if (settings->cpus > MOST_CPUS || settings->guests > MOST_GUESTS)
		errx(EXIT_FAILURE, "a scenario has at most %d CPUs and %d guests", MOST_CPUS,
		     MOST_GUESTS);
}

static bool sample_is_due(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;

	if (!has(computer, SAMPLED) || in_guest(cpu) || cpu->time < cpu->next_sample ||
	    cpu->sampled_ip || !cpu->tracing)
		return false;
	cpu->next_sample = cpu->time + 1000 + draw_below(&computer->random, 4000);
	return true;
}

/* Takes at most one of the things that can come between two instructions. */
static void take_event(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct core *core = cpu->core;
	uint32_t rarity = 20 + computer->settings.slice / 200;

	if (in_guest(cpu) && (cpu->wants_exit || cpu->time >= cpu->host->next_timer ||
			      one_in(&computer->random, 4 * rarity))) {
		leave_guest(cpu);
	} else if (!core->os->kernel.image) {
		return;
	} else if (core->iflag && cpu->time >= core->next_timer) {
		core->next_timer = cpu->time + computer->settings.slice;
		core->reschedule = true;
		interrupt(cpu, ENTRY_TIMER);
	} else if (sample_is_due(cpu)) {
		abort_transaction(cpu);
		cpu->sampled_ip = current_ip(cpu);
		interrupt(cpu, ENTRY_NMI);
	} else if (!in_kernel(current_ip(cpu)) && one_in(&computer->random, 2 * rarity)) {
		interrupt(cpu, ENTRY_PAGE_FAULT);
	} else if (core->task->fallback.mapping && one_in(&computer->random, 8)) {
		abort_transaction(cpu);
	}
}

/* An emulated PTWRITE runs undisturbed, as perf can read one only if nothing comes between its
 * bits. */
static void run_burst(struct cpu *cpu)
{
	uint64_t until = cpu->time + 1 + draw_below(&cpu->computer->random, 64);

	while (cpu->time < until || cpu->core->task->bits_left)
		execute(cpu);
	if (has(cpu->computer, TRAIT(TEXT_POKE)))
		poke_if_due(cpu);
	trace_between_instructions(cpu);
	take_event(cpu);
}

static struct cpu *furthest_behind(struct computer *computer)
{
	struct cpu *last = computer->cpus;

	for (uint32_t i = 1; i < computer->settings.cpus; i++) {
		if (computer->cpus[i].time < last->time)
			last = &computer->cpus[i];
	}
	return last;
}

static void run(struct computer *computer)
{
	uint64_t round_ticks = 24000 + 2 * (uint64_t)computer->settings.slice;
	uint64_t next_round = computer->start + round_ticks;
	/* A narrow filter may let almost nothing through. */
	uint64_t end = computer->start + 4000 * (uint64_t)computer->settings.branches;

	while (computer->branches < computer->settings.branches && next_round < end + round_ticks) {
		struct cpu *cpu = furthest_behind(computer);

		if (cpu->time >= next_round) {
			output_round(computer, false);
			next_round += round_ticks;
		}
		run_burst(cpu);
	}
}

static void record_computer(struct computer *computer)
{
	struct cpu *end = computer->cpus + computer->settings.cpus;
	struct tracer_options options = trace_options(computer);

	output_open(computer);
	for (struct cpu *cpu = computer->cpus; cpu < end; cpu++) {
		tracer_init(&cpu->tracer, &options, cpu->time);
		if (cpu->core->task->process->traced)
			trace_enable(cpu);
	}
	run(computer);
	for (struct cpu *cpu = computer->cpus; cpu < end; cpu++) {
		/* A decoder would wait for the record of a switch that was left half done. */
		while (cpu->host->next)
			execute(cpu);
		trace_disable(cpu);
	}
	output_round(computer, true);
	output_close(computer);
	for (struct cpu *cpu = computer->cpus; cpu < end; cpu++)
		tracer_free(&cpu->tracer);
}

void scenario_write(const struct scenario *scenario, const char *folder)
{
	struct computer *computer = must_have(calloc(1, sizeof(*computer)));

	computer->settings = *scenario;
	computer->folder = folder;
	fill_in_settings(computer);
	boot(computer);
	write_folder(computer);
	if (!has(computer, TRAIT(NO_TRUTH))) {
		computer->truth = create_file(path_in_folder(computer, "truth.txt"));
		fputs("# cpu time_ns pid tid machine_pid vcpu kind from to\n", computer->truth);
	}
	record_computer(computer);
	if (computer->truth)
		close_file(computer->truth);
	for (uint32_t i = 0; i < computer->image_count; i++)
		image_free(computer->images[i]);
	auxflow_arena_free(&computer->arena);
	free(computer);
}
