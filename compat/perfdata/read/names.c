#include "perfdata/read/names.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	"task-clock",	"page-faults",	    "context-switches", "cpu-migrations",
	"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

static void describe_hardware(struct auxflow_text *out, uint64_t config)
{
	uint32_t number = (uint32_t)config;
	const char *name = number < AUXFLOW_COUNT(hardware_names) ? hardware_names[number]
								  : "unknown-hardware";

	/* On a hybrid CPU the upper half names one kind of core. */
	if (config >> 32)
		auxflow_text_printf(out, "cpu/%s/", name);
	else
		auxflow_text_string(out, name);
}

static void describe_cache(struct auxflow_text *out, uint64_t config)
{
	static const struct {
		const char *name;
		bool allows[PERF_COUNT_HW_CACHE_OP_MAX];
	} caches[] = {
		{ "L1-dcache", { true, true, true } }, { "L1-icache", { true, false, true } },
		{ "LLC", { true, true, true } },       { "dTLB", { true, true, true } },
		{ "iTLB", { true, false, false } },    { "branch", { true, false, false } },
		{ "node", { true, true, true } },
	};
	static const char *const outcomes[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	uint8_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16 & 0xff;

	if (cache >= AUXFLOW_COUNT(caches))
		auxflow_text_string(out, "unknown-ext-hardware-cache-type");
	else if (operation >= AUXFLOW_COUNT(outcomes))
		auxflow_text_string(out, "unknown-ext-hardware-cache-op");
	else if (result >= AUXFLOW_COUNT(outcomes[0]))
		auxflow_text_string(out, "unknown-ext-hardware-cache-result");
	else if (!caches[cache].allows[operation])
		auxflow_text_string(out, "invalid-cache");
	else
		auxflow_text_printf(out, "%s-%s", caches[cache].name, outcomes[operation][result]);
}

static const char *letter_if(bool wanted, const char *letter)
{
	return wanted ? letter : "";
}

/* Unless @literal, only what differs from the defaults of perf's command line is spelled out. */
static void describe_modifiers(struct auxflow_text *out, const struct perf_event_attr *attr,
			       bool literal)
{
	bool some_modes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	bool guests_by_default = literal || some_modes || attr->precise_ip;
	bool some_machines = attr->exclude_host || attr->exclude_guest == guests_by_default;
	size_t bare = out->length;

	auxflow_text_printf(out, ":%s%s%s%.*s%s%s",
			    letter_if(some_modes && !attr->exclude_kernel, "k"),
			    letter_if(some_modes && !attr->exclude_user, "u"),
			    letter_if(some_modes && !attr->exclude_hv, "h"), (int)attr->precise_ip,
			    "ppp", letter_if(some_machines && !attr->exclude_host, "H"),
			    letter_if(some_machines && !attr->exclude_guest, "G"));
	if (out->length == bare + 1)
		out->length = bare;
}

void names_describe(struct auxflow_text *out, const struct perf_event_attr *attr, bool literal)
{
	uint64_t config = attr->config;

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		describe_hardware(out, config);
		break;
	case PERF_TYPE_SOFTWARE:
		auxflow_text_string(out, config < AUXFLOW_COUNT(software_names)
						 ? software_names[config]
						 : "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		describe_cache(out, config);
		break;
	case PERF_TYPE_RAW:
		auxflow_text_printf(out, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		auxflow_text_printf(out, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
				    letter_if(attr->bp_type & HW_BREAKPOINT_R, "r"),
				    letter_if(attr->bp_type & HW_BREAKPOINT_W, "w"),
				    letter_if(attr->bp_type & HW_BREAKPOINT_X, "x"));
		break;
	case PERF_TYPE_TRACEPOINT:
		auxflow_text_string(out, "unknown tracepoint");
		if (literal)
			auxflow_text_printf(out, " id=%#" PRIx64, config);
		return;
	default:
		if (literal)
			auxflow_text_printf(out, "unknown event PMU=%d config=%#" PRIx64,
					    (int)attr->type, config);
		else
			auxflow_text_printf(out, "unknown attr type: %d", (int)attr->type);
		return;
	}
	describe_modifiers(out, attr, literal);
}
