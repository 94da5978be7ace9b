#include "pt/owner.h"

#include "machine/machine.h"

static const char reported_once, reported_twice;

bool pt_missing_is_silent(const struct auxflow_table *missing, const struct auxflow_image *image)
{
	return auxflow_table_get(missing, (uintptr_t)image) == &reported_twice;
}

int pt_missing_report(struct auxflow_table *missing, const struct auxflow_image *image)
{
	bool before =
		auxflow_table_get(missing, (uintptr_t)image) || auxflow_image_was_fetched(image);

	return auxflow_table_put(missing, (uintptr_t)image,
				 (void *)(before ? &reported_twice : &reported_once));
}

static int32_t next_pid_of(const struct auxflow_record *record)
{
	const struct auxflow_event *event = record->event;
	int32_t tid = 0;

	for (size_t i = 0; i < event->field_count; i++) {
		const struct auxflow_field *field = &event->fields[i];

		if (!strcmp(field->name, "next_pid") && field->size >= sizeof(tid) &&
		    field->offset + sizeof(tid) <= record->values.raw_size)
			memcpy(&tid, record->values.raw + field->offset, sizeof(tid));
	}
	return tid;
}

struct pt_handover pt_handover_of_record(const struct pt_world *world,
					 const struct auxflow_record *record)
{
	const struct auxflow_event *tracepoint = world->settings->switch_event;
	struct pt_handover handover = { .cpu = record->values.cpu, .time = record->values.time };

	if (record->type == PERF_RECORD_SAMPLE && tracepoint && record->event &&
	    record->event->index == tracepoint->index) {
		handover.kind = PT_ANNOUNCED;
		handover.pid = -1;
		handover.tid = next_pid_of(record);
	} else if (record->type == PERF_RECORD_ITRACE_START && world->settings->trace.per_cpu) {
		const uint8_t *ids = record->bytes + sizeof(struct perf_event_header);

		handover.kind = PT_STARTED;
		memcpy(&handover.pid, ids, sizeof(handover.pid));
		memcpy(&handover.tid, ids + sizeof(handover.pid), sizeof(handover.tid));
	}
	return handover;
}

/* CPU-wide "out" records name the next thread. Per-task ones cannot, so they are ignored. */
struct pt_handover pt_handover_of_switch(const struct pt_world *world,
					 const struct auxflow_switch *change)
{
	bool cpu_wide = world->settings->switches == AUXFLOW_PT_SWITCHES_CPU_WIDE;
	struct pt_handover handover = { cpu_wide ? PT_CONFIRMED : PT_ANNOUNCED, change->cpu,
					change->pid, change->tid, change->time };

	if (change->out) {
		handover.kind = cpu_wide && change->cpu_wide ? PT_ANNOUNCED : PT_NO_HANDOVER;
		handover.pid = change->other_pid;
		handover.tid = change->other_tid;
	}
	return handover;
}

int pt_world_hand_over(struct pt_world *world, const struct pt_handover *handover,
		       struct auxflow_error *error)
{
	struct auxflow_machine *host = auxflow_machines_host(world->machines);

	if (handover->kind == PT_NO_HANDOVER || handover->cpu < 0 ||
	    (handover->kind == PT_CONFIRMED &&
	     auxflow_machine_current_tid(host, handover->cpu) == handover->tid))
		return 0;
	return auxflow_machine_set_current(host, handover->cpu, handover->pid, handover->tid,
					   error);
}

/* A guest's task changes on "in" records only. */
int pt_world_switch_guest(struct pt_world *world, const struct auxflow_switch *change,
			  struct auxflow_error *error)
{
	struct auxflow_machine *machine =
		auxflow_machines_find(world->machines, change->machine_pid);

	world->has_guest_sideband = true;
	if (change->out)
		return 0;
	if (!machine)
		return auxflow_fail(error,
				    "a guest's context switch names no known machine (pid %d)",
				    change->machine_pid);
	return auxflow_machine_set_current(machine, change->vcpu, change->pid, change->tid, error);
}

void pt_owner_init(struct pt_owner *owner, struct pt_world *world, struct auxflow_table *missing,
		   int32_t cpu, int32_t tid)
{
	*owner = (struct pt_owner){ .world = world,
				    .missing = missing,
				    .buffer_cpu = cpu,
				    .buffer_tid = tid,
				    .cpu = cpu,
				    .pid = -1,
				    .tid = tid };
}

/* Where perf would keep the ids of the last guest on that CPU, ours are the hypervisor thread's. */
static void refresh_guest(struct pt_owner *owner)
{
	struct auxflow_machine *machine =
		owner->pid > 0 ? auxflow_machines_find(owner->world->machines, owner->pid) : NULL;
	int32_t vcpu = machine && owner->task ? owner->task->vcpu : -1;
	bool has_sideband = machine && machine->current_tids;

	/* Without time the owner is just the CPU's last thread: no better a guess than perf's. */
	owner->guest_is_bare =
		owner->pid > 0 && !has_sideband && !owner->world->settings->trace.timeless;
	if (machine || machines_mistake_for_default(owner->world->machines, owner->pid))
		owner->guest = (struct pt_ids){ -1, -1, 0, -1 };
	owner->guest_machine = NULL;
	if (vcpu < 0)
		return;

	int32_t tid = auxflow_machine_current_tid(machine, vcpu);
	const struct auxflow_task *task = auxflow_machine_find_task(machine, tid);

	if (!task && owner->guest_task && owner->guest_task->tid == tid)
		task = owner->guest_task;
	owner->guest_task = task;
	owner->guest_machine = task ? machine : NULL;
	owner->guest = task ? (struct pt_ids){ task->pid, tid, owner->pid, vcpu }
			    : (struct pt_ids){ -1, -1, 0, -1 };
}

void pt_owner_refresh(struct pt_owner *owner)
{
	struct auxflow_machine *host = auxflow_machines_host(owner->world->machines);

	if (owner->buffer_tid == -1 || owner->world->settings->switches) {
		owner->tid = auxflow_machine_current_tid(host, owner->cpu);
		owner->pid = owner->tid == -1 ? -1 : owner->pid;
		owner->task = NULL;
	}

	const struct auxflow_task *latest =
		owner->tid == -1 ? NULL : auxflow_machine_find_task(host, owner->tid);

	/* A thread's own buffer stays with it after it has exited or its number is reused. */
	if (!owner->task || (latest && latest->thread == owner->task->thread))
		owner->task = latest;
	if (owner->task) {
		owner->pid = owner->task->pid;
		owner->cpu = owner->buffer_cpu == -1 ? owner->task->cpu : owner->cpu;
	}
	if (owner->world->has_guest_sideband)
		refresh_guest(owner);
}

int pt_owner_assign(struct pt_owner *owner, int32_t pid, int32_t tid)
{
	struct auxflow_machine *host = auxflow_machines_host(owner->world->machines);

	owner->cpu = owner->buffer_cpu;
	owner->tid = tid;
	owner->task = NULL;
	if (tid != -1)
		owner->task = pid == -1 ? auxflow_machine_find_task(host, tid)
					: auxflow_machine_task(host, pid, tid);
	owner->pid = pid == -1 && owner->task ? owner->task->pid : pid;
	return pid != -1 && tid != -1 && !owner->task ? -1 : 0;
}

/* Without sideband only a guest's kernel is known, unless it runs its hypervisor's own code. */
static struct auxflow_machine *find_bare_guest(struct pt_owner *owner, uint8_t domain,
					       const struct auxflow_task **task)
{
	struct pt_world *world = owner->world;
	int32_t pid = owner->pid > 0 ? owner->pid : 0;

	if (!world->guest_code && !(domain & PT_KERNEL))
		return NULL;
	if (world->scouting && !auxflow_table_get(world->hypervisors, (uint64_t)pid))
		return NULL;
	/* If this fails, the scout only guesses worse. */
	auxflow_table_put(world->hypervisors, (uint64_t)pid, world->hypervisors);
	*task = world->guest_code ? auxflow_machines_guest_code(world->machines, pid) : NULL;
	return auxflow_machines_guest(world->machines, pid);
}

static const struct auxflow_space *guest_space(struct pt_owner *owner, uint8_t domain,
					       enum pt_code_trouble *trouble)
{
	const struct auxflow_task *task = owner->guest_task;
	struct auxflow_machine *machine = owner->world->has_guest_sideband
						  ? owner->guest_machine
						  : find_bare_guest(owner, domain, &task);

	*trouble = !machine		? PT_NO_GUEST_MACHINE
		   : domain & PT_KERNEL ? PT_NO_MAP
					: PT_NO_GUEST_THREAD;
	if (!machine || !auxflow_machines_have_guests(owner->world->machines))
		return NULL;
	if (domain & PT_KERNEL)
		return auxflow_machine_kernel(machine);
	return task ? task->space : NULL;
}

const struct auxflow_space *pt_owner_space(struct pt_owner *owner, uint8_t domain,
					   enum pt_code_trouble *trouble)
{
	if (domain & PT_GUEST)
		return guest_space(owner, domain, trouble);
	if (domain & PT_KERNEL)
		return auxflow_machine_kernel(auxflow_machines_host(owner->world->machines));
	*trouble = PT_NO_THREAD;
	return owner->task ? owner->task->space : NULL;
}

struct pt_ids pt_owner_ids(const struct pt_owner *owner, bool in_guest)
{
	if (in_guest && owner->world->has_guest_sideband)
		return owner->guest_is_bare ? (struct pt_ids){ owner->pid, owner->tid, 0, -1 }
					    : owner->guest;
	return (struct pt_ids){ owner->pid, owner->tid, 0, 0 };
}
