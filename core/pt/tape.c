#include "pt/tape.h"

#include <stdlib.h>

/* Smaller tapes belong to queues that are idle, which should not hold much memory. */
enum {
	WORTH_SHELVING = 1024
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

bool pt_tape_enlarge(struct pt_tape *tape)
{
	return !auxflow_grow(&tape->steps, &tape->step_capacity, pt_tape_steps_wanted(tape),
			     sizeof(*tape->steps)) &&
	       !auxflow_grow(&tape->marks, &tape->mark_capacity, tape->mark_count + PT_ACTION_ROOM,
			     sizeof(*tape->marks)) &&
	       !auxflow_grow(&tape->notes, &tape->note_capacity, tape->note_count + PT_ACTION_ROOM,
			     sizeof(*tape->notes));
}
