#include "auxtrace/decode/step_buffer.h"

#include "util/arena.h"
#include "util/search.h"

#include <stdlib.h>

/* Smaller buffers belong to queues that are idle, which should not hold much memory. */
#define WORTH_KEEPING 1024

static void destroy(struct step_buffer *buffer)
{
	free(buffer->steps);
	free(buffer->marks);
	free(buffer->notes);
	free(buffer->note_places);
	auxflow_arena_free(&buffer->arena);
	free(buffer);
}

static void release(struct auxflow_hold *hold)
{
	struct step_buffer *buffer = (struct step_buffer *)hold;
	struct spare_buffers *spares = buffer->spares;

	step_buffer_clear(buffer);
	code_cache_put(buffer->code);
	if (spares->count >= spares->limit || buffer->step_limit < WORTH_KEEPING) {
		destroy(buffer);
		return;
	}
	buffer->next_spare = spares->first;
	spares->first = buffer;
	spares->count++;
}

struct step_buffer *step_buffer_take(struct spare_buffers *spares, struct code_cache *code,
				     size_t step_limit)
{
	bool reuse = spares->first && step_limit >= WORTH_KEEPING;
	struct step_buffer *buffer = reuse ? spares->first : calloc(1, sizeof(*buffer));

	if (!buffer)
		return NULL;
	if (reuse) {
		spares->first = buffer->next_spare;
		spares->count--;
	}
	buffer->hold = (struct auxflow_hold){ .references = 1, .release = release };
	buffer->step_limit = step_limit;
	buffer->is_own = false;
	buffer->code = code_cache_get(code);
	buffer->spares = spares;
	return buffer;
}

bool step_buffer_fix_size(struct step_buffer *buffer)
{
	return !auxflow_grow(&buffer->steps, &buffer->step_capacity, buffer->step_limit,
			     sizeof(*buffer->steps));
}

void spare_buffers_free(struct spare_buffers *spares)
{
	while (spares->first) {
		struct step_buffer *buffer = spares->first;

		spares->first = buffer->next_spare;
		destroy(buffer);
	}
	spares->count = 0;
}

void step_buffer_clear(struct step_buffer *buffer)
{
	buffer->step_count = buffer->mark_count = buffer->note_count = 0;
	arena_reuse(&buffer->arena);
}

size_t step_buffer_plain_marks(const struct step_buffer *buffer, const struct step_mark *mark)
{
	size_t index = (size_t)(mark - buffer->marks), end = buffer->mark_count;
	size_t passed =
		index ? COUNT_UP_TO(buffer->note_places, buffer->note_count, mark, index - 1) : 0;

	if (passed < buffer->note_count)
		end = lesser(end, buffer->note_places[passed].mark);
	return end - index;
}

bool step_buffer_enlarge(struct step_buffer *buffer)
{
	return !auxflow_grow(&buffer->steps, &buffer->step_capacity,
			     step_buffer_steps_wanted(buffer), sizeof(*buffer->steps)) &&
	       !auxflow_grow(&buffer->marks, &buffer->mark_capacity,
			     buffer->mark_count + STEP_BUFFER_MARGIN, sizeof(*buffer->marks)) &&
	       !auxflow_grow(&buffer->note_places, &buffer->place_capacity,
			     buffer->note_count + STEP_BUFFER_MARGIN,
			     sizeof(*buffer->note_places)) &&
	       !auxflow_grow(&buffer->notes, &buffer->note_capacity,
			     buffer->note_count + STEP_BUFFER_MARGIN, sizeof(*buffer->notes));
}
