#include "context.h"

#include <stdio.h>

static void add(struct context *context, struct event event)
{
	context->events++;
	events_add(&context->tracks->events, event);
}

static void add_mark(struct context *context, const struct row *row, struct event event)
{
	event.track = &row->track;
	if (context->trace->timeless || !event.time)
		event.time = row->latest;
	add(context, event);
}

/* A thread that a record names, and that may have no trace. */
static struct auxflow_thread named_thread(int32_t pid, int32_t tid, int32_t cpu,
					  int32_t machine_pid, const char *comm)
{
	return (struct auxflow_thread){ .pid = pid,
					.tid = tid,
					.machine_pid = machine_pid,
					.cpu = tid <= 0 ? cpu : -1,
					.in_guest = machine_pid,
					.comm = comm ? comm : "" };
}

/* The user's filters have been applied to steps, but not to records. */
static bool is_wanted(const struct context *context, const struct auxflow_thread *thread,
		      int32_t cpu, uint64_t time)
{
	struct auxflow_task task = { .pid = thread->pid, .tid = thread->tid, .comm = thread->comm };
	struct auxflow_context place = { .pid = thread->pid,
					 .tid = thread->tid,
					 .cpu = cpu,
					 .machine_pid = thread->machine_pid,
					 .in_guest = thread->in_guest,
					 .task = &task };

	return auxflow_wants_time(context->itrace, time) &&
	       auxflow_wants_context(context->tracks->events.listing.out.session, &place);
}

/* Switches between two ranges of --time are not seen, so no slice may span them. */
static bool in_one_range(const struct auxflow_itrace *itrace, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < itrace->range_count; i++)
		if (itrace->ranges[i].start > start && itrace->ranges[i].start <= end)
			return false;
	return true;
}

static void add_slice(struct context *context, struct event event, uint64_t end)
{
	if (!event.time || end <= event.time || !in_one_range(context->itrace, event.time, end))
		return;
	event.duration = end - event.time;
	add(context, event);
}

static void leave_cpu(struct context *context, struct row *thread, uint64_t time)
{
	if (thread->cpu && thread->track.id.tid > 0)
		add_slice(context,
			  (struct event){ .kind = EVENT_RUNNING,
					  .track = &thread->cpu->track,
					  .time = thread->since,
					  .text = row_comm(thread),
					  .running = &thread->track },
			  time);
	if (thread->cpu && thread->cpu->running == thread)
		thread->cpu->running = NULL;
	thread->cpu = NULL;
	thread->since = thread->replaced = 0;
	thread->is_running = false;
}

/* A thread that exits has no record of its last switch, so it ran for as long as it has trace. */
static void leave_cpu_unseen(struct context *context, struct row *thread)
{
	uint64_t replaced = thread->replaced;

	leave_cpu(context, thread,
		  replaced && replaced < thread->latest ? replaced : thread->latest);
}

static bool switch_in(struct context *context, struct row *thread, struct row *cpu, uint64_t time)
{
	if (thread->is_running && thread->cpu == cpu && !thread->replaced)
		return true;
	if (thread->is_running) {
		leave_cpu_unseen(context, thread);
	} else if (thread->since && thread->first && thread->track.id.tid > 0) {
		const struct row *off = tracks_beside(context->tracks, thread, TRACK_OFF_CPU);

		if (!off)
			return false;
		add_slice(context,
			  (struct event){ .kind = EVENT_OFF_CPU,
					  .track = &off->track,
					  .time = thread->since,
					  .text = thread->was_preempted ? "[preempted]"
									: "[asleep]" },
			  time);
	}
	if (cpu && cpu->running)
		cpu->running->replaced = time;
	if (cpu)
		cpu->running = thread;
	thread->cpu = cpu;
	thread->since = time;
	thread->is_running = true;
	return true;
}

static void switch_out(struct context *context, struct row *thread, struct row *cpu,
		       const struct auxflow_switch *change)
{
	/* It was running when the recording began. */
	if (!thread->since && cpu && !cpu->has_switched) {
		thread->cpu = cpu;
		thread->since = thread->first;
	} else if (thread->since && !thread->is_running) {
		return;
	}
	if (thread->replaced || (thread->cpu && thread->cpu != cpu))
		leave_cpu_unseen(context, thread);
	leave_cpu(context, thread, change->time);
	thread->since = change->time;
	thread->was_preempted = change->preempted;
}

static void mark_switch(struct context *context, const struct row *thread,
			const struct auxflow_switch *change, int32_t cpu)
{
	const char *what = !change->out	       ? "switched in"
			   : change->preempted ? "preempted"
					       : "switched out";

	if (!change->cpu_wide || thread->first)
		add_mark(context, thread,
			 (struct event){ .kind = EVENT_SWITCH,
					 .time = change->time,
					 .text = what,
					 .cpu = cpu });
}

static bool take_switch(struct context *context, const struct auxflow_switch *change)
{
	int32_t number = change->machine_pid ? change->vcpu : change->cpu;
	struct auxflow_thread named =
		named_thread(change->pid, change->tid, number, change->machine_pid, change->comm);
	struct row *thread, *cpu = NULL;

	if (!is_wanted(context, &named, change->cpu, change->time))
		return true;
	if (number >= 0 &&
	    !(cpu = tracks_of_cpu(context->tracks, change->machine_pid, number, TRACK_CPU)))
		return false;
	/* After its exit a thread has no id in a CPU's records. */
	if (change->tid < 0) {
		if (cpu && cpu->running)
			leave_cpu(context, cpu->running, change->time);
		return true;
	}
	if (!(thread = tracks_of_thread(context->tracks, &named)))
		return false;
	if (change->comm && !thread->live)
		tracks_rename(context->tracks, thread, change->comm);
	mark_switch(context, thread, change, number);
	if (change->out)
		switch_out(context, thread, cpu, change);
	else if (!switch_in(context, thread, cpu, change->time))
		return false;
	if (cpu)
		cpu->has_switched = true;
	return true;
}

/* There are few different messages, and events need one that lasts. */
static const char *kept_message(struct context *context, const struct auxflow_trace_error *error)
{
	char message[128];
	int length = snprintf(message, sizeof(message), "error: %.*s", (int)sizeof(error->message),
			      error->message);
	char *kept = auxflow_table_entry(&context->messages,
					 auxflow_hash_bytes(0, message, (size_t)length),
					 &context->tracks->events.listing.arena, sizeof(message));

	if (kept && !*kept)
		memcpy(kept, message, (size_t)length);
	return kept;
}

static bool take_error(struct context *context, const struct auxflow_trace_error *error)
{
	struct auxflow_thread named =
		named_thread(error->pid, error->tid, error->machine_pid ? error->vcpu : error->cpu,
			     error->machine_pid, NULL);
	struct track_id id = track_id_of(&named);
	const struct row *thread = tracks_find(context->tracks, &id);
	const char *message = kept_message(context, error);

	if (thread)
		named.comm = row_comm(thread);
	if (!is_wanted(context, &named, error->cpu, error->time))
		return true;
	if (!message || !(thread = tracks_of_thread(context->tracks, &named)))
		return false;
	add_mark(context, thread,
		 (struct event){ .kind = EVENT_MARK, .time = error->time, .text = message });
	return true;
}

static struct row *frequency_track(struct context *context, const struct auxflow_move *move)
{
	int32_t cpu = auxflow_move_detail(move)->cpu;

	if (context->trace->per_cpu && cpu >= 0)
		return tracks_of_cpu(context->tracks, 0, cpu, TRACK_FREQUENCY);

	struct row *thread = tracks_of_thread(context->tracks, move->thread);

	return thread ? tracks_beside(context->tracks, thread, TRACK_FREQUENCY) : NULL;
}

static bool add_frequency(struct context *context, const struct auxflow_move *move,
			  uint32_t payload)
{
	uint64_t megahertz = (uint64_t)(payload & 0xff) * context->trace->khz_per_ratio / 1000;

	/* Without the bus clock, a ratio says nothing. */
	if (!megahertz || !move->time)
		return true;

	struct row *row = frequency_track(context, move);

	if (row && row->frequency != megahertz) {
		row->frequency = megahertz;
		add(context, (struct event){ .kind = EVENT_FREQUENCY,
					     .track = &row->track,
					     .time = move->time,
					     .text = row->comm,
					     .value = megahertz });
	}
	return row;
}

static bool add_ptwrite(struct context *context, const struct auxflow_move *move, uint64_t value)
{
	const struct row *thread = tracks_of_thread(context->tracks, move->thread);

	if (thread)
		add(context, (struct event){ .kind = EVENT_PTWRITE,
					     .track = &thread->track,
					     .time = move->time,
					     .value = value });
	return thread;
}

static bool take_step(struct context *context, const struct auxflow_move *move)
{
	const struct auxflow_run *run = auxflow_move_detail(move)->run;
	uint32_t kinds = run->steps[auxflow_move_detail(move)->index].kinds;

	if (kinds & AUXFLOW_STEP_PTWRITE && !add_ptwrite(context, move, run->detail->ptwrite))
		return false;
	return !(kinds & AUXFLOW_STEP_FREQUENCY) ||
	       add_frequency(context, move, run->detail->frequency);
}

bool context_take(struct context *context, const struct auxflow_move *move)
{
	if (move->kind == AUXFLOW_MOVE_SWITCH)
		return take_switch(context, auxflow_move_detail(move)->change);
	if (move->kind == AUXFLOW_MOVE_ERROR)
		return take_error(context, auxflow_move_detail(move)->error);
	return take_step(context, move);
}

void context_finish(struct context *context)
{
	for (struct row *row = context->tracks->first; row; row = row->next)
		if (row->is_running)
			leave_cpu_unseen(context, row);
}

void context_free(struct context *context)
{
	auxflow_table_free(&context->messages, NULL);
}
