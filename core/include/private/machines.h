/* The machines as records change them. Only one thread may use them. */
#ifndef PRIVATE_MACHINES_H
#define PRIVATE_MACHINES_H

#include <auxflow/machine.h>
#include <private/export.h>

/* Reports a failure in a call that cannot say so, such as loading symbols on first use. */
AUXFLOW_PRIVATE int auxflow_images_check(struct auxflow_images *images,
					 struct auxflow_error *error);
/*
 * The image after @image, or the first if that is NULL. A kernel and its modules appear once an
 * address has been looked up in their space.
 */
AUXFLOW_PRIVATE struct auxflow_image *auxflow_images_next(struct auxflow_images *images,
							  struct auxflow_image *image);
/* The machine of a record or sample, or NULL. @pid, a guest's, counts only in a guest's mode. */
AUXFLOW_PRIVATE struct auxflow_machine *auxflow_machines_select(struct auxflow_machines *machines,
								uint8_t cpumode, int32_t pid);
AUXFLOW_PRIVATE int32_t auxflow_machine_pid(const struct auxflow_machine *machine);
/* Cheap: the kernel's files are read only when an address is first looked up in it. */
AUXFLOW_PRIVATE const struct auxflow_space *auxflow_machine_kernel(struct auxflow_machine *machine);
/* All threads in no order, and then NULL. *@cursor starts as 0. No record may be applied between.
 */
AUXFLOW_PRIVATE const struct auxflow_task *
auxflow_machine_next_task(struct auxflow_machine *machine, size_t *cursor);
/* Creates the thread if it is new; @pid may be -1. NULL if out of memory. */
AUXFLOW_PRIVATE const struct auxflow_task *auxflow_machine_task(struct auxflow_machine *machine,
								int32_t pid, int32_t tid);
/* The lowest kernel address, given a kernel's space or NULL. */
AUXFLOW_PRIVATE uint64_t auxflow_space_kernel_start(const struct auxflow_space *space);

#endif
