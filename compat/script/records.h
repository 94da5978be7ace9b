/* Shows the records that the --show-*-events options ask for, on the session's thread. */
#ifndef COMPAT_SCRIPT_RECORDS_H
#define COMPAT_SCRIPT_RECORDS_H

#include "script/options.h"

/* For a sink's record op: posts the record if it is to be shown, and at this one of its calls. */
int show_record(const struct shown_records *show, const struct filter *filter,
		struct auxflow_session *session, const struct auxflow_record *record, bool applied,
		struct auxflow_error *error);

#endif
