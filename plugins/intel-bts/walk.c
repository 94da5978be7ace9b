/* A record says nothing about the kind of branch, so that comes from the instruction at its source.
 */
#include "bts.h"

#include <auxflow/damage.h>
#include <auxflow/x86.h>
#include <stdio.h>
#include <stdlib.h>

#define CHUNK_STEPS 2048
#define CACHED_EDGES 16384
#define TRACE_ERROR_TYPE 1

/* Steps that stay alive until the session is done with them. */
struct chunk {
	struct auxflow_hold hold;
	uint32_t count, emitted;
	struct auxflow_step steps[CHUNK_STEPS];
};

struct cached_edge {
	uint64_t space, from, to;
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
	bool reports_errors;
	/* The skip-one-more quirk: on BTS, perf's --itrace=sN leaves out N + 1 samples. */
	bool skips_one_more;
	uint64_t buffers;
	struct chunk *chunk;

	/* Of the buffer in hand. */
	const struct auxflow_origin *origin;
	uint64_t user_space, kernel_space;

	uint64_t last_target;
	struct cached_count counts[CACHED_EDGES];
	struct cached_edge cache[CACHED_EDGES];
};

struct bts_walker *bts_walker_create(const struct auxflow_setup *setup)
{
	struct bts_walker *walker = calloc(1, sizeof(*walker));

	if (walker) {
		walker->session = setup->session;
		walker->needs = setup->needs;
		walker->reports_errors = setup->itrace->errors;
		walker->skips_one_more = setup->itrace->skip;
	}
	return walker;
}

void bts_walker_destroy(struct bts_walker *walker)
{
	if (walker->chunk)
		auxflow_hold_put(&walker->chunk->hold);
	free(walker);
}

int bts_report(struct bts_walker *walker, const struct bts_owner *owner, enum bts_error_code code,
	       uint64_t ip, uint64_t time, struct auxflow_error *error)
{
	struct auxflow_trace_error trouble = {
		.type = TRACE_ERROR_TYPE,
		.code = code,
		.cpu = owner->cpu,
		.pid = owner->pid,
		.tid = owner->tid,
		.vcpu = -1,
		.ip = ip,
		.time = time,
	};

	if (code == BTS_LOST_DATA &&
	    auxflow_note_damage(walker->session, &(struct auxflow_damage){
							 .cause = AUXFLOW_CAUSE_LOST, .count = 1 }))
		return auxflow_out_of_memory(error);
	if (!walker->reports_errors)
		return 0;
	snprintf(trouble.message, sizeof(trouble.message), "%s",
		 code == BTS_LOST_DATA ? "Lost trace data" : "Failed to get instruction");
	return auxflow_emit_error(walker->session, &trouble, error);
}

static const struct auxflow_space *space_of(const struct auxflow_origin *origin,
					    const struct auxflow_edge *edge)
{
	return edge->cpumode == PERF_RECORD_MISC_KERNEL ? origin->context.kernel
							: origin->context.task->space;
}

/* The branch is known all the same, so no trace is skipped. */
static int note_unreadable(struct bts_walker *walker, const struct auxflow_edge *edge)
{
	const struct auxflow_space *space = space_of(walker->origin, edge);
	const struct auxflow_map *map = auxflow_space_find(space, edge->from);
	struct auxflow_damage damage = { AUXFLOW_CAUSE_NO_MAP, .count = 1, .first_ip = edge->from };
	uint8_t byte;

	if (map) {
		int size = auxflow_space_read(space, map, edge->from, &byte, sizeof(byte));

		damage.image = map->image;
		damage.cause = size > 0			      ? AUXFLOW_CAUSE_NOT_AN_INSTRUCTION
			       : size == AUXFLOW_READ_NO_FILE ? AUXFLOW_CAUSE_NO_FILE
							      : AUXFLOW_CAUSE_SHORT_FILE;
	}
	return auxflow_note_damage(walker->session, &damage);
}

/* Leaves the length zero if the instruction cannot be had. */
static void read_instruction(const struct auxflow_origin *origin, struct auxflow_edge *edge)
{
	bool in_kernel = edge->cpumode == PERF_RECORD_MISC_KERNEL;
	const struct auxflow_space *space = space_of(origin, edge);
	const struct auxflow_map *map = auxflow_space_find(space, edge->from);
	struct auxflow_x86_instruction instruction;
	uint8_t bytes[sizeof(edge->bytes)];
	int size = map ? auxflow_space_read(space, map, edge->from, bytes, sizeof(bytes)) : 0;

	if (size <= 0 ||
	    !auxflow_x86_decode(bytes, size, auxflow_image_is_64_bit(map->image), &instruction))
		return;
	edge->length = instruction.length;
	memcpy(edge->bytes, bytes, instruction.length);
	edge->flags = instruction.flags;
	/* Whatever else enters the kernel was interrupted. */
	if (!in_kernel && edge->to >= origin->kernel_start &&
	    edge->flags != (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_SYSCALL))
		edge->flags = AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC |
			      AUXFLOW_FLAG_INTERRUPT;
}

/* NULL if out of memory. */
static const struct auxflow_edge *find_edge(struct bts_walker *walker, uint64_t from, uint64_t to)
{
	bool in_kernel = from >= walker->origin->kernel_start;
	uint64_t space = in_kernel ? walker->kernel_space : walker->user_space;
	struct cached_edge *cached = &walker->cache[auxflow_hash(from, to) % CACHED_EDGES];
	struct auxflow_edge edge;

	if (cached->edge && cached->from == from && cached->to == to && cached->space == space)
		return cached->edge;
	edge = (struct auxflow_edge){
		.from = from,
		.to = to,
		.cpumode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
	};
	if (from && to)
		read_instruction(walker->origin, &edge);
	else
		edge.flags = AUXFLOW_FLAG_BRANCH |
			     (from ? AUXFLOW_FLAG_TRACE_END : AUXFLOW_FLAG_TRACE_BEGIN);
	*cached = (struct cached_edge){ space, from, to,
					auxflow_intern_edge(walker->session, &edge) };
	return cached->edge;
}

static int emit_steps(struct bts_walker *walker, struct auxflow_error *error)
{
	struct chunk *chunk = walker->chunk;
	struct auxflow_run run = { .origin = walker->origin };

	if (!chunk || chunk->emitted == chunk->count)
		return 0;
	run.steps = chunk->steps + chunk->emitted;
	run.count = chunk->count - chunk->emitted;
	chunk->emitted = chunk->count;
	return auxflow_emit_run(walker->session, &run, &chunk->hold, error);
}

static void free_chunk(struct auxflow_hold *hold)
{
	free(hold);
}

static int start_chunk(struct bts_walker *walker, struct auxflow_error *error)
{
	if (emit_steps(walker, error))
		return -1;
	if (walker->chunk)
		auxflow_hold_put(&walker->chunk->hold);
	walker->chunk = malloc(sizeof(*walker->chunk));
	if (!walker->chunk)
		return auxflow_out_of_memory(error);
	walker->chunk->hold = (struct auxflow_hold){ .references = 1, .release = free_chunk };
	walker->chunk->count = walker->chunk->emitted = 0;
	return 0;
}

/* BTS has no counts, so the code from the last branch's target to this branch is walked. */
static uint32_t count_instructions(struct bts_walker *walker, const struct auxflow_edge *edge)
{
	const struct auxflow_context *context = &walker->origin->context;
	const struct auxflow_space *space =
		edge->cpumode == PERF_RECORD_MISC_KERNEL ? context->kernel : context->task->space;
	uint64_t address = walker->last_target;
	struct cached_count *cached =
		&walker->counts[auxflow_hash(address, edge->id) % CACHED_EDGES];
	const struct auxflow_map *map = auxflow_space_find(space, address);
	uint32_t count = 0;

	walker->last_target = edge->to;
	if (cached->start == address && cached->edge == edge && cached->map == map)
		return cached->count;
	*cached = (struct cached_count){ address, edge, map, 0 };
	for (; map && address < edge->from && edge->from < map->end; count++) {
		struct auxflow_x86_instruction instruction;
		uint8_t bytes[sizeof(edge->bytes)];
		int size = auxflow_space_read(space, map, address, bytes, sizeof(bytes));

		if (size <= 0 ||
		    !auxflow_x86_decode(bytes, size, auxflow_image_is_64_bit(map->image),
					&instruction) ||
		    instruction.branch > AUXFLOW_X86_CONDITIONAL)
			break;
		address += instruction.length;
	}
	cached->count = (address == edge->from ? count : 0) +
			(edge->length && !(edge->flags & AUXFLOW_FLAG_ASYNC));
	return cached->count;
}

static int add_step(struct bts_walker *walker, const struct auxflow_edge *edge,
		    struct auxflow_error *error)
{
	struct auxflow_step step = { .edge = edge, .kinds = AUXFLOW_STEP_BRANCH };

	if ((!walker->chunk || walker->chunk->count == CHUNK_STEPS) && start_chunk(walker, error))
		return -1;
	if (walker->skips_one_more && ((walker->needs->kinds & AUXFLOW_STEP_BRANCH) ||
				       (walker->needs->branch_flags & edge->flags))) {
		walker->skips_one_more = false;
		step.kinds = AUXFLOW_STEP_WHOLE; /* only call stacks see it */
	}
	if (walker->needs->counts && walker->needs->leaps)
		step.instructions = count_instructions(walker, edge);
	walker->chunk->steps[walker->chunk->count++] = step;
	return 0;
}

static int walk_records(struct bts_walker *walker, const struct bts_owner *owner,
			struct bts_records records, struct auxflow_error *error)
{
	for (size_t i = 0; i < records.count; i++) {
		const struct auxflow_edge *edge;
		uint64_t ends[2];

		memcpy(ends, records.bytes + i * BTS_RECORD_SIZE, sizeof(ends));
		if (!ends[0] && !ends[1])
			continue;
		edge = find_edge(walker, ends[0], ends[1]);
		if (!edge)
			return auxflow_out_of_memory(error);

		bool unreadable = !edge->length && edge->from && edge->to;

		if (unreadable && note_unreadable(walker, edge))
			return auxflow_out_of_memory(error);
		if (unreadable && walker->reports_errors &&
		    (emit_steps(walker, error) ||
		     bts_report(walker, owner, BTS_NO_INSTRUCTION, edge->from, 0, error)))
			return -1;
		if (add_step(walker, edge, error))
			return -1;
	}
	return emit_steps(walker, error);
}

static int find_origin(struct bts_walker *walker, struct bts_owner *owner,
		       struct auxflow_origin *origin, struct auxflow_error *error)
{
	struct auxflow_machines *machines = auxflow_session_machines(walker->session);
	struct auxflow_machine *host = auxflow_machines_host(machines);
	const struct auxflow_task *task = auxflow_machine_find_task(host, owner->tid);
	int found;

	if (task && owner->pid == -1)
		owner->pid = task->pid;
	*origin = (struct auxflow_origin){
		.context = { .pid = owner->pid, .tid = owner->tid, .cpu = owner->cpu },
		.queue = owner->queue,
		.kernel_start = auxflow_machine_kernel_start(host),
		.stretch = ++walker->buffers, /* branches may be missing between any two */
	};
	found = auxflow_machines_context(machines, PERF_RECORD_MISC_USER, &origin->context, error);
	origin->host_task = origin->context.task;
	return found;
}

int bts_walk(struct bts_walker *walker, struct bts_owner *owner, struct bts_records records,
	     struct auxflow_error *error)
{
	struct auxflow_origin origin;
	struct auxflow_hold *hold;
	int result;

	if (!walker->needs->kinds && !walker->needs->branch_flags)
		return 0;
	result = find_origin(walker, owner, &origin, error);
	if (result <= 0)
		return result;
	walker->origin = auxflow_origin_create(&origin, &hold);
	if (!walker->origin)
		return auxflow_out_of_memory(error);
	walker->user_space = auxflow_space_id(origin.context.task->space);
	walker->kernel_space = auxflow_space_id(origin.context.kernel);
	walker->last_target = 0;
	result = walk_records(walker, owner, records, error);
	if (result && walker->chunk)
		walker->chunk->count = walker->chunk->emitted;
	auxflow_hold_put(hold);
	return result;
}
