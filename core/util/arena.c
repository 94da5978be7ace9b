#include "util/arena.h"

#include <stdlib.h>

enum {
	ALIGNMENT = 16,
	SMALLEST_BLOCK = 128,
	LARGEST_BLOCK = 1 << 20
};

/* AddressSanitizer sees an overrun only if each allocation is a block of its own. */
#ifdef __has_feature
#define SHARES_BLOCKS (!__has_feature(address_sanitizer))
#elif defined(__SANITIZE_ADDRESS__)
#define SHARES_BLOCKS false
#else
#define SHARES_BLOCKS true
#endif

struct auxflow_arena_block {
	struct auxflow_arena_block *previous;
	_Alignas(ALIGNMENT) char bytes[];
};

static bool add_block(struct auxflow_arena *arena, size_t wanted)
{
	size_t size = arena->allocated < LARGEST_BLOCK ? arena->allocated : LARGEST_BLOCK;

	if (size < SMALLEST_BLOCK)
		size = SMALLEST_BLOCK;
	if (size < wanted || !SHARES_BLOCKS)
		size = wanted;

	struct auxflow_arena_block *block = malloc(sizeof(*block) + size);

	if (!block)
		return false;
	block->previous = arena->blocks;
	arena->blocks = block;
	arena->next = block->bytes;
	arena->end = block->bytes + size;
	arena->allocated += size;
	return true;
}

void *arena_take_slowly(struct auxflow_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	if (SHARES_BLOCKS)
		size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
	if ((!arena->next || (size_t)(arena->end - arena->next) < size) && !add_block(arena, size))
		return NULL;
	arena->next += size;
	return arena->next - size;
}

void *auxflow_arena_alloc(struct auxflow_arena *arena, size_t size)
{
	void *memory = arena_take_slowly(arena, size);

	return memory ? memset(memory, 0, size) : NULL;
}

void *auxflow_arena_copy(struct auxflow_arena *arena, const void *data, size_t size)
{
	void *memory = arena_take_slowly(arena, size);

	return memory && size ? memcpy(memory, data, size) : memory;
}

char *auxflow_arena_string(struct auxflow_arena *arena, const char *string)
{
	return auxflow_arena_copy(arena, string, strlen(string) + 1);
}

void arena_reuse(struct auxflow_arena *arena)
{
	struct auxflow_arena_block *kept = SHARES_BLOCKS ? arena->blocks : NULL;
	char *end = arena->end;

	if (kept)
		arena->blocks = kept->previous;
	auxflow_arena_free(arena);
	if (!kept)
		return;
	kept->previous = NULL;
	*arena = (struct auxflow_arena){ kept, kept->bytes, end, (size_t)(end - kept->bytes) };
}

void auxflow_arena_free(struct auxflow_arena *arena)
{
	while (arena->blocks) {
		struct auxflow_arena_block *block = arena->blocks;

		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct auxflow_arena){ 0 };
}
