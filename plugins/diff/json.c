/* The comparison for programs. */
#include "formats.h"

#include <inttypes.h>

static const char *const side_names[] = { "old", "new" };

static void add_figures(struct auxflow_text *text, const struct comparison *comparison,
			const struct sums *sums, size_t side, const char *time_key)
{
	const uint64_t *own = sums->of[side];

	auxflow_text_printf(text,
			    "\"%s\":{\"calls\":%" PRIu64 ",\"instructions\":%" PRIu64 ",\"%s\":",
			    side_names[side], own[CALLS], own[INSTRUCTIONS], time_key);
	if (comparison->sides[side]->has_clock)
		auxflow_text_printf(text, "%" PRIu64, own[TIME]);
	else
		auxflow_text_string(text, "null");
}

static void add_sides(struct auxflow_text *text, const struct comparison *comparison,
		      const struct sums *sums)
{
	for (size_t side = OLD; side < SIDES; side++) {
		auxflow_text_string(text, ",");
		add_figures(text, comparison, sums, side, "self_ns");
		auxflow_text_string(text, "}");
	}
	auxflow_text_string(text, "}");
}

/* The recursion is bounded by a few times AUXFLOW_MAX_DEPTH. */
static void add_names(struct auxflow_text *text, const struct comparison *comparison,
		      uint32_t index)
{
	const struct compared_path *path = &comparison->paths[index];

	if (path->parent) {
		add_names(text, comparison, path->parent);
		auxflow_text_string(text, ",");
	}
	auxflow_text_json(text, comparison->functions[path->function].name);
}

static void add_totals(struct auxflow_text *text, const struct comparison *comparison)
{
	for (size_t side = OLD; side < SIDES; side++) {
		add_figures(text, comparison, &comparison->total, side, "time_ns");
		auxflow_text_printf(text, ",\"trace_errors\":%" PRIu64 ",\"recording\":",
				    comparison->sides[side]->errors);
		auxflow_text_json(text, comparison->sides[side]->recording);
		auxflow_text_string(text, "},\n");
	}
	auxflow_text_printf(text, "\"changed_functions\":%zu,\"changed_paths\":%zu,\n",
			    comparison->changed_functions, comparison->changed_paths);
}

int write_json(const struct comparison *comparison, struct auxflow_report *out,
	       struct auxflow_error *error)
{
	struct auxflow_text *text = &out->text;

	auxflow_text_string(text, "{");
	add_totals(text, comparison);
	auxflow_text_string(text, "\"functions\":[");
	for (size_t i = 0; i < comparison->function_count; i++) {
		const struct compared_function *function =
			&comparison->functions[comparison->ranked_functions[i]];

		auxflow_text_string(text, i ? ",\n{\"name\":" : "\n{\"name\":");
		auxflow_text_json(text, function->name);
		add_sides(text, comparison, &function->sums);
	}
	auxflow_text_string(text, "],\n\"paths\":[");
	for (size_t i = 0; i < comparison->ranked_path_count; i++) {
		auxflow_text_string(text, i ? ",\n{\"path\":[" : "\n{\"path\":[");
		add_names(text, comparison, comparison->ranked_paths[i]);
		auxflow_text_string(text, "]");
		add_sides(text, comparison, &comparison->paths[comparison->ranked_paths[i]].sums);
		if (auxflow_report_write_if_full(out, error))
			return -1;
	}
	auxflow_text_string(text, "]}\n");
	return 0;
}
