/* Writes a stretch into a batch's summary, with fewer moves or with the plugin's summaries. */
#include "callstack/exact/stretches/stretches.h"

/* A single call is taken as quickly as a summary of it. */
#define FEWEST_SUMMARIZED 4

static size_t open_item(struct auxflow_text *summary)
{
	size_t start = summary->length;

	auxflow_text_append(summary, &(struct item){ 0 }, sizeof(struct item));
	return start;
}

static void close_item(struct auxflow_text *summary, uint32_t run, size_t start,
		       enum item_kind kind, size_t number)
{
	auxflow_text_repeat(summary, 0, -summary->length % sizeof(uint64_t));
	summary->failed |= summary->length > UINT32_MAX;
	if (summary->failed)
		return;

	struct run_items *items =
		(struct run_items *)(void *)(summary->data + sizeof(struct summary_header)) + run;

	*(struct item *)(void *)(summary->data + start) =
		(struct item){ kind, (uint32_t)number, summary->length - start };
	if (!items->end)
		items->start = (uint32_t)start;
	items->end = (uint32_t)summary->length;
}

static void write_moves(struct stretcher *worker, uint32_t run, struct auxflow_move *moves,
			size_t count)
{
	if (!count)
		return;

	size_t start = open_item(worker->summary);

	auxflow_text_append(worker->summary, moves, count * sizeof(*moves));
	if (worker->tracker.options.details)
		auxflow_text_append(worker->summary, detail_of(moves), count * sizeof(*moves));
	close_item(worker->summary, run, start, ITEM_MOVES, count);
}

/* Lists the moves that belong to calls of at least the shortest time, and returns their number. */
static size_t choose_long(struct stretcher *worker)
{
	const struct tracker *tracker = &worker->tracker;
	size_t count = (size_t)(tracker->next - tracker->moves), kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct auxflow_move *move = &tracker->moves[i];
		/* The callees of a short call are shorter, so its ENTER is the last that was kept.
		 */
		bool is_short = move->kind == AUXFLOW_MOVE_LEAVE &&
				!(move->flags & MOVE_FROM_BEFORE) &&
				move->time - move->start < tracker->options.shortest;

		worker->indices[kept] = i;
		kept += is_short ? (size_t)-1 : 1;
	}
	return kept;
}

/* Each move goes with its own run, so that those of all threads keep their order. */
static void write_long_calls(struct stretcher *worker)
{
	struct auxflow_move *moves = worker->tracker.moves;
	size_t count = choose_long(worker), done = 0;

	for (size_t i = 0; i < worker->mark_count && done < count; i++) {
		size_t first = done;

		for (; done < count && worker->indices[done] < worker->marks[i].move_count;
		     done++) {
			moves[done] = moves[worker->indices[done]];
			if (worker->tracker.options.details)
				*detail_of(&moves[done]) =
					*detail_of(&moves[worker->indices[done]]);
		}
		write_moves(worker, worker->marks[i].run, moves + first, done - first);
	}
}

/* The moves are complete calls by one frame. */
static int write_summary(struct stretcher *worker, uint32_t run, struct auxflow_move *moves,
			 size_t count)
{
	struct tracker *tracker = &worker->tracker;
	struct auxflow_text *summary = worker->summary;
	struct auxflow_move move = { .time = moves[count - 1].time,
				     .start = moves[0].time,
				     .depth = (uint16_t)(moves[0].depth - 1),
				     .kind = AUXFLOW_MOVE_SUMMARY };
	size_t start = open_item(summary);

	auxflow_text_append(summary, &move, sizeof(move));
	for (size_t i = 0; i < count; i++)
		moves[i].depth -= move.depth;

	size_t before = summary->length;

	if (!summary->failed &&
	    tracker->options.summarize(tracker->options.self, &worker->plugin_worker, moves, count,
				       summary, tracker->error))
		return -1;
	close_item(summary, run, start, ITEM_SUMMARY, summary->length - before);
	return 0;
}

/* Lists, the last first, the moves of the frames that outlast the stretch or are older. */
static size_t find_unmatched(struct stretcher *worker)
{
	const struct auxflow_move *moves = worker->tracker.moves;
	uint32_t level = stack_height(&worker->stack), count = 0;
	/* Unless inlined frames of the base have ended, there are none before the last such ENTER.
	 */
	uint32_t lowest = BASE_DEPTH + worker->base_inlined;
	bool has_left =
		worker->base_inlined &&
		(worker->stack.inlined_count < worker->base_inlined ||
		 !(worker->stack.inlined[worker->base_inlined - 1].flags & MOVE_FROM_BEFORE));

	for (uint32_t i = (uint32_t)(worker->tracker.next - moves);
	     i-- && (has_left || level > lowest);) {
		if (moves[i].depth > level && !(moves[i].flags & MOVE_FROM_BEFORE))
			continue;
		worker->indices[count++] = i;
		level = moves[i].depth - (moves[i].kind == AUXFLOW_MOVE_ENTER);
	}
	return count;
}

static int write_summaries(struct stretcher *worker, uint32_t run)
{
	struct auxflow_move *moves = worker->tracker.moves;
	size_t count = (size_t)(worker->tracker.next - moves), left = find_unmatched(worker);
	size_t written = 0;

	for (size_t first = 0, end; first < count; first = end + 1) {
		end = left ? worker->indices[--left] : count;
		if (end - first < FEWEST_SUMMARIZED)
			continue;
		write_moves(worker, run, moves + written, first - written);
		if (write_summary(worker, run, moves + first, end - first))
			return -1;
		written = end;
	}
	write_moves(worker, run, moves + written, count - written);
	return 0;
}

static void write_end(struct stretcher *worker, uint32_t run, uint32_t index)
{
	const struct stack *stack = &worker->stack;
	const struct queue *queue = &worker->queue;
	const struct stretch_end end = {
		.base = stack->frames[BASE_DEPTH],
		.position = stack->position,
		.detail = stack->detail,
		.carried = queue->carried,
		.estimate = queue->estimate,
		.now = stack->now,
		.resume = stack->resume,
		.queue_time = queue->time,
		.frame_count = stack->depth - BASE_DEPTH,
		.inlined_count = stack->inlined_count,
		.stopped = stack->stopped,
		.paused = queue->paused,
	};
	size_t start = open_item(worker->summary);

	auxflow_text_append(worker->summary, &end, sizeof(end));
	auxflow_text_append(worker->summary, stack->frames + BASE_DEPTH + 1,
			    end.frame_count * sizeof(*stack->frames));
	auxflow_text_append(worker->summary, stack->inlined,
			    end.inlined_count * sizeof(*stack->inlined));
	close_item(worker->summary, run, start, ITEM_END, index);
}

int stretch_write(struct stretcher *worker, const struct stretch_begin *begin, uint32_t first,
		  uint32_t end)
{
	uint32_t last_run = worker->marks[worker->mark_count - 1].run;
	size_t start = open_item(worker->summary);

	auxflow_text_append(worker->summary, begin, sizeof(*begin));
	close_item(worker->summary, worker->marks[0].run, start, ITEM_BEGIN, first);
	if (!worker->tracker.options.summarize)
		write_long_calls(worker);
	else if (write_summaries(worker, last_run))
		return -1;
	write_end(worker, last_run, end);
	return worker->summary->failed ? auxflow_out_of_memory(worker->tracker.error) : 0;
}

void stretch_write_edge(struct stretcher *worker, uint32_t run, uint64_t key,
			const struct edge_info *info)
{
	size_t start = open_item(worker->summary);
	struct cached_edge edge = { .key = key };

	memcpy(&edge.info, info, sizeof(*info));
	auxflow_text_append(worker->summary, &edge, sizeof(edge));
	close_item(worker->summary, run, start, ITEM_EDGE, 0);
}
