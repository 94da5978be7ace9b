#include "options/common.h"

#include "options/dialect.h"
#include "perfdata/perfdata.h"
#include <auxflow/output.h>
#include <errno.h>
#include <fcntl.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_JOBS 4096

#define AT(member) offsetof(struct common_options, member)

static int read_count(const char *text, int64_t most, uint32_t *count, struct auxflow_error *error)
{
	int64_t number;

	if (!parse_decimal(text, 1, most, &number))
		return auxflow_fail(error, "'%s' is not a number from 1 to %lld", text,
				    (long long)most);
	*count = (uint32_t)number;
	return 0;
}

static int apply_jobs(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	return read_count(value, MOST_JOBS, target, error);
}

static int apply_plugin(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	struct common_options *options = target;

	if (options->plugin_count == MOST_PLUGINS)
		return auxflow_fail(error, "at most %d can be added", MOST_PLUGINS);
	options->plugins[options->plugin_count++] = value;
	return 0;
}

static const struct option_spec specs[] = {
	{ 'i', "input", OPTION_STRING, AT(input), "FILE",
	  "the recording, or - for standard input (default: perf.data)", NULL },
	{ 'f', "force", OPTION_FLAG, AT(force), NULL, "read a file that another user owns", NULL },
	{ 'v', "verbose", OPTION_FLAG, AT(verbose), NULL, "say more on standard error", NULL },
	{ 0, "itrace", OPTION_OPTIONAL, AT(itrace), "LETTERS",
	  "what to make of the trace, as in perf-intel-pt(1)", itrace_option_apply },
	{ 0, "symfs", OPTION_STRING, AT(images.symfs), "DIR", "look for binaries under DIR", NULL },
	{ 'k', "vmlinux", OPTION_STRING, AT(images.vmlinux), "FILE", "the kernel's image", NULL },
	{ 0, "kallsyms", OPTION_STRING, AT(images.kallsyms), "FILE", "the kernel's symbols", NULL },
	{ 0, "guestmount", OPTION_STRING, AT(images.guest_mount), "DIR",
	  "holds each guest's files in a folder named by its pid", NULL },
	{ 0, "guestvmlinux", OPTION_STRING, AT(images.guest_vmlinux), "FILE",
	  "the guest kernel's image", NULL },
	{ 0, "guestkallsyms", OPTION_STRING, AT(images.guest_kallsyms), "FILE",
	  "the guest's /proc/kallsyms", NULL },
	{ 0, "guestmodules", OPTION_STRING, AT(images.guest_modules), "FILE",
	  "the guest's /proc/modules", NULL },
	{ 0, "guest-code", OPTION_FLAG, AT(images.guest_code), NULL,
	  "guests run code from their hypervisor's address space", NULL },
	{ 0, "dialect", OPTION_STRING, AT(dialect_name), "RELEASE",
	  "behave as perf 7.3, 7.2, 6.12 (default), 6.1 or the \"installed\" one", NULL },
	{ 0, "quiet", OPTION_FLAG, AT(quiet), NULL, "do not sum up trace errors at the end", NULL },
	{ 0, "strict", OPTION_FLAG, AT(strict), NULL, "fail on trace errors or unusable files",
	  NULL },
	{ 0, "jobs", OPTION_CALL, AT(jobs), "N", "use N threads (default: one for each CPU)",
	  apply_jobs },
	{ 0, "plugin", OPTION_CALL, 0, "NAME[,KEY=VALUE]...",
	  "load this plugin too, by name or path", apply_plugin },
};

struct option_group common_options_group(struct common_options *options)
{
	return (struct option_group){ specs, AUXFLOW_COUNT(specs), options };
}

static int read_variable(const char *name, int64_t most, uint32_t *count,
			 struct auxflow_error *error)
{
	const char *value = getenv(name);

	if (value && *value && read_count(value, most, count, error))
		return auxflow_fail_in(error, name);
	return 0;
}

static int read_environment(struct common_options *options, struct auxflow_error *error)
{
	const char *reference = getenv("AUXFLOW_REFERENCE");

	options->reference = reference && *reference && strcmp(reference, "0");
	if (!options->jobs && read_variable("AUXFLOW_JOBS", MOST_JOBS, &options->jobs, error))
		return -1;
	return read_variable("AUXFLOW_PIECE_SIZE", INT32_MAX, &options->chunk_size, error);
}

static int follow_config(struct common_options *options, struct auxflow_error *error)
{
	const char *cache = getenv("PERF_BUILDID_DIR");

	if (perf_config_read(&options->config, error))
		return -1;
	options->itrace.values.mispredict_all = options->config.mispredict_all;
	options->itrace.values.max_loops = options->config.max_loops;
	if (!cache || !*cache)
		cache = options->config.build_id_cache;
	/* A symfs brings its own cache. */
	if (*cache && !options->images.symfs)
		options->images.build_id_cache = cache;
	return 0;
}

static int check_readable(const char *option, const char *path, struct auxflow_error *error)
{
	if (path && access(path, R_OK))
		return auxflow_fail(error, "%s: %s: %s", option, path, strerror(errno));
	if (path)
		auxflow_protect_input(path, 0);
	return 0;
}

static const char *default_input(void)
{
	struct stat status;

	return !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

int common_options_finish(struct common_options *options, struct auxflow_error *error)
{
	options->dialect = dialect_find(options->dialect_name, error);
	if (!options->dialect || read_environment(options, error) ||
	    itrace_option_finish(&options->itrace, options->dialect, error) ||
	    check_readable("--vmlinux", options->images.vmlinux, error) ||
	    check_readable("--kallsyms", options->images.kallsyms, error))
		return -1;
	if (!options->input)
		options->input = default_input();
	options->images.size = sizeof(options->images);
	options->images.quirks = options->dialect->image_quirks;
	download_line_prepare(&options->download_line, &options->images);
	return follow_config(options, error);
}

int common_options_parse(const struct option_group *groups, const char *usage, int argc,
			 char **argv, struct auxflow_error *error)
{
	int operands = options_parse(groups, usage, argc, argv, error);

	if (operands > 0 && operands < argc)
		return auxflow_fail(error, "unexpected argument '%s'; name the recording with -i",
				    argv[operands]);
	return operands > 0 ? 1 : operands;
}

static bool belongs_to_another_user(const char *path)
{
	struct stat status;

	return strcmp(path, "-") && !stat(path, &status) && status.st_uid &&
	       status.st_uid != geteuid();
}

/* The refusal must not go into the input either, so it goes to the terminal if there is one. */
static int check_standard_error(struct auxflow_error *error)
{
	if (!auxflow_output_refuse_input("/proc/self/fd/2", error))
		return 0;

	int place = open("/dev/tty", O_WRONLY | O_CLOEXEC | O_NOCTTY);

	if (place < 0)
		place = open("/dev/null", O_WRONLY | O_CLOEXEC);
	dup2(place, STDERR_FILENO);
	close(place);
	return auxflow_fail_in(error, "standard error");
}

struct auxflow_source *common_options_open(const struct common_options *options,
					   const struct perfdata_options *reading,
					   struct auxflow_error *error)
{
	const struct auxflow_image_options *images = &options->images;
	struct perfdata_options in_dialect = *reading;

	if (!options->force && belongs_to_another_user(options->input)) {
		auxflow_fail(error, "%s: owned by another user; -f reads it anyway",
			     options->input);
		return NULL;
	}
	in_dialect.lacks_memory_level = !options->dialect->unknown_memory_level;
	in_dialect.literal_names = options->dialect->literal_event_names;
	in_dialect.guests = images->guest_mount || images->guest_vmlinux ||
			    images->guest_kallsyms || images->guest_modules || images->guest_code;

	struct auxflow_source *source = perfdata_open(options->input, &in_dialect, error);

	/* After "> perf.data" this is also the better reason for a recording that is empty. */
	if (!check_standard_error(error) && !auxflow_output_check("-", error))
		return source;
	if (source)
		source->close(source);
	return NULL;
}

struct auxflow_session_options common_options_session(const struct common_options *options)
{
	return (struct auxflow_session_options){
		.size = sizeof(struct auxflow_session_options),
		.images = &options->images,
		.itrace = options->itrace.disabled ? NULL : &options->itrace.values,
		.plugins = options->plugins,
		.plugin_count = options->plugin_count,
		.jobs = options->jobs,
		.chunk_size = options->chunk_size,
		.reference = options->reference,
	};
}
