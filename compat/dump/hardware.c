/* The header features that describe the recording machine's CPUs, memory and PMUs. */
#include "parts.h"

#include <stdlib.h>

enum {
	LONGEST_BLOCK_LIST = 99
};

/* Steps over a count and that many strings, and returns them. */
static struct bytes take_strings(struct bytes *bytes)
{
	struct bytes list = *bytes;

	for (uint32_t left = bytes_u32(bytes); left && !bytes->failed; left--)
		bytes_string(bytes);
	list.failed = bytes->failed;
	return list;
}

static void print_siblings(struct auxflow_text *out, const char *kind, struct bytes list)
{
	for (uint32_t left = bytes_u32(&list); left; left--)
		auxflow_text_printf(out, "# sibling %-7s : %s\n", kind, bytes_string(&list));
}

/* The places of CPUs, and later their dies, were added at the end. */
void dump_cpu_topology(struct feature_dump *dump)
{
	struct bytes counts = catalog_feature(dump->catalog, PERFDATA_CPU_COUNT);
	uint32_t cpu_count = bytes_u32(&counts);
	struct bytes rest = dump->content;
	struct bytes sockets = take_strings(&rest), threads = take_strings(&rest), places = rest;
	bool has_places =
		bytes_take(&rest, (uint64_t)cpu_count * 2 * sizeof(uint32_t)) && places.left;
	struct bytes dies = take_strings(&rest), die_count = dies;
	bool has_dies = bytes_u32(&die_count) != 0;

	print_siblings(dump->out, "sockets", sockets);
	print_siblings(dump->out, "dies", dies);
	print_siblings(dump->out, "threads", threads);
	if (!has_places)
		auxflow_text_string(dump->out,
				    "# Core ID and Socket ID information is not available\n");
	for (uint32_t cpu = 0; has_places && cpu < cpu_count; cpu++) {
		auxflow_text_printf(dump->out, "# CPU %u: Core ID %d, ", cpu,
				    (int)bytes_u32(&places));
		if (has_dies)
			auxflow_text_printf(dump->out, "Die ID %d, ", (int)bytes_u32(&rest));
		auxflow_text_printf(dump->out, "Socket ID %d\n", (int)bytes_u32(&places));
	}
}

void dump_numa_topology(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	for (uint32_t left = bytes_u32(list); left && !list->failed; left--) {
		uint32_t node = bytes_u32(list);
		uint64_t total = bytes_u64(list), unused = bytes_u64(list);
		const char *cpus = bytes_string(list);

		auxflow_text_printf(dump->out,
				    "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64
				    " kB\n# node%u cpu list : %s\n",
				    node, total, unused, node, *cpus ? cpus : "-1");
	}
}

static void print_memory_node(struct auxflow_text *out, struct bytes *list, uint64_t block_size)
{
	struct auxflow_text blocks = { 0 };
	struct number_list numbers = { .out = &blocks };
	uint64_t node = bytes_u64(list);

	bytes_u64(list);

	uint64_t count = number_list_add_bits(&numbers, list, bytes_u64(list), sizeof(uint64_t));

	number_list_end(&numbers);
	auxflow_text_printf(out, "#  %3" PRIu64 " [", node);
	dump_size(out, count * block_size);
	auxflow_text_string(out, "]: ");
	auxflow_text_append(out, blocks.data,
			    blocks.length < LONGEST_BLOCK_LIST ? blocks.length
							       : LONGEST_BLOCK_LIST);
	auxflow_text_string(out, "\n");
	out->failed |= blocks.failed;
	auxflow_text_free(&blocks);
}

void dump_memory_topology(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	list->failed |= bytes_u64(list) != 1;

	uint64_t block_size = bytes_u64(list), count = bytes_u64(list);

	auxflow_text_printf(dump->out,
			    "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n", count,
			    block_size);
	for (; count && !list->failed; count--)
		print_memory_node(dump->out, list, block_size);
}

void dump_hybrid_topology(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	auxflow_text_string(dump->out, "# hybrid cpu system:\n");
	for (uint32_t left = bytes_u32(list); left && !list->failed; left--) {
		const char *pmu = bytes_string(list);

		auxflow_text_printf(dump->out, "# %s cpu list : %s\n", pmu, bytes_string(list));
	}
}

void dump_caches(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	list->failed |= bytes_u32(list) != 1;
	auxflow_text_string(dump->out, "# CPU cache info:\n");
	for (uint32_t left = bytes_u32(list); left && !list->failed; left--) {
		uint32_t level = bytes_u32(list);

		bytes_take(list, 3 * sizeof(uint32_t)); /* line size, sets and ways */

		const char *type = bytes_string(list), *size = bytes_string(list);

		auxflow_text_printf(dump->out, "#  L%u %-15s %8s [%s]\n", level, type, size,
				    bytes_string(list));
	}
}

void dump_pmu_mappings(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;
	uint32_t count = bytes_u32(list);

	auxflow_text_printf(dump->out, "# pmu mappings: %s", count ? "" : "not available");
	for (uint32_t i = 0; i < count && !list->failed; i++) {
		uint32_t type = bytes_u32(list);

		auxflow_text_printf(dump->out, "%s%s = %u", i ? ", " : "", bytes_string(list),
				    type);
	}
	auxflow_text_string(dump->out, "\n");
}

static bool has_pmu(const struct catalog *catalog, const char *name)
{
	struct bytes list = catalog_feature(catalog, PERFDATA_PMU_MAPPINGS);

	for (uint32_t left = bytes_u32(&list); left && !list.failed; left--) {
		bytes_u32(&list);
		if (strcmp(bytes_string(&list), name) == 0)
			return true;
	}
	return false;
}

int dump_cpu_capability(const struct catalog *catalog, const char *name, int otherwise)
{
	struct bytes list = catalog_feature(catalog, PERFDATA_CPU_CAPABILITIES);

	/* A hybrid CPU has several core PMUs, and the first one answers. */
	if (!list.at) {
		list = catalog_feature(catalog, PERFDATA_PMU_CAPABILITIES);
		bytes_u32(&list);
	}
	for (uint32_t left = bytes_u32(&list); left && !list.failed; left--) {
		bool is_wanted = strcmp(bytes_string(&list), name) == 0;
		const char *value = bytes_string(&list);

		if (is_wanted)
			return (int)strtol(value, NULL, 10);
	}
	return otherwise;
}

static void print_capabilities(struct auxflow_text *out, const char *pmu, struct bytes list)
{
	uint32_t count = bytes_u32(&list);

	auxflow_text_printf(out, "# %s pmu capabilities: %s", pmu, count ? "" : "not available");
	for (uint32_t i = 0; i < count && !list.failed; i++) {
		const char *name = bytes_string(&list);

		auxflow_text_printf(out, "%s%s=%s", i ? ", " : "", name, bytes_string(&list));
	}
	auxflow_text_string(out, "\n");
}

void dump_cpu_capabilities(struct feature_dump *dump)
{
	print_capabilities(dump->out, "cpu", dump->content);
}

void dump_pmu_capabilities(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	for (uint32_t left = bytes_u32(list); left && !list->failed; left--) {
		struct bytes capabilities = *list;

		/* The PMU's name comes last. */
		for (uint64_t strings = 2 * (uint64_t)bytes_u32(list); strings && !list->failed;
		     strings--)
			bytes_string(list);
		print_capabilities(dump->out, bytes_string(list), capabilities);
	}
	if (dump->dialect->explains_attributes && has_pmu(dump->catalog, "ibs_op") &&
	    dump_cpu_capability(dump->catalog, "max_precise", -1) == 0)
		auxflow_text_string(dump->out,
				    "# AMD systems uses ibs_op// PMU for some precise events, "
				    "e.g.: cycles:p, see the 'perf list' man page for "
				    "further details.\n");
}

static void print_domains(struct feature_dump *dump, uint32_t count, bool have_names)
{
	struct bytes *list = &dump->content;

	for (; count && !list->failed; count--) {
		auxflow_text_printf(dump->out, "# Domain\t\t: %u\n", bytes_u32(list));
		if (have_names)
			auxflow_text_printf(dump->out, "# Domain name      : %s\n",
					    bytes_string(list));
		auxflow_text_printf(dump->out, "# Domain cpu map   : %s\n", bytes_string(list));
		auxflow_text_printf(dump->out, "# Domain cpu list  : %s\n", bytes_string(list));
	}
}

void dump_cpu_domains(struct feature_dump *dump)
{
	const uint32_t first_version_with_names = 17;
	struct bytes *list = &dump->content;
	uint32_t version = bytes_u32(list);

	auxflow_text_printf(dump->out, "# schedstat version\t: %u\n# Maximum sched domains\t: %u\n",
			    version, bytes_u32(list));
	for (;;) {
		uint32_t cpu = bytes_u32(list), count = bytes_u32(list);

		if (list->failed)
			return;
		auxflow_text_printf(dump->out, "# cpu\t\t: %u\n# nr_domains\t: %u\n", cpu, count);
		print_domains(dump, count, version >= first_version_with_names);
	}
}
