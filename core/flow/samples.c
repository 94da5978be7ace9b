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
