#include "places.h"

#include <auxflow/output.h>
#include <inttypes.h>

static const struct auxflow_source_frame *line_at(const struct auxflow_map *map, uint64_t offset)
{
	struct auxflow_source_frames found = auxflow_source_frames(map, offset);

	return found.count && found.frames->file && found.frames->line ? found.frames : NULL;
}

void place_print(struct auxflow_text *text, const struct auxflow_map *map, uint64_t offset)
{
	const struct auxflow_source_frame *frame = line_at(map, offset);
	const struct auxflow_symbol *symbol =
		frame ? NULL : auxflow_image_symbol_at(map->image, offset);

	if (frame) {
		const char *slash = strrchr(frame->file, '/');

		auxflow_text_plain(text, slash ? slash + 1 : frame->file, "");
		auxflow_text_printf(text, ":%" PRIu32, frame->line);
	} else if (symbol) {
		auxflow_text_plain(text, auxflow_symbol_name(symbol), "");
		auxflow_text_printf(text, "+0x%" PRIx64, offset - symbol->start);
	} else {
		auxflow_text_plain(text, auxflow_image_short_name(map->image), "");
		auxflow_text_printf(text, "+0x%" PRIx64, auxflow_source_address(map, offset));
	}
}

void place_json(struct auxflow_text *text, const struct auxflow_map *map, uint64_t offset)
{
	const struct auxflow_source_frame *frame = map ? line_at(map, offset) : NULL;

	auxflow_text_string(text, "\"file\": ");
	auxflow_text_json(text, frame ? frame->file : NULL);
	if (frame)
		auxflow_text_printf(text, ", \"line\": %" PRIu32 ", \"image\": ", frame->line);
	else
		auxflow_text_string(text, ", \"line\": null, \"image\": ");
	auxflow_text_json(text, map ? auxflow_image_short_name(map->image) : NULL);
	auxflow_text_printf(text, ", \"address\": \"0x%" PRIx64 "\"",
			    map ? auxflow_source_address(map, offset) : offset);
}
