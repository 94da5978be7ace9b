#include "command/stats.h"

#include "command/terminal.h"
#include "perfdata/perfdata.h"
#include <private/host.h>
#include <private/machines.h>
#include <stdlib.h>

/* Branches show all code that ran. The others are for traces that were recorded without them. */
#define ALL_THAT_HAS_AN_ADDRESS "bi1000000iowx"

static int parse_options(struct common_options *options, struct option_group own, const char *usage,
			 int argc, char **argv, struct auxflow_error *error)
{
	const struct option_group groups[] = { own, common_options_group(options), { 0 } };
	int parsed = common_options_parse(groups, usage, argc, argv, error);

	if (parsed <= 0)
		return parsed;
	if (options->itrace.given || options->itrace.disabled)
		return auxflow_fail(error, "%s reads the whole trace, and takes no --itrace",
				    argv[0]);
	if (itrace_option_apply(&options->itrace, ALL_THAT_HAS_AN_ADDRESS, false, error) ||
	    common_options_finish(options, error))
		return OPTIONS_FAILED;
	return 1;
}

int stats_run_command(const struct stats_command *command, int argc, char **argv)
{
	struct auxflow_error error;
	int parsed =
		parse_options(command->common, command->own, command->usage, argc, argv, &error);

	if (parsed == OPTIONS_ANSWERED ||
	    (parsed > 0 && !command->run(command->own.target, &error)))
		return EXIT_SUCCESS;
	fprintf(stderr, "auxflow: %s\n", error.message);
	return parsed > 0 ? EXIT_FAILURE : EXIT_USAGE;
}

/* Addresses that are not mapped share one entry. */
static struct image_use *use_image(struct recording_stats *stats, const struct auxflow_image *image)
{
	return auxflow_table_entry(&stats->images, (uintptr_t)image, &stats->arena,
				   sizeof(struct image_use));
}

static struct image_use *use_address(struct recording_stats *stats,
				     const struct auxflow_context *context, uint8_t cpumode,
				     uint64_t address)
{
	const struct auxflow_map *map =
		address ? auxflow_locate_target(context, cpumode, address).map : NULL;

	return use_image(stats, map ? map->image : NULL);
}

/* Notes the images at both ends, and returns the entry of the first. */
static struct image_use *use_edge(struct recording_stats *stats,
				  const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;
	const struct auxflow_edge *edge = sample->edge;
	struct image_use **known =
		edge_cache_find(&stats->edges, context, edge, auxflow_edge_site(context, edge));

	if (!*known && use_address(stats, context, edge->cpumode, edge->to))
		*known = use_address(stats, context, edge->cpumode, edge->from);
	return *known;
}

static uint8_t mode_after(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_USER;
	}
}

static bool use_stacks(struct recording_stats *stats, const struct auxflow_sample *sample)
{
	const struct auxflow_values *values = &sample->extra->values;
	const struct auxflow_context *context = sample->context;
	uint8_t mode = sample->edge->cpumode;
	bool ok = true;

	for (size_t i = 0; i < values->branch_count; i++)
		ok &= use_address(stats, context, mode, values->branches[i].from) &&
		      use_address(stats, context, mode, values->branches[i].to);
	for (size_t i = 0; i < values->callchain_length; i++) {
		if (values->callchain[i] >= (uint64_t)PERF_CONTEXT_MAX)
			mode = mode_after(values->callchain[i]);
		else
			ok &= use_address(stats, context, mode, values->callchain[i]) != NULL;
	}
	return ok;
}

static struct thread_use *use_thread(struct recording_stats *stats,
				     const struct auxflow_context *context)
{
	uint64_t key = (uint64_t)(uint32_t)context->machine_pid << 32 | (uint32_t)context->tid;
	struct thread_use *thread =
		auxflow_table_entry(&stats->thread_by_id, key, &stats->arena, sizeof(*thread));
	/* A guest without sideband is known by the process that runs it. */
	int32_t guest = context->machine_pid ? context->machine_pid : context->pid;

	if (!thread ||
	    auxflow_grow(&stats->threads, &stats->thread_capacity, stats->thread_count + 1,
			 sizeof(void *)) ||
	    (context->cpu >= 0 &&
	     !auxflow_table_entry(&stats->cpus, (uint64_t)context->cpu, &stats->arena, 1)) ||
	    (context->in_guest && guest > 0 &&
	     !auxflow_table_entry(&stats->guests, (uint64_t)guest, &stats->arena, 1)))
		return NULL;
	if (stats->thread_count < stats->thread_by_id.count)
		stats->threads[stats->thread_count++] = thread;
	thread->pid = context->pid;
	thread->tid = context->tid;
	thread->machine_pid = context->machine_pid;
	if (!thread->comm || !context->in_guest || context->machine_pid)
		thread->comm = context->task ? context->task->comm : NULL;
	return thread;
}

static void note_time(struct recording_stats *stats, uint64_t time)
{
	if (!time || time == UINT64_MAX)
		return;
	if (!stats->first_time || time < stats->first_time)
		stats->first_time = time;
	if (time > stats->last_time)
		stats->last_time = time;
}

static bool is_branch(const struct auxflow_event *event)
{
	return event->synthesized && event->attr->type == PERF_TYPE_HARDWARE &&
	       event->attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
}

static int count_samples(void *self, struct auxflow_samples *samples, struct auxflow_error *error)
{
	struct recording_stats *stats = self;
	const struct auxflow_context *context = NULL;
	struct thread_use *thread = NULL;

	for (size_t i = 0; i < samples->count; i++) {
		const struct auxflow_sample *sample = &samples->items[i];

		if (sample->kind != AUXFLOW_SAMPLE)
			continue;
		if (sample->context != context)
			thread = use_thread(stats, context = sample->context);

		struct image_use *use = use_edge(stats, sample);
		bool branched = is_branch(sample->event);

		if (!thread || !use || (sample->extra && !use_stacks(stats, sample)))
			return auxflow_out_of_memory(error);
		use->branches += branched;
		thread->branches += branched;
		stats->branches += branched;
		stats->samples += !sample->event->synthesized;
		if (sample->event->attr->sample_type & PERF_SAMPLE_TIME)
			note_time(stats, sample->time);
	}
	samples->count = 0;
	return 0;
}

static int count_record(void *self, struct auxflow_session *session,
			const struct auxflow_record *record, bool applied,
			struct auxflow_error *error)
{
	const uint8_t *body = record->bytes + sizeof(struct perf_event_header);
	struct recording_stats *stats = self;
	uint64_t lost[2]; /* after the event's id */

	if (applied)
		return 0;
	if (record->aux && !record->repeated)
		stats->trace_bytes += record->aux->size;
	if (record->type == PERF_RECORD_LOST) {
		memcpy(lost, body, sizeof(lost));
		stats->lost_records += lost[1];
	}
	if (record->type != AUXFLOW_RECORD_AUXTRACE_INFO || stats->aux_type)
		return 0;
	memcpy(&stats->aux_type, body, sizeof(stats->aux_type));
	return 0;
}

static int run(struct recording_stats *stats, const struct common_options *common,
	       struct auxflow_error *error)
{
	struct auxflow_session_options options = common_options_session(common);
	struct terminal terminal = { 0 };

	stats->sink = (struct auxflow_sink){ .size = sizeof(stats->sink),
					     .self = stats,
					     .record = count_record,
					     .select = count_samples };
	terminal_open(&terminal, false);
	options.source = stats->source;
	options.sink = &stats->sink;
	options.progress = terminal.shows_progress ? terminal_show_progress : NULL;
	options.progress_argument = &terminal;
	stats->session = auxflow_session_create(&options, error);
	if (!stats->session)
		return -1;
	stats->is_partial = auxflow_session_run(stats->session, &stats->failure);
	if (stats->is_partial)
		perfdata_check_size(stats->source, &stats->failure);
	terminal_settle(&terminal);
	if (stats->aux_type == AUX_TYPE_PT)
		stats->settings = auxflow_session_trace(stats->session)->settings;
	return 0;
}

int stats_gather(struct recording_stats *stats, const struct common_options *options,
		 struct auxflow_error *error)
{
	if (edge_cache_init(&stats->edges, sizeof(struct image_use *)))
		return auxflow_out_of_memory(error);
	stats->source = common_options_open(options, &(struct perfdata_options){ 0 }, error);
	if (!stats->source || run(stats, options, error) ||
	    findings_gather(&stats->findings, stats->session, error))
		return -1;

	const struct auxflow_error_count *errors;

	for (size_t i = 0; (errors = auxflow_session_error_count(stats->session, i)); i++)
		if (!use_image(stats, errors->image))
			return auxflow_out_of_memory(error);
	return 0;
}

int stats_check(const struct recording_stats *stats, struct auxflow_error *error)
{
	if (stats->is_partial)
		return auxflow_fail(error, "%s", stats->failure.message);
	return perfdata_check_size(stats->source, error);
}

void stats_free(struct recording_stats *stats)
{
	auxflow_session_destroy(stats->session);
	if (stats->source)
		stats->source->close(stats->source);
	auxflow_table_free(&stats->images, NULL);
	auxflow_table_free(&stats->cpus, NULL);
	auxflow_table_free(&stats->guests, NULL);
	auxflow_table_free(&stats->thread_by_id, NULL);
	auxflow_arena_free(&stats->arena);
	free((void *)stats->threads);
	free(stats->findings.items);
	edge_cache_free(&stats->edges);
}

const struct image_use *stats_image_use(const struct recording_stats *stats,
					const struct auxflow_image *image)
{
	return auxflow_table_get(&stats->images, (uintptr_t)image);
}

struct auxflow_image *stats_next_image(const struct recording_stats *stats,
				       struct auxflow_image *image)
{
	return auxflow_images_next(auxflow_session_images(stats->session), image);
}
