#include "scenario.h"
#include <string.h>

#define T TRAIT
#define SIDEBAND (T(GUEST_SIDEBAND) | T(GUEST_MOUNT))

const struct scenario scenarios[] = {
	{ "vmlinux", .traits = T(DEFERRED_TIPS) },
	{ "kallsyms", .traits = T(KALLSYMS) | T(LONG_TNT) },
	{ "kcore-dir", .traits = T(KCORE_DIR) | T(NO_RETCOMP) },
	{ "text-poke", .traits = T(KALLSYMS) | T(TEXT_POKE) | T(KERNEL_ONLY), .branches = 9000 },
	{ "pipe", .traits = T(PIPE) },

	{ "switch-cpu-wide", .traits = T(CYC) | T(FREQUENCY), .cpus = 3 },
	{ "switch-workload", .traits = T(WORKLOAD) | T(CYC) },
	{ "switch-per-task", .traits = T(PER_TASK) | T(WORKLOAD) },
	{ "switch-tracepoint", .traits = T(TRACEPOINT) },
	{ "switch-unsynchronised", .traits = T(NO_SYNC) },
	{ "switch-without-in", .traits = T(NO_IN) | T(WORKLOAD) },
	{ "switch-overflow", .traits = T(SWITCH_OVERFLOW) },
	{ "switch-lost-out", .traits = T(LOST_OUT) },
	{ "switch-early-in", .traits = T(EARLY_IN) },

	{ "guest-sideband", .traits = SIDEBAND | T(CYC), .guests = 2, .cpus = 3, .branches = 9000 },
	{ "guest-sideband-dir", .traits = T(GUEST_SIDEBAND) | T(KCORE_DIR) | T(EVENT_TRACE),
	  .guests = 2, .cpus = 3, .branches = 9000 },
	{ "guest-raw", .traits = T(GUEST_RAW) | T(KCORE_DIR), .guests = 2, .cpus = 3,
	  .branches = 12000, .psb_period = 256 },
	{ "guest-mount", .traits = T(GUEST_MOUNT) | T(KERNEL_ONLY), .guests = 2, .cpus = 3 },
	{ "guest-kallsyms", .traits = T(GUEST_KALLSYMS) | T(KALLSYMS) | T(KERNEL_ONLY),
	  .guests = 1 },
	{ "guest-vmlinux", .traits = T(GUEST_VMLINUX) | T(KERNEL_ONLY), .guests = 1 },
	{ "guest-code", .traits = T(GUEST_CODE), .guests = 2, .cpus = 3, .branches = 9000 },

	{ "tsx", .traits = T(TSX) },
	{ "ptwrite", .traits = T(PTWRITE) | T(EMULATED_PTWRITE) | T(USER_ONLY) },
	{ "ptwrite-fup", .traits = T(PTWRITE_FUP) | T(CYC) },
	{ "power", .traits = T(POWER) | T(CYC), .cpus = 6 },
	{ "event-trace", .traits = T(EVENT_TRACE) },
	{ "pebs", .traits = T(PEBS) },
	{ "32-bit", .traits = T(MODE_32) },
	{ "filter", .traits = T(FILTER) | T(USER_ONLY), .branches = 3000 },
	{ "trace-stop", .traits = T(TRACE_STOP) | T(USER_ONLY), .branches = 3000 },

	{ "snapshot", .traits = T(SNAPSHOT), .branches = 15000, .psb_period = 256, .slice = 4000 },
	{ "aux-sample", .traits = T(AUX_SAMPLE) | T(USER_ONLY), .psb_period = 160 },
	{ "bts", .traits = T(BTS) | T(PER_THREAD) | T(USER_ONLY) },
	{ "per-thread", .traits = T(PER_THREAD) | T(CYC) },
	{ "per-thread-guest",
	  .traits = T(PER_THREAD) | T(NO_TSC) | T(KERNEL_ONLY) | T(GUEST_KALLSYMS), .guests = 1 },
	{ "cycles", .traits = T(CYCLES) },
	{ "counters", .traits = T(COUNTERS) },
	{ "counters-lost", .traits = T(COUNTERS_LOST) },
	{ "no-tsc", .traits = T(NO_TSC) | T(KCORE_DIR) | T(KERNEL_ONLY) },

	{ "bad-code", .traits = T(BAD_CODE), .cpus = 3, .branches = 12000 },
	{ "bad-trace", .traits = T(BAD_PACKETS) | T(OVERFLOW) | T(TRUNCATED), .branches = 12000 },
	{ "no-thread", .traits = T(NO_THREAD) },
	{ "no-guest-machine", .guests = 1, .branches = 9000 },
	{ "no-guest-thread", .traits = T(GUEST_CODE) | T(GUEST_MOUNT) | T(GUEST_FORGOTTEN),
	  .guests = 2, .cpus = 3, .branches = 9000 },
	{ "guest-stray", .traits = SIDEBAND | T(STRAY_GUEST) | T(NO_THREAD), .guests = 2, .cpus = 3,
	  .branches = 12000 },
	{ "guest-forgotten", .traits = SIDEBAND | T(GUEST_FORGOTTEN), .guests = 2, .cpus = 3,
	  .branches = 12000 },
	{ "stored-errors", .traits = T(STORED_ERRORS), .branches = 1000 },

	/* For measuring: a timer tick each 250 us, and perf's usual PSB period. */
	{ "kernel-and-guest", .traits = T(GUEST_SIDEBAND) | T(KCORE_DIR) | T(NO_TRUTH), .guests = 2,
	  .cpus = 4, .branches = 10000000, .functions = 3000, .psb_period = 16384,
	  .slice = 600000 },
	{ 0 },
};

const struct scenario *scenario_find(const char *name)
{
	for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
		if (!strcmp(scenario->name, name))
			return scenario;
	}
	return NULL;
}

const char *scenario_trait_name(unsigned int bit)
{
#define TRAIT_NAME(symbol, name) name,
	static const char *const names[] = { SCENARIO_TRAITS(TRAIT_NAME) };

	return names[bit];
}
