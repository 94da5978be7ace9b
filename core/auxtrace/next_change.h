/*
 * Reads the records ahead, to know for certain how long a CPU's address spaces will stay as they
 * are. With many CPUs nearly every record is a switch on some other one, and a queue that had to
 * stop decoding at each would lose its place in the processor's caches every few branches.
 */
#ifndef AUXTRACE_NEXT_CHANGE_H
#define AUXTRACE_NEXT_CHANGE_H

#include "auxtrace/decode/owner.h"

struct next_change;

/* Returns NULL if the source cannot be read a second time, or if out of memory. */
struct next_change *next_change_create(struct auxflow_source *source,
				       const struct aux_config *config);
void next_change_destroy(struct next_change *ahead);

/*
 * Returns a time before which no record changes the spaces of @owner, given that all records before
 * the time @now have been followed. It is never less than @now, which must never go back.
 */
uint64_t next_change_of(struct next_change *ahead, const struct aux_owner *owner, uint64_t now);

#endif
