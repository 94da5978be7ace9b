/* VM time correlation: gathers a recording's buffers, and scans them one queue after another. */
#include "pt/vm_time/correlate.h"
#include "util/sized.h"

#include <auxflow/pt.h>
#include <private/host.h>
#include <stdlib.h>

struct queue {
	struct auxflow_aux_data *buffers;
	size_t count, capacity;
	bool has_psb;
};

struct pass {
	const struct auxflow_pt_correlation *job;
	struct auxflow_error *error;
	bool dry_run;
	struct auxflow_arena arena;
	struct pt_clock_config config;
	struct vm_offsets offsets;
	struct auxflow_table queues; /* by number */
	uint32_t queue_limit;
};

static int check_settings(struct pass *pass, struct auxflow_source *source)
{
	const struct auxflow_pt_settings *settings = pass->job->settings;
	const char *path = source->recording->path;

	if (!source->visit_aux)
		return auxflow_fail(pass->error, "%s: VM time correlation needs a file, not a pipe",
				    path);
	if (!settings)
		return auxflow_fail(pass->error, "%s: VM time correlation needs an Intel PT trace",
				    path);
	if (settings->trace.timeless || !settings->has_mtc)
		return auxflow_fail(
			pass->error,
			"%s: VM time correlation needs a trace with times and MTC packets", path);
	pass->config =
		pt_clock_configure(settings->mtc_shift, settings->crystal_numerator,
				   settings->crystal_denominator, settings->trace.base_ratio);
	return 0;
}

static int gather(void *argument, const struct auxflow_aux_data *data)
{
	struct pass *pass = argument;
	struct queue *queue = auxflow_table_get(&pass->queues, data->queue);

	if (!data->size)
		return 0;
	if (!queue) {
		queue = auxflow_arena_alloc(&pass->arena, sizeof(*queue));
		if (!queue || auxflow_table_put(&pass->queues, data->queue, queue))
			return auxflow_out_of_memory(pass->error);
	}
	if (auxflow_grow(&queue->buffers, &queue->capacity, queue->count + 1, sizeof(*data)))
		return auxflow_out_of_memory(pass->error);
	queue->buffers[queue->count++] = *data;
	queue->has_psb = queue->has_psb || auxflow_pt_find_psb(data->bytes, data->size);
	if (data->queue >= pass->queue_limit)
		pass->queue_limit = data->queue + 1;
	return 0;
}

/*
 * Snapshots are each taken alone, so what they repeat is changed alike in both, and a decoder can
 * still join them. perf blanks the repeats instead, and with them trace that it has not seen.
 */
static int scan_buffer(struct pass *pass, struct vm_scan *scan, struct auxflow_aux_data data,
		       bool is_first)
{
	const struct auxflow_pt_correlation *job = pass->job;

	if (!pass->dry_run && !(data.bytes = job->writable(job->argument, &data, pass->error)))
		return -1;
	if (data.from_sample)
		data.reference =
			auxflow_time_to_ticks(&pass->job->settings->trace.clock, data.reference);
	if (is_first || pass->job->settings->snapshots || pass->job->settings->aux_samples)
		vm_scan_restart(scan, data.reference);
	vm_scan_buffer(scan, &data);
	return pass->offsets.out_of_memory ? auxflow_out_of_memory(pass->error) : 0;
}

static int scan_queue(struct pass *pass, const struct queue *queue)
{
	struct vm_scan scan = {
		.offsets = &pass->offsets,
		.config = &pass->config,
		.report = pass->job->report,
		.dry_run = pass->dry_run,
		.errata = (uint8_t)pass->job->settings->errata,
	};

	for (size_t i = 0; i < queue->count; i++) {
		if (scan_buffer(pass, &scan, queue->buffers[i], i == 0))
			return -1;
	}
	return 0;
}

/*
 * A queue can use only the offsets that those before it have found, so their order shows in the
 * result. It is that of perf's heap, where none has a time yet.
 */
static int scan_queues(struct pass *pass)
{
	struct auxflow_heap heap = { 0 };
	int result = 0;

	for (uint32_t number = 0; !result && number < pass->queue_limit; number++) {
		struct queue *queue = auxflow_table_get(&pass->queues, number);

		if (queue && queue->has_psb && auxflow_heap_push(&heap, 0, queue))
			result = auxflow_out_of_memory(pass->error);
	}
	while (!result && heap.count)
		result = scan_queue(pass, auxflow_heap_pop(&heap));
	free(heap.items);
	return result;
}

static void free_queue(void *queue)
{
	free(((struct queue *)queue)->buffers);
}

static int run_pass(struct pass *pass, struct auxflow_source *source)
{
	bool failed = vm_offsets_parse(&pass->offsets, pass->job->arguments, pass->error) ||
		      check_settings(pass, source) ||
		      source->visit_aux(source, gather, pass, pass->error) || scan_queues(pass);

	auxflow_table_free(&pass->queues, free_queue);
	auxflow_table_free(&pass->offsets.by_vmcs, free);
	auxflow_arena_free(&pass->arena);
	return failed ? -1 : 0;
}

static int check_arguments(const char *arguments, struct auxflow_error *error)
{
	struct vm_offsets offsets = { 0 };
	int result = vm_offsets_parse(&offsets, arguments, error);

	auxflow_table_free(&offsets.by_vmcs, free);
	return result;
}

int auxflow_pt_has_host_time(struct auxflow_source *source,
			     const struct auxflow_pt_correlation *job, struct auxflow_error *error)
{
	if (check_arguments(job->arguments, error))
		return -1;

	struct auxflow_source *reader = source->reopen ? source->reopen(source, error) : NULL;

	if (!reader)
		return source->reopen ? -1 : 0;

	/* A stream without functions drops what it is given. */
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
	struct auxflow_pt_correlation silent = { .report = nowhere, .settings = job->settings };
	struct pass pass = { .job = &silent, .error = error, .dry_run = true };
	int result = nowhere ? run_pass(&pass, reader) : auxflow_out_of_memory(error);

	if (nowhere)
		fclose(nowhere);
	reader->close(reader);
	return result < 0 ? -1 : pass.offsets.met_host_time && !pass.offsets.met_guest_time;
}

int auxflow_pt_correlate(struct auxflow_source *source, const struct auxflow_pt_correlation *job,
			 struct auxflow_error *error)
{
	struct auxflow_pt_correlation known;

	if (sized_copy(&known, sizeof(known), job, "auxflow_pt_correlation", error))
		return -1;
	job = &known;

	struct pass pass = {
		.job = job,
		.error = error,
		.dry_run = auxflow_pt_correlation_is_dry(job->arguments),
	};

	return run_pass(&pass, source);
}
