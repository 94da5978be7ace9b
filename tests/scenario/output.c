/* What perf record does: open events, describe the start, and copy out the trace in rounds. */
#include "computer.h"
#include "recorder/must.h"

#define AUX_TYPE_INTEL_BTS 2

struct perf_event_attr common_attr(const struct computer *computer)
{
	uint64_t sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;

	if (!has(computer, TRAIT(PER_THREAD)))
		sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	else if (!has(computer, TRAIT(BTS) | TRAIT(NO_TSC)))
		sample_type |= PERF_SAMPLE_TIME;
	return (struct perf_event_attr){
		.sample_period = 1,
		.sample_type = sample_type,
		.read_format = PERF_FORMAT_ID,
		.sample_id_all = 1,
		.exclude_kernel = has(computer, TRAIT(USER_ONLY)),
		.exclude_hv = has(computer, TRAIT(USER_ONLY)),
		.exclude_user = has(computer, TRAIT(KERNEL_ONLY)),
	};
}

static uint32_t queue_count(const struct computer *computer)
{
	return has(computer, TRAIT(PER_THREAD)) ? computer->host.task_count
						: computer->settings.cpus;
}

void add_event(struct computer *computer, enum event event, const char *name,
	       const struct perf_event_attr *attr)
{
	datafile_add_event(&computer->host.file, name, attr, event_id(event, 0),
			   queue_count(computer));
}

static struct perf_event_attr sideband_attr(const struct computer *computer)
{
	struct perf_event_attr attr = common_attr(computer);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = attr.exclude_hv = attr.exclude_user = 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = 1;
	attr.text_poke = has(computer, TRAIT(TEXT_POKE));
	attr.context_switch = !has(computer, TRAIT(TRACEPOINT) | TRAIT(PER_THREAD));
	return attr;
}

static void add_trace_event(struct computer *computer)
{
	struct perf_event_attr attr = common_attr(computer);
	struct tracer_options options = trace_options(computer);

	if (has(computer, TRAIT(BTS))) {
		attr.type = DATAFILE_BTS_PMU;
		add_event(computer, EVENT_TRACE, "intel_bts//u", &attr);
		return;
	}
	attr.type = DATAFILE_PT_PMU;
	attr.config = tracer_config(&options);
	if (has(computer, TRAIT(POWER)))
		attr.config |= TRACER_CONFIG_POWER;
	if (has(computer, TRAIT(PTWRITE) | TRAIT(PTWRITE_FUP)))
		attr.config |= TRACER_CONFIG_PTWRITE;
	if (has(computer, TRAIT(PTWRITE_FUP)))
		attr.config |= TRACER_CONFIG_FUP_ON_PTWRITE;
	if (has(computer, TRAIT(EVENT_TRACE)))
		attr.config |= TRACER_CONFIG_EVENT_TRACE;
	add_event(computer, EVENT_TRACE,
		  attr.exclude_kernel ? "intel_pt//u"
		  : attr.exclude_user ? "intel_pt//k"
				      : "intel_pt//",
		  &attr);
}

/* All the events so far. Ids are per task if there are @tasks, else per CPU. */
static void write_id_index(struct datafile *file, struct task *const *tasks)
{
	struct auxflow_text entries = { 0 };

	for (size_t i = 0; i < file->event_count; i++) {
		const uint64_t *ids = (const uint64_t *)file->events[i].ids.data;

		for (int64_t n = 0; n < (int64_t)(file->events[i].ids.length / sizeof(*ids)); n++) {
			struct datafile_id entry = { .id = ids[n],
						     .queue = n,
						     .cpu = tasks ? -1 : n,
						     .tid = tasks ? tasks[n]->tid : -1 };

			must_append(&entries, &entry, sizeof(entry));
		}
	}
	datafile_id_index(file, (const struct datafile_id *)entries.data,
			  entries.length / sizeof(struct datafile_id));
	auxflow_text_free(&entries);
}

static void describe_ranges(const struct computer *computer, struct auxflow_text *text)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(computer->ranges) && computer->ranges[i].size; i++)
		auxflow_text_printf(text, "%s%s %#x/%#x@%s", i ? "," : "",
				    has(computer, TRAIT(FILTER)) ? "filter" : "stop",
				    PAGE + computer->ranges[i].offset, computer->ranges[i].size,
				    computer->filtered->path);
	must_append(text, "", 1);
}

static unsigned int switch_mode(const struct computer *computer)
{
	if (has(computer, TRAIT(PER_THREAD)))
		return 0;
	return has(computer, TRAIT(TRACEPOINT)) ? 1 : has(computer, TRAIT(PER_TASK)) ? 2 : 3;
}

static void write_trace_info(struct computer *computer)
{
	const uint64_t bts[] = { AUX_TYPE_INTEL_BTS,
				 DATAFILE_BTS_PMU,
				 TRACER_TIME_SHIFT,
				 TRACER_TIME_MULTIPLIER,
				 TRACER_TIME_ZERO,
				 1,
				 0 };
	struct auxflow_text filter = { 0 };

	if (has(computer, TRAIT(BTS))) {
		datafile_user_record(&computer->host.file, AUXFLOW_RECORD_AUXTRACE_INFO, bts,
				     sizeof(bts));
		return;
	}
	if (has(computer, TRAIT(FILTER) | TRAIT(TRACE_STOP)))
		describe_ranges(computer, &filter);
	datafile_pt_info(&computer->host.file,
			 &(struct datafile_pt_info){
				 .per_cpu = !has(computer, TRAIT(PER_THREAD)),
				 .snapshot = has(computer, TRAIT(SNAPSHOT)),
				 .switch_mode = switch_mode(computer),
				 .filter = filter.data,
				 .has_event_trace = has(computer, TRAIT(EVENT_TRACE)),
			 });
	auxflow_text_free(&filter);
}

/* As perf inject --guest-data leaves it: an event whose ids name the vCPUs. */
static void link_guest(struct computer *computer, const struct os *guest)
{
	struct perf_event_attr attr = sideband_attr(computer);
	uint64_t first = event_id(EVENT_GUEST + (guest - computer->guests), 0);
	struct datafile_id ids[VCPUS];

	attr.exclude_host = 1;
	datafile_add_event(&computer->host.file, "dummy:HG", &attr, first, VCPUS);
	for (int i = 0; i < VCPUS; i++)
		ids[i] = (struct datafile_id){
			first + i, i, -1, guest->cores[i].host_thread->tid, guest->machine_pid, i
		};
	datafile_id_index(&computer->host.file, ids, VCPUS);
}

static void open_guest_recording(struct computer *computer, struct os *guest)
{
	struct perf_event_attr attr = sideband_attr(computer);

	datafile_describe_host(&guest->file, VCPUS);
	datafile_add_event(&guest->file, "dummy:HG", &attr, event_id(EVENT_SIDEBAND, 0), VCPUS);
	datafile_time_conversion(&guest->file);
	write_id_index(&guest->file, NULL);
}

void output_open(struct computer *computer)
{
	struct datafile *file = &computer->host.file;
	struct perf_event_attr sideband = sideband_attr(computer);

	datafile_describe_host(file, computer->settings.cpus);
	add_trace_event(computer);
	add_sampled_events(computer);
	add_event(computer, EVENT_SIDEBAND, "dummy:HG", &sideband);
	datafile_time_conversion(file);
	write_id_index(file, has(computer, TRAIT(PER_THREAD)) ? computer->host.tasks : NULL);
	write_trace_info(computer);
	describe_system(computer, &computer->host);
	for (uint32_t i = 0; i < computer->settings.guests; i++) {
		struct os *guest = &computer->guests[i];

		if (has(computer, TRAIT(GUEST_RAW)))
			open_guest_recording(computer, guest);
		else if (has(computer, TRAIT(GUEST_SIDEBAND)) && !guest->forgotten)
			link_guest(computer, guest);
		describe_system(computer, guest);
	}
	datafile_user_record(file, AUXFLOW_RECORD_FINISHED_INIT, NULL, 0);
}

static void copy_trace(struct cpu *cpu, size_t start)
{
	const struct auxflow_text *bytes = &cpu->tracer.bytes;

	if (start == bytes->length)
		return;
	datafile_aux(&cpu->computer->host.file,
		     &(struct auxflow_aux_data){
			     .bytes = (const uint8_t *)bytes->data + start,
			     .size = bytes->length - start,
			     .offset = start,
			     .reference = cpu->time,
			     .queue = cpu->number,
			     .cpu = (int32_t)cpu->number,
			     .tid = -1,
		     });
	cpu->bytes_taken = bytes->length;
}

/* It may reach back into the previous snapshot, or leave a gap after it. */
static void take_snapshot(struct cpu *cpu)
{
	size_t length = cpu->tracer.bytes.length, fresh = length - cpu->bytes_taken;
	size_t size = fresh / 2 + draw_below(&cpu->computer->random, 2 * fresh + 1000);

	copy_trace(cpu, size < length ? length - size : 0);
}

static void drain_cpu(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_TRACE);

	if (has(computer, TRAIT(TRUNCATED)) && cpu->bytes_taken) {
		note(cpu, "+fault:truncated", 0, 0);
		datafile_aux_written(&computer->host.file, &stamp, cpu->bytes_taken,
				     cpu->tracer.bytes.length - cpu->bytes_taken,
				     PERF_AUX_FLAG_TRUNCATED);
	}
	if (has(computer, TRAIT(STORED_ERRORS)))
		record_stored_errors(cpu);
	if (has(computer, TRAIT(SNAPSHOT)))
		take_snapshot(cpu);
	else if (!has(computer, TRAIT(AUX_SAMPLE)))
		copy_trace(cpu, cpu->bytes_taken);
}

static void drain_task(struct computer *computer, uint32_t number)
{
	struct task *task = computer->host.tasks[number];
	struct auxflow_text *records = &task->trace;

	if (records->length)
		task->trace_offset += datafile_aux(
			&computer->host.file,
			&(struct auxflow_aux_data){ .bytes = (const uint8_t *)records->data,
						    .size = records->length,
						    .offset = task->trace_offset,
						    .reference = computer->cpus[0].time,
						    .queue = number,
						    .cpu = -1,
						    .tid = task->tid });
	auxflow_text_free(records);
}

void output_round(struct computer *computer, bool last)
{
	bool per_task = has(computer, TRAIT(PER_THREAD));

	for (uint32_t i = 0; i < queue_count(computer); i++) {
		if (per_task)
			drain_task(computer, i);
		else
			drain_cpu(&computer->cpus[i]);
	}
	/* Without times, a thread's trace is decoded at its end. */
	if (last && !(common_attr(computer).sample_type & PERF_SAMPLE_TIME)) {
		for (uint32_t i = computer->host.task_count; i--;)
			record_exit(computer->cpus, computer->host.tasks[i]);
	}
	datafile_finish_round(&computer->host.file);
}

void output_close(struct computer *computer)
{
	datafile_save(&computer->host.file, path_in_folder(computer, "perf.data"),
		      has(computer, TRAIT(PIPE))	? DATAFILE_PIPE
		      : has(computer, TRAIT(KCORE_DIR)) ? DATAFILE_DIRECTORY
							: DATAFILE_FILE);
	datafile_free(&computer->host.file);
	for (uint32_t i = 0; i < computer->settings.guests; i++) {
		struct os *guest = &computer->guests[i];

		if (has(computer, TRAIT(GUEST_RAW)))
			datafile_save(&guest->file,
				      path_in_folder(computer, "guest-%d.data", guest->machine_pid),
				      DATAFILE_DIRECTORY);
		datafile_free(&guest->file);
	}
}
