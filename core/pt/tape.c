#include "pt/tape.h"

#include <stdlib.h>

/* One action adds at most three steps and three notes; a fast run wants some more to start. */
enum {
	ACTION_ROOM = 8,
	FAST_ROOM = 512
};
/* Smaller tapes belong to queues that are idle, which should not hold much memory. */
enum {
	WORTH_SHELVING = 8192
};

static void destroy(struct pt_tape *tape)
{
	free(tape->steps);
	free(tape->marks);
	free(tape->notes);
	free(tape);
}

static void shelve(struct auxflow_hold *hold)
{
	struct pt_tape *tape = (struct pt_tape *)hold;
	struct pt_shelf *shelf = tape->shelf;

	pt_tape_clear(tape);
	edge_pool_put(tape->edges);
	if (shelf->count >= shelf->limit || tape->step_limit < WORTH_SHELVING) {
		destroy(tape);
		return;
	}
	tape->next_spare = shelf->spare;
	shelf->spare = tape;
	shelf->count++;
}

struct pt_tape *pt_tape_take(struct pt_shelf *shelf, struct edge_pool *edges, size_t step_limit)
{
	bool reuse = shelf->spare && step_limit >= WORTH_SHELVING;
	struct pt_tape *tape = reuse ? shelf->spare : calloc(1, sizeof(*tape));

	if (!tape)
		return NULL;
	if (reuse) {
		shelf->spare = tape->next_spare;
		shelf->count--;
	}
	tape->hold = (struct auxflow_hold){ .references = 1, .release = shelve };
	tape->step_limit = step_limit;
	tape->is_own = false;
	tape->edges = edge_pool_get(edges);
	tape->shelf = shelf;
	return tape;
}

bool pt_tape_fix_size(struct pt_tape *tape)
{
	return !auxflow_grow(&tape->steps, &tape->step_capacity, tape->step_limit,
			     sizeof(*tape->steps));
}

void pt_shelf_clear(struct pt_shelf *shelf)
{
	while (shelf->spare) {
		struct pt_tape *tape = shelf->spare;

		shelf->spare = tape->next_spare;
		destroy(tape);
	}
	shelf->count = 0;
}

void pt_tape_clear(struct pt_tape *tape)
{
	tape->step_count = tape->mark_count = tape->note_count = 0;
	auxflow_arena_free(&tape->details);
}

int pt_tape_make_room(struct pt_tape *tape)
{
	size_t steps = tape->step_count + FAST_ROOM;

	if (steps > tape->step_limit)
		steps = tape->step_limit;
	if (auxflow_grow(&tape->steps, &tape->step_capacity, steps, sizeof(*tape->steps)) ||
	    auxflow_grow(&tape->marks, &tape->mark_capacity, tape->mark_count + ACTION_ROOM,
			 sizeof(*tape->marks)) ||
	    auxflow_grow(&tape->notes, &tape->note_capacity, tape->note_count + ACTION_ROOM,
			 sizeof(*tape->notes)))
		return -1;
	return tape->step_count + ACTION_ROOM <= tape->step_limit &&
	       tape->mark_count < tape->step_limit;
}

void pt_tape_add_note(struct pt_tape *tape, const struct pt_note *note)
{
	tape->marks[tape->mark_count++] = (struct pt_mark){
		.time = PT_LOOK_CLOSER,
		.step = (uint32_t)(tape->step_count - note->step_count),
		.note = (uint32_t)tape->note_count,
	};
	tape->notes[tape->note_count++] = *note;
}
