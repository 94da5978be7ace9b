/* The command line of "inject", and the choice of its job. */
#include "inject.h"

#include "command/handover.h"
#include "command/window.h"
#include "jobs.h"
#include "options/common.h"
#include "perfdata/directory.h"

#include <auxflow/pt_correlate.h>
#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <private/host.h>
#include <stdlib.h>
#include <unistd.h>

struct correlation_option {
	bool given;
	const char *arguments;
};

struct guest_option {
	char path[4096]; /* empty if the option was not given */
	struct guest_data data;
};

struct inject_options {
	struct common_options common;
	struct filter_options window;	 /* only --last and --around */
	struct auxflow_time_range times; /* what they come to */
	const char *output;
	bool strip;
	struct correlation_option correlation;
	struct guest_option guest;

	/* Jobs that the real perf does. */
	bool build_ids, sched_stat, jit, unwinds, aslr;
	const char *known_build_ids, *unwind_style;
};

static int apply_correlation(void *target, const char *value, bool negated,
			     struct auxflow_error *error)
{
	if (!negated)
		*(struct correlation_option *)target = (struct correlation_option){ true, value };
	return 0;
}

/* ",PID[,OFFSET[,SCALE]]" */
static bool parse_guest_numbers(const char *text, struct guest_data *guest)
{
	char *end = (char *)text;
	unsigned long pid = *end == ',' ? strtoul(end + 1, &end, 0) : 0;

	*guest = (struct guest_data){ .machine_pid = (int32_t)pid, .tsc_scale = 1 };
	if (*end == ',')
		guest->tsc_offset = strtoull(end + 1, &end, 0);
	if (*end == ',')
		guest->tsc_scale = strtod(end + 1, &end);
	return !*end && pid && pid <= INT32_MAX && guest->tsc_scale > 0 &&
	       isfinite(guest->tsc_scale);
}

static int apply_guest_data(void *target, const char *value, bool negated,
			    struct auxflow_error *error)
{
	struct guest_option *guest = target;
	size_t length = value ? strcspn(value, ",") : 0;

	if (negated)
		return 0;
	if (*guest->path)
		return auxflow_fail(error, "one run takes one guest");
	if (!length || length >= sizeof(guest->path) ||
	    !parse_guest_numbers(value + length, &guest->data))
		return auxflow_fail(error, "expected =PATH,PID[,TSC_OFFSET[,TSC_SCALE]]");
	memcpy(guest->path, value, length);
	return 0;
}

#define AT(member) offsetof(struct inject_options, member)

static const char usage[] =
	"auxflow inject [OPTION]...\n\n"
	"Unlike the other commands, it reads standard input unless -i is given.";

static const struct option_spec specs[] = {
	{ 'o', "output", OPTION_STRING, AT(output), "FILE",
	  "where to write (default: standard output)", NULL },
	{ 0, "strip", OPTION_FLAG, AT(strip), NULL,
	  "with --itrace, keep only the synthesized samples", NULL },
	{ 0, "vm-time-correlation", OPTION_OPTIONAL, AT(correlation),
	  "[dry-run] [OFFSET[:VMCS,...]]...", "turn the guests' TSC packets into the host's time",
	  apply_correlation },
	{ 0, "guest-data", OPTION_OPTIONAL, AT(guest), "PATH,PID[,OFFSET[,SCALE]]",
	  "add the sideband that was recorded inside a guest", apply_guest_data },
	{ 'b', "build-ids", OPTION_FLAG, AT(build_ids), NULL, "handed to perf", NULL },
	{ 0, "buildid-all", OPTION_FLAG, AT(build_ids), NULL, "handed to perf", NULL },
	{ 'B', "mmap2-buildids", OPTION_FLAG, AT(build_ids), NULL, "handed to perf", NULL },
	{ 0, "mmap2-buildid-all", OPTION_FLAG, AT(build_ids), NULL, "handed to perf", NULL },
	{ 0, "known-build-ids", OPTION_STRING, AT(known_build_ids), "LIST", "handed to perf",
	  NULL },
	{ 's', "sched-stat", OPTION_FLAG, AT(sched_stat), NULL, "handed to perf", NULL },
	{ 'j', "jit", OPTION_FLAG, AT(jit), NULL, "handed to perf", NULL },
	{ 0, "convert-callchain", OPTION_FLAG, AT(unwinds), NULL, "handed to perf", NULL },
	{ 0, "unwind-style", OPTION_STRING, AT(unwind_style), "LIBRARIES",
	  "for --convert-callchain", NULL },
	{ 0, "aslr", OPTION_FLAG, AT(aslr), NULL, "handed to perf", NULL },
	{ 0, "ignore-vmlinux", OPTION_FLAG, AT(common.images.ignore_vmlinux), NULL,
	  "read the kernel only through kallsyms and kcore", NULL },
};

static const char *job_for_perf(const struct inject_options *options)
{
	if (options->jit)
		return "merging jitdump files";
	if (options->unwinds)
		return "DWARF unwinding";
	if (options->aslr)
		return "moving addresses";
	if (options->build_ids || options->known_build_ids)
		return "injecting build ids";
	return options->sched_stat ? "merging scheduler statistics" : NULL;
}

static int check_correlation(const struct inject_options *options, struct auxflow_error *error)
{
	if (strcmp(options->common.input, "-") == 0)
		return auxflow_fail(error, "--vm-time-correlation needs a file: name it with -i");
	if (strcmp(options->output, "-") != 0)
		return auxflow_fail(error,
				    "--vm-time-correlation changes its input, and takes no -o");
	if (!options->common.force &&
	    !auxflow_pt_correlation_is_dry(options->correlation.arguments))
		return auxflow_fail(error,
				    "--vm-time-correlation changes its input, so it needs --force");
	return 0;
}

static int check_options(const struct inject_options *options, struct auxflow_error *error)
{
	bool decodes = options->common.itrace.given;

	if (options->common.plugin_count && !decodes)
		return auxflow_fail(
			error,
			"--plugin needs --itrace; with --itrace=e, only plugins make samples");
	if ((options->window.has_last || options->window.around) && !decodes)
		return auxflow_fail(error, "--last and --around need --itrace");
	if (options->strip && !decodes)
		return auxflow_fail(error, "--strip needs --itrace");
	if (decodes + options->correlation.given + (*options->guest.path != 0) > 1)
		return auxflow_fail(error, "--itrace, --vm-time-correlation and --guest-data each "
					   "need a run of their own");
	if (options->correlation.given)
		return check_correlation(options, error);
	if (strcmp(options->output, "-") == 0 && isatty(STDOUT_FILENO))
		return auxflow_fail(
			error, "a recording is not written to a terminal: name a file with -o");
	return 0;
}

/* Copies each folder whose name starts with kcore_dir, or with a @new_name only that one. */
static int add_kernel_folders(struct writer *writer, const struct auxflow_source *source,
			      const char *new_name, struct auxflow_error *error)
{
	const char *path = source->recording->directory;
	DIR *directory = path ? opendir(path) : NULL;
	size_t compared = new_name ? sizeof(KERNEL_FOLDER) : strlen(KERNEL_FOLDER);
	int result = 0;

	if (!directory)
		return path ? auxflow_fail(error, "%s: %s", path, strerror(errno)) : 0;
	for (struct dirent *entry; result == 0 && (entry = readdir(directory));)
		if (strncmp(entry->d_name, KERNEL_FOLDER, compared) == 0)
			result = writer_add_folder(writer, path, entry->d_name,
						   new_name ? new_name : entry->d_name, error);
	closedir(directory);
	return result;
}

static int run_with_guest(const struct inject_options *options, struct auxflow_source *source,
			  struct writer *writer, struct auxflow_error *error)
{
	struct common_options of_guest = options->common;
	struct guest_data guest = options->guest.data;
	char folder[sizeof(KERNEL_FOLDER "__2147483647")];

	of_guest.input = options->guest.path;
	guest.source = common_options_open(
		&of_guest, &(struct perfdata_options){ .unmerged_chains = true }, error);
	if (!guest.source)
		return -1;
	snprintf(folder, sizeof(folder), KERNEL_FOLDER "__%u", (unsigned)guest.machine_pid);

	int result = add_kernel_folders(writer, guest.source, folder, error);

	if (result == 0)
		result = inject_guest(source, writer, &guest, error);
	result |= perfdata_check_size(guest.source, error);
	guest.source->close(guest.source);
	return result;
}

static int fill_output(const struct inject_options *options, struct auxflow_source *source,
		       struct writer *writer, struct auxflow_error *error)
{
	struct auxflow_session_options session = common_options_session(&options->common);

	session.source = source;
	if (!options->strip && add_kernel_folders(writer, source, NULL, error) < 0)
		return -1;
	if (options->common.itrace.given)
		return inject_samples(session, &options->common, writer, options->strip, error);
	if (*options->guest.path)
		return run_with_guest(options, source, writer, error);
	return inject_nothing(source, writer, error);
}

static int write_output(const struct inject_options *options, struct auxflow_source *source,
			struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = &options->common.itrace.values;
	struct writer_options writing = { .path = options->output, .source = source };
	struct writer writer;

	if (options->common.itrace.given && !options->strip)
		writing.added_fields = inject_added_fields(itrace);

	int result = writer_open(&writer, &writing, error);

	if (result == 0)
		result = fill_output(options, source, &writer, error);
	if (result == 0)
		result = writer_finish(&writer, error);
	writer_close(&writer);
	return result;
}

static int find_window(struct inject_options *options, struct auxflow_source *source,
		       struct auxflow_error *error)
{
	struct auxflow_itrace *itrace = &options->common.itrace.values;

	if (window_find(&options->times, &options->window, &options->common, source, error))
		return -1;
	itrace->ranges = &options->times;
	itrace->range_count = options->times.start != 0;
	return 0;
}

static int run(struct inject_options *options, struct auxflow_error *error)
{
	bool decodes = options->common.itrace.given;
	struct perfdata_options reading = { .unordered = !decodes && !*options->guest.path,
					    .ignores_rounds = decodes,
					    .unmerged_chains = true };

	if (common_options_finish(&options->common, error) < 0 || check_options(options, error) < 0)
		return -1;

	struct auxflow_source *source = common_options_open(&options->common, &reading, error);

	if (!source)
		return -1;

	int result = find_window(options, source, error);

	if (result == 0)
		result = options->correlation.given
				 ? inject_host_time(source, options->correlation.arguments, error)
				 : write_output(options, source, error);

	/* A file was checked before it appeared. */
	if (result < 0 || strcmp(options->output, "-") == 0)
		result |= perfdata_check_size(source, error);
	source->close(source);
	return result;
}

int inject_main(int argc, char **argv)
{
	struct inject_options options = { .common = { .input = "-", .itrace.sampled = true },
					  .output = "-" };
	const struct option_group groups[] = {
		{ specs, AUXFLOW_COUNT(specs), &options },
		common_options_group(&options.common),
		filter_window_group(&options.window),
		{ 0 },
	};
	struct auxflow_error error;
	int operand = options_parse(groups, usage, argc, argv, &error);

	if (operand == OPTIONS_ANSWERED)
		return 0;
	if (operand > 0 && operand < argc)
		auxflow_fail(&error, "inject takes no argument such as '%s'", argv[operand]);
	else if (operand > 0 && job_for_perf(&options))
		return handover(argv, job_for_perf(&options));
	else if (operand > 0 && run(&options, &error) == 0)
		return 0;
	fprintf(stderr, "auxflow: %s\n", error.message);
	return operand == argc ? EXIT_FAILURE : EXIT_USAGE;
}
