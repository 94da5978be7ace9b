#include "callgrind.h"

#include "lines.h"

/* Valgrind's name for a file or an object that is not known. */
#define UNKNOWN "???"

struct image_listing {
	const struct report *report;
	const struct auxflow_counted_image *image;
	bool has_lines;
};

/* A name that began with "(1)" would be taken for a reference to an earlier one. */
static void add_name(struct auxflow_text *text, const char *key, const char *name)
{
	auxflow_text_string(text, key);
	if (name[0] == '(' && name[1] >= '0' && name[1] <= '9')
		auxflow_text_string(text, "_");
	auxflow_text_plain(text, name, "");
	auxflow_text_string(text, "\n");
}

static void add_cost(struct auxflow_text *text, const struct report *report,
		     const struct auxflow_cost *cost)
{
	text_decimal(text, cost->instructions, report->has_cycles || report->has_time ? ' ' : '\n');
	if (report->has_cycles)
		text_decimal(text, cost->cycles, report->has_time ? ' ' : '\n');
	if (report->has_time)
		text_decimal(text, cost->time, '\n');
}

static void add_header(struct report *report, const char *positions)
{
	struct auxflow_text *text = &report->out.text;

	auxflow_text_string(
		text, "# callgrind format\nversion: 1\ncreator: auxflow " AUXFLOW_VERSION "\n");
	add_name(text, "cmd: ", report->recording);
	if (report->loss.errors) {
		auxflow_text_string(text, "desc: Lost: ");
		loss_describe(text, &report->loss);
		auxflow_text_string(text, "\n");
	}
	auxflow_text_printf(text, "positions: %s\nevents: Ir%s%s\nsummary: ", positions,
			    report->has_cycles ? " Cycles" : "", report->has_time ? " ns" : "");
	add_cost(text, report, &report->cost);
}

static const char *object_of(const struct row *row)
{
	return row->image ? auxflow_image_name(row->image) : UNKNOWN;
}

static void format_functions(const void *argument, size_t first, size_t end,
			     struct auxflow_text *text)
{
	const struct call_graph *graph = argument;

	for (size_t i = first; i < end; i++) {
		const struct row *row = &graph->rows[i];

		add_name(text, "\nob=", object_of(row));
		add_name(text, "fl=" UNKNOWN "\nfn=", row->label);
		auxflow_text_string(text, "0 ");
		add_cost(text, graph->report, &row->self);
		for (const struct arc *arc = graph->links[i].first_arc; arc; arc = arc->next) {
			const struct row *callee = &graph->rows[arc->callee];

			if (callee->image != row->image)
				add_name(text, "cob=", object_of(callee));
			add_name(text, "cfn=", callee->label);
			/* Readers take the cost after no calls for the caller's own. */
			auxflow_text_string(text, "calls=");
			text_decimal(text, arc->calls ? arc->calls : 1, ' ');
			auxflow_text_string(text, "0\n0 ");
			add_cost(text, graph->report, &arc->outermost);
		}
	}
}

int write_callgrind_calls(const struct call_graph *graph, struct auxflow_error *error)
{
	add_header(graph->report, "line");
	return report_write_items(graph->report, graph->row_count, format_functions, graph, error);
}

static void add_function(struct auxflow_text *text, const struct auxflow_counted_image *image,
			 const struct auxflow_counted_function *function, const char *file)
{
	struct auxflow_text name = { 0 };

	auxflow_counted_name(&name, image, function);
	auxflow_text_append(&name, "", 1);
	add_name(text, "\nfl=", file);
	add_name(text, "fn=", name.failed ? "" : name.data);
	text->failed |= name.failed;
	auxflow_text_free(&name);
}

static const char *file_at(const struct image_listing *listing, uint64_t address)
{
	const struct auxflow_source_frame *frame =
		listing->has_lines && address ? line_at(listing->image, address) : NULL;

	return frame ? frame->file : UNKNOWN;
}

static void format_instructions(const void *argument, size_t first, size_t end,
				struct auxflow_text *text)
{
	const struct image_listing *listing = argument;
	const struct auxflow_counted_image *image = listing->image;
	uint64_t start = 0;
	const char *file = NULL;

	for (size_t i = first; i < end; i++) {
		const struct auxflow_counted_instruction *counts = &image->instructions[i];
		struct auxflow_counted_function function =
			auxflow_counted_function(image, counts->address);
		const struct auxflow_source_frame *frame =
			listing->has_lines ? line_at(image, counts->address) : NULL;

		if (!file || function.start != start)
			add_function(text, image, &function,
				     file = file_at(listing, function.start));
		start = function.start;
		if (frame && strcmp(frame->file, file) != 0)
			add_name(text, "fi=", file = frame->file);
		auxflow_text_string(text, "0x");
		text_hexadecimal(text, counts->address, ' ');
		text_decimal(text, frame ? frame->line : 0, ' ');
		add_cost(text, listing->report,
			 &(struct auxflow_cost){ counts->ran, counts->cycles, counts->time });
	}
}

int write_callgrind_lines(struct report *report, const struct auxflow_counts_totals *totals,
			  struct auxflow_error *error)
{
	struct auxflow_cost unplaced = unplaced_cost(report, totals);

	add_header(report, "instr line");
	for (size_t i = 0; i < totals->image_count; i++) {
		const struct auxflow_counted_image *image = &totals->images[i];

		if (!image->instruction_count)
			continue;

		struct image_listing listing = { report, image, has_lines(image) };

		add_name(&report->out.text, "\nob=", auxflow_image_name(image->image));
		if (report_write_items(report, image->instruction_count, format_instructions,
				       &listing, error))
			return -1;
	}
	auxflow_text_string(&report->out.text,
			    "\nob=" UNKNOWN "\nfl=" UNKNOWN "\nfn=[unknown]\n0 0 ");
	add_cost(&report->out.text, report, &unplaced);
	return 0;
}
