#include "cli/viewer/samples.h"

#include "inject/jobs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

/* With a very short period the samples could fill the disk, and perf's time goes to them anyway. */
#define SMALLEST_LIMIT (UINT64_C(1) << 30)
#define LIMIT_IN_RECORDINGS 4

const char *viewer_temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

/*
 * The records are in the order in which perf would have met them while decoding. Estimated times
 * can go backwards, so sorting would move a sample across a map or a name. perf sorts nothing
 * unless all records have times.
 */
static int keep_perf_from_sorting(const struct auxflow_output *output, struct auxflow_error *error)
{
	struct file_header header;
	struct perf_event_attr attr;
	int file = output->descriptor;
	bool ok = pread(file, &header, sizeof(header), 0) == sizeof(header);

	for (uint64_t at = 0; ok && at < header.attrs.size; at += header.attr_size) {
		off_t offset = (off_t)(header.attrs.offset + at);

		ok = pread(file, &attr, PERF_ATTR_SIZE_VER0, offset) == PERF_ATTR_SIZE_VER0;
		attr.sample_id_all = 0;
		ok = ok && pwrite(file, &attr, PERF_ATTR_SIZE_VER0, offset) == PERF_ATTR_SIZE_VER0;
	}
	return ok ? 0 : auxflow_output_fail(output->path, "write it", error);
}

static int decode_into(struct writer *writer, struct viewer_request *request,
		       struct auxflow_source *source, struct auxflow_error *error)
{
	struct auxflow_session_options session = common_options_session(&request->common);
	struct filter filter = { 0 };
	int result = filter_init(&filter, &request->filter, source, error);

	session.source = source;
	if (!result) {
		filter_share(&filter, &request->common.itrace.values);
		result = inject_samples(session, &request->common, writer, false, error);
	}
	filter_free(&filter);
	if (result || writer_write_header(writer, error) || perfdata_check_size(source, error))
		return -1;
	return keep_perf_from_sorting(&writer->output, error);
}

static int decode_within_limit(struct writer *writer, struct viewer_request *request,
			       struct auxflow_source *source, struct auxflow_error *error)
{
	uint64_t most = SMALLEST_LIMIT + LIMIT_IN_RECORDINGS * catalog_of(source)->records.size;
	struct rlimit before;

	getrlimit(RLIMIT_FSIZE, &before);
	if (most < before.rlim_cur)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, before.rlim_max });

	int result = decode_into(writer, request, source, error);

	setrlimit(RLIMIT_FSIZE, &before);
	return result;
}

int viewer_make_samples(struct viewer_request *request, struct auxflow_source *source,
			struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = &request->common.itrace.values;
	char path[PATH_MAX];
	uint64_t secret;
	struct writer writer;

	/* The name is never given to the file, but nobody must have put a link or a FIFO there. */
	if (getrandom(&secret, sizeof(secret), 0) != sizeof(secret))
		return auxflow_output_fail(viewer_temporary_folder(), "name a file in it", error);
	snprintf(path, sizeof(path), "%s/auxflow-samples-%016" PRIx64, viewer_temporary_folder(),
		 secret);

	struct writer_options options = { path, source, .added_fields = inject_added_fields(itrace),
					  .loads_kernel_first = true };
	int result = writer_open(&writer, &options, error);

	/* Some file systems make no file without a name. */
	if (writer.output.temporary)
		unlink(writer.output.temporary);
	if (!result)
		result = decode_within_limit(&writer, request, source, error);
	if (!result && (result = fcntl(writer.output.descriptor, F_DUPFD, STDERR_FILENO + 1)) < 0)
		auxflow_output_fail(path, "keep it open", error);
	writer_close(&writer);
	return result;
}
