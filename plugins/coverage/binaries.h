/* How often each instruction ran, in the binaries whose sources are known. */
#ifndef COVERAGE_BINARIES_H
#define COVERAGE_BINARIES_H

#include <auxflow/plugin.h>
#include <auxflow/x86.h>

struct counts {
	uint64_t ran, taken;
	uint64_t looped_to; /* at a function's entry: by jumps from that function itself */
};

/* Its addresses are those of auxflow_source_address(), and so the same in every process. */
struct binary {
	struct binary *next;
	bool is_left_out;
	const struct auxflow_space *space; /* one of the places where it was loaded */
	const struct auxflow_map *map;
	uint64_t load_bias;
	struct auxflow_table counts;
};

/* Start with zeroes, and set the first two. */
struct binaries {
	bool with_system;
	struct sources *sources; /* which decide whether a binary is worth counting */
	struct binary *first;
	struct auxflow_table by_image;
	struct auxflow_arena arena;
	uint64_t *path; /* the instructions of one stretch */
	size_t path_capacity;
};

/*
 * Says that @count times the code ran from @start, which is 0 if unknown, to @edge. Returns 0, or
 * -1 if out of memory.
 */
int binaries_add(struct binaries *binaries, const struct auxflow_context *context, uint64_t start,
		 const struct auxflow_edge *edge, uint64_t count);
void binaries_free(struct binaries *binaries);

struct counts binary_counts(const struct binary *binary, uint64_t address);
bool binary_instruction(const struct binary *binary, uint64_t address,
			struct auxflow_x86_instruction *instruction);
/* NULL if unknown. */
const struct auxflow_symbol *binary_symbol(const struct binary *binary, uint64_t address);

#endif
