#include "pt/walk/instructions.h"

#include "pt/walk/errors.h"
#include "pt/walk/memo.h"
#include "pt/walk/period.h"
#include "util/numbers.h"

/* A walk that has been worked out but not yet taken. */
struct planned_walk {
	struct code_reader code;
	struct pt_period period;
	uint64_t allowance;
	uint64_t ip, count;
	bool met_int1; /* so the walk depends on the trace, and not on the code alone */
};

enum code_error pt_enter_space(struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;

	return aux_enter_space(d->aux, aux_domain_of(d->config->aux, flow->ip, flow->walks_guest));
}

static bool trace_enters_kernel(const struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;

	if (flow->tip_is_async)
		return false;
	if (flow->phase == PT_TIP_PGD && !flow->tip_has_ip)
		return true;
	return (flow->phase == PT_TIP || flow->phase == PT_TIP_PGD) && flow->tip_has_ip &&
	       aux_domain_of(d->config->aux, flow->last_ip, flow->pip_guest) & DOMAIN_KERNEL;
}

/* An INT1 that ran entered the kernel. Any other F1 is no code, and is walked past as in perf. */
static void judge_int1(const struct pt_decoder *d, struct planned_walk *plan,
		       struct auxflow_x86_instruction *instruction)
{
	if (!code_is_int1(&plan->code, plan->ip, instruction))
		return;
	plan->met_int1 = true;
	if (!trace_enters_kernel(d))
		*instruction = (struct auxflow_x86_instruction){ .length = instruction->length };
}

static enum code_error read_code(struct pt_decoder *d, struct planned_walk *plan, uint64_t goal,
				 struct pt_walk *walk)
{
	struct code_reader *code = &plan->code;
	enum code_error why;

	while (!(why = code_reader_decode(code, plan->ip, &walk->last))) {
		if (walk->last.flags & AUXFLOW_FLAG_INTERRUPT)
			judge_int1(d, plan, &walk->last);
		if (d->log)
			pt_log_instruction(d->log, plan->ip, &walk->last);
		if (++plan->count == plan->allowance || walk->last.branch) {
			walk->copy = code_reader_copy(code, plan->ip, &walk->last);
			walk->emulates_ptwrite = code_emulates_ptwrite(code, plan->ip, &walk->last);
			break;
		}
		plan->ip += walk->last.length;
		if (goal && plan->ip == goal) {
			walk->arrived = true;
			break;
		}
	}
	return why;
}

static enum code_error recall_code(struct pt_decoder *d, struct planned_walk *plan, uint64_t goal,
				   struct pt_walk *walk)
{
	uint64_t space = auxflow_space_id(d->aux->space), start = plan->ip;
	struct pt_known_walk *known = pt_memo_walk(d->memo, space, start, goal);

	if (known->space == space && known->start == start && known->goal == goal &&
	    (!plan->allowance || known->count < plan->allowance)) {
		plan->ip = known->end;
		plan->count = known->count;
		*walk = known->walk;
		return CODE_OK;
	}

	enum code_error why = read_code(d, plan, goal, walk);

	if (!why && plan->count != plan->allowance && !plan->met_int1)
		*known = (struct pt_known_walk){ space, start, goal, plan->ip, plan->count, *walk };
	return why;
}

static void note_guess(const struct pt_decoder *d, uint64_t count)
{
	const struct pt_values *v = &d->state->v;

	d->state->chunk.used_guess |= pt_period_needs_guess(
		&v->period, d->config, v->clock.time + v->times.since_clock, count);
}

static enum code_error plan_walk(struct pt_decoder *d, struct planned_walk *plan, uint64_t goal,
				 struct pt_walk *walk)
{
	enum code_error why = pt_enter_space(d);

	code_reader_open(&plan->code, d->aux->space);
	if (!why)
		why = d->memo ? recall_code(d, plan, goal, walk) : read_code(d, plan, goal, walk);
	note_guess(d, plan->count);
	return why;
}

static void begin_plan(const struct pt_decoder *d, struct planned_walk *plan)
{
	const struct pt_values *v = &d->state->v;

	plan->ip = v->flow.ip;
	plan->count = 0;
	plan->met_int1 = false;
	plan->period = v->period;
	note_guess(d, 1);
	plan->allowance =
		pt_period_allowance(&plan->period, d->config, v->clock.time + v->times.since_clock);
}

static void count_walk(struct pt_decoder *d, const struct planned_walk *plan)
{
	struct pt_values *v = &d->state->v;

	pt_count_instructions(v, d->config, plan->count);
	if (plan->allowance && plan->count == plan->allowance) {
		pt_period_restart(&v->period, d->config, v->clock.time + v->times.since_clock);
		v->draft.kinds |= AUXFLOW_STEP_INSTRUCTION;
	}
}

/* Whether a missing file is reported depends on all that comes before it in the output. */
static enum pt_result judge_missing_file(struct pt_decoder *d, const struct auxflow_image *image)
{
	if (!d->aux->owner || aux_missing_file_is_silent(d->aux->errors, image))
		return PT_DISCARD;
	if (!d->aux->all_shown || d->buffer->mark_count ||
	    d->buffer->step_count != d->aux->first_step) {
		d->aux->wants_all_shown = true;
		return PT_HALT;
	}
	return aux_report_missing_file(d->aux->errors, image) ? PT_NO_MEMORY : PT_ERROR;
}

/* Ahead of its turn a queue only guesses that the file has been reported, so it leaves a note. */
static enum pt_result pass_over_missing_file(struct pt_decoder *d)
{
	struct step_note note = { .kinds = NOTE_NO_FILE };

	pt_describe_error(d, &note);
	if (d->aux->owner)
		return aux_count_error(d->aux->errors, &note) ? PT_NO_MEMORY : PT_DISCARD;
	step_buffer_add_note(d->buffer, &note);
	return PT_DISCARD;
}

/* A failed walk moves the address on, but its instructions are not counted. */
static enum pt_result give_up(struct pt_decoder *d, const struct planned_walk *plan,
			      enum code_error why)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result =
		why == CODE_NO_FILE ? judge_missing_file(d, plan->code.map->image) : PT_ERROR;

	if (result == PT_HALT)
		return result;
	if (d->log)
		pt_log_code_error(d->log, why, plan->ip, plan->code.map);
	v->flow.ip = plan->ip;
	v->period = plan->period;
	pt_end_loop_watch(&v->loop);
	pt_fail(v, PT_ERROR_NO_INSTRUCTION, PT_SEEK_FULL_IP);
	d->code_error = why;
	return result == PT_DISCARD ? pass_over_missing_file(d) : result;
}

/* Compares each target with an earlier one, which is renewed after ever longer waits. */
bool pt_goes_round(struct pt_loop_watch *watch, uint64_t target, uint32_t max_loops)
{
	uint32_t earlier = watch->length++;

	if (watch->total++ > greater(max_loops, DEFAULT_MAX_LOOPS) ||
	    (earlier > 1 && (earlier > max_loops || target == watch->suspect))) {
		pt_end_loop_watch(watch);
		return true;
	}
	if (earlier == 1)
		watch->patience = 0;
	if (earlier == 1 || (earlier && !--watch->countdown)) {
		watch->suspect = target;
		watch->countdown = ++watch->patience;
	}
	return false;
}

static bool track_returns(struct pt_state *state, struct pt_walk *walk)
{
	struct pt_returns *returns = &state->returns;

	if (code_is_return(walk->last.flags) && returns->depth)
		walk->return_address = returns->addresses[--returns->depth];
	if (!code_pushes_return(&walk->last))
		return true;
	if (auxflow_grow(&returns->addresses, &returns->capacity, returns->depth + 1,
			 sizeof(*returns->addresses)))
		return false;
	returns->addresses[returns->depth++] = state->v.flow.ip + walk->last.length;
	return true;
}

static enum pt_result execute_last(struct pt_decoder *d, struct pt_walk *walk)
{
	struct pt_values *v = &d->state->v;
	uint64_t from = v->flow.ip;

	if (!track_returns(d->state, walk))
		return PT_NO_MEMORY;
	if (walk->last.branch == AUXFLOW_X86_DIRECT) {
		v->flow.ip = code_target_of(from, &walk->last);
		if (pt_goes_round(&v->loop, v->flow.ip, d->config->max_loops))
			return pt_fail(v, PT_ERROR_LOOP, PT_SEEK_IP);
		return pt_branch(v, from, v->flow.ip);
	}
	if (walk->last.branch) {
		pt_end_loop_watch(&v->loop);
		return PT_GO_ON;
	}
	v->loop.length = 0;
	v->flow.ip += walk->last.length;
	return pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, from);
}

enum pt_result pt_walk_on(struct pt_decoder *d, uint64_t goal, struct pt_walk *walk)
{
	struct pt_values *v = &d->state->v;
	struct planned_walk plan;

	begin_plan(d, &plan);
	*walk = (struct pt_walk){ .arrived = goal && v->flow.ip == goal };

	enum code_error why = walk->arrived ? CODE_OK : plan_walk(d, &plan, goal, walk);

	if (why)
		return give_up(d, &plan, why);
	v->flow.ip = plan.ip;
	v->period = plan.period;
	count_walk(d, &plan);
	if (v->flow.transaction & PT_IN_TRANSACTION)
		v->draft.flags |= AUXFLOW_FLAG_IN_TX;
	v->flow.instruction = walk->copy;
	if (walk->arrived) {
		pt_end_loop_watch(&v->loop);
		return PT_GO_ON;
	}
	return execute_last(d, walk);
}

/* If a CLI or STI is due to be sampled, its sample shares the state, and so shows the change. */
void pt_sample_fup_instruction(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct pt_walk walk = { 0 };
	struct planned_walk plan;

	if (!d->config->settings.has_branches || d->config->hops || !v->flow.enabled ||
	    v->flow.ip != v->flow.last_ip)
		return;
	begin_plan(d, &plan);
	v->period = plan.period;
	if (plan.allowance != 1 || plan_walk(d, &plan, 0, &walk) || walk.last.branch)
		return;
	count_walk(d, &plan);
	v->flow.ip += walk.last.length;
}
