/*
 * Samples of one edge in one thread differ only in their time and counts. So a finished dictionary
 * is kept as a template, and scripts get copies: Python copies a dictionary several times faster
 * than it fills one. A copy shares only immutable values, so scripts may keep or change it. When
 * another process comes to the same site, only the template's addresses and ids are replaced.
 */
#include "script.h"

/* A template takes about 2 KiB. */
#define TEMPLATE_COUNT 8192

/* Neither key has padding, so that they can be compared as bytes. */
struct site_key {
	const struct auxflow_event *event;
	uint64_t site; /* 0 if the edge has none */
	int32_t machine_pid, vcpu;
};

struct thread_key {
	uint64_t edge, space, kernel;
	const char *comm;
	int32_t pid, tid;
};

struct template
{
	struct site_key site;
	struct thread_key thread;
	PyObject *outer, *inner, *counters;
	uint64_t period;
	int32_t cpu;
};

struct templates {
	struct template slots[TEMPLATE_COUNT];
	/* Many samples in a row have the same time. */
	uint64_t time;
	PyObject *time_object;
};

void templates_clear(struct script *script)
{
	struct templates *templates = script->templates;

	if (!templates)
		return;
	for (size_t i = 0; i < TEMPLATE_COUNT; i++)
		Py_XDECREF(templates->slots[i].outer);
	Py_XDECREF(templates->time_object);
	free(templates);
	script->templates = NULL;
}

static struct thread_key thread_key_of(const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;

	return (struct thread_key){
		.edge = sample->edge->id,
		.space = auxflow_space_id(context->task->space),
		.kernel = context->kernel ? auxflow_space_id(context->kernel) : 0,
		.comm = context->task->comm,
		.pid = context->pid,
		.tid = context->tid,
	};
}

static bool fill(struct script *script, struct template *template,
		 const struct auxflow_sample *sample)
{
	struct auxflow_sample plain = *sample;

	plain.ipc_instructions = plain.ipc_cycles = 0;
	Py_XDECREF(template->outer);
	*template = (struct template){
		.outer = sample_dictionary(script, &plain, PyList_New(0)),
		.period = sample->period,
		.cpu = sample->context->cpu,
	};
	if (!template->outer)
		return false;
	template->inner = PyDict_GetItem(template->outer, script->names[NAME_sample]);
	template->counters = PyDict_GetItem(template->inner, script->names[NAME_values]);
	return true;
}

static struct template *find_template(struct script *script, const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;
	struct site_key site = { sample->event, auxflow_edge_site(context, sample->edge),
				 context->machine_pid, context->vcpu };
	struct thread_key thread = thread_key_of(sample);
	/* Threads that run at the same time would keep moving one template to and fro. */
	int32_t queue = context->cpu >= 0 ? context->cpu : context->tid;
	/* Edges are numbered as they are met, so those of one loop do not collide. */
	uint64_t slot = (uint32_t)thread.edge + auxflow_hash(sample->event->index, (uint32_t)queue);
	struct template *template = &script->templates->slots[slot % TEMPLATE_COUNT];
	bool is_alike = template->outer && !memcmp(&template->site, &site, sizeof(site));

	if (is_alike && !memcmp(&template->thread, &thread, sizeof(thread)))
		return template;
	if (is_alike && site.site
		    ? !sample_dictionary_move(script, sample, template->outer, template->inner)
		    : !fill(script, template, sample))
		return NULL;
	template->site = site;
	template->thread = thread;
	return template;
}

static PyObject *time_object(struct templates *templates, uint64_t time)
{
	if (!templates->time_object || templates->time != time) {
		Py_XDECREF(templates->time_object);
		templates->time_object = PyLong_FromUnsignedLong(time);
		templates->time = time;
	}
	return reference_to(templates->time_object);
}

static PyObject *copy_inner(struct script *script, const struct template *template,
			    const struct auxflow_sample *sample)
{
	struct builder builder = { script, PyDict_Copy(template->inner) };

	put(&builder, NAME_time, time_object(script->templates, sample->time));
	put(&builder, NAME_values, PyList_GetSlice(template->counters, 0, PY_SSIZE_T_MAX));
	if (sample->period != template->period)
		put_number(&builder, NAME_period, sample->period);
	if (sample->context->cpu != template->cpu)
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

	if (repeats && !script->templates)
		script->templates = calloc(1, sizeof(*script->templates));
	if (!repeats || !script->templates)
		return sample_dictionary(script, sample, callchain_list(script, sample));

	const struct template *template = find_template(script, sample);

	if (!template)
		return NULL;

	struct builder builder = { script, PyDict_Copy(template->outer) };

	put(&builder, NAME_sample, copy_inner(script, template, sample));
	put(&builder, NAME_callchain, PyList_New(0));
	put(&builder, NAME_brstack, PyList_New(0));
	put(&builder, NAME_brstacksym, PyList_New(0));
	return builder.dict;
}
