/*
 * For synthesizers: how often each instruction and each branch ran, counted on all workers and
 * added up for each image. Addresses are those of auxflow_source_address(), so processes that have
 * an image at different addresses add up. No result depends on the number of jobs.
 *
 * The plugin owns its struct auxflow_counts, and with it all results. It passes its summarize and
 * combine ops on. In its flush op it calls auxflow_counts_finish(), chooses images, and calls
 * auxflow_counts_read(). After that any thread may read.
 */
#ifndef AUXFLOW_COUNTS_H
#define AUXFLOW_COUNTS_H

#include <auxflow/plugin.h>
#include <auxflow/source.h>

struct auxflow_counts;

struct auxflow_cost {
	uint64_t instructions, cycles;
	uint64_t time; /* nanoseconds in which the code ran and was traced */
};

/* Straight code, from the target of a taken branch to the next taken branch or an interrupt. */
struct auxflow_counted_range {
	uint64_t start, end; /* an interrupted instruction at @end has not run */
	uint64_t last;	     /* the last instruction that has */
	uint64_t count;
};

/* A taken branch. Interrupts and aborted transactions are none. */
struct auxflow_counted_branch {
	uint64_t from; /* 0 if it lies in another image */
	uint64_t to;
	uint64_t count;
	struct auxflow_image *to_image; /* NULL if the trace does not say where it went */
	uint32_t flags;			/* AUXFLOW_FLAG_* */
};

struct auxflow_counted_instruction {
	uint64_t address;
	uint64_t ran, taken;
	uint64_t cycles, time; /* a range's are shared evenly among its instructions */
	uint32_t flags;	       /* of a branch that was taken at least once; otherwise 0 */
	uint8_t length;
};

struct auxflow_counted_image {
	struct auxflow_image *image;
	const struct auxflow_space *space; /* one of the places where it was loaded */
	const struct auxflow_map *map;
	bool is_wanted; /* some of its code that passes the filters ran */
	bool is_chosen; /* the plugin sets this to have the rest filled in */

	/* Each is sorted by its members in their order, and has no entry twice. */
	struct auxflow_counted_range *ranges;
	struct auxflow_counted_branch *branches;
	struct auxflow_counted_instruction *instructions;
	size_t range_count, branch_count, instruction_count;
};

/* A function or its cold part, known by its symbol or from unwind tables. All zeroes is neither. */
struct auxflow_counted_function {
	const struct auxflow_symbol *symbol;
	uint64_t start;
	uint64_t offset; /* of its start, as auxflow_map_offset() gives it */
};

struct auxflow_counted_layout {
	uint64_t code_start; /* the page at which the first executable segment begins */
	struct auxflow_source_range stubs[4]; /* the sections of the PLT; some may be empty */
};

struct auxflow_counts_options {
	size_t size;
	bool costs;  /* asks for instructions' times, and for the total cost */
	bool cycles; /* with @costs: also for cycles */
};

struct auxflow_counts_totals {
	/*
	 * Of all that passes the filters. It exceeds the sum over the images by what has no known
	 * place, such as the instructions just before a trace error.
	 */
	struct auxflow_cost cost;
	uint64_t traced_time; /* whatever --dsos and --symbols say, and also without @costs */
	struct auxflow_counted_image *images; /* sorted by name */
	size_t image_count;
};

/* During create() only. It adds to the needs, and applies the user's filters by itself. */
AUXFLOW_API struct auxflow_counts *
auxflow_counts_create(struct auxflow_setup *setup, const struct auxflow_counts_options *options,
		      struct auxflow_error *error);
/* Then this lets the report run in shards, as far as the counts go. See <auxflow/shards.h>. */
AUXFLOW_API int auxflow_counts_join_shards(struct auxflow_counts *counts,
					   struct auxflow_error *error);
/* It frees the workers' memory too. */
AUXFLOW_API void auxflow_counts_destroy(struct auxflow_counts *counts);

AUXFLOW_API int auxflow_counts_summarize(struct auxflow_counts *counts, void **worker,
					 const struct auxflow_flow *flow,
					 struct auxflow_text *summary, struct auxflow_error *error);
AUXFLOW_API int auxflow_counts_combine(struct auxflow_counts *counts,
				       const struct auxflow_flow *flow,
				       const struct auxflow_text *summary,
				       struct auxflow_error *error);

/* Lists the images. It returns NULL on failure. */
AUXFLOW_API const struct auxflow_counts_totals *auxflow_counts_finish(struct auxflow_counts *counts,
								      struct auxflow_error *error);
/* Fills in the chosen images, on all workers. Call it once. */
AUXFLOW_API int auxflow_counts_read(struct auxflow_counts *counts, struct auxflow_error *error);

/* Return the index of the first instruction or branch at or above @address, or else their count. */
AUXFLOW_API size_t auxflow_counted_first_instruction(const struct auxflow_counted_image *image,
						     uint64_t address);
AUXFLOW_API size_t auxflow_counted_first_branch(const struct auxflow_counted_image *image,
						uint64_t address);

/* Finds an address of the image, whether or not its code ran. The map is never NULL. */
AUXFLOW_API struct auxflow_location
auxflow_counted_locate(const struct auxflow_counted_image *image, uint64_t address);
/* Does for such an address what auxflow_space_read() does. */
AUXFLOW_API int auxflow_counted_code(const struct auxflow_counted_image *image, uint64_t address,
				     void *buffer, int size);
AUXFLOW_API struct auxflow_counted_function
auxflow_counted_function(const struct auxflow_counted_image *image, uint64_t address);
/* Appends its name. One without a symbol is named like "libc.so.6+0x3be80". */
AUXFLOW_API void auxflow_counted_name(struct auxflow_text *text,
				      const struct auxflow_counted_image *image,
				      const struct auxflow_counted_function *function);
/* Appends the instruction at @address in AT&T syntax, or "(bad)". */
AUXFLOW_API void auxflow_counted_disassemble(struct auxflow_text *text,
					     const struct auxflow_counted_image *image,
					     uint64_t address);
/* Returns the text of its source line, without the newline or a zero; or NULL if that is missing.
 */
AUXFLOW_API const char *auxflow_counted_source(const struct auxflow_counted_image *image,
					       uint64_t address, size_t *length);
/* Returns false if the image has no ELF file. */
AUXFLOW_API bool auxflow_counted_layout(const struct auxflow_counted_image *image,
					struct auxflow_counted_layout *layout);

#endif
