#include "comparison.h"

#include <auxflow/x86.h>

/* Direct branches need no trace, so a loop of them would never end. */
#define MOST_DIRECT_BRANCHES 1000000

static uint64_t offset_of(const struct comparison *comparison)
{
	return comparison->segment->offset + reference_offset(&comparison->reference);
}

static void stop_comparing(struct comparison *comparison, uint64_t offset)
{
	if (comparison->state == QUEUE_IN_STEP && offset > comparison->compared_from)
		comparison->totals->bytes += offset - comparison->compared_from;
	comparison->state = QUEUE_AWAITS_PSB;
}

static enum verdict leave_gap(struct comparison *comparison, enum gap gap, uint64_t offset)
{
	stop_comparing(comparison, offset);
	comparison->totals->gaps[gap]++;
	return VERDICT_SAME;
}

static enum verdict differ(struct comparison *comparison, struct finding ours,
			   struct finding theirs)
{
	comparison->difference = (struct difference){ comparison->previous.context,
						      offset_of(comparison), ours, theirs, "" };
	return VERDICT_DIFFERENT;
}

static const struct auxflow_space *space_at(const struct auxflow_origin *origin, uint64_t address)
{
	if (address >= origin->kernel_start)
		return origin->context.kernel;
	return origin->context.task ? origin->context.task->space : NULL;
}

static int read_at(const struct auxflow_origin *origin, uint64_t address, void *bytes, int size)
{
	const struct auxflow_space *space = space_at(origin, address);
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;

	return map ? auxflow_space_read(space, map, address, bytes, size) : 0;
}

static bool holds_instruction(const struct auxflow_origin *origin, const struct auxflow_edge *edge)
{
	uint8_t bytes[sizeof(edge->bytes)];

	return read_at(origin, edge->from, bytes, sizeof(bytes)) > 0 &&
	       !memcmp(bytes, edge->bytes, edge->length);
}

static void read_code_of(struct comparison *comparison, const struct auxflow_origin *origin)
{
	comparison->reference.user = space_at(origin, 0);
	comparison->reference.kernel = origin->context.kernel;
	comparison->reference.kernel_start = origin->kernel_start;
}

/* As in perf, a step is decoded before a record and shown after it, perhaps in another space. */
static void choose_code(struct comparison *comparison, const struct auxflow_origin *origin,
			const struct auxflow_edge *edge)
{
	const struct auxflow_origin *previous = &comparison->previous;
	bool has_changed = previous->context.kernel != origin->context.kernel ||
			   space_at(previous, 0) != space_at(origin, 0);

	read_code_of(comparison, has_changed && (!edge->from || holds_instruction(previous, edge))
					 ? previous
					 : origin);
}

/* One decoder or the other may name where tracing ended, if the packet does. */
static bool is_same(const struct finding *ours, const struct finding *theirs)
{
	/* perf shows a conditional branch out of a filter's range as coming from its own target. */
	bool starts_alike = ours->from == theirs->from ||
			    (ours->ends_trace && ours->is_conditional && ours->from == ours->to);

	return starts_alike && ours->ends_trace == theirs->ends_trace &&
	       (ours->to == theirs->to || (ours->ends_trace && (!ours->to || !theirs->to)));
}

static enum verdict compare_branch(struct comparison *comparison,
				   const struct auxflow_origin *origin,
				   const struct held_step *step)
{
	const struct auxflow_edge *edge = &step->edge;
	struct finding ours = { SAW_BRANCH, edge->from, edge->to,
				.is_conditional = edge->flags & AUXFLOW_FLAG_CONDITIONAL,
				.ends_trace = edge->flags & AUXFLOW_FLAG_TRACE_END };

	/* libipt gives only addresses, by which such a branch cannot be seen to be taken. */
	if (ours.is_conditional && !ours.ends_trace && edge->to == edge->from + edge->length)
		return VERDICT_SAME;
	comparison->totals->all_branches++;
	if (comparison->state != QUEUE_IN_STEP)
		return VERDICT_SAME;
	choose_code(comparison, origin, edge);
	comparison->reference.call_as_jump = step->returns_elsewhere ? edge->from : 0;

	struct finding theirs = reference_next(&comparison->reference);

	comparison->reference.call_as_jump = 0;
	if (theirs.kind == SAW_BRANCH && is_same(&ours, &theirs)) {
		comparison->totals->branches++;
		return VERDICT_SAME;
	}
	if (comparison->reference.met_apx)
		return leave_gap(comparison, GAP_APX, offset_of(comparison));
	if (theirs.kind == SAW_BRANCH && ours.from == theirs.from && step->follows_stale_call)
		return leave_gap(comparison, GAP_RETURN_STACK, offset_of(comparison));
	/*
	 * auxflow passes over a missing file without an error, once it has reported it. By the time
	 * that it finds its way again, that file's thread may have left the CPU.
	 */
	if (theirs.kind == SAW_ERROR &&
	    (comparison->reference.lacks_file || (!ours.from && !comparison->reference.map)))
		return leave_gap(comparison, GAP_NO_CODE, offset_of(comparison));
	differ(comparison, ours, theirs);
	if (theirs.kind != SAW_ERROR)
		return VERDICT_DIFFERENT;
	stop_comparing(comparison, offset_of(comparison));
	comparison->state = QUEUE_AWAITS_ERROR;
	return VERDICT_SAME;
}

/* What libipt finds next, apart from direct branches, which auxflow takes only towards a packet. */
static struct finding next_in_trace(struct comparison *comparison)
{
	read_code_of(comparison, &comparison->previous);
	for (int i = 0; i < MOST_DIRECT_BRANCHES; i++) {
		struct finding theirs = reference_next(&comparison->reference);

		if (!theirs.is_direct)
			return theirs;
	}
	return (struct finding){ .kind = SAW_END };
}

/* auxflow has reached a PSB or the end without an error. */
static enum verdict judge_pending_failure(struct comparison *comparison)
{
	return comparison->state == QUEUE_AWAITS_ERROR ? VERDICT_DIFFERENT : VERDICT_SAME;
}

/* auxflow has found nothing more in the segment, so libipt must not. */
static enum verdict leave_segment(struct comparison *comparison)
{
	if (comparison->state != QUEUE_IN_STEP)
		return judge_pending_failure(comparison);

	struct finding theirs = next_in_trace(comparison);

	if (theirs.kind == SAW_ERROR && comparison->reference.lacks_file)
		return leave_gap(comparison, GAP_NO_CODE, offset_of(comparison));
	/* Past the last packet, libipt walks on into code that auxflow has no reason to read. */
	if (theirs.kind != SAW_END &&
	    !(theirs.kind == SAW_ERROR &&
	      reference_offset(&comparison->reference) == comparison->segment->size))
		return differ(comparison, (struct finding){ .kind = SAW_END }, theirs);
	stop_comparing(comparison, comparison->segment->offset + comparison->segment->size);
	return VERDICT_SAME;
}

static int open_segment(struct comparison *comparison, const struct pt_config *config,
			const struct segment *segment)
{
	uint8_t *trace = buffers_copy(&comparison->buffers, segment);

	if (!trace)
		return -1;
	hide_new_packets(trace, segment->size, comparison->has_event_trace);
	mend_early_fups(trace, segment->size);
	return reference_open(&comparison->reference, config, trace, segment->size);
}

static enum verdict meet_psb(struct comparison *comparison, const struct pt_config *config,
			     uint64_t offset)
{
	struct segment *segment = buffers_segment_at(&comparison->buffers, offset);
	enum verdict result = segment == comparison->segment ? judge_pending_failure(comparison)
							     : leave_segment(comparison);

	if (result || !segment || comparison->state == QUEUE_IN_STEP)
		return result;
	if (segment != comparison->segment && open_segment(comparison, config, segment))
		return VERDICT_NO_MEMORY;
	comparison->segment = segment;
	segment->was_entered = true;
	reference_restart(&comparison->reference, offset - segment->offset);
	comparison->state = QUEUE_IN_STEP;
	comparison->compared_from = offset;
	return VERDICT_SAME;
}

static enum verdict compare_held_steps(struct comparison *comparison)
{
	struct lookahead *lookahead = &comparison->lookahead;
	enum verdict result = VERDICT_SAME;

	for (size_t i = 0; i < lookahead->step_count && !result; i++) {
		const struct held_step *step = &lookahead->steps[i];
		const struct auxflow_origin *origin = &lookahead->origins[step->origin];

		if (step->is_branch)
			result = compare_branch(comparison, origin, step);
		if (!i || step[-1].origin != step->origin)
			comparison->previous = *origin;
	}
	lookahead_release(lookahead);
	return result;
}

/* For the places where the processor empties its return stack. */
static enum verdict catch_up(struct comparison *comparison)
{
	lookahead_forget_calls(&comparison->lookahead);
	return compare_held_steps(comparison);
}

enum verdict comparison_follow(struct comparison *comparison, const struct pt_config *config,
			       const struct auxflow_run *run)
{
	enum verdict result = VERDICT_SAME;

	for (uint32_t i = 0; i < run->count && !result; i++) {
		if (run->steps[i].kinds & AUXFLOW_STEP_SYNC && run->detail) {
			result = catch_up(comparison);
			if (!result)
				result =
					meet_psb(comparison, config, run->detail->true_sync_offset);
			comparison->previous = *run->origin;
		} else if (lookahead_add(&comparison->lookahead, run, i)) {
			result = VERDICT_NO_MEMORY;
		} else if (lookahead_is_full(&comparison->lookahead)) {
			result = compare_held_steps(comparison);
		}
	}
	return result;
}

static enum gap gap_of(const struct auxflow_trace_error *trace_error)
{
	if (trace_error->code == ERROR_OVERFLOW)
		return GAP_OVERFLOW;
	return trace_error->code == ERROR_NO_INSTRUCTION ? GAP_NO_CODE : GAP_DAMAGE;
}

/* Both decoders are handed their code, so only what they make of it is a matter of opinion. */
static bool lacked_code(const struct comparison *comparison,
			const struct auxflow_trace_error *trace_error)
{
	const struct auxflow_space *space = space_at(&comparison->previous, trace_error->ip);
	const struct auxflow_map *map = space ? auxflow_space_find(space, trace_error->ip) : NULL;
	struct auxflow_x86_instruction instruction;
	uint8_t bytes[16];
	int size = read_at(&comparison->previous, trace_error->ip, bytes, sizeof(bytes));

	return trace_error->code == ERROR_NO_INSTRUCTION &&
	       (!map || size <= 0 ||
		auxflow_x86_decode(bytes, (size_t)size, auxflow_image_is_64_bit(map->image),
				   &instruction));
}

/* libipt keeps bits and targets apart, so it may notice damage later, but before the next PSB. */
static bool fails_soon(struct comparison *comparison, struct finding theirs, uint64_t offset)
{
	bool has_gone_on = false;

	for (; theirs.kind == SAW_BRANCH; has_gone_on = true) {
		if (comparison->segment->offset + reference_psb_offset(&comparison->reference) >=
		    offset)
			return false;
		theirs = next_in_trace(comparison);
	}
	return theirs.kind != SAW_END || !has_gone_on;
}

enum verdict comparison_meet_error(struct comparison *comparison,
				   const struct auxflow_trace_error *trace_error)
{
	struct segment *segment = buffers_segment_at(&comparison->buffers, trace_error->offset - 1);

	if (catch_up(comparison))
		return VERDICT_DIFFERENT;
	if (segment)
		segment->was_entered = true;
	if (comparison->state == QUEUE_IN_STEP && segment != comparison->segment &&
	    leave_segment(comparison))
		return VERDICT_DIFFERENT;
	if (comparison->state != QUEUE_IN_STEP || lacked_code(comparison, trace_error))
		return leave_gap(comparison, gap_of(trace_error), trace_error->offset);

	struct finding theirs = next_in_trace(comparison);

	if (theirs.kind == SAW_OVERFLOW && trace_error->code == ERROR_OVERFLOW) {
		comparison->totals->gaps[GAP_OVERFLOW]++;
		return VERDICT_SAME;
	}
	differ(comparison, (struct finding){ .kind = SAW_ERROR, .from = trace_error->ip }, theirs);
	memcpy(comparison->difference.message, trace_error->message, sizeof(trace_error->message));
	if (!fails_soon(comparison, theirs, trace_error->offset))
		return VERDICT_DIFFERENT;
	return leave_gap(comparison, gap_of(trace_error), trace_error->offset);
}

enum verdict comparison_finish(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->buffers.segment_count; i++) {
		const struct segment *segment = &comparison->buffers.segments[i];

		comparison->totals->gaps[GAP_NOT_DECODED] +=
			!segment->was_entered && buffers_have_start(&comparison->buffers, segment);
	}
	return catch_up(comparison) ? VERDICT_DIFFERENT : leave_segment(comparison);
}

void comparison_free(struct comparison *comparison)
{
	reference_close(&comparison->reference);
	lookahead_free(&comparison->lookahead);
	buffers_free(&comparison->buffers);
}
