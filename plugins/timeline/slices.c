/*
 * Viewers sort events by time, and nest those of one time in the order of the file. A begin is
 * written once its call is known to be long enough. The inferred frames of a piece all begin with
 * it, so their begins wait until it ends and their order is known.
 */
#include "slices.h"

#include <stdlib.h>

#define WRITE_SIZE (1 << 16)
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

struct piece {
	uint64_t start;
	uint32_t *inferred; /* the innermost first */
	size_t count, capacity;
	uint32_t begun;	 /* the frames up to this depth need no more begins */
	uint32_t levels; /* the most that any of its slices lies on, itself included */
	bool has_slices;
};

struct lane {
	struct track *track;
	struct open_slice *open; /* by depth */
	size_t capacity;
	struct piece pieces[2];
	uint32_t marker; /* of the upper piece, or 0 */
};

void slicer_free_thread(void *data)
{
	struct lane *lane = data;

	free(lane->pieces[0].inferred);
	free(lane->pieces[1].inferred);
	free(lane->open);
	free(lane);
}

void slicer_free(struct slicer *slicer)
{
	struct writer *writer = &slicer->writer;

	auxflow_calls_destroy(writer->calls);
	auxflow_text_free(&writer->text);
	auxflow_text_free(&writer->scratch);
	auxflow_arena_free(&writer->arena);
	free(writer->labels);
	auxflow_table_free(&slicer->tracks, NULL);
	auxflow_output_close(&slicer->output);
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

static struct piece *piece_at(struct lane *lane, uint32_t depth)
{
	return &lane->pieces[lane->marker && depth >= lane->marker];
}

static void begin_up_to(struct writer *writer, struct lane *lane, struct piece *piece,
			uint32_t depth)
{
	while (piece->begun < depth) {
		const struct open_slice *slice = &lane->open[++piece->begun];

		if (slice->function && !slice->is_inferred)
			writer->format->begin(writer, lane->track, slice->function, slice->start);
	}
	piece->has_slices = true;
}

static bool has_room(struct lane *lane, size_t depth)
{
	return depth < lane->capacity ||
	       !auxflow_grow(&lane->open, &lane->capacity, depth + 1, sizeof(*lane->open));
}

static bool enter(struct lane *lane, const struct auxflow_move *move)
{
	bool is_wanted = move->flags & AUXFLOW_MOVE_WANTED;

	if (!has_room(lane, move->depth))
		return false;

	struct open_slice *slice = &lane->open[move->depth];

	*slice = (struct open_slice){ move->time, is_wanted ? move->function : 0,
				      (uint16_t)(slice[-1].level + is_wanted),
				      move->kind == AUXFLOW_MOVE_INFER };
	if (is_wanted && slice->level >= MOST_CALLED_LEVELS)
		slice->function =
			slice->level == MOST_CALLED_LEVELS ? AUXFLOW_FUNCTION_TOO_DEEP : 0;
	if (slice->is_inferred && slice->function) {
		struct piece *piece = piece_at(lane, move->depth);

		if (piece->levels < MOST_LEVELS)
			piece->levels += piece->has_slices;
		else
			slice->function = 0;
	}
	return true;
}

static bool leave(struct slicer *slicer, struct lane *lane, const struct auxflow_move *move)
{
	struct writer *writer = &slicer->writer;
	struct piece *piece = piece_at(lane, move->depth);
	const struct open_slice *slice = &lane->open[move->depth];
	bool is_due =
		move->flags & AUXFLOW_MOVE_WANTED && move->time - move->start >= slicer->shortest;

	slicer->too_deep += is_due && slice->function != move->function;
	if (is_due && slice->function) {
		slicer->slices++;
		piece->levels = slice->level > piece->levels ? slice->level : piece->levels;
		begin_up_to(writer, lane, piece, move->depth);
		writer->format->end(writer, lane->track, slice->function, move->time);
		if (move->flags & AUXFLOW_MOVE_INFERRED) {
			if (auxflow_grow(&piece->inferred, &piece->capacity, piece->count + 1,
					 sizeof(*piece->inferred)))
				return false;
			piece->inferred[piece->count++] = slice->function;
		}
	}
	piece->begun -= piece->begun == move->depth;
	return true;
}

static bool open_piece(struct slicer *slicer, const struct auxflow_move *move)
{
	struct lane *lane = move->thread->data;

	if (!lane && !(lane = move->thread->data = calloc(1, sizeof(*lane))))
		return false;
	if (!lane->track && !(lane->track = slicer_track(slicer, move->thread, true)))
		return false;
	if (!has_room(lane, move->depth))
		return false;
	lane->marker = move->depth;
	lane->open[move->depth] =
		(struct open_slice){ .level = move->depth ? lane->open[move->depth - 1].level : 0 };

	struct piece *piece = piece_at(lane, move->depth);

	piece->start = move->time;
	piece->begun = move->depth;
	piece->levels = 0;
	piece->has_slices = false;
	if (move->flags & AUXFLOW_MOVE_GAP)
		slicer->writer.format->mark(&slicer->writer, lane->track, "end of a gap",
					    move->time);
	return true;
}

static void end_piece(struct writer *writer, struct lane *lane, const struct auxflow_move *move)
{
	struct piece *piece = &lane->pieces[lane->marker != 0];

	if (lane->marker && piece->has_slices)
		begin_up_to(writer, lane, &lane->pieces[0],
			    move->depth - (move->kind == AUXFLOW_MOVE_CLOSE));
	if (piece->levels > lane->pieces[0].levels)
		lane->pieces[0].levels = piece->levels;
	while (piece->count)
		writer->format->begin(writer, lane->track, piece->inferred[--piece->count],
				      piece->start);
	lane->marker = 0;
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
	struct lane *lane = move->thread->data;

	if (move->kind == AUXFLOW_MOVE_LEAVE)
		return leave(slicer, lane, move);
	if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER) {
		lane->track->latest = move->time;
		return enter(lane, move);
	}
	if (move->kind == AUXFLOW_MOVE_OPEN)
		return open_piece(slicer, move);
	if (move->kind == AUXFLOW_MOVE_END)
		end_thread(&slicer->writer, lane->track, move);
	else
		end_piece(&slicer->writer, lane, move);
	return true;
}

int slicer_write_if_full(struct slicer *slicer, struct auxflow_error *error)
{
	struct auxflow_text *text = &slicer->writer.text;

	return text->length < WRITE_SIZE && !text->failed
		       ? 0
		       : auxflow_output_drain(&slicer->output, text, error);
}

int slicer_take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!take(self, &moves[i]))
			return auxflow_out_of_memory(error);
	return slicer_write_if_full(self, error);
}
