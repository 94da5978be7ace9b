/* The Intel PT decoder, as the ops that the auxtrace calls. */
#include "auxtrace/checkpoint.h"
#include "pt/checkpoint.h"
#include "pt/chunks.h"
#include "pt/decode.h"
#include "pt/fast/fast.h"
#include "session/decoders.h"

#include <stdio.h>
#include <stdlib.h>

struct pt {
	struct pt_config config; /* first, since the ops for chunks take it as their "self" */
	const struct auxflow_itrace *itrace;
	struct decoding_stats *stats;
	struct pt_log *log;
	size_t worker_count;
	struct pt_fast *workers[]; /* each is NULL until that worker first decodes */
};

static int decode(void *self, void *state, struct auxflow_decoding *shown)
{
	struct pt *pt = self;
	struct aux_decoding *decoding = (struct aux_decoding *)shown;
	const struct aux_owner *owner = decoding->owner;
	struct pt_decoder d = { .state = state,
				.config = &pt->config,
				.aux = decoding,
				.stream = decoding->stream,
				.buffer = decoding->buffer,
				.log = pt->log };
	uint64_t actions = 0;

	if (!decoding->config->is_reference)
		pt_fast_prepare(&pt->workers[shown->worker], &d);
	if (pt->log)
		pt_log_turn(pt->log, decoding->queue, owner->cpu, owner->pid, owner->tid);

	int result = pt_decode(&d, &actions);

	if (pt->stats->is_wanted)
		pt->stats->reference_actions += actions;
	return result;
}

static bool describe_error(void *self, struct auxflow_trace_error *trace_error)
{
	const struct pt *pt = self;
	static const char *const messages[] = {
		[PT_ERROR_INTERNAL] = "Internal error",
		[PT_ERROR_BAD_PACKET] = "Bad packet",
		[PT_ERROR_NO_INSTRUCTION] = "Failed to get instruction",
		[PT_ERROR_MISMATCH] = "Trace doesn't match instruction",
		[PT_ERROR_OVERFLOW] = "Overflow packet",
		[PT_ERROR_LOST] = "Lost trace data",
		[PT_ERROR_LOOP] = "Never-ending loop (refer perf config intel-pt.max-loops)",
		[PT_ERROR_BROKEN_PTWRITE] = "Broken emulated ptwrite",
	};
	uint32_t letter = trace_error->code == PT_ERROR_OVERFLOW ? AUXFLOW_LETTER('o')
			  : trace_error->code == PT_ERROR_LOST	 ? AUXFLOW_LETTER('l')
								 : 0;

	if (pt->itrace->error_minus & letter)
		return false;
	snprintf(trace_error->message, sizeof(trace_error->message), "%s",
		 messages[trace_error->code]);
	if (pt->log)
		pt_log_error(pt->log, trace_error);
	return true;
}

static int find_overlap(void *self, const struct auxflow_aux_data *earlier,
			const struct auxflow_aux_data *next, struct auxflow_overlap *overlap)
{
	const struct pt *pt = self;

	overlap->repeated =
		auxflow_pt_overlap(&pt->config.settings, earlier, next, &overlap->continues);
	return 0;
}

static void process_event(void *self, const struct auxflow_record *record)
{
	const struct pt *pt = self;

	if (pt->log)
		pt_log_record(pt->log, record);
}

static int flush(void *self, struct auxflow_error *error)
{
	const struct pt *pt = self;

	return pt->log ? pt_log_finish(pt->log, error) : 0;
}

static void destroy(void *self)
{
	struct pt *pt = self;

	for (size_t i = 0; i < pt->worker_count; i++)
		pt_fast_free(pt->workers[i]);
	pt_log_close(pt->log);
	free(pt->config.ranges);
	free(pt);
}

static struct pt *create(const struct auxflow_setup *setup,
			 const struct auxflow_pt_settings *settings, struct auxflow_error *error)
{
	size_t workers = pool_size(session_pool(setup->session));
	struct pt *pt = calloc(1, sizeof(*pt) + workers * sizeof(struct pt_fast *));

	if (!pt) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	pt->itrace = setup->itrace;
	pt->stats = session_stats(setup->session);
	pt->worker_count = workers;
	if (pt_configure(&pt->config, settings, pt->itrace))
		auxflow_out_of_memory(error);
	else if (!pt->itrace->log || (pt->log = pt_log_open(setup->session, pt->itrace, error)))
		return pt;
	destroy(pt);
	return NULL;
}

struct auxflow_auxtrace *auxflow_pt_create(const struct auxflow_setup *setup,
					   const struct auxflow_pt_settings *settings,
					   struct auxflow_error *error)
{
	struct pt *pt = create(setup, settings, error);

	if (!pt)
		return NULL;

	const struct auxflow_aux_decoder decoder = {
		.size = sizeof(decoder),
		.self = pt,
		.state_size = sizeof(struct pt_state),
		.switches = settings->switches,
		.switch_event = settings->switch_event,
		.snapshots = settings->snapshots,
		.aux_samples = settings->aux_samples,
		.steps_each_instruction = pt_samples_every_instruction(&pt->config),
		.lost_data_code = PT_ERROR_LOST,
		.decode = decode,
		.describe_error = describe_error,
		.find_overlap = find_overlap,
		.find_sync_point = pt_find_sync_point,
		.allows_chunks = pt_allows_chunks,
		.state_ops = &pt_state_ops,
		.process_event = process_event,
		.flush = flush,
		.destroy = destroy,
	};
	struct auxflow_auxtrace *auxtrace = auxflow_auxtrace_create(setup, &decoder, error);

	if (!auxtrace)
		return NULL;
	if (pt->config.period > 1)
		auxtrace_config(auxtrace)->carry =
			pt->config.period_kind == PT_TICK_PERIOD ? CARRY_GUESSED : CARRY_COUNTED;
	pt->config.aux = auxtrace_config(auxtrace);
	/* The log has a state of its own. */
	if (pt->log || !auxtrace_join_shards(auxtrace, pt_checkpoint, error))
		return auxtrace;
	auxflow_auxtrace_destroy(auxtrace);
	return NULL;
}
