/* Which of the script's functions hears of a sample, an error or a record. */
#include "database.h"

#include <private/machines.h>

static int deliver_event(struct script *script, const struct auxflow_sample *sample)
{
	PyObject *handler = PyDict_GetItem(script->globals, script->names[NAME_process_event]);

	if (!handler || !PyCallable_Check(handler))
		return 0;
	Py_INCREF(handler);

	PyObject *dictionary = quick_sample_dictionary(script, sample);
	PyObject *result = dictionary ? PyObject_Vectorcall(handler, &dictionary, 1, NULL) : NULL;

	Py_DECREF(handler);
	Py_XDECREF(dictionary);
	Py_XDECREF(result);
	return result ? 0 : -1;
}

/* The ninth argument is a CPU mode that perf never sets. */
int deliver_error(struct script *script, const struct auxflow_trace_error *trace_error)
{
	return call_handler(
		find_handler(script, "auxtrace_error"), "(IIiiikkNiii)", trace_error->type,
		trace_error->code, trace_error->cpu, trace_error->pid, trace_error->tid,
		trace_error->ip, trace_error->time,
		text_object(trace_error->message,
			    strnlen(trace_error->message, sizeof(trace_error->message))),
		0, trace_error->machine_pid, trace_error->vcpu);
}

int deliver_sample(struct script *script, struct auxflow_machines *machines,
		   const struct auxflow_sample *sample)
{
	int result;

	script->sample = sample;
	if (sample->event->attr->type == PERF_TYPE_TRACEPOINT)
		result = tracepoint_deliver(script, sample);
	else if (script->database)
		result = database_add_sample(script->database, machines, sample);
	else
		result = deliver_event(script, sample);
	script->sample = NULL;
	return result;
}

static bool is_switch(uint32_t type)
{
	return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static PyObject *record_handler(const struct script *script, uint32_t type)
{
	if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
		return find_handler(script,
				    type == PERF_RECORD_THROTTLE ? "throttle" : "unthrottle");
	return is_switch(type) ? find_handler(script, "context_switch") : NULL;
}

static bool concerns_threads(uint32_t type)
{
	return type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
}

bool wants_record(struct script *script, uint32_t type)
{
	return (script->database && (is_switch(type) || concerns_threads(type))) ||
	       record_handler(script, type);
}

static int deliver_throttle(struct script *script, const struct auxflow_record *record)
{
	const struct auxflow_values *values = &record->values;
	struct {
		uint64_t time, id, stream_id;
	} body;

	if (!record_body(record, &body, sizeof(body)))
		return 0;
	return call_handler(record_handler(script, record->type), "(kkkiii)", body.time, body.id,
			    body.stream_id, values->cpu, values->pid, values->tid);
}

static int deliver_switch(struct script *script, struct auxflow_machine *machine,
			  const struct auxflow_record *record)
{
	const struct auxflow_values *values = &record->values;
	struct auxflow_switch change;

	auxflow_record_is_switch(record, &change);
	change.preempted &= change.out;
	if (script->database)
		return database_add_switch(script->database, machine, &change);
	return call_handler(record_handler(script, record->type), "(kiiiiiiNNii)", change.time,
			    change.cpu, change.pid, change.tid, change.other_pid, change.other_tid,
			    auxflow_machine_pid(machine), PyBool_FromLong(change.out),
			    PyBool_FromLong(change.preempted), values->machine_pid, values->vcpu);
}

int deliver_record(struct script *script, struct auxflow_machines *machines,
		   const struct auxflow_record *record, bool applied)
{
	const struct auxflow_values *values = &record->values;
	struct auxflow_machine *machine =
		auxflow_machines_select(machines, record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
					values->machine_pid ? values->machine_pid : values->pid);

	if (!machine)
		return 0;
	if (concerns_threads(record->type))
		return database_follow_thread(script->database, machine, record, applied);
	if (!applied)
		return 0;
	return is_switch(record->type) ? deliver_switch(script, machine, record)
				       : deliver_throttle(script, record);
}
