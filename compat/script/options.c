#include "script/options.h"

#include "options/dialect.h"
#include "python/paths.h"
#include <stdlib.h>

#define DEFAULT_MAX_STACK 127

#define AT(member) offsetof(struct script_options, member)
#define FLAG(letter, name, member, help)                                                           \
	{                                                                                          \
		letter, name, OPTION_FLAG, AT(member), NULL, help, NULL                            \
	}
#define STRING(letter, name, member, value, help)                                                  \
	{                                                                                          \
		letter, name, OPTION_STRING, AT(member), value, help, NULL                         \
	}

/* The options that stand for others. Their order among -F and --itrace matters. */
static int expand(struct script_options *options, const char *fields, const char *itrace,
		  struct auxflow_error *error)
{
	options->print.nanoseconds = true;
	if (fields_apply(&options->print.fields, fields, false, error))
		return -1;
	return itrace_option_apply(&options->common.itrace, itrace, false, error);
}

static int apply_insn_trace(void *target, const char *value, bool negated,
			    struct auxflow_error *error)
{
	if (!value || !*value || !strcmp(value, "raw"))
		return expand(target, "+insn,-event,-period", "i0nse", error);
	if (!strcmp(value, "disasm"))
		return expand(target, "+disasm,-event,-period", "i0nse", error);
	return auxflow_fail(error, "choose raw or disasm, not '%s'", value);
}

static int apply_call_trace(void *target, const char *value, bool negated,
			    struct auxflow_error *error)
{
	struct script_options *options = target;

	options->print.padded_image_names = true;
	return expand(options, "-ip,-addr,-event,-period,+callindent", "cewp", error);
}

static int apply_call_ret_trace(void *target, const char *value, bool negated,
				struct auxflow_error *error)
{
	return expand(target, "-ip,-addr,-event,-period,+callindent,+flags", "crewp", error);
}

static int apply_dlarg(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	struct extension_options *options = target;

	if (auxflow_grow(&options->dlfilter_arguments, &options->dlfilter_argument_capacity,
			 options->dlfilter_argument_count + 1, sizeof(value)))
		return auxflow_out_of_memory(error);
	options->dlfilter_arguments[options->dlfilter_argument_count++] = value;
	return 0;
}

static const struct option_spec specs[] = {
	{ 'F', "fields", OPTION_CALL, AT(print.fields), "[TYPE:]LIST",
	  "the fields to print, or +field and -field", fields_apply },
	{ 0, "insn-trace", OPTION_OPTIONAL, 0, "raw|disasm", "print every instruction",
	  apply_insn_trace },
	{ 0, "call-trace", OPTION_OPTIONAL, 0, NULL, "print calls, indented", apply_call_trace },
	{ 0, "call-ret-trace", OPTION_OPTIONAL, 0, NULL, "print calls and returns, indented",
	  apply_call_ret_trace },
	FLAG(0, "xed", print.xed, "disassemble instructions instead of printing their bytes"),
	FLAG(0, "ns", print.nanoseconds, "print times to the nanosecond"),
	FLAG(0, "reltime", print.relative_time, "print times since the first line"),
	FLAG(0, "deltatime", print.delta_time, "print times since the previous line"),
	FLAG('L', "Latency", print.latency_format, "use narrow comm and cpu columns"),
	FLAG(0, "demangle", demangle, "demangle symbols (default)"),
	FLAG(0, "demangle-kernel", common.images.demangle_kernel, "demangle the kernel's too"),
	FLAG(0, "show-kernel-path", print.long_image_names, "name the kernel by its file"),
	FLAG(0, "full-source-path", print.full_source_paths,
	     "name source files with their folders"),
	FLAG('G', "hide-call-graph", print.hide_callchains, "leave out recorded call chains"),
	{ 0, "max-stack", OPTION_UNSIGNED, AT(print.max_stack), "N",
	  "cut call chains after N frames (default: 127)", NULL },
	STRING(0, "stop-bt", print.stop_symbols, "SYMBOLS", "cut call chains after these symbols"),
	{ 0, "max-blocks", OPTION_INTEGER, AT(print.max_blocks), "N",
	  "print at most N blocks for brstackinsn", NULL },

	STRING(0, "graph-function", print.graph_functions, "SYMBOLS",
	       "only these functions and what they call"),
	STRING(0, "switch-on", switch_on, "EVENT", "start printing at each such event"),
	STRING(0, "switch-off", switch_off, "EVENT", "stop printing at each such event"),
	FLAG(0, "show-on-off-events", show_switching_events, "print those events as well"),

	FLAG(0, "show-task-events", show.tasks, "print fork, comm and exit records"),
	FLAG(0, "show-mmap-events", show.maps, "print mmap records"),
	FLAG(0, "show-switch-events", show.switches, "print context switches"),
	FLAG(0, "show-namespace-events", show.namespaces, "print namespace records"),
	FLAG(0, "show-cgroup-events", show.cgroups, "print cgroup records"),
	FLAG(0, "show-lost-events", show.losses, "print records of lost data"),
	FLAG(0, "show-round-events", show.rounds, "print the ends of rounds, and do not sort"),
	FLAG(0, "show-bpf-events", show.bpf, "print BPF and ksymbol records"),
	FLAG(0, "show-text-poke-events", show.text_pokes, "print changes to the kernel's code"),
	FLAG(0, "merge-callchains", merge_callchains,
	     "join deferred user frames to their samples (default)"),
	FLAG(0, "header", header, "print the recording's header first"),
	FLAG(0, "header-only", header_only, "print nothing but the header"),
	FLAG('I', "show-info", full_header, "print all of the header"),
	FLAG('D', "dump-raw-trace", dump, "print every record and packet"),
	FLAG(0, "dump-unsorted-raw-trace", unsorted_dump, "the same, in the file's order"),
	FLAG('d', "debug-mode", check_order, "only report samples that are out of order"),
	FLAG(0, "per-event-dump", print.per_event_dump,
	     "write each event's samples to its own file"),

	STRING('s', "script", extensions.script, "FILE", "give the samples to a script"),
	STRING('g', "gen-script", extensions.generate, "LANGUAGE", "write a script to start from"),
	FLAG('l', "list", extensions.list_scripts, "list the installed scripts"),
	STRING(0, "dlfilter", extensions.dlfilter, "FILE", "filter samples by a shared object"),
	{ 0, "dlarg", OPTION_CALL, AT(extensions), "WORD", "an argument for the dlfilter",
	  apply_dlarg },
	FLAG(0, "list-dlfilters", extensions.list_dlfilters, "list the installed dlfilters"),

	FLAG('a', "all-cpus", all_cpus, "for perf: let a script record all CPUs"),
	FLAG(0, "inline", print.inlined_frames,
	     "show inlined frames in call chains (default in dialect 7.3)"),
	STRING(0, "unwind-style", unwind_style, "LIBRARIES",
	       "for perf: what unwinds DWARF call chains"),
	FLAG(0, "stitch-lbr", stitch_lbr, "for perf: join LBR call chains"),
	STRING(0, "addr2line", addr2line, "FILE", "for perf: the program that finds source lines"),
};

static int finish(struct script_options *options, struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = &options->common.itrace.values;
	struct extension_options *extensions = &options->extensions;

	if (options->print.relative_time && options->print.delta_time)
		return auxflow_fail(error, "choose --reltime or --deltatime, not both");
	if (!extensions->script && extensions->operands[0] &&
	    has_python_suffix(extensions->operands[0]))
		extensions->script = *extensions->operands++;
	if (common_options_finish(&options->common, error) ||
	    fields_finish(&options->print.fields, options->common.dialect, error))
		return -1;
	options->common.images.no_demangle = !options->demangle;
	options->print.filter.relative_time = options->print.relative_time;
	options->print.inlined_frames &= options->common.dialect->inlined_frames;
	options->show.deferred_chains = !options->merge_callchains;
	options->dump |= options->unsorted_dump;
	if ((itrace->callchain || itrace->add_callchain) &&
	    itrace->callchain_size > options->print.max_stack)
		options->print.max_stack = itrace->callchain_size;
	return 0;
}

static int check_shards(const struct script_options *options, struct auxflow_error *error)
{
	const struct shard_options *shards = &options->shards;

	if (shards->shard && options->print.per_event_dump)
		return auxflow_fail(error, "choose --shard or --per-event-dump, not both");
	if (shards->shard && options->extensions.script)
		return auxflow_fail(error, "choose --shard or a script, not both");
	if (shards->plan.checkpoints && options->extensions.dlfilter)
		return auxflow_fail(error, "a checkpoint cannot hold the state of a dlfilter; "
					   "run the shards without checkpoints");
	return 0;
}

int script_options_parse(struct script_options *options, int argc, char **argv,
			 struct auxflow_error *error)
{
	const struct option_group groups[] = {
		common_options_group(&options->common),
		filter_options_group(&options->print.filter),
		shard_options_group(&options->shards),
		{ specs, AUXFLOW_COUNT(specs), options },
		{ 0 },
	};

	*options = (struct script_options){ .demangle = true,
					    .merge_callchains = true,
					    .print.inlined_frames = true,
					    .print.max_stack = DEFAULT_MAX_STACK };
	fields_init(&options->print.fields);

	int operands = options_parse(groups, "auxflow script [OPTION]... [SCRIPT [ARGUMENT]...]",
				     argc, argv, error);

	if (operands <= 0)
		return operands;
	options->extensions.operands = argv + operands;
	if (finish(options, error) ||
	    shard_options_finish(&options->shards, &options->common, groups, argc, argv, error))
		return OPTIONS_FAILED;
	return check_shards(options, error) ? OPTIONS_FAILED : 1;
}

void script_options_free(struct script_options *options)
{
	free(options->extensions.dlfilter_arguments);
	shard_options_free(&options->shards);
}
