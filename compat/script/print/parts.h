/* The parts of a line, each defined once, and what they share. */
#ifndef COMPAT_SCRIPT_PARTS_H
#define COMPAT_SCRIPT_PARTS_H

#include "options/dialect.h"
#include "script/print/format.h"
#include "script/print/printer.h"

#define ADDRESS_WIDTH 16

static inline bool line_shows(const struct line *line, uint64_t fields)
{
	return line->layout->fields & fields;
}

/* line_start.c */
part_printer print_guest, print_comm, print_ids, print_cpu, print_misc, print_time_of_day,
	print_time, print_period, print_event_name;

/* flags.c */
part_printer print_flags;

/* place.c */
part_printer print_ip, print_addr, print_target;
part_printer print_call_image, print_call_indent, print_call_name, print_call_padding;

struct edge_facts find_edge_facts(const struct line *line);

struct auxflow_location line_location(const struct line *line);
uint64_t offset_in_symbol(const struct auxflow_location *place);
void put_symbol(struct auxflow_text *out, const struct auxflow_location *place, bool with_offset);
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

/* The flags of a struct auxflow_branch. */
struct branch_flags {
	bool mispredicted, predicted, in_transaction, aborted;
	uint32_t cycles;
};

struct branch_flags branch_flags(const struct auxflow_branch *branch);

/* branch_code.c */
part_printer print_branch_code;

/* instruction.c */
part_printer print_instruction;

/* Some of the traced program's code. */
struct code {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
	uint8_t cpumode;
	bool is_64_bit;
};

struct auxflow_x86_instruction;

/* Decodes its first instruction as the dialect's perf does. */
bool decode_code(const struct printer *printer, const struct code *code,
		 struct auxflow_x86_instruction *instruction);

static inline uint8_t mode_of_address(uint64_t address)
{
	return address >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* Reads into @buffer at most code->size bytes at code->address, and fills in the rest. */
bool read_code(const struct auxflow_context *context, struct code *code, uint8_t *buffer);
/* Of size 0 if unknown. If the sample does not bring it, it is read into the 16 bytes of @buffer.
 */
struct code sample_instruction(const struct printer *printer, const struct auxflow_sample *sample,
			       uint8_t *buffer);
/* The first instruction. Returns its length, or 0 with nothing printed. */
size_t put_disassembly(const struct line *line, const struct code *code, bool show_target);

/* source_code.c */
part_printer print_source_line, print_source_code;

/* NULL if unknown. @place must have a map. If memory runs out, the line's text fails. */
const struct auxflow_source_frame *find_source_line(const struct line *line,
						    const struct auxflow_location *place);
/* Fills in the facts about source lines. */
void find_source_facts(const struct line *line, struct edge_facts *facts);
/* Counts a lookup in output order. True if perf would not make it. */
bool source_line_is_given_up(struct source_code *source_code, struct edge_facts facts,
			     uint32_t patience);
/* Nothing if there is no map. */
void put_source_line(const struct line *line, const struct auxflow_location *place,
		     const char *prefix);
/* The text of the source line, unless the thread has just shown it. */
void put_source_code(const struct line *line, const struct auxflow_location *place);
struct source_code *source_code_create(void);
void source_code_destroy(struct source_code *source_code);

/* values.c */
part_printer print_tracepoint, print_weights, print_cgroup, print_registers, print_bpf_output,
	print_pages, print_ipc, print_newline;

/* Whether the bytes are printable characters, then only zeroes. */
bool is_padded_text(const uint8_t *bytes, size_t size);
/* Zeroes if the sample has none. */
const struct auxflow_values *sample_values(const struct auxflow_sample *sample);

/* data_source.c */
part_printer print_data_source;

/* The number and then the words. */
void put_data_source(struct auxflow_text *out, const struct dialect *dialect, uint64_t value);
void put_data_source_words(struct auxflow_text *out, const struct dialect *dialect, uint64_t value);

/* synth.c */
part_printer print_synth;

#endif
