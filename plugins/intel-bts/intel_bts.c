/*
 * The BTS decoder: when each buffer is decoded. Records have no time of their own, so a whole
 * buffer comes out once the sideband has reached the time at which it was read, or when its thread
 * exits.
 */
#include "bts.h"

#include <stdlib.h>

#define AUX_TYPE_INTEL_BTS 2

/* AUXTRACE_INFO */
struct info {
	struct perf_event_header header;
	uint32_t aux_type, reserved;
	uint64_t pmu_type, time_shift, time_multiplier, time_zero, has_time_zero, snapshot;
};

struct buffer {
	struct buffer *next;
	struct auxflow_aux_data data;
};

struct queue {
	struct bts_owner owner;
	struct buffer *first, **end; /* not yet decoded */
	struct buffer *previous;     /* the last snapshot, which the next may repeat */
	bool scheduled;
};

struct bts {
	struct auxflow_session *session;
	struct bts_walker *walker;
	struct auxflow_clock clock;
	bool snapshot;
	struct auxflow_table queues;  /* by number */
	struct auxflow_table threads; /* by tid, the lowest queue of each */
	struct auxflow_heap schedule; /* queues by the reference of their first buffer */
};

static const struct auxflow_event *find_traced_event(const struct auxflow_recording *recording,
						     uint32_t pmu_type)
{
	for (size_t i = 0; i < recording->event_count; i++) {
		if (recording->events[i]->attr->type == pmu_type && recording->events[i]->id_count)
			return recording->events[i];
	}
	return NULL;
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct auxflow_trace *trace = setup->trace;
	struct info info;
	struct bts *bts;

	if (setup->info->size < sizeof(info))
		return auxflow_fail(error, "the AUXTRACE_INFO record is too short for Intel BTS");
	memcpy(&info, setup->info->bytes, sizeof(info));
	if (info.time_shift > 63)
		return auxflow_fail(error, "the AUXTRACE_INFO record has an impossible time shift");
	bts = calloc(1, sizeof(*bts));
	if (bts)
		bts->walker = bts_walker_create(setup);
	if (!bts || !bts->walker) {
		free(bts);
		return auxflow_out_of_memory(error);
	}
	bts->session = setup->session;
	bts->clock =
		(struct auxflow_clock){ info.time_zero, info.time_multiplier, info.time_shift };
	bts->snapshot = info.snapshot;

	trace->event =
		find_traced_event(auxflow_session_source(setup->session)->recording, info.pmu_type);
	trace->aux_type = AUX_TYPE_INTEL_BTS;
	trace->kinds = AUXFLOW_STEP_BRANCH;
	trace->timeless = true;
	trace->traces_kernel = trace->event && !trace->event->attr->exclude_kernel;
	trace->clock = bts->clock;
	*self = bts;
	return 1;
}

/* NULL if out of memory. */
static struct queue *find_queue(struct bts *bts, const struct auxflow_aux_data *data)
{
	struct queue *queue = auxflow_table_get(&bts->queues, data->queue);
	const struct queue *rival = auxflow_table_get(&bts->threads, (uint32_t)data->tid);

	if (queue)
		return queue;
	queue = calloc(1, sizeof(*queue));
	if (!queue || auxflow_table_put(&bts->queues, data->queue, queue)) {
		free(queue);
		return NULL;
	}
	queue->owner = (struct bts_owner){ data->queue, data->cpu, -1, data->tid };
	queue->end = &queue->first;
	if (rival && rival->owner.queue < data->queue)
		return queue;
	return auxflow_table_put(&bts->threads, (uint32_t)data->tid, queue) ? NULL : queue;
}

static int schedule(struct bts *bts, struct queue *queue, struct auxflow_error *error)
{
	if (queue->scheduled || !queue->first)
		return 0;
	if (auxflow_heap_push(&bts->schedule, queue->first->data.reference, queue))
		return auxflow_out_of_memory(error);
	queue->scheduled = true;
	return 0;
}

static int queue_data(void *self, const struct auxflow_aux_data *data, struct auxflow_error *error)
{
	struct queue *queue = find_queue(self, data);
	struct buffer *buffer = queue ? malloc(sizeof(*buffer)) : NULL;

	if (!buffer)
		return auxflow_out_of_memory(error);
	*buffer = (struct buffer){ .data = *data };
	*queue->end = buffer;
	queue->end = &buffer->next;
	return schedule(self, queue, error);
}

static struct bts_records records_of(const struct buffer *buffer)
{
	return (struct bts_records){ buffer->data.bytes, buffer->data.size / BTS_RECORD_SIZE };
}

static void release(struct bts *bts, struct buffer *buffer)
{
	struct auxflow_source *source = auxflow_session_source(bts->session);

	if (buffer && source->release)
		source->release(source, buffer->data.bytes, buffer->data.size);
	free(buffer);
}

static int decode_first(struct bts *bts, struct queue *queue, struct auxflow_error *error)
{
	struct buffer *buffer = queue->first;
	struct bts_records records = records_of(buffer);

	if (queue->previous && bts_drop_overlap(records_of(queue->previous), &records))
		return auxflow_out_of_memory(error);
	if (bts_walk(bts->walker, &queue->owner, records, error) ||
	    auxflow_advance(bts->session, buffer->data.size, error))
		return -1;
	queue->first = buffer->next;
	if (!queue->first)
		queue->end = &queue->first;
	release(bts, bts->snapshot ? queue->previous : buffer);
	queue->previous = bts->snapshot ? buffer : NULL;
	return 0;
}

static int catch_up(struct bts *bts, uint64_t ticks, struct auxflow_error *error)
{
	while (bts->schedule.count && bts->schedule.items[0].key <= ticks) {
		struct queue *queue = auxflow_heap_pop(&bts->schedule);

		queue->scheduled = false;
		if ((queue->first && decode_first(bts, queue, error)) ||
		    schedule(bts, queue, error))
			return -1;
	}
	return 0;
}

static int finish_thread(struct bts *bts, const struct auxflow_record *exit,
			 struct auxflow_error *error)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid;
	} body;
	struct queue *queue;

	memcpy(&body, exit->bytes, sizeof(body));
	queue = auxflow_table_get(&bts->threads, body.tid);
	while (queue && queue->first) {
		if (decode_first(bts, queue, error))
			return -1;
	}
	return 0;
}

static int report_loss(struct bts *bts, const struct auxflow_record *aux,
		       struct auxflow_error *error)
{
	const struct auxflow_values *values = &aux->values;
	struct bts_owner owner = { .cpu = values->cpu, .pid = values->pid, .tid = values->tid };
	struct {
		struct perf_event_header header;
		uint64_t offset, size, flags;
	} body;

	memcpy(&body, aux->bytes, sizeof(body));
	if (!(body.flags & PERF_AUX_FLAG_TRUNCATED))
		return 0;
	return bts_report(bts->walker, &owner, BTS_LOST_DATA, 0, values->time, error);
}

static int process_event(void *self, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	struct bts *bts = self;
	uint64_t time = record->values.time;
	bool timed = time && time != UINT64_MAX && bts->clock.multiplier;

	if (catch_up(bts, timed ? auxflow_time_to_ticks(&bts->clock, time) : 0, error))
		return -1;
	if (record->type == PERF_RECORD_EXIT)
		return finish_thread(bts, record, error);
	return record->type == PERF_RECORD_AUX ? report_loss(bts, record, error) : 0;
}

static int flush(void *self, struct auxflow_error *error)
{
	return catch_up(self, UINT64_MAX, error);
}

static void free_queue(void *value)
{
	struct queue *queue = value;

	for (struct buffer *next; queue->first; queue->first = next) {
		next = queue->first->next;
		free(queue->first);
	}
	free(queue->previous);
	free(queue);
}

static void destroy(void *self)
{
	struct bts *bts = self;

	bts_walker_destroy(bts->walker);
	auxflow_table_free(&bts->queues, free_queue);
	auxflow_table_free(&bts->threads, NULL);
	free(bts->schedule.items);
	free(bts);
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "intel-bts",
		.summary = "decodes Intel's Branch Trace Store",
		.aux_type = AUX_TYPE_INTEL_BTS,
		.create = create,
		.queue_data = queue_data,
		.process_event = process_event,
		.flush = flush,
		.destroy = destroy,
	};

	return host_version >= AUXFLOW_PLUGIN_VERSION ? &plugin : NULL;
}
