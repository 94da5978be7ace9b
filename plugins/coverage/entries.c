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

/* A gap in the trace can hide the way in, or what followed a jump. */
static uint64_t less_inner(uint64_t ran, uint64_t inner)
{
	return ran > inner ? ran - inner : 0;
}

/* How often the function's own jumps from @lowest or above went to @address. */
static uint64_t inner_jumps(const struct binary *binary, uint64_t address,
			    const struct auxflow_source_function *function, uint64_t lowest)
{
	struct jumps jumps = binary_jumps_to(binary, address);
	uint64_t sum = 0;

	for (const struct jump *jump = jumps.first; jump < jumps.end; jump++)
		if (jump->from >= lowest && holds(function, jump->from))
			sum += jump->count;
	return sum;
}

uint64_t entries_at(const struct binary *binary, const struct auxflow_source_function *function,
		    uint64_t start)
{
	/* In an unrolled loop, one copy of the function jumps forward into the next. */
	uint64_t lowest = function->start_count > 1 ? start : 0;
	uint64_t ran = binary_counts(binary, start).ran;

	return ran ? less_inner(ran, inner_jumps(binary, start, function, lowest)) : 0;
}

/*
 * Returns the start of the block that holds @address, or if that comes first, the instruction after
 * some code of @function or the first one of its host. Nothing happens on the way back there.
 */
static uint64_t skip_back(const struct binary *binary,
			  const struct auxflow_source_function *function, uint64_t address)
{
	const struct auxflow_source_function *host = function->host;
	const struct auxflow_counted_instruction *all = binary->counted->instructions;
	size_t index = auxflow_counted_first_instruction(binary->counted, address);
	uint64_t lowest = all[binary->block_starts[index]].address;

	for (size_t i = 0; i < function->range_count; i++)
		if (function->ranges[i].end > lowest && function->ranges[i].end <= address)
			lowest = function->ranges[i].end;
	for (size_t i = 0; host && i < host->range_count; i++)
		if (host->ranges[i].start > lowest && host->ranges[i].start <= address)
			lowest = host->ranges[i].start;
	if (host && host->entry > lowest && host->entry <= address)
		lowest = host->entry;
	return binary_next_run(binary, lowest);
}

/* A loop of the function's may begin with a few instructions that are said to be the caller's. */
static uint64_t arrivals_from_outside(const struct binary *binary,
				      const struct auxflow_source_function *function,
				      uint64_t address)
{
	uint64_t ran = binary_counts(binary, address).ran;
	uint64_t inner = inner_jumps(binary, address, function, 0);
	const struct auxflow_counted_instruction *before;

	for (bool is_next = true; (before = binary_predecessor(binary, address)); is_next = false) {
		if (holds(function, before->address)) {
			inner += is_next ? times_passed(before) : 0;
			break;
		}
		if (before->taken)
			break;
		address = skip_back(binary, function, before->address);
		inner += inner_jumps(binary, address, function, address);
	}
	return less_inner(ran, inner);
}

/* Goes backwards through the instructions that ran in a function, but not through an inlined one.
 */
struct search {
	const struct binary *binary;
	const struct auxflow_source_function *function;
	struct auxflow_table seen;
	uint64_t *pending;
	size_t count, capacity;
};

/* These three return 1 if the search is over, 0 if not, or -1 if out of memory. */
static int reach(struct search *search, uint64_t address)
{
	const struct auxflow_source_function *function = search->function;

	if (holds(function, address) || !holds(function->host, address) ||
	    auxflow_table_get(&search->seen, address))
		return 0;
	/* Where the caller decides which way to go, the inlined function is not at work. */
	if (binary_counts(search->binary, address).flags & AUXFLOW_FLAG_CONDITIONAL)
		return 1;
	if (auxflow_table_put(&search->seen, address, search) ||
	    auxflow_grow(&search->pending, &search->capacity, search->count + 1, sizeof(address)))
		return -1;
	search->pending[search->count++] = skip_back(search->binary, function, address);
	return 0;
}

static int reach_predecessors(struct search *search, uint64_t address)
{
	const struct auxflow_counted_instruction *before =
		binary_predecessor(search->binary, address);
	struct jumps jumps = binary_jumps_to(search->binary, address);
	int result = address == search->function->host->entry;

	for (const struct jump *jump = jumps.first; !result && jump < jumps.end; jump++)
		result = reach(search, jump->from);
	return result || !before ? result : reach(search, before->address);
}

static int caller_leads_to(struct search *search, uint64_t address)
{
	int result = reach_predecessors(search, address);

	while (!result && search->count)
		result = reach_predecessors(search, search->pending[--search->count]);
	search->count = 0;
	/* What a failed search has seen leads nowhere in the next one either. */
	if (result)
		auxflow_table_free(&search->seen, NULL);
	return result;
}

/*
 * clang does not say where an inlined function starts, and mixes its instructions with those of its
 * caller. It is entered at the first of them that the caller's start or its branches lead to.
 */
static int count_by_flow(const struct binary *binary,
			 const struct auxflow_source_function *function, uint64_t *count)
{
	struct search search = { binary, .function = function };
	int result = 0;

	for (size_t i = 0; i < function->range_count; i++) {
		struct auxflow_source_range range = function->ranges[i];

		for (uint64_t at = binary_next_run(binary, range.start);
		     result >= 0 && at < range.end; at = binary_next_run(binary, at + 1))
			if (holds(function->host, at) &&
			    (result = caller_leads_to(&search, at)) > 0)
				*count += arrivals_from_outside(binary, function, at);
	}
	auxflow_table_free(&search.seen, NULL);
	free(search.pending);
	return result < 0 ? -1 : 0;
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
