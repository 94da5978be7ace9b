#include "script/cache/cache.h"

#include <stdlib.h>

struct cache *cache_create(struct printer *printer, struct store_owner *owner,
			   enum cache_purpose purpose, struct source_code *source_code)
{
	struct cache *cache = aligned_alloc(_Alignof(struct cache), sizeof(*cache));

	if (!cache)
		return NULL;
	memset(cache, 0, sizeof(*cache));
	cache->printer = cache->prefixes.printer = printer;
	cache->prefixes.have_text = purpose == CACHE_OF_TEXT;
	cache->purpose = purpose;
	cache->source_code = source_code;
	cache->owner = owner;
	return cache;
}

static void forget(struct cache *cache)
{
	prefixes_clear(&cache->prefixes);
	store_release(&cache->user);
	free(cache->recent);
	free(cache->site_tables);
	cache->recent = NULL;
	cache->site_tables = NULL;
}

void cache_destroy(struct cache *cache)
{
	if (!cache)
		return;
	forget(cache);
	auxflow_text_free(&cache->draft);
	free(cache);
}

void cache_begin_batch(struct cache *cache)
{
	const struct printer *printer = cache->printer;

	cache->last_context = NULL;
	prefixes_begin_batch(&cache->prefixes);
	if (store_is_usable(&cache->user, printer->generation))
		return;
	forget(cache);
	/* The filters run in the first stage that there is. */
	cache->prefixes.filter =
		(cache->purpose == CACHE_OF_FACTS) == printer->selects ? &printer->filter : NULL;
	cache->recent = calloc(1 << RECENT_TEMPLATE_BITS, sizeof(*cache->recent));
	cache->site_tables = calloc(printer->layout_count + 1, sizeof(*cache->site_tables));
	cache->prefixes.can_cache = cache->recent && cache->site_tables &&
				    store_acquire(&cache->user, cache->owner, printer->generation);
}
