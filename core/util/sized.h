/* Public structs that start with their size, which a caller may know in another version. */
#ifndef UTIL_SIZED_H
#define UTIL_SIZED_H

#include <auxflow/base.h>

/* Fails if the @size bytes at @given set a member that lies beyond the @known ones. */
int sized_check(const void *given, size_t size, size_t known, const char *name,
		struct auxflow_error *error);

/* Checks @given, whose first member is a size_t, and copies it. What it lacks becomes zero. */
int sized_copy(void *copy, size_t known, const void *given, const char *name,
	       struct auxflow_error *error);

#endif
