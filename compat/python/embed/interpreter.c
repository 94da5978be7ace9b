/* Starts and ends Python and the script. */
#include "database.h"

#include <poll.h>
#include <signal.h>

static PyStatus initialize(const struct python_host *host)
{
	size_t count = 1;
	PyConfig config;

	while (host->options->arguments[count - 1])
		count++;

	const char **words = calloc(count, sizeof(*words));

	if (!words || PyImport_AppendInittab(CONTEXT_MODULE, context_module_create)) {
		free(words);
		return PyStatus_NoMemory();
	}
	words[0] = host->path;
	memcpy(words + 1, host->options->arguments, (count - 1) * sizeof(*words));
	PyConfig_InitPythonConfig(&config);
	config.parse_argv = 0;
	/* As under perf, PYTHONUNBUFFERED leaves the buffer of C's stdout alone. */
	config.configure_c_stdio = 0;

	PyStatus status = PyConfig_SetBytesArgv(&config, (Py_ssize_t)count, (char *const *)words);

	/* Or Python would take the script for its own executable, and seek its library there. */
	if (!PyStatus_Exception(status))
		status = PyConfig_SetString(&config, &config.program_name, L"python3");
	if (!PyStatus_Exception(status))
		status = Py_InitializeFromConfig(&config);
	PyConfig_Clear(&config);
	free(words);
	return status;
}

static struct script *open_script(const struct python_host *host, struct auxflow_error *error)
{
	struct script *script = calloc(1, sizeof(*script));
	PyStatus status = script ? initialize(host) : PyStatus_NoMemory();

	if (!script || PyStatus_Exception(status)) {
		auxflow_fail(error, "cannot start Python: %s",
			     status.err_msg ? status.err_msg : "it exited");
		free(script);
		return NULL;
	}
	script->host = host;
	script->dialect = host->options->common->dialect;
	return script;
}

static int add_to_path(const char *folder, Py_ssize_t place)
{
	PyObject *path = PySys_GetObject("path"), *item = PyUnicode_DecodeFSDefault(folder);
	int result = item && path ? PyList_Insert(path, place, item) : -1;

	Py_XDECREF(item);
	return result;
}

/* As under python3, the modules beside the script come first. */
static int extend_path(const struct python_host *host)
{
	char *folder = realpath(host->path, NULL);
	char *slash = folder ? strrchr(folder, '/') : NULL;
	int result = 0;

	if (slash) {
		slash[slash == folder] = '\0';
		result = add_to_path(folder, 0);
	}
	free(folder);
	return result || !host->spare_helpers ? result
					      : add_to_path(host->spare_helpers, PY_SSIZE_T_MAX);
}

static int prepare_globals(struct script *script)
{
	PyObject *main_module = PyImport_AddModule("__main__");
	PyObject *path = PyUnicode_DecodeFSDefault(script->host->path);

	script->globals = main_module ? reference_to(PyModule_GetDict(main_module)) : NULL;

	bool failed = !script->globals || !path ||
		      PyDict_SetItemString(script->globals, "__file__", path);

	Py_XDECREF(path);
	return failed ? -1 : 0;
}

static int begin(struct script *script, FILE *file)
{
	PyObject *result = NULL;

	if (names_create(script) && !prepare_globals(script) && !extend_path(script->host))
		result = PyRun_File(file, script->host->path, Py_file_input, script->globals,
				    script->globals);
	fclose(file);
	Py_XDECREF(result);
	if (!result || context_publish(script) ||
	    call_handler(find_handler(script, "trace_begin"), "()"))
		return -1;
	return database_open(script);
}

static void forget_events(struct script *script)
{
	templates_clear(script);
	tracepoints_clear(script);
	kept_clear(script, KEPT_EVENT_NAME);
	kept_clear(script, KEPT_ATTRIBUTE);
}

static bool follows_calls(const struct script *script)
{
	return script->database && script->database->has_calls;
}

static int branch(struct script *script, const struct auxflow_origin *origin)
{
	calls_notice_gap(script->database, origin);
	return script->database->failed ? -1 : 0;
}

static int flush(struct script *script)
{
	return script->database ? database_finish(script->database) : 0;
}

static int end(struct script *script)
{
	return call_handler(find_handler(script, "trace_end"), "()");
}

/*
 * Python ignores SIGPIPE. A reader that has seen enough, such as head, is no fault of the script.
 */
static void die_if_output_is_closed(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	if (!PyErr_ExceptionMatches(PyExc_BrokenPipeError) || poll(&output, 1, 0) <= 0)
		return;
	signal(SIGPIPE, SIG_DFL);
	raise(SIGPIPE);
}

/* False, with an exception, if what the script printed cannot be written. */
static bool flush_output(void)
{
	PyObject *output = PySys_GetObject("stdout");
	PyObject *closed = output ? PyObject_GetAttrString(output, "closed") : NULL;
	bool is_open = closed == Py_False;

	Py_XDECREF(closed);
	PyErr_Clear();

	PyObject *result = is_open ? PyObject_CallMethod(output, "flush", NULL) : NULL;

	Py_XDECREF(result);
	return result || !is_open;
}

/* What the script printed comes before its traceback. For SystemExit this does not return. */
static void report_exception(void)
{
	PyObject *type, *value, *traceback;

	die_if_output_is_closed();
	PyErr_Fetch(&type, &value, &traceback);
	flush_output();
	PyErr_Restore(type, value, traceback);
	PyErr_Print();
}

static int close_script(struct script *script)
{
	bool failed = PyErr_Occurred() || !flush_output();

	if (failed)
		report_exception();
	forget_events(script);
	database_close(script->database);
	for (enum kept kind = 0; kind < KEPT_KINDS; kind++)
		kept_clear(script, kind);
	for (size_t i = 0; i < NAME_COUNT; i++)
		Py_XDECREF(script->names[i]);
	Py_XDECREF(script->context);
	Py_XDECREF(script->globals);
	/* Handlers for atexit run now, and may still use the context. */
	failed |= Py_FinalizeEx() < 0;
	auxflow_text_free(&script->scratch);
	free(script);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

AUXFLOW_API const struct python_module auxflow_python_module = {
	.host_size = sizeof(struct python_host),
	.version = AUXFLOW_VERSION,
	.open = open_script,
	.begin = begin,
	.error = deliver_error,
	.sample = deliver_sample,
	.wants_record = wants_record,
	.record = deliver_record,
	.forget_events = forget_events,
	.follows_calls = follows_calls,
	.branch = branch,
	.flush = flush,
	.end = end,
	.close = close_script,
};
