/* Numbers for functions, and what each edge means for a call stack. */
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
	/* Those of labels.c, made on first use. A function without a symbol has its name at once.
	 */
	uint32_t first_twin, next_twin;
	const char *name, *label, *file;
};

enum action {
	/* These three need no more thought if the edge starts in the top frame. */
	ACTION_STAY,
	ACTION_CALL,
	ACTION_RETURN,
	ACTION_CALL_WITH_CARE,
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
	IS_ROUTINE = 1 << 5, /* both ends are in the trace, and on one privilege level */
	TO_START = 1 << 6,   /* the entry point of a program, as the dynamic loader jumps to it */
};

struct facts {
	uint32_t edge, space; /* the low halves of their ids; a space's is hashed */
	uint32_t from, to;
	uint8_t action, traits;
	uint8_t call_flags;
	uint8_t skip; /* from the edge's start to where a call returns */
};

enum {
	FACTS_CACHED = 1 << 18
};

struct functions {
	struct auxflow_session *session;
	struct function *items;
	size_t count, capacity;
	struct auxflow_table by_start, by_name, by_label;
	uint32_t linked; /* the functions below this are in @by_label */
	struct auxflow_arena names;
	struct facts *facts;
};

/* The same edge can lie in other functions in another process. */
struct space_ids {
	uint32_t user, kernel;
};

bool functions_init(struct functions *functions, struct auxflow_session *session);
void functions_free(struct functions *functions);

/* For a role that shows only as the function runs. All facts are then worked out again. */
void functions_set_role(struct functions *functions, uint32_t function, enum role role);

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static inline uint32_t space_of(struct space_ids ids, const struct auxflow_edge *edge)
{
	return is_kernel_address(edge->from & edge->to) ? ids.kernel : ids.user;
}

static inline struct facts *facts_slot(const struct functions *functions, uint32_t space,
				       const struct auxflow_edge *edge)
{
	return &functions->facts[((uint32_t)edge->id + space) % FACTS_CACHED];
}

static inline const struct facts *facts_if_known(const struct functions *functions,
						 struct space_ids ids,
						 const struct auxflow_edge *edge)
{
	uint32_t space = space_of(ids, edge);
	const struct facts *facts = facts_slot(functions, space, edge);

	return facts->edge == (uint32_t)edge->id && facts->space == space && facts->edge ? facts
											 : NULL;
}

/* Valid until the next call. NULL if out of memory. */
const struct facts *facts_of(struct functions *functions, const struct auxflow_context *context,
			     struct space_ids ids, const struct auxflow_edge *edge);

#endif
