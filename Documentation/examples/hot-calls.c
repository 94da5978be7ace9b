/* A subcommand: "auxflow hot-calls" prints the functions that were called most often. */
#include <auxflow/plugin.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TOP
};

static const struct auxflow_option options[] = {
	[TOP] = { .key = "top",
		  .type = AUXFLOW_OPTION_NUMBER,
		  .letter = 'n',
		  .value_name = "N",
		  .fallback = "10",
		  .help = "how many functions to print" },
};

struct callee {
	const struct auxflow_symbol *symbol;
	uint64_t calls;
};

struct report {
	const struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	uint64_t top;
	struct auxflow_table callees; /* by symbol */
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct report *report = *self = calloc(1, sizeof(*report));

	if (!report)
		return auxflow_out_of_memory(error);
	report->session = setup->session;
	report->itrace = setup->itrace;
	report->top = setup->settings[TOP].number;
	setup->needs->branch_flags |= AUXFLOW_FLAG_CALL;
	return 1;
}

static int count(struct report *report, const struct auxflow_context *context,
		 const struct auxflow_step *step)
{
	const struct auxflow_edge *edge = step->edge;

	if (!auxflow_step_is_branch(step, AUXFLOW_FLAG_CALL) ||
	    !auxflow_wants_time(report->itrace, step->time) ||
	    !auxflow_wants_edge(report->session, context, edge))
		return 0;

	const struct auxflow_symbol *symbol =
		auxflow_locate_target(context, edge->cpumode, edge->to).symbol;
	struct callee *callee = auxflow_table_get(&report->callees, (uintptr_t)symbol);

	if (!callee) {
		callee = calloc(1, sizeof(*callee));
		if (!callee || auxflow_table_put(&report->callees, (uintptr_t)symbol, callee)) {
			free(callee);
			return -1;
		}
		callee->symbol = symbol;
	}
	callee->calls++;
	return 0;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	struct report *report = self;

	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count;
	     run++) {
		if (!auxflow_wants_context(report->session, &run->origin->context))
			continue;
		for (uint32_t i = 0; i < run->count; i++)
			if (count(report, &run->origin->context, &run->steps[i]))
				return auxflow_out_of_memory(error);
	}
	return 0;
}

static const char *name_of(const struct callee *callee)
{
	return callee->symbol ? auxflow_symbol_name(callee->symbol) : "[unknown]";
}

static int most_first(const void *left, const void *right)
{
	const struct callee *a = left, *b = right;

	if (a->calls != b->calls)
		return a->calls > b->calls ? -1 : 1;
	return strcmp(name_of(a), name_of(b));
}

static int flush(void *self, struct auxflow_error *error)
{
	const struct report *report = self;
	struct callee *sorted = calloc(report->callees.count + 1, sizeof(*sorted));
	size_t length = 0;

	if (!sorted)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < report->callees.capacity; i++)
		if (report->callees.slots[i].value)
			sorted[length++] = *(struct callee *)report->callees.slots[i].value;
	qsort(sorted, length, sizeof(*sorted), most_first);
	for (size_t i = 0; i < length && i < report->top; i++)
		printf("%" PRIu64 " %s\n", sorted[i].calls, name_of(&sorted[i]));
	free(sorted);
	return 0;
}

static void destroy(void *self)
{
	auxflow_table_free(&((struct report *)self)->callees, free);
	free(self);
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "hot-calls",
		.summary = "print the functions that were called most often",
		.options = options,
		.option_count = AUXFLOW_COUNT(options),
		.command_itrace = "e",
		.create = create,
		.synthesize = synthesize,
		.flush = flush,
		.destroy = destroy,
	};

	return &plugin;
}
