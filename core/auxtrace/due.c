/* Decides which trace is due before each record: by time, by whole buffers, or as threads exit. */
#include "auxtrace/queue.h"

/* With fewer, reading the records twice costs more than stopping at each of them. */
#define MANY_CPUS 16

/* A queue that ran dry joins again when a pipe brings more. */
static int admit_queues(struct auxflow_auxtrace *aux, struct auxflow_error *error)
{
	bool timed = !aux->config.trace.timeless;

	if (!aux->running)
		aux->config.needs = *aux->needs;
	for (size_t i = 0; timed && aux->has_new_data && i < aux->queue_count; i++) {
		struct aux_queue *queue = aux->queues[i];

		if (queue && !queue->on_heap && queue->sync.state != SYNC_AWAITS_RECORD &&
		    aux_merge_join(aux, queue, error))
			return -1;
	}
	aux->has_new_data = false;
	return 0;
}

/* The kernel is looked at only when trace is first due, by when its records have been seen. */
void aux_start_running(struct auxflow_auxtrace *aux)
{
	if (aux->running)
		return;
	aux->running = true;
	aux->config.needs = *aux->needs;
	if (!aux->config.decoder.orders_whole_buffers)
		session_note_trace_has_begun(aux->session);
	aux->allows_rough_order = session_allows_rough_order(aux->session);
	aux->config.kernel_start =
		auxflow_machine_kernel_start(auxflow_machines_host(aux->sideband.machines));
	sync_switch_begin(aux);
	aux_planner_begin(aux);
	if (aux->queue_of_cpu.count >= MANY_CPUS && !aux->config.trace.timeless &&
	    !aux->config.is_reference)
		aux->next_change =
			next_change_create(auxflow_session_source(aux->session), &aux->config);
}

static int decode_until(struct auxflow_auxtrace *aux, uint64_t ticks, struct auxflow_error *error)
{
	if (aux->heap.count && aux->heap.items[0].key < ticks)
		aux_start_running(aux);
	return aux_merge_until(aux, ticks, error);
}

static int decode_visible(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			  struct auxflow_error *error)
{
	aux_start_running(aux);
	return aux_merge_whole(aux, queue, error);
}

static const struct aux_segment *next_hidden_segment(const struct aux_queue *queue)
{
	return queue->visible_segments < queue->stream.count
		       ? &queue->stream.segments[queue->visible_segments]
		       : NULL;
}

/* Puts the queue on the heap by the time at which its next buffer was read. */
static int schedule_buffer(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			   struct auxflow_error *error)
{
	const struct aux_segment *segment = next_hidden_segment(queue);

	if (!segment || queue->on_heap)
		return 0;
	queue->on_heap = true;
	return auxflow_heap_push(&aux->heap, segment->reference, queue)
		       ? auxflow_out_of_memory(error)
		       : 0;
}

int aux_note_new_data(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error)
{
	aux->has_new_data = true;
	return aux->config.decoder.orders_whole_buffers ? schedule_buffer(aux, queue, error) : 0;
}

static int decode_buffers_until(struct auxflow_auxtrace *aux, uint64_t ticks,
				struct auxflow_error *error)
{
	while (aux->heap.count && aux->heap.items[0].key <= ticks) {
		struct aux_queue *queue = auxflow_heap_pop(&aux->heap);
		const struct aux_segment *segment = next_hidden_segment(queue);

		queue->on_heap = false;
		if (!segment)
			continue;
		queue->visible_buffers = segment->buffer + 1;
		if (decode_visible(aux, queue, error) || schedule_buffer(aux, queue, error))
			return -1;
	}
	return 0;
}

/* Without time, a thread's trace is decoded when it exits. @tid is -1 for all that is left. */
static int decode_thread(struct auxflow_auxtrace *aux, int32_t tid, struct auxflow_error *error)
{
	for (size_t i = aux->resumes_turn ? aux->counting->index : 0; i < aux->queue_count; i++) {
		struct aux_queue *queue = aux->queues[i];

		if (queue && (tid == -1 || queue->owner.tid == tid || aux->resumes_turn) &&
		    decode_visible(aux, queue, error))
			return -1;
	}
	return 0;
}

static int32_t exiting_tid(const struct auxflow_record *exit)
{
	int32_t ids[3]; /* pid, ppid and tid */

	memcpy(ids, exit->bytes + sizeof(struct perf_event_header), sizeof(ids));
	return ids[2];
}

static int decode_buffers_before(struct auxflow_auxtrace *aux, const struct auxflow_record *record,
				 struct auxflow_error *error)
{
	if (decode_buffers_until(aux, aux_ticks_of(&aux->config, record->values.time), error))
		return -1;

	struct aux_queue *queue =
		record->type == PERF_RECORD_EXIT
			? auxflow_table_get(&aux->queue_of_thread, (uint32_t)exiting_tid(record))
			: NULL;

	if (!queue)
		return 0;
	queue->visible_buffers = queue->stream.buffer_count;
	return decode_visible(aux, queue, error);
}

/* Without time, each AUX-area sample is decoded when it is met, as its own thread's. */
static int decode_sample(struct auxflow_auxtrace *aux, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	const struct auxflow_aux_data *data = record->aux;
	struct aux_queue *queue =
		data && data->queue < aux->queue_count ? aux->queues[data->queue] : NULL;

	if (!queue || !data->size)
		return 0;
	aux_start_running(aux);
	if (aux_owner_assign(&queue->owner, record->values.pid, record->values.tid))
		return auxflow_out_of_memory(error);
	aux_drop_origins(queue);
	queue->epoch = aux->epoch;
	queue->visible_buffers =
		aux->config.decoder.snapshots ? SIZE_MAX : queue->visible_buffers + 1;
	return aux_merge_whole(aux, queue, error);
}

static int decode_rest(struct auxflow_auxtrace *aux, struct auxflow_error *error)
{
	if (aux->config.decoder.orders_whole_buffers)
		return decode_buffers_until(aux, UINT64_MAX, error);
	if (!aux->config.trace.timeless)
		return decode_until(aux, UINT64_MAX, error) || sync_switch_end(aux, error) ||
				       decode_until(aux, UINT64_MAX, error)
			       ? -1
			       : 0;
	for (size_t i = 0; i < aux->queue_count; i++)
		if (aux->queues[i] && !aux->queues[i]->visible_buffers)
			aux->queues[i]->visible_buffers = 1;
	return decode_thread(aux, -1, error);
}

int aux_decode_due(struct auxflow_auxtrace *aux, const struct auxflow_record *record,
		   struct auxflow_error *error)
{
	const struct aux_config *config = &aux->config;
	uint64_t ticks = record ? aux_ticks_of(&aux->config, record->values.time) : UINT64_MAX;

	if (!ticks && !config->trace.timeless)
		return 0;
	if (admit_queues(aux, error))
		return -1;
	if (!record)
		return decode_rest(aux, error);
	if (config->decoder.orders_whole_buffers)
		return decode_buffers_before(aux, record, error);
	if (!config->trace.timeless)
		return decode_until(aux, ticks, error);
	if (config->decoder.aux_samples)
		return record->type == PERF_RECORD_SAMPLE ? decode_sample(aux, record, error) : 0;
	return record->type == PERF_RECORD_EXIT ? decode_thread(aux, exiting_tid(record), error)
						: 0;
}
