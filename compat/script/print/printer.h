/*
 * How the samples of each event are printed. A line is a list of parts. Each part says how little
 * its text depends on, and that is all that the cache needs to know about it.
 */
#ifndef COMPAT_SCRIPT_PRINTER_H
#define COMPAT_SCRIPT_PRINTER_H

#include "script/options.h"
#include <stdatomic.h>

#define MOST_PARTS 32

struct line;
typedef void part_printer(struct line *line);

/* What a part depends on, besides its event. The first two kinds come first, in this order. */
enum reach {
	REACH_THREAD, /* the context */
	REACH_MOMENT, /* the time and the period */
	REACH_EDGE,   /* the edge and the context's spaces */
	REACH_SAMPLE, /* anything */
};

struct plan {
	struct part {
		part_printer *print;
		enum reach reach;
	} parts[MOST_PARTS];
	size_t count;
	size_t moment, body; /* where the parts of REACH_MOMENT begin, and those after them */
	/* The body after its first edge parts. NULL stands for another run of those. */
	part_printer *steps[MOST_PARTS];
	size_t step_count;
	enum plan_form {
		PLAN_WHOLE, /* it has no steps */
		PLAN_CALL,  /* they are the indent, name and padding of a call, and the rest */
		PLAN_OTHER,
	} form;
};

struct layout {
	const struct auxflow_event *event;
	uint64_t fields, ip_fields;
	bool is_branch;		 /* it is printed as "from => to" */
	bool addr_is_code;	 /* its addr has a symbol */
	bool has_callchain;	 /* a call chain would be printed */
	bool counts_failures;	 /* its source lines depend on earlier ones, so are not cached */
	bool judges_source_line; /* the select stage counts those failures instead */
	bool plain;		 /* nothing of it can be cached */
	size_t record_parts;	 /* how many parts of @text also start the line of a record */
	struct plan text;
};

/* It changes only while no batch is in flight. */
struct printer {
	const struct script_options *options;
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

/* A line in the making. */
struct line {
	struct printer *printer;
	const struct layout *layout;
	const struct auxflow_sample *sample;
	struct auxflow_text *out;
	struct source_code *source_code; /* only when lines are made in order */
	struct cache *cache;		 /* NULL if nothing is cached */
	uint64_t scene;			 /* the cache's number for the event and spaces */
	size_t time_end;		 /* set by the time part: where its digits end in @out */
};

/* What the select stage needs to know about an edge. */
struct edge_facts {
	uint32_t name_length : 30; /* of what callindent prints */
	uint32_t starts_graph : 1, has_source_line : 1;
	uint32_t source_image; /* its number for source_line_is_given_up(), or 0 */
};

/* In a sample's note, the select stage leaves a width and this. */
#define NOTE_NO_SOURCE_LINE (UINT32_C(1) << 31)

static inline uint32_t noted_width(const struct auxflow_sample *sample)
{
	return sample->note & ~NOTE_NO_SOURCE_LINE;
}

/* @printer starts as zeroes, and is to be freed in any case. */
int printer_init(struct printer *printer, const struct script_options *options,
		 const struct auxflow_source *source, struct auxflow_error *error);
void printer_free(struct printer *printer);

/* Follows the recording's list of events, and their names. */
int printer_update(struct printer *printer, struct auxflow_error *error);

/* Fills in all of @layout for the event at @index. */
void layout_init(struct layout *layout, const struct printer *printer, size_t index);

static inline void print_parts(struct line *line, const struct plan *plan, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		plan->parts[i].print(line);
}

#endif
