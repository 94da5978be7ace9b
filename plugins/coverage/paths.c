#include "paths.h"

#include <stdlib.h>

/* At its largest the table is drained instead of growing. */
#define FEWEST_SLOTS (1U << 12)
#define SPARSE_SLOTS (1U << 16)
#define MOST_SLOTS (1U << 21)

#define SLOTS_AHEAD 12
#define STEPS_AHEAD 64

/* Edge ids lie below this, and the numbers of scenes are this far apart. */
#define SCENE_SHIFT 40

/* What gives addresses their meaning. */
struct scene {
	uint64_t key[3];
	uint64_t number;
	struct auxflow_context context; /* the first that had these spaces */
};

struct slot {
	uint64_t start;
	uint64_t tag; /* the scene's number plus the edge's id; 0 if the slot is free */
	uint64_t count;
	size_t sighting;
};

/* Edges do not outlive their batch. */
struct sighting {
	const struct scene *scene;
	struct auxflow_edge edge;
};

struct queue {
	uint64_t start; /* where the last branch went; 0 if unknown */
	uint64_t trace_number;
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
	int32_t cpu;
	bool known;
	const struct scene *scene; /* NULL if the filters hide this thread */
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
	free(paths->sightings);
	free(paths->queues);
	auxflow_table_free(&paths->scenes, NULL);
	auxflow_arena_free(&paths->arena);
}

static inline size_t home_of(size_t count, uint64_t start, uint64_t tag)
{
	return (start + (tag << 16)) * 0x9e3779b97f4a7c15 >> 40 & (count - 1);
}

static inline bool holds(const struct slot *slot, uint64_t start, uint64_t tag)
{
	return slot->tag == tag && slot->start == start;
}

/* The path's slot, or the free one where it belongs. */
static struct slot *find_slot(struct slot *slots, size_t count, uint64_t start, uint64_t tag)
{
	size_t index = home_of(count, start, tag);

	while (slots[index].tag && !holds(&slots[index], start, tag))
		index = (index + 1) & (count - 1);
	return &slots[index];
}

/* A program's start takes the best slots before its hot code has run. False for a new path. */
static bool move_home(struct slot *slots, size_t count, uint64_t start, uint64_t tag)
{
	struct slot *slot = find_slot(slots, count, start, tag);
	struct slot *home = &slots[home_of(count, start, tag)], displaced = *home;

	if (!slot->tag)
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
		if (old[i].tag)
			*find_slot(slots, count, old[i].start, old[i].tag) = old[i];
	free(old);
	paths->slots = slots;
	paths->slot_count = count;
	return 0;
}

static int hand_over(const struct paths *paths, const struct scene *scene, uint64_t start,
		     const struct auxflow_edge *edge, uint64_t count)
{
	if (!edge->from || !auxflow_wants_edge(paths->session, &scene->context, edge))
		return 0;
	return binaries_add(paths->binaries, &scene->context, start, edge, count);
}

int paths_drain(struct paths *paths)
{
	for (size_t i = 0; i < paths->slot_count; i++) {
		struct slot *slot = &paths->slots[i];

		if (!slot->tag)
			continue;

		const struct sighting *sighting = &paths->sightings[slot->sighting];

		if (hand_over(paths, sighting->scene, slot->start, &sighting->edge, slot->count))
			return -1;
		slot->tag = 0;
	}
	paths->sighting_count = 0;
	return 0;
}

/* Each collision is a mispredicted branch, so the table stays sparse while that is cheap. */
static bool is_crowded(const struct paths *paths)
{
	size_t share = paths->slot_count < SPARSE_SLOTS ? 8 : 2;

	return paths->sighting_count >= paths->slot_count / share;
}

static int count_first(struct paths *paths, const struct scene *scene, uint64_t start,
		       const struct auxflow_edge *edge)
{
	uint64_t tag = scene->number + edge->id;

	if (!edge->id)
		return hand_over(paths, scene, start, edge, 1);
	if (is_crowded(paths) &&
	    (paths->slot_count < MOST_SLOTS ? grow(paths) : paths_drain(paths)))
		return -1;
	if (auxflow_grow(&paths->sightings, &paths->sighting_capacity, paths->sighting_count + 1,
			 sizeof(*paths->sightings)))
		return -1;
	*find_slot(paths->slots, paths->slot_count, start, tag) =
		(struct slot){ start, tag, 1, paths->sighting_count };
	paths->sightings[paths->sighting_count++] = (struct sighting){ scene, *edge };
	return 0;
}

static uint64_t space_id(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

static const struct scene *scene_of(struct paths *paths, const struct auxflow_context *context)
{
	struct scene wanted = {
		.key = { space_id(context->task ? context->task->space : NULL),
			 space_id(context->kernel), context->in_guest },
		.number = (paths->scenes.count + 1) << SCENE_SHIFT,
		.context = *context,
	};
	uint64_t hash = auxflow_hash_bytes(0, wanted.key, sizeof(wanted.key));
	struct scene *scene;

	for (; (scene = auxflow_table_get(&paths->scenes, hash)); hash++)
		if (!memcmp(scene->key, wanted.key, sizeof(wanted.key)))
			return scene;
	scene = auxflow_arena_copy(&paths->arena, &wanted, sizeof(wanted));
	return scene && !auxflow_table_put(&paths->scenes, hash, scene) ? scene : NULL;
}

static int follow_origin(struct paths *paths, struct queue *queue,
			 const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	if (queue->trace_number != origin->trace_nr)
		queue->start = 0;
	queue->trace_number = origin->trace_nr;
	if (queue->known && queue->task == context->task && queue->kernel == context->kernel &&
	    queue->cpu == context->cpu)
		return 0;
	queue->known = true;
	queue->task = context->task;
	queue->kernel = context->kernel;
	queue->cpu = context->cpu;
	queue->scene = NULL;
	if (!auxflow_wants_context(paths->session, context))
		return 0;
	queue->scene = scene_of(paths, context);
	return queue->scene ? 0 : -1;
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
	uint64_t start = queue->start, scene = queue->scene->number;

	for (; step < end && is_branch(step); step++) {
		uint64_t tag = scene + step->edge->id;
		struct slot *slot = &slots[home_of(slot_count, start, tag)];

		/* A large program's slots are seldom in the processor's cache. */
		if (end - step > SLOTS_AHEAD) {
			__builtin_prefetch(step + STEPS_AHEAD);
			__builtin_prefetch(
				&slots[home_of(slot_count, step[SLOTS_AHEAD - 1].edge->to,
					       scene + step[SLOTS_AHEAD].edge->id)]);
		}
		if (!holds(slot, start, tag) && !move_home(slots, slot_count, start, tag))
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
		bool wanted = queue->scene && auxflow_wants_time(paths->itrace, step->time);

		if (wanted)
			step = count_known(paths, queue, step, checks_times ? step + 1 : end);
		if (step > first)
			continue;
		if (wanted && is_branch(step) &&
		    count_first(paths, queue->scene, queue->start, step->edge))
			return -1;
		if (is_branch(step))
			queue->start = step->edge->to;
		step++;
	}
	return 0;
}
