/* Turns what a machine of the other byte order wrote, in place. */
#ifndef COMPAT_PERFDATA_SWAP_H
#define COMPAT_PERFDATA_SWAP_H

#include <auxflow/record.h>

void swap_numbers(void *numbers, size_t count, size_t size);

/* Turns a field for each digit of @sizes while it fits in @size bytes; a "*" repeats the last. */
void swap_fields(void *fields, size_t size, const char *sizes);

/* @size is how many bytes of the attribute there are. */
void swap_attr(void *attr, size_t size);

/* After the entries were turned as numbers: bit fields are also laid out from the other end. */
void swap_branch_flags(struct auxflow_branch *branches, size_t count);

#endif
