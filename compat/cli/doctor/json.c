/* The report for programs: one object, with one line for each member or item. */
#include "cli/doctor/report.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <private/image.h>

static void member(struct auxflow_text *out, const char *key, const char *value)
{
	auxflow_text_printf(out, ", \"%s\": ", key);
	auxflow_text_json(out, value);
}

static void build_id_member(struct auxflow_text *out, const char *key, struct auxflow_build_id id)
{
	member(out, key, id.size ? auxflow_build_id_text(&id).digits : NULL);
}

/* Opens an object in a list, up to the end of its first member. */
static void begin_item(struct auxflow_text *out, size_t index, const char *key, const char *value)
{
	auxflow_text_printf(out, "%s\n    {\"%s\": ", index ? "," : "", key);
	auxflow_text_json(out, value);
}

static void print_facts(const struct doctor_report *report, struct auxflow_text *out)
{
	for (size_t i = 0; i < report->fact_count; i++) {
		const struct fact *fact = &report->facts[i];

		auxflow_text_printf(out, "%s\n    \"%s\": ", i ? "," : "", fact->key);
		if (fact->type == FACT_TEXT)
			auxflow_text_json(out, fact->text);
		else if (fact->type == FACT_FLAG)
			auxflow_text_string(out, fact->number ? "true" : "false");
		else
			auxflow_text_printf(out, "%" PRIu64, fact->number);
	}
}

static void print_threads(const struct recording_stats *stats, struct auxflow_text *out)
{
	for (size_t i = 0; i < stats->thread_count; i++) {
		const struct thread_use *thread = stats->threads[i];

		begin_item(out, i, "comm", thread->comm);
		auxflow_text_printf(
			out,
			", \"pid\": %d, \"tid\": %d, \"guest\": %d, \"branches\": %" PRIu64 "}",
			thread->pid, thread->tid, thread->machine_pid, thread->branches);
	}
}

static struct auxflow_build_id found_build_id(const struct report_image *entry)
{
	struct auxflow_build_id id = auxflow_image_code_build_id(entry->image);
	const struct auxflow_rejected_file *file;

	for (size_t i = 0; (file = auxflow_image_rejected_file(entry->image, i)); i++)
		if (entry->state == AUXFLOW_IMAGE_WRONG_BUILD_ID && !file->is_debug_file)
			id = file->found;
	return id;
}

static void print_image(const struct report_image *entry, size_t index, struct auxflow_text *out)
{
	struct auxflow_image *image = entry->image;
	struct auxflow_image_files files = auxflow_image_files(image);
	int32_t machine_pid = auxflow_image_machine_pid(image);

	begin_item(out, index, "name", auxflow_image_long_name(image));
	member(out, "state", image_state_name(entry->state));
	build_id_member(out, "build_id", auxflow_image_build_id(image));
	build_id_member(out, "found_build_id", found_build_id(entry));
	member(out, "code", files.code_path);
	member(out, "symbols", files.symbol_path);
	auxflow_text_printf(out, ", \"stripped\": %s",
			    auxflow_image_is_stripped(image) ? "true" : "false");
	auxflow_text_printf(
		out, ", \"guest\": %d, \"ran\": %s, \"branches\": %" PRIu64 ", \"sought\": [",
		machine_pid > 0 ? machine_pid : 0, entry->is_used ? "true" : "false",
		entry->branches);
	for (size_t i = 0; entry->state != AUXFLOW_IMAGE_FOUND && i < files.tried_count; i++) {
		auxflow_text_string(out, i ? ", " : "");
		auxflow_text_json(out, files.tried[i]);
	}
	auxflow_text_string(out, "]}");
}

static void print_errors(const struct findings *findings, struct auxflow_text *out)
{
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		begin_item(out, i, "cause", finding->problem->key);
		member(out, "image",
		       finding->image ? auxflow_image_long_name(finding->image) : NULL);
		auxflow_text_printf(out,
				    ", \"count\": %" PRIu64 ", \"skipped_bytes\": %" PRIu64
				    ", \"address\": \"%#" PRIx64 "\"",
				    finding->count, finding->skipped, finding->first_ip);
		member(out, "description", finding->problem->title);
		member(out, "remedy", finding->problem->remedy);
		auxflow_text_string(out, "}");
	}
}

void report_as_json(const struct doctor_report *report, struct auxflow_text *out)
{
	const struct recording_stats *stats = report->stats;

	auxflow_text_string(out, "{\n  \"recording\": {");
	print_facts(report, out);
	auxflow_text_string(out, "\n  },\n  \"unreadable\": ");
	auxflow_text_json(out, stats->is_partial ? stats->failure.message : NULL);
	auxflow_text_string(out, ",\n  \"threads\": [");
	print_threads(stats, out);
	auxflow_text_string(out, "\n  ],\n  \"images\": [");
	for (size_t i = 0; i < report->image_count; i++)
		print_image(&report->images[i], i, out);
	auxflow_text_string(out, "\n  ],\n  \"errors\": [");
	print_errors(&stats->findings, out);
	auxflow_text_string(out, "\n  ],\n  \"advice\": [");
	for (size_t i = 0; i < report->advice_count; i++) {
		begin_item(out, i, "option", report->advice[i].option);
		member(out, "reason", report->advice[i].reason);
		auxflow_text_string(out, "}");
	}
	auxflow_text_string(out, "\n  ]\n}\n");
}
