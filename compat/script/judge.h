/*
 * Applies the filters that look at one sample alone, and finds the facts about its edge that the
 * select stage needs. The answers are cached, and any thread may have a judge of its own.
 */
#ifndef COMPAT_SCRIPT_JUDGE_H
#define COMPAT_SCRIPT_JUDGE_H

#include "script/cache/template.h"

/* What one thread needs to judge samples. All zeroes is one that has not been used. */
struct judge {
	struct cache *cache;
	struct auxflow_text scratch;
	bool filters_contexts; /* whether a time, a CPU or a thread can hide a sample */
};

int judge_begin_batch(struct judge *judge, struct printer *printer, struct store_owner *store,
		      struct source_code *source_code, struct auxflow_error *error);
void judge_free(struct judge *judge);

/* As judge_passes(), but without the cache. */
bool judge_plainly(struct judge *judge, const struct auxflow_sample *sample,
		   struct edge_facts *facts);

/* Returns NULL if the sample must be judged plainly. Sets *@hidden by its context and its time. */
HOT const struct line_template *judge_find_facts(struct judge *judge,
						 const struct auxflow_sample *sample, bool *hidden)
{
	struct cache *cache = judge->cache;
	const struct line_template *cached = template_of_site(cache, sample);

	if (cached && !judge->filters_contexts)
		return cached;

	struct prefix *prefix = prefix_of(&cache->prefixes, sample);

	prefix_update(&cache->prefixes, prefix, sample->time, sample->period);
	if (RARELY(!prefix->layout))
		return NULL;
	*hidden = prefix->hidden;
	return cached || *hidden ? cached : template_of_edge(cache, sample);
}

/* If the sample passes the filters, this fills in @facts. */
HOT bool judge_passes(struct judge *judge, const struct auxflow_sample *sample,
		      struct edge_facts *facts)
{
	bool hidden = false;
	const struct line_template *cached = judge_find_facts(judge, sample, &hidden);

	if (hidden || (cached && cached->hidden))
		return false;
	if (cached) {
		*facts = template_facts(cached);
		return true;
	}

	/* A separate variable lets the caller's stay in a register. */
	struct edge_facts found = { 0 };
	bool passes = judge_plainly(judge, sample, &found);

	*facts = found;
	return passes;
}

#endif
