#include "lane.h"

#include <auxflow/x86.h>

/* Direct branches need no trace, so a loop of them would never end. */
#define MOST_DIRECT_BRANCHES 1000000

static uint64_t offset_of(const struct lane *lane)
{
	return lane->stretch->offset + reference_offset(&lane->reference);
}

static void stop_comparing(struct lane *lane, uint64_t offset)
{
	if (lane->state == LANE_IN_STEP && offset > lane->compared_from)
		lane->tally->bytes += offset - lane->compared_from;
	lane->state = LANE_AWAITS_PSB;
}

static enum lane_result leave_gap(struct lane *lane, enum gap gap, uint64_t offset)
{
	stop_comparing(lane, offset);
	lane->tally->gaps[gap]++;
	return LANE_AGREES;
}

static enum lane_result part(struct lane *lane, struct sighting ours, struct sighting theirs)
{
	lane->parting =
		(struct parting){ lane->previous.context, offset_of(lane), ours, theirs, "" };
	return LANE_PARTS;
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

static void read_code_of(struct lane *lane, const struct auxflow_origin *origin)
{
	lane->reference.user = space_at(origin, 0);
	lane->reference.kernel = origin->context.kernel;
	lane->reference.kernel_start = origin->kernel_start;
}

/* As in perf, a step is decoded before a record and shown after it, perhaps in another space. */
static void choose_code(struct lane *lane, const struct auxflow_origin *origin,
			const struct auxflow_edge *edge)
{
	const struct auxflow_origin *previous = &lane->previous;
	bool has_changed = previous->context.kernel != origin->context.kernel ||
			   space_at(previous, 0) != space_at(origin, 0);

	read_code_of(lane, has_changed && (!edge->from || holds_instruction(previous, edge))
				   ? previous
				   : origin);
}

/* One decoder or the other may name where tracing ended, if the packet does. */
static bool is_same(const struct sighting *ours, const struct sighting *theirs)
{
	/* perf shows a conditional branch out of a filter's range as coming from its own target. */
	bool starts_alike = ours->from == theirs->from ||
			    (ours->ends_trace && ours->is_conditional && ours->from == ours->to);

	return starts_alike && ours->ends_trace == theirs->ends_trace &&
	       (ours->to == theirs->to || (ours->ends_trace && (!ours->to || !theirs->to)));
}

static enum lane_result compare_branch(struct lane *lane, const struct auxflow_origin *origin,
				       const struct auxflow_edge *edge)
{
	struct sighting ours = { SAW_BRANCH, edge->from, edge->to,
				 .is_conditional = edge->flags & AUXFLOW_FLAG_CONDITIONAL,
				 .ends_trace = edge->flags & AUXFLOW_FLAG_TRACE_END };

	/* libipt gives only addresses, by which such a branch cannot be seen to be taken. */
	if (ours.is_conditional && !ours.ends_trace && edge->to == edge->from + edge->length)
		return LANE_AGREES;
	choose_code(lane, origin, edge);

	struct sighting theirs = reference_next(&lane->reference);

	if (theirs.kind == SAW_BRANCH && is_same(&ours, &theirs)) {
		lane->tally->branches++;
		return LANE_AGREES;
	}
	if (theirs.kind == SAW_BRANCH && ours.from == theirs.from && ours.to &&
	    ours.to == theirs.other_target)
		return leave_gap(lane, GAP_RETURN_STACK, offset_of(lane));
	/*
	 * auxflow passes over a missing file without an error, once it has reported it. By the time
	 * that it finds its way again, that file's thread may have left the CPU.
	 */
	if (theirs.kind == SAW_ERROR &&
	    (lane->reference.lacks_file || (!ours.from && !lane->reference.map)))
		return leave_gap(lane, GAP_NO_CODE, offset_of(lane));
	part(lane, ours, theirs);
	if (theirs.kind != SAW_ERROR)
		return LANE_PARTS;
	stop_comparing(lane, offset_of(lane));
	lane->state = LANE_AWAITS_ERROR;
	return LANE_AGREES;
}

/* What libipt finds next, apart from direct branches, which auxflow takes only towards a packet. */
static struct sighting next_in_trace(struct lane *lane)
{
	read_code_of(lane, &lane->previous);
	for (int i = 0; i < MOST_DIRECT_BRANCHES; i++) {
		struct sighting theirs = reference_next(&lane->reference);

		if (!theirs.is_direct)
			return theirs;
	}
	return (struct sighting){ .kind = SAW_END };
}

/* libipt 2.0 is older than PEBS via PT, and than Event Trace, which also changes old packets. */
static bool is_too_new(const struct lane *lane, const struct sighting *theirs)
{
	const uint8_t *at = lane->reference.trace + reference_offset(&lane->reference);
	const uint8_t *end = lane->reference.trace + lane->stretch->size;

	return theirs->kind == SAW_ERROR && (lane->has_event_trace || precedes_new_packet(at, end));
}

/* auxflow has reached a PSB or the end without an error. */
static enum lane_result settle_failure(struct lane *lane)
{
	if (lane->state != LANE_AWAITS_ERROR)
		return LANE_AGREES;
	return is_too_new(lane, &lane->parting.theirs) ? leave_gap(lane, GAP_UNKNOWN_PACKET, 0)
						       : LANE_PARTS;
}

/* auxflow has found nothing more in the stretch, so libipt must not. */
static enum lane_result leave_stretch(struct lane *lane)
{
	if (lane->state != LANE_IN_STEP)
		return settle_failure(lane);

	struct sighting theirs = next_in_trace(lane);

	if (theirs.kind == SAW_ERROR && lane->reference.lacks_file)
		return leave_gap(lane, GAP_NO_CODE, offset_of(lane));
	if (is_too_new(lane, &theirs))
		return leave_gap(lane, GAP_UNKNOWN_PACKET, offset_of(lane));
	/* Past the last packet, libipt walks on into code that auxflow has no reason to read. */
	if (theirs.kind != SAW_END && !(theirs.kind == SAW_ERROR &&
					reference_offset(&lane->reference) == lane->stretch->size))
		return part(lane, (struct sighting){ .kind = SAW_END }, theirs);
	stop_comparing(lane, lane->stretch->offset + lane->stretch->size);
	return LANE_AGREES;
}

static enum lane_result meet_psb(struct lane *lane, const struct pt_config *config, uint64_t offset)
{
	struct stretch *stretch = buffers_stretch_at(&lane->buffers, offset);
	enum lane_result result =
		stretch == lane->stretch ? settle_failure(lane) : leave_stretch(lane);

	if (result || !stretch || lane->state == LANE_IN_STEP)
		return result;
	if (stretch != lane->stretch &&
	    reference_open(&lane->reference, config, buffers_copy(&lane->buffers, stretch),
			   stretch->size))
		return LANE_NO_MEMORY;
	lane->stretch = stretch;
	stretch->was_entered = true;
	reference_restart(&lane->reference, offset - stretch->offset);
	lane->state = LANE_IN_STEP;
	lane->compared_from = offset;
	return LANE_AGREES;
}

/* A VM entry or exit comes once whole, and then as a half for each machine. */
static bool is_whole_branch(const struct auxflow_step *step)
{
	return step->kinds & (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE) &&
	       !(step->kinds & AUXFLOW_STEP_HALF);
}

enum lane_result lane_follow(struct lane *lane, const struct pt_config *config,
			     const struct auxflow_run *run)
{
	enum lane_result result = LANE_AGREES;

	for (uint32_t i = 0; i < run->count && !result; i++) {
		const struct auxflow_step *step = &run->steps[i];

		if (step->kinds & AUXFLOW_STEP_SYNC && run->detail)
			result = meet_psb(lane, config, run->detail->true_sync_offset);
		else if (lane->state == LANE_IN_STEP && is_whole_branch(step))
			result = compare_branch(lane, run->origin, step->edge);
		if (!i)
			lane->previous = *run->origin;
	}
	return result;
}

static enum gap gap_of(const struct auxflow_trace_error *trouble)
{
	if (trouble->code == ERROR_OVERFLOW)
		return GAP_OVERFLOW;
	return trouble->code == ERROR_NO_INSTRUCTION ? GAP_NO_CODE : GAP_DAMAGE;
}

/* Both decoders are handed their code, so only what they make of it is a matter of opinion. */
static bool lacked_code(const struct lane *lane, const struct auxflow_trace_error *trouble)
{
	const struct auxflow_space *space = space_at(&lane->previous, trouble->ip);
	const struct auxflow_map *map = space ? auxflow_space_find(space, trouble->ip) : NULL;
	struct auxflow_x86_instruction instruction;
	uint8_t bytes[16];
	int size = read_at(&lane->previous, trouble->ip, bytes, sizeof(bytes));

	return trouble->code == ERROR_NO_INSTRUCTION &&
	       (!map || size <= 0 ||
		auxflow_x86_decode(bytes, (size_t)size, auxflow_image_is_64_bit(map->image),
				   &instruction));
}

/* libipt keeps bits and targets apart, so it may notice damage later, but before the next PSB. */
static bool fails_soon(struct lane *lane, struct sighting theirs, uint64_t offset)
{
	bool has_gone_on = false;

	for (; theirs.kind == SAW_BRANCH; has_gone_on = true) {
		if (lane->stretch->offset + reference_psb_offset(&lane->reference) >= offset)
			return false;
		theirs = next_in_trace(lane);
	}
	return theirs.kind != SAW_END || !has_gone_on;
}

enum lane_result lane_meet_error(struct lane *lane, const struct auxflow_trace_error *trouble)
{
	struct stretch *stretch = buffers_stretch_at(&lane->buffers, trouble->offset - 1);

	if (stretch)
		stretch->was_entered = true;
	if (lane->state == LANE_IN_STEP && stretch != lane->stretch && leave_stretch(lane))
		return LANE_PARTS;
	if (lane->state != LANE_IN_STEP || lacked_code(lane, trouble))
		return leave_gap(lane, gap_of(trouble), trouble->offset);

	struct sighting theirs = next_in_trace(lane);

	if (theirs.kind == SAW_OVERFLOW && trouble->code == ERROR_OVERFLOW) {
		lane->tally->gaps[GAP_OVERFLOW]++;
		return LANE_AGREES;
	}
	part(lane, (struct sighting){ .kind = SAW_ERROR, .from = trouble->ip }, theirs);
	memcpy(lane->parting.message, trouble->message, sizeof(trouble->message));
	if (!fails_soon(lane, theirs, trouble->offset))
		return LANE_PARTS;
	return leave_gap(lane, gap_of(trouble), trouble->offset);
}

enum lane_result lane_finish(struct lane *lane)
{
	for (size_t i = 0; i < lane->buffers.stretch_count; i++) {
		const struct stretch *stretch = &lane->buffers.stretches[i];

		lane->tally->gaps[GAP_NOT_DECODED] +=
			!stretch->was_entered && buffers_have_start(&lane->buffers, stretch);
	}
	return leave_stretch(lane);
}
