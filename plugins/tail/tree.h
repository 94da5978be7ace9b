/* Turns a thread's last steps into the lines of a tree of calls, in which loops are folded. */
#ifndef TAIL_TREE_H
#define TAIL_TREE_H

#include "endings.h"

enum line_kind {
	LINE_CALL,
	LINE_INSIDE, /* a function whose call came before the first step */
	LINE_BRANCH,
	LINE_SYSCALL,
	LINE_INTERRUPT,
	LINE_NULL_CALL,
	LINE_UNTRACED,
	LINE_GAP,
};

struct place {
	const struct auxflow_map *map; /* NULL if nothing is mapped at the address in @offset */
	uint64_t offset;
};

struct line {
	enum line_kind kind;
	int32_t depth;
	uint32_t function;
	uint32_t rounds; /* how often a backward branch was taken; the rounds between are dropped */
	struct place from, to;
	bool at_indirect_call;		/* of an interrupt */
	bool hides_inside, follows_cut; /* lines are left out after it, and before it */
};

struct tree {
	struct line *lines;
	size_t count, capacity;
};

/* Builds one tree after another. */
struct tree_builder {
	struct auxflow_calls *calls; /* numbers the functions of lines */
	struct tree *tree;
	enum level level;
	struct auxflow_context context;
	size_t segment_start;
	int32_t marker, depth;
	bool is_done, failed;
};

/* From the create op. */
int tree_builder_init(struct tree_builder *builder, struct auxflow_setup *setup,
		      struct auxflow_error *error);

/* Fills the empty @tree from the last @most_steps. */
int tree_build(struct tree_builder *builder, struct tree *tree, const struct ending *ending,
	       enum level level, size_t most_steps, struct auxflow_error *error);

/* Leaves about @most lines: the last ones in full, and before them only the calls that led there.
 */
void tree_prune(struct tree *tree, size_t most);

struct place place_of(const struct auxflow_context *context, uint64_t address);

#endif
