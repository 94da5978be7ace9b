/*
 * Counts how often each instruction ran, in the binaries whose sources are known. A binary has one
 * set of counts for all processes. Add all paths, then sort, and only then read.
 */
#ifndef COVERAGE_BINARIES_H
#define COVERAGE_BINARIES_H

#include <auxflow/plugin.h>
#include <auxflow/x86.h>

#define LONGEST_INSTRUCTION 16

/* A taken branch within a binary, other than a call or a return. */
struct jump {
	uint64_t from, to, count;
	struct jump *next_out, *next_in; /* with the same source, and with the same target */
};

struct counts {
	uint64_t ran, taken;
	struct jump *jumps_out, *jumps_in;
	uint8_t length;
	bool is_conditional; /* and taken at least once */
	bool is_call;	     /* of a function or of the system */
};

/* Its addresses are those of auxflow_source_address(), and so the same in every process. */
struct binary {
	struct binary *next;
	bool is_left_out;
	const struct auxflow_space *space; /* one of the places where it was loaded */
	const struct auxflow_map *map;
	uint64_t load_bias;
	struct auxflow_table counts, jumps; /* by address, and by a hash of both ends */
	uint64_t *addresses;		    /* of the instructions that ran */
	size_t address_count, address_capacity;
};

/* Start with zeroes, and set the first two. */
struct binaries {
	bool with_system;
	struct sources *sources; /* which decide whether a binary is worth counting */
	struct binary *first;
	bool has_left_out_system;
	struct auxflow_table by_image;
	struct auxflow_arena arena;
	uint64_t *path; /* the instructions of one path */
	size_t path_capacity;
};

/*
 * Says that @count times the code ran from @start, which is 0 if unknown, to @edge. Returns 0, or
 * -1 if out of memory.
 */
int binaries_add(struct binaries *binaries, const struct auxflow_context *context, uint64_t start,
		 const struct auxflow_edge *edge, uint64_t count);
/* To be called between the last of those and binary_next_run(). */
void binaries_sort(struct binaries *binaries);
void binaries_free(struct binaries *binaries);

struct counts binary_counts(const struct binary *binary, uint64_t address);
/* The first instruction that ran at or above @address, or UINT64_MAX. */
uint64_t binary_next_run(const struct binary *binary, uint64_t address);
bool binary_instruction(const struct binary *binary, uint64_t address,
			struct auxflow_x86_instruction *instruction);
/* NULL if unknown. */
const struct auxflow_symbol *binary_symbol(const struct binary *binary, uint64_t address);

/* In sorted @items that each begin with an address: the first at or above @address, or @count. */
size_t first_address_from(const void *items, size_t count, size_t size, uint64_t address);

#endif
