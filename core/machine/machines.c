/* The host and its guests. */
#include "machine/machines.h"
#include "machine/journal.h"
#include "machine/machine.h"

#include <errno.h>
#include <private/machines.h>
#include <stdlib.h>
#include <unistd.h>

void *machines_copy(struct auxflow_machines *machines, const void *data, size_t size)
{
	return images_check_alloc(machines->store,
				  auxflow_arena_copy(machines->editor.arena, data, size));
}

const char *machines_string(struct auxflow_machines *machines, const char *string)
{
	return machines_copy(machines, string, strlen(string) + 1);
}

bool machines_put(struct auxflow_machines *machines, struct auxflow_table *table, uint64_t key,
		  void *value)
{
	return images_check_alloc(
		machines->store, value && auxflow_table_put(table, key, value) == 0 ? value : NULL);
}

static struct auxflow_machine *add_machine(struct auxflow_machines *machines, int32_t pid)
{
	struct auxflow_machine empty = {
		.machines = machines,
		.pid = pid,
		.plan = { .machine_pid = pid, .hash = auxflow_hash(1, (uint32_t)pid) },
		.kernel_now.shares_addresses = pid == HOST_PID,
	};
	struct auxflow_machine *machine = machines_copy(machines, &empty, sizeof(empty));

	if (!machines_put(machines, &machines->by_pid, (uint32_t)pid, machine))
		return NULL;
	if (pid > 0 && (!machines->lowest_guest_pid || pid < machines->lowest_guest_pid))
		machines->lowest_guest_pid = pid;
	if (pid == HOST_PID)
		machine_name_thread(machine, 0, 0, "swapper");
	else
		machine_name_guest_thread(machine, pid);
	return machine;
}

struct auxflow_machines *machines_create(struct auxflow_images *images, struct auxflow_error *error)
{
	const struct auxflow_image_options *options = &images->options;
	struct auxflow_arena *arena = images_new_arena(images);
	struct auxflow_machines *machines = arena ? calloc(1, sizeof(*machines)) : NULL;

	if (images_check_alloc(images, machines)) {
		machines->store = images;
		machines->editor = (struct range_editor){ arena, 0, &images->out_of_memory };
		machines->follows_guests = options->guest_mount || options->guest_vmlinux ||
					   options->guest_kallsyms || options->guest_modules ||
					   options->guest_code;
		machines->host = add_machine(machines, HOST_PID);
	}
	if (auxflow_images_check(images, error) == 0)
		return machines;
	machines_destroy(machines);
	return NULL;
}

static void free_machine(void *value)
{
	struct auxflow_machine *machine = value;

	auxflow_table_free(&machine->threads, free);
	auxflow_table_free(&machine->files, NULL);
	auxflow_table_free(&machine->modules, NULL);
	free(machine->current_tids);
}

void machines_destroy(struct auxflow_machines *machines)
{
	if (!machines)
		return;
	auxflow_table_free(&machines->by_pid, free_machine);
	auxflow_table_free(&machines->tasks, NULL);
	free(machines);
}

uint64_t machines_version(const struct auxflow_machines *machines)
{
	return machines->version;
}

bool machines_have_guests(const struct auxflow_machines *machines)
{
	return machines->follows_guests;
}

struct auxflow_machine *auxflow_machines_host(struct auxflow_machines *machines)
{
	return machines->host;
}

struct auxflow_machine *auxflow_machines_find(struct auxflow_machines *machines, int32_t pid)
{
	return pid == HOST_PID ? NULL : auxflow_table_get(&machines->by_pid, (uint32_t)pid);
}

uint64_t machines_new_lineage(struct auxflow_machines *machines)
{
	return ++machines->store->lineage_count;
}

bool machines_mistake_for_default(const struct auxflow_machines *machines, int32_t pid)
{
	return pid > 0 && auxflow_table_get(&machines->by_pid, DEFAULT_GUEST_PID) &&
	       (!machines->lowest_guest_pid || pid < machines->lowest_guest_pid);
}

struct auxflow_machine *machines_require(struct auxflow_machines *machines, int32_t pid)
{
	struct auxflow_machine *machine = auxflow_table_get(&machines->by_pid, (uint32_t)pid);
	const char *mount = machines->store->options.guest_mount;
	struct path root;

	if (machine)
		return machine;
	if (mount && pid != DEFAULT_GUEST_PID &&
	    access(path_format(&root, "%s/%d", mount, pid), R_OK) != 0) {
		images_warn(machines->store, "%s: cannot read this guest's directory: %s",
			    root.text, strerror(errno));
		return NULL;
	}
	return add_machine(machines, pid);
}

static struct auxflow_machine *or_default(struct auxflow_machines *machines, int32_t pid)
{
	struct auxflow_machine *guest = auxflow_machines_find(machines, pid);

	return guest ? guest : machines_require(machines, DEFAULT_GUEST_PID);
}

struct auxflow_machine *machines_guest(struct auxflow_machines *machines, int32_t pid)
{
	struct auxflow_machine *guest = or_default(machines, pid);
	uint64_t version = machines->version;

	if (guest)
		machine_name_thread(guest, 0, 0, "swapper");
	if (guest && version != machines->version)
		journal_note(guest, JOURNAL_IDLE_NAME, 0, 0);
	return guest;
}

const struct auxflow_task *machines_guest_code(struct auxflow_machines *machines, int32_t pid)
{
	struct auxflow_machine *guest = machines_require(machines, pid);

	return guest ? machine_mirror_hypervisor(guest, pid) : NULL;
}

static bool is_followed_guest(const struct auxflow_machines *machines, uint8_t cpumode)
{
	return machines->follows_guests &&
	       (cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER);
}

struct auxflow_machine *auxflow_machines_select(struct auxflow_machines *machines, uint8_t cpumode,
						int32_t pid)
{
	if (!is_followed_guest(machines, cpumode) || pid == HOST_PID)
		return machines->host;
	return machines->store->options.guest_code ? machines_require(machines, pid)
						   : or_default(machines, pid);
}

int auxflow_machines_context(struct auxflow_machines *machines, uint8_t cpumode,
			     struct auxflow_context *context, struct auxflow_error *error)
{
	struct auxflow_machine *machine = auxflow_machines_select(
		machines, cpumode, context->machine_pid ? context->machine_pid : context->pid);

	context->task = NULL;
	if (machine) {
		/* A guest's unknown thread has pid -1, which perf takes for the host's number. */
		context->in_guest = is_followed_guest(machines, cpumode);
		context->task = machine != machines->host && machines->store->options.guest_code
					? machine_mirror_hypervisor(machine, context->pid)
					: auxflow_machine_task(machine, context->pid, context->tid);
		context->kernel = auxflow_machine_kernel(machine);
	}
	return auxflow_images_check(machines->store, error) ? -1 : context->task != NULL;
}

int32_t auxflow_machine_pid(const struct auxflow_machine *machine)
{
	return machine->pid;
}
