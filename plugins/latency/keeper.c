#include "keeper.h"

#include <stdlib.h>

/* A thread's steps from earlier batches, since it entered the chosen function. */
struct track {
	uint32_t open; /* the calls that it is in */
	bool is_new;   /* the outermost began in this batch, so the sections are those of an earlier
			  one */
	uint64_t since, batch;
	uint64_t lost_until; /* the time up to which steps were dropped to save memory */
	struct section_list sections;
};

bool keeper_take(struct keeper *keeper, const struct auxflow_move *move)
{
	if (keeper->latest_thread != move->thread->number)
		keeper->latest = auxflow_table_entry(&keeper->tracks, thread_key(move->thread),
						     &keeper->arena, sizeof(struct track));

	struct track *track = keeper->latest;

	if (!track)
		return false;
	keeper->latest_thread = move->thread->number;
	if (move->kind == AUXFLOW_MOVE_LEAVE) {
		track->open -= track->open > 0;
	} else if (!track->open++) {
		track->since = move->time;
		track->is_new = true;
	}
	return true;
}

static bool fill(struct keeper *keeper, const struct auxflow_flow *flow, struct timed_call *call)
{
	const struct track *track = auxflow_table_get(&keeper->tracks, call->thread);
	size_t count = track ? track->sections.count : 0, first = count;

	while (first && track->sections.items[first - 1]->last_time >= call->start)
		first--;
	for (size_t i = first - (first > 0); i < count; i++)
		if (!section_list_add(&call->sections, track->sections.items[i]))
			return false;
	if ((track && call->start <= track->lost_until) ||
	    call->sections.steps > MOST_KEPT_OF_A_CALL) {
		call->steps = STEPS_TOO_MANY;
		section_list_free(&call->sections);
		return true;
	}
	call->steps = STEPS_KEPT;
	return section_list_order(
		&call->sections, &keeper->sections, flow, call->thread,
		(struct auxflow_time_range){ first < count ? 0 : call->start, call->end });
}

bool keeper_fill(struct keeper *keeper, const struct auxflow_flow *flow,
		 struct selection *selection)
{
	for (size_t i = 0; i < selection->count; i++)
		if (selection->items[i].steps == STEPS_NOT_ASKED_FOR &&
		    !fill(keeper, flow, &selection->items[i]))
			return false;
	return true;
}

/* An outer call of a recursive function may last for ever, while its callees are still wanted. */
static void drop_older_steps(const struct keeper *keeper, struct track *track)
{
	while (track->sections.count > 1 && (track->sections.steps > MOST_KEPT_OF_A_CALL ||
					     keeper->sections.steps > MOST_KEPT)) {
		track->lost_until = track->sections.items[0]->last_time;
		section_list_drop_first(&track->sections, 1);
	}
}

static void empty_track(void *track)
{
	section_list_free(&((struct track *)track)->sections);
}

static bool extend_track(struct keeper *keeper, const struct auxflow_flow *flow, uint64_t thread,
			 struct track *track)
{
	struct auxflow_time_range times = { track->is_new ? track->since : 0, UINT64_MAX };

	/* Outside a call it keeps only the last step, since the next call may begin after that. */
	if (!track->open)
		times.start = UINT64_MAX;
	if ((!track->open || track->is_new) && track->sections.count)
		section_list_drop_first(&track->sections,
					track->sections.count - (track->open > 0));
	track->is_new = false;
	if (!section_list_order(&track->sections, &keeper->sections, flow, thread, times))
		return false;

	struct section *section = track->sections.items[track->sections.count - 1];

	/* The call's first steps may bear earlier times than it does, just after a migration. */
	if (track->open && section->last_time < track->since)
		section->last_time = track->since;
	drop_older_steps(keeper, track);
	return true;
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
		struct track *track = auxflow_table_entry(&keeper->tracks, thread, &keeper->arena,
							  sizeof(*track));

		if (!track)
			return false;
		if (track->batch == keeper->batch)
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
	sections_free(&keeper->sections);
	auxflow_arena_free(&keeper->arena);
	free(keeper->switches);
}
