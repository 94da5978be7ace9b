/* auxflow verify: decodes the trace again with Intel's libipt, and compares every taken branch. */
#include "comparison.h"

#include "../common/pt_trace.h"
#include <auxflow/report.h>
#include <stdlib.h>

/* Besides 0 for agreement. */
enum {
	STATUS_INCONCLUSIVE = 3
};

struct verifier {
	struct auxflow_report out;
	const struct auxflow_itrace *itrace;
	struct auxflow_pt_settings settings;
	struct pt_config config;
	struct auxflow_arena arena;
	struct comparison **comparisons; /* by queue, with gaps */
	size_t comparison_count, comparison_capacity;
	struct totals totals;
	bool has_ended;		     /* the host still passes on the flow that it has in hand */
	struct auxflow_error *error; /* while the buffers are gathered */
};

static void destroy(void *self)
{
	struct verifier *verifier = self;

	for (size_t i = 0; i < verifier->comparison_count; i++)
		if (verifier->comparisons[i])
			comparison_free(verifier->comparisons[i]);
	free((void *)verifier->comparisons);
	auxflow_arena_free(&verifier->arena);
	auxflow_report_close(&verifier->out);
}

static struct comparison *comparison_of(const struct verifier *verifier, uint32_t queue)
{
	return queue < verifier->comparison_count ? verifier->comparisons[queue] : NULL;
}

static struct comparison *add_comparison(struct verifier *verifier,
					 const struct auxflow_aux_data *data)
{
	struct comparison comparison = { .queue = data->queue,
					 .cpu = data->cpu,
					 .has_event_trace = verifier->settings.trace.kinds &
							    AUXFLOW_STEP_EVENT,
					 .totals = &verifier->totals };

	if (auxflow_grow((void *)&verifier->comparisons, &verifier->comparison_capacity,
			 data->queue + 1, sizeof(void *)))
		return NULL;
	while (verifier->comparison_count <= data->queue)
		verifier->comparisons[verifier->comparison_count++] = NULL;
	verifier->comparisons[data->queue] =
		auxflow_arena_copy(&verifier->arena, &comparison, sizeof(comparison));
	return verifier->comparisons[data->queue];
}

static int take_buffer(void *self, const struct auxflow_aux_data *data)
{
	struct verifier *verifier = self;
	const bool *cpus = verifier->itrace->cpus;
	bool is_wanted =
		!cpus || data->cpu < 0 || (data->cpu < AUXFLOW_MAX_CPUS && cpus[data->cpu]);

	/* The decoder refuses too high a number. */
	if (!is_wanted || data->queue >= AUXFLOW_MAX_QUEUES)
		return 0;

	struct comparison *comparison = comparison_of(verifier, data->queue);

	if ((!comparison && !(comparison = add_comparison(verifier, data))) ||
	    buffers_add(&comparison->buffers, &verifier->settings, data))
		return auxflow_out_of_memory(verifier->error);
	return 0;
}

static int prepare(struct verifier *verifier, const struct auxflow_setup *setup,
		   struct auxflow_error *error)
{
	struct auxflow_source *source = auxflow_session_source(setup->session);
	const struct auxflow_itrace *itrace = setup->itrace;
	const char *path = source->recording->path;

	if (!itrace->errors || itrace->error_minus || itrace->quick || itrace->range_count)
		return auxflow_fail(error, "it needs the whole flow with its errors, so it takes "
					   "neither --time nor such an --itrace");
	if (setup->trace->aux_type != AUX_TYPE_PT)
		return auxflow_fail(error, "%s: libipt decodes only Intel PT", path);
	if (!source->visit_aux)
		return auxflow_fail(error,
				    "%s: it was written to a pipe; convert it with \"auxflow "
				    "inject -i FILE -o NEW\"",
				    path);
	if (!setup->trace->settings)
		return auxflow_fail(error, "%s: its decoder does not say how it was recorded",
				    path);
	verifier->settings = *(const struct auxflow_pt_settings *)setup->trace->settings;
	if (!verifier->settings.has_branches || !verifier->settings.has_tnt)
		return auxflow_fail(error, "%s: recorded with branch=0 or notnt, so it has no flow",
				    path);
	reference_configure(&verifier->config, &verifier->settings, source->recording->cpuid);
	verifier->error = error;
	return source->visit_aux(source, take_buffer, verifier, error);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const uint32_t rare_kinds = ~(uint32_t)(AUXFLOW_STEP_PTWRITE - 1);
	struct verifier *verifier = *self;

	verifier->itrace = setup->itrace;
	if (prepare(verifier, setup, error) < 0 ||
	    auxflow_report_open(&verifier->out, setup, "-", error))
		return -1;
	/* The more steps there are, the better it is known in which space each was decoded. */
	setup->needs->kinds |=
		AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_TRANSACTION | (setup->trace->kinds & rare_kinds);
	return 1;
}

/* A verdict is printed even if the run then fails. */
static int print(struct verifier *verifier, struct auxflow_error *error)
{
	return auxflow_output_drain(&verifier->out.output, &verifier->out.text, error);
}

static int judge(struct verifier *verifier, const struct comparison *comparison,
		 enum verdict result, struct auxflow_error *error)
{
	verifier->has_ended = result != VERDICT_SAME;
	if (result != VERDICT_DIFFERENT)
		return result == VERDICT_NO_MEMORY ? auxflow_out_of_memory(error) : 0;
	report_decoder(&verifier->config, &verifier->out.text);
	report_difference(comparison, &verifier->out.text);
	return print(verifier, error) ? -1 : auxflow_fail(error, "the decoders disagree");
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	struct verifier *verifier = self;

	for (size_t i = 0; i < flow->run_count && !verifier->has_ended; i++) {
		struct comparison *comparison =
			comparison_of(verifier, flow->runs[i].origin->queue);

		if (comparison &&
		    judge(verifier, comparison,
			  comparison_follow(comparison, &verifier->config, &flow->runs[i]), error))
			return -1;
	}
	return 0;
}

/* Lost data and stored errors have no offset, and the decoders see nothing of them. */
static int auxtrace_error(void *self, const struct auxflow_trace_error *trace_error,
			  struct auxflow_error *error)
{
	struct verifier *verifier = self;
	struct comparison *comparison =
		trace_error->offset ? comparison_of(verifier, trace_error->queue) : NULL;

	verifier->totals.gaps[GAP_LOST] += trace_error->code == ERROR_LOST;
	return comparison ? judge(verifier, comparison,
				  comparison_meet_error(comparison, trace_error), error)
			  : 0;
}

static int flush(void *self, struct auxflow_error *error)
{
	struct verifier *verifier = self;
	uint64_t size = 0;

	for (size_t i = 0; i < verifier->comparison_count; i++) {
		struct comparison *comparison = verifier->comparisons[i];

		if (comparison && judge(verifier, comparison, comparison_finish(comparison), error))
			return -1;
		size += comparison ? comparison->buffers.size : 0;
	}
	report_decoder(&verifier->config, &verifier->out.text);
	report_totals(&verifier->totals, size, &verifier->out.text);
	if (!totals_are_conclusive(&verifier->totals))
		auxflow_set_exit_status(verifier->out.session, STATUS_INCONCLUSIVE);
	return print(verifier, error);
}

AUXFLOW_DEFINE_PLUGIN(.name = "verify",
		      .summary = "check every branch against Intel's reference decoder",
		      .state_size = sizeof(struct verifier), .create = create,
		      .auxtrace_error = auxtrace_error, .synthesize = synthesize, .flush = flush,
		      .destroy = destroy, .command_itrace = "e")
