/* Chooses which chunks the workers decode next: those that the merge will need first. */
#include "auxtrace/queue.h"

enum {
	FIRST_CHUNK = 8 << 10,
	LARGEST_CHUNK = 128 << 10,
	/* What a chunk should leave in its buffer, and the most that it may. */
	USUAL_ENTRIES = 16 << 10,
	MOST_STEPS = 1 << 20,
	CHUNKS_PER_PROBE = 16,
	FEW_THREADS = 4,
	PATIENCE = 8, /* wasted chunks in a row, before ever longer parts are left alone */
};

/*
 * A step for each instruction makes a chunk's steps far larger than any cache. One thread that
 * decodes in small portions can then feed a few others, and does so sooner.
 */
static bool chunks_pay(const struct auxflow_auxtrace *aux)
{
	unsigned fed_by_one = aux->config.decoder.steps_each_instruction ? FEW_THREADS : 1;

	return pool_size(aux->pool) > fed_by_one || aux->planner.fixed_size || aux->planner.quiet;
}

static bool can_decode_ahead(const struct auxflow_auxtrace *aux)
{
	const struct auxflow_aux_decoder *decoder = &aux->config.decoder;

	return decoder->find_sync_point && !aux->config.is_reference &&
	       !aux_shows_buffers_singly(aux) && session_has_all_trace(aux->session) &&
	       auxflow_session_source(aux->session)->reopen &&
	       (!decoder->allows_chunks || decoder->allows_chunks(decoder->self));
}

/* Makes the first sync point at or after @offset the start of the queue's next chunk. */
static void find_next_start(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint64_t offset,
			    uint64_t earlier_time)
{
	struct aux_plan *plan = &queue->plan;

	plan->has_next = aux_stream_find_sync_point(&queue->stream, &aux->config.decoder, offset,
						    earlier_time, &plan->next);
	plan->state =
		plan->has_next && (!plan->range_end || plan->next.start.time < plan->range_end)
			? PLAN_READY
			: PLAN_EXHAUSTED;
}

static bool can_add_chunk(const struct aux_plan *plan)
{
	return plan->state == PLAN_READY && (plan->failures < PATIENCE || !plan->first);
}

static void list_if_ready(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	struct aux_plan *plan = &queue->plan;

	if (!plan->is_listed && can_add_chunk(plan))
		plan->is_listed =
			!auxflow_heap_push(&aux->planner.ready, plan->next.start.time, queue);
}

static bool needs_new_plan(const struct aux_queue *queue)
{
	const struct aux_position *position = &queue->state.position;
	const struct aux_plan *plan = &queue->plan;

	if (plan->first || queue->chunk || position->is_seeking || queue->needs_first_time)
		return false;
	return plan->state == PLAN_UNKNOWN || plan->range_end != position->range_end ||
	       (plan->state == PLAN_READY && plan->next.join.offset < position->offset);
}

/* Starts the queue's plan afresh if the queue has overtaken it, as it can only in its turn. */
static void update_plan(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	struct aux_plan *plan = &queue->plan;
	uint64_t offset = queue->state.position.offset + 1;

	if (needs_new_plan(queue)) {
		if (plan->failures >= PATIENCE)
			offset += aux->planner.chunk_size
				  << lesser(plan->failures - PATIENCE, 2 * PATIENCE);
		plan->range_end = queue->state.position.range_end;
		find_next_start(aux, queue, offset, 0);
	}
	list_if_ready(aux, queue);
}

/*
 * Returns whether to go ahead. Chunks need all the sideband to be read twice, which does not pay if
 * most of the trace comes before their starts, as where hundreds of CPUs have each traced a little.
 */
static bool plan_first_chunks(struct auxflow_auxtrace *aux)
{
	uint64_t total = 0, in_chunks = 0;

	for (size_t i = 0; i < aux->heap.count; i++) {
		struct aux_queue *queue = aux->heap.items[i].value;

		update_plan(aux, queue);
		total += queue->stream.size;
		if (queue->plan.state != PLAN_EXHAUSTED)
			in_chunks += queue->stream.size - queue->plan.next.start.offset;
	}
	return aux->planner.fixed_size || 2 * in_chunks >= total;
}

/* A queue has only just passed its first sync point, so a chunk can start at that one. */
static void start_at_first_sync_points(struct auxflow_auxtrace *aux)
{
	aux->planner.ready.count = 0;
	for (size_t i = 0; i < aux->heap.count; i++) {
		struct aux_queue *queue = aux->heap.items[i].value;

		queue->plan.is_listed = false;
		if (queue->plan.state != PLAN_UNKNOWN)
			find_next_start(aux, queue, 0, 0);
		update_plan(aux, queue);
	}
}

/* Where every branch is a step, chunks are large, and most workers are busy with the samples. */
static size_t most_chunks(const struct auxflow_auxtrace *aux)
{
	size_t limit = pool_backlog_limit(aux->pool), threads = pool_size(aux->pool);

	return aux->config.needs.kinds & AUXFLOW_STEP_BRANCH && threads > FEW_THREADS
		       ? limit - threads / 2
		       : limit;
}

void aux_planner_begin(struct auxflow_auxtrace *aux)
{
	struct aux_planner *planner = &aux->planner;
	uint32_t chunk_size = session_options(aux->session)->chunk_size;

	planner->fixed_size = chunk_size;
	planner->chunk_size = chunk_size ? chunk_size : FIRST_CHUNK;
	planner->most_in_flight = most_chunks(aux);
	aux->spares.limit = 2 * planner->most_in_flight;
	planner->carries = (struct carry_chain){ PTHREAD_MUTEX_INITIALIZER, aux->pool };
	planner->quiet = session_needs_no_steps(aux->session);
	if (chunks_pay(aux) && can_decode_ahead(aux) && plan_first_chunks(aux))
		planner->prefetch = sideband_prefetch_create(aux);
	planner->enabled = planner->prefetch;
	if (planner->enabled && !aux->itrace->range_count)
		start_at_first_sync_points(aux);
}

static uint64_t round_down_to_power(uint64_t size)
{
	return UINT64_C(1) << (63 - __builtin_clzll(size));
}

/*
 * Moves the plan on by about a chunk. Sync points tend to come at a period that is a power of two,
 * so after such a distance the search is short, unless the period is longer. That is tried again
 * now and then.
 */
static void advance_plan(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	const struct aux_planner *planner = &aux->planner;
	struct aux_plan *plan = &queue->plan;
	struct auxflow_trace_point start = plan->next.start;
	uint64_t distance = planner->chunk_size;

	if (plan->advances++ % CHUNKS_PER_PROBE == 0)
		plan->sync_period = 0;
	if (!planner->fixed_size)
		distance = round_down_to_power((distance + distance / 2) | plan->sync_period);
	find_next_start(aux, queue, start.offset + distance, start.time);
	if (plan->has_next && plan->next.start.offset - start.offset >= 2 * distance)
		plan->sync_period = lesser(plan->next.start.offset - start.offset, LARGEST_CHUNK);
}

static struct aux_chunk *make_chunk(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	const struct aux_plan *plan = &queue->plan;
	struct aux_chunk *chunk =
		aux_chunk_create(&aux->config, &queue->stream, &queue->state, &plan->next);

	if (!chunk)
		return NULL;
	advance_plan(aux, queue);

	/* The join point lies a little after the start. */
	uint64_t end = plan->next.start.time;
	uint64_t until = plan->has_next ? end + (end - chunk->sync.start.time) / 2 : UINT64_MAX;

	chunk->end = plan->has_next ? plan->next.join : NO_JOIN_POINT;
	chunk->quiet = aux->planner.quiet;
	chunk->lead = aux->planner.chunk_size * (aux->planner.most_in_flight + 2);
	chunk->buffer = step_buffer_take(&aux->spares, aux->code, MOST_STEPS);
	if (chunk->buffer && sideband_prefetch_predict(aux->planner.prefetch, queue, chunk, until))
		return chunk;
	aux_chunk_free(chunk);
	return NULL;
}

/* Returns the queue whose next chunk starts first. The list is put right only as it is read. */
static struct aux_queue *most_urgent_queue(struct auxflow_auxtrace *aux,
					   const struct aux_queue *running)
{
	struct auxflow_heap *ready = &aux->planner.ready;

	while (ready->count) {
		uint64_t time = ready->items[0].key;
		struct aux_queue *queue = auxflow_heap_pop(ready);

		queue->plan.is_listed = false;
		if (!queue->on_heap && queue != running)
			continue;
		if (!needs_new_plan(queue) && can_add_chunk(&queue->plan) &&
		    time == queue->plan.next.start.time)
			return queue;
		update_plan(aux, queue);
	}
	return NULL;
}

static void link_carry(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		       struct aux_chunk *chunk)
{
	struct aux_chunk *earlier = queue->plan.first ? queue->plan.last : queue->chunk;

	chunk->carry.chain = &aux->planner.carries;
	if (earlier && earlier->end.offset == chunk->sync.join.offset)
		aux_chunk_follow(chunk, earlier);
}

/* Running out of memory here only means that the merge decodes for itself. */
void aux_plan_ahead(struct auxflow_auxtrace *aux, struct aux_queue *running)
{
	struct aux_planner *planner = &aux->planner;

	if (!planner->enabled || planner->in_flight >= planner->most_in_flight)
		return;
	update_plan(aux, running);
	while (planner->in_flight < planner->most_in_flight) {
		struct aux_queue *queue = most_urgent_queue(aux, running);
		struct aux_chunk *chunk = queue ? make_chunk(aux, queue) : NULL;

		if (!chunk)
			return;
		if (aux->config.carry)
			link_carry(aux, queue, chunk);
		*(queue->plan.first ? &queue->plan.last->next : &queue->plan.first) = chunk;
		queue->plan.last = chunk;
		planner->in_flight++;
		pool_submit(aux->pool, &chunk->job);
		list_if_ready(aux, queue);
	}
}

struct auxflow_trace_point aux_plan_next_join(const struct aux_queue *queue)
{
	return queue->plan.first ? queue->plan.first->sync.join : NO_JOIN_POINT;
}

static struct aux_chunk *pop_chunk(struct auxflow_auxtrace *aux, struct aux_plan *plan)
{
	struct aux_chunk *chunk = plan->first;

	plan->first = chunk->next;
	aux->planner.in_flight--;
	return chunk;
}

static void waste_chunk(struct auxflow_auxtrace *aux, struct aux_chunk *chunk)
{
	pool_withdraw(aux->pool, &chunk->job);
	aux_chunk_free(chunk);
	session_stats(aux->session)->chunks_wasted++;
}

void aux_plan_abandon(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	while (queue->plan.first)
		waste_chunk(aux, pop_chunk(aux, &queue->plan));
	queue->plan.state = PLAN_UNKNOWN;
}

int aux_planner_end_quiet(struct auxflow_auxtrace *aux, struct auxflow_error *error)
{
	struct aux_planner *planner = &aux->planner;

	planner->quiet = false;
	planner->enabled &= chunks_pay(aux);
	if (!planner->fixed_size)
		planner->chunk_size = FIRST_CHUNK;
	for (size_t i = 0; i < aux->queue_count; i++) {
		struct aux_queue *queue = aux->queues[i];

		if (queue)
			aux_plan_abandon(aux, queue);
		if (queue && queue->chunk && aux_rewind(aux, queue, error))
			return -1;
	}
	return 0;
}

static void adjust_chunk_size(struct aux_planner *planner, const struct aux_chunk *chunk)
{
	uint64_t bytes = chunk->at_end.position.offset - chunk->sync.start.offset;
	uint64_t entries = chunk->buffer->step_count + chunk->buffer->mark_count / 2 + 1;
	uint64_t fitting = bytes * USUAL_ENTRIES / entries;

	if (planner->fixed_size)
		return;
	/* A program's phases differ, and a buffer that has once been large keeps its memory. */
	planner->chunk_size = lesser(lesser(fitting + 1, LARGEST_CHUNK),
				     planner->chunk_size + planner->chunk_size / 8 + 1);
}

struct aux_chunk *aux_plan_take_chunk(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	struct aux_plan *plan = &queue->plan;

	while (plan->first && aux_has_reached(&queue->state.position, plan->first->sync.join)) {
		struct aux_chunk *chunk = pop_chunk(aux, plan);

		if (!aux_has_reached(&queue->state.position, chunk->end)) {
			if (chunk->carry.chain)
				aux_chunk_give_carry(chunk, queue->state.position.carry);
			pool_wait(aux->pool, &chunk->job);
			if (aux_chunk_join(chunk, &queue->state)) {
				adjust_chunk_size(&aux->planner, chunk);
				plan->failures = 0;
				session_stats(aux->session)->chunks_used++;
				return chunk;
			}
			/* A wrong count has been passed on to all later chunks. */
			if (++plan->failures >= PATIENCE || aux->config.carry == CARRY_COUNTED)
				aux_plan_abandon(aux, queue);
		}
		waste_chunk(aux, chunk);
	}
	return NULL;
}
