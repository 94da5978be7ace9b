#include "script/cache/cache.h"

#include "script/print/parts.h"
#include <stdlib.h>

/* Past this size everything is forgotten. */
#define LARGEST_CACHE (48U << 20)

#define FIRST_EDGE_SLOTS (1U << 13)
#define MOST_EDGE_SLOTS (1U << 20)

/* All that an edge's text depends on, besides the edge. */
struct scene {
	uint64_t event, user_space, kernel_space;
	uint32_t in_guest;
	uint32_t only_kernel; /* so that it differs from the scene of a thread that has no space */
};

struct numbered_scene {
	struct scene scene;
	uint64_t number;
};

struct cache *cache_create(struct printer *printer)
{
	struct cache *cache = aligned_alloc(_Alignof(struct cache), sizeof(*cache));

	if (cache) {
		memset(cache, 0, sizeof(*cache));
		cache->printer = printer;
	}
	return cache;
}

struct cache *cache_create_for_selection(struct printer *printer, struct source_code *source_code)
{
	struct cache *cache = cache_create(printer);

	if (cache) {
		cache->for_selection = true;
		cache->source_code = source_code;
	}
	return cache;
}

static void forget(struct cache *cache)
{
	free(cache->edges);
	free(cache->addresses);
	auxflow_table_free(&cache->displaced, NULL);
	auxflow_table_free(&cache->scenes, NULL);
	auxflow_arena_free(&cache->arena);
	cache->store.length = cache->longest_edge = 0;
	cache->scene_count = 0;
	for (size_t i = 0; i < HEAD_SLOTS; i++)
		cache->heads[i].event = NULL;
}

void cache_destroy(struct cache *cache)
{
	if (!cache)
		return;
	forget(cache);
	auxflow_text_free(&cache->store);
	for (size_t i = 0; i < HEAD_SLOTS; i++)
		auxflow_text_free(&cache->heads[i].text);
	free(cache);
}

bool cache_prepare(struct cache *cache)
{
	/* The tables take about twice what their entries take in the arena. */
	size_t size = cache->store.length + 3 * cache->arena.allocated;

	if (cache->generation != cache->printer->generation || size > LARGEST_CACHE) {
		forget(cache);
		cache->generation = cache->printer->generation;
		cache->edges = auxflow_alloc_written(FIRST_EDGE_SLOTS, sizeof(*cache->edges));
		cache->edge_mask = FIRST_EDGE_SLOTS - 1;
		cache->edge_clashes = 0;
		cache->addresses = calloc(ADDRESS_SLOTS, sizeof(*cache->addresses));
	}
	for (size_t i = 0; i < AUXFLOW_COUNT(cache->recent_heads); i++)
		cache->recent_heads[i] = &cache->no_head;
	return cache->edges && cache->addresses && auxflow_text_reserve(&cache->store, CHUNK);
}

/* Its low bits scatter the scenes over the table of edges. A failure only costs a number. */
static uint64_t scene_number(struct cache *cache, struct scene scene)
{
	uint64_t key = auxflow_hash_bytes(0, &scene, sizeof(scene));
	const struct numbered_scene *known = auxflow_table_get(&cache->scenes, key);

	if (known && !memcmp(&known->scene, &scene, sizeof(scene)))
		return known->number;

	struct numbered_scene new = { scene, ++cache->scene_count << SCENE_SHIFT };

	new.number += (uint64_t)((double)cache->scene_count * 0.6180339887 * MOST_EDGE_SLOTS) %
		      MOST_EDGE_SLOTS;

	void *copy = auxflow_arena_copy(&cache->arena, &new, sizeof(new));

	if (copy)
		auxflow_table_put(&cache->scenes, key, copy);
	return new.number;
}

static uint64_t space_id(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

static void find_scenes(struct cache *cache, struct head *head)
{
	const struct auxflow_context *context = &head->context;
	struct scene scene = {
		.event = head->event->index,
		.kernel_space = space_id(context->kernel),
		.in_guest = context->in_guest,
		.only_kernel = true,
	};

	head->scenes[1] = scene_number(cache, scene);
	scene.only_kernel = false;
	scene.user_space = space_id(context->task ? context->task->space : NULL);
	head->scenes[0] = scene_number(cache, scene);
}

/* The filters run in the first stage that there is. */
static const struct filter *cache_filter(const struct cache *cache)
{
	return cache->for_selection == cache->printer->selects ? &cache->printer->filter : NULL;
}

static struct line make_line(const struct cache *cache, const struct head *head,
			     const struct auxflow_sample *sample, struct auxflow_text *out)
{
	return (struct line){ .printer = cache->printer,
			      .layout = head->layout,
			      .sample = sample,
			      .out = out,
			      .source_code = cache->source_code };
}

HOT uint64_t digits_for(const struct head *head, uint64_t time)
{
	uint32_t passed = (uint32_t)(time - head->epoch);

	return eight_digits(head->unit == 1 ? passed : passed / 1000);
}

/* @time lies between the head's earliest and latest. */
HOT void set_time(struct head *head, uint64_t time)
{
	uint64_t left = head->latest - time;
	uint64_t same = head->unit == 1 ? 0 : 999 - (uint32_t)(time - head->epoch) % 1000;

	head->time = time;
	head->steady = head->unit && same < left ? same : left;
	head->digits = head->zero_text ^ digits_for(head, time);
}

/* Finds the last eight characters of the time, and how long the text before them stays. */
static void find_digits(struct head *head, size_t end, bool nanoseconds)
{
	uint64_t span = nanoseconds ? NANOSECONDS_PER_SECOND / 10 : NANOSECONDS_PER_SECOND;

	head->digits_at = end - sizeof(head->digits);
	memcpy(&head->digits, head->text.data + head->digits_at, sizeof(head->digits));
	head->epoch = head->time - head->time % span;
	head->unit = nanoseconds ? 1 : 1000;
	head->zero_text = head->digits ^ digits_for(head, head->time);
	head->earliest = head->epoch;
	head->latest = head->epoch > UINT64_MAX - span ? head->time : head->epoch + span - 1;
}

static void narrow(struct head *head, uint64_t latest)
{
	head->earliest = head->time;
	if (latest < head->latest)
		head->latest = latest;
}

static __attribute__((noinline)) void fill_moment(struct cache *cache, struct head *head,
						  const struct auxflow_sample *sample)
{
	const struct filter *filter = cache_filter(cache);
	struct line line = make_line(cache, head, sample, &head->text);

	head->stamped_scene = 0;
	head->time = sample->time;
	head->period = sample->period;
	head->text.length = head->fixed_length;
	print_parts(&line, head->plan, head->plan->moment, head->plan->body);
	head->hidden = head->context_hidden;
	if (!auxflow_text_reserve(&head->text, CHUNK) || head->text.failed) {
		cache->store.failed = head->hidden = true;
		return;
	}
	/* Without a time, the digits fall beyond the text. */
	head->digits_at = head->text.length;
	head->earliest = head->unit = 0;
	head->latest = UINT64_MAX;
	if (line.time_end)
		find_digits(head, line.time_end, cache->printer->options->nanoseconds);
	if (!cache->for_selection && (head->layout->fields & FIELD(TOD)))
		narrow(head, head->time);
	if (filter && filter->times.count) {
		head->hidden |= !time_ranges_contain(&filter->times, head->time);
		narrow(head, time_ranges_same_until(&filter->times, head->time));
	}
	set_time(head, head->time);
}

void cache_move_moment(struct cache *cache, struct head *head, const struct auxflow_sample *sample)
{
	if ((sample->period ^ head->period) & head->period_mask || sample->time < head->earliest ||
	    sample->time > head->latest)
		fill_moment(cache, head, sample);
	else
		set_time(head, sample->time);
}

static void fill_head(struct cache *cache, struct head *head, const struct auxflow_sample *sample)
{
	static const struct plan no_text;
	const struct layout *layout = &cache->printer->layouts[sample->event->index];
	const struct filter *filter = cache_filter(cache);

	head->context = *sample->context;
	head->event = sample->event;
	head->stamped_scene = 0;
	head->layout = layout->plain ? NULL : layout;
	if (!head->layout)
		return;
	head->plan = cache->for_selection ? &no_text : &layout->text;
	head->context_hidden = filter && !filter_passes_context(filter, sample->context);
	head->period_mask =
		!cache->for_selection && (layout->fields & FIELD(PERIOD)) ? UINT64_MAX : 0;
	find_scenes(cache, head);
	head->text.length = 0;

	struct line line = make_line(cache, head, sample, &head->text);

	print_parts(&line, head->plan, 0, head->plan->moment);
	head->fixed_length = head->text.length;
	fill_moment(cache, head, sample);
}

static bool same_context(const struct auxflow_context *a, const struct auxflow_context *b)
{
	return a->task == b->task && a->kernel == b->kernel && a->pid == b->pid &&
	       a->tid == b->tid && a->cpu == b->cpu && a->machine_pid == b->machine_pid &&
	       a->vcpu == b->vcpu && a->in_guest == b->in_guest;
}

struct head *cache_find_head(struct cache *cache, const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;
	uint32_t lane = (uint32_t)(context->cpu < 0 ? context->tid : context->cpu);
	/* A CPU goes back and forth between a guest and its host. */
	uint32_t way = 2 * sample->event->index + context->in_guest;
	struct head *head = &cache->heads[(lane + way * 67) % HEAD_SLOTS];

	if (head->event != sample->event || !same_context(&head->context, context))
		fill_head(cache, head, sample);
	head->seen_as = context;
	return head;
}

/* Prints the edge parts from *@next on, up to any other part. Returns their length. */
static uint32_t print_run(struct line *line, const struct plan *plan, size_t *next)
{
	size_t start = line->out->length;

	while (*next < plan->count && plan->parts[*next].reach == REACH_EDGE)
		plan->parts[(*next)++].print(line);
	return (uint32_t)(line->out->length - start);
}

static uint32_t print_runs(struct line *line, const struct plan *plan)
{
	struct auxflow_text *store = line->out;
	size_t next = plan->body;
	uint32_t first_length = print_run(line, plan, &next);

	while (next < plan->count) {
		if (plan->parts[next].reach != REACH_EDGE) {
			next++;
			continue;
		}

		size_t start = store->length;
		uint32_t length = 0;

		auxflow_text_append(store, &length, sizeof(length));
		length = print_run(line, plan, &next);
		if (!store->failed)
			memcpy(store->data + start, &length, sizeof(length));
	}
	return first_length;
}

/* Whether the store can take no more. It keeps a chunk of room, for copies that read on. */
static bool store_is_broken(struct auxflow_text *store)
{
	if (store->length >= UINT32_MAX / 2 || !auxflow_text_reserve(store, CHUNK))
		store->failed = true;
	return store->failed;
}

static void store_text(struct cache *cache, struct edge_slot *slot, struct line *line,
		       const struct plan *plan)
{
	struct auxflow_text *store = &cache->store;

	size_t start = store->length;
	uint32_t length = print_runs(line, plan);

	if (store_is_broken(store))
		return;
	slot->offset = (uint32_t)start;
	slot->length = length;
	if (store->length - start > cache->longest_edge)
		cache->longest_edge = store->length - start;
}

/* Two busy edges may want one slot, so the one that loses it is kept on the side. */
static void displace(struct cache *cache, const struct edge_slot *slot)
{
	if (!slot->tag || auxflow_table_get(&cache->displaced, slot->tag))
		return;

	void *copy = auxflow_arena_copy(&cache->arena, slot, sizeof(*slot));

	if (copy)
		auxflow_table_put(&cache->displaced, slot->tag, copy);
}

static void enlarge_edges(struct cache *cache)
{
	size_t size = 2 * (cache->edge_mask + 1);
	struct edge_slot *larger =
		size <= MOST_EDGE_SLOTS ? auxflow_alloc_written(size, sizeof(*larger)) : NULL;

	if (!larger)
		return;
	for (size_t i = 0; i <= cache->edge_mask; i++)
		if (cache->edges[i].tag)
			larger[cache->edges[i].tag & (size - 1)] = cache->edges[i];
	free(cache->edges);
	cache->edges = larger;
	cache->edge_mask = size - 1;
	cache->edge_clashes = 0;
}

const struct edge_slot *cache_fill_edge(struct cache *cache, const struct head *head,
					const struct auxflow_sample *sample, uint64_t tag)
{
	if (cache->edges[tag & cache->edge_mask].tag &&
	    ++cache->edge_clashes > cache->edge_mask / 32)
		enlarge_edges(cache);

	struct edge_slot *slot = &cache->edges[tag & cache->edge_mask];
	bool is_new = sample->edge->id > cache->newest_edge;
	const struct edge_slot *earlier = is_new ? NULL : auxflow_table_get(&cache->displaced, tag);
	const struct filter *filter = cache_filter(cache);
	struct line line = make_line(cache, head, sample, &cache->store);

	if (is_new)
		cache->newest_edge = sample->edge->id;
	displace(cache, slot);
	if (earlier) {
		*slot = *earlier;
		return slot;
	}
	*slot = (struct edge_slot){ .tag = tag, .length = HIDDEN };
	if (filter && !filter_passes_edge(filter, sample->context, sample->edge))
		return slot;
	if (cache->for_selection)
		slot->facts = find_edge_facts(&line);
	else
		store_text(cache, slot, &line, head->plan);
	return slot;
}

bool cache_fill_address(const struct line *line, struct address_slot *slot,
			struct address_slot wanted, uint8_t cpumode)
{
	struct auxflow_text *store = &line->cache->store, *out = line->out;
	size_t start = out->length;

	wanted.result = wanted.print(line, cpumode, wanted.address);
	if (store->length < LARGEST_CACHE && out->length > start) {
		wanted.offset = (uint32_t)store->length;
		wanted.length = (uint32_t)(out->length - start) & INT32_MAX;
		auxflow_text_append(store, out->data + start, wanted.length);
		if (!store_is_broken(store))
			*slot = wanted;
	}
	return wanted.result;
}
