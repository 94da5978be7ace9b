#include "cli/viewer/viewer.h"

#include "cli/viewer/links.h"
#include "cli/viewer/samples.h"
#include "command/handover.h"
#include "options/real_perf.h"
#include "perfdata/directory.h"
#include "perfdata/format.h"
#include "perfdata/perfdata.h"
#include "script/scope.h"

#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFER_CALLCHAIN_BIT 38 /* among an attribute's flags */

/* The options that lead perf to the samples. The last of each name counts. */
struct redirection {
	char input[PATH_MAX], kallsyms[PATH_MAX];
};

/* A stream can be read only once, so perf could not take over from a failure. */
static bool can_be_read_again(const char *path)
{
	struct stat status;

	return strcmp(path, "-") && !stat(path, &status) &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* A sample that is stored does not say which guest it is from. The index precedes the trace. */
static bool has_guest_sideband(struct auxflow_source *source)
{
	struct auxflow_error ignored;
	struct auxflow_record record;

	while (source->next(source, &record, &ignored) > 0 &&
	       record.type != AUXFLOW_RECORD_AUXTRACE && record.type != PERF_RECORD_SAMPLE)
		if (record.type == AUXFLOW_RECORD_ID_INDEX &&
		    id_index_guests((const void *)record.bytes))
			return true;
	return false;
}

/* perf joins such a chain to its sample by the ids of its record, which it would not read. */
static bool defers_call_chains(const struct auxflow_recording *recording)
{
	for (size_t i = 0; i < recording->event_count; i++) {
		const uint64_t *flags =
			(const uint64_t *)&recording->events[i]->attr->read_format + 1;

		if (*flags >> DEFER_CALLCHAIN_BIT & 1)
			return true;
	}
	return false;
}

/* All branches of Intel PT would take a hundred times the room of the trace. BTS has no others. */
static bool is_worth_storing(const struct auxflow_itrace *itrace, uint32_t aux_type)
{
	if (itrace->branches)
		return aux_type == AUX_INTEL_BTS;
	return itrace->instructions || itrace->cycles || itrace->add_callchain ||
	       itrace->add_last_branches;
}

static bool has_trace_to_sample(const struct common_options *options)
{
	struct auxflow_error ignored;
	struct auxflow_source *source = common_options_open(
		options, &(struct perfdata_options){ .unordered = true }, &ignored);

	if (!source)
		return false;

	uint32_t type = find_aux_type(source);
	bool has_trace = type && auxflow_has_decoder(type) &&
			 is_worth_storing(&options->itrace.values, type) &&
			 !defers_call_chains(source->recording) && !has_guest_sideband(source);

	source->close(source);
	return has_trace;
}

/* The samples are for the perf that will show them, unless the user has chosen a dialect. */
static bool is_ours_to_decode(struct common_options *options)
{
	const char *dialect = getenv("AUXFLOW_DIALECT");
	struct auxflow_error ignored;

	options->dialect_name = dialect && *dialect ? dialect : "installed";
	return !common_options_finish(options, &ignored) && can_be_read_again(options->input) &&
	       has_trace_to_sample(options);
}

/* perf turns to a kcore_dir only if no option names the kernel's files. */
static int lead_to_kernel(const struct viewer_request *request, struct redirection *redirection,
			  struct auxflow_error *error)
{
	const struct common_options *options = &request->common;
	char kernel[PATH_MAX], kallsyms[PATH_MAX], samples[PATH_MAX];

	if (options->images.kallsyms || options->images.vmlinux ||
	    snprintf(kernel, PATH_MAX, "%s/" KERNEL_FOLDER, options->input) >= PATH_MAX ||
	    snprintf(kallsyms, PATH_MAX, "%s/kallsyms", kernel) >= PATH_MAX ||
	    access(kallsyms, F_OK))
		return 0;
	if (request->takes_kallsyms) {
		memcpy(redirection->kallsyms, kallsyms, PATH_MAX);
		return 0;
	}
	memcpy(samples, redirection->input, PATH_MAX);
	return viewer_link_recording(samples, kernel, redirection->input, error);
}

static int prepare(struct viewer_request *request, struct redirection *redirection,
		   struct auxflow_error *error)
{
	struct auxflow_source *source =
		common_options_open(&request->common, &(struct perfdata_options){ 0 }, error);

	if (!source)
		return -1;

	int samples = viewer_make_samples(request, source, error);

	source->close(source);
	if (samples < 0)
		return -1;
	snprintf(redirection->input, PATH_MAX, "/proc/self/fd/%d", samples);
	return lead_to_kernel(request, redirection, error);
}

/* @added go before @words[@index]. */
static int hand_over_with(char **words, size_t index, char *const *added, size_t added_count)
{
	size_t count = index;

	while (words[count])
		count++;

	char **all = calloc(count + added_count + 1, sizeof(*all));

	if (!all)
		return handover(words, NULL);
	memcpy(all, words, index * sizeof(*all));
	memcpy(all + index, added, added_count * sizeof(*all));
	memcpy(all + index + added_count, words + index, (count - index) * sizeof(*all));

	int status = handover(all, NULL);

	free(all);
	return status;
}

int viewer_main(char **words, int argc, char **argv)
{
	struct viewer_request request;
	struct redirection redirection = { "", "" };
	struct auxflow_error error;
	char perf[PATH_MAX];

	if (!viewer_request_read(&request, argc, argv) || real_perf_find(words, perf, &error) ||
	    !is_ours_to_decode(&request.common))
		return handover(words, NULL);
	if (prepare(&request, &redirection, &error)) {
		fprintf(stderr, "auxflow: %s; perf gets the recording as it is\n", error.message);
		return handover(words, NULL);
	}

	char *added[] = { "--input", redirection.input, "--kallsyms", redirection.kallsyms };

	return hand_over_with(words, (size_t)(argv - words + request.options_end), added,
			      *redirection.kallsyms ? 4 : 2);
}
