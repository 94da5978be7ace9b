/* Finds where the function at an address begins, also in stripped binaries. Any thread may ask. */
#ifndef MACHINE_BOUNDS_H
#define MACHINE_BOUNDS_H

#include <auxflow/machine.h>

#define BOUNDS_UNKNOWN UINT64_MAX

struct function_bounds {
	const struct auxflow_map *map;	     /* NULL if nothing is mapped there */
	const struct auxflow_symbol *symbol; /* NULL if the function has no name */
	uint64_t start;			     /* an offset in the image, or BOUNDS_UNKNOWN */
	uint64_t offset;		     /* of the address that was asked for */
};

struct function_bounds bounds_at(const struct auxflow_space *space, uint64_t address);

/* Whether a jump leaves its function or, if @inlines, lies in one that has inlined code. */
bool bounds_jump_matters(const struct auxflow_space *space, uint64_t from, uint64_t to,
			 bool inlines);

/* Whether the kernel starts a program at this place. */
bool bounds_is_program_entry(const struct function_bounds *bounds);

/* Whether code without a name is a part of some other function, such as its cold part. */
bool bounds_is_part(const struct function_bounds *bounds);

/* Where an exception goes on in the function that made this call, or 0. */
uint64_t bounds_landing_pad(const struct auxflow_space *space, uint64_t return_address);

#endif
