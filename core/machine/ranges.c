#include "machine/ranges.h"

#include "util/numbers.h"

struct range_node {
	struct range_node *child[2];
	const struct range *range;
	uint64_t start, end; /* as in @range, which a search then need not fetch */
	uint64_t epoch;
};

static uint64_t hash_range(const struct range *range)
{
	uint64_t hash = auxflow_hash(range->content, range->map.start);

	hash = auxflow_hash(auxflow_hash(hash, range->map.end), range->map.page_offset);
	return auxflow_hash(hash, 2U * range->is_identity + range->hides_kcore);
}

/* It comes from the heap address, which a recording cannot choose so as to unbalance the tree. */
static uint64_t priority(const struct range_node *node)
{
	return auxflow_hash(0, (uintptr_t)node->range);
}

static void *copy(struct range_editor *editor, const void *data, size_t size)
{
	void *memory = auxflow_arena_copy(editor->arena, data, size);

	if (!memory)
		*editor->out_of_memory = true;
	return memory;
}

/* Makes the node at @link safe to change. NULL if there is none, or no memory. */
static struct range_node *own(struct range_editor *editor, struct range_node **link)
{
	struct range_node *node = *link;

	if (node && node->epoch != editor->epoch && (node = copy(editor, node, sizeof(*node)))) {
		node->epoch = editor->epoch;
		*link = node;
	}
	return node;
}

static void insert(struct range_editor *editor, struct ranges *set, const struct range *range)
{
	struct range_node fresh = { .range = copy(editor, range, sizeof(*range)),
				    .start = range->map.start,
				    .end = range->map.end,
				    .epoch = editor->epoch };
	struct range_node *new = fresh.range ? copy(editor, &fresh, sizeof(fresh)) : NULL;
	struct range_node **link = &set->root, *node;

	if (!new)
		return;
	while (*link && priority(*link) > priority(new)) {
		if (!(node = own(editor, link)))
			return;
		link = &node->child[range->map.start > node->start];
	}

	/* The subtree that was here is split between the two sides of the new node. */
	struct range_node *rest = *link, **ends[2] = { &new->child[0], &new->child[1] };

	*link = new;
	while ((node = own(editor, &rest))) {
		int side = node->start > range->map.start;

		*ends[side] = node;
		ends[side] = &node->child[!side];
		rest = *ends[side];
		*ends[side] = NULL;
	}
	set->hash += hash_range(range);
}

static void erase(struct range_editor *editor, struct ranges *set, const struct range *range)
{
	struct range_node **link = &set->root, *node;

	while ((*link)->range != range) {
		if (!(node = own(editor, link)))
			return;
		link = &node->child[range->map.start > node->start];
	}

	/* Its two subtrees are merged in its place. */
	struct range_node *parts[2] = { (*link)->child[0], (*link)->child[1] };

	while (parts[0] && parts[1]) {
		int side = priority(parts[1]) > priority(parts[0]);

		if (!(node = own(editor, &parts[side])))
			break;
		*link = node;
		link = &node->child[!side];
		parts[side] = *link;
	}
	*link = parts[0] ? parts[0] : parts[1];
	set->hash -= hash_range(range);
}

void ranges_clear(struct range_editor *editor, struct ranges *set, uint64_t start, uint64_t end)
{
	const struct range *old;

	while (start < end && !*editor->out_of_memory && (old = ranges_from(set, start)) &&
	       old->map.start < end) {
		struct range below = *old, above = *old;

		erase(editor, set, old);
		below.map.end = start;
		above.map.start = end;
		above.map.page_offset += end - old->map.start;
		if (old->map.start < start)
			insert(editor, set, &below);
		if (old->map.end > end)
			insert(editor, set, &above);
	}
}

void ranges_put(struct range_editor *editor, struct ranges *set, const struct range *range)
{
	ranges_clear(editor, set, range->map.start, range->map.end);
	if (range->map.start < range->map.end && !*editor->out_of_memory)
		insert(editor, set, range);
}

const struct range *ranges_from(const struct ranges *set, uint64_t address)
{
	const struct range *lowest = NULL;

	for (const struct range_node *node = set->root; node;) {
		bool is_below = node->end <= address;

		if (!is_below) {
			lowest = node->range;
			if (node->start <= address)
				break;
		}
		node = node->child[is_below];
	}
	return lowest;
}

void ranges_narrow(const struct ranges *set, uint64_t address, uint64_t *start, uint64_t *end)
{
	for (const struct range_node *node = set->root; node;) {
		if (node->start <= address)
			*start = greater(*start, node->end <= address ? node->end : node->start);
		if (node->end > address)
			*end = lesser(*end, node->start > address ? node->start : node->end);
		node = node->child[node->end <= address];
	}
}
