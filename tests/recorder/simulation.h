/*
 * The recorder's second pass: replays a log on a simulated machine with Intel PT.
 * schedule.c decides who runs where, replay.c follows one thread, and output.c writes the records.
 */
#ifndef RECORDER_SIMULATION_H
#define RECORDER_SIMULATION_H

#include "recorder/datafile.h"
#include "recorder/log.h"
#include "recorder/tracer.h"
#include <stdio.h>

#define FIRST_TID 4000
#define DEEPEST_SIGNAL 16

struct settings {
	struct tracer_options tracer;
	bool per_thread, per_task_switches, frequency_changes, pipe, no_truth;
	uint64_t cpus, seed, repeat;
	uint64_t tick_cycles;		     /* between timer interrupts, on average */
	uint64_t throttled_tick;	     /* of each CPU, counted from 1; 0 for none */
	uint64_t aux_size;		     /* bytes of trace that wake perf record */
	uint64_t overflow_every, lose_every; /* blocks, on average; 0 for never */
};

struct known_mapping {
	const struct log_mapping *mapping;
	uint64_t tsc; /* of its record */
};

struct thread {
	const struct log_thread *logged;
	int32_t pid, tid, parent_pid;
	enum {
		UNBORN,
		READY,
		RUNNING,
		WAITING,
		ENDED
	} state;
	uint64_t ready_tsc;
	uint64_t cpus_seen; /* a bit for each */
	struct queue *last_queue;

	uint32_t *cursor;
	struct log_block *block;   /* the next to run, or NULL if the log has to say */
	bool only_last;		   /* all but its last instruction has run */
	struct log_block *stopped; /* before its last instruction, by a signal */
	struct log_block *under_signal[DEEPEST_SIGNAL];
	unsigned signal_depth;
	const char *entry_kind; /* how the truth names its next return from the kernel */
	uint64_t instructions;	/* since its last line of truth */
	uint32_t checked_mapping;

	struct thread *leader;	      /* the first thread of its process */
	struct auxflow_text mappings; /* of the leader: struct known_mapping */
};

/* A trace buffer, with the CPU that fills it. Per-thread recording gives each thread its own. */
struct queue {
	struct tracer tracer;
	uint32_t index;
	struct thread *thread;
	uint64_t ticks, next_tick, blocks_to_overflow, blocks_to_loss;
	uint64_t written, reported; /* bytes in AUXTRACE records and in AUX records */
	bool in_gap;
};

struct simulation {
	struct settings settings;
	struct log *log;
	struct thread *threads;
	struct queue *queues;
	size_t thread_count, queue_count;
	uint64_t random, repeats_left;
	uint64_t latest_record_tsc, round_tsc; /* the latter is the former as of the last round */
	struct datafile file;
	struct auxflow_table files_seen;
	FILE *truth;
	uint64_t instructions, branches;
};

/* Writes perf.data and truth.txt in @folder. */
void simulate(struct log *log, const struct settings *settings, const char *folder);

static inline uint64_t random_below(struct simulation *simulation, uint64_t limit)
{
	return auxflow_hash(simulation->settings.seed, ++simulation->random) % limit;
}

/* From half to one and a half times @mean; in effect never if that is 0. */
static inline uint64_t random_interval(struct simulation *simulation, uint64_t mean)
{
	return mean ? mean / 2 + 1 + random_below(simulation, mean) : UINT64_MAX / 2;
}

/* Runs the queue's thread for one block, or into the kernel. */
void replay_step(struct simulation *simulation, struct queue *queue);
/* Leaves the kernel for the block that is due. */
void replay_resume(struct simulation *simulation, struct queue *queue);
void replay_interrupt(struct simulation *simulation, struct queue *queue);
void replay_signal_return(struct thread *thread);

void output_begin(struct simulation *simulation);
/* These are about the queue's thread, which must be in the kernel. Each takes some time. */
void output_comm(struct simulation *simulation, struct queue *queue, const struct log_note *note);
void output_fork(struct simulation *simulation, struct queue *queue, const struct thread *child);
void output_exit(struct simulation *simulation, struct queue *queue);
void output_mapping(struct simulation *simulation, struct queue *queue,
		    const struct log_mapping *mapping);
void output_switch_in(struct simulation *simulation, struct queue *queue);
void output_switch_out(struct simulation *simulation, struct queue *queue);
void output_loss(struct simulation *simulation, struct queue *queue);
/* Writes the trace so far, as perf record does when it wakes. */
void output_round(struct simulation *simulation);

#endif
