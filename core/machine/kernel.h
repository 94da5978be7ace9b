/*
 * A kernel's plan is what the recording says of it, and its layout is the maps that result once its
 * files have been read. Any thread may ask for the layout, which is made once and never changes.
 */
#ifndef MACHINE_KERNEL_H
#define MACHINE_KERNEL_H

#include "machine/ranges.h"
#include "symbols/image.h"

/* A module, or with no placeholder a second view of the kernel's entry code. */
struct kernel_part {
	const struct kernel_part *earlier;
	struct auxflow_image *placeholder;
	uint64_t start, end;
	uint64_t original; /* the address that a second view shows */
};

struct kernel_plan {
	uint64_t hash;
	int32_t machine_pid;
	struct auxflow_image *placeholder; /* NULL until the kernel's own map is recorded */
	uint64_t start, end;
	const char *reference; /* a symbol, or NULL, and where it was at run time */
	uint64_t reference_address;
	const char *kallsyms; /* saved with a guest's sideband, or NULL */
	const struct kernel_part *last_part;
	bool is_sampled, is_traced; /* by any event, and by one that is likely to be a trace */
};

struct kernel_layout {
	struct ranges maps;
	struct range text;	 /* the kernel proper; it has no image if there is none */
	struct ranges live_code; /* a kcore that stands in for the code of a vmlinux */
};

struct kernel {
	struct auxflow_images *store;
	struct kernel_plan plan;
	atomic_bool is_loaded;
	struct kernel_layout layout;
};

/* The store's one kernel with this plan. NULL if out of memory. */
struct kernel *kernel_intern(struct auxflow_images *store, const struct kernel_plan *plan);
void kernel_load(struct kernel *kernel);

/* The run-time address of the first symbol of this name in the kernel proper, or 0. */
uint64_t kernel_symbol_address(const struct kernel_layout *layout, const char *name,
			       bool global_only);

static inline const struct kernel_layout *kernel_layout(struct kernel *kernel)
{
	if (!atomic_load_explicit(&kernel->is_loaded, memory_order_acquire))
		kernel_load(kernel);
	return &kernel->layout;
}

#endif
