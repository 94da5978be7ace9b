#include "tree.h"

#include <auxflow/x86.h>

static const struct auxflow_space *space_of(const struct auxflow_context *context, uint64_t address)
{
	if (address >> 63)
		return context->kernel;
	return context->task ? context->task->space : NULL;
}

struct place place_of(const struct auxflow_context *context, uint64_t address)
{
	const struct auxflow_space *space = space_of(context, address);
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;

	return (struct place){ map, map ? auxflow_map_offset(map, address) : address };
}

/* An interrupt is shown only as the last thing that happened, where it may be a fault. */
static void drop_interrupt(struct tree_builder *builder)
{
	struct tree *tree = builder->tree;

	if (tree->count > builder->segment_start && builder->level == LEVEL_USER &&
	    tree->lines[tree->count - 1].kind == LINE_INTERRUPT)
		tree->count--;
}

static void insert(struct tree_builder *builder, size_t at, struct line line)
{
	struct tree *tree = builder->tree;

	if (auxflow_grow(&tree->lines, &tree->capacity, tree->count + 1, sizeof(line))) {
		builder->failed = true;
		return;
	}
	memmove(tree->lines + at + 1, tree->lines + at, (tree->count++ - at) * sizeof(line));
	tree->lines[at] = line;
}

static void append(struct tree_builder *builder, struct line line)
{
	insert(builder, builder->tree->count, line);
}

/* A jump back to where the frame has jumped back before ends another round of a loop. */
static bool folds(struct tree_builder *builder, const struct line *branch)
{
	struct tree *tree = builder->tree;

	for (size_t i = tree->count; i > builder->segment_start; i--) {
		struct line *line = &tree->lines[i - 1];

		if (line->depth < branch->depth)
			return false;
		if (line->depth == branch->depth && line->rounds &&
		    line->to.offset == branch->to.offset) {
			line->rounds++;
			line->from = branch->from;
			tree->count = i;
			return true;
		}
	}
	return false;
}

static bool is_indirect_call(const struct auxflow_context *context, uint64_t address)
{
	const struct auxflow_space *space = space_of(context, address);
	const struct auxflow_map *map = place_of(context, address).map;
	struct auxflow_x86_instruction instruction;
	uint8_t code[16];
	int size = map ? auxflow_space_read(space, map, address, code, sizeof(code)) : 0;

	return size > 0 &&
	       auxflow_x86_decode(code, (size_t)size, auxflow_image_is_64_bit(map->image),
				  &instruction) &&
	       instruction.branch == AUXFLOW_X86_INDIRECT &&
	       instruction.flags & AUXFLOW_FLAG_CALL &&
	       !(instruction.flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT));
}

/* Jumps into other functions show as calls, and those within stubs and thunks not at all. */
static bool stays_in(const struct tree_builder *builder, uint32_t function, const struct line *line)
{
	const struct auxflow_function *top = auxflow_calls_function(builder->calls, function);

	if (!line->from.map || line->from.map != line->to.map)
		return false;

	struct auxflow_image *image = line->from.map->image;
	const struct auxflow_symbol *from = auxflow_image_symbol_at(image, line->from.offset);
	const struct auxflow_symbol *to = auxflow_image_symbol_at(image, line->to.offset);

	return from == to && (!function || from == top->symbol ||
			      strstr(from ? auxflow_symbol_name(from) : "", ".cold"));
}

static enum line_kind kind_of_exit(const struct auxflow_edge *edge)
{
	if (edge->flags & AUXFLOW_FLAG_ASYNC)
		return LINE_INTERRUPT;
	if (edge->flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT) &&
	    edge->flags & AUXFLOW_FLAG_CALL)
		return LINE_SYSCALL;
	return edge->flags & AUXFLOW_FLAG_TRACE_END ? LINE_UNTRACED : LINE_NULL_CALL;
}

static void take_step(struct tree_builder *builder, const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);
	const struct auxflow_edge *edge = detail->run->steps[detail->index].edge;
	const struct auxflow_context *context = &detail->run->origin->context;
	struct line line = { .kind = LINE_BRANCH,
			     .depth = builder->depth + 1,
			     .from = place_of(context, edge->from),
			     .to = place_of(context, edge->to) };

	builder->context = *context;
	if (!edge->from || (builder->level == LEVEL_USER && edge->from >> 63))
		return;
	drop_interrupt(builder);
	if (!edge->to || (builder->level == LEVEL_USER && edge->to >> 63)) {
		line.kind = kind_of_exit(edge);
		line.at_indirect_call =
			line.kind == LINE_INTERRUPT && is_indirect_call(context, edge->from);
		append(builder, line);
	} else if (!(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)) && move->function &&
		   stays_in(builder, move->function, &line)) {
		line.rounds = edge->to <= edge->from;
		if (!line.rounds || !folds(builder, &line))
			append(builder, line);
	}
}

static void shift_segment(struct tree_builder *builder, int32_t by)
{
	for (size_t i = builder->segment_start; i < builder->tree->count; i++)
		builder->tree->lines[i].depth += by;
}

static void change_stack(struct tree_builder *builder, const struct auxflow_move *move)
{
	struct line line = { .kind = LINE_INSIDE,
			     .depth = move->depth,
			     .function = move->function };
	bool is_shown = builder->level == LEVEL_KERNEL ||
			!auxflow_calls_function(builder->calls, move->function)->in_kernel;

	builder->depth = move->depth - (move->kind == AUXFLOW_MOVE_LEAVE);
	if (move->kind == AUXFLOW_MOVE_OPEN) {
		if (move->flags & AUXFLOW_MOVE_GAP)
			append(builder, (struct line){ .kind = LINE_GAP, .depth = 1 });
		builder->segment_start = builder->tree->count;
		builder->marker = move->depth;
	} else if (move->kind == AUXFLOW_MOVE_ATTACH) {
		shift_segment(builder, move->depth - builder->marker);
	} else if (move->kind == AUXFLOW_MOVE_INFER && is_shown) {
		shift_segment(builder, 1);
		insert(builder, builder->segment_start, line);
	} else if (move->kind == AUXFLOW_MOVE_ENTER && is_shown) {
		line.kind = move->flags & AUXFLOW_MOVE_CALLED ? LINE_CALL : LINE_INSIDE;
		line.from = place_of(&builder->context, auxflow_move_detail(move)->address);
		append(builder, line);
	}
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct tree_builder *builder = self;

	for (const struct auxflow_move *move = moves; move < moves + count; move++)
		if (!builder->is_done)
			(move->kind == AUXFLOW_MOVE_STEP ? take_step : change_stack)(builder, move);
	return builder->failed ? auxflow_out_of_memory(error) : 0;
}

int tree_builder_init(struct tree_builder *builder, struct auxflow_setup *setup,
		      struct auxflow_error *error)
{
	struct auxflow_calls_options options = {
		.size = sizeof(options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.self = builder,
		.take = take,
		.details = true,
		.step_kinds = AUXFLOW_STEP_BRANCH,
	};

	builder->calls = auxflow_calls_create(setup, &options, error);
	return builder->calls ? 0 : -1;
}

int tree_build(struct tree_builder *builder, struct tree *tree, const struct ending *ending,
	       enum level level, size_t most_steps, struct auxflow_error *error)
{
	const struct last_steps *steps = &ending->steps[level];
	struct replay replay = { .calls = builder->calls,
				 .skip = steps->count > most_steps ? steps->count - most_steps : 0,
				 .done = &builder->is_done };

	*builder = (struct tree_builder){ .calls = builder->calls, .tree = tree, .level = level };
	return replay_follow(&replay, &steps->log, error) ? -1 : replay_finish(&replay, error);
}

static void keep_from(struct tree *tree, const struct line *first)
{
	tree->count -= (size_t)(first - tree->lines);
	memmove(tree->lines, first, tree->count * sizeof(*first));
}

/* Of a call that has returned, it keeps what the function did itself and drops what its callees
 * did. */
static void drop_deep_lines(struct tree *tree)
{
	struct line *kept = tree->lines + tree->count;
	int32_t depth = kept[-1].depth;
	bool is_cut = false;

	for (struct line *line = kept; line-- > tree->lines;) {
		depth = line->depth < depth ? line->depth : depth;
		line->hides_inside = is_cut;
		is_cut = line->depth > depth + 1;
		if (!is_cut)
			*--kept = *line;
	}
	keep_from(tree, kept);
}

void tree_prune(struct tree *tree, size_t most)
{
	if (tree->count > most)
		drop_deep_lines(tree);
	if (tree->count <= most)
		return;

	struct line *lines = tree->lines, *end = lines + tree->count, *kept = end - (most + 1) / 2;
	int32_t depth = kept->depth;
	bool is_cut = false;

	for (struct line *line = kept; line-- > lines;) {
		bool is_caller = line->depth < depth;

		if (!is_caller && (line->depth > depth || (size_t)(end - kept) >= most)) {
			kept->follows_cut |= line->depth == depth;
			is_cut = true;
			continue;
		}
		line->hides_inside |= is_cut && !is_caller;
		is_cut = false;
		depth = line->depth;
		*--kept = *line;
	}
	keep_from(tree, kept);
}
