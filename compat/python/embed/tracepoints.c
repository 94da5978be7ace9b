/* Calls SYSTEM__EVENT() or trace_unhandled() with the fields of a tracepoint. */
#include "script.h"

#include <ctype.h>
#include <event-parse.h>

#define NANOSECONDS 1000000000

struct tracepoint {
	struct tep_event *format;
	char *handler_name;
	/* A quirk: a string field that once held other bytes is a bytearray from then on. */
	bool was_binary[];
};

/* A walk over a print format, which tells the script the names of flags and constants. */
struct definitions {
	struct script *script;
	const char *event, *field;
};

static void free_tracepoint(void *tracepoint)
{
	free(((struct tracepoint *)tracepoint)->handler_name);
	free(tracepoint);
}

void tracepoints_clear(struct script *script)
{
	auxflow_table_free(&script->tracepoints, free_tracepoint);
}

/* Older kernels left the names of these two enumerations in their formats. */
static uint64_t constant_value(const char *text)
{
	static const char *const soft_interrupts[] = {
		"HI_SOFTIRQ",	   "TIMER_SOFTIRQ",    "NET_TX_SOFTIRQ",  "NET_RX_SOFTIRQ",
		"BLOCK_SOFTIRQ",   "IRQ_POLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",
		"HRTIMER_SOFTIRQ", "RCU_SOFTIRQ",
	};

	if (isdigit((unsigned char)*text))
		return strtoull(text, NULL, 0);
	for (size_t i = 0; i < AUXFLOW_COUNT(soft_interrupts); i++)
		if (!strcmp(text, soft_interrupts[i]))
			return i;
	return !strcmp(text, "HRTIMER_RESTART");
}

static int define_value(const struct definitions *walk, const char *handler, const char *value,
			const char *name)
{
	return call_handler(find_handler(walk->script, handler), "(NNlN)",
			    string_object(walk->event), string_object(walk->field),
			    (long)constant_value(value ? value : ""), string_object(name));
}

static int define_values(const struct definitions *walk, const char *handler,
			 const struct tep_print_flag_sym *item)
{
	for (; item; item = item->next)
		if (define_value(walk, handler, item->value, item->str))
			return -1;
	return 0;
}

/*
 * Up to three expressions that @argument is made of. Returns false for a kind that ends perf's
 * walk.
 */
static bool find_operands(const struct tep_print_arg *argument,
			  const struct tep_print_arg *operands[3])
{
	switch (argument->type) {
	case TEP_PRINT_FLAGS:
		operands[0] = argument->flags.field;
		return true;
	case TEP_PRINT_SYMBOL:
		operands[0] = argument->symbol.field;
		return true;
	case TEP_PRINT_TYPE:
		operands[0] = argument->typecast.item;
		return true;
	case TEP_PRINT_OP:
		operands[0] = argument->op.left;
		operands[1] = argument->op.right;
		return true;
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		operands[0] = argument->hex.field;
		operands[1] = argument->hex.size;
		return true;
	case TEP_PRINT_INT_ARRAY:
		operands[0] = argument->int_array.field;
		operands[1] = argument->int_array.count;
		operands[2] = argument->int_array.el_size;
		return true;
	default:
		return argument->type == TEP_PRINT_NULL || argument->type == TEP_PRINT_ATOM ||
		       argument->type == TEP_PRINT_FIELD || argument->type == TEP_PRINT_STRING;
	}
}

/* A name belongs to the field that was mentioned last. A bare constant names its zero. */
static int define_argument(struct definitions *walk, const struct tep_print_arg *argument)
{
	struct script *script = walk->script;

	if (argument->type == TEP_PRINT_FIELD)
		walk->field = argument->field.name;
	if (argument->type == TEP_PRINT_ATOM)
		return define_value(walk, "define_flag_value", "0", argument->atom.atom);
	if (argument->type == TEP_PRINT_FLAGS)
		return call_handler(find_handler(script, "define_flag_field"), "(NNN)",
				    string_object(walk->event), string_object(walk->field),
				    string_object(argument->flags.delim)) ||
		       define_values(walk, "define_flag_value", argument->flags.flags);
	if (argument->type == TEP_PRINT_SYMBOL)
		return call_handler(find_handler(script, "define_symbolic_field"), "(NN)",
				    string_object(walk->event), string_object(walk->field)) ||
		       define_values(walk, "define_symbolic_value", argument->symbol.symbols);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): Python's own limit bounds the depth. */
static int define_names(struct definitions *walk, const struct tep_print_arg *argument)
{
	int failed = 0;

	if (Py_EnterRecursiveCall(" in a tracepoint's print format"))
		return -1;
	for (; argument && !failed; argument = argument->next) {
		const struct tep_print_arg *operands[3] = { NULL };

		if (!find_operands(argument, operands))
			break;
		for (size_t i = 0; !failed && i < AUXFLOW_COUNT(operands); i++)
			failed = define_names(walk, operands[i]);
		failed = failed || define_argument(walk, argument);
	}
	Py_LeaveRecursiveCall();
	return failed ? -1 : 0;
}

static struct tracepoint *add_tracepoint(struct script *script, const struct auxflow_event *event)
{
	struct tep_event *format = script->host->tracepoint(script->host->source, event);
	size_t count = 0;

	if (!format) {
		PyErr_Format(PyExc_LookupError, "%s has no format for tracepoint %llu",
			     script->host->source->recording->path, event->attr->config);
		return NULL;
	}
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		count++;

	struct tracepoint *tracepoint = calloc(1, sizeof(*tracepoint) + count * sizeof(bool));
	char *name = NULL;

	if (!tracepoint || asprintf(&name, "%s__%s", format->system, format->name) < 0) {
		free(tracepoint);
		PyErr_NoMemory();
		return NULL;
	}
	tracepoint->format = format;
	tracepoint->handler_name = name;
	if (auxflow_table_put(&script->tracepoints, event->index, tracepoint)) {
		free_tracepoint(tracepoint);
		PyErr_NoMemory();
		return NULL;
	}

	struct definitions walk = { script, name, "" };

	return define_names(&walk, format->print_fmt.args) ? NULL : tracepoint;
}

/* Without its sign, as perf gives it. Returns zero if the sample is too short. */
static uint64_t read_number(const struct tep_format_field *field,
			    const struct auxflow_values *values)
{
	if (field->offset < 0 || field->size < 0 ||
	    (size_t)field->offset + (size_t)field->size > values->raw_size)
		return 0;
	return tep_read_number(field->event->tep, values->raw + field->offset, field->size);
}

uint64_t tracepoint_common_field(const struct script *script, const struct auxflow_sample *sample,
				 const char *name)
{
	struct tep_event *format = script->host->tracepoint(script->host->source, sample->event);
	const struct tep_format_field *field = format ? tep_find_common_field(format, name) : NULL;

	return field ? read_number(field, sample_values(sample)) : 0;
}

/* perf's table of characters is for Latin-1. */
static bool is_terminated_text(const uint8_t *bytes, size_t size)
{
	if (!size || bytes[size - 1])
		return false;
	for (; *bytes; bytes++)
		if (*bytes < ' ' ? !isspace(*bytes) : *bytes >= 0x7f && *bytes < 0xa0)
			return false;
	return true;
}

static PyObject *field_object(const struct tep_format_field *field,
			      const struct auxflow_values *values, bool *was_binary)
{
	size_t offset = (unsigned)field->offset, size = (unsigned)field->size;
	uint64_t number = read_number(field, values);

	if (!(field->flags & TEP_FIELD_IS_ARRAY))
		return field->flags & TEP_FIELD_IS_SIGNED ? PyLong_FromLong((int64_t)number)
							  : PyLong_FromUnsignedLong(number);
	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		offset = (field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0) +
			 (uint16_t)number;
		size = (uint32_t)number >> 16;
	}
	if (offset >= values->raw_size)
		return PyByteArray_FromStringAndSize("", 0);
	if (size > values->raw_size - offset)
		size = values->raw_size - offset;

	const uint8_t *bytes = values->raw + offset;

	*was_binary |= !(field->flags & TEP_FIELD_IS_STRING) || !is_terminated_text(bytes, size);
	return *was_binary ? PyByteArray_FromStringAndSize((const char *)bytes, (Py_ssize_t)size)
			   : string_object((const char *)bytes);
}

/* A handler of its own gets the values as arguments, and trace_unhandled() as a dictionary. */
static void add_value(PyObject **values, const char *name, PyObject *value)
{
	if (*values && PyList_Check(*values))
		append(values, value);
	else
		put_named(values, name, value);
}

static void add_values(struct script *script, struct tracepoint *tracepoint,
		       const struct auxflow_sample *sample, PyObject *callchain, PyObject **values)
{
	const struct auxflow_task *task = sample->context->task;
	int32_t pid = (int32_t)tracepoint_common_field(script, sample, "common_pid");
	bool *was_binary = tracepoint->was_binary;

	add_value(values, "common_cpu", PyLong_FromLong(sample->context->cpu));
	add_value(values, "common_s", PyLong_FromUnsignedLong(sample->time / NANOSECONDS));
	add_value(values, "common_ns", PyLong_FromUnsignedLong(sample->time % NANOSECONDS));
	add_value(values, "common_pid", PyLong_FromLong(pid));
	add_value(values, "common_comm", lasting_string(script, task ? task->comm : ""));
	add_value(values, "common_callchain", reference_to(callchain));
	for (const struct tep_format_field *field = tracepoint->format->format.fields; field;
	     field = field->next)
		add_value(values, field->name,
			  field_object(field, sample_values(sample), was_binary++));
}

/* Returns zero for anything but a plain function. */
static long parameter_count(PyObject *handler)
{
	PyObject *code = PyObject_GetAttrString(handler, "__code__");
	PyObject *count = code ? PyObject_GetAttrString(code, "co_argcount") : NULL;
	long result = count ? PyLong_AsLong(count) : 0;

	PyErr_Clear();
	Py_XDECREF(count);
	Py_XDECREF(code);
	return result;
}

int tracepoint_deliver(struct script *script, const struct auxflow_sample *sample)
{
	struct tracepoint *tracepoint =
		auxflow_table_get(&script->tracepoints, sample->event->index);

	if (!tracepoint && !(tracepoint = add_tracepoint(script, sample->event)))
		return -1;

	PyObject *own = find_handler(script, tracepoint->handler_name);
	PyObject *handler = own ? own : find_handler(script, "trace_unhandled");

	if (!handler)
		return 0;

	PyObject *callchain = callchain_list(script, sample);
	PyObject *arguments =
		Py_BuildValue("[NO]", string_object(tracepoint->handler_name), script->context);
	PyObject *fields = own ? NULL : PyDict_New();

	add_values(script, tracepoint, sample, callchain, own ? &arguments : &fields);
	if (!own)
		append(&arguments, fields);
	/* The sample's dictionary goes to a handler that has one more parameter for it. */
	if (arguments && parameter_count(handler) == PyList_GET_SIZE(arguments) + 1)
		append(&arguments, sample_dictionary(script, sample, reference_to(callchain)));

	int result = arguments ? call_handler(handler, "N", PyList_AsTuple(arguments)) : -1;

	Py_XDECREF(arguments);
	Py_XDECREF(callchain);
	return result;
}
