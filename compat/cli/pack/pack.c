#include "cli/pack/pack.h"

#include "cli/pack/layout.h"
#include "command/summary.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <limits.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct pack {
	struct common_options common;
	const char *output;
	bool takes_any_file;
	struct manifest manifest;
	struct auxflow_output spool;
};

static bool is_stream(const char *input)
{
	struct stat status;

	return !strcmp(input, "-") ||
	       (!stat(input, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* A pipe can be read only once, so it is kept in a file that never gets a name. */
static int spool_input(struct pack *pack, struct auxflow_error *error)
{
	const char *input = pack->common.input;
	const char *path = manifest_scratch_name(&pack->manifest, pack->output, "spool", error);

	if (!path)
		return -1;
	if (strcmp(input, "-") && !freopen(input, "re", stdin))
		return auxflow_output_fail(input, "open it", error);
	auxflow_protect_input("-", AUXFLOW_INPUT_RECORDING);
	if (auxflow_output_open(&pack->spool, path, AUXFLOW_OUTPUT_PRIVATE, error))
		return -1;
	/* Where it needed a name, that must not be found in a directory that is to be empty. */
	if (pack->spool.temporary)
		unlink(pack->spool.temporary);
	if (manifest_copy(fileno(stdin), pack->spool.descriptor, UINT64_MAX))
		return auxflow_output_fail(pack->output, "add the recording", error);
	pack->common.input =
		manifest_format(&pack->manifest, "/proc/self/fd/%d", pack->spool.descriptor);
	return 0;
}

static int plan(struct pack *pack, struct auxflow_error *error)
{
	struct recording_stats stats = { 0 };
	struct summary summary = { 0 };
	struct layout layout = { &pack->manifest, &stats, &pack->common.images,
				 .takes_any_file = pack->takes_any_file };
	int result = stats_gather(&stats, &pack->common, error);

	if (!result && !stats.is_partial)
		result = layout_plan(&layout, pack->common.input, error);
	if (!result)
		result = stats_check(&stats, error);
	if (!result)
		summary_prepare(&summary, stats.session, &pack->common);
	result = summary_finish(&summary, result, error);
	if (!result && pack->common.strict && layout.left_out)
		result = auxflow_fail(error, "--strict: files that ran cannot be packed");
	layout_free(&layout);
	stats_free(&stats);
	return result;
}

/* The report has its memory beforehand, so that a pack that was written is never a failure. */
static int write_and_report(struct pack *pack, struct auxflow_error *error)
{
	struct auxflow_text text = { 0 };

	for (const struct manifest_item *item = pack->manifest.first; item; item = item->next) {
		if (pack->common.verbose && item->kind != MANIFEST_FOLDER) {
			auxflow_text_plain(&text, item->name, "");
			auxflow_text_string(&text, "\n");
		}
	}
	if (text.failed || !auxflow_text_reserve(&text, 2 * (size_t)PATH_MAX)) {
		auxflow_text_free(&text);
		return auxflow_out_of_memory(error);
	}

	int result = manifest_write(&pack->manifest, pack->output, error);

	auxflow_text_printf(&text, "Packed %" PRIu64 " files, ", pack->manifest.file_count);
	describe_size(pack->manifest.bytes, &text);
	auxflow_text_printf(&text, ", into %s\nIn that directory, run auxflow or perf:\n",
			    pack->output);
	auxflow_text_string(&text, "  auxflow script $(cat args)\n");
	if (!result && !pack->common.quiet)
		fwrite(text.data, 1, text.length, stdout);
	auxflow_text_free(&text);
	return result;
}

static int run(void *self, struct auxflow_error *error)
{
	struct pack *pack = self;
	const char *output = pack->output ? pack->output : "perf.pack";
	int length = (int)strlen(output);

	while (length > 1 && output[length - 1] == '/')
		length--;
	pack->output = manifest_format(&pack->manifest, "%.*s", length, output);
	if (pack->manifest.failed)
		return auxflow_out_of_memory(error);
	if (manifest_check_place(pack->output, error) ||
	    (is_stream(pack->common.input) && spool_input(pack, error)) || plan(pack, error))
		return -1;
	return write_and_report(pack, error);
}

int pack_main(int argc, char **argv)
{
	static const struct option_spec specs[] = {
		{ 'o', "output", OPTION_STRING, offsetof(struct pack, output), "DIR",
		  "the directory to make (default: perf.pack)", NULL },
		{ 0, "any-file", OPTION_FLAG, offsetof(struct pack, takes_any_file), NULL,
		  "take code from files that are not ELF too", NULL },
	};
	struct pack pack = { 0 };
	const struct stats_command command = {
		.usage = "auxflow pack [OPTION]...\n\n" STATS_USAGE,
		.common = &pack.common,
		.own = { specs, AUXFLOW_COUNT(specs), &pack },
		.run = run,
	};
	int status = stats_run_command(&command, argc, argv);

	auxflow_output_close(&pack.spool);
	manifest_free(&pack.manifest);
	return status;
}
