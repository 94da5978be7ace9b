#include "python/generate.h"

#include "perfdata/perfdata.h"
#include "python/interface.h"
#include "python/paths.h"
#include <auxflow/output.h>
#include <ctype.h>
#include <event-parse.h>

#define FILE_NAME "perf-script.py"

static const char preamble[] =
	"\"\"\"Handlers for \"auxflow script -s " FILE_NAME "\". Keep those that you need.\"\"\"\n"
	"\n"
	"import os\n"
	"import sys\n"
	"\n"
	"sys.path.append(os.environ[\"PERF_EXEC_PATH\"] +\n"
	"                \"/" PYTHON_HELPER_FOLDER "\")\n"
	"\n"
	"from perf_trace_context import *\n"
	"from Core import *\n"
	"\n\n"
	"def trace_begin():\n"
	"    print(\"in trace_begin\")\n"
	"\n\n"
	"def trace_end():\n"
	"    print(\"in trace_end\")\n"
	"\n\n"
	"def process_event(event):\n"
	"    \"\"\"Every sample that is not a tracepoint's.\"\"\"\n"
	"    sample = event[\"sample\"]\n"
	"    print(event[\"ev_name\"], event[\"comm\"], sample[\"tid\"], sample[\"time\"],\n"
	"          hex(sample[\"ip\"]), event.get(\"symbol\", \"[unknown]\"),\n"
	"          *pairs(event.get(\"fields\", {})))\n"
	"\n\n"
	"def auxtrace_error(kind, code, cpu, pid, tid, ip, time, message, cpumode,\n"
	"                   machine_pid, vcpu):\n"
	"    print(\"trace error\", tid, time, hex(ip), message)\n"
	"\n\n"
	"def trace_unhandled(event_name, context, fields, event):\n"
	"    \"\"\"A tracepoint that has no handler below.\"\"\"\n"
	"    print(event_name, *pairs(fields))\n"
	"\n\n"
	"def pairs(values):\n"
	"    return [f\"{name}={value}\" for name, value in values.items()]\n"
	"\n\n"
	"def print_tracepoint(event_name, cpu, seconds, nanoseconds, pid, comm, callchain, "
	"fields):\n"
	"    print(f\"{event_name:20} {cpu:5} {seconds:05}.{nanoseconds:09} {pid:8} {comm:20} \",\n"
	"          end=\"\")\n"
	"    print(*pairs(fields), sep=\", \")\n"
	"    for frame in callchain:\n"
	"        print(f\"\\t[{frame['ip']:x}]\", frame.get(\"sym\", {}).get(\"name\", \"\"))\n";

/* Names from a recording reach the script only if they pass this, or else as JSON strings. */
static bool is_identifier(const char *name)
{
	for (const char *letter = name; *letter; letter++)
		if (!isalnum((unsigned char)*letter) && *letter != '_')
			return false;
	return *name && !isdigit((unsigned char)*name);
}

static bool is_reserved(const char *name)
{
	static const char words[] =
		" False None True and as assert async await break class continue def del elif else"
		" except finally for from global if import in is lambda nonlocal not or pass raise"
		" return try while with yield event_name context perf_sample_dict print_tracepoint"
		" flag_str symbol_str ";
	size_t length = strlen(name);

	for (const char *found = words; (found = strstr(found + 1, name));)
		if (found[-1] == ' ' && found[length] == ' ')
			return true;
	return !strncmp(name, "common_", strlen("common_"));
}

static void put_parameter(struct auxflow_text *out, const struct tep_format_field *field)
{
	bool is_first = tep_find_field(field->event, field->name) == field;

	if (!is_identifier(field->name))
		auxflow_text_printf(out, "field_%u", (unsigned)field->offset);
	else if (is_reserved(field->name) || !is_first)
		auxflow_text_printf(out, "%s_%u", field->name, (unsigned)field->offset);
	else
		auxflow_text_string(out, field->name);
}

static void put_value(struct auxflow_text *out, const struct tep_format_field *field)
{
	bool has_names = field->flags & (TEP_FIELD_IS_FLAG | TEP_FIELD_IS_SYMBOLIC);

	auxflow_text_string(out, "        ");
	auxflow_text_json(out, field->name);
	auxflow_text_string(out, ": ");
	if (has_names) {
		auxflow_text_printf(out, "%s_str(event_name, ",
				    field->flags & TEP_FIELD_IS_FLAG ? "flag" : "symbol");
		auxflow_text_json(out, field->name);
		auxflow_text_string(out, ", ");
	}
	put_parameter(out, field);
	auxflow_text_string(out, has_names ? "),\n" : ",\n");
}

static void put_handler(struct auxflow_text *out, const struct tep_event *format)
{
	const struct tep_format_field *field;

	auxflow_text_printf(out,
			    "\n\ndef %s__%s(\n"
			    "        event_name, context, common_cpu, common_secs, common_nsecs,\n"
			    "        common_pid, common_comm, common_callchain,\n",
			    format->system, format->name);
	for (field = format->format.fields; field; field = field->next) {
		auxflow_text_string(out, "        ");
		put_parameter(out, field);
		auxflow_text_string(out, ",\n");
	}
	auxflow_text_string(out,
			    "        perf_sample_dict):\n"
			    "    print_tracepoint(event_name, common_cpu, common_secs, "
			    "common_nsecs,\n"
			    "                     common_pid, common_comm, common_callchain, {\n");
	for (field = format->format.fields; field; field = field->next)
		put_value(out, field);
	auxflow_text_string(out, "    })\n");
}

static bool needs_handler(const struct auxflow_source *source, size_t index)
{
	const struct auxflow_event *const *events = source->recording->events;
	const struct tep_event *format = perfdata_tracepoint(source, events[index]);

	for (size_t i = 0; format && i < index; i++)
		if (perfdata_tracepoint(source, events[i]) == format)
			return false;
	return format && is_identifier(format->system) && is_identifier(format->name);
}

int python_generate(const char *language, const struct auxflow_source *source,
		    struct auxflow_error *error)
{
	const struct auxflow_recording *recording = source->recording;
	struct auxflow_output output = { 0 };
	struct auxflow_text text = { 0 };

	if (!is_python_language(language, strlen(language)))
		return auxflow_fail(error, "--gen-script: '%s' is neither python nor perl",
				    language);
	auxflow_text_string(&text, preamble);
	for (size_t i = 0; i < recording->event_count; i++)
		if (needs_handler(source, i))
			put_handler(&text, perfdata_tracepoint(source, recording->events[i]));

	bool failed = auxflow_output_open(&output, FILE_NAME, 0, error) ||
		      auxflow_output_drain(&output, &text, error) ||
		      auxflow_output_finish(&output, error);

	auxflow_output_close(&output);
	auxflow_text_free(&text);
	if (!failed)
		fputs("auxflow: wrote " FILE_NAME "\n", stderr);
	return failed ? -1 : 0;
}
