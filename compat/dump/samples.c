/* What -D prints for a sample. */
#include "names.h"
#include "parts.h"

enum branch_flag {
	BRANCH_MISPREDICTED = 1 << 0,
	BRANCH_PREDICTED = 1 << 1,
	BRANCH_IN_TRANSACTION = 1 << 2,
	BRANCH_ABORT = 1 << 3,
	BRANCH_CYCLES_SHIFT = 4,
	BRANCH_RESERVED_SHIFT = 33,
};

static void print_address(struct auxflow_text *out, size_t index, uint64_t address)
{
	auxflow_text_printf(out, "..... %2zu: %016" PRIx64 "\n", index, address);
}

/* A stack of calls that have not returned: the innermost callee, then each caller. */
static void print_call_stack(struct auxflow_text *out, size_t index,
			     const struct auxflow_values *values)
{
	if (values->branch_count)
		print_address(out, index, values->branches[0].to);
	for (size_t i = 0; i < values->branch_count; i++)
		print_address(out, index + i + 1, values->branches[i].from);
}

static void print_hardware_callchain(struct auxflow_text *out, const struct auxflow_values *values)
{
	size_t user = 0;

	while (user < values->callchain_length && values->callchain[user] != PERF_CONTEXT_USER)
		user++;
	if (user == values->callchain_length || !values->branch_count)
		return;
	auxflow_text_printf(out, "... LBR call chain: nr:%zu\n", user + values->branch_count + 2);
	for (size_t i = 0; i <= user; i++)
		print_address(out, i, values->callchain[i]);
	print_call_stack(out, user + 1, values);
}

static void print_branch(struct auxflow_text *out, const struct dialect *dialect, size_t index,
			 const struct auxflow_branch *branch)
{
	uint64_t flags = branch->flags;

	auxflow_text_printf(
		out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c %x %s", index,
		branch->from, branch->to, (uint16_t)(flags >> BRANCH_CYCLES_SHIFT),
		flags & BRANCH_MISPREDICTED ? 'M' : ' ', flags & BRANCH_PREDICTED ? 'P' : ' ',
		flags & BRANCH_ABORT ? 'A' : ' ', flags & BRANCH_IN_TRANSACTION ? 'T' : ' ',
		(unsigned)(flags >> (BRANCH_RESERVED_SHIFT + dialect->untaken_branches)),
		branch_type_name(flags));
	if (dialect->branch_speculation)
		auxflow_text_printf(out, " %s", branch_speculation_name(flags));
	auxflow_text_string(out, "\n");
}

static void print_branch_counters(struct auxflow_text *out, const struct catalog *catalog,
				  const struct auxflow_values *values)
{
	auxflow_text_printf(
		out, "... branch stack counters: nr:%zu (counter width: %d max counter nr:%d)\n",
		values->branch_count, dump_cpu_capability(catalog, "branch_counter_width", 0),
		dump_cpu_capability(catalog, "branch_counter_nr", 0));
	for (size_t i = 0; i < values->branch_count; i++)
		print_address(out, i, values->branch_counters[i]);
}

static const char *marker_name(uint64_t word)
{
	switch (word) {
	case PERF_CONTEXT_HV:
		return "HV";
	case PERF_CONTEXT_KERNEL:
		return "KERNEL";
	case PERF_CONTEXT_USER:
		return "USER";
	case FORMAT_CONTEXT_USER_DEFERRED:
		return "USER_DEFERRED";
	case PERF_CONTEXT_GUEST:
		return "GUEST";
	case PERF_CONTEXT_GUEST_KERNEL:
		return "GUEST_KERNEL";
	case PERF_CONTEXT_GUEST_USER:
		return "GUEST_USER";
	default:
		return NULL;
	}
}

static void print_callchain(struct auxflow_text *out, const struct dialect *dialect,
			    const struct auxflow_values *values)
{
	auxflow_text_printf(out, "... FP chain: nr:%zu\n", values->callchain_length);
	for (size_t i = 0; i < values->callchain_length; i++) {
		uint64_t word = values->callchain[i];
		const char *name = dialect->names_chain_markers ? marker_name(word) : NULL;

		if (name)
			auxflow_text_printf(out, "..... %2zu: %016" PRIx64 " (PERF_CONTEXT_%s)\n",
					    i, word, name);
		else
			print_address(out, i, word);
	}
	if (ends_in_cookie(values))
		auxflow_text_string(out, "...... (deferred)\n");
}

static void print_stacks(struct auxflow_text *out, const struct dialect *dialect,
			 const struct perf_event_attr *attr, const struct auxflow_values *values)
{
	bool holds_calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;

	if (values->callchain) {
		if (holds_calls)
			print_hardware_callchain(out, values);
		print_callchain(out, dialect, values);
	}
	if (values->branches && holds_calls) {
		auxflow_text_printf(out, "... branch callstack: nr:%zu\n",
				    values->branch_count + 1);
		print_call_stack(out, 0, values);
	} else if (values->branches) {
		auxflow_text_printf(out, "... branch stack: nr:%zu\n", values->branch_count);
		for (size_t i = 0; i < values->branch_count; i++)
			print_branch(out, dialect, i, &values->branches[i]);
	}
}

static void print_registers(struct auxflow_text *out, const char *kind, const char *arch,
			    const struct auxflow_registers *registers)
{
	const uint64_t *value = registers->values;

	if (!value)
		return;
	auxflow_text_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, registers->mask,
			    registers->abi == PERF_SAMPLE_REGS_ABI_32	? "32-bit"
			    : registers->abi == PERF_SAMPLE_REGS_ABI_64 ? "64-bit"
									: "unknown");
	for (uint64_t mask = registers->mask; mask; mask &= mask - 1)
		auxflow_text_printf(out, ".... %-5s 0x%016" PRIx64 "\n",
				    register_name(arch, __builtin_ctzll(mask)), *value++);
}

static void print_page_size(struct auxflow_text *out, const char *kind, uint64_t size)
{
	auxflow_text_printf(out, " .. %s page size: %s", kind, size ? "" : "N/A");
	if (size)
		dump_size(out, size);
	auxflow_text_string(out, "\n");
}

static void print_memory(struct auxflow_text *out, const struct dialect *dialect, uint64_t type,
			 const struct auxflow_values *values)
{
	if (type & PERF_SAMPLE_WEIGHT_STRUCT)
		auxflow_text_printf(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", values->weight,
				    values->instruction_latency,
				    dialect->retire_latency ? values->retire_latency : 0);
	else if (type & PERF_SAMPLE_WEIGHT)
		auxflow_text_printf(out, "... weight: %" PRIu64 "\n", values->weight);
	if (type & PERF_SAMPLE_DATA_SRC)
		auxflow_text_printf(out, " . data_src: 0x%" PRIx64 "\n", values->data_source);
	if (type & PERF_SAMPLE_PHYS_ADDR)
		auxflow_text_printf(out, " .. phys_addr: 0x%" PRIx64 "\n",
				    values->physical_address);
	if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
		print_page_size(out, "data", values->data_page_size);
	if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
		print_page_size(out, "code", values->code_page_size);
	if (type & PERF_SAMPLE_TRANSACTION)
		auxflow_text_printf(out, "... transaction: %" PRIx64 "\n", values->transaction);
}

static void print_counters(struct auxflow_text *out, uint64_t format,
			   const struct auxflow_values *values)
{
	auxflow_text_string(out, "... sample_read:\n");
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		auxflow_text_printf(out, "...... time enabled %016" PRIx64 "\n",
				    values->time_enabled);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		auxflow_text_printf(out, "...... time running %016" PRIx64 "\n",
				    values->time_running);
	if (format & PERF_FORMAT_GROUP)
		auxflow_text_printf(out, ".... group nr %zu\n", values->counter_count);
	for (size_t i = 0; i < values->counter_count; i++) {
		const struct auxflow_counter *counter = &values->counters[i];

		auxflow_text_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64, counter->id,
				    counter->value);
		if (format & PERF_FORMAT_LOST)
			auxflow_text_printf(out, ", lost %" PRIu64, counter->lost);
		auxflow_text_string(out, "\n");
	}
}

void dump_sample(struct auxflow_text *out, const struct dialect *dialect,
		 const struct catalog *catalog, const struct auxflow_record *record)
{
	const struct auxflow_values *values = &record->values;
	const struct perf_event_attr *attr = record->event->attr;

	auxflow_text_printf(
		out, "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n",
		record->misc, values->pid, values->tid, values->ip, values->period, values->addr);
	print_stacks(out, dialect, attr, values);
	if (values->branch_counters)
		print_branch_counters(out, catalog, values);
	print_registers(out, "user", catalog->recording.arch, &values->user_registers);
	print_registers(out, "intr", catalog->recording.arch, &values->interrupt_registers);
	if (values->user_stack)
		auxflow_text_printf(
			out, "... ustack: size %zu, offset 0x%zx\n", values->user_stack_size,
			(size_t)(values->user_stack - record->bytes) - sizeof(uint64_t));
	print_memory(out, dialect, attr->sample_type, values);
	if (values->counters)
		print_counters(out, attr->read_format, values);
}

void dump_deferred_chain(struct auxflow_text *out, const struct dialect *dialect,
			 const struct auxflow_record *record)
{
	auxflow_text_printf(out, "(IP, 0x%x): %d/%d: %#" PRIx64 "\n", record->misc,
			    record->values.pid, record->values.tid,
			    ((const struct deferred_chain_record *)record->bytes)->cookie);
	if (record->event->attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		print_callchain(out, dialect, &record->values);
}

/* Older perf reads each value from the place that it would have if all were there. */
void dump_read(struct auxflow_text *out, const struct dialect *dialect,
	       const struct auxflow_record *record)
{
	static const struct {
		uint64_t bit;
		const char *label;
	} lines[] = {
		{ PERF_FORMAT_TOTAL_TIME_ENABLED, "time enabled" },
		{ PERF_FORMAT_TOTAL_TIME_RUNNING, "time running" },
		{ PERF_FORMAT_ID, "id" },
		{ PERF_FORMAT_LOST, "lost" },
	};
	const struct thread_record *thread = (const void *)record->bytes;
	struct bytes values = { .at = record->bytes + sizeof(*thread),
				.left = record->size - sizeof(*thread) };

	auxflow_text_printf(out, ": %d %d %s %" PRIu64 "\n", thread->pid, thread->tid,
			    record->event->name, bytes_u64(&values));
	for (size_t i = 0; i < AUXFLOW_COUNT(lines); i++) {
		bool is_there = record->event->attr->read_format & lines[i].bit;
		uint64_t value = is_there || !dialect->packed_read_values ? bytes_u64(&values) : 0;

		if (is_there)
			auxflow_text_printf(out, "... %-12s : %" PRIu64 "\n", lines[i].label,
					    value);
	}
	auxflow_text_string(out, ": unhandled!\n");
}
