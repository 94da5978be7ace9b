/* Tells a command line for perf's own "diff", which compares samples, from one for the plugin. */
#ifndef CLI_PERF_DIFF_H
#define CLI_PERF_DIFF_H

#include <stdbool.h>

/*
 * @words follow "diff", and end with NULL. It is perf's if the recordings that they name, or else
 * those that perf would read, all lack a trace.
 */
bool diff_is_for_perf(char *const *words);

#endif
