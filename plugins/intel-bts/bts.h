/* Intel's Branch Trace Store: one record of source, target and flags for each taken branch. */
#ifndef BTS_H
#define BTS_H

#include <auxflow/auxtrace.h>

#define BTS_RECORD_SIZE 24

/* These are perf's numbers. */
enum bts_error_code {
	BTS_NO_INSTRUCTION = 5,
	BTS_LOST_DATA = 9,
};

/* What one queue carries from a record to the next. */
struct bts_state {
	uint64_t trace_nr, last_target;
};

/* Turns records into steps, on the session's thread. It is freed with free(). */
struct bts_walker;

struct bts_walker *bts_walker_create(const struct auxflow_setup *setup);

/* The decoder's ops. */
int bts_decode(void *self, void *state, struct auxflow_decoding *decoding);
int bts_find_overlap(void *walker, const struct auxflow_aux_data *earlier,
		     const struct auxflow_aux_data *next, struct auxflow_overlap *overlap);

#endif
