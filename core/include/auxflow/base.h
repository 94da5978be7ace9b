/*
 * What every other public header needs: visibility, stated limits and error messages. Any thread
 * may call these functions. A struct auxflow_error belongs to the caller, and a function that takes
 * one fills it in when it returns -1 or NULL.
 *
 * Binaries built with these headers keep working with every later libauxflow of the same soname. A
 * struct grows only if it starts with its size or if the library alone makes it. Members named
 * "reserved" are room for later ones, and must be zero. Documentation/plugins.md has the rules.
 */
#ifndef AUXFLOW_BASE_H
#define AUXFLOW_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AUXFLOW_VERSION "0.2.0"

/* Starts the declaration of each exported function, and gives it C linkage in C++. */
#ifdef __cplusplus
#define AUXFLOW_API extern "C" __attribute__((visibility("default")))
#else
#define AUXFLOW_API __attribute__((visibility("default")))
#endif
#define AUXFLOW_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define AUXFLOW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Stated limits. A recording that passes one is refused. */
#define AUXFLOW_MAX_CPUS 16384
#define AUXFLOW_MAX_QUEUES 65536
#define AUXFLOW_MAX_EVENTS 65536
#define AUXFLOW_MAX_CALL_DEPTH (1 << 24)

/*
 * Says why the tool failed, in one line without a final newline. An error inside a trace is not a
 * failure: that is a struct auxflow_trace_error in the output.
 */
struct auxflow_error {
	char message[1024];
};

/* Fills in @error and returns -1, so that a caller can write "return auxflow_fail(...)". */
AUXFLOW_API int auxflow_fail(struct auxflow_error *error, const char *format, ...)
	AUXFLOW_PRINTF(2, 3);

AUXFLOW_API int auxflow_out_of_memory(struct auxflow_error *error);

/* Prints one "auxflow: warning: " line on standard error. */
AUXFLOW_API void auxflow_warn(const char *format, ...) AUXFLOW_PRINTF(1, 2);

#endif
