#include "prescan.h"

#include <auxflow/plugin.h>
#include <private/host.h>
#include <stdlib.h>

/* QEMU names its threads "CPU 0/KVM" when given -name debug-threads=on. Returns -1 for others. */
static long vcpu_in_name(const char *comm)
{
	char *end;

	if (strncmp(comm, "CPU ", strlen("CPU ")) != 0)
		return -1;

	long number = strtol(comm + strlen("CPU "), &end, 10);

	return end > comm + strlen("CPU ") ? number : -1;
}

static int note_thread(struct prescan *prescan, const struct comm_record *comm,
		       struct auxflow_error *error)
{
	long number = vcpu_in_name(comm->comm);

	if (number < 0)
		return 0;
	if (number >= AUXFLOW_MAX_CPUS)
		return auxflow_fail(error, "thread %d runs vCPU %ld, and the limit is %d CPUs",
				    comm->tid, number, AUXFLOW_MAX_CPUS);
	if (auxflow_grow(&prescan->vcpu_tids, &prescan->vcpu_capacity, number + 1,
			 sizeof(int32_t)) < 0)
		return auxflow_out_of_memory(error);
	while (prescan->vcpu_count <= (size_t)number)
		prescan->vcpu_tids[prescan->vcpu_count++] = 0;

	int32_t *tid = &prescan->vcpu_tids[number];

	if (*tid && *tid != comm->tid)
		return auxflow_fail(error, "threads %d and %d both run vCPU %ld", *tid, comm->tid,
				    number);
	*tid = comm->tid;
	return 0;
}

static int note_clock(struct prescan *prescan, const struct auxflow_record *record,
		      struct auxflow_error *error)
{
	struct time_conversion_record *clock = &prescan->clock;

	/* The short form was written only for clocks that have a zero. */
	*clock = (struct time_conversion_record){ .has_zero = true };
	memcpy(clock, record->bytes, record->size < sizeof(*clock) ? record->size : sizeof(*clock));
	if (clock->has_zero && (!(uint32_t)clock->multiplier || clock->shift >= 64))
		return auxflow_fail(error, "its TIME_CONV record describes no clock");
	return 0;
}

static int note_record(struct prescan *prescan, const struct auxflow_record *record,
		       int32_t machine_pid, struct auxflow_error *error)
{
	const struct comm_record *comm = (const void *)record->bytes;

	prescan->has_finished_init |= record->type == AUXFLOW_RECORD_FINISHED_INIT;
	if (record->type == AUXFLOW_RECORD_TIME_CONV)
		return note_clock(prescan, record, error);
	if (record->type == PERF_RECORD_COMM && machine_pid && comm->pid == machine_pid)
		return note_thread(prescan, comm, error);
	return 0;
}

int prescan_recording(struct prescan *prescan, struct auxflow_source *source, int32_t machine_pid,
		      struct auxflow_error *error)
{
	const char *path = source->recording->path;
	struct auxflow_record record;
	int result;

	if (!source->reopen)
		return auxflow_fail(error, "%s: --guest-data needs a file, not a pipe's recording",
				    path);
	prescan->reader = source->reopen(source, error);
	if (!prescan->reader)
		return -1;
	while ((result = prescan->reader->next(prescan->reader, &record, error)) > 0)
		if (note_record(prescan, &record, machine_pid, error) < 0)
			return auxflow_fail_in(error, path);
	return result;
}

void prescan_free(struct prescan *prescan)
{
	if (prescan->reader)
		prescan->reader->close(prescan->reader);
	free(prescan->vcpu_tids);
}

static struct auxflow_clock clock_of(const struct prescan *prescan)
{
	return (struct auxflow_clock){ .zero = prescan->clock.zero,
				       .multiplier = (uint32_t)prescan->clock.multiplier,
				       .shift = (uint16_t)prescan->clock.shift };
}

uint64_t prescan_time_to_ticks(const struct prescan *prescan, uint64_t time)
{
	struct auxflow_clock clock = clock_of(prescan);

	return prescan->clock.has_zero ? auxflow_time_to_ticks(&clock, time) : time;
}

uint64_t prescan_ticks_to_time(const struct prescan *prescan, uint64_t ticks)
{
	const struct time_conversion_record *stored = &prescan->clock;
	struct auxflow_clock clock = clock_of(prescan);

	if (!stored->has_zero)
		return ticks;
	if (stored->is_short)
		ticks = stored->cycles + ((ticks - stored->cycles) & stored->mask);
	return auxflow_ticks_to_time(&clock, ticks);
}
