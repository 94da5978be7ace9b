/*
 * A switch record is stamped some way before or after the real switch. Where the kernel is traced,
 * the thread changes at the branch to __switch_to, and whichever of the two comes first waits.
 */
#include "pt/queue.h"

/* How long after an early "in" record its branch may still come, in nanoseconds. */
#define EARLY_RECORD_REACH 20000

void pt_switches_begin(struct auxflow_pt *pt)
{
	const struct auxflow_pt_settings *settings = &pt->config.settings;
	struct auxflow_machine *host = auxflow_machines_host(pt->world.machines);
	bool by_tracepoint = settings->switches == AUXFLOW_PT_SWITCHES_TRACEPOINT;

	if ((!by_tracepoint && settings->switches != AUXFLOW_PT_SWITCHES_CPU_WIDE) ||
	    !settings->trace.per_cpu || !settings->trace.traces_kernel ||
	    settings->trace.timeless || settings->aux_samples || pt->world.has_guest_sideband)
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
			pt->queues[i]->switching.synced = true;
}

/* Makes the thread that a record has announced the current one. */
int pt_switch_now(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	struct pt_handover handover = { PT_ANNOUNCED, queue->owner.cpu, -1,
					queue->switching.next_tid, 0 };

	if (handover.tid == -1)
		return 0;
	queue->switching.next_tid = -1;
	pt->epoch++;
	return pt_world_hand_over(&pt->world, &handover, error) ||
			       pt_refresh_owner(pt, queue, error)
		       ? -1
		       : 0;
}

static int wake(struct auxflow_pt *pt, struct pt_queue *queue, uint64_t time,
		struct auxflow_error *error)
{
	bool parked = queue->switching.state == PT_AWAITS_RECORD && !queue->on_heap;

	queue->switching.state = PT_BETWEEN_SWITCHES;
	if (!parked)
		return 0;
	if (pt_set_time(pt, queue, time, error))
		return -1;
	queue->on_heap = true;
	return auxflow_heap_push(&pt->heap, time, queue) ? auxflow_out_of_memory(error) : 0;
}

/* perf leaves a parked queue where it is, and so loses the rest of its trace. */
int pt_switches_end(struct auxflow_pt *pt, struct auxflow_error *error)
{
	for (size_t i = 0; pt->syncs_switches && i < pt->queue_count; i++) {
		struct pt_queue *queue = pt->queues[i];

		if (!queue)
			continue;
		queue->switching.synced = false;
		if (pt_switch_now(pt, queue, error) || wake(pt, queue, queue->time, error))
			return -1;
	}
	pt->syncs_switches = false;
	return 0;
}

/*
 * An "in" record ends all waiting. If the "out" record was lost the queue is woken, and if the
 * branch is still to come it must not park the queue: perf drops trace in both cases.
 */
static int confirm(struct auxflow_pt *pt, struct pt_queue *queue, uint64_t time,
		   struct auxflow_error *error)
{
	struct pt_switching *switching = &queue->switching;

	switching->next_tid = -1;
	if (switching->state == PT_AWAITS_BRANCH && switching->knows_phase)
		switching->early_until =
			time + auxflow_duration_to_ticks(&pt->config.settings.trace.clock,
							 EARLY_RECORD_REACH);
	if (switching->state == PT_AWAITS_BRANCH || switching->state == PT_AWAITS_RECORD)
		return wake(pt, queue, time, error);
	return 0;
}

int pt_switches_follow(struct auxflow_pt *pt, const struct pt_handover *handover,
		       struct auxflow_error *error)
{
	struct pt_queue *queue = auxflow_table_get(&pt->queue_of_cpu, (uint64_t)handover->cpu);

	if (!queue || !queue->switching.synced ||
	    (handover->kind != PT_ANNOUNCED && handover->kind != PT_CONFIRMED))
		return pt_world_hand_over(&pt->world, handover, error);

	struct pt_switching *switching = &queue->switching;
	uint64_t time = auxflow_time_to_ticks(&pt->config.settings.trace.clock, handover->time);

	switching->early_until = 0;
	if (handover->kind == PT_CONFIRMED) {
		if (confirm(pt, queue, time, error))
			return -1;
	} else if (switching->state == PT_UNSURE || switching->state == PT_BETWEEN_SWITCHES) {
		switching->next_tid = handover->tid;
		switching->state = PT_AWAITS_BRANCH;
		return 0;
	} else if (switching->state == PT_AWAITS_RECORD && wake(pt, queue, time, error)) {
		return -1;
	}
	switching->next_tid = -1;
	return pt_world_hand_over(&pt->world, handover, error);
}

/* The branch itself still belongs to the old thread. */
enum pt_turn pt_switches_after_state(struct auxflow_pt *pt, struct pt_queue *queue,
				     const struct pt_note *note, struct auxflow_error *error)
{
	struct pt_switching *switching = &queue->switching;

	if (note->kinds & PT_NOTE_SWITCH_HOOK ||
	    (note->kinds & PT_NOTE_SWITCH && switching->state != PT_UNSURE))
		switching->knows_phase = true;
	if (note->kinds & PT_NOTE_SWITCH) {
		bool parks = switching->state == PT_BETWEEN_SWITCHES &&
			     queue->time >= switching->early_until;

		switching->early_until = 0;
		switching->state = parks ? PT_AWAITS_RECORD : PT_BETWEEN_SWITCHES;
		if (parks)
			return PT_TURN_LEAVES;
		return pt_switch_now(pt, queue, error) ? PT_TURN_FAILED : PT_TURN_GOES_ON;
	}
	if (note->kinds & PT_NOTE_TRACE_OFF) {
		switching->state = PT_UNTRACED;
		pt_switches_note_gap(switching);
	} else if (note->kinds & PT_NOTE_TRACE_ON && switching->state == PT_UNTRACED) {
		switching->state = PT_UNSURE;
	} else if (note->kinds & PT_NOTE_SWITCH_HOOK && switching->state == PT_UNSURE) {
		switching->state = PT_BETWEEN_SWITCHES;
	}
	return PT_TURN_GOES_ON;
}
