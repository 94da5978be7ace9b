/* --header: the frame, and the features that describe the run. */
#include "parts.h"

#include <time.h>

enum {
	NANOSECONDS = 1000000000,
	COMPRESSION_ZSTD = 1,
};

static void print_cpu_count(struct feature_dump *dump)
{
	uint32_t available = bytes_u32(&dump->content), online = bytes_u32(&dump->content);

	auxflow_text_printf(dump->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online,
			    available);
}

static void print_total_memory(struct feature_dump *dump)
{
	auxflow_text_printf(dump->out, "# total memory : %" PRIu64 " kB\n",
			    bytes_u64(&dump->content));
}

static void print_command_line(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	auxflow_text_string(dump->out, "# cmdline : ");
	for (uint32_t left = bytes_u32(list); left && !list->failed; left--) {
		for (const char *letter = bytes_string(list); *letter; letter++) {
			if (*letter == '\'')
				auxflow_text_string(dump->out, "\\");
			auxflow_text_append(dump->out, letter, 1);
		}
		auxflow_text_string(dump->out, " ");
	}
	auxflow_text_string(dump->out, "\n");
}

static void print_events(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;
	uint32_t count = bytes_u32(list), attr_size = bytes_u32(list);
	struct event_description event;

	while (count-- && catalog_take_description(list, attr_size, &event) && event.attr.size) {
		auxflow_text_printf(dump->out, "# event : name = %s, ", event.name);
		for (const char *before = ", id = {"; event.ids.left; before = ",") {
			auxflow_text_printf(dump->out, "%s %" PRIu64, before,
					    bytes_u64(&event.ids));
			auxflow_text_string(dump->out, event.ids.left ? "" : " }");
		}
		dump_attr(dump->out, dump->dialect, &event.attr);
		auxflow_text_string(dump->out, "\n");
	}
	if (list->failed)
		auxflow_text_string(dump->out, "# event desc: not available or unable to read\n");
}

static void print_groups(struct feature_dump *dump)
{
	const struct auxflow_recording *recording = &dump->catalog->recording;
	struct bytes *list = &dump->content;
	uint64_t end = 0;

	for (uint32_t left = bytes_u32(list); left; left--) {
		const char *name = bytes_string(list);
		uint64_t first = bytes_u32(list), count = bytes_u32(list);

		if (list->failed || first < end || first + count > recording->event_count)
			return;
		end = first + count;
		if (count < 2)
			continue;
		auxflow_text_printf(dump->out, "# group: %s",
				    strcmp(name, "{anon_group}") == 0 ? "" : name);
		for (uint64_t i = first; i < end; i++)
			auxflow_text_printf(dump->out, "%c%s", i == first ? '{' : ',',
					    recording->events[i]->name);
		auxflow_text_string(dump->out, "}\n");
	}
}

static void print_microseconds(struct auxflow_text *out, const char *before, uint64_t time)
{
	auxflow_text_printf(out, "%s%" PRIu64 ".%06" PRIu64, before, time / NANOSECONDS,
			    time % NANOSECONDS / 1000);
}

static void print_sample_times(struct feature_dump *dump)
{
	uint64_t first = bytes_u64(&dump->content), last = bytes_u64(&dump->content);

	print_microseconds(dump->out, "# time of first sample : ", first);
	print_microseconds(dump->out, "\n# time of last sample : ", last);
	auxflow_text_printf(dump->out, "\n# sample duration : %10.3f ms\n",
			    (double)(last - first) / 1e6);
}

static void print_clock_resolution(struct feature_dump *dump)
{
	auxflow_text_printf(dump->out, "# clockid frequency: %" PRIu64 " MHz\n",
			    bytes_u64(&dump->content) * 1000);
}

static const char *clock_name(uint32_t id)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	return id < AUXFLOW_COUNT(names) && names[id] ? names[id] : "(not found)";
}

static void print_clock_data(struct feature_dump *dump)
{
	struct perfdata_clock clock;
	struct tm local = { 0 };
	char date[64] = "";

	if (!catalog_clock(dump->catalog, &clock)) {
		auxflow_text_string(dump->out, "# reference time disabled\n");
		return;
	}

	time_t seconds = (time_t)(clock.wall_time / NANOSECONDS);
	const char *name = clock_name(clock.clock_id);

	if (localtime_r(&seconds, &local))
		strftime(date, sizeof(date), "%F %T", &local);
	auxflow_text_printf(dump->out, "# clockid: %s (%u)\n# reference time: %s.%06" PRIu64, name,
			    clock.clock_id, date, clock.wall_time % NANOSECONDS / 1000);
	print_microseconds(dump->out, " = ", clock.wall_time);
	auxflow_text_printf(dump->out, " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n",
			    clock.clock_time / NANOSECONDS, clock.clock_time % NANOSECONDS, name);
}

static void print_directory_format(struct feature_dump *dump)
{
	auxflow_text_printf(dump->out, "# directory data version : %" PRIu64 "\n",
			    bytes_u64(&dump->content));
}

static void print_compression(struct feature_dump *dump)
{
	bytes_u32(&dump->content);

	uint32_t type = bytes_u32(&dump->content), level = bytes_u32(&dump->content);

	auxflow_text_printf(dump->out, "# compressed : %s, level = %d, ratio = %d\n",
			    type == COMPRESSION_ZSTD ? "Zstd" : "Unknown", (int)level,
			    (int)bytes_u32(&dump->content));
}

static void print_elf_machine(struct feature_dump *dump)
{
	uint32_t machine = bytes_u32(&dump->content);

	auxflow_text_printf(dump->out, "# e_machine : %u\n#   e_flags : %u\n", machine,
			    bytes_u32(&dump->content));
}

static void print_cache_line_size(struct feature_dump *dump)
{
	auxflow_text_printf(dump->out, "# cacheline size: %u\n", bytes_u32(&dump->content));
}

static const struct feature {
	const char *name;
	void (*print)(struct feature_dump *dump);
	const char *label;    /* or it is one string, which follows this */
	const char *sentence; /* or it only says this */
	bool is_long;	      /* printed only with -I */
} features[PERFDATA_KNOWN_FEATURES] = {
	[PERFDATA_TRACING_DATA] = { .name = "TRACING_DATA" },
	[PERFDATA_BUILD_ID] = { .name = "BUILD_ID" },
	[PERFDATA_HOSTNAME] = { "HOSTNAME", .label = "hostname" },
	[PERFDATA_OS_RELEASE] = { "OSRELEASE", .label = "os release" },
	[PERFDATA_VERSION] = { "VERSION", .label = "perf version" },
	[PERFDATA_ARCH] = { "ARCH", .label = "arch" },
	[PERFDATA_CPU_COUNT] = { "NRCPUS", .print = print_cpu_count },
	[PERFDATA_CPU_DESCRIPTION] = { "CPUDESC", .label = "cpudesc" },
	[PERFDATA_CPUID] = { "CPUID", .label = "cpuid" },
	[PERFDATA_TOTAL_MEMORY] = { "TOTAL_MEM", .print = print_total_memory },
	[PERFDATA_COMMAND_LINE] = { "CMDLINE", .print = print_command_line },
	[PERFDATA_EVENT_DESCRIPTIONS] = { "EVENT_DESC", .print = print_events },
	[PERFDATA_CPU_TOPOLOGY] = { "CPU_TOPOLOGY", dump_cpu_topology, .is_long = true },
	[PERFDATA_NUMA_TOPOLOGY] = { "NUMA_TOPOLOGY", dump_numa_topology, .is_long = true },
	[PERFDATA_BRANCH_STACK] = { "BRANCH_STACK",
				    .sentence = "contains samples with branch stack" },
	[PERFDATA_PMU_MAPPINGS] = { "PMU_MAPPINGS", .print = dump_pmu_mappings },
	[PERFDATA_GROUPS] = { "GROUP_DESC", .print = print_groups },
	[PERFDATA_AUXTRACE] = { "AUXTRACE",
				.sentence = "contains AUX area data (e.g. instruction trace)" },
	[PERFDATA_STAT] = { "STAT", .sentence = "contains stat data" },
	[PERFDATA_CACHES] = { "CACHE", dump_caches, .is_long = true },
	[PERFDATA_SAMPLE_TIME] = { "SAMPLE_TIME", .print = print_sample_times },
	[PERFDATA_MEMORY_TOPOLOGY] = { "MEM_TOPOLOGY", dump_memory_topology, .is_long = true },
	[PERFDATA_CLOCK_RESOLUTION] = { "CLOCKID", .print = print_clock_resolution },
	[PERFDATA_DIRECTORY_FORMAT] = { "DIR_FORMAT", .print = print_directory_format },
	[PERFDATA_BPF_PROGRAMS] = { "BPF_PROG_INFO", .print = dump_bpf_programs },
	[PERFDATA_BPF_TYPES] = { "BPF_BTF", .print = dump_bpf_types },
	[PERFDATA_COMPRESSION] = { "COMPRESSED", .print = print_compression },
	[PERFDATA_CPU_CAPABILITIES] = { "CPU_PMU_CAPS", .print = dump_cpu_capabilities },
	[PERFDATA_CLOCK_DATA] = { "CLOCK_DATA", .print = print_clock_data },
	[PERFDATA_HYBRID_TOPOLOGY] = { "HYBRID_TOPOLOGY", dump_hybrid_topology, .is_long = true },
	[PERFDATA_PMU_CAPABILITIES] = { "PMU_CAPS", .print = dump_pmu_capabilities },
	[PERFDATA_CPU_DOMAINS] = { "CPU_DOMAIN_INFO", dump_cpu_domains, .is_long = true },
	[PERFDATA_ELF_MACHINE] = { "E_MACHINE", .print = print_elf_machine },
	[PERFDATA_CACHE_LINE_SIZE] = { "CLN_SIZE", .print = print_cache_line_size },
};

static bool is_known(const struct dialect *dialect, uint64_t number)
{
	return number && number < dialect->feature_count;
}

static void print_feature(struct auxflow_text *out, const struct dialect *dialect,
			  const struct catalog *catalog, unsigned number, bool full)
{
	const struct feature *feature = &features[number];
	struct feature_dump dump = { out, dialect, catalog, catalog_feature(catalog, number) };

	if (feature->is_long && !full)
		auxflow_text_printf(out, "# %s info available, use -I to display\n", feature->name);
	else if (feature->print)
		feature->print(&dump);
	else if (feature->label)
		auxflow_text_printf(out, "# %s : %s\n", feature->label,
				    bytes_string(&dump.content));
	else if (feature->sentence)
		auxflow_text_printf(out, "# %s\n", feature->sentence);
}

static void print_file_features(struct auxflow_text *out, const struct dialect *dialect,
				const struct catalog *catalog, bool full)
{
	for (unsigned number = 1; number < dialect->feature_count; number++)
		if (catalog->features[number].bytes && is_known(dialect, number))
			print_feature(out, dialect, catalog, number, full);
	auxflow_text_string(out, "# missing features: ");
	for (unsigned number = 1; number < dialect->feature_count; number++)
		if (!catalog->features[number].bytes)
			auxflow_text_printf(out, "%s ", features[number].name);
	auxflow_text_string(out, "\n");
}

void dump_header(struct auxflow_text *out, const struct dialect *dialect,
		 const struct auxflow_source *source, bool full)
{
	const struct catalog *catalog = catalog_of(source);
	struct file_section data = catalog->header.data;
	time_t modified = catalog->modified;
	char date[64];

	auxflow_text_printf(out,
			    "# ========\n# captured on    : %s# header version : %d\n"
			    "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64 "\n"
			    "# feat offset    : %" PRIu64 "\n",
			    ctime_r(&modified, date) ? date : "\n", !catalog->has_old_magic,
			    data.offset, data.size, data.offset + data.size);
	if (!catalog->recording.is_pipe)
		print_file_features(out, dialect, catalog, full);
	auxflow_text_string(out, "# ========\n#\n");
}

/* Returns 0 if there is nothing to print, as for the empty record that ends a pipe's features. */
static unsigned printed_feature(const struct dialect *dialect, const struct auxflow_record *record)
{
	uint64_t number = ((const struct feature_record *)record->bytes)->feature;
	bool is_empty = record->size == sizeof(struct feature_record);

	return is_known(dialect, number) && (!is_empty || features[number].sentence)
		       ? (unsigned)number
		       : 0;
}

void dump_header_record(struct auxflow_text *out, const struct dialect *dialect,
			const struct auxflow_source *source, const struct auxflow_record *record,
			bool full)
{
	unsigned number = printed_feature(dialect, record);

	if (number)
		print_feature(out, dialect, catalog_of(source), number, full);
}

void dump_feature_record(struct auxflow_text *out, const struct dialect *dialect,
			 const struct catalog *catalog, const struct auxflow_record *record)
{
	unsigned number = printed_feature(dialect, record);

	if (!number)
		return;
	auxflow_text_string(out, ", ");
	print_feature(out, dialect, catalog, number, true);
}
