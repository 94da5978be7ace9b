/*
 * What the auxflow program needs of a session's images and machines. They change as records pass,
 * so these functions are for the session's thread. What they return lasts as long as the session.
 */
#ifndef PRIVATE_MACHINES_H
#define PRIVATE_MACHINES_H

#include <auxflow/machine.h>
#include <private/export.h>

/* Reports a failure in a call that cannot say so, such as loading symbols on first use. */
AUXFLOW_PRIVATE int auxflow_images_check(struct auxflow_images *images,
					 struct auxflow_error *error);
/*
 * Returns the image after @image, or the first if that is NULL. A kernel and its modules appear
 * once an address has been looked up in their space.
 */
AUXFLOW_PRIVATE struct auxflow_image *auxflow_images_next(struct auxflow_images *images,
							  struct auxflow_image *image);

/* Returns the machine of a record or sample, or NULL. @pid counts only in a guest's mode. */
AUXFLOW_PRIVATE struct auxflow_machine *auxflow_machines_select(struct auxflow_machines *machines,
								uint8_t cpumode, int32_t pid);
AUXFLOW_PRIVATE int32_t auxflow_machine_pid(const struct auxflow_machine *machine);
/* This is cheap, since the kernel's files are read only when an address is looked up. */
AUXFLOW_PRIVATE const struct auxflow_space *auxflow_machine_kernel(struct auxflow_machine *machine);
/* Returns the lowest kernel address, given a kernel's space or NULL. Any thread may call it. */
AUXFLOW_PRIVATE uint64_t auxflow_space_kernel_start(const struct auxflow_space *space);
/* The map of auxflow_locate_target(), without the search for a symbol. */
AUXFLOW_PRIVATE const struct auxflow_map *auxflow_target_map(const struct auxflow_context *context,
							     uint8_t cpumode, uint64_t address);

/* Creates the thread if it is new, or returns NULL if out of memory. @pid may be -1. */
AUXFLOW_PRIVATE const struct auxflow_task *auxflow_machine_task(struct auxflow_machine *machine,
								int32_t pid, int32_t tid);
/*
 * Returns all threads in no order, and then NULL. *@cursor starts as 0, and no record may be
 * applied between the calls.
 */
AUXFLOW_PRIVATE const struct auxflow_task *
auxflow_machine_next_task(struct auxflow_machine *machine, size_t *cursor);

#endif
