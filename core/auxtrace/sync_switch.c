/*
 * perf's sync_switch. A switch record is stamped some way before or after the real switch. Where
 * the kernel is traced, the thread changes at the branch to __switch_to, and whichever of the two
 * comes first waits.
 */
#include "auxtrace/queue.h"
#include "machine/machines.h"

/* How long after an early "in" record its branch may still come, in nanoseconds. */
#define EARLY_RECORD_REACH 20000

void sync_switch_begin(struct auxflow_auxtrace *aux)
{
	const struct auxflow_aux_decoder *decoder = &aux->config.decoder;
	const struct auxflow_trace *trace = &aux->config.trace;
	struct auxflow_machine *host = auxflow_machines_host(aux->sideband.machines);
	bool by_tracepoint = decoder->switches == AUXFLOW_SWITCHES_TRACEPOINT;

	if ((!by_tracepoint && decoder->switches != AUXFLOW_SWITCHES_CPU_WIDE) || !trace->per_cpu ||
	    !trace->traces_kernel || trace->timeless || decoder->aux_samples ||
	    aux->sideband.has_guest_sideband)
		return;
	aux->config.switch_ip = machine_kernel_symbol(host, "__switch_to", true);
	if (!aux->config.switch_ip)
		return;
	aux->config.switch_hook = machine_kernel_symbol(
		host, by_tracepoint ? "perf_trace_sched_switch" : "__perf_event_task_sched_out",
		false);
	aux->syncs_switches = true;
	for (size_t i = 0; i < aux->queue_count; i++)
		if (aux->queues[i])
			aux->queues[i]->sync.synced = true;
}

/* Makes the thread that a record has announced the current one. */
int sync_switch_now(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		    struct auxflow_error *error)
{
	struct cpu_switch next = { SWITCH_ANNOUNCED, queue->owner.cpu, -1, queue->sync.next_tid,
				   0 };

	if (next.tid == -1)
		return 0;
	queue->sync.next_tid = -1;
	aux->epoch++;
	return aux_sideband_switch(&aux->sideband, &next, error) ||
			       aux_refresh_owner(aux, queue, error)
		       ? -1
		       : 0;
}

static int wake(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint64_t time,
		struct auxflow_error *error)
{
	bool parked = queue->sync.state == SYNC_AWAITS_RECORD && !queue->on_heap;

	queue->sync.state = SYNC_TRACING;
	if (!parked)
		return 0;
	if (aux_set_time(aux, queue, time, error))
		return -1;
	queue->on_heap = true;
	return auxflow_heap_push(&aux->heap, time, queue) ? auxflow_out_of_memory(error) : 0;
}

/* perf leaves a parked queue where it is, and so loses the rest of its trace. */
int sync_switch_end(struct auxflow_auxtrace *aux, struct auxflow_error *error)
{
	for (size_t i = 0; aux->syncs_switches && i < aux->queue_count; i++) {
		struct aux_queue *queue = aux->queues[i];

		if (!queue)
			continue;
		queue->sync.synced = false;
		if (sync_switch_now(aux, queue, error) || wake(aux, queue, queue->time, error))
			return -1;
	}
	aux->syncs_switches = false;
	return 0;
}

/*
 * An "in" record ends all waiting. If the "out" record was lost the queue is woken, and if the
 * branch is still to come it must not park the queue: perf drops trace in both cases.
 */
static int confirm(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint64_t time,
		   struct auxflow_error *error)
{
	struct sync_switch *sync = &queue->sync;

	sync->next_tid = -1;
	if (sync->state == SYNC_AWAITS_BRANCH && sync->knows_phase)
		sync->early_until = time + auxflow_duration_to_ticks(&aux->config.trace.clock,
								     EARLY_RECORD_REACH);
	if (sync->state == SYNC_AWAITS_BRANCH || sync->state == SYNC_AWAITS_RECORD)
		return wake(aux, queue, time, error);
	return 0;
}

int sync_switch_follow(struct auxflow_auxtrace *aux, const struct cpu_switch *next,
		       struct auxflow_error *error)
{
	struct aux_queue *queue = auxflow_table_get(&aux->queue_of_cpu, (uint64_t)next->cpu);

	if (!queue || !queue->sync.synced ||
	    (next->kind != SWITCH_ANNOUNCED && next->kind != SWITCH_CONFIRMED))
		return aux_sideband_switch(&aux->sideband, next, error);

	struct sync_switch *sync = &queue->sync;
	uint64_t time = auxflow_time_to_ticks(&aux->config.trace.clock, next->time);

	sync->early_until = 0;
	if (next->kind == SWITCH_CONFIRMED) {
		if (confirm(aux, queue, time, error))
			return -1;
	} else if (sync->state == SYNC_UNKNOWN || sync->state == SYNC_TRACING) {
		sync->next_tid = next->tid;
		sync->state = SYNC_AWAITS_BRANCH;
		return 0;
	} else if (sync->state == SYNC_AWAITS_RECORD && wake(aux, queue, time, error)) {
		return -1;
	}
	sync->next_tid = -1;
	return aux_sideband_switch(&aux->sideband, next, error);
}

/* The branch itself still belongs to the old thread. */
enum aux_turn sync_switch_after_state(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				      const struct step_note *note, struct auxflow_error *error)
{
	struct sync_switch *sync = &queue->sync;

	if (note->kinds & NOTE_SWITCH_HOOK ||
	    (note->kinds & NOTE_SWITCH && sync->state != SYNC_UNKNOWN))
		sync->knows_phase = true;
	if (note->kinds & NOTE_SWITCH) {
		bool parks = sync->state == SYNC_TRACING && queue->time >= sync->early_until;

		sync->early_until = 0;
		sync->state = parks ? SYNC_AWAITS_RECORD : SYNC_TRACING;
		if (parks)
			return TURN_LEAVES;
		return sync_switch_now(aux, queue, error) ? TURN_FAILED : TURN_GOES_ON;
	}
	if (note->kinds & NOTE_TRACE_OFF) {
		sync->state = SYNC_NOT_TRACING;
		sync_switch_note_gap(sync);
	} else if (note->kinds & NOTE_TRACE_ON && sync->state == SYNC_NOT_TRACING) {
		sync->state = SYNC_UNKNOWN;
	} else if (note->kinds & NOTE_SWITCH_HOOK && sync->state == SYNC_UNKNOWN) {
		sync->state = SYNC_TRACING;
	}
	return TURN_GOES_ON;
}
