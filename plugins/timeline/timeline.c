/* "auxflow timeline": every call as a slice on its thread's track, for Perfetto or Chrome. */
#include "backlog.h"
#include "context.h"
#include "slices.h"

#include "../common/pt_trace.h"
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define DEFAULT_NAME "timeline"

enum {
	OPTION_OUTPUT,
	OPTION_FORMAT,
	OPTION_MIN_DURATION,
	OPTION_INLINE,
	OPTION_VIEWER_LIMIT
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to " DEFAULT_NAME
			    ".pftrace; - is standard output" },
	[OPTION_FORMAT] = { "format", AUXFLOW_OPTION_CHOICE, 0, "perfetto|json", NULL,
			    "the format (default: json for a FILE.json, else perfetto)" },
	[OPTION_MIN_DURATION] = { "min-duration", AUXFLOW_OPTION_DURATION, 0, "TIME", NULL,
				  "leave out shorter calls, as in 10us" },
	[OPTION_INLINE] = { "inline", AUXFLOW_OPTION_FLAG, 0, NULL, "yes",
			    "give inlined functions slices too; --no-inline does not" },
	[OPTION_VIEWER_LIMIT] = { "viewer-limit", AUXFLOW_OPTION_NUMBER, 0, "N", NULL,
				  "warn above N slices (default: 5000000; 2000000 for json)" },
};

struct timeline {
	struct slicer slicer;
	struct context context;
	struct backlog backlog;
	uint64_t most_slices;
	bool names_output;
	atomic_bool has_passed_limit;
};

static void destroy(void *self)
{
	struct timeline *timeline = self;

	backlog_free(&timeline->backlog);
	context_free(&timeline->context);
	tracks_free(&timeline->slicer.tracks);
}

static uint64_t slices_and_marks(const struct timeline *timeline)
{
	return timeline->slicer.slices + timeline->context.events;
}

/* The trace may go on for hours, and only its end tells which calls would fit. */
static void warn_of_growth(struct timeline *timeline, uint64_t limit, const char *unit)
{
	if (!timeline->has_passed_limit && !atomic_exchange(&timeline->has_passed_limit, true))
		auxflow_warn("the timeline is growing past the %" PRIu64
			     " %s that a viewer can load",
			     limit, unit);
}

/* Only whoever has just written may call it. */
static int check_bytes(struct timeline *timeline, struct auxflow_error *error)
{
	struct events *events = &timeline->slicer.tracks.events;

	if (events->listing.written > events->format->most_bytes)
		warn_of_growth(timeline, events->format->most_bytes / 1000000, "MB");
	if (events->listing.written <= timeline->backlog.room)
		return 0;
	return backlog_release(&timeline->backlog, &events->listing.out.output, error);
}

static int write_batch(void *self, struct auxflow_text *summary, struct auxflow_error *error)
{
	return listing_write(self, summary, error) ? -1 : check_bytes(self, error);
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct timeline *timeline = self;
	struct listing *listing = &timeline->slicer.tracks.events.listing;
	const struct auxflow_move *move = moves, *end = moves + count;

	while ((move = slicer_take(&timeline->slicer, move, end)) != end)
		if (!move || !context_take(&timeline->context, move++))
			return auxflow_out_of_memory(error);
	if (slices_and_marks(timeline) > timeline->most_slices)
		warn_of_growth(timeline, timeline->most_slices, "slices");
	if (listing_end_records(listing, error))
		return -1;
	return listing->in_order ? check_bytes(timeline, error) : 0;
}

static bool wants_json(const struct auxflow_setting *settings)
{
	const char *path = settings[OPTION_OUTPUT].text;
	const char *extension = path ? strrchr(path, '.') : NULL;

	if (settings[OPTION_FORMAT].given)
		return settings[OPTION_FORMAT].number;
	return extension && !strcasecmp(extension, ".json");
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct timeline *timeline = *self;
	const struct auxflow_setting *settings = setup->settings;
	const char *path = settings[OPTION_OUTPUT].text;
	struct events *events = &timeline->slicer.tracks.events;
	bool json = wants_json(settings);
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.smooth = true,
		.self = timeline,
		.take = take,
		.free_data = slicer_free_thread,
		.shortest = settings[OPTION_MIN_DURATION].number,
		.inlines = settings[OPTION_INLINE].number,
		.details = true,
		.in_shards = true,
		.cycles = trace_counts_cycles(setup->trace),
		/* Without a clock there is no saying where in the trace they belong. */
		.switches = !setup->trace->timeless,
		.errors = true,
		.step_kinds = setup->trace->kinds & (AUXFLOW_STEP_PTWRITE | AUXFLOW_STEP_FREQUENCY),
	};

	setup->rough_order = true;
	events_start(events, json ? &chrome_format : &perfetto_format);
	timeline->context = (struct context){ .tracks = &timeline->slicer.tracks,
					      .trace = setup->trace,
					      .itrace = setup->itrace };
	timeline->names_output = !path;
	timeline->most_slices = settings[OPTION_VIEWER_LIMIT].given
					? settings[OPTION_VIEWER_LIMIT].number
					: events->format->most_slices;
	timeline->slicer.shortest = calls_options.shortest + !calls_options.shortest;
	if (!(events->listing.calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	if (!path)
		path = json ? DEFAULT_NAME ".json" : DEFAULT_NAME ".pftrace";
	if (auxflow_report_open(&events->listing.out, setup, path, error))
		return -1;
	backlog_start(&timeline->backlog, &events->listing.out.output);
	return 1;
}

/* The calls that remain may have longer names, so the limit on bytes gets a margin. */
static uint64_t slices_that_fit(const struct timeline *timeline)
{
	const struct events *events = &timeline->slicer.tracks.events;
	uint64_t bytes = events->listing.written, most_bytes = events->format->most_bytes;
	uint64_t by_bytes = most_bytes / 2 / (bytes / (slices_and_marks(timeline) + 1) + 1);

	return by_bytes < timeline->most_slices ? by_bytes : timeline->most_slices;
}

static void warn_if_too_large(const struct timeline *timeline)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const struct events *events = &timeline->slicer.tracks.events;
	uint64_t count = slices_and_marks(timeline), others = timeline->context.events;
	uint64_t fit = slices_that_fit(timeline);
	char advice[64] = "narrow it with --time, --tid or --cpu";
	size_t unit = 0;

	if (count <= timeline->most_slices && events->listing.written <= events->format->most_bytes)
		return;
	if (others < fit) {
		uint64_t shortest = slicer_shortest_for(&timeline->slicer, fit - others);

		for (; shortest >= 1000 && unit + 1 < AUXFLOW_COUNT(units); unit++)
			shortest /= 1000;
		snprintf(advice, sizeof(advice), "it would fit with --min-duration %" PRIu64 "%s",
			 shortest, units[unit]);
	}
	auxflow_warn("with %" PRIu64
		     " slices in %.1f MB, the timeline is too large for a viewer; %s",
		     count, (double)events->listing.written / 1e6, advice);
}

static void explain(const struct timeline *timeline)
{
	const struct slicer *slicer = &timeline->slicer;
	const struct events *events = &slicer->tracks.events;

	auxflow_calls_warn(events->listing.calls);
	if (timeline->context.trace->timeless)
		auxflow_warn("the trace has no clock, so an instruction is drawn as 1 ns");
	if (events->origin)
		auxflow_warn("times in the file count from second %" PRIu64 "; add that for --time",
			     events->origin / 1000000000);
	if (slicer->too_deep)
		auxflow_warn("%" PRIu64
			     " calls lie deeper than Perfetto can show, and have no slices "
			     "of their own; --symbols can choose among them",
			     slicer->too_deep);
	if (!slicer->slices)
		auxflow_warn("the timeline is empty: no call passes the filters");
	if (timeline->names_output)
		fprintf(stderr, "auxflow: wrote %s\n", events->listing.out.output.path);
}

static int flush(void *self, struct auxflow_error *error)
{
	struct timeline *timeline = self;
	struct events *events = &timeline->slicer.tracks.events;

	if (listing_finish(&events->listing, error))
		return -1;
	context_finish(&timeline->context);
	if (listing_end_records(&events->listing, error))
		return -1;
	if (events->format->finish)
		events->format->finish(&events->listing.out.text, events->origin);
	warn_if_too_large(timeline);
	if (backlog_release(&timeline->backlog, &events->listing.out.output, error) ||
	    auxflow_report_publish(&events->listing.out, error))
		return -1;
	explain(timeline);
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "timeline",
		      .summary = "write every call as a Perfetto or Chrome trace",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct timeline),
		      .create = create, LISTING_OPS, .write = write_batch, .flush = flush,
		      .destroy = destroy)
