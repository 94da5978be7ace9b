#include "counts/page.h"

#include "counts/items.h"

#include <auxflow/x86.h>
#include <stdlib.h>

#define LONGEST_INSTRUCTION 16
#define HAS_RUN 0x80

/* The code from the first start to the last end of a page's ranges. */
struct window {
	uint64_t start;
	size_t size;
	uint8_t *lengths; /* of the instructions that go on to the next, perhaps with HAS_RUN */
	size_t run_count;
};

static bool is_interrupted(const struct sum *sum)
{
	return sum->key.flags & (AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TX_ABORT);
}

/* An address filter can end the trace at a branch that is not taken. */
static bool is_taken(const struct sum *sum)
{
	const struct sum_key *key = &sum->key;

	return !is_interrupted(sum) && !(key->flags & AUXFLOW_FLAG_TRACE_END && key->end &&
					 key->to == key->end + key->length);
}

/* Returns 0 unless there is an instruction at @address that can go on to the next one. */
static unsigned decode_length(const struct code_place *place, uint64_t address)
{
	struct auxflow_x86_instruction instruction;
	uint8_t bytes[LONGEST_INSTRUCTION];
	int size = auxflow_space_read(place->space, place->map, address + load_bias_of(place->map),
				      bytes, sizeof(bytes));

	if (size <= 0 ||
	    !auxflow_x86_decode(bytes, (size_t)size, auxflow_image_is_64_bit(place->map->image),
				&instruction))
		return 0;
	return instruction.branch == AUXFLOW_X86_NO_BRANCH ||
			       instruction.branch == AUXFLOW_X86_CONDITIONAL ||
			       (instruction.branch == AUXFLOW_X86_DIRECT &&
				!instruction.displacement)
		       ? instruction.length
		       : 0;
}

/*
 * Across a gap in the trace the code does not lead from a range's start to its end, and then only
 * its branch is known to have run. @window may be NULL.
 */
static void check_range(struct sum *sum, struct window *window)
{
	uint64_t address = sum->key.start;

	for (unsigned length = 1; length && address < sum->key.end; address += length) {
		uint8_t unkept = 0;
		uint8_t *known = window ? &window->lengths[address - window->start] : &unkept;

		if (!(*known & ~HAS_RUN))
			*known |= (uint8_t)decode_length(&sum->place, address);
		length = *known & ~HAS_RUN;
	}
	if (address != sum->key.end)
		sum->key.start = sum->key.end;
}

static uint64_t next_address(const struct window *window, uint64_t address)
{
	return address + (window->lengths[address - window->start] & ~HAS_RUN);
}

static void mark(struct window *window, uint64_t address)
{
	uint8_t *length = &window->lengths[address - window->start];

	window->run_count += !(*length & HAS_RUN);
	*length |= HAS_RUN;
}

static bool open_window(struct window *window, struct sum *sums, size_t count)
{
	uint64_t page_start = sums->key.end >> PAGE_SHIFT << PAGE_SHIFT;

	window->start = sums->key.end;
	for (struct sum *sum = sums; sum < sums + count; sum++) {
		/* A start from before a gap may lie very far away. */
		if (sum->key.start < page_start)
			check_range(sum, NULL);
		if (sum->key.start < window->start)
			window->start = sum->key.start;
	}
	window->size = sums[count - 1].key.end + 1 - window->start;
	window->lengths = calloc(window->size, 1);
	for (struct sum *sum = sums; window->lengths && sum < sums + count; sum++) {
		check_range(sum, window);
		for (uint64_t at = sum->key.start; at < sum->key.end; at = next_address(window, at))
			mark(window, at);
		if (!is_interrupted(sum))
			mark(window, sum->key.end);
	}
	return window->lengths;
}

static bool list_instructions(struct auxflow_counted_image *found, const struct window *window)
{
	found->instructions = malloc((window->run_count + 1) * sizeof(*found->instructions));
	for (size_t i = 0; found->instructions && i < window->size; i++)
		if (window->lengths[i] & HAS_RUN)
			found->instructions[found->instruction_count++] =
				(struct auxflow_counted_instruction){
					window->start + i, .length = window->lengths[i] & ~HAS_RUN
				};
	return found->instructions;
}

static void add_range(struct auxflow_counted_image *found, const struct window *window,
		      const struct sum *sum)
{
	uint64_t length = !is_interrupted(sum), address = sum->key.start;

	for (uint64_t at = address; at < sum->key.end; at = next_address(window, at))
		length++;
	if (!length)
		return;

	struct auxflow_counted_instruction *instruction =
		&found->instructions[auxflow_counted_first_instruction(found, address)];
	uint64_t cycles = sum->cycles / length, time = sum->time / length;

	for (uint64_t i = 0; i < length; i++, address = next_address(window, address)) {
		/* A jump into the middle of an instruction makes two that overlap. */
		while (instruction->address < address)
			instruction++;
		instruction->ran += sum->count;
		instruction->cycles += cycles + (i < sum->cycles - cycles * length);
		instruction->time += time + (i < sum->time - time * length);
	}
	found->ranges[found->range_count++] =
		(struct auxflow_counted_range){ sum->key.start, sum->key.end, instruction->address,
						sum->count };
	if (is_interrupted(sum))
		return;
	instruction->taken += is_taken(sum) ? sum->count : 0;
	instruction->flags |= sum->key.flags;
	if (!instruction->length)
		instruction->length = (uint8_t)sum->key.length;
}

/* None of these sums is of a branch from another image. */
static int walk_ranges(struct auxflow_counted_image *found, struct sum *sums, size_t count)
{
	struct window window = { 0 };
	bool has_memory = (found->ranges = malloc(count * sizeof(*found->ranges))) &&
			  open_window(&window, sums, count) && list_instructions(found, &window);

	for (size_t i = 0; has_memory && i < count; i++)
		add_range(found, &window, &sums[i]);
	free(window.lengths);
	found->range_count = items_merge(found->ranges, found->range_count, &counted_ranges);
	return has_memory ? 0 : -1;
}

static int list_branches(struct auxflow_counted_image *found, const struct sum *sums, size_t count)
{
	if (!(found->branches = malloc(count * sizeof(*found->branches))))
		return -1;
	for (const struct sum *sum = sums; sum < sums + count; sum++)
		if (is_taken(sum))
			found->branches[found->branch_count++] =
				(struct auxflow_counted_branch){ sum->key.end, sum->key.to,
								 sum->count, sum->key.to_image,
								 sum->key.flags };
	found->branch_count = items_merge(found->branches, found->branch_count, &counted_branches);
	return 0;
}

static int by_key(const void *left, const void *right)
{
	const struct sum_key *a = left, *b = right;

	if (a->end != b->end)
		return COMPARE(a->end, b->end);
	if (a->to != b->to)
		return COMPARE(a->to, b->to);
	if (a->to_image != b->to_image)
		return compare_images(a->to_image, b->to_image);
	if (a->flags != b->flags)
		return COMPARE(a->flags, b->flags);
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->length, b->length);
}

static void add_sums(void *kept, const void *other)
{
	struct sum *sum = kept;
	const struct sum *more = other;

	sum->count += more->count;
	sum->cycles += more->cycles;
	sum->time += more->time;
	keep_earlier_place(&sum->place, &more->place);
}

int page_read(struct page *page)
{
	static const struct item_kind kind = { sizeof(struct sum), by_key, add_sums };
	size_t count = 0, arrivals = 0;

	for (size_t i = 0; i < page->part_count; i++)
		count += page->parts[i]->count;

	struct sum *sums = malloc((count + 1) * sizeof(*sums)), *next = sums;

	if (!sums)
		return -1;
	for (size_t i = 0; i < page->part_count; i++)
		for (const struct sum *sum = page->parts[i]->first; sum; sum = sum->next)
			*next++ = *sum;
	count = items_merge(sums, (size_t)(next - sums), &kind);
	while (arrivals < count && !sums[arrivals].key.end)
		arrivals++;

	bool failed =
		(count && list_branches(&page->found, sums, count)) ||
		(arrivals < count && walk_ranges(&page->found, sums + arrivals, count - arrivals));

	free(sums);
	return failed ? -1 : 0;
}
