/* A record does not give the kind of its branch, so that comes from the instruction at its source.
 */
#include "bts.h"

#include <auxflow/x86.h>
#include <stdlib.h>

#define CACHED_EDGES 16384

struct cached_edge {
	const struct auxflow_space *space;
	const struct auxflow_edge *edge;
};

struct cached_count {
	uint64_t start;
	const struct auxflow_edge *edge;
	const struct auxflow_map *map;
	uint32_t count;
};

struct bts_walker {
	struct auxflow_session *session;
	const struct auxflow_needs *needs;
	/* The skip-one-more quirk: on BTS, perf's --itrace=sN leaves out N + 1 samples. */
	bool skips_one_more;
	struct cached_count counts[CACHED_EDGES];
	struct cached_edge edges[CACHED_EDGES];
};

struct bts_walker *bts_walker_create(const struct auxflow_setup *setup)
{
	struct bts_walker *walker = calloc(1, sizeof(*walker));

	if (walker) {
		walker->session = setup->session;
		walker->needs = setup->needs;
		walker->skips_one_more = setup->itrace->skip;
	}
	return walker;
}

/* Returns true, or else says in *@cause why there is no instruction at @address. */
static bool read_instruction(const struct auxflow_space *space, uint64_t address, uint8_t bytes[16],
			     struct auxflow_x86_instruction *instruction, enum auxflow_cause *cause)
{
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;
	int size = map ? auxflow_space_read(space, map, address, bytes, 16) : 0;

	*cause = !map				? AUXFLOW_CAUSE_NO_MAP
		 : size > 0			? AUXFLOW_CAUSE_NOT_AN_INSTRUCTION
		 : size == AUXFLOW_READ_NO_FILE ? AUXFLOW_CAUSE_NO_FILE
						: AUXFLOW_CAUSE_SHORT_FILE;
	return size > 0 &&
	       auxflow_x86_decode(bytes, size, auxflow_image_is_64_bit(map->image), instruction);
}

/* Leaves the length zero if the instruction cannot be had. */
static enum auxflow_cause describe_branch(const struct auxflow_space *space, uint64_t kernel_start,
					  struct auxflow_edge *edge)
{
	struct auxflow_x86_instruction instruction;
	enum auxflow_cause cause;

	if (!read_instruction(space, edge->from, edge->bytes, &instruction, &cause))
		return cause;
	edge->length = instruction.length;
	edge->flags = instruction.flags;
	/* Whatever else enters the kernel was interrupted. */
	if (edge->from < kernel_start && edge->to >= kernel_start &&
	    edge->flags != (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_SYSCALL))
		edge->flags = AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC |
			      AUXFLOW_FLAG_INTERRUPT;
	return cause;
}

/* An unreadable branch is known all the same, so it is both an error and an edge. */
static const struct auxflow_edge *find_edge(struct bts_walker *walker,
					    struct auxflow_decoding *decoding,
					    const struct auxflow_space *space, uint64_t from,
					    uint64_t to)
{
	struct cached_edge *cached = &walker->edges[auxflow_hash(from, to) % CACHED_EDGES];
	const struct auxflow_edge *known = cached->edge;

	if (known && known->from == from && known->to == to && cached->space == space &&
	    (known->length || !from || !to))
		return known;

	struct auxflow_edge edge = {
		.from = from,
		.to = to,
		.cpumode = from >= decoding->kernel_start ? PERF_RECORD_MISC_KERNEL
							  : PERF_RECORD_MISC_USER,
	};

	if (from && to) {
		enum auxflow_cause cause = describe_branch(space, decoding->kernel_start, &edge);

		if (!edge.length)
			auxflow_decoding_add_error(decoding, BTS_NO_INSTRUCTION, cause, from);
	} else {
		edge.flags = AUXFLOW_FLAG_BRANCH |
			     (from ? AUXFLOW_FLAG_TRACE_END : AUXFLOW_FLAG_TRACE_BEGIN);
	}
	*cached = (struct cached_edge){ space, auxflow_intern_edge(walker->session, &edge) };
	return cached->edge;
}

/* BTS has no counts, so the code from the last branch's target to this branch is walked. */
static uint32_t count_instructions(struct bts_walker *walker, const struct auxflow_space *space,
				   uint64_t address, const struct auxflow_edge *edge)
{
	struct cached_count *cached =
		&walker->counts[auxflow_hash(address, edge->id) % CACHED_EDGES];
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;
	uint32_t count = 0;

	if (cached->start == address && cached->edge == edge && cached->map == map)
		return cached->count;
	*cached = (struct cached_count){ address, edge, map, 0 };
	for (; map && address < edge->from && edge->from < map->end; count++) {
		struct auxflow_x86_instruction instruction;
		uint8_t bytes[sizeof(edge->bytes)];
		enum auxflow_cause cause;

		if (!read_instruction(space, address, bytes, &instruction, &cause) ||
		    instruction.branch > AUXFLOW_X86_CONDITIONAL)
			break;
		address += instruction.length;
	}
	cached->count = (address == edge->from ? count : 0) +
			(edge->length && !(edge->flags & AUXFLOW_FLAG_ASYNC));
	return cached->count;
}

static int decode_record(struct bts_walker *walker, struct bts_state *state,
			 struct auxflow_decoding *decoding, uint64_t from, uint64_t to)
{
	const struct auxflow_needs *needs = walker->needs;
	const struct auxflow_space *space = auxflow_decoding_space(decoding, from);
	struct auxflow_step step = { .edge = find_edge(walker, decoding, space, from, to),
				     .kinds = AUXFLOW_STEP_BRANCH };

	if (!step.edge)
		return -1;
	if (walker->skips_one_more &&
	    (needs->kinds & AUXFLOW_STEP_BRANCH || needs->branch_flags & step.edge->flags)) {
		walker->skips_one_more = false;
		step.kinds = AUXFLOW_STEP_WHOLE; /* only call stacks see it */
	}
	if (state->trace_nr != decoding->trace_nr)
		state->last_target = 0;
	if (needs->counts && needs->function_jumps)
		step.instructions =
			count_instructions(walker, space, state->last_target, step.edge);
	*state = (struct bts_state){ decoding->trace_nr, to };
	auxflow_decoding_add_step(decoding, &step);
	return 0;
}

int bts_decode(void *self, void *state, struct auxflow_decoding *decoding)
{
	struct bts_walker *walker = self;
	bool is_wanted = walker->needs->kinds || walker->needs->branch_flags;
	uint64_t record[BTS_RECORD_SIZE / sizeof(uint64_t)];
	size_t size;

	while ((size = auxflow_decoding_read(decoding, record, sizeof(record))))
		if (is_wanted && size == sizeof(record) && (record[0] || record[1]) &&
		    decode_record(walker, state, decoding, record[0], record[1]))
			return -1;
	return 0;
}
