/*
 * Samples of one edge in one thread differ only in their time and counts. So a finished dictionary
 * is kept as a pattern, and scripts get copies: Python copies a dictionary several times faster
 * than it fills one. A copy shares only immutable values, so scripts may keep or change it.
 */
#include "script.h"

/* A pattern takes about 2 KiB. */
#define PATTERN_COUNT 8192

/* All that a pattern depends on. It has no padding, so that it can be compared as bytes. */
struct subject {
	uint64_t edge, space, kernel;
	const struct auxflow_event *event;
	const char *comm;
	int32_t pid, tid, machine_pid, vcpu;
};

struct pattern {
	struct subject subject;
	PyObject *outer, *inner, *counters;
	uint64_t period;
	int32_t cpu;
};

struct patterns {
	struct pattern slots[PATTERN_COUNT];
	/* Many samples in a row have the same time. */
	uint64_t time;
	PyObject *time_object;
};

void patterns_clear(struct script *script)
{
	struct patterns *patterns = script->patterns;

	if (!patterns)
		return;
	for (size_t i = 0; i < PATTERN_COUNT; i++)
		Py_XDECREF(patterns->slots[i].outer);
	Py_XDECREF(patterns->time_object);
	free(patterns);
	script->patterns = NULL;
}

static struct subject subject_of(const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;

	return (struct subject){
		.edge = sample->edge->id,
		.space = auxflow_space_id(context->task->space),
		.kernel = context->kernel ? auxflow_space_id(context->kernel) : 0,
		.event = sample->event,
		.comm = context->task->comm,
		.pid = context->pid,
		.tid = context->tid,
		.machine_pid = context->machine_pid,
		.vcpu = context->vcpu,
	};
}

static struct pattern *find_pattern(struct script *script, const struct auxflow_sample *sample)
{
	struct subject subject = subject_of(sample);
	/* Edges are numbered as they are met, so those of one loop do not collide. */
	uint64_t slot = subject.edge + auxflow_hash(sample->event->index, (uint32_t)subject.tid);
	struct pattern *pattern = &script->patterns->slots[slot % PATTERN_COUNT];

	if (pattern->outer && !memcmp(&pattern->subject, &subject, sizeof(subject)))
		return pattern;

	struct auxflow_sample plain = *sample;

	plain.ipc_instructions = plain.ipc_cycles = 0;
	Py_XDECREF(pattern->outer);
	*pattern = (struct pattern){
		.subject = subject,
		.outer = sample_dictionary(script, &plain, PyList_New(0)),
		.period = sample->period,
		.cpu = sample->context->cpu,
	};
	if (!pattern->outer)
		return NULL;
	pattern->inner = PyDict_GetItem(pattern->outer, script->names[NAME_sample]);
	pattern->counters = PyDict_GetItem(pattern->inner, script->names[NAME_values]);
	return pattern;
}

static PyObject *time_object(struct patterns *patterns, uint64_t time)
{
	if (!patterns->time_object || patterns->time != time) {
		Py_XDECREF(patterns->time_object);
		patterns->time_object = PyLong_FromUnsignedLong(time);
		patterns->time = time;
	}
	return reference_to(patterns->time_object);
}

static PyObject *copy_inner(struct script *script, const struct pattern *pattern,
			    const struct auxflow_sample *sample)
{
	struct builder builder = { script, PyDict_Copy(pattern->inner) };

	put(&builder, NAME_time, time_object(script->patterns, sample->time));
	put(&builder, NAME_values, PyList_GetSlice(pattern->counters, 0, PY_SSIZE_T_MAX));
	if (sample->period != pattern->period)
		put_number(&builder, NAME_period, sample->period);
	if (sample->context->cpu != pattern->cpu)
		put_number(&builder, NAME_cpu, (uint32_t)sample->context->cpu);
	if (sample->ipc_instructions && sample->ipc_cycles) {
		put_number(&builder, NAME_insn_cnt, sample->ipc_instructions);
		put_number(&builder, NAME_cyc_cnt, sample->ipc_cycles);
	}
	return builder.dict;
}

PyObject *quick_sample_dictionary(struct script *script, const struct auxflow_sample *sample)
{
	bool repeats = !sample->extra && sample->edge->id && sample->context->task &&
		       !sample->event->field_count && !script->host->options->common->reference;

	if (repeats && !script->patterns)
		script->patterns = calloc(1, sizeof(*script->patterns));
	if (!repeats || !script->patterns)
		return sample_dictionary(script, sample, callchain_list(script, sample));

	const struct pattern *pattern = find_pattern(script, sample);

	if (!pattern)
		return NULL;

	struct builder builder = { script, PyDict_Copy(pattern->outer) };

	put(&builder, NAME_sample, copy_inner(script, pattern, sample));
	put(&builder, NAME_callchain, PyList_New(0));
	put(&builder, NAME_brstack, PyList_New(0));
	put(&builder, NAME_brstacksym, PyList_New(0));
	return builder.dict;
}
