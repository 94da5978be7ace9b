#include "callstack/exact/functions/edges.h"

#include <auxflow/x86.h>
#include <stdlib.h>

struct edges *edges_create(struct functions *functions, struct layouts *layouts)
{
	struct edges *edges = functions ? calloc(1, sizeof(*edges)) : NULL;

	if (!edges) {
		layouts_destroy(layouts);
		functions_destroy(functions);
		return NULL;
	}
	edges->functions = functions;
	edges->layouts = layouts;
	return edges;
}

void edges_destroy(struct edges *edges)
{
	if (!edges)
		return;
	for (size_t i = 0; i < edges->page_end; i++)
		free(edges->pages[i]);
	layouts_destroy(edges->layouts);
	functions_destroy(edges->functions);
	free(edges);
}

/* A worker that is classifying such an edge meanwhile sees the generation change in share(). */
void edges_learn_switch(struct edges *edges, uint32_t function)
{
	pthread_mutex_lock(&edges->functions->lock);
	functions_get(edges->functions, function)->role = ROLE_SWITCH;
	edges->generation++;
	for (size_t i = 0; i < edges->page_end; i++) {
		struct edge_info *page = edges->pages[i];

		for (size_t j = 0; page && j < SITE_PAGE; j++)
			if (page[j].state == EDGE_KNOWN && page[j].from == function)
				page[j].state = EDGE_WITHHELD;
	}
	pthread_mutex_unlock(&edges->functions->lock);
}

bool info_cache_init(struct info_cache *cache, struct edges *shared)
{
	*cache = (struct info_cache){ shared, 0, calloc(CACHED_EDGES, sizeof(*cache->entries)) };
	return cache->entries;
}

void info_cache_free(struct info_cache *cache)
{
	free(cache->entries);
}

void info_cache_refresh(struct info_cache *cache)
{
	uint32_t generation = cache->shared->generation;

	for (size_t i = 0; generation != cache->generation && i < CACHED_EDGES; i++)
		cache->entries[i].key = 0;
	cache->generation = generation;
}

static uint64_t id_of(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

struct space_ids space_ids_of(const struct auxflow_context *context)
{
	uint64_t kernel = auxflow_hash(0, id_of(context->kernel));
	uint64_t user = auxflow_hash(kernel, id_of(context->task ? context->task->space : NULL));

	return (struct space_ids){ user, kernel, context->has_sites };
}

/* A call within a function only pushes an address, as a retpoline or "call 1f; 1: pop" does. */
static bool is_no_call(const struct functions *functions, const struct auxflow_edge *edge,
		       const struct edge_info *info)
{
	if (edge->flags & (AUXFLOW_FLAG_INTERRUPT | AUXFLOW_FLAG_SYSCALL))
		return false;
	/* Some of the kernel's thunks call each other. */
	if (info->traits & FROM_STUB && info->traits & TO_STUB && is_kernel_address(edge->from))
		return true;
	if (info->from != info->to || info->traits & TO_ENTRY)
		return false;
	return functions_get(functions, info->to)->has_bounds ||
	       edge->to == edge->from + edge->length;
}

/* An exception may land in a cold part, so an indirect jump into a stub's middle needs a look. */
static bool stays_in_frame(const struct edge_info *info)
{
	return info->from == info->to ||
	       (info->traits & TO_STUB &&
		(info->traits & (IS_INDIRECT | FROM_STUB | TO_ENTRY)) != IS_INDIRECT);
}

static enum action action_of(const struct functions *functions, const struct auxflow_edge *edge,
			     const struct edge_info *info)
{
	if (!edge->from)
		return edge->to ? ACTION_BEGIN : ACTION_NONE;
	if (!edge->to || edge->flags & AUXFLOW_FLAG_TRACE_END)
		return ACTION_END;
	if (functions_role(functions, info->from) == ROLE_SWITCH &&
	    !is_kernel_address(edge->from) &&
	    (edge->flags & AUXFLOW_FLAG_RETURN || info->traits & IS_INDIRECT))
		return ACTION_SWITCH;
	if (edge->flags & AUXFLOW_FLAG_RETURN)
		return ACTION_RETURN;
	if (!(edge->flags & AUXFLOW_FLAG_CALL))
		return stays_in_frame(info) ? ACTION_STAY : ACTION_JUMP;
	if (is_no_call(functions, edge, info))
		return ACTION_STAY;

	enum role role = functions_role(functions, info->to);

	return role == ROLE_PLAIN || role == ROLE_SWITCH ? ACTION_CALL : ACTION_SPECIAL_CALL;
}

static uint8_t traits_of_target(const struct code_place *place, const struct auxflow_edge *edge)
{
	bool is_entry = place->bounds.map && place->bounds.offset == place->bounds.start;
	bool from_outside = !edge->from || is_kernel_address(edge->from);

	bool is_jump = !(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN));
	uint8_t traits = is_entry && !code_place_is_cold(place) ? TO_ENTRY : 0;

	if ((from_outside || (is_jump && is_entry)) && bounds_is_program_entry(&place->bounds))
		traits |= from_outside ? TO_PROGRAM : TO_START;
	return traits;
}

static bool classify_start(struct edges *edges, const struct auxflow_context *context,
			   const struct auxflow_edge *edge, struct edge_info *info)
{
	struct code_place from = code_place_at(context, edge->from);

	info->from = function_at(edges->functions, &from);
	info->traits |= functions_role(edges->functions, info->from) == ROLE_STUB ? FROM_STUB : 0;
	return info->from && layouts_find(edges->layouts, &from, info->from, &info->from_piece,
					  &info->from_index);
}

static bool classify_target(struct edges *edges, const struct auxflow_context *context,
			    const struct auxflow_edge *edge, struct edge_info *info)
{
	struct code_place to = code_place_at(context, edge->to);

	info->to = function_at(edges->functions, &to);

	const struct function *function = functions_get(edges->functions, info->to);

	if (function->role == ROLE_STUB)
		info->traits |= TO_STUB;
	else if (info->traits & FROM_STUB && code_enters_resolver(to.space, edge->from))
		info->traits |= TO_RESOLVER;
	info->is_to_wanted = function->flags != 0;
	info->traits |= traits_of_target(&to, edge);
	return info->to &&
	       layouts_find(edges->layouts, &to, info->to, &info->to_piece, &info->to_index);
}

static bool is_asked_for(const struct auxflow_edge *edge, const struct edge_info *info)
{
	return edge->flags & STACK_BRANCH_FLAGS || info->from != info->to || info->from_piece;
}

static enum shortcut shortcut_of(const struct functions *functions, const struct auxflow_edge *edge,
				 const struct edge_info *info)
{
	if (!(info->traits & IS_ORDINARY))
		return SHORTCUT_NONE;
	if (info->action == ACTION_STAY)
		return is_asked_for(edge, info) ? SHORTCUT_STAY : SHORTCUT_SKIP;
	if (info->traits & FROM_STUB)
		return (info->action == ACTION_JUMP || info->action == ACTION_RETURN) &&
				       functions_role(functions, info->to) == ROLE_PLAIN &&
				       !(info->traits & TO_RESOLVER)
			       ? SHORTCUT_LEAVE_STUB
			       : SHORTCUT_NONE;
	if (info->action == ACTION_SPECIAL_CALL && info->traits & TO_STUB)
		return SHORTCUT_CALL_STUB;
	if (info->action == ACTION_CALL)
		return SHORTCUT_CALL;
	return info->action == ACTION_RETURN ? SHORTCUT_RETURN : SHORTCUT_NONE;
}

static bool classify(struct edges *edges, const struct auxflow_context *context,
		     const struct auxflow_edge *edge, struct edge_info *info)
{
	struct auxflow_x86_instruction branch;

	if ((edge->from && !classify_start(edges, context, edge, info)) ||
	    (edge->to && !classify_target(edges, context, edge, info)))
		return false;
	info->skip = edge->flags & AUXFLOW_FLAG_ASYNC ? 0 : edge->length & 15U;
	if (info->from != info->to && !(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)) &&
	    auxflow_x86_decode(edge->bytes, edge->length, true, &branch) &&
	    branch.branch == AUXFLOW_X86_INDIRECT)
		info->traits |= IS_INDIRECT;
	info->action = action_of(edges->functions, edge, info);
	if (info->action < ACTION_BEGIN && !is_kernel_address(edge->from ^ edge->to) &&
	    !(info->traits & TO_PROGRAM))
		info->traits |= IS_ORDINARY;
	info->shortcut = shortcut_of(edges->functions, edge, info);
	return true;
}

static struct edge_info *make_slot(struct edges *edges, uint32_t site)
{
	if (edges_slot(edges, site))
		return edges_slot(edges, site);
	pthread_mutex_lock(&edges->functions->lock);
	if (!edges->pages[site / SITE_PAGE])
		edges->pages[site / SITE_PAGE] = calloc(SITE_PAGE, sizeof(struct edge_info));
	if (edges->page_end <= site / SITE_PAGE)
		edges->page_end = site / SITE_PAGE + 1;
	pthread_mutex_unlock(&edges->functions->lock);
	return edges_slot(edges, site);
}

static void publish(struct edge_info *slot, const struct edge_info *info)
{
	slot->from = info->from;
	slot->to = info->to;
	slot->action = info->action;
	slot->traits = info->traits;
	slot->shortcut = info->shortcut;
	slot->skip = info->skip;
	slot->is_to_wanted = info->is_to_wanted;
	slot->from_index = info->from_index;
	slot->to_index = info->to_index;
	slot->from_piece = info->from_piece;
	slot->to_piece = info->to_piece;
	atomic_store_explicit(&slot->state, EDGE_KNOWN, memory_order_release);
}

/* Returns false if the table does not take it. @generation is from before it was classified. */
static bool share(struct edges *edges, uint32_t site, const struct edge_info *info,
		  uint32_t generation)
{
	struct edge_info *slot = make_slot(edges, site);

	if (!slot)
		return false;
	/* The lock keeps out another thread with the same edge, and a role that is being learnt. */
	pthread_mutex_lock(&edges->functions->lock);

	bool is_taken = slot->state == EDGE_UNKNOWN && edges->generation == generation;

	if (is_taken)
		publish(slot, info);
	pthread_mutex_unlock(&edges->functions->lock);
	return is_taken;
}

const struct edge_info *edge_info_of(struct info_cache *cache,
				     const struct auxflow_context *context,
				     const struct space_ids *ids, const struct auxflow_edge *edge)
{
	struct edges *edges = cache->shared;
	uint64_t key = edge_info_key(ids, edge);
	struct cached_edge *entry = &cache->entries[key % CACHED_EDGES];
	bool is_site = key && key <= UINT32_MAX;
	const struct edge_info *slot = is_site ? edges_slot(edges, (uint32_t)key) : NULL;
	enum edge_state state = slot ? slot->state : EDGE_UNKNOWN;
	bool is_new_site = is_site && state == EDGE_UNKNOWN;
	uint32_t generation = edges->generation;
	struct edge_info info = { 0 };

	if (state == EDGE_KNOWN)
		return slot;
	if (key && !is_new_site && entry->key == key)
		return &entry->info;
	if (!classify(edges, context, edge, &info))
		return NULL;
	if (is_new_site && share(edges, (uint32_t)key, &info, generation))
		return edges_slot(edges, (uint32_t)key);
	entry->key = key;
	return memcpy(&entry->info, &info, sizeof(info));
}
