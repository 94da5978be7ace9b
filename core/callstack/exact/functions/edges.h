/*
 * What each edge means for a call stack. An edge with a site is classified once for all processes
 * and workers, who read the result without a lock. Each keeps the other edges in a cache of its
 * own.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_EDGES_H
#define CALLSTACK_EXACT_FUNCTIONS_EDGES_H

#include "callstack/exact/functions/layouts.h"

/* The branches that the stacks ask for, besides some jumps. */
#define STACK_BRANCH_FLAGS                                                                         \
	(AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TX_ABORT |    \
	 AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END)

enum action {
	/* These three need no other rule if the edge starts in the top frame. */
	ACTION_STAY,
	ACTION_CALL,
	ACTION_RETURN,
	ACTION_SPECIAL_CALL,
	ACTION_JUMP,
	ACTION_SWITCH,
	ACTION_BEGIN,
	ACTION_END,
	ACTION_NONE,
};

enum trait {
	FROM_STUB = 1 << 0,
	TO_STUB = 1 << 1,
	TO_ENTRY = 1 << 2, /* the first instruction of a function */
	TO_PROGRAM = 1 << 3,
	IS_INDIRECT = 1 << 4,
	IS_ORDINARY = 1 << 5, /* both ends are in the trace, and on one privilege level */
	TO_START = 1 << 6,    /* the entry point of a program, as the dynamic loader jumps to it */
	TO_RESOLVER = 1 << 7, /* from the first entry of a PLT */
};

/* What plain.c may do for an ordinary edge without the rules, if the stack is as expected. */
enum shortcut {
	SHORTCUT_STAY,
	SHORTCUT_SKIP, /* it stays, and is a step only because another plugin asked for it */
	SHORTCUT_CALL,
	SHORTCUT_RETURN,
	SHORTCUT_CALL_STUB,
	SHORTCUT_LEAVE_STUB, /* for a plain function, to complete a call or as a return thunk does
			      */
	SHORTCUT_NONE,
};

enum edge_state {
	EDGE_UNKNOWN,
	EDGE_WITHHELD, /* a role has made it wrong */
	EDGE_KNOWN,
};

struct edge_info {
	uint32_t from, to;
	uint8_t action, traits;
	uint8_t shortcut : 3;
	uint8_t skip : 4;	  /* from the edge's start to where a call returns */
	uint8_t is_to_wanted : 1; /* by --dsos and --symbols */
	_Atomic uint8_t state;	  /* only in the shared table */
	/* Each end's piece, if its function has inlined code, and its instruction in that. */
	uint16_t from_index, to_index;
	const struct piece *from_piece, *to_piece;
};

enum {
	SITE_PAGE = 1 << 16,
	CACHED_EDGES = 1 << 15,
};

struct edges {
	struct functions *functions;
	struct layouts *layouts;     /* NULL without inlined frames */
	_Atomic uint32_t generation; /* rises with each role that is learnt */
	size_t page_end;	     /* under the functions' lock */
	struct edge_info *_Atomic pages[(UINT64_C(1) << 32) / SITE_PAGE];
};

/* One thread's way to the shared table. */
struct info_cache {
	struct edges *shared;
	uint32_t generation;
	struct cached_edge {
		uint64_t key; /* see edge_info_key(); 0 if this entry is not to be used again */
		struct edge_info info;
	} * entries;
};

/* An edge without a site can lie in other functions in another process. */
struct space_ids {
	uint64_t user, kernel;
	bool has_sites;
};

/* Takes over its arguments, even if it is out of memory and returns NULL. */
struct edges *edges_create(struct functions *functions, struct layouts *layouts);
void edges_destroy(struct edges *edges);
/* A plain function has shown that it switches stacks. One thread at a time may say so. */
void edges_learn_switch(struct edges *edges, uint32_t function);

bool info_cache_init(struct info_cache *cache, struct edges *shared);
void info_cache_free(struct info_cache *cache);
/* Forgets what a role that has been learnt since may have made wrong. */
void info_cache_refresh(struct info_cache *cache);

static inline void info_cache_put(struct info_cache *cache, const struct cached_edge *edge)
{
	memcpy(&cache->entries[edge->key % CACHED_EDGES], edge, sizeof(*edge));
}

struct space_ids space_ids_of(const struct auxflow_context *context);

/* The edge's site, which all processes share, or else a hash that lies above all sites. */
static inline uint64_t edge_info_key(const struct space_ids *ids, const struct auxflow_edge *edge)
{
	if (edge->has_site && ids->has_sites)
		return (uint32_t)edge->id;

	uint64_t space = is_kernel_address(edge->from & edge->to) ? ids->kernel : ids->user;

	return edge->id ? auxflow_hash(space, edge->id) | UINT64_C(1) << 63 : 0;
}

/* NULL if its page does not exist yet. */
static inline struct edge_info *edges_slot(const struct edges *edges, uint32_t site)
{
	struct edge_info *page =
		atomic_load_explicit(&edges->pages[site / SITE_PAGE], memory_order_acquire);

	return page ? &page[site % SITE_PAGE] : NULL;
}

static inline const struct edge_info *edge_info_if_shared(const struct edges *edges,
							  const struct space_ids *ids,
							  const struct auxflow_edge *edge)
{
	const struct edge_info *info = edges_slot(edges, (uint32_t)edge->id);

	return edge->has_site && ids->has_sites && info &&
			       atomic_load_explicit(&info->state, memory_order_acquire) ==
				       EDGE_KNOWN
		       ? info
		       : NULL;
}

/* Valid until the next call. NULL if out of memory. */
const struct edge_info *edge_info_of(struct info_cache *cache,
				     const struct auxflow_context *context,
				     const struct space_ids *ids, const struct auxflow_edge *edge);

#endif
