#include "python/scripting.h"

#include "dump/names.h"
#include "perfdata/perfdata.h"
#include "python/interface.h"
#include "python/paths.h"
#include "sample/code.h"
#include "sample/data_source.h"
#include "sample/flags.h"
#include "sample/source_lines.h"
#include <auxflow/output.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <private/host.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

struct scripting {
	struct python_host host;
	const struct python_module *module;
	struct script *script;
	struct scripting_options options;
	char path[PATH_MAX], spare_helpers[PATH_MAX];
	FILE *file;
	bool begun, raised;

	/* While a session runs. */
	struct scripting_run run;
	struct source_lines source_lines;
	struct auxflow_text text;
	/* The batch's traced branches, if the script follows calls. */
	struct branch {
		const struct auxflow_origin *origin;
		uint32_t order;
	} * branches;
	size_t branch_count, branch_capacity, next_branch;
	bool in_stored_error; /* the next error is the record that is being read */
};

/* A signal handler can be given nothing else. */
static volatile sig_atomic_t interrupted; /* NOLINT(*-non-const-global-variables) */

static enum itrace_answer set_itrace(struct scripting *scripting, const char *letters)
{
	struct common_options *common = scripting->options.common;
	struct itrace_option option = { .values.mispredict_all = common->config.mispredict_all,
					.values.max_loops = common->config.max_loops };
	struct auxflow_error error;

	if (common->itrace.given || scripting->begun)
		return ITRACE_ALREADY_SET;
	if (itrace_option_apply(&option, letters, false, &error) ||
	    itrace_option_finish(&option, common->dialect, &error)) {
		auxflow_warn("%s: perf_set_itrace_options: %s", scripting->path, error.message);
		return ITRACE_INVALID;
	}
	common->itrace = option;
	return ITRACE_TAKEN;
}

static size_t instruction(struct scripting *scripting, const struct auxflow_sample *sample,
			  uint8_t bytes[16])
{
	struct code code = sample_instruction(scripting->options.common->dialect,
					      scripting->host.source->recording, sample, bytes);

	memmove(bytes, code.bytes, code.size);
	return code.size;
}

static const struct auxflow_source_frame *source_line(struct scripting *scripting,
						      const struct auxflow_location *place)
{
	return source_lines_find(&scripting->source_lines, scripting->options.common->dialect,
				 place);
}

static struct inlined_frames inlined_frames(struct scripting *scripting,
					    const struct auxflow_location *place)
{
	if (!scripting->options.inlined_frames)
		return (struct inlined_frames){ 0 };
	return source_lines_inlined(&scripting->source_lines, scripting->options.common->dialect,
				    place);
}

static int load_module(struct scripting *scripting, struct auxflow_error *error)
{
	char folder[PATH_MAX], path[PATH_MAX + sizeof(PYTHON_MODULE_FILE)];

	if (!python_folder(folder))
		return auxflow_fail(error, "this auxflow was built without Python: "
					   "install python3-dev and build it again");
	snprintf(path, sizeof(path), "%s/" PYTHON_MODULE_FILE, folder);

	/* Python's extension modules expect its symbols to be global. It is never unloaded. */
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	const struct python_module *module = library ? dlsym(library, PYTHON_MODULE_SYMBOL) : NULL;

	if (!module)
		return auxflow_fail(error, "cannot load Python: %s", dlerror());
	if (module->host_size != sizeof(scripting->host) ||
	    strcmp(module->version, AUXFLOW_VERSION) != 0)
		return auxflow_fail(error, "%s belongs to another build of auxflow", path);
	scripting->module = module;
	return 0;
}

static int open_file(struct scripting *scripting, struct auxflow_error *error)
{
	struct stat status;

	if (python_find_script(scripting->options.name, scripting->path, error))
		return -1;
	auxflow_protect_input(scripting->path, 0);
	if (auxflow_output_check("-", error))
		return -1;
	if (!stat(scripting->path, &status) && S_ISDIR(status.st_mode))
		errno = EISDIR;
	else if ((scripting->file = fopen(scripting->path, "re")))
		return 0;
	return auxflow_fail(error, "%s: cannot read the script: %s", scripting->path,
			    strerror(errno));
}

static int start_python(struct scripting *scripting, const struct auxflow_source *source,
			struct auxflow_error *error)
{
	if (load_module(scripting, error))
		return auxflow_fail_in(error, scripting->path);

	bool needs_spare = python_provide_helpers(scripting->path, scripting->spare_helpers);

	scripting->host = (struct python_host){
		.path = scripting->path,
		.spare_helpers = needs_spare ? scripting->spare_helpers : NULL,
		.options = &scripting->options,
		.source = source,
		.self = scripting,
		.set_itrace = set_itrace,
		.instruction = instruction,
		.source_line = source_line,
		.inlined_frames = inlined_frames,
		.tracepoint = perfdata_tracepoint,
		.register_name = register_name,
		.put_flags = put_flags_as_perf,
		.put_flag_letters = put_flag_letters,
		.put_data_source_words = put_data_source_words,
	};
	scripting->script = scripting->module->open(&scripting->host, error);
	return scripting->script ? 0 : -1;
}

struct scripting *scripting_open(const struct scripting_options *options,
				 const struct auxflow_source *source, struct auxflow_error *error)
{
	struct scripting *scripting = calloc(1, sizeof(*scripting));

	if (!scripting) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	scripting->options = *options;
	if (!open_file(scripting, error) && !start_python(scripting, source, error))
		return scripting;
	scripting_close(scripting);
	return NULL;
}

bool scripting_stopped(const struct scripting *scripting)
{
	return scripting && (scripting->raised || interrupted);
}

/* Takes the result of a call into the module. */
static int check(struct scripting *scripting, int result)
{
	scripting->raised |= result != 0;
	return scripting_stopped(scripting) ? -1 : 0;
}

static void note_interrupt(int signal_number)
{
	interrupted = true;
}

int scripting_begin(struct scripting *scripting)
{
	/* Scripts that sum up a live recording rely on trace_end() after a first Ctrl-C. */
	struct sigaction action = { .sa_handler = note_interrupt,
				    .sa_flags = SA_RESTART | SA_RESETHAND };
	int result = scripting->module->begin(scripting->script, scripting->file);

	scripting->file = NULL;
	scripting->begun = true;
	sigaction(SIGINT, &action, NULL);
	return check(scripting, result);
}

void scripting_attach(struct scripting *scripting, const struct scripting_run *run)
{
	scripting->run = *run;
	scripting->host.callchains = run->callchains;
}

/*
 * As in perf, what is not the script's goes through C's buffer, and the script's through Python's.
 */
static int print_notice(struct scripting *scripting, const struct auxflow_sample *notice,
			struct auxflow_error *error)
{
	struct auxflow_text *text = &scripting->text;
	bool filter_flushed = notice->kind == AUXFLOW_SAMPLE_TEXT && notice->sink_data;

	text->length = 0;
	if (scripting->run.render(scripting->run.sink, notice, text, error))
		return -1;
	if ((text->length && !fwrite(text->data, text->length, 1, stdout)) ||
	    (filter_flushed && fflush(stdout)))
		return auxflow_fail(error, "standard output: %s", strerror(errno));
	return 0;
}

static void deliver_error(struct scripting *scripting, struct auxflow_trace_error trace_error)
{
	if (scripting->in_stored_error) {
		struct perfdata_guest_ids guest = perfdata_stored_guest(
			scripting->host.source,
			scripting->options.common->dialect->script_checks_guests);

		trace_error.machine_pid = guest.machine_pid;
		trace_error.vcpu = guest.vcpu;
	} else if (!trace_error.machine_pid) {
		trace_error.vcpu = 0;
	}
	check(scripting, scripting->module->error(scripting->script, &trace_error));
}

static int stop(struct auxflow_error *error)
{
	return auxflow_fail(error, "the script has ended the run");
}

static bool is_traced_branch(const struct auxflow_sample *sample)
{
	return sample->kind == AUXFLOW_SAMPLE && sample->event->synthesized &&
	       counts_every_branch(sample->event->attr);
}

int scripting_note_branches(struct scripting *scripting, const struct auxflow_samples *samples,
			    struct auxflow_error *error)
{
	scripting->branch_count = scripting->next_branch = 0;
	if (!scripting->module->follows_calls(scripting->script))
		return 0;
	if (auxflow_grow(&scripting->branches, &scripting->branch_capacity, samples->count,
			 sizeof(*scripting->branches)))
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < samples->count; i++)
		if (is_traced_branch(&samples->items[i]))
			scripting->branches[scripting->branch_count++] =
				(struct branch){ auxflow_sample_origin(&samples->items[i]),
						 samples->items[i].order };
	return 0;
}

/* Tells of those whose order is below @end. Returns false if the script has ended the run. */
static bool pass_branches(struct scripting *scripting, uint32_t end)
{
	while (!scripting_stopped(scripting) && scripting->next_branch < scripting->branch_count &&
	       scripting->branches[scripting->next_branch].order < end)
		check(scripting, scripting->module->branch(
					 scripting->script,
					 scripting->branches[scripting->next_branch++].origin));
	return !scripting_stopped(scripting);
}

int scripting_take_samples(struct scripting *scripting, struct auxflow_samples *samples,
			   struct auxflow_error *error)
{
	struct auxflow_machines *machines = auxflow_session_machines(scripting->run.session);

	for (size_t i = 0; i < samples->count; i++) {
		const struct auxflow_sample *sample = &samples->items[i];

		if (!pass_branches(scripting, sample->order + is_traced_branch(sample)))
			break;
		if (sample->kind == AUXFLOW_SAMPLE)
			check(scripting,
			      scripting->module->sample(scripting->script, machines, sample));
		else if (sample->kind == AUXFLOW_SAMPLE_ERROR)
			deliver_error(scripting, *sample->extra->error);
		else if (print_notice(scripting, sample, error))
			return -1;
	}
	samples->count = 0;
	if (scripting->text.failed || scripting->source_lines.out_of_memory)
		return auxflow_out_of_memory(error);
	return pass_branches(scripting, UINT32_MAX) ? 0 : stop(error);
}

/* Of all the filters only --cpu applies to a record, and only to a switch. */
static bool is_hidden(const struct scripting *scripting, const struct auxflow_record *record)
{
	struct auxflow_switch change;

	return record->ignored || (auxflow_record_is_switch(record, &change) &&
				   !filter_passes_cpu(scripting->run.filter, change.cpu));
}

int scripting_take_record(struct scripting *scripting, const struct auxflow_record *record,
			  bool applied, struct auxflow_error *error)
{
	const struct python_module *module = scripting->module;
	struct auxflow_machines *machines = auxflow_session_machines(scripting->run.session);

	if (scripting_stopped(scripting))
		return stop(error);
	if (record->type == AUXFLOW_RECORD_EVENT_UPDATE || record->type == AUXFLOW_RECORD_FEATURE ||
	    record->type == AUXFLOW_RECORD_TRACING_DATA)
		module->forget_events(scripting->script);
	if (record->type == AUXFLOW_RECORD_AUXTRACE_ERROR) {
		int result = auxflow_session_send(scripting->run.session, error);

		scripting->in_stored_error = !applied;
		return result;
	}
	if (is_hidden(scripting, record) || !module->wants_record(scripting->script, record->type))
		return 0;
	if (auxflow_session_send(scripting->run.session, error))
		return -1;
	return check(scripting, module->record(scripting->script, machines, record, applied))
		       ? stop(error)
		       : 0;
}

void scripting_flush(struct scripting *scripting, bool complete)
{
	if ((complete || interrupted) && !scripting->raised)
		check(scripting, scripting->module->flush(scripting->script));
}

int scripting_close(struct scripting *scripting)
{
	int status = EXIT_SUCCESS;

	if (!scripting)
		return status;
	if (scripting->begun && !scripting->raised)
		scripting->module->end(scripting->script);
	if (scripting->script)
		status = scripting->module->close(scripting->script);
	if (scripting->file)
		fclose(scripting->file);
	source_lines_free(&scripting->source_lines);
	free(scripting->branches);
	auxflow_text_free(&scripting->text);
	free(scripting);
	return status;
}
