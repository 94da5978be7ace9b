#include "lookahead.h"

#include <stdlib.h>

/* This bounds the memory where PSBs are far apart. */
#define MOST_HELD_STEPS (1U << 18)

static bool is_plain(const struct auxflow_edge *edge, uint32_t kind)
{
	const uint32_t others = AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_INTERRUPT |
				AUXFLOW_FLAG_VM_ENTRY | AUXFLOW_FLAG_VM_EXIT;

	return (edge->flags & (kind | others)) == kind;
}

/* A direct call of the next instruction only fetches its address, and is not pushed. */
static bool pushes(const struct auxflow_edge *edge)
{
	static const uint8_t call_next[] = { 0xe8, 0, 0, 0, 0 };

	return is_plain(edge, AUXFLOW_FLAG_CALL) &&
	       (edge->length < sizeof(call_next) ||
		memcmp(edge->bytes + edge->length - sizeof(call_next), call_next,
		       sizeof(call_next)) != 0);
}

static void push(struct lookahead *lookahead, const struct auxflow_edge *call)
{
	lookahead->calls[++lookahead->top % RETURN_STACK_SIZE] =
		(struct open_call){ call->from + call->length,
				    lookahead->released + lookahead->step_count };
	lookahead->depth += lookahead->depth < RETURN_STACK_SIZE;
}

static void pop(struct lookahead *lookahead, struct held_step *step)
{
	struct open_call call = lookahead->calls[lookahead->top-- % RETURN_STACK_SIZE];

	lookahead->depth--;
	if (call.return_address == step->edge.to && !(step->edge.flags & AUXFLOW_FLAG_TRACE_END))
		step->follows_stale_call = lookahead->has_stale_call;
	else if (call.step >= lookahead->released)
		lookahead->steps[call.step - lookahead->released].returns_elsewhere = true;
	else
		lookahead->has_stale_call = true;
}

static int add_origin(struct lookahead *lookahead, const struct auxflow_origin *origin)
{
	if (auxflow_grow(&lookahead->origins, &lookahead->origin_capacity,
			 lookahead->origin_count + 1, sizeof(*origin)))
		return -1;
	lookahead->origins[lookahead->origin_count++] = *origin;
	return 0;
}

int lookahead_add(struct lookahead *lookahead, const struct auxflow_run *run, uint32_t index)
{
	uint32_t kinds = run->steps[index].kinds;

	if (((!index || !lookahead->origin_count) && add_origin(lookahead, run->origin)) ||
	    auxflow_grow(&lookahead->steps, &lookahead->step_capacity, lookahead->step_count + 1,
			 sizeof(*lookahead->steps)))
		return -1;

	struct held_step *step = &lookahead->steps[lookahead->step_count];

	/* A VM entry or exit comes once whole, and then as a half for each machine. */
	*step = (struct held_step){
		.edge = *run->steps[index].edge,
		.origin = (uint32_t)lookahead->origin_count - 1,
		.is_branch = kinds & (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE) &&
			     !(kinds & AUXFLOW_STEP_HALF),
	};
	if (step->is_branch && pushes(&step->edge))
		push(lookahead, &step->edge);
	else if (step->is_branch && lookahead->depth && is_plain(&step->edge, AUXFLOW_FLAG_RETURN))
		pop(lookahead, step);
	lookahead->step_count++;
	return 0;
}

bool lookahead_is_full(const struct lookahead *lookahead)
{
	return lookahead->step_count >= MOST_HELD_STEPS;
}

void lookahead_release(struct lookahead *lookahead)
{
	lookahead->released += lookahead->step_count;
	lookahead->step_count = lookahead->origin_count = 0;
}

void lookahead_forget_calls(struct lookahead *lookahead)
{
	lookahead->depth = 0;
	lookahead->has_stale_call = false;
}

void lookahead_free(struct lookahead *lookahead)
{
	free(lookahead->steps);
	free(lookahead->origins);
}
