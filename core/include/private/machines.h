/* The machines as records change them. Only one thread may use them. */
#ifndef PRIVATE_MACHINES_H
#define PRIVATE_MACHINES_H

#include <auxflow/machine.h>
#include <private/export.h>

/* @recording must outlive the store. */
AUXFLOW_PRIVATE struct auxflow_images *
auxflow_images_open(const struct auxflow_image_options *options,
		    const struct auxflow_recording *recording, struct auxflow_error *error);
AUXFLOW_PRIVATE void auxflow_images_close(struct auxflow_images *images);
/* Reports a failure in a call that cannot say so, such as loading symbols on first use. */
AUXFLOW_PRIVATE int auxflow_images_check(struct auxflow_images *images,
					 struct auxflow_error *error);
/*
 * The image after @image, or the first if that is NULL. A kernel and its modules appear once an
 * address has been looked up in their space.
 */
AUXFLOW_PRIVATE struct auxflow_image *auxflow_images_next(struct auxflow_images *images,
							  struct auxflow_image *image);
/* Several sets of machines may share one store. The same records give them the same space ids. */
AUXFLOW_PRIVATE struct auxflow_machines *auxflow_machines_create(struct auxflow_images *images,
								 struct auxflow_error *error);
AUXFLOW_PRIVATE void auxflow_machines_destroy(struct auxflow_machines *machines);
/* Follows one record of any type. Switches are left to decoders, which know when they happen. */
AUXFLOW_PRIVATE int auxflow_machines_apply(struct auxflow_machines *machines,
					   const struct auxflow_record *record,
					   struct auxflow_error *error);
/* A number that changes whenever a task, a space or the set of machines does. */
AUXFLOW_PRIVATE uint64_t auxflow_machines_version(const struct auxflow_machines *machines);
/* Whether guests are followed at all: a guest option was given, or guest sideband was seen. */
AUXFLOW_PRIVATE bool auxflow_machines_have_guests(const struct auxflow_machines *machines);
/* The guest with this pid, or else the default guest. Its thread 0 is its idle thread. */
AUXFLOW_PRIVATE struct auxflow_machine *auxflow_machines_guest(struct auxflow_machines *machines,
							       int32_t pid);
/* The machine of a record or sample, or NULL. @pid, a guest's, counts only in a guest's mode. */
AUXFLOW_PRIVATE struct auxflow_machine *auxflow_machines_select(struct auxflow_machines *machines,
								uint8_t cpumode, int32_t pid);
/* With guest_code: the guest thread that mirrors hypervisor process @pid, or NULL. */
AUXFLOW_PRIVATE const struct auxflow_task *
auxflow_machines_guest_code(struct auxflow_machines *machines, int32_t pid);
AUXFLOW_PRIVATE int32_t auxflow_machine_pid(const struct auxflow_machine *machine);
/* Cheap: the kernel's files are read only when an address is first looked up in it. */
AUXFLOW_PRIVATE const struct auxflow_space *auxflow_machine_kernel(struct auxflow_machine *machine);
/* The run-time address of the first symbol of this name in the kernel proper, or 0. */
AUXFLOW_PRIVATE uint64_t auxflow_machine_kernel_symbol(struct auxflow_machine *machine,
						       const char *name, bool global_only);
/* All threads in no order, and then NULL. *@cursor starts as 0. No record may be applied between.
 */
AUXFLOW_PRIVATE const struct auxflow_task *
auxflow_machine_next_task(struct auxflow_machine *machine, size_t *cursor);
/* Creates the thread if it is new; @pid may be -1. NULL if out of memory. */
AUXFLOW_PRIVATE const struct auxflow_task *auxflow_machine_task(struct auxflow_machine *machine,
								int32_t pid, int32_t tid);
/* -1 if unknown. */
AUXFLOW_PRIVATE int32_t auxflow_machine_current_tid(const struct auxflow_machine *machine,
						    int32_t cpu);
AUXFLOW_PRIVATE int auxflow_machine_set_current(struct auxflow_machine *machine, int32_t cpu,
						int32_t pid, int32_t tid,
						struct auxflow_error *error);
/* The lowest kernel address, given a kernel's space or NULL. */
AUXFLOW_PRIVATE uint64_t auxflow_space_kernel_start(const struct auxflow_space *space);

#endif
