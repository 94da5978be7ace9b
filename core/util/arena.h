/* What the library itself knows about the inside of a struct auxflow_arena. */
#ifndef UTIL_ARENA_H
#define UTIL_ARENA_H

#include <auxflow/util.h>

/* Empties the arena, but keeps its last and largest block, whose pages have been touched. */
void arena_reuse(struct auxflow_arena *arena);

void *arena_take_slowly(struct auxflow_arena *arena, size_t size);

/* Memory that is not initialised, or NULL. @size must be a multiple of 16. */
static inline void *arena_take(struct auxflow_arena *arena, size_t size)
{
	if (__builtin_expect((uintptr_t)arena->end - (uintptr_t)arena->next < size, 0))
		return arena_take_slowly(arena, size);
	arena->next += size;
	return arena->next - size;
}

#endif
