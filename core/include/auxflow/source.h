/*
 * Source lines and inlined frames, from DWARF, for reports that go by line. Any thread may call
 * these functions. The session owns the answers, which are cached by address and last as long as it
 * does.
 */
#ifndef AUXFLOW_SOURCE_H
#define AUXFLOW_SOURCE_H

#include <auxflow/machine.h>

/* A place in a function, which may have been inlined into the function of the next frame. */
struct auxflow_source_frame {
	const char *file;     /* the full path */
	const char *function; /* as the linker knows it, so perhaps mangled; NULL if unknown */
	uint32_t line;	      /* 0 for code that the compiler ascribes to no line */
};

struct auxflow_source_frames {
	const struct auxflow_source_frame *frames; /* innermost first */
	size_t count;				   /* 0 if nothing is known */
};

/* Returns the address of @offset in the image's own terms, as objdump and addr2line give it. */
AUXFLOW_API uint64_t auxflow_source_address(const struct auxflow_map *map, uint64_t offset);

/* Returns the frames at @offset, with those of inlined functions. */
AUXFLOW_API struct auxflow_source_frames auxflow_source_frames(const struct auxflow_map *map,
							       uint64_t offset);

/* Returns the frame's function, demangled as the image's symbols are, or "??". */
AUXFLOW_API const char *auxflow_source_name(const struct auxflow_map *map,
					    const struct auxflow_source_frame *frame);

/* Returns the frame that perf shows for srcline and srccode, or NULL. It names no function. */
AUXFLOW_API const struct auxflow_source_frame *auxflow_source_line(const struct auxflow_map *map,
								   uint64_t offset);

/* A row of a line table. Here and below, addresses are those of auxflow_source_address(). */
struct auxflow_source_row {
	uint64_t address, end; /* equal if the next row has the same address */
	const char *file;
	uint32_t line;
	bool starts_statement;
};

struct auxflow_source_range {
	uint64_t start, end;
};

/* One copy of a function's code. The frame says where the function is defined. */
struct auxflow_source_function {
	struct auxflow_source_frame frame;
	uint64_t entry;
	bool inlined;
	bool is_part;	 /* the rest of a function that the compiler split, which no call enters */
	uint32_t column; /* of a lambda that gcc has named only "operator()"; otherwise 0 */
	uint32_t outer_line; /* of the outermost function that it is defined in, or 0 */
	const struct auxflow_source_range *ranges; /* its code, with what was inlined into it */
	const uint64_t *starts; /* where it is entered; none if the compiler does not say */
	size_t range_count, start_count;
	const struct auxflow_source_function *host; /* that holds an inlined copy, or NULL */
};

/* The ops return 0, or -1 if out of memory. They must not call the functions above. */
struct auxflow_source_visitor {
	size_t size;
	void *self;
	/* Returns 1 to have the unit read, which is slow. @file is NULL if it names none. */
	int (*unit)(void *self, const char *file);
	int (*row)(void *self, const struct auxflow_source_row *row);
	int (*function)(void *self, const struct auxflow_source_function *function);
	/*
	 * Visits only one share of the units, from 0. Threads can visit different parts of an image
	 * at the same time. A count of 0 stands for 1.
	 */
	size_t part, part_count;
};

/*
 * Goes through all that the linker kept, unit by unit: first the rows by address, and then the
 * functions, each before the one that it was inlined into.
 */
AUXFLOW_API int auxflow_source_visit(const struct auxflow_map *map,
				     const struct auxflow_source_visitor *visitor,
				     struct auxflow_error *error);

#endif
