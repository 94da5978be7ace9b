#include "util/sized.h"

#include <string.h>

/* More than this is no later version, but a size that was never set. */
#define LARGEST_STRUCT 4096

int sized_check(const void *given, size_t size, size_t known, const char *name,
		struct auxflow_error *error)
{
	if (size < sizeof(size_t) || size > LARGEST_STRUCT || size % sizeof(size_t))
		return auxflow_fail(error, "struct %s gives %zu as its size", name, size);
	for (size_t i = known; i < size; i++)
		if (((const char *)given)[i])
			return auxflow_fail(
				error,
				"struct %s sets a member that libauxflow " AUXFLOW_VERSION
				" does not know",
				name);
	return 0;
}

int sized_copy(void *copy, size_t known, const void *given, const char *name,
	       struct auxflow_error *error)
{
	size_t size = *(const size_t *)given;

	if (sized_check(given, size, known, name, error))
		return -1;
	memset(copy, 0, known);
	memcpy(copy, given, size < known ? size : known);
	return 0;
}
