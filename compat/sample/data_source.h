/* The words in which perf says where in the memory hierarchy an access was served. */
#ifndef COMPAT_SAMPLE_DATA_SOURCE_H
#define COMPAT_SAMPLE_DATA_SOURCE_H

#include "options/dialect.h"
#include <auxflow/util.h>

/* Appends the number and then the words. */
void put_data_source(struct auxflow_text *out, const struct dialect *dialect, uint64_t value);
void put_data_source_words(struct auxflow_text *out, const struct dialect *dialect, uint64_t value);

#endif
