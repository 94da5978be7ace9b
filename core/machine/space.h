#ifndef MACHINE_SPACE_H
#define MACHINE_SPACE_H

#include "machine/kernel.h"

struct auxflow_space {
	uint64_t id;
	struct ranges maps; /* in a kernel, only those of generated code */

	/* The rest is for kernels. */
	struct kernel *kernel;
	struct ranges pokes;
	bool shares_addresses; /* an address alone tells kernel from user space */
};

#endif
