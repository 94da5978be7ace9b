/* The --show-*-events options. */
#ifndef COMPAT_SCRIPT_RECORDS_H
#define COMPAT_SCRIPT_RECORDS_H

#include "script/print/printer.h"

/* For a sink's record op: posts the record if it is to be shown, and at this one of its calls. */
int show_record(const struct printer *printer, struct auxflow_session *session,
		const struct auxflow_record *record, bool applied, struct auxflow_error *error);

#endif
