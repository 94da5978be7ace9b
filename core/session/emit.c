/* The ways into the open batch, and the count of trace bytes that decides where a shard lies. */
#include "callstack/perf/stacks.h"
#include "session/internal.h"

#include <private/host.h>

/* A batch is sent off after this much trace even if it is nearly empty, so output never lags. */
#define TRACE_PER_REPORT (1 << 20)
/* A posted sample costs as much memory as many steps. */
#define MOST_POSTED 1024
/* With CYC packets and few samples, a chunk's marks are far larger than its steps. */
#define MOST_HELD_MARKS (32 << 10)

int session_close_full_batch(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct batch *batch = session->pipeline.open;

	if (batch->next_order < batch->step_limit && batch->held_marks < MOST_HELD_MARKS &&
	    batch->posted.count + batch->notice_count < MOST_POSTED)
		return 0;
	return pipeline_close_batch(session, error);
}

int auxflow_emit_run(struct auxflow_session *session, const struct auxflow_run *run,
		     struct auxflow_hold *hold, struct auxflow_error *error)
{
	struct auxflow_run rest = *run;

	while (rest.count) {
		if (session_close_full_batch(session, error))
			return -1;

		struct batch *batch = session->pipeline.open;
		uint32_t room = batch->step_limit - batch->next_order;
		struct auxflow_run part = rest;

		if (batch_hold_steps(batch, rest.origin, hold) ||
		    auxflow_grow(&batch->runs, &batch->run_capacity, batch->run_count + 1,
				 sizeof(*batch->runs)))
			return auxflow_out_of_memory(error);
		part.count = rest.count < room ? rest.count : room;
		part.order = batch->next_order;
		batch->runs[batch->run_count++] = part;
		batch->next_order += part.count;
		batch->rare_kinds |= part.detail ? part.steps->kinds : 0;
		rest.steps += part.count;
		rest.count -= part.count;
	}
	return 0;
}

int session_emit_shown_error(struct auxflow_session *session,
			     const struct auxflow_trace_error *trace_error,
			     struct auxflow_error *error)
{
	if (plugins_report(session, trace_error, error) || session_close_full_batch(session, error))
		return -1;

	struct batch *batch = session->pipeline.open;
	const void *copy = auxflow_arena_copy(&batch->arena, trace_error, sizeof(*trace_error));
	struct auxflow_sample *posted_sample =
		copy ? batch_post(batch, AUXFLOW_SAMPLE_ERROR) : NULL;

	if (!posted_sample)
		return auxflow_out_of_memory(error);
	posted_sample->extra->error = copy;
	posted_sample->time = trace_error->time;
	return 0;
}

int auxflow_emit_error(struct auxflow_session *session,
		       const struct auxflow_trace_error *trace_error, struct auxflow_error *error)
{
	return session->hides_errors ? plugins_report(session, trace_error, error)
				     : session_emit_shown_error(session, trace_error, error);
}

/* Leaves nothing half made behind if it fails. */
static int add_record(struct batch *batch, enum auxflow_sample_kind kind,
		      const struct auxflow_record *record, const struct auxflow_context *context)
{
	struct auxflow_sample *posted_sample = batch_post(batch, kind);

	if (posted_sample && !batch_copy_record(batch, posted_sample, record, context))
		return 0;
	batch->posted.count -= posted_sample != NULL;
	batch->next_order -= posted_sample != NULL;
	return -1;
}

int session_emit_sample(struct auxflow_session *session, const struct auxflow_record *record,
			struct auxflow_error *error)
{
	const struct auxflow_values *values = &record->values;
	struct auxflow_context context = { .pid = values->pid,
					   .tid = values->tid,
					   .cpu = values->cpu,
					   .machine_pid = values->machine_pid,
					   .vcpu = values->vcpu };
	struct auxflow_samples *posted = &session->pipeline.open->posted;
	int found = auxflow_machines_context(session->machines, values->cpumode, &context, error);

	if (found <= 0)
		return found;
	if (add_record(session->pipeline.open, AUXFLOW_SAMPLE, record, &context))
		return auxflow_out_of_memory(error);
	if (session->stacks && !session->trace_has_begun)
		posted->items[posted->count - 1].depth = DEPTH_BEFORE_TRACE;
	return 0;
}

int auxflow_session_post(struct auxflow_session *session, const struct auxflow_record *record,
			 const struct auxflow_context *context)
{
	return add_record(session->pipeline.open, AUXFLOW_SAMPLE_RECORD, record, context);
}

int auxflow_session_post_text(struct auxflow_session *session, const char *text, size_t size)
{
	struct batch *batch = session->pipeline.open;
	const uint8_t *copy = auxflow_arena_copy(&batch->arena, text, size);
	struct auxflow_sample *posted_sample = copy ? batch_post(batch, AUXFLOW_SAMPLE_TEXT) : NULL;

	if (!posted_sample)
		return -1;
	posted_sample->extra->values.raw = copy;
	posted_sample->extra->values.raw_size = size;
	return 0;
}

int auxflow_session_send(struct auxflow_session *session, struct auxflow_error *error)
{
	return pipeline_close_batch(session, error);
}

const struct auxflow_edge *auxflow_intern_edge(struct auxflow_session *session,
					       const struct auxflow_edge *edge)
{
	struct auxflow_edge padded = *edge;

	if (edge->length < sizeof(edge->bytes))
		memset(padded.bytes + edge->length, 0, sizeof(edge->bytes) - edge->length);
	return edge_pool_intern(session->edges, &padded);
}

uint64_t progress_cut(const struct auxflow_session *session, uint32_t shard)
{
	uint64_t total = session->progress.total, count = session->options.shard_count;

	return total ? total / count * (shard - 1) + total % count * (shard - 1) / count + 1
		     : UINT64_MAX;
}

/*
 * Shards are cut where the count of trace bytes passes an equal share. Decoders count at fixed
 * places in the output, so every run finds the same cuts. What comes before any trace belongs to
 * the first shard, which is everything if the size of the trace is not known.
 */
void progress_begin(struct auxflow_session *session)
{
	struct progress *progress = &session->progress;
	uint32_t shard = session->options.shard, count = session->options.shard_count;

	progress->shard_start = 0;
	progress->shard_end = UINT64_MAX;
	if (count && shard > 1)
		progress->shard_start = progress_cut(session, shard);
	if (count && shard < count)
		progress->shard_end = progress_cut(session, shard + 1);
	progress->is_outside_shard = progress->shard_start > 0;
}

int auxflow_advance(struct auxflow_session *session, uint64_t bytes, struct auxflow_error *error)
{
	struct progress *progress = &session->progress;

	if (shards_advance(session, progress->done + bytes, error))
		return -1;
	progress->done += bytes;

	bool inside =
		progress->done >= progress->shard_start && progress->done < progress->shard_end;
	bool report_due = progress->done - progress->reported >= TRACE_PER_REPORT;

	if ((report_due || inside == progress->is_outside_shard) &&
	    pipeline_close_batch(session, error))
		return -1;
	progress->is_outside_shard = !inside;
	if (report_due) {
		progress->reported = progress->done;
		if (session->options.progress)
			session->options.progress(session->options.progress_argument,
						  progress->done, progress->total);
	}
	session->finished = progress->done >= progress->shard_end;
	return session->finished ? auxflow_fail(error, "the shard is complete") : 0;
}
