#include "trust/chart.h"

#include "perfdata/catalog.h"
#include <assert.h>
#include <private/host.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>

static void add(struct chart *chart, struct fact fact)
{
	assert(chart->fact_count < CHART_MOST_FACTS);
	chart->facts[chart->fact_count++] = fact;
}

static void add_text(struct chart *chart, const char *key, const char *label, const char *text)
{
	add(chart, (struct fact){ key, label, FACT_TEXT, .text = text && *text ? text : NULL });
}

static void add_count(struct chart *chart, const char *key, const char *label, uint64_t count)
{
	add(chart, (struct fact){ key, label, FACT_COUNT, .number = count });
}

static void add_flag(struct chart *chart, const char *key, const char *label, bool flag)
{
	add(chart, (struct fact){ key, label, FACT_FLAG, .number = flag });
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

static void add_header(struct chart *chart)
{
	const struct auxflow_recording *recording = chart->census->source->recording;
	const struct catalog *catalog = catalog_of(chart->census->source);
	struct bytes words = catalog_feature(catalog, PERFDATA_COMMAND_LINE);

	for (uint32_t left = bytes_u32(&words); left && !words.failed; left--)
		append_word(&chart->command, " ", bytes_string(&words));
	for (size_t i = 0; i < recording->event_count; i++)
		if (!recording->events[i]->synthesized)
			append_word(&chart->events, ", ", recording->events[i]->name);
	add_text(chart, "path", "File", recording->path);
	add_text(chart, "command", "Command", terminated(&chart->command));
	add_text(chart, "perf_version", "perf", feature_text(catalog, PERFDATA_VERSION));
	add_text(chart, "kernel", "Kernel", recording->os_release);
	add_text(chart, "cpu", "Processor", feature_text(catalog, PERFDATA_CPU_DESCRIPTION));
	add_text(chart, "cpuid", "CPUID", recording->cpuid);
	add_text(chart, "events", "Events", terminated(&chart->events));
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

static void add_settings(struct chart *chart, const struct auxflow_pt_settings *settings)
{
	const struct auxflow_trace *trace = &settings->trace;

	add_text(chart, "mode", "Mode", mode_of(settings));
	add_text(chart, "buffers", "Buffers", trace->per_cpu ? "per-cpu" : "per-thread");
	add_text(chart, "switches", "Context switches", switches_of(settings));
	add_flag(chart, "user", "User space traced",
		 trace->event && !trace->event->attr->exclude_user);
	add_flag(chart, "kernel_traced", "Kernel traced", trace->traces_kernel);
	add_flag(chart, "tsc", "TSC packets", settings->has_tsc);
	add_flag(chart, "mtc", "MTC packets", settings->has_mtc);
	if (settings->has_mtc)
		add_count(chart, "mtc_period", "MTC period", settings->mtc_shift);
	add_flag(chart, "cyc", "CYC packets", settings->has_cyc);
	add_flag(chart, "branch", "Branches traced", settings->has_branches);
	add_flag(chart, "tnt", "TNT packets", settings->has_tnt);
	add_flag(chart, "return_compression", "Return compression", settings->compresses_returns);
	add_flag(chart, "power_events", "Power events", trace->kinds & AUXFLOW_STEP_MWAIT);
	add_flag(chart, "event_trace", "Event trace", trace->kinds & AUXFLOW_STEP_EVENT);
	add_count(chart, "address_filters", "Address filters", settings->filter_count);
}

static const char *trace_name(uint32_t aux_type)
{
	static const char *const names[] = {
		"none", [AUX_TYPE_PT] = "intel-pt", [AUX_TYPE_BTS] = "intel-bts"
	};

	return aux_type < AUXFLOW_COUNT(names) ? names[aux_type] : "other";
}

static void add_contents(struct chart *chart)
{
	const struct census *census = chart->census;

	add_text(chart, "trace", "Trace", trace_name(census->aux_type));
	if (census->settings)
		add_settings(chart, census->settings);
	add(chart,
	    (struct fact){ "trace_bytes", "AUX data", FACT_BYTES, .number = census->trace_bytes });
	if (census->first_time)
		add(chart, (struct fact){ "duration_ns", "Length", FACT_NANOSECONDS,
					  .number = census->last_time - census->first_time });
	add_count(chart, "branches", "Branches decoded", census->branches);
	add_count(chart, "samples", "Recorded samples", census->samples);
	add_count(chart, "lost_records", "Lost records", census->lost_records);
	add_count(chart, "cpus", "CPUs", census->cpus.count);
	add_count(chart, "threads", "Threads", census->thread_count);
	add_count(chart, "guests", "Guests", census->guests.count);
}

static int compare_files(const void *left, const void *right)
{
	return image_order(((const struct chart_image *)left)->image,
			   ((const struct chart_image *)right)->image);
}

static void merge_images(struct chart *chart)
{
	struct chart_image *images = chart->images;
	size_t kept = 1;

	qsort(images, chart->image_count, sizeof(*images), compare_files);
	for (size_t i = 1; i < chart->image_count; i++) {
		if (compare_files(&images[kept - 1], &images[i])) {
			images[kept++] = images[i];
			continue;
		}
		images[kept - 1].is_used |= images[i].is_used;
		images[kept - 1].branches += images[i].branches;
	}
	chart->image_count = kept;
}

static int list_images(struct chart *chart)
{
	const struct census *census = chart->census;

	for (struct auxflow_image *image = NULL; (image = census_next_image(census, image));) {
		const struct image_use *use = census_use(census, image);
		enum auxflow_image_state state = auxflow_image_files(image).state;

		if (!use && (state == AUXFLOW_IMAGE_NOT_A_FILE || is_kernel_page(image)))
			continue;
		if (auxflow_grow(&chart->images, &chart->image_capacity, chart->image_count + 1,
				 sizeof(*chart->images)))
			return -1;
		chart->images[chart->image_count++] =
			(struct chart_image){ image, state, use, use ? use->branches : 0 };
	}
	if (chart->image_count)
		merge_images(chart);
	return 0;
}

int chart_draw_up(struct chart *chart, const struct census *census, struct auxflow_error *error)
{
	chart->census = census;
	add_header(chart);
	add_contents(chart);
	if (list_images(chart) || chart->command.failed || chart->events.failed)
		return auxflow_out_of_memory(error);
	chart_advise(chart);
	return auxflow_images_check(auxflow_session_images(census->session), error);
}

void chart_free(struct chart *chart)
{
	auxflow_text_free(&chart->command);
	auxflow_text_free(&chart->events);
	free(chart->images);
}

const char *chart_state_name(enum auxflow_image_state state)
{
	static const char *const names[] = {
		[AUXFLOW_IMAGE_FOUND] = "found",	   [AUXFLOW_IMAGE_MISSING] = "missing",
		[AUXFLOW_IMAGE_WRONG_BUILD_ID] = "stale",  [AUXFLOW_IMAGE_NOT_A_FILE] = "no-file",
		[AUXFLOW_IMAGE_UNREADABLE] = "unreadable", [AUXFLOW_IMAGE_AMBIGUOUS] = "ambiguous",
	};

	return names[state];
}
