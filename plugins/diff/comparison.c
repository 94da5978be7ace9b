#include "comparison.h"

#include "names.h"
#include <stdlib.h>

#define ROOT_NODE 1

struct joiner {
	struct comparison *comparison;
	struct auxflow_table builds[SIDES]; /* the images that ran, by a hash of their build ids */
	struct auxflow_table functions;	    /* indices, by a hash of the name */
	struct auxflow_text name;
	uint32_t *by_number[SIDES]; /* one more than the index of each function of a side, or 0 */
	uint32_t *next_node[SIDES]; /* by node: the next of the side's nodes that have its path */
	uint32_t *latest_path;	    /* by function: the last path made for it, or 0 */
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

/* The children of one path are made in a row, so only a function's latest path can be one. */
static uint32_t child_path(struct joiner *joiner, uint32_t parent, uint32_t function)
{
	struct comparison *comparison = joiner->comparison;
	uint32_t *latest = &joiner->latest_path[function];

	if (!*latest || comparison->paths[*latest].parent != parent) {
		*latest = (uint32_t)comparison->path_count++;
		comparison->paths[*latest] =
			(struct compared_path){ .parent = parent, .function = function };
	}
	return *latest;
}

static bool join_node(struct joiner *joiner, size_t side, uint32_t parent, uint32_t index)
{
	struct comparison *comparison = joiner->comparison;
	const struct auxflow_path_tree *tree = comparison->sides[side]->tree;
	const struct auxflow_path *node = &tree->nodes[index];
	uint32_t *function = &joiner->by_number[side][node->function];
	const uint64_t own[MEASURES] = {
		[INSTRUCTIONS] = tree->counts[index].instructions,
		[CALLS] = tree->counts[index].calls,
		[TIME] = comparison->sides[side]->has_clock ? node->weight : 0,
	};

	if (!*function && !(*function = join_function(joiner, side, node->function)))
		return false;

	struct compared_path *path = &comparison->paths[child_path(joiner, parent, *function - 1)];

	joiner->next_node[side][index] = path->first_node[side];
	path->first_node[side] = index;
	for (size_t i = 0; i < MEASURES; i++) {
		path->sums.of[side][i] += own[i];
		comparison->functions[*function - 1].sums.of[side][i] += own[i];
		comparison->total.of[side][i] += own[i];
	}
	return true;
}

static bool join_children(struct joiner *joiner, size_t side, uint32_t path)
{
	const struct auxflow_path *nodes = joiner->comparison->sides[side]->tree->nodes;

	for (uint32_t node = joiner->comparison->paths[path].first_node[side]; node;
	     node = joiner->next_node[side][node])
		for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
			if (!join_node(joiner, side, path, child))
				return false;
	return true;
}

/* The paths get room for the worst case, most of which is never touched. */
static bool prepare(struct joiner *joiner)
{
	struct comparison *comparison = joiner->comparison;
	size_t functions = 0, nodes = 0;

	for (size_t i = OLD; i < SIDES; i++) {
		const struct side *side = comparison->sides[i];
		size_t count = auxflow_calls_totals(side->calls).functions;

		functions += count;
		nodes += side->tree->count;
		if (!(joiner->by_number[i] = calloc(count, sizeof(uint32_t))) ||
		    !(joiner->next_node[i] = calloc(side->tree->count, sizeof(uint32_t))) ||
		    !list_builds(side, &joiner->builds[i]))
			return false;
	}
	if (!(joiner->latest_path = calloc(functions, sizeof(uint32_t))) ||
	    !(comparison->paths = calloc(nodes, sizeof(*comparison->paths))))
		return false;
	comparison->paths[comparison->path_count++] =
		(struct compared_path){ .first_node = { ROOT_NODE, ROOT_NODE } };
	return true;
}

bool comparison_join(struct comparison *comparison)
{
	struct joiner joiner = { .comparison = comparison };
	bool joined = prepare(&joiner);

	for (uint32_t path = 0; joined && path < comparison->path_count; path++)
		joined = join_children(&joiner, OLD, path) && join_children(&joiner, NEW, path);
	for (size_t i = OLD; i < SIDES; i++) {
		auxflow_table_free(&joiner.builds[i], NULL);
		free(joiner.by_number[i]);
		free(joiner.next_node[i]);
	}
	auxflow_table_free(&joiner.functions, NULL);
	auxflow_text_free(&joiner.name);
	free(joiner.latest_path);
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
