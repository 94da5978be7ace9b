#include "reference.h"

#include <stdlib.h>

/* "GenuineIntel,FAMILY,MODEL,STEPPING" */
static struct pt_cpu parse_cpu(const char *cpuid)
{
	static const char vendor[] = "GenuineIntel";
	unsigned long numbers[3] = { 0 };

	if (!cpuid || strncmp(cpuid, vendor, strlen(vendor)) != 0)
		return (struct pt_cpu){ 0 };

	char *rest = (char *)cpuid + strlen(vendor);

	for (size_t i = 0; i < AUXFLOW_COUNT(numbers) && *rest == ','; i++)
		numbers[i] = strtoul(rest + 1, &rest, 10);
	return (struct pt_cpu){ pcv_intel, (uint16_t)numbers[0], (uint8_t)numbers[1],
				(uint8_t)numbers[2] };
}

void reference_configure(struct pt_config *config, const struct auxflow_pt_settings *settings,
			 const char *cpuid)
{
	pt_config_init(config);
	config->cpu = parse_cpu(cpuid);
	/* It fails for a processor that libipt does not know, which then has no workarounds. */
	pt_cpu_errata(&config->errata, &config->cpu);
	config->cpuid_0x15_eax = settings->crystal_denominator;
	config->cpuid_0x15_ebx = settings->crystal_numerator;
	config->mtc_freq = (uint8_t)settings->mtc_shift;
	config->nom_freq = (uint8_t)settings->trace.base_ratio;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	struct reference *reference = context;
	const struct auxflow_space *space =
		ip >= reference->kernel_start ? reference->kernel : reference->user;
	const struct auxflow_map *map = reference->map;

	if (reference->only_peeks)
		return -pte_nomap;
	if (space != reference->space || !map || ip < map->start || ip >= map->end) {
		reference->space = space;
		reference->map = map = space ? auxflow_space_find(space, ip) : NULL;
	}

	int count = map ? auxflow_space_read(space, map, ip, buffer, (int)size) : 0;

	reference->lacks_file = count == AUXFLOW_READ_NO_FILE;
	return count > 0 ? count : -pte_nomap;
}

int reference_open(struct reference *reference, const struct pt_config *model, uint8_t *trace,
		   size_t size)
{
	struct pt_config config = *model;

	reference_close(reference);
	if (!trace)
		return -1;
	mend_early_fups(trace, size);
	config.begin = reference->trace = trace;
	config.end = trace + size;
	reference->decoder = pt_insn_alloc_decoder(&config);
	if (!reference->decoder)
		return -1;
	pt_image_set_callback(pt_insn_get_image(reference->decoder), read_code, reference);
	return 0;
}

void reference_close(struct reference *reference)
{
	pt_insn_free_decoder(reference->decoder);
	free(reference->trace);
	*reference = (struct reference){ 0 };
}

void reference_restart(struct reference *reference, uint64_t offset)
{
	reference->status = pt_insn_sync_set(reference->decoder, offset);
	reference->last.size = 0;
	reference->is_holding = false;
	reference->returns = (struct return_stack){ 0 };
}

/*
 * The next address, or 0. Its code may belong to a space that is not known yet, so the read is
 * refused: libipt then gives the address and stays where it is.
 */
static uint64_t peek(struct reference *reference)
{
	struct pt_insn next = { 0 };

	reference->only_peeks = true;
	pt_insn_next(reference->decoder, &next, sizeof(next));
	reference->only_peeks = false;
	return next.ip;
}

static bool is_direct(const struct pt_insn *instruction)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,
					    0x65, 0x66, 0x67, 0xf2, 0xf3 };
	const uint8_t *opcode = instruction->raw;

	if (instruction->iclass != ptic_call && instruction->iclass != ptic_jump)
		return false;
	while (opcode + 1 < instruction->raw + instruction->size &&
	       ((*opcode & 0xf0) == 0x40 || memchr(prefixes, *opcode, sizeof(prefixes))))
		opcode++;
	return *opcode != 0xff;
}

/* Returns where a compressed return would go, if libipt may think otherwise; or else 0. */
static uint64_t track_returns(struct return_stack *stack, const struct pt_insn *branch,
			      uint64_t target)
{
	uint64_t next = branch->ip + branch->size;

	if (branch->iclass == ptic_call && !(target == next && is_direct(branch)))
		stack->addresses[stack->depth++ % RETURN_STACK_SIZE] = next;
	if (branch->iclass != ptic_return || !stack->depth)
		return 0;

	uint64_t top = stack->addresses[--stack->depth % RETURN_STACK_SIZE];
	bool had_strayed = stack->has_strayed;

	stack->has_strayed |= top != target;
	return had_strayed ? top : 0;
}

/* Ends the waiting branch at @target. False if there is none, or it was not taken. */
static bool arrive(struct reference *reference, uint64_t target, struct sighting *sighting)
{
	struct pt_insn *last = &reference->last;
	bool is_conditional = last->iclass == ptic_cond_jump;
	bool is_taken = last->size && !(is_conditional && target == last->ip + last->size);

	*sighting = (struct sighting){ SAW_BRANCH, last->ip, target, is_taken && is_direct(last),
				       .is_conditional = is_conditional };
	if (is_taken)
		sighting->other_target = track_returns(&reference->returns, last, target);
	last->size = 0;
	return is_taken;
}

/* Gives @sighting, after the branch that led to @place if one is waiting. */
static struct sighting after_arriving(struct reference *reference, uint64_t place,
				      struct sighting sighting)
{
	struct sighting branch;

	if (!arrive(reference, place, &branch))
		return sighting;
	reference->held = sighting;
	reference->is_holding = true;
	return branch;
}

static struct sighting leap(uint64_t from, uint64_t to, bool ends_trace)
{
	return (struct sighting){ SAW_BRANCH, from, to, .ends_trace = ends_trace };
}

/* Returns whether the next event bears on the flow. */
static bool take_event(struct reference *reference, struct sighting *sighting)
{
	uint64_t place = reference->last.size ? peek(reference) : 0;
	struct pt_event event;

	reference->status = pt_insn_event(reference->decoder, &event, sizeof(event));
	if (reference->status < 0 || event.status_update)
		return false;
	switch (event.type) {
	case ptev_enabled:
		*sighting = leap(0, event.variant.enabled.ip, false);
		return true;
	case ptev_disabled:
		place = event.ip_suppressed ? 0 : event.variant.disabled.ip;
		*sighting = leap(reference->last.ip, place, true);
		if (reference->last.size)
			track_returns(&reference->returns, &reference->last, place);
		reference->last.size = 0;
		return true;
	case ptev_async_disabled:
		place = event.variant.async_disabled.at;
		*sighting = after_arriving(reference, place, leap(place, 0, true));
		return true;
	case ptev_async_branch:
		place = event.variant.async_branch.from;
		*sighting = after_arriving(
			reference, place,
			leap(place, event.ip_suppressed ? 0 : event.variant.async_branch.to,
			     false));
		return true;
	case ptev_overflow:
		*sighting = after_arriving(
			reference, place,
			(struct sighting){ SAW_OVERFLOW,
					   .to = event.ip_suppressed ? 0
								     : event.variant.overflow.ip });
		return true;
	default:
		return false;
	}
}

static bool is_branch(const struct pt_insn *instruction)
{
	return instruction->iclass != ptic_other && instruction->iclass != ptic_ptwrite;
}

static struct sighting find_next(struct reference *reference)
{
	struct sighting sighting;

	while (reference->status >= 0) {
		if (reference->status & pts_event_pending) {
			if (take_event(reference, &sighting))
				return sighting;
			continue;
		}
		if (reference->last.size && arrive(reference, peek(reference), &sighting))
			return sighting;
		reference->lacks_file = false;
		reference->status =
			pt_insn_next(reference->decoder, &reference->last, sizeof(reference->last));
		if (!is_branch(&reference->last))
			reference->last.size = 0;
	}
	return (struct sighting){ reference->status == -pte_eos ? SAW_END : SAW_ERROR,
				  reference->last.ip, .code = pt_errcode(reference->status) };
}

struct sighting reference_next(struct reference *reference)
{
	struct sighting sighting = reference->held;

	if (reference->is_holding)
		reference->is_holding = false;
	else
		sighting = find_next(reference);
	/* The flow resumes after an overflow as if tracing had been turned on. */
	if (sighting.kind == SAW_OVERFLOW && sighting.to) {
		reference->held = leap(0, sighting.to, false);
		reference->is_holding = true;
	}
	return sighting;
}

uint64_t reference_offset(const struct reference *reference)
{
	uint64_t offset = 0;

	pt_insn_get_offset(reference->decoder, &offset);
	return offset;
}

uint64_t reference_psb_offset(const struct reference *reference)
{
	uint64_t offset = 0;

	pt_insn_get_sync_offset(reference->decoder, &offset);
	return offset;
}
