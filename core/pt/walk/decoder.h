/*
 * The reference walk, which handles every packet and error, one action at a time. Its files share
 * one struct pt_decoder, which lasts for one call of the decoder on one thread.
 */
#ifndef PT_WALK_DECODER_H
#define PT_WALK_DECODER_H

#include "auxtrace/decode/decoding.h"
#include "machine/bounds.h"
#include "pt/walk/config.h"
#include "pt/walk/log.h"
#include "pt/walk/state.h"

/* How an action ended. */
enum pt_result {
	PT_GO_ON,
	PT_STATE,   /* the draft is complete */
	PT_ERROR,   /* the draft holds an error */
	PT_DISCARD, /* the draft is void */
	PT_HALT,    /* nothing was done, and the step buffer must end here */
	PT_NO_MEMORY,
};

/* A step is made before its count of instructions could overflow. */
#define PT_MANY_INSTRUCTIONS (1U << 30)

struct pt_decoder {
	struct pt_state *state;
	const struct pt_config *config;
	struct aux_decoding *aux;
	const struct aux_stream *stream; /* the same as in @aux, like @buffer */
	struct step_buffer *buffer;
	struct pt_memo *memo; /* NULL without the fast path, like @fast */
	struct pt_fast *fast;
	struct pt_log *log;

	uint64_t psb_offset, psb_ip;
	enum code_error code_error; /* why code could not be read, the last time */
};

/* cursor.c */
uint64_t pt_offset(const struct pt_cursor *cursor, const struct aux_stream *stream);
enum pt_result pt_next_packet(struct pt_decoder *d, struct auxflow_pt_packet *packet);
enum pt_result pt_next_psb(struct pt_decoder *d);
void pt_unread_packet(struct pt_cursor *cursor);
struct pt_lookahead pt_look_ahead(const struct pt_cursor *cursor);
struct auxflow_pt_packet pt_peek_packet(struct pt_lookahead *ahead);
struct auxflow_pt_packet pt_peek_past(struct pt_cursor *ahead, const struct aux_stream *stream,
				      uint64_t skipped);
void pt_start_cold(struct pt_values *v, const struct aux_stream *stream, uint64_t offset);
void pt_seek_time(struct pt_values *v, const struct aux_stream *stream, uint64_t time);

/* status.c */
void pt_apply_timing(struct pt_decoder *d, const struct auxflow_pt_packet *packet, bool in_psb);
void pt_apply_status(struct pt_decoder *d, const struct auxflow_pt_packet *packet, bool in_psb);
void pt_estimate_cycles(struct pt_state *state);
void pt_enable(struct pt_state *state);
void pt_disable(struct pt_values *v);
void pt_stop_trace(struct pt_values *v);
void pt_drop_bindings(struct pt_state *state);
enum pt_result pt_overflow(struct pt_decoder *d);

/* sync.c */
enum pt_result pt_seek_psb(struct pt_decoder *d);
enum pt_result pt_seek_ip(struct pt_decoder *d);
enum pt_result pt_meet_psb(struct pt_decoder *d);
enum pt_result pt_reach_psb(struct pt_decoder *d);

/* read.c */
enum pt_result pt_read(struct pt_decoder *d);
enum pt_result pt_finish_async_branch(struct pt_decoder *d);

/* events.c */
enum pt_result pt_read_event(struct pt_decoder *d, const struct auxflow_pt_packet *packet);
bool pt_release_bindings(struct pt_decoder *d, bool fup_alone);
void pt_resume_after_overflow(struct pt_decoder *d);
enum pt_result pt_read_emulated_ptwrite(struct pt_decoder *d);

/* branches.c */
enum pt_result pt_walk_bits(struct pt_decoder *d);
enum pt_result pt_walk_to_tip(struct pt_decoder *d);
enum pt_result pt_walk_to_fup(struct pt_decoder *d);
void pt_sample_fup_instruction(struct pt_decoder *d);

/* filters.c */
bool pt_leaves_filters(struct pt_decoder *d, uint64_t target);

/* report.c: returns PT_GO_ON, PT_HALT or PT_NO_MEMORY. */
enum pt_result pt_report(struct pt_decoder *d);

static inline enum pt_result pt_fail(struct pt_values *v, enum pt_error error, enum pt_phase next)
{
	v->draft.error = (uint8_t)error;
	v->draft.from = v->flow.ip;
	v->flow.phase = next;
	return PT_ERROR;
}

/* Completes a state that is not a branch. */
static inline enum pt_result pt_happen_at(struct pt_values *v, uint32_t kinds, uint64_t ip)
{
	v->draft.kinds = kinds;
	v->draft.flags &= (uint16_t) ~(AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END);
	v->draft.toggles_interrupts = false;
	v->draft.from = ip;
	v->draft.to = 0;
	return PT_STATE;
}

static inline enum pt_result pt_branch(struct pt_values *v, uint64_t from, uint64_t to)
{
	v->draft.from = from;
	v->draft.to = to;
	return PT_STATE;
}

static inline uint64_t pt_take_ip(struct pt_flow *flow, const struct auxflow_pt_packet *packet)
{
	flow->has_last_ip = true;
	flow->last_ip = auxflow_pt_address(packet, flow->last_ip);
	return flow->last_ip;
}

static inline void pt_settle_guest(struct pt_flow *flow)
{
	flow->guest = flow->next_guest = flow->pip_guest;
}

static inline void pt_toggle_interrupts(struct pt_values *v)
{
	v->draft.toggles_interrupts = true;
	v->flow.interrupts_before = v->flow.interrupts;
	v->flow.interrupts_after = v->flow.interrupts = v->flow.next_interrupts;
}

/* Lets the PIP and MODE.Exec packets that came before a TIP take effect. */
static inline void pt_change_modes(struct pt_values *v)
{
	v->flow.next_guest = v->flow.pip_guest;
	if (v->flow.interrupts != v->flow.next_interrupts)
		pt_toggle_interrupts(v);
}

/* The walk has caught up with the last packet, so its time and cycles now apply. */
static inline void pt_reach_packet(struct pt_values *v)
{
	v->times.sample = v->clock.time;
	v->times.since_sample = v->times.since_clock;
	v->cycles.reached = v->cycles.total;
}

static inline bool pt_is_wanted_function_jump(const struct pt_decoder *d, uint64_t from,
					      uint64_t to)
{
	const struct auxflow_needs *needs = &d->config->aux->needs;

	return needs->function_jumps &&
	       bounds_jump_matters(d->aux->space, from, to, needs->inlined_jumps);
}

/* perf's guess at how long so many instructions took: two cycles each. */
static inline uint64_t pt_estimated_ticks(const struct pt_values *v, const struct pt_config *config,
					  uint64_t instructions)
{
	if (v->clock.ratio && config->clock.base_ratio)
		return 2 * instructions * config->clock.base_ratio / v->clock.ratio;
	return 2 * instructions;
}

static inline bool pt_enters_user(const struct pt_config *config, uint64_t from, uint64_t to)
{
	return to && to < config->aux->kernel_start && (!from || from >= config->aux->kernel_start);
}

/* Where steps have counts, one is made before they could overflow. */
static inline void pt_add_instructions(struct auxflow_step *step, uint64_t count,
				       const struct pt_config *config)
{
	count += config->aux->needs.counts ? step->instructions : auxflow_step_period(step);
	step->instructions = (uint32_t)count;
	if (!config->aux->needs.counts)
		step->cycles = count >> 32;
}

/* What the steps' cycles add up to once the next step has been made. */
static inline uint64_t pt_cycles_so_far(const struct pt_values *v, const struct pt_config *config)
{
	return config->approximate_ipc ? v->cycles.reached : v->cycles.exact;
}

#endif
