#include "script/records.h"

#include "perfdata/format.h"
#include <private/machines.h>

/* The thread that a record is about, and when, as far as the record itself says. */
struct subject {
	int32_t pid, tid;
	uint64_t time;
};

static bool is_shown(const struct shown_records *show, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return show->tasks;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return show->maps;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return show->switches;
	case PERF_RECORD_NAMESPACES:
		return show->namespaces;
	case PERF_RECORD_CGROUP:
		return show->cgroups;
	case PERF_RECORD_LOST:
		return show->losses;
	case PERF_RECORD_KSYMBOL:
		return show->bpf || show->text_pokes;
	case FORMAT_RECORD_CALLCHAIN_DEFERRED:
		return show->deferred_chains;
	case PERF_RECORD_BPF_EVENT:
	case FORMAT_RECORD_BPF_METADATA:
		return show->bpf;
	case PERF_RECORD_TEXT_POKE:
		return show->text_pokes;
	case AUXFLOW_RECORD_FINISHED_ROUND:
		return show->rounds;
	default:
		return false;
	}
}

static struct subject find_subject(const struct auxflow_record *record)
{
	const uint8_t *body = record->bytes + sizeof(struct perf_event_header);
	struct subject subject = { record->values.pid, record->values.tid, 0 };
	const struct task_record *task = (const void *)record->bytes;

	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return (struct subject){ task->pid, task->tid, task->time };
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_NAMESPACES:
		memcpy(&subject, body, sizeof(subject.pid) + sizeof(subject.tid));
		return subject;
	default:
		return subject;
	}
}

/* The ids are those of the record's trailer, but the name is that of its subject. */
static int find_context(struct auxflow_machines *machines, const struct auxflow_values *values,
			struct subject subject, struct auxflow_context *context,
			struct auxflow_error *error)
{
	int found = 0;

	*context = (struct auxflow_context){
		.pid = subject.pid,
		.tid = subject.tid,
		.cpu = values->cpu,
		.machine_pid = values->machine_pid,
		.vcpu = values->vcpu,
	};
	if (subject.tid != -1)
		found = auxflow_machines_context(machines, values->cpumode, context, error);
	if (!found)
		context->kernel = auxflow_machine_kernel(auxflow_machines_host(machines));
	context->pid = values->pid;
	context->tid = values->tid;
	return found < 0 ? -1 : 0;
}

static int post(struct auxflow_session *session, const struct auxflow_record *record,
		const struct auxflow_context *context, struct auxflow_error *error)
{
	return auxflow_session_post(session, record, context) ? auxflow_out_of_memory(error) : 0;
}

int show_record(const struct shown_records *show, const struct filter *filter,
		struct auxflow_session *session, const struct auxflow_record *record, bool applied,
		struct auxflow_error *error)
{
	/* A thread's exit is shown while it still has its name. */
	if (applied == (record->type == PERF_RECORD_EXIT) || record->ignored ||
	    !is_shown(show, record->type))
		return 0;
	if (record->type >= AUXFLOW_RECORD_ATTR)
		return post(session, record, NULL, error);

	struct auxflow_record shown = *record;
	struct subject subject = find_subject(record);
	struct auxflow_context context;

	if (record->event && !record->event->attr->sample_id_all) {
		shown.values.pid = subject.pid;
		shown.values.tid = subject.tid;
		shown.values.time = subject.time;
		shown.values.cpu = 0;
	}
	if (!filter_passes_cpu(filter, shown.values.cpu))
		return 0;
	if (find_context(auxflow_session_machines(session), &shown.values, subject, &context,
			 error))
		return -1;
	return post(session, &shown, &context, error);
}
