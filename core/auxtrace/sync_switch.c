/*
 * A switch record is stamped some way before or after the real switch. Where the kernel is traced,
 * the thread changes at the branch to __switch_to, and whichever of the two comes first waits.
 */
#include "auxtrace/queue.h"

/* How long after an early "in" record its branch may still come, in nanoseconds. */
#define EARLY_RECORD_REACH 20000

void sync_switch_begin(struct auxflow_pt *pt)
{
	const struct auxflow_pt_settings *settings = &pt->config.settings;
	struct auxflow_machine *host = auxflow_machines_host(pt->sideband.machines);
	bool by_tracepoint = settings->switches == AUXFLOW_SWITCHES_TRACEPOINT;

	if ((!by_tracepoint && settings->switches != AUXFLOW_SWITCHES_CPU_WIDE) ||
	    !settings->trace.per_cpu || !settings->trace.traces_kernel ||
	    settings->trace.timeless || settings->aux_samples || pt->sideband.has_guest_sideband)
		return;
	pt->config.switch_ip = auxflow_machine_kernel_symbol(host, "__switch_to", true);
	if (!pt->config.switch_ip)
		return;
	pt->config.switch_hook = auxflow_machine_kernel_symbol(
		host, by_tracepoint ? "perf_trace_sched_switch" : "__perf_event_task_sched_out",
		false);
	pt->syncs_switches = true;
	for (size_t i = 0; i < pt->queue_count; i++)
		if (pt->queues[i])
			pt->queues[i]->sync.synced = true;
}

/* Makes the thread that a record has announced the current one. */
int sync_switch_now(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error)
{
	struct cpu_switch next = { SWITCH_ANNOUNCED, queue->owner.cpu, -1, queue->sync.next_tid,
				   0 };

	if (next.tid == -1)
		return 0;
	queue->sync.next_tid = -1;
	pt->epoch++;
	return aux_sideband_switch(&pt->sideband, &next, error) ||
			       aux_refresh_owner(pt, queue, error)
		       ? -1
		       : 0;
}

static int wake(struct auxflow_pt *pt, struct aux_queue *queue, uint64_t time,
		struct auxflow_error *error)
{
	bool parked = queue->sync.state == SYNC_AWAITS_RECORD && !queue->on_heap;

	queue->sync.state = SYNC_TRACING;
	if (!parked)
		return 0;
	if (aux_set_time(pt, queue, time, error))
		return -1;
	queue->on_heap = true;
	return auxflow_heap_push(&pt->heap, time, queue) ? auxflow_out_of_memory(error) : 0;
}

/* perf leaves a parked queue where it is, and so loses the rest of its trace. */
int sync_switch_end(struct auxflow_pt *pt, struct auxflow_error *error)
{
	for (size_t i = 0; pt->syncs_switches && i < pt->queue_count; i++) {
		struct aux_queue *queue = pt->queues[i];

		if (!queue)
			continue;
		queue->sync.synced = false;
		if (sync_switch_now(pt, queue, error) || wake(pt, queue, queue->time, error))
			return -1;
	}
	pt->syncs_switches = false;
	return 0;
}

/*
 * An "in" record ends all waiting. If the "out" record was lost the queue is woken, and if the
 * branch is still to come it must not park the queue: perf drops trace in both cases.
 */
static int confirm(struct auxflow_pt *pt, struct aux_queue *queue, uint64_t time,
		   struct auxflow_error *error)
{
	struct sync_switch *sync = &queue->sync;

	sync->next_tid = -1;
	if (sync->state == SYNC_AWAITS_BRANCH && sync->knows_phase)
		sync->early_until =
			time + auxflow_duration_to_ticks(&pt->config.settings.trace.clock,
							 EARLY_RECORD_REACH);
	if (sync->state == SYNC_AWAITS_BRANCH || sync->state == SYNC_AWAITS_RECORD)
		return wake(pt, queue, time, error);
	return 0;
}

int sync_switch_follow(struct auxflow_pt *pt, const struct cpu_switch *next,
		       struct auxflow_error *error)
{
	struct aux_queue *queue = auxflow_table_get(&pt->queue_of_cpu, (uint64_t)next->cpu);

	if (!queue || !queue->sync.synced ||
	    (next->kind != SWITCH_ANNOUNCED && next->kind != SWITCH_CONFIRMED))
		return aux_sideband_switch(&pt->sideband, next, error);

	struct sync_switch *sync = &queue->sync;
	uint64_t time = auxflow_time_to_ticks(&pt->config.settings.trace.clock, next->time);

	sync->early_until = 0;
	if (next->kind == SWITCH_CONFIRMED) {
		if (confirm(pt, queue, time, error))
			return -1;
	} else if (sync->state == SYNC_UNKNOWN || sync->state == SYNC_TRACING) {
		sync->next_tid = next->tid;
		sync->state = SYNC_AWAITS_BRANCH;
		return 0;
	} else if (sync->state == SYNC_AWAITS_RECORD && wake(pt, queue, time, error)) {
		return -1;
	}
	sync->next_tid = -1;
	return aux_sideband_switch(&pt->sideband, next, error);
}

/* The branch itself still belongs to the old thread. */
enum aux_turn sync_switch_after_state(struct auxflow_pt *pt, struct aux_queue *queue,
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
		return sync_switch_now(pt, queue, error) ? TURN_FAILED : TURN_GOES_ON;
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
