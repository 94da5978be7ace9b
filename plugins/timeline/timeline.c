/* "auxflow timeline": every call as a slice on its thread's track, for Perfetto or Chrome. */
#include "slices.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define DEFAULT_NAME "timeline"
#define MANY_SLICES 10000000

enum {
	OPTION_OUTPUT,
	OPTION_FORMAT,
	OPTION_MIN_DURATION
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to " DEFAULT_NAME
			    ".pftrace; - is standard output" },
	[OPTION_FORMAT] = { "format", AUXFLOW_OPTION_CHOICE, 0, "perfetto|json", NULL,
			    "the format (default: json for a FILE.json, else perfetto)" },
	[OPTION_MIN_DURATION] = { "min-duration", AUXFLOW_OPTION_DURATION, 0, "TIME", NULL,
				  "leave out shorter calls, as in 10us" },
};

struct timeline {
	struct slicer slicer;
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	bool timeless, names_output;
};

static void destroy(void *self)
{
	slicer_free(&((struct timeline *)self)->slicer);
}

static bool wants_json(const struct auxflow_setting *settings)
{
	const char *path = settings[OPTION_OUTPUT].text;
	const char *extension = path ? strrchr(path, '.') : NULL;

	if (settings[OPTION_FORMAT].given)
		return settings[OPTION_FORMAT].number;
	return extension && !strcasecmp(extension, ".json");
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct timeline *timeline = *self;
	const char *path = setup->settings[OPTION_OUTPUT].text;
	struct slicer *slicer = &timeline->slicer;
	bool json = wants_json(setup->settings);
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.smooth = true,
		.self = slicer,
		.take = slicer_take,
		.free_data = slicer_free_thread,
	};

	setup->rough_order = true;
	timeline->session = setup->session;
	timeline->itrace = setup->itrace;
	timeline->timeless = setup->trace->timeless;
	timeline->names_output = !path;
	slicer->shortest = setup->settings[OPTION_MIN_DURATION].number;
	slicer->shortest += !slicer->shortest;
	slicer->writer.format = json ? &chrome_format : &perfetto_format;
	slicer->writer.format->start(&slicer->writer);
	if (!(slicer->writer.calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	if (!path)
		path = json ? DEFAULT_NAME ".json" : DEFAULT_NAME ".pftrace";
	return auxflow_report_open(&slicer->writer.out, setup, path, error) ? -1 : 1;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	return auxflow_calls_follow(((struct timeline *)self)->slicer.writer.calls, flow, error);
}

/* Marks the track of the thread with the ids in @context. A thread gets one only if @is_traced. */
static int mark(struct timeline *timeline, struct auxflow_context context, bool is_traced,
		const char *name, uint64_t time, struct auxflow_error *error)
{
	struct auxflow_machines *machines = auxflow_session_machines(timeline->session);
	struct auxflow_machine *machine =
		context.machine_pid ? auxflow_machines_find(machines, context.machine_pid)
				    : auxflow_machines_host(machines);
	struct auxflow_task nobody = { .pid = context.pid, .tid = context.tid, .comm = "" };
	const struct auxflow_task *task =
		machine ? auxflow_machine_find_task(machine, context.tid) : NULL;
	int32_t cpu = context.machine_pid ? context.vcpu : context.cpu;
	struct slicer *slicer = &timeline->slicer;

	context.task = task ? task : &nobody;
	context.in_guest = context.machine_pid;
	if (!auxflow_wants_time(timeline->itrace, time) ||
	    !auxflow_wants_context(timeline->session, &context))
		return 0;

	struct auxflow_thread thread = { .pid = context.pid,
					 .tid = context.tid,
					 .machine_pid = context.machine_pid,
					 .cpu = context.tid <= 0 ? cpu : -1,
					 .in_guest = context.in_guest,
					 .comm = context.task->comm };
	const struct track *track = slicer_track(slicer, &thread, is_traced);

	if (!track)
		return is_traced ? auxflow_out_of_memory(error) : 0;
	slicer->writer.format->mark(&slicer->writer, track, name,
				    timeline->timeless || !time ? track->latest : time);
	return auxflow_report_write_if_full(&slicer->writer.out, error);
}

static int context_switch(void *self, const struct auxflow_switch *change,
			  struct auxflow_error *error)
{
	struct auxflow_context context = { .pid = change->pid,
					   .tid = change->tid,
					   .cpu = change->cpu,
					   .machine_pid = change->machine_pid,
					   .vcpu = change->vcpu };
	const char *what = !change->out	       ? "switched in"
			   : change->preempted ? "preempted"
					       : "switched out";
	int32_t cpu = change->machine_pid ? change->vcpu : change->cpu;
	char name[48];

	/* Without a clock there is no saying where in the trace it belongs. */
	if (((struct timeline *)self)->timeless)
		return 0;
	snprintf(name, sizeof(name), "%s on CPU %d", what, cpu);
	return mark(self, context, !change->cpu_wide, cpu < 0 ? what : name, change->time, error);
}

static int auxtrace_error(void *self, const struct auxflow_trace_error *trace_error,
			  struct auxflow_error *error)
{
	struct auxflow_context context = { .pid = trace_error->pid,
					   .tid = trace_error->tid,
					   .cpu = trace_error->cpu,
					   .machine_pid = trace_error->machine_pid,
					   .vcpu = trace_error->vcpu };
	char name[128];

	snprintf(name, sizeof(name), "error: %.*s", (int)sizeof(trace_error->message),
		 trace_error->message);
	return mark(self, context, true, name, trace_error->time, error);
}

static int flush(void *self, struct auxflow_error *error)
{
	struct timeline *timeline = self;
	struct slicer *slicer = &timeline->slicer;
	struct writer *writer = &slicer->writer;

	if (auxflow_calls_finish(writer->calls, error))
		return -1;
	if (writer->format->finish)
		writer->format->finish(writer);
	if (auxflow_report_publish(&writer->out, error))
		return -1;
	auxflow_calls_warn(writer->calls);
	if (timeline->timeless)
		auxflow_warn("the trace has no clock, so an instruction is drawn as 1 ns");
	if (writer->origin)
		auxflow_warn("times in the file count from second %" PRIu64 "; add that for --time",
			     writer->origin / 1000000000);
	if (slicer->too_deep)
		auxflow_warn("%" PRIu64
			     " calls lie deeper than Perfetto can show, and have no slices "
			     "of their own; --symbols can choose among them",
			     slicer->too_deep);
	if (!slicer->slices)
		auxflow_warn("the timeline is empty: no call passes the filters");
	if (slicer->slices > MANY_SLICES)
		auxflow_warn("%" PRIu64 " slices may be too many for a viewer; try --min-duration",
			     slicer->slices);
	if (timeline->names_output)
		fprintf(stderr, "auxflow: wrote %s\n", writer->out.output.path);
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "timeline",
		      .summary = "write every call as a Perfetto or Chrome trace",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct timeline),
		      .create = create, .context_switch = context_switch,
		      .auxtrace_error = auxtrace_error, .synthesize = synthesize, .flush = flush,
		      .destroy = destroy)
