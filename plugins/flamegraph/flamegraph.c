/* "auxflow flamegraph": the weight of every call path, as an SVG or as folded stacks. */
#include "formats.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_PATH "flamegraph.svg"

enum {
	OPTION_OUTPUT,
	OPTION_FOLDED,
	OPTION_WEIGHT,
	OPTION_REVERSE,
	OPTION_TITLE
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to " DEFAULT_PATH "; - is standard output" },
	[OPTION_FOLDED] = { "folded", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			    "print folded stacks instead of writing an SVG" },
	[OPTION_WEIGHT] = { "weight", AUXFLOW_OPTION_CHOICE, 0, "instructions|cycles|time",
			    "instructions", "what a frame's width counts" },
	[OPTION_REVERSE] = { "reverse", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			     "put callees first, and their callers after them" },
	[OPTION_TITLE] = { "title", AUXFLOW_OPTION_TEXT, 0, "TEXT", NULL,
			   "the SVG's heading, instead of the recording's name" },
};

/* In the order of the choices. */
static const struct {
	enum auxflow_weight weight;
	const char *unit;
} weights[] = {
	{ AUXFLOW_WEIGHT_INSTRUCTIONS, "instructions" },
	{ AUXFLOW_WEIGHT_CYCLES, "cycles" },
	{ AUXFLOW_WEIGHT_TRACED_TIME, "ns" },
};

struct flamegraph {
	struct tree tree;
	uint32_t root;
	const struct auxflow_setting *settings;
	const char *recording;
	struct auxflow_report out;
};

/* A thread's paths join the others' when it ends, since only then is its name known. */
struct path {
	uint32_t root;
	uint32_t marker; /* the depth of the upper segment's */
	uint32_t *nodes; /* by depth */
	size_t capacity;
};

static void free_path(void *data)
{
	free(((struct path *)data)->nodes);
	free(data);
}

static uint32_t labelled(struct tree *tree, uint32_t parent, const char *text)
{
	uint32_t name = parent ? tree_label(tree, text) : 0;

	return name ? tree_child(tree, parent, name) : 0;
}

static uint32_t node_of_thread(struct flamegraph *graph, const struct auxflow_thread *thread)
{
	uint32_t parent = graph->root;
	char machine[32] = "[guest]";

	if (thread->machine_pid)
		snprintf(machine, sizeof(machine), "[guest %d]", thread->machine_pid);
	if (thread->in_guest)
		parent = labelled(&graph->tree, parent, machine);
	return labelled(&graph->tree, parent, *thread->comm ? thread->comm : "[unknown]");
}

static bool merge(struct tree *tree, uint32_t node, uint32_t root)
{
	return node && tree_merge(tree, node, root);
}

static bool has_room(struct path *path, size_t depth)
{
	return depth < path->capacity ||
	       !auxflow_grow(&path->nodes, &path->capacity, depth + 1, sizeof(*path->nodes));
}

static bool open_segment(struct tree *tree, const struct auxflow_move *move)
{
	struct path *path = move->thread->data;

	if (!path && !(path = move->thread->data = calloc(1, sizeof(*path))))
		return false;
	if (!path->root && !(path->root = tree_add_root(tree)))
		return false;
	path->marker = move->depth;
	return has_room(path, move->depth) && (path->nodes[move->depth] = tree_add_root(tree));
}

static bool take_rare(struct flamegraph *graph, const struct auxflow_move *move)
{
	struct tree *tree = &graph->tree;
	struct path *path = move->thread->data;
	uint32_t depth = move->depth;

	switch (move->kind) {
	case AUXFLOW_MOVE_OPEN:
		return open_segment(tree, move);
	case AUXFLOW_MOVE_INFER:
		if (!has_room(path, depth))
			return false;
		path->nodes[depth] = path->nodes[depth - 1];
		path->nodes[depth - 1] = tree_add_above(tree, path->nodes[depth], move->function);
		return path->nodes[depth - 1];
	case AUXFLOW_MOVE_ATTACH:
		return merge(tree, path->nodes[depth], path->nodes[path->marker]);
	case AUXFLOW_MOVE_CLOSE:
		return merge(tree, path->root, path->nodes[depth]);
	case AUXFLOW_MOVE_END:
		return merge(tree, node_of_thread(graph, move->thread), path->root);
	default:
		return true;
	}
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct flamegraph *graph = self;
	struct tree *tree = &graph->tree;

	for (const struct auxflow_move *move = moves; move < moves + count; move++) {
		struct path *path = move->thread->data;
		uint32_t depth = move->depth;

		if (move->kind == AUXFLOW_MOVE_LEAVE) {
			if (move->flags & AUXFLOW_MOVE_WANTED)
				tree->nodes[path->nodes[depth]].weight += move->self;
		} else if (move->kind == AUXFLOW_MOVE_ENTER) {
			if (!has_room(path, depth) ||
			    !(path->nodes[depth] =
				      tree_child(tree, path->nodes[depth - 1], move->function)))
				return auxflow_out_of_memory(error);
		} else if (!take_rare(graph, move)) {
			return auxflow_out_of_memory(error);
		}
	}
	return 0;
}

static void destroy(void *self)
{
	struct flamegraph *graph = self;

	auxflow_calls_destroy(graph->tree.calls);
	auxflow_report_close(&graph->out);
	tree_free(&graph->tree);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct flamegraph *graph = *self;
	const struct auxflow_setting *settings = setup->settings;
	const char *path = settings[OPTION_OUTPUT].text;
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.weight = weights[settings[OPTION_WEIGHT].number].weight,
		.self = graph,
		.take = take,
		.free_data = free_path,
	};

	setup->rough_order = true;
	graph->settings = settings;
	graph->recording = auxflow_session_source(setup->session)->recording->path;
	if (calls_options.weight == AUXFLOW_WEIGHT_TRACED_TIME && setup->trace->timeless)
		return auxflow_fail(error, "%s: its trace has no times; use --weight instructions",
				    graph->recording);
	if (!path)
		path = settings[OPTION_FOLDED].number ? "-" : DEFAULT_PATH;
	if (!(graph->root = tree_add_root(&graph->tree)))
		return auxflow_out_of_memory(error);
	if (!(graph->tree.calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	return auxflow_report_open(&graph->out, setup, path, error) ? -1 : 1;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	return auxflow_calls_follow(((struct flamegraph *)self)->tree.calls, flow, error);
}

static void explain(const struct flamegraph *self)
{
	auxflow_calls_warn(self->tree.calls);
	if (self->tree.overflowed)
		auxflow_warn(
			"there are more than %d call paths; the later ones weigh on their callers",
			TREE_MOST_NODES);
	if (!self->tree.nodes[self->root].weight)
		auxflow_warn("the graph is empty: the trace has no %s, or none passes the filters",
			     self->settings[OPTION_WEIGHT].text);
	if (!self->settings[OPTION_OUTPUT].text && !self->out.output.is_stream)
		fputs("auxflow: wrote " DEFAULT_PATH "\n", stderr);
}

static int flush(void *argument, struct auxflow_error *error)
{
	struct flamegraph *self = argument;
	const struct auxflow_setting *settings = self->settings;
	struct graph graph = {
		.tree = &self->tree,
		.root = self->root,
		.title =
			settings[OPTION_TITLE].text ? settings[OPTION_TITLE].text : self->recording,
		.unit = weights[settings[OPTION_WEIGHT].number].unit,
		.reversed = settings[OPTION_REVERSE].number,
		.out = &self->out,
		.error = error,
	};

	if (auxflow_calls_finish(self->tree.calls, error) ||
	    (settings[OPTION_FOLDED].number ? write_folded(&graph) : write_svg(&graph)) ||
	    auxflow_report_publish(&self->out, error))
		return -1;
	explain(self);
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "flamegraph",
		      .summary = "draw an exact flame graph, or print folded stacks",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct flamegraph),
		      .create = create, .synthesize = synthesize, .flush = flush,
		      .destroy = destroy)
