#include "keeper.h"

#include <stdlib.h>

struct section {
	uint64_t last_time;
	size_t offset;
};

/* A thread's steps from earlier batches, since it entered the chosen function. */
struct track {
	uint32_t open; /* the calls that it is in */
	bool is_new;   /* the outermost began in this batch, so the log is that of an earlier one */
	uint64_t since, batch;
	uint64_t lost_until; /* the time up to which steps were dropped to save memory */
	struct auxflow_text log;
	struct section *sections;
	size_t count, capacity;
};

bool keeper_take(struct keeper *keeper, const struct auxflow_move *move)
{
	struct track *track = auxflow_table_entry(&keeper->tracks, thread_key(move->thread),
						  &keeper->arena, sizeof(*track));

	if (!track)
		return false;
	if (move->kind == AUXFLOW_MOVE_LEAVE) {
		track->open -= track->open > 0;
	} else if (!track->open++) {
		track->since = move->time;
		track->is_new = true;
	}
	return true;
}

/* The index of the first step whose time is above @time. */
static uint32_t first_after(const struct auxflow_run *run, uint64_t time)
{
	uint32_t low = 0, high = run->count;

	if (!high || run->steps[0].time > time)
		return 0;
	while (low < high && run->steps[high - 1].time > time) {
		uint32_t middle = low + (high - low) / 2;

		if (run->steps[middle].time > time)
			high = middle;
		else
			low = middle + 1;
	}
	return high;
}

/* Appends a section with a thread's steps between two times. Returns the time of its last. */
static uint64_t write_steps(struct keeper *keeper, const struct auxflow_flow *flow, uint64_t thread,
			    struct auxflow_time_range times, struct auxflow_text *log)
{
	uint64_t last = 0;

	step_writer_begin(&keeper->writer, log);
	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count;
	     run++) {
		if (thread_key_of_context(&run->origin->context) != thread)
			continue;

		uint32_t first = times.start && !last ? first_after(run, times.start - 1) : 0;
		uint32_t end = first_after(run, times.end);

		step_writer_add(&keeper->writer, run, first, end);
		last = first < end ? run->steps[end - 1].time : last;
		if (end < run->count)
			break;
	}
	return last;
}

/* Where the first section with steps of @time or later begins. */
static size_t offset_of(const struct track *track, uint64_t time)
{
	size_t i = track->count;

	while (i && track->sections[i - 1].last_time >= time)
		i--;
	return i < track->count ? track->sections[i].offset : track->log.length;
}

static void fill(struct keeper *keeper, const struct auxflow_flow *flow, struct timed_call *call,
		 size_t *bytes)
{
	const struct track *track = auxflow_table_get(&keeper->tracks, call->thread);
	size_t offset = track ? offset_of(track, call->start) : 0;
	size_t size = track ? track->log.length - offset : 0;

	call->steps = STEPS_TOO_MANY;
	if ((track && call->start <= track->lost_until) || size > MOST_KEPT_OF_A_CALL ||
	    *bytes + size > MOST_KEPT)
		return;
	call->steps = STEPS_KEPT;
	if (size)
		auxflow_text_append(&call->log, track->log.data + offset, size);
	write_steps(keeper, flow, call->thread,
		    (struct auxflow_time_range){ size ? 0 : call->start, call->end }, &call->log);
	*bytes += call->log.length;
}

bool keeper_fill(struct keeper *keeper, const struct auxflow_flow *flow,
		 struct selection *selection, size_t *bytes)
{
	for (struct timed_call *call = selection->items; call < selection->items + selection->count;
	     call++) {
		if (call->steps == STEPS_NOT_ASKED_FOR)
			fill(keeper, flow, call, bytes);
		if (call->log.failed)
			return false;
	}
	return true;
}

/* An outer call of a recursive function may last for ever, while its callees are still wanted. */
static void drop_older_steps(struct track *track)
{
	size_t dropped = 0;

	while (track->log.length - track->sections[dropped].offset > MOST_KEPT_OF_A_CALL &&
	       dropped + 1 < track->count)
		track->lost_until = track->sections[dropped++].last_time;

	size_t offset = track->sections[dropped].offset;

	track->log.length -= offset;
	memmove(track->log.data, track->log.data + offset, track->log.length);
	track->count -= dropped;
	for (size_t i = 0; i < track->count; i++)
		track->sections[i] =
			(struct section){ track->sections[i + dropped].last_time,
					  track->sections[i + dropped].offset - offset };
}

static void empty_track(void *argument)
{
	struct track *track = argument;

	auxflow_text_free(&track->log);
	free(track->sections);
	track->sections = NULL;
	track->count = track->capacity = 0;
}

static bool extend_track(struct keeper *keeper, const struct auxflow_flow *flow, uint64_t thread,
			 struct track *track)
{
	struct auxflow_time_range times = { track->is_new ? track->since : 0, UINT64_MAX };

	if (!track->open) {
		empty_track(track);
		return true;
	}
	if (track->is_new)
		track->log.length = track->count = 0;
	track->is_new = false;
	if (auxflow_grow(&track->sections, &track->capacity, track->count + 1,
			 sizeof(*track->sections)))
		return false;

	struct section *section = &track->sections[track->count++];

	section->offset = track->log.length;
	section->last_time = write_steps(keeper, flow, thread, times, &track->log);
	/* The call's first steps may bear earlier times than it does, just after a migration. */
	if (section->last_time < track->since)
		section->last_time = track->since;
	if (track->log.length > MOST_KEPT_OF_A_CALL + MOST_KEPT_OF_A_CALL / 2)
		drop_older_steps(track);
	return !track->log.failed;
}

static bool keep_switch(struct keeper *keeper, const struct auxflow_switch *change)
{
	struct auxflow_context context = { .tid = change->tid,
					   .cpu = change->cpu,
					   .machine_pid = change->machine_pid,
					   .vcpu = change->vcpu,
					   .in_guest = change->in_guest };

	if (auxflow_grow(&keeper->switches, &keeper->switch_capacity, keeper->switch_count + 1,
			 sizeof(*keeper->switches)))
		return false;
	keeper->marks_preemptions |= change->preempted;
	keeper->switches[keeper->switch_count++] = (struct kept_switch){
		.time = change->time,
		.thread = thread_key_of_context(&context),
		.cpu = change->cpu,
		.tid = change->tid,
		.comm = change->comm,
		.out = change->out,
		.preempted = change->preempted,
		.in_guest = change->in_guest,
	};
	return true;
}

bool keeper_end_batch(struct keeper *keeper, const struct auxflow_flow *flow)
{
	keeper->batch++;
	for (size_t i = 0; i < flow->notice_count; i++)
		if (flow->notices[i].change && !keep_switch(keeper, flow->notices[i].change))
			return false;
	for (size_t i = 0; i < flow->run_count; i++) {
		uint64_t thread = thread_key_of_context(&flow->runs[i].origin->context);
		struct track *track = auxflow_table_get(&keeper->tracks, thread);

		if (!track || track->batch == keeper->batch)
			continue;
		track->batch = keeper->batch;
		if (!extend_track(keeper, flow, thread, track))
			return false;
	}
	return true;
}

void keeper_free(struct keeper *keeper)
{
	auxflow_table_free(&keeper->tracks, empty_track);
	auxflow_arena_free(&keeper->arena);
	free(keeper->switches);
}
