/* What the suites on reports share. */
#ifndef TESTS_REPORTS_H
#define TESTS_REPORTS_H

#include "support/support.h"

#define TIMELINE "python3 " SOURCE_ROOT "/tests/reports/read_timeline.py"
/* Prints a Python expression, in which "all" is the report and "f" its functions by name. */
#define FROM_JSON(expression)                                                                      \
	"python3 -c 'import json, sys; all = json.load(sys.stdin); "                               \
	"f = {e[\"name\"]: e for e in all[\"functions\"]}; print(" expression ")'"

/* The folder of a recording from tests/reports/build.mk. */
const char *report_recording(const char *name);

/* The command that runs "auxflow @arguments" on the recording or scenario in @folder, from within.
 */
const char *report_command(const char *folder, const char *arguments);

/* What "@report_command | @filter" prints. The report must succeed. */
char *report_through(const char *folder, const char *arguments, const char *filter);
long report_number(const char *folder, const char *arguments, const char *filter);

long number_printed(const char *folder, const char *command);

#endif
