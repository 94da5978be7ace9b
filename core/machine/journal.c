#include "machine/journal.h"

#include "machine/machine.h"

#include <private/machines.h>
#include <stdlib.h>

void journal_free(struct journal *journal)
{
	free(journal->entries);
	auxflow_table_free(&journal->spaces, NULL);
}

struct journal_entry *journal_append(struct journal *journal)
{
	if (auxflow_grow(&journal->entries, &journal->capacity, journal->count + 1,
			 sizeof(*journal->entries)))
		return NULL;
	journal->entries[journal->count] = (struct journal_entry){ 0 };
	return &journal->entries[journal->count++];
}

void journal_note(struct auxflow_machine *machine, enum journal_kind kind, int32_t pid, int32_t tid)
{
	struct journal *journal = machine->machines->journal;

	if (!journal || journal->is_replaying || (journal->is_in_record && kind < JOURNAL_SPACE))
		return;

	struct journal_entry *entry =
		images_check_alloc(machine->machines->store, journal_append(journal));

	if (entry)
		*entry = (struct journal_entry){ journal->records, kind, machine->pid, pid, tid };
}

void journal_note_space(struct auxflow_machine *machine, const struct auxflow_space *space,
			int32_t tid)
{
	struct journal *journal = machine->machines->journal;

	if (journal && space &&
	    machines_put(machine->machines, &journal->spaces, space->id, (void *)space))
		journal_note(machine, space->kernel ? JOURNAL_KERNEL : JOURNAL_SPACE, -1, tid);
}

static void follow(struct auxflow_machine *machine, const struct journal_entry *entry)
{
	switch (entry->kind) {
	case JOURNAL_THREAD:
		machine_thread(machine, entry->pid, entry->tid);
		break;
	case JOURNAL_IDLE_NAME:
		machine_name_thread(machine, 0, 0, "swapper");
		break;
	case JOURNAL_MIRROR:
		machine_mirror_hypervisor(machine, entry->pid);
		break;
	case JOURNAL_SPACE:
		auxflow_machine_find_task(machine, entry->tid);
		break;
	default:
		auxflow_machine_kernel(machine);
	}
}

static void catch_up(struct auxflow_machines *machines)
{
	struct journal *journal = machines->journal;

	while (journal->is_replaying && journal->replayed < journal->count &&
	       journal->entries[journal->replayed].records <= journal->records) {
		const struct journal_entry *entry = &journal->entries[journal->replayed++];
		struct auxflow_machine *machine = machines_require(machines, entry->machine);

		if (machine)
			follow(machine, entry);
	}
}

void journal_begin_record(struct auxflow_machines *machines)
{
	if (!machines->journal)
		return;
	catch_up(machines);
	machines->journal->records++;
	machines->journal->is_in_record = true;
}

void journal_end_record(struct auxflow_machines *machines)
{
	if (machines->journal)
		machines->journal->is_in_record = false;
}

void journal_end_replay(struct auxflow_machines *machines)
{
	if (!machines->journal)
		return;
	catch_up(machines);
	machines->journal->is_replaying = false;
}
