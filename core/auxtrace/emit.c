/* Hands a queue's steps and errors to the session, under the ids that its owner has now. */
#include "auxtrace/queue.h"
#include "machine/machines.h"

#include <private/machines.h>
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

static const struct auxflow_space *space_of(const struct auxflow_task *task)
{
	return task ? task->space : NULL;
}

/*
 * A state that was decoded before a record is shown after it, and perf then names its addresses by
 * the new maps. So its step must not have a site, which would stand for the names by the old ones.
 */
int aux_check_next_site(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			struct auxflow_error *error)
{
	const struct auxflow_space *user = queue->user_space, *kernel = queue->kernel_space;
	struct step_buffer *buffer = queue->buffer;

	queue->user_space = space_of(queue->owner.task);
	queue->kernel_space = auxflow_machine_kernel(auxflow_machines_host(aux->sideband.machines));
	if (queue->emitted >= buffer->step_count || !buffer->steps[queue->emitted].edge->has_site)
		return 0;

	struct auxflow_step *step = &buffer->steps[queue->emitted];

	if ((step->edge->cpumode == PERF_RECORD_MISC_USER && user == queue->user_space) ||
	    (step->edge->cpumode == PERF_RECORD_MISC_KERNEL && kernel == queue->kernel_space))
		return 0;

	const struct auxflow_edge *edge = edge_pool_intern(buffer->code->edges, step->edge);

	if (!edge)
		return auxflow_out_of_memory(error);
	step->edge = edge;
	return 0;
}

/* perf finds the thread of a sample by its ids, which can lead to another than the owner. */
static bool shows_decoded_spaces(const struct aux_owner *owner, uint8_t side,
				 const struct auxflow_context *context)
{
	if (!side)
		return !context->in_guest && space_of(context->task) == space_of(owner->task);
	return side == SIDE_GUEST && owner->guest_machine && context->in_guest &&
	       space_of(context->task) == space_of(owner->guest_task) &&
	       context->kernel == auxflow_machine_kernel(owner->guest_machine);
}

/* Returns 1, 0 if there is no thread to show the samples under, or -1. */
static __attribute__((noinline)) int find_origin(struct auxflow_auxtrace *aux,
						 struct aux_queue *queue, uint8_t side,
						 struct auxflow_error *error)
{
	struct aux_owner *owner = &queue->owner;
	struct aux_ids ids = aux_owner_ids(owner, side & SIDE_GUEST_IDS);
	struct auxflow_origin origin = {
		.context = { ids.pid, ids.tid, owner->cpu, ids.machine_pid, ids.vcpu },
		.queue = queue->index,
		.host_task = owner->task,
		.kernel_start = aux->config.kernel_start,
		.trace_nr = queue->trace_nr,
	};

	if (side && aux->sideband.guest_code)
		machines_guest_code(aux->sideband.machines, owner->pid > 0 ? owner->pid : 0);

	int found = auxflow_machines_context(aux->sideband.machines,
					     aux_cpumode(side & SIDE_GUEST_MODE ? DOMAIN_GUEST : 0),
					     &origin.context, error);

	/* perf drops the samples of a guest that has no machine, but their calls move the stack. */
	if (!found)
		found = auxflow_machines_context(aux->sideband.machines, PERF_RECORD_MISC_USER,
						 &origin.context, error);
	if (found <= 0)
		return found;
	origin.context.has_sites = shows_decoded_spaces(owner, side, &origin.context);
	queue->origins[side] = auxflow_origin_create(&origin, &queue->origin_holds[side]);
	return queue->origins[side] ? 1 : auxflow_out_of_memory(error);
}

static inline int emit_run(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint8_t side,
			   struct auxflow_run run, struct auxflow_error *error)
{
	int found = queue->origins[side] ? 1 : find_origin(aux, queue, side, error);

	if (found <= 0)
		return found;
	run.origin = queue->origins[side];
	if (!run.detail && run.count &&
	    batch_add_steps(*aux->open_batch, &run, &queue->buffer->hold))
		return 0;
	return auxflow_emit_run(aux->session, &run, &queue->buffer->hold, error);
}

int aux_emit_slowly(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint32_t end,
		    struct auxflow_error *error)
{
	struct auxflow_step *steps = queue->buffer->steps + queue->emitted;
	uint32_t count = end - queue->emitted;
	uint64_t least_time =
		queue->least_time ? aux_perf_time(&aux->config, queue->least_time) : 0;

	for (uint32_t i = 0; i < count && steps[i].time < least_time; i++)
		steps[i].time = least_time;
	if (queue->time > queue->least_time)
		queue->least_time = 0;
	queue->emitted = end;
	return emit_run(aux, queue, queue->side,
			(struct auxflow_run){ .steps = steps, .count = count }, error);
}

int aux_emit_noted(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		   const struct step_note *note, struct auxflow_error *error)
{
	const uint8_t sides[3] = { note->side, note->from_guest ? SIDE_GUEST : 0,
				   note->to_guest ? SIDE_GUEST : 0 };

	if (note->trace_nr != queue->trace_nr) {
		aux_drop_origins(queue);
		queue->trace_nr = note->trace_nr;
		sync_switch_note_gap(&queue->sync);
	}
	queue->side = sides[2];

	uint64_t time = aux_perf_time(&aux->config, queue->time);

	for (uint8_t i = 0; i < note->step_count && i < AUXFLOW_COUNT(sides); i++) {
		struct auxflow_step *step = &queue->buffer->steps[queue->emitted++];
		struct auxflow_run run = { .steps = step,
					   .detail = i ? NULL : note->detail,
					   .count = 1 };

		step->time = time;
		if (emit_run(aux, queue, sides[i], run, error))
			return -1;
	}
	return note->unseen_branch ? aux_emit_unseen_branch(aux, queue, error) : 0;
}

/* Any branch flushes the stack of a thread that comes from another CPU, even one not wanted. */
int aux_emit_unseen_branch(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			   struct auxflow_error *error)
{
	static const struct auxflow_edge nowhere;
	static const struct auxflow_step branch = { .edge = &nowhere, .kinds = AUXFLOW_STEP_WHOLE };

	if (!aux->config.needs.stacks || aux->config.needs.kinds & AUXFLOW_STEP_BRANCH ||
	    aux->config.decoder.steps_each_instruction)
		return 0;
	return emit_run(aux, queue, queue->side,
			(struct auxflow_run){ .steps = &branch, .count = 1 }, error);
}

int aux_emit_error(struct auxflow_auxtrace *aux, struct auxflow_trace_error *trace_error,
		   struct auxflow_error *error)
{
	const struct auxflow_aux_decoder *decoder = &aux->config.decoder;

	if (!aux->itrace->errors)
		return 0;
	trace_error->type = ERROR_TYPE_ITRACE;
	trace_error->vcpu = trace_error->machine_pid ? trace_error->vcpu : -1;
	snprintf(trace_error->message, sizeof(trace_error->message), "%s",
		 trace_error->code == decoder->lost_data_code ? "Lost trace data"
							      : "Unknown error");
	if (decoder->describe_error && !decoder->describe_error(decoder->self, trace_error))
		return 0;
	return auxflow_emit_error(aux->session, trace_error, error);
}

int aux_emit_queue_error(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			 const struct step_note *note, struct auxflow_error *error)
{
	/* Trace that --time skips is out of step with its owner, who is no better a guess. */
	bool in_skipped_guest = note->from_guest && aux->sideband.has_guest_sideband &&
				queue->state.position.is_seeking;
	struct aux_ids ids = in_skipped_guest ? queue->owner.guest
					      : aux_owner_ids(&queue->owner, note->from_guest);
	struct auxflow_trace_error trace_error = {
		.code = note->error,
		.cpu = queue->owner.cpu,
		.pid = ids.pid,
		.tid = ids.tid,
		.machine_pid = ids.machine_pid,
		.vcpu = ids.vcpu,
		.ip = note->value,
		.time = aux_perf_time(&aux->config, queue->time),
		.queue = queue->index,
		.offset = note->offset,
	};

	if (aux_count_error(&queue->errors, note))
		return auxflow_out_of_memory(error);
	return aux_emit_error(aux, &trace_error, error);
}
