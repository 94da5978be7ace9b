/* What the machines know that their records do not say. */
#include "archive/archive.h"
#include "machine/journal.h"
#include "machine/machine.h"

void archive_journal(struct auxflow_archive *archive, size_t first, size_t end)
{
	struct journal *journal = archive->names->machines->journal;
	bool is_reading = auxflow_archive_is_reading(archive);

	for (size_t i = first; i < end && !archive->file->failed; i++) {
		if (is_reading && !auxflow_archive_need(archive, journal_append(journal)))
			return;

		struct journal_entry *entry = &journal->entries[i];
		uint64_t before = i ? entry[-1].records : 0, records = entry->records - before;

		entry->records = before + auxflow_archive_number(archive, records);
		AUXFLOW_ARCHIVE(archive, entry->kind);
		AUXFLOW_ARCHIVE(archive, entry->machine);
		AUXFLOW_ARCHIVE(archive, entry->pid);
		AUXFLOW_ARCHIVE(archive, entry->tid);
	}
}

static void archive_thread(void *machine, struct auxflow_archive *archive,
			   struct auxflow_table_slot *slot)
{
	uint64_t tid = auxflow_archive_number(archive, slot->key);
	struct thread *thread =
		auxflow_table_get(&((struct auxflow_machine *)machine)->threads, tid);

	if (auxflow_archive_expect(archive, thread))
		AUXFLOW_ARCHIVE(archive, thread->now.cpu);
}

static void archive_machine(void *machines, struct auxflow_archive *archive,
			    struct auxflow_table_slot *slot)
{
	uint64_t pid = auxflow_archive_number(archive, slot->key);
	struct auxflow_machine *machine =
		auxflow_table_get(&((struct auxflow_machines *)machines)->by_pid, pid);

	if (!auxflow_archive_expect(archive, machine))
		return;

	size_t count = auxflow_archive_array(archive, &machine->current_tids, &machine->cpu_count,
					     machine->cpu_count, sizeof(*machine->current_tids));

	for (size_t cpu = 0; cpu < count; cpu++)
		AUXFLOW_ARCHIVE(archive, machine->current_tids[cpu]);
	for (size_t cpu = count; cpu < machine->cpu_count; cpu++)
		machine->current_tids[cpu] = -1;
	auxflow_archive_table(archive, &machine->threads, archive_thread, machine);
}

void archive_running_threads(struct auxflow_archive *archive)
{
	struct auxflow_machines *machines = archive->names->machines;

	/* Threads are numbered as they appear, and much is stored by those numbers. */
	auxflow_archive_expect(archive, auxflow_archive_number(archive, machines->thread_count) ==
						machines->thread_count);
	auxflow_archive_table(archive, &machines->by_pid, archive_machine, machines);
	AUXFLOW_ARCHIVE(archive, machines->version);
}
