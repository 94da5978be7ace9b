/* The instructions of one function, whether or not they ran, with their counts. */
#ifndef PROFILE_LISTING_H
#define PROFILE_LISTING_H

#include "report.h"
#include <auxflow/source.h>

struct listed_instruction {
	struct auxflow_counted_instruction counts; /* it always has the address */
	const struct auxflow_source_frame *source; /* or NULL */
	const char *text;
	bool is_conditional, is_indirect; /* a return is neither */
	uint64_t target;		  /* of a direct branch; otherwise 0 */
	const struct auxflow_counted_branch *branches;
	size_t branch_count;
	const struct loop *loop; /* that is mostly entered here, or NULL */
};

struct loop {
	uint64_t first, last; /* the lowest and highest address of its instructions that ran */
	uint64_t runs;	      /* how often it was entered from outside */
	uint64_t iterations;
	unsigned depth; /* from 1 */
};

struct listing {
	const struct auxflow_counted_image *image;
	const char *name;
	bool has_entry; /* it is more than cold parts */
	struct auxflow_cost cost;
	struct listed_instruction *items; /* by address */
	size_t count, capacity;
};

struct listings {
	struct listing *items;
	size_t count, capacity;
};

/* Lists the functions that the report has chosen. Returns 0, or -1 if out of memory. */
int listings_find(struct listings *listings, struct report *report,
		  const struct auxflow_counts_totals *totals);
void listings_free(struct listings *listings);

/* Returns the index of the instruction at @address, or else the listing's count. */
size_t listing_index(const struct listing *listing, uint64_t address);

/* Appends a terminated name such as "main+0x12" for an address of @image. */
void name_address(struct auxflow_text *text, const struct auxflow_counted_image *image,
		  uint64_t address);

#endif
