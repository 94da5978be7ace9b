/*
 * A tape is what decoding a stretch of one queue leaves behind: steps for the synthesizers, and
 * marks for the merge, which never has to look at the steps.
 */
#ifndef PT_TAPE_H
#define PT_TAPE_H

#include "flow/edges.h"
#include "util/numbers.h"

#include <auxflow/plugin.h>

/* Where code lives. It also selects the address space. */
enum pt_domain {
	PT_KERNEL = 1,
	PT_GUEST = 2,
	PT_DOMAINS = 4
};

/* Whose a sample is: perf chooses its ids and its machine by different rules. */
enum pt_side {
	PT_GUEST_MODE = 1,
	PT_GUEST_IDS = 2,
	PT_IN_GUEST = 3,
	PT_SIDES = 4
};

enum pt_note_kind {
	/* Guesses that a worker made, for the merge to check. */
	PT_NOTE_SPACE = 1 << 0,	  /* from here on, code in @domain came from space @value */
	PT_NOTE_NO_FILE = 1 << 1, /* @image was passed over in silence */
	PT_NOTE_GUESSES = PT_NOTE_SPACE | PT_NOTE_NO_FILE,
	/* The others describe a state. */
	PT_NOTE_ERROR = 1 << 2, /* at address @value */
	PT_NOTE_END = 1 << 3,	/* of the data, or of the last --time range */
	PT_NOTE_SETS_TIME = 1 << 4,
	PT_NOTE_LEAVES_SPACE = 1 << 5,
	PT_NOTE_PSB = 1 << 6, /* at offset @value */
	PT_NOTE_HIDDEN = 1 << 7,
	PT_NOTE_SWITCH = 1 << 8, /* @value is the estimated time */
	PT_NOTE_SWITCH_HOOK = 1 << 9,
	PT_NOTE_TRACE_OFF = 1 << 10,
	PT_NOTE_TRACE_ON = 1 << 11,
};

/* A VM entry or exit is a step for the whole, and one for its part in each machine. */
#define PT_CROSSING_STEPS 3

struct pt_note {
	uint64_t time;
	uint64_t value;
	uint64_t stretch;
	const struct auxflow_detail *detail;
	const struct auxflow_image *image;
	uint16_t kinds;
	uint8_t step_count; /* 0, 1 or PT_CROSSING_STEPS */
	uint8_t domain, error, side;
	bool from_guest, to_guest;
	bool unseen_branch; /* the state is a branch, but no step was wanted for it */
	/* Of an error or a missing file, for the ledger. */
	uint64_t offset;
	uint32_t skipped;
	uint8_t cause;
};

/* A mark's time if it has a note, or ends the tape. One comparison finds the next thing to do. */
#define PT_LOOK_CLOSER UINT64_MAX
#define PT_NO_NOTE UINT32_MAX
/* The fast path leaves room for what ends a tape. */
#define PT_SPARE_MARKS 4

/* A state at which the queue's time rose, which is then a branch; or anything with a note. */
struct pt_mark {
	uint64_t time;
	uint32_t step; /* the number of steps before it */
	uint32_t note;
};

struct pt_tape {
	struct auxflow_hold hold;
	struct auxflow_step *steps;
	struct pt_mark *marks;
	struct pt_note *notes;
	size_t step_count, mark_count, note_count;
	size_t step_capacity, mark_capacity, note_capacity;
	size_t step_limit; /* steps move as they grow, so a tape in use has all it will ever get */
	bool is_own;	   /* decoded in the queue's turn, and added to in later ones */
	struct auxflow_arena details;
	struct edge_pool *edges;
	struct pt_shelf *shelf;
	struct pt_tape *next_spare;
};

/* Spare tapes, since fresh memory costs a page fault for every hundred steps. */
struct pt_shelf {
	struct pt_tape *spare;
	size_t count, limit;
};

/* These three are for the session's thread. The tape returns to the shelf with its last hold. */
struct pt_tape *pt_tape_take(struct pt_shelf *shelf, struct edge_pool *edges, size_t step_limit);
bool pt_tape_fix_size(struct pt_tape *tape);
void pt_shelf_clear(struct pt_shelf *shelf);

void pt_tape_clear(struct pt_tape *tape);

/* One action adds at most three steps and three notes; a fast run wants some more to start. */
#define PT_ACTION_ROOM 8
#define PT_FAST_ROOM 512

static inline size_t pt_tape_steps_wanted(const struct pt_tape *tape)
{
	return lesser(tape->step_count + PT_FAST_ROOM, tape->step_limit);
}

bool pt_tape_enlarge(struct pt_tape *tape);

/* Makes room for what one action can add. Returns 1, 0 if the tape is full, or -1. */
static inline int pt_tape_make_room(struct pt_tape *tape)
{
	bool has_room = pt_tape_steps_wanted(tape) <= tape->step_capacity &&
			tape->mark_count + PT_ACTION_ROOM <= tape->mark_capacity &&
			tape->note_count + PT_ACTION_ROOM <= tape->note_capacity;

	if (!has_room && !pt_tape_enlarge(tape))
		return -1;
	return tape->step_count + PT_ACTION_ROOM <= tape->step_limit &&
	       tape->mark_count < tape->step_limit;
}

/* For the state that made the last @steps steps. */
static inline void pt_tape_add_mark(struct pt_tape *tape, uint64_t time, size_t steps, size_t note)
{
	tape->marks[tape->mark_count++] =
		(struct pt_mark){ time, (uint32_t)(tape->step_count - steps), (uint32_t)note };
}

/* For filling in place, since a copy would stall on the bytes just written. */
static inline struct pt_note *pt_tape_new_note(struct pt_tape *tape, size_t steps)
{
	pt_tape_add_mark(tape, PT_LOOK_CLOSER, steps, tape->note_count);
	return &tape->notes[tape->note_count++];
}

static inline void pt_tape_add_note(struct pt_tape *tape, const struct pt_note *note)
{
	*pt_tape_new_note(tape, note->step_count) = *note;
}

/* Writes the mark that follows the last, without counting it. */
static inline void pt_tape_seal(struct pt_tape *tape)
{
	tape->marks[tape->mark_count] =
		(struct pt_mark){ PT_LOOK_CLOSER, (uint32_t)tape->step_count, PT_NO_NOTE };
}

#endif
