/*
 * The differential flame graph. A function's own width is the larger of its two weights, so that
 * what has vanished can be seen beside what is new.
 */
#include "formats.h"

#include "../common/flame.h"
#include <stdlib.h>

struct totals {
	uint64_t width, old, new;
	uint32_t child, sibling; /* only those that are drawn, by name */
};

struct drawing {
	const struct comparison *comparison;
	struct totals *totals; /* by path */
	struct flame flame;
};

static void add_up(const struct comparison *comparison, struct totals *totals)
{
	for (size_t i = comparison->path_count; i-- > 1;) {
		const struct compared_path *path = &comparison->paths[i];
		uint64_t old = path->sums.of[OLD][comparison->measure];
		uint64_t new = path->sums.of[NEW][comparison->measure];

		totals[path->parent].width += totals[i].width += old > new ? old : new;
		totals[path->parent].old += totals[i].old += old;
		totals[path->parent].new += totals[i].new += new;
	}
}

static const struct compared_function *function_of(const struct comparison *comparison,
						   uint32_t path)
{
	return &comparison->functions[comparison->paths[path].function];
}

static int last_name_first(const void *left, const void *right, void *comparison)
{
	return strcmp(function_of(comparison, *(const uint32_t *)right)->name,
		      function_of(comparison, *(const uint32_t *)left)->name);
}

static bool link_wide_paths(const struct comparison *comparison, struct totals *totals)
{
	uint32_t *wide = calloc(comparison->path_count, sizeof(*wide));
	size_t count = 0;

	if (!wide)
		return false;
	for (uint32_t i = 1; i < comparison->path_count; i++)
		if (totals[i].width && totals[i].width >= totals->width / FLAME_NARROWEST)
			wide[count++] = i;
	qsort_r(wide, count, sizeof(*wide), last_name_first, (void *)comparison);
	for (size_t i = 0; i < count; i++) {
		struct totals *parent = &totals[comparison->paths[wide[i]].parent];

		totals[wide[i]].sibling = parent->child;
		parent->child = wide[i];
	}
	free(wide);
	return true;
}

static bool add_frames(struct drawing *drawing, uint32_t path, uint32_t row)
{
	const struct totals *own = &drawing->totals[path];
	struct flame_frame frame = { .name = path ? function_of(drawing->comparison, path)->name
						  : "all",
				     .weight = own->width,
				     .old = own->old,
				     .new = own->new,
				     .row = row };
	bool added = flame_add(&drawing->flame, frame);

	for (uint32_t child = own->child; child && added; child = drawing->totals[child].sibling)
		added = add_frames(drawing, child, row + 1);
	return added;
}

static const char *remark_on_errors(const struct side *const *sides)
{
	if (sides[OLD]->errors && sides[NEW]->errors)
		return "; errors in both traces make the counts too low";
	if (sides[OLD]->errors)
		return "; errors in the old trace make its counts too low";
	return sides[NEW]->errors ? "; errors in the new trace make its counts too low" : NULL;
}

int write_svg(const struct comparison *comparison, struct auxflow_report *out,
	      struct auxflow_error *error)
{
	static const char *const units[] = { "instructions", "calls", "ns" };
	struct auxflow_text title = { 0 };

	auxflow_text_printf(&title, "From %s to %s", comparison->sides[OLD]->recording,
			    comparison->sides[NEW]->recording);
	auxflow_text_append(&title, "", 1);

	struct drawing drawing = {
		.comparison = comparison,
		.totals = calloc(comparison->path_count, sizeof(struct totals)),
		.flame = { title.data, units[comparison->measure],
			   remark_on_errors(comparison->sides), .compares = true },
	};

	if (drawing.totals)
		add_up(comparison, drawing.totals);

	int result = drawing.totals && !title.failed &&
				     link_wide_paths(comparison, drawing.totals) &&
				     add_frames(&drawing, 0, 0)
			     ? flame_write(&drawing.flame, out, error)
			     : auxflow_out_of_memory(error);

	flame_free(&drawing.flame);
	free(drawing.totals);
	auxflow_text_free(&title);
	return result;
}
