#include "callstack/exact/functions/owners.h"

#include "code/reader.h"
#include "symbols/image.h"

#include <stdlib.h>

/* No compiler splits a function that is longer, so its symbol has a wrong size. */
#define LONGEST_SEARCH (1 << 20)

struct candidate {
	const struct auxflow_symbol *symbol;
	struct candidate *next;
};

/* The symbols of one image that may own others, by a hash of their names and then by address. */
struct index {
	pthread_mutex_t lock; /* held while it is made */
	bool is_made;
	struct auxflow_table by_name;
	struct auxflow_arena arena;
};

struct candidates {
	struct candidate *first, *last;
};

static const char *name_of(const struct auxflow_symbol *symbol)
{
	const struct symbol *whole = (const struct symbol *)symbol;

	return whole->is_stub ? "" : symbol_true_name(whole);
}

/* GCC names a cold part "f.cold" or "f.cold.1". Go's "main.coldStart" is none. */
static size_t length_without_cold(const char *name)
{
	const char *cold = strstr(name, ".cold");

	return cold && (!cold[5] || cold[5] == '.') ? (size_t)(cold - name) : strlen(name);
}

bool symbol_is_cold(const struct auxflow_symbol *symbol)
{
	return name_of(symbol)[length_without_cold(name_of(symbol))];
}

static uint64_t key_of(const struct auxflow_symbol *symbol)
{
	return auxflow_hash_bytes(0, name_of(symbol), length_without_cold(name_of(symbol)));
}

static bool is_jit(struct auxflow_image *image)
{
	return auxflow_image_kind(image) == AUXFLOW_IMAGE_ANONYMOUS;
}

static bool add_candidate(struct index *index, const struct auxflow_symbol *symbol)
{
	struct candidates *list = auxflow_table_get(&index->by_name, key_of(symbol));

	if (!list || symbol_is_cold(symbol))
		return true;

	struct candidate *candidate = auxflow_arena_alloc(&index->arena, sizeof(*candidate));

	if (candidate) {
		candidate->symbol = symbol;
		*(list->last ? &list->last->next : &list->first) = candidate;
		list->last = candidate;
	}
	return candidate;
}

static bool make_index(struct index *index, struct auxflow_image *image)
{
	const struct auxflow_symbol *symbol = NULL;
	bool takes_all = is_jit(image);

	while ((symbol = auxflow_image_next_symbol(image, symbol)))
		if ((takes_all || symbol_is_cold(symbol)) &&
		    !auxflow_table_entry(&index->by_name, key_of(symbol), &index->arena,
					 sizeof(struct candidates)))
			return false;
	while ((symbol = auxflow_image_next_symbol(image, symbol)))
		if (!add_candidate(index, symbol))
			return false;
	return true;
}

static void free_index(void *value)
{
	struct index *index = value;

	pthread_mutex_destroy(&index->lock);
	auxflow_table_free(&index->by_name, NULL);
	auxflow_arena_free(&index->arena);
	free(index);
}

void owners_free(struct auxflow_table *owners)
{
	auxflow_table_free(owners, free_index);
}

static const struct index *index_of(struct auxflow_table *owners, pthread_mutex_t *lock,
				    struct auxflow_image *image)
{
	pthread_mutex_lock(lock);

	struct index *index = auxflow_table_get(owners, (uintptr_t)image);

	if (!index && (index = calloc(1, sizeof(*index)))) {
		pthread_mutex_init(&index->lock, NULL);
		if (auxflow_table_put(owners, (uintptr_t)image, index)) {
			free_index(index);
			index = NULL;
		}
	}
	pthread_mutex_unlock(lock);
	if (!images_check_alloc(image->store, index))
		return NULL;
	pthread_mutex_lock(&index->lock);
	if (!index->is_made && !make_index(index, image))
		image->store->out_of_memory = true;
	index->is_made = true;
	pthread_mutex_unlock(&index->lock);
	return index;
}

/* Whether the code of @from has a direct branch into that of @to. */
static bool branches_into(const struct auxflow_space *space, const struct auxflow_map *map,
			  const struct auxflow_symbol *from, const struct auxflow_symbol *to)
{
	uint64_t start = auxflow_map_address(map, from->start), size = from->end - from->start;
	uint64_t target = auxflow_map_address(map, to->start);
	struct auxflow_x86_instruction instruction;
	struct code_reader reader;

	code_reader_open(&reader, space);
	for (uint64_t at = 0; at < size && at < LONGEST_SEARCH &&
			      !code_reader_decode(&reader, start + at, &instruction);
	     at += instruction.length)
		if ((instruction.branch == AUXFLOW_X86_DIRECT ||
		     instruction.branch == AUXFLOW_X86_CONDITIONAL) &&
		    !(instruction.flags & AUXFLOW_FLAG_CALL) &&
		    code_target_of(start + at, &instruction) - target < to->end - to->start)
			return true;
	return false;
}

static const struct candidate *next_named(const struct candidate *candidate, const char *name)
{
	size_t length = length_without_cold(name);

	while (candidate && (strncmp(name_of(candidate->symbol), name, length) != 0 ||
			     name_of(candidate->symbol)[length]))
		candidate = candidate->next;
	return candidate;
}

const struct auxflow_symbol *owner_of(struct auxflow_table *owners, pthread_mutex_t *lock,
				      const struct auxflow_space *space,
				      const struct function_bounds *bounds)
{
	const struct auxflow_symbol *own = bounds->symbol;

	if (!own || !(symbol_is_cold(own) || is_jit(bounds->map->image)))
		return own;

	const struct index *index = index_of(owners, lock, bounds->map->image);
	const struct candidates *list =
		index ? auxflow_table_get(&index->by_name, key_of(own)) : NULL;
	const struct candidate *first = next_named(list ? list->first : NULL, name_of(own));

	if (!first)
		return own;
	if (is_jit(bounds->map->image) || !next_named(first->next, name_of(own)))
		return first->symbol;
	/* Of several static functions with that name, it is the one that shares a jump with it. */
	for (const struct candidate *each = first; each;
	     each = next_named(each->next, name_of(own)))
		if (branches_into(space, bounds->map, each->symbol, own) ||
		    branches_into(space, bounds->map, own, each->symbol))
			return each->symbol;
	return own;
}
