/* The rows of a profile, and their output as a table, as JSON or as CSV. */
#ifndef PROFILE_ROWS_H
#define PROFILE_ROWS_H

#include "report.h"

/* A function, an image, a thread, a source file or a line. */
struct row {
	const char *name;
	const char *label;	     /* for people, and unlike any other row's */
	struct auxflow_image *image; /* NULL if it has none or several */
	uint32_t line;
	int32_t pid, tid;
	uint32_t rank; /* breaks ties */
	uint64_t calls;
	struct auxflow_cost self, total;
	/* Only for the functions of --function. Each row has the calls between the two. */
	struct row *callers, *callees;
	size_t caller_count, callee_count;
};

/* Puts the heaviest first. With @by_total, what a row's callees cost counts too. */
void rows_sort(struct row *rows, size_t count, enum weight weight, bool by_total);

/* Sorts the rows, and writes as many as --top allows. */
int rows_write(struct report *report, struct row *rows, size_t count, struct auxflow_error *error);

/* Appends a line with the totals, and one with what was lost if there is any. */
void print_totals(struct report *report);

#endif
