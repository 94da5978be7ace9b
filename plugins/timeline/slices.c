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
	uint32_t function; /* 0 if it has no slice */
	uint16_t level;	   /* the wanted frames up to this one */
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
	struct track *track;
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

void slicer_free(struct slicer *slicer)
{
	struct writer *writer = &slicer->writer;

	auxflow_calls_destroy(writer->calls);
	auxflow_report_close(&writer->out);
	auxflow_text_free(&writer->scratch);
	auxflow_arena_free(&writer->arena);
	free(writer->labels);
	auxflow_table_free(&slicer->tracks, NULL);
}

static bool is_track_of(const struct track *track, const struct auxflow_thread *thread)
{
	return track->tid == thread->tid && track->cpu == thread->cpu &&
	       track->in_guest == thread->in_guest && track->machine_pid == thread->machine_pid;
}

struct track *slicer_track(struct slicer *slicer, const struct auxflow_thread *thread, bool create)
{
	uint64_t key = auxflow_hash((uint32_t)thread->tid, (uint64_t)(uint32_t)thread->cpu << 32 |
								   (uint32_t)thread->machine_pid);
	struct track *track;

	for (; (track = auxflow_table_get(&slicer->tracks, key)); key++)
		if (is_track_of(track, thread))
			return track;
	track = create ? auxflow_arena_alloc(&slicer->writer.arena, sizeof(*track)) : NULL;
	if (!track || auxflow_table_put(&slicer->tracks, key, track))
		return NULL;
	*track = (struct track){ .number = (uint32_t)slicer->tracks.count,
				 .pid = thread->pid,
				 .tid = thread->tid,
				 .machine_pid = thread->machine_pid,
				 .cpu = thread->cpu,
				 .in_guest = thread->in_guest,
				 .comm = thread->comm };
	slicer->writer.format->describe(&slicer->writer, track);
	return track;
}

static struct segment *segment_at(struct thread_slices *thread, uint32_t depth)
{
	return &thread->segments[thread->marker && depth >= thread->marker];
}

static void begin_up_to(struct writer *writer, struct thread_slices *thread,
			struct segment *segment, uint32_t depth)
{
	while (segment->begun < depth) {
		const struct open_slice *slice = &thread->open[++segment->begun];

		if (slice->function && !slice->is_inferred)
			writer->format->begin(writer, thread->track, slice->function, slice->start);
	}
	segment->has_slices = true;
}

static bool has_room(struct thread_slices *thread, size_t depth)
{
	return depth < thread->capacity ||
	       !auxflow_grow(&thread->open, &thread->capacity, depth + 1, sizeof(*thread->open));
}

static bool enter(struct thread_slices *thread, const struct auxflow_move *move)
{
	bool is_wanted = move->flags & AUXFLOW_MOVE_WANTED;

	if (!has_room(thread, move->depth))
		return false;

	struct open_slice *slice = &thread->open[move->depth];

	*slice = (struct open_slice){ move->time, is_wanted ? move->function : 0,
				      (uint16_t)(slice[-1].level + is_wanted),
				      move->kind == AUXFLOW_MOVE_INFER };
	if (is_wanted && slice->level >= MOST_CALLED_LEVELS)
		slice->function =
			slice->level == MOST_CALLED_LEVELS ? AUXFLOW_FUNCTION_TOO_DEEP : 0;
	if (slice->is_inferred && slice->function) {
		struct segment *segment = segment_at(thread, move->depth);

		if (segment->levels < MOST_LEVELS)
			segment->levels += segment->has_slices;
		else
			slice->function = 0;
	}
	return true;
}

static bool leave(struct slicer *slicer, struct thread_slices *thread,
		  const struct auxflow_move *move)
{
	struct writer *writer = &slicer->writer;
	struct segment *segment = segment_at(thread, move->depth);
	const struct open_slice *slice = &thread->open[move->depth];
	bool is_due =
		move->flags & AUXFLOW_MOVE_WANTED && move->time - move->start >= slicer->shortest;

	slicer->too_deep += is_due && slice->function != move->function;
	if (is_due && slice->function) {
		slicer->slices++;
		segment->levels = slice->level > segment->levels ? slice->level : segment->levels;
		begin_up_to(writer, thread, segment, move->depth);
		writer->format->end(writer, thread->track, slice->function, move->time);
		if (move->flags & AUXFLOW_MOVE_INFERRED) {
			if (auxflow_grow(&segment->inferred, &segment->capacity, segment->count + 1,
					 sizeof(*segment->inferred)))
				return false;
			segment->inferred[segment->count++] = slice->function;
		}
	}
	segment->begun -= segment->begun == move->depth;
	return true;
}

static bool open_segment(struct slicer *slicer, const struct auxflow_move *move)
{
	struct thread_slices *thread = move->thread->data;

	if (!thread && !(thread = move->thread->data = calloc(1, sizeof(*thread))))
		return false;
	if (!thread->track && !(thread->track = slicer_track(slicer, move->thread, true)))
		return false;
	if (!has_room(thread, move->depth))
		return false;
	thread->marker = move->depth;
	thread->open[move->depth] =
		(struct open_slice){ .level = move->depth ? thread->open[move->depth - 1].level
							  : 0 };

	struct segment *segment = segment_at(thread, move->depth);

	segment->start = move->time;
	segment->begun = move->depth;
	segment->levels = 0;
	segment->has_slices = false;
	if (move->flags & AUXFLOW_MOVE_GAP)
		slicer->writer.format->mark(&slicer->writer, thread->track, "end of a gap",
					    move->time);
	return true;
}

static void end_segment(struct writer *writer, struct thread_slices *thread,
			const struct auxflow_move *move)
{
	struct segment *segment = &thread->segments[thread->marker != 0];

	if (thread->marker && segment->has_slices)
		begin_up_to(writer, thread, &thread->segments[0],
			    move->depth - (move->kind == AUXFLOW_MOVE_CLOSE));
	if (segment->levels > thread->segments[0].levels)
		thread->segments[0].levels = segment->levels;
	while (segment->count)
		writer->format->begin(writer, thread->track, segment->inferred[--segment->count],
				      segment->start);
	thread->marker = 0;
}

static void end_thread(struct writer *writer, struct track *track, const struct auxflow_move *move)
{
	if (strcmp(track->comm, move->thread->comm) != 0) {
		track->comm = move->thread->comm;
		writer->format->describe(writer, track);
	}
}

static bool take(struct slicer *slicer, const struct auxflow_move *move)
{
	struct thread_slices *thread = move->thread->data;

	if (move->kind == AUXFLOW_MOVE_LEAVE)
		return leave(slicer, thread, move);
	if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER) {
		thread->track->latest = move->time;
		return enter(thread, move);
	}
	if (move->kind == AUXFLOW_MOVE_OPEN)
		return open_segment(slicer, move);
	if (move->kind == AUXFLOW_MOVE_END)
		end_thread(&slicer->writer, thread->track, move);
	else
		end_segment(&slicer->writer, thread, move);
	return true;
}

int slicer_take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!take(self, &moves[i]))
			return auxflow_out_of_memory(error);
	return auxflow_report_write_if_full(&((struct slicer *)self)->writer.out, error);
}
