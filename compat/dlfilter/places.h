/*
 * Addresses as a filter is told of them, in perf's struct perf_dlfilter_al. Each is looked up once
 * for all processes that run its code, and then costs one copy.
 */
#ifndef COMPAT_DLFILTER_PLACES_H
#define COMPAT_DLFILTER_PLACES_H

#include "dlfilter/abi.h"
#include "filter/filter.h"
#include "sample/edge_cache.h"

enum edge_end {
	EDGE_FROM, /* sought in the sample's mode, and judged by the filters */
	EDGE_TO,   /* sought in any mode */
	EDGE_ENDS
};

struct known_place {
	/* All addresses of a symbol share this. Its offset_in_symbol is what to add to @offset. */
	const struct dlfilter_place *shared;
	uint64_t offset;
};

struct places {
	struct edge_cache edges; /* of a known_place for each end */
	const struct filter *filter;
	bool long_image_names, failed;
	struct auxflow_table shared;	/* by the hash of their contents */
	struct auxflow_table build_ids; /* by image */
	struct auxflow_arena arena;
};

/* @places starts as zeroes, and is to be freed in any case. Returns 0 or -1. */
int places_init(struct places *places, bool long_image_names);
void places_free(struct places *places);

/* Stores the result in @cached too, unless it does not hold for all that share that entry. */
struct known_place places_look_up(struct places *places, const struct auxflow_context *context,
				  const struct auxflow_edge *edge, enum edge_end end,
				  struct known_place *cached);

/* An address in --symbols can match in one process and not in another. */
static inline uint32_t places_site(const struct places *places,
				   const struct auxflow_context *context,
				   const struct auxflow_edge *edge)
{
	return places->filter->addresses.count ? 0 : auxflow_edge_site(context, edge);
}

static inline void places_find(struct places *places, const struct auxflow_context *context,
			       const struct auxflow_edge *edge, enum edge_end end,
			       struct dlfilter_place *place)
{
	struct known_place *ends =
		edge_cache_find(&places->edges, context, edge, places_site(places, context, edge));
	struct known_place known = ends[end];

	if (!known.shared)
		known = places_look_up(places, context, edge, end, &ends[end]);
	*place = *known.shared;
	place->offset = known.offset;
	if (known.shared->symbol)
		place->offset_in_symbol = known.shared->offset_in_symbol + (uint32_t)known.offset;
}

#endif
