/* A plugin's subcommand: script's input options and filters, its own options, and one session. */
#include "cli/plugins.h"
#include "command/summary.h"
#include "command/terminal.h"
#include "filter/filter.h"
#include "options/common.h"
#include "perfdata/perfdata.h"
#include <auxflow/module.h>
#include <private/host.h>
#include <stdlib.h>

/* What the parser hands to set_option(). */
struct binding {
	struct auxflow_module *module;
	const struct auxflow_option *option;
};

struct command {
	struct auxflow_module *module;
	struct common_options options;
	struct filter_options filter_options;
	struct auxflow_arena arena;
	struct filter filter;
	struct terminal terminal;
	bool has_trace;
	int exit_status;
	struct auxflow_error error;
};

bool plugin_has_command(const char *name)
{
	struct auxflow_error ignored;

	if (!auxflow_module_exists(name))
		return false;

	struct auxflow_module *module = auxflow_module_open(name, &ignored);
	bool is_command = !module || auxflow_module_plugin(module)->command_itrace;

	auxflow_module_close(module);
	return is_command;
}

static int set_option(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	const struct binding *binding = target;

	return auxflow_module_set(binding->module, binding->option->key, negated ? "no" : value,
				  error);
}

static const char *help_of(const struct auxflow_option *option, struct auxflow_arena *arena)
{
	char help[256];

	snprintf(help, sizeof(help), option->fallback ? "%s (default: %s)" : "%s%s",
		 option->help ? option->help : "", option->fallback ? option->fallback : "");
	return auxflow_arena_string(arena, help);
}

static int describe_options(struct command *command, struct option_group *group)
{
	const struct auxflow_plugin *plugin = auxflow_module_plugin(command->module);
	size_t count = plugin->option_count;
	struct option_spec *specs = auxflow_arena_alloc(&command->arena, count * sizeof(*specs));
	struct binding *bindings = auxflow_arena_alloc(&command->arena, count * sizeof(*bindings));

	if (!specs || !bindings)
		return auxflow_out_of_memory(&command->error);
	for (size_t i = 0; i < count; i++) {
		const struct auxflow_option *option = &plugin->options[i];
		bool is_flag = option->type == AUXFLOW_OPTION_FLAG;
		const char *value_name = option->value_name ? option->value_name : "VALUE";

		bindings[i] = (struct binding){ command->module, option };
		specs[i] = (struct option_spec){
			.letter = option->letter,
			.name = option->key,
			.type = is_flag ? OPTION_OPTIONAL : OPTION_CALL,
			.offset = i * sizeof(*bindings),
			.value_name = is_flag ? NULL : value_name,
			.help = help_of(option, &command->arena),
			.apply = set_option,
		};
		if (!specs[i].help)
			return auxflow_out_of_memory(&command->error);
	}
	*group = (struct option_group){ specs, count, bindings };
	return 0;
}

/* Returns 1, or an options_result. The plugin's options come first, so its letters win. */
static int parse(struct command *command, int argc, char **argv)
{
	const struct auxflow_plugin *plugin = auxflow_module_plugin(command->module);
	struct common_options *common = &command->options;
	struct auxflow_error *error = &command->error;
	struct option_group groups[] = { { 0 },
					 common_options_group(common),
					 filter_options_group(&command->filter_options),
					 { 0 } };
	char usage[512];

	snprintf(usage, sizeof(usage), "auxflow %s [OPTION]...\n\n%s", argv[0],
		 plugin->summary ? plugin->summary : "");
	if (plugin->option_count && describe_options(command, &groups[0]))
		return OPTIONS_FAILED;
	if (itrace_option_apply(&common->itrace, plugin->command_itrace, false, error))
		return auxflow_fail_in(error, auxflow_module_path(command->module));

	int parsed = common_options_parse(groups + !plugin->option_count, usage, argc, argv, error);

	if (parsed <= 0)
		return parsed;
	if (common->itrace.disabled)
		return auxflow_fail(error, "--no-itrace leaves %s nothing to do", argv[0]);
	return common_options_finish(common, error) ? OPTIONS_FAILED : 1;
}

static int note_record(void *self, struct auxflow_session *session,
		       const struct auxflow_record *record, bool applied,
		       struct auxflow_error *error)
{
	struct command *command = self;

	command->has_trace |= record->type == AUXFLOW_RECORD_AUXTRACE_INFO;
	return 0;
}

/* The plugin prints its result at the end, and must find the progress line gone. */
static void show_progress(void *terminal, uint64_t done, uint64_t total)
{
	if (done < total - total / 8)
		terminal_show_progress(terminal, done, total);
	else
		terminal_settle(terminal);
}

static int run_session(struct command *command, struct auxflow_source *source)
{
	struct auxflow_itrace *itrace = &command->options.itrace.values;
	struct auxflow_session_options options = common_options_session(&command->options);
	struct auxflow_sink sink = { .size = sizeof(sink), .self = command, .record = note_record };

	terminal_open(&command->terminal, false);
	options.source = source;
	options.sink = &sink;
	options.filter = filter_share(&command->filter, itrace);
	options.command = command->module;
	options.progress = command->terminal.shows_progress ? show_progress : NULL;
	options.progress_argument = &command->terminal;

	struct auxflow_session *session = auxflow_session_create(&options, &command->error);
	int result = session ? auxflow_session_run(session, &command->error) : -1;
	struct summary summary = { 0 };

	if (result)
		perfdata_check_size(source, &command->error);
	else
		command->exit_status = auxflow_session_exit_status(session);
	summary_prepare(&summary, session, &command->options);
	auxflow_session_destroy(session);
	terminal_settle(&command->terminal);
	if (!result && command->has_trace)
		filter_warn_unmatched(&command->filter, "");
	result = summary_finish(&summary, result, &command->error);
	if (!result && !command->has_trace)
		return auxflow_fail(&command->error,
				    "%s: it holds no trace; record with -e intel_pt//",
				    source->recording->path);
	return result;
}

static int read_recording(struct command *command)
{
	struct auxflow_source *source = common_options_open(
		&command->options, &(struct perfdata_options){ 0 }, &command->error);

	if (!source)
		return -1;

	int result =
		filter_init(&command->filter, &command->filter_options, source, &command->error);

	if (!result)
		result = run_session(command, source);
	filter_free(&command->filter);
	source->close(source);
	return result;
}

static int run(struct command *command, int argc, char **argv)
{
	command->module = auxflow_module_open(argv[0], &command->error);
	if (!command->module)
		return EXIT_FAILURE;

	int parsed = parse(command, argc, argv);

	if (parsed == OPTIONS_FAILED)
		return EXIT_USAGE;
	return parsed != OPTIONS_ANSWERED && read_recording(command) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int plugin_command_main(int argc, char **argv)
{
	struct command command = { 0 };
	int status = run(&command, argc, argv);

	if (status)
		fprintf(stderr, "auxflow: %s\n", command.error.message);
	auxflow_module_close(command.module);
	auxflow_arena_free(&command.arena);
	return status ? status : command.exit_status;
}
