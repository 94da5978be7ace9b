#include "code/relocate.h"

#include "util/arena.h"
#include "util/prefetch.h"

void code_relocator_begin(struct code_relocator *relocator, struct auxflow_arena *arena)
{
	relocator->arena = arena;
	if (!++relocator->round)
		memset(relocator->recent, 0, sizeof(relocator->recent));
}

static const struct code_shift *find_shift(struct code_relocator *relocator,
					   struct code_walker *walker, uint64_t from, uint64_t to)
{
	struct code_shift *shift =
		&relocator->shifts[(from + 3 * to) * 0x9e3779b97f4a7c15 >> (64 - SHIFT_BITS)];

	if (shift->number && shift->from == from && shift->to == to)
		return shift;
	*shift = (struct code_shift){ from, to, 0 };
	if (code_cache_number_shift(walker->cache, shift, &walker->memory))
		return shift;
	shift->number = 0;
	return NULL;
}

static const struct auxflow_edge *copy_edge(struct auxflow_arena *arena,
					    const struct auxflow_edge *edge,
					    const struct code_shift *shift)
{
	struct auxflow_edge *copy = arena_take(arena, sizeof(*copy));

	if (!copy)
		return NULL;
	prepare_later_stores(copy);
	*copy = *edge;
	copy->id = edge->id | (uint64_t)shift->number << 32;
	copy->from = edge->from + shift->from;
	copy->to = edge->to ? edge->to + shift->to : 0;
	return copy;
}

bool code_relocate(struct code_relocator *relocator, struct code_walker *walker,
		   struct auxflow_step *step, const struct auxflow_step *end, uint64_t from_shift,
		   uint64_t to_shift)
{
	if (step == end || !(from_shift | to_shift))
		return true;

	const struct code_shift *shift = find_shift(relocator, walker, from_shift, to_shift);

	if (!shift)
		return false;

	uint64_t tag = (uint64_t)relocator->round << 32 | shift->number;

	for (; step < end; step++) {
		struct relocated_edge *known =
			&relocator->recent[(uintptr_t)step->edge / sizeof(*step->edge) %
					   AUXFLOW_COUNT(relocator->recent)];

		if (known->original != step->edge || known->tag != tag) {
			const struct auxflow_edge *copy =
				copy_edge(relocator->arena, step->edge, shift);

			if (!copy)
				return false;
			*known = (struct relocated_edge){ step->edge, copy, tag };
		}
		step->edge = known->copy;
	}
	return true;
}
