/* The records that the kernel and "perf record -e intel_pt//u" would write. */
#include "recorder/must.h"
#include "recorder/simulation.h"
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#define FIRST_ID 100
#define RECORD_CYCLES 300

enum event {
	TRACE_EVENT,
	TRACKING_EVENT,
	SWITCH_EVENT
};

static uint64_t id_of(const struct simulation *simulation, enum event event, size_t queue)
{
	return FIRST_ID + event * simulation->queue_count + queue;
}

static bool has_cpu_wide_switches(const struct settings *settings)
{
	return !settings->per_thread && !settings->per_task_switches;
}

static void add_event(struct simulation *simulation, enum event event, const char *name,
		      struct perf_event_attr attr)
{
	const struct settings *settings = &simulation->settings;

	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
			   (settings->tracer.tsc ? PERF_SAMPLE_TIME : 0) |
			   (settings->per_thread ? 0 : PERF_SAMPLE_CPU);
	attr.read_format = PERF_FORMAT_ID;
	attr.exclude_kernel = attr.exclude_hv = attr.sample_id_all = 1;
	attr.disabled = attr.enable_on_exec = event != SWITCH_EVENT;
	attr.inherit = event != SWITCH_EVENT && !settings->per_thread;
	datafile_add_event(&simulation->file, name, &attr, id_of(simulation, event, 0),
			   simulation->queue_count);
}

static void add_events(struct simulation *simulation)
{
	const struct settings *settings = &simulation->settings;
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY };
	struct perf_event_attr tracking = dummy;

	add_event(simulation, TRACE_EVENT, "intel_pt//u",
		  (struct perf_event_attr){ .type = DATAFILE_PT_PMU,
					    .config = tracer_config(&settings->tracer),
					    .exclude_guest = 1,
					    .aux_watermark = settings->aux_size });
	tracking.mmap = tracking.mmap2 = tracking.comm = tracking.comm_exec = tracking.task = 1;
	tracking.context_switch = settings->per_task_switches;
	add_event(simulation, TRACKING_EVENT, "dummy:u", tracking);
	dummy.context_switch = 1;
	if (has_cpu_wide_switches(settings))
		add_event(simulation, SWITCH_EVENT, "dummy:u", dummy);
}

static int32_t cpu_of(const struct simulation *simulation, size_t queue)
{
	return simulation->settings.per_thread ? -1 : (int32_t)queue;
}

static int32_t tid_of(const struct simulation *simulation, size_t queue)
{
	return FIRST_TID + (simulation->settings.per_thread ? queue : 0);
}

static void index_ids(struct simulation *simulation)
{
	size_t count = simulation->file.event_count * simulation->queue_count;
	struct datafile_id *ids = must_have(calloc(count, sizeof(*ids)));

	for (size_t i = 0; i < count; i++) {
		size_t queue = i % simulation->queue_count;

		ids[i] = (struct datafile_id){ .id = FIRST_ID + i,
					       .queue = queue,
					       .cpu = cpu_of(simulation, queue),
					       .tid = tid_of(simulation, queue) };
	}
	datafile_id_index(&simulation->file, ids, count);
	free(ids);
}

void output_begin(struct simulation *simulation)
{
	const struct settings *settings = &simulation->settings;
	struct datafile *file = &simulation->file;
	struct datafile_pt_info info = { .per_cpu = !settings->per_thread };

	if (info.per_cpu)
		info.switch_mode = settings->per_task_switches ? 2 : 3;
	datafile_describe_host(file, settings->cpus);
	add_events(simulation);
	datafile_time_conversion(file);
	index_ids(simulation);
	datafile_pt_info(file, &info);
	datafile_comm(file, &(struct datafile_stamp){ .pid = FIRST_TID, .tid = FIRST_TID },
		      "perf-exec");
	datafile_user_record(file, AUXFLOW_RECORD_FINISHED_INIT, NULL, 0);
}

static struct datafile_stamp stamp(struct simulation *simulation, struct queue *queue,
				   enum event event, uint16_t misc)
{
	tracer_run(&queue->tracer, RECORD_CYCLES);

	uint64_t tsc = tracer_tsc(&queue->tracer);

	if (tsc > simulation->latest_record_tsc)
		simulation->latest_record_tsc = tsc;
	return (struct datafile_stamp){
		.id = id_of(simulation, event, queue->index),
		.time = tracer_nanoseconds(tsc),
		.pid = queue->thread->pid,
		.tid = queue->thread->tid,
		.cpu = cpu_of(simulation, queue->index),
		.misc = misc,
	};
}

void output_comm(struct simulation *simulation, struct queue *queue, const struct log_note *note)
{
	struct datafile_stamp now = stamp(simulation, queue, TRACKING_EVENT,
					  note->type == LOG_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);

	datafile_comm(&simulation->file, &now, note->name);
}

void output_fork(struct simulation *simulation, struct queue *queue, const struct thread *child)
{
	struct datafile_stamp now = stamp(simulation, queue, TRACKING_EVENT, 0);

	datafile_fork(&simulation->file, &now, child->pid, child->tid);
}

static void report_trace(struct simulation *simulation, struct queue *queue, uint64_t flags)
{
	struct datafile_stamp now = stamp(simulation, queue, TRACE_EVENT, 0);
	uint64_t end = queue->written + queue->tracer.bytes.length;

	datafile_aux_written(&simulation->file, &now, queue->reported, end - queue->reported,
			     flags);
	queue->reported = end;
}

void output_loss(struct simulation *simulation, struct queue *queue)
{
	report_trace(simulation, queue, PERF_AUX_FLAG_TRUNCATED);
}

void output_exit(struct simulation *simulation, struct queue *queue)
{
	report_trace(simulation, queue, 0);

	struct datafile_stamp now = stamp(simulation, queue, TRACKING_EVENT, 0);

	datafile_exit(&simulation->file, &now, queue->thread->parent_pid);
}

static void add_build_id(struct simulation *simulation, const char *path)
{
	uint64_t key = auxflow_hash_bytes(0, path, strlen(path));

	if (auxflow_table_get(&simulation->files_seen, key))
		return;
	must_put(&simulation->files_seen, key, simulation);
	elf_version(EV_CURRENT);

	int file = open(path, O_RDONLY);
	Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
	const void *id = NULL;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;

	if (size > 0)
		datafile_build_id(&simulation->file, -1, PERF_RECORD_MISC_USER, path, id, size);
	elf_end(elf);
	close(file);
}

void output_mapping(struct simulation *simulation, struct queue *queue,
		    const struct log_mapping *mapping)
{
	struct datafile_stamp now = stamp(simulation, queue, TRACKING_EVENT, PERF_RECORD_MISC_USER);
	struct datafile_map map = { now.pid,	   now.tid,	    mapping->start,
				    mapping->size, mapping->offset, mapping->path };

	datafile_mmap2(&simulation->file, &now, &map);
	if (!simulation->settings.pipe)
		add_build_id(simulation, mapping->path);
}

/* The other party is always the idle task. */
static void write_switch(struct simulation *simulation, struct queue *queue, uint16_t direction)
{
	const struct thread *thread = queue->thread;

	if (simulation->settings.per_task_switches) {
		struct datafile_stamp now = stamp(simulation, queue, TRACKING_EVENT, direction);

		datafile_record(&simulation->file, &now, PERF_RECORD_SWITCH, NULL, 0);
	}
	for (int half = 0; half < 2 && has_cpu_wide_switches(&simulation->settings); half++) {
		struct datafile_stamp now = stamp(simulation, queue, SWITCH_EVENT,
						  half ? 0 : PERF_RECORD_MISC_SWITCH_OUT);

		if (now.misc == direction) {
			datafile_switch(&simulation->file, &now, 0, 0);
		} else {
			now.pid = now.tid = 0;
			datafile_switch(&simulation->file, &now, thread->pid, thread->tid);
		}
	}
}

void output_switch_in(struct simulation *simulation, struct queue *queue)
{
	uint64_t cpu_bit = 1ULL << queue->index % 64;

	write_switch(simulation, queue, 0);
	if (!(queue->thread->cpus_seen & cpu_bit)) {
		struct datafile_stamp now = stamp(simulation, queue, TRACE_EVENT, 0);

		datafile_itrace_start(&simulation->file, &now);
		queue->thread->cpus_seen |= cpu_bit;
	}
}

void output_switch_out(struct simulation *simulation, struct queue *queue)
{
	if (queue->thread->state != ENDED)
		report_trace(simulation, queue, 0);
	write_switch(simulation, queue, PERF_RECORD_MISC_SWITCH_OUT);
}

void output_round(struct simulation *simulation)
{
	for (size_t i = 0; i < simulation->queue_count; i++) {
		struct queue *queue = &simulation->queues[i];
		struct auxflow_aux_data data = {
			.bytes = (const uint8_t *)queue->tracer.bytes.data,
			.size = queue->tracer.bytes.length,
			.offset = queue->written,
			.reference = tracer_tsc(&queue->tracer),
			.queue = i,
			.cpu = cpu_of(simulation, i),
			.tid = tid_of(simulation, i),
		};

		if (data.size)
			queue->written += datafile_aux(&simulation->file, &data);
		queue->tracer.bytes.length = 0;
	}
	datafile_finish_round(&simulation->file);
	simulation->round_tsc = simulation->latest_record_tsc;
}
