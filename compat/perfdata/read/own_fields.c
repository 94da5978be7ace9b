#include "perfdata/read/own_fields.h"

#include <private/host.h>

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
						   bytes_padded_string(&list, OWN_FIELD_NAME_SIZE));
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
