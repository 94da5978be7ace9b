#include <auxflow/base.h>
#include <private/host.h>
#include <stdarg.h>
#include <stdio.h>

int auxflow_fail(struct auxflow_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	return -1;
}

int auxflow_fail_in(struct auxflow_error *error, const char *prefix)
{
	struct auxflow_error cause = *error;

	return auxflow_fail(error, "%s: %s", prefix, cause.message);
}

int auxflow_out_of_memory(struct auxflow_error *error)
{
	return auxflow_fail(error, "out of memory");
}

void auxflow_warn(const char *format, ...)
{
	struct auxflow_error warning;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning.message, sizeof(warning.message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "auxflow: warning: %s\n", warning.message);
}
