#include "events.h"

#include <inttypes.h>

/* Linux gives out no higher pid. */
#define PID_LIMIT (1U << 22)
/* Microseconds below 2^38 are doubles to within a fiftieth of a nanosecond. That is three days. */
#define LATEST_EXACT (UINT64_C(1000) << 38)
#define ORIGIN_STEP (UINT64_C(100000) * 1000000000)

void events_start(struct events *events, const struct format *format)
{
	events->format = format;
	events->listing.format = format->format;
	events->has_origin = !format->has_doubles;
	events->listing.describe = format->describe;
	format->start(&events->listing.out.text);
}

/*
 * A late trace counts from a round number of seconds, so that its last digits stay those of
 * "script". The first event need not be the earliest, so at least half a step is left before it.
 */
uint64_t events_since_origin(struct events *events, uint64_t time)
{
	/* A thread's first steps may come before any timestamp. */
	if (!events->has_origin && time >= ORIGIN_STEP) {
		events->has_origin = true;
		if (time >= LATEST_EXACT)
			events->origin = (time - ORIGIN_STEP / 2) / ORIGIN_STEP * ORIGIN_STEP;
	}
	return time >= events->origin ? time - events->origin : time % ORIGIN_STEP;
}

void events_add(struct events *events, struct event event)
{
	event.time = events_since_origin(events, event.time);
	auxflow_text_append(&events->listing.records, &event, sizeof(event));
}

static bool is_of_a_cpu(const struct track *track)
{
	return track->id.kind != TRACK_CALLS && !track->thread;
}

uint32_t track_group(const struct track *track)
{
	if (track_is_host_thread(track))
		return (uint32_t)track->pid;
	if (track->id.in_guest)
		return PID_LIMIT + 2 + (uint32_t)track->id.machine_pid % PID_LIMIT;
	return PID_LIMIT + is_of_a_cpu(track);
}

static const char *finished(struct printer *printer)
{
	auxflow_text_append(&printer->name, "", 1);
	printer->name.length = 0;
	printer->out->failed |= printer->name.failed;
	return printer->name.failed ? "" : printer->name.data;
}

const char *group_name(struct printer *printer, const struct event *event)
{
	const struct track *track = event->track;

	if (track_is_host_thread(track))
		return event->text;
	if (!track->id.in_guest)
		return is_of_a_cpu(track) ? "CPUs" : "idle and unknown threads";
	if (!track->id.machine_pid)
		return "guests";
	auxflow_text_printf(&printer->name, "guest %d", track->id.machine_pid);
	return finished(printer);
}

static void add_track_name(struct auxflow_text *name, const struct track *track, const char *comm)
{
	if (is_of_a_cpu(track))
		auxflow_text_printf(name, "CPU %d", track->id.cpu);
	else
		auxflow_text_plain(name, *comm ? comm : "[unknown]", "");
	if (!is_of_a_cpu(track) && track->id.cpu >= 0)
		auxflow_text_printf(name, " on CPU %d", track->id.cpu);
	else if (track->thread || (!is_of_a_cpu(track) && !track_is_host_thread(track)))
		auxflow_text_printf(name, " %d", track->id.tid);
	if (track->id.kind == TRACK_OFF_CPU)
		auxflow_text_string(name, " off CPU");
	if (track->id.kind == TRACK_FREQUENCY)
		auxflow_text_string(name, " frequency");
}

const char *event_name(struct printer *printer, const struct event *event)
{
	struct auxflow_text *name = &printer->name;

	if (event->kind == EVENT_TRACK || event->kind == EVENT_FREQUENCY) {
		add_track_name(name, event->track, event->text);
	} else if (event->kind == EVENT_PTWRITE) {
		auxflow_text_printf(name, "ptwrite %#" PRIx64, event->value);
	} else if (event->kind == EVENT_RUNNING) {
		auxflow_text_plain(name, *event->text ? event->text : "[unknown]", "");
		auxflow_text_printf(name, " %d", event->running->id.tid);
	} else if (event->kind == EVENT_SWITCH && event->cpu >= 0) {
		auxflow_text_printf(name, "%s on CPU %d", event->text, event->cpu);
	} else {
		return event->text;
	}
	return finished(printer);
}

struct auxflow_source_frame function_source(const struct listing *listing,
					    const struct listed_function *listed)
{
	const struct auxflow_function *function =
		auxflow_calls_function(listing->calls, listed->function);
	struct auxflow_source_frames found = { 0 };

	if (function->map && function->offset != UINT64_MAX)
		found = auxflow_source_frames(function->map, function->offset);
	if (found.count)
		return found.frames[found.count - 1];
	return (struct auxflow_source_frame){ .file = function->file, .line = function->line };
}
