#include "paths.h"

#include <stdlib.h>

/* At its largest the table is drained instead of growing. */
#define FEWEST_SLOTS (1U << 12)
#define SPARSE_SLOTS (1U << 16)
#define MOST_SLOTS (1U << 21)

#define SLOTS_AHEAD ((ptrdiff_t)12)
#define STEPS_AHEAD 64

/* The address spaces that give a meaning to the addresses of a run. */
struct spaces {
	uint64_t key[3];
	uint32_t number;		/* from 1 */
	struct auxflow_context context; /* the first that had these spaces */
};

/* A path that ends at an edge with a site has the same key in all processes. */
struct path_key {
	uint64_t length; /* in bytes, from its start to the edge */
	uint64_t edge;	 /* the site, or else the id; 0 in a free slot */
	uint32_t spaces; /* 0 with a site */
};

struct slot {
	uint64_t length, edge;
	uint64_t count;
	uint32_t spaces, first_run;
};

/* Where a path was first seen. The edge is a copy, since edges do not outlive their batch. */
struct first_run {
	const struct auxflow_context *context;
	struct auxflow_edge edge;
};

struct queue {
	uint64_t start; /* where the last branch went; 0 if unknown */
	uint64_t trace_nr;
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
	int32_t cpu;
	bool known, has_sites;
	const struct spaces *spaces; /* NULL if the filters hide this thread */
};

int paths_init(struct paths *paths, const struct auxflow_setup *setup, struct binaries *binaries)
{
	paths->session = setup->session;
	paths->itrace = setup->itrace;
	paths->binaries = binaries;
	paths->slot_count = FEWEST_SLOTS;
	paths->slots = auxflow_alloc_written(FEWEST_SLOTS, sizeof(*paths->slots));
	paths->queues = calloc(AUXFLOW_MAX_QUEUES, sizeof(*paths->queues));
	return paths->slots && paths->queues ? 0 : -1;
}

void paths_free(struct paths *paths)
{
	free(paths->slots);
	free(paths->first_runs);
	free(paths->queues);
	auxflow_table_free(&paths->spaces, NULL);
	auxflow_arena_free(&paths->arena);
}

static inline struct path_key key_of(const struct queue *queue, uint64_t start,
				     const struct auxflow_edge *edge)
{
	if (__builtin_expect(edge->has_site && queue->has_sites, true))
		return (struct path_key){ edge->from - start, (uint32_t)edge->id, 0 };
	return (struct path_key){ edge->from - start, edge->id, queue->spaces->number };
}

static inline struct path_key key_in(const struct slot *slot)
{
	return (struct path_key){ slot->length, slot->edge, slot->spaces };
}

static inline size_t home_of(size_t count, struct path_key key)
{
	uint64_t mixed = key.length + (key.edge << 12) + ((uint64_t)key.spaces << 36);

	return mixed * 0x9e3779b97f4a7c15 >> 40 & (count - 1);
}

static inline bool holds(const struct slot *slot, struct path_key key)
{
	return slot->edge == key.edge && slot->length == key.length && slot->spaces == key.spaces;
}

/* The path's slot, or the free one where it belongs. */
static struct slot *find_slot(struct slot *slots, size_t count, struct path_key key)
{
	size_t index = home_of(count, key);

	while (slots[index].edge && !holds(&slots[index], key))
		index = (index + 1) & (count - 1);
	return &slots[index];
}

/*
 * Swaps the path into the slot that is tried first, since code that ran earlier may have taken it.
 * Returns false for a new path.
 */
static bool move_home(struct slot *slots, size_t count, struct path_key key)
{
	struct slot *slot = find_slot(slots, count, key);
	struct slot *home = &slots[home_of(count, key)], displaced = *home;

	if (!slot->edge)
		return false;
	*home = *slot;
	*slot = displaced;
	return true;
}

static int grow(struct paths *paths)
{
	size_t count = 2 * paths->slot_count;
	struct slot *old = paths->slots, *slots = auxflow_alloc_written(count, sizeof(*slots));

	if (!slots)
		return -1;
	for (size_t i = 0; i < paths->slot_count; i++)
		if (old[i].edge)
			*find_slot(slots, count, key_in(&old[i])) = old[i];
	free(old);
	paths->slots = slots;
	paths->slot_count = count;
	return 0;
}

static int hand_over(const struct paths *paths, const struct auxflow_context *context,
		     uint64_t start, const struct auxflow_edge *edge, uint64_t count)
{
	if (!edge->from || !auxflow_wants_edge(paths->session, context, edge))
		return 0;
	return binaries_add(paths->binaries, context, start, edge, count);
}

int paths_drain(struct paths *paths)
{
	for (size_t i = 0; i < paths->slot_count; i++) {
		struct slot *slot = &paths->slots[i];

		if (!slot->edge)
			continue;

		const struct first_run *first = &paths->first_runs[slot->first_run];

		if (hand_over(paths, first->context, first->edge.from - slot->length, &first->edge,
			      slot->count))
			return -1;
		slot->edge = 0;
	}
	paths->first_run_count = 0;
	return 0;
}

/* Each collision is a mispredicted branch, so the table stays sparse while that is cheap. */
static bool is_crowded(const struct paths *paths)
{
	size_t share = paths->slot_count < SPARSE_SLOTS ? 8 : 2;

	return paths->first_run_count >= paths->slot_count / share;
}

static int count_first(struct paths *paths, const struct queue *queue,
		       const struct auxflow_edge *edge)
{
	const struct auxflow_context *context = &queue->spaces->context;
	struct path_key key = key_of(queue, queue->start, edge);

	if (!edge->id)
		return hand_over(paths, context, queue->start, edge, 1);
	if (is_crowded(paths) &&
	    (paths->slot_count < MOST_SLOTS ? grow(paths) : paths_drain(paths)))
		return -1;
	if (auxflow_grow(&paths->first_runs, &paths->first_run_capacity, paths->first_run_count + 1,
			 sizeof(*paths->first_runs)))
		return -1;
	*find_slot(paths->slots, paths->slot_count, key) =
		(struct slot){ key.length, key.edge, 1, key.spaces,
			       (uint32_t)paths->first_run_count };
	paths->first_runs[paths->first_run_count++] = (struct first_run){ context, *edge };
	return 0;
}

static uint64_t space_id(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

static const struct spaces *spaces_of(struct paths *paths, const struct auxflow_context *context)
{
	struct spaces wanted = {
		.key = { space_id(context->task ? context->task->space : NULL),
			 space_id(context->kernel), context->in_guest },
		.number = (uint32_t)paths->spaces.count + 1,
		.context = *context,
	};
	uint64_t hash = auxflow_hash_bytes(0, wanted.key, sizeof(wanted.key));
	struct spaces *spaces;

	for (; (spaces = auxflow_table_get(&paths->spaces, hash)); hash++)
		if (!memcmp(spaces->key, wanted.key, sizeof(wanted.key)))
			return spaces;
	spaces = auxflow_arena_copy(&paths->arena, &wanted, sizeof(wanted));
	return spaces && !auxflow_table_put(&paths->spaces, hash, spaces) ? spaces : NULL;
}

static int follow_origin(struct paths *paths, struct queue *queue,
			 const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	if (queue->trace_nr != origin->trace_nr)
		queue->start = 0;
	queue->trace_nr = origin->trace_nr;
	queue->has_sites = context->has_sites;
	if (queue->known && queue->task == context->task && queue->kernel == context->kernel &&
	    queue->cpu == context->cpu)
		return 0;
	queue->known = true;
	queue->task = context->task;
	queue->kernel = context->kernel;
	queue->cpu = context->cpu;
	queue->spaces = NULL;
	if (!auxflow_wants_context(paths->session, context))
		return 0;
	queue->spaces = spaces_of(paths, context);
	return queue->spaces ? 0 : -1;
}

static inline bool is_branch(const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_BRANCH;
}

/* Counts steps for as long as they are branches that end a known path. Returns the next. */
static const struct auxflow_step *count_known(const struct paths *paths, struct queue *queue,
					      const struct auxflow_step *step,
					      const struct auxflow_step *end)
{
	struct slot *slots = paths->slots;
	size_t slot_count = paths->slot_count;
	const struct queue own = *queue;
	uint64_t start = queue->start;

	for (; step < end && is_branch(step); step++) {
		struct path_key key = key_of(&own, start, step->edge);
		struct slot *slot = &slots[home_of(slot_count, key)];

		/* A large program's edges and slots are seldom in the processor's cache. */
		if (end - step > 2 * SLOTS_AHEAD) {
			__builtin_prefetch(step + STEPS_AHEAD);
			__builtin_prefetch(step[2 * SLOTS_AHEAD].edge);
			__builtin_prefetch(&slots[home_of(
				slot_count, key_of(&own, step[SLOTS_AHEAD - 1].edge->to,
						   step[SLOTS_AHEAD].edge))]);
		}
		if (!holds(slot, key) && !move_home(slots, slot_count, key))
			break;
		slot->count++;
		start = step->edge->to;
	}
	queue->start = start;
	return step;
}

int paths_count(struct paths *paths, const struct auxflow_run *run)
{
	struct queue *queue = &paths->queues[run->origin->queue];
	const struct auxflow_step *step = run->steps, *end = step + run->count;
	bool checks_times = paths->itrace->range_count;

	if (follow_origin(paths, queue, run->origin))
		return -1;
	while (step < end) {
		const struct auxflow_step *first = step;
		bool wanted = queue->spaces && auxflow_wants_time(paths->itrace, step->time);

		if (wanted)
			step = count_known(paths, queue, step, checks_times ? step + 1 : end);
		if (step > first)
			continue;
		if (wanted && is_branch(step) && count_first(paths, queue, step->edge))
			return -1;
		if (is_branch(step))
			queue->start = step->edge->to;
		step++;
	}
	return 0;
}
