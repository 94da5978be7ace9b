/* Findings and images as text. Names come from the recording, so no control character passes. */
#include "command/findings.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <private/image.h>

#define MOST_FILES_SHOWN 8 /* for each problem, in the closing summary */

void describe_size(uint64_t bytes, struct auxflow_text *out)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes / 1024;
	size_t unit = 0;

	for (; size >= 1024 && unit + 1 < AUXFLOW_COUNT(units); unit++)
		size /= 1024;
	if (bytes < 1024)
		auxflow_text_printf(out, "%" PRIu64 " byte%s", bytes, plural(bytes));
	else
		auxflow_text_printf(out, "%.1f %s", size, units[unit]);
}

void describe_image(struct auxflow_image *image, struct auxflow_text *out)
{
	struct auxflow_build_id id = auxflow_image_build_id(image);
	bool is_anonymous = auxflow_image_kind(image) == AUXFLOW_IMAGE_ANONYMOUS;

	auxflow_text_plain(out,
			   is_anonymous ? auxflow_image_short_name(image)
					: auxflow_image_long_name(image),
			   "");
	if (auxflow_image_machine_pid(image) > 0)
		auxflow_text_printf(out, " in guest %d", auxflow_image_machine_pid(image));
	if (id.size)
		auxflow_text_printf(out, " (build id %s)", auxflow_build_id_text(&id).digits);
}

static bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text);

	return length >= strlen(end) && !strcmp(text + length - strlen(end), end);
}

static bool could_hold_code(struct auxflow_image *image, const char *path)
{
	/* perf also tries names such as "[vdso]" as paths. */
	if (ends_with(path, "]"))
		return false;
	return auxflow_image_kind(image) == AUXFLOW_IMAGE_KERNEL || ends_with(path, "/elf") ||
	       ends_with(path, "/vdso") || ends_with(path, "/executable") ||
	       (ends_with(path, auxflow_image_long_name(image)) &&
		!strstr(path, "/usr/lib/debug/"));
}

static void describe_place(const char *verb, const char *path, struct auxflow_text *out)
{
	auxflow_text_printf(out, "      %s ", verb);
	auxflow_text_plain(out, path, "");
}

static void describe_rejection(const struct auxflow_rejected_file *file, struct auxflow_text *out)
{
	describe_place(file->read_error ? "cannot read" : "found", file->path, out);
	if (file->read_error)
		auxflow_text_printf(out, ": %s", file->read_error);
	else if (!file->wanted.size)
		auxflow_text_string(out, ", which lacks the checksum of the debug link");
	else
		auxflow_text_printf(out, ", which has %s%s",
				    file->found.size ? "build id " : "no build id",
				    auxflow_build_id_text(&file->found).digits);
	/* The image's own id, which is shown above, is not that of every debug file. */
	if (file->is_debug_file && !file->read_error && file->wanted.size)
		auxflow_text_printf(out, " instead of %s",
				    auxflow_build_id_text(&file->wanted).digits);
	auxflow_text_string(out, "\n");
}

static void describe_rejections(struct auxflow_image *image, bool debug_files,
				struct auxflow_text *out)
{
	const struct auxflow_rejected_file *file;

	for (size_t i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		if (file->is_debug_file == debug_files)
			describe_rejection(file, out);
}

static bool was_rejected(struct auxflow_image *image, const char *path)
{
	const struct auxflow_rejected_file *file;

	for (size_t i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		if (!strcmp(file->path, path))
			return true;
	return false;
}

void describe_search(struct auxflow_image *image, bool verbose, struct auxflow_text *out)
{
	struct auxflow_image_files files = auxflow_image_files(image);

	if (files.state == AUXFLOW_IMAGE_FOUND || files.state == AUXFLOW_IMAGE_NOT_A_FILE ||
	    files.state == AUXFLOW_IMAGE_AMBIGUOUS)
		return;
	for (size_t i = 0; i < files.tried_count; i++) {
		if (was_rejected(image, files.tried[i]) ||
		    !(verbose || could_hold_code(image, files.tried[i])))
			continue;
		describe_place("sought at", files.tried[i], out);
		auxflow_text_string(out, "\n");
	}
	describe_rejections(image, false, out);
	if (verbose)
		describe_rejections(image, true, out);
}

static void describe_finding(const struct finding *finding, bool verbose, struct auxflow_text *out)
{
	auxflow_text_string(out, "    ");
	if (finding->image) {
		describe_image(finding->image, out);
		auxflow_text_string(out, ": ");
	}
	if (finding->count)
		auxflow_text_printf(out, "%" PRIu64 " time%s", finding->count,
				    plural(finding->count));
	else
		auxflow_text_string(out, "names or lines were wanted from it");
	if (finding->first_ip)
		auxflow_text_printf(out, ", as at %#" PRIx64, finding->first_ip);
	if (finding->skipped) {
		auxflow_text_string(out, ", ");
		describe_size(finding->skipped, out);
		auxflow_text_string(out, " skipped");
	}
	auxflow_text_string(out, "\n");
	if (finding->problem->is_of_debug_file)
		describe_rejections(finding->image, true, out);
	else if (finding->image)
		describe_search(finding->image, verbose, out);
}

static void describe_left_out(const struct finding *first, size_t count, struct auxflow_text *out)
{
	uint64_t errors = 0;

	for (size_t i = 0; i < count; i++)
		errors += first[i].count;
	auxflow_text_printf(out,
			    "    and %zu more file%s with %" PRIu64
			    " error%s, which -v or \"auxflow doctor\" lists\n",
			    count, plural(count), errors, plural(errors));
}

static void describe_problem(const struct finding *first, size_t count, enum detail detail,
			     struct auxflow_text *out)
{
	size_t shown =
		detail == DETAIL_BRIEF && count > MOST_FILES_SHOWN ? MOST_FILES_SHOWN : count;

	auxflow_text_printf(out, "  %s\n", first->problem->title);
	for (size_t i = 0; i < shown; i++)
		describe_finding(&first[i], detail == DETAIL_VERBOSE, out);
	if (shown < count)
		describe_left_out(first + shown, count - shown, out);
	auxflow_text_printf(out, "    Remedy: %s.\n", first->problem->remedy);
}

void findings_describe(const struct findings *findings, enum detail detail,
		       struct auxflow_text *out)
{
	const struct finding *items = findings->items;

	for (size_t first = 0, end = 0; first < findings->count; first = end) {
		while (end < findings->count && items[end].problem == items[first].problem)
			end++;
		describe_problem(items + first, end - first, detail, out);
	}
}

void findings_headline(const struct findings *findings, struct auxflow_text *out)
{
	if (!findings->errors) {
		auxflow_text_string(out, "no trace errors, but not every file could be used");
		return;
	}
	auxflow_text_printf(out, "%" PRIu64 " trace error%s", findings->errors,
			    plural(findings->errors));
	if (!findings->skipped)
		return;
	auxflow_text_string(out, "; ");
	describe_size(findings->skipped, out);
	auxflow_text_string(out, " of the trace");
	if (findings->trace_size)
		auxflow_text_printf(out, " (%.1f%%)",
				    100.0 * (double)findings->skipped /
					    (double)findings->trace_size);
	auxflow_text_string(out, " skipped");
}
