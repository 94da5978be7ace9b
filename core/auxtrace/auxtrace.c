/* The public face of the PT decoder: its queues, and what each record means to them. */
#include "auxtrace/queue.h"
#include "util/prefetch.h"

#include <auxflow/damage.h>
#include <stdlib.h>

#define DEFAULT_MAX_LOOPS 100000
/* Bits of PERF_RECORD_AUX, whose flags follow an offset and a size. */
#define AUX_FLAGS_AT (sizeof(struct perf_event_header) + 2 * sizeof(uint64_t))

/* The least number of ticks that converts to @time or later. */
static uint64_t first_tick_at(const struct auxflow_clock *clock, uint64_t time)
{
	if (time <= clock->zero && (int64_t)(time - clock->zero) <= 0)
		return 1;

	uint64_t ticks = auxflow_time_to_ticks(clock, time);

	/* The conversion rounds down both ways, so it is a few ticks short at most. */
	for (int i = 0; i < 1 << 16 && auxflow_ticks_to_time(clock, ticks) < time; i++)
		ticks++;
	return ticks;
}

static int convert_ranges(struct pt_config *config, const struct auxflow_itrace *itrace)
{
	const struct auxflow_clock *clock = &config->settings.trace.clock;

	if (config->settings.trace.timeless || !itrace->range_count)
		return 0;
	config->ranges = calloc(itrace->range_count, sizeof(*config->ranges));
	if (!config->ranges)
		return -1;
	config->range_count = itrace->range_count;
	for (size_t i = 0; i < itrace->range_count; i++) {
		const struct auxflow_time_range *range = &itrace->ranges[i];
		uint64_t after = range->end ? first_tick_at(clock, range->end + 1) : 0;

		config->ranges[i].start = range->start ? first_tick_at(clock, range->start) : 0;
		config->ranges[i].end = after > 1 ? after - 1 : after;
	}
	return 0;
}

/* A period of one tick samples every instruction, as no time passes without one. */
static void configure_period(struct pt_config *config, const struct auxflow_itrace *itrace)
{
	uint64_t period = itrace->period;

	if (itrace->period_unit == AUXFLOW_PERIOD_NANOSECONDS)
		period = auxflow_duration_to_ticks(&config->settings.trace.clock, period);
	if (itrace->period_unit != AUXFLOW_PERIOD_INSTRUCTIONS && period > 1) {
		config->period_kind = PT_TICK_PERIOD;
		config->period = UINT64_C(1) << (63 - __builtin_clzll(period));
	} else {
		config->period_kind = PT_INSTRUCTION_PERIOD;
		config->period = period ? period : 1;
	}
}

static int configure(struct auxflow_pt *pt, const struct auxflow_pt_settings *settings)
{
	const struct auxflow_itrace *itrace = pt->itrace;
	struct pt_config *config = &pt->config;

	config->settings = *settings;
	config->clock =
		pt_clock_configure(settings->mtc_shift, settings->crystal_numerator,
				   settings->crystal_denominator, settings->trace.base_ratio);
	config->max_loops = itrace->max_loops ? itrace->max_loops : DEFAULT_MAX_LOOPS;
	config->hops = itrace->quick || (settings->has_branches && !settings->has_tnt);
	config->leaps = itrace->quick > 1;
	config->approximate_ipc = itrace->approximate_ipc;
	config->plain = pt->session->options.reference || itrace->log;
	config->action_count = pt->session->wants_stats ? &pt->session->reference_actions : NULL;
	config->kernel_start = UINT64_C(1) << 63;
	if (itrace->instructions || itrace->cycles)
		configure_period(config, itrace);
	return convert_ranges(config, itrace);
}

struct auxflow_pt *auxflow_pt_create(const struct auxflow_setup *setup,
				     const struct auxflow_pt_settings *settings,
				     struct auxflow_error *error)
{
	struct auxflow_session *session = setup->session;
	struct auxflow_pt *pt = calloc(1, sizeof(*pt));

	if (!pt) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	pt->session = session;
	pt->itrace = setup->itrace;
	pt->needs = setup->needs;
	pt->epoch = 1;
	pt->prefetches_runs = can_prefetch_to_write();
	pt->sideband = (struct aux_sideband){
		.machines = session->machines,
		.settings = &pt->config.settings,
		.guest_code = session->options.images && session->options.images->guest_code,
		.hypervisors = &pt->hypervisors,
		.session = session,
	};
	pt->caches = calloc(pool_size(session->pool), sizeof(*pt->caches));
	pt->edges = edge_pool_create(&session->next_edge_id);
	if (!pt->caches || !pt->edges || configure(pt, settings))
		auxflow_out_of_memory(error);
	else if (!pt->itrace->log || (pt->log = pt_log_open(session, pt->itrace, error)))
		return pt;
	auxflow_pt_destroy(pt);
	return NULL;
}

static void destroy_queue(struct auxflow_pt *pt, struct aux_queue *queue)
{
	aux_plan_abandon(pt, queue);
	aux_chunk_free(queue->chunk);
	aux_drop_origins(queue);
	if (queue->buffer)
		auxflow_hold_put(&queue->buffer->hold);
	pt_state_free(&queue->state);
	pt_stream_free(&queue->stream);
	free(queue);
}

void auxflow_pt_destroy(struct auxflow_pt *pt)
{
	if (!pt)
		return;
	for (size_t i = 0; i < pt->queue_count; i++)
		if (pt->queues[i])
			destroy_queue(pt, pt->queues[i]);
	for (size_t i = 0; pt->caches && i < pool_size(pt->session->pool); i++)
		pt_cache_free(&pt->caches[i]);
	sideband_prefetch_destroy(pt->planner.prefetch);
	spare_buffers_free(&pt->spares);
	pt_log_close(pt->log);
	edge_pool_put(pt->edges);
	auxflow_table_free(&pt->missing, NULL);
	auxflow_table_free(&pt->hypervisors, NULL);
	auxflow_table_free(&pt->queue_of_cpu, NULL);
	free(pt->caches);
	free(pt->queues);
	free(pt->heap.items);
	free(pt->config.ranges);
	free(pt);
}

static int add_queue(struct auxflow_pt *pt, const struct auxflow_aux_data *data,
		     struct auxflow_error *error)
{
	if (auxflow_grow(&pt->queues, &pt->queue_capacity, data->queue + 1, sizeof(*pt->queues)))
		return auxflow_out_of_memory(error);
	while (pt->queue_count <= data->queue)
		pt->queues[pt->queue_count++] = NULL;

	struct aux_queue *queue = pt->queues[data->queue] = calloc(1, sizeof(*queue));

	if (!queue ||
	    (data->cpu >= 0 && !auxflow_table_get(&pt->queue_of_cpu, (uint64_t)data->cpu) &&
	     auxflow_table_put(&pt->queue_of_cpu, (uint64_t)data->cpu, queue)))
		return auxflow_out_of_memory(error);
	queue->index = data->queue;
	queue->sync.next_tid = -1;
	queue->sync.synced = pt->syncs_switches;
	aux_owner_init(&queue->owner, &pt->sideband, &pt->missing, data->cpu, data->tid);
	pt_state_init(&queue->state, &pt->config);
	return aux_retire_buffer(pt, queue, error);
}

static uint64_t ticks_of(const struct auxflow_pt *pt, uint64_t time)
{
	return time && time != UINT64_MAX
		       ? auxflow_time_to_ticks(&pt->config.settings.trace.clock, time)
		       : 0;
}

int auxflow_pt_queue_data(struct auxflow_pt *pt, const struct auxflow_aux_data *data,
			  struct auxflow_error *error)
{
	if (data->queue >= AUXFLOW_MAX_QUEUES)
		return auxflow_fail(
			error, "%s: AUX data for buffer %u, but the limit is %d buffers",
			pt->session->source->recording->path, data->queue, AUXFLOW_MAX_QUEUES);
	if ((data->queue >= pt->queue_count || !pt->queues[data->queue]) &&
	    add_queue(pt, data, error))
		return -1;
	pt->has_new_data = true;
	if (pt_stream_add(&pt->queues[data->queue]->stream, data->bytes, data->size,
			  data->from_sample ? ticks_of(pt, data->reference) : data->reference,
			  pt->buffer_count++, pt_overlap_of(&pt->config.settings)))
		return auxflow_out_of_memory(error);
	return 0;
}

/* A queue that ran dry joins again when a pipe brings more. */
static int admit_queues(struct auxflow_pt *pt, struct auxflow_error *error)
{
	bool timed = !pt->config.settings.trace.timeless;

	if (!pt->running)
		pt->config.needs = *pt->needs;
	for (size_t i = 0; timed && pt->has_new_data && i < pt->queue_count; i++) {
		struct aux_queue *queue = pt->queues[i];

		if (queue && !queue->on_heap && queue->sync.state != SYNC_AWAITS_RECORD &&
		    aux_merge_join(pt, queue, error))
			return -1;
	}
	pt->has_new_data = false;
	return 0;
}

/* The kernel is looked at only when trace is first due, by when its records have been seen. */
static void start_running(struct auxflow_pt *pt)
{
	if (pt->running)
		return;
	pt->running = pt->session->trace_has_begun = true;
	pt->config.kernel_start =
		auxflow_machine_kernel_start(auxflow_machines_host(pt->sideband.machines));
	sync_switch_begin(pt);
	aux_planner_begin(pt);
}

static int decode_until(struct auxflow_pt *pt, uint64_t time, struct auxflow_error *error)
{
	if (admit_queues(pt, error))
		return -1;
	if (pt->heap.count && pt->heap.items[0].key < time)
		start_running(pt);
	return aux_merge_until(pt, time, error);
}

/* Without time, a thread's trace is decoded when it exits. @tid is -1 for all that is left. */
static int decode_thread(struct auxflow_pt *pt, int32_t tid, struct auxflow_error *error)
{
	if (admit_queues(pt, error))
		return -1;
	for (size_t i = 0; i < pt->queue_count; i++) {
		struct aux_queue *queue = pt->queues[i];

		if (!queue || (tid != -1 && queue->owner.tid != tid))
			continue;
		start_running(pt);
		if (aux_merge_whole(pt, queue, error))
			return -1;
	}
	return 0;
}

/* Without time, each AUX-area sample is decoded when it is met, as its own thread's. */
static int decode_sample(struct auxflow_pt *pt, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	const struct auxflow_aux_data *data = record->aux;
	struct aux_queue *queue =
		data && data->queue < pt->queue_count ? pt->queues[data->queue] : NULL;

	if (!queue || !data->size)
		return 0;
	if (admit_queues(pt, error))
		return -1;
	start_running(pt);
	if (aux_owner_assign(&queue->owner, record->values.pid, record->values.tid))
		return auxflow_out_of_memory(error);
	aux_drop_origins(queue);
	queue->epoch = pt->epoch;
	queue->visible_buffers =
		pt->config.settings.snapshots ? SIZE_MAX : queue->visible_buffers + 1;
	return aux_merge_whole(pt, queue, error);
}

static int decode_before(struct auxflow_pt *pt, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	int32_t ids[3]; /* of an EXIT record: pid, ppid and tid */

	if (!pt->config.settings.trace.timeless) {
		uint64_t time = ticks_of(pt, record->values.time);

		return time ? decode_until(pt, time, error) : 0;
	}
	if (pt->config.settings.aux_samples)
		return record->type == PERF_RECORD_SAMPLE ? decode_sample(pt, record, error) : 0;
	if (record->type != PERF_RECORD_EXIT)
		return 0;
	memcpy(ids, record->bytes + sizeof(struct perf_event_header), sizeof(ids));
	return decode_thread(pt, ids[2], error);
}

/* Lost data is known from its record alone, and causes no resynchronisation. */
static int report_loss(struct auxflow_pt *pt, const struct auxflow_record *record,
		       struct auxflow_error *error)
{
	const struct auxflow_values *values = &record->values;
	struct auxflow_trace_error lack = { .code = PT_ERROR_LOST,
					    .cpu = values->cpu,
					    .pid = values->pid,
					    .tid = values->tid,
					    .machine_pid = values->machine_pid,
					    .vcpu = values->vcpu,
					    .time = values->time };
	uint64_t flags;

	memcpy(&flags, record->bytes + AUX_FLAGS_AT, sizeof(flags));
	if (!(flags & PERF_AUX_FLAG_TRUNCATED))
		return 0;
	if (auxflow_note_damage(pt->session, &(struct auxflow_damage){ .cause = AUXFLOW_CAUSE_LOST,
								       .count = 1 }))
		return auxflow_out_of_memory(error);
	return aux_emit_error(pt, &lack, error);
}

int auxflow_pt_catch_up(struct auxflow_pt *pt, const struct auxflow_record *record,
			struct auxflow_error *error)
{
	struct cpu_switch next = cpu_switch_of_record(&pt->sideband, record);

	if (decode_before(pt, record, error))
		return -1;
	pt->epoch++;
	if (pt->log)
		pt_log_record(pt->log, record);
	if (record->type == PERF_RECORD_AUX)
		return report_loss(pt, record, error);
	return next.kind ? sync_switch_follow(pt, &next, error) : 0;
}

/* Switches cannot be synced with guests about, so the first switch in one ends that for good. */
int auxflow_pt_switch(struct auxflow_pt *pt, const struct auxflow_switch *change,
		      struct auxflow_error *error)
{
	struct cpu_switch next = cpu_switch_of_change(&pt->sideband, change);

	if (!change->in_guest)
		return sync_switch_follow(pt, &next, error);
	pt->sideband.has_guest_sideband = true;
	if (sync_switch_end(pt, error))
		return -1;
	pt->epoch++;
	if (aux_sideband_switch_guest(&pt->sideband, change, error))
		return auxflow_fail_in(error, pt->session->source->recording->path);
	return 0;
}

int auxflow_pt_finish(struct auxflow_pt *pt, struct auxflow_error *error)
{
	if (pt->config.settings.trace.timeless) {
		for (size_t i = 0; i < pt->queue_count; i++)
			if (pt->queues[i] && !pt->queues[i]->visible_buffers)
				pt->queues[i]->visible_buffers = 1;
		if (decode_thread(pt, -1, error))
			return -1;
	} else if (decode_until(pt, UINT64_MAX, error) || sync_switch_end(pt, error) ||
		   decode_until(pt, UINT64_MAX, error)) {
		return -1;
	}
	return pt->log ? pt_log_finish(pt->log, error) : 0;
}
