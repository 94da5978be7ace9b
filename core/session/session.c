/* Takes records from the source and passes each to all that follow it, in perf's order. */
#include "callstack/perf/stacks.h"
#include "machine/machines.h"
#include "session/cpus.h"
#include "session/internal.h"
#include "symbols/image.h"
#include "symbols/store.h"
#include "util/sized.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MOST_THREADS 1024
/* Shells keep the higher ones for themselves. */
#define HIGHEST_EXIT_STATUS 125

/* A sink is not copied, so a member added after these may be read only if its size covers it. */
#define FIRST_SINK_SIZE (offsetof(struct auxflow_sink, write) + sizeof(void *))

/* The host may have been built with older or newer headers. */
static int adopt_options(struct auxflow_session *session,
			 const struct auxflow_session_options *given, struct auxflow_error *error)
{
	struct auxflow_session_options *options = &session->options;

	if (sized_copy(options, sizeof(*options), given, "auxflow_session_options", error))
		return -1;
	if (!options->source || !options->sink)
		return auxflow_fail(error, "a session needs a source and a sink");
	if (options->sink->size < FIRST_SINK_SIZE)
		return auxflow_fail(error, "struct auxflow_sink gives %zu as its size",
				    options->sink->size);
	if (sized_check(options->sink, options->sink->size, sizeof(*options->sink), "auxflow_sink",
			error) ||
	    (options->itrace && sized_copy(&session->itrace, sizeof(session->itrace),
					   options->itrace, "auxflow_itrace", error)) ||
	    (options->filter && sized_copy(&session->filter, sizeof(session->filter),
					   options->filter, "auxflow_filter", error)))
		return -1;
	session->itrace.size = sizeof(session->itrace);
	options->itrace = options->itrace ? &session->itrace : NULL;
	session->source = options->source;
	session->sink = options->sink;
	return 0;
}

static int set_up(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct auxflow_session_options *options = &session->options;
	const char *stats = getenv("AUXFLOW_STATS");
	unsigned threads = options->jobs ? options->jobs : cpus_available();

	session->pool = pool_create(threads < MOST_THREADS ? threads : MOST_THREADS);
	if (!session->pool)
		return auxflow_out_of_memory(error);
	session->stats.is_wanted = stats && *stats && *stats != '0';
	pool_time_jobs(session->pool, session->stats.is_wanted);
	if (pipeline_create(session, error) || plugins_open(session, error))
		return -1;
	session->edges = edge_pool_create(&session->next_edge_id);
	if (!session->edges)
		return auxflow_out_of_memory(error);
	session->images = images_open(options->images, session->source->recording, error);
	session->machines = session->images ? machines_create(session->images, error) : NULL;
	progress_begin(session);
	return session->machines ? 0 : -1;
}

struct auxflow_session *auxflow_session_create(const struct auxflow_session_options *options,
					       struct auxflow_error *error)
{
	struct auxflow_session *session = calloc(1, sizeof(*session));

	if (!session) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	if (!adopt_options(session, options, error) && !set_up(session, error))
		return session;
	auxflow_session_destroy(session);
	return NULL;
}

void auxflow_session_destroy(struct auxflow_session *session)
{
	if (!session)
		return;
	if (session->pool)
		pipeline_destroy(session);
	plugins_stop(session);
	pool_destroy(session->pool);
	edge_pool_put(session->edges);
	error_counts_free(&session->error_counts);
	shards_free(&session->shards);
	if (session->machines)
		machines_destroy(session->machines);
	if (session->images)
		images_close(session->images);
	free(session);
}

struct auxflow_machines *auxflow_session_machines(struct auxflow_session *session)
{
	return session->machines;
}

const struct auxflow_trace *auxflow_session_trace(const struct auxflow_session *session)
{
	return &session->trace;
}

struct auxflow_source *auxflow_session_source(struct auxflow_session *session)
{
	return session->source;
}

void auxflow_set_exit_status(struct auxflow_session *session, int status)
{
	if (status < 0 || status > HIGHEST_EXIT_STATUS)
		status = HIGHEST_EXIT_STATUS;
	if (status > session->exit_status)
		session->exit_status = status;
}

int auxflow_session_exit_status(const struct auxflow_session *session)
{
	return session->exit_status;
}

static bool may_change_events(uint32_t type)
{
	return type == AUXFLOW_RECORD_ATTR || type == AUXFLOW_RECORD_TRACING_DATA ||
	       type == AUXFLOW_RECORD_EVENT_UPDATE || type == AUXFLOW_RECORD_FEATURE ||
	       type == AUXFLOW_RECORD_AUXTRACE_INFO;
}

static int show_sink(struct auxflow_session *session, const struct auxflow_record *record,
		     bool applied, struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;

	return sink->record && sink->record(sink->self, session, record, applied, error) < 0 ? -1
											     : 0;
}

static int take_aux_data(struct auxflow_session *session, const struct auxflow_aux_data *data,
			 struct auxflow_error *error)
{
	if (!data || session->queued_ahead)
		return 0;
	if (plugins_want_aux(session, data))
		return plugins_queue_aux(session, data, error);
	session->unwanted_aux = *data;
	return 0;
}

static int follow(struct auxflow_session *session, const struct auxflow_record *record,
		  struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;
	bool decoding = session->options.itrace;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return record->event && !record->ignored
			       ? session_emit_sample(session, record, error)
			       : 0;
	case AUXFLOW_RECORD_ATTR:
		return record->event && sink->add_event
			       ? sink->add_event(sink->self, record->event, error)
			       : 0;
	case AUXFLOW_RECORD_AUXTRACE_INFO:
		return decoding && !session->synthesizers ? plugins_start(session, record, error)
							  : 0;
	case AUXFLOW_RECORD_AUXTRACE:
		return take_aux_data(session, record->aux, error);
	case AUXFLOW_RECORD_AUXTRACE_ERROR:
		return decoding && record->error
			       ? session_emit_stored_error(session, record->error, error)
			       : 0;
	case AUXFLOW_RECORD_FINISHED_ROUND:
		/* More may be a long time coming. */
		return session->source->recording->is_pipe ? session_drain(session, error) : 0;
	default:
		return record->ignored ? 0 : machines_apply(session->machines, record, error);
	}
}

static int take_record(struct auxflow_session *session, const struct auxflow_record *record,
		       struct auxflow_error *error)
{
	struct auxflow_aux_data *unwanted = &session->unwanted_aux;
	int replayed = shards_take_record(session, record, error);

	if (replayed)
		return replayed < 0 ? -1 : 0;
	if (may_change_events(record->type) && session_drain(session, error))
		return -1;
	if (record->type < AUXFLOW_RECORD_ATTR && !record->repeated &&
	    plugins_process(session, record, error))
		return -1;
	if (show_sink(session, record, false, error) || follow(session, record, error) < 0 ||
	    show_sink(session, record, true, error))
		return -1;
	if (unwanted->bytes) {
		/* A posted record may still point at them. */
		if (session_drain(session, error))
			return -1;
		session->source->release(session->source, unwanted->bytes, unwanted->size);
		unwanted->bytes = NULL;
	}
	return session_close_full_batch(session, error);
}

/* Serial is all that the session's thread does besides jobs, and all that jobs do in turn. */
static void print_stats(const struct auxflow_session *session)
{
	struct timespec process;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &process);

	double total = (double)process.tv_sec + (double)process.tv_nsec / 1e9;
	double serial = thread_cpu_seconds() - pool_helping_seconds(session->pool) +
			session->pipeline.ordered_seconds;
	uint64_t short_cut_steps = 0;

	for (unsigned i = 0; i < pool_size(session->pool); i++)
		short_cut_steps += session->pipeline.memories[i].short_cut_steps;
	fprintf(stderr,
		"auxflow: stats: serial_seconds=%.4f total_seconds=%.4f threads=%u "
		"pieces_used=%" PRIu64 " pieces_wasted=%" PRIu64 " rewinds=%" PRIu64
		" reference_actions=%" PRIu64 " short_cut_steps=%" PRIu64 " windows=%" PRIu64
		" steps_in_order=%" PRIu64 "\n",
		serial, total, pool_size(session->pool), session->stats.chunks_used,
		session->stats.chunks_wasted, session->stats.rewinds,
		(uint64_t)session->stats.reference_actions, short_cut_steps, session->stats.windows,
		(uint64_t)session->stats.steps_in_order);
}

static bool read_record(struct auxflow_session *session, struct auxflow_record *record)
{
	int more = session->source->next(session->source, record, &session->read_error);

	session->has_read_all = more == 0;
	session->is_unreadable = more < 0;
	return more > 0;
}

/* Failures of the inputs wait until what could be read has been decoded and written. */
static int check_inputs(struct auxflow_session *session, struct auxflow_error *error)
{
	if (session->has_read_all)
		read_record(session, &(struct auxflow_record){ 0 });
	if (!session->is_unreadable)
		return images_check_files(session->images, error);
	*error = session->read_error;
	return -1;
}

int auxflow_publish(struct auxflow_session *session, struct auxflow_output *output,
		    struct auxflow_error *error)
{
	if (!output->is_stream && check_inputs(session, error))
		return -1;
	session->has_published |= !output->is_stream;
	return auxflow_output_finish(output, error);
}

int auxflow_session_run(struct auxflow_session *session, struct auxflow_error *error)
{
	struct auxflow_error later;
	struct auxflow_record record = { 0 };
	int result = 0;

	blank(error);
	while (!result && read_record(session, &record))
		result = take_record(session, &record, error);
	if (!result || session->finished)
		result = shards_end_records(session, error) ? -1 : plugins_flush(session, error);
	result |= session_drain(session, result ? &later : error);
	if (result && !error->message[0])
		auxflow_fail(error, "the decoder or the sink failed without saying why");
	if (session->stats.is_wanted)
		print_stats(session);
	if (result)
		return -1;
	/* What happens to the inputs after the last report is complete no longer matters. */
	return session->has_published ? 0 : check_inputs(session, error);
}
