/*
 * How a session and its decoder change the host and its guests as records pass. Only one thread may
 * use a set of machines, but the tasks and spaces that it hands out never change.
 */
#ifndef MACHINE_MACHINES_H
#define MACHINE_MACHINES_H

#include <auxflow/machine.h>

/* Several sets of machines may share one store. The same records give them the same space ids. */
struct auxflow_machines *machines_create(struct auxflow_images *images,
					 struct auxflow_error *error);
void machines_destroy(struct auxflow_machines *machines);

/* Follows one record of any type. Switches are left to decoders, which know when they happen. */
int machines_apply(struct auxflow_machines *machines, const struct auxflow_record *record,
		   struct auxflow_error *error);
/* Returns a number that changes whenever a task, a space or the set of machines does. */
uint64_t machines_version(const struct auxflow_machines *machines);

/* Guests are followed if a guest option was given, or once guest sideband has been seen. */
bool machines_have_guests(const struct auxflow_machines *machines);
/* Returns the guest with this pid, or else the default guest. Its thread 0 is its idle thread. */
struct auxflow_machine *machines_guest(struct auxflow_machines *machines, int32_t pid);
/* With guest_code, returns the guest thread that mirrors hypervisor process @pid, or NULL. */
const struct auxflow_task *machines_guest_code(struct auxflow_machines *machines, int32_t pid);

/* Returns the run-time address of the first symbol of this name in the kernel proper, or 0. */
uint64_t machine_kernel_symbol(struct auxflow_machine *machine, const char *name, bool global_only);

/* Returns the thread that runs on @cpu, or -1 if that is not known. */
int32_t machine_current_tid(const struct auxflow_machine *machine, int32_t cpu);
int machine_set_current(struct auxflow_machine *machine, int32_t cpu, int32_t pid, int32_t tid,
			struct auxflow_error *error);

#endif
