#include "lcov.h"

#include <auxflow/output.h>
#include <inttypes.h>

static void add_to_score(struct score *score, uint64_t count)
{
	score->found++;
	score->hit += count > 0;
}

static void write_function(struct auxflow_text *out, const char *tag, uint64_t number,
			   const struct function *function)
{
	auxflow_text_printf(out, "%s:%" PRIu64 ",", tag, number);
	auxflow_text_plain(out, function->name, ",");
	if (function->shares_name || function->column)
		auxflow_text_printf(out, "@%u", function->line);
	if (function->column)
		auxflow_text_printf(out, ".%u", function->column);
	auxflow_text_string(out, "\n");
}

static struct score write_functions(struct auxflow_text *out, const struct functions *functions)
{
	struct score score = { 0 };

	for (size_t i = 0; i < functions->count; i++)
		write_function(out, "FN", functions->items[i]->listed_line, functions->items[i]);
	for (size_t i = 0; i < functions->count; i++) {
		write_function(out, "FNDA", functions->items[i]->entries, functions->items[i]);
		add_to_score(&score, functions->items[i]->entries);
	}
	return score;
}

/* Each conditional jump is a block, in which branch 0 falls through and branch 1 is taken. */
static struct score write_branches(struct auxflow_text *out, const struct marks *marks)
{
	struct score score = { 0 };

	for (size_t i = 0; i < marks->count; i++) {
		const struct mark *mark = &marks->items[i];

		for (int taken = 0; taken <= 1; taken++) {
			uint64_t count = taken ? mark->taken : mark->ran - mark->taken;

			auxflow_text_printf(out, "BRDA:%u,%" PRIu64 ",%d,", mark->line,
					    mark->address, taken);
			if (mark->ran)
				auxflow_text_printf(out, "%" PRIu64 "\n", count);
			else
				auxflow_text_string(out, "-\n");
			add_to_score(&score, count);
		}
	}
	return score;
}

static struct score write_lines(struct auxflow_text *out, const struct marks *marks)
{
	struct score score = { 0 };

	for (size_t i = 0; i < marks->count; i++) {
		auxflow_text_printf(out, "DA:%u,%" PRIu64 "\n", marks->items[i].line,
				    marks->items[i].ran);
		add_to_score(&score, marks->items[i].ran);
	}
	return score;
}

static void write_score(struct auxflow_text *out, const char *tag, struct score score,
			struct score *kept)
{
	auxflow_text_printf(out, "%sF:%zu\n%sH:%zu\n", tag, score.found, tag, score.hit);
	*kept = score;
}

static void add_scores(struct score *total, struct score more)
{
	total->found += more.found;
	total->hit += more.hit;
}

void scores_add(struct scores *totals, const struct scores *more)
{
	add_scores(&totals->functions, more->functions);
	add_scores(&totals->branches, more->branches);
	add_scores(&totals->lines, more->lines);
}

void lcov_write(struct auxflow_text *out, const struct source *source, struct scores *scores)
{
	if (!source->lines.count)
		return;
	/* The format has no escapes. Any other byte must stay, or the file would not be found. */
	auxflow_text_string(out, "TN:\nSF:");
	for (const char *byte = source->path; *byte; byte++)
		auxflow_text_append(out, *byte == '\n' || *byte == '\r' ? "_" : byte, 1);
	auxflow_text_string(out, "\n");
	write_score(out, "FN", write_functions(out, &source->functions), &scores->functions);
	write_score(out, "BR", write_branches(out, &source->branches), &scores->branches);
	write_score(out, "L", write_lines(out, &source->lines), &scores->lines);
	auxflow_text_string(out, "end_of_record\n");
}
