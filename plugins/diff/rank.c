/* Puts the largest changes first. Ties go by name, so the order is the same for any jobs. */
#include "comparison.h"

#include <stdlib.h>

static uint64_t change(const struct sums *sums, enum measure measure)
{
	uint64_t old = sums->of[OLD][measure], new = sums->of[NEW][measure];

	return new > old ? new - old : old - new;
}

/* Time is never the same twice, so it counts as a change only if it was asked for. */
static bool has_changed(const struct comparison *comparison, const struct sums *sums)
{
	return change(sums, INSTRUCTIONS) || change(sums, CALLS) ||
	       change(sums, comparison->measure);
}

static int largest_first(const struct comparison *comparison, const struct sums *a,
			 const struct sums *b)
{
	const enum measure keys[] = { comparison->measure, INSTRUCTIONS, CALLS };

	for (size_t i = 0; i < AUXFLOW_COUNT(keys); i++)
		if (change(a, keys[i]) != change(b, keys[i]))
			return change(a, keys[i]) > change(b, keys[i]) ? -1 : 1;
	return 0;
}

static int order_functions(const void *left, const void *right, void *argument)
{
	const struct comparison *comparison = argument;
	const struct compared_function *a = &comparison->functions[*(const uint32_t *)left];
	const struct compared_function *b = &comparison->functions[*(const uint32_t *)right];
	int order = largest_first(comparison, &a->sums, &b->sums);

	return order ? order : strcmp(a->name, b->name);
}

static int order_paths(const void *left, const void *right, void *argument)
{
	const struct comparison *comparison = argument;
	const struct compared_path *paths = comparison->paths;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = largest_first(comparison, &paths[a].sums, &paths[b].sums);

	for (; !order && a && b; a = paths[a].parent, b = paths[b].parent)
		if (paths[a].function != paths[b].function)
			order = strcmp(comparison->functions[paths[a].function].name,
				       comparison->functions[paths[b].function].name);
	return order ? order : (a != 0) - (b != 0);
}

static bool rank_functions(struct comparison *comparison)
{
	uint32_t *ranked = calloc(comparison->function_count + 1, sizeof(*ranked));

	if (!(comparison->ranked_functions = ranked))
		return false;
	for (uint32_t i = 0; i < comparison->function_count; i++) {
		ranked[i] = i;
		comparison->changed_functions +=
			has_changed(comparison, &comparison->functions[i].sums);
	}
	qsort_r(ranked, comparison->function_count, sizeof(*ranked), order_functions, comparison);
	return true;
}

static void keep_first_paths(struct comparison *comparison, size_t most)
{
	qsort_r(comparison->ranked_paths, comparison->ranked_path_count, sizeof(uint32_t),
		order_paths, comparison);
	if (comparison->ranked_path_count > most)
		comparison->ranked_path_count = most;
}

/* Once the list has been cut, a path has to beat its last one. Few do. */
static bool rank_paths(struct comparison *comparison, size_t most)
{
	uint32_t *ranked = calloc(2 * most, sizeof(*ranked));
	bool is_cut = false;

	if (!(comparison->ranked_paths = ranked))
		return false;
	for (uint32_t i = 1; i < comparison->path_count; i++) {
		if (!has_changed(comparison, &comparison->paths[i].sums))
			continue;
		comparison->changed_paths++;
		if (is_cut && order_paths(&i, &ranked[most - 1], comparison) > 0)
			continue;
		ranked[comparison->ranked_path_count++] = i;
		if (comparison->ranked_path_count == 2 * most) {
			keep_first_paths(comparison, most);
			is_cut = true;
		}
	}
	keep_first_paths(comparison, most);
	return true;
}

bool comparison_rank(struct comparison *comparison, size_t most_paths)
{
	if (!most_paths || most_paths > comparison->path_count)
		most_paths = comparison->path_count;
	return rank_functions(comparison) && rank_paths(comparison, most_paths);
}
