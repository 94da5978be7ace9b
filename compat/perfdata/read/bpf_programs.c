#include "perfdata/read/bpf_programs.h"

#include <stdlib.h>

bool bpf_take_program(struct bytes *list, struct stored_bpf_program *program)
{
	uint32_t info_size = bytes_u32(list), data_size = bytes_u32(list);

	bytes_u64(list);

	const uint8_t *info = bytes_take(list, info_size);

	*program = (struct stored_bpf_program){ .data = bytes_part(list, data_size) };
	if (!info || list->failed)
		return false;
	memcpy(&program->info, info,
	       info_size < sizeof(program->info) ? info_size : sizeof(program->info));
	return true;
}

/* The code of a program's functions lies end to end. */
static void add_functions(struct auxflow_text *functions, const struct stored_bpf_program *program)
{
	struct bytes code = bytes_skip(program->data, program->info.jited_prog_insns);
	struct bytes addresses = bytes_skip(program->data, program->info.jited_ksyms);
	struct bytes sizes = bytes_skip(program->data, program->info.jited_func_lens);

	for (uint32_t i = 0; program->info.jited_prog_len && i < program->info.nr_jited_ksyms;
	     i++) {
		struct auxflow_bpf_function function = { .program = program->info.id,
							 .size = bytes_u32(&sizes),
							 .address = bytes_u64(&addresses) };

		function.code = bytes_take(&code, function.size);
		if (!function.code || sizes.failed || addresses.failed)
			return;
		auxflow_text_append(functions, &function, sizeof(function));
	}
}

static int by_program(const void *left, const void *right)
{
	const struct auxflow_bpf_function *a = left, *b = right;

	return (a->program > b->program) - (a->program < b->program);
}

int bpf_list_functions(struct catalog *catalog, struct bytes list, struct auxflow_error *error)
{
	struct auxflow_text found = { 0 };
	struct stored_bpf_program program;

	if (list.swapped || catalog->recording.bpf_functions)
		return 0;
	for (uint32_t left = bytes_u32(&list); left && bpf_take_program(&list, &program); left--)
		add_functions(&found, &program);

	struct auxflow_bpf_function *functions =
		found.failed ? NULL : auxflow_arena_copy(&catalog->arena, found.data, found.length);
	size_t count = found.length / sizeof(*functions);

	auxflow_text_free(&found);
	if (!functions)
		return auxflow_out_of_memory(error);
	qsort(functions, count, sizeof(*functions), by_program);
	catalog->recording.bpf_functions = functions;
	catalog->recording.bpf_function_count = count;
	return 0;
}
