/* Findings and images as text. Names come from the recording, so no control character passes. */
#include "trust/findings.h"

#include <auxflow/output.h>
#include <inttypes.h>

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
	       ends_with(path, "/vdso") ||
	       (ends_with(path, auxflow_image_long_name(image)) &&
		!strstr(path, "/usr/lib/debug/"));
}

static void describe_place(const char *verb, const char *path, struct auxflow_text *out)
{
	auxflow_text_printf(out, "      %s ", verb);
	auxflow_text_plain(out, path, "");
}

void describe_search(struct auxflow_image *image, bool verbose, struct auxflow_text *out)
{
	struct auxflow_image_files files = auxflow_image_files(image);

	if (files.state == AUXFLOW_IMAGE_FOUND || files.state == AUXFLOW_IMAGE_NOT_A_FILE)
		return;
	for (size_t i = 0; i < files.tried_count; i++) {
		if (files.tried[i] == files.code_path ||
		    !(verbose || could_hold_code(image, files.tried[i])))
			continue;
		describe_place("sought at", files.tried[i], out);
		auxflow_text_string(out, "\n");
	}
	if (files.code_path) {
		struct auxflow_build_id id = auxflow_image_code_build_id(image);

		describe_place("found", files.code_path, out);
		auxflow_text_printf(out, ", which has %s%s\n",
				    id.size ? "build id " : "no build id",
				    auxflow_build_id_text(&id).digits);
	}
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
		auxflow_text_string(out, "no error arose within it");
	if (finding->first_ip)
		auxflow_text_printf(out, ", as at %#" PRIx64, finding->first_ip);
	if (finding->skipped) {
		auxflow_text_string(out, ", ");
		describe_size(finding->skipped, out);
		auxflow_text_string(out, " skipped");
	}
	auxflow_text_string(out, "\n");
	if (finding->image)
		describe_search(finding->image, verbose, out);
}

void findings_describe(const struct findings *findings, bool verbose, struct auxflow_text *out)
{
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		if (!i || finding[-1].problem != finding->problem)
			auxflow_text_printf(out, "  %s\n", finding->problem->title);
		describe_finding(finding, verbose, out);
		if (i + 1 == findings->count || finding[1].problem != finding->problem)
			auxflow_text_printf(out, "    Remedy: %s.\n", finding->problem->remedy);
	}
}

void findings_headline(const struct findings *findings, struct auxflow_text *out)
{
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
