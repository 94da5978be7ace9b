/* What --guest-data must know about a whole recording before it writes the first record. */
#ifndef COMPAT_INJECT_PRESCAN_H
#define COMPAT_INJECT_PRESCAN_H

#include "perfdata/format.h"

struct prescan {
	struct auxflow_source *reader; /* at its end, so it knows where every id was opened */
	struct time_conversion_record clock;
	bool has_finished_init;
	int32_t *vcpu_tids; /* the thread of the given process that runs each vCPU, or 0 */
	size_t vcpu_count, vcpu_capacity;
};

/* Reads a second copy of @source. @machine_pid may be 0. Free the prescan even if this fails. */
int prescan_recording(struct prescan *prescan, struct auxflow_source *source, int32_t machine_pid,
		      struct auxflow_error *error);
void prescan_free(struct prescan *prescan);

/* Without a clock that counts from a known zero, perf time is taken to be the TSC itself. */
uint64_t prescan_time_to_ticks(const struct prescan *prescan, uint64_t time);
uint64_t prescan_ticks_to_time(const struct prescan *prescan, uint64_t ticks);

#endif
