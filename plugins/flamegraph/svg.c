/* A picture that is complete without its script. The script only adds zoom and search. */
#include "formats.h"

#include <inttypes.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADER = 76,
	ROW = 17,
	LETTER = 7,	   /* pixels, of an 11.6 pixel monospace font */
	NARROWEST = 10000, /* one part in so many */
	LONGEST_LABEL = WIDTH / LETTER,
};

static const char style[] =
	"<style>text{font:11.6px monospace;fill:#111}#title{font:bold 16px sans-serif}"
	"#frames g{cursor:pointer}#frames text{pointer-events:none}"
	"#frames g:hover rect{stroke:#000}.found rect{fill:#d55ff0}.outer{opacity:.55}"
	".hidden{display:none}#reset{cursor:pointer;fill:#05c}</style>\n";

/* Each frame's data-at holds its offset and weight. The three numbers are the enum's. */
static const char script[] =
	"<script><![CDATA[\n"
	"const byId = id => document.getElementById(id);\n"
	"const [width, margin, letter] = byId('frames').dataset.sizes.split(' ').map(Number);\n"
	"const frames = [...byId('frames').children].map(g => {\n"
	"  const [at, weight] = g.dataset.at.split(' ').map(Number);\n"
	"  const [title, rect, text] = g.children, about = title.textContent;\n"
	"  return g.frame = {g, at, weight, rect, text, about, y: +rect.getAttribute('y'),\n"
	"                    name: about.slice(0, about.lastIndexOf(' ('))};\n"
	"});\n"
	"function zoom(to) {\n"
	"  const scale = (width - 2 * margin) / to.weight;\n"
	"  for (const f of frames) {\n"
	"    const from = Math.max(f.at, to.at);\n"
	"    const size = (Math.min(f.at + f.weight, to.at + to.weight) - from) * scale;\n"
	"    f.g.classList.toggle('hidden', size <= 0);\n"
	"    if (size <= 0) continue;\n"
	"    const x = margin + (from - to.at) * scale, room = Math.floor((size - 4) / letter);\n"
	"    f.g.classList.toggle('outer', f.y < to.y);\n"
	"    f.rect.setAttribute('x', x);\n"
	"    f.rect.setAttribute('width', size);\n"
	"    f.text.setAttribute('x', x + 3);\n"
	"    f.text.textContent = room < 3 ? '' :\n"
	"      f.name.length > room ? f.name.slice(0, room - 2) + '..' : f.name;\n"
	"  }\n"
	"  byId('reset').classList.toggle('hidden', to === frames[0]);\n"
	"}\n"
	"function search(words) {\n"
	"  let pattern = null, found = 0, end = 0;\n"
	"  try { pattern = new RegExp(words); } catch (error) {}\n"
	"  for (const f of frames) {\n"
	"    const hit = !!words && (f.name.includes(words) || !!pattern?.test(f.name));\n"
	"    f.g.classList.toggle('found', hit);\n"
	"    if (hit && f.at >= end) { found += f.weight; end = f.at + f.weight; }\n"
	"  }\n"
	"  byId('found').textContent =\n"
	"    words ? 'found: ' + (100 * found / frames[0].weight).toFixed(2) + '%' : '';\n"
	"}\n"
	"const frameOf = event => event.target.parentNode.frame;\n"
	"byId('frames').onclick = event => zoom(frameOf(event));\n"
	"byId('frames').onmouseover = event => byId('about').textContent = frameOf(event).about;\n"
	"byId('reset').onclick = () => zoom(frames[0]);\n"
	"byId('search').oninput = event => search(event.target.value);\n"
	"window.onkeydown = event => {\n"
	"  if (event.key === 'Escape') { search(byId('search').value = ''); zoom(frames[0]); }\n"
	"};\n"
	"]]></script>\n";

static uint32_t height_of(const struct node *nodes, uint32_t node)
{
	uint32_t most = 0;

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling) {
		uint32_t height = height_of(nodes, child);

		most = height > most ? height : most;
	}
	return most + 1;
}

/* Warm for user code, blue for a kernel's, and grey for what is no function. */
static uint32_t colour_of(const struct tree *tree, uint32_t name, const char *text)
{
	const struct auxflow_function *function =
		name && !(name & TREE_LABEL) ? auxflow_calls_function(tree->calls, name) : NULL;
	uint32_t hash = (uint32_t)auxflow_hash_bytes(0, text, strlen(text));
	uint32_t shade = hash % 80, tint = hash >> 16 & 31;

	if (!function || !function->image)
		return 0xcccccc;
	if (function->in_kernel)
		return (110 + tint) << 16 | (165 + shade / 2) << 8 | 240;
	return (224 + tint) << 16 | (125 + shade + tint) << 8 | (60 + tint);
}

static void add_label(struct auxflow_text *text, const char *name, double width)
{
	size_t room = width > 4 ? (size_t)(width - 4) / LETTER : 0;
	char cut[LONGEST_LABEL + 1];

	if (room < 3)
		return;
	if (strlen(name) <= room) {
		auxflow_text_xml(text, name);
		return;
	}
	for (room -= 2; room && (name[room] & 0xc0) == 0x80;)
		room--;
	memcpy(cut, name, room);
	memcpy(cut + room, "..", 3);
	auxflow_text_xml(text, cut);
}

static void add_frame(struct graph *graph, const struct node *node, uint64_t at, uint32_t row)
{
	struct auxflow_text *text = &graph->out->text;
	const char *name = row ? tree_name(graph->tree, node->name) : "all";
	uint64_t all = graph->tree->nodes[graph->root].weight;
	double share = 1 / (double)(all ? all : 1), scale = (WIDTH - 2 * MARGIN) * share;
	double x = MARGIN + (double)at * scale, width = (double)node->weight * scale;
	uint32_t y = HEADER + row * ROW;

	auxflow_text_printf(text, "<g data-at=\"%" PRIu64 " %" PRIu64 "\"><title>", at,
			    node->weight);
	auxflow_text_xml(text, name);
	auxflow_text_printf(
		text,
		" (%" PRIu64 " %s, %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" "
		"height=\"%d\" fill=\"#%06x\"/><text x=\"%.1f\" y=\"%u\">",
		node->weight, graph->unit, 100 * (double)node->weight * share, x, y, width, ROW - 1,
		colour_of(graph->tree, node->name, name), x + 3, y + ROW - 5);
	add_label(text, name, width);
	auxflow_text_string(text, "</text></g>\n");
}

static int add_frames(struct graph *graph, uint32_t node, uint64_t at, uint32_t row)
{
	const struct node *nodes = graph->tree->nodes;

	add_frame(graph, &nodes[node], at, row);
	if (auxflow_report_write_if_full(graph->out, graph->error))
		return -1;
	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling) {
		if (add_frames(graph, child, at, row + 1))
			return -1;
		at += nodes[child].weight;
	}
	return 0;
}

static void add_header(struct graph *graph)
{
	struct auxflow_text *text = &graph->out->text;
	uint32_t height = HEADER + height_of(graph->tree->nodes, graph->root) * ROW + MARGIN;
	uint64_t gaps = auxflow_calls_totals(graph->tree->calls).gaps;

	auxflow_text_printf(text,
			    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
			    "xmlns=\"http://www.w3.org/2000/svg\" "
			    "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n%s"
			    "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
			    "<text id=\"title\" x=\"%d\" y=\"24\">",
			    WIDTH, height, WIDTH, height, style, MARGIN);
	auxflow_text_xml(text, graph->title);
	auxflow_text_printf(text, "</text>\n<text x=\"%d\" y=\"46\">%" PRIu64 " %s", MARGIN,
			    graph->tree->nodes[graph->root].weight, graph->unit);
	if (gaps)
		auxflow_text_printf(text, "; gaps in the trace: %" PRIu64, gaps);
	auxflow_text_printf(
		text,
		"</text>\n<text id=\"about\" x=\"%d\" y=\"66\">Click a frame to zoom.</text>\n"
		"<text id=\"reset\" class=\"hidden\" x=\"%d\" y=\"46\">Reset zoom</text>\n"
		"<text id=\"found\" x=\"%d\" y=\"46\"/>\n"
		"<foreignObject x=\"%d\" y=\"6\" width=\"240\" height=\"28\"><input id=\"search\" "
		"xmlns=\"http://www.w3.org/1999/xhtml\" placeholder=\"Search\" "
		"style=\"width:230px\"/></foreignObject>\n"
		"<g id=\"frames\" data-sizes=\"%d %d %d\">\n",
		MARGIN, WIDTH - 360, WIDTH - 250, WIDTH - 250, WIDTH, MARGIN, LETTER);
}

int write_svg(struct graph *graph)
{
	if (!tree_finish(graph->tree, graph->root, NARROWEST))
		return auxflow_out_of_memory(graph->error);
	add_header(graph);
	if (add_frames(graph, graph->root, 0, 0))
		return -1;
	auxflow_text_printf(&graph->out->text, "</g>\n%s</svg>\n", script);
	return 0;
}
