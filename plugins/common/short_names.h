/* Makes the long names of C++ and Rust fit, and keeps the part that tells them apart. */
#ifndef COMMON_SHORT_NAMES_H
#define COMMON_SHORT_NAMES_H

#include <auxflow/util.h>

/*
 * Appends @name as far as the end of the function's own name, with "…" for each list of template
 * arguments or parameters before that, and then a zero.
 */
void name_without_arguments(struct auxflow_text *out, const char *name);

/*
 * Appends at most @room characters, and then a zero: @name if it fits, and otherwise @brief, which
 * is from the function above, with "…" for its middle. What follows the last "::" goes last.
 */
void name_to_fit(struct auxflow_text *out, const char *name, const char *brief, size_t room);

#endif
