#include "cli/viewer/viewer.h"

#include "cli/viewer/links.h"
#include "cli/viewer/samples.h"
#include "cli/viewer/window.h"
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

/* The options that lead perf to the samples, if not empty. The last of each name counts. */
struct redirection {
	char input[PATH_MAX], kallsyms[PATH_MAX];
	char *times;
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
static int finish_options(struct common_options *options, struct auxflow_error *error)
{
	const char *dialect = getenv("AUXFLOW_DIALECT");

	options->dialect_name = dialect && *dialect ? dialect : "installed";
	return common_options_finish(options, error);
}

static bool is_ours_to_decode(const struct viewer_request *request)
{
	return request->shows_samples && can_be_read_again(request->common.input) &&
	       has_trace_to_sample(&request->common);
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
	if (request->is_report) {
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

static int fail(const struct auxflow_error *error, int status)
{
	fprintf(stderr, "auxflow: %s\n", error->message);
	return status;
}

/* The options of @redirection go before @words[@index]. */
static int hand_over_with(char **words, size_t index, struct redirection *redirection)
{
	char *added[][2] = { { "--time", redirection->times },
			     { "--input", redirection->input },
			     { "--kallsyms", redirection->kallsyms } };
	struct auxflow_error error;
	size_t count = index;

	while (words[count])
		count++;

	char **all = calloc(count + 2 * AUXFLOW_COUNT(added) + 1, sizeof(*all));

	if (!all) {
		auxflow_out_of_memory(&error);
		return fail(&error, EXIT_FAILURE);
	}

	char **next = mempcpy(all, words, index * sizeof(*all));

	for (size_t i = 0; i < AUXFLOW_COUNT(added); i++)
		if (added[i][1] && *added[i][1])
			next = mempcpy(next, added[i], sizeof(added[i]));
	memcpy(next, words + index, (count - index) * sizeof(*all));

	int status = handover(all, NULL);

	free(all);
	return status;
}

/* @times are a window's, or NULL. annotate has no --time, so it then needs our samples. */
static int show(struct viewer_request *request, char **words, size_t index, char *times)
{
	struct redirection redirection = { .times = request->is_report ? times : NULL };
	bool needs_samples = times && !request->is_report, is_ours = is_ours_to_decode(request);
	struct auxflow_error error;

	if (needs_samples && !is_ours) {
		auxflow_fail(&error, "annotate takes --last and --around only where auxflow makes "
				     "the samples, as with --itrace=i1us");
		return fail(&error, EXIT_FAILURE);
	}
	if (times)
		request->filter.time = times;
	if (is_ours && prepare(request, &redirection, &error)) {
		if (needs_samples)
			return fail(&error, EXIT_FAILURE);
		fprintf(stderr, "auxflow: %s; perf gets the recording as it is\n", error.message);
		*redirection.input = *redirection.kallsyms = '\0';
	}
	return hand_over_with(words, index, &redirection);
}

static int show_window(struct viewer_request *request, char **words, size_t index)
{
	struct auxflow_text times = { 0 };
	struct auxflow_error error;
	int status = finish_options(&request->common, &error) ||
				     viewer_find_window(request, &times, &error)
			     ? fail(&error, EXIT_FAILURE)
			     : show(request, words, index, times.data);

	auxflow_text_free(&times);
	return status;
}

int viewer_main(char **words, char **argv)
{
	struct viewer_request request;
	struct auxflow_error error;
	char perf[PATH_MAX];

	if (viewer_request_read(&request, argv, &error))
		return request.has_window ? fail(&error, EXIT_USAGE) : handover(words, NULL);

	size_t index = (size_t)(argv - words + request.options_end);

	if (real_perf_find(words, perf, &error))
		return handover(words, NULL);
	if (request.has_window)
		return show_window(&request, words, index);
	if (!request.shows_samples || finish_options(&request.common, &error))
		return handover(words, NULL);
	return show(&request, words, index, NULL);
}
