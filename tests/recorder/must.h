/* The recorder is a test tool: when it cannot go on, it says why and exits. */
#ifndef RECORDER_MUST_H
#define RECORDER_MUST_H

#include <auxflow/util.h>
#include <err.h>
#include <stdlib.h>

static inline void *must_have(void *allocation)
{
	if (!allocation)
		errx(EXIT_FAILURE, "out of memory");
	return allocation;
}

static inline void must_append(struct auxflow_text *text, const void *data, size_t size)
{
	auxflow_text_append(text, data, size);
	if (text->failed)
		must_have(NULL);
}

static inline void must_put(struct auxflow_table *table, uint64_t key, void *value)
{
	if (auxflow_table_put(table, key, value))
		must_have(NULL);
}

#endif
