#include "archive/flow.h"

ARCHIVE_COVERS(struct auxflow_detail, 80);

void archive_pebs(struct auxflow_archive *archive, struct auxflow_pebs *pebs)
{
	for (size_t block = 0; block < AUXFLOW_PEBS_BLOCKS; block++) {
		AUXFLOW_ARCHIVE(archive, pebs->present[block]);
		for (size_t item = 0; item < AUXFLOW_PEBS_ITEMS; item++)
			AUXFLOW_ARCHIVE(archive, pebs->items[block][item]);
	}
	AUXFLOW_ARCHIVE(archive, pebs->is_32_bit);
}

void archive_event_data(struct auxflow_archive *archive, struct auxflow_event_data *data,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUXFLOW_ARCHIVE(archive, data[i].type);
		AUXFLOW_ARCHIVE(archive, data[i].payload);
	}
}

/* Returns what @pointer is to be: itself, new memory to read into, or NULL. */
static void *archive_pointer(struct auxflow_archive *archive, const void *pointer, size_t size,
			     struct auxflow_arena *arena)
{
	if (!auxflow_archive_number(archive, pointer != NULL))
		return NULL;
	return pointer ? (void *)pointer
		       : auxflow_archive_need(archive, auxflow_arena_alloc(arena, size));
}

const struct auxflow_detail *archive_detail(struct auxflow_archive *archive,
					    const struct auxflow_detail *given,
					    struct auxflow_arena *arena)
{
	struct auxflow_detail *detail = archive_pointer(archive, given, sizeof(*given), arena);

	if (!detail)
		return NULL;
	AUXFLOW_ARCHIVE(archive, detail->has_ip);
	AUXFLOW_ARCHIVE(archive, detail->interrupts_on);
	AUXFLOW_ARCHIVE(archive, detail->event_type);
	AUXFLOW_ARCHIVE(archive, detail->event_vector);
	AUXFLOW_ARCHIVE(archive, detail->frequency);
	AUXFLOW_ARCHIVE(archive, detail->ptwrite);
	AUXFLOW_ARCHIVE(archive, detail->mwait);
	AUXFLOW_ARCHIVE(archive, detail->power_entry);
	AUXFLOW_ARCHIVE(archive, detail->power_exit);
	AUXFLOW_ARCHIVE(archive, detail->sync_offset);
	AUXFLOW_ARCHIVE(archive, detail->true_sync_offset);
	AUXFLOW_ARCHIVE(archive, detail->event_data_count);
	if (!auxflow_archive_expect(archive, detail->event_data_count <= AUXFLOW_MAX_EVENT_DATA))
		return NULL;

	struct auxflow_pebs *pebs = archive_pointer(archive, detail->pebs, sizeof(*pebs), arena);
	struct auxflow_event_data *data = archive_pointer(
		archive, detail->event_data, AUXFLOW_MAX_EVENT_DATA * sizeof(*data), arena);

	if (pebs)
		archive_pebs(archive, pebs);
	if (data)
		archive_event_data(archive, data, detail->event_data_count);
	if (!given) {
		detail->pebs = pebs;
		detail->event_data = data;
	}
	return detail;
}

void archive_step(struct auxflow_archive *archive, struct auxflow_step *step,
		  struct auxflow_edge *edge)
{
	*edge = step->edge ? *step->edge : (struct auxflow_edge){ 0 };
	AUXFLOW_ARCHIVE(archive, step->time);
	AUXFLOW_ARCHIVE(archive, step->cycles);
	AUXFLOW_ARCHIVE(archive, step->instructions);
	AUXFLOW_ARCHIVE(archive, step->kinds);
	AUXFLOW_ARCHIVE(archive, edge->from);
	AUXFLOW_ARCHIVE(archive, edge->to);
	AUXFLOW_ARCHIVE(archive, edge->flags);
	AUXFLOW_ARCHIVE(archive, edge->cpumode);
	AUXFLOW_ARCHIVE(archive, edge->length);
	if (auxflow_archive_expect(archive, edge->length <= sizeof(edge->bytes)))
		auxflow_archive_bytes(archive, edge->bytes, edge->length);
}

void auxflow_archive_context(struct auxflow_archive *archive, struct auxflow_context *context)
{
	AUXFLOW_ARCHIVE(archive, context->pid);
	AUXFLOW_ARCHIVE(archive, context->tid);
	AUXFLOW_ARCHIVE(archive, context->cpu);
	AUXFLOW_ARCHIVE(archive, context->machine_pid);
	AUXFLOW_ARCHIVE(archive, context->vcpu);
	AUXFLOW_ARCHIVE(archive, context->in_guest);
	AUXFLOW_ARCHIVE(archive, context->has_sites);
	context->task = auxflow_archive_task(archive, context->task);
	context->kernel = auxflow_archive_space(archive, context->kernel);
}

void archive_origin(struct auxflow_archive *archive, struct auxflow_origin *origin)
{
	auxflow_archive_context(archive, &origin->context);
	origin->host_task = auxflow_archive_task(archive, origin->host_task);
	AUXFLOW_ARCHIVE(archive, origin->queue);
	AUXFLOW_ARCHIVE(archive, origin->kernel_start);
	AUXFLOW_ARCHIVE(archive, origin->trace_nr);
}

void archive_switch(struct auxflow_archive *archive, struct auxflow_switch *change)
{
	AUXFLOW_ARCHIVE(archive, change->time);
	AUXFLOW_ARCHIVE(archive, change->cpu);
	AUXFLOW_ARCHIVE(archive, change->pid);
	AUXFLOW_ARCHIVE(archive, change->tid);
	AUXFLOW_ARCHIVE(archive, change->machine_pid);
	AUXFLOW_ARCHIVE(archive, change->vcpu);
	AUXFLOW_ARCHIVE(archive, change->other_pid);
	AUXFLOW_ARCHIVE(archive, change->other_tid);
	AUXFLOW_ARCHIVE(archive, change->out);
	AUXFLOW_ARCHIVE(archive, change->preempted);
	AUXFLOW_ARCHIVE(archive, change->cpu_wide);
	AUXFLOW_ARCHIVE(archive, change->in_guest);
	change->comm = auxflow_archive_string(archive, change->comm);
}

void archive_trace_error(struct auxflow_archive *archive, struct auxflow_trace_error *error)
{
	size_t length = auxflow_archive_number(archive,
					       strnlen(error->message, sizeof(error->message) - 1));

	if (auxflow_archive_expect(archive, length < sizeof(error->message)))
		auxflow_archive_bytes(archive, error->message, length);
	AUXFLOW_ARCHIVE(archive, error->type);
	AUXFLOW_ARCHIVE(archive, error->code);
	AUXFLOW_ARCHIVE(archive, error->cpu);
	AUXFLOW_ARCHIVE(archive, error->pid);
	AUXFLOW_ARCHIVE(archive, error->tid);
	AUXFLOW_ARCHIVE(archive, error->machine_pid);
	AUXFLOW_ARCHIVE(archive, error->vcpu);
	AUXFLOW_ARCHIVE(archive, error->ip);
	AUXFLOW_ARCHIVE(archive, error->time);
	AUXFLOW_ARCHIVE(archive, error->queue);
	AUXFLOW_ARCHIVE(archive, error->offset);
}
