#include "pt/walk/steps.h"

#include "pt/walk/memo.h"

#define RARE_KINDS (~(uint32_t)(AUXFLOW_STEP_PTWRITE - 1))

struct step_note pt_begin_note(struct pt_values *v)
{
	bool from_guest = v->flow.guest, to_guest = v->flow.next_guest;
	bool guest_mode = v->draft.from ? from_guest : to_guest;
	bool guest_ids = (v->draft.from && from_guest) || (v->draft.to && to_guest);

	v->flow.guest = v->flow.walks_guest = to_guest;
	return (struct step_note){
		.trace_nr = v->trace_nr,
		.side = (guest_mode ? SIDE_GUEST_MODE : 0) | (guest_ids ? SIDE_GUEST_IDS : 0),
		.from_guest = from_guest,
		.to_guest = to_guest,
	};
}

static uint32_t async_flags(const struct pt_draft *draft, const struct step_note *note)
{
	uint32_t flags = AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_ASYNC;

	if (draft->flags & AUXFLOW_FLAG_TX_ABORT)
		return AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_TX_ABORT;
	if (!draft->to)
		return flags | AUXFLOW_FLAG_TRACE_END;
	if (note->from_guest && !note->to_guest)
		return flags | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_VM_EXIT;
	return flags | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_INTERRUPT;
}

static uint32_t interrupt_flags(const struct pt_values *v)
{
	const struct pt_flow *flow = &v->flow;

	if (!v->draft.toggles_interrupts)
		return flow->interrupts_after ? 0 : AUXFLOW_FLAG_INTERRUPTS_OFF;
	return (flow->interrupts_before ? 0 : AUXFLOW_FLAG_INTERRUPTS_OFF) |
	       (flow->interrupts_before != flow->interrupts_after ? AUXFLOW_FLAG_INTERRUPTS_TOGGLE
								  : 0);
}

static bool is_async(const struct pt_draft *draft)
{
	return draft->flags & (AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TX_ABORT);
}

uint32_t pt_edge_flags(const struct pt_values *v, const struct pt_config *config,
		       const struct step_note *note)
{
	const struct pt_draft *draft = &v->draft;
	uint32_t flags = draft->flags & (AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END);

	if (config->settings.has_interrupt_flag)
		flags |= interrupt_flags(v);
	if (is_async(draft))
		return flags | async_flags(draft, note);
	flags |= draft->flags & AUXFLOW_FLAG_IN_TX;
	return flags | (draft->from ? v->flow.instruction.flags
				    : AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_TRACE_BEGIN);
}

void pt_describe_edge(const struct pt_values *v, const struct pt_config *config,
		      const struct step_note *note, struct auxflow_edge *edge)
{
	edge->from = v->draft.from;
	edge->to = v->draft.to;
	edge->flags = pt_edge_flags(v, config, note);
	if (is_async(&v->draft))
		return;
	edge->length = (uint8_t)v->flow.instruction.length;
	memcpy(edge->bytes, v->flow.instruction.bytes, sizeof(edge->bytes));
}

/* NULL if out of memory. */
static const struct auxflow_edge *intern(struct pt_decoder *d, struct auxflow_edge *edge,
					 bool guest)
{
	struct edge_pool *pool = d->buffer->code->edges;

	edge->cpumode = aux_cpumode(
		aux_domain_of(d->config->aux, edge->from ? edge->from : edge->to, guest));
	return d->memo ? pt_memo_edge(d->memo, pool, edge) : edge_pool_intern(pool, edge);
}

static inline void add_step(struct pt_decoder *d, const struct auxflow_edge *edge, uint32_t kinds)
{
	const struct pt_config *config = d->config;
	struct pt_values *v = &d->state->v;
	struct auxflow_step step = { .edge = edge,
				     .time = aux_perf_time(config->aux, v->times.queue),
				     .kinds = kinds };

	if (config->aux->needs.counts || kinds & AUXFLOW_STEP_INSTRUCTION) {
		pt_add_instructions(&step, v->unreported, config);
		v->unreported = 0;
		if (d->buffer->step_count < d->state->chunk.first_count)
			d->state->chunk.first_count = d->buffer->step_count;
	}
	if (config->aux->needs.cycles) {
		uint64_t cycles = pt_cycles_so_far(v, config);

		step.cycles = cycles - v->cycles.reported;
		v->cycles.reported = cycles;
	}
	d->buffer->steps[d->buffer->step_count++] = step;
}

/* A sample can name addresses in only one machine, so a branch between two becomes two more. */
bool pt_intern_edges(struct pt_decoder *d, struct step_note *note, struct auxflow_edge *edge,
		     bool is_branch, const struct auxflow_edge *edges[VM_TRANSITION_STEPS])
{
	bool crosses = is_branch && note->from_guest != note->to_guest && edge->from && edge->to;

	note->step_count = crosses ? VM_TRANSITION_STEPS : 1;
	edges[0] = intern(d, edge, note->side & SIDE_GUEST_MODE);
	if (!crosses)
		return edges[0];

	struct auxflow_edge leaving = *edge, arriving = *edge;

	leaving.to = arriving.from = 0;
	edges[1] = intern(d, &leaving, note->from_guest);
	edges[2] = intern(d, &arriving, note->to_guest);
	return edges[0] && edges[1] && edges[2];
}

static const struct auxflow_detail *make_detail(struct pt_decoder *d, uint32_t kinds)
{
	const struct pt_values *v = &d->state->v;
	const struct pt_blocks *blocks = d->state->blocks;
	struct auxflow_arena *arena = &d->buffer->arena;
	struct auxflow_detail detail = {
		.has_ip = v->draft.has_ip,
		.interrupts_on = v->flow.interrupts_after,
		.event_type = v->payloads.event_type,
		.event_vector = v->payloads.event_vector,
		.frequency = v->payloads.frequency,
		.ptwrite = v->payloads.ptwrite,
		.mwait = v->payloads.mwait,
		.power_entry = v->payloads.power_entry,
		.power_exit = v->payloads.power_exit,
		.sync_offset = v->payloads.shown_psb,
		.true_sync_offset = d->psb_offset,
	};

	if (kinds & AUXFLOW_STEP_PEBS &&
	    !(detail.pebs = auxflow_arena_copy(arena, &blocks->pebs, sizeof(blocks->pebs))))
		return NULL;
	if (kinds & AUXFLOW_STEP_EVENT && blocks) {
		detail.event_data_count = blocks->event_data_taken;
		detail.event_data =
			auxflow_arena_copy(arena, blocks->event_data,
					   blocks->event_data_taken * sizeof(*blocks->event_data));
		if (!detail.event_data)
			return NULL;
	}
	return auxflow_arena_copy(arena, &detail, sizeof(detail));
}

bool pt_is_wanted_branch(const struct pt_decoder *d, const struct auxflow_edge *edge)
{
	return pt_wants_branch(d->config, edge->flags) ||
	       pt_is_wanted_function_jump(d, edge->from, edge->to);
}

static bool is_wanted(const struct pt_decoder *d, uint32_t kinds, const struct auxflow_edge *edge)
{
	const struct pt_values *v = &d->state->v;
	const struct auxflow_needs *needs = &d->config->aux->needs;

	if (kinds & needs->kinds & ~(uint32_t)AUXFLOW_STEP_CYCLES)
		return true;
	if (kinds & AUXFLOW_STEP_BRANCH &&
	    (v->reported.needs_branch || pt_is_wanted_branch(d, edge)))
		return true;
	return needs->counts && v->unreported >= PT_MANY_INSTRUCTIONS;
}

bool pt_add_steps(struct pt_decoder *d, struct step_note *note, struct auxflow_edge *edge)
{
	struct pt_values *v = &d->state->v;
	uint32_t kinds = v->draft.kinds;
	const struct auxflow_edge *edges[VM_TRANSITION_STEPS];

	if (v->reported.ratio != v->payloads.ratio)
		kinds |= AUXFLOW_STEP_FREQUENCY;
	v->reported.ratio = v->payloads.ratio;
	kinds &= ~RARE_KINDS | d->config->aux->needs.kinds;
	if (!is_wanted(d, kinds, edge))
		return true;
	if (kinds & RARE_KINDS && !(note->detail = make_detail(d, kinds)))
		return false;
	if (!pt_intern_edges(d, note, edge, kinds & AUXFLOW_STEP_BRANCH, edges))
		return false;
	for (unsigned i = 0; i < note->step_count; i++)
		add_step(d, edges[i], pt_step_kinds(kinds, i, note->step_count));
	return true;
}

bool pt_add_empty_step(struct pt_decoder *d)
{
	const struct auxflow_edge *nowhere = intern(d, &(struct auxflow_edge){ 0 }, false);

	if (nowhere)
		add_step(d, nowhere, 0);
	return nowhere;
}
