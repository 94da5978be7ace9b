/*
 * Reads the sideband ahead of the merge and notes when each queue's address spaces change. It goes
 * by the records' times alone, and is only ever a guess: the merge checks all that rests on it.
 */
#include "machine/machine.h"
#include "pt/queue.h"

#include <stdlib.h>

struct outlook {
	struct pt_owner owner;
	struct pt_prediction *predictions;
	size_t first, count, capacity;
};

struct pt_scout {
	struct auxflow_pt *pt;
	struct auxflow_source *source; /* NULL once it has nothing more to say */
	struct pt_world world;
	uint64_t time, machines_version;
	size_t hypervisor_count;
	struct outlook *outlooks; /* by queue */
	size_t outlook_count;
};

static struct pt_prediction predict(struct pt_owner *owner, uint64_t time)
{
	struct pt_prediction prediction = { .time = time };
	enum pt_code_trouble trouble;

	pt_owner_refresh(owner);
	for (unsigned domain = 0; domain < PT_DOMAINS; domain++)
		prediction.spaces[domain] = pt_owner_space(owner, domain, &trouble);
	return prediction;
}

static bool note_change(struct pt_scout *scout, struct outlook *outlook)
{
	struct pt_prediction prediction = predict(&outlook->owner, scout->time);
	struct pt_prediction *last =
		outlook->count ? &outlook->predictions[outlook->count - 1] : NULL;

	if (last && !memcmp(last->spaces, prediction.spaces, sizeof(prediction.spaces)))
		return true;
	outlook->count -= last && last->time == prediction.time;
	if (auxflow_grow(&outlook->predictions, &outlook->capacity, outlook->count + 1,
			 sizeof(prediction)))
		return false;
	outlook->predictions[outlook->count++] = prediction;
	return true;
}

/* @only is the one queue that can have changed, if that is known. */
static bool note_changes(struct pt_scout *scout, const struct pt_queue *only)
{
	uint64_t version = auxflow_machines_version(scout->world.machines);
	bool all = !only || version != scout->machines_version;

	scout->machines_version = version;
	if (!all)
		return note_change(scout, &scout->outlooks[only->index]);
	for (size_t i = 0; i < scout->outlook_count; i++)
		if (scout->outlooks[i].owner.world && !note_change(scout, &scout->outlooks[i]))
			return false;
	return true;
}

static bool follow(struct pt_scout *scout, const struct auxflow_record *record)
{
	struct pt_world *world = &scout->world;
	struct pt_handover handover = pt_handover_of_record(world, record);
	struct auxflow_switch change = { 0 };
	struct auxflow_error ignored;

	if (auxflow_record_is_switch(record, &change) && !change.in_guest)
		handover = pt_handover_of_switch(world, &change);
	if ((change.in_guest && pt_world_switch_guest(world, &change, &ignored)) ||
	    pt_world_hand_over(world, &handover, &ignored) ||
	    (record->type != PERF_RECORD_SAMPLE && !record->ignored &&
	     auxflow_machines_apply(world->machines, record, &ignored)))
		return false;
	if (handover.kind)
		return note_changes(
			scout, auxflow_table_get(&scout->pt->queue_of_cpu, (uint64_t)handover.cpu));
	if (change.in_guest || auxflow_machines_version(world->machines) != scout->machines_version)
		return note_changes(scout, NULL);
	return true;
}

static void advance(struct pt_scout *scout, uint64_t until)
{
	const struct auxflow_clock *clock = &scout->world.settings->trace.clock;
	struct auxflow_error ignored;
	struct auxflow_record record;

	if (scout->hypervisor_count != scout->world.hypervisors->count) {
		scout->hypervisor_count = scout->world.hypervisors->count;
		note_changes(scout, NULL);
	}
	while (scout->source && scout->time <= until) {
		bool more = scout->source->next(scout->source, &record, &ignored) > 0;
		uint64_t time = more && record.type < AUXFLOW_RECORD_ATTR ? record.values.time : 0;

		if (time && time != UINT64_MAX && auxflow_time_to_ticks(clock, time) > scout->time)
			scout->time = auxflow_time_to_ticks(clock, time);
		if (!more || !follow(scout, &record)) {
			scout->source->close(scout->source);
			scout->source = NULL;
		}
	}
}

struct pt_scout *pt_scout_create(struct auxflow_pt *pt)
{
	struct auxflow_source *source = pt->session->source;
	struct pt_scout *scout = calloc(1, sizeof(*scout));
	struct auxflow_error ignored;

	if (!scout)
		return NULL;
	scout->pt = pt;
	if (pt->config.settings.trace.timeless)
		return scout;
	scout->world = pt->world;
	scout->world.scouting = true;
	scout->world.has_guest_sideband = false;
	scout->world.machines = auxflow_machines_create(pt->session->images, &ignored);
	if (scout->world.machines)
		scout->world.machines->runs_ahead = true;
	scout->source = source->reopen(source, &ignored);
	scout->outlooks = calloc(pt->queue_count, sizeof(*scout->outlooks));
	scout->outlook_count = scout->outlooks ? pt->queue_count : 0;
	for (size_t i = 0; i < scout->outlook_count; i++)
		if (pt->queues[i])
			pt_owner_init(&scout->outlooks[i].owner, &scout->world, NULL,
				      pt->queues[i]->owner.buffer_cpu,
				      pt->queues[i]->owner.buffer_tid);
	if (scout->world.machines && scout->source && scout->outlooks && note_changes(scout, NULL))
		return scout;
	pt_scout_destroy(scout);
	return NULL;
}

void pt_scout_destroy(struct pt_scout *scout)
{
	if (!scout)
		return;
	for (size_t i = 0; i < scout->outlook_count; i++)
		free(scout->outlooks[i].predictions);
	free(scout->outlooks);
	if (scout->source)
		scout->source->close(scout->source);
	if (scout->world.machines)
		auxflow_machines_destroy(scout->world.machines);
	free(scout);
}

/* A queue's pieces are planned in order, so what lies before this one is not needed again. */
static void forget_before(struct outlook *outlook, uint64_t time)
{
	while (outlook->first + 1 < outlook->count &&
	       outlook->predictions[outlook->first + 1].time <= time)
		outlook->first++;
	if (2 * outlook->first > outlook->count) {
		outlook->count -= outlook->first;
		memmove(outlook->predictions, outlook->predictions + outlook->first,
			outlook->count * sizeof(*outlook->predictions));
		outlook->first = 0;
	}
}

static bool give_forecast(struct pt_piece *piece, const struct pt_prediction *first, size_t count)
{
	piece->forecast = malloc(count * sizeof(*first));
	piece->forecast_count = count;
	return piece->forecast && memcpy(piece->forecast, first, count * sizeof(*first));
}

bool pt_scout_forecast(struct pt_scout *scout, const struct pt_queue *queue, struct pt_piece *piece,
		       uint64_t until)
{
	if (!scout->outlooks) {
		/* Without time, the whole queue is decoded as things stand now. */
		struct pt_world world = scout->pt->world;
		struct pt_owner owner = queue->owner;

		world.scouting = true;
		owner.world = &world;

		struct pt_prediction now = predict(&owner, 0);

		return give_forecast(piece, &now, 1);
	}

	struct outlook *outlook = &scout->outlooks[queue->index];
	size_t count = 1;

	advance(scout, until);
	forget_before(outlook, piece->start.time);
	while (outlook->first + count < outlook->count &&
	       outlook->predictions[outlook->first + count].time <= until)
		count++;
	return give_forecast(piece, outlook->predictions + outlook->first, count);
}
