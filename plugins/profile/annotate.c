#include "annotate.h"

#include "cells.h"
#include "loops.h"
#include "rows.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SOURCE_WIDTH 56
/* A table has one line for a longer stretch of code that never ran. */
#define LONGEST_IDLE_STRETCH 12

struct annotation {
	struct report *report;
	const struct auxflow_counts_totals *totals;
	const struct listing *listing;
	struct auxflow_text *text;
	struct auxflow_text scratch;
	const struct auxflow_source_frame *shown; /* the last line that was */
	int address_width, source_width;
};

/* The name lasts until the next one is made. */
static const char *name_target(struct annotation *annotation, struct auxflow_image *image,
			       uint64_t address)
{
	const struct auxflow_counts_totals *totals = annotation->totals;
	struct auxflow_text *name = &annotation->scratch;
	size_t index = 0;

	while (index < totals->image_count && totals->images[index].image != image)
		index++;
	name->length = 0;
	if (index < totals->image_count)
		name_address(name, &totals->images[index], address);
	else
		auxflow_text_printf(name, "[%s]%c",
				    image ? auxflow_image_short_name(image) : "unknown", 0);
	annotation->text->failed |= name->failed;
	return name->failed ? "" : name->data;
}

static int most_taken_first(const void *left, const void *right, void *branches)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const struct auxflow_counted_branch *all = branches;

	return all[a].count != all[b].count ? COMPARE(all[b].count, all[a].count) : COMPARE(a, b);
}

typedef void target_writer(struct annotation *annotation, const struct listed_instruction *item,
			   const struct auxflow_counted_branch *branch, size_t place);

static void write_targets(struct annotation *annotation, const struct listed_instruction *item,
			  target_writer *write)
{
	size_t count = item->is_indirect ? item->branch_count : 0;
	size_t *order = malloc((count + 1) * sizeof(*order));

	annotation->text->failed |= !order;
	if (!order)
		return;
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), most_taken_first, (void *)item->branches);
	for (size_t i = 0; i < count; i++)
		write(annotation, item, &item->branches[order[i]], i);
	free(order);
}

static int width_of_counts(const struct report *report)
{
	return report->has_cycles ? 26 : 13;
}

static void indent_to_code(struct annotation *annotation)
{
	auxflow_text_repeat(annotation->text, ' ',
			    (size_t)width_of_counts(annotation->report) +
				    (size_t)annotation->source_width +
				    (size_t)annotation->address_width + 4);
}

static void print_target(struct annotation *annotation, const struct listed_instruction *item,
			 const struct auxflow_counted_branch *branch, size_t place)
{
	indent_to_code(annotation);
	auxflow_text_printf(annotation->text, "  %5.1f%% (%" PRIu64 ") to ",
			    percent(branch->count, item->counts.taken), branch->count);
	auxflow_text_plain(annotation->text, name_target(annotation, branch->to_image, branch->to),
			   "");
	auxflow_text_string(annotation->text, "\n");
}

static void print_loop(struct annotation *annotation, const struct loop *loop)
{
	indent_to_code(annotation);
	auxflow_text_printf(
		annotation->text,
		"# loop %" PRIx64 "-%" PRIx64 ": %" PRIu64 " iterations in %" PRIu64 " run%s",
		loop->first, loop->last, loop->iterations, loop->runs, loop->runs == 1 ? "" : "s");
	if (loop->runs > 1)
		auxflow_text_printf(annotation->text, ", %.1f each",
				    (double)loop->iterations / (double)loop->runs);
	auxflow_text_string(annotation->text, "\n");
}

/* Returns the line without the space around it, or NULL. It lasts until the next name or line. */
static const char *source_text(struct annotation *annotation, const struct listed_instruction *item)
{
	const struct auxflow_source_frame *frame = item->source;
	struct auxflow_text *line = &annotation->scratch;
	size_t length = 0;
	const char *bytes = frame ? auxflow_counted_source(annotation->listing->image,
							   item->counts.address, &length)
				  : NULL;

	if (!bytes)
		return NULL;
	if (frame->line == 1 && length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3)) {
		bytes += 3;
		length -= 3;
	}
	while (length && strchr(" \t\r", bytes[length - 1]))
		length--;
	line->length = 0;
	for (size_t i = 0; i < length; i++)
		if (line->length || !strchr(" \t", bytes[i]))
			auxflow_text_append(line, bytes[i] == '\t' ? " " : &bytes[i], 1);
	auxflow_text_append(line, "", 1);
	annotation->text->failed |= line->failed;
	return line->failed ? NULL : line->data;
}

/* Cuts or pads the UTF-8 from @start on to @width characters. */
static void fit(struct auxflow_text *text, size_t start, size_t width)
{
	for (size_t i = start; i < text->length; i++) {
		bool begins_character = (text->data[i] & 0xc0) != 0x80;

		if (begins_character && !width)
			text->length = i;
		else
			width -= begins_character;
	}
	auxflow_text_repeat(text, ' ', width);
}

static void print_source(struct annotation *annotation, const struct listed_instruction *item)
{
	const struct auxflow_source_frame *frame = item->source, *shown = annotation->shown;
	struct auxflow_text *text = annotation->text;
	size_t start = text->length;

	if (frame && !(shown && shown->line == frame->line && !strcmp(shown->file, frame->file))) {
		const char *slash = strrchr(frame->file, '/'),
			   *line = source_text(annotation, item);

		auxflow_text_plain(text, slash ? slash + 1 : frame->file, "");
		auxflow_text_printf(text, ":%-4u ", frame->line);
		auxflow_text_plain(text, line ? line : "", "");
	}
	annotation->shown = frame;
	fit(text, start, (size_t)annotation->source_width);
}

static bool leaves_function(const struct listing *listing, const struct listed_instruction *item)
{
	return item->target && (item->counts.flags & AUXFLOW_FLAG_CALL ||
				listing_index(listing, item->target) == listing->count);
}

static void print_instruction(struct annotation *annotation, const struct listed_instruction *item)
{
	const struct auxflow_counted_instruction *counts = &item->counts;
	struct auxflow_text *text = annotation->text;

	if (item->loop)
		print_loop(annotation, item->loop);
	auxflow_text_printf(text, "%12" PRIu64 " ", counts->ran);
	if (annotation->report->has_cycles)
		auxflow_text_printf(text, "%12" PRIu64 " ", counts->cycles);
	auxflow_text_string(text, " ");
	print_source(annotation, item);
	auxflow_text_printf(text, " %*" PRIx64 "  %s", annotation->address_width, counts->address,
			    item->text);
	if (leaves_function(annotation->listing, item)) {
		auxflow_text_string(text, " <");
		auxflow_text_plain(
			text,
			name_target(annotation, annotation->listing->image->image, item->target),
			"");
		auxflow_text_string(text, ">");
	}
	if (item->is_conditional && counts->ran)
		auxflow_text_printf(text, "  # taken %.1f%% (%" PRIu64 ")",
				    percent(counts->taken, counts->ran), counts->taken);
	auxflow_text_string(text, "\n");
	write_targets(annotation, item, print_target);
}

static void print_heading(struct annotation *annotation)
{
	const struct listing *listing = annotation->listing;
	const struct report *report = annotation->report;
	struct auxflow_text *text = annotation->text;

	annotation->shown = NULL;
	annotation->source_width = 0;
	for (size_t i = 0; i < listing->count; i++)
		if (listing->items[i].source)
			annotation->source_width = SOURCE_WIDTH;
	annotation->address_width =
		listing->items[listing->count - 1].counts.address > UINT32_MAX ? 16 : 8;
	auxflow_text_string(text, "\n");
	auxflow_text_plain(text, listing->name, "");
	auxflow_text_string(text, " in ");
	auxflow_text_plain(text, auxflow_image_name(listing->image->image), "");
	auxflow_text_printf(text, ": %" PRIu64 " instructions (%.2f%%)\n\n%12s %s %-*s %*s  %s\n",
			    listing->cost.instructions,
			    percent(listing->cost.instructions, report->cost.instructions), "count",
			    report->has_cycles ? "      cycles " : "", annotation->source_width,
			    annotation->source_width ? "source" : "", annotation->address_width,
			    "address", "instruction");
}

static void print_listing(struct annotation *annotation)
{
	const struct listing *listing = annotation->listing;

	print_heading(annotation);
	for (size_t i = 0, end; i < listing->count; i = end) {
		for (end = i; end < listing->count && !listing->items[end].counts.ran;)
			end++;
		if (end - i > LONGEST_IDLE_STRETCH) {
			indent_to_code(annotation);
			auxflow_text_printf(annotation->text, "# %zu instructions never ran\n",
					    end - i);
			continue;
		}
		for (end += end == i; i < end; i++)
			print_instruction(annotation, &listing->items[i]);
	}
}

static void add_json_target(struct annotation *annotation, const struct listed_instruction *item,
			    const struct auxflow_counted_branch *branch, size_t place)
{
	struct cells cells = { 0 };

	cells_text(&cells, "name", name_target(annotation, branch->to_image, branch->to));
	cells_text(&cells, "image",
		   branch->to_image ? auxflow_image_short_name(branch->to_image) : NULL);
	cells_number(&cells, "count", true, branch->count);
	auxflow_text_string(annotation->text, place ? ", " : "");
	cells_open_json(annotation->text, &cells);
	auxflow_text_string(annotation->text, "}");
}

static void add_json_instruction(struct annotation *annotation,
				 const struct listed_instruction *item)
{
	struct auxflow_text *text = annotation->text;
	const struct auxflow_source_frame *frame = item->source;
	const struct loop *loop = item->loop;
	struct cells cells = { 0 };
	char address[24];

	snprintf(address, sizeof(address), "0x%" PRIx64, item->counts.address);
	cells_text(&cells, "address", address);
	cells_text(&cells, "text", item->text);
	cells_number(&cells, "count", true, item->counts.ran);
	cells_number(&cells, "taken", item->is_conditional, item->counts.taken);
	cells_number(&cells, "cycles", annotation->report->has_cycles, item->counts.cycles);
	cells_text(&cells, "file", frame ? frame->file : NULL);
	cells_number(&cells, "line", frame, frame ? frame->line : 0);
	cells_text(&cells, "source", source_text(annotation, item));
	cells_open_json(text, &cells);
	auxflow_text_string(text, ", \"targets\": [");
	write_targets(annotation, item, add_json_target);
	if (loop)
		auxflow_text_printf(
			text,
			"], \"loop\": {\"first\": \"0x%" PRIx64 "\", \"last\": \"0x%" PRIx64
			"\", \"depth\": %u, \"runs\": %" PRIu64 ", \"iterations\": %" PRIu64 "}}",
			loop->first, loop->last, loop->depth, loop->runs, loop->iterations);
	else
		auxflow_text_string(text, "], \"loop\": null}");
}

static void add_json_listing(struct annotation *annotation, bool is_first)
{
	const struct listing *listing = annotation->listing;
	struct cells cells = { 0 };

	cells_text(&cells, "name", listing->name);
	cells_text(&cells, "image", auxflow_image_short_name(listing->image->image));
	cells_cost(&cells, annotation->report, &listing->cost, false);
	auxflow_text_string(annotation->text, is_first ? "\n " : ",\n ");
	cells_open_json(annotation->text, &cells);
	auxflow_text_string(annotation->text, ", \"code\": [");
	for (size_t i = 0; i < listing->count; i++) {
		auxflow_text_string(annotation->text, i ? ",\n  " : "\n  ");
		add_json_instruction(annotation, &listing->items[i]);
	}
	auxflow_text_string(annotation->text, "]}");
}

static int heaviest_first(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	if (a->cost.instructions != b->cost.instructions)
		return COMPARE(b->cost.instructions, a->cost.instructions);
	return a->image != b->image ? COMPARE(a->image, b->image)
				    : COMPARE(a->items->counts.address, b->items->counts.address);
}

static int write_listings(struct annotation *annotation, struct listings *listings,
			  struct auxflow_error *error)
{
	struct report *report = annotation->report;
	bool is_json = report->format == FORMAT_JSON;

	qsort(listings->items, listings->count, sizeof(*listings->items), heaviest_first);
	if (is_json)
		open_json_report(report, "functions");
	else
		print_totals(report);
	for (size_t i = 0; i < listings->count; i++) {
		annotation->listing = &listings->items[i];
		if (find_loops(&listings->items[i], &report->arena))
			return auxflow_out_of_memory(error);
		if (is_json)
			add_json_listing(annotation, !i);
		else
			print_listing(annotation);
		if (auxflow_report_write_if_full(&report->out, error))
			return -1;
	}
	auxflow_text_string(annotation->text, is_json ? "]}\n" : "");
	return 0;
}

int write_annotation(struct report *report, const struct auxflow_counts_totals *totals,
		     struct auxflow_error *error)
{
	struct annotation annotation = { report, totals, .text = &report->out.text };
	struct listings listings = { 0 };
	int result;

	if (listings_find(&listings, report, totals))
		result = auxflow_out_of_memory(error);
	else if (!listings.count)
		result = fail_for_want_of_function(report, error);
	else
		result = write_listings(&annotation, &listings, error);
	listings_free(&listings);
	auxflow_text_free(&annotation.scratch);
	return result;
}
