/* perf's stacks in a checkpoint. No batch is in flight, so no ring has deferred steps. */
#include "archive/archive.h"
#include "callstack/perf/internal.h"

#include <stdlib.h>

static void archive_frames(struct auxflow_archive *archive, struct auxflow_frames *frames)
{
	frames->depth = auxflow_archive_array(archive, &frames->items, &frames->capacity,
					      frames->depth, sizeof(*frames->items));
	for (size_t i = 0; i < frames->depth; i++) {
		AUXFLOW_ARCHIVE(archive, frames->items[i].return_address);
		AUXFLOW_ARCHIVE(archive, frames->items[i].ended_trace);
	}
}

static void archive_ring(struct auxflow_archive *archive, struct thread_stack *stack)
{
	AUXFLOW_ARCHIVE(archive, stack->branch_count);
	AUXFLOW_ARCHIVE(archive, stack->newest);
	if (!auxflow_archive_expect(archive, stack->branch_count <= stack->ring_size &&
						     stack->newest < stack->ring_size))
		return;
	for (uint32_t i = 0; i < stack->branch_count; i++) {
		struct auxflow_branch *branch =
			&stack->branches[(stack->newest + i) % stack->ring_size];

		AUXFLOW_ARCHIVE(archive, branch->from);
		AUXFLOW_ARCHIVE(archive, branch->to);
		AUXFLOW_ARCHIVE(archive, branch->flags);
	}
}

static void archive_stack(void *argument, struct auxflow_archive *archive,
			  struct auxflow_table_slot *slot)
{
	struct call_stacks *stacks = argument;
	struct thread_stack *stack = slot->value;

	AUXFLOW_ARCHIVE(archive, slot->key);
	if (!stack) {
		stack = thread_stack_create(stacks->ring_size, 0);
		if (!stack || auxflow_table_put(&stacks->by_thread, slot->key, stack)) {
			free(stack);
			auxflow_archive_need(archive, NULL);
			return;
		}
	}
	AUXFLOW_ARCHIVE(archive, stack->trace_nr);
	AUXFLOW_ARCHIVE(archive, stack->thread);
	AUXFLOW_ARCHIVE(archive, stack->tid);
	archive_frames(archive, &stack->frames);
	if (stack->ring_size)
		archive_ring(archive, stack);
}

void call_stacks_checkpoint(struct call_stacks *stacks, struct auxflow_archive *archive)
{
	auxflow_archive_table(archive, &stacks->by_thread, archive_stack, stacks);
	archive_image_set(archive, &stacks->loaded_images);

	size_t count = auxflow_archive_number(archive, stacks->queue_count);

	if (!auxflow_archive_expect(archive, count <= AUXFLOW_MAX_QUEUES))
		return;
	stacks->queue_count = count;
	for (size_t i = 0; i < count; i++)
		AUXFLOW_ARCHIVE(archive, stacks->queues[i].key);
}
