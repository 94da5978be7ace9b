/* The command line of "script". */
#ifndef COMPAT_SCRIPT_OPTIONS_H
#define COMPAT_SCRIPT_OPTIONS_H

#include "options/shards.h"
#include "script/print/options.h"

/* The --show-*-events options. */
struct shown_records {
	bool tasks, maps, switches, namespaces, cgroups, losses, rounds, bpf, text_pokes;
	bool deferred_chains; /* with --no-merge-callchains */
};

/* Scripts and dlfilters. */
struct extension_options {
	const char *script, *generate, *dlfilter;
	bool list_scripts, list_dlfilters;
	const char **dlfilter_arguments;
	size_t dlfilter_argument_count, dlfilter_argument_capacity;
	char **operands; /* the words after the options, up to a NULL */
};

struct script_options {
	struct common_options common;
	struct print_options print;
	const char *switch_on, *switch_off;
	bool show_switching_events;
	struct shown_records show;
	struct extension_options extensions;

	bool dump, unsorted_dump, check_order;
	bool header, header_only, full_header;
	struct shard_options shards;

	bool demangle, stitch_lbr, merge_callchains;

	/* These bear only on work that is handed to perf. */
	bool all_cpus;
	const char *addr2line, *unwind_style;
};

/* Returns 1, or an options_result. Free @options in any case. */
int script_options_parse(struct script_options *options, int argc, char **argv,
			 struct auxflow_error *error);
void script_options_free(struct script_options *options);

#endif
