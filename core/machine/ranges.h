/*
 * Sets of address ranges that do not overlap, as persistent treaps: a change copies one path and
 * shares the rest, so that a snapshot is only a root pointer.
 */
#ifndef MACHINE_RANGES_H
#define MACHINE_RANGES_H

#include <auxflow/machine.h>
#include <auxflow/util.h>

struct range {
	struct auxflow_map map;
	const uint8_t *bytes; /* of poked text, indexed like a file; such a range has no image */
	uint64_t content;     /* a hash of the image or the bytes */
	bool is_identity;     /* an address is its own offset */
	bool hides_kcore;
};

/* All zeroes is an empty set. */
struct ranges {
	struct range_node *root;
	uint64_t hash; /* of what it holds, however that came about */
};

/* Nodes made since the last ranges_freeze() are not shared yet, and are changed in place. */
struct range_editor {
	struct auxflow_arena *arena;
	uint64_t epoch;
	_Atomic bool *out_of_memory;
};

/* Call before a set is copied or shown to another thread. */
static inline void ranges_freeze(struct range_editor *editor)
{
	editor->epoch++;
}

/* These trim or split what is in the way. Out of memory, they leave a sound but incomplete set. */
void ranges_put(struct range_editor *editor, struct ranges *set, const struct range *range);
void ranges_clear(struct range_editor *editor, struct ranges *set, uint64_t start, uint64_t end);

/* The lowest range that ends above @address, or NULL. */
const struct range *ranges_from(const struct ranges *set, uint64_t address);

/* Narrows *@start and *@end to the range, or the gap between two, that holds @address. */
void ranges_narrow(const struct ranges *set, uint64_t address, uint64_t *start, uint64_t *end);

static inline const struct range *ranges_find(const struct ranges *set, uint64_t address)
{
	const struct range *range = ranges_from(set, address);

	return range && range->map.start <= address ? range : NULL;
}

#endif
