/*
 * Numbers for functions, and what each edge means for a call stack. A function is known by its
 * image and offset, so it has one number in all processes. @items may move when one is added.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_H
#define CALLSTACK_EXACT_FUNCTIONS_H

#include "callstack/exact/roles.h"

#include <auxflow/calls.h>

enum {
	FUNCTION_NONE, /* in markers */
	FUNCTION_UNKNOWN,
	FUNCTION_GUEST,
	FUNCTION_TOO_DEEP = AUXFLOW_FUNCTION_TOO_DEEP,
	FUNCTION_GAP,
};

struct function {
	struct auxflow_function public;
	const struct auxflow_map *map; /* where it first ran */
	uint64_t start;
	uint8_t role;
	uint8_t flags; /* AUXFLOW_MOVE_WANTED, or none */
	bool has_bounds;
	bool is_cold; /* only its cold part has run so far */
	/* labels.c fills these in on first use. A function without a symbol has its name at once.
	 */
	uint32_t first_namesake, next_in_image;
	uint32_t path_rank; /* from 1, among the namesakes in other images with its image's path */
	const char *name, *label, *file;
};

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
};

struct edge_info {
	uint64_t key; /* see edge_info_key(); 0 if this entry is not to be used again */
	uint32_t from, to;
	uint8_t action, traits;
	uint8_t call_flags;
	uint8_t skip; /* from the edge's start to where a call returns */
};

enum {
	EDGE_INFO_SLOTS = 1 << 18
};

struct functions {
	struct auxflow_session *session;
	struct function *items;
	size_t count, capacity;
	struct auxflow_table by_start, by_name, by_label;
	struct auxflow_table groups, listed_sources; /* of labels.c */
	uint32_t linked;			     /* the functions below this are in @by_label */
	bool labels_failed; /* memory ran out, so the groups are not whole */
	struct auxflow_arena names;
	struct edge_info *edge_infos; /* a direct-mapped cache */
};

/* An edge without a site can lie in other functions in another process. */
struct space_ids {
	uint64_t user, kernel;
	bool has_sites;
};

bool functions_init(struct functions *functions, struct auxflow_session *session);
void functions_free(struct functions *functions);

/* For a role that shows only as the function runs. All edges are then classified again. */
void functions_set_role(struct functions *functions, uint32_t function, enum role role);

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/* The edge's site, which all processes share, or else a hash that lies above all sites. */
static inline uint64_t edge_info_key(const struct space_ids *ids, const struct auxflow_edge *edge)
{
	if (__builtin_expect(edge->has_site && ids->has_sites, true))
		return (uint32_t)edge->id;

	uint64_t space = is_kernel_address(edge->from & edge->to) ? ids->kernel : ids->user;

	return edge->id ? auxflow_hash(space, edge->id) | UINT64_C(1) << 63 : 0;
}

static inline const struct edge_info *edge_info_if_known(const struct functions *functions,
							 const struct space_ids *ids,
							 const struct auxflow_edge *edge)
{
	uint64_t key = edge_info_key(ids, edge);
	const struct edge_info *info = &functions->edge_infos[key % EDGE_INFO_SLOTS];

	return key && info->key == key ? info : NULL;
}

/* Valid until the next call. NULL if out of memory. */
const struct edge_info *edge_info_of(struct functions *functions,
				     const struct auxflow_context *context,
				     const struct space_ids *ids, const struct auxflow_edge *edge);

#endif
