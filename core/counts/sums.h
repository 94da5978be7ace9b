/*
 * One worker's sums for ranges of straight code, keyed by image and address. They are kept by page
 * of their image, so that all workers' sums for one page can be added up apart from the others.
 * Their memory follows the size of the code, and not the length of the trace.
 */
#ifndef COUNTS_SUMS_H
#define COUNTS_SUMS_H

#include <auxflow/counts.h>

#define PAGE_SHIFT 13

/* A range and the edge that ends it. With an @end of 0 it is a branch from another image. */
struct sum_key {
	uint64_t end, to;
	uint64_t start; /* it equals @end if it is not known */
	struct auxflow_image *to_image;
	uint32_t flags, length;
};

/* Where code can be read. A poke may have changed it in other spaces. */
struct code_place {
	const struct auxflow_space *space;
	const struct auxflow_map *map;
};

struct sum {
	struct sum_key key;
	uint64_t count, cycles, time;
	struct code_place place;
	struct sum *next; /* of the page */
};

struct page_sums {
	struct auxflow_image *image;
	uint64_t number;
	struct code_place place; /* of the lowest space id */
	bool is_wanted;		 /* it has more than branches from other images */
	struct sum *first;
	size_t count;
	struct page_sums *next;
};

/* All zeroes is empty. */
struct sums {
	struct page_sums *pages;
	size_t page_count;
	struct auxflow_cost cost;
	struct auxflow_table by_key, by_page;
	struct auxflow_arena arena;
};

/* Where the counts of one range go. The filters may leave either sum out. */
struct destination {
	struct sum *own, *arrival;
	bool is_wanted;
};

static inline void cost_add(struct auxflow_cost *sum, const struct auxflow_cost *more)
{
	sum->instructions += more->instructions;
	sum->cycles += more->cycles;
	sum->time += more->time;
}

/* Returns what is added to an address of auxflow_source_address() to give that in the map. */
uint64_t load_bias_of(const struct auxflow_map *map);
/* Replaces *@place unless its space has a lower id. */
void keep_earlier_place(struct code_place *place, const struct code_place *other);

/* Finds or makes the sum for @key in the image of @place. NULL if out of memory. */
struct sum *sums_entry(struct sums *sums, const struct sum_key *key,
		       const struct code_place *place);

/*
 * For the range from @start, which is 0 if unknown, to @edge. With @is_new it does not look for an
 * earlier sum, which is slow; a range may have several. Returns 0, or -1 if out of memory.
 */
int sums_find(struct sums *sums, const struct auxflow_session *session,
	      const struct auxflow_context *context, uint64_t start,
	      const struct auxflow_edge *edge, bool is_new, struct destination *destination);
void sums_add(struct sums *sums, const struct destination *destination, uint64_t count,
	      const struct auxflow_cost *cost);
void sums_free(struct sums *sums);

#endif
