#include "sample/code.h"

#include <auxflow/x86.h>
#include <private/image.h>
#include <string.h>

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

bool decode_code(const struct dialect *dialect, const struct code *code,
		 struct auxflow_x86_instruction *instruction)
{
	return auxflow_x86_decode_with_quirks(code->bytes, code->size, code->is_64_bit,
					      dialect->image_quirks, instruction);
}

static bool is_x86(const char *arch)
{
	return !arch || !strcmp(arch, "x86_64") || !strcmp(arch, "i386");
}

struct code sample_instruction(const struct dialect *dialect,
			       const struct auxflow_recording *recording,
			       const struct auxflow_sample *sample, uint8_t *buffer)
{
	const struct auxflow_edge *edge = sample->edge;
	struct code code = { edge->from, edge->bytes, edge->length, edge->cpumode, true };
	struct auxflow_x86_instruction instruction;

	if (code.size)
		return code;
	code.size = sizeof(edge->bytes);
	if (!code.address || !is_x86(recording->arch) || !read_code(sample->context, &code, buffer))
		code.size = 0;
	else if (decode_code(dialect, &code, &instruction))
		code.size = instruction.length;
	else if (code.size > dialect->undecoded_bytes)
		code.size = dialect->undecoded_bytes;
	return code;
}
