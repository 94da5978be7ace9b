#include "binaries.h"

#include "sources.h"
#include <stdlib.h>

bool is_system_library(struct auxflow_image *image)
{
	static const char *const folders[] = { "/lib/", "/lib32/", "/lib64/" };
	const char *name = auxflow_image_name(image);

	if (!strncmp(name, "/usr/", strlen("/usr/")))
		name += strlen("/usr");
	for (size_t i = 0; i < AUXFLOW_COUNT(folders); i++)
		if (!strncmp(name, folders[i], strlen(folders[i])))
			return !auxflow_image_is_kernel(image);
	return false;
}

static int by_target(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return a->to != b->to ? COMPARE(a->to, b->to) : COMPARE(a->from, b->from);
}

static int list_jumps(struct binary *binary)
{
	const struct auxflow_counted_image *counted = binary->counted;

	if (!(binary->jumps = malloc((counted->branch_count + 1) * sizeof(*binary->jumps))))
		return -1;
	for (size_t i = 0; i < counted->branch_count; i++) {
		const struct auxflow_counted_branch *branch = &counted->branches[i];

		if (branch->from && branch->to_image == counted->image &&
		    !(branch->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)))
			binary->jumps[binary->jump_count++] =
				(struct jump){ branch->to, branch->from, branch->count };
	}
	qsort(binary->jumps, binary->jump_count, sizeof(*binary->jumps), by_target);
	return 0;
}

static bool only_runs_on(const struct auxflow_counted_instruction *counts, uint64_t next)
{
	return counts->address + counts->length == next && !counts->flags && !counts->taken;
}

int binary_index(struct binary *binary)
{
	const struct auxflow_counted_instruction *all = binary->counted->instructions;
	size_t count = binary->counted->instruction_count, jump = 0;

	if (list_jumps(binary) || !(binary->block_starts = malloc((count + 1) * sizeof(size_t))))
		return -1;
	for (size_t i = 0; i < count; i++) {
		while (jump < binary->jump_count && binary->jumps[jump].to < all[i].address)
			jump++;

		bool is_target =
			jump < binary->jump_count && binary->jumps[jump].to == all[i].address;

		binary->block_starts[i] =
			i && !is_target && only_runs_on(&all[i - 1], all[i].address)
				? binary->block_starts[i - 1]
				: i;
	}
	return 0;
}

void binary_free(struct binary *binary)
{
	free(binary->jumps);
	free(binary->block_starts);
}

struct auxflow_counted_instruction binary_counts(const struct binary *binary, uint64_t address)
{
	const struct auxflow_counted_image *counted = binary->counted;
	size_t index = auxflow_counted_first_instruction(counted, address);

	return index < counted->instruction_count && counted->instructions[index].address == address
		       ? counted->instructions[index]
		       : (struct auxflow_counted_instruction){ 0 };
}

uint64_t binary_next_run(const struct binary *binary, uint64_t address)
{
	const struct auxflow_counted_image *counted = binary->counted;
	size_t index = auxflow_counted_first_instruction(counted, address);

	return index < counted->instruction_count ? counted->instructions[index].address
						  : UINT64_MAX;
}

struct jumps binary_jumps_to(const struct binary *binary, uint64_t address)
{
	const struct jump *all = binary->jumps;

	return (struct jumps){
		all + first_address_from(all, binary->jump_count, sizeof(*all), address),
		all + first_address_from(all, binary->jump_count, sizeof(*all), address + 1),
	};
}

const struct auxflow_counted_instruction *binary_predecessor(const struct binary *binary,
							     uint64_t address)
{
	const struct auxflow_counted_instruction *all = binary->counted->instructions;

	for (size_t i = auxflow_counted_first_instruction(binary->counted, address);
	     i-- && address - all[i].address < LONGEST_INSTRUCTION;)
		if (all[i].address + all[i].length == address && times_passed(&all[i]))
			return &all[i];
	return NULL;
}

bool binary_instruction(const struct binary *binary, uint64_t address,
			struct auxflow_x86_instruction *instruction)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	int size = auxflow_counted_code(binary->counted, address, bytes, sizeof(bytes));

	return size > 0 &&
	       auxflow_x86_decode(bytes, (size_t)size,
				  auxflow_image_is_64_bit(binary->counted->image), instruction);
}

size_t first_address_from(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
