#include "cli/doctor/report.h"

#include "perfdata/read/catalog.h"
#include <assert.h>
#include <private/host.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>

static void add(struct doctor_report *report, struct fact fact)
{
	assert(report->fact_count < REPORT_MOST_FACTS);
	report->facts[report->fact_count++] = fact;
}

static void add_text(struct doctor_report *report, const char *key, const char *label,
		     const char *text)
{
	add(report, (struct fact){ key, label, FACT_TEXT, .text = text && *text ? text : NULL });
}

static void add_count(struct doctor_report *report, const char *key, const char *label,
		      uint64_t count)
{
	add(report, (struct fact){ key, label, FACT_COUNT, .number = count });
}

static void add_flag(struct doctor_report *report, const char *key, const char *label, bool flag)
{
	add(report, (struct fact){ key, label, FACT_FLAG, .number = flag });
}

static const char *feature_text(const struct catalog *catalog, enum perfdata_feature feature)
{
	struct bytes content = catalog_feature(catalog, feature);

	return bytes_string(&content);
}

static void append_word(struct auxflow_text *text, const char *separator, const char *word)
{
	auxflow_text_printf(text, "%s%s", text->length ? separator : "", word ? word : "?");
}

static const char *terminated(struct auxflow_text *text)
{
	auxflow_text_append(text, "", 1);
	return text->failed ? NULL : text->data;
}

static void add_header(struct doctor_report *report)
{
	const struct auxflow_recording *recording = report->stats->source->recording;
	const struct catalog *catalog = catalog_of(report->stats->source);
	struct bytes words = catalog_feature(catalog, PERFDATA_COMMAND_LINE);

	for (uint32_t left = bytes_u32(&words); left && !words.failed; left--)
		append_word(&report->command, " ", bytes_string(&words));
	for (size_t i = 0; i < recording->event_count; i++)
		if (!recording->events[i]->synthesized)
			append_word(&report->events, ", ", recording->events[i]->name);
	add_text(report, "path", "File", recording->path);
	add_text(report, "command", "Command", terminated(&report->command));
	add_text(report, "perf_version", "perf", feature_text(catalog, PERFDATA_VERSION));
	add_text(report, "kernel", "Kernel", recording->os_release);
	add_text(report, "cpu", "Processor", feature_text(catalog, PERFDATA_CPU_DESCRIPTION));
	add_text(report, "cpuid", "CPUID", recording->cpuid);
	add_text(report, "events", "Events", terminated(&report->events));
}

static const char *mode_of(const struct auxflow_pt_settings *settings)
{
	if (settings->aux_samples)
		return "samples";
	return settings->snapshots ? "snapshots" : "continuous";
}

static const char *switches_of(const struct auxflow_pt_settings *settings)
{
	static const char *const names[] = { "none", "tracepoint", "per-task", "cpu-wide" };

	return settings->switches < AUXFLOW_COUNT(names) ? names[settings->switches] : NULL;
}

static void add_settings(struct doctor_report *report, const struct auxflow_pt_settings *settings)
{
	const struct auxflow_trace *trace = &settings->trace;

	add_text(report, "mode", "Mode", mode_of(settings));
	add_text(report, "buffers", "Buffers", trace->per_cpu ? "per-cpu" : "per-thread");
	add_text(report, "switches", "Context switches", switches_of(settings));
	add_flag(report, "user", "User space traced",
		 trace->event && !trace->event->attr->exclude_user);
	add_flag(report, "kernel_traced", "Kernel traced", trace->traces_kernel);
	add_flag(report, "tsc", "TSC packets", settings->has_tsc);
	add_flag(report, "mtc", "MTC packets", settings->has_mtc);
	if (settings->has_mtc)
		add_count(report, "mtc_period", "MTC period", settings->mtc_shift);
	add_flag(report, "cyc", "CYC packets", settings->has_cyc);
	add_flag(report, "branch", "Branches traced", settings->has_branches);
	add_flag(report, "tnt", "TNT packets", settings->has_tnt);
	add_flag(report, "return_compression", "Return compression", settings->compresses_returns);
	add_flag(report, "power_events", "Power events", trace->kinds & AUXFLOW_STEP_MWAIT);
	add_flag(report, "event_trace", "Event trace", trace->kinds & AUXFLOW_STEP_EVENT);
	add_count(report, "address_filters", "Address filters", settings->filter_count);
}

static const char *trace_name(uint32_t aux_type)
{
	static const char *const names[] = {
		"none", [AUX_TYPE_PT] = "intel-pt", [AUX_TYPE_BTS] = "intel-bts"
	};

	return aux_type < AUXFLOW_COUNT(names) ? names[aux_type] : "other";
}

static void add_contents(struct doctor_report *report)
{
	const struct recording_stats *stats = report->stats;

	add_text(report, "trace", "Trace", trace_name(stats->aux_type));
	if (stats->settings)
		add_settings(report, stats->settings);
	add(report,
	    (struct fact){ "trace_bytes", "AUX data", FACT_BYTES, .number = stats->trace_bytes });
	if (stats->first_time)
		add(report, (struct fact){ "duration_ns", "Length", FACT_NANOSECONDS,
					   .number = stats->last_time - stats->first_time });
	add_count(report, "branches", "Branches decoded", stats->branches);
	add_count(report, "samples", "Recorded samples", stats->samples);
	add_count(report, "lost_records", "Lost records", stats->lost_records);
	add_count(report, "cpus", "CPUs", stats->cpus.count);
	add_count(report, "threads", "Threads", stats->thread_count);
	add_count(report, "guests", "Guests", stats->guests.count);
}

static int compare_files(const void *left, const void *right)
{
	return image_order(((const struct report_image *)left)->image,
			   ((const struct report_image *)right)->image);
}

static void merge_images(struct doctor_report *report)
{
	struct report_image *images = report->images;
	size_t kept = 1;

	qsort(images, report->image_count, sizeof(*images), compare_files);
	for (size_t i = 1; i < report->image_count; i++) {
		if (compare_files(&images[kept - 1], &images[i])) {
			images[kept++] = images[i];
			continue;
		}
		images[kept - 1].is_used |= images[i].is_used;
		images[kept - 1].branches += images[i].branches;
	}
	report->image_count = kept;
}

static int list_images(struct doctor_report *report)
{
	const struct recording_stats *stats = report->stats;

	for (struct auxflow_image *image = NULL; (image = stats_next_image(stats, image));) {
		const struct image_use *use = stats_image_use(stats, image);
		enum auxflow_image_state state = auxflow_image_files(image).state;

		if (!use && (state == AUXFLOW_IMAGE_NOT_A_FILE || is_kernel_page(image)))
			continue;
		if (auxflow_grow(&report->images, &report->image_capacity, report->image_count + 1,
				 sizeof(*report->images)))
			return -1;
		report->images[report->image_count++] =
			(struct report_image){ image, state, use, use ? use->branches : 0 };
	}
	if (report->image_count)
		merge_images(report);
	return 0;
}

int report_create(struct doctor_report *report, const struct recording_stats *stats,
		  struct auxflow_error *error)
{
	report->stats = stats;
	add_header(report);
	add_contents(report);
	if (list_images(report) || report->command.failed || report->events.failed)
		return auxflow_out_of_memory(error);
	report_advise(report);
	return auxflow_images_check(auxflow_session_images(stats->session), error);
}

void report_free(struct doctor_report *report)
{
	auxflow_text_free(&report->command);
	auxflow_text_free(&report->events);
	free(report->images);
}

const char *image_state_name(enum auxflow_image_state state)
{
	static const char *const names[] = {
		[AUXFLOW_IMAGE_FOUND] = "found",	   [AUXFLOW_IMAGE_MISSING] = "missing",
		[AUXFLOW_IMAGE_WRONG_BUILD_ID] = "stale",  [AUXFLOW_IMAGE_NOT_A_FILE] = "no-file",
		[AUXFLOW_IMAGE_UNREADABLE] = "unreadable", [AUXFLOW_IMAGE_AMBIGUOUS] = "ambiguous",
	};

	return names[state];
}
