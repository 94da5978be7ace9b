#include "script/cache/template.h"

#include "script/print/parts.h"

#define HEADER_SIZE offsetof(struct line_template, contents)

/* The subject of a key has these bits, then a value's kind, a cpumode and an event's index. */
enum subject {
	SUBJECT_FACTS = 1 << 0,
	SUBJECT_VALUE = 1 << 1,
	SUBJECT_NO_SOURCE_LINE = 1 << 2,
	SUBJECT_IN_GUEST = 1 << 3,
	SUBJECT_SITE_TABLE = 1 << 4,
	SUBJECT_ONE_PROCESS = 1 << 5,
};

enum {
	KIND_SHIFT = 8,
	CPUMODE_SHIFT = 16,
	EVENT_SHIFT = 32
};

/* A template that is wanted. */
struct request {
	struct line line;
	struct line_marks marks;
	struct process_key key;
	struct site_table *table; /* NULL unless the template can be kept under @site */
	uint32_t site;
	value_printer *print; /* NULL for an edge, which has no use for the next two either */
	enum value_kind kind;
	uint8_t cpumode;
};

static void begin_draft(struct cache *cache, const struct request *request)
{
	if (cache->draft.failed)
		auxflow_text_free(&cache->draft);
	cache->draft.length = 0;
	auxflow_text_append(&cache->draft, &(struct line_template){ .id = request->key.id },
			    HEADER_SIZE);
}

static size_t begin_segment(struct request *request)
{
	request->marks.from_end = request->marks.to_end = 0;
	auxflow_text_append(request->line.out, &(struct segment){ 0 }, sizeof(struct segment));
	return request->line.out->length;
}

static uint16_t address_column(size_t address_end, size_t start, size_t end)
{
	return (uint16_t)((address_end ? address_end - ADDRESS_WIDTH : end) - start);
}

static void end_segment(struct request *request, size_t start)
{
	struct auxflow_text *draft = request->line.out;
	struct segment segment = { (uint16_t)(draft->length - start),
				   address_column(request->marks.from_end, start, draft->length),
				   address_column(request->marks.to_end, start, draft->length) };

	if (!draft->failed)
		memcpy(draft->data + start - sizeof(segment), &segment, sizeof(segment));
	if (segment.length % 2)
		put_char(draft, ' ');
}

/* The first segment is there even if it is empty. */
static void print_segments(struct request *request)
{
	const struct layout *layout = request->line.layout;
	const struct part *part = layout->parts + layout->prefix_parts;
	const struct part *end = layout->parts + layout->part_count;

	do {
		size_t start = begin_segment(request);

		for (; part < end && part->dependency == DEPENDS_ON_EDGE; part++)
			part->print(&request->line);
		end_segment(request, start);
		while (part < end && part->dependency != DEPENDS_ON_EDGE)
			part++;
	} while (part < end);
}

static bool print_value(struct request *request)
{
	size_t start = begin_segment(request);
	bool ends_chain = request->print(&request->line, request->cpumode, request->key.id);

	end_segment(request, start);
	return ends_chain;
}

/* Returns false if the filters hide the edge. */
static bool print_edge(const struct cache *cache, struct request *request)
{
	const struct filter *filter = cache->prefixes.filter;
	const struct auxflow_sample *sample = request->line.sample;

	request->marks.depends_on_process = filter && filter->addresses.count;
	if (filter && !filter_passes_edge(filter, sample->context, sample->edge)) {
		auxflow_text_append(request->line.out, &(struct segment){ 0 },
				    sizeof(struct segment));
		return false;
	}
	if (cache->purpose == CACHE_OF_TEXT) {
		print_segments(request);
	} else {
		struct edge_facts facts = find_edge_facts(&request->line);

		auxflow_text_append(request->line.out, &facts, sizeof(facts));
	}
	return true;
}

/* Returns NULL if memory has run out, or if the text is too long for a template. */
static const struct line_template *make_draft(struct cache *cache, struct request *request)
{
	struct auxflow_text *draft = &cache->draft;

	request->line.out = draft;
	request->line.marks = &request->marks;
	begin_draft(cache, request);

	bool ends_chain = request->print && print_value(request);
	bool hidden = !request->print && !print_edge(cache, request);

	if (draft->failed || draft->length > UINT16_MAX)
		return NULL;

	struct line_template *cached = (struct line_template *)draft->data;

	cached->size = (uint16_t)(draft->length - HEADER_SIZE);
	cached->hidden = hidden;
	cached->ends_chain = ends_chain;
	return cached;
}

static uint64_t space_id(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
}

static inline struct process_key process_key_of(struct cache *cache,
						const struct auxflow_context *context,
						uint64_t subject, uint64_t id)
{
	if (cache->last_context != context) {
		cache->last_context = context;
		cache->user_space = space_id(context->task ? context->task->space : NULL);
		cache->kernel_space = space_id(context->kernel);
	}
	return (struct process_key){ subject | (context->in_guest ? SUBJECT_IN_GUEST : 0), id,
				     cache->user_space, cache->kernel_space };
}

static inline struct recent_template *recent_slot(const struct cache *cache, struct process_key key)
{
	uint64_t mixed = key.subject + key.id + (key.user_space << 20) + (key.kernel_space << 40);

	return &cache->recent[mixed * 0x9e3779b97f4a7c15 >> (64 - RECENT_TEMPLATE_BITS)];
}

static inline const struct line_template *find_recent(const struct cache *cache,
						      struct process_key key)
{
	const struct recent_template *recent = recent_slot(cache, key);

	return recent->key.id == key.id && recent->key.subject == key.subject &&
			       recent->key.user_space == key.user_space &&
			       recent->key.kernel_space == key.kernel_space
		       ? recent->cached
		       : NULL;
}

static struct store_key key_in_process(struct process_key key)
{
	return (struct store_key){ { key.subject | SUBJECT_ONE_PROCESS, key.id, key.user_space,
				     key.kernel_space } };
}

static void put_location(uint64_t words[2], struct auxflow_location place)
{
	words[0] = place.map ? (uintptr_t)place.map->image : 0;
	words[1] = place.offset;
}

static struct store_key key_in_images(const struct request *request)
{
	const struct auxflow_context *context = request->line.sample->context;
	const struct auxflow_edge *edge = request->line.sample->edge;
	struct store_key key = { { request->key.subject } };
	uint64_t value = request->key.id;

	if (!request->print) {
		put_location(&key.words[1], auxflow_locate(context, edge->cpumode, edge->from));
		put_location(&key.words[3],
			     auxflow_locate_target(context, edge->cpumode, edge->to));
		key.words[5] = edge->flags | (uint64_t)edge->length << 32;
		memcpy(&key.words[6], edge->bytes, edge->length);
	} else if (request->kind == VALUE_FRAME) {
		put_location(&key.words[1], auxflow_locate(context, request->cpumode, value));
	} else if (request->kind == VALUE_BRANCH_END) {
		put_location(&key.words[1],
			     auxflow_locate_target(context, request->cpumode, value));
	} else {
		key.words[1] = value;
	}
	return key;
}

static const struct line_template *find_or_make(struct cache *cache, struct request *request)
{
	struct store_key own = key_in_process(request->key);
	struct store_key shared = request->table ? own : key_in_images(request);
	const struct line_template *found =
		request->table ? NULL : store_find(&cache->user, &shared);

	if (!found && cache->has_met_process_text)
		found = store_find(&cache->user, &own);
	if (!found) {
		const struct line_template *draft = make_draft(cache, request);
		bool is_own = request->marks.depends_on_process;
		size_t size = cache->draft.length;

		if (!draft)
			return NULL;
		if (request->table && !is_own)
			return site_table_add(&cache->user, request->table, request->site, draft,
					      size);
		cache->has_met_process_text |= is_own;
		found = store_add(&cache->user, is_own ? &own : &shared, draft, size);
	}
	*recent_slot(cache, request->key) = (struct recent_template){ request->key, found };
	return found;
}

/* Returns NULL if there is no site, or no room for a table. */
static struct site_table *table_for(struct cache *cache, uint64_t subject, uint32_t site)
{
	struct site_table **table =
		&cache->site_tables[subject >> EVENT_SHIFT][!!(subject & SUBJECT_NO_SOURCE_LINE)];

	if (!site)
		return NULL;
	if (!*table)
		*table = store_site_table(&cache->user,
					  &(struct store_key){ { subject | SUBJECT_SITE_TABLE } });
	return *table;
}

const struct line_template *template_of_edge(struct cache *cache,
					     const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	bool is_for_facts = cache->purpose == CACHE_OF_FACTS;
	uint64_t subject = (uint64_t)sample->event->index << EVENT_SHIFT |
			   (is_for_facts ? SUBJECT_FACTS : 0) |
			   (sample->sink_data & LACKS_SOURCE_LINE ? SUBJECT_NO_SOURCE_LINE : 0);
	uint32_t site = auxflow_edge_site(sample->context, edge);
	struct site_table *table = table_for(cache, subject, site);
	const struct line_template *known = table ? site_table_find(table, site) : NULL;

	if (known || !edge->id)
		return known;

	struct process_key key =
		process_key_of(cache, sample->context,
			       subject | (uint64_t)edge->cpumode << CPUMODE_SHIFT, edge->id);

	if ((!table || cache->has_met_process_text) && (known = find_recent(cache, key)))
		return known;

	/* The select stage counts failed source lines, so text must not count them again. */
	struct request request = {
		.line = { cache->printer, &cache->printer->layouts[sample->event->index], sample,
			  .source_code = is_for_facts ? cache->source_code : NULL },
		.key = key,
		.table = table,
		.site = site
	};

	return find_or_make(cache, &request);
}

const struct line_template *template_of_value(const struct line *line, enum value_kind kind,
					      value_printer *print, uint8_t cpumode, uint64_t value)
{
	struct cache *cache = line->cache;
	uint64_t subject = (uint64_t)line->sample->event->index << EVENT_SHIFT |
			   (uint64_t)cpumode << CPUMODE_SHIFT | kind << KIND_SHIFT | SUBJECT_VALUE;
	struct process_key key =
		kind == VALUE_FRAME || kind == VALUE_BRANCH_END
			? process_key_of(cache, line->sample->context, subject, value)
			: (struct process_key){ .subject = subject, .id = value };
	const struct line_template *known = find_recent(cache, key);

	if (known)
		return known;

	struct request request = { *line, .key = key, .print = print, .kind = kind,
				   .cpumode = cpumode };

	return find_or_make(cache, &request);
}
