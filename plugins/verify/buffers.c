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
	    auxflow_grow(&buffers->stretches, &buffers->stretch_capacity,
			 buffers->stretch_count + 1, sizeof(*buffers->stretches)))
		return -1;
	/* So it goes on after lost data. If none was lost, a fresh start there does no harm. */
	if (!continues || (part.size >= AUXFLOW_PT_PSB_SIZE &&
			   auxflow_pt_find_psb(part.bytes, AUXFLOW_PT_PSB_SIZE)))
		buffers->stretches[buffers->stretch_count++] =
			(struct stretch){ .offset = buffers->size,
					  .first_part = buffers->part_count };

	struct stretch *stretch = &buffers->stretches[buffers->stretch_count - 1];

	stretch->part_count++;
	stretch->size += part.size;
	buffers->parts[buffers->part_count++] = part;
	buffers->size += part.size;
	buffers->last = *data;
	return 0;
}

void buffers_free(struct buffers *buffers)
{
	free(buffers->parts);
	free(buffers->stretches);
}

static int compare_offset(const void *key, const void *item)
{
	const struct stretch *stretch = item;
	uint64_t offset = *(const uint64_t *)key;

	return offset < stretch->offset ? -1 : offset - stretch->offset >= stretch->size;
}

struct stretch *buffers_stretch_at(const struct buffers *buffers, uint64_t offset)
{
	if (!buffers->stretch_count)
		return NULL;
	return bsearch(&offset, buffers->stretches, buffers->stretch_count,
		       sizeof(*buffers->stretches), compare_offset);
}

uint8_t *buffers_copy(const struct buffers *buffers, const struct stretch *stretch)
{
	const struct part *parts = buffers->parts + stretch->first_part;
	uint8_t *copy = malloc(stretch->size), *next = copy;

	for (size_t i = 0; copy && i < stretch->part_count; i++)
		next = mempcpy(next, parts[i].bytes, parts[i].size);
	return copy;
}

bool buffers_have_start(const struct buffers *buffers, const struct stretch *stretch)
{
	static const uint8_t psbend[] = { 0x02, 0x23 };
	const struct part *parts = buffers->parts + stretch->first_part;

	for (size_t i = 0; i < stretch->part_count; i++) {
		const uint8_t *end = parts[i].bytes + parts[i].size;
		const uint8_t *psb = auxflow_pt_find_psb(parts[i].bytes, parts[i].size);

		if (psb && memmem(psb, (size_t)(end - psb), psbend, sizeof(psbend)))
			return true;
	}
	return false;
}
