#include "buffers.h"

#include <auxflow/pt_packet.h>
#include <stdlib.h>

int buffers_add(struct buffers *buffers, const struct auxflow_pt_settings *settings,
		const struct auxflow_aux_data *data)
{
	bool continues = false;
	size_t repeated = buffers->part_count && data->size
				  ? auxflow_pt_overlap(settings, &buffers->last, data, &continues)
				  : 0;
	struct part part = { data->bytes + repeated, data->size - repeated };

	if (!part.size)
		return 0;
	if (auxflow_grow(&buffers->parts, &buffers->part_capacity, buffers->part_count + 1,
			 sizeof(part)) ||
	    auxflow_grow(&buffers->segments, &buffers->segment_capacity, buffers->segment_count + 1,
			 sizeof(*buffers->segments)))
		return -1;
	/* So it goes on after lost data. If none was lost, a fresh start there does no harm. */
	if (!continues || (part.size >= AUXFLOW_PT_PSB_SIZE &&
			   auxflow_pt_find_psb(part.bytes, AUXFLOW_PT_PSB_SIZE)))
		buffers->segments[buffers->segment_count++] =
			(struct segment){ .offset = buffers->size,
					  .first_part = buffers->part_count };

	struct segment *segment = &buffers->segments[buffers->segment_count - 1];

	segment->part_count++;
	segment->size += part.size;
	buffers->parts[buffers->part_count++] = part;
	buffers->size += part.size;
	buffers->last = *data;
	return 0;
}

void buffers_free(struct buffers *buffers)
{
	free(buffers->parts);
	free(buffers->segments);
}

static int compare_offset(const void *key, const void *item)
{
	const struct segment *segment = item;
	uint64_t offset = *(const uint64_t *)key;

	return offset < segment->offset ? -1 : offset - segment->offset >= segment->size;
}

struct segment *buffers_segment_at(const struct buffers *buffers, uint64_t offset)
{
	if (!buffers->segment_count)
		return NULL;
	return bsearch(&offset, buffers->segments, buffers->segment_count,
		       sizeof(*buffers->segments), compare_offset);
}

uint8_t *buffers_copy(const struct buffers *buffers, const struct segment *segment)
{
	const struct part *parts = buffers->parts + segment->first_part;
	uint8_t *copy = malloc(segment->size), *next = copy;

	for (size_t i = 0; copy && i < segment->part_count; i++)
		next = mempcpy(next, parts[i].bytes, parts[i].size);
	return copy;
}

bool buffers_have_start(const struct buffers *buffers, const struct segment *segment)
{
	static const uint8_t psbend[] = { 0x02, 0x23 };
	const struct part *parts = buffers->parts + segment->first_part;

	for (size_t i = 0; i < segment->part_count; i++) {
		const uint8_t *end = parts[i].bytes + parts[i].size;
		const uint8_t *psb = auxflow_pt_find_psb(parts[i].bytes, parts[i].size);

		if (psb && memmem(psb, (size_t)(end - psb), psbend, sizeof(psbend)))
			return true;
	}
	return false;
}
