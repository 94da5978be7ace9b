/*
 * A template is the text that depends only on an edge, or on a value such as a frame. It is made
 * once for all processes and threads: the addresses in it have a fixed width, so that those of
 * another process can be written over them.
 *
 * A template is kept under the edge's site if there is one, and otherwise under the images and
 * offsets that the addresses stand for. The rare text that depends on a process in any other way
 * is kept under that process's address spaces.
 */
#ifndef COMPAT_SCRIPT_CACHE_TEMPLATE_H
#define COMPAT_SCRIPT_CACHE_TEMPLATE_H

#include "script/cache/cache.h"

/* The text of consecutive parts. Parts that depend on the whole sample go between segments. */
struct segment {
	uint16_t length;
	uint16_t from_at, to_at; /* where the two addresses begin, or @length if they are absent */
	char text[];
};

struct line_template {
	uint64_t id;   /* of the edge whose addresses it has, or the value that it was made of */
	uint16_t size; /* of all that follows this header */
	bool hidden;   /* by the filters; then one empty segment follows */
	bool ends_chain;
	/* Segments follow, or a struct edge_facts. */
	_Alignas(struct edge_facts) char contents[];
};

HOT const struct segment *first_segment(const struct line_template *cached)
{
	return (const struct segment *)cached->contents;
}

HOT const struct segment *next_segment(const struct segment *segment)
{
	return (const struct segment *)(segment->text + segment->length + segment->length % 2);
}

HOT struct edge_facts template_facts(const struct line_template *cached)
{
	return *(const struct edge_facts *)cached->contents;
}

/* Returns NULL if no template has been kept under a site for such samples yet. */
HOT const struct site_table *site_table_of(const struct cache *cache,
					   const struct auxflow_event *event, uint32_t sink_data)
{
	return cache->site_tables ? cache->site_tables[event->index][sink_data / LACKS_SOURCE_LINE]
				  : NULL;
}

/* Returns NULL unless the sample has a site, and that has a template. */
HOT const struct line_template *template_of_site(const struct cache *cache,
						 const struct auxflow_sample *sample)
{
	if (RARELY(sample->kind != AUXFLOW_SAMPLE))
		return NULL;

	const struct site_table *table = site_table_of(cache, sample->event, sample->sink_data);

	return table ? site_table_find(table, auxflow_edge_site(sample->context, sample->edge))
		     : NULL;
}

/*
 * These find or make a template, which is valid until the batch ends. They return NULL if the text
 * has to be printed plainly.
 */
const struct line_template *template_of_edge(struct cache *cache,
					     const struct auxflow_sample *sample);
const struct line_template *template_of_value(const struct line *line, enum value_kind kind,
					      value_printer *print, uint8_t cpumode,
					      uint64_t value);

#endif
