/* The input is a whole perf.data, read as a file or from a pipe, beside the code of an original. */
#include "fuzz/fuzz.h"

static void run(struct sandbox *sandbox, const struct fuzz_input *input)
{
	const struct original *original = original_enter(sandbox, input->choices.original);
	bool is_piped = input->choices.flags & FUZZ_PIPE;

	if (is_piped)
		sandbox_pipe(input->bytes, input->size);
	else
		write_file(original->data_path, input->bytes, input->size);
	sandbox_run(sandbox, input->choices, "%s -i %s", original->arguments,
		    is_piped ? "-" : "perf.data");
}

static void make_seeds(struct sandbox *sandbox)
{
	for (size_t i = 0; i < 3 * sandbox->command_count; i++) {
		struct fuzz_choices choices = { i % original_count(), i / 3, i & FUZZ_OLD_DIALECT,
						0 };
		const struct original *original = original_enter(sandbox, choices.original);

		sandbox_seed(sandbox, choices, original->data.data, original->data.length);
	}
	for (size_t i = 0; i < sandbox->command_count; i++) {
		struct fuzz_choices choices = { original_named("pipe"), i, FUZZ_PIPE, 0 };
		const struct original *original = original_enter(sandbox, choices.original);

		sandbox_seed(sandbox, choices, original->data.data, original->data.length);
	}
}

const struct fuzz_target fuzz_recording = { "recording", run, make_seeds };
