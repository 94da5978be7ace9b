#include "counts/counter.h"

#include <stdlib.h>

/* At its largest the table is drained instead of growing. */
#define FEWEST_SLOTS (1U << 12)
#define SPARSE_SLOTS (1U << 16)
#define SLOT_BITS 20
#define MOST_SLOTS (1U << SLOT_BITS)
/* It is also drained before a count can overflow. */
#define MOST_STEPS (UINT64_C(1) << (63 - SLOT_BITS))
#define RECENT_RANGES (1U << 13)

#define STEPS_AHEAD 64

struct slot {
	uint64_t key;	/* 0 in a free slot */
	uint64_t value; /* the count, above the index of its details */
};

/* Kept apart, since counting alone does not touch it. */
struct slot_details {
	struct auxflow_cost cost;
	struct destination destination;
};

struct recent_range {
	struct recent_key {
		uint64_t edge, start;
		const struct auxflow_space *user, *kernel;
	} key;
	struct destination destination;
};

static size_t time_range_of(const struct auxflow_itrace *itrace, uint64_t time)
{
	for (size_t i = 0; i < itrace->range_count; i++)
		if (time >= itrace->ranges[i].start &&
		    (time <= itrace->ranges[i].end || !itrace->ranges[i].end))
			return i + 1;
	return !itrace->range_count || !time;
}

struct position position_after(const struct auxflow_itrace *itrace,
			       const struct auxflow_origin *origin, const struct auxflow_step *step)
{
	return (struct position){ step->edge->to, step->kinds ? step->time : 0, origin->trace_nr,
				  time_range_of(itrace, step->time) };
}

/* The site and the range's length in bytes. No slot has the key of a range of 4 GiB or more. */
static inline uint64_t key_of(uint64_t start, const struct auxflow_edge *edge)
{
	uint64_t length = edge->from - start;

	return edge->id << 32 | (length < UINT32_MAX ? length : UINT32_MAX);
}

static inline size_t home_of(size_t count, uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> 44 & (count - 1);
}

/* Returns the index of the key's slot, or of the free one where it belongs. */
static size_t find_slot(const struct slot *slots, size_t count, uint64_t key)
{
	size_t index = home_of(count, key);

	while (slots[index].key && slots[index].key != key)
		index = (index + 1) & (count - 1);
	return index;
}

/*
 * Swaps the range into the slot that is tried first, since code that ran earlier may have taken it.
 * Returns false for a new range.
 */
static bool move_home(struct counter *counter, uint64_t key)
{
	size_t index = find_slot(counter->slots, counter->slot_count, key);
	size_t home = home_of(counter->slot_count, key);

	if (!counter->slots[index].key)
		return false;

	struct slot slot = counter->slots[home];

	counter->slots[home] = counter->slots[index];
	counter->slots[index] = slot;
	return true;
}

static int grow(struct counter *counter)
{
	size_t count = counter->slot_count ? 2 * counter->slot_count : FEWEST_SLOTS;
	struct slot *old = counter->slots, *slots = auxflow_alloc_written(count, sizeof(*slots));

	if (!slots)
		return -1;
	for (size_t i = 0; i < counter->slot_count; i++)
		if (old[i].key)
			slots[find_slot(slots, count, old[i].key)] = old[i];
	free(old);
	counter->slots = slots;
	counter->slot_count = count;
	return 0;
}

static inline struct slot_details *details_of(const struct counter *counter,
					      const struct slot *slot)
{
	return &counter->details[slot->value % MOST_SLOTS];
}

void counter_drain(struct counter *counter)
{
	for (size_t i = 0; i < counter->slot_count; i++) {
		struct slot *slot = &counter->slots[i];

		if (slot->key)
			sums_add(&counter->sums, &details_of(counter, slot)->destination,
				 slot->value >> SLOT_BITS, &details_of(counter, slot)->cost);
		slot->key = 0;
	}
	counter->was_drained |= counter->used_slots > 0;
	counter->used_slots = counter->steps = 0;
}

/* Each collision is a mispredicted branch, so the table stays sparse while that is cheap. */
static int make_room(struct counter *counter)
{
	size_t share = counter->slot_count <= SPARSE_SLOTS ? 8 : 2;

	if (counter->used_slots < counter->slot_count / share)
		return 0;
	if (counter->slot_count < MOST_SLOTS)
		return grow(counter);
	counter_drain(counter);
	return 0;
}

/* These two return NULL if out of memory. */
static const struct destination *find_with_site(struct counter *counter,
						const struct auxflow_context *context,
						uint64_t start, const struct auxflow_edge *edge)
{
	if (make_room(counter))
		return NULL;

	uint64_t key = key_of(start, edge);
	struct slot *slot = &counter->slots[find_slot(counter->slots, counter->slot_count, key)];

	if (slot->key)
		return &details_of(counter, slot)->destination;
	if (auxflow_grow(&counter->details, &counter->details_capacity, counter->used_slots + 1,
			 sizeof(*counter->details)))
		return NULL;

	struct slot_details *details = &counter->details[counter->used_slots];

	details->cost = (struct auxflow_cost){ 0 };
	if (sums_find(&counter->sums, counter->session, context, start, edge, !counter->was_drained,
		      &details->destination))
		return NULL;
	*slot = (struct slot){ key, counter->used_slots++ };
	return &details->destination;
}

static const struct destination *find_without_site(struct counter *counter,
						   const struct auxflow_context *context,
						   uint64_t start, const struct auxflow_edge *edge)
{
	struct recent_key key = { edge->id, start, context->task ? context->task->space : NULL,
				  context->kernel };

	if (!counter->without_site &&
	    !(counter->without_site = calloc(RECENT_RANGES, sizeof(*counter->without_site))))
		return NULL;

	struct recent_range *recent =
		&counter->without_site[auxflow_hash(start, edge->id) % RECENT_RANGES];

	if (edge->id && !memcmp(&recent->key, &key, sizeof(key)))
		return &recent->destination;
	recent->key = key;
	return sums_find(&counter->sums, counter->session, context, start, edge, false,
			 &recent->destination)
		       ? NULL
		       : &recent->destination;
}

static inline uint64_t time_between(uint64_t earlier, uint64_t later)
{
	return later > earlier ? later - earlier : 0;
}

static int add_any_step(struct counter *counter, const struct auxflow_origin *origin,
			const struct auxflow_step *step, struct position *position)
{
	const struct auxflow_context *context = &origin->context;
	const struct auxflow_edge *edge = step->edge;
	struct position before = *position, after = position_after(counter->itrace, origin, step);
	struct auxflow_cost cost = { step->instructions, step->cycles, 0 };

	if (step_ends_range(step))
		*position = after;
	if (!after.time_range)
		return 0;
	if (before.trace_nr != after.trace_nr || before.time_range != after.time_range)
		before = (struct position){ 0 };
	/* The first step in a range of --time also counts what was hidden before it. */
	if (counter->itrace->range_count && !before.time_range && step_ends_range(step))
		cost = (struct auxflow_cost){ .instructions = cost.instructions && edge->length };
	if (before.time && step_ends_range(step) && (edge->from || !edge->to)) {
		cost.time = time_between(before.time, step->time);
		counter->traced_time += step->time - before.time;
	}
	if (!edge->from || !(step->kinds & AUXFLOW_STEP_BRANCH)) {
		if (auxflow_wants_edge(counter->session, context, edge))
			cost_add(&counter->sums.cost, &cost);
		return 0;
	}

	const struct destination *destination =
		auxflow_edge_site(context, edge) && edge->from - before.start < UINT32_MAX
			? find_with_site(counter, context, before.start, edge)
			: find_without_site(counter, context, before.start, edge);

	if (destination)
		sums_add(&counter->sums, destination, 1, &cost);
	return destination ? 0 : -1;
}

/* Counts steps for as long as they are branches that end a known range, and returns the next. */
static inline __attribute__((always_inline)) const struct auxflow_step *
add_known_steps(struct counter *counter, const struct auxflow_step *first,
		const struct auxflow_step *end, struct position *position, bool has_costs)
{
	struct slot *slots = counter->slots;
	size_t slot_count = counter->slot_count;
	uint64_t start = position->start, time = position->time;
	const struct auxflow_step *step = first;

	for (; step < end && step->kinds & AUXFLOW_STEP_BRANCH && step->edge->has_site; step++) {
		uint64_t key = key_of(start, step->edge);
		struct slot *slot = &slots[home_of(slot_count, key)];

		__builtin_prefetch(step + STEPS_AHEAD);
		if (__builtin_expect(slot->key != key, 0) && !move_home(counter, key))
			break;
		slot->value += MOST_SLOTS;
		start = step->edge->to;
		if (!has_costs)
			continue;
		cost_add(&details_of(counter, slot)->cost,
			 &(struct auxflow_cost){ step->instructions, step->cycles,
						 time_between(time, step->time) });
		time = step->time;
	}
	if (step > first) {
		counter->traced_time += step[-1].time - position->time;
		position->start = start;
		position->time = step[-1].time;
	}
	return step;
}

/* Returns the end of the steps from @step on that lie in the same range of --time as @position. */
static const struct auxflow_step *end_of_time_range(const struct auxflow_itrace *itrace,
						    const struct position *position,
						    const struct auxflow_step *step,
						    const struct auxflow_step *end)
{
	const struct auxflow_step *limit = end - step > STEPS_AHEAD ? step + STEPS_AHEAD : end;

	while (step < limit && time_range_of(itrace, step->time) == position->time_range)
		step++;
	return step;
}

static const struct auxflow_step *add_plain_steps(struct counter *counter,
						  const struct auxflow_origin *origin,
						  const struct auxflow_step *step,
						  const struct auxflow_step *end,
						  struct position *position)
{
	if (!counter->slot_count || !origin->context.has_sites || !position->start ||
	    !position->time_range || position->trace_nr != origin->trace_nr ||
	    (!position->time && step->time))
		return step;
	if (counter->itrace->range_count)
		end = end_of_time_range(counter->itrace, position, step, end);
	return counter->has_costs ? add_known_steps(counter, step, end, position, true)
				  : add_known_steps(counter, step, end, position, false);
}

void position_pass(const struct auxflow_itrace *itrace, const struct auxflow_run *run,
		   struct position *position)
{
	const struct auxflow_step *end = run->steps + run->count;

	while (end > run->steps && !step_ends_range(end - 1))
		end--;
	if (end > run->steps)
		*position = position_after(itrace, run->origin, end - 1);
}

int counter_add(struct counter *counter, const struct auxflow_run *run, struct position *position)
{
	const struct auxflow_step *step = run->steps, *end = step + run->count;

	if (!auxflow_wants_context(counter->session, &run->origin->context)) {
		position_pass(counter->itrace, run, position);
		return 0;
	}
	if ((counter->steps += run->count) > MOST_STEPS)
		counter_drain(counter);
	while (step < end) {
		step = add_plain_steps(counter, run->origin, step, end, position);
		if (!step || (step < end && add_any_step(counter, run->origin, step++, position)))
			return -1;
	}
	return 0;
}

void counter_free(struct counter *counter)
{
	free(counter->slots);
	free(counter->details);
	free(counter->without_site);
	sums_free(&counter->sums);
}
