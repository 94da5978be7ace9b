/* An address space as it was at one moment. It never changes, and any thread may look into it. */
#ifndef MACHINE_SPACE_H
#define MACHINE_SPACE_H

#include "machine/kernel.h"

/* A change to the bytes of a kernel's code. A machine numbers its pokes from 1. */
struct text_poke {
	const struct text_poke *earlier;
	uint64_t number;
	uint64_t start, end;
};

struct auxflow_space {
	uint64_t id;
	/*
	 * Successive snapshots of one process form a lineage until a map is replaced. So a space
	 * has all the code of those in its lineage with a lower age, in the same places.
	 */
	uint64_t lineage, age;
	struct ranges maps; /* in a kernel, only those of generated code */

	/* The rest is for kernels. */
	struct kernel *kernel;
	struct ranges pokes;
	const struct text_poke *last_poke;
	bool shares_addresses; /* an address alone tells kernel from user space */
};

/* What names some code, and where its bytes come from. It has no padding, and can be hashed. */
struct space_source {
	const struct auxflow_image *image, *code_image;
	uint64_t offset, code_offset;
	int64_t machine_pid; /* of a kernel, whose pokes apply */
};

/* Addresses that all have one source. Its offsets are those of @start. */
struct space_extent {
	uint64_t start, end;
	struct space_source source;
};

/* Returns false if nothing is mapped at @address. */
bool space_find_extent(const struct auxflow_space *space, uint64_t address,
		       struct space_extent *extent);

#endif
