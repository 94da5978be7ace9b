/* Decodes a trace into a recording of samples that never has a name. */
#ifndef COMPAT_CLI_VIEWER_SAMPLES_H
#define COMPAT_CLI_VIEWER_SAMPLES_H

#include "cli/viewer/request.h"

/* TMPDIR, or its default. */
const char *viewer_temporary_folder(void);

/* Returns a descriptor of the file, which other programs inherit, or -1. */
int viewer_make_samples(struct viewer_request *request, struct auxflow_source *source,
			struct auxflow_error *error);

#endif
