/* Hands a queue's steps and errors to the session, under the ids that its owner has now. */
#include "pt/losses.h"
#include "pt/queue.h"

#include <stdio.h>

/* The only type of AUXTRACE_ERROR that there is. */
#define ERROR_TYPE_ITRACE 1

void pt_drop_origins(struct pt_queue *queue)
{
	for (size_t side = 0; side < PT_SIDES; side++) {
		auxflow_hold_put(queue->origin_holds[side]);
		queue->origin_holds[side] = NULL;
		queue->origins[side] = NULL;
	}
}

/* Returns 1, 0 if there is no thread to show the samples under, or -1. */
static __attribute__((noinline)) int find_origin(struct auxflow_pt *pt, struct pt_queue *queue,
						 uint8_t side, struct auxflow_error *error)
{
	struct pt_owner *owner = &queue->owner;
	struct pt_ids ids = pt_owner_ids(owner, side & PT_GUEST_IDS);
	struct auxflow_origin origin = {
		.context = { ids.pid, ids.tid, owner->cpu, ids.machine_pid, ids.vcpu },
		.queue = queue->index,
		.host_task = owner->task,
		.kernel_start = pt->config.kernel_start,
		.stretch = queue->stretch,
	};

	if (side && pt->world.guest_code)
		auxflow_machines_guest_code(pt->world.machines, owner->pid > 0 ? owner->pid : 0);

	int found = auxflow_machines_context(pt->world.machines,
					     pt_cpumode(side & PT_GUEST_MODE ? PT_GUEST : 0),
					     &origin.context, error);

	/* perf drops the samples of a guest that has no machine, but their calls move the stack. */
	if (!found)
		found = auxflow_machines_context(pt->world.machines, PERF_RECORD_MISC_USER,
						 &origin.context, error);
	if (found <= 0)
		return found;
	queue->origins[side] = auxflow_origin_create(&origin, &queue->origin_holds[side]);
	return queue->origins[side] ? 1 : auxflow_out_of_memory(error);
}

static inline int emit_run(struct auxflow_pt *pt, struct pt_queue *queue, uint8_t side,
			   struct auxflow_run run, struct auxflow_error *error)
{
	int found = queue->origins[side] ? 1 : find_origin(pt, queue, side, error);

	if (found <= 0)
		return found;
	run.origin = queue->origins[side];
	if (run.detail || !run.count)
		return auxflow_emit_run(pt->session, &run, &queue->tape->hold, error);
	return session_emit_steps(pt->session, run.origin, run.steps, run.count, &queue->tape->hold,
				  error);
}

int pt_emit_slowly(struct auxflow_pt *pt, struct pt_queue *queue, uint32_t end,
		   struct auxflow_error *error)
{
	struct auxflow_step *steps = queue->tape->steps + queue->emitted;
	uint32_t count = end - queue->emitted;
	uint64_t floor = queue->floor ? pt_perf_time(&pt->config, queue->floor) : 0;

	for (uint32_t i = 0; i < count && steps[i].time < floor; i++)
		steps[i].time = floor;
	if (queue->time > queue->floor)
		queue->floor = 0;
	queue->emitted = end;
	return emit_run(pt, queue, queue->side,
			(struct auxflow_run){ .steps = steps, .count = count }, error);
}

int pt_emit_noted(struct auxflow_pt *pt, struct pt_queue *queue, const struct pt_note *note,
		  struct auxflow_error *error)
{
	const uint8_t sides[3] = { note->side, note->from_guest ? PT_IN_GUEST : 0,
				   note->to_guest ? PT_IN_GUEST : 0 };

	if (note->stretch != queue->stretch) {
		pt_drop_origins(queue);
		queue->stretch = note->stretch;
		pt_switches_note_gap(&queue->switching);
	}
	queue->side = sides[2];

	uint64_t time = pt_perf_time(&pt->config, queue->time);

	for (uint8_t i = 0; i < note->step_count && i < AUXFLOW_COUNT(sides); i++) {
		struct auxflow_step *step = &queue->tape->steps[queue->emitted++];
		struct auxflow_run run = { .steps = step,
					   .detail = i ? NULL : note->detail,
					   .count = 1 };

		step->time = time;
		if (emit_run(pt, queue, sides[i], run, error))
			return -1;
	}
	return note->unseen_branch ? pt_emit_unseen_branch(pt, queue, error) : 0;
}

/* Any branch flushes the stack of a thread that comes from another CPU, even one not wanted. */
int pt_emit_unseen_branch(struct auxflow_pt *pt, struct pt_queue *queue,
			  struct auxflow_error *error)
{
	static const struct auxflow_edge nowhere;
	static const struct auxflow_step branch = { .edge = &nowhere, .kinds = AUXFLOW_STEP_WHOLE };

	if (!pt->config.needs.stacks || pt->config.needs.kinds & AUXFLOW_STEP_BRANCH ||
	    pt_samples_every_instruction(&pt->config))
		return 0;
	return emit_run(pt, queue, queue->side,
			(struct auxflow_run){ .steps = &branch, .count = 1 }, error);
}

int pt_emit_error(struct auxflow_pt *pt, struct auxflow_trace_error *trouble,
		  struct auxflow_error *error)
{
	static const char *const messages[] = {
		[PT_ERROR_INTERNAL] = "Internal error",
		[PT_ERROR_BAD_PACKET] = "Bad packet",
		[PT_ERROR_NO_INSTRUCTION] = "Failed to get instruction",
		[PT_ERROR_MISMATCH] = "Trace doesn't match instruction",
		[PT_ERROR_OVERFLOW] = "Overflow packet",
		[PT_ERROR_LOST] = "Lost trace data",
		[PT_ERROR_LOOP] = "Never-ending loop (refer perf config intel-pt.max-loops)",
		[PT_ERROR_BROKEN_PTWRITE] = "Broken emulated ptwrite",
	};
	uint32_t letter = trouble->code == PT_ERROR_OVERFLOW ? AUXFLOW_LETTER('o')
			  : trouble->code == PT_ERROR_LOST   ? AUXFLOW_LETTER('l')
							     : 0;

	if (!pt->itrace->errors || pt->itrace->error_minus & letter)
		return 0;
	trouble->type = ERROR_TYPE_ITRACE;
	trouble->vcpu = trouble->machine_pid ? trouble->vcpu : -1;
	snprintf(trouble->message, sizeof(trouble->message), "%s", messages[trouble->code]);
	if (pt->log)
		pt_log_error(pt->log, trouble);
	return auxflow_emit_error(pt->session, trouble, error);
}

int pt_emit_queue_error(struct auxflow_pt *pt, struct pt_queue *queue, const struct pt_note *note,
			struct auxflow_error *error)
{
	/* Trace that is skipped for --time is out of step with its owner, who is no better a guess.
	 */
	bool in_skipped_guest = note->from_guest && pt->world.has_guest_sideband &&
				queue->state.v.told.before_range;
	struct pt_ids ids = in_skipped_guest ? queue->owner.guest
					     : pt_owner_ids(&queue->owner, note->from_guest);
	struct auxflow_trace_error trouble = {
		.code = note->error,
		.cpu = queue->owner.cpu,
		.pid = ids.pid,
		.tid = ids.tid,
		.machine_pid = ids.machine_pid,
		.vcpu = ids.vcpu,
		.ip = note->value,
		.time = pt_perf_time(&pt->config, queue->time),
		.queue = queue->index,
		.offset = note->offset,
	};

	if (pt_count_loss(&queue->owner, note))
		return auxflow_out_of_memory(error);
	return pt_emit_error(pt, &trouble, error);
}
