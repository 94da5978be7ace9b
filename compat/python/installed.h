/* The scripts that perf installs with a shell script each, as bin/NAME-report. */
#ifndef COMPAT_PYTHON_INSTALLED_H
#define COMPAT_PYTHON_INSTALLED_H

#include "options/dialect.h"

/* Prints their names and descriptions, for -l. */
int installed_scripts_list(struct auxflow_error *error);

/* Whether the operands are "report NAME [ARGUMENT]...". */
bool asks_for_report(char *const *words);

/* Runs that shell script, with this program in perf's place. Returns only if that fails. */
int installed_scripts_report(char *const *words, const struct dialect *dialect,
			     struct auxflow_error *error);

/* Whether the operands are "NAME [ARGUMENT]...", perf's live mode, and record Intel PT or BTS. */
bool asks_for_live_trace(char *const *words);

/* perf records into a pipe, and this program decodes. Returns only if that cannot be started. */
int installed_scripts_trace_live(char *const *words, const struct dialect *dialect,
				 struct auxflow_error *error);

#endif
