/*
 * Decoding changes the machines too: it meets threads and guests before their records do. A journal
 * lists those changes, and the snapshots that were taken, by their place among the records. With it
 * a run that decodes nothing arrives at the very same machines.
 */
#ifndef MACHINE_JOURNAL_H
#define MACHINE_JOURNAL_H

#include <auxflow/machine.h>
#include <auxflow/util.h>

enum journal_kind {
	JOURNAL_THREAD, /* it was created, or learnt its pid */
	JOURNAL_IDLE_NAME,
	JOURNAL_MIRROR, /* a guest got the maps of its hypervisor */
	JOURNAL_SPACE,
	JOURNAL_KERNEL,
};

struct journal_entry {
	uint64_t records; /* so many had been applied */
	uint32_t kind;
	int32_t machine, pid, tid;
};

/* All zeroes is empty. */
struct journal {
	struct journal_entry *entries;
	size_t count, capacity;
	size_t replayed;
	uint64_t records;
	bool is_replaying; /* the entries are followed, and none is added */
	bool is_in_record;
	struct auxflow_table spaces; /* all snapshots, by id */
};

void journal_free(struct journal *journal);
/* Returns a zeroed entry, or NULL if out of memory. */
struct journal_entry *journal_append(struct journal *journal);

/* The rest do nothing for machines without a journal. */
void journal_note(struct auxflow_machine *machine, enum journal_kind kind, int32_t pid,
		  int32_t tid);
/* @tid is a thread that has the new snapshot, unless that is the kernel's. */
void journal_note_space(struct auxflow_machine *machine, const struct auxflow_space *space,
			int32_t tid);

void journal_begin_record(struct auxflow_machines *machines);
void journal_end_record(struct auxflow_machines *machines);
/* Follows the entries that are due, and from then on adds new ones. */
void journal_end_replay(struct auxflow_machines *machines);

#endif
