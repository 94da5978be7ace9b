/* Runs a scenario: the CPU that is furthest behind goes next, for a few instructions. */
#include "recorder/must.h"
#include "world.h"
#include <inttypes.h>
#include <stdlib.h>

#define SAMPLED (TRAIT(CYCLES) | TRAIT(COUNTERS) | TRAIT(COUNTERS_LOST) | TRAIT(AUX_SAMPLE))

void note_branch(struct cpu *cpu, const struct core *core, const char *kind, uint64_t from,
		 uint64_t to)
{
	struct world *world = cpu->world;
	int32_t machine_pid = core->os->machine_pid;
	bool per_thread = has(world, TRAIT(PER_THREAD));
	const struct task *task = per_thread ? cpu->host->task : core->task;

	world->branches += kind[0] != '+';
	if (!world->truth)
		return;
	fprintf(world->truth, "%d %" PRIu64 " %d %d %d %d %s %" PRIx64 " %" PRIx64 "\n",
		per_thread ? -1 : (int)cpu->number, tracer_nanoseconds(cpu->time),
		task->process->pid, task->tid, machine_pid, machine_pid ? (int)core->number : -1,
		kind, from, to);
}

void note(struct cpu *cpu, const char *kind, uint64_t first, uint64_t second)
{
	note_branch(cpu, cpu->core, kind, first, second);
}

static uint32_t choose(struct world *world, uint32_t given, uint32_t usual, uint32_t least,
		       uint32_t most)
{
	if (given)
		return given;
	return world->settings.vary ? least + draw_below(&world->random, most - least + 1) : usual;
}

static void fill_in_settings(struct world *world)
{
	struct scenario *settings = &world->settings;

	world->random = auxflow_hash_bytes(settings->seed, settings->name, strlen(settings->name));
	settings->cpus = choose(world, settings->cpus, 2, 1, 5);
	settings->functions = choose(world, settings->functions, 12, 4, 40);
	settings->psb_period = choose(world, settings->psb_period, 512, 128, 2048);
	settings->slice = choose(world, settings->slice, 12000, 4000, 40000);
	if (!settings->branches)
		settings->branches = 6000;
	if (settings->cpus > MOST_CPUS || settings->guests > MOST_GUESTS)
		errx(EXIT_FAILURE, "a scenario has at most %d CPUs and %d guests", MOST_CPUS,
		     MOST_GUESTS);
}

static bool sample_is_due(struct cpu *cpu)
{
	struct world *world = cpu->world;

	if (!has(world, SAMPLED) || in_guest(cpu) || cpu->time < cpu->next_sample ||
	    cpu->sampled_ip || !cpu->tracing)
		return false;
	cpu->next_sample = cpu->time + 1000 + draw_below(&world->random, 4000);
	return true;
}

/* Takes at most one of the things that can come between two instructions. */
static void take_event(struct cpu *cpu)
{
	struct world *world = cpu->world;
	struct core *core = cpu->core;
	uint32_t rarity = 20 + world->settings.slice / 200;

	if (in_guest(cpu) && (cpu->wants_exit || cpu->time >= cpu->host->next_timer ||
			      one_in(&world->random, 4 * rarity))) {
		leave_guest(cpu);
	} else if (!core->os->kernel.image) {
		return;
	} else if (core->iflag && cpu->time >= core->next_timer) {
		core->next_timer = cpu->time + world->settings.slice;
		core->reschedule = true;
		interrupt(cpu, ENTRY_TIMER);
	} else if (sample_is_due(cpu)) {
		abort_transaction(cpu);
		cpu->sampled_ip = current_ip(cpu);
		interrupt(cpu, ENTRY_NMI);
	} else if (!in_kernel(current_ip(cpu)) && one_in(&world->random, 2 * rarity)) {
		interrupt(cpu, ENTRY_PAGE_FAULT);
	} else if (core->task->fallback.mapping && one_in(&world->random, 8)) {
		abort_transaction(cpu);
	}
}

/* An emulated PTWRITE runs undisturbed, as perf can read one only if it is in one piece. */
static void run_burst(struct cpu *cpu)
{
	uint64_t until = cpu->time + 1 + draw_below(&cpu->world->random, 64);

	while (cpu->time < until || cpu->core->task->bits_left)
		execute(cpu);
	if (has(cpu->world, TRAIT(TEXT_POKE)))
		poke_if_due(cpu);
	trace_between_instructions(cpu);
	take_event(cpu);
}

static struct cpu *furthest_behind(struct world *world)
{
	struct cpu *last = world->cpus;

	for (uint32_t i = 1; i < world->settings.cpus; i++) {
		if (world->cpus[i].time < last->time)
			last = &world->cpus[i];
	}
	return last;
}

static void run(struct world *world)
{
	uint64_t round_ticks = 24000 + 2 * (uint64_t)world->settings.slice;
	uint64_t next_round = world->start + round_ticks;
	/* A narrow filter may let almost nothing through. */
	uint64_t end = world->start + 4000 * (uint64_t)world->settings.branches;

	while (world->branches < world->settings.branches && next_round < end + round_ticks) {
		struct cpu *cpu = furthest_behind(world);

		if (cpu->time >= next_round) {
			output_round(world, false);
			next_round += round_ticks;
		}
		run_burst(cpu);
	}
}

static void record_world(struct world *world)
{
	struct cpu *end = world->cpus + world->settings.cpus;
	struct tracer_options options = trace_options(world);

	output_open(world);
	for (struct cpu *cpu = world->cpus; cpu < end; cpu++) {
		tracer_init(&cpu->tracer, &options, cpu->time);
		if (cpu->core->task->process->traced)
			trace_enable(cpu);
	}
	run(world);
	for (struct cpu *cpu = world->cpus; cpu < end; cpu++) {
		/* A decoder would wait for the record of a switch that was left half done. */
		while (cpu->host->next)
			execute(cpu);
		trace_disable(cpu);
	}
	output_round(world, true);
	output_close(world);
	for (struct cpu *cpu = world->cpus; cpu < end; cpu++)
		tracer_free(&cpu->tracer);
}

void scenario_write(const struct scenario *scenario, const char *folder)
{
	struct world *world = must_have(calloc(1, sizeof(*world)));

	world->settings = *scenario;
	world->folder = folder;
	fill_in_settings(world);
	boot(world);
	write_folder(world);
	if (!has(world, TRAIT(NO_TRUTH))) {
		world->truth = create_file(path_in_folder(world, "truth.txt"));
		fputs("# cpu time_ns pid tid machine_pid vcpu kind from to\n", world->truth);
	}
	record_world(world);
	if (world->truth)
		close_file(world->truth);
	for (uint32_t i = 0; i < world->image_count; i++)
		image_free(world->images[i]);
	auxflow_arena_free(&world->arena);
	free(world);
}
