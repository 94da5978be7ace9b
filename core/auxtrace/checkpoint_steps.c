/* The steps, marks and notes that a queue has decoded, and that the merge has yet to pass. */
#include "archive/archive.h"
#include "auxtrace/checkpoint.h"
#include "auxtrace/queue.h"

ARCHIVE_COVERS(struct step_note, 72);
ARCHIVE_COVERS(struct auxflow_detail, 80);

void aux_archive_pebs(struct auxflow_archive *archive, struct auxflow_pebs *pebs)
{
	for (size_t block = 0; block < AUXFLOW_PEBS_BLOCKS; block++) {
		AUXFLOW_ARCHIVE(archive, pebs->present[block]);
		for (size_t item = 0; item < AUXFLOW_PEBS_ITEMS; item++)
			AUXFLOW_ARCHIVE(archive, pebs->items[block][item]);
	}
	AUXFLOW_ARCHIVE(archive, pebs->is_32_bit);
}

void aux_archive_event_data(struct auxflow_archive *archive, struct auxflow_event_data *data,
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

const struct auxflow_detail *aux_archive_detail(struct auxflow_archive *archive,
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
		aux_archive_pebs(archive, pebs);
	if (data)
		aux_archive_event_data(archive, data, detail->event_data_count);
	if (!given) {
		detail->pebs = pebs;
		detail->event_data = data;
	}
	return detail;
}

static void archive_note(struct auxflow_archive *archive, struct step_note *note,
			 struct step_buffer *buffer)
{
	AUXFLOW_ARCHIVE(archive, note->time);
	AUXFLOW_ARCHIVE(archive, note->value);
	AUXFLOW_ARCHIVE(archive, note->trace_nr);
	AUXFLOW_ARCHIVE(archive, note->kinds);
	AUXFLOW_ARCHIVE(archive, note->step_count);
	AUXFLOW_ARCHIVE(archive, note->domain);
	AUXFLOW_ARCHIVE(archive, note->side);
	AUXFLOW_ARCHIVE(archive, note->from_guest);
	AUXFLOW_ARCHIVE(archive, note->to_guest);
	AUXFLOW_ARCHIVE(archive, note->unseen_branch);
	AUXFLOW_ARCHIVE(archive, note->offset);
	AUXFLOW_ARCHIVE(archive, note->skipped);
	AUXFLOW_ARCHIVE(archive, note->error);
	AUXFLOW_ARCHIVE(archive, note->cause);
	note->detail = aux_archive_detail(archive, note->detail, &buffer->arena);
	note->image = auxflow_archive_image(archive, (struct auxflow_image *)note->image);
	auxflow_archive_expect(archive, note->side < SIDE_COUNT);
}

/* An edge comes back without its site, and is then named by the spaces that it is shown in. */
static void archive_step(struct auxflow_archive *archive, struct auxflow_step *step,
			 struct step_buffer *buffer)
{
	struct auxflow_edge edge = step->edge ? *step->edge : (struct auxflow_edge){ 0 };

	AUXFLOW_ARCHIVE(archive, step->time);
	AUXFLOW_ARCHIVE(archive, step->cycles);
	AUXFLOW_ARCHIVE(archive, step->instructions);
	AUXFLOW_ARCHIVE(archive, step->kinds);
	AUXFLOW_ARCHIVE(archive, edge.from);
	AUXFLOW_ARCHIVE(archive, edge.to);
	AUXFLOW_ARCHIVE(archive, edge.flags);
	AUXFLOW_ARCHIVE(archive, edge.cpumode);
	AUXFLOW_ARCHIVE(archive, edge.length);
	if (auxflow_archive_expect(archive, edge.length <= sizeof(edge.bytes)))
		auxflow_archive_bytes(archive, edge.bytes, edge.length);
	if (!step->edge && !(step->edge = edge_pool_intern(buffer->code->edges, &edge)))
		auxflow_archive_need(archive, NULL);
}

/* Steps count from the first that is stored. Each note follows its mark. */
static void archive_mark(struct auxflow_archive *archive, struct step_mark *mark,
			 const struct aux_queue *queue)
{
	struct step_buffer *buffer = queue->buffer;
	uint32_t step = mark->step > queue->emitted ? mark->step - queue->emitted : 0;
	bool has_note = mark->note != NO_NOTE;

	AUXFLOW_ARCHIVE(archive, mark->time);
	AUXFLOW_ARCHIVE(archive, step);
	AUXFLOW_ARCHIVE(archive, has_note);
	if (auxflow_archive_is_reading(archive)) {
		auxflow_archive_expect(archive, step <= buffer->step_count);
		mark->step = step;
		mark->note = has_note ? (uint32_t)buffer->note_count++ : NO_NOTE;
		buffer->notes[has_note ? mark->note : buffer->note_count] = (struct step_note){ 0 };
	}
	if (has_note)
		archive_note(archive, &buffer->notes[mark->note], buffer);
}

static bool make_room(struct auxflow_archive *archive, struct step_buffer *buffer, size_t steps,
		      size_t marks)
{
	if (!auxflow_archive_expect(archive, steps < UINT32_MAX && marks < UINT32_MAX))
		return false;
	if (auxflow_grow(&buffer->steps, &buffer->step_capacity, steps + 1,
			 sizeof(*buffer->steps)) ||
	    auxflow_grow(&buffer->marks, &buffer->mark_capacity, marks + 1,
			 sizeof(*buffer->marks)) ||
	    auxflow_grow(&buffer->notes, &buffer->note_capacity, marks + 1, sizeof(*buffer->notes)))
		return auxflow_archive_need(archive, NULL);
	memset(buffer->steps, 0, steps * sizeof(*buffer->steps));
	memset(buffer->marks, 0, marks * sizeof(*buffer->marks));
	buffer->step_count = steps;
	buffer->mark_count = marks;
	step_buffer_terminate(buffer);
	return true;
}

/* The last mark that was passed is kept, since the merge looks back at it. */
void aux_archive_steps(struct auxflow_archive *archive, struct aux_queue *queue)
{
	struct step_buffer *buffer = queue->buffer;
	size_t passed = (size_t)(queue->mark - buffer->marks), first = passed ? passed - 1 : 0;
	size_t steps = auxflow_archive_number(archive, buffer->step_count - queue->emitted);
	size_t marks = auxflow_archive_number(archive, buffer->mark_count - first);
	bool has_passed = passed, is_pending = queue->pending;

	AUXFLOW_ARCHIVE(archive, has_passed);
	AUXFLOW_ARCHIVE(archive, is_pending);
	if (auxflow_archive_is_reading(archive) && !make_room(archive, buffer, steps, marks))
		return;
	for (size_t i = 0; i < steps; i++)
		archive_step(archive, &buffer->steps[queue->emitted + i], buffer);
	for (size_t i = 0; i < marks; i++)
		archive_mark(archive, &buffer->marks[first + i], queue);
	if (!auxflow_archive_expect(archive, marks >= has_passed))
		return;
	queue->mark = buffer->marks + first + has_passed;
	if (is_pending &&
	    auxflow_archive_expect(archive, has_passed && queue->mark[-1].note != NO_NOTE))
		queue->pending = &buffer->notes[queue->mark[-1].note];
}
