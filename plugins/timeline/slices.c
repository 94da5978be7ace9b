/*
 * Viewers sort events by time, and nest those of one time in the order of the file. A begin is
 * written once its call is known to be long enough. The inferred frames of a segment all begin with
 * it, so their begins wait until it ends and their order is known.
 */
#include "slices.h"

#include <stdlib.h>

/*
 * Perfetto drops a begin under 512 open slices, and then pairs the ends wrongly. A mark takes a
 * level too. Calls stop short of that, since each inferred caller adds a level to all before it.
 */
#define MOST_LEVELS 510
#define MOST_CALLED_LEVELS 448

struct open_slice {
	uint64_t start;
	uint64_t instructions, cycles; /* the thread's, at that time */
	uint32_t function;	       /* 0 if it has no slice */
	uint16_t level;		       /* the wanted frames up to this one */
	bool is_inferred;
};

struct segment {
	uint64_t start;
	uint32_t *inferred; /* the innermost first */
	size_t count, capacity;
	uint32_t begun;	 /* the frames up to this depth need no more begins */
	uint32_t levels; /* the most that any of its slices lies on, itself included */
	bool has_slices;
};

struct thread_slices {
	struct row *row;
	struct open_slice *open; /* by depth */
	size_t capacity;
	struct segment segments[2];
	uint32_t marker; /* of the upper segment, or 0 */
};

void slicer_free_thread(void *data)
{
	struct thread_slices *thread = data;

	free(thread->segments[0].inferred);
	free(thread->segments[1].inferred);
	free(thread->open);
	free(thread);
}

static struct segment *segment_at(struct thread_slices *thread, uint32_t depth)
{
	return &thread->segments[thread->marker && depth >= thread->marker];
}

/* A label depends on those that were asked for before it, so no worker may choose it. */
static struct listed_function *introduce(struct events *events, struct listed_function *function)
{
	if (function)
		function->label = auxflow_calls_label(events->listing.calls, function->function);
	if (!function || !function->label) {
		events->listing.records.failed = true;
		return NULL;
	}
	events_add(events, (struct event){ .kind = EVENT_FUNCTION, .function = function });
	return function;
}

static inline struct listed_function *listed(struct events *events, uint32_t number)
{
	struct listed_function *function = listing_function(&events->listing, number);

	return function && function->label ? function : introduce(events, function);
}

static inline void begin(struct events *events, const struct thread_slices *thread,
			 uint32_t function, uint64_t time)
{
	events_add_call(events, EVENT_BEGIN, &thread->row->track, time, listed(events, function), 0,
			0);
}

static inline void begin_up_to(struct events *events, struct thread_slices *thread,
			       struct segment *segment, uint32_t depth)
{
	while (segment->begun < depth) {
		const struct open_slice *slice = &thread->open[++segment->begun];

		if (slice->function && !slice->is_inferred)
			begin(events, thread, slice->function, slice->start);
	}
	segment->has_slices = true;
}

static bool has_room(struct thread_slices *thread, size_t depth)
{
	return depth < thread->capacity ||
	       !auxflow_grow(&thread->open, &thread->capacity, depth + 1, sizeof(*thread->open));
}

/* The frame began with its segment, and so has the counts of the marker below it. */
static void infer(struct thread_slices *thread, uint32_t depth)
{
	struct open_slice *slice = &thread->open[depth];
	struct segment *segment = segment_at(thread, depth);

	slice->is_inferred = true;
	slice->instructions = slice[-1].instructions;
	slice->cycles = slice[-1].cycles;
	if (!slice->function)
		return;
	if (segment->levels < MOST_LEVELS)
		segment->levels += segment->has_slices;
	else
		slice->function = 0;
}

static bool enter(struct thread_slices *thread, const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);
	bool is_wanted = move->flags & AUXFLOW_MOVE_WANTED;

	if (!has_room(thread, move->depth))
		return false;

	struct open_slice *slice = &thread->open[move->depth];

	*slice = (struct open_slice){ .start = move->time,
				      .instructions = detail->instructions,
				      .cycles = detail->cycles,
				      .function = is_wanted ? move->function : 0,
				      .level = (uint16_t)(slice[-1].level + is_wanted) };
	if (is_wanted && slice->level >= MOST_CALLED_LEVELS)
		slice->function =
			slice->level == MOST_CALLED_LEVELS ? AUXFLOW_FUNCTION_TOO_DEEP : 0;
	if (move->kind == AUXFLOW_MOVE_INFER)
		infer(thread, move->depth);
	return true;
}

static bool add_slice(struct slicer *slicer, struct thread_slices *thread, struct segment *segment,
		      const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);
	const struct open_slice *slice = &thread->open[move->depth];
	struct events *events = &slicer->tracks.events;

	slicer->slices++;
	slicer->by_length[63 - __builtin_clzll(move->time - move->start)]++;
	segment->levels = slice->level > segment->levels ? slice->level : segment->levels;
	thread->row->latest = move->time;
	begin_up_to(events, thread, segment, move->depth);
	events_add_call(events, EVENT_END, &thread->row->track, move->time,
			listed(events, slice->function), detail->instructions - slice->instructions,
			detail->cycles - slice->cycles);
	if (!(move->flags & AUXFLOW_MOVE_INFERRED))
		return true;
	if (auxflow_grow(&segment->inferred, &segment->capacity, segment->count + 1,
			 sizeof(*segment->inferred)))
		return false;
	segment->inferred[segment->count++] = slice->function;
	return true;
}

/* Whether a short call comes here at all depends on the number of jobs, so it leaves no mark. */
static bool leave(struct slicer *slicer, struct thread_slices *thread,
		  const struct auxflow_move *move)
{
	struct segment *segment = segment_at(thread, move->depth);
	uint32_t function = thread->open[move->depth].function;
	bool is_due =
		move->flags & AUXFLOW_MOVE_WANTED && move->time - move->start >= slicer->shortest;

	slicer->too_deep += is_due && function != move->function;
	if (is_due && function && !add_slice(slicer, thread, segment, move))
		return false;
	segment->begun -= segment->begun == move->depth;
	return true;
}

static struct thread_slices *slices_of(struct tracks *tracks, struct auxflow_thread *owner)
{
	struct thread_slices *thread = owner->data;

	if (!thread && !(thread = owner->data = calloc(1, sizeof(*thread))))
		return NULL;
	if (!thread->row && !(thread->row = tracks_of_thread(tracks, owner)))
		return NULL;
	thread->row->live = owner;
	tracks_rename(tracks, thread->row, owner->comm);
	return thread;
}

static bool open_segment(struct slicer *slicer, const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);
	struct thread_slices *thread = slices_of(&slicer->tracks, move->thread);

	if (!thread || !has_room(thread, move->depth))
		return false;
	thread->row->first = thread->row->first ? thread->row->first : move->time;
	thread->row->latest = move->time;
	thread->marker = move->depth;
	thread->open[move->depth] = (struct open_slice){
		.instructions = detail->instructions,
		.cycles = detail->cycles,
		.level = move->depth ? thread->open[move->depth - 1].level : 0,
	};

	struct segment *segment = segment_at(thread, move->depth);

	segment->start = move->time;
	segment->begun = move->depth;
	segment->levels = 0;
	segment->has_slices = false;
	if (move->flags & AUXFLOW_MOVE_GAP)
		events_add(&slicer->tracks.events, (struct event){ .kind = EVENT_MARK,
								   .track = &thread->row->track,
								   .time = move->time,
								   .text = "end of a gap" });
	return true;
}

static void end_segment(struct events *events, struct thread_slices *thread,
			const struct auxflow_move *move)
{
	struct segment *segment = &thread->segments[thread->marker != 0];

	if (thread->marker && segment->has_slices)
		begin_up_to(events, thread, &thread->segments[0],
			    move->depth - (move->kind == AUXFLOW_MOVE_CLOSE));
	if (segment->levels > thread->segments[0].levels)
		thread->segments[0].levels = segment->levels;
	while (segment->count)
		begin(events, thread, segment->inferred[--segment->count], segment->start);
	if (move->time > thread->row->latest)
		thread->row->latest = move->time;
	thread->marker = 0;
}

static void end_thread(struct tracks *tracks, struct row *row, const struct auxflow_thread *thread)
{
	if (row->live != thread)
		return;
	tracks_rename(tracks, row, thread->comm);
	row->live = NULL;
}

static bool take(struct slicer *slicer, const struct auxflow_move *move)
{
	struct thread_slices *thread = move->thread->data;

	if (move->kind == AUXFLOW_MOVE_LEAVE)
		return leave(slicer, thread, move);
	if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER)
		return enter(thread, move);
	if (move->kind == AUXFLOW_MOVE_OPEN)
		return open_segment(slicer, move);
	if (move->kind != AUXFLOW_MOVE_END)
		end_segment(&slicer->tracks.events, thread, move);
	else if (thread)
		end_thread(&slicer->tracks, thread->row, move->thread);
	return true;
}

const struct auxflow_move *slicer_take(struct slicer *slicer, const struct auxflow_move *move,
				       const struct auxflow_move *end)
{
	for (; move < end && move->kind <= AUXFLOW_MOVE_END; move++)
		if (!take(slicer, move))
			return NULL;
	return move;
}

uint64_t slicer_shortest_for(const struct slicer *slicer, uint64_t count)
{
	size_t bit = AUXFLOW_COUNT(slicer->by_length) - 1;
	uint64_t round = 1;

	for (uint64_t kept = 0; bit && kept + slicer->by_length[bit - 1] <= count;)
		kept += slicer->by_length[--bit];
	/* 1, 2, 5, 10 and so on. */
	for (int step = 0; round < UINT64_C(1) << bit; step++)
		round = step % 3 == 1 ? round / 2 * 5 : round * 2;
	return round;
}
