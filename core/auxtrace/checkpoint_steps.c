/* The steps, marks and notes that a queue has decoded, and that the merge has yet to pass. */
#include "archive/flow.h"
#include "auxtrace/checkpoint.h"
#include "auxtrace/queue.h"

ARCHIVE_COVERS(struct step_buffer, 184);
ARCHIVE_COVERS(struct step_note, 72);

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
	note->detail = archive_detail(archive, note->detail, &buffer->arena);
	note->image = auxflow_archive_image(archive, (struct auxflow_image *)note->image);
	auxflow_archive_expect(archive, note->side < SIDE_COUNT);
}

/* An edge comes back without its site, and is then named by the spaces that it is shown in. */
static void archive_own_step(struct auxflow_archive *archive, struct auxflow_step *step,
			     struct step_buffer *buffer)
{
	struct auxflow_edge edge;

	archive_step(archive, step, &edge);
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
		mark->note = has_note ? (uint32_t)buffer->note_count : NO_NOTE;
		buffer->notes[buffer->note_count] = (struct step_note){ 0 };
		buffer->note_places[buffer->note_count].mark = (size_t)(mark - buffer->marks);
		buffer->note_count += has_note;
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
	    auxflow_grow(&buffer->note_places, &buffer->place_capacity, marks + 1,
			 sizeof(*buffer->note_places)) ||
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
		archive_own_step(archive, &buffer->steps[queue->emitted + i], buffer);
	for (size_t i = 0; i < marks; i++)
		archive_mark(archive, &buffer->marks[first + i], queue);
	if (!auxflow_archive_expect(archive, marks >= has_passed))
		return;
	queue->mark = buffer->marks + first + has_passed;
	if (is_pending &&
	    auxflow_archive_expect(archive, has_passed && queue->mark[-1].note != NO_NOTE))
		queue->pending = &buffer->notes[queue->mark[-1].note];
}
