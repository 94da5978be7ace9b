#include "callstack/perf/loaded_images.h"

#include <auxflow/machine.h>

static struct auxflow_image *unloaded_image(const struct auxflow_table *loaded,
					    const struct auxflow_context *context, uint64_t address)
{
	const struct auxflow_map *map =
		context->task ? auxflow_space_find(context->task->space, address) : NULL;

	return map && !auxflow_table_get(loaded, (uintptr_t)map->image) ? map->image : NULL;
}

bool loaded_images_note_address(struct auxflow_table *loaded, const struct auxflow_context *context,
				uint64_t address)
{
	struct auxflow_image *image = unloaded_image(loaded, context, address);

	return !image || !auxflow_table_put(loaded, (uintptr_t)image, image);
}

bool loaded_images_note_branch(struct auxflow_table *loaded, const struct auxflow_context *context,
			       const struct thread_stack *stack, const struct auxflow_edge *edge)
{
	uint64_t arrival = stack->branch_count ? stack->branches[stack->newest].to : 0;

	if (!edge->length && edge->from == arrival)
		return true;
	/* A branch from nowhere follows an error, before which the walk had begun. */
	return loaded_images_note_address(loaded, context, edge->from ? edge->from : arrival);
}

void loaded_images_mark_others(const struct auxflow_table *loaded,
			       const struct auxflow_context *context,
			       struct auxflow_branch *branches, size_t count)
{
	for (struct auxflow_branch *branch = branches; branch < branches + count; branch++) {
		if (unloaded_image(loaded, context, branch->from))
			branch->flags |= AUXFLOW_BRANCH_FROM_UNREAD;
		if (unloaded_image(loaded, context, branch->to))
			branch->flags |= AUXFLOW_BRANCH_TO_UNREAD;
	}
}
