/* Names a place in the code, by its source line if there is debug information. */
#ifndef COMMON_PLACES_H
#define COMMON_PLACES_H

#include <auxflow/source.h>
#include <auxflow/util.h>

/* Appends such as "server.c:88", or else "handle+0x4f" or "libc.so.6+0x3be80". */
void place_print(struct auxflow_text *text, const struct auxflow_map *map, uint64_t offset);

/* Appends the members "file", "line", "image" and "address" of a JSON object. @map may be NULL. */
void place_json(struct auxflow_text *text, const struct auxflow_map *map, uint64_t offset);

#endif
