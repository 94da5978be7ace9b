/* record: runs a program, and writes the perf.data that Intel PT would have given. */
#include "recorder/capture.h"
#include "recorder/simulation.h"
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CPUS 64

struct request {
	struct settings settings;
	bool no_tsc, no_mtc, native;
	uint64_t mtc_period, cyc_threshold, psb_period;
};

#define FIELD(name) offsetof(struct request, name)

/* A name that ends in '=' takes a number. */
static const struct option {
	const char *name;
	size_t field;
	const char *help;
} options[] = {
	{ "--cpus=", FIELD(settings.cpus), "CPUs, each with a buffer (2)" },
	{ "--per-thread", FIELD(settings.per_thread), "a buffer for each thread instead" },
	{ "--per-task-switches", FIELD(settings.per_task_switches), "as without privileges" },
	{ "--no-tsc", FIELD(no_tsc), "no time at all; needs --per-thread" },
	{ "--no-mtc", FIELD(no_mtc), "no MTC packets" },
	{ "--mtc-period=", FIELD(mtc_period), "an MTC every 2^N crystal ticks (3)" },
	{ "--cyc", FIELD(settings.tracer.cyc), "CYC packets" },
	{ "--cyc-threshold=", FIELD(cyc_threshold), "the fewest cycles worth a CYC (0)" },
	{ "--frequency-changes", FIELD(settings.frequency_changes), "a new CBR at each tick" },
	{ "--throttle=", FIELD(settings.throttled_tick), "the lowest CBR from tick N to the next" },
	{ "--no-return-compression", FIELD(settings.tracer.no_return_compression), "" },
	{ "--deferred-tips", FIELD(settings.tracer.deferred_tips), "" },
	{ "--long-tnt", FIELD(settings.tracer.long_tnt), "" },
	{ "--psb-period=", FIELD(psb_period), "bytes between PSBs (16384); 0 for only the first" },
	{ "--aux-size=", FIELD(settings.aux_size), "bytes in an AUXTRACE record (131072)" },
	{ "--tick=", FIELD(settings.tick_cycles), "cycles between timer interrupts (1000000)" },
	{ "--overflow=", FIELD(settings.overflow_every), "overflow about every N blocks" },
	{ "--lose=", FIELD(settings.lose_every), "fill the buffer about every N blocks" },
	{ "--repeat=", FIELD(settings.repeat), "the process runs the command N times over" },
	{ "--seed=", FIELD(settings.seed), "for the addresses, the schedule and the timing" },
	{ "--pipe", FIELD(settings.pipe), "write the pipe form" },
	{ "--no-truth", FIELD(settings.no_truth), "write no truth.txt" },
	{ "--native", FIELD(native), "use ptrace even if qemu could load the plugin" },
};

static void usage(void)
{
	fputs("usage: record [OPTION...] FOLDER PATH-OF-PROGRAM [ARGUMENT...]\n"
	      "Writes perf.data, truth.txt and the program's output.txt in FOLDER.\n",
	      stderr);
	for (size_t i = 0; i < AUXFLOW_COUNT(options); i++)
		fprintf(stderr, "  %-26s%s\n", options[i].name, options[i].help);
	exit(2);
}

static void parse_option(struct request *request, const char *word)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(options); i++) {
		size_t length = strlen(options[i].name);
		void *field = (char *)request + options[i].field;
		char *end = NULL;

		if (strncmp(word, options[i].name, length) != 0)
			continue;
		if (word[length - 1] == '=')
			*(uint64_t *)field = strtoull(word + length, &end, 0);
		else
			*(bool *)field = true;
		if (end ? end > word + length && !*end : !word[length])
			return;
	}
	warnx("bad option %s", word);
	usage();
}

static void complete_settings(struct request *request)
{
	struct settings *settings = &request->settings;

	if (!settings->cpus || settings->cpus > MOST_CPUS || !settings->repeat ||
	    request->mtc_period > 15 || (request->no_tsc && !settings->per_thread) ||
	    (settings->per_thread && settings->per_task_switches))
		usage();
	settings->tracer.tsc = !request->no_tsc;
	settings->tracer.mtc = !request->no_tsc && !request->no_mtc;
	settings->tracer.mtc_period = request->mtc_period;
	settings->tracer.cyc_threshold = request->cyc_threshold;
	settings->tracer.psb_period = request->psb_period ? request->psb_period : SIZE_MAX;
}

static struct log *capture_log(const char *folder, char *const *command,
			       const struct request *request)
{
	char log_path[PATH_MAX + sizeof("/log")];
	int status = 0;

	if (access(command[0], X_OK))
		err(EXIT_FAILURE, "%s", command[0]);
	snprintf(log_path, sizeof(log_path), "%s/log", folder);
	unlink(log_path);

	struct capture capture = { command, folder, log_path, log_map(log_path) };

	capture.log->seed = request->settings.seed;
	/* A program that crashes must leave no core file, nor must qemu. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	if (!request->native && !system(QEMU_HAS_PLUGINS)) { /* NOLINT(cert-env33-c) */
		status = capture_with_qemu(&capture);
		if (!capture.log->thread_count)
			warnx("qemu-x86_64 cannot load the plugin; using ptrace, which is slow");
	}
	if (!capture.log->thread_count)
		status = capture_natively(&capture);
	unlink(log_path);
	if (WIFSIGNALED(status))
		warnx("%s was ended by a signal (%s); the recording ends there", command[0],
		      strsignal(WTERMSIG(status)));
	else if (status)
		errx(EXIT_FAILURE, "%s failed with wait status %#x", command[0], status);
	return capture.log;
}

int main(int count, char **words)
{
	struct request request = {
		.settings = { .cpus = 2,
			      .repeat = 1,
			      .tick_cycles = 1000000,
			      .aux_size = 128 << 10 },
		.mtc_period = TRACER_DEFAULTS.mtc_period,
		.psb_period = TRACER_DEFAULTS.psb_period,
	};
	char folder[PATH_MAX];
	int next = 1;

	while (next < count && words[next][0] == '-')
		parse_option(&request, words[next++]);
	if (count - next < 2)
		usage();
	complete_settings(&request);
	if ((mkdir(words[next], 0777) && errno != EEXIST) || !realpath(words[next], folder))
		err(EXIT_FAILURE, "%s", words[next]);
	simulate(capture_log(folder, words + next + 1, &request), &request.settings, words[next]);
	return EXIT_SUCCESS;
}
