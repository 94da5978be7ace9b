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

void places_find_slowly(struct places *places, const struct auxflow_context *context,
			const struct auxflow_edge *edge, enum edge_end end,
			struct dlfilter_place *place);

/* An address in --symbols can match in one process and not in another. */
static inline uint32_t places_site(const struct places *places,
				   const struct auxflow_context *context,
				   const struct auxflow_edge *edge)
{
	return places->filter->addresses.count ? 0 : auxflow_edge_site(context, edge);
}

static inline void expand_place(struct known_place known, struct dlfilter_place *place)
{
	*place = *known.shared;
	place->offset = known.offset;
	place->offset_in_symbol = known.shared->offset_in_symbol +
				  (known.shared->symbol ? (uint32_t)known.offset : 0);
}

static inline void places_find(struct places *places, const struct auxflow_context *context,
			       const struct auxflow_edge *edge, enum edge_end end,
			       struct dlfilter_place *place)
{
	const struct known_place(*sites)[EDGE_ENDS] = (const void *)places->edges.by_site;
	uint32_t site = places_site(places, context, edge);

	if (__builtin_expect(site < places->edges.site_count && sites[site][end].shared, true))
		expand_place(sites[site][end], place);
	else
		places_find_slowly(places, context, edge, end, place);
}

#endif
