/* Keeps track of the region that the fast path is in, and of how far that is from its home. */
#include "pt/fast/registers.h"

static void relocate(struct pt_frame *frame, struct auxflow_step *end, uint64_t to_shift)
{
	struct pt_decoder *d = frame->d;

	if (frame->shift | to_shift)
		d->aux->failed |= !code_relocate(&d->fast->relocator, frame->walker, frame->unmoved,
						 end, frame->shift, to_shift);
	frame->unmoved = end;
}

void pt_fast_relocate(struct pt_frame *frame, struct auxflow_step *end)
{
	relocate(frame, end, frame->shift);
}

void pt_fast_change_region(struct pt_frame *frame, struct auxflow_step *end,
			   const struct code_target *target)
{
	uint64_t shift;

	frame->d->aux->failed |= !code_shift_of(frame->walker, target->block, target->base, &shift);
	relocate(frame, end - (target->edge != NULL), frame->shift);
	relocate(frame, end, shift);
	frame->shift = shift;
	frame->walker->base = target->base;
}

bool pt_fast_enter_code(struct pt_registers *regs, struct pt_frame *frame)
{
	const struct pt_decoder *d = frame->d;
	const struct pt_flow *flow = &frame->v->flow;
	struct code_walker *walker = frame->walker;
	bool interrupts_off = d->config->settings.has_interrupt_flag && !flow->interrupts_after;
	struct code_block *block =
		code_enter(walker, d->aux->space, aux_cpumode(d->aux->domain),
			   interrupts_off ? AUXFLOW_FLAG_INTERRUPTS_OFF : 0, flow->ip);

	/* Where the reference walk may be on its way round a loop, it has to stay until it knows.
	 */
	if (!block ||
	    (frame->v->loop.length > 1 && !code_chain_ends(walker, block, walker->base)) ||
	    !code_shift_of(walker, block, walker->base, &frame->shift))
		return false;
	frame->first_block = regs->block = block;
	frame->direct_count = 0;
	frame->unmoved = regs->out;
	return true;
}
