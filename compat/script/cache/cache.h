/*
 * One thread's way into the cache of text. A cached line is a prefix (prefix.h) and a template
 * (template.h). Prefixes belong to the thread, and templates to the store that all threads share.
 * Whatever the cache cannot hold is printed plainly, so it never changes the output.
 */
#ifndef COMPAT_SCRIPT_CACHE_CACHE_H
#define COMPAT_SCRIPT_CACHE_CACHE_H

#include "script/cache/prefix.h"
#include "script/cache/store.h"

#define RECENT_TEMPLATE_BITS 13

enum cache_purpose {
	CACHE_OF_TEXT,
	CACHE_OF_FACTS, /* for the select stage: its templates hold a struct edge_facts */
};

/* What names a template within one process, and is quick to compare. */
struct process_key {
	uint64_t subject; /* the kind of template, and its event */
	uint64_t id;	  /* of an edge, or a value */
	uint64_t user_space, kernel_space;
};

struct cache {
	struct prefixes prefixes;
	struct printer *printer;
	enum cache_purpose purpose;
	struct source_code *source_code; /* NULL unless this thread sees all samples in order */
	struct store_owner *owner;
	struct store_user user;
	/* By event, the table for lines with and without their source line. NULL until used. */
	struct site_table *(*site_tables)[2];
	struct auxflow_text draft; /* the template that was made last */
	size_t line_length;	   /* the average in the last batch */
	bool has_met_process_text; /* until then, no time is spent on looking for such templates */
	/* The ids of the spaces of the context that was asked about last in this batch. */
	const struct auxflow_context *last_context;
	uint64_t user_space, kernel_space;
	/* The templates without a site that this thread has used lately. */
	struct recent_template {
		struct process_key key;
		const struct line_template *cached;
	} * recent;
};

/* Returns NULL if out of memory. */
struct cache *cache_create(struct printer *printer, struct store_owner *owner,
			   enum cache_purpose purpose, struct source_code *source_code);
void cache_destroy(struct cache *cache);

/* Call it before each batch. */
void cache_begin_batch(struct cache *cache);

#endif
