/* The life of an auxtrace and of its queues, and the plugin ops that it offers to decoders. */
#include "auxtrace/queue.h"
#include "util/sized.h"

#include <private/host.h>
#include <stdlib.h>

/* The flags of a PERF_RECORD_AUX follow an offset and a size. */
#define AUX_FLAGS_AT (sizeof(struct perf_event_header) + 2 * sizeof(uint64_t))

struct aux_config *auxtrace_config(struct auxflow_auxtrace *auxtrace)
{
	return &auxtrace->config;
}

static int set_up(struct auxflow_auxtrace *aux, const struct auxflow_setup *setup,
		  const struct auxflow_aux_decoder *decoder, struct auxflow_error *error)
{
	const struct auxflow_session_options *options = session_options(setup->session);
	const struct auxflow_state_ops *ops = decoder->state_ops;

	if (sized_copy(&aux->config.decoder, sizeof(*decoder), decoder, "auxflow_aux_decoder",
		       error))
		return -1;
	if (!decoder->decode)
		return auxflow_fail(error, "the decoder has no decode op");
	if (ops && !(ops->copy && ops->free && ops->guess && ops->join && ops->conclude))
		return auxflow_fail(error, "the decoder has only some of the state ops");
	setup->trace->timeless |= decoder->orders_whole_buffers;
	if (!setup->trace->timeless && !setup->trace->clock.multiplier)
		return auxflow_fail(error, "the trace has times, but no clock to convert them");
	aux->session = setup->session;
	aux->open_batch = session_open_batch(setup->session);
	aux->pool = session_pool(setup->session);
	aux->itrace = setup->itrace;
	aux->needs = setup->needs;
	aux->epoch = 1;
	aux->config.trace = *setup->trace;
	aux->config.is_reference = options->reference || setup->itrace->log;
	aux->config.kernel_start = UINT64_C(1) << 63;
	aux->sideband = (struct aux_sideband){
		.machines = auxflow_session_machines(setup->session),
		.config = &aux->config,
		.guest_code = options->images && options->images->guest_code,
		.hypervisors = &aux->hypervisors,
	};
	aux->code = aux_create_code_cache(aux);
	return aux->code ? 0 : auxflow_out_of_memory(error);
}

struct auxflow_auxtrace *auxflow_auxtrace_create(const struct auxflow_setup *setup,
						 const struct auxflow_aux_decoder *decoder,
						 struct auxflow_error *error)
{
	struct auxflow_auxtrace *aux = calloc(1, sizeof(*aux));

	if (!aux)
		auxflow_out_of_memory(error);
	else if (!set_up(aux, setup, decoder, error))
		return aux;
	free(aux);
	if (decoder->destroy)
		decoder->destroy(decoder->self);
	return NULL;
}

static void destroy_queue(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	aux_plan_abandon(aux, queue);
	aux_chunk_free(queue->chunk);
	aux_drop_origins(queue);
	if (queue->buffer)
		auxflow_hold_put(&queue->buffer->hold);
	aux_state_free(&queue->state, &aux->config);
	free(queue->stream.segments);
	free(queue);
}

void auxflow_auxtrace_destroy(void *auxtrace)
{
	struct auxflow_auxtrace *aux = auxtrace;

	for (size_t i = 0; i < aux->queue_count; i++)
		if (aux->queues[i])
			destroy_queue(aux, aux->queues[i]);
	pool_withdraw(aux->pool, &aux->release.job);
	sideband_prefetch_destroy(aux->planner.prefetch);
	next_change_destroy(aux->next_change);
	spare_buffers_free(&aux->spares);
	if (aux->config.decoder.destroy)
		aux->config.decoder.destroy(aux->config.decoder.self);
	code_cache_put(aux->code);
	auxflow_table_free(&aux->missing_files, NULL);
	auxflow_table_free(&aux->hypervisors, NULL);
	auxflow_table_free(&aux->queue_of_cpu, NULL);
	auxflow_table_free(&aux->queue_of_thread, NULL);
	free(aux->queues);
	free(aux->heap.items);
	free(aux->planner.ready.items);
	free(aux);
}

/* A CPU is known by the first queue that it had, and a thread by its lowest. */
static int index_queue(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		       const struct auxflow_aux_data *data)
{
	const struct aux_queue *rival =
		auxflow_table_get(&aux->queue_of_thread, (uint32_t)data->tid);

	if (data->cpu >= 0 && !auxflow_table_get(&aux->queue_of_cpu, (uint64_t)data->cpu) &&
	    auxflow_table_put(&aux->queue_of_cpu, (uint64_t)data->cpu, queue))
		return -1;
	if (rival && rival->index < queue->index)
		return 0;
	return auxflow_table_put(&aux->queue_of_thread, (uint32_t)data->tid, queue);
}

static int add_queue(struct auxflow_auxtrace *aux, const struct auxflow_aux_data *data,
		     struct auxflow_error *error)
{
	if (auxflow_grow(&aux->queues, &aux->queue_capacity, data->queue + 1, sizeof(*aux->queues)))
		return auxflow_out_of_memory(error);
	while (aux->queue_count <= data->queue)
		aux->queues[aux->queue_count++] = NULL;

	struct aux_queue *queue = aux->queues[data->queue] = calloc(1, sizeof(*queue));

	if (!queue)
		return auxflow_out_of_memory(error);
	queue->index = data->queue;
	queue->sync = (struct sync_switch){ .next_tid = -1, .synced = aux->syncs_switches };
	queue->errors = (struct aux_error_counts){ aux->session, &aux->missing_files, 0 };
	queue->visible_buffers = aux_shows_buffers_singly(aux) ? 0 : SIZE_MAX;
	aux_owner_init(&queue->owner, &aux->sideband, data->cpu, data->tid);
	if (!aux_state_init(&queue->state, &aux->config) || index_queue(aux, queue, data))
		return auxflow_out_of_memory(error);
	return aux_retire_buffer(aux, queue, error);
}

int auxflow_auxtrace_queue_data(void *auxtrace, const struct auxflow_aux_data *data,
				struct auxflow_error *error)
{
	struct auxflow_auxtrace *aux = auxtrace;
	struct auxflow_aux_data in_ticks = *data;

	if (data->queue >= AUXFLOW_MAX_QUEUES)
		return auxflow_fail(error,
				    "%s: AUX data for buffer %u, but the limit is %d buffers",
				    auxflow_session_source(aux->session)->recording->path,
				    data->queue, AUXFLOW_MAX_QUEUES);
	if ((data->queue >= aux->queue_count || !aux->queues[data->queue]) &&
	    add_queue(aux, data, error))
		return -1;
	if (data->from_sample)
		in_ticks.reference = aux_ticks_of(&aux->config, data->reference);
	if (aux_stream_add(&aux->queues[data->queue]->stream, &aux->config.decoder, &in_ticks,
			   ++aux->buffer_count))
		return auxflow_out_of_memory(error);
	return aux_note_new_data(aux, aux->queues[data->queue], error);
}

/* Lost data is known from its record alone, and causes no resynchronisation. */
static int report_loss(struct auxflow_auxtrace *aux, const struct auxflow_record *record,
		       struct auxflow_error *error)
{
	const struct auxflow_values *values = &record->values;
	const struct auxflow_error_count errors = { .cause = AUXFLOW_CAUSE_LOST, .count = 1 };
	struct auxflow_trace_error trace_error = { .code = aux->config.decoder.lost_data_code,
						   .cpu = values->cpu,
						   .pid = values->pid,
						   .tid = values->tid,
						   .machine_pid = values->machine_pid,
						   .vcpu = values->vcpu,
						   .time = values->time };
	uint64_t flags;

	memcpy(&flags, record->bytes + AUX_FLAGS_AT, sizeof(flags));
	if (!(flags & PERF_AUX_FLAG_TRUNCATED))
		return 0;
	if (session_count_errors(aux->session, &errors))
		return auxflow_out_of_memory(error);
	return aux_emit_error(aux, &trace_error, error);
}

int auxflow_auxtrace_process_event(void *auxtrace, const struct auxflow_record *record,
				   struct auxflow_error *error)
{
	struct auxflow_auxtrace *aux = auxtrace;
	const struct auxflow_aux_decoder *decoder = &aux->config.decoder;
	struct cpu_switch next = cpu_switch_of_record(&aux->config, record);

	if (aux_decode_due(aux, record, error))
		return -1;
	aux->epoch++;
	if (decoder->process_event)
		decoder->process_event(decoder->self, record);
	if (record->type == PERF_RECORD_AUX)
		return report_loss(aux, record, error);
	return next.kind ? sync_switch_follow(aux, &next, error) : 0;
}

/* Switches cannot be synced with guests about, so the first switch in one ends that for good. */
int auxflow_auxtrace_context_switch(void *auxtrace, const struct auxflow_switch *change,
				    struct auxflow_error *error)
{
	struct auxflow_auxtrace *aux = auxtrace;
	struct cpu_switch next = cpu_switch_of_change(&aux->config, change);

	if (!change->in_guest)
		return sync_switch_follow(aux, &next, error);
	aux->sideband.has_guest_sideband = true;
	if (sync_switch_end(aux, error))
		return -1;
	aux->epoch++;
	if (aux_sideband_switch_guest(&aux->sideband, change, error))
		return auxflow_fail_in(error,
				       auxflow_session_source(aux->session)->recording->path);
	return 0;
}

int auxflow_auxtrace_flush(void *auxtrace, struct auxflow_error *error)
{
	struct auxflow_auxtrace *aux = auxtrace;
	const struct auxflow_aux_decoder *decoder = &aux->config.decoder;

	if (aux_decode_due(aux, NULL, error))
		return -1;
	return decoder->flush ? decoder->flush(decoder->self, error) : 0;
}
