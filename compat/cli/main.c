/* The auxflow command: two of perf's subcommands, and a way through to the rest. */
#include "cli/doctor/doctor.h"
#include "cli/pack/pack.h"
#include "cli/perf_diff.h"
#include "cli/plugins.h"
#include "cli/signals.h"
#include "cli/viewer/viewer.h"
#include "command/handover.h"
#include "inject/inject.h"
#include "options/parser.h"
#include "options/real_perf.h"
#include "script/script.h"
#include <stdlib.h>
#include <string.h>

static const char help[] =
	"Usage: auxflow [--no-pager] [--buildid-dir DIR] COMMAND [ARGUMENT]...\n"
	"       auxflow --help | --version\n"
	"\n"
	"Decodes Intel PT and BTS recordings as perf does, on all cores.\n"
	"\n"
	"  script     print a recording, like perf script\n"
	"  inject     turn a trace into samples, like perf inject\n"
	"  report     perf report, with the samples for --itrace made here; annotate too\n"
	"  doctor     say how a recording was made, and what it lacks\n"
	"  pack       gather a recording and the files that it needs\n"
	"  merge      make a report from the parts that its shards wrote\n"
	"  plugins    list the plugins, with their options and the commands that they add\n";
static const char more_help[] =
	"\n"
	"\"auxflow COMMAND --help\" lists a command's options. Any other command is run by\n"
	"the real perf, which is sought in AUXFLOW_PERF and then in PATH.\n";

static bool is(const char *word, const char *name)
{
	return word && !strcmp(word, name);
}

/* Tools choose their options for "perf record" by the first line. */
static int print_version(const char *program)
{
	const char *perf = getenv("AUXFLOW_PERF");
	char line[PERF_VERSION_SIZE];

	if (((perf && *perf) || is(basename(program), "perf") || real_perf_was_sought()) &&
	    real_perf_version(line))
		puts(line);
	puts("auxflow version " AUXFLOW_VERSION);
	return EXIT_SUCCESS;
}

/* Returns the first word that is none of perf's global options with a meaning here. */
static char **read_global_options(char **word, bool *may_page)
{
	for (;; word++) {
		if (is(*word, "--no-pager"))
			*may_page = false;
		else if (is(*word, "-p") || is(*word, "--paginate"))
			*may_page = true;
		else if (is(*word, "--buildid-dir") && word[1])
			setenv("PERF_BUILDID_DIR", *++word, 1);
		else if (is(*word, "--debug") && word[1])
			word++; /* it bears only on perf's own standard error */
		else if (*word && !strncmp(*word, "--exec-path=", strlen("--exec-path=")))
			setenv("PERF_EXEC_PATH", strchr(*word, '=') + 1, 1);
		else
			return word;
	}
}

static int dispatch(int argc, char **argv)
{
	bool may_page = true;
	char **command = read_global_options(argv + 1, &may_page);
	int count = argc - (int)(command - argv);

	if (is(*command, "script"))
		return script_main(count, command, may_page);
	if (is(*command, "inject"))
		return inject_main(count, command);
	if (is(*command, "report") || is(*command, "annotate"))
		return viewer_main(argv + 1, command);
	if (is(*command, "doctor"))
		return doctor_main(count, command);
	if (is(*command, "pack"))
		return pack_main(count, command);
	if (is(*command, "merge"))
		return merge_main(count, command);
	if (is(*command, "plugins"))
		return plugin_list_main(count, command);
	if (is(*command, "diff") && diff_is_for_perf(command + 1))
		return handover(argv + 1, "a diff of recordings that hold no trace");
	if (count && plugin_has_command(*command))
		return plugin_command_main(count, command);
	if (is(*command, "verify")) {
		fputs("auxflow: verify is left out of this build, because it needs libipt\n",
		      stderr);
		return EXIT_FAILURE;
	}
	if (count == 1 &&
	    (is(*command, "--version") || is(*command, "-v") || is(*command, "version")))
		return print_version(argv[0]);
	if (count > 1 ||
	    (count && !is(*command, "--help") && !is(*command, "-h") && !is(*command, "help")))
		return handover(argv + 1, NULL);
	fputs(help, count ? stdout : stderr);
	if (count)
		plugin_print_commands();
	fputs(more_help, count ? stdout : stderr);
	return count ? EXIT_SUCCESS : EXIT_USAGE;
}

int main(int argc, char **argv)
{
	signals_explain_faults();

	int status = argc ? dispatch(argc, argv) : EXIT_USAGE;

	if (fflush(stdout) || ferror(stdout)) {
		perror("auxflow: standard output");
		return EXIT_FAILURE;
	}
	return status;
}
