/* What perf record does: open events, describe the start, and copy out the trace in rounds. */
#include "recorder/must.h"
#include "world.h"

#define AUX_TYPE_INTEL_BTS 2

struct perf_event_attr common_attr(const struct world *world)
{
	uint64_t sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;

	if (!has(world, TRAIT(PER_THREAD)))
		sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	else if (!has(world, TRAIT(BTS) | TRAIT(NO_TSC)))
		sample_type |= PERF_SAMPLE_TIME;
	return (struct perf_event_attr){
		.sample_period = 1,
		.sample_type = sample_type,
		.read_format = PERF_FORMAT_ID,
		.sample_id_all = 1,
		.exclude_kernel = has(world, TRAIT(USER_ONLY)),
		.exclude_hv = has(world, TRAIT(USER_ONLY)),
		.exclude_user = has(world, TRAIT(KERNEL_ONLY)),
	};
}

static uint32_t queue_count(const struct world *world)
{
	return has(world, TRAIT(PER_THREAD)) ? world->host.task_count : world->settings.cpus;
}

void add_event(struct world *world, enum event event, const char *name,
	       const struct perf_event_attr *attr)
{
	datafile_add_event(&world->host.file, name, attr, event_id(event, 0), queue_count(world));
}

static struct perf_event_attr sideband_attr(const struct world *world)
{
	struct perf_event_attr attr = common_attr(world);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = attr.exclude_hv = attr.exclude_user = 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = 1;
	attr.text_poke = has(world, TRAIT(TEXT_POKE));
	attr.context_switch = !has(world, TRAIT(TRACEPOINT) | TRAIT(PER_THREAD));
	return attr;
}

static void add_trace_event(struct world *world)
{
	struct perf_event_attr attr = common_attr(world);
	struct tracer_options options = trace_options(world);

	if (has(world, TRAIT(BTS))) {
		attr.type = DATAFILE_BTS_PMU;
		add_event(world, EVENT_TRACE, "intel_bts//u", &attr);
		return;
	}
	attr.type = DATAFILE_PT_PMU;
	attr.config = tracer_config(&options);
	if (has(world, TRAIT(POWER)))
		attr.config |= TRACER_CONFIG_POWER;
	if (has(world, TRAIT(PTWRITE) | TRAIT(PTWRITE_FUP)))
		attr.config |= TRACER_CONFIG_PTWRITE;
	if (has(world, TRAIT(PTWRITE_FUP)))
		attr.config |= TRACER_CONFIG_FUP_ON_PTWRITE;
	if (has(world, TRAIT(EVENT_TRACE)))
		attr.config |= TRACER_CONFIG_EVENT_TRACE;
	add_event(world, EVENT_TRACE,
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

static void describe_ranges(const struct world *world, struct auxflow_text *text)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(world->ranges) && world->ranges[i].size; i++)
		auxflow_text_printf(text, "%s%s %#x/%#x@%s", i ? "," : "",
				    has(world, TRAIT(FILTER)) ? "filter" : "stop",
				    PAGE + world->ranges[i].offset, world->ranges[i].size,
				    world->filtered->path);
	must_append(text, "", 1);
}

static unsigned int switch_mode(const struct world *world)
{
	if (has(world, TRAIT(PER_THREAD)))
		return 0;
	return has(world, TRAIT(TRACEPOINT)) ? 1 : has(world, TRAIT(PER_TASK)) ? 2 : 3;
}

static void write_trace_info(struct world *world)
{
	const uint64_t bts[] = { AUX_TYPE_INTEL_BTS,
				 DATAFILE_BTS_PMU,
				 TRACER_TIME_SHIFT,
				 TRACER_TIME_MULTIPLIER,
				 TRACER_TIME_ZERO,
				 1,
				 0 };
	struct auxflow_text filter = { 0 };

	if (has(world, TRAIT(BTS))) {
		datafile_user_record(&world->host.file, AUXFLOW_RECORD_AUXTRACE_INFO, bts,
				     sizeof(bts));
		return;
	}
	if (has(world, TRAIT(FILTER) | TRAIT(TRACE_STOP)))
		describe_ranges(world, &filter);
	datafile_pt_info(&world->host.file,
			 &(struct datafile_pt_info){
				 .per_cpu = !has(world, TRAIT(PER_THREAD)),
				 .snapshot = has(world, TRAIT(SNAPSHOT)),
				 .switch_mode = switch_mode(world),
				 .filter = filter.data,
				 .has_event_trace = has(world, TRAIT(EVENT_TRACE)),
			 });
	auxflow_text_free(&filter);
}

/* As perf inject --guest-data leaves it: an event whose ids name the vCPUs. */
static void link_guest(struct world *world, const struct os *guest)
{
	struct perf_event_attr attr = sideband_attr(world);
	uint64_t first = event_id(EVENT_GUEST + (guest - world->guests), 0);
	struct datafile_id ids[VCPUS];

	attr.exclude_host = 1;
	datafile_add_event(&world->host.file, "dummy:HG", &attr, first, VCPUS);
	for (int i = 0; i < VCPUS; i++)
		ids[i] = (struct datafile_id){
			first + i, i, -1, guest->cores[i].host_thread->tid, guest->machine_pid, i
		};
	datafile_id_index(&world->host.file, ids, VCPUS);
}

static void open_guest_recording(struct world *world, struct os *guest)
{
	struct perf_event_attr attr = sideband_attr(world);

	datafile_describe_host(&guest->file, VCPUS);
	datafile_add_event(&guest->file, "dummy:HG", &attr, event_id(EVENT_SIDEBAND, 0), VCPUS);
	datafile_time_conversion(&guest->file);
	write_id_index(&guest->file, NULL);
}

void output_open(struct world *world)
{
	struct datafile *file = &world->host.file;
	struct perf_event_attr sideband = sideband_attr(world);

	datafile_describe_host(file, world->settings.cpus);
	add_trace_event(world);
	add_sampled_events(world);
	add_event(world, EVENT_SIDEBAND, "dummy:HG", &sideband);
	datafile_time_conversion(file);
	write_id_index(file, has(world, TRAIT(PER_THREAD)) ? world->host.tasks : NULL);
	write_trace_info(world);
	describe_system(world, &world->host);
	for (uint32_t i = 0; i < world->settings.guests; i++) {
		struct os *guest = &world->guests[i];

		if (has(world, TRAIT(GUEST_RAW)))
			open_guest_recording(world, guest);
		else if (has(world, TRAIT(GUEST_SIDEBAND)) && !guest->forgotten)
			link_guest(world, guest);
		describe_system(world, guest);
	}
	datafile_user_record(file, AUXFLOW_RECORD_FINISHED_INIT, NULL, 0);
}

static void copy_trace(struct cpu *cpu, size_t start)
{
	const struct auxflow_text *bytes = &cpu->tracer.bytes;

	if (start == bytes->length)
		return;
	datafile_aux(&cpu->world->host.file, &(struct auxflow_aux_data){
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
	size_t size = fresh / 2 + draw_below(&cpu->world->random, 2 * fresh + 1000);

	copy_trace(cpu, size < length ? length - size : 0);
}

static void drain_cpu(struct cpu *cpu)
{
	struct world *world = cpu->world;
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_TRACE);

	if (has(world, TRAIT(TRUNCATED)) && cpu->bytes_taken) {
		note(cpu, "+fault:truncated", 0, 0);
		datafile_aux_written(&world->host.file, &stamp, cpu->bytes_taken,
				     cpu->tracer.bytes.length - cpu->bytes_taken,
				     PERF_AUX_FLAG_TRUNCATED);
	}
	if (has(world, TRAIT(STORED_ERRORS)))
		record_stored_errors(cpu);
	if (has(world, TRAIT(SNAPSHOT)))
		take_snapshot(cpu);
	else if (!has(world, TRAIT(AUX_SAMPLE)))
		copy_trace(cpu, cpu->bytes_taken);
}

static void drain_task(struct world *world, uint32_t number)
{
	struct task *task = world->host.tasks[number];
	struct auxflow_text *records = &task->trace;

	if (records->length)
		task->trace_offset += datafile_aux(
			&world->host.file,
			&(struct auxflow_aux_data){ .bytes = (const uint8_t *)records->data,
						    .size = records->length,
						    .offset = task->trace_offset,
						    .reference = world->cpus[0].time,
						    .queue = number,
						    .cpu = -1,
						    .tid = task->tid });
	auxflow_text_free(records);
}

void output_round(struct world *world, bool last)
{
	bool per_task = has(world, TRAIT(PER_THREAD));

	for (uint32_t i = 0; i < queue_count(world); i++) {
		if (per_task)
			drain_task(world, i);
		else
			drain_cpu(&world->cpus[i]);
	}
	/* Without times, a thread's trace is decoded at its end. */
	if (last && !(common_attr(world).sample_type & PERF_SAMPLE_TIME)) {
		for (uint32_t i = world->host.task_count; i--;)
			record_exit(world->cpus, world->host.tasks[i]);
	}
	datafile_finish_round(&world->host.file);
}

void output_close(struct world *world)
{
	datafile_save(&world->host.file, path_in_folder(world, "perf.data"),
		      has(world, TRAIT(PIPE))	     ? DATAFILE_PIPE
		      : has(world, TRAIT(KCORE_DIR)) ? DATAFILE_DIRECTORY
						     : DATAFILE_FILE);
	datafile_free(&world->host.file);
	for (uint32_t i = 0; i < world->settings.guests; i++) {
		struct os *guest = &world->guests[i];

		if (has(world, TRAIT(GUEST_RAW)))
			datafile_save(&guest->file,
				      path_in_folder(world, "guest-%d.data", guest->machine_pid),
				      DATAFILE_DIRECTORY);
		datafile_free(&guest->file);
	}
}
