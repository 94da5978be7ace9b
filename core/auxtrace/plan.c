/* Chooses which pieces the workers decode next: those that the merge will need first. */
#include "auxtrace/queue.h"

#include <stdlib.h>

enum {
	FIRST_CHUNK = 8 << 10,
	LARGEST_CHUNK = 128 << 10,
	/* What a piece should leave on its tape, and the most that it may. */
	USUAL_ENTRIES = 16 << 10,
	MOST_STEPS = 1 << 20,
	WARM_UP_BYTES = 256,
	CHUNKS_PER_PROBE = 16,
	FEW_THREADS = 4,
	PATIENCE = 8, /* wasted pieces in a row, before ever longer stretches are left alone */
};

/* Whether a worker could ever guess the state at a seam. */
static bool state_can_be_guessed(const struct pt_config *config)
{
	const struct auxflow_pt_settings *settings = &config->settings;

	if (config->period_kind == PT_INSTRUCTION_PERIOD && config->period > 1)
		return false;
	if (config->period_kind == PT_TICK_PERIOD && !settings->has_tsc)
		return false;
	if ((config->needs.cycles && !settings->has_cyc) || config->needs.kinds & AUXFLOW_STEP_PEBS)
		return false;
	return !(config->range_count && config->switch_ip) &&
	       !(settings->aux_samples && settings->trace.timeless);
}

/* Whether what comes before the shard can affect it only through the decoder. */
static bool prefix_needs_no_steps(const struct auxflow_session *session)
{
	return session->progress.muted && !session->in_order && !session->wants_all_flow &&
	       !session->sink->select && !session->skip && !session->options.plugin_count &&
	       !session->options.command;
}

/*
 * A step for each instruction makes a PSB period's tape far larger than any cache. One thread that
 * decodes in small portions can then feed a few others, and does so sooner.
 */
static bool chunks_pay(const struct auxflow_pt *pt)
{
	unsigned fed_by_one = pt_samples_every_instruction(&pt->config) ? FEW_THREADS : 1;

	return pool_size(pt->session->pool) > fed_by_one || pt->planner.fixed_size ||
	       pt->planner.quiet;
}

void aux_planner_begin(struct auxflow_pt *pt)
{
	const struct auxflow_session *session = pt->session;
	struct aux_planner *planner = &pt->planner;
	size_t threads = pool_size(session->pool);

	planner->fixed_size = session->options.piece_size;
	planner->chunk_size = planner->fixed_size ? session->options.piece_size : FIRST_CHUNK;
	planner->most_in_flight = 2 * threads + 2;
	pt->spares.limit = planner->most_in_flight + 2 * threads + 2;
	planner->quiet = prefix_needs_no_steps(session);
	if (!chunks_pay(pt) || pt->config.plain || pt->config.hops || !session->queued_ahead ||
	    !session->source->reopen || !state_can_be_guessed(&pt->config))
		return;
	planner->prefetch = sideband_prefetch_create(pt);
	planner->enabled = planner->prefetch;
}

/* The first PSB at or after @offset. */
static bool find_psb(const struct aux_stream *stream, uint64_t offset, struct pt_landmark *found)
{
	for (size_t i = aux_stream_segment_at(stream, offset); offset < stream->size; i++) {
		const struct aux_segment *segment = &stream->segments[i];
		const uint8_t *from = segment->bytes + (offset - segment->offset);
		const uint8_t *end = segment->bytes + segment->size;
		const uint8_t *psb = auxflow_pt_find_psb(from, (size_t)(end - from));
		uint64_t tsc;

		offset = segment->offset + segment->size;
		if (!psb)
			continue;
		*found = (struct pt_landmark){ .offset = segment->offset +
							 (uint64_t)(psb - segment->bytes) };
		found->seam.offset = found->offset + WARM_UP_BYTES;
		if (pt_psb_tsc(psb, end, &tsc))
			found->time = pt_widen_tsc(tsc, segment->reference);
		return true;
	}
	return false;
}

/* After a cold start, the clock is the same as in the true state once two MTC packets have come. */
static uint64_t settling_time(const struct pt_config *config)
{
	uint64_t mtc = pt_crystal_to_ticks(&config->clock, UINT64_C(1) << config->clock.mtc_shift);

	return config->settings.has_mtc ? 2 * mtc : 0;
}

/*
 * A start for a piece, at or after @offset. @since is the one before it, if there is one, which
 * shows whether waiting for the clock, or for a period's end, would take too large a part of a
 * piece.
 */
static bool find_landmark(const struct pt_config *config, const struct aux_stream *stream,
			  uint64_t offset, const struct pt_landmark *since,
			  struct pt_landmark *found)
{
	if (!find_psb(stream, offset, found))
		return false;

	uint64_t span = since ? found->time - since->time : UINT64_MAX;
	uint64_t wait = settling_time(config);

	if (!found->time || wait > span / 2)
		return true;
	found->seam.time = found->time + wait;
	if (config->period_kind == PT_TICK_PERIOD && since && config->period <= span / 8)
		found->seam.time = (found->seam.time | (config->period - 1)) + 1 + wait / 2;
	return true;
}

static bool lies_in_range(const struct pt_config *config, const struct aux_plan *plan)
{
	return !config->range_count || !config->ranges[plan->range].end ||
	       plan->next.time < config->ranges[plan->range].end;
}

/* Starts the queue's plan afresh if the queue has overtaken it. */
static void update_plan(struct auxflow_pt *pt, struct aux_queue *queue)
{
	const struct pt_values *v = &queue->state.v;
	struct aux_plan *plan = &queue->plan;
	uint64_t offset = pt_offset(&v->cursor, &queue->stream);
	bool overtaken = plan->state == PT_PLAN_READY && plan->next.offset < offset;

	if (plan->first || queue->chunk || v->reported.before_range || v->reported.priming ||
	    (plan->state != PT_PLAN_UNKNOWN && !overtaken && plan->range == v->reported.range))
		return;
	if (plan->failures >= PATIENCE)
		offset += pt->planner.chunk_size
			  << (plan->failures < 3 * PATIENCE ? plan->failures - PATIENCE
							    : 2 * PATIENCE);
	plan->range = v->reported.range;
	plan->state = find_landmark(&pt->config, &queue->stream, offset + 1, NULL, &plan->next) &&
				      lies_in_range(&pt->config, plan)
			      ? PT_PLAN_READY
			      : PT_PLAN_EXHAUSTED;
}

static uint64_t stretch_at(const struct aux_queue *queue, uint64_t offset)
{
	size_t index = aux_stream_segment_at(&queue->stream, offset);

	for (; index + 1 > queue->state.v.cursor.loaded; index--)
		if (queue->stream.segments[index].trace_nr)
			return queue->stream.segments[index].trace_nr;
	return queue->state.v.trace_nr;
}

static uint64_t round_down_to_power(uint64_t size)
{
	return UINT64_C(1) << (63 - __builtin_clzll(size));
}

/*
 * Moves the plan on by about a piece. PSB periods are powers of two, so after such a distance the
 * search for the next PSB is short, unless the period is longer. That is tried again now and then.
 */
static bool advance_plan(struct auxflow_pt *pt, struct aux_queue *queue,
			 const struct pt_landmark *start)
{
	const struct aux_planner *planner = &pt->planner;
	struct aux_plan *plan = &queue->plan;
	uint64_t distance = planner->chunk_size;

	if (plan->advances++ % CHUNKS_PER_PROBE == 0)
		plan->sync_period = 0;
	if (!planner->fixed_size)
		distance = round_down_to_power((distance + distance / 2) | plan->sync_period);
	if (!find_landmark(&pt->config, &queue->stream, start->offset + distance, start,
			   &plan->next))
		return false;
	if (plan->next.offset - start->offset >= 2 * distance)
		plan->sync_period = lesser(plan->next.offset - start->offset, LARGEST_CHUNK);
	return true;
}

static struct aux_chunk *make_chunk(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct aux_plan *plan = &queue->plan;
	struct aux_chunk *chunk = calloc(1, sizeof(*chunk));
	struct pt_landmark start = plan->next;

	if (!chunk)
		return NULL;

	bool more = advance_plan(pt, queue, &start);
	/* The seam lies a little after its landmark. */
	uint64_t until = more ? plan->next.time + (plan->next.time - start.time) / 2 : UINT64_MAX;

	*chunk = (struct aux_chunk){
		.job.run = pt_piece_run,
		.config = &pt->config,
		.stream = &queue->stream,
		.caches = pt->caches,
		.start = start,
		.end = more ? plan->next.seam : PT_NO_SEAM,
		.trace_nr = stretch_at(queue, start.offset),
		.range = plan->range,
		.continuous = plan->continuity >= 0,
		.quiet = pt->planner.quiet,
		.mark_limit = SIZE_MAX,
		.step_limit = MOST_STEPS,
		.buffer = step_buffer_take(&pt->spares, pt->edges, MOST_STEPS),
	};
	plan->state = more && lies_in_range(&pt->config, plan) ? PT_PLAN_READY : PT_PLAN_EXHAUSTED;
	if (chunk->buffer && sideband_prefetch_predict(pt->planner.prefetch, queue, chunk, until))
		return chunk;
	aux_chunk_free(chunk);
	return NULL;
}

static bool can_add_chunk(const struct aux_plan *plan)
{
	return plan->state == PT_PLAN_READY && (plan->failures < PATIENCE || !plan->first);
}

static struct aux_queue *most_urgent_queue(struct auxflow_pt *pt, struct aux_queue *running)
{
	struct aux_queue *best = NULL;

	for (size_t i = 0; i <= pt->heap.count; i++) {
		struct aux_queue *queue = i ? pt->heap.items[i - 1].value : running;

		update_plan(pt, queue);
		if (can_add_chunk(&queue->plan) &&
		    (!best || queue->plan.next.time < best->plan.next.time))
			best = queue;
	}
	return best;
}

/* Running out of memory here only means that the merge decodes for itself. */
void aux_plan_ahead(struct auxflow_pt *pt, struct aux_queue *running)
{
	struct aux_planner *planner = &pt->planner;

	while (planner->enabled && planner->in_flight < planner->most_in_flight) {
		struct aux_queue *queue = most_urgent_queue(pt, running);
		struct aux_chunk *chunk = queue ? make_chunk(pt, queue) : NULL;

		if (!chunk)
			return;
		*(queue->plan.first ? &queue->plan.last->next : &queue->plan.first) = chunk;
		queue->plan.last = chunk;
		planner->in_flight++;
		pool_submit(pt->session->pool, &chunk->job);
	}
}

struct pt_seam aux_plan_next_join(const struct aux_queue *queue)
{
	return queue->plan.first ? queue->plan.first->start.seam : PT_NO_SEAM;
}

static struct aux_chunk *pop_chunk(struct auxflow_pt *pt, struct aux_plan *plan)
{
	struct aux_chunk *chunk = plan->first;

	plan->first = chunk->next;
	pt->planner.in_flight--;
	return chunk;
}

static void waste_chunk(struct auxflow_pt *pt, struct aux_chunk *chunk)
{
	pool_withdraw(pt->session->pool, &chunk->job);
	aux_chunk_free(chunk);
	pt->session->pieces_wasted++;
}

void aux_plan_abandon(struct auxflow_pt *pt, struct aux_queue *queue)
{
	while (queue->plan.first)
		waste_chunk(pt, pop_chunk(pt, &queue->plan));
	queue->plan.state = PT_PLAN_UNKNOWN;
}

int aux_planner_end_quiet(struct auxflow_pt *pt, struct auxflow_error *error)
{
	struct aux_planner *planner = &pt->planner;

	planner->quiet = false;
	planner->enabled &= chunks_pay(pt);
	if (!planner->fixed_size)
		planner->chunk_size = FIRST_CHUNK;
	for (size_t i = 0; i < pt->queue_count; i++) {
		struct aux_queue *queue = pt->queues[i];

		if (queue)
			aux_plan_abandon(pt, queue);
		if (queue && queue->chunk && aux_rewind(pt, queue, error))
			return -1;
	}
	return 0;
}

static void adjust_chunk_size(struct aux_planner *planner, const struct aux_chunk *chunk)
{
	uint64_t bytes = pt_offset(&chunk->at_end.v.cursor, chunk->stream) - chunk->start.offset;
	uint64_t entries = chunk->buffer->step_count + chunk->buffer->mark_count / 2 + 1;
	uint64_t fitting = bytes * USUAL_ENTRIES / entries;

	if (planner->fixed_size)
		return;
	/* A program's phases differ, and a tape that has once been large keeps its memory. */
	planner->chunk_size = lesser(lesser(fitting + 1, LARGEST_CHUNK),
				     planner->chunk_size + planner->chunk_size / 8 + 1);
}

static void note_continuity(struct aux_plan *plan, bool continuous)
{
	const int firmest = 2;

	if (continuous ? plan->continuity < firmest : plan->continuity >= -firmest)
		plan->continuity += continuous ? 1 : -1;
}

struct aux_chunk *aux_plan_take_chunk(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct aux_plan *plan = &queue->plan;

	while (plan->first && pt_at_seam(&queue->state, &queue->stream, plan->first->start.seam)) {
		struct aux_chunk *chunk = pop_chunk(pt, plan);

		if (!pt_at_seam(&queue->state, &queue->stream, chunk->end)) {
			note_continuity(plan, queue->state.v.period.continuous);
			pool_wait(pt->session->pool, &chunk->job);
			if (pt_piece_join(chunk, &queue->state)) {
				adjust_chunk_size(&pt->planner, chunk);
				plan->failures = 0;
				pt->session->pieces_used++;
				return chunk;
			}
			if (++plan->failures >= PATIENCE)
				aux_plan_abandon(pt, queue);
		}
		waste_chunk(pt, chunk);
	}
	return NULL;
}
