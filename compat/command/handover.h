/* The real perf, from AUXFLOW_PERF or PATH, gets all work that is not trace decoding. */
#ifndef CLI_HANDOVER_H
#define CLI_HANDOVER_H

#include <auxflow/base.h>
#include <limits.h>

/* The exit status when there is no perf to run, as a shell gives for a missing command. */
#define EXIT_NO_PERF 127

/*
 * Becomes "perf @words...", where the list ends with NULL. If there is a @job, such as "DWARF
 * unwinding", one line on standard error says that it is being handed over, and the options that
 * only auxflow has are left out. Returns an exit status, after a message, only if that fails.
 */
int handover(char *const *words, const char *job);

/* The folder of perf's scripts and dlfilters: PERF_EXEC_PATH, or else the installed perf's. */
bool perf_exec_path(char path[PATH_MAX]);

#endif
