#include "script/script.h"

#include "command/handover.h"
#include "command/summary.h"
#include "command/terminal.h"
#include "dlfilter/dlfilter.h"
#include "dump/dump.h"
#include "perfdata/perfdata.h"
#include "python/generate.h"
#include "python/installed.h"
#include "python/scripting.h"
#include "script/checkpoint.h"
#include "script/scope.h"
#include "script/sink.h"
#include <stdlib.h>

struct run {
	struct script_options options;
	char **words; /* the command line, for perf */
	bool may_page;
	struct auxflow_source *source;
	struct dlfilter *dlfilter;
	struct script_sink sink;
	struct auxflow_session *session;
	struct terminal terminal;
	struct auxflow_error error;
};

static int print_header(struct run *run)
{
	struct auxflow_text text = { 0 };

	dump_header(&text, run->options.common.dialect, run->source, run->options.full_header);

	int result = text.failed ? auxflow_out_of_memory(&run->error) : 0;

	/* Beside a script, text goes through C's buffer. main() reports a failure of that. */
	if (!result && run->options.extensions.script)
		fwrite(text.data, 1, text.length, stdout);
	else if (!result)
		result = write_to_standard_output(text.data, text.length, &run->error);
	auxflow_text_free(&text);
	return result;
}

static int run_session(struct run *run, struct script_sink *sink)
{
	struct auxflow_itrace *itrace = &run->options.common.itrace.values;
	struct auxflow_session_options options = common_options_session(&run->options.common);

	options.filter = filter_share(&sink->printer.filter, itrace);
	/* -D prints the packets instead of following them. */
	if (run->options.dump)
		options.itrace = NULL;
	options.source = run->source;
	options.sink = &sink->ops;
	options.progress = run->terminal.shows_progress ? terminal_show_progress : NULL;
	options.progress_argument = &run->terminal;
	run->session = shard_options_create_session(&run->options.shards, &options, &run->error);
	if (!run->session || script_sink_join_shards(sink, run->session, &run->error))
		return -1;
	if (sink->scripting)
		script_sink_attach_script(sink, run->session);

	int result = auxflow_session_run(run->session, &run->error);

	terminal_settle(&run->terminal);
	if (sink->scripting)
		scripting_flush(sink->scripting, !result);
	if (!result && run->options.shards.planned)
		return auxflow_session_finish_shards(run->session, &run->error);
	return result ? -1 : script_sink_finish(sink, &run->error);
}

static int start_script(struct run *run)
{
	struct scripting_options options = {
		.name = run->options.extensions.script,
		.arguments = run->options.extensions.operands,
		.common = &run->options.common,
		.long_image_names = run->options.print.long_image_names,
		.inlined_frames = run->options.print.inlined_frames,
		.full_source_paths = run->options.print.full_source_paths,
		.max_stack = run->options.print.max_stack,
	};

	run->sink.scripting = scripting_open(&options, run->source, &run->error);
	return run->sink.scripting ? scripting_begin(run->sink.scripting) : -1;
}

static int print_recording(struct run *run)
{
	const struct script_options *options = &run->options;

	terminal_open(&run->terminal, run->may_page && !options->common.config.no_pager &&
					      !options->extensions.script);
	if ((options->header || options->header_only) && options->shards.shard <= 1 &&
	    !options->shards.planned && print_header(run))
		return -1;
	if (options->header_only)
		return 0;
	if (options->extensions.generate)
		return python_generate(options->extensions.generate, run->source, &run->error);
	if (run->dlfilter && dlfilter_start(run->dlfilter, &run->error))
		return -1;
	if (options->extensions.script && start_script(run))
		return -1;
	if (script_sink_init(&run->sink, options, run->source, run->dlfilter, &run->error))
		return -1;

	int result = run_session(run, &run->sink);
	struct summary summary = { .leaves_stdout = options->extensions.script };

	summary_prepare(&summary, run->session, &options->common);
	return summary_finish(&summary, result, &run->error);
}

static int report(const struct run *run, int status)
{
	fprintf(stderr, "auxflow: %s\n", run->error.message);
	return status;
}

/* A dlfilter's stop() may use names that it was given, and those last as long as the session. */
static int wind_down(struct run *run, int result)
{
	int status = dlfilter_exit_status(run->dlfilter);

	if (status < 0)
		status = result && !scripting_stopped(run->sink.scripting)
				 ? report(run, EXIT_FAILURE)
				 : EXIT_SUCCESS;
	if (scripting_close(run->sink.scripting) && !status)
		status = EXIT_FAILURE;
	if (dlfilter_close(run->dlfilter, &run->error))
		status = report(run, EXIT_FAILURE);
	auxflow_session_destroy(run->session);
	script_sink_free(&run->sink);
	terminal_close(&run->terminal);
	return status;
}

static struct dlfilter *open_dlfilter(struct run *run)
{
	const struct script_options *options = &run->options;
	struct dlfilter_options given = {
		.name = options->extensions.dlfilter,
		.arguments = options->extensions.dlfilter_arguments,
		.argument_count = options->extensions.dlfilter_argument_count,
		.dialect = options->common.dialect,
		.recording = run->source->recording,
		.long_image_names = options->print.long_image_names,
		.beside_script = options->extensions.script,
		.shard = options->shards.shard,
		.shard_count = options->shards.count,
	};

	return dlfilter_open(&given, &run->error);
}

static int read_recording(struct run *run)
{
	const struct script_options *options = &run->options;
	bool has_trace = false;
	bool knows_events = !options->header_only && !run->source->recording->is_pipe;
	const char *job = knows_events ? foreign_job(options, run->source, &has_trace) : NULL;

	if (job && !has_trace)
		return handover(run->words, job);
	if (job)
		warn_of_job_left_out(job, "a trace");
	if (options->addr2line)
		auxflow_warn("--addr2line: source lines are read without another program");
	if (options->extensions.dlfilter && !(run->dlfilter = open_dlfilter(run)))
		return report(run, EXIT_FAILURE);

	int result = print_recording(run);

	return wind_down(run, result | perfdata_check_size(run->source, &run->error));
}

static int follow_options(struct run *run)
{
	const struct script_options *options = &run->options;
	char *const *operands = options->extensions.operands;
	const char *job = foreign_command(options);
	struct perfdata_options reading = {
		.unordered = options->unsorted_dump || options->show.rounds,
		.unmerged_chains = !options->merge_callchains,
	};

	if (!options->extensions.script && asks_for_live_trace(operands) &&
	    installed_scripts_trace_live(operands, options->common.dialect, &run->error))
		return report(run, EXIT_FAILURE);
	if (job)
		return handover(run->words, job);
	if (options->extensions.list_dlfilters) {
		dlfilter_list(options->common.verbose);
		return EXIT_SUCCESS;
	}
	if (options->extensions.list_scripts)
		return installed_scripts_list(&run->error) ? report(run, EXIT_FAILURE)
							   : EXIT_SUCCESS;
	if (options->extensions.script && !strcmp(options->extensions.script, "lang")) {
		fputs("Scripts are in Python (FILE.py or python:FILE). perf runs those in Perl.\n",
		      stderr);
		return EXIT_SUCCESS;
	}
	if (!options->extensions.script && asks_for_report(operands) &&
	    installed_scripts_report(operands, options->common.dialect, &run->error))
		return report(run, EXIT_FAILURE);
	run->source = common_options_open(&options->common, &reading, &run->error);
	if (!run->source)
		return report(run, EXIT_FAILURE);

	int status = read_recording(run);

	run->source->close(run->source);
	return status;
}

int script_main(int argc, char **argv, bool may_page)
{
	struct run run = { .words = argv, .may_page = may_page };
	int parsed = script_options_parse(&run.options, argc, argv, &run.error);
	int status = EXIT_SUCCESS;

	if (parsed == OPTIONS_FAILED)
		status = report(&run, EXIT_USAGE);
	else if (parsed != OPTIONS_ANSWERED)
		status = follow_options(&run);
	script_options_free(&run.options);
	return status;
}
