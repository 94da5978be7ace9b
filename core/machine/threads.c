/* Threads, processes, and their snapshots. */
#include "machine/journal.h"
#include "machine/machine.h"
#include "machine/machines.h"

#include <private/machines.h>
#include <stdio.h>
#include <stdlib.h>

static struct thread *existing(const struct auxflow_machine *machine, int32_t tid)
{
	return auxflow_table_get(&machine->threads, (uint32_t)tid);
}

static struct thread *add_thread(struct auxflow_machine *machine, int32_t pid, int32_t tid,
				 struct process *process)
{
	struct auxflow_machines *machines = machine->machines;
	struct thread *thread = malloc(sizeof(*thread));
	char placeholder[16];

	snprintf(placeholder, sizeof(placeholder), ":%d", tid);

	const char *comm = machines_string(machines, placeholder);

	if (!process)
		process = machines_copy(machines, &(struct process){ 0 }, sizeof(*process));
	if (!comm || !process ||
	    !machines_put(machines, &machine->threads, (uint32_t)tid, thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){
		.now = { ++machines->thread_count, pid, tid, .cpu = -1, .vcpu = -1, .comm = comm },
		.process = process,
		.first_pid = pid,
	};
	machines->version++;
	return thread;
}

/* A thread that was met without its pid learns it later, and only then joins its process. */
static struct thread *find_or_add(struct auxflow_machine *machine, int32_t pid, int32_t tid,
				  struct process *process)
{
	struct thread *thread = existing(machine, tid);

	if (!thread)
		return add_thread(machine, pid, tid, process);
	if (thread->now.pid == -1 && pid != -1) {
		thread->now.pid = pid;
		if (process)
			thread->process = process;
		machine->machines->version++;
	}
	return thread;
}

struct thread *machine_thread(struct auxflow_machine *machine, int32_t pid, int32_t tid)
{
	struct thread *thread = existing(machine, tid);

	if (thread && thread->now.pid != -1)
		return thread;
	if (!thread || pid != -1)
		journal_note(machine, JOURNAL_THREAD, pid, tid);
	if (pid == tid || pid == -1)
		return find_or_add(machine, pid, tid, NULL);

	struct thread *leader = find_or_add(machine, pid, pid, NULL);

	return leader ? find_or_add(machine, pid, tid, leader->process) : NULL;
}

static void forget(struct auxflow_machine *machine, int32_t tid)
{
	free(auxflow_table_remove(&machine->threads, (uint32_t)tid));
	machine->machines->version++;
}

void machine_name_thread(struct auxflow_machine *machine, int32_t pid, int32_t tid,
			 const char *comm)
{
	struct thread *thread = machine_thread(machine, pid, tid);

	if (!thread)
		return;
	thread->has_comm = true;
	if (strcmp(thread->now.comm, comm) != 0 &&
	    (comm = machines_string(machine->machines, comm))) {
		thread->now.comm = comm;
		machine->machines->version++;
	}
}

void machine_name_guest_thread(struct auxflow_machine *machine, int32_t tid)
{
	char comm[32];

	snprintf(comm, sizeof(comm), "[guest/%d]", tid);
	machine_name_thread(machine, -1, tid, comm);
}

static void inherit_maps(struct auxflow_machines *machines, struct process *child,
			 const struct process *source)
{
	const struct range *range;

	if (child == source || !source->maps.root)
		return;
	machines->version++;
	if (!child->maps.root) {
		ranges_freeze(&machines->editor);
		*child = *source;
		child->lineage = 0;
		return;
	}
	for (uint64_t at = 0; (range = ranges_from(&source->maps, at)); at = range->map.end)
		ranges_put(&machines->editor, &child->maps, range);
	child->space = NULL;
	child->lineage = 0;
}

/* @child and @parent are each a pid and a tid. */
void machine_fork(struct auxflow_machine *machine, const int32_t child[2], const int32_t parent[2],
		  bool inherits_maps)
{
	struct thread *thread = machine_thread(machine, parent[0], parent[1]);

	/* The tid was reused, and the EXIT record of its last owner is lost. */
	if (thread && thread->now.pid != parent[0]) {
		forget(machine, parent[1]);
		thread = machine_thread(machine, parent[0], parent[1]);
	}
	if (!thread)
		return;

	struct thread ancestor = *thread;

	forget(machine, child[1]);
	thread = machine_thread(machine, child[0], child[1]);
	if (!thread)
		return;
	if (ancestor.has_comm) {
		thread->now.comm = ancestor.now.comm;
		thread->has_comm = true;
	}
	if (child[0] == ancestor.now.pid)
		return;
	if (inherits_maps)
		inherit_maps(machine->machines, thread->process, ancestor.process);
	thread->process->ancestors_container =
		machine_container(machine, ancestor.process, ancestor.now.pid);
}

/* A thread runs on in the kernel after its EXIT record, and a trace shows that. */
void machine_exit(struct auxflow_machine *machine, int32_t tid)
{
	const struct auxflow_images *store = machine->machines->store;
	struct thread *thread = existing(machine, tid);

	if (thread)
		thread->has_exited = true;
	if (!images_have_quirk(store, AUXFLOW_IMAGE_QUIRK_KEEP_EXITED_THREADS) &&
	    !store->recording->has_aux_index)
		forget(machine, tid);
}

bool machine_has_exited(struct auxflow_machine *machine, const struct auxflow_task *task)
{
	const struct thread *thread = existing(machine, task->tid);

	return !thread || thread->has_exited || thread->now.thread != task->thread;
}

static const struct auxflow_space *snapshot_process(struct auxflow_machine *machine,
						    const struct thread *thread)
{
	struct auxflow_machines *machines = machine->machines;
	struct process *process = thread->process;

	if (!process->space) {
		if (!process->lineage)
			process->lineage = machines_new_lineage(machines);

		struct auxflow_space space = { .id = process->maps.hash | 1,
					       .lineage = process->lineage,
					       .age = ++process->age,
					       .maps = process->maps };

		ranges_freeze(&machines->editor);
		process->space = machines_copy(machines, &space, sizeof(space));
		journal_note_space(machine, process->space, thread->now.tid);
	}
	return process->space;
}

static bool is_same_task(const struct auxflow_task *a, const struct auxflow_task *b)
{
	return a && a->thread == b->thread && a->pid == b->pid && a->cpu == b->cpu &&
	       a->vcpu == b->vcpu && a->comm == b->comm && a->space == b->space;
}

static const struct auxflow_task *snapshot(struct auxflow_machine *machine, struct thread *thread)
{
	struct auxflow_machines *machines = machine->machines;

	if (!thread || !(thread->now.space = snapshot_process(machine, thread)))
		return NULL;
	if (is_same_task(thread->task, &thread->now))
		return thread->task;

	/* A thread that moves between CPUs comes back to snapshots that it had before. */
	uint64_t key = auxflow_hash(thread->now.thread, (uint32_t)thread->now.cpu);
	struct auxflow_task *task = auxflow_table_get(&machines->tasks, key);

	if (!is_same_task(task, &thread->now)) {
		task = machines_copy(machines, &thread->now, sizeof(*task));
		machines_put(machines, &machines->tasks, key, task);
	}
	thread->task = task;
	return task;
}

const struct auxflow_task *auxflow_machine_find_task(struct auxflow_machine *machine, int32_t tid)
{
	return snapshot(machine, existing(machine, tid));
}

const struct auxflow_task *auxflow_machine_next_task(struct auxflow_machine *machine,
						     size_t *cursor)
{
	while (*cursor < machine->threads.capacity) {
		struct thread *thread = machine->threads.slots[(*cursor)++].value;

		if (thread)
			return snapshot(machine, thread);
	}
	return NULL;
}

const struct auxflow_task *auxflow_machine_task(struct auxflow_machine *machine, int32_t pid,
						int32_t tid)
{
	return snapshot(machine, machine_thread(machine, pid, tid));
}

/* The maps are copied once, so the guest does not see what the hypervisor maps later. */
const struct auxflow_task *machine_mirror_hypervisor(struct auxflow_machine *guest, int32_t pid)
{
	struct thread *mirror = machine_thread(guest, -1, pid);

	if (mirror && !mirror->process->maps.root) {
		const struct thread *hypervisor = existing(guest->machines->host, pid);
		uint64_t version = guest->machines->version;

		if (!hypervisor)
			return NULL;
		machine_name_guest_thread(guest, pid);
		inherit_maps(guest->machines, mirror->process, hypervisor->process);
		if (version != guest->machines->version)
			journal_note(guest, JOURNAL_MIRROR, pid, pid);
	}
	return snapshot(guest, mirror);
}

int32_t machine_current_tid(const struct auxflow_machine *machine, int32_t cpu)
{
	return cpu >= 0 && (size_t)cpu < machine->cpu_count ? machine->current_tids[cpu] : -1;
}

int machine_set_current(struct auxflow_machine *machine, int32_t cpu, int32_t pid, int32_t tid,
			struct auxflow_error *error)
{
	size_t known = machine->cpu_count;

	if (cpu < 0 || cpu >= AUXFLOW_MAX_CPUS)
		return auxflow_fail(error, "a thread is said to run on CPU %d, outside 0 to %d",
				    cpu, AUXFLOW_MAX_CPUS - 1);
	if (auxflow_grow(&machine->current_tids, &machine->cpu_count, (size_t)cpu + 1,
			 sizeof(*machine->current_tids)))
		return auxflow_out_of_memory(error);
	while (known < machine->cpu_count)
		machine->current_tids[known++] = -1;

	struct thread *thread = machine_thread(machine, pid, tid);

	if (!thread)
		return auxflow_out_of_memory(error);
	machine->machines->version += thread->now.cpu != cpu || machine->current_tids[cpu] != tid;
	machine->current_tids[cpu] = tid;
	thread->now.cpu = cpu;
	return 0;
}
