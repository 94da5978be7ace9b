/* The counts of instructions, laid against the lines and functions of source files. */
#ifndef COVERAGE_SOURCES_H
#define COVERAGE_SOURCES_H

#include "binaries.h"

enum mark_kind {
	MARK_FUNCTION,
	MARK_BRANCH,
	MARK_LINE,
	MARK_KINDS
};

/* One place in the code. Templates, inlining and other binaries give a line several owners. */
struct mark {
	uint32_t line;
	const void *owner; /* the symbol that holds the code; for a function, its name */
	uint64_t address;
	uint64_t ran, taken;
};

struct marks {
	struct mark *items;
	size_t count, capacity;
};

struct source {
	const char *path;
	bool is_missing;
	struct marks marks[MARK_KINDS];
};

/* All zeroes is empty. */
struct sources {
	bool with_missing; /* files that are not here get marks too */
	struct source **items;
	size_t count, capacity;
	struct auxflow_table by_name, by_path;
	struct auxflow_arena arena;
};

/* Whether the image has no line tables, or only those of missing files. -1 if out of memory. */
int sources_are_lacking(struct sources *sources, const struct auxflow_map *map, bool *lacking);
int sources_add(struct sources *sources, const struct binary *binary, struct auxflow_error *error);
void sources_free(struct sources *sources);

#endif
