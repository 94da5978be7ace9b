/* The module perf_trace_context, through which a script asks about the current sample. */
#include "script.h"

#include <auxflow/source.h>
#include <private/image.h>

#define CAPSULE_NAME CONTEXT_MODULE ".perf_script_context"
#define CONTEXT_VARIABLE "perf_script_context"

static struct script *script_of(PyObject *context)
{
	return PyCapsule_GetPointer(context, CAPSULE_NAME);
}

static PyObject *common_field(PyObject *context, const char *name)
{
	const struct script *script = script_of(context);

	if (!script)
		return NULL;

	int value = script->sample ? (int)tracepoint_common_field(script, script->sample, name) : 0;

	return PyLong_FromLong(value < 0 ? -1 : value);
}

static PyObject *common_pc(PyObject *module, PyObject *context)
{
	return common_field(context, "common_preempt_count");
}

static PyObject *common_flags(PyObject *module, PyObject *context)
{
	return common_field(context, "common_flags");
}

static PyObject *common_lock_depth(PyObject *module, PyObject *context)
{
	return common_field(context, "common_lock_depth");
}

static PyObject *instruction_bytes(PyObject *module, PyObject *context)
{
	const struct script *script = script_of(context);
	uint8_t bytes[16];

	if (!script)
		return NULL;

	const struct python_host *host = script->host;
	size_t length = script->sample ? host->instruction(host->self, script->sample, bytes) : 0;

	return length ? bytes_object(bytes, length) : reference_to(Py_None);
}

static PyObject *set_itrace_options(PyObject *module, PyObject *arguments)
{
	PyObject *context;
	const char *letters;

	if (!PyArg_ParseTuple(arguments, "Os:perf_set_itrace_options", &context, &letters))
		return NULL;

	const struct script *script = script_of(context);

	return script ? PyLong_FromLong(script->host->set_itrace(script->host->self, letters))
		      : NULL;
}

static PyObject *describe_source(PyObject *context, bool with_text)
{
	const struct script *script = script_of(context);

	if (!script)
		return NULL;

	const struct auxflow_sample *sample = script->sample;
	struct auxflow_location place = { 0 };

	if (sample)
		place = auxflow_locate(sample->context, sample->edge->cpumode, sample->edge->from);

	const struct auxflow_source_frame *frame =
		place.map ? script->host->source_line(script->host->self, &place) : NULL;
	PyObject *file = frame ? string_object(frame->file) : reference_to(Py_None);
	unsigned line = frame ? frame->line : 0;

	if (!with_text)
		return Py_BuildValue("(NI)", file, line);

	size_t length;
	const char *text = frame ? auxflow_source_text(place.map, frame, &length) : NULL;

	return Py_BuildValue("(NIN)", file, line,
			     text ? text_object(text, length) : reference_to(Py_None));
}

static PyObject *sample_source_line(PyObject *module, PyObject *context)
{
	return describe_source(context, false);
}

static PyObject *sample_source_code(PyObject *module, PyObject *context)
{
	return describe_source(context, true);
}

/* Python writes to both tables, and needs them for as long as it runs. */
PyObject *context_module_create(void)
{
	static PyMethodDef functions[] = {
		{ "common_pc", common_pc, METH_O, "The tracepoint's preemption count." },
		{ "common_flags", common_flags, METH_O, "The tracepoint's interrupt flags." },
		{ "common_lock_depth", common_lock_depth, METH_O, "The tracepoint's lock depth." },
		{ "perf_sample_insn", instruction_bytes, METH_O,
		  "The bytes of the sample's instruction, or None." },
		{ "perf_set_itrace_options", set_itrace_options, METH_VARARGS,
		  "From trace_begin(), chooses --itrace letters unless the user has." },
		{ "perf_sample_srcline", sample_source_line, METH_O,
		  "The sample's source file and line number." },
		{ "perf_sample_srccode", sample_source_code, METH_O,
		  "The sample's source file, line number and the text of that line." },
		{ NULL, NULL, 0, NULL },
	};
	static PyModuleDef definition = {
		PyModuleDef_HEAD_INIT,
		.m_name = CONTEXT_MODULE,
		.m_doc = "Questions about the current sample. Each takes perf_script_context.",
		.m_size = -1,
		.m_methods = functions,
	};
	PyObject *module = PyModule_Create(&definition);

	if (module && PyObject_SetAttrString(module, CONTEXT_VARIABLE, Py_None))
		Py_CLEAR(module);
	return module;
}

int context_publish(struct script *script)
{
	PyObject *module = PyImport_ImportModule(CONTEXT_MODULE);

	script->context = module ? PyCapsule_New(script, CAPSULE_NAME, NULL) : NULL;

	bool failed = !script->context ||
		      PyObject_SetAttrString(module, CONTEXT_VARIABLE, script->context) ||
		      PyDict_SetItemString(script->globals, CONTEXT_VARIABLE, script->context);

	Py_XDECREF(module);
	return failed ? -1 : 0;
}
