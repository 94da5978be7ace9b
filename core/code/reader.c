#include "code/reader.h"

#include "symbols/image.h"

#include <private/image.h>
#include <string.h>

/* With fewer bytes than this, the instruction decoder has to make a padded copy. */
#define DECODER_READ_AHEAD 32

static enum code_error fill_window(struct code_reader *code, uint64_t address)
{
	if (!code->map || address < code->map->start || address >= code->map->end) {
		code->map = auxflow_space_find(code->space, address);
		if (!code->map)
			return CODE_NO_MAP;
		code->is_64_bit = auxflow_image_is_64_bit(code->map->image);
		code->quirks = code->map->image->store->options.quirks;
	} else if (code->size >= DECODER_READ_AHEAD &&
		   address - code->start <= (uint64_t)(code->size - DECODER_READ_AHEAD)) {
		return CODE_OK;
	}
	code->start = address;
	code->size = auxflow_space_read(code->space, code->map, address, code->window,
					sizeof(code->window));
	if (code->size == AUXFLOW_READ_NO_FILE)
		return CODE_NO_FILE;
	return code->size > 0 ? CODE_OK : CODE_READ_FAILED;
}

enum code_error code_reader_decode(struct code_reader *code, uint64_t address,
				   struct auxflow_x86_instruction *instruction)
{
	enum code_error error = fill_window(code, address);

	if (error)
		return error;

	size_t at = address - code->start;
	const uint8_t *bytes = code->window + at;
	size_t size = (size_t)code->size - at;
	bool valid = auxflow_x86_decode_with_quirks(bytes, size, code->is_64_bit, code->quirks,
						    instruction);

	return valid ? CODE_OK : CODE_NOT_AN_INSTRUCTION;
}

struct code_instruction code_reader_copy(const struct code_reader *code, uint64_t address,
					 const struct auxflow_x86_instruction *instruction)
{
	struct code_instruction copy = { .flags = instruction->flags,
					 .length = instruction->length };

	memcpy(copy.bytes, code->window + (address - code->start), instruction->length);
	return copy;
}

bool code_is_int1(const struct code_reader *code, uint64_t address,
		  const struct auxflow_x86_instruction *instruction)
{
	const uint8_t *end = code->window + (address - code->start) + instruction->length;

	/* The other instruction with these flags that can end in F1 is INT 0xF1. */
	return instruction->flags & AUXFLOW_FLAG_INTERRUPT && end[-1] == 0xf1 &&
	       (instruction->length == 1 || end[-2] != 0xcd);
}

/* Programs that emulate the instruction jump over this marker, and then spell the value. */
bool code_emulates_ptwrite(const struct code_reader *code, uint64_t address,
			   const struct auxflow_x86_instruction *instruction)
{
	static const char marker[16] = { 0x0f, 0x0b, 'p', 'e', 'r', 'f', ',', 'p',
					 't',  'w',  'r', 'i', 't', 'e', ' ', ' ' };
	char skipped[sizeof(marker)];

	return instruction->branch == AUXFLOW_X86_DIRECT &&
	       instruction->displacement == sizeof(marker) &&
	       auxflow_space_read(code->space, code->map, address + instruction->length, skipped,
				  sizeof(skipped)) == sizeof(skipped) &&
	       !memcmp(skipped, marker, sizeof(marker));
}
