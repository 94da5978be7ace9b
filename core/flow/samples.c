/* Helpers for synthesizers. */
#include <auxflow/plugin.h>

int auxflow_samples_reserve(struct auxflow_samples *samples, size_t more,
			    struct auxflow_error *error)
{
	if (auxflow_grow(&samples->items, &samples->capacity, samples->count + more,
			 sizeof(*samples->items)))
		return auxflow_out_of_memory(error);
	return 0;
}

struct auxflow_extra *auxflow_sample_extra(struct auxflow_samples *samples,
					   struct auxflow_sample *sample)
{
	if (!sample->extra)
		sample->extra = auxflow_arena_alloc(samples->arena, sizeof(*sample->extra));
	return sample->extra;
}

struct auxflow_edge *auxflow_sample_own_edge(struct auxflow_samples *samples,
					     struct auxflow_sample *sample)
{
	struct auxflow_edge *edge = auxflow_arena_copy(samples->arena, sample->edge, sizeof(*edge));

	if (!edge)
		return NULL;
	edge->id = 0;
	sample->edge = edge;
	return edge;
}

int auxflow_samples_put(struct auxflow_samples *samples, const struct auxflow_event *event,
			const struct auxflow_run *run, uint32_t index, const void *raw, size_t size,
			struct auxflow_error *error)
{
	if (auxflow_samples_skip(samples))
		return 0;
	if (auxflow_samples_reserve(samples, 1, error))
		return -1;

	struct auxflow_sample *sample = auxflow_samples_add(samples, event, run, index);

	if (!size)
		return 0;

	uint8_t *copy = auxflow_sample_raw(samples, sample, size);

	if (!copy)
		return auxflow_out_of_memory(error);
	memcpy(copy, raw, size);
	return 0;
}
