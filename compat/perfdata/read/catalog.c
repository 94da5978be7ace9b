#include "perfdata/read/catalog.h"
#include "perfdata/read/bpf_programs.h"

#include "perfdata/read/names.h"
#include "perfdata/swap.h"

enum {
	PADDED_ATTR_SIZE = 256,
	CLOCK_DATA_VERSION = 1,
};

/* Other threads may be reading the list, so an outgrown one stays where it is. */
static int make_room_for_event(struct catalog *catalog)
{
	size_t count = catalog->recording.event_count;

	if (count < catalog->event_capacity)
		return 0;

	size_t capacity = count ? 2 * count : 32;
	struct catalog_event **events =
		auxflow_arena_alloc(&catalog->arena, capacity * sizeof(void *));

	if (!events)
		return -1;
	if (count)
		memcpy(events, catalog->events, count * sizeof(void *));
	catalog->events = events;
	catalog->event_capacity = capacity;
	catalog->recording.events = (const struct auxflow_event *const *)events;
	return 0;
}

static const char *default_name(struct catalog *catalog, const struct perf_event_attr *attr)
{
	struct auxflow_text text = { 0 };

	names_describe(&text, attr, catalog->options.literal_names);
	auxflow_text_append(&text, "", 1);

	const char *name = text.failed ? NULL : auxflow_arena_string(&catalog->arena, text.data);

	auxflow_text_free(&text);
	return name;
}

static const struct auxflow_field *copy_fields(struct auxflow_arena *arena,
					       const struct auxflow_event *model)
{
	struct auxflow_field *fields =
		auxflow_arena_copy(arena, model->fields, model->field_count * sizeof(*fields));

	for (size_t i = 0; fields && i < model->field_count; i++) {
		fields[i].name = auxflow_arena_string(arena, fields[i].name);
		if (!fields[i].name)
			return NULL;
	}
	return fields;
}

static struct catalog_event *copy_event(struct catalog *catalog, const struct auxflow_event *model,
					size_t attr_size)
{
	struct auxflow_arena *arena = &catalog->arena;
	struct catalog_event *event = auxflow_arena_alloc(arena, sizeof(*event));
	struct perf_event_attr *attr = auxflow_arena_alloc(arena, attr_size + PADDED_ATTR_SIZE);

	if (!event || !attr)
		return NULL;
	memcpy(attr, model->attr, attr_size);
	event->public = *model;
	event->public.attr = attr;
	event->public.ids =
		auxflow_arena_copy(arena, model->ids, model->id_count * sizeof(uint64_t));
	event->public.fields = copy_fields(arena, model);
	event->public.name = model->name ? auxflow_arena_string(arena, model->name)
					 : default_name(catalog, attr);
	event->is_named = model->name != NULL;
	event->layout.attr = attr;
	event->layout.has_branch_counters = attr->branch_sample_type & FORMAT_BRANCH_COUNTERS;
	return event->public.ids && event->public.fields && event->public.name ? event : NULL;
}

static int check_new_event(const struct catalog *catalog, const struct auxflow_event *event,
			   struct auxflow_error *error)
{
	uint64_t type = event->attr->sample_type;

	if (catalog->recording.event_count >= AUXFLOW_MAX_EVENTS)
		return auxflow_fail(error, "more than %d events", AUXFLOW_MAX_EVENTS);
	if (event->synthesized)
		return 0;
	if (type & PERF_SAMPLE_READ && !(event->attr->read_format & PERF_FORMAT_ID))
		return auxflow_fail(error, "an event samples counters without their ids");
	if (type >> FORMAT_SAMPLE_BITS)
		auxflow_warn("%s: the samples of %s have the unknown field %d, which is not read",
			     catalog->recording.path, event->name,
			     FORMAT_SAMPLE_BITS + __builtin_ctzll(type >> FORMAT_SAMPLE_BITS));
	return 0;
}

struct catalog_event *catalog_add_event(struct catalog *catalog, const struct auxflow_event *model,
					size_t attr_size, struct auxflow_error *error)
{
	struct catalog_event *event = copy_event(catalog, model, attr_size);

	if (!event || make_room_for_event(catalog) < 0) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	if (check_new_event(catalog, &event->public, error) < 0)
		return NULL;
	if (!catalog->recording.event_count) {
		catalog->id_position = sample_id_position(event->layout.attr->sample_type);
		catalog->trailer_id_position =
			sample_trailer_id_position(event->layout.attr->sample_type);
	}
	event->public.index = (uint32_t)catalog->recording.event_count;
	catalog->events[catalog->recording.event_count++] = event;
	if (!model->synthesized)
		catalog->recorded_count++;
	return event;
}

int catalog_name_event(struct catalog *catalog, struct catalog_event *event, const char *name,
		       struct auxflow_error *error)
{
	const char *copy = auxflow_arena_string(&catalog->arena, name);

	if (!copy)
		return auxflow_out_of_memory(error);
	event->public.name = copy;
	event->is_named = true;
	return 0;
}

bool catalog_take_description(struct bytes *list, uint32_t attr_size,
			      struct event_description *description)
{
	const uint8_t *attr = bytes_take(list, attr_size);
	size_t kept = sizeof(description->attr_bytes);
	uint64_t id_bytes = bytes_u32(list) * sizeof(uint64_t);

	description->name = bytes_string(list);
	description->ids = (struct bytes){ .left = id_bytes, .swapped = list->swapped };
	description->ids.at = bytes_take(list, id_bytes);
	if (!attr || list->failed)
		return false;
	memset(description->attr_bytes, 0, kept);
	if (kept > attr_size)
		kept = attr_size;
	memcpy(description->attr_bytes, attr, kept);
	if (list->swapped)
		swap_attr(description->attr_bytes, kept);
	return true;
}

static int read_names(struct catalog *catalog, struct bytes list, struct auxflow_error *error)
{
	uint32_t count = bytes_u32(&list), attr_size = bytes_u32(&list);
	struct event_description description;

	for (size_t i = 0; i < count && i < catalog->recording.event_count; i++) {
		struct catalog_event *event = catalog->events[i];

		if (!catalog_take_description(&list, attr_size, &description))
			break;
		if (!event->is_named &&
		    catalog_name_event(catalog, event, description.name, error) < 0)
			return -1;
	}
	return 0;
}

static void join_group(struct catalog_event **members, size_t count)
{
	bool has_branch_counters = false;

	for (size_t i = 0; i < count; i++)
		has_branch_counters |= members[i]->layout.has_branch_counters;
	for (size_t i = 0; i < count; i++)
		members[i]->layout.has_branch_counters = has_branch_counters;
}

static void read_groups(struct catalog *catalog, struct bytes list)
{
	uint64_t taken = 0;

	for (uint32_t left = bytes_u32(&list); left; left--) {
		bytes_string(&list);

		uint64_t first = bytes_u32(&list), count = bytes_u32(&list);

		if (list.failed || first < taken || first + count > catalog->recording.event_count)
			return;
		if (count)
			join_group(catalog->events + first, count);
		taken = first + count;
	}
}

static const char *read_string(struct bytes bytes)
{
	const char *string = bytes_string(&bytes);

	return bytes.failed ? NULL : string;
}

int catalog_set_feature(struct catalog *catalog, unsigned feature, const uint8_t *bytes,
			size_t size, struct auxflow_error *error)
{
	catalog->features[feature] = (struct catalog_feature){ bytes, size };

	struct bytes content = catalog_feature(catalog, feature);

	switch (feature) {
	case PERFDATA_OS_RELEASE:
		catalog->recording.os_release = read_string(content);
		return 0;
	case PERFDATA_ARCH:
		catalog->recording.arch = read_string(content);
		return 0;
	case PERFDATA_CPUID:
		catalog->recording.cpuid = read_string(content);
		return 0;
	case PERFDATA_BPF_PROGRAMS:
		return bpf_list_functions(catalog, content, error);
	case PERFDATA_GROUPS:
		read_groups(catalog, content);
		return 0;
	case PERFDATA_EVENT_DESCRIPTIONS:
		return read_names(catalog, content, error);
	default:
		return 0;
	}
}

bool perfdata_has_feature(const struct auxflow_source *source, unsigned feature)
{
	return feature < PERFDATA_FEATURE_BITS && catalog_of(source)->features[feature].bytes;
}

uint32_t perfdata_cpu_count(const struct auxflow_source *source)
{
	struct bytes counts = catalog_feature(catalog_of(source), PERFDATA_CPU_COUNT);

	return bytes_u32(&counts);
}

bool perfdata_sample_times(const struct auxflow_source *source, uint64_t *first, uint64_t *last)
{
	struct bytes times = catalog_feature(catalog_of(source), PERFDATA_SAMPLE_TIME);

	*first = bytes_u64(&times);
	*last = bytes_u64(&times);
	return !times.failed;
}

bool perfdata_clock(const struct auxflow_source *source, struct perfdata_clock *clock)
{
	return catalog_clock(catalog_of(source), clock);
}

bool catalog_clock(const struct catalog *catalog, struct perfdata_clock *clock)
{
	struct bytes data = catalog_feature(catalog, PERFDATA_CLOCK_DATA);
	uint32_t version = bytes_u32(&data);

	clock->clock_id = bytes_u32(&data);
	clock->wall_time = bytes_u64(&data);
	clock->clock_time = bytes_u64(&data);
	return !data.failed && version == CLOCK_DATA_VERSION;
}

const char *perfdata_cgroup(const struct auxflow_source *source, uint64_t id)
{
	struct catalog *catalog = (struct catalog *)catalog_of(source);

	pthread_mutex_lock(&catalog->lock);

	const char *path = auxflow_table_get(&catalog->cgroups, id);

	pthread_mutex_unlock(&catalog->lock);
	return path;
}
