/* The functions that a filter may call. Most need a sample, and so fail in start() and stop(). */
#include "dlfilter/host.h"
#include "sample/code.h"
#include <auxflow/source.h>
#include <private/image.h>

static const struct dlfilter_place *resolve_ip(void *host)
{
	struct dlfilter *filter = host;

	if (!filter->sample)
		return NULL;
	places_find(&filter->places, filter->sample->context, filter->sample->edge, EDGE_FROM,
		    &filter->ip);
	if (filter->thread_hidden_by)
		filter->ip.hidden_by |= filter->thread_hidden_by;
	filter->ip.comm = filter->comm;
	return &filter->ip;
}

static const struct dlfilter_place *resolve_addr(void *host)
{
	struct dlfilter *filter = host;

	if (!filter->sample || !filter->shown.addr_is_code)
		return NULL;
	places_find(&filter->places, filter->sample->context, filter->sample->edge, EDGE_TO,
		    &filter->addr);
	return &filter->addr;
}

static const char **arguments(void *host, int *count)
{
	const struct dlfilter_options *given = &((struct dlfilter *)host)->options;

	if (!count)
		return NULL;
	*count = (int)given->argument_count;
	return given->arguments;
}

/* The caller's struct may be shorter or longer than ours, and keeps its own size. */
static int32_t resolve_address(void *host, uint64_t address, struct dlfilter_place *place)
{
	struct dlfilter *filter = host;

	if (!filter->sample || !place)
		return -1;

	struct auxflow_edge edge = { .to = address, .cpumode = filter->sample->edge->cpumode };
	struct dlfilter_place found;
	uint32_t size = place->size;

	places_find(&filter->places, filter->sample->context, &edge, EDGE_TO, &found);
	memcpy(place, &found, size < sizeof(*place) ? size : sizeof(*place));
	place->size = size;
	return 0;
}

/* A place holds nothing here that would have to be given back. */
static void release_place(void *host, struct dlfilter_place *place)
{
}

static const uint8_t *instruction(void *host, uint32_t *length)
{
	struct dlfilter *filter = host;
	struct code code = { 0 };

	if (!length)
		return NULL;
	if (filter->sample)
		code = sample_instruction(filter->options.dialect, filter->options.recording,
					  filter->sample, filter->instruction);
	*length = (uint32_t)code.size;
	return code.size ? code.bytes : NULL;
}

static const char *source_line(void *host, uint32_t *number)
{
	struct dlfilter *filter = host;

	if (!filter->sample || !number)
		return NULL;

	const struct auxflow_edge *edge = filter->sample->edge;
	struct auxflow_location location =
		auxflow_locate(filter->sample->context, edge->cpumode, edge->from);
	const struct auxflow_source_frame *frame =
		location.map ? source_lines_find(&filter->source_lines, filter->options.dialect,
						 &location)
			     : NULL;

	*number = frame ? frame->line : 0;
	return frame ? frame->file : NULL;
}

static const struct perf_event_attr *attribute(void *host)
{
	const struct dlfilter *filter = host;

	return filter->sample ? filter->sample->event->attr : NULL;
}

static int32_t object_code(void *host, uint64_t address, void *buffer, uint32_t size)
{
	const struct auxflow_sample *sample = ((struct dlfilter *)host)->sample;

	if (!sample)
		return -1;

	const struct auxflow_context *context = sample->context;
	const struct auxflow_space *user = context->task ? context->task->space : NULL;
	const struct auxflow_map *map =
		auxflow_locate_target(context, sample->edge->cpumode, address).map;

	if (!map)
		return -1;
	if (size > map->end - address)
		size = (uint32_t)(map->end - address);

	bool is_user = user && auxflow_space_find(user, address) == map;
	int count = auxflow_space_read(is_user ? user : context->kernel, map, address, buffer,
				       size < INT_MAX ? (int)size : INT_MAX);

	if (count == AUXFLOW_READ_NO_FILE)
		auxflow_image_note_fetch(map->image);
	return count > 0 || (count == AUXFLOW_READ_FAILED && !size) ? count : -1;
}

const struct dlfilter_services dlfilter_services = {
	.resolve_ip = resolve_ip,
	.resolve_addr = resolve_addr,
	.arguments = arguments,
	.resolve_address = resolve_address,
	.instruction = instruction,
	.source_line = source_line,
	.attribute = attribute,
	.object_code = object_code,
	.release_place = release_place,
};
