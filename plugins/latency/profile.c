#include "profile.h"

#include <stdlib.h>

struct path *profile_path(struct profile *profile, struct path *parent, uint32_t function,
			  enum activity activity)
{
	if (!parent && profile->path_count)
		return profile->paths[0];

	uint64_t key = auxflow_hash((uintptr_t)parent, (uint64_t)function * ACTIVITIES + activity);
	struct path *path =
		auxflow_table_entry(&profile->children, key, &profile->arena, sizeof(*path));

	if (!path || path->host)
		return path;
	if (auxflow_grow(&profile->paths, &profile->path_capacity, profile->path_count + 1,
			 sizeof(struct path *)))
		return NULL;

	bool is_part = !function || auxflow_calls_function(profile->calls, function)->is_inlined;

	*path = (struct path){ .parent = parent,
			       .sibling = parent ? parent->child : NULL,
			       .host = parent && is_part ? parent->host : path,
			       .function = function,
			       .activity = activity };
	if (parent)
		parent->child = path;
	return profile->paths[profile->path_count++] = path;
}

struct call_site *profile_site(struct profile *profile, struct path *path, uint64_t offset)
{
	struct call_site *site = path->sites;

	while (site && site->offset != offset)
		site = site->next;
	if (!site && (site = auxflow_arena_alloc(&profile->arena, sizeof(*site)))) {
		*site = (struct call_site){ .next = path->sites, .offset = offset };
		path->sites = site;
	}
	return site;
}

struct stretch *profile_stretch(struct profile *profile, struct path *host,
				const struct stretch *like)
{
	uint64_t key =
		auxflow_hash(auxflow_hash(auxflow_hash((uintptr_t)host, like->start), like->branch),
			     like->sequel);
	struct stretch *stretch =
		auxflow_table_entry(&profile->stretches, key, &profile->arena, sizeof(*stretch));

	if (!stretch || stretch->flags)
		return stretch;
	*stretch = (struct stretch){ .next = host->stretches,
				     .start = like->start,
				     .branch = like->branch,
				     .end = like->end,
				     .sequel = like->sequel,
				     .map = like->map,
				     .flags = like->flags | AUXFLOW_FLAG_BRANCH,
				     .chooses = like->chooses };
	return host->stretches = stretch;
}

/* Calls @visit with every amount. */
static void for_amounts(struct profile *profile, void (*visit)(struct amount *, double),
			double value)
{
	for (size_t i = 0; i < profile->path_count; i++) {
		struct path *path = profile->paths[i];

		visit(&path->time, value);
		visit(&path->instructions, value);
		visit(&path->calls, value);
		for (struct call_site *site = path->sites; site; site = site->next)
			visit(&site->calls, value);
		for (struct stretch *stretch = path->stretches; stretch; stretch = stretch->next)
			visit(&stretch->count, value);
	}
}

static void set_now(struct amount *amount, double value)
{
	amount->now = value;
}

static void add_to_mean(struct amount *amount, double count)
{
	amount->typical += amount_extra(*amount) / count;
}

void profile_add_typical(struct profile *profile, size_t count)
{
	for_amounts(profile, add_to_mean, (double)count);
}

void profile_forget_latest(struct profile *profile)
{
	if (profile->path_count && profile->paths[0]->calls.now)
		for_amounts(profile, set_now, 0);
}

/* The order of the lists breaks ties, and copying turns it round again. */
static void reverse_lists(struct path *path)
{
	struct call_site *site = path->sites;
	struct stretch *stretch = path->stretches;

	path->sites = NULL;
	for (struct call_site *next; site; site = next) {
		next = site->next;
		site->next = path->sites;
		path->sites = site;
	}
	path->stretches = NULL;
	for (struct stretch *next; stretch; stretch = next) {
		next = stretch->next;
		stretch->next = path->stretches;
		path->stretches = stretch;
	}
}

static bool copy_path(struct profile *profile, struct path *path)
{
	struct path *copy = profile_path(profile, path->parent ? path->parent->copy : NULL,
					 path->function, path->activity);

	if (!(path->copy = copy))
		return false;
	copy->time.now = path->time.now;
	copy->instructions.now = path->instructions.now;
	copy->calls.now = path->calls.now;
	reverse_lists(path);
	for (const struct call_site *site = path->sites; site; site = site->next) {
		struct call_site *same = profile_site(profile, copy, site->offset);

		if (!same)
			return false;
		same->calls.now = site->calls.now;
	}
	for (const struct stretch *stretch = path->stretches; stretch; stretch = stretch->next) {
		struct stretch *same = profile_stretch(profile, copy, stretch);

		if (!same)
			return false;
		same->count.now = stretch->count.now;
	}
	return true;
}

bool profile_copy_latest(struct profile *profile, struct profile *other)
{
	profile_forget_latest(profile);
	memcpy(profile->stand_ins, other->stand_ins, sizeof(profile->stand_ins));
	for (size_t i = 0; i < other->path_count; i++)
		if (!copy_path(profile, other->paths[i]))
			return false;
	return true;
}

void profile_free(struct profile *profile)
{
	auxflow_table_free(&profile->children, NULL);
	auxflow_table_free(&profile->stretches, NULL);
	auxflow_arena_free(&profile->arena);
	free(profile->paths);
}
