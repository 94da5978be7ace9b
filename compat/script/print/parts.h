/*
 * The parts of a line, each defined once, and what they share. A part appends to the text of its
 * line, and may run on any thread unless the line has a struct source_code.
 */
#ifndef COMPAT_SCRIPT_PARTS_H
#define COMPAT_SCRIPT_PARTS_H

#include "sample/code.h"
#include "sample/data_source.h"
#include "sample/sample.h"
#include "sample/source_lines.h"
#include "script/print/format.h"
#include "script/print/printer.h"
#include <auxflow/shards.h>

static inline bool line_shows(const struct line *line, uint64_t fields)
{
	return line->layout->fields & fields;
}

/* A part with DEPENDS_ON_EDGE calls this if its text may differ in another process. */
static inline void mark_process_dependent(const struct line *line)
{
	if (line->marks)
		line->marks->depends_on_process = true;
}

static inline bool put_value(const struct line *line, enum value_kind kind, value_printer *print,
			     uint8_t cpumode, uint64_t value)
{
	return line->write_value ? line->write_value(line, kind, print, cpumode, value)
				 : print(line, cpumode, value);
}

/* line_start.c */
part_printer print_guest, print_comm, print_ids, print_cpu, print_misc, print_time_of_day,
	print_time, print_period, print_event_name;

/* place.c */
part_printer print_ip, print_addr, print_target;
part_printer print_call_image, print_call_indent, print_call_name, print_call_padding;

struct edge_facts find_edge_facts(const struct line *line);

struct auxflow_location line_location(const struct line *line);
/* Prints the column with a sample's ip or a frame's address, in which the cache can put another. */
void put_from_address(const struct line *line, uint64_t address);
void put_symbol(const struct line *line, const struct auxflow_location *place, bool with_offset);
/* The same under another name, as for a function that was inlined into the symbol's. */
void put_symbol_as(const struct line *line, const struct auxflow_location *place, const char *name,
		   bool with_offset);
void put_bracketed_image(const struct line *line, const struct auxflow_location *place,
			 bool with_offset);
/* " (name)", if @fields has dso. */
void put_image(const struct line *line, const struct auxflow_location *place, uint64_t fields);
/* All that @fields wants after an address: its symbol and its image. */
void put_place(const struct line *line, const struct auxflow_location *place, uint64_t fields);

/* callchain.c */
bool line_has_frames(const struct line *line);
void put_frames(struct line *line);

/* branch_stack.c */
part_printer print_branch_stack;

/* branch_code.c */
part_printer print_branch_code;

/* instruction.c */
part_printer print_instruction;

/* The first instruction. Returns its length, or 0 with nothing printed. */
size_t put_disassembly(const struct line *line, const struct code *code, bool show_target);

/* source_code.c */
part_printer print_source_line, print_source_code;

/* Fills in the facts about source lines. */
void find_source_facts(const struct line *line, struct edge_facts *facts);
/* Counts a lookup in output order. True if perf would not make it. */
bool source_line_is_given_up(struct source_code *source_code, struct edge_facts facts,
			     uint32_t most_failures);
/* Returns none if the dialect or --no-inline leaves them out. */
struct inlined_frames find_inlined_frames(const struct line *line,
					  const struct auxflow_location *place);
void put_file_and_line(const struct line *line, const struct auxflow_source_frame *frame);
/* Nothing if there is no map. */
void put_source_line(const struct line *line, const struct auxflow_location *place,
		     const char *prefix);
/* The text of the source line, unless the thread has just shown it. */
void put_source_code(const struct line *line, const struct auxflow_location *place);
struct source_code *source_code_create(void);
void source_code_destroy(struct source_code *source_code);
void source_code_checkpoint(struct source_code *source_code, struct auxflow_archive *archive);

/* values.c */
part_printer print_tracepoint, print_weights, print_cgroup, print_registers, print_bpf_output,
	print_pages, print_ipc, print_newline, print_flags, print_data_source;

/* Whether the bytes are printable characters, then only zeroes. */
bool is_padded_text(const uint8_t *bytes, size_t size);

/* synth.c */
part_printer print_synth;

#endif
