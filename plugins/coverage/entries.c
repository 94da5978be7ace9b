#include "entries.h"

#include <stdlib.h>

static bool holds(const struct auxflow_source_function *function, uint64_t address)
{
	for (size_t i = 0; i < function->range_count; i++)
		if (function->ranges[i].start <= address && address < function->ranges[i].end)
			return true;
	return false;
}

bool any_code_ran(const struct binary *binary, const struct auxflow_source_function *function)
{
	for (size_t i = 0; i < function->range_count; i++)
		if (binary_next_run(binary, function->ranges[i].start) < function->ranges[i].end)
			return true;
	return false;
}

/* A call comes back to the next instruction. */
static uint64_t times_passed(const struct counts *counts)
{
	return counts->is_call ? counts->ran : counts->ran - counts->taken;
}

/* A gap in the trace can hide the way in, or what followed a jump. */
static uint64_t less_inner(uint64_t ran, uint64_t inner)
{
	return ran > inner ? ran - inner : 0;
}

/* How often the function's own jumps from @lowest or above went to @address. */
static uint64_t inner_jumps(const struct counts *target,
			    const struct auxflow_source_function *function, uint64_t lowest)
{
	uint64_t sum = 0;

	for (const struct jump *jump = target->jumps_in; jump; jump = jump->next_in)
		if (jump->from >= lowest && holds(function, jump->from))
			sum += jump->count;
	return sum;
}

uint64_t entries_at(const struct binary *binary, const struct auxflow_source_function *function,
		    uint64_t start)
{
	struct counts counts = binary_counts(binary, start);

	/* In an unrolled loop, one copy of the function jumps forward into the next. */
	return less_inner(counts.ran,
			  inner_jumps(&counts, function, function->start_count > 1 ? start : 0));
}

/* Moves *@address to the instruction before it, if that has run on into it. */
static bool step_back(const struct binary *binary, uint64_t *address, struct counts *before)
{
	for (unsigned length = 1; length < LONGEST_INSTRUCTION; length++) {
		*before = binary_counts(binary, *address - length);
		if (before->length == length && times_passed(before)) {
			*address -= length;
			return true;
		}
	}
	return false;
}

/* A loop of the function's may begin with a few instructions that are said to be the caller's. */
static uint64_t arrivals_from_outside(const struct binary *binary,
				      const struct auxflow_source_function *function,
				      uint64_t address)
{
	struct counts first = binary_counts(binary, address), before;
	uint64_t inner = inner_jumps(&first, function, 0);

	for (bool is_next = true; step_back(binary, &address, &before); is_next = false) {
		if (holds(function, address)) {
			inner += is_next ? times_passed(&before) : 0;
			break;
		}
		if (before.taken)
			break;
		inner += inner_jumps(&before, function, address);
	}
	return less_inner(first.ran, inner);
}

/* Goes through the instructions that ran in a function, without passing an inlined one. */
struct search {
	const struct auxflow_source_function *host;
	struct auxflow_table seen;
	uint64_t *pending;
	size_t count, capacity;
};

static int reach(struct search *search, uint64_t address)
{
	if (auxflow_table_get(&search->seen, address) || !holds(search->host, address))
		return 0;
	if (auxflow_table_put(&search->seen, address, search) ||
	    auxflow_grow(&search->pending, &search->capacity, search->count + 1, sizeof(address)))
		return -1;
	search->pending[search->count++] = address;
	return 0;
}

static int reach_successors(struct search *search, const struct counts *counts, uint64_t address)
{
	for (const struct jump *jump = counts->jumps_out; jump; jump = jump->next_out)
		if (reach(search, jump->to))
			return -1;
	return times_passed(counts) ? reach(search, address + counts->length) : 0;
}

/* Where the caller decides which way to go, the inlined function is not at work. */
static int reach_callers_branches(struct search *search, const struct binary *binary,
				  const struct auxflow_source_function *function)
{
	for (size_t i = 0; i < search->host->range_count; i++) {
		struct auxflow_source_range range = search->host->ranges[i];

		for (uint64_t at = binary_next_run(binary, range.start); at < range.end;
		     at = binary_next_run(binary, at + 1))
			if (binary_counts(binary, at).is_conditional && !holds(function, at) &&
			    reach(search, at))
				return -1;
	}
	return reach(search, search->host->entry);
}

/*
 * clang does not say where an inlined function starts, and mixes its instructions with those of its
 * caller. It is entered at the first of them that the caller's start or its branches lead to.
 */
static int count_by_flow(const struct binary *binary,
			 const struct auxflow_source_function *function, uint64_t *count)
{
	struct search search = { .host = function->host };
	int result = reach_callers_branches(&search, binary, function);

	while (!result && search.count) {
		uint64_t address = search.pending[--search.count];
		struct counts counts = binary_counts(binary, address);

		if (holds(function, address))
			*count += arrivals_from_outside(binary, function, address);
		else
			result = reach_successors(&search, &counts, address);
	}
	auxflow_table_free(&search.seen, NULL);
	free(search.pending);
	return result;
}

/* For code that no jump leads to, as in a handler of exceptions or where the trace began. */
static uint64_t count_at_first(const struct binary *binary,
			       const struct auxflow_source_function *function)
{
	for (size_t i = 0; i < function->range_count; i++) {
		uint64_t first = binary_next_run(binary, function->ranges[i].start);

		if (first < function->ranges[i].end)
			return arrivals_from_outside(binary, function, first);
	}
	return 0;
}

int entries_count(const struct binary *binary, const struct auxflow_source_function *function,
		  uint64_t *count)
{
	*count = 0;
	if (function->is_part)
		return 0;
	for (size_t i = 0; i < function->start_count; i++)
		*count += entries_at(binary, function, function->starts[i]);
	if (function->start_count || !any_code_ran(binary, function))
		return 0;
	if (function->host && count_by_flow(binary, function, count))
		return -1;
	if (!*count)
		*count = count_at_first(binary, function);
	return 0;
}
