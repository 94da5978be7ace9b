/* Intel's Branch Trace Store: one record of source, target and flags for each taken branch. */
#ifndef BTS_H
#define BTS_H

#include <auxflow/plugin.h>

#define BTS_RECORD_SIZE 24

/* perf's numbers. */
enum bts_error_code {
	BTS_NO_INSTRUCTION = 5,
	BTS_LOST_DATA = 9,
};

struct bts_records {
	const uint8_t *bytes;
	size_t count;
};

/* Whose records they are. */
struct bts_owner {
	uint32_t queue;
	int32_t cpu, pid, tid;
};

/* Turns records into flow. */
struct bts_walker;

struct bts_walker *bts_walker_create(const struct auxflow_setup *setup);
void bts_walker_destroy(struct bts_walker *walker);

/* Emits the branches of one buffer. It fills in the owner's pid as soon as that is known. */
int bts_walk(struct bts_walker *walker, struct bts_owner *owner, struct bts_records records,
	     struct auxflow_error *error);

/* Emits an error, if --itrace asks for errors. */
int bts_report(struct bts_walker *walker, const struct bts_owner *owner, enum bts_error_code code,
	       uint64_t ip, uint64_t time, struct auxflow_error *error);

/* Drops the most records from the start of @newer that also end @older. -1 if out of memory. */
int bts_drop_overlap(struct bts_records older, struct bts_records *newer);

#endif
