#include "flame.h"

#include "flame_script.h"
#include "short_names.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
	WIDTH = 1200, /* where no script runs */
	MARGIN = 10,
	HEADER = 76,
	ROW = 17,
	LETTER = 7, /* pixels, of an 11.6 pixel monospace font */
};

struct drawing {
	const struct flame *flame;
	struct auxflow_text *text;
	struct auxflow_text brief, label;
	uint64_t *next; /* by row: the offset of its next frame */
};

bool flame_add(struct flame *flame, struct flame_frame frame)
{
	if (auxflow_grow(&flame->frames, &flame->capacity, flame->count + 1, sizeof(frame)))
		return false;
	flame->frames[flame->count++] = frame;
	return true;
}

void flame_free(struct flame *flame)
{
	free(flame->frames);
}

/* Warm for user code, blue for a kernel's, and grey for what is no function. */
static uint32_t colour_of_kind(const struct flame_frame *frame)
{
	uint32_t hash = (uint32_t)auxflow_hash_bytes(0, frame->name, strlen(frame->name));
	uint32_t shade = hash % 80, tint = hash >> 16 & 31;
	uint32_t colour = frame->kind == FLAME_KERNEL
				  ? (110 + tint) << 16 | (165 + shade / 2) << 8 | 240
				  : (224 + tint) << 16 | (125 + shade + tint) << 8 | (60 + tint);

	if (frame->kind == FLAME_OTHER)
		return 0xcccccc;
	/* Half way to white. */
	return frame->is_inlined ? colour >> 1 | 0x808080 : colour;
}

/* Red for more and blue for less. The slightest change is told from none. */
static uint32_t colour_of_change(const struct flame_frame *frame)
{
	if (frame->old == frame->new)
		return 0xe4e4e4;

	bool grew = frame->new > frame->old;
	double kept = grew ? (double)frame->old / (double)frame->new
			   : (double)frame->new / (double)frame->old;
	uint32_t pale = 100 + (uint32_t)(120 * kept * kept);

	return grew ? 0xff0000 | pale << 8 | pale : pale << 16 | (128 + pale / 2) << 8 | 0xff;
}

static void add_change(struct auxflow_text *text, const struct flame_frame *frame, const char *unit)
{
	auxflow_text_printf(text, "%" PRIu64 " to %" PRIu64 " %s, ", frame->old, frame->new, unit);
	if (frame->old == frame->new)
		auxflow_text_string(text, "no change");
	else if (!frame->old || !frame->new)
		auxflow_text_string(text, frame->new ? "new" : "gone");
	else
		auxflow_text_printf(text, "%+.2f%%",
				    100 * ((double)frame->new / (double)frame->old - 1));
}

static void add_title(struct drawing *drawing, const struct flame_frame *frame, double share)
{
	struct auxflow_text *text = drawing->text;

	auxflow_text_string(text, "<title>");
	auxflow_text_xml(text, frame->name);
	auxflow_text_string(text, " (");
	if (drawing->flame->compares)
		add_change(text, frame, drawing->flame->unit);
	else
		auxflow_text_printf(text, "%" PRIu64 " %s, %.2f%%", frame->weight,
				    drawing->flame->unit, 100 * share);
	auxflow_text_printf(text, "%s)</title>", frame->is_inlined ? ", inlined" : "");
}

static bool shorten(struct drawing *drawing, const char *name, double width)
{
	size_t room = width > 4 ? (size_t)(width - 4) / LETTER : 0;

	drawing->brief.length = drawing->label.length = 0;
	name_without_arguments(&drawing->brief, name);
	if (room >= 3 && !drawing->brief.failed)
		name_to_fit(&drawing->label, name, drawing->brief.data, room);
	return !drawing->brief.failed && !drawing->label.failed;
}

static bool add_frame(struct drawing *drawing, const struct flame_frame *frame)
{
	struct auxflow_text *text = drawing->text;
	uint64_t all = drawing->flame->frames[0].weight, at = drawing->next[frame->row];
	double share = 1 / (double)(all ? all : 1), scale = (WIDTH - 2 * MARGIN) * share;
	double x = MARGIN + (double)at * scale, width = (double)frame->weight * scale;
	uint32_t y = HEADER + frame->row * ROW;

	drawing->next[frame->row] += frame->weight;
	drawing->next[frame->row + 1] = at;
	if (!shorten(drawing, frame->name, width))
		return false;
	auxflow_text_printf(text, "<g%s data-at=\"%" PRIu64 " %" PRIu64,
			    frame->is_inlined ? " class=\"inlined\"" : "", at, frame->weight);
	if (strcmp(drawing->brief.data, frame->name)) {
		auxflow_text_string(text, "\" data-brief=\"");
		auxflow_text_xml(text, drawing->brief.data);
	}
	auxflow_text_string(text, "\">");
	add_title(drawing, frame, (double)frame->weight * share);
	auxflow_text_printf(text,
			    "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" "
			    "fill=\"#%06x\"/><text x=\"%.1f\" y=\"%u\">",
			    x, y, width, ROW - 1,
			    drawing->flame->compares ? colour_of_change(frame)
						     : colour_of_kind(frame),
			    x + 3, y + ROW - 5);
	auxflow_text_xml(text, drawing->label.length ? drawing->label.data : "");
	auxflow_text_string(text, "</text></g>\n");
	return true;
}

static void add_start(struct auxflow_text *text, uint32_t height)
{
	auxflow_text_printf(text,
			    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
			    "xmlns=\"http://www.w3.org/2000/svg\" "
			    "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n%s"
			    "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
			    "<g id=\"frames\" data-sizes=\"%d %u\">\n",
			    WIDTH, height, WIDTH, height, flame_style, MARGIN, height);
}

/* It comes after the frames, since it stays on top of them when the page is scrolled. */
static void add_header(struct auxflow_text *text, const struct flame *flame)
{
	auxflow_text_printf(text,
			    "<g id=\"header\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n"
			    "<text id=\"title\" x=\"%d\" y=\"24\">",
			    HEADER - 1, MARGIN);
	auxflow_text_xml(text, flame->title);
	auxflow_text_printf(text, "</text>\n<text id=\"total\" x=\"%d\" y=\"46\">", MARGIN);
	if (flame->compares)
		add_change(text, flame->frames, flame->unit);
	else
		auxflow_text_printf(text, "%" PRIu64 " %s", flame->frames->weight, flame->unit);
	auxflow_text_xml(text, flame->remark ? flame->remark : "");
	auxflow_text_printf(
		text,
		"</text>\n<text id=\"help\" x=\"%d\" y=\"66\">%s</text>\n"
		"<g id=\"controls\" transform=\"translate(%d 0)\">"
		"<text id=\"found\" x=\"-250\" y=\"46\"/>\n"
		"<text id=\"reset\" class=\"hidden\" x=\"-82\" y=\"46\">Reset zoom</text>\n"
		"<foreignObject x=\"-250\" y=\"6\" width=\"240\" height=\"28\"><input "
		"id=\"search\" "
		"xmlns=\"http://www.w3.org/1999/xhtml\" placeholder=\"Search\" "
		"style=\"width:230px\"/></foreignObject></g></g>\n",
		MARGIN, flame->compares ? "Red grew, blue shrank." : "", WIDTH);
}

static const char overlay[] =
	"<foreignObject id=\"overlay\" width=\"100%\" height=\"100%\"><div id=\"about\" "
	"class=\"hidden\" xmlns=\"http://www.w3.org/1999/xhtml\"><div id=\"name\"/>"
	"<div id=\"figures\"/></div></foreignObject>\n";

int flame_write(const struct flame *flame, struct auxflow_report *out, struct auxflow_error *error)
{
	struct drawing drawing = { .flame = flame, .text = &out->text };
	uint32_t rows = 0;
	int result = 0;

	for (size_t i = 0; i < flame->count; i++)
		rows = flame->frames[i].row < rows ? rows : flame->frames[i].row + 1;
	if (!(drawing.next = calloc(rows + 1, sizeof(*drawing.next))))
		return auxflow_out_of_memory(error);
	add_start(&out->text, HEADER + rows * ROW + MARGIN);
	for (size_t i = 0; i < flame->count && !result; i++)
		result = add_frame(&drawing, &flame->frames[i])
				 ? auxflow_report_write_if_full(out, error)
				 : auxflow_out_of_memory(error);
	auxflow_text_string(&out->text, "</g>\n");
	add_header(&out->text, flame);
	auxflow_text_printf(&out->text, "%s%s</svg>\n", overlay, flame_script);
	auxflow_text_free(&drawing.brief);
	auxflow_text_free(&drawing.label);
	free(drawing.next);
	return result;
}
