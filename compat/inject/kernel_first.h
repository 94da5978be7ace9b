/*
 * Makes the perf that reads the samples load the kernel's symbols where its decoder would have.
 * Until it has, it takes an address in a module for one in the module's own file, which it may
 * lack.
 */
#ifndef COMPAT_INJECT_KERNEL_FIRST_H
#define COMPAT_INJECT_KERNEL_FIRST_H

#include <auxflow/record.h>
#include <auxflow/util.h>

/* Start with zeroes. */
struct kernel_first {
	uint64_t kernel_start;
	bool is_done;
};

/*
 * Call it before each record is applied. It appends one record in all, which has no ids, and so
 * suits only a reader that expects none.
 */
void kernel_first_see(struct kernel_first *state, const struct auxflow_recording *recording,
		      const struct auxflow_record *record, struct auxflow_text *out);

#endif
