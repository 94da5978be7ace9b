/* Reads the fields of a plugin's own event. format.h has their layout. */
#ifndef COMPAT_PERFDATA_READ_OWN_FIELDS_H
#define COMPAT_PERFDATA_READ_OWN_FIELDS_H

#include "perfdata/read/catalog.h"

/* Gives @event the fields in @list, which is what follows the record's id. */
int own_fields_read(struct catalog *catalog, struct catalog_event *event, struct bytes list,
		    struct auxflow_error *error);

#endif
