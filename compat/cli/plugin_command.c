/* A plugin's subcommand: script's input options and filters, its own options, and its sessions. */
#include "cli/plugins.h"
#include "command/summary.h"
#include "command/terminal.h"
#include "command/window.h"
#include "filter/filter.h"
#include "options/common.h"
#include "options/packed.h"
#include "options/shards.h"
#include "perfdata/perfdata.h"
#include <auxflow/module.h>
#include <limits.h>
#include <private/host.h>
#include <stdlib.h>

/* What the parser hands to set_option(). */
struct binding {
	struct auxflow_module *module;
	const struct auxflow_option *option;
};

/* One recording, and its session. */
struct input {
	struct common_options options;
	struct auxflow_source *source;
	struct filter filter;
	struct auxflow_sink sink;
	struct auxflow_session *session;
	struct summary summary;
	bool has_trace;
};

struct command {
	struct auxflow_module *module;
	struct common_options options;
	struct filter_options filter_options;
	struct shard_options shards;
	bool merges;
	char **operands; /* up to a NULL */
	struct auxflow_arena arena;
	struct input inputs[2];
	size_t input_count;
	struct terminal terminal;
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

/* Options may stand before, between and after them. Returns 1, or an options_result. */
static int parse_operands(struct command *command, const struct option_group *groups,
			  const char *usage, int argc, char **argv)
{
	char **operand = auxflow_arena_alloc(&command->arena, (size_t)argc * sizeof(*operand));

	if (!(command->operands = operand))
		return auxflow_out_of_memory(&command->error);
	for (int at = 0, next; at < argc;) {
		if ((next = options_parse(groups, usage, argc - at, argv + at, &command->error)) <=
		    0)
			return next;
		if ((at += next) < argc)
			*operand++ = argv[at];
	}
	return 1;
}

static int choose_inputs(struct command *command, const char *name)
{
	struct auxflow_error *error = &command->error;
	char **operands = command->operands;

	if (!auxflow_module_plugin(command->module)->compares) {
		command->inputs[command->input_count++].options = command->options;
		return 0;
	}
	if (!operands[0] || !operands[1] || operands[2] || command->options.input)
		return auxflow_fail(error, "name two recordings, without -i: auxflow %s OLD NEW",
				    name);
	if (!strcmp(operands[0], "-") && !strcmp(operands[1], "-"))
		return auxflow_fail(error, "only one recording can come from standard input");
	for (; operands[command->input_count]; command->input_count++) {
		struct common_options *options = &command->inputs[command->input_count].options;

		*options = command->options;
		if (packed_choose_input(options, operands[command->input_count], &command->arena,
					error))
			return -1;
	}
	return 0;
}

static void note_output(void *path, const char *name, const char *value, bool negated)
{
	if (!strcmp(name, "output"))
		*(const char **)path = value ? value : "-";
}

/* A shard writes its part where the report would have been told to go. */
static int plan_shards(struct command *command, const struct option_group *groups, int argc,
		       char **argv)
{
	struct shard_options *shards = &command->shards;
	struct auxflow_error *error = &command->error;

	if (shard_options_finish(shards, &command->inputs->options, groups, argc, argv, error))
		return -1;
	if ((shards->shard || command->merges) && auxflow_module_plugin(command->module)->compares)
		return auxflow_fail(error, "%s cannot run in shards", argv[0]);
	if (command->merges && shards->shard)
		return auxflow_fail(error,
				    "merge takes the parts in place of the options for shards");
	if (command->merges && !*command->operands)
		return auxflow_fail(error, "name the parts to merge");
	shards->plan.parts = command->merges ? command->operands : NULL;
	if (shards->shard && !shards->planned) {
		shards->plan.part = "-";
		options_list(groups, argc, argv, note_output, &shards->plan.part);
	}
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
					 shard_options_group(&command->shards),
					 { 0 } };
	char usage[512];

	snprintf(usage, sizeof(usage), "auxflow %s%s [OPTION]...%s\n\n%s",
		 command->merges ? "merge " : "", argv[0],
		 command->merges    ? " PART..."
		 : plugin->compares ? " OLD NEW"
				    : "",
		 plugin->summary ? plugin->summary : "");
	if (plugin->option_count && describe_options(command, &groups[0]))
		return OPTIONS_FAILED;
	if (itrace_option_apply(&common->itrace, plugin->command_itrace, false, error))
		return auxflow_fail_in(error, auxflow_module_path(command->module));

	const struct option_group *first = groups + !plugin->option_count;
	int parsed = plugin->compares || command->merges
			     ? parse_operands(command, first, usage, argc, argv)
			     : common_options_parse(first, usage, argc, argv, error);

	if (parsed <= 0)
		return parsed;
	if (common->itrace.disabled)
		return auxflow_fail(error, "--no-itrace leaves %s nothing to do", argv[0]);
	if (plugin->shows_all_code &&
	    (command->filter_options.images || command->filter_options.symbols))
		return auxflow_fail(error,
				    "%s shows all code, so it takes neither --dsos nor --symbols",
				    argv[0]);
	if (choose_inputs(command, argv[0]))
		return OPTIONS_FAILED;
	for (size_t i = 0; i < command->input_count; i++)
		if (common_options_finish(&command->inputs[i].options, error))
			return OPTIONS_FAILED;
	return plan_shards(command, first, argc, argv) ? OPTIONS_FAILED : 1;
}

static int note_record(void *self, struct auxflow_session *session,
		       const struct auxflow_record *record, bool applied,
		       struct auxflow_error *error)
{
	struct input *input = self;

	input->has_trace |= record->type == AUXFLOW_RECORD_AUXTRACE_INFO;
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

static int open_input(struct command *command, struct input *input)
{
	input->source = common_options_open(&input->options, &(struct perfdata_options){ 0 },
					    &command->error);
	if (!input->source)
		return -1;
	if (filter_init(&input->filter, &command->filter_options, input->source, &command->error))
		return -1;
	return window_narrow(&input->filter, &command->filter_options, &input->options,
			     input->source, &command->error);
}

static int run_session(struct command *command, struct input *input)
{
	struct auxflow_session_options options = common_options_session(&input->options);

	input->sink = (struct auxflow_sink){ .size = sizeof(input->sink),
					     .self = input,
					     .record = note_record };
	options.source = input->source;
	options.sink = &input->sink;
	options.filter = filter_share(&input->filter, &input->options.itrace.values);
	options.command = command->module;
	options.earlier = input == command->inputs ? NULL : input[-1].session;
	options.progress = command->terminal.shows_progress ? show_progress : NULL;
	options.progress_argument = &command->terminal;
	input->session = shard_options_create_session(&command->shards, &options, &command->error);

	int result = input->session ? auxflow_session_run(input->session, &command->error) : -1;

	if (result)
		perfdata_check_size(input->source, &command->error);
	else
		command->exit_status = auxflow_session_exit_status(input->session);
	summary_prepare(&input->summary, input->session, &input->options);
	if (!result && !input->has_trace)
		return auxflow_fail(&command->error,
				    "%s: it holds no trace; record with -e intel_pt//",
				    input->source->recording->path);
	return result ? -1 : auxflow_session_finish_shards(input->session, &command->error);
}

static int close_input(struct command *command, struct input *input, int result)
{
	char where[PATH_MAX + 8] = "";

	if (command->input_count > 1)
		snprintf(where, sizeof(where), " in %s", input->options.input);
	if (!result && !command->merges && !command->shards.planned)
		filter_warn_unmatched(&input->filter,
				      command->shards.count > 1 ? " in this shard" : where);
	if (*where && input->summary.text.length)
		fprintf(stderr, "auxflow:%s:\n", where);
	result = summary_finish(&input->summary, result, &command->error);
	filter_free(&input->filter);
	if (input->source)
		input->source->close(input->source);
	return result;
}

static int read_recordings(struct command *command)
{
	size_t count = command->input_count;
	int result = 0;

	for (size_t i = 0; i < count && !result; i++)
		result = open_input(command, &command->inputs[i]);
	if (!result)
		terminal_open(&command->terminal, false);
	for (size_t i = 0; i < count && !result; i++)
		result = run_session(command, &command->inputs[i]);
	for (size_t i = count; i--;)
		auxflow_session_destroy(command->inputs[i].session);
	terminal_settle(&command->terminal);
	for (size_t i = 0; i < count; i++)
		result = close_input(command, &command->inputs[i], result);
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
	return parsed != OPTIONS_ANSWERED && read_recordings(command) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int command_main(int argc, char **argv, bool merges)
{
	struct command command = { .merges = merges };
	int status = run(&command, argc, argv);

	if (status)
		fprintf(stderr, "auxflow: %s\n", command.error.message);
	auxflow_module_close(command.module);
	auxflow_arena_free(&command.arena);
	shard_options_free(&command.shards);
	return status ? status : command.exit_status;
}

int plugin_command_main(int argc, char **argv)
{
	return command_main(argc, argv, false);
}

int merge_main(int argc, char **argv)
{
	bool asks = argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"));

	if (argc > 1 && *argv[1] != '-' && plugin_has_command(argv[1]))
		return command_main(argc - 1, argv + 1, true);
	fputs("Usage: auxflow merge REPORT [OPTION]... PART...\n\n"
	      "Makes a report from the parts that \"auxflow REPORT --shard K/N\" wrote. It takes\n"
	      "the options that they had. The parts of script are joined with cat.\n",
	      asks ? stdout : stderr);
	return asks ? EXIT_SUCCESS : EXIT_USAGE;
}
