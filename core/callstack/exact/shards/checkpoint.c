/* The threads, their frames and their suspended coroutines in a checkpoint. */
#include "callstack/exact/coroutines.h"
#include "callstack/exact/shards/shards.h"

#include <stdlib.h>

ARCHIVE_COVERS(struct frame, 40);
ARCHIVE_COVERS(struct stack, 312);
ARCHIVE_COVERS(struct queue, 168);

static void archive_saved_frame(const struct calls_shards *shards, struct auxflow_archive *archive,
				struct saved_frame *frame)
{
	AUXFLOW_ARCHIVE(archive, frame->address);
	AUXFLOW_ARCHIVE(archive, frame->has_jumped);
	AUXFLOW_ARCHIVE(archive, frame->has_set_jump);
	frame->function = archive_function(shards, archive, frame->function);
}

/* Finds or makes the frame above @callee when reading. NULL after a failure. */
static struct suspended *archive_caller(const struct calls_shards *shards,
					struct auxflow_archive *archive, struct suspended *callee,
					struct suspended *caller)
{
	struct saved_frame frame = { 0 };

	archive_saved_frame(shards, archive, caller ? &caller->frame : &frame);
	if (caller || !auxflow_archive_expect(archive, callee->level < AUXFLOW_MAX_DEPTH))
		return caller;
	return auxflow_archive_need(
		archive, coroutines_add_caller(&shards->calls->tracker.coroutines, callee, &frame));
}

static void archive_counts(struct coroutines *coroutines, struct auxflow_archive *archive,
			   struct suspended *frame)
{
	AUXFLOW_ARCHIVE(archive, frame->count);
	AUXFLOW_ARCHIVE(archive, frame->ends);
	AUXFLOW_ARCHIVE(archive, frame->since);
	if (!auxflow_archive_number(archive, frame->starts != NULL))
		return;
	if (!frame->starts)
		frame->starts = auxflow_arena_alloc(&coroutines->arena,
						    (frame->level + 1) * sizeof(*frame->starts));
	for (uint32_t i = 0; auxflow_archive_need(archive, frame->starts) && i <= frame->level; i++)
		AUXFLOW_ARCHIVE(archive, frame->starts[i]);
}

/* Callers are stored oldest first, as the order decides ties. AUXFLOW_MAX_DEPTH bounds the
 * recursion. */
static void archive_tree(const struct calls_shards *shards, struct auxflow_archive *archive,
			 struct suspended *frame)
{
	size_t count = 0;

	archive_counts(&shards->calls->tracker.coroutines, archive, frame);
	for (const struct suspended *each = frame->callers; each; each = each->sibling)
		count++;
	AUXFLOW_ARCHIVE(archive, count);

	struct suspended **callers =
		count ? auxflow_archive_need(archive, calloc(count, sizeof(void *))) : NULL;
	size_t place = count;

	for (struct suspended *each = frame->callers; callers && each; each = each->sibling)
		callers[--place] = each;
	for (size_t i = 0; callers && i < count && !archive->file->failed; i++)
		if ((callers[i] = archive_caller(shards, archive, frame, callers[i])))
			archive_tree(shards, archive, callers[i]);
	free(callers);
}

static void archive_root(void *argument, struct auxflow_archive *archive,
			 struct auxflow_table_slot *slot)
{
	const struct calls_shards *shards = argument;

	AUXFLOW_ARCHIVE(archive, slot->key);
	if (!slot->value)
		slot->value = auxflow_arena_alloc(&shards->calls->tracker.coroutines.arena,
						  sizeof(struct suspended));
	if (auxflow_archive_need(archive, slot->value))
		archive_tree(shards, archive, slot->value);
}

/* A frame is known by the way to it from the root of the thread's process. */
static struct suspended *archive_way(const struct calls_shards *shards,
				     struct auxflow_archive *archive, const struct stack *stack,
				     struct suspended *end)
{
	struct suspended *way[AUXFLOW_MAX_DEPTH + 1] = { 0 };
	size_t count = auxflow_archive_number(archive, end ? end->level + 1 : 0);

	if (!count || !auxflow_archive_expect(archive, count <= AUXFLOW_COUNT(way)))
		return NULL;
	way[0] = coroutines_root(&shards->calls->tracker, stack);
	for (; end; end = end->callee)
		way[end->level] = end;
	for (size_t i = 1; i < count && way[i - 1]; i++)
		way[i] = archive_caller(shards, archive, way[i - 1], way[i]);
	return auxflow_archive_need(archive, way[count - 1]);
}

static void archive_resumed(const struct calls_shards *shards, struct auxflow_archive *archive,
			    struct stack *stack)
{
	struct resumed *resumed = coroutine_resumed(&shards->calls->tracker, stack);

	resumed->place = archive_way(shards, archive, stack, resumed->place);
	resumed->left = archive_way(shards, archive, stack, resumed->left);
	resumed->parked = archive_way(shards, archive, stack, resumed->parked);

	size_t levels = resumed->place ? resumed->place->level + 1 : 0;
	size_t count = auxflow_archive_array(
		archive, &resumed->ends, &resumed->capacity,
		levels < resumed->capacity ? levels : resumed->capacity, sizeof(*resumed->ends));

	for (size_t i = 0; i < count; i++)
		AUXFLOW_ARCHIVE(archive, resumed->ends[i]);
}

static void archive_frame(const struct calls_shards *shards, struct auxflow_archive *archive,
			  struct frame *frame)
{
	AUXFLOW_ARCHIVE(archive, frame->return_address);
	AUXFLOW_ARCHIVE(archive, frame->stub_return);
	AUXFLOW_ARCHIVE(archive, frame->start);
	AUXFLOW_ARCHIVE(archive, frame->self);
	AUXFLOW_ARCHIVE(archive, frame->flags);
	AUXFLOW_ARCHIVE(archive, frame->notes);
	AUXFLOW_ARCHIVE(archive, frame->inlined_below);
	frame->function = archive_function(shards, archive, frame->function);
}

static void archive_inlined(const struct calls_shards *shards, struct auxflow_archive *archive,
			    struct inlined_frame *frame)
{
	AUXFLOW_ARCHIVE(archive, frame->start);
	AUXFLOW_ARCHIVE(archive, frame->self);
	AUXFLOW_ARCHIVE(archive, frame->flags);
	frame->scope = archive_scope(shards, archive, frame->scope);
}

/* Gives a new stack zeroed frames, and returns them or NULL. */
static struct frame *make_frames(struct tracker *tracker, struct stack *stack, size_t depth,
				 size_t inlined)
{
	if (!stack_reserve(tracker, stack, depth + FIRST_FRAMES, inlined + 1))
		return NULL;
	stack->depth = (uint32_t)depth;
	stack->inlined_count = (uint32_t)inlined;
	memset(stack->inlined, 0, inlined * sizeof(*stack->inlined));
	return memset(stack->frames, 0, (depth + 1) * sizeof(*stack->frames));
}

static void archive_frames(const struct calls_shards *shards, struct auxflow_archive *archive,
			   struct stack *stack)
{
	size_t depth = auxflow_archive_number(archive, stack->depth);
	size_t inlined = auxflow_archive_number(archive, stack->inlined_count);

	if (!auxflow_archive_expect(archive, depth < AUXFLOW_MAX_DEPTH && inlined <= MOST_INLINED))
		return;
	if (auxflow_archive_is_reading(archive) &&
	    !auxflow_archive_need(archive,
				  make_frames(&shards->calls->tracker, stack, depth, inlined)))
		return;
	for (size_t i = 0; i <= depth; i++)
		archive_frame(shards, archive, &stack->frames[i]);
	for (size_t i = 0; i < inlined; i++)
		archive_inlined(shards, archive, &stack->inlined[i]);
	stack->position.piece = archive_piece(shards, archive, stack->position.piece);
	AUXFLOW_ARCHIVE(archive, stack->position.index);
}

static void archive_segment(struct auxflow_archive *archive, struct segment *segment)
{
	AUXFLOW_ARCHIVE(archive, segment->start);
	AUXFLOW_ARCHIVE(archive, segment->last_seen);
	AUXFLOW_ARCHIVE(archive, segment->inferred);
	AUXFLOW_ARCHIVE(archive, segment->after_gap);
	AUXFLOW_ARCHIVE(archive, segment->is_doubtful);
}

void archive_thread(struct auxflow_archive *archive, struct auxflow_thread *thread)
{
	AUXFLOW_ARCHIVE(archive, thread->number);
	AUXFLOW_ARCHIVE(archive, thread->pid);
	AUXFLOW_ARCHIVE(archive, thread->tid);
	AUXFLOW_ARCHIVE(archive, thread->machine_pid);
	AUXFLOW_ARCHIVE(archive, thread->cpu);
	AUXFLOW_ARCHIVE(archive, thread->in_guest);
	thread->comm = auxflow_archive_string(archive, thread->comm);
	if (!auxflow_archive_expect(archive, thread->comm))
		thread->comm = "";
}

static void archive_stack(const struct calls_shards *shards, struct auxflow_archive *archive,
			  struct stack *stack)
{
	archive_thread(archive, &stack->public);
	AUXFLOW_ARCHIVE(archive, stack->key);
	AUXFLOW_ARCHIVE(archive, stack->marker);
	AUXFLOW_ARCHIVE(archive, stack->excess);
	AUXFLOW_ARCHIVE(archive, stack->now);
	AUXFLOW_ARCHIVE(archive, stack->last_seen);
	AUXFLOW_ARCHIVE(archive, stack->resume);
	AUXFLOW_ARCHIVE(archive, stack->range);
	AUXFLOW_ARCHIVE(archive, stack->queue_count);
	AUXFLOW_ARCHIVE(archive, stack->started);
	AUXFLOW_ARCHIVE(archive, stack->stopped);
	AUXFLOW_ARCHIVE(archive, stack->is_exiting);
	AUXFLOW_ARCHIVE(archive, stack->exited);
	AUXFLOW_ARCHIVE(archive, stack->detail.instructions);
	AUXFLOW_ARCHIVE(archive, stack->detail.cycles);
	AUXFLOW_ARCHIVE(archive, stack->detail.address);
	AUXFLOW_ARCHIVE(archive, stack->detail.cpu);
	stack->task = auxflow_archive_task(archive, stack->task);
	archive_segment(archive, &stack->segments[0]);
	archive_segment(archive, &stack->segments[1]);
	archive_frames(shards, archive, stack);
	archive_resumed(shards, archive, stack);
}

static void archive_stacks(const struct calls_shards *shards, struct auxflow_archive *archive)
{
	struct auxflow_calls *calls = shards->calls;

	for (struct stack **link = &calls->stacks; auxflow_archive_number(archive, *link != NULL);
	     link = &(*link)->next) {
		if (!*link && !auxflow_archive_need(archive, *link = calloc(1, sizeof(**link))))
			return;
		archive_stack(shards, archive, *link);
		calls->last_link = &(*link)->next;
		if (auxflow_table_put(&calls->by_key, (*link)->key, *link))
			auxflow_archive_need(archive, NULL);
	}
}

static struct stack *archive_which(const struct auxflow_calls *calls,
				   struct auxflow_archive *archive, const struct stack *stack)
{
	if (!auxflow_archive_number(archive, stack != NULL))
		return NULL;

	struct stack *found = auxflow_table_get(
		&calls->by_key, auxflow_archive_number(archive, stack ? stack->key : 0));

	auxflow_archive_expect(archive, found);
	return found;
}

static void archive_latest(void *calls, struct auxflow_archive *archive,
			   struct auxflow_table_slot *slot)
{
	AUXFLOW_ARCHIVE(archive, slot->key);
	slot->value = archive_which(calls, archive, slot->value);
}

/* It is bound again at its next run, which changes nothing if the origin is the same. */
static void archive_queue(const struct auxflow_calls *calls, struct auxflow_archive *archive,
			  struct queue *queue)
{
	queue->stack = archive_which(calls, archive, queue->stack);
	AUXFLOW_ARCHIVE(archive, queue->trace_nr);
	AUXFLOW_ARCHIVE(archive, queue->time);
	AUXFLOW_ARCHIVE(archive, queue->last_tick);
	AUXFLOW_ARCHIVE(archive, queue->range);
	AUXFLOW_ARCHIVE(archive, queue->carried.weight);
	AUXFLOW_ARCHIVE(archive, queue->carried.instructions);
	AUXFLOW_ARCHIVE(archive, queue->carried.cycles);
	AUXFLOW_ARCHIVE(archive, queue->estimate.tick);
	AUXFLOW_ARCHIVE(archive, queue->estimate.since);
	AUXFLOW_ARCHIVE(archive, queue->estimate.span);
	AUXFLOW_ARCHIVE(archive, queue->estimate.work);
	AUXFLOW_ARCHIVE(archive, queue->estimate.rate);
	AUXFLOW_ARCHIVE(archive, queue->unbroken);
	AUXFLOW_ARCHIVE(archive, queue->paused);
	AUXFLOW_ARCHIVE(archive, queue->lost);
}

void archive_totals(struct auxflow_calls *calls, struct auxflow_archive *archive)
{
	AUXFLOW_ARCHIVE(archive, calls->tracker.totals.gaps);
	AUXFLOW_ARCHIVE(archive, calls->tracker.totals.too_deep);
	AUXFLOW_ARCHIVE(archive, calls->ticks.count);
	AUXFLOW_ARCHIVE(archive, calls->ticks.time);
}

void calls_checkpoint(void *self, struct auxflow_archive *archive)
{
	struct calls_shards *shards = self;
	struct auxflow_calls *calls = shards->calls;
	struct auxflow_error ignored;

	calls->tracker.error = &ignored;
	archive_new_functions(shards, archive);
	auxflow_archive_table(archive, &calls->tracker.coroutines.roots, archive_root, shards);
	archive_stacks(shards, archive);
	auxflow_archive_table(archive, &calls->by_tid, archive_latest, calls);
	calls->queue_count = auxflow_archive_array(archive, &calls->queues, &calls->queue_capacity,
						   calls->queue_count, sizeof(*calls->queues));
	for (size_t i = 0; i < calls->queue_count; i++)
		archive_queue(calls, archive, &calls->queues[i]);
	AUXFLOW_ARCHIVE(archive, calls->cleanup_at);
	AUXFLOW_ARCHIVE(archive, calls->has_notices);
	AUXFLOW_ARCHIVE(archive, calls->tracker.thread_count);
	AUXFLOW_ARCHIVE(archive, calls->tracker.coroutines.bytes);
	archive_totals(calls, archive);
	shards->numbers.count = 0;
	calls->tracker.error = NULL;
}
