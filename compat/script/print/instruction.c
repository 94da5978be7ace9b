/* The fields insnlen, insn and disasm. */
#include "script/print/parts.h"
#include <auxflow/x86.h>
#include <inttypes.h>
#include <private/image.h>

size_t put_disassembly(const struct line *line, const struct code *code, bool show_target)
{
	struct auxflow_location target = { 0 };
	struct auxflow_x86_text text;

	if (!auxflow_x86_disassemble(code->bytes, code->size, code->is_64_bit, code->address,
				     &text))
		return 0;
	if (text.has_target)
		target = auxflow_locate(line->sample->context, code->cpumode, text.target);
	/* Only the name of a target in the instruction's own map is the same in all processes. */
	if (text.has_target && line->marks &&
	    (!target.symbol || target.map != line_location(line).map))
		mark_process_dependent(line);
	auxflow_text_string(line->out, text.mnemonic);
	put_char(line->out, ' ');
	if (target.symbol)
		put_symbol(line, &target, true);
	else
		auxflow_text_string(line->out, text.operands);
	if (target.symbol && show_target)
		auxflow_text_printf(line->out, " [%#" PRIx64 "]", text.target);
	return text.length;
}

static void put_assembly(const struct line *line, struct code code)
{
	const struct auxflow_map *map = line_location(line).map;

	code.is_64_bit = !map || auxflow_image_is_64_bit(map->image);
	auxflow_text_string(line->out, "\t\t");
	if (!put_disassembly(line, &code, false))
		put_bytes(line->out, code.bytes, code.size);
}

void print_instruction(struct line *line)
{
	uint8_t buffer[sizeof(line->sample->edge->bytes)];
	struct code code = sample_instruction(
		line->printer->dialect, line->printer->source->recording, line->sample, buffer);

	/* Bytes that the edge does not bring are read from the process, pokes included. */
	if (!line->sample->edge->length &&
	    line_shows(line, FIELD(INSN) | FIELD(INSNLEN) | FIELD(DISASM)))
		mark_process_dependent(line);
	if (line_shows(line, FIELD(INSNLEN))) {
		auxflow_text_string(line->out, " ilen: ");
		put_unsigned(line->out, code.size, 0);
	}
	if (!code.size)
		return;
	if (line_shows(line, FIELD(INSN)) && line->printer->options->xed) {
		put_char(line->out, ' ');
		put_assembly(line, code);
	} else if (line_shows(line, FIELD(INSN))) {
		auxflow_text_string(line->out, " insn: ");
		put_bytes(line->out, code.bytes, code.size);
	}
	if (line_shows(line, FIELD(DISASM)))
		put_assembly(line, code);
}
