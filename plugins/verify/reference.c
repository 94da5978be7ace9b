#include "reference.h"

#include <stdlib.h>

/* Opcodes, and the field of the ModRM byte that tells an indirect call from a jump. */
enum {
	DIRECT_CALL = 0xe8,
	DIRECT_JUMP = 0xe9,
	INDIRECT = 0xff,
	ESCAPE = 0x0f,
	REX2 = 0xd5,
	EVEX = 0x62,
	MODRM_REG = 7 << 3,
	REG_CALL = 2 << 3,
	REG_JUMP = 4 << 3,
};

/* The sizes of a conditional branch, without its prefixes. */
enum {
	SHORT_JCC_SIZE = 2,
	NEAR_JCC_SIZE = 6
};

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

static size_t opcode_offset(const uint8_t *bytes, size_t size)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,
					    0x65, 0x66, 0x67, 0xf2, 0xf3 };
	size_t at = 0;

	while (at + 1 < size &&
	       ((bytes[at] & 0xf0) == 0x40 || memchr(prefixes, bytes[at], sizeof(prefixes))))
		at++;
	return at;
}

/* The jump has the call's length and target. Any other instruction stays as it is. */
static void turn_call_into_jump(uint8_t *bytes, size_t size)
{
	size_t at = opcode_offset(bytes, size);

	if (bytes[at] == DIRECT_CALL)
		bytes[at] = DIRECT_JUMP;
	else if (bytes[at] == INDIRECT && at + 1 < size && (bytes[at + 1] & MODRM_REG) == REG_CALL)
		bytes[at + 1] ^= REG_CALL ^ REG_JUMP;
}

/* It has a REX2 prefix, or an EVEX prefix that selects opcode map 4. */
static bool is_apx(const uint8_t *bytes, size_t size)
{
	size_t at = opcode_offset(bytes, size);

	return bytes[at] == REX2 ||
	       (bytes[at] == EVEX && at + 1 < size && (bytes[at + 1] & 7) == 4);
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
	reference->last_read = ip;
	reference->read_apx |=
		count > 0 && reference->misreads_apx && is_apx(buffer, (size_t)count);
	if (count > 0 && ip == reference->call_as_jump)
		turn_call_into_jump(buffer, (size_t)count);
	return count > 0 ? count : -pte_nomap;
}

int reference_open(struct reference *reference, const struct pt_config *model, uint8_t *trace,
		   size_t size)
{
	struct pt_version version = pt_library_version();
	struct pt_config config = *model;

	reference_close(reference);
	config.begin = reference->trace = trace;
	config.end = trace + size;
	config.flags.variant.block.end_on_call = config.flags.variant.block.end_on_jump = 1;
	reference->misreads_apx = version.major == 2 && version.minor < 2;
	reference->decoder = pt_blk_alloc_decoder(&config);
	if (!reference->decoder)
		return -1;
	pt_image_set_callback(pt_blk_get_image(reference->decoder), read_code, reference);
	return 0;
}

void reference_close(struct reference *reference)
{
	pt_blk_free_decoder(reference->decoder);
	free(reference->trace);
	*reference = (struct reference){ 0 };
}

void reference_restart(struct reference *reference, uint64_t offset)
{
	reference->status = pt_blk_sync_set(reference->decoder, offset);
	reference->last.waits = false;
	reference->is_holding = false;
}

/*
 * The next address, or 0. Its code may belong to a space that is not known yet, so the read is
 * refused: libipt then gives the address and stays where it is.
 */
static uint64_t peek(struct reference *reference)
{
	struct pt_block next = { 0 };

	reference->only_peeks = true;
	pt_blk_next(reference->decoder, &next, sizeof(next));
	reference->only_peeks = false;
	return next.ip;
}

/* Ends the waiting branch at @target. False if there is none, or it was not taken. */
static bool arrive(struct reference *reference, uint64_t target, struct finding *finding)
{
	struct last_branch *last = &reference->last;
	bool is_taken = last->waits && !(last->is_conditional && target == last->fall_through);

	*finding = (struct finding){ SAW_BRANCH, last->ip, target, is_taken && last->is_direct,
				     .is_conditional = last->is_conditional };
	last->waits = false;
	return is_taken;
}

/* Gives @finding, after the branch that led to @place if one is waiting. */
static struct finding after_arriving(struct reference *reference, uint64_t place,
				     struct finding finding)
{
	struct finding branch;

	if (!arrive(reference, place, &branch))
		return finding;
	reference->held = finding;
	reference->is_holding = true;
	return branch;
}

static struct finding far_branch(uint64_t from, uint64_t to, bool ends_trace)
{
	return (struct finding){ SAW_BRANCH, from, to, .ends_trace = ends_trace };
}

/* Returns whether the next event bears on the flow. */
static bool take_event(struct reference *reference, struct finding *finding)
{
	uint64_t place = reference->last.waits ? peek(reference) : 0;
	struct pt_event event;

	reference->status = pt_blk_event(reference->decoder, &event, sizeof(event));
	if (reference->status < 0 || event.status_update)
		return false;
	switch (event.type) {
	case ptev_enabled:
		*finding = far_branch(0, event.variant.enabled.ip, false);
		return true;
	case ptev_disabled:
		place = event.ip_suppressed ? 0 : event.variant.disabled.ip;
		*finding = far_branch(reference->last.ip, place, true);
		reference->last.waits = false;
		return true;
	case ptev_async_disabled:
		place = event.variant.async_disabled.at;
		*finding = after_arriving(reference, place, far_branch(place, 0, true));
		return true;
	case ptev_async_branch:
		place = event.variant.async_branch.from;
		*finding = after_arriving(
			reference, place,
			far_branch(place, event.ip_suppressed ? 0 : event.variant.async_branch.to,
				   false));
		return true;
	case ptev_overflow:
		*finding = after_arriving(
			reference, place,
			(struct finding){ SAW_OVERFLOW,
					  .to = event.ip_suppressed ? 0
								    : event.variant.overflow.ip });
		return true;
	default:
		return false;
	}
}

/* A block says nothing of its last instruction but its class. */
static void note_last(struct reference *reference, const struct pt_block *block)
{
	struct last_branch *last = &reference->last;
	uint8_t bytes[pt_max_insn_size] = { 0 };

	*last = (struct last_branch){ .ip = block->end_ip };
	if (block->iclass == ptic_other || block->iclass == ptic_ptwrite)
		return;
	if (block->truncated)
		memcpy(bytes, block->raw, sizeof(bytes));
	else
		read_code(bytes, sizeof(bytes), NULL, last->ip, reference);

	size_t at = opcode_offset(bytes, sizeof(bytes));

	last->waits = true;
	last->is_conditional = block->iclass == ptic_cond_jump;
	last->is_direct =
		(block->iclass == ptic_call || block->iclass == ptic_jump) && bytes[at] != INDIRECT;
	last->fall_through = last->ip + at + (bytes[at] == ESCAPE ? NEAR_JCC_SIZE : SHORT_JCC_SIZE);
}

/* Returns the address of the instruction at which libipt stopped. */
static uint64_t read_block(struct reference *reference)
{
	struct pt_block block = { 0 };

	reference->lacks_file = reference->read_apx = false;
	reference->last_read = 0;
	reference->status = pt_blk_next(reference->decoder, &block, sizeof(block));
	reference->met_apx |= reference->read_apx && block.mode == ptem_64bit;
	if (block.ninsn && reference->status >= 0)
		note_last(reference, &block);
	return reference->last_read ? reference->last_read : block.ip;
}

static struct finding find_next(struct reference *reference)
{
	uint64_t place = reference->last.ip;
	struct finding finding;

	reference->met_apx = false;
	while (reference->status >= 0) {
		if (reference->status & pts_event_pending) {
			if (take_event(reference, &finding))
				return finding;
			continue;
		}
		if (reference->last.waits && arrive(reference, peek(reference), &finding))
			return finding;
		place = read_block(reference);
	}
	return (struct finding){ reference->status == -pte_eos ? SAW_END : SAW_ERROR, place,
				 .code = pt_errcode(reference->status) };
}

struct finding reference_next(struct reference *reference)
{
	struct finding finding = reference->held;

	if (reference->is_holding)
		reference->is_holding = false;
	else
		finding = find_next(reference);
	/* The flow resumes after an overflow as if tracing had been turned on. */
	if (finding.kind == SAW_OVERFLOW && finding.to) {
		reference->held = far_branch(0, finding.to, false);
		reference->is_holding = true;
	}
	return finding;
}

uint64_t reference_offset(const struct reference *reference)
{
	uint64_t offset = 0;

	pt_blk_get_offset(reference->decoder, &offset);
	return offset;
}

uint64_t reference_psb_offset(const struct reference *reference)
{
	uint64_t offset = 0;

	pt_blk_get_sync_offset(reference->decoder, &offset);
	return offset;
}
