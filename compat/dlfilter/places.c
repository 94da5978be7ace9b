#include "dlfilter/places.h"

#include "sample/sample.h"
#include <private/image.h>
#include <private/machines.h>

int places_init(struct places *places, bool long_image_names)
{
	places->long_image_names = long_image_names;
	return edge_cache_init(&places->edges, EDGE_ENDS * sizeof(struct known_place));
}

void places_free(struct places *places)
{
	edge_cache_free(&places->edges);
	auxflow_table_free(&places->shared, NULL);
	auxflow_table_free(&places->build_ids, NULL);
	auxflow_arena_free(&places->arena);
}

/* A filter may keep the pointer. */
static const struct auxflow_build_id *lasting_build_id(struct places *places,
						       struct auxflow_image *image)
{
	struct auxflow_build_id id = auxflow_image_build_id(image);
	struct auxflow_build_id *kept = auxflow_table_get(&places->build_ids, (uintptr_t)image);

	if (kept && kept->size == id.size)
		return kept;
	kept = auxflow_arena_copy(&places->arena, &id, sizeof(id));
	places->failed |= !kept || auxflow_table_put(&places->build_ids, (uintptr_t)image, kept);
	return kept;
}

static void describe_image(struct places *places, struct auxflow_image *image,
			   struct dlfilter_place *place)
{
	const struct auxflow_build_id *id = lasting_build_id(places, image);

	place->image = places->long_image_names ? auxflow_image_long_name(image)
						: auxflow_image_name(image);
	place->is_64_bit = auxflow_image_is_64_bit(image);
	place->build_id_size = id ? id->size : 0;
	place->build_id = id ? id->bytes : NULL;
}

static void describe_symbol(const struct auxflow_location *location, struct dlfilter_place *place)
{
	place->symbol = auxflow_symbol_name(location->symbol);
	place->symbol_start = location->symbol->start;
	place->symbol_end = location->symbol->end;
	place->offset_in_symbol = (uint32_t)(offset_in_symbol(location) - location->offset);
	place->binding = location->symbol->binding;
}

static uint8_t reasons_to_hide(const struct filter *filter, const struct auxflow_context *context,
			       const struct auxflow_edge *edge,
			       const struct auxflow_location *location)
{
	return (filter_passes_mode(context, edge->cpumode) ? 0 : HIDDEN_AS_GUEST) |
	       (filter_passes_image(filter, location) ? 0 : HIDDEN_BY_IMAGE) |
	       (filter_passes_symbol(filter, location, edge->from) ? 0 : HIDDEN_BY_SYMBOL);
}

static bool are_equal(const struct dlfilter_place *a, const struct dlfilter_place *b)
{
	return a->symbol == b->symbol && a->image == b->image && a->build_id == b->build_id &&
	       a->symbol_start == b->symbol_start && a->symbol_end == b->symbol_end &&
	       a->offset_in_symbol == b->offset_in_symbol && a->binding == b->binding &&
	       a->is_64_bit == b->is_64_bit && a->is_kernel == b->is_kernel &&
	       a->hidden_by == b->hidden_by;
}

static const struct dlfilter_place *share(struct places *places, const struct dlfilter_place *place)
{
	static const struct dlfilter_place unknown = { .size = sizeof(unknown) };
	uint64_t key = auxflow_hash((uintptr_t)place->image, (uintptr_t)place->symbol) +
		       place->offset_in_symbol;

	for (;; key++) {
		struct dlfilter_place *shared =
			auxflow_table_entry(&places->shared, key, &places->arena, sizeof(*shared));

		places->failed |= !shared;
		if (!shared)
			return &unknown;
		if (!shared->size)
			*shared = *place;
		if (are_equal(shared, place))
			return shared;
	}
}

/* Without a map the offset is the address, and beyond a symbol's end perf brings in the map's. */
static bool depends_on_process(const struct auxflow_location *location)
{
	if (!location->map)
		return location->offset;
	return location->symbol && location->offset >= location->symbol->end;
}

/* Stores the result in @cached too, unless it does not hold for all that share that entry. */
static struct known_place look_up(struct places *places, const struct auxflow_context *context,
				  const struct auxflow_edge *edge, enum edge_end end,
				  struct known_place *cached)
{
	uint64_t address = end == EDGE_TO ? edge->to : edge->from;
	struct auxflow_location location =
		end == EDGE_TO ? auxflow_locate_target(context, edge->cpumode, address)
			       : auxflow_locate(context, edge->cpumode, address);
	struct dlfilter_place place = {
		.size = sizeof(place),
		.is_kernel = address >= auxflow_space_kernel_start(context->kernel),
		.hidden_by = end == EDGE_TO
				     ? 0
				     : reasons_to_hide(places->filter, context, edge, &location),
	};

	if (location.map)
		describe_image(places, location.map->image, &place);
	if (location.symbol)
		describe_symbol(&location, &place);

	struct known_place known = { share(places, &place), location.offset };

	if (!places_site(places, context, edge) || !depends_on_process(&location))
		*cached = known;
	return known;
}

void places_find_slowly(struct places *places, const struct auxflow_context *context,
			const struct auxflow_edge *edge, enum edge_end end,
			struct dlfilter_place *place)
{
	struct known_place *ends =
		edge_cache_find(&places->edges, context, edge, places_site(places, context, edge));

	expand_place(ends[end].shared ? ends[end] : look_up(places, context, edge, end, &ends[end]),
		     place);
}
