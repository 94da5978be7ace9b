/* The list is a count, and then for each field its type, offset, size and padded name. */
#include "own_fields.h"

#include "encode.h"

#include <private/host.h>

#define NAME_ROOM (AUXFLOW_MAX_FIELD_NAME + 1)

void own_fields_encode(const struct auxflow_event *event, struct auxflow_text *out)
{
	if (!auxflow_event_is_own(event) || !event->field_count || !event->id_count)
		return;

	size_t start = encode_begin(out, AUXFLOW_RECORD_EVENT_UPDATE, 0);

	encode_u64(out, EVENT_UPDATE_OWN_FIELDS);
	encode_u64(out, event->ids[0]);
	encode_u64(out, event->field_count);
	for (size_t i = 0; i < event->field_count; i++) {
		encode_u64(out, event->fields[i].type);
		encode_u32(out, event->fields[i].offset);
		encode_u32(out, event->fields[i].size);
		encode_string(out, event->fields[i].name, NAME_ROOM);
	}
	encode_end(out, start);
}

/* A later release may have more types. */
static enum auxflow_field_type known_type(uint64_t type)
{
	return type < AUXFLOW_FIELD_BYTES ? (enum auxflow_field_type)type : AUXFLOW_FIELD_BYTES;
}

int own_fields_read(struct catalog *catalog, struct catalog_event *event, struct bytes list,
		    struct auxflow_error *error)
{
	/* A second reader of the file comes by while other threads use the fields. */
	if (!auxflow_event_is_own(&event->public) || event->public.field_count)
		return 0;

	uint64_t count = bytes_u64(&list);

	if (count > AUXFLOW_MAX_FIELDS)
		return auxflow_fail(error, "an event has more than %d fields", AUXFLOW_MAX_FIELDS);

	struct auxflow_field *fields =
		auxflow_arena_alloc(&catalog->arena, count * sizeof(*fields));

	if (!fields)
		return auxflow_out_of_memory(error);
	for (struct auxflow_field *field = fields; field < fields + count; field++) {
		field->type = known_type(bytes_u64(&list));
		field->offset = bytes_u32(&list);
		field->size = bytes_u32(&list);
		field->name = auxflow_arena_string(&catalog->arena,
						   bytes_padded_string(&list, NAME_ROOM));
		if (!field->name)
			return auxflow_out_of_memory(error);
	}
	if (list.failed)
		return auxflow_fail(error, "an event's list of fields is cut short");
	if (auxflow_fields_check(fields, count, error))
		return -1;
	event->public.fields = fields;
	event->public.field_count = count;
	return 0;
}
