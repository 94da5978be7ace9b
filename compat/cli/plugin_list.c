#include "cli/plugins.h"
#include "options/parser.h"
#include <auxflow/module.h>
#include <private/host.h>
#include <stdlib.h>

#define HELP_COLUMN 32

static void print_ops(const struct auxflow_plugin *plugin)
{
	const struct {
		bool present;
		const char *name;
	} ops[] = {
		{ plugin->create, "create" },
		{ plugin->queue_data, "queue_data" },
		{ plugin->process_event, "process_event" },
		{ plugin->context_switch, "context_switch" },
		{ plugin->auxtrace_error, "auxtrace_error" },
		{ plugin->synthesize, "synthesize" },
		{ plugin->flush, "flush" },
		{ plugin->destroy, "destroy" },
	};

	printf("  ops:");
	for (size_t i = 0; i < AUXFLOW_COUNT(ops); i++)
		if (ops[i].present)
			printf(" %s", ops[i].name);
	putchar('\n');
}

static void print_option(const struct auxflow_option *option)
{
	int width = printf("  option: %s", option->key);

	if (option->type != AUXFLOW_OPTION_FLAG)
		width += printf("=%s", option->value_name ? option->value_name : "VALUE");
	if (option->help)
		printf("%*s%s", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", option->help);
	if (option->fallback)
		printf(" (default: %s)", option->fallback);
	putchar('\n');
}

static void describe(void *status, const char *name)
{
	struct auxflow_error error;
	struct auxflow_module *module = auxflow_module_open(name, &error);

	if (!module) {
		fflush(stdout);
		fprintf(stderr, "auxflow: %s\n", error.message);
		*(int *)status = EXIT_FAILURE;
		return;
	}

	const struct auxflow_plugin *plugin = auxflow_module_plugin(module);

	printf("%s: %s\n", plugin->name, plugin->summary ? plugin->summary : "");
	if (plugin->aux_type)
		printf("  kind: decoder of AUX type %u\n", plugin->aux_type);
	else
		printf("  kind: synthesizer%s\n", plugin->command_itrace ? ", subcommand" : "");
	printf("  file: %s\n", auxflow_module_path(module));
	print_ops(plugin);
	for (size_t i = 0; i < plugin->option_count; i++)
		print_option(&plugin->options[i]);
	auxflow_module_close(module);
}

static void print_name(void *argument, const char *name)
{
	puts(name);
}

static void print_command_name(void *argument, const char *name)
{
	if (plugin_has_command(name))
		puts(name);
}

static void print_command(void *argument, const char *name)
{
	struct auxflow_error ignored;
	struct auxflow_module *module = auxflow_module_open(name, &ignored);
	const struct auxflow_plugin *plugin = module ? auxflow_module_plugin(module) : NULL;

	if (plugin && plugin->command_itrace)
		printf("  %-10s %s\n", name, plugin->summary ? plugin->summary : "");
	auxflow_module_close(module);
}

void plugin_print_commands(void)
{
	struct auxflow_error ignored;

	auxflow_module_names(print_command, NULL, &ignored);
}

struct listing {
	bool names, commands;
};

static const struct option_spec specs[] = {
	{ 0, "names", OPTION_FLAG, offsetof(struct listing, names), NULL,
	  "print only the plugins' names", NULL },
	{ 0, "commands", OPTION_FLAG, offsetof(struct listing, commands), NULL,
	  "print only the names of the subcommands", NULL },
};

int plugin_list_main(int argc, char **argv)
{
	struct listing listing = { 0 };
	const struct option_group groups[] = { { specs, AUXFLOW_COUNT(specs), &listing }, { 0 } };
	struct auxflow_error error;
	int first = options_parse(groups, "auxflow plugins [OPTION]... [NAME-OR-PATH]...", argc,
				  argv, &error);
	int status = EXIT_SUCCESS;
	void (*visit)(void *, const char *) = listing.names ? print_name : describe;

	if (first == OPTIONS_ANSWERED)
		return EXIT_SUCCESS;
	if (listing.commands)
		visit = print_command_name;
	for (int i = first; first > 0 && i < argc; i++)
		visit(&status, argv[i]);
	if (first < 0 || (first == argc && auxflow_module_names(visit, &status, &error))) {
		fprintf(stderr, "auxflow: %s\n", error.message);
		return first < 0 ? EXIT_USAGE : EXIT_FAILURE;
	}
	return status;
}
