/* The fields insnlen, insn and disasm. */
#include "script/print/parts.h"
#include <auxflow/x86.h>
#include <inttypes.h>
#include <private/image.h>

bool read_code(const struct auxflow_context *context, struct code *code, uint8_t *buffer)
{
	const struct auxflow_space *user = context->task ? context->task->space : NULL;
	const struct auxflow_space *space =
		mode_of_address(code->address) == PERF_RECORD_MISC_KERNEL ? context->kernel : user;
	const struct auxflow_map *map = space ? auxflow_space_find(space, code->address) : NULL;
	int size = map ? auxflow_space_read(space, map, code->address, buffer, (int)code->size) : 0;

	if (size == AUXFLOW_READ_NO_FILE)
		auxflow_image_note_fetch(map->image);
	if (size <= 0)
		return false;
	code->bytes = buffer;
	code->size = (size_t)size;
	code->is_64_bit = auxflow_image_is_64_bit(map->image);
	return true;
}

bool decode_code(const struct printer *printer, const struct code *code,
		 struct auxflow_x86_instruction *instruction)
{
	if (printer->dialect->image_quirks & AUXFLOW_IMAGE_QUIRK_NO_APX)
		return auxflow_x86_decode_without_apx(code->bytes, code->size, code->is_64_bit,
						      instruction);
	return auxflow_x86_decode(code->bytes, code->size, code->is_64_bit, instruction);
}

size_t put_disassembly(const struct line *line, const struct code *code, bool show_target)
{
	struct auxflow_location target = { 0 };
	struct auxflow_x86_text text;

	if (!auxflow_x86_disassemble(code->bytes, code->size, code->is_64_bit, code->address,
				     &text))
		return 0;
	if (text.has_target)
		target = auxflow_locate(line->sample->context, code->cpumode, text.target);
	auxflow_text_string(line->out, text.mnemonic);
	put_char(line->out, ' ');
	if (target.symbol)
		put_symbol(line->out, &target, true);
	else
		auxflow_text_string(line->out, text.operands);
	if (target.symbol && show_target)
		auxflow_text_printf(line->out, " [%#" PRIx64 "]", text.target);
	return text.length;
}

static bool is_x86(const char *arch)
{
	return !arch || !strcmp(arch, "x86_64") || !strcmp(arch, "i386");
}

struct code sample_instruction(const struct printer *printer, const struct auxflow_sample *sample,
			       uint8_t *buffer)
{
	const struct auxflow_edge *edge = sample->edge;
	struct code code = { edge->from, edge->bytes, edge->length, edge->cpumode, true };
	struct auxflow_x86_instruction instruction;

	if (code.size)
		return code;
	code.size = sizeof(edge->bytes);
	if (code.address && is_x86(printer->source->recording->arch) &&
	    read_code(sample->context, &code, buffer) && decode_code(printer, &code, &instruction))
		code.size = instruction.length;
	else
		code.size = 0;
	return code;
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
	struct code code = sample_instruction(line->printer, line->sample, buffer);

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
