/*
 * The top of the tree is made here, down to subtrees that are small enough to be a worker's task.
 * Each of those gets as many nodes as all forests have for it, and leaves some of them unused.
 */
#include "callstack/exact/paths/sum.h"

#include <stdlib.h>

#define TASKS_FOR_EACH_WORKER 16
#define NAMES_AT_A_TIME 256

/* A node of one forest. */
struct source {
	const struct tree *tree;
	const char *label;
	uint32_t node, name;
};

struct sources {
	struct source *items;
	size_t count, capacity;
};

/* A node of the sum, and the nodes that it is made of. */
struct task {
	uint32_t node, count;
	size_t first;
};

struct adder {
	struct auxflow_paths *paths;
	struct sources sources; /* a stack */
	uint32_t next;		/* node */
	/* Only for the top. */
	size_t largest_task;
	struct task *tasks;
	size_t task_count, task_capacity;
	struct sources task_sources;
};

const char *auxflow_paths_label(const struct auxflow_paths *paths, uint32_t function)
{
	return function & AUXFLOW_PATH_GROUP ? paths->log.groups[function ^ AUXFLOW_PATH_GROUP]
					     : auxflow_calls_label(paths->calls, function);
}

static bool push(struct sources *sources, const struct source *items, size_t count)
{
	if (sources->count + count > sources->capacity &&
	    auxflow_grow(&sources->items, &sources->capacity, sources->count + count,
			 sizeof(*items)))
		return false;
	memcpy(sources->items + sources->count, items, count * sizeof(*items));
	sources->count += count;
	return true;
}

static int by_label(const void *left, const void *right, void *calls)
{
	const struct source *a = left, *b = right;
	int order = a->name == b->name ? 0 : strcmp(a->label, b->label);

	return order || a->name == b->name ? order : auxflow_calls_compare(calls, a->name, b->name);
}

/* Gives the task's node the sums of its sources, and pushes their children. */
static bool gather(struct adder *adder, struct task task)
{
	struct auxflow_paths *paths = adder->paths;

	for (size_t i = task.first; i < task.first + task.count; i++) {
		const struct tree *tree = adder->sources.items[i].tree;
		uint32_t node = adder->sources.items[i].node;

		paths->nodes[task.node].weight += tree->nodes[node].weight;
		if (paths->counts)
			path_counts_add(&paths->counts[task.node], &tree->counts[node]);
		for (node = tree->nodes[node].child; node; node = tree->nodes[node].sibling) {
			uint32_t name = tree->nodes[node].name;

			if (!tree->nodes[node].size)
				continue;

			struct source child = { tree, auxflow_paths_label(paths, name), node,
						name };

			if (!child.label || !push(&adder->sources, &child, 1))
				return false;
		}
	}
	return true;
}

static size_t size_of(const struct adder *adder, struct task task)
{
	size_t size = 0;

	for (const struct source *source = adder->sources.items + task.first; task.count--;
	     source++)
		size += source->tree->nodes[source->node].size;
	return size;
}

static bool put_off(struct adder *adder, struct task task, size_t size)
{
	if (auxflow_grow(&adder->tasks, &adder->task_capacity, adder->task_count + 1, sizeof(task)))
		return false;
	adder->tasks[adder->task_count++] =
		(struct task){ task.node, task.count, adder->task_sources.count };
	adder->next = task.node + (uint32_t)size;
	return push(&adder->task_sources, adder->sources.items + task.first, task.count);
}

/* The recursion here and below is bounded by a few times AUXFLOW_MAX_DEPTH. */
static bool add_below(struct adder *adder, struct task task)
{
	struct auxflow_path *nodes = adder->paths->nodes;
	struct sources *sources = &adder->sources;
	size_t first = sources->count, size = adder->largest_task ? size_of(adder, task) : 1;
	uint32_t *link = &nodes[task.node].child;

	if (size && size <= adder->largest_task)
		return put_off(adder, task, size);
	if (!gather(adder, task))
		return false;
	if (sources->count - first > 1)
		qsort_r(sources->items + first, sources->count - first, sizeof(struct source),
			by_label, adder->paths->calls);
	nodes[task.node].total = nodes[task.node].weight;
	for (struct task child = { .first = first }; child.first < sources->count;
	     child.first += child.count) {
		uint32_t name = sources->items[child.first].name;

		for (child.count = 1; child.first + child.count < sources->count &&
				      sources->items[child.first + child.count].name == name;)
			child.count++;
		child.node = *link = adder->next++;
		nodes[child.node] = (struct auxflow_path){ .parent = task.node, .function = name };
		link = &nodes[child.node].sibling;
		if (!add_below(adder, child))
			return false;
		nodes[task.node].total += nodes[child.node].total;
	}
	sources->count = first;
	return true;
}

static int run_task(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	const struct adder *top = argument;
	struct task task = top->tasks[index];
	struct adder adder = { .paths = top->paths, .next = task.node + 1 };
	bool added = push(&adder.sources, top->task_sources.items + task.first, task.count) &&
		     add_below(&adder, (struct task){ task.node, task.count, 0 });

	free(adder.sources.items);
	return added ? 0 : auxflow_out_of_memory(error);
}

/* Adds the tasks' totals to the top's nodes. *@task is the next one that the walk will meet. */
static uint64_t add_up_top(const struct adder *top, uint32_t node, size_t *task)
{
	struct auxflow_path *nodes = top->paths->nodes;

	if (*task < top->task_count && top->tasks[*task].node == node) {
		++*task;
		return nodes[node].total;
	}
	nodes[node].total = nodes[node].weight;
	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
		nodes[node].total += add_up_top(top, child, task);
	return nodes[node].total;
}

/* The first indices measure a forest each, and the rest demangle some names. */
static int prepare(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct auxflow_paths *paths = argument;
	struct forest *forest = paths->forests.first;

	if (index >= paths->forests.count) {
		size_t first = (index - paths->forests.count) * NAMES_AT_A_TIME;
		uint32_t count = auxflow_calls_totals(paths->calls).functions;

		for (size_t i = first; i < first + NAMES_AT_A_TIME && i < count; i++)
			auxflow_calls_name(paths->calls, (uint32_t)i);
		return 0;
	}
	while (index--)
		forest = forest->next;
	if (!(forest == paths->last ? forest_replay(forest, &paths->log.text)
				    : forest_hear(forest, paths->log.latest_news)))
		return auxflow_out_of_memory(error);
	if (forest_root(forest, FINAL_ROOT))
		tree_measure(&forest->tree, forest_root(forest, FINAL_ROOT));
	return 0;
}

static bool make_top(struct adder *top)
{
	struct auxflow_paths *paths = top->paths;

	for (const struct forest *forest = paths->forests.first; forest; forest = forest->next) {
		struct source root = { .tree = &forest->tree,
				       .node = forest_root(forest, FINAL_ROOT) };

		paths->overflowed |= forest->tree.overflowed;
		if (root.node && !push(&top->sources, &root, 1))
			return false;
	}

	struct task all = { 1, (uint32_t)top->sources.count, 0 };
	size_t size = size_of(top, all) + 2;

	if (size > UINT32_MAX || !(paths->nodes = calloc(size, sizeof(*paths->nodes))) ||
	    (paths->forests.has_counts && !(paths->counts = calloc(size, sizeof(*paths->counts)))))
		return false;
	top->largest_task = size / TASKS_FOR_EACH_WORKER / auxflow_worker_count(paths->session) + 1;
	return add_below(top, all);
}

int paths_sum(struct auxflow_paths *paths, struct auxflow_error *error)
{
	size_t names = auxflow_calls_totals(paths->calls).functions / NAMES_AT_A_TIME + 1, task = 0;
	struct adder top = { .paths = paths, .next = 2 };

	if (!(paths->last = forests_take(&paths->forests, &paths->log.header)))
		return auxflow_out_of_memory(error);
	if (auxflow_parallel_for(paths->session, paths->forests.count + names, prepare, paths,
				 error))
		return -1;

	int result = make_top(&top) ? auxflow_parallel_for(paths->session, top.task_count, run_task,
							   &top, error)
				    : auxflow_out_of_memory(error);

	if (!result)
		add_up_top(&top, 1, &task);
	paths->tree = (struct auxflow_path_tree){ paths->nodes, paths->counts, top.next,
						  paths->log.left_out };
	free(top.sources.items);
	free(top.task_sources.items);
	free(top.tasks);
	return result;
}
