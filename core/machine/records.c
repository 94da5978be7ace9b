/* Reads the records that change a machine. The layouts are those of the perf ABI. */
#include "machine/journal.h"
#include "machine/machine.h"
#include "machine/machines.h"
#include "util/numbers.h"

#include <linux/mman.h>
#include <private/machines.h>

#ifndef PERF_RECORD_MISC_BUILD_ID_SIZE
#define PERF_RECORD_MISC_BUILD_ID_SIZE (1 << 15)
#endif

enum {
	BODY = sizeof(struct perf_event_header)
};

/* Copies a field. What lies past the end of the record reads as zeroes. */
static void read_field(const struct auxflow_record *record, size_t offset, void *field, size_t size)
{
	memset(field, 0, size);
	if (offset < record->size)
		memcpy(field, record->bytes + offset,
		       size < record->size - offset ? size : record->size - offset);
}

static const char *read_string(const struct auxflow_record *record, size_t offset,
			       struct path *string)
{
	size_t room = offset < record->size ? lesser(record->size - offset, PATH_MAX - 1) : 0;

	if (room)
		memcpy(string->text, record->bytes + offset, room);
	string->text[room] = '\0';
	return string->text;
}

static uint8_t mode_of(const struct auxflow_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static bool is_kernel_mode(const struct auxflow_record *record)
{
	return mode_of(record) == PERF_RECORD_MISC_KERNEL ||
	       mode_of(record) == PERF_RECORD_MISC_GUEST_KERNEL;
}

/* Reads what MMAP2 has between the offset and the path, and returns its size. */
static size_t read_file_details(const struct auxflow_record *record, size_t offset,
				struct map_record *map)
{
	struct {
		union {
			struct {
				uint32_t major, minor;
				uint64_t inode, generation;
			} file;
			uint8_t id[24]; /* its size, padding, and the build id */
		};
		uint32_t protection, flags;
	} details;

	read_field(record, offset, &details, sizeof(details));
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		map->build_id = build_id_from(details.id + 4, details.id[0]);
	} else {
		map->major = details.file.major;
		map->minor = details.file.minor;
		map->inode = details.file.inode;
	}
	map->is_executable = details.protection & PROT_EXEC;
	map->is_huge = details.flags & MAP_HUGETLB;
	return sizeof(details);
}

static void apply_map(struct auxflow_machine *machine, const struct auxflow_record *record)
{
	struct {
		int32_t pid, tid;
		uint64_t start, size, page_offset;
	} body;
	size_t offset = BODY + sizeof(body);
	struct path path;

	read_field(record, BODY, &body, sizeof(body));

	struct map_record map = {
		body.pid,	  body.tid,
		body.start,	  body.size,
		body.page_offset, .is_executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA)
	};

	if (record->type == PERF_RECORD_MMAP2)
		offset += read_file_details(record, offset, &map);
	map.path = read_string(record, offset, &path);
	if (is_kernel_mode(record))
		machine_map_kernel(machine, &map);
	else
		machine_map_user(machine, &map);
}

static void apply_task(struct auxflow_machine *machine, const struct auxflow_record *record)
{
	struct {
		int32_t pid, parent_pid, tid, parent_tid;
	} body;

	read_field(record, BODY, &body, sizeof(body));
	if (record->type == PERF_RECORD_EXIT) {
		machine_exit(machine, body.tid);
		return;
	}
	/* A fork that perf made up for a running process is followed by that process's own maps. */
	machine_fork(machine, (int32_t[]){ body.pid, body.tid },
		     (int32_t[]){ body.parent_pid, body.parent_tid },
		     !(record->misc & PERF_RECORD_MISC_FORK_EXEC));
}

/* An exec is only a new name: as in perf, the old maps stay until others replace them. */
static void apply_name(struct auxflow_machine *machine, const struct auxflow_record *record)
{
	int32_t ids[2];
	struct path comm;

	read_field(record, BODY, ids, sizeof(ids));
	if (record->type == PERF_RECORD_COMM)
		machine_name_thread(machine, ids[0], ids[1],
				    read_string(record, BODY + sizeof(ids), &comm));
	else
		machine_thread(machine, ids[0], ids[1]);
}

static void apply_kernel_symbol(struct auxflow_machine *machine,
				const struct auxflow_record *record)
{
	struct {
		uint64_t address;
		uint32_t size;
		uint16_t type, flags;
	} body;
	struct path name;

	read_field(record, BODY, &body, sizeof(body));
	if (body.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		machine_remove_generated_code(machine, body.address);
		return;
	}
	machine_add_generated_code(
		machine,
		(struct auxflow_map){ .start = body.address, .end = body.address + body.size },
		read_string(record, BODY + sizeof(body), &name),
		body.type == PERF_RECORD_KSYMBOL_TYPE_OOL,
		record->values.time == 0 || record->values.time == UINT64_MAX);
}

static void apply_bpf_event(struct auxflow_machine *machine, const struct auxflow_record *record)
{
	struct {
		uint16_t type, flags;
		uint32_t program;
	} body;

	read_field(record, BODY, &body, sizeof(body));
	if (body.type == PERF_BPF_EVENT_PROG_LOAD)
		machine_load_bpf_program(machine, body.program);
}

static void apply_poke(struct auxflow_machine *machine, const struct auxflow_record *record)
{
	uint64_t address;
	uint16_t sizes[2]; /* of the old bytes and the new, which follow in that order */

	read_field(record, BODY, &address, sizeof(address));
	read_field(record, BODY + sizeof(address), sizes, sizeof(sizes));

	size_t offset = BODY + sizeof(address) + sizeof(sizes) + sizes[0];

	if (mode_of(record) == PERF_RECORD_MISC_KERNEL && sizes[1] &&
	    offset + sizes[1] <= record->size)
		machine_poke(machine, address, record->bytes + offset, sizes[1]);
}

static void apply_build_id(struct auxflow_machines *machines, const struct auxflow_record *record)
{
	struct {
		int32_t pid;
		uint8_t bytes[20], size, padding[3];
	} body;
	struct path buffer;

	read_field(record, BODY, &body, sizeof(body));

	struct auxflow_machine *machine = machines_require(machines, body.pid);
	const char *path = read_string(record, BODY + sizeof(body), &buffer);
	struct auxflow_build_id id = build_id_from(
		body.bytes,
		record->misc & PERF_RECORD_MISC_BUILD_ID_SIZE ? body.size : sizeof(body.bytes));

	if (machine && is_kernel_mode(record))
		machine_identify_kernel_file(machine, path, &id);
	else if (machine && (mode_of(record) == PERF_RECORD_MISC_USER ||
			     mode_of(record) == PERF_RECORD_MISC_GUEST_USER))
		machine_identify_file(machine, path, &id);
}

static void add_virtual_cpu(struct auxflow_machines *machines, int32_t pid, int32_t tid,
			    int32_t vcpu)
{
	struct auxflow_machine *guest = machines_require(machines, pid);
	struct thread *thread = machine_thread(machines->host, pid, tid);

	machines->follows_guests = true;
	machines->version++;
	if (guest) {
		machine_name_thread(guest, 0, 0, "swapper");
		machine_expect_sideband(guest);
	}
	if (thread)
		thread->now.vcpu = vcpu;
}

/* Guests are in a second array after the usual one, which only the record's size reveals. */
static void apply_id_index(struct auxflow_machines *machines, const struct auxflow_record *record)
{
	struct {
		uint64_t id, queue, cpu, tid;
	} entry;
	struct {
		uint64_t pid, vcpu;
	} guest;
	uint64_t count;
	const size_t start = BODY + sizeof(count);

	read_field(record, BODY, &count, sizeof(count));
	if (record->size < start ||
	    count > (record->size - start) / (sizeof(entry) + sizeof(guest)))
		return;
	for (size_t i = 0; i < count; i++) {
		read_field(record, start + i * sizeof(entry), &entry, sizeof(entry));
		read_field(record, start + count * sizeof(entry) + i * sizeof(guest), &guest,
			   sizeof(guest));
		if ((int32_t)guest.pid)
			add_virtual_cpu(machines, (int32_t)guest.pid, (int32_t)entry.tid,
					(int32_t)guest.vcpu);
	}
}

static struct auxflow_machine *owner(struct auxflow_machines *machines,
				     const struct auxflow_record *record)
{
	int32_t pid = record->values.pid;

	if (record->values.machine_pid)
		pid = record->values.machine_pid;
	else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		read_field(record, BODY, &pid, sizeof(pid));
	return auxflow_machines_select(machines, mode_of(record), pid);
}

int machines_apply(struct auxflow_machines *machines, const struct auxflow_record *record,
		   struct auxflow_error *error)
{
	static void (*const handlers[])(struct auxflow_machine *, const struct auxflow_record *) = {
		[PERF_RECORD_MMAP] = apply_map,
		[PERF_RECORD_MMAP2] = apply_map,
		[PERF_RECORD_COMM] = apply_name,
		[PERF_RECORD_NAMESPACES] = apply_name,
		[PERF_RECORD_FORK] = apply_task,
		[PERF_RECORD_EXIT] = apply_task,
		[PERF_RECORD_KSYMBOL] = apply_kernel_symbol,
		[PERF_RECORD_BPF_EVENT] = apply_bpf_event,
		[PERF_RECORD_TEXT_POKE] = apply_poke,
	};

	journal_begin_record(machines);
	if (record->type == AUXFLOW_RECORD_BUILD_ID) {
		apply_build_id(machines, record);
	} else if (record->type == AUXFLOW_RECORD_ID_INDEX) {
		apply_id_index(machines, record);
	} else if (record->type < AUXFLOW_COUNT(handlers) && handlers[record->type]) {
		struct auxflow_machine *machine = owner(machines, record);

		if (machine)
			handlers[record->type](machine, record);
	}
	journal_end_record(machines);
	return auxflow_images_check(machines->store, error);
}
