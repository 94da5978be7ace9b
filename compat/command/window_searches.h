/* The two synthesizers with which window.c looks for the end of a trace, and for one call. */
#ifndef COMPAT_COMMAND_WINDOW_SEARCHES_H
#define COMPAT_COMMAND_WINDOW_SEARCHES_H

#include <auxflow/module.h>
#include <auxflow/search.h>

/* Start with zeroes, and set the question. */
struct search {
	const char *function; /* NULL to find the time of the last step */
	uint64_t number;      /* of the call, from 1; or 0 for the slowest */
	bool inlines;	      /* inlined functions count too, which takes longer */

	/* The answer, which stays zero if there is no trace or no clock. */
	struct auxflow_time_range found;
	int32_t tid;
	bool is_partial;
	bool is_unknown; /* it failed because no such function was called */

	/* The searches' own. */
	struct auxflow_setup setup;
	struct auxflow_calls *calls;
	struct auxflow_search names;
	struct auxflow_table by_function;
	struct auxflow_arena arena;
};

/* Returns a command for one session, which @search must outlive. */
struct auxflow_module *search_open(struct search *search, struct auxflow_error *error);

#endif
