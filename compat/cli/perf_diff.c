#include "cli/perf_diff.h"

#include "perfdata/perfdata.h"
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum finding {
	NO_RECORDING,
	SAMPLES_ONLY,
	TRACE,
};

static bool holds_recording(const char *folder)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/perf.data", folder) < PATH_MAX &&
	       !access(path, F_OK);
}

/* A stream is not opened, since it can be read only once. */
static enum finding look_at(const char *path)
{
	struct auxflow_error ignored;
	struct stat status;

	if (stat(path, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return NO_RECORDING;

	struct auxflow_source *source =
		perfdata_open(path, &(struct perfdata_options){ .unordered = true }, &ignored);

	/* It may be a pack. */
	if (!source)
		return S_ISDIR(status.st_mode) && holds_recording(path) ? TRACE : NO_RECORDING;

	enum finding finding = NO_RECORDING;
	struct auxflow_record record;

	while (finding == NO_RECORDING && source->next(source, &record, &ignored) > 0)
		if (record.type == AUXFLOW_RECORD_AUXTRACE_INFO ||
		    record.type == PERF_RECORD_SAMPLE)
			finding = record.type == PERF_RECORD_SAMPLE ? SAMPLES_ONLY : TRACE;
	source->close(source);
	return finding;
}

bool diff_is_for_perf(char *const *words)
{
	enum finding most = NO_RECORDING;
	bool names_a_file = false;

	for (struct stat status; *words; words++) {
		if (!strcmp(*words, "--help") || !strcmp(*words, "-h") ||
		    !strcmp(*words, "--list-opts"))
			return false;
		if (**words == '-' || stat(*words, &status))
			continue;

		enum finding finding = look_at(*words);

		most = finding > most ? finding : most;
		names_a_file = true;
	}
	return (names_a_file ? most : look_at("perf.data.old")) == SAMPLES_ONLY;
}
