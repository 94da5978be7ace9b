/*
 * Reads the sideband ahead of the merge and notes when each queue's address spaces change. It goes
 * by the records' times alone, and is only ever a guess: the merge checks all that rests on it.
 */
#include "auxtrace/queue.h"
#include "machine/machine.h"
#include "machine/machines.h"

#include <private/host.h>
#include <stdlib.h>

/* What is expected of one queue. Predictions before @first are not needed any more. */
struct queue_ahead {
	struct aux_owner owner;
	struct aux_prediction *predictions;
	size_t first, count, capacity;
};

struct sideband_prefetch {
	struct auxflow_auxtrace *aux;
	struct auxflow_source *source; /* NULL once it has nothing more to say */
	struct aux_sideband sideband;
	uint64_t time, machines_version;
	size_t hypervisor_count;
	struct queue_ahead *queues; /* by queue */
	size_t queue_count;
};

static struct aux_prediction predict(struct aux_owner *owner, uint64_t time)
{
	struct aux_prediction prediction = { .time = time };
	enum code_error lack;

	aux_owner_refresh(owner);
	for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
		prediction.spaces[domain] = aux_owner_space(owner, domain, &lack);
	return prediction;
}

static bool note_change(struct sideband_prefetch *prefetch, struct queue_ahead *ahead)
{
	struct aux_prediction prediction = predict(&ahead->owner, prefetch->time);
	struct aux_prediction *last = ahead->count ? &ahead->predictions[ahead->count - 1] : NULL;

	if (last && !memcmp(last->spaces, prediction.spaces, sizeof(prediction.spaces)))
		return true;
	ahead->count -= last && last->time == prediction.time;
	if (auxflow_grow(&ahead->predictions, &ahead->capacity, ahead->count + 1,
			 sizeof(prediction)))
		return false;
	ahead->predictions[ahead->count++] = prediction;
	return true;
}

/* @only is the one queue that can have changed, if that is known. */
static bool note_changes(struct sideband_prefetch *prefetch, const struct aux_queue *only)
{
	uint64_t version = machines_version(prefetch->sideband.machines);
	bool all = !only || version != prefetch->machines_version;

	prefetch->machines_version = version;
	if (!all)
		return note_change(prefetch, &prefetch->queues[only->index]);
	for (size_t i = 0; i < prefetch->queue_count; i++)
		if (prefetch->queues[i].owner.sideband &&
		    !note_change(prefetch, &prefetch->queues[i]))
			return false;
	return true;
}

static bool follow(struct sideband_prefetch *prefetch, const struct auxflow_record *record)
{
	struct aux_sideband *sideband = &prefetch->sideband;
	struct cpu_switch next = cpu_switch_of_record(sideband->config, record);
	struct auxflow_switch change = { 0 };
	struct auxflow_error ignored;

	if (auxflow_record_is_switch(record, &change) && !change.in_guest)
		next = cpu_switch_of_change(sideband->config, &change);
	if ((change.in_guest && aux_sideband_switch_guest(sideband, &change, &ignored)) ||
	    aux_sideband_switch(sideband, &next, &ignored) ||
	    (record->type != PERF_RECORD_SAMPLE && !record->ignored &&
	     machines_apply(sideband->machines, record, &ignored)))
		return false;
	if (next.kind)
		return note_changes(prefetch, auxflow_table_get(&prefetch->aux->queue_of_cpu,
								(uint64_t)next.cpu));
	if (change.in_guest || machines_version(sideband->machines) != prefetch->machines_version)
		return note_changes(prefetch, NULL);
	return true;
}

static void advance(struct sideband_prefetch *prefetch, uint64_t until)
{
	const struct auxflow_clock *clock = &prefetch->sideband.config->trace.clock;
	struct auxflow_error ignored;
	struct auxflow_record record;

	if (prefetch->hypervisor_count != prefetch->sideband.hypervisors->count) {
		prefetch->hypervisor_count = prefetch->sideband.hypervisors->count;
		note_changes(prefetch, NULL);
	}
	while (prefetch->source && prefetch->time <= until) {
		bool more = prefetch->source->next(prefetch->source, &record, &ignored) > 0;
		uint64_t time = more && record.type < AUXFLOW_RECORD_ATTR ? record.values.time : 0;

		if (time && time != UINT64_MAX &&
		    auxflow_time_to_ticks(clock, time) > prefetch->time)
			prefetch->time = auxflow_time_to_ticks(clock, time);
		if (!more || !follow(prefetch, &record)) {
			prefetch->source->close(prefetch->source);
			prefetch->source = NULL;
		}
	}
}

struct sideband_prefetch *sideband_prefetch_create(struct auxflow_auxtrace *aux)
{
	struct auxflow_source *source = auxflow_session_source(aux->session);
	struct sideband_prefetch *prefetch = calloc(1, sizeof(*prefetch));
	struct auxflow_error ignored;

	if (!prefetch)
		return NULL;
	prefetch->aux = aux;
	if (aux->config.trace.timeless)
		return prefetch;
	prefetch->sideband = aux->sideband;
	prefetch->sideband.is_prefetch = true;
	prefetch->sideband.has_guest_sideband = false;
	prefetch->sideband.machines =
		machines_create(auxflow_session_images(aux->session), &ignored);
	if (prefetch->sideband.machines)
		prefetch->sideband.machines->runs_ahead = true;
	prefetch->source = source->reopen(source, &ignored);
	prefetch->queues = calloc(aux->queue_count, sizeof(*prefetch->queues));
	prefetch->queue_count = prefetch->queues ? aux->queue_count : 0;
	for (size_t i = 0; i < prefetch->queue_count; i++)
		if (aux->queues[i])
			aux_owner_init(&prefetch->queues[i].owner, &prefetch->sideband,
				       aux->queues[i]->owner.buffer_cpu,
				       aux->queues[i]->owner.buffer_tid);
	if (prefetch->sideband.machines && prefetch->source && prefetch->queues &&
	    note_changes(prefetch, NULL))
		return prefetch;
	sideband_prefetch_destroy(prefetch);
	return NULL;
}

void sideband_prefetch_destroy(struct sideband_prefetch *prefetch)
{
	if (!prefetch)
		return;
	for (size_t i = 0; i < prefetch->queue_count; i++)
		free(prefetch->queues[i].predictions);
	free(prefetch->queues);
	if (prefetch->source)
		prefetch->source->close(prefetch->source);
	if (prefetch->sideband.machines)
		machines_destroy(prefetch->sideband.machines);
	free(prefetch);
}

/* A queue's chunks are planned in order, so what lies before this one is not needed again. */
static void forget_before(struct queue_ahead *ahead, uint64_t time)
{
	while (ahead->first + 1 < ahead->count && ahead->predictions[ahead->first + 1].time <= time)
		ahead->first++;
	if (2 * ahead->first > ahead->count) {
		ahead->count -= ahead->first;
		memmove(ahead->predictions, ahead->predictions + ahead->first,
			ahead->count * sizeof(*ahead->predictions));
		ahead->first = 0;
	}
}

static bool give_predictions(struct aux_chunk *chunk, const struct aux_prediction *first,
			     size_t count)
{
	chunk->predictions = malloc(count * sizeof(*first));
	chunk->prediction_count = count;
	return chunk->predictions && memcpy(chunk->predictions, first, count * sizeof(*first));
}

bool sideband_prefetch_predict(struct sideband_prefetch *prefetch, const struct aux_queue *queue,
			       struct aux_chunk *chunk, uint64_t until)
{
	if (!prefetch->queues) {
		/* Without time, the whole queue is decoded as things stand now. */
		struct aux_sideband sideband = prefetch->aux->sideband;
		struct aux_owner owner = queue->owner;

		sideband.is_prefetch = true;
		owner.sideband = &sideband;

		struct aux_prediction now = predict(&owner, 0);

		return give_predictions(chunk, &now, 1);
	}

	struct queue_ahead *ahead = &prefetch->queues[queue->index];
	size_t count = 1;

	advance(prefetch, until);
	forget_before(ahead, chunk->sync.start.time);
	while (ahead->first + count < ahead->count &&
	       ahead->predictions[ahead->first + count].time <= until)
		count++;
	return give_predictions(chunk, ahead->predictions + ahead->first, count);
}
