#include "stretches.h"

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

struct lane {
	uint64_t start; /* where the last branch went; 0 if unknown */
	uint64_t origin_stretch;
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
	int32_t cpu;
	bool known;
	const struct scene *scene; /* NULL if the filters hide this thread */
};

int stretches_init(struct stretches *stretches, const struct auxflow_setup *setup,
		   struct binaries *binaries)
{
	stretches->session = setup->session;
	stretches->itrace = setup->itrace;
	stretches->binaries = binaries;
	stretches->slot_count = FEWEST_SLOTS;
	stretches->slots = auxflow_alloc_written(FEWEST_SLOTS, sizeof(*stretches->slots));
	stretches->lanes = calloc(AUXFLOW_MAX_QUEUES, sizeof(*stretches->lanes));
	return stretches->slots && stretches->lanes ? 0 : -1;
}

void stretches_free(struct stretches *stretches)
{
	free(stretches->slots);
	free(stretches->sightings);
	free(stretches->lanes);
	auxflow_table_free(&stretches->scenes, NULL);
	auxflow_arena_free(&stretches->arena);
}

static inline size_t home_of(size_t count, uint64_t start, uint64_t tag)
{
	return (start + (tag << 16)) * 0x9e3779b97f4a7c15 >> 40 & (count - 1);
}

static inline bool holds(const struct slot *slot, uint64_t start, uint64_t tag)
{
	return slot->tag == tag && slot->start == start;
}

/* The stretch's slot, or the free one where it belongs. */
static struct slot *find_slot(struct slot *slots, size_t count, uint64_t start, uint64_t tag)
{
	size_t index = home_of(count, start, tag);

	while (slots[index].tag && !holds(&slots[index], start, tag))
		index = (index + 1) & (count - 1);
	return &slots[index];
}

/* A program's start takes the best slots before its hot code has run. False for a new stretch. */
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

static int grow(struct stretches *stretches)
{
	size_t count = 2 * stretches->slot_count;
	struct slot *old = stretches->slots, *slots = auxflow_alloc_written(count, sizeof(*slots));

	if (!slots)
		return -1;
	for (size_t i = 0; i < stretches->slot_count; i++)
		if (old[i].tag)
			*find_slot(slots, count, old[i].start, old[i].tag) = old[i];
	free(old);
	stretches->slots = slots;
	stretches->slot_count = count;
	return 0;
}

static int hand_over(const struct stretches *stretches, const struct scene *scene, uint64_t start,
		     const struct auxflow_edge *edge, uint64_t count)
{
	if (!edge->from || !auxflow_wants_edge(stretches->session, &scene->context, edge))
		return 0;
	return binaries_add(stretches->binaries, &scene->context, start, edge, count);
}

int stretches_drain(struct stretches *stretches)
{
	for (size_t i = 0; i < stretches->slot_count; i++) {
		struct slot *slot = &stretches->slots[i];

		if (!slot->tag)
			continue;

		const struct sighting *sighting = &stretches->sightings[slot->sighting];

		if (hand_over(stretches, sighting->scene, slot->start, &sighting->edge,
			      slot->count))
			return -1;
		slot->tag = 0;
	}
	stretches->sighting_count = 0;
	return 0;
}

/* Each collision is a mispredicted branch, so the table stays sparse while that is cheap. */
static bool is_crowded(const struct stretches *stretches)
{
	size_t share = stretches->slot_count < SPARSE_SLOTS ? 8 : 2;

	return stretches->sighting_count >= stretches->slot_count / share;
}

static int count_first(struct stretches *stretches, const struct scene *scene, uint64_t start,
		       const struct auxflow_edge *edge)
{
	uint64_t tag = scene->number + edge->id;

	if (!edge->id)
		return hand_over(stretches, scene, start, edge, 1);
	if (is_crowded(stretches) &&
	    (stretches->slot_count < MOST_SLOTS ? grow(stretches) : stretches_drain(stretches)))
		return -1;
	if (auxflow_grow(&stretches->sightings, &stretches->sighting_capacity,
			 stretches->sighting_count + 1, sizeof(*stretches->sightings)))
		return -1;
	*find_slot(stretches->slots, stretches->slot_count, start, tag) =
		(struct slot){ start, tag, 1, stretches->sighting_count };
	stretches->sightings[stretches->sighting_count++] = (struct sighting){ scene, *edge };
	return 0;
}

static uint64_t space_id(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

static const struct scene *scene_of(struct stretches *stretches,
				    const struct auxflow_context *context)
{
	struct scene wanted = {
		.key = { space_id(context->task ? context->task->space : NULL),
			 space_id(context->kernel), context->in_guest },
		.number = (stretches->scenes.count + 1) << SCENE_SHIFT,
		.context = *context,
	};
	uint64_t hash = auxflow_hash_bytes(0, wanted.key, sizeof(wanted.key));
	struct scene *scene;

	for (; (scene = auxflow_table_get(&stretches->scenes, hash)); hash++)
		if (!memcmp(scene->key, wanted.key, sizeof(wanted.key)))
			return scene;
	scene = auxflow_arena_copy(&stretches->arena, &wanted, sizeof(wanted));
	return scene && !auxflow_table_put(&stretches->scenes, hash, scene) ? scene : NULL;
}

static int follow_origin(struct stretches *stretches, struct lane *lane,
			 const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	if (lane->origin_stretch != origin->stretch)
		lane->start = 0;
	lane->origin_stretch = origin->stretch;
	if (lane->known && lane->task == context->task && lane->kernel == context->kernel &&
	    lane->cpu == context->cpu)
		return 0;
	lane->known = true;
	lane->task = context->task;
	lane->kernel = context->kernel;
	lane->cpu = context->cpu;
	lane->scene = NULL;
	if (!auxflow_wants_context(stretches->session, context))
		return 0;
	lane->scene = scene_of(stretches, context);
	return lane->scene ? 0 : -1;
}

static inline bool is_branch(const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_BRANCH;
}

/* Counts steps for as long as they are branches that end a known stretch. Returns the next. */
static const struct auxflow_step *count_known(const struct stretches *stretches, struct lane *lane,
					      const struct auxflow_step *step,
					      const struct auxflow_step *end)
{
	struct slot *slots = stretches->slots;
	size_t slot_count = stretches->slot_count;
	uint64_t start = lane->start, scene = lane->scene->number;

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
	lane->start = start;
	return step;
}

int stretches_count(struct stretches *stretches, const struct auxflow_run *run)
{
	struct lane *lane = &stretches->lanes[run->origin->queue];
	const struct auxflow_step *step = run->steps, *end = step + run->count;
	bool checks_times = stretches->itrace->range_count;

	if (follow_origin(stretches, lane, run->origin))
		return -1;
	while (step < end) {
		const struct auxflow_step *first = step;
		bool wanted = lane->scene && auxflow_wants_time(stretches->itrace, step->time);

		if (wanted)
			step = count_known(stretches, lane, step, checks_times ? step + 1 : end);
		if (step > first)
			continue;
		if (wanted && is_branch(step) &&
		    count_first(stretches, lane->scene, lane->start, step->edge))
			return -1;
		if (is_branch(step))
			lane->start = step->edge->to;
		step++;
	}
	return 0;
}
