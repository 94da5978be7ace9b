/* Shows samples to a filter. From one to the next, only what differs is written. */
#include "dlfilter/exit_trap.h"
#include "dlfilter/host.h"
#include "sample/sample.h"

static void show_context(struct dlfilter *filter, const struct auxflow_context *context)
{
	struct dlfilter_sample *shown = &filter->shown;

	filter->context = context;
	filter->comm = context->task ? context->task->comm : ":-1";
	filter->thread_hidden_by =
		filter_passes_task(filter->places.filter, context->task) ? 0 : HIDDEN_BY_THREAD;
	shown->pid = context->pid;
	shown->tid = context->tid;
	shown->cpu = context->cpu;
	shown->machine_pid = context->machine_pid;
	shown->vcpu = context->vcpu;
}

/* All that is the same in the samples of one event, unless they have extra values. */
static void show_values(struct dlfilter *filter, const struct auxflow_sample *sample)
{
	const struct auxflow_event *event = sample->event;
	const struct auxflow_values *values = sample_values(sample);
	struct dlfilter_sample *shown = &filter->shown;

	filter->event = event;
	filter->shows_values = sample->extra;
	shown->event_name = event->name ? event->name : "unknown";
	shown->addr_is_code =
		addr_is_code(event->attr) && (event->attr->sample_type & PERF_SAMPLE_ADDR);
	shown->id = sample_id(sample, values->id);
	shown->stream_id = sample_id(sample, values->stream_id);
	/* perf leaves it out of the samples that it makes. */
	shown->misc = sample_was_recorded(sample) ? values->misc : 0;
	shown->weight = values->weight;
	shown->instruction_latency = values->instruction_latency;
	shown->retire_latency = values->retire_latency;
	shown->transaction = values->transaction;
	shown->data_source = values->data_source;
	shown->physical_address = values->physical_address;
	shown->data_page_size = values->data_page_size;
	shown->code_page_size = values->code_page_size;
	shown->cgroup = values->cgroup;
	shown->raw = values->raw;
	shown->raw_size = (uint32_t)values->raw_size;
	shown->branches = values->branches;
	shown->branch_count = values->branch_count;
	shown->callchain = values->callchain;
	shown->callchain_length = values->callchain_length;
}

static inline void show(struct dlfilter *filter, const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	struct dlfilter_sample *shown = &filter->shown;

	if (sample->context != filter->context)
		show_context(filter, sample->context);
	if (sample->event != filter->event || sample->extra || filter->shows_values)
		show_values(filter, sample);
	shown->ip = edge->from;
	shown->addr = edge->to;
	shown->flags = edge->flags;
	shown->cpumode = edge->cpumode;
	shown->time = sample->time;
	shown->period = sample->period;
	shown->ipc_instructions = sample->ipc_instructions;
	shown->ipc_cycles = sample->ipc_cycles;
}

static void note_failure(struct dlfilter *filter, enum dlfilter_hook hook, int code)
{
	filter->failed = true;
	dlfilter_fail(filter, hook == DLFILTER_EARLY ? "filter_event_early" : "filter_event", code,
		      &filter->failure);
}

bool dlfilter_keeps(struct dlfilter *filter, const struct auxflow_sample *sample,
		    enum dlfilter_hook hook)
{
	if (filter->failed || !filter->hooks[hook])
		return !filter->failed;
	show(filter, sample);
	filter->sample = sample;

	int verdict = filter->hooks[hook](filter->data, &filter->shown, filter);

	filter->sample = NULL;
	if (verdict < 0)
		note_failure(filter, hook, verdict);
	return !verdict;
}

int dlfilter_check(const struct dlfilter *filter, struct auxflow_error *error)
{
	if (filter->failed)
		*error = filter->failure;
	return filter->failed ? -1 : 0;
}

int dlfilter_exit_status(const struct dlfilter *filter)
{
	return filter ? filter->exit_status : -1;
}

bool dlfilter_admits(struct dlfilter *filter)
{
	if (!filter->failed)
		capture_mark(filter->capture, filter->admitted++);
	return !filter->failed;
}

int dlfilter_run_batch(struct dlfilter *filter, const struct filter *builtin,
		       struct auxflow_samples *samples, void (*choose)(void *argument),
		       void *argument, struct auxflow_error *error)
{
	if (dlfilter_check(filter, error))
		return -1;
	filter->places.filter = builtin;
	filter->context = NULL;
	filter->event = NULL;
	filter->admitted = 0;
	capture_divert(filter->capture, CAPTURE_HOLD);
	filter->exit_status = exit_trap_run(choose, argument);
	filter->sample = NULL;
	samples->count = filter->admitted;
	capture_mark(filter->capture, samples->count);
	capture_restore(filter->capture);
	if (filter->exit_status >= 0) {
		filter->failed = true;
		auxflow_fail(&filter->failure, "dlfilter %s: it called exit()", filter->path);
	}
	if (capture_insert(filter->capture, samples, error))
		return -1;
	return filter->places.failed || filter->source_lines.out_of_memory
		       ? auxflow_out_of_memory(error)
		       : 0;
}
