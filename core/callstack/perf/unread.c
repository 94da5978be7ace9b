#include "callstack/perf/unread.h"

#include <auxflow/machine.h>

static struct auxflow_image *unread_image(const struct auxflow_table *read,
					  const struct auxflow_context *context, uint64_t address)
{
	const struct auxflow_map *map =
		context->task ? auxflow_space_find(context->task->space, address) : NULL;

	return map && !auxflow_table_get(read, (uintptr_t)map->image) ? map->image : NULL;
}

bool unread_note_address(struct auxflow_table *read, const struct auxflow_context *context,
			 uint64_t address)
{
	struct auxflow_image *image = unread_image(read, context, address);

	return !image || !auxflow_table_put(read, (uintptr_t)image, image);
}

bool unread_note_branch(struct auxflow_table *read, const struct auxflow_context *context,
			const struct history *history, const struct auxflow_edge *edge)
{
	uint64_t arrival = history->branch_count ? history->branches[history->newest].to : 0;

	if (!edge->length && edge->from == arrival)
		return true;
	/* A branch from nowhere follows an error, before which the walk had begun. */
	return unread_note_address(read, context, edge->from ? edge->from : arrival);
}

void unread_mark(const struct auxflow_table *read, const struct auxflow_context *context,
		 struct auxflow_branch *branches, size_t count)
{
	for (struct auxflow_branch *branch = branches; branch < branches + count; branch++) {
		if (unread_image(read, context, branch->from))
			branch->flags |= AUXFLOW_BRANCH_FROM_UNREAD;
		if (unread_image(read, context, branch->to))
			branch->flags |= AUXFLOW_BRANCH_TO_UNREAD;
	}
}
