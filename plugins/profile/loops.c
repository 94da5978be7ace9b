#include "loops.h"

#include <stdlib.h>

/* Each level costs one more pass over the function. */
#define DEEPEST_LOOP 16
#define NONE UINT32_MAX

/* One for each listed instruction. A set is known by one of its members. */
struct node {
	uint32_t outer; /* the loop of the level before; NONE if it lies in none */
	uint32_t set;	/* the strongly connected component of this level; NONE until it is known */
	bool is_cut;	/* it is the entry of an outer loop, so no way leads to it any more */

	uint32_t visit, lowest; /* of Tarjan's algorithm, from 1 */
	uint32_t parent, below; /* in its walk, and on its stack */
	uint32_t next_way;

	uint64_t from_inside; /* arrivals from its own set */
	bool has_cycle;	      /* these three are the set's */
	uint32_t entry;
	struct loop *loop;
};

struct finder {
	struct listing *listing;
	struct node *nodes;
	uint32_t visits, top;
};

/* A way out of an instruction. The last one leads to the next instruction, as after a call. */
struct way {
	size_t to; /* the listing's count if it leads outside or was never taken */
	uint64_t count;
};

static struct way way_from(const struct listing *listing, uint32_t from, uint32_t number)
{
	const struct listed_instruction *item = &listing->items[from];
	const struct auxflow_counted_instruction *counts = &item->counts;
	bool comes_back = counts->flags & AUXFLOW_FLAG_CALL;
	struct way way = { listing->count, 0 };

	if (number == item->branch_count) {
		way.count = comes_back ? counts->ran : counts->ran - counts->taken;
		if (way.count)
			way.to = listing_index(listing, counts->address + counts->length);
	} else if (!comes_back && !(counts->flags & AUXFLOW_FLAG_RETURN) &&
		   item->branches[number].to_image == listing->image->image) {
		way.count = item->branches[number].count;
		way.to = listing_index(listing, item->branches[number].to);
	}
	return way;
}

static bool stays_inside(const struct finder *finder, uint32_t from, struct way way)
{
	return way.to < finder->listing->count && !finder->nodes[way.to].is_cut &&
	       finder->nodes[way.to].outer == finder->nodes[from].outer;
}

static void begin_visit(struct finder *finder, uint32_t index, uint32_t parent)
{
	struct node *node = &finder->nodes[index];

	node->visit = node->lowest = ++finder->visits;
	node->parent = parent;
	node->below = finder->top;
	finder->top = index;
}

static void end_visit(struct finder *finder, uint32_t index)
{
	struct node *nodes = finder->nodes, *node = &nodes[index];

	if (node->parent != NONE && node->lowest < nodes[node->parent].lowest)
		nodes[node->parent].lowest = node->lowest;
	while (node->lowest == node->visit && node->set == NONE) {
		nodes[finder->top].set = index;
		finder->top = nodes[finder->top].below;
	}
}

static void find_sets_from(struct finder *finder, uint32_t index)
{
	begin_visit(finder, index, NONE);
	while (index != NONE) {
		struct node *node = &finder->nodes[index];

		if (node->next_way > finder->listing->items[index].branch_count) {
			end_visit(finder, index);
			index = node->parent;
			continue;
		}

		struct way way = way_from(finder->listing, index, node->next_way++);

		if (!stays_inside(finder, index, way))
			continue;

		const struct node *next = &finder->nodes[way.to];

		if (!next->visit) {
			begin_visit(finder, (uint32_t)way.to, index);
			index = (uint32_t)way.to;
		} else if (next->set == NONE && next->visit < node->lowest) {
			node->lowest = next->visit;
		}
	}
}

static void add_inner_ways(struct finder *finder, uint32_t index)
{
	struct node *nodes = finder->nodes;

	for (uint32_t i = 0; i <= finder->listing->items[index].branch_count; i++) {
		struct way way = way_from(finder->listing, index, i);

		if (!stays_inside(finder, index, way) || nodes[way.to].set != nodes[index].set)
			continue;
		nodes[way.to].from_inside += way.count;
		nodes[nodes[index].set].has_cycle = true;
	}
}

static uint64_t from_outside(const struct finder *finder, uint32_t index)
{
	uint64_t ran = finder->listing->items[index].counts.ran;

	return ran > finder->nodes[index].from_inside ? ran - finder->nodes[index].from_inside : 0;
}

/* Instructions come by address. Returns false if out of memory. */
static bool add_to_loop(struct finder *finder, uint32_t index, unsigned depth,
			struct auxflow_arena *arena)
{
	uint64_t address = finder->listing->items[index].counts.address;
	struct node *set = &finder->nodes[finder->nodes[index].set];

	if (!set->loop) {
		if (!(set->loop = auxflow_arena_alloc(arena, sizeof(*set->loop))))
			return false;
		*set->loop = (struct loop){ address, .depth = depth };
		set->entry = index;
	}
	set->loop->last = address;
	set->loop->runs += from_outside(finder, index);
	if (from_outside(finder, index) > from_outside(finder, set->entry))
		set->entry = index;
	return true;
}

/*
 * A loop that begins with its test runs that once more than its body. Returns how often the first
 * conditional branch after @entry left the loop, or 0 if that branch is also the loop's last.
 */
static uint64_t exits_before_body(const struct finder *finder, uint32_t entry)
{
	const struct listing *listing = finder->listing;
	uint32_t test = entry;
	uint64_t exits = 0;

	while (!listing->items[test].is_conditional && test + 1 < listing->count &&
	       way_from(listing, test, (uint32_t)listing->items[test].branch_count).to == test + 1)
		test++;
	if (!listing->items[test].is_conditional)
		return 0;
	for (uint32_t i = 0; i <= listing->items[test].branch_count; i++) {
		struct way way = way_from(listing, test, i);

		if (way.to == entry)
			return 0;
		if (way.to == listing->count ||
		    finder->nodes[way.to].outer != finder->nodes[entry].outer)
			exits += way.count;
	}
	return exits;
}

static void finish_loop(struct finder *finder, const struct node *set)
{
	struct listed_instruction *entry = &finder->listing->items[set->entry];
	uint64_t exits = exits_before_body(finder, set->entry);

	set->loop->iterations = entry->counts.ran - (exits < entry->counts.ran ? exits : 0);
	entry->loop = set->loop;
	finder->nodes[set->entry].is_cut = true;
}

/* Returns 1 if this level has loops, 0 if not, or -1 if out of memory. */
static int find_level(struct finder *finder, unsigned depth, struct auxflow_arena *arena)
{
	struct node *nodes = finder->nodes;
	uint32_t count = (uint32_t)finder->listing->count;
	int found = 0;

	for (uint32_t i = 0; i < count; i++)
		nodes[i] = (struct node){ nodes[i].outer, NONE, .is_cut = nodes[i].is_cut };
	for (uint32_t i = 0; i < count; i++)
		if (nodes[i].outer != NONE && !nodes[i].visit)
			find_sets_from(finder, i);
	for (uint32_t i = 0; i < count; i++)
		if (nodes[i].outer != NONE)
			add_inner_ways(finder, i);
	for (uint32_t i = 0; i < count; i++) {
		bool is_in_loop = nodes[i].outer != NONE && nodes[nodes[i].set].has_cycle;

		nodes[i].outer = is_in_loop ? nodes[i].set : NONE;
		if (is_in_loop && !add_to_loop(finder, i, depth, arena))
			return -1;
		found |= is_in_loop;
	}
	for (uint32_t i = 0; i < count; i++)
		if (nodes[i].loop)
			finish_loop(finder, &nodes[i]);
	return found;
}

int find_loops(struct listing *listing, struct auxflow_arena *arena)
{
	struct finder finder = { listing, calloc(listing->count, sizeof(*finder.nodes)), 0, NONE };
	int found = finder.nodes ? 1 : -1;

	for (unsigned depth = 1; found > 0 && depth <= DEEPEST_LOOP; depth++)
		found = find_level(&finder, depth, arena);
	free(finder.nodes);
	return found < 0 ? -1 : 0;
}
