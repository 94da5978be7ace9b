/*
 * How often each instruction ran, in one binary whose sources are known. Its addresses are those of
 * auxflow_source_address(), and so the same in every process. Any thread may read a binary.
 */
#ifndef COVERAGE_BINARIES_H
#define COVERAGE_BINARIES_H

#include <auxflow/counts.h>
#include <auxflow/x86.h>

#define LONGEST_INSTRUCTION 16

/* A taken branch within a binary, other than a call or a return. */
struct jump {
	uint64_t to, from, count;
};

struct jumps {
	const struct jump *first, *end;
};

struct binary {
	struct auxflow_counted_image *counted;
	size_t unit_count;  /* of those whose sources are wanted */
	struct jump *jumps; /* sorted by target */
	size_t jump_count;
	/*
	 * For each instruction that ran, the index of the first in its block. No jump leads into
	 * the middle of a block, and no branch leads out of it.
	 */
	size_t *block_starts;
};

bool is_system_library(struct auxflow_image *image);

/* Call it once the counts have been read. Returns 0, or -1 if out of memory. */
int binary_index(struct binary *binary);
void binary_free(struct binary *binary);

/* All zeroes if it has not run. */
struct auxflow_counted_instruction binary_counts(const struct binary *binary, uint64_t address);
/* The first instruction that ran at or above @address, or UINT64_MAX. */
uint64_t binary_next_run(const struct binary *binary, uint64_t address);
struct jumps binary_jumps_to(const struct binary *binary, uint64_t address);
/* The instruction that has run on into the one at @address, or NULL. */
const struct auxflow_counted_instruction *binary_predecessor(const struct binary *binary,
							     uint64_t address);
bool binary_instruction(const struct binary *binary, uint64_t address,
			struct auxflow_x86_instruction *instruction);

/* How often it went on to the next instruction. A call comes back there. */
static inline uint64_t times_passed(const struct auxflow_counted_instruction *counts)
{
	return counts->flags & AUXFLOW_FLAG_CALL ? counts->ran : counts->ran - counts->taken;
}

/* In sorted @items that each begin with an address: the first at or above @address, or @count. */
size_t first_address_from(const void *items, size_t count, size_t size, uint64_t address);

#endif
