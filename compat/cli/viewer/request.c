#include "cli/viewer/request.h"

#include <string.h>

#define MOST_OPTIONS 128

/* An option is its name, after its letter and a colon if it has one. */
struct viewer_command {
	const char *const *flags, *const *with_value, *const *with_optional_value;
	/* These show the recording itself, and not only its samples. */
	const char *const *about_the_file;
};

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SHARED_FLAGS                                                                               \
	"stdio", "tui", "gtk", "m:modules", "n:show-nr-samples", "source", "asm-raw", "demangle",  \
		"demangle-kernel", "show-total-period", "group", "skip-empty"
#define SHARED_WITH_VALUE                                                                          \
	"d:dsos", "M:disassembler-style", "prefix", "prefix-strip", "objdump", "addr2line",        \
		"percent-type", "percent-limit"

/* clang-format off */
static const struct viewer_command report = {
	NAMES(SHARED_FLAGS, "show-cpu-utilization", "showcpuutilization",
	      "x:exclude-other", "children", "G:inverted", "U:hide-unresolved", "I:show-info",
	      "b:branch-stack", "branch-history", "mem-mode", "full-source-path",
	      "show-ref-call-graph", "stitch-lbr", "raw-trace", "H:hierarchy", "inline", "ns",
	      "show-on-off-events", "total-cycles", "disable-order", "latency"),
	NAMES(SHARED_WITH_VALUE, "pretty", "s:sort", "F:fields", "p:parent", "max-stack",
	      "ignore-callees", "S:symbols", "symbol-filter", "w:column-widths",
	      "t:field-separator", "group-sort-idx", "samples", "percentage", "socket-filter",
	      "time-quantum", "switch-on", "switch-off", "parallelism", "addr2line-style",
	      "unwind-style"),
	NAMES("g:call-graph", "stdio-color"),
	NAMES("D:dump-raw-trace", "stats", "tasks", "mmaps", "header", "header-only", "T:threads"),
};

static const struct viewer_command annotate = {
	NAMES(SHARED_FLAGS, "stdio2", "l:print-line", "P:full-paths", "skip-missing", "type-stat",
	      "insn-stat", "code-with-type"),
	NAMES(SHARED_WITH_VALUE, "s:symbol"),
	NAMES("stdio-color", "data-type"),
	NAMES("D:dump-raw-trace"),
};
/* clang-format on */

#define AT(member) offsetof(struct viewer_request, member)
#define REPORT_ONLY 5

static const struct option_spec decoding_specs[] = {
	{ 'i', "input", OPTION_STRING, .offset = AT(common.input) },
	{ 'f', "force", OPTION_FLAG, .offset = AT(common.force) },
	{ 'v', "verbose", OPTION_FLAG, .offset = AT(common.verbose) },
	{ 'q', "quiet", OPTION_FLAG, .offset = AT(common.quiet) },
	{ 0, "itrace", OPTION_OPTIONAL, AT(common.itrace), .apply = itrace_option_apply },
	{ 0, "symfs", OPTION_STRING, .offset = AT(common.images.symfs) },
	{ 'k', "vmlinux", OPTION_STRING, .offset = AT(common.images.vmlinux) },
	{ 0, "ignore-vmlinux", OPTION_FLAG, .offset = AT(common.images.ignore_vmlinux) },
	{ 'C', "cpu", OPTION_STRING, .offset = AT(filter.cpus) },
	/* The last REPORT_ONLY. */
	{ 0, "kallsyms", OPTION_STRING, .offset = AT(common.images.kallsyms) },
	{ 0, "time", OPTION_STRING, .offset = AT(filter.time) },
	{ 'c', "comms", OPTION_STRING, .offset = AT(comms) },
	{ 0, "pid", OPTION_STRING, .offset = AT(pids) },
	{ 0, "tid", OPTION_STRING, .offset = AT(tids) },
};

/* The options that only perf acts on. They are parsed so that no value is taken for an option. */
struct other_options {
	struct option_spec specs[MOST_OPTIONS];
	size_t count;
	bool flag, is_about_the_file;
	const char *value;
};

static int ignore(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	return 0;
}

static void add(struct other_options *others, const char *const *names, enum option_type type,
		size_t offset)
{
	for (; *names && others->count < MOST_OPTIONS; names++) {
		bool has_letter = (*names)[1] == ':';

		others->specs[others->count++] =
			(struct option_spec){ (char)(has_letter ? **names : 0),
					      has_letter ? *names + 2 : *names, type, offset,
					      .apply = ignore };
	}
}

/* perf reads options on both sides of an operand. */
static int parse(const struct option_group *groups, int argc, char **argv,
		 struct auxflow_error *error)
{
	for (int done = 0, operand; done < argc; done += operand)
		if ((operand = options_parse(groups, "", argc - done, argv + done, error)) <= 0)
			return -1;
	return 0;
}

/* Our parser would answer these itself. */
static bool asks_for_help(char *const *argv, int end)
{
	for (int i = 1; i < end; i++)
		if (!strcmp(argv[i], "-h") || !strncmp(argv[i], "--help", strlen("--help")) ||
		    !strcmp(argv[i], "--list-opts"))
			return true;
	return false;
}

/* The first of @groups is the window's. */
static int read_words(struct viewer_request *request, const struct option_group *groups,
		      char **argv, struct auxflow_error *error)
{
	int end = 1;

	while (argv[end] && strcmp(argv[end], "--"))
		end++;

	bool is_help = asks_for_help(argv, end);
	int result = is_help ? auxflow_fail(error, "it is for perf to answer")
			     : parse(groups, end, argv, error);

	request->options_end = options_remove(groups, groups, end, argv);
	request->has_window = result ? !is_help && request->options_end < end
				     : request->window.has_last || request->window.around;
	return result;
}

int viewer_request_read(struct viewer_request *request, char **argv, struct auxflow_error *error)
{
	const struct viewer_command *command = strcmp(argv[0], "report") ? &annotate : &report;
	struct other_options others = { 0 };

	*request = (struct viewer_request){ .common.itrace.sampled = true,
					    .is_report = command == &report };
	add(&others, command->flags, OPTION_FLAG, offsetof(struct other_options, flag));
	add(&others, command->with_value, OPTION_STRING, offsetof(struct other_options, value));
	add(&others, command->with_optional_value, OPTION_OPTIONAL, 0);
	add(&others, command->about_the_file, OPTION_FLAG,
	    offsetof(struct other_options, is_about_the_file));

	const struct option_group groups[] = {
		filter_window_group(&request->window),
		{ decoding_specs,
		  AUXFLOW_COUNT(decoding_specs) - (command == &report ? 0 : REPORT_ONLY), request },
		{ others.specs, others.count, &others },
		{ 0 },
	};
	const struct itrace_option *itrace = &request->common.itrace;

	if (read_words(request, groups, argv, error))
		return -1;
	/* The log that is asked for is that of perf's own decoder. */
	request->shows_samples = !others.is_about_the_file && itrace->given && !itrace->disabled &&
				 !itrace->values.log;
	return 0;
}
