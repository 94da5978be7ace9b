#include "auxtrace/decode/owner.h"

#include "machine/machine.h"
#include "machine/machines.h"

#include <private/machines.h>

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

struct cpu_switch cpu_switch_of_record(const struct aux_config *config,
				       const struct auxflow_record *record)
{
	const struct auxflow_event *tracepoint = config->decoder.switch_event;
	struct cpu_switch next = { .cpu = record->values.cpu, .time = record->values.time };

	if (record->type == PERF_RECORD_SAMPLE && tracepoint && record->event &&
	    record->event->index == tracepoint->index) {
		next.kind = SWITCH_ANNOUNCED;
		next.pid = -1;
		next.tid = next_pid_of(record);
	} else if (record->type == PERF_RECORD_ITRACE_START && config->trace.per_cpu) {
		const uint8_t *ids = record->bytes + sizeof(struct perf_event_header);

		next.kind = SWITCH_ITRACE_START;
		memcpy(&next.pid, ids, sizeof(next.pid));
		memcpy(&next.tid, ids + sizeof(next.pid), sizeof(next.tid));
	}
	return next;
}

/* CPU-wide "out" records name the next thread. Per-task ones cannot, so they are ignored. */
struct cpu_switch cpu_switch_of_change(const struct aux_config *config,
				       const struct auxflow_switch *change)
{
	bool cpu_wide = config->decoder.switches == AUXFLOW_SWITCHES_CPU_WIDE;
	struct cpu_switch next = { cpu_wide ? SWITCH_CONFIRMED : SWITCH_ANNOUNCED, change->cpu,
				   change->pid, change->tid, change->time };

	if (change->out) {
		next.kind = cpu_wide && change->cpu_wide ? SWITCH_ANNOUNCED : SWITCH_NONE;
		next.pid = change->other_pid;
		next.tid = change->other_tid;
	}
	return next;
}

int aux_sideband_switch(struct aux_sideband *sideband, const struct cpu_switch *next,
			struct auxflow_error *error)
{
	struct auxflow_machine *host = auxflow_machines_host(sideband->machines);

	if (next->kind == SWITCH_NONE || next->cpu < 0 ||
	    (next->kind == SWITCH_CONFIRMED && machine_current_tid(host, next->cpu) == next->tid))
		return 0;
	return machine_set_current(host, next->cpu, next->pid, next->tid, error);
}

/* A guest's task changes on "in" records only. */
int aux_sideband_switch_guest(struct aux_sideband *sideband, const struct auxflow_switch *change,
			      struct auxflow_error *error)
{
	struct auxflow_machine *machine =
		auxflow_machines_find(sideband->machines, change->machine_pid);

	sideband->has_guest_sideband = true;
	if (change->out)
		return 0;
	if (!machine)
		return auxflow_fail(error,
				    "a guest's context switch names no known machine (pid %d)",
				    change->machine_pid);
	return machine_set_current(machine, change->vcpu, change->pid, change->tid, error);
}

void aux_owner_init(struct aux_owner *owner, struct aux_sideband *sideband, int32_t cpu,
		    int32_t tid)
{
	*owner = (struct aux_owner){ .sideband = sideband,
				     .buffer_cpu = cpu,
				     .buffer_tid = tid,
				     .cpu = cpu,
				     .pid = -1,
				     .tid = tid };
}

/* Where perf would keep the ids of the last guest on that CPU, ours are the hypervisor thread's. */
static void refresh_guest(struct aux_owner *owner)
{
	struct auxflow_machine *machine =
		owner->pid > 0 ? auxflow_machines_find(owner->sideband->machines, owner->pid)
			       : NULL;
	int32_t vcpu = machine && owner->task ? owner->task->vcpu : -1;
	bool has_sideband = machine && machine->current_tids;

	/* Without time the owner is just the CPU's last thread: no better a guess than perf's. */
	owner->guest_lacks_sideband =
		owner->pid > 0 && !has_sideband && !owner->sideband->config->trace.timeless;
	if (machine || machines_mistake_for_default(owner->sideband->machines, owner->pid))
		owner->guest = (struct aux_ids){ -1, -1, 0, -1 };
	owner->guest_machine = NULL;
	if (vcpu < 0)
		return;

	int32_t tid = machine_current_tid(machine, vcpu);
	const struct auxflow_task *task = auxflow_machine_find_task(machine, tid);

	if (!task && owner->guest_task && owner->guest_task->tid == tid)
		task = owner->guest_task;
	owner->guest_task = task;
	owner->guest_machine = task ? machine : NULL;
	owner->guest = task ? (struct aux_ids){ task->pid, tid, owner->pid, vcpu }
			    : (struct aux_ids){ -1, -1, 0, -1 };
}

void aux_owner_refresh(struct aux_owner *owner)
{
	struct auxflow_machine *host = auxflow_machines_host(owner->sideband->machines);

	if (owner->buffer_tid == -1 || owner->sideband->config->decoder.switches) {
		owner->tid = machine_current_tid(host, owner->cpu);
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
	if (owner->sideband->has_guest_sideband)
		refresh_guest(owner);
}

int aux_owner_assign(struct aux_owner *owner, int32_t pid, int32_t tid)
{
	struct auxflow_machine *host = auxflow_machines_host(owner->sideband->machines);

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
static struct auxflow_machine *find_guest_without_sideband(struct aux_owner *owner, uint8_t domain,
							   const struct auxflow_task **task)
{
	struct aux_sideband *sideband = owner->sideband;
	int32_t pid = owner->pid > 0 ? owner->pid : 0;

	if (!sideband->guest_code && !(domain & DOMAIN_KERNEL))
		return NULL;
	if (sideband->is_prefetch && !auxflow_table_get(sideband->hypervisors, (uint64_t)pid))
		return NULL;
	/* If this fails, the prefetch only guesses worse. */
	auxflow_table_put(sideband->hypervisors, (uint64_t)pid, sideband->hypervisors);
	*task = sideband->guest_code ? machines_guest_code(sideband->machines, pid) : NULL;
	return machines_guest(sideband->machines, pid);
}

static const struct auxflow_space *guest_space(struct aux_owner *owner, uint8_t domain,
					       enum code_error *why)
{
	const struct auxflow_task *task = owner->guest_task;
	struct auxflow_machine *machine =
		owner->sideband->has_guest_sideband
			? owner->guest_machine
			: find_guest_without_sideband(owner, domain, &task);

	*why = !machine			? CODE_NO_GUEST_MACHINE
	       : domain & DOMAIN_KERNEL ? CODE_NO_MAP
					: CODE_NO_GUEST_THREAD;
	if (!machine || !machines_have_guests(owner->sideband->machines))
		return NULL;
	if (domain & DOMAIN_KERNEL)
		return auxflow_machine_kernel(machine);
	return task ? task->space : NULL;
}

const struct auxflow_space *aux_owner_space(struct aux_owner *owner, uint8_t domain,
					    enum code_error *why)
{
	if (domain & DOMAIN_GUEST)
		return guest_space(owner, domain, why);
	if (domain & DOMAIN_KERNEL)
		return auxflow_machine_kernel(auxflow_machines_host(owner->sideband->machines));
	*why = CODE_NO_THREAD;
	return owner->task ? owner->task->space : NULL;
}

struct aux_ids aux_owner_ids(const struct aux_owner *owner, bool in_guest)
{
	if (in_guest && owner->sideband->has_guest_sideband)
		return owner->guest_lacks_sideband
			       ? (struct aux_ids){ owner->pid, owner->tid, 0, -1 }
			       : owner->guest;
	return (struct aux_ids){ owner->pid, owner->tid, 0, 0 };
}
