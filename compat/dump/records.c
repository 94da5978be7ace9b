/* The text of the kernel's records, and of trace errors. */
#include "parts.h"
#include "perfdata/record_types.h"

#include <sys/mman.h>

enum {
	INSTRUCTION_TRACE_ERROR = 1,
	NANOSECONDS = 1000000000,
	POKED_BYTES_PER_LINE = 16,
	NAMESPACES_PER_LINE = 4,
};

static void print_range(struct auxflow_text *out, const struct mmap_record *map)
{
	auxflow_text_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map->pid,
			    map->tid, map->start, map->length, map->page_offset);
}

static void print_mmap(struct auxflow_text *out, const struct mmap_record *map)
{
	print_range(out, map);
	auxflow_text_printf(out, "]: %c %s\n",
			    map->header.misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x', map->path);
}

static void print_mmap2(struct auxflow_text *out, const struct mmap2_record *map)
{
	print_range(out, (const void *)map);
	if (map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		auxflow_text_string(out, " <");
		for (size_t i = 0; i < map->build_id_size && i < sizeof(map->build_id); i++)
			auxflow_text_printf(out, "%02x", map->build_id[i]);
		auxflow_text_string(out, ">");
	} else {
		auxflow_text_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor,
				    map->inode, map->generation);
	}
	auxflow_text_printf(out, "]: %c%c%c%c %s\n", map->protection & PROT_READ ? 'r' : '-',
			    map->protection & PROT_WRITE ? 'w' : '-',
			    map->protection & PROT_EXEC ? 'x' : '-',
			    map->flags & MAP_SHARED ? 's' : 'p', map->path);
}

static void print_comm(struct auxflow_text *out, const struct comm_record *comm)
{
	auxflow_text_printf(out, "%s: %s:%d/%d\n",
			    comm->header.misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "",
			    comm->comm, comm->pid, comm->tid);
}

static void print_task(struct auxflow_text *out, const struct task_record *task)
{
	auxflow_text_printf(out, "(%d:%d):(%d:%d)\n", task->pid, task->tid, task->parent_pid,
			    task->parent_tid);
}

static void print_namespaces(struct auxflow_text *out, const struct namespaces_record *spaces)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };

	auxflow_text_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", spaces->pid,
			    spaces->tid, spaces->count);
	for (size_t i = 0; i < spaces->count; i++)
		auxflow_text_printf(out, "%s%zu/%s: %" PRIu64 "/%#" PRIx64 "%s",
				    i && i % NAMESPACES_PER_LINE == 0 ? "\n\t\t " : "", i,
				    i < AUXFLOW_COUNT(names) ? names[i] : "UNKNOWN",
				    spaces->links[i].device, spaces->links[i].inode,
				    i + 1 < spaces->count ? ", " : "]\n");
}

static void print_aux(struct auxflow_text *out, const struct dialect *dialect,
		      const struct words_record *aux)
{
	uint64_t flags = aux->words[2];

	auxflow_text_printf(
		out, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s%s]\n",
		aux->words[0], aux->words[1], flags, flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
		flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
		flags & PERF_AUX_FLAG_PARTIAL ? "P" : "",
		flags & PERF_AUX_FLAG_COLLISION && dialect->marks_collisions ? "C" : "");
}

static void print_switch(struct auxflow_text *out, const struct auxflow_record *record)
{
	const struct thread_record *other = (const void *)record->bytes;
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	auxflow_text_printf(out, " %-11s", !is_out ? "IN" : preempted ? "OUT preempt" : "OUT");
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		auxflow_text_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev",
				    other->pid, other->tid);
	auxflow_text_string(out, "\n");
}

static void print_ksymbol(struct auxflow_text *out, const struct ksymbol_record *symbol)
{
	auxflow_text_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name %s\n",
			    symbol->address, symbol->length, symbol->type, symbol->flags,
			    symbol->name);
}

static void print_poked_bytes(struct auxflow_text *out, const char *age, const uint8_t *bytes,
			      size_t size)
{
	for (size_t at = 0; at < size; at += POKED_BYTES_PER_LINE) {
		auxflow_text_printf(out, "            %s bytes:", age);
		dump_hex(out, bytes + at,
			 size - at < POKED_BYTES_PER_LINE ? size - at : POKED_BYTES_PER_LINE, 0);
		auxflow_text_string(out, "\n");
	}
}

static void print_text_poke(struct auxflow_text *out, const struct text_poke_record *poke,
			    const struct auxflow_context *context)
{
	struct auxflow_location location = { 0 };

	if (context && context->kernel)
		location = auxflow_locate(context,
					  context->in_guest ? PERF_RECORD_MISC_GUEST_KERNEL
							    : PERF_RECORD_MISC_KERNEL,
					  poke->address);
	auxflow_text_printf(out, " %" PRIx64 " ", poke->address);
	if (location.symbol)
		auxflow_text_printf(out, "%s+0x%" PRIx64, auxflow_symbol_name(location.symbol),
				    location.offset - location.symbol->start);
	auxflow_text_printf(out, " old len %u new len %u\n", poke->old_length, poke->new_length);
	print_poked_bytes(out, "Old", poke->bytes, poke->old_length);
	print_poked_bytes(out, "New", poke->bytes + poke->old_length, poke->new_length);
}

static void print_bpf_metadata(struct auxflow_text *out, const struct bpf_metadata_record *metadata)
{
	auxflow_text_printf(out, " prog %.*s\n", (int)sizeof(metadata->program), metadata->program);
	for (size_t i = 0; i < metadata->count; i++) {
		const struct bpf_metadata_entry *entry = &metadata->entries[i];

		auxflow_text_printf(out, "  entry %zu: %20.*s = %.*s\n", i, (int)sizeof(entry->key),
				    entry->key, (int)sizeof(entry->value), entry->value);
	}
}

/* Those that take a single format. */
static bool print_plain_details(struct auxflow_text *out, const struct auxflow_record *record)
{
	const struct words_record *plain = (const void *)record->bytes;
	const struct thread_record *thread = (const void *)record->bytes;
	const struct cgroup_record *cgroup = (const void *)record->bytes;
	const struct bpf_record *bpf = (const void *)record->bytes;

	if (record->type == PERF_RECORD_LOST)
		auxflow_text_printf(out, " lost %" PRIu64 "\n", plain->words[1]);
	else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		auxflow_text_printf(out, " hw_id: %#" PRIx64 "\n", plain->words[0]);
	else if (record->type == PERF_RECORD_ITRACE_START)
		auxflow_text_printf(out, " pid: %u tid: %u\n", (unsigned)thread->pid,
				    (unsigned)thread->tid);
	else if (record->type == PERF_RECORD_CGROUP)
		auxflow_text_printf(out, " cgroup: %" PRIu64 " %s\n", cgroup->id, cgroup->path);
	else if (record->type == PERF_RECORD_BPF_EVENT)
		auxflow_text_printf(out, " type %u, flags %u, id %u\n", bpf->type, bpf->flags,
				    bpf->id);
	else
		return false;
	return true;
}

bool dump_record_details(struct auxflow_text *out, const struct dialect *dialect,
			 const struct auxflow_record *record, const struct auxflow_context *context)
{
	const void *bytes = record->bytes;

	if (record->type == PERF_RECORD_MMAP)
		print_mmap(out, bytes);
	else if (record->type == PERF_RECORD_MMAP2)
		print_mmap2(out, bytes);
	else if (record->type == PERF_RECORD_COMM)
		print_comm(out, bytes);
	else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		print_task(out, bytes);
	else if (record->type == PERF_RECORD_NAMESPACES)
		print_namespaces(out, bytes);
	else if (record->type == PERF_RECORD_AUX)
		print_aux(out, dialect, bytes);
	else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		print_switch(out, record);
	else if (record->type == PERF_RECORD_KSYMBOL)
		print_ksymbol(out, bytes);
	else if (record->type == PERF_RECORD_TEXT_POKE)
		print_text_poke(out, bytes, context);
	else if (record->type == FORMAT_RECORD_BPF_METADATA)
		print_bpf_metadata(out, bytes);
	else
		return print_plain_details(out, record);
	return true;
}

const char *dump_record_name(uint32_t type)
{
	return record_type_name(type) ? record_type_name(type) : "UNKNOWN";
}

void dump_record(struct auxflow_text *out, const struct dialect *dialect,
		 const struct auxflow_record *record, const struct auxflow_context *context)
{
	auxflow_text_printf(out, "PERF_RECORD_%s", dump_record_name(record->type));
	if (!dump_record_details(out, dialect, record, context))
		auxflow_text_string(out, "\n");
}

void dump_trace_error(struct auxflow_text *out, const struct auxflow_trace_error *trace_error)
{
	auxflow_text_printf(out, " %s error type %u time %" PRIu64,
			    trace_error->type == INSTRUCTION_TRACE_ERROR ? "instruction trace"
									 : "unknown AUX",
			    trace_error->type, trace_error->time / NANOSECONDS);
	if (trace_error->time)
		auxflow_text_printf(out, ".%09" PRIu64, trace_error->time % NANOSECONDS);
	if (trace_error->machine_pid)
		auxflow_text_printf(out, " machine_pid %d vcpu %d", trace_error->machine_pid,
				    trace_error->vcpu);
	auxflow_text_printf(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: %.*s\n",
			    trace_error->cpu, trace_error->pid, trace_error->tid, trace_error->ip,
			    trace_error->code, (int)sizeof(trace_error->message),
			    trace_error->message);
}
