/* The text that perf prints for records, trace errors and headers. All of it appends to @out. */
#ifndef COMPAT_DUMP_DUMP_H
#define COMPAT_DUMP_DUMP_H

#include <auxflow/session.h>

struct dialect;

/*
 * What --show-*-events print after the start of the line: "PERF_RECORD_MMAP ...\n". For a TEXT_POKE
 * record @context, which may be NULL, names the address. Any thread.
 */
void dump_record(struct auxflow_text *out, const struct dialect *dialect,
		 const struct auxflow_record *record, const struct auxflow_context *context);

/* The whole " instruction trace error ...\n" line. Any thread. */
void dump_trace_error(struct auxflow_text *out, const struct auxflow_trace_error *trace_error);

/*
 * --header and --header-only, from "# ========" to the closing "#"; @full is -I. @source is from
 * perfdata_open(). A pipe has only the frame here: the rest comes from dump_header_record().
 */
void dump_header(struct auxflow_text *out, const struct dialect *dialect,
		 const struct auxflow_source *source, bool full);

/* With --header, call it for each FEATURE record of a pipe. */
void dump_header_record(struct auxflow_text *out, const struct dialect *dialect,
			const struct auxflow_source *source, const struct auxflow_record *record,
			bool full);

/* The state of -D. */
struct dump;

/* What it points to must outlive the dump. */
struct dump_options {
	const struct dialect *dialect;
	struct auxflow_source *source;	     /* from perfdata_open() */
	const struct auxflow_itrace *filter; /* only its time ranges and CPUs are read */
	bool decoding;			     /* false with --no-itrace */
	bool shows_losses, shows_rounds;     /* --show-lost-events, --show-round-events */
};

/* Returns NULL if out of memory. */
struct dump *dump_create(const struct dump_options *options);
void dump_destroy(struct dump *dump);

/*
 * Call it first in a sink's record op, both times, for every record: it posts its text to the
 * session by itself. The sink then prints samples and --show-*-events lines as it does without -D.
 */
int dump_raw_record(struct dump *dump, struct auxflow_session *session,
		    const struct auxflow_record *record, bool applied, struct auxflow_error *error);

#endif
