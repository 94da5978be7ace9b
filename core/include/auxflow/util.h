/*
 * Small containers that report a failed allocation where other libraries abort. A plugin is free to
 * use others.
 *
 * The caller owns each container and frees it. They have no locks, so a thread that changes one
 * must have it to itself.
 */
#ifndef AUXFLOW_UTIL_H
#define AUXFLOW_UTIL_H

#include <auxflow/base.h>
#include <string.h>

/* Memory that is freed all at once. All zeroes is an empty arena. */
struct auxflow_arena {
	struct auxflow_arena_block *blocks;
	char *next, *end;
	size_t allocated;
};

/* Returns zeroed memory aligned to 16 bytes, or NULL. */
AUXFLOW_API void *auxflow_arena_alloc(struct auxflow_arena *arena, size_t size);
AUXFLOW_API void *auxflow_arena_copy(struct auxflow_arena *arena, const void *data, size_t size);
AUXFLOW_API char *auxflow_arena_string(struct auxflow_arena *arena, const char *string);
AUXFLOW_API void auxflow_arena_free(struct auxflow_arena *arena);

/*
 * Makes room for @wanted items in the array that @items points to. Returns 0, or -1 with the array
 * unchanged. New items are not initialised.
 */
AUXFLOW_API int auxflow_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/*
 * Works like calloc(), for a table that is read before it is written. Untouched zero pages would
 * fault twice, and interrupt every other thread the second time.
 */
AUXFLOW_API void *auxflow_alloc_written(size_t count, size_t item_size);

/* A hash table from numbers to non-null pointers. All zeroes is an empty table. */
struct auxflow_table {
	struct auxflow_table_slot {
		uint64_t key;
		void *value;
	} * slots;
	size_t count, capacity;
};

AUXFLOW_API void *auxflow_table_get(const struct auxflow_table *table, uint64_t key);
AUXFLOW_API int auxflow_table_put(struct auxflow_table *table, uint64_t key, void *value);
AUXFLOW_API void *auxflow_table_remove(struct auxflow_table *table, uint64_t key);
/*
 * Returns the value under @key. A missing one is made in @arena, of @size zeroes. It returns NULL
 * if out of memory.
 */
AUXFLOW_API void *auxflow_table_entry(struct auxflow_table *table, uint64_t key,
				      struct auxflow_arena *arena, size_t size);
/* Calls @free_value, unless it is NULL, on each value. */
AUXFLOW_API void auxflow_table_free(struct auxflow_table *table, void (*free_value)(void *));

/*
 * A priority queue with the least key in items[0]. Equal keys leave in the order that perf gives
 * its AUX queues, which shows in the output. All zeroes is empty; free(items) ends it.
 */
struct auxflow_heap {
	struct auxflow_heap_item {
		uint64_t key;
		void *value;
	} * items;
	size_t count, capacity;
};

AUXFLOW_API int auxflow_heap_push(struct auxflow_heap *heap, uint64_t key, void *value);
/* Removes items[0], which must exist, and returns its value. */
AUXFLOW_API void *auxflow_heap_pop(struct auxflow_heap *heap);

static inline uint64_t auxflow_hash(uint64_t seed, uint64_t value)
{
	uint64_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
	return (mixed ^ mixed >> 32) + seed;
}

AUXFLOW_API uint64_t auxflow_hash_bytes(uint64_t seed, const void *data, size_t size);

/*
 * Growing text, not terminated. All zeroes is empty. After a failed allocation @failed stays set
 * and appends do nothing, so one check at the end is enough.
 */
struct auxflow_text {
	char *data;
	size_t length, capacity;
	bool failed;
};

AUXFLOW_API bool auxflow_text_grow(struct auxflow_text *text, size_t more);
AUXFLOW_API void auxflow_text_printf(struct auxflow_text *text, const char *format, ...)
	AUXFLOW_PRINTF(2, 3);
AUXFLOW_API void auxflow_text_free(struct auxflow_text *text);

/* Says whether @more bytes may now be written at data + length. */
static inline bool auxflow_text_reserve(struct auxflow_text *text, size_t more)
{
	return text->capacity - text->length > more || auxflow_text_grow(text, more);
}

static inline void auxflow_text_append(struct auxflow_text *text, const void *data, size_t size)
{
	if (size && auxflow_text_reserve(text, size)) {
		memcpy(text->data + text->length, data, size);
		text->length += size;
	}
}

static inline void auxflow_text_string(struct auxflow_text *text, const char *string)
{
	auxflow_text_append(text, string, strlen(string));
}

static inline void auxflow_text_repeat(struct auxflow_text *text, char byte, size_t count)
{
	if (auxflow_text_reserve(text, count)) {
		memset(text->data + text->length, byte, count);
		text->length += count;
	}
}

#endif
