#include "callstack/exact/functions/layouts.h"

#include "code/reader.h"
#include "srcline/dwarf_lines.h"
#include "srcline/inlining.h"
#include "util/search.h"

#include <private/image.h>
#include <stdlib.h>

/* A symbol that claims more has a wrong size. */
#define LONGEST_FUNCTION (1 << 24)
/* An instruction's index in its piece has 16 bits. */
#define LONGEST_PIECE (1 << 15)
/* The pieces of other code that can lie within a call, in a row. */
#define MOST_INTRUDERS 16

/* The pieces of one symbol. */
struct layout {
	const struct piece *pieces;
	size_t count;
	bool is_wanted;
};

struct layouts {
	struct functions *functions;
	struct layouts_options options;
	pthread_mutex_t lock; /* guards the rest */
	struct auxflow_table by_symbol, by_copy;
	struct auxflow_arena arena;
};

struct draft_piece {
	const struct inlined_copy *copy;
	uint64_t start, entries;
	uint32_t before;
	bool branches, falls_through;
};

/* A layout that is being made. */
struct draft {
	const struct code_place *place;
	struct code_reader reader;
	uint64_t end; /* the offset that its pieces have reached */
	struct draft_piece *pieces;
	size_t count, capacity;
	uint32_t *offsets;
	size_t offset_count, offset_capacity;
};

struct layouts *layouts_create(struct functions *functions, struct layouts_options options)
{
	struct layouts *layouts = calloc(1, sizeof(*layouts));

	if (layouts) {
		layouts->functions = functions;
		layouts->options = options;
		pthread_mutex_init(&layouts->lock, NULL);
	}
	return layouts;
}

void layouts_destroy(struct layouts *layouts)
{
	if (!layouts)
		return;
	pthread_mutex_destroy(&layouts->lock);
	auxflow_table_free(&layouts->by_symbol, NULL);
	auxflow_table_free(&layouts->by_copy, NULL);
	auxflow_arena_free(&layouts->arena);
	free(layouts);
}

/* Adds @piece, up to the offset @end if that is not too far, and reads its instructions. */
static bool add_piece(struct draft *draft, struct draft_piece piece, uint64_t end)
{
	const struct function_bounds *bounds = &draft->place->bounds;
	struct auxflow_x86_instruction instruction;

	piece.before = (uint32_t)draft->offset_count;
	for (uint64_t at = piece.start; at < end; at += instruction.length) {
		if (auxflow_grow(&draft->offsets, &draft->offset_capacity, draft->offset_count + 1,
				 sizeof(*draft->offsets)))
			return false;
		draft->offsets[draft->offset_count++] = (uint32_t)(at - bounds->symbol->start);
		if (code_reader_decode(&draft->reader, auxflow_map_address(bounds->map, at),
				       &instruction))
			instruction = (struct auxflow_x86_instruction){ .length = 1 };
		piece.branches |= instruction.branch != 0;
		piece.falls_through = !instruction.branch ||
				      instruction.flags & AUXFLOW_FLAG_CALL ||
				      instruction.branch == AUXFLOW_X86_CONDITIONAL;
		if (draft->offset_count - piece.before == LONGEST_PIECE)
			end = at + instruction.length;
	}
	if (auxflow_grow(&draft->pieces, &draft->capacity, draft->count + 1, sizeof(piece)))
		return false;
	draft->pieces[draft->count++] = piece;
	draft->end = end;
	return true;
}

/* Adds pieces of @copy from the draft's end up to @end. */
static bool extend(struct draft *draft, const struct inlined_copy *copy, uint64_t entries,
		   uint64_t end)
{
	uint64_t last = draft->place->bounds.symbol->end;

	for (end = end < last ? end : last; draft->end < end; entries = 0)
		if (!add_piece(draft, (struct draft_piece){ copy, draft->end, .entries = entries },
			       end))
			return false;
	return true;
}

static bool cut(struct draft *draft, struct inlined_ranges ranges)
{
	const struct function_bounds *bounds = &draft->place->bounds;
	uint64_t start = bounds->symbol->start,
		 address = auxflow_source_address(bounds->map, start);

	code_reader_open(&draft->reader, draft->place->space);
	draft->end = start;
	for (const struct inlined_range *range = ranges.items; range < ranges.items + ranges.count;
	     range++)
		if ((range->start > address &&
		     !extend(draft, NULL, 0, start + (range->start - address))) ||
		    !extend(draft, range->copy, range->entries, start + (range->end - address)))
			return false;
	return extend(draft, NULL, 0, bounds->symbol->end);
}

/* The next piece after @piece that lies in @copy, or NULL. */
static struct draft_piece *next_in(const struct draft *draft, struct draft_piece *piece,
				   const struct inlined_copy *copy)
{
	for (int i = 0; i <= 2 * MOST_INTRUDERS && ++piece < draft->pieces + draft->count; i++)
		if (inlined_lies_in(piece->copy, copy))
			return piece;
	return NULL;
}

/* Gives @piece to @owner. A copy that was entered there is then entered at its next piece. */
static void hand_over(const struct draft *draft, struct draft_piece *piece,
		      const struct inlined_copy *owner)
{
	for (const struct inlined_copy *copy = piece->copy; copy && !inlined_lies_in(owner, copy);
	     copy = copy->caller) {
		uint64_t bit = piece->entries & inlined_entry_bit(copy->depth);
		struct draft_piece *next = bit ? next_in(draft, piece, copy) : NULL;

		if (next)
			next->entries |= bit;
		piece->entries &= ~bit;
	}
	piece->copy = owner;
}

/* Where the call of @copy goes on after @piece, if straight code leads there from that; or NULL. */
static struct draft_piece *find_return_to(const struct draft *draft, struct draft_piece *piece,
					  const struct inlined_copy *copy)
{
	struct draft_piece *next = piece->falls_through ? next_in(draft, piece, copy) : NULL;

	if (!next || next->entries & inlined_entry_bit(copy->depth) ||
	    next - piece > MOST_INTRUDERS)
		return NULL;
	while (++piece < next)
		if (piece->branches)
			return NULL;
	return next;
}

/* A compiler mixes in instructions from around a call, and each would end the call's frame. */
static void keep_calls_whole(const struct draft *draft)
{
	for (struct draft_piece *piece = draft->pieces; piece + 1 < draft->pieces + draft->count;
	     piece++)
		for (const struct inlined_copy *copy = piece->copy;
		     copy && !inlined_lies_in(piece[1].copy, copy); copy = copy->caller)
			if (find_return_to(draft, piece, copy))
				hand_over(draft, piece + 1, copy);
}

/* The recursion is as deep as inlining. Returns false if out of memory. */
static bool find_scope(struct layouts *layouts, const struct code_place *place,
		       const struct piece *piece, const struct inlined_copy *copy,
		       const struct scope **found)
{
	if (!copy)
		return true;

	struct scope *scope = auxflow_table_entry(&layouts->by_copy,
						  auxflow_hash((uintptr_t)copy, piece->function),
						  &layouts->arena, sizeof(*scope));

	*found = scope;
	if (!scope || scope->function)
		return scope;
	if (!find_scope(layouts, place, piece, copy->caller, &scope->caller))
		return false;
	if (!(scope->path = auxflow_arena_alloc(&layouts->arena, copy->depth * sizeof(void *))))
		return false;
	scope->piece = piece;
	scope->depth = (uint16_t)copy->depth;
	for (const struct scope *each = scope; each; each = each->caller)
		scope->path[each->depth - 1] = each;
	scope->flags =
		AUXFLOW_MOVE_INLINED | functions_get(layouts->functions, piece->function)->flags;
	scope->function = function_inlined_at(layouts->functions, place, &copy->definition);
	return scope->function;
}

static void add_change(struct auxflow_text *changes, const struct piece *piece,
		       const struct scope *scope, enum change_kind kind)
{
	bool is_entry = piece->entries & inlined_entry_bit(scope->depth);
	struct frame_change change = {
		.scope = scope,
		.before = piece->before,
		.offset = (uint32_t)(piece->start - piece->first->start),
		.function = scope->function,
		.depth = scope->depth,
		.kind = kind,
		.flags = scope->flags | (is_entry ? AUXFLOW_MOVE_CALLED : 0),
	};

	auxflow_text_append(changes, &change, sizeof(change));
}

/* Lists what happens where the piece before @piece runs into it. */
static void list_changes(struct auxflow_text *changes, const struct piece *piece)
{
	const struct piece *previous = piece - 1;
	uint32_t kept = previous->depth;

	while (kept &&
	       (kept > piece->depth || previous->scopes[kept - 1] != piece->scopes[kept - 1]))
		add_change(changes, piece, previous->scopes[--kept], CHANGE_LEAVE);
	for (uint32_t i = 0; i < piece->depth; i++)
		if (i >= kept || piece->entries & inlined_entry_bit(i + 1))
			add_change(changes, piece, piece->scopes[i],
				   i < kept ? CHANGE_CALL : CHANGE_ENTER);
}

static void link_leaves(struct frame_change *changes, size_t count)
{
	struct frame_change *entered[DEEPEST_INLINING + 1] = { NULL };

	for (struct frame_change *change = changes; change < changes + count; change++) {
		struct frame_change **enter = &entered[change->depth];

		if (change->kind == CHANGE_ENTER)
			*enter = change;
		else if (change->kind == CHANGE_LEAVE && *enter)
			(*enter)->to_leave = (uint32_t)(change - *enter);
		/* The frames above this one then hold a change that is not their own. */
		while (change->kind == CHANGE_CALL && ++enter < entered + AUXFLOW_COUNT(entered))
			*enter = NULL;
	}
}

static bool add_changes(struct layouts *layouts, struct piece *pieces, size_t count)
{
	struct auxflow_text changes = { 0 };
	uint16_t deepest = 0;

	for (size_t i = 0; i < count; i++) {
		deepest = pieces[i].depth > deepest ? pieces[i].depth : deepest;
		if (i)
			list_changes(&changes, &pieces[i]);
	}
	link_leaves((void *)changes.data, changes.length / sizeof(struct frame_change));
	/* This ends the search below. */
	auxflow_text_append(&changes, &(struct frame_change){ .before = UINT32_MAX },
			    sizeof(struct frame_change));

	const struct frame_change *next =
		changes.failed ? NULL
			       : auxflow_arena_copy(&layouts->arena, changes.data, changes.length);

	auxflow_text_free(&changes);
	for (size_t i = 0; next && i < count; i++) {
		while (next->before <= pieces[i].before)
			next++;
		pieces[i].later_changes = next;
		pieces[i].deepest = deepest;
	}
	return next;
}

static bool is_wanted(const struct layouts *layouts, const struct piece *pieces, size_t count)
{
	const struct layouts_options *options = &layouts->options;
	bool found = !options->sought ||
		     search_may_match(options->calls, pieces->function, options->sought);

	for (const struct piece *piece = pieces; !found && piece < pieces + count; piece++)
		for (const struct scope *scope = piece->scope; !found && scope;
		     scope = scope->caller)
			found = search_may_match(options->calls, scope->function, options->sought);
	return found;
}

static bool fill_in(struct layouts *layouts, const struct draft *draft, uint32_t function,
		    struct layout *layout)
{
	struct piece *pieces = auxflow_arena_alloc(&layouts->arena, draft->count * sizeof(*pieces));
	const uint32_t *offsets = auxflow_arena_copy(&layouts->arena, draft->offsets,
						     draft->offset_count * sizeof(*offsets));

	if (!pieces || !offsets)
		return false;
	for (size_t i = 0; i < draft->count; i++) {
		const struct draft_piece *piece = &draft->pieces[i];
		size_t end = i + 1 < draft->count ? piece[1].before : draft->offset_count;

		pieces[i] = (struct piece){ .first = pieces,
					    .offsets = offsets,
					    .start = piece->start,
					    .entries = piece->entries,
					    .before = piece->before,
					    .count = (uint32_t)end - piece->before,
					    .function = function };
		if (!find_scope(layouts, draft->place, &pieces[i], piece->copy, &pieces[i].scope))
			return false;
		pieces[i].scopes = piece->copy ? pieces[i].scope->path : NULL;
		pieces[i].depth = piece->copy ? pieces[i].scope->depth : 0;
	}
	if (!add_changes(layouts, pieces, draft->count))
		return false;
	*layout = (struct layout){ pieces, draft->count, is_wanted(layouts, pieces, draft->count) };
	return true;
}

/* The slow part needs no lock. Of workers that race, the first one's layout stands. */
static const struct layout *add_layout(struct layouts *layouts, const struct code_place *place,
				       uint32_t function, struct inlined_ranges ranges)
{
	struct draft draft = { .place = place };
	struct layout *layout = NULL;

	if (cut(&draft, ranges)) {
		if (layouts->options.keeps_calls_whole)
			keep_calls_whole(&draft);
		pthread_mutex_lock(&layouts->lock);
		layout = auxflow_table_entry(&layouts->by_symbol, (uintptr_t)place->bounds.symbol,
					     &layouts->arena, sizeof(*layout));
		if (layout && !layout->count && !fill_in(layouts, &draft, function, layout))
			layout = NULL;
		pthread_mutex_unlock(&layouts->lock);
	}
	free(draft.pieces);
	free(draft.offsets);
	return layout;
}

/* The offset in the image of an instruction of @piece. */
static uint64_t piece_offset(const struct piece *piece, uint32_t index)
{
	return piece->first->start + piece->offsets[piece->before + index];
}

static uint16_t index_in(const struct piece *piece, uint64_t offset)
{
	uint32_t low = 0;

	for (uint32_t high = piece->count; high - low > 1;)
		*(piece_offset(piece, (low + high) / 2) <= offset ? &low : &high) =
			(low + high) / 2;
	return (uint16_t)low;
}

bool layouts_find(struct layouts *layouts, const struct code_place *place, uint32_t function,
		  const struct piece **piece, uint16_t *index)
{
	const struct auxflow_symbol *symbol = place->bounds.symbol;

	if (!layouts || !symbol || symbol->end - symbol->start > LONGEST_FUNCTION ||
	    functions_role(layouts->functions, function) == ROLE_STUB)
		return true;

	struct inlined_ranges ranges = source_inlined_ranges(place->bounds.map, symbol);

	if (!ranges.count)
		return true;
	pthread_mutex_lock(&layouts->lock);

	const struct layout *layout = auxflow_table_get(&layouts->by_symbol, (uintptr_t)symbol);
	bool is_made = layout && layout->count;

	pthread_mutex_unlock(&layouts->lock);
	if (!is_made && !(layout = add_layout(layouts, place, function, ranges)))
		return false;
	if (!layout->is_wanted)
		return true;
	*piece = layout->pieces +
		 COUNT_UP_TO(layout->pieces, layout->count, start, place->bounds.offset) - 1;
	*index = index_in(*piece, place->bounds.offset);
	return true;
}
