/*
 * A step buffer holds what decoding a part of one queue produces: steps for the synthesizers, and
 * marks and notes for the merge, which never has to look at the steps. One thread fills a buffer,
 * and the session's thread then merges it.
 *
 * A "state" is what perf's decoder returns: a taken branch, a periodic sample, an event or an
 * error. It makes no step if nobody wants one.
 */
#ifndef AUXTRACE_DECODE_STEP_BUFFER_H
#define AUXTRACE_DECODE_STEP_BUFFER_H

#include "code/cache.h"
#include "util/numbers.h"

#include <auxflow/plugin.h>

/* Where code lives, as a set of bits. It selects the address space. */
enum code_domain {
	DOMAIN_KERNEL = 1,
	DOMAIN_GUEST = 2,
	DOMAIN_COUNT = 4
};

/* Whether a sample is the host's or a guest's. perf chooses its machine and its ids separately. */
enum sample_side {
	SIDE_GUEST_MODE = 1,
	SIDE_GUEST_IDS = 2,
	SIDE_GUEST = 3,
	SIDE_COUNT = 4
};

enum step_note_kind {
	/* These are guesses that a worker made, for the merge to check. */
	NOTE_SPACE = 1 << 0,   /* from here on, code in @domain came from space @value */
	NOTE_NO_FILE = 1 << 1, /* @image was passed over in silence */
	NOTE_GUESSES = NOTE_SPACE | NOTE_NO_FILE,
	/* The others describe a state. */
	NOTE_ERROR = 1 << 2,	    /* at address @value */
	NOTE_END = 1 << 3,	    /* of the data, or of the last --time range */
	NOTE_SETS_TIME = 1 << 4,    /* even to an earlier one */
	NOTE_LEAVES_SPACE = 1 << 5, /* so the last NOTE_SPACE need not hold any more */
	NOTE_PROGRESS = 1 << 6,	    /* up to offset @value; shards are cut at these */
	NOTE_HIDDEN = 1 << 7,	    /* by --time */
	NOTE_SWITCH = 1 << 8,	    /* the branch to __switch_to; @value is its estimated time */
	NOTE_SWITCH_HOOK = 1 << 9,  /* a call that comes just before that */
	NOTE_TRACE_OFF = 1 << 10,
	NOTE_TRACE_ON = 1 << 11,
};

/* A VM entry or exit is a step for the whole, and one for its part in each machine. */
#define VM_TRANSITION_STEPS 3

struct step_note {
	uint64_t time;
	uint64_t value;
	uint64_t trace_nr;
	const struct auxflow_detail *detail;
	const struct auxflow_image *image;
	uint16_t kinds;
	uint8_t step_count; /* 0, 1 or VM_TRANSITION_STEPS */
	uint8_t domain, side;
	bool from_guest, to_guest;
	bool unseen_branch; /* the state is a branch, but no step was wanted for it */
	/* These describe an error or a missing file. */
	uint64_t offset;
	uint32_t skipped, error;
	uint8_t cause;
};

/* The time of a mark that has a note or ends the buffer, so that one comparison finds all three. */
#define MARK_SPECIAL UINT64_MAX
#define NO_NOTE UINT32_MAX
/* A decoder that writes marks directly leaves this many for what ends a buffer. */
#define SPARE_MARKS 4

/* A state at which the queue's time rose, which is then a branch; or anything with a note. */
struct step_mark {
	uint64_t time;
	uint32_t step; /* the number of steps before it */
	uint32_t note;
};

struct step_buffer {
	struct auxflow_hold hold;
	struct auxflow_step *steps;
	struct step_mark *marks;
	struct step_note *notes;
	struct note_place {
		uint64_t mark;
	} * note_places; /* of each note, among the marks */
	size_t step_count, mark_count, note_count;
	size_t step_capacity, mark_capacity, note_capacity, place_capacity;
	size_t step_limit; /* steps move as they grow, so a buffer in use has all it will ever get
			    */
	bool is_own;	   /* it is filled in the queue's turn, and added to in later ones */
	struct auxflow_arena arena; /* for details, and for edges that only its steps have */
	struct code_cache *code;
	struct spare_buffers *spares;
	struct step_buffer *next_spare;
};

/* Buffers are reused, since fresh memory costs a page fault for every hundred steps. */
struct spare_buffers {
	struct step_buffer *first;
	size_t count, limit;
};

/* These three are for the session's thread. A buffer becomes a spare when its last hold goes. */
struct step_buffer *step_buffer_take(struct spare_buffers *spares, struct code_cache *code,
				     size_t step_limit);
bool step_buffer_fix_size(struct step_buffer *buffer);
void spare_buffers_free(struct spare_buffers *spares);

void step_buffer_clear(struct step_buffer *buffer);

/* Returns how many marks from @mark on have no note. Their times rise. */
size_t step_buffer_plain_marks(const struct step_buffer *buffer, const struct step_mark *mark);

/* A decoder adds fewer steps, marks and notes than this between two checks for room. */
#define STEP_BUFFER_MARGIN 8
/* A fast path is worth entering only if it has room for more. */
#define STEP_BUFFER_HEADROOM 512

static inline size_t step_buffer_steps_wanted(const struct step_buffer *buffer)
{
	return lesser(buffer->step_count + STEP_BUFFER_HEADROOM, buffer->step_limit);
}

bool step_buffer_enlarge(struct step_buffer *buffer);

/* Returns 1 if there is a margin of room, 0 if the buffer is full, or -1 if out of memory. */
static inline int step_buffer_make_room(struct step_buffer *buffer)
{
	bool has_room = step_buffer_steps_wanted(buffer) <= buffer->step_capacity &&
			buffer->mark_count + STEP_BUFFER_MARGIN <= buffer->mark_capacity &&
			buffer->note_count + STEP_BUFFER_MARGIN <= buffer->note_capacity;

	if (!has_room && !step_buffer_enlarge(buffer))
		return -1;
	return buffer->step_count + STEP_BUFFER_MARGIN <= buffer->step_limit &&
	       buffer->mark_count < buffer->step_limit;
}

/* Marks the state that made the last @steps steps. */
static inline void step_buffer_add_mark(struct step_buffer *buffer, uint64_t time, size_t steps,
					size_t note)
{
	buffer->marks[buffer->mark_count++] =
		(struct step_mark){ time, (uint32_t)(buffer->step_count - steps), (uint32_t)note };
}

/* The caller fills the note in place, since a copy would stall on the bytes just written. */
static inline struct step_note *step_buffer_new_note(struct step_buffer *buffer, size_t steps)
{
	buffer->note_places[buffer->note_count].mark = buffer->mark_count;
	step_buffer_add_mark(buffer, MARK_SPECIAL, steps, buffer->note_count);
	return &buffer->notes[buffer->note_count++];
}

static inline void step_buffer_add_note(struct step_buffer *buffer, const struct step_note *note)
{
	*step_buffer_new_note(buffer, note->step_count) = *note;
}

/* Writes the mark that follows the last, without counting it. */
static inline void step_buffer_terminate(struct step_buffer *buffer)
{
	buffer->marks[buffer->mark_count] =
		(struct step_mark){ MARK_SPECIAL, (uint32_t)buffer->step_count, NO_NOTE };
}

#endif
