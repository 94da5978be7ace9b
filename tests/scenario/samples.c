/* The events that are recorded beside the trace, and their samples. */
#include "computer.h"
#include "recorder/must.h"

#define SWITCH_TRACEPOINT 316
#define AUX_SAMPLE_BYTES 512
#define PERIOD 4000
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FORMAT_LOST (1U << 4)

/* Two single counters and two groups. Only a leader has members. */
static const struct counter {
	const char *name;
	uint64_t config, format;
	unsigned int members;
} counters[COUNTERS] = {
	{ "cycles", PERF_COUNT_HW_CPU_CYCLES, 0, 1 },
	{ "instructions", PERF_COUNT_HW_INSTRUCTIONS, TIMES, 1 },
	{ "branch-misses", PERF_COUNT_HW_BRANCH_MISSES, PERF_FORMAT_GROUP, 3 },
	{ "cache-misses", PERF_COUNT_HW_CACHE_MISSES, PERF_FORMAT_GROUP, 0 },
	{ "cache-references", PERF_COUNT_HW_CACHE_REFERENCES, PERF_FORMAT_GROUP, 0 },
	{ "bus-cycles", PERF_COUNT_HW_BUS_CYCLES, PERF_FORMAT_GROUP | TIMES, 2 },
	{ "ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES, PERF_FORMAT_GROUP | TIMES, 0 },
};

struct switch_sample {
	uint32_t size;
	uint16_t type;
	uint8_t flags, preempt_count;
	int32_t pid;
	char previous_comm[16];
	int32_t previous_tid, previous_priority;
	uint32_t previous_state[2];
	char next_comm[16];
	int32_t next_tid, next_priority;
	uint32_t padding;
};

static const char switch_format[] =
	"name: sched_switch\nID: 316\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
	"\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n"
	"\tfield:int prev_prio;\toffset:28;\tsize:4;\tsigned:1;\n"
	"\tfield:long prev_state;\toffset:32;\tsize:8;\tsigned:1;\n"
	"\tfield:char next_comm[16];\toffset:40;\tsize:16;\tsigned:0;\n"
	"\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;\n"
	"\tfield:int next_prio;\toffset:60;\tsize:4;\tsigned:1;\n\n"
	"print fmt: \"prev_comm=%s prev_pid=%d prev_state=%s ==> next_comm=%s next_pid=%d\", "
	"REC->prev_comm, REC->prev_pid, REC->prev_state ? \"S\" : \"R\", REC->next_comm, "
	"REC->next_pid\n";

static const char page_format[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n";

static void put_terminated(struct auxflow_text *to, const char *string)
{
	must_append(to, string, strlen(string) + 1);
}

static void put_sized(struct auxflow_text *to, const char *string)
{
	datafile_put64(to, strlen(string));
	auxflow_text_string(to, string);
}

static void put_tracing_data(struct auxflow_text *to)
{
	put_terminated(to, "\027\010Dtracing0.6");
	must_append(to, "\0\10", 2); /* little-endian, with 8 bytes in a long */
	datafile_put32(to, PAGE);
	put_terminated(to, "header_page");
	put_sized(to, page_format);
	put_terminated(to, "header_event");
	put_sized(to, "");
	datafile_put32(to, 0); /* ftrace's own formats */
	datafile_put32(to, 1); /* systems */
	put_terminated(to, "sched");
	datafile_put32(to, 1);
	put_sized(to, switch_format);
	datafile_put64(to, 0); /* the sizes of kallsyms and the printk formats */
	put_sized(to, "");     /* command lines */
}

static struct perf_event_attr sampled_attr(const struct computer *computer, uint32_t type,
					   uint64_t config, uint64_t sample_type)
{
	struct perf_event_attr attr = common_attr(computer);

	attr.type = type;
	attr.config = config;
	attr.sample_type |= sample_type | PERF_SAMPLE_PERIOD;
	attr.sample_period = PERIOD;
	return attr;
}

static void add_counters(struct computer *computer)
{
	for (int i = 0; i < COUNTERS; i++) {
		struct perf_event_attr attr =
			sampled_attr(computer, PERF_TYPE_HARDWARE, counters[i].config,
				     PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN);

		attr.read_format |= counters[i].format;
		if (has(computer, TRAIT(COUNTERS_LOST)))
			attr.read_format |= FORMAT_LOST;
		if (!counters[i].members)
			attr.sample_period = 0;
		add_event(computer, EVENT_COUNTER + i, counters[i].name, &attr);
	}
}

static void add_pebs_events(struct computer *computer)
{
	struct perf_event_attr branches = sampled_attr(
		computer, PERF_TYPE_RAW, 0xc4, PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_INTR);
	struct perf_event_attr loads =
		sampled_attr(computer, PERF_TYPE_RAW, 0x5d0, PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT);

	branches.aux_output = loads.aux_output = 1;
	branches.precise_ip = loads.precise_ip = 1;
	branches.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	branches.sample_regs_intr = 0xf00ff03ff;
	add_event(computer, EVENT_PEBS_BRANCHES, "branch-instructions:p", &branches);
	add_event(computer, EVENT_PEBS_LOADS, "mem-loads:p", &loads);
}

void add_sampled_events(struct computer *computer)
{
	struct perf_event_attr attr;

	if (has(computer, TRAIT(TRACEPOINT))) {
		attr = sampled_attr(computer, PERF_TYPE_TRACEPOINT, SWITCH_TRACEPOINT,
				    PERF_SAMPLE_RAW);
		add_event(computer, EVENT_SWITCH, "sched:sched_switch", &attr);
		put_tracing_data(&computer->host.file.features[DATAFILE_TRACING_DATA]);
	}
	if (has(computer, TRAIT(CYCLES))) {
		attr = sampled_attr(computer, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0);
		add_event(computer, EVENT_CYCLES, "cycles", &attr);
	}
	if (has(computer, TRAIT(AUX_SAMPLE))) {
		attr = sampled_attr(computer, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES,
				    PERF_SAMPLE_AUX);
		attr.aux_sample_size = AUX_SAMPLE_BYTES;
		/* perf record leaves an index of AUX data, though an empty one. */
		datafile_put64(&computer->host.file.features[DATAFILE_AUX_INDEX], 0);
		add_event(computer, EVENT_AUX_SAMPLE, "branch-misses:u", &attr);
	}
	if (has(computer, TRAIT(PEBS)))
		add_pebs_events(computer);
	if (has(computer, TRAIT(COUNTERS) | TRAIT(COUNTERS_LOST)))
		add_counters(computer);
}

void record_switch_sample(struct cpu *cpu)
{
	const struct task *previous = cpu->host->previous, *next = cpu->host->next;
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_SWITCH);
	struct switch_sample raw = {
		.size = sizeof(raw) - sizeof(raw.size),
		.type = SWITCH_TRACEPOINT,
		.pid = previous->tid,
		.previous_tid = previous->tid,
		.previous_priority = 120,
		.previous_state = { previous->sleeping },
		.next_tid = next->tid,
		.next_priority = 120,
	};

	memcpy(raw.previous_comm, previous->comm, sizeof(raw.previous_comm));
	memcpy(raw.next_comm, next->comm, sizeof(raw.next_comm));
	datafile_sample(&cpu->computer->host.file, &stamp, current_ip(cpu), 0, 1, &raw,
			sizeof(raw));
}

/* Takes @rest. */
static void write_sample(struct cpu *cpu, enum event event, struct auxflow_text rest)
{
	struct datafile_stamp stamp = host_stamp(cpu, event);

	if (!in_kernel(cpu->sampled_ip))
		stamp.misc = PERF_RECORD_MISC_USER;
	datafile_sample(&cpu->computer->host.file, &stamp, cpu->sampled_ip, 0, PERIOD, rest.data,
			rest.length);
	auxflow_text_free(&rest);
}

static void put_times(struct auxflow_text *to, const struct cpu *cpu, uint64_t format)
{
	if (format & TIMES) {
		datafile_put64(to, cpu->time - cpu->computer->start);
		datafile_put64(to, (cpu->time - cpu->computer->start) / 2);
	}
}

static void put_counter_values(struct auxflow_text *to, struct cpu *cpu, unsigned int first)
{
	const struct counter *leader = &counters[first];
	bool is_group = leader->format & PERF_FORMAT_GROUP;

	if (is_group) {
		datafile_put64(to, leader->members);
		put_times(to, cpu, leader->format);
	}
	for (unsigned int i = first; i < first + leader->members; i++) {
		/* Some members stand still. */
		uint64_t increase =
			i == first ? PERIOD : 37 * draw_below(&cpu->computer->random, 4);

		datafile_put64(to, cpu->counters[i] += increase);
		if (increase)
			note(cpu, "+counter", cpu->sampled_ip, increase);
		if (!is_group)
			put_times(to, cpu, leader->format);
		datafile_put64(to, event_id(EVENT_COUNTER + i, cpu->number));
		if (has(cpu->computer, TRAIT(COUNTERS_LOST)))
			datafile_put64(to, 1 + cpu->counters[i] % 7);
	}
}

static void sample_counters(struct cpu *cpu)
{
	struct auxflow_text rest = { 0 };
	unsigned int first = draw_below(&cpu->computer->random, COUNTERS);

	while (!counters[first].members)
		first--;
	put_counter_values(&rest, cpu, first);
	datafile_put64(&rest, 2);
	datafile_put64(&rest, in_kernel(cpu->sampled_ip) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
	datafile_put64(&rest, cpu->sampled_ip);
	write_sample(cpu, EVENT_COUNTER + first, rest);
}

static void sample_trace(struct cpu *cpu)
{
	const struct auxflow_text *trace = &cpu->tracer.bytes;
	struct auxflow_text rest = { 0 };
	size_t size;

	tracer_flush(&cpu->tracer);
	size = trace->length < AUX_SAMPLE_BYTES ? trace->length / 8 * 8 : AUX_SAMPLE_BYTES;
	datafile_put64(&rest, size);
	must_append(&rest, trace->data + trace->length - size, size);
	write_sample(cpu, EVENT_AUX_SAMPLE, rest);
}

void record_sample(struct cpu *cpu)
{
	if (has(cpu->computer, TRAIT(CYCLES))) {
		note(cpu, "+cycles", cpu->sampled_ip, 0);
		write_sample(cpu, EVENT_CYCLES, (struct auxflow_text){ 0 });
	}
	if (has(cpu->computer, TRAIT(COUNTERS) | TRAIT(COUNTERS_LOST)))
		sample_counters(cpu);
	if (has(cpu->computer, TRAIT(AUX_SAMPLE)))
		sample_trace(cpu);
	cpu->sampled_ip = 0;
}

/* One in each layout: without a time, with one, and with a guest as well. */
void record_stored_errors(struct cpu *cpu)
{
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_TRACE);

	for (uint32_t layout = 0; layout < 3; layout++) {
		uint32_t words[] = { 1, 5 + layout, cpu->number, stamp.pid, stamp.tid, layout };
		struct auxflow_text body = { 0 };
		char message[64] = "";
		int length = snprintf(message, sizeof(message), "Stored in layout %u", layout);

		must_append(&body, words, sizeof(words));
		datafile_put64(&body, current_ip(cpu));
		if (layout)
			datafile_put64(&body, stamp.time);
		must_append(&body, message, layout == 2 ? (int)sizeof(message) : length + 1);
		if (layout == 2)
			must_append(&body, (uint32_t[]){ 4321, 3 }, 2 * sizeof(uint32_t));
		datafile_user_record(&cpu->computer->host.file, AUXFLOW_RECORD_AUXTRACE_ERROR,
				     body.data, body.length);
		auxflow_text_free(&body);
	}
}
