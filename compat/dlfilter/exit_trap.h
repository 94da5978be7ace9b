/*
 * Some filters call exit() once they have seen enough. Under perf all earlier lines are then in
 * stdio's buffer, but here they are still on their way, so the run has to wind down first.
 */
#ifndef COMPAT_DLFILTER_EXIT_TRAP_H
#define COMPAT_DLFILTER_EXIT_TRAP_H

#include <stdbool.h>

/* Call it once the filter has registered its own exit handlers. Returns false if out of memory. */
bool exit_trap_install(void);

/* Calls @work. Returns -1 if that returns, or else the status that it gave to exit(). */
int exit_trap_run(void (*work)(void *argument), void *argument);

#endif
