/* One record of named values, which is written as a JSON object or as a line of CSV. */
#ifndef PROFILE_CELLS_H
#define PROFILE_CELLS_H

#include "report.h"

#define MOST_CELLS 20

/* All zeroes is empty. What is not known is null in JSON, and empty in CSV. */
struct cells {
	struct cell {
		const char *key;
		const char *text;
		uint64_t number;
		bool is_number;
	} items[MOST_CELLS];
	size_t count;
};

void cells_text(struct cells *cells, const char *key, const char *text);
void cells_number(struct cells *cells, const char *key, bool is_known, uint64_t number);
/* Adds three cells, whose keys begin with "total_" if @is_total. */
void cells_cost(struct cells *cells, const struct report *report, const struct auxflow_cost *cost,
		bool is_total);

/* Leaves the object open for more members. */
void cells_open_json(struct auxflow_text *text, const struct cells *cells);
void cells_csv_heading(struct auxflow_text *text, const struct cells *cells);
void cells_csv(struct auxflow_text *text, const struct cells *cells);

/* Opens the outermost object, with the totals, and in it the array @key. */
void open_json_report(struct report *report, const char *key);

#endif
