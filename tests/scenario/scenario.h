/* Seeded recordings of a simulated computer: kernel, tasks and guests, with what really ran. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include <auxflow/base.h>

/* What a scenario can have, with the name that the command line uses for it. */
#define SCENARIO_TRAITS(X)                                                                         \
	X(USER_ONLY, "user-only")                                                                  \
	X(KERNEL_ONLY, "kernel-only")                                                              \
	X(WORKLOAD, "workload") /* some tasks are not traced, so each switch is a gap */           \
	X(CYC, "cyc")                                                                              \
	X(NO_MTC, "no-mtc")                                                                        \
	X(NO_TSC, "no-tsc")                                                                        \
	X(NO_RETCOMP, "noretcomp")                                                                 \
	X(LONG_TNT, "long-tnt")                                                                    \
	X(DEFERRED_TIPS, "deferred-tips")                                                          \
	X(FREQUENCY, "frequency")                                                                  \
	X(NO_TRUTH, "no-truth")                                                                    \
	/* Context switches come from CPU-wide records unless one of the first two is set. */      \
	X(PER_TASK, "per-task")                                                                    \
	X(TRACEPOINT, "tracepoint")                                                                \
	X(NO_SYNC, "no-sync")	/* __switch_to has another name */                                 \
	X(NO_IN, "no-in")	/* no "in" records */                                              \
	X(LOST_OUT, "lost-out") /* one "out" record is missing */                                  \
	X(EARLY_IN, "early-in") /* one "in" record precedes its switch */                          \
	X(SWITCH_OVERFLOW, "switch-overflow")                                                      \
	/* Kernel code comes from vmlinux and a module file unless one of these is set. */         \
	X(KALLSYMS, "kallsyms")                                                                    \
	X(KCORE_DIR, "kcore-dir")                                                                  \
	X(TEXT_POKE, "text-poke")                                                                  \
	/* Guests. */                                                                              \
	X(GUEST_SIDEBAND, "guest-sideband")                                                        \
	X(GUEST_RAW, "guest-raw") /* each guest has its own clock and its own recording */         \
	X(GUEST_MOUNT, "guest-mount")                                                              \
	X(GUEST_KALLSYMS, "guest-kallsyms")                                                        \
	X(GUEST_VMLINUX, "guest-vmlinux")                                                          \
	X(GUEST_CODE, "guest-code")                                                                \
	X(GUEST_FORGOTTEN, "guest-forgotten") /* the last guest has no sideband and no files */    \
	/* Packets beyond control flow. */                                                         \
	X(TSX, "tsx")                                                                              \
	X(PTWRITE, "ptwrite")                                                                      \
	X(PTWRITE_FUP, "ptwrite-fup")                                                              \
	X(EMULATED_PTWRITE, "emulated-ptwrite")                                                    \
	X(POWER, "power")                                                                          \
	X(EVENT_TRACE, "event-trace")                                                              \
	X(PEBS, "pebs")                                                                            \
	X(MODE_32, "32-bit")                                                                       \
	X(FILTER, "filter")                                                                        \
	X(TRACE_STOP, "trace-stop")                                                                \
	/* Other ways to record. */                                                                \
	X(SNAPSHOT, "snapshot")                                                                    \
	X(AUX_SAMPLE, "aux-sample")                                                                \
	X(PER_THREAD, "per-thread")                                                                \
	X(BTS, "bts") /* needs the one above */                                                    \
	X(PIPE, "pipe")                                                                            \
	X(CYCLES, "cycles")                                                                        \
	X(COUNTERS, "counters")                                                                    \
	X(COUNTERS_LOST, "counters-lost")                                                          \
	/* Faults. */                                                                              \
	X(BAD_CODE, "bad-code")	  /* libraries that are unmapped, missing, cut short or stale */   \
	X(STRAY_GUEST, "stray")	  /* guest programs call unmapped code */                          \
	X(NO_THREAD, "no-thread") /* nothing says who runs first on the last CPU or vCPU */        \
	X(BAD_PACKETS, "bad-packets")                                                              \
	X(OVERFLOW, "overflow")                                                                    \
	X(TRUNCATED, "truncated")                                                                  \
	X(STORED_ERRORS, "stored-errors")

#define SCENARIO_BIT(symbol, name) SCENARIO_BIT_##symbol,
enum {
	SCENARIO_TRAITS(SCENARIO_BIT) SCENARIO_TRAIT_COUNT
};
#define TRAIT(symbol) (UINT64_C(1) << SCENARIO_BIT_##symbol)

/* A number that is zero takes its default, or a value drawn from the seed if @vary is set. */
struct scenario {
	const char *name;
	uint64_t traits;
	uint32_t seed;
	uint32_t branches;   /* how many to trace, at least */
	uint32_t cpus;	     /* of the host */
	uint32_t guests;     /* each has two vCPUs */
	uint32_t functions;  /* in each program, library and kernel */
	uint32_t psb_period; /* bytes */
	uint32_t slice;	     /* TSC ticks between timer interrupts */
	uint32_t forks;	     /* at most, in each machine; by default they never stop */
	bool vary;
};

/* The named scenarios. The list ends with one that has no name. */
extern const struct scenario scenarios[];

const struct scenario *scenario_find(const char *name);
const char *scenario_trait_name(unsigned int bit);

/*
 * Fills @folder, which is created if need be, with perf.data, the code that ran, "args" (what
 * `script` needs to find that code from within the folder) and truth.txt. The truth has a line
 *
 *     cpu time pid tid machine_pid vcpu kind from to
 *
 * for each traced branch. Kinds that begin with '+' are notes on payloads and planted faults.
 * Ends the program if a file cannot be written.
 */
void scenario_write(const struct scenario *scenario, const char *folder);

#endif
