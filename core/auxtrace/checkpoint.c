#include "auxtrace/checkpoint.h"

#include "archive/flow.h"
#include "auxtrace/queue.h"

#include <private/machines.h>

ARCHIVE_COVERS(struct aux_position, 56);
ARCHIVE_COVERS(struct aux_owner, 80);
ARCHIVE_COVERS(struct sync_switch, 32);

static void archive_position(struct auxflow_archive *archive, struct aux_position *position)
{
	AUXFLOW_ARCHIVE(archive, position->offset);
	AUXFLOW_ARCHIVE(archive, position->time);
	AUXFLOW_ARCHIVE(archive, position->clock);
	AUXFLOW_ARCHIVE(archive, position->range_end);
	AUXFLOW_ARCHIVE(archive, position->trace_nr);
	AUXFLOW_ARCHIVE(archive, position->carry);
	AUXFLOW_ARCHIVE(archive, position->is_amid_packet);
	AUXFLOW_ARCHIVE(archive, position->is_seeking);
	AUXFLOW_ARCHIVE(archive, position->needs_note);
	AUXFLOW_ARCHIVE(archive, position->is_tracing);
}

static void archive_sync(struct auxflow_archive *archive, struct sync_switch *sync)
{
	AUXFLOW_ARCHIVE(archive, sync->state);
	AUXFLOW_ARCHIVE(archive, sync->synced);
	AUXFLOW_ARCHIVE(archive, sync->next_tid);
	AUXFLOW_ARCHIVE(archive, sync->early_until);
	AUXFLOW_ARCHIVE(archive, sync->knows_phase);
}

static void archive_owner(struct auxflow_archive *archive, struct aux_owner *owner)
{
	int32_t guest = owner->guest_machine ? auxflow_machine_pid(owner->guest_machine) : -1;

	AUXFLOW_ARCHIVE(archive, owner->cpu);
	AUXFLOW_ARCHIVE(archive, owner->pid);
	AUXFLOW_ARCHIVE(archive, owner->tid);
	AUXFLOW_ARCHIVE(archive, owner->guest.pid);
	AUXFLOW_ARCHIVE(archive, owner->guest.tid);
	AUXFLOW_ARCHIVE(archive, owner->guest.machine_pid);
	AUXFLOW_ARCHIVE(archive, owner->guest.vcpu);
	AUXFLOW_ARCHIVE(archive, owner->guest_lacks_sideband);
	AUXFLOW_ARCHIVE(archive, guest);
	owner->guest_machine = auxflow_machines_find(owner->sideband->machines, guest);
	owner->task = auxflow_archive_task(archive, owner->task);
	owner->guest_task = auxflow_archive_task(archive, owner->guest_task);
}

/* An origin stays in use until the queue's next refresh, whatever other queues do meanwhile. */
static void archive_side(struct auxflow_archive *archive, struct aux_queue *queue, size_t side)
{
	const struct auxflow_origin *known = queue->origins[side];
	struct auxflow_origin origin = known ? *known : (struct auxflow_origin){ 0 };

	if (!auxflow_archive_number(archive, known != NULL))
		return;
	archive_origin(archive, &origin);
	if (known)
		return;
	queue->origins[side] = auxflow_origin_create(&origin, &queue->origin_holds[side]);
	auxflow_archive_need(archive, (void *)queue->origins[side]);
}

static void archive_queue(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			  struct auxflow_archive *archive)
{
	AUXFLOW_ARCHIVE(archive, queue->side);
	AUXFLOW_ARCHIVE(archive, queue->time);
	AUXFLOW_ARCHIVE(archive, queue->epoch);
	AUXFLOW_ARCHIVE(archive, queue->least_time);
	AUXFLOW_ARCHIVE(archive, queue->trace_nr);
	AUXFLOW_ARCHIVE(archive, queue->machines_version);
	AUXFLOW_ARCHIVE(archive, queue->errors.counted_to);
	AUXFLOW_ARCHIVE(archive, queue->on_heap);
	AUXFLOW_ARCHIVE(archive, queue->wants_all_shown);
	AUXFLOW_ARCHIVE(archive, queue->needs_first_time);
	AUXFLOW_ARCHIVE(archive, queue->counted);
	auxflow_archive_expect(archive, queue->side < SIDE_COUNT);
	queue->user_space = auxflow_archive_space(archive, queue->user_space);
	queue->kernel_space = auxflow_archive_space(archive, queue->kernel_space);
	archive_owner(archive, &queue->owner);
	archive_sync(archive, &queue->sync);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		archive_side(archive, queue, side);
	archive_position(archive, &queue->state.position);
	aux->checkpoint_state(queue->state.own, &queue->stream, archive);
	aux_archive_steps(archive, queue);
}

static struct aux_queue *archive_which(struct auxflow_auxtrace *aux,
				       struct auxflow_archive *archive,
				       const struct aux_queue *queue)
{
	uint64_t index = auxflow_archive_number(archive, queue ? queue->index : 0);

	return auxflow_archive_expect(archive, index < aux->queue_count && aux->queues[index])
		       ? aux->queues[index]
		       : NULL;
}

/* Ties between queues follow the arrangement of the heap, so that is kept as it is. */
static void archive_heap(struct auxflow_auxtrace *aux, struct auxflow_archive *archive)
{
	struct auxflow_heap *heap = &aux->heap;

	heap->count = auxflow_archive_array(archive, &heap->items, &heap->capacity, heap->count,
					    sizeof(*heap->items));
	for (size_t i = 0; i < heap->count; i++) {
		AUXFLOW_ARCHIVE(archive, heap->items[i].key);
		heap->items[i].value = archive_which(aux, archive, heap->items[i].value);
	}
}

static void archive_hypervisor(void *table, struct auxflow_archive *archive,
			       struct auxflow_table_slot *slot)
{
	AUXFLOW_ARCHIVE(archive, slot->key);
	slot->value = table;
}

static void archive_shared(struct auxflow_auxtrace *aux, struct auxflow_archive *archive)
{
	AUXFLOW_ARCHIVE(archive, aux->epoch);
	AUXFLOW_ARCHIVE(archive, aux->has_new_data);
	AUXFLOW_ARCHIVE(archive, aux->syncs_switches);
	AUXFLOW_ARCHIVE(archive, aux->sideband.has_guest_sideband);
	AUXFLOW_ARCHIVE(archive, aux->config.kernel_start);
	AUXFLOW_ARCHIVE(archive, aux->config.switch_ip);
	AUXFLOW_ARCHIVE(archive, aux->config.switch_hook);
	auxflow_archive_table(archive, &aux->hypervisors, archive_hypervisor, &aux->hypervisors);
	auxflow_archive_table(archive, &aux->missing_files, aux_archive_missing_file, NULL);
	archive_heap(aux, archive);
}

/* What a chunk has decoded rests on guesses, so it is taken back. */
static void rewind_chunks(struct auxflow_auxtrace *aux, struct auxflow_archive *archive)
{
	struct auxflow_error error;

	for (size_t i = 0; i < aux->queue_count; i++)
		if (aux->queues[i] && aux->queues[i]->chunk &&
		    aux_rewind(aux, aux->queues[i], &error))
			archive_file_fail(archive->file, "%s", error.message);
}

/* It lies within a turn, just before the state at which the trace is counted past the cut. */
static void checkpoint(void *self, struct auxflow_archive *archive)
{
	struct auxflow_auxtrace *aux = self;
	bool is_reading = auxflow_archive_is_reading(archive);

	if (is_reading)
		aux_start_running(aux);
	else
		rewind_chunks(aux, archive);
	archive_shared(aux, archive);
	for (size_t i = 0; i < aux->queue_count && !archive->file->failed; i++)
		if (aux->queues[i])
			archive_queue(aux, aux->queues[i], archive);
	aux->counting = archive_which(aux, archive, aux->counting);
	aux->resumes_turn = is_reading;
}

/* Buffers that come one by one are not in the merge, which is where a run can be resumed. */
int auxtrace_join_shards(struct auxflow_auxtrace *aux, aux_state_checkpoint *checkpoint_state,
			 struct auxflow_error *error)
{
	aux->checkpoint_state = checkpoint_state;
	return aux_shows_buffers_singly(aux)
		       ? 0
		       : auxflow_shards_keep(aux->session, aux, checkpoint, error);
}
