/*
 * Numbers for functions. A function is known by its image and offset, so it has one number in all
 * processes. All workers share the table. Only the numbers depend on which of them comes first.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_FUNCTIONS_H
#define CALLSTACK_EXACT_FUNCTIONS_FUNCTIONS_H

#include "callstack/exact/functions/roles.h"

#include <auxflow/calls.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
	FUNCTION_NONE, /* in markers */
	FUNCTION_UNKNOWN,
	FUNCTION_GUEST,
	FUNCTION_TOO_DEEP = AUXFLOW_FUNCTION_TOO_DEEP,
	FUNCTION_GAP,
	FUNCTION_PAGE = 1 << 10,
	FUNCTION_PAGES = 1 << 16,
};

struct function {
	struct auxflow_function public;
	/* Where function_at() finds it again. For an inlined one, that gives a function that has
	 * it. */
	struct auxflow_context context;
	uint64_t address;
	_Atomic uint8_t role; /* a plain function can turn out to be a ROLE_SWITCH */
	uint8_t flags;	      /* AUXFLOW_MOVE_WANTED, or none */
	bool has_bounds;
	const char *linked_name; /* of an inlined function */
	/* labels.c fills these in on first use, but for the names that are made up. */
	const char *_Atomic name, *_Atomic label;
	const char *file;
	uint32_t first_namesake, next_in_image;
};

struct functions {
	struct auxflow_session *session;
	pthread_mutex_t lock; /* guards all that follows, up to the labels */
	_Atomic uint32_t count;
	struct auxflow_table by_start, by_inlined_name;
	struct auxflow_table owners; /* see owners.h */
	struct auxflow_arena arena;

	pthread_mutex_t label_lock; /* guards these, which are labels.c's, and is taken first */
	struct auxflow_table by_label, groups, listed_sources;
	struct auxflow_arena labels;
	uint32_t linked; /* the functions below this are in @by_label, and so are some others */
	bool all_count;	 /* a label tells its function from all, and not only from earlier ones */
	bool labels_failed; /* memory ran out, so the groups are not whole */

	struct function *pages[FUNCTION_PAGES];
};

/* An address in a context, and the function that it lies in. */
struct code_place {
	const struct auxflow_context *context;
	const struct auxflow_space *space;
	uint64_t address;
	struct function_bounds bounds;
};

/* NULL if out of memory. */
struct functions *functions_create(struct auxflow_session *session);
void functions_destroy(struct functions *functions);

static inline struct function *functions_get(const struct functions *functions, uint32_t number)
{
	return &functions->pages[number / FUNCTION_PAGE][number % FUNCTION_PAGE];
}

static inline enum role functions_role(const struct functions *functions, uint32_t number)
{
	return functions_get(functions, number)->role;
}

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

struct code_place code_place_at(const struct auxflow_context *context, uint64_t address);
/* Whether it is in a part that the compiler has named like "f.cold". */
bool code_place_is_cold(const struct code_place *place);

/* These return FUNCTION_NONE if out of memory. */
uint32_t functions_add(struct functions *functions, const struct function *function);
uint32_t function_at(struct functions *functions, const struct code_place *place);

/* search.c: auxflow_search_may_match(), without its memory. */
bool search_may_match(const struct auxflow_calls *calls, uint32_t function, const char *wanted);

struct auxflow_source_frame;
/* The function that @definition names, of which a copy lies in the one at @place. */
uint32_t function_inlined_at(struct functions *functions, const struct code_place *place,
			     const struct auxflow_source_frame *definition);

#endif
