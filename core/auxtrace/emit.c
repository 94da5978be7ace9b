/* Hands a queue's steps and errors to the session, under the ids that its owner has now. */
#include "auxtrace/queue.h"
#include "pt/walk/errors.h"

#include <stdio.h>

/* The only type of AUXTRACE_ERROR that there is. */
#define ERROR_TYPE_ITRACE 1

void aux_drop_origins(struct aux_queue *queue)
{
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		auxflow_hold_put(queue->origin_holds[side]);
		queue->origin_holds[side] = NULL;
		queue->origins[side] = NULL;
	}
}

/* Returns 1, 0 if there is no thread to show the samples under, or -1. */
static __attribute__((noinline)) int find_origin(struct auxflow_pt *pt, struct aux_queue *queue,
						 uint8_t side, struct auxflow_error *error)
{
	struct aux_owner *owner = &queue->owner;
	struct aux_ids ids = aux_owner_ids(owner, side & SIDE_GUEST_IDS);
	struct auxflow_origin origin = {
		.context = { ids.pid, ids.tid, owner->cpu, ids.machine_pid, ids.vcpu },
		.queue = queue->index,
		.host_task = owner->task,
		.kernel_start = pt->config.kernel_start,
		.stretch = queue->trace_nr,
	};

	if (side && pt->sideband.guest_code)
		auxflow_machines_guest_code(pt->sideband.machines, owner->pid > 0 ? owner->pid : 0);

	int found = auxflow_machines_context(pt->sideband.machines,
					     aux_cpumode(side & SIDE_GUEST_MODE ? DOMAIN_GUEST : 0),
					     &origin.context, error);

	/* perf drops the samples of a guest that has no machine, but their calls move the stack. */
	if (!found)
		found = auxflow_machines_context(pt->sideband.machines, PERF_RECORD_MISC_USER,
						 &origin.context, error);
	if (found <= 0)
		return found;
	queue->origins[side] = auxflow_origin_create(&origin, &queue->origin_holds[side]);
	return queue->origins[side] ? 1 : auxflow_out_of_memory(error);
}

static inline int emit_run(struct auxflow_pt *pt, struct aux_queue *queue, uint8_t side,
			   struct auxflow_run run, struct auxflow_error *error)
{
	int found = queue->origins[side] ? 1 : find_origin(pt, queue, side, error);

	if (found <= 0)
		return found;
	run.origin = queue->origins[side];
	if (run.detail || !run.count)
		return auxflow_emit_run(pt->session, &run, &queue->buffer->hold, error);
	return session_emit_steps(pt->session, run.origin, run.steps, run.count,
				  &queue->buffer->hold, error);
}

int aux_emit_slowly(struct auxflow_pt *pt, struct aux_queue *queue, uint32_t end,
		    struct auxflow_error *error)
{
	struct auxflow_step *steps = queue->buffer->steps + queue->emitted;
	uint32_t count = end - queue->emitted;
	uint64_t least_time = queue->least_time ? pt_perf_time(&pt->config, queue->least_time) : 0;

	for (uint32_t i = 0; i < count && steps[i].time < least_time; i++)
		steps[i].time = least_time;
	if (queue->time > queue->least_time)
		queue->least_time = 0;
	queue->emitted = end;
	return emit_run(pt, queue, queue->side,
			(struct auxflow_run){ .steps = steps, .count = count }, error);
}

int aux_emit_noted(struct auxflow_pt *pt, struct aux_queue *queue, const struct step_note *note,
		   struct auxflow_error *error)
{
	const uint8_t sides[3] = { note->side, note->from_guest ? SIDE_GUEST : 0,
				   note->to_guest ? SIDE_GUEST : 0 };

	if (note->trace_nr != queue->trace_nr) {
		aux_drop_origins(queue);
		queue->trace_nr = note->trace_nr;
		sync_switch_note_gap(&queue->sync);
	}
	queue->side = sides[2];

	uint64_t time = pt_perf_time(&pt->config, queue->time);

	for (uint8_t i = 0; i < note->step_count && i < AUXFLOW_COUNT(sides); i++) {
		struct auxflow_step *step = &queue->buffer->steps[queue->emitted++];
		struct auxflow_run run = { .steps = step,
					   .detail = i ? NULL : note->detail,
					   .count = 1 };

		step->time = time;
		if (emit_run(pt, queue, sides[i], run, error))
			return -1;
	}
	return note->unseen_branch ? aux_emit_unseen_branch(pt, queue, error) : 0;
}

/* Any branch flushes the stack of a thread that comes from another CPU, even one not wanted. */
int aux_emit_unseen_branch(struct auxflow_pt *pt, struct aux_queue *queue,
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

int aux_emit_error(struct auxflow_pt *pt, struct auxflow_trace_error *lack,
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
	uint32_t letter = lack->code == PT_ERROR_OVERFLOW ? AUXFLOW_LETTER('o')
			  : lack->code == PT_ERROR_LOST	  ? AUXFLOW_LETTER('l')
							  : 0;

	if (!pt->itrace->errors || pt->itrace->error_minus & letter)
		return 0;
	lack->type = ERROR_TYPE_ITRACE;
	lack->vcpu = lack->machine_pid ? lack->vcpu : -1;
	snprintf(lack->message, sizeof(lack->message), "%s", messages[lack->code]);
	if (pt->log)
		pt_log_error(pt->log, lack);
	return auxflow_emit_error(pt->session, lack, error);
}

int aux_emit_queue_error(struct auxflow_pt *pt, struct aux_queue *queue,
			 const struct step_note *note, struct auxflow_error *error)
{
	/* Trace that is skipped for --time is out of step with its owner, who is no better a guess.
	 */
	bool in_skipped_guest = note->from_guest && pt->sideband.has_guest_sideband &&
				queue->state.v.reported.before_range;
	struct aux_ids ids = in_skipped_guest ? queue->owner.guest
					      : aux_owner_ids(&queue->owner, note->from_guest);
	struct auxflow_trace_error lack = {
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
	return aux_emit_error(pt, &lack, error);
}
