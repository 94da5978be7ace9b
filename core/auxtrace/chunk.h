/*
 * Decoding ahead of the merge. A piece starts cold at a PSB, warms up until a seam a little further
 * on, and decodes up to the next piece's seam with the address spaces that the scout expects. It is
 * used only if the queue reaches its seam in the very state that the piece had there.
 */
#ifndef AUXTRACE_CHUNK_H
#define AUXTRACE_CHUNK_H

#include "pt/walk/decoder.h"
#include "session/pool.h"

struct auxflow_pt;
struct aux_queue;

/* A PSB at which a piece may start. */
struct pt_landmark {
	uint64_t offset, time;
	struct pt_seam seam;
};

struct aux_chunk {
	struct job job;
	struct aux_chunk *next;
	const struct pt_config *config;
	const struct aux_stream *stream;
	struct pt_cache *caches;
	struct pt_landmark start;
	struct pt_seam end;
	uint64_t trace_nr;
	uint32_t range;
	bool continuous; /* a guess at that of struct pt_period, which a pause long ago may have
			    decided */
	struct aux_prediction *forecast;
	size_t forecast_count;
	size_t mark_limit, step_limit;
	bool quiet; /* it is expected to lie before the shard, so steps may be left out */

	/* The results. */
	struct step_buffer *buffer;
	struct pt_state at_seam, at_end;
	bool usable, met_cbr_change;
	/* Counts that ran up before the seam, and the step that they were added to, if it exists.
	 */
	uint64_t instructions_owed, cycles_owed;
	size_t paying_step, step_count;
};

/* One queue's pieces, in order, and where the next one would start. */
struct aux_plan {
	struct aux_chunk *first, *last;
	struct pt_landmark next;
	enum {
		PT_PLAN_UNKNOWN,
		PT_PLAN_READY,
		PT_PLAN_EXHAUSTED
	} state;
	uint64_t sync_period; /* about; 0 unless it has lately been longer than a piece should be */
	unsigned advances;
	uint32_t range;
	unsigned failures; /* in a row */
	int continuity;	   /* negative if periods were mostly not continuous at the last seams */
};

struct aux_planner {
	bool enabled, quiet;
	size_t in_flight, most_in_flight;
	uint64_t chunk_size;
	bool fixed_size;
	struct sideband_prefetch *prefetch;
};

/* piece.c */
void pt_piece_run(struct job *job, unsigned worker);
/* If the piece began in @state, adds what that carries over to its tape and returns true. */
bool pt_piece_join(struct aux_chunk *chunk, const struct pt_state *state);
/* Cuts the piece and its @tape short at the state of mark number @marks - 1. */
int pt_piece_cut(struct auxflow_pt *pt, struct aux_chunk *chunk, struct step_buffer *buffer,
		 size_t marks, struct auxflow_error *error);
/* Moves @state on to the piece's end. */
void pt_piece_conclude(struct aux_chunk *chunk, struct pt_state *state,
		       const struct pt_config *config);
void aux_chunk_free(struct aux_chunk *chunk);

/* plan.c */
void aux_planner_begin(struct auxflow_pt *pt);
/* The shard has begun: takes back all that was decoded quietly and has not been passed yet. */
int aux_planner_end_quiet(struct auxflow_pt *pt, struct auxflow_error *error);
/* Keeps the workers busy. @running is the queue whose turn it is. */
void aux_plan_ahead(struct auxflow_pt *pt, struct aux_queue *running);
/* The piece that goes on from the queue's state, or NULL. */
struct aux_chunk *aux_plan_take_chunk(struct auxflow_pt *pt, struct aux_queue *queue);
struct pt_seam aux_plan_next_join(const struct aux_queue *queue);
void aux_plan_abandon(struct auxflow_pt *pt, struct aux_queue *queue);

/* scout.c: follows the sideband ahead of the merge, on machines of its own. */
struct sideband_prefetch *sideband_prefetch_create(struct auxflow_pt *pt);
void sideband_prefetch_destroy(struct sideband_prefetch *prefetch);
/* Gives the piece its forecast for the time up to @until. False if out of memory. */
bool sideband_prefetch_predict(struct sideband_prefetch *prefetch, const struct aux_queue *queue,
			       struct aux_chunk *chunk, uint64_t until);

#endif
