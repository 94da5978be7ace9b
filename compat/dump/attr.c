/* An event's attribute, as a list of ", name = value". */
#include "parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AT(member)                                                                                 \
	offsetof(struct perf_event_attr, member), sizeof(((struct perf_event_attr *)0)->member)

enum {
	FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
	PRECISE_IP_BIT = 15,
	OLDER_FLAG_COUNT = 38,
	AUX_ACTION_OFFSET = offsetof(struct perf_event_attr, aux_sample_size) + sizeof(uint32_t),
};

struct bit_name {
	uint8_t bit;
	const char *name;
};

/* In perf's order, which leaves out TRANSACTION. */
static const struct bit_name sample_bits[] = {
	{ 0, "IP" },
	{ 1, "TID" },
	{ 2, "TIME" },
	{ 3, "ADDR" },
	{ 4, "READ" },
	{ 5, "CALLCHAIN" },
	{ 6, "ID" },
	{ 7, "CPU" },
	{ 8, "PERIOD" },
	{ 9, "STREAM_ID" },
	{ 10, "RAW" },
	{ 11, "BRANCH_STACK" },
	{ 12, "REGS_USER" },
	{ 13, "STACK_USER" },
	{ 16, "IDENTIFIER" },
	{ 18, "REGS_INTR" },
	{ 15, "DATA_SRC" },
	{ 14, "WEIGHT" },
	{ 19, "PHYS_ADDR" },
	{ 20, "AUX" },
	{ 21, "CGROUP" },
	{ 22, "DATA_PAGE_SIZE" },
	{ 23, "CODE_PAGE_SIZE" },
	{ 24, "WEIGHT_STRUCT" },
	{ 0, NULL },
};

static const struct bit_name read_bits[] = {
	{ 0, "TOTAL_TIME_ENABLED" },
	{ 1, "TOTAL_TIME_RUNNING" },
	{ 2, "ID" },
	{ 3, "GROUP" },
	{ 4, "LOST" },
	{ 0, NULL },
};

static const struct bit_name branch_bits[] = {
	{ 0, "USER" },	     { 1, "KERNEL" },	  { 2, "HV" },	       { 3, "ANY" },
	{ 4, "ANY_CALL" },   { 5, "ANY_RETURN" }, { 6, "IND_CALL" },   { 7, "ABORT_TX" },
	{ 8, "IN_TX" },	     { 9, "NO_TX" },	  { 10, "COND" },      { 11, "CALL_STACK" },
	{ 12, "IND_JUMP" },  { 13, "CALL" },	  { 14, "NO_FLAGS" },  { 15, "NO_CYCLES" },
	{ 16, "TYPE_SAVE" }, { 17, "HW_INDEX" },  { 18, "PRIV_SAVE" }, { 19, "COUNTERS" },
	{ 0, NULL },
};

/* By bit; precise_ip has two. */
static const char *const flag_names[] = {
	"disabled",
	"inherit",
	"pinned",
	"exclusive",
	"exclude_user",
	"exclude_kernel",
	"exclude_hv",
	"exclude_idle",
	"mmap",
	"comm",
	"freq",
	"inherit_stat",
	"enable_on_exec",
	"task",
	"watermark",
	"precise_ip",
	NULL,
	"mmap_data",
	"sample_id_all",
	"exclude_host",
	"exclude_guest",
	"exclude_callchain_kernel",
	"exclude_callchain_user",
	"mmap2",
	"comm_exec",
	"use_clockid",
	"context_switch",
	"write_backward",
	"namespaces",
	"ksymbol",
	"bpf_event",
	"aux_output",
	"cgroup",
	"text_poke",
	"build_id",
	"inherit_thread",
	"remove_on_exec",
	"sigtrap",
	"defer_callchain",
	"defer_output",
};

static const char *const aux_action_names[] = { "aux_start_paused", "aux_pause", "aux_resume" };

struct member {
	const char *name;
	uint8_t offset, size;
	bool is_hex;
	const struct bit_name *bits;
};

static const struct member members_before_flags[] = {
	{ "{ sample_period, sample_freq }", AT(sample_period), false, NULL },
	{ "sample_type", AT(sample_type), false, sample_bits },
	{ "read_format", AT(read_format), false, read_bits },
};

static const struct member members_after_flags[] = {
	{ "{ wakeup_events, wakeup_watermark }", AT(wakeup_events), false, NULL },
	{ "bp_type", AT(bp_type), false, NULL },
	{ "{ bp_addr, config1 }", AT(config1), true, NULL },
	{ "{ bp_len, config2 }", AT(config2), true, NULL },
	{ "branch_sample_type", AT(branch_sample_type), false, branch_bits },
	{ "sample_regs_user", AT(sample_regs_user), true, NULL },
	{ "sample_stack_user", AT(sample_stack_user), false, NULL },
	{ "clockid", AT(clockid), false, NULL },
	{ "sample_regs_intr", AT(sample_regs_intr), true, NULL },
	{ "aux_watermark", AT(aux_watermark), false, NULL },
	{ "sample_max_stack", AT(sample_max_stack), false, NULL },
	{ "aux_sample_size", AT(aux_sample_size), false, NULL },
	{ "sig_data", AT(sig_data), false, NULL },
};

static const char *const type_names[] = { "HARDWARE", "SOFTWARE", "TRACEPOINT",
					  "HW_CACHE", "RAW",	  "BREAKPOINT" };

static const char *const hardware_names[] = {
	"CPU_CYCLES",
	"INSTRUCTIONS",
	"CACHE_REFERENCES",
	"CACHE_MISSES",
	"BRANCH_INSTRUCTIONS",
	"BRANCH_MISSES",
	"BUS_CYCLES",
	"STALLED_CYCLES_FRONTEND",
	"STALLED_CYCLES_BACKEND",
	"REF_CPU_CYCLES",
};

static const char *const software_names[] = {
	"CPU_CLOCK",	    "TASK_CLOCK",      "PAGE_FAULTS",	  "CONTEXT_SWITCHES",
	"CPU_MIGRATIONS",   "PAGE_FAULTS_MIN", "PAGE_FAULTS_MAJ", "ALIGNMENT_FAULTS",
	"EMULATION_FAULTS", "DUMMY",	       "BPF_OUTPUT",	  "CGROUP_SWITCHES",
};

static uint64_t number_at(const struct perf_event_attr *attr, size_t offset, size_t size)
{
	struct bytes bytes = { .at = (const uint8_t *)attr + offset, .left = size };

	return bytes_number(&bytes, size);
}

static void print_bits(struct auxflow_text *out, const struct bit_name *bits, uint64_t value)
{
	for (const char *separator = ""; bits->name; bits++) {
		if (value >> bits->bit & 1) {
			auxflow_text_printf(out, "%s%s", separator, bits->name);
			separator = "|";
		}
	}
}

static void print_members(struct auxflow_text *out, const struct perf_event_attr *attr,
			  const struct member *members, size_t count)
{
	for (const struct member *member = members; member < members + count; member++) {
		uint64_t value = number_at(attr, member->offset, member->size);

		if (!value)
			continue;
		auxflow_text_printf(out, ", %s = ", member->name);
		if (member->bits)
			print_bits(out, member->bits, value);
		else
			auxflow_text_printf(out, member->is_hex ? "%#" PRIx64 : "%" PRIu64, value);
	}
}

static void print_flags(struct auxflow_text *out, uint64_t flags, const char *const *names,
			size_t count)
{
	for (unsigned bit = 0; bit < count; bit++) {
		unsigned value = flags >> bit & (bit == PRECISE_IP_BIT ? 3 : 1);

		if (value && names[bit])
			auxflow_text_printf(out, ", %s = %u", names[bit], value);
	}
}

static bool file_holds(int folder, const char *name, uint64_t number)
{
	int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
	char line[32] = "";
	bool holds = file >= 0 && read(file, line, sizeof(line) - 1) > 0 &&
		     strtoull(line, NULL, 10) == number;

	if (file >= 0)
		close(file);
	return holds;
}

struct local_search {
	const char *file;
	uint64_t number;
	char names[2][NAME_MAX + 1]; /* of the folder that has the file, and of the one above */
	bool is_out_of_memory;
};

/* glob() would be shorter, but glibc's frees a block twice when memory runs out. */
static bool search_below(struct local_search *search, int parent, const char *name, int levels)
{
	int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (descriptor < 0)
		return false;

	DIR *folder = levels ? fdopendir(descriptor) : NULL;
	bool is_found = !levels && file_holds(descriptor, search->file, search->number);

	search->is_out_of_memory |= levels && !folder && errno == ENOMEM;
	for (struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
		snprintf(search->names[levels - 1], NAME_MAX + 1, "%s", entry->d_name);
		is_found = entry->d_name[0] != '.' &&
			   search_below(search, descriptor, entry->d_name, levels - 1);
	}
	if (folder)
		closedir(folder);
	else
		close(descriptor);
	return is_found;
}

/*
 * perf names PMUs and tracepoints after the machine that it runs on, not the one that recorded.
 * Finds the one or two @levels of folders below @root that lead to the file with the number.
 */
static bool find_local_name(struct auxflow_text *out, struct local_search *search, const char *root,
			    int levels)
{
	bool is_found = search_below(search, AT_FDCWD, root, levels);

	out->failed |= search->is_out_of_memory;
	return is_found;
}

/* Returns NULL, or a name that lasts as long as @search. */
static const char *local_pmu(struct auxflow_text *out, uint32_t type, struct local_search *search)
{
	*search = (struct local_search){ .file = "type", .number = type };
	if (find_local_name(out, search, "/sys/bus/event_source/devices", 1))
		return search->names[0];
	/* On a machine without counters perf makes up their PMU. */
	return type == PERF_TYPE_RAW ? "cpu" : NULL;
}

static void explain_type(struct auxflow_text *out, const struct dialect *dialect, uint32_t type)
{
	struct local_search search;
	bool is_fixed = type < AUXFLOW_COUNT(type_names) && type != PERF_TYPE_RAW;
	const char *pmu =
		is_fixed && dialect->names_fixed_types ? NULL : local_pmu(out, type, &search);

	if (pmu)
		auxflow_text_printf(out, " (%s)", pmu);
	else if (is_fixed)
		auxflow_text_printf(out, " (PERF_TYPE_%s)", type_names[type]);
}

static void describe_cache(char *name, size_t size, uint64_t config)
{
	static const char *const caches[] = { "L1D", "L1I", "LL", "DTLB", "ITLB", "BPU", "NODE" };
	static const char *const operations[] = { "READ", "WRITE", "PREFETCH" };
	uint8_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16 & 0xff;

	if (cache < AUXFLOW_COUNT(caches) && operation < AUXFLOW_COUNT(operations) &&
	    result < PERF_COUNT_HW_CACHE_RESULT_MAX)
		snprintf(name, size,
			 "PERF_COUNT_HW_CACHE_RESULT_%s | PERF_COUNT_HW_CACHE_OP_%s | "
			 "PERF_COUNT_HW_CACHE_%s",
			 result ? "MISS" : "ACCESS", operations[operation], caches[cache]);
}

/* On a hybrid CPU the upper half of the config is the type of one kind of core's PMU. */
static void explain_counter(struct auxflow_text *out, const struct dialect *dialect, uint32_t type,
			    uint64_t config)
{
	struct local_search search;
	uint32_t core = dialect->names_fixed_types ? (uint32_t)(config >> 32) : 0;
	uint64_t number = core ? (uint32_t)config : config;
	const char *pmu = core ? local_pmu(out, core, &search) : NULL;
	char name[128] = "";

	if (type == PERF_TYPE_HW_CACHE)
		describe_cache(name, sizeof(name), config);
	else if (number < AUXFLOW_COUNT(hardware_names))
		snprintf(name, sizeof(name), "PERF_COUNT_HW_%s", hardware_names[number]);
	if (pmu && *name)
		auxflow_text_printf(out, " (%s/%s/)", pmu, name);
	else if (pmu)
		auxflow_text_printf(out, " (%s/config=%#" PRIx64 "/)", pmu, config);
	else if (*name)
		auxflow_text_printf(out, " (%s)", name);
}

static void explain_tracepoint(struct auxflow_text *out, uint64_t id)
{
	struct local_search search = { .file = "id", .number = id };

	if (find_local_name(out, &search, "/sys/kernel/tracing/events", 2) ||
	    find_local_name(out, &search, "/sys/kernel/debug/tracing/events", 2))
		auxflow_text_printf(out, " (%s:%s)", search.names[1], search.names[0]);
}

static void explain_config(struct auxflow_text *out, const struct dialect *dialect, uint32_t type,
			   uint64_t config)
{
	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
		explain_counter(out, dialect, type, config);
	else if (type == PERF_TYPE_SOFTWARE && config < AUXFLOW_COUNT(software_names))
		auxflow_text_printf(out, " (PERF_COUNT_SW_%s)", software_names[config]);
	else if (type == PERF_TYPE_TRACEPOINT)
		explain_tracepoint(out, config);
}

void dump_attr(struct auxflow_text *out, const struct dialect *dialect,
	       const struct perf_event_attr *attr)
{
	if (attr->type || dialect->explains_attributes)
		auxflow_text_printf(out, ", type = %u", attr->type);
	if (dialect->explains_attributes)
		explain_type(out, dialect, attr->type);
	auxflow_text_printf(out, ", size = %u", attr->size);
	if (attr->config || dialect->explains_attributes)
		auxflow_text_printf(out, ", config = %#" PRIx64, (uint64_t)attr->config);
	if (dialect->explains_attributes)
		explain_config(out, dialect, attr->type, attr->config);
	print_members(out, attr, members_before_flags, AUXFLOW_COUNT(members_before_flags));
	print_flags(out, number_at(attr, FLAGS_OFFSET, sizeof(uint64_t)), flag_names,
		    dialect->newer_attributes ? AUXFLOW_COUNT(flag_names) : OLDER_FLAG_COUNT);
	print_members(out, attr, members_after_flags, AUXFLOW_COUNT(members_after_flags));
	if (dialect->newer_attributes)
		print_flags(out, number_at(attr, AUX_ACTION_OFFSET, sizeof(uint32_t)),
			    aux_action_names, AUXFLOW_COUNT(aux_action_names));
}
