/*
 * Source files, with the counts of their lines, branches and functions. Each real path has one
 * struct source, which lives until sources_free(). Each worker has a struct sources of its own.
 */
#ifndef COVERAGE_SOURCES_H
#define COVERAGE_SOURCES_H

#include <auxflow/util.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* One copy of a function's code; after merging, all of them. */
struct function {
	const char *name;
	uint32_t line, column;
	uint32_t listed_line; /* where the report has it, which lcov 2 may not let be @line */
	uint64_t entries;
	bool is_inlined;
	bool has_run;	  /* so it was entered, even if the trace does not show that */
	bool shares_name; /* with another function of its file */
};

struct functions {
	struct function **items;
	size_t count, capacity;
};

/* One place in the code. Templates, inlining and other binaries give a line several owners. */
struct mark {
	uint32_t line;
	const void *owner;     /* the function or symbol that holds the code */
	struct function *copy; /* the one within it that the line seems to belong to, or NULL */
	uint64_t address;      /* after merging: a branch's number within its line */
	uint64_t ran, taken;
};

struct marks {
	struct mark *items;
	size_t count, capacity;
};

struct source {
	const char *path;
	bool is_missing;
	struct functions functions;
	struct marks branches, lines;
};

/* All zeroes is empty. */
struct sources {
	bool with_missing; /* files that are not here get marks too */
	struct source **items;
	size_t count, capacity;
	struct auxflow_table by_name, by_path;
	struct auxflow_arena arena;
};

/* @name must last as long as @sources. NULL if out of memory. */
struct source *source_named(struct sources *sources, const char *name);
bool source_is_left_out(const struct sources *sources, const struct source *source);
void source_free_counts(struct source *source);
void sources_free(struct sources *sources);

/* These return 0, or -1 if out of memory. The first moves all counts of @other to @source. */
int source_take(struct source *source, struct source *other);
int marks_add(struct marks *marks, struct mark mark);
int functions_add(struct functions *functions, struct function *function);

#endif
