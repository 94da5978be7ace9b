#include "callstack/perf/history.h"

#include <stdlib.h>

/* Bits of struct perf_branch_entry. */
enum {
	BRANCH_MISPREDICTED = 1,
	BRANCH_IN_TX = 4,
	BRANCH_ABORT = 8
};

struct history *history_create(uint32_t ring_size, uint64_t trace_nr)
{
	struct history *history =
		calloc(1, sizeof(*history) + ring_size * sizeof(*history->branches));

	if (!history)
		return NULL;
	history->branches = (struct auxflow_branch *)(history + 1);
	history->ring_size = ring_size;
	history->trace_nr = trace_nr;
	return history;
}

void history_destroy(void *history)
{
	auxflow_table_free(&((struct history *)history)->index, NULL);
	free(((struct history *)history)->frames);
	free(((struct history *)history)->backlog);
	free(history);
}

void history_enter(struct history *history, uint64_t trace_nr)
{
	if (history->trace_nr && history->trace_nr != trace_nr)
		history->depth = history->branch_count = 0;
	history->trace_nr = trace_nr;
}

static bool grow(struct history *history)
{
	return history->depth < AUXFLOW_MAX_CALL_DEPTH &&
	       !auxflow_grow(&history->frames, &history->capacity, history->depth + 1,
			     sizeof(*history->frames));
}

/* False if out of memory, which only costs time. */
static bool index_frames(struct history *history)
{
	struct frame *frame = history->frames + history->depth, *end = frame;

	while (frame > history->frames && !frame[-1].is_indexed)
		frame--;
	for (; frame < end; frame++) {
		if (auxflow_table_put(&history->index, frame->return_address, history))
			return false;
		frame->is_indexed = true;
	}
	return true;
}

/*
 * Retpolines and coroutines pile up calls that never return, and make returns that match none. A
 * search of the whole stack for each of those would take quadratic time.
 */
static void return_far(struct history *history, uint64_t address)
{
	if (index_frames(history) && !auxflow_table_get(&history->index, address))
		return;
	for (size_t depth = history->depth; depth--;) {
		if (history->frames[depth].return_address == address) {
			history->depth = depth;
			return;
		}
	}
	auxflow_table_remove(&history->index, address);
}

/* A return searches down the stack, as after longjmp. If it finds nothing it changes nothing. */
static void return_to(struct history *history, uint64_t address)
{
	for (size_t depth = history->depth; depth--;) {
		if (history->frames[depth].return_address == address) {
			history->depth = depth;
			return;
		}
		if (history->depth - depth == NEAR_FRAMES) {
			return_far(history, address);
			return;
		}
	}
}

/* Tracing may resume at a return address, and calls that ended it are never seen to return. */
static void restart(struct history *history, uint64_t address)
{
	return_to(history, address);
	while (history->depth && history->frames[history->depth - 1].ended_trace)
		history->depth--;
}

bool history_follow_rare(struct history *history, const struct auxflow_edge *edge)
{
	uint64_t next = edge->from + edge->length;

	if (history->depth == history->capacity && !grow(history))
		return false;
	if (edge->flags & AUXFLOW_FLAG_CALL) {
		if (edge->to && edge->to != next)
			history->frames[history->depth++] =
				(struct frame){ next, edge->flags & AUXFLOW_FLAG_TRACE_END, false };
	} else if (edge->flags & AUXFLOW_FLAG_TRACE_BEGIN) {
		restart(history, edge->to);
	} else if (edge->flags & AUXFLOW_FLAG_RETURN && edge->from) {
		return_to(history, edge->to);
	}
	return true;
}

void history_add_branch(struct history *history, const struct auxflow_edge *edge, bool mispredicted)
{
	history->newest = (history->newest ? history->newest : history->ring_size) - 1;
	history->branch_count += history->branch_count < history->ring_size;
	history->branches[history->newest] = (struct auxflow_branch){
		.from = edge->from,
		.to = edge->to,
		.flags = (mispredicted ? BRANCH_MISPREDICTED : 0) |
			 (edge->flags & AUXFLOW_FLAG_IN_TX ? BRANCH_IN_TX : 0) |
			 (edge->flags & AUXFLOW_FLAG_TX_ABORT ? BRANCH_ABORT : 0),
	};
}

/* Drops the steps before the last ringful of branches. Returns the first stretch that is left. */
static const struct steps *trim_backlog(struct history *history)
{
	struct steps *steps = history->backlog + history->backlog_count;

	for (uint32_t wanted = history->ring_size; wanted && steps > history->backlog;) {
		const struct auxflow_step *step = (--steps)->end;

		while (wanted && step > steps->first)
			wanted -= moves_stack(--step);
		steps->first = step;
	}
	return steps;
}

void history_catch_up(struct history *history, bool mispredicted)
{
	if (!history || !history->backlog_count)
		return;

	const struct steps *end = history->backlog + history->backlog_count;

	for (const struct steps *steps = trim_backlog(history); steps < end; steps++)
		for (const struct auxflow_step *step = steps->first; step < steps->end; step++)
			if (moves_stack(step))
				history_add_branch(history, step->edge, mispredicted);
	history->backlog_count = 0;
}

struct chain {
	uint64_t *entries;
	size_t length, room;
	uint64_t marker; /* the last PERF_CONTEXT_* entry */
};

/* Returns false if there is no room for the address with the marker it needs. */
static bool extend(struct chain *chain, uint64_t address, uint64_t kernel_start)
{
	uint64_t marker = address < kernel_start ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;

	if (chain->length + 1 + (marker != chain->marker) > chain->room)
		return false;
	if (marker != chain->marker)
		chain->entries[chain->length++] = chain->marker = marker;
	chain->entries[chain->length++] = address;
	return true;
}

size_t history_callchain(const struct history *history, const struct sample_point *point,
			 uint64_t *entries, size_t room)
{
	struct chain chain = { .entries = entries, .room = room };
	size_t depth = history ? history->depth : 0;

	/* The kernel frames above the sampled address are those of the interrupt that took it. */
	while (point->late && depth && history->frames[depth - 1].return_address != point->ip &&
	       history->frames[depth - 1].return_address >= point->kernel_start)
		depth--;
	if (!point->late || !depth)
		extend(&chain, point->ip, point->kernel_start);
	while (depth &&
	       extend(&chain, history->frames[depth - 1].return_address, point->kernel_start))
		depth--;
	return chain.length;
}

/* Whether a late sample's own branches begin at @branch, which @newer followed. */
static bool precedes_sample(const struct auxflow_branch *branch, const struct auxflow_branch *newer,
			    const struct sample_point *point)
{
	if (branch->to && branch->to < point->kernel_start)
		return true;
	return point->ip >= point->kernel_start &&
	       (branch->from < point->kernel_start ||
		(newer && point->ip >= branch->to && point->ip <= newer->from));
}

size_t history_last_branches(const struct history *history, const struct sample_point *point,
			     struct auxflow_branch *branches, size_t room)
{
	const struct auxflow_branch *newer = NULL;
	size_t count = 0;

	for (uint32_t age = 0; history && age < history->branch_count && count < room; age++) {
		uint32_t at = history->newest + age;
		const struct auxflow_branch *branch =
			&history->branches[at < history->ring_size ? at : at - history->ring_size];

		if (count || !point->late || precedes_sample(branch, newer, point))
			branches[count++] = *branch;
		newer = branch;
	}
	return count;
}
