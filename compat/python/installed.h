/* The scripts that perf installs with a shell script each, as bin/NAME-report. */
#ifndef COMPAT_PYTHON_INSTALLED_H
#define COMPAT_PYTHON_INSTALLED_H

#include "script/options.h"

/* -l */
int installed_scripts_list(struct auxflow_error *error);

/* Whether the operands are "report NAME [ARGUMENT]...". */
bool asks_for_report(const struct extension_options *extensions);

/* Runs that shell script, with this program in perf's place. Returns only if that fails. */
int installed_scripts_report(const struct script_options *options, struct auxflow_error *error);

/* Whether the operands are "NAME [ARGUMENT]...", perf's live mode, and record Intel PT or BTS. */
bool asks_for_live_trace(const struct extension_options *extensions);

/* perf records into a pipe, and this program decodes. Returns only if that cannot be started. */
int installed_scripts_trace_live(const struct script_options *options, struct auxflow_error *error);

#endif
