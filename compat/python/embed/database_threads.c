/* The rows of machines, threads, their names, and context switches. */
#include "database.h"

#include <private/machines.h>

#define HOST_PID (-1)

/* One of the two threads of a switch, as its row refers to it. */
struct switch_side {
	int64_t thread, program;
	bool is_traced; /* known, and not the idle thread */
};

static bool any_event_marks_execs(const struct auxflow_recording *recording)
{
	for (size_t i = 0; i < recording->event_count; i++)
		if (recording->events[i]->attr->comm_exec)
			return true;
	return false;
}

static struct db_machine *machine_of(struct database *database, struct auxflow_machine *machine)
{
	int32_t pid = auxflow_machine_pid(machine);
	struct db_machine *entry =
		database_entry(database, &database->machines, (uint32_t)pid, sizeof(*entry));

	if (entry && !entry->machine) {
		entry->machine = machine;
		entry->marks_execs =
			pid == HOST_PID &&
			any_event_marks_execs(database->script->host->source->recording);
	}
	return entry;
}

static struct db_machine *written_machine(struct database *database,
					  struct auxflow_machine *machine)
{
	struct script *script = database->script;
	const char *mount = script->host->options->common->images.guest_mount;
	struct db_machine *entry = machine_of(database, machine);
	int32_t pid = auxflow_machine_pid(machine);

	if (!entry || entry->id)
		return entry;
	entry->id = new_id(database, TABLE_MACHINE);
	if (mount && pid > 0 && database->handlers[TABLE_MACHINE])
		auxflow_text_printf(&script->scratch, "%s/%d", mount, pid);
	PUT_ROW(database, TABLE_MACHINE, "(LiN)", entry->id, pid, scratch_object(script));
	return entry;
}

/* What a name that replaces @earlier without an exec has as its program. */
static struct db_comm *program_before(struct db_comm *earlier)
{
	/* A first name with no time was inherited in a fork that perf made up. */
	if (!earlier->from_exec && !earlier->is_renaming && !earlier->start)
		return NULL;
	return earlier->program ? earlier->program : earlier;
}

/* A placeholder is overwritten, so it keeps the row that it may have had. */
static void rename_thread(struct database *database, struct db_thread *thread, const char *name,
			  uint64_t time, bool from_exec)
{
	struct db_comm *comm = thread->comm;

	if (thread->named) {
		comm = database_alloc(database, sizeof(*comm));
		if (!comm)
			return;
		comm->is_renaming = true;
		comm->program = from_exec ? NULL : program_before(thread->comm);
	}
	comm->name = name;
	comm->start = time;
	comm->from_exec = from_exec;
	thread->comm = comm;
	thread->named = true;
}

static bool has_placeholder(const struct auxflow_task *task)
{
	char placeholder[16];

	snprintf(placeholder, sizeof(placeholder), ":%d", task->tid);
	return !strcmp(task->comm, placeholder);
}

struct db_thread *database_known_thread(const struct database *database,
					const struct auxflow_task *task)
{
	return task ? auxflow_table_get(&database->threads, task->thread) : NULL;
}

/* Returns NULL if @task is, or on failure. */
static struct db_thread *thread_of(struct database *database, const struct auxflow_task *task)
{
	struct db_thread *thread =
		task ? database_entry(database, &database->threads, task->thread, sizeof(*thread))
		     : NULL;

	if (!thread ||
	    (!thread->comm && !(thread->comm = database_alloc(database, sizeof(*thread->comm)))))
		return NULL;
	thread->pid = task->pid;
	thread->tid = task->tid;
	/* Idle threads and guests are named without a record. */
	if (!thread->named && thread->comm->name != task->comm) {
		thread->comm->name = task->comm;
		thread->named = !has_placeholder(task);
	}
	return thread;
}

/* The name that a process got when it last began a program. */
static struct db_comm *program_of(const struct db_machine *machine, const struct db_thread *leader)
{
	return machine->marks_execs && leader->comm->program ? leader->comm->program : leader->comm;
}

/* Each of these two returns whether the row is new. */
static bool put_thread(struct database *database, const struct db_machine *machine,
		       struct db_thread *thread, const struct db_thread *leader)
{
	if (thread->id)
		return false;
	thread->id = new_id(database, TABLE_THREAD);
	PUT_ROW(database, TABLE_THREAD, "(LLLii)", thread->id, machine->id, leader ? leader->id : 0,
		thread->pid, thread->tid);
	return true;
}

static bool put_comm(struct database *database, struct db_comm *comm,
		     const struct db_thread *thread)
{
	if (comm->id)
		return false;
	comm->id = new_id(database, TABLE_COMM);
	PUT_ROW(database, TABLE_COMM, "(LNLLi)", comm->id, string_object(comm->name), thread->id,
		comm->start, comm->from_exec);
	return true;
}

static void put_membership(struct database *database, const struct db_comm *program,
			   const struct db_thread *thread)
{
	int64_t id = new_id(database, TABLE_COMM_THREAD);

	PUT_ROW(database, TABLE_COMM_THREAD, "(LLL)", id, program->id, thread->id);
}

/* Writes the thread's process first. Returns its program, or NULL if it has no process. */
static const struct db_comm *put_with_process(struct database *database,
					      const struct db_machine *machine,
					      struct db_thread *thread)
{
	struct db_thread *leader = thread->pid == thread->tid ? thread : NULL;
	struct db_comm *program = NULL;

	if (!leader && thread->pid != -1)
		leader = thread_of(database,
				   auxflow_machine_find_task(machine->machine, thread->pid));
	if (leader) {
		program = program_of(machine, leader);
		put_thread(database, machine, leader, leader);
		if (put_comm(database, program, leader))
			put_membership(database, program, leader);
	}
	if (put_thread(database, machine, thread, leader) && program)
		put_membership(database, program, thread);
	put_comm(database, thread->comm, thread);
	return program;
}

bool database_name_owner(struct database *database, struct auxflow_machines *machines,
			 struct db_sample *row)
{
	const struct auxflow_context *context = row->sample->context;
	struct auxflow_machine *machine = auxflow_machines_select(
		machines, context->in_guest ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_USER,
		context->machine_pid ? context->machine_pid : context->pid);

	row->machine = machine ? written_machine(database, machine) : NULL;
	row->thread = row->machine ? thread_of(database, context->task) : NULL;
	if (row->thread)
		row->program = put_with_process(database, row->machine, row->thread);
	return row->thread;
}

static struct switch_side put_side(struct database *database, const struct db_machine *machine,
				   int32_t tid)
{
	struct db_thread *thread =
		thread_of(database, auxflow_machine_find_task(machine->machine, tid));

	if (!thread || !thread->named)
		return (struct switch_side){ 0 };

	const struct db_comm *program = put_with_process(database, machine, thread);

	return (struct switch_side){ thread->id, program ? program->id : 0,
				     thread->pid || thread->tid };
}

int database_add_switch(struct database *database, struct auxflow_machine *machine,
			const struct auxflow_switch *change)
{
	const struct db_machine *entry = written_machine(database, machine);
	struct switch_side sides[2] = { 0 }; /* the one that comes in, and the one that goes out */

	if (!entry)
		return -1;
	sides[change->out] = put_side(database, entry, change->tid);
	if (change->cpu_wide)
		sides[!change->out] = put_side(database, entry, change->other_tid);
	if (sides[0].is_traced || sides[1].is_traced) {
		int64_t id = new_id(database, TABLE_SWITCH);

		PUT_ROW(database, TABLE_SWITCH, "(LLLiLLLLi)", id, entry->id, change->time,
			change->cpu, sides[1].thread, sides[1].program, sides[0].thread,
			sides[0].program, change->out | change->preempted << 1);
	}
	return database->failed ? -1 : 0;
}

static void follow_name(struct database *database, struct auxflow_machine *machine,
			const struct auxflow_record *record, bool applied)
{
	bool from_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct db_machine *entry = machine_of(database, machine);
	int32_t ids[2];

	if (!entry || !record_body(record, ids, sizeof(ids)))
		return;

	/* The thread is met before the record too, so that a name that it has already is kept. */
	const struct auxflow_task *task = auxflow_machine_task(machine, ids[0], ids[1]);
	struct db_thread *thread =
		applied ? database_known_thread(database, task) : thread_of(database, task);

	entry->marks_execs |= from_exec;
	if (applied && thread && thread->comm)
		rename_thread(database, thread, task->comm, record->values.time, from_exec);
}

static void follow_fork_or_exit(struct database *database, struct auxflow_machine *machine,
				const struct auxflow_record *record, bool applied)
{
	struct {
		int32_t pid, parent_pid, tid;
	} body;

	if (!record_body(record, &body, sizeof(body)))
		return;

	const struct auxflow_task *task = auxflow_machine_find_task(machine, body.tid);
	struct db_thread *thread = database_known_thread(database, task);

	if (!applied) {
		database->leaving = thread;
		return;
	}
	if (database->leaving && database->leaving != thread)
		calls_retire(database, database->leaving);
	if (record->type == PERF_RECORD_FORK && (thread = thread_of(database, task)) &&
	    thread->named)
		thread->comm->start = record->values.time;
}

int database_follow_thread(struct database *database, struct auxflow_machine *machine,
			   const struct auxflow_record *record, bool applied)
{
	if (record->type == PERF_RECORD_COMM)
		follow_name(database, machine, record, applied);
	else
		follow_fork_or_exit(database, machine, record, applied);
	return database->failed ? -1 : 0;
}
