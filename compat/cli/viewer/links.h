/*
 * perf takes a kcore_dir only from beside the data. This makes a private directory of two links, to
 * the samples and to the recording's kcore_dir, which goes when this process ends, by any cause.
 */
#ifndef COMPAT_CLI_VIEWER_LINKS_H
#define COMPAT_CLI_VIEWER_LINKS_H

#include <auxflow/base.h>
#include <limits.h>

/* Puts the new directory's name in @folder. No other thread may be running. */
int viewer_link_recording(const char *samples, const char *kernel_folder, char folder[PATH_MAX],
			  struct auxflow_error *error);

#endif
