/*
 * The fields of a plugin's own event, in a recording. They travel in an EVENT_UPDATE record of a
 * kind that perf does not know, and passes over in silence.
 */
#ifndef COMPAT_PERFDATA_OWN_FIELDS_H
#define COMPAT_PERFDATA_OWN_FIELDS_H

#include "catalog.h"

/* "auxflds1" */
#define EVENT_UPDATE_OWN_FIELDS UINT64_C(0x3173646c66787561)

/* Appends the record, unless @event is of another kind or has no fields. */
void own_fields_encode(const struct auxflow_event *event, struct auxflow_text *out);

/* Gives @event the fields in @list, which is what follows the record's id. */
int own_fields_read(struct catalog *catalog, struct catalog_event *event, struct bytes list,
		    struct auxflow_error *error);

#endif
