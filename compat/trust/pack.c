/* auxflow pack: a recording and the files that it needs, in one directory that decodes anywhere. */
#include "command/summary.h"
#include "trust/layout.h"
#include "trust/trust.h"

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
	struct parcel parcel;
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
	const char *path = parcel_scratch_name(&pack->parcel, pack->output, "spool", error);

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
	if (parcel_copy(fileno(stdin), pack->spool.descriptor, UINT64_MAX))
		return auxflow_output_fail(pack->output, "add the recording", error);
	pack->common.input =
		parcel_format(&pack->parcel, "/proc/self/fd/%d", pack->spool.descriptor);
	return 0;
}

static int plan(struct pack *pack, struct auxflow_error *error)
{
	struct census census = { 0 };
	struct summary summary = { 0 };
	struct layout layout = { &pack->parcel, &census, &pack->common.images,
				 .takes_any_file = pack->takes_any_file };
	int result = census_take(&census, &pack->common, error);

	if (!result && !census.is_partial)
		result = layout_plan(&layout, pack->common.input, error);
	if (!result)
		result = census_check(&census, error);
	if (!result)
		summary_prepare(&summary, census.session, &pack->common);
	result = summary_finish(&summary, result, error);
	if (!result && pack->common.strict && layout.left_out)
		result = auxflow_fail(error, "--strict: files that ran cannot be packed");
	layout_free(&layout);
	census_free(&census);
	return result;
}

/* The report has its memory beforehand, so that a pack that was written is never a failure. */
static int write_and_report(struct pack *pack, struct auxflow_error *error)
{
	struct auxflow_text text = { 0 };

	for (const struct parcel_item *item = pack->parcel.first; item; item = item->next) {
		if (pack->common.verbose && item->kind != PARCEL_FOLDER) {
			auxflow_text_plain(&text, item->name, "");
			auxflow_text_string(&text, "\n");
		}
	}
	if (text.failed || !auxflow_text_reserve(&text, 2 * (size_t)PATH_MAX)) {
		auxflow_text_free(&text);
		return auxflow_out_of_memory(error);
	}

	int result = parcel_write(&pack->parcel, pack->output, error);

	auxflow_text_printf(&text, "Packed %" PRIu64 " files, ", pack->parcel.file_count);
	describe_size(pack->parcel.bytes, &text);
	auxflow_text_printf(&text, ", into %s\nIn that directory, run auxflow or perf:\n",
			    pack->output);
	auxflow_text_string(&text, "  auxflow script $(cat args)\n");
	if (!result && !pack->common.quiet)
		fwrite(text.data, 1, text.length, stdout);
	auxflow_text_free(&text);
	return result;
}

static int run(struct pack *pack, struct auxflow_error *error)
{
	int length = (int)strlen(pack->output);

	while (length > 1 && pack->output[length - 1] == '/')
		length--;
	pack->output = parcel_format(&pack->parcel, "%.*s", length, pack->output);
	if (pack->parcel.failed)
		return auxflow_out_of_memory(error);
	if (parcel_check_place(pack->output, error) ||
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
	struct auxflow_error error;
	int parsed = census_parse_options(
		&pack.common, (struct option_group){ specs, AUXFLOW_COUNT(specs), &pack },
		"auxflow pack [OPTION]...\n\n" CENSUS_USAGE, argc, argv, &error);
	int status = parsed == OPTIONS_FAILED ? EXIT_USAGE : EXIT_SUCCESS;

	if (!pack.output)
		pack.output = "perf.pack";
	if (parsed > 0 && run(&pack, &error))
		status = EXIT_FAILURE;
	if (status)
		fprintf(stderr, "auxflow: %s\n", error.message);
	auxflow_output_close(&pack.spool);
	parcel_free(&pack.parcel);
	return status;
}
