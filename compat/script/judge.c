#include "script/judge.h"

#include "script/print/parts.h"

static bool filter_judges_contexts(const struct filter *filter)
{
	return filter->times.count || filter->cpus || filter->comms.given || filter->pids.count ||
	       filter->tids.count;
}

int judge_begin_batch(struct judge *judge, struct printer *printer, struct store_owner *store,
		      struct source_code *source_code, struct auxflow_error *error)
{
	if (!judge->cache &&
	    !(judge->cache = cache_create(printer, store, CACHE_OF_FACTS, source_code)))
		return auxflow_out_of_memory(error);
	judge->filters_contexts = filter_judges_contexts(&printer->filter);
	cache_begin_batch(judge->cache);
	return 0;
}

void judge_free(struct judge *judge)
{
	cache_destroy(judge->cache);
	auxflow_text_free(&judge->scratch);
}

__attribute__((noinline)) bool
judge_plainly(struct judge *judge, const struct auxflow_sample *sample, struct edge_facts *facts)
{
	struct line line = {
		.printer = judge->cache->printer,
		.layout = &judge->cache->printer->layouts[sample->event->index],
		.sample = sample,
		.out = &judge->scratch,
		.source_code = judge->cache->source_code,
	};

	if (!filter_passes(&judge->cache->printer->filter, sample))
		return false;
	*facts = find_edge_facts(&line);
	return true;
}
