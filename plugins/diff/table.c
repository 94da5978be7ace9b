/* The comparison for people. */
#include "formats.h"

#include "../common/short_names.h"
#include <inttypes.h>
#include <stdio.h>

#define PATH_NAMES 5

struct cell {
	char text[32];
};

struct table {
	const struct comparison *comparison;
	struct auxflow_text *text;
	size_t top;
};

static struct cell difference(const struct sums *sums, enum measure measure)
{
	uint64_t old = sums->of[OLD][measure], new = sums->of[NEW][measure];
	struct cell cell = { "0" };

	if (old != new)
		snprintf(cell.text, sizeof(cell.text), "%c%" PRIu64, new > old ? '+' : '-',
			 new > old ? new - old : old - new);
	return cell;
}

static struct cell share(const struct sums *sums, enum measure measure)
{
	uint64_t old = sums->of[OLD][measure], new = sums->of[NEW][measure];
	struct cell cell = { "" };

	if (sums_ran(sums, OLD) != sums_ran(sums, NEW))
		return sums_ran(sums, NEW) ? (struct cell){ "new" } : (struct cell){ "gone" };
	if (old && old != new)
		snprintf(cell.text, sizeof(cell.text), "%+.2f%%",
			 100 * ((double)new / (double)old - 1));
	return cell;
}

static void add_totals(const struct table *table)
{
	static const char *const names[] = { "instructions", "calls", "time in ns" };
	const struct comparison *comparison = table->comparison;
	const struct sums *total = &comparison->total;

	for (size_t side = OLD; side < SIDES; side++) {
		const struct side *own = comparison->sides[side];

		auxflow_text_string(table->text, side == OLD ? "old: " : "new: ");
		auxflow_text_plain(table->text, own->recording, "");
		if (own->errors)
			auxflow_text_printf(
				table->text,
				" (its counts are too low; errors in its trace: %" PRIu64 ")",
				own->errors);
		auxflow_text_string(table->text, "\n");
	}
	auxflow_text_printf(table->text, "\n%-12s %14s %14s %14s\n", "", "old", "new", "change");
	for (enum measure i = 0; i < (comparison_has_times(comparison) ? MEASURES : TIME); i++)
		auxflow_text_printf(table->text, "%-12s %14" PRIu64 " %14" PRIu64 " %14s%s%s\n",
				    names[i], total->of[OLD][i], total->of[NEW][i],
				    difference(total, i).text, *share(total, i).text ? " " : "",
				    share(total, i).text);
}

static void add_heading(const struct table *table, const char *title, const char *last)
{
	auxflow_text_printf(table->text, "\n%s\n%12s %10s %10s %11s  %s\n", title, "instructions",
			    "", "calls", "ns", last);
}

static void add_changes(const struct table *table, const struct sums *sums)
{
	auxflow_text_printf(
		table->text, "%12s %10s %10s %11s  ", difference(sums, INSTRUCTIONS).text,
		share(sums, INSTRUCTIONS).text, difference(sums, CALLS).text,
		comparison_has_times(table->comparison) ? difference(sums, TIME).text : "-");
}

static void add_rest(const struct table *table, size_t shown, size_t count)
{
	if (count > shown)
		auxflow_text_printf(table->text, "and %zu more; --top 0 shows all\n",
				    count - shown);
}

/* Lists the functions that changed, and ran on just these sides. */
static void add_functions(const struct table *table, const char *title, bool in_old, bool in_new)
{
	const struct comparison *comparison = table->comparison;
	size_t count = 0;

	for (size_t i = 0; i < comparison->changed_functions; i++) {
		const struct compared_function *function =
			&comparison->functions[comparison->ranked_functions[i]];

		if (sums_ran(&function->sums, OLD) != in_old ||
		    sums_ran(&function->sums, NEW) != in_new || ++count > table->top)
			continue;
		if (count == 1)
			add_heading(table, title, "function");
		add_changes(table, &function->sums);
		auxflow_text_plain(table->text, function->name, "");
		auxflow_text_string(table->text, "\n");
	}
	add_rest(table, table->top, count);
}

static void add_path(const struct table *table, uint32_t index, size_t names)
{
	const struct compared_path *path = &table->comparison->paths[index];
	struct auxflow_text name = { 0 };

	if (path->parent && names > 1)
		add_path(table, path->parent, names - 1);
	if (path->parent)
		auxflow_text_string(table->text, names > 1 ? " > " : "... > ");
	name_without_arguments(&name, table->comparison->functions[path->function].name);
	table->text->failed |= name.failed;
	auxflow_text_plain(table->text, name.failed ? "" : name.data, "");
	auxflow_text_free(&name);
}

int write_table(const struct comparison *comparison, size_t top, struct auxflow_report *out,
		struct auxflow_error *error)
{
	const struct table table = { comparison, &out->text, top ? top : SIZE_MAX };

	add_totals(&table);
	if (!comparison->changed_paths) {
		auxflow_text_string(table.text, "\nNo change in calls or instructions.\n");
		return 0;
	}
	add_functions(&table, "Changed functions, without their callees:", true, true);
	add_functions(&table, "New functions:", false, true);
	add_functions(&table, "Vanished functions:", true, false);
	add_heading(&table, "Call paths, by the change in their last function:", "path");
	for (size_t i = 0; i < comparison->ranked_path_count; i++) {
		add_changes(&table, &comparison->paths[comparison->ranked_paths[i]].sums);
		add_path(&table, comparison->ranked_paths[i], PATH_NAMES);
		auxflow_text_string(table.text, "\n");
		if (auxflow_report_write_if_full(out, error))
			return -1;
	}
	add_rest(&table, comparison->ranked_path_count, comparison->changed_paths);
	return 0;
}
