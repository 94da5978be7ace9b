#include "comparison.h"

#include "names.h"
#include <stdlib.h>

struct joiner {
	struct comparison *comparison;
	struct auxflow_table builds[SIDES]; /* the images that ran, by a hash of their build ids */
	struct auxflow_table functions;	    /* indices, by a hash of the name */
	struct auxflow_table paths;	    /* indices, by parent and function */
	struct auxflow_text name;
	/* Of the side at hand: one more than each function's index, and each node's path. */
	uint32_t *by_function, *by_node;
};

static void *as_value(size_t index)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the table only keeps the number. */
	return (void *)(index + 1);
}

static uint32_t as_index(const void *value)
{
	return (uint32_t)((uintptr_t)value - 1);
}

/* 0 if it has no build id. */
static uint64_t build_of(struct auxflow_image *image)
{
	struct auxflow_build_id id = auxflow_image_build_id(image);

	return id.size ? auxflow_hash_bytes(0, id.bytes, id.size) : 0;
}

static bool list_builds(const struct side *side, struct auxflow_table *builds)
{
	uint32_t count = auxflow_calls_totals(side->calls).functions;

	for (uint32_t i = 1; i < count; i++) {
		struct auxflow_image *image = auxflow_calls_function(side->calls, i)->image;

		if (image && auxflow_table_put(builds, build_of(image), image))
			return false;
	}
	return true;
}

/* Code without a symbol is named by its offset, which means the same only in the same build. */
static const char *name_of(struct joiner *joiner, size_t side, uint32_t number)
{
	struct auxflow_calls *calls = joiner->comparison->sides[side]->calls;
	const struct auxflow_function *function = auxflow_calls_function(calls, number);
	uint64_t build = function->image && !function->symbol ? build_of(function->image) : 0;
	struct auxflow_text *name = &joiner->name;

	name->length = 0;
	if (!function->image || function->symbol ||
	    (build && auxflow_table_get(&joiner->builds[side ^ 1], build))) {
		name_across_builds(name, auxflow_calls_name(calls, number));
	} else {
		auxflow_text_printf(name, "[unnamed in %s]",
				    auxflow_image_short_name(function->image));
		auxflow_text_append(name, "", 1);
	}
	return name->failed ? NULL : name->data;
}

/* Returns one more than its index, or 0 if out of memory. */
static uint32_t join_function(struct joiner *joiner, size_t side, uint32_t number)
{
	struct comparison *comparison = joiner->comparison;
	const char *name = name_of(joiner, side, number);
	uint64_t key = name ? auxflow_hash_bytes(0, name, strlen(name)) : 0;

	if (!name)
		return 0;
	for (const void *known; (known = auxflow_table_get(&joiner->functions, key)); key++)
		if (!strcmp(comparison->functions[as_index(known)].name, name))
			return as_index(known) + 1;

	struct compared_function function = { .name = auxflow_arena_string(&comparison->arena,
									   name) };

	if (!function.name ||
	    auxflow_grow(&comparison->functions, &comparison->function_capacity,
			 comparison->function_count + 1, sizeof(function)) ||
	    auxflow_table_put(&joiner->functions, key, as_value(comparison->function_count)))
		return 0;
	comparison->functions[comparison->function_count++] = function;
	return (uint32_t)comparison->function_count;
}

static bool add_path(struct comparison *comparison, uint32_t parent, uint32_t function)
{
	if (auxflow_grow(&comparison->paths, &comparison->path_capacity, comparison->path_count + 1,
			 sizeof(*comparison->paths)))
		return false;
	comparison->paths[comparison->path_count++] =
		(struct compared_path){ .parent = parent, .function = function };
	return true;
}

/* Returns its index, or 0 if out of memory. */
static uint32_t join_path(struct joiner *joiner, uint32_t parent, uint32_t function)
{
	uint64_t key = (uint64_t)parent << 32 | function;
	const void *known = auxflow_table_get(&joiner->paths, key);
	size_t index = joiner->comparison->path_count;

	if (known)
		return as_index(known);
	if (!add_path(joiner->comparison, parent, function) ||
	    auxflow_table_put(&joiner->paths, key, as_value(index)))
		return 0;
	return (uint32_t)index;
}

static bool join_node(struct joiner *joiner, size_t side, size_t index)
{
	struct comparison *comparison = joiner->comparison;
	const struct auxflow_path_tree *tree = comparison->sides[side]->tree;
	const struct auxflow_path *node = &tree->nodes[index];
	uint32_t *function = &joiner->by_function[node->function], *path = &joiner->by_node[index];
	const uint64_t own[MEASURES] = { [INSTRUCTIONS] = tree->counts[index].instructions,
					 [CALLS] = tree->counts[index].calls,
					 [TIME] = comparison->sides[side]->has_clock ? node->weight
										     : 0 };

	if ((!*function && !(*function = join_function(joiner, side, node->function))) ||
	    !(*path = join_path(joiner, joiner->by_node[node->parent], *function - 1)))
		return false;
	for (size_t i = 0; i < MEASURES; i++) {
		comparison->paths[*path].sums.of[side][i] += own[i];
		comparison->functions[*function - 1].sums.of[side][i] += own[i];
		comparison->total.of[side][i] += own[i];
	}
	return true;
}

static bool join_side(struct joiner *joiner, size_t side)
{
	const struct side *own = joiner->comparison->sides[side];

	joiner->by_function = calloc(auxflow_calls_totals(own->calls).functions, sizeof(uint32_t));
	joiner->by_node = calloc(own->tree->count, sizeof(uint32_t));

	bool joined = joiner->by_function && joiner->by_node;

	for (size_t i = 0; i < own->tree->count && joined; i++)
		joined = !own->tree->nodes[i].parent || join_node(joiner, side, i);
	free(joiner->by_function);
	free(joiner->by_node);
	return joined;
}

bool comparison_join(struct comparison *comparison)
{
	struct joiner joiner = { .comparison = comparison };
	bool joined = add_path(comparison, 0, 0) &&
		      list_builds(comparison->sides[OLD], &joiner.builds[OLD]) &&
		      list_builds(comparison->sides[NEW], &joiner.builds[NEW]) &&
		      join_side(&joiner, OLD) && join_side(&joiner, NEW);

	auxflow_table_free(&joiner.builds[OLD], NULL);
	auxflow_table_free(&joiner.builds[NEW], NULL);
	auxflow_table_free(&joiner.functions, NULL);
	auxflow_table_free(&joiner.paths, NULL);
	auxflow_text_free(&joiner.name);
	return joined;
}

void comparison_free(struct comparison *comparison)
{
	free(comparison->functions);
	free(comparison->paths);
	free(comparison->ranked_functions);
	free(comparison->ranked_paths);
	auxflow_arena_free(&comparison->arena);
}
