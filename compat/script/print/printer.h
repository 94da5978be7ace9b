/*
 * The plain printer. Each event has a layout, which lists the parts of its lines. Each part says
 * what its text depends on, and that is all that the cache needs to know about it.
 *
 * To add a field for -F, name it in fields.h and fields.c, write a part_printer and declare it in
 * parts.h, and add that to the line in layout.c. If only some events can fill the field, say which
 * in field_checks.c.
 */
#ifndef COMPAT_SCRIPT_PRINTER_H
#define COMPAT_SCRIPT_PRINTER_H

#include "options/common.h"
#include "script/print/options.h"
#include <stdatomic.h>

#define MOST_PARTS 32

struct line;
typedef void part_printer(struct line *line);

/* What a part depends on, besides its event. The first two kinds begin a line, in this order. */
enum dependency {
	DEPENDS_ON_CONTEXT, /* the thread and the CPU */
	DEPENDS_ON_TIME,    /* the time and the period */
	DEPENDS_ON_EDGE,    /* the edge's images and offsets; see struct line_marks for more */
	DEPENDS_ON_SAMPLE,  /* anything, so it is never cached; this is always a safe choice */
};

struct part {
	part_printer *print;
	enum dependency dependency;
};

/* Which parts depend on the whole sample. The first two cases have quicker code in the cache. */
enum layout_form {
	FORM_ONE_SEGMENT, /* none */
	FORM_CALL,	  /* only the spaces before and after the name of a call */
	FORM_OTHER,
};

struct layout {
	const struct auxflow_event *event;
	uint64_t fields, ip_fields;
	enum layout_form form;
	bool is_branch;		 /* it is printed as "from => to" */
	bool addr_is_code;	 /* its addr has a symbol */
	bool has_callchain;	 /* a call chain would be printed */
	bool counts_failures;	 /* its source lines depend on earlier ones, so are not cached */
	bool judges_source_line; /* the select stage counts those failures instead */
	bool plain;		 /* nothing of it can be cached */
	size_t part_count;
	size_t record_parts;	  /* so many of the first parts also start the line of a record */
	size_t prefix_parts;	  /* so many depend only on the context and the time */
	size_t first_sample_part; /* the first with DEPENDS_ON_SAMPLE, unless there is none */
	struct part parts[MOST_PARTS];
};

/* It changes only while no batch is in flight. */
struct printer {
	const struct common_options *common;
	const struct print_options *options;
	const struct dialect *dialect;
	const struct auxflow_source *source;
	struct fields fields;
	struct filter filter;
	struct name_list stop_symbols, graph_functions;

	bool callchains;	  /* whether samples that have one print it */
	size_t added_callchains;  /* the first so many events get theirs from the trace */
	bool selects;		  /* samples pass the select stage, and are filtered there */
	bool lines_in_order;	  /* and their text is made there too */
	size_t name_width;	  /* of the event column */
	atomic_bool name_printed; /* which fixes that width */

	struct layout *layouts; /* by event index */
	size_t layout_count, layout_capacity;
	uint64_t generation; /* rises when the layouts change */
};

/* What the parts tell the cache about their text. Positions are in the line's @out, or else 0. */
struct line_marks {
	size_t time_end;	 /* where the digits of the time end */
	size_t from_end, to_end; /* where the columns with the edge's two addresses end */
	bool depends_on_process; /* in another way than by those two columns */
};

/* Values that come again and again within the parts that are not cached as a whole. */
enum value_kind {
	VALUE_FRAME,	  /* an address in a call chain */
	VALUE_BRANCH_END, /* the names of an address in a branch stack */
	VALUE_BRANCH_FLAGS,
	VALUE_IPC,
};

/* Prints such a value. There is one for each kind. It returns true if a call chain ends there. */
typedef bool value_printer(const struct line *line, uint8_t cpumode, uint64_t value);

/* Does what @print does, but from a cache. */
typedef bool value_writer(const struct line *line, enum value_kind kind, value_printer *print,
			  uint8_t cpumode, uint64_t value);

/* A line that is being printed. */
struct line {
	struct printer *printer;
	const struct layout *layout;
	const struct auxflow_sample *sample;
	struct auxflow_text *out;
	struct source_code *source_code; /* NULL unless lines are made in order */
	struct line_marks *marks;	 /* NULL unless the text is made for the cache */
	value_writer *write_value;	 /* NULL, or what uses @cache */
	void *cache;
};

/* What the select stage needs to know about an edge. */
struct edge_facts {
	uint32_t name_length : 30; /* of what callindent prints */
	uint32_t starts_graph : 1, has_source_line : 1;
	uint32_t source_image; /* its number for source_line_is_given_up(), or 0 */
};

/* In a sample's sink_data, the select stage leaves a width and this. */
#define LACKS_SOURCE_LINE (UINT32_C(1) << 31)

static inline uint32_t selected_width(const struct auxflow_sample *sample)
{
	return sample->sink_data & ~LACKS_SOURCE_LINE;
}

/* @printer starts as zeroes, and is to be freed in any case. */
int printer_init(struct printer *printer, const struct common_options *common,
		 const struct print_options *options, const struct auxflow_source *source,
		 struct auxflow_error *error);
void printer_free(struct printer *printer);

/* Follows the recording's list of events, and their names. */
int printer_update(struct printer *printer, struct auxflow_error *error);

/* Fills in all of @layout for the event at @index. */
void layout_init(struct layout *layout, const struct printer *printer, size_t index);

/* Appends all that is shown of @sample to @line's text. Any thread may call it. */
void print_plainly(struct line *line, const struct auxflow_sample *sample);

#endif
