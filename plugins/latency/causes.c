/*
 * The extra time is divided by activity, and then by the place where the call first did more than
 * is typical: a function that called something more often, or that ran more instructions itself.
 * All that goes back to one branch is one cause, however many functions it is spread over.
 */
#include "causes.h"

#include <stdlib.h>

/* Shares of a call's extra time: that a cause has at least, and that is worth a look for one. */
#define LEAST_CAUSE 0.05
#define LEAST_PART 0.005
/* A cause's path goes on to a callee that has this share of it. */
#define MOST 0.6
/* Shares of a typical call by which a call is slow for certain, and by which it can be. */
#define CLEARLY_SLOW 0.2
#define POSSIBLY_SLOW 0.1

#define QUICKEST_INSTRUCTION 0.1 /* nanoseconds */

/* One call on its way through. */
struct inquiry {
	struct causes *causes;
	struct profile *profile;
	const struct yardstick *yardstick;
	double extra;
	unsigned kind;
	bool failed;
};

/* Whether @more grew by at least @share of the rate at which @whole did. */
static bool explains(struct amount more, struct amount whole, double share)
{
	return amount_extra(more) * whole.typical >= share * amount_extra(whole) * more.typical;
}

/* Code that takes less than a tick can seem to take no time, and then to be slower by any rate. */
static bool ran_more(const struct path *path)
{
	struct amount time = path->time;
	double least = path->instructions.typical * QUICKEST_INSTRUCTION;

	time.typical = time.typical > least ? time.typical : least;
	return path->instructions.now > 1.05 * path->instructions.typical &&
	       explains(path->instructions, time, 0.25);
}

static bool was_called_more(const struct path *path)
{
	return amount_extra(path->calls) >= 0.5 &&
	       explains(path->calls,
			path->all_instructions.typical > 0 ? path->all_instructions
							   : path->all_time,
			0.5);
}

static bool counts_for(const struct path *path, unsigned kind)
{
	if (kind != CAUSE_SLOWER)
		return path->activity == kind;
	return path->function && path->activity <= ACTIVITY_SYSCALL && path->calls.now > 0 &&
	       amount_extra(path->calls) < 0.5 && !ran_more(path);
}

static void sum_up(struct profile *profile, unsigned kind)
{
	for (size_t i = 0; i < profile->path_count; i++) {
		struct path *path = profile->paths[i];
		bool counts = counts_for(path, kind);

		path->all_time = counts ? path->time : (struct amount){ 0 };
		path->all_instructions = counts ? path->instructions : (struct amount){ 0 };
	}
	for (size_t i = profile->path_count - 1; i; i--) {
		struct path *path = profile->paths[i];

		amount_add(&path->parent->all_time, path->all_time);
		amount_add(&path->parent->all_instructions, path->all_instructions);
	}
}

/* Goes down to where the activity begins, and on while one callee has most of it. */
static const struct path *spender(const struct path *path, unsigned kind)
{
	double whole = amount_extra(path->all_time);

	for (;;) {
		const struct path *heaviest = path->child;
		bool has_begun = kind == CAUSE_SLOWER || path->activity == kind;

		for (const struct path *child = heaviest; child; child = child->sibling)
			if (amount_extra(child->all_time) > amount_extra(heaviest->all_time))
				heaviest = child;
		if (!heaviest || (has_begun && amount_extra(heaviest->all_time) < MOST * whole))
			return path;
		path = heaviest;
		whole = has_begun ? whole : amount_extra(path->all_time);
	}
}

/* Every switch goes through the same few functions of Linux's scheduler, which tell nothing. */
static const struct path *before_scheduler(const struct profile *profile, const struct path *path)
{
	for (const struct path *above = path->parent; above && above->parent; above = above->parent)
		if (!strcmp(auxflow_calls_name(profile->calls, above->function), "__schedule"))
			return above->parent;
	return path;
}

static struct cause *find_or_add(struct cause **items, size_t *count, size_t *capacity,
				 const struct cause *like)
{
	for (struct cause *cause = *items; *count && cause < *items + *count; cause++)
		if (cause->kind == like->kind && cause->origin == like->origin &&
		    cause->turning.offset == like->turning.offset)
			return cause;
	if (auxflow_grow(items, capacity, *count + 1, sizeof(**items)))
		return NULL;
	(*items)[*count] = (struct cause){ .kind = like->kind,
					   .origin = like->origin,
					   .turning = like->turning };
	return &(*items)[(*count)++];
}

/* @extra is from @path, and with @is_whole from all that continue it. */
static void add_part(struct inquiry *inquiry, const struct path *origin, struct turning turning,
		     const struct path *path, bool is_whole)
{
	struct causes *causes = inquiry->causes;
	struct cause like = { .kind = inquiry->kind, .origin = origin, .turning = turning };
	struct cause *part =
		find_or_add(&causes->parts, &causes->part_count, &causes->part_capacity, &like);
	double extra = amount_extra(is_whole ? path->all_time : path->time);

	inquiry->failed |= !part;
	if (!part)
		return;
	part->extra += extra;
	amount_add(&part->instructions, is_whole ? path->all_instructions : path->instructions);
	if (extra > part->most) {
		part->most = extra;
		part->path = is_whole ? spender(path, inquiry->kind) : path;
	}
}

/* Without more work to show for it, only time beyond the ordinary spread is a finding. */
static bool stands_out(const struct inquiry *inquiry, double extra)
{
	return extra > inquiry->yardstick->noise &&
	       extra >= POSSIBLY_SLOW * inquiry->yardstick->typical;
}

/* Looks at a path that was entered about as often as ever. */
static void look_at_own_time(struct inquiry *inquiry, const struct path *path)
{
	double extra = amount_extra(path->time);

	if (path->activity != inquiry->kind || extra < LEAST_PART * inquiry->extra)
		return;
	if (path->function && ran_more(path))
		add_part(inquiry, path->host, turning_to_work(path, &inquiry->causes->visits), path,
			 false);
	else if (!path->function && stands_out(inquiry, extra))
		add_part(inquiry, path, (struct turning){ 0 }, path, false);
}

static void look_at_paths(struct inquiry *inquiry)
{
	const struct path *root = inquiry->profile->paths[0], *path = root;

	for (;;) {
		bool matters =
			path == root || amount_extra(path->all_time) >= LEAST_PART * inquiry->extra;
		bool is_new = matters && path != root && was_called_more(path);

		if (is_new)
			add_part(inquiry, path->parent->host,
				 turning_to_calls(path, &inquiry->causes->visits), path, true);
		else if (matters)
			look_at_own_time(inquiry, path);
		if (matters && !is_new && path->child) {
			path = path->child;
			continue;
		}
		while (path != root && !path->sibling)
			path = path->parent;
		if (path == root)
			return;
		path = path->sibling;
	}
}

static void look_at_kind(struct inquiry *inquiry)
{
	const struct path *root = inquiry->profile->paths[0];

	sum_up(inquiry->profile, inquiry->kind);
	if (inquiry->kind < ACTIVITY_PAGE_FAULT)
		look_at_paths(inquiry);
	else if (inquiry->kind == CAUSE_SLOWER ? stands_out(inquiry, amount_extra(root->all_time))
					       : amount_extra(root->all_time) > 0)
		add_part(inquiry, root, (struct turning){ 0 }, root, true);
}

static bool keep_part(struct inquiry *inquiry, const struct cause *part)
{
	struct causes *causes = inquiry->causes;

	if (part->extra < inquiry->yardstick->least || part->extra < LEAST_CAUSE * inquiry->extra)
		return true;

	struct cause *cause = find_or_add(&causes->items, &causes->count, &causes->capacity, part);

	if (!cause)
		return false;
	cause->extra += part->extra;
	cause->calls++;
	if (part->extra <= cause->most)
		return true;
	cause->most = part->extra;
	cause->turning = part->turning;
	cause->instructions = part->instructions;
	/* Code that is spread over several callees is laid to the function that calls them. */
	cause->path = part->kind == ACTIVITY_CODE && part->most < MOST * part->extra ? part->origin
										     : part->path;
	if (part->kind == ACTIVITY_ASLEEP || part->kind == ACTIVITY_PREEMPTED) {
		cause->path = before_scheduler(inquiry->profile, part->path);
		cause->stand_in = inquiry->profile->stand_ins[part->kind];
	}
	return true;
}

bool is_slow(const struct yardstick *yardstick, double duration)
{
	double extra = duration - yardstick->typical;

	return extra >= yardstick->least &&
	       (extra >= CLEARLY_SLOW * yardstick->typical || extra > yardstick->noise);
}

bool causes_add(struct causes *causes, struct profile *profile, const struct yardstick *yardstick,
		double duration)
{
	struct inquiry inquiry = { .causes = causes,
				   .profile = profile,
				   .yardstick = yardstick,
				   .extra = duration - yardstick->typical };

	causes->part_count = 0;
	for (; inquiry.kind <= CAUSE_SLOWER; inquiry.kind++)
		look_at_kind(&inquiry);
	for (size_t i = 0; i < causes->part_count && !inquiry.failed; i++)
		inquiry.failed = !keep_part(&inquiry, &causes->parts[i]);
	return !inquiry.failed;
}

void causes_free(struct causes *causes)
{
	free(causes->items);
	free(causes->parts);
}
