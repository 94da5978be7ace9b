/* The options of every subcommand that decodes a recording. */
#ifndef COMPAT_OPTIONS_COMMON_H
#define COMPAT_OPTIONS_COMMON_H

#include "options/config.h"
#include "options/download_line.h"
#include "options/itrace.h"
#include "options/parser.h"

#define MOST_PLUGINS 32

struct perfdata_options;

/* Start with zeroes and set itrace.sampled. */
struct common_options {
	const char *input;
	bool force, verbose, quiet, strict;
	struct itrace_option itrace;
	struct auxflow_image_options images;
	const char *dialect_name;
	uint32_t jobs;
	const char *plugins[MOST_PLUGINS];
	size_t plugin_count;

	/* Set by common_options_finish(). */
	const struct dialect *dialect;
	struct perf_config config;
	struct download_line download_line;
	uint32_t chunk_size;
	bool reference;
};

/* -i, -f, -v, --itrace, the options that locate kernels and binaries, and auxflow's own. */
struct option_group common_options_group(struct common_options *options);

/* Like options_parse(), for a command that takes no operands. Returns 1, or an options_result. */
int common_options_parse(const struct option_group *groups, const char *usage, int argc,
			 char **argv, struct auxflow_error *error);

/* After parsing: reads the environment and perf's configuration, and checks the values. */
int common_options_finish(struct common_options *options, struct auxflow_error *error);

/* Opens the input. It sets the members of @reading that follow from @options. */
struct auxflow_source *common_options_open(const struct common_options *options,
					   const struct perfdata_options *reading,
					   struct auxflow_error *error);

/* All but the source and the sink. The result points into @options. */
struct auxflow_session_options common_options_session(const struct common_options *options);

#endif
