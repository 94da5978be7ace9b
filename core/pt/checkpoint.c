#include "pt/checkpoint.h"

#include "archive/flow.h"
#include "pt/walk/state.h"

#include <stdlib.h>

ARCHIVE_COVERS(struct pt_values, 480);

static void archive_real(struct auxflow_archive *archive, double *real)
{
	uint64_t bits;

	memcpy(&bits, real, sizeof(bits));
	AUXFLOW_ARCHIVE(archive, bits);
	memcpy(real, &bits, sizeof(bits));
}

/* The pointers are stored as their distances from the end of the segment. */
static void archive_cursor(struct auxflow_archive *archive, struct pt_cursor *cursor,
			   const struct aux_stream *stream)
{
	uint64_t next = (uint64_t)(cursor->end - cursor->next);
	uint64_t packet = (uint64_t)(cursor->end - cursor->packet);

	AUXFLOW_ARCHIVE(archive, cursor->loaded);
	AUXFLOW_ARCHIVE(archive, cursor->item_size);
	AUXFLOW_ARCHIVE(archive, cursor->item_size_before);
	AUXFLOW_ARCHIVE(archive, cursor->last);
	AUXFLOW_ARCHIVE(archive, cursor->before_last);
	AUXFLOW_ARCHIVE(archive, cursor->errata);
	if (!cursor->loaded || !auxflow_archive_expect(archive, cursor->loaded <= stream->count))
		return;

	const struct aux_segment *segment = &stream->segments[cursor->loaded - 1];

	AUXFLOW_ARCHIVE(archive, next);
	AUXFLOW_ARCHIVE(archive, packet);
	if (!auxflow_archive_expect(archive, next <= segment->size && packet <= segment->size))
		return;
	cursor->end = segment->bytes + segment->size;
	cursor->next = cursor->end - next;
	cursor->packet = cursor->end - packet;
}

static void archive_flow(struct auxflow_archive *archive, struct pt_flow *flow)
{
	AUXFLOW_ARCHIVE(archive, flow->ip);
	AUXFLOW_ARCHIVE(archive, flow->last_ip);
	AUXFLOW_ARCHIVE(archive, flow->bits);
	AUXFLOW_ARCHIVE(archive, flow->phase);
	AUXFLOW_ARCHIVE(archive, flow->bindings);
	auxflow_archive_bytes(archive, flow->instruction.bytes, sizeof(flow->instruction.bytes));
	AUXFLOW_ARCHIVE(archive, flow->instruction.flags);
	AUXFLOW_ARCHIVE(archive, flow->instruction.length);
	AUXFLOW_ARCHIVE(archive, flow->has_last_ip);
	AUXFLOW_ARCHIVE(archive, flow->tip_has_ip);
	AUXFLOW_ARCHIVE(archive, flow->tip_is_async);
	AUXFLOW_ARCHIVE(archive, flow->enabled);
	AUXFLOW_ARCHIVE(archive, flow->overflowed);
	AUXFLOW_ARCHIVE(archive, flow->missed_branches);
	AUXFLOW_ARCHIVE(archive, flow->emulated_ptwrite);
	AUXFLOW_ARCHIVE(archive, flow->transaction);
	AUXFLOW_ARCHIVE(archive, flow->bound_transaction);
	AUXFLOW_ARCHIVE(archive, flow->pip_guest);
	AUXFLOW_ARCHIVE(archive, flow->next_guest);
	AUXFLOW_ARCHIVE(archive, flow->guest);
	AUXFLOW_ARCHIVE(archive, flow->walks_guest);
	AUXFLOW_ARCHIVE(archive, flow->next_interrupts);
	AUXFLOW_ARCHIVE(archive, flow->interrupts);
	AUXFLOW_ARCHIVE(archive, flow->interrupts_before);
	AUXFLOW_ARCHIVE(archive, flow->interrupts_after);
}

static void archive_draft(struct auxflow_archive *archive, struct pt_draft *draft)
{
	AUXFLOW_ARCHIVE(archive, draft->from);
	AUXFLOW_ARCHIVE(archive, draft->to);
	AUXFLOW_ARCHIVE(archive, draft->kinds);
	AUXFLOW_ARCHIVE(archive, draft->flags);
	AUXFLOW_ARCHIVE(archive, draft->error);
	AUXFLOW_ARCHIVE(archive, draft->has_ip);
	AUXFLOW_ARCHIVE(archive, draft->toggles_interrupts);
	AUXFLOW_ARCHIVE(archive, draft->fup_alone);
}

static void archive_clock(struct auxflow_archive *archive, struct pt_clock *clock)
{
	AUXFLOW_ARCHIVE(archive, clock->time);
	AUXFLOW_ARCHIVE(archive, clock->last_tsc);
	AUXFLOW_ARCHIVE(archive, clock->reference);
	AUXFLOW_ARCHIVE(archive, clock->crystal.origin);
	AUXFLOW_ARCHIVE(archive, clock->crystal.elapsed);
	AUXFLOW_ARCHIVE(archive, clock->crystal.origin_count);
	AUXFLOW_ARCHIVE(archive, clock->crystal.last_mtc);
	AUXFLOW_ARCHIVE(archive, clock->crystal.aligned);
	AUXFLOW_ARCHIVE(archive, clock->crystal.short_of_bits);
	AUXFLOW_ARCHIVE(archive, clock->cyc.origin);
	AUXFLOW_ARCHIVE(archive, clock->cyc.cycles);
	AUXFLOW_ARCHIVE(archive, clock->ratio);
	archive_real(archive, &clock->cyc.measured);
	archive_real(archive, &clock->nominal);
}

static void archive_cycles(struct auxflow_archive *archive, struct pt_cycles *cycles)
{
	AUXFLOW_ARCHIVE(archive, cycles->total);
	AUXFLOW_ARCHIVE(archive, cycles->reached);
	AUXFLOW_ARCHIVE(archive, cycles->exact);
	AUXFLOW_ARCHIVE(archive, cycles->reported);
	AUXFLOW_ARCHIVE(archive, cycles->base);
	AUXFLOW_ARCHIVE(archive, cycles->base_time);
	AUXFLOW_ARCHIVE(archive, cycles->counted);
	AUXFLOW_ARCHIVE(archive, cycles->fresh);
	archive_real(archive, &cycles->per_tick);
}

static void archive_reported(struct auxflow_archive *archive, struct pt_reported *reported)
{
	AUXFLOW_ARCHIVE(archive, reported->trace_nr);
	AUXFLOW_ARCHIVE(archive, reported->ratio);
	AUXFLOW_ARCHIVE(archive, reported->range);
	AUXFLOW_ARCHIVE(archive, reported->before_range);
	AUXFLOW_ARCHIVE(archive, reported->sought);
	AUXFLOW_ARCHIVE(archive, reported->guest);
	AUXFLOW_ARCHIVE(archive, reported->trace_off);
	AUXFLOW_ARCHIVE(archive, reported->seeks_first_time);
	AUXFLOW_ARCHIVE(archive, reported->needs_mark);
	AUXFLOW_ARCHIVE(archive, reported->needs_branch);
}

static void archive_payloads(struct auxflow_archive *archive, struct pt_payloads *payloads)
{
	AUXFLOW_ARCHIVE(archive, payloads->ptwrite);
	AUXFLOW_ARCHIVE(archive, payloads->mwait);
	AUXFLOW_ARCHIVE(archive, payloads->power_entry);
	AUXFLOW_ARCHIVE(archive, payloads->power_exit);
	AUXFLOW_ARCHIVE(archive, payloads->bound_ptwrite);
	AUXFLOW_ARCHIVE(archive, payloads->bound_power_entry);
	AUXFLOW_ARCHIVE(archive, payloads->shown_psb);
	AUXFLOW_ARCHIVE(archive, payloads->cbr);
	AUXFLOW_ARCHIVE(archive, payloads->frequency);
	AUXFLOW_ARCHIVE(archive, payloads->ratio);
	AUXFLOW_ARCHIVE(archive, payloads->event_type);
	AUXFLOW_ARCHIVE(archive, payloads->event_vector);
}

static void archive_counts(struct auxflow_archive *archive, struct pt_values *v)
{
	AUXFLOW_ARCHIVE(archive, v->loop.suspect);
	AUXFLOW_ARCHIVE(archive, v->loop.length);
	AUXFLOW_ARCHIVE(archive, v->loop.patience);
	AUXFLOW_ARCHIVE(archive, v->loop.countdown);
	AUXFLOW_ARCHIVE(archive, v->loop.total);
	AUXFLOW_ARCHIVE(archive, v->times.sample);
	AUXFLOW_ARCHIVE(archive, v->times.queue);
	AUXFLOW_ARCHIVE(archive, v->times.since_clock);
	AUXFLOW_ARCHIVE(archive, v->times.since_sample);
	AUXFLOW_ARCHIVE(archive, v->period.progress);
	AUXFLOW_ARCHIVE(archive, v->period.continuous);
	AUXFLOW_ARCHIVE(archive, v->trace_nr);
	AUXFLOW_ARCHIVE(archive, v->unreported);
}

static void archive_blocks(struct auxflow_archive *archive, struct pt_state *state)
{
	if (!auxflow_archive_number(archive, state->blocks != NULL))
		return;
	if (!state->blocks)
		state->blocks = calloc(1, sizeof(*state->blocks));

	struct pt_blocks *blocks = auxflow_archive_need(archive, state->blocks);

	if (!blocks)
		return;
	archive_pebs(archive, &blocks->pebs);
	AUXFLOW_ARCHIVE(archive, blocks->pebs_block);
	AUXFLOW_ARCHIVE(archive, blocks->event_data_count);
	AUXFLOW_ARCHIVE(archive, blocks->event_data_taken);
	archive_event_data(archive, blocks->event_data, AUXFLOW_MAX_EVENT_DATA);
}

/* What links the state to chunks is left out, since no chunk is in use. */
void pt_checkpoint(void *state, const struct aux_stream *stream, struct auxflow_archive *archive)
{
	struct pt_state *pt = state;
	struct pt_returns *returns = &pt->returns;

	AUXFLOW_ARCHIVE(archive, pt->has_begun);
	archive_cursor(archive, &pt->v.cursor, stream);
	archive_flow(archive, &pt->v.flow);
	archive_draft(archive, &pt->v.draft);
	archive_clock(archive, &pt->v.clock);
	archive_cycles(archive, &pt->v.cycles);
	archive_reported(archive, &pt->v.reported);
	archive_payloads(archive, &pt->v.payloads);
	archive_counts(archive, &pt->v);
	archive_blocks(archive, pt);
	returns->depth = auxflow_archive_array(archive, &returns->addresses, &returns->capacity,
					       returns->depth, sizeof(*returns->addresses));
	for (size_t i = 0; i < returns->depth; i++)
		AUXFLOW_ARCHIVE(archive, returns->addresses[i]);
}
