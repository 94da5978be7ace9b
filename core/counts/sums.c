#include "counts/sums.h"

#include <auxflow/source.h>

uint64_t load_bias_of(const struct auxflow_map *map)
{
	return map->start - auxflow_source_address(map, auxflow_map_offset(map, map->start));
}

void keep_earlier_place(struct code_place *place, const struct code_place *other)
{
	if (!place->space || auxflow_space_id(other->space) < auxflow_space_id(place->space))
		*place = *other;
}

static struct page_sums *page_of(struct sums *sums, struct auxflow_image *image, uint64_t address)
{
	uint64_t number = address >> PAGE_SHIFT, hash = auxflow_hash((uintptr_t)image, number);
	struct page_sums *page;

	while ((page = auxflow_table_entry(&sums->by_page, hash++, &sums->arena, sizeof(*page))) &&
	       page->image)
		if (page->image == image && page->number == number)
			return page;
	if (!page)
		return NULL;
	*page = (struct page_sums){ image, number, .next = sums->pages };
	sums->page_count++;
	return sums->pages = page;
}

static struct sum *begin_sum(struct sums *sums, struct sum *sum, const struct sum_key *key,
			     const struct code_place *place)
{
	struct page_sums *page = page_of(sums, place->map->image, key->end ? key->end : key->to);

	if (!page)
		return NULL;
	*sum = (struct sum){ *key, .place = *place, .next = page->first };
	keep_earlier_place(&page->place, place);
	page->is_wanted |= key->end != 0;
	page->count++;
	return page->first = sum;
}

struct sum *sums_entry(struct sums *sums, const struct sum_key *key, const struct code_place *place)
{
	struct auxflow_image *image = place->map->image;
	uint64_t hash =
		auxflow_hash(auxflow_hash((uintptr_t)image + key->start, key->end), key->to);
	struct sum *sum;

	while ((sum = auxflow_table_entry(&sums->by_key, hash++, &sums->arena, sizeof(*sum))) &&
	       sum->place.map)
		if (sum->place.map->image == image && !memcmp(&sum->key, key, sizeof(*key)))
			return sum;
	return sum ? begin_sum(sums, sum, key, place) : NULL;
}

static struct sum *sum_for(struct sums *sums, const struct sum_key *key,
			   const struct code_place *place, bool is_new)
{
	struct sum *sum = is_new ? auxflow_arena_alloc(&sums->arena, sizeof(*sum)) : NULL;

	return sum ? begin_sum(sums, sum, key, place) : sums_entry(sums, key, place);
}

/* An empty page has the image listed, although the filters hide its code. */
static int note_image(struct sums *sums, const struct code_place *place)
{
	struct page_sums *page = page_of(sums, place->map->image, 0);

	if (page)
		keep_earlier_place(&page->place, place);
	return page ? 0 : -1;
}

static struct code_place place_of(const struct auxflow_context *context, bool in_kernel,
				  uint64_t address)
{
	const struct auxflow_space *user = context->task ? context->task->space : NULL;
	const struct auxflow_space *space = in_kernel ? context->kernel : user;

	return (struct code_place){ space, space ? auxflow_space_find(space, address) : NULL };
}

static bool is_kernel_mode(uint8_t cpumode)
{
	return cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL;
}

/* Moves *@place from the edge's source to its target, and returns an edge that starts there. */
static struct auxflow_edge find_target(const struct auxflow_context *context,
				       const struct auxflow_edge *edge, struct code_place *place)
{
	static const uint8_t modes[2][2] = {
		{ PERF_RECORD_MISC_USER, PERF_RECORD_MISC_KERNEL },
		{ PERF_RECORD_MISC_GUEST_USER, PERF_RECORD_MISC_GUEST_KERNEL },
	};
	bool in_kernel = is_kernel_mode(edge->cpumode);

	/* A kernel's maps may lie within each other. */
	if (in_kernel || !place->map || edge->to < place->map->start || edge->to >= place->map->end)
		*place = place_of(context, in_kernel, edge->to);
	if (!place->map) {
		in_kernel = !in_kernel;
		*place = place_of(context, in_kernel, edge->to);
	}
	return (struct auxflow_edge){ .from = edge->to,
				      .cpumode = modes[context->in_guest][in_kernel] };
}

int sums_find(struct sums *sums, const struct auxflow_session *session,
	      const struct auxflow_context *context, uint64_t start,
	      const struct auxflow_edge *edge, bool is_new, struct destination *destination)
{
	bool is_async = edge->flags & (AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TX_ABORT);
	struct code_place from = place_of(context, is_kernel_mode(edge->cpumode), edge->from);
	struct sum_key key = { .flags = edge->flags, .length = edge->length };
	struct code_place to = from;

	*destination =
		(struct destination){ .is_wanted = auxflow_wants_edge(session, context, edge) };
	if (edge->to && !is_async) {
		struct auxflow_edge target = find_target(context, edge, &to);

		key.to_image = to.map ? to.map->image : NULL;
		key.to = to.map ? edge->to - load_bias_of(to.map) : 0;
		if (to.map && !(from.map && from.map->image == key.to_image) &&
		    auxflow_wants_edge(session, context, &target) &&
		    !(destination->arrival = sum_for(sums, &key, &to, is_new)))
			return -1;
	}
	if (!from.map)
		return 0;
	if (!destination->is_wanted)
		return note_image(sums, &from);
	key.end = edge->from - load_bias_of(from.map);
	key.start =
		key.end - (start >= from.map->start && start < edge->from ? edge->from - start : 0);
	return key.end && !(destination->own = sum_for(sums, &key, &from, is_new)) ? -1 : 0;
}

void sums_add(struct sums *sums, const struct destination *destination, uint64_t count,
	      const struct auxflow_cost *cost)
{
	if (destination->is_wanted)
		cost_add(&sums->cost, cost);
	if (destination->arrival)
		destination->arrival->count += count;
	if (!destination->own)
		return;
	destination->own->count += count;
	destination->own->cycles += cost->cycles;
	destination->own->time += cost->time;
}

void sums_free(struct sums *sums)
{
	auxflow_table_free(&sums->by_key, NULL);
	auxflow_table_free(&sums->by_page, NULL);
	auxflow_arena_free(&sums->arena);
	*sums = (struct sums){ 0 };
}
