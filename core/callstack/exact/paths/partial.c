#include "callstack/exact/paths/partial.h"

#include <stdlib.h>

/* A node takes two moves, so its number has 16 bits, and the table is at most half full. */
#define MOST_NODES (AUXFLOW_MOST_MOVES / 2 + 1)
#define MOST_SLOTS (1 << 17)

struct open_call {
	uint32_t node;
	struct work callees; /* theirs so far, plus the count at the call's start */
	struct work start;
};

struct partial_maker {
	struct partial_header header;
	uint32_t shift; /* from a hash to a slot */
	uint16_t slots[MOST_SLOTS];
	struct partial_node nodes[MOST_NODES];
	struct auxflow_path_counts counts[MOST_NODES];
	struct open_call open[AUXFLOW_MAX_INLINED_DEPTH];
};

static void clear(struct partial_maker *maker, size_t moves)
{
	maker->header = (struct partial_header){ .count = 1 };
	maker->nodes[0] = (struct partial_node){ 0 };
	maker->counts[0] = (struct auxflow_path_counts){ 0 };
	maker->open[0] = (struct open_call){ 0 };
	maker->shift = (uint32_t)__builtin_clz((uint32_t)moves);
	memset(maker->slots, 0, ((UINT32_MAX >> maker->shift) + (size_t)1) * sizeof(*maker->slots));
}

static inline uint32_t child_of(struct partial_maker *maker, uint32_t parent, uint32_t function)
{
	uint32_t slot = (parent * 0x9e3779b1U + function * 0x85ebca6bU) >> maker->shift, node;

	for (; (node = maker->slots[slot]); slot = (slot + 1) & UINT32_MAX >> maker->shift)
		if (maker->nodes[node].parent == parent && maker->nodes[node].function == function)
			return node;
	node = maker->slots[slot] = (uint16_t)maker->header.count++;
	maker->nodes[node] = (struct partial_node){ parent, function, 0 };
	return node;
}

static void count_move(struct partial_maker *maker, const struct auxflow_move *move, size_t known)
{
	struct open_call *call = &maker->open[move->depth];
	struct work now = work_at(move);

	if (call->node >= known)
		maker->counts[call->node] = (struct auxflow_path_counts){ 0 };
	if (move->kind == AUXFLOW_MOVE_ENTER) {
		call->start = call->callees = now;
		return;
	}

	struct work own = work_minus(now, call->callees);

	call[-1].callees = work_plus(call[-1].callees, work_minus(now, call->start));
	if (move->flags & AUXFLOW_MOVE_WANTED)
		path_counts_add(&maker->counts[call->node],
				&(struct auxflow_path_counts){ move->flags & AUXFLOW_MOVE_CALLED,
							       own.instructions, own.cycles });
}

bool partial_make(struct partial_maker **state, const struct auxflow_move *moves, size_t count,
		  bool has_counts, struct auxflow_text *out)
{
	struct partial_maker *maker = *state = *state ? *state : malloc(sizeof(*maker));

	if (!maker)
		return false;
	clear(maker, count);
	for (const struct auxflow_move *move = moves; move < moves + count; move++) {
		struct open_call *call = &maker->open[move->depth];
		size_t known = maker->header.count;

		if (move->kind == AUXFLOW_MOVE_ENTER)
			call->node = child_of(maker, call[-1].node, move->function);
		else
			maker->nodes[move->flags & AUXFLOW_MOVE_WANTED ? call->node : 0].weight +=
				move->self;
		if (has_counts)
			count_move(maker, move, known);
	}
	maker->header.work = maker->open[0].callees;
	auxflow_text_append(out, &maker->header, sizeof(maker->header));
	auxflow_text_append(out, maker->nodes, maker->header.count * sizeof(*maker->nodes));
	if (has_counts)
		auxflow_text_append(out, maker->counts,
				    maker->header.count * sizeof(*maker->counts));
	return !out->failed;
}

bool partial_add(const struct partial_header *partial, struct tree *tree, uint32_t node,
		 uint32_t *numbers)
{
	const struct partial_node *nodes = (const void *)(partial + 1);
	const struct auxflow_path_counts *counts = (const void *)(nodes + partial->count);

	numbers[0] = node;
	for (size_t i = 1; i < partial->count; i++) {
		node = numbers[i] = tree_child(tree, numbers[nodes[i].parent], nodes[i].function);
		if (!node)
			return false;
		tree->nodes[node].weight += nodes[i].weight;
		if (tree->has_counts)
			path_counts_add(&tree->counts[node], &counts[i]);
	}
	return true;
}
