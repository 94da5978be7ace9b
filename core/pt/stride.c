#include "pt/stride.h"

#include "pt/cache.h"
#include "pt/losses.h"
#include "pt/period.h"

/* A stride that has been worked out but not yet taken. */
struct survey {
	struct pt_code code;
	struct pt_period period;
	uint64_t allowance;
	uint64_t ip, count;
	bool met_int1; /* so the stride depends on the trace, and not on the code alone */
};

const struct auxflow_space *pt_space_of(struct pt_decoder *d, uint8_t domain,
					enum pt_code_trouble *trouble)
{
	*trouble = PT_NO_THREAD;
	return d->owner ? pt_owner_space(d->owner, domain, trouble) : d->forecast->spaces[domain];
}

enum pt_code_trouble pt_enter_space(struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;
	uint8_t domain = pt_domain_of(d->config, flow->ip, flow->walks_guest);
	enum pt_code_trouble trouble = PT_CODE_OK;

	if (d->has_space && d->space && d->domain == domain)
		return PT_CODE_OK;

	bool known = d->has_space && d->domain == domain;

	d->space = pt_space_of(d, domain, &trouble);
	d->domain = domain;
	d->has_space = true;
	if (!d->owner && !known)
		pt_tape_add_note(d->tape,
				 &(struct pt_note){
					 .kinds = PT_NOTE_SPACE,
					 .domain = domain,
					 .value = d->space ? auxflow_space_id(d->space) : 0,
				 });
	return d->space ? PT_CODE_OK : trouble;
}

static bool trace_enters_kernel(const struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;

	if (flow->tip_is_async)
		return false;
	if (flow->phase == PT_TIP_PGD && !flow->tip_has_ip)
		return true;
	return (flow->phase == PT_TIP || flow->phase == PT_TIP_PGD) && flow->tip_has_ip &&
	       pt_domain_of(d->config, flow->last_ip, flow->pip_guest) & PT_KERNEL;
}

/* An INT1 that ran entered the kernel. Any other F1 is no code, and is walked past as in perf. */
static void judge_int1(const struct pt_decoder *d, struct survey *survey,
		       struct auxflow_x86_instruction *instruction)
{
	if (!pt_code_is_int1(&survey->code, survey->ip, instruction))
		return;
	survey->met_int1 = true;
	if (!trace_enters_kernel(d))
		*instruction = (struct auxflow_x86_instruction){ .length = instruction->length };
}

static enum pt_code_trouble read_code(struct pt_decoder *d, struct survey *survey, uint64_t goal,
				      struct pt_stride *stride)
{
	struct pt_code *code = &survey->code;
	enum pt_code_trouble trouble;

	while (!(trouble = pt_code_decode(code, survey->ip, &stride->last))) {
		if (stride->last.flags & AUXFLOW_FLAG_INTERRUPT)
			judge_int1(d, survey, &stride->last);
		if (d->log)
			pt_log_instruction(d->log, survey->ip, &stride->last);
		if (++survey->count == survey->allowance || stride->last.branch) {
			stride->copy = pt_code_copy(code, survey->ip, &stride->last);
			stride->emulates_ptwrite =
				pt_code_emulates_ptwrite(code, survey->ip, &stride->last);
			break;
		}
		survey->ip += stride->last.length;
		if (goal && survey->ip == goal) {
			stride->arrived = true;
			break;
		}
	}
	return trouble;
}

static enum pt_code_trouble recall_code(struct pt_decoder *d, struct survey *survey, uint64_t goal,
					struct pt_stride *stride)
{
	uint64_t space = auxflow_space_id(d->space), start = survey->ip;
	struct pt_known_stride *known = pt_memo_stride(d->cache->memo, space, start, goal);

	if (known->space == space && known->start == start && known->goal == goal &&
	    (!survey->allowance || known->count < survey->allowance)) {
		survey->ip = known->end;
		survey->count = known->count;
		*stride = known->stride;
		return PT_CODE_OK;
	}

	enum pt_code_trouble trouble = read_code(d, survey, goal, stride);

	if (!trouble && survey->count != survey->allowance && !survey->met_int1)
		*known = (struct pt_known_stride){ space,      start,	      goal,
						   survey->ip, survey->count, *stride };
	return trouble;
}

static enum pt_code_trouble survey_code(struct pt_decoder *d, struct survey *survey, uint64_t goal,
					struct pt_stride *stride)
{
	enum pt_code_trouble trouble = pt_enter_space(d);

	pt_code_open(&survey->code, d->space);
	if (trouble)
		return trouble;
	return d->cache->memo ? recall_code(d, survey, goal, stride)
			      : read_code(d, survey, goal, stride);
}

static void begin_survey(const struct pt_decoder *d, struct survey *survey)
{
	const struct pt_values *v = &d->state->v;

	survey->ip = v->flow.ip;
	survey->count = 0;
	survey->met_int1 = false;
	survey->period = v->period;
	survey->allowance = pt_period_allowance(&survey->period, d->config,
						v->clock.time + v->times.since_clock);
}

static void count_stride(struct pt_decoder *d, const struct survey *survey)
{
	struct pt_values *v = &d->state->v;

	pt_count_instructions(v, d->config, survey->count);
	if (survey->allowance && survey->count == survey->allowance) {
		pt_period_restart(&v->period, d->config, v->clock.time + v->times.since_clock);
		v->draft.kinds |= AUXFLOW_STEP_INSTRUCTION;
	}
}

/* Whether a missing file is reported depends on all that comes before it in the output. */
static enum pt_result judge_missing_file(struct pt_decoder *d, const struct auxflow_image *image)
{
	if (!d->owner || pt_missing_is_silent(d->owner->missing, image))
		return PT_DISCARD;
	if (!d->all_shown || d->tape->mark_count || d->tape->step_count != d->first_step) {
		d->wants_all_shown = true;
		return PT_HALT;
	}
	return pt_missing_report(d->owner->missing, image) ? PT_NO_MEMORY : PT_ERROR;
}

/* Ahead of its turn a queue only guesses that the file has been reported, so it leaves a note. */
static enum pt_result pass_over_missing_file(struct pt_decoder *d)
{
	struct pt_note note = { .kinds = PT_NOTE_NO_FILE };

	pt_describe_loss(d, &note);
	if (d->owner)
		return pt_count_loss(d->owner, &note) ? PT_NO_MEMORY : PT_DISCARD;
	pt_tape_add_note(d->tape, &note);
	return PT_DISCARD;
}

/* A failed walk moves the address on, but its instructions are not counted. */
static enum pt_result give_up(struct pt_decoder *d, const struct survey *survey,
			      enum pt_code_trouble trouble)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result =
		trouble == PT_NO_FILE ? judge_missing_file(d, survey->code.map->image) : PT_ERROR;

	if (result == PT_HALT)
		return result;
	if (d->log)
		pt_log_trouble(d->log, trouble, survey->ip, survey->code.map);
	v->flow.ip = survey->ip;
	v->period = survey->period;
	v->loop.length = 0;
	pt_fail(v, PT_ERROR_NO_INSTRUCTION, PT_SEEK_FULL_IP);
	d->trouble = trouble;
	return result == PT_DISCARD ? pass_over_missing_file(d) : result;
}

/* Compares each target with an earlier one, which is renewed after ever longer waits. */
static bool goes_round(struct pt_loop_watch *watch, uint64_t target, uint32_t max_loops)
{
	uint32_t earlier = watch->length++;

	if (earlier > 1 && (earlier > max_loops || target == watch->suspect)) {
		watch->length = 0;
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

static bool track_returns(struct pt_state *state, struct pt_stride *stride)
{
	struct pt_returns *returns = &state->returns;

	if (pt_is_return(stride->last.flags) && returns->depth)
		stride->return_address = returns->addresses[--returns->depth];
	if (!pt_pushes_return(&stride->last))
		return true;
	if (auxflow_grow(&returns->addresses, &returns->capacity, returns->depth + 1,
			 sizeof(*returns->addresses)))
		return false;
	returns->addresses[returns->depth++] = state->v.flow.ip + stride->last.length;
	return true;
}

static enum pt_result execute_last(struct pt_decoder *d, struct pt_stride *stride)
{
	struct pt_values *v = &d->state->v;
	uint64_t from = v->flow.ip;

	if (!track_returns(d->state, stride))
		return PT_NO_MEMORY;
	if (stride->last.branch == AUXFLOW_X86_DIRECT) {
		v->flow.ip = pt_target(from, &stride->last);
		if (goes_round(&v->loop, v->flow.ip, d->config->max_loops))
			return pt_fail(v, PT_ERROR_LOOP, PT_SEEK_IP);
		return pt_branch(v, from, v->flow.ip);
	}
	v->loop.length = 0;
	if (stride->last.branch)
		return PT_GO_ON;
	v->flow.ip += stride->last.length;
	return pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, from);
}

enum pt_result pt_stride(struct pt_decoder *d, uint64_t goal, struct pt_stride *stride)
{
	struct pt_values *v = &d->state->v;
	struct survey survey;

	begin_survey(d, &survey);
	*stride = (struct pt_stride){ .arrived = goal && v->flow.ip == goal };

	enum pt_code_trouble trouble =
		stride->arrived ? PT_CODE_OK : survey_code(d, &survey, goal, stride);

	if (trouble)
		return give_up(d, &survey, trouble);
	v->flow.ip = survey.ip;
	v->period = survey.period;
	count_stride(d, &survey);
	if (v->flow.transaction & PT_IN_TRANSACTION)
		v->draft.flags |= AUXFLOW_FLAG_IN_TX;
	v->flow.instruction = stride->copy;
	if (stride->arrived) {
		v->loop.length = 0;
		return PT_GO_ON;
	}
	return execute_last(d, stride);
}

/* If a CLI or STI is due to be sampled, its sample shares the state, and so shows the change. */
void pt_sample_fup_instruction(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct pt_stride stride = { 0 };
	struct survey survey;

	if (!d->config->settings.has_branches || d->config->hops || !v->flow.enabled ||
	    v->flow.ip != v->flow.last_ip)
		return;
	begin_survey(d, &survey);
	v->period = survey.period;
	if (survey.allowance != 1 || survey_code(d, &survey, 0, &stride) || stride.last.branch)
		return;
	count_stride(d, &survey);
	v->flow.ip += stride.last.length;
}
