/*
 * Tells which symbols are one function: a cold part belongs to the function that it is named after,
 * and code that a JIT compiles again to its first version. The answer depends on the image alone.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_OWNERS_H
#define CALLSTACK_EXACT_FUNCTIONS_OWNERS_H

#include "machine/bounds.h"

#include <auxflow/util.h>
#include <pthread.h>

/* Whether the compiler has named it like "f.cold". */
bool symbol_is_cold(const struct auxflow_symbol *symbol);

/*
 * Returns the symbol that stands for that of @bounds, which is mostly the same, or NULL if it has
 * none. @lock guards @owners, which has an index for each image that has needed one.
 */
const struct auxflow_symbol *owner_of(struct auxflow_table *owners, pthread_mutex_t *lock,
				      const struct auxflow_space *space,
				      const struct function_bounds *bounds);
void owners_free(struct auxflow_table *owners);

#endif
