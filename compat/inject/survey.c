#include "survey.h"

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

static int note_thread(struct survey *survey, const struct comm_record *comm,
		       struct auxflow_error *error)
{
	long number = vcpu_in_name(comm->comm);

	if (number < 0)
		return 0;
	if (number >= AUXFLOW_MAX_CPUS)
		return auxflow_fail(error, "thread %d runs vCPU %ld, and the limit is %d CPUs",
				    comm->tid, number, AUXFLOW_MAX_CPUS);
	if (auxflow_grow(&survey->vcpus, &survey->vcpu_capacity, number + 1, sizeof(struct vcpu)) <
	    0)
		return auxflow_out_of_memory(error);
	while (survey->vcpu_count <= (size_t)number)
		survey->vcpus[survey->vcpu_count++] = (struct vcpu){ 0 };

	struct vcpu *vcpu = &survey->vcpus[number];

	if (vcpu->tid && vcpu->tid != comm->tid)
		return auxflow_fail(error, "threads %d and %d both run vCPU %ld", vcpu->tid,
				    comm->tid, number);
	vcpu->tid = comm->tid;
	return 0;
}

static int note_clock(struct survey *survey, const struct auxflow_record *record,
		      struct auxflow_error *error)
{
	struct time_conversion_record *clock = &survey->clock;

	/* The short form was written only for clocks that have a zero. */
	*clock = (struct time_conversion_record){ .has_zero = true };
	memcpy(clock, record->bytes, record->size < sizeof(*clock) ? record->size : sizeof(*clock));
	if (clock->has_zero && (!(uint32_t)clock->multiplier || clock->shift >= 64))
		return auxflow_fail(error, "its TIME_CONV record describes no clock");
	return 0;
}

static int note_record(struct survey *survey, const struct auxflow_record *record,
		       int32_t machine_pid, struct auxflow_error *error)
{
	const struct comm_record *comm = (const void *)record->bytes;

	survey->has_finished_init |= record->type == AUXFLOW_RECORD_FINISHED_INIT;
	if (record->type == AUXFLOW_RECORD_TIME_CONV)
		return note_clock(survey, record, error);
	if (record->type == PERF_RECORD_COMM && machine_pid && comm->pid == machine_pid)
		return note_thread(survey, comm, error);
	return 0;
}

int survey_recording(struct survey *survey, struct auxflow_source *source, int32_t machine_pid,
		     struct auxflow_error *error)
{
	const char *path = source->recording->path;
	struct auxflow_record record;
	int result;

	if (!source->reopen)
		return auxflow_fail(error, "%s: --guest-data needs a file, not a pipe's recording",
				    path);
	survey->reader = source->reopen(source, error);
	if (!survey->reader)
		return -1;
	while ((result = survey->reader->next(survey->reader, &record, error)) > 0)
		if (note_record(survey, &record, machine_pid, error) < 0)
			return auxflow_fail_in(error, path);
	return result;
}

void survey_free(struct survey *survey)
{
	if (survey->reader)
		survey->reader->close(survey->reader);
	free(survey->vcpus);
}

static struct auxflow_clock clock_of(const struct survey *survey)
{
	return (struct auxflow_clock){ .zero = survey->clock.zero,
				       .multiplier = (uint32_t)survey->clock.multiplier,
				       .shift = (uint16_t)survey->clock.shift };
}

uint64_t survey_time_to_ticks(const struct survey *survey, uint64_t time)
{
	struct auxflow_clock clock = clock_of(survey);

	return survey->clock.has_zero ? auxflow_time_to_ticks(&clock, time) : time;
}

uint64_t survey_ticks_to_time(const struct survey *survey, uint64_t ticks)
{
	const struct time_conversion_record *stored = &survey->clock;
	struct auxflow_clock clock = clock_of(survey);

	if (!stored->has_zero)
		return ticks;
	if (stored->is_short)
		ticks = stored->cycles + ((ticks - stored->cycles) & stored->mask);
	return auxflow_ticks_to_time(&clock, ticks);
}
