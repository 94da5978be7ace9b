/*
 * The simulated kernel: which thread runs on which CPU, and what happens between its visits to user
 * space. Threads wait for their creation and for their children's end, but not for locks, so the
 * schedule depends on the seed rather than on the machine that made the log.
 */
#include "recorder/must.h"
#include "recorder/simulation.h"
#include <limits.h>

#define QUANTUM_STEPS 500 /* how far one CPU's clock may run ahead of the others */
#define SLEEP_TICKS 20000
#define LOWEST_RATIO 8
#define HIGHEST_RATIO 36

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static struct thread *find_thread(struct simulation *simulation, int32_t logged_tid)
{
	for (size_t i = 0; i < simulation->thread_count; i++) {
		if (simulation->threads[i].logged->tid == logged_tid)
			return &simulation->threads[i];
	}
	return NULL;
}

static void start_thread(struct simulation *simulation, struct thread *thread, uint64_t tsc)
{
	thread->cursor = log_entry(simulation->log, thread->logged->first_chunk);
	thread->state = READY;
	thread->ready_tsc = tsc;
	thread->entry_kind = "start";
	thread->checked_mapping = 0;
}

static void switch_out(struct simulation *simulation, struct queue *queue, int state,
		       uint64_t delay)
{
	struct thread *thread = queue->thread;

	thread->state = state;
	output_switch_out(simulation, queue);
	thread->ready_tsc = tracer_tsc(&queue->tracer) + delay;
	queue->thread = NULL;
}

static void set_timer(struct simulation *simulation, struct queue *queue)
{
	queue->next_tick = queue->tracer.clock.cycles +
			   random_interval(simulation, simulation->settings.tick_cycles);
}

static void switch_in(struct simulation *simulation, struct queue *queue, struct thread *thread)
{
	struct tracer *tracer = &queue->tracer;
	bool is_first = !queue->written && !tracer->bytes.length;

	queue->thread = thread;
	thread->state = RUNNING;
	thread->last_queue = queue;
	tracer_sleep_until(tracer, thread->ready_tsc);
	/* Linux restarts the trace with a PSB or without, depending on its version. */
	if (is_first || (tracer->options.psb_period < INT_MAX && random_below(simulation, 2)))
		tracer_psb(tracer, 0);
	else
		tracer_timestamp(tracer);
	output_switch_in(simulation, queue);
	set_timer(simulation, queue);
}

static struct queue *free_queue_for(struct simulation *simulation, const struct thread *thread)
{
	if (simulation->settings.per_thread)
		return &simulation->queues[thread - simulation->threads];
	if (thread->last_queue && !thread->last_queue->thread && random_below(simulation, 2))
		return thread->last_queue;

	size_t first = random_below(simulation, simulation->queue_count);

	for (size_t i = 0; i < simulation->queue_count; i++) {
		struct queue *queue = &simulation->queues[(first + i) % simulation->queue_count];

		if (!queue->thread)
			return queue;
	}
	return NULL;
}

static struct thread *longest_ready(struct simulation *simulation)
{
	struct thread *found = NULL;

	for (size_t i = 0; i < simulation->thread_count; i++) {
		struct thread *thread = &simulation->threads[i];

		if (thread->state == READY && (!found || thread->ready_tsc < found->ready_tsc))
			found = thread;
	}
	return found;
}

/* Fills the idle CPUs, and returns the busy one whose clock is furthest behind. */
static struct queue *dispatch(struct simulation *simulation)
{
	struct thread *thread;
	struct queue *queue, *earliest = NULL;

	while ((thread = longest_ready(simulation)) && (queue = free_queue_for(simulation, thread)))
		switch_in(simulation, queue, thread);
	for (size_t i = 0; i < simulation->queue_count; i++) {
		queue = &simulation->queues[i];
		if (queue->thread &&
		    (!earliest || tracer_tsc(&queue->tracer) < tracer_tsc(&earliest->tracer)))
			earliest = queue;
	}
	return earliest;
}

static void spawn(struct simulation *simulation, struct queue *queue, struct thread *child)
{
	const struct thread *parent = queue->thread;

	child->parent_pid = parent->pid;
	if (child->leader == child) {
		child->mappings.length = 0;
		must_append(&child->mappings, parent->leader->mappings.data,
			    parent->leader->mappings.length);
	}
	output_fork(simulation, queue, child);
	start_thread(simulation, child, tracer_tsc(&queue->tracer));
}

static bool is_alive(const struct thread *thread)
{
	return thread && thread->state != UNBORN && thread->state != ENDED;
}

/* A leader outlives its threads, and the first process outlives all others. */
static bool must_outlive_another(const struct simulation *simulation, const struct thread *thread)
{
	for (size_t i = 0; i < simulation->thread_count; i++) {
		const struct thread *other = &simulation->threads[i];

		if (other != thread && is_alive(other) &&
		    (other->leader == thread || thread == simulation->threads))
			return true;
	}
	return false;
}

static void end_thread(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;

	if (must_outlive_another(simulation, thread)) {
		switch_out(simulation, queue, WAITING, 0);
	} else if (thread == simulation->threads && --simulation->repeats_left) {
		switch_out(simulation, queue, READY, 0);
		start_thread(simulation, thread, thread->ready_tsc);
	} else {
		output_exit(simulation, queue);
		switch_out(simulation, queue, ENDED, 0);
		for (size_t i = 0; i < simulation->thread_count; i++) {
			struct thread *other = &simulation->threads[i];

			if (other->state == WAITING) {
				other->state = READY;
				other->ready_tsc = later(other->ready_tsc, thread->ready_tsc);
			}
		}
	}
}

static void follow_note(struct simulation *simulation, struct queue *queue,
			const struct log_note *note)
{
	struct thread *thread = queue->thread, *other = find_thread(simulation, note->tid);

	if (note->type == LOG_WAIT && is_alive(other)) {
		switch_out(simulation, queue, WAITING, 0);
		return;
	}
	thread->cursor++;
	switch (note->type) {
	case LOG_EXEC:
		thread->leader->mappings.length = thread->checked_mapping = 0;
		thread->entry_kind = "exec";
		output_comm(simulation, queue, note);
		break;
	case LOG_RENAME:
		output_comm(simulation, queue, note);
		break;
	case LOG_SPAWN:
		if (other)
			spawn(simulation, queue, other);
		break;
	case LOG_SLEEP:
		switch_out(simulation, queue, READY, random_interval(simulation, SLEEP_TICKS));
		break;
	case LOG_SIGNAL_RETURN:
		replay_signal_return(thread);
		break;
	}
}

static void kernel_step(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;
	const struct log_note *note = log_peek(simulation->log, &thread->cursor);

	if (thread->block || (note && note->type == LOG_BLOCK)) {
		replay_resume(simulation, queue);
		/* A tick that fell in the kernel is spent, or a slow kernel would starve the
		 * thread. */
		if (queue->tracer.clock.cycles >= queue->next_tick)
			set_timer(simulation, queue);
	} else if (note) {
		follow_note(simulation, queue, note);
	} else {
		end_thread(simulation, queue);
	}
}

static void change_frequency(struct simulation *simulation, struct queue *queue)
{
	uint64_t throttled = simulation->settings.throttled_tick;

	if (simulation->settings.frequency_changes) {
		tracer_run(&queue->tracer, random_below(simulation, 1000));
		tracer_frequency(
			&queue->tracer,
			LOWEST_RATIO + random_below(simulation, HIGHEST_RATIO - LOWEST_RATIO + 1));
	} else if (queue->ticks == throttled) {
		tracer_frequency(&queue->tracer, LOWEST_RATIO);
	} else if (throttled && queue->ticks == throttled + 1) {
		tracer_frequency(&queue->tracer, TRACER_NOMINAL_RATIO);
	}
}

static void tick(struct simulation *simulation, struct queue *queue)
{
	replay_interrupt(simulation, queue);
	queue->ticks++;
	change_frequency(simulation, queue);
	if (longest_ready(simulation) || !random_below(simulation, 3))
		switch_out(simulation, queue, READY, 0);
}

static void run_quantum(struct simulation *simulation, struct queue *queue)
{
	for (unsigned step = 0; step < QUANTUM_STEPS && queue->thread; step++) {
		if (!queue->tracer.enabled)
			kernel_step(simulation, queue);
		else if (queue->tracer.clock.cycles >= queue->next_tick)
			tick(simulation, queue);
		else
			replay_step(simulation, queue);
	}
}

/* A round promises that no later record is older than any of the round before it. */
static void run(struct simulation *simulation)
{
	struct queue *queue;

	while ((queue = dispatch(simulation))) {
		if (queue->tracer.bytes.length >= simulation->settings.aux_size &&
		    tracer_tsc(&queue->tracer) > simulation->round_tsc)
			output_round(simulation);
		run_quantum(simulation, queue);
	}
	output_round(simulation);
}

static void create_threads(struct simulation *simulation)
{
	simulation->thread_count = simulation->log->thread_count;
	simulation->threads = must_have(calloc(simulation->thread_count, sizeof(struct thread)));
	for (size_t i = 0; i < simulation->thread_count; i++) {
		simulation->threads[i].logged = &simulation->log->threads[i];
		simulation->threads[i].tid = FIRST_TID + i;
	}
	for (size_t i = 0; i < simulation->thread_count; i++) {
		struct thread *thread = &simulation->threads[i];

		thread->leader = find_thread(simulation, thread->logged->pid);
		thread->pid = thread->leader->tid;
	}
	simulation->threads->parent_pid = FIRST_TID - 1;
	start_thread(simulation, simulation->threads, TRACER_FIRST_TSC);
}

static void create_queues(struct simulation *simulation)
{
	const struct settings *settings = &simulation->settings;

	simulation->queue_count = settings->per_thread ? simulation->thread_count : settings->cpus;
	simulation->queues = must_have(calloc(simulation->queue_count, sizeof(struct queue)));
	for (size_t i = 0; i < simulation->queue_count; i++) {
		struct queue *queue = &simulation->queues[i];

		queue->index = i;
		queue->blocks_to_overflow = random_interval(simulation, settings->overflow_every);
		queue->blocks_to_loss = random_interval(simulation, settings->lose_every);
		tracer_init(&queue->tracer, &settings->tracer, TRACER_FIRST_TSC);
	}
}

static void release(struct simulation *simulation)
{
	for (size_t i = 0; i < simulation->thread_count; i++)
		auxflow_text_free(&simulation->threads[i].mappings);
	for (size_t i = 0; i < simulation->queue_count; i++)
		tracer_free(&simulation->queues[i].tracer);
	free(simulation->threads);
	free(simulation->queues);
	auxflow_table_free(&simulation->files_seen, NULL);
	datafile_free(&simulation->file);
}

void simulate(struct log *log, const struct settings *settings, const char *folder)
{
	struct simulation simulation = { .settings = *settings,
					 .log = log,
					 .repeats_left = settings->repeat };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/truth.txt", folder);
	if (!settings->no_truth && !(simulation.truth = fopen(path, "w")))
		err(EXIT_FAILURE, "%s", path);
	create_threads(&simulation);
	create_queues(&simulation);
	output_begin(&simulation);
	run(&simulation);
	if (simulation.truth && fclose(simulation.truth))
		err(EXIT_FAILURE, "%s", path);
	snprintf(path, sizeof(path), "%s/perf.data", folder);
	datafile_save(&simulation.file, path, settings->pipe ? DATAFILE_PIPE : DATAFILE_FILE);
	printf("%s: %ju branches, %ju instructions, %zu threads\n", path,
	       (uintmax_t)simulation.branches, (uintmax_t)simulation.instructions,
	       simulation.thread_count);
	release(&simulation);
}
