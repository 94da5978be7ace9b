/* The simulated computer. All times are host TSC ticks. */
#ifndef TESTS_SCENARIO_COMPUTER_H
#define TESTS_SCENARIO_COMPUTER_H

#include "code.h"
#include "recorder/datafile.h"
#include "recorder/tracer.h"

#define MOST_CPUS 64
#define MOST_GUESTS 4
#define VCPUS 2
#define MOST_TASKS 256
#define MOST_IMAGES 64
#define MOST_FRAMES 48
#define COUNTERS 7

struct place {
	const struct mapping *mapping;
	uint32_t op;
};

struct frame {
	struct place place;
	bool iflag;
};

enum {
	MAP_PROGRAM,
	MAP_LIBRARY,
	MAP_PLUGIN,
	MAP_COUNT
};

/* What is wrong with a process's plugin. */
enum flaw {
	FLAW_UNMAPPED,
	FLAW_ANONYMOUS,
	FLAW_MISSING,
	FLAW_SHORT,
	FLAW_STALE,
	FLAW_COUNT
};

struct process {
	int32_t pid, parent;
	struct mapping maps[MAP_COUNT];
	enum flaw flaw;
	uint64_t page_table;
	bool traced;
};

struct task {
	int32_t tid;
	char comm[16];
	struct process *process;
	struct place at;
	struct frame stack[MOST_FRAMES];
	uint32_t depth;
	enum entry service;
	uint64_t ready_at;
	bool running, sleeping, dead, is_child;
	struct core *vcpu; /* that this host thread runs */

	struct place fallback; /* of the open transaction; it has no mapping if there is none */
	uint32_t fallback_depth;
	uint64_t emulated_payload; /* the bits of an emulated PTWRITE that are still to come */
	uint32_t bits_left;

	struct auxflow_text trace; /* if buffers are per thread */
	uint64_t trace_offset;
};

/* Where a switch's "out" record falls, relative to the jump to __switch_to. */
enum switch_style {
	SWITCH_EARLY,
	SWITCH_EXACT,
	SWITCH_LATE,
	SWITCH_GAP,
	SWITCH_STYLES
};

/* A processor as a kernel sees it: a host CPU or a vCPU. */
struct core {
	struct os *os;
	uint32_t number;
	struct task *task, *idle, *previous;
	struct task *next; /* NULL except during a switch */
	enum switch_style style;
	bool iflag, reschedule;
	bool drop_out, in_written; /* planted faults */
	uint64_t next_timer;
	uint64_t vmcs;
	struct task *host_thread;
};

struct os {
	int32_t machine_pid; /* 0 for the host */
	int32_t next_pid;
	struct mapping kernel, module;
	struct image *library, *tool;
	struct core cores[MOST_CPUS];
	struct task *tasks[MOST_TASKS];
	uint32_t task_count, children;
	uint32_t forks;
	uint64_t tsc_offset;
	bool forgotten;
	struct datafile file; /* a guest has its own only if its sideband is not injected */
};

struct cpu {
	struct computer *computer;
	uint32_t number;
	uint64_t time;
	struct core *host, *core; /* they differ inside a guest */
	uint64_t next_sample, sampled_ip;
	bool wants_exit;

	struct tracer tracer;
	bool enabled; /* by the kernel */
	bool tracing; /* and not filtered out here */
	bool started;
	uint64_t overflow_until; /* 0 unless trace is being lost */
	size_t bytes_taken;
	uint64_t counters[COUNTERS];
};

struct range {
	uint32_t offset, size; /* within the first program's text */
};

struct computer {
	struct scenario settings;
	const char *folder;
	uint64_t random;
	struct auxflow_arena arena;
	struct image *images[MOST_IMAGES];
	uint32_t image_count;
	int32_t booting; /* the machine_pid that new images get */
	struct os host, guests[MOST_GUESTS];
	struct cpu cpus[MOST_CPUS];
	uint64_t start, branches;
	uint64_t planted; /* the traits whose one fault has happened */

	const struct image *filtered;
	struct range ranges[2];
	struct mapping trampoline;
	uint32_t pokes;
	bool label_on, call_on;

	FILE *truth;
};

static inline bool has(const struct computer *computer, uint64_t traits)
{
	return computer->settings.traits & traits;
}

static inline const struct op *op_at(struct place place)
{
	return &place.mapping->image->ops[place.op];
}

static inline uint64_t address_of(struct place place)
{
	return place.mapping->address + op_at(place)->offset;
}

static inline bool in_kernel(uint64_t address)
{
	return address >> 63;
}

static inline uint64_t current_ip(const struct cpu *cpu)
{
	return address_of(cpu->core->task->at);
}

static inline bool in_guest(const struct cpu *cpu)
{
	return cpu->core != cpu->host;
}

static inline struct place entry_of(const struct mapping *mapping, enum entry entry)
{
	return (struct place){ mapping, mapping->image->entries[entry] };
}

/* boot.c */
void boot(struct computer *computer);
struct image *add_image(struct computer *computer, const char *path);
struct process *add_process(struct computer *computer, struct os *os, struct image *program);
struct task *add_task(struct computer *computer, struct os *os, struct process *process,
		      struct place start);
void load_program(struct computer *computer, struct os *os, struct process *process,
		  struct image *program);

/* folder.c. The path lasts as long as the computer. */
const char *path_in_folder(struct computer *computer, const char *format, ...) AUXFLOW_PRINTF(2, 3);
void write_folder(struct computer *computer);

/* execute.c */
void execute(struct cpu *cpu);
void interrupt(struct cpu *cpu, enum entry entry);
void leave_guest(struct cpu *cpu);
void abort_transaction(struct cpu *cpu);

/* schedule.c */
void run_hook(struct cpu *cpu, enum hook hook);

/* poke.c */
bool text_is_stable(const struct cpu *cpu);
void poke_if_due(struct cpu *cpu);

/* trace.c: what the hardware makes of it. */
enum transfer {
	TRANSFER_BRANCH,
	TRANSFER_JUMP,
	TRANSFER_CALL,
	TRANSFER_JUMP_INDIRECT,
	TRANSFER_CALL_INDIRECT,
	TRANSFER_RETURN,
	TRANSFER_SYSCALL,
	TRANSFER_INT,
	TRANSFER_SYSRET,
	TRANSFER_IRET,
	TRANSFER_VMENTRY,
	TRANSFER_VMEXIT, /* this and the following are asynchronous */
	TRANSFER_INTERRUPT,
	TRANSFER_ABORT,
};

struct tracer_options trace_options(const struct computer *computer);
/* Brings the trace's clock up to the CPU's. Returns whether packets are being written. */
bool trace_catch_up(struct cpu *cpu);
void trace_enable(struct cpu *cpu);
void trace_disable(struct cpu *cpu);
void trace_between_instructions(struct cpu *cpu);
void trace_not_taken(struct cpu *cpu);
void trace_page_table(struct cpu *cpu, uint64_t page_table);
void trace_vmcs(struct cpu *cpu);

/* Control has gone to where the CPU now is, from @from, which @left ran. */
void trace_transfer(struct cpu *cpu, enum transfer kind, struct place from,
		    const struct core *left);

/* Trace is lost from the first call to the second. */
void trace_overflow_begin(struct cpu *cpu);
void trace_overflow_end(struct cpu *cpu);

/* packets.c: the packets that are not control flow. Each precedes its instruction's effect. */
void trace_iflag(struct cpu *cpu);
void trace_interrupt_event(struct cpu *cpu, enum entry entry);
void trace_transfer_event(struct cpu *cpu, enum transfer kind, uint64_t from);
void trace_transaction(struct cpu *cpu, bool begin);
void trace_ptwrite(struct cpu *cpu, uint64_t payload, unsigned int size);
void trace_sleep(struct cpu *cpu, uint64_t until);
void trace_pebs(struct cpu *cpu);
void trace_nonsense(struct cpu *cpu);

/* scenario.c: the truth. */
void note_branch(struct cpu *cpu, const struct core *core, const char *kind, uint64_t from,
		 uint64_t to);
void note(struct cpu *cpu, const char *kind, uint64_t first, uint64_t second);

/* The recorded events. Each has one id for each CPU, vCPU or thread. */
enum event {
	EVENT_TRACE,
	EVENT_SWITCH,
	EVENT_CYCLES,
	EVENT_AUX_SAMPLE,
	EVENT_PEBS_BRANCHES,
	EVENT_PEBS_LOADS,
	EVENT_COUNTER,
	EVENT_SIDEBAND = EVENT_COUNTER + COUNTERS,
	EVENT_GUEST,
};

static inline uint64_t event_id(unsigned int event, uint32_t index)
{
	return 1000 * (event + 1) + index;
}

/* output.c: what perf record does. */
void output_open(struct computer *computer);
void output_round(struct computer *computer, bool last);
void output_close(struct computer *computer);
struct perf_event_attr common_attr(const struct computer *computer);
void add_event(struct computer *computer, enum event event, const char *name,
	       const struct perf_event_attr *attr);

/* samples.c */
void add_sampled_events(struct computer *computer);
void record_sample(struct cpu *cpu);
void record_switch_sample(struct cpu *cpu);
void record_stored_errors(struct cpu *cpu);

/* sideband.c */
struct datafile_stamp host_stamp(const struct cpu *cpu, enum event event);
void describe_system(struct computer *computer, struct os *os);
void record_trace_start(struct cpu *cpu);
void record_switch(struct cpu *cpu, struct core *core, bool out);
void record_fork(struct cpu *cpu, const struct task *child);
void record_exec(struct cpu *cpu);
void record_exit(struct cpu *cpu, const struct task *task);
void record_text_poke(struct cpu *cpu, uint64_t address, const void *old, size_t old_size,
		      const void *new, size_t new_size);
void record_trampoline(struct cpu *cpu, bool removed);

#endif
