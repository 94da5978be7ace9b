/*
 * Reads the sideband ahead of the merge and notes when each queue's address spaces change. It goes
 * by the records' times alone, and is only ever a guess: the merge checks all that rests on it.
 *
 * A record is work only for the queues that it can concern. The host's kernel is the same for all,
 * so its changes are kept in one list.
 */
#include "auxtrace/queue.h"
#include "machine/machine.h"
#include "machine/machines.h"
#include "util/search.h"

#include <private/host.h>
#include <private/machines.h>
#include <stdlib.h>

/* Predictions in the order of time. There is always at least one. */
struct predictions {
	struct aux_prediction *items;
	size_t count, capacity;
};

struct queue_ahead {
	struct aux_owner owner;
	struct predictions predictions;
	/* The queues that run one process are a circular list. */
	struct queue_ahead *next, *previous;
};

struct sideband_prefetch {
	struct auxflow_auxtrace *aux;
	struct auxflow_source *source; /* NULL once it has nothing more to say */
	struct aux_sideband sideband;
	uint64_t time;
	size_t hypervisor_count;
	struct queue_ahead *queues;
	size_t queue_count;
	struct predictions kernel;
	struct auxflow_table processes; /* the head of each list, by pid */
	struct auxflow_arena heads;
};

static bool add_prediction(struct predictions *list, const struct aux_prediction *prediction)
{
	const struct aux_prediction *last = list->count ? &list->items[list->count - 1] : NULL;

	if (last && !memcmp(last->spaces, prediction->spaces, sizeof(last->spaces)))
		return true;
	list->count -= last && last->time == prediction->time;
	if (auxflow_grow(&list->items, &list->capacity, list->count + 1, sizeof(*prediction)))
		return false;
	list->items[list->count++] = *prediction;
	return true;
}

/* Leaves out the host's kernel. */
static struct aux_prediction predict(struct aux_owner *owner, uint64_t time)
{
	struct aux_prediction prediction = { .time = time };
	enum code_error why;

	aux_owner_refresh(owner);
	for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
		if (domain != DOMAIN_KERNEL)
			prediction.spaces[domain] = aux_owner_space(owner, domain, &why);
	return prediction;
}

static const struct auxflow_space *host_kernel(const struct aux_sideband *sideband)
{
	return auxflow_machine_kernel(auxflow_machines_host(sideband->machines));
}

static bool update_kernel(struct sideband_prefetch *prefetch)
{
	struct aux_prediction prediction = { .time = prefetch->time };

	prediction.spaces[DOMAIN_KERNEL] = host_kernel(&prefetch->sideband);
	return add_prediction(&prefetch->kernel, &prediction);
}

/* A thread whose process is not known yet is listed under its own id. */
static bool list_by_process(struct sideband_prefetch *prefetch, struct queue_ahead *queue)
{
	int32_t pid = queue->owner.pid == -1 ? queue->owner.tid : queue->owner.pid;
	struct queue_ahead *head = auxflow_table_entry(&prefetch->processes, (uint32_t)pid,
						       &prefetch->heads, sizeof(*head));

	if (!head)
		return false;
	if (!head->next)
		head->next = head->previous = head;
	if (queue->next) {
		queue->next->previous = queue->previous;
		queue->previous->next = queue->next;
	}
	queue->next = head->next;
	queue->previous = head;
	head->next->previous = queue;
	head->next = queue;
	return true;
}

static bool update_queue(struct sideband_prefetch *prefetch, struct queue_ahead *queue)
{
	struct aux_prediction prediction = predict(&queue->owner, prefetch->time);

	return add_prediction(&queue->predictions, &prediction) && list_by_process(prefetch, queue);
}

static bool update_all(struct sideband_prefetch *prefetch)
{
	for (size_t i = 0; i < prefetch->queue_count; i++)
		if (prefetch->queues[i].owner.sideband &&
		    !update_queue(prefetch, &prefetch->queues[i]))
			return false;
	return update_kernel(prefetch);
}

static bool update_known_queue(struct sideband_prefetch *prefetch,
			       const struct auxflow_table *queues, int32_t key)
{
	const struct aux_queue *queue = auxflow_table_get(queues, (uint32_t)key);

	return !queue || update_queue(prefetch, &prefetch->queues[queue->index]);
}

/* An updated queue goes to the front of its list, so this meets each one once. */
static bool update_process(struct sideband_prefetch *prefetch, int32_t pid)
{
	struct queue_ahead *head = auxflow_table_get(&prefetch->processes, (uint32_t)pid);

	for (struct queue_ahead *queue = head ? head->next : NULL, *next; queue != head;
	     queue = next) {
		next = queue->next;
		if (!update_queue(prefetch, queue))
			return false;
	}
	return true;
}

/* For a record that has changed the machines. */
static bool update_concerned(struct sideband_prefetch *prefetch,
			     const struct auxflow_record *record)
{
	bool has_parent = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
	int32_t ids[3]; /* a pid and a tid, perhaps with the parent's pid between them */

	if (machines_have_guests(prefetch->sideband.machines))
		return update_all(prefetch);
	if (!has_parent && record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2 &&
	    record->type != PERF_RECORD_COMM)
		return update_kernel(prefetch);
	memcpy(ids, record->bytes + sizeof(struct perf_event_header), sizeof(ids));

	int32_t tid = ids[1 + has_parent];

	if (ids[0] == -1)
		return update_kernel(prefetch);
	return update_process(prefetch, ids[0]) &&
	       (tid == ids[0] || update_process(prefetch, tid)) &&
	       update_known_queue(prefetch, &prefetch->aux->queue_of_thread, tid);
}

static bool follow(struct sideband_prefetch *prefetch, const struct auxflow_record *record)
{
	struct aux_sideband *sideband = &prefetch->sideband;
	struct cpu_switch next = cpu_switch_of_record(sideband->config, record);
	uint64_t version = machines_version(sideband->machines);
	struct auxflow_switch change;
	struct auxflow_error ignored;

	if (auxflow_record_is_switch(record, &change)) {
		if (change.in_guest)
			return !aux_sideband_switch_guest(sideband, &change, &ignored) &&
			       update_process(prefetch, change.machine_pid);
		next = cpu_switch_of_change(sideband->config, &change);
	}
	if (next.kind)
		return !aux_sideband_switch(sideband, &next, &ignored) &&
		       update_known_queue(prefetch, &prefetch->aux->queue_of_cpu, next.cpu);
	if (record->type == PERF_RECORD_SAMPLE || record->ignored)
		return true;
	return !machines_apply(sideband->machines, record, &ignored) &&
	       (version == machines_version(sideband->machines) ||
		update_concerned(prefetch, record));
}

static void advance(struct sideband_prefetch *prefetch, uint64_t until)
{
	struct auxflow_error ignored;
	struct auxflow_record record;

	if (prefetch->hypervisor_count != prefetch->sideband.hypervisors->count) {
		prefetch->hypervisor_count = prefetch->sideband.hypervisors->count;
		update_all(prefetch);
	}
	while (prefetch->source && prefetch->time <= until) {
		bool more = prefetch->source->next(prefetch->source, &record, &ignored) > 0;

		if (more && record.type < AUXFLOW_RECORD_ATTR)
			prefetch->time =
				greater(prefetch->time, aux_ticks_of(prefetch->sideband.config,
								     record.values.time));
		if (!more || !follow(prefetch, &record)) {
			prefetch->source->close(prefetch->source);
			prefetch->source = NULL;
		}
	}
}

static bool begin_reading(struct sideband_prefetch *prefetch)
{
	const struct auxflow_auxtrace *aux = prefetch->aux;
	struct auxflow_source *source = auxflow_session_source(aux->session);
	struct auxflow_error ignored;

	prefetch->sideband = aux->sideband;
	prefetch->sideband.is_prefetch = true;
	prefetch->sideband.has_guest_sideband = false;
	prefetch->sideband.machines =
		machines_create(auxflow_session_images(aux->session), &ignored);
	prefetch->source = source->reopen(source, &ignored);
	prefetch->queues = calloc(aux->queue_count, sizeof(*prefetch->queues));
	if (!prefetch->sideband.machines || !prefetch->source || !prefetch->queues)
		return false;
	prefetch->sideband.machines->runs_ahead = true;
	prefetch->queue_count = aux->queue_count;
	for (size_t i = 0; i < aux->queue_count; i++)
		if (aux->queues[i])
			aux_owner_init(&prefetch->queues[i].owner, &prefetch->sideband,
				       aux->queues[i]->owner.buffer_cpu,
				       aux->queues[i]->owner.buffer_tid);
	return update_all(prefetch);
}

struct sideband_prefetch *sideband_prefetch_create(struct auxflow_auxtrace *aux)
{
	struct sideband_prefetch *prefetch = calloc(1, sizeof(*prefetch));

	if (!prefetch)
		return NULL;
	prefetch->aux = aux;
	if (aux->config.trace.timeless || begin_reading(prefetch))
		return prefetch;
	sideband_prefetch_destroy(prefetch);
	return NULL;
}

void sideband_prefetch_destroy(struct sideband_prefetch *prefetch)
{
	if (!prefetch)
		return;
	for (size_t i = 0; i < prefetch->queue_count; i++)
		free(prefetch->queues[i].predictions.items);
	free(prefetch->queues);
	free(prefetch->kernel.items);
	auxflow_table_free(&prefetch->processes, NULL);
	auxflow_arena_free(&prefetch->heads);
	if (prefetch->source)
		prefetch->source->close(prefetch->source);
	if (prefetch->sideband.machines)
		machines_destroy(prefetch->sideband.machines);
	free(prefetch);
}

/* The index of the prediction that holds at @time, or 0 if all are later. */
static size_t index_at(const struct predictions *list, uint64_t time)
{
	size_t count = COUNT_UP_TO(list->items, list->count, time, time);

	return count ? count - 1 : 0;
}

/* A queue's chunks are planned in order, so what lies before this one is not needed again. */
static void forget_before(struct predictions *list, uint64_t time)
{
	size_t first = index_at(list, time);

	if (2 * first <= list->count)
		return;
	list->count -= first;
	memmove(list->items, list->items + first, list->count * sizeof(*list->items));
}

static bool combine(struct aux_chunk *chunk, const struct predictions *own,
		    const struct predictions *kernel, uint64_t until)
{
	uint64_t start = chunk->sync.start.time;
	const struct aux_prediction *a = own->items + index_at(own, start);
	const struct aux_prediction *b = kernel->items + index_at(kernel, start);
	const struct aux_prediction *last_a = own->items + index_at(own, greater(start, until));
	const struct aux_prediction *last_b =
		kernel->items + index_at(kernel, greater(start, until));

	chunk->predictions = malloc((size_t)(last_a - a + last_b - b + 1) * sizeof(*a));
	while (chunk->predictions) {
		struct aux_prediction *both = &chunk->predictions[chunk->prediction_count++];

		*both = *a;
		both->time = greater(a->time, b->time);
		both->spaces[DOMAIN_KERNEL] = b->spaces[DOMAIN_KERNEL];
		if (a == last_a && b == last_b)
			return true;
		if (a == last_a || (b != last_b && b[1].time < a[1].time))
			b++;
		else
			a++;
	}
	return false;
}

/* Without time, the whole queue is decoded as things stand now. */
static bool predict_no_change(const struct auxflow_auxtrace *aux, const struct aux_queue *queue,
			      struct aux_chunk *chunk)
{
	struct aux_sideband sideband = aux->sideband;
	struct aux_owner owner = queue->owner;

	sideband.is_prefetch = true;
	owner.sideband = &sideband;

	struct aux_prediction now = predict(&owner, 0);
	const struct predictions only = { &now, 1, 1 };

	now.spaces[DOMAIN_KERNEL] = host_kernel(&sideband);
	return combine(chunk, &only, &only, 0);
}

bool sideband_prefetch_predict(struct sideband_prefetch *prefetch, const struct aux_queue *queue,
			       struct aux_chunk *chunk, uint64_t until)
{
	if (!prefetch->queues)
		return predict_no_change(prefetch->aux, queue, chunk);

	struct predictions *own = &prefetch->queues[queue->index].predictions;

	advance(prefetch, until);
	forget_before(own, chunk->sync.start.time);
	return combine(chunk, own, &prefetch->kernel, until);
}
