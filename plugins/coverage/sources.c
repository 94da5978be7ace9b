#include "sources.h"

#include <limits.h>
#include <stdlib.h>

static struct source *source_at(struct sources *sources, const char *path, bool is_missing)
{
	uint64_t hash = auxflow_hash_bytes(0, path, strlen(path));
	struct source *source;

	for (; (source = auxflow_table_get(&sources->by_path, hash)); hash++)
		if (!strcmp(source->path, path))
			return source;
	source = auxflow_arena_alloc(&sources->arena, sizeof(*source));
	if (!source || !(source->path = auxflow_arena_string(&sources->arena, path)) ||
	    auxflow_grow(&sources->items, &sources->capacity, sources->count + 1,
			 sizeof(*sources->items)) ||
	    auxflow_table_put(&sources->by_path, hash, source))
		return NULL;
	source->is_missing = is_missing;
	return sources->items[sources->count++] = source;
}

/* Units reach one header by different ways. */
struct source *source_named(struct sources *sources, const char *name)
{
	struct source *source = auxflow_table_get(&sources->by_name, (uintptr_t)name);
	char path[PATH_MAX];

	if (source)
		return source;

	bool exists = realpath(name, path);

	source = source_at(sources, exists ? path : name, !exists);
	return source && !auxflow_table_put(&sources->by_name, (uintptr_t)name, source) ? source
											: NULL;
}

bool source_is_left_out(const struct sources *sources, const struct source *source)
{
	return source->is_missing && !sources->with_missing;
}

int marks_add(struct marks *marks, struct mark mark)
{
	if (auxflow_grow(&marks->items, &marks->capacity, marks->count + 1, sizeof(mark)))
		return -1;
	marks->items[marks->count++] = mark;
	return 0;
}

int functions_add(struct functions *functions, struct function *function)
{
	if (auxflow_grow(&functions->items, &functions->capacity, functions->count + 1,
			 sizeof(void *)))
		return -1;
	functions->items[functions->count++] = function;
	return 0;
}

void source_free_counts(struct source *source)
{
	free(source->functions.items);
	free(source->branches.items);
	free(source->lines.items);
	*source = (struct source){ source->path, .is_missing = source->is_missing };
}

int source_take(struct source *source, struct source *other)
{
	int result = 0;

	for (size_t i = 0; !result && i < other->functions.count; i++)
		result = functions_add(&source->functions, other->functions.items[i]);
	for (size_t i = 0; !result && i < other->branches.count; i++)
		result = marks_add(&source->branches, other->branches.items[i]);
	for (size_t i = 0; !result && i < other->lines.count; i++)
		result = marks_add(&source->lines, other->lines.items[i]);
	source_free_counts(other);
	return result;
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		source_free_counts(sources->items[i]);
	free(sources->items);
	auxflow_table_free(&sources->by_name, NULL);
	auxflow_table_free(&sources->by_path, NULL);
	auxflow_arena_free(&sources->arena);
}
