#include <private/frames.h>

#include <auxflow/record.h>
#include <stdlib.h>

void auxflow_frames_free(struct auxflow_frames *frames)
{
	auxflow_table_free(&frames->index, NULL);
	free(frames->items);
}

/* False if out of memory, which only costs time. */
static bool index_frames(struct auxflow_frames *frames)
{
	struct auxflow_frame *frame = frames->items + frames->depth, *end = frame;

	while (frame > frames->items && !frame[-1].is_indexed)
		frame--;
	for (; frame < end; frame++) {
		if (auxflow_table_put(&frames->index, frame->return_address, frames))
			return false;
		frame->is_indexed = true;
	}
	return true;
}

/*
 * Retpolines and coroutines pile up calls that never return, and make returns that match none. A
 * search of the whole stack for each of those would take quadratic time.
 */
size_t auxflow_frames_find(struct auxflow_frames *frames, uint64_t address)
{
	for (size_t depth = frames->depth; depth; depth--) {
		if (frames->items[depth - 1].return_address == address)
			return depth;
		if (frames->depth - depth == NEAR_FRAMES && index_frames(frames) &&
		    !auxflow_table_get(&frames->index, address))
			return 0;
	}
	if (frames->depth > NEAR_FRAMES)
		auxflow_table_remove(&frames->index, address);
	return 0;
}

struct chain {
	uint64_t *entries;
	size_t length, room;
	uint64_t marker; /* the last PERF_CONTEXT_* entry */
};

/* Returns false if there is no room for the address with the marker it needs. */
static bool extend(struct chain *chain, uint64_t address, uint64_t kernel_start)
{
	uint64_t marker = address < kernel_start ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;

	if (chain->length + 1 + (marker != chain->marker) > chain->room)
		return false;
	if (marker != chain->marker)
		chain->entries[chain->length++] = chain->marker = marker;
	chain->entries[chain->length++] = address;
	return true;
}

size_t auxflow_frames_callchain(const struct auxflow_frames *frames,
				const struct auxflow_sample_point *point, uint64_t *entries,
				size_t room)
{
	struct chain chain = { .entries = entries, .room = room };
	size_t depth = frames ? frames->depth : 0;

	/* The kernel frames above the sampled address are those of the interrupt that took it. */
	while (point->late && depth && frames->items[depth - 1].return_address != point->ip &&
	       frames->items[depth - 1].return_address >= point->kernel_start)
		depth--;
	if (!point->late || !depth)
		extend(&chain, point->ip, point->kernel_start);
	while (depth &&
	       extend(&chain, frames->items[depth - 1].return_address, point->kernel_start))
		depth--;
	return chain.length;
}
