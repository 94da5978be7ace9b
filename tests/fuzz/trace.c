/*
 * The input replaces the PT or BTS bytes of an original, whose sideband and code stay sound. The
 * fast path, whole or in chunks, must print what the reference walk does.
 */
#include "fuzz/fuzz.h"
#include <stdio.h>

static void overwrite(void *argument, char *bytes, size_t size)
{
	struct fuzz_input *rest = argument;
	size_t taken = size < rest->size ? size : rest->size;

	memcpy(bytes, rest->bytes, taken);
	memset(bytes + taken, 0, size - taken);
	rest->bytes += taken;
	rest->size -= taken;
}

static void write_recording(const struct original *original, struct fuzz_input input)
{
	struct auxflow_text copy = { 0 };

	must_append(&copy, original->data.data, original->data.length);
	visit_buffers(&copy, overwrite, &input);
	write_file(original->data_path, copy.data, copy.length);
	auxflow_text_free(&copy);
}

static struct outcome run_with(struct sandbox *sandbox, const struct original *original,
			       struct fuzz_choices choices, const char *name, unsigned value)
{
	char number[16] = "";

	if (value)
		snprintf(number, sizeof(number), "%u", value);
	setenv(name, number, 1);

	struct outcome outcome =
		sandbox_run(sandbox, choices, "%s -i perf.data --jobs=%d", original->arguments,
			    choices.flags & FUZZ_VARIANT ? 2 : 1);

	unsetenv(name);
	return outcome;
}

static void run(struct sandbox *sandbox, const struct fuzz_input *input)
{
	struct fuzz_choices choices = input->choices;
	const struct original *original = original_enter(sandbox, choices.original);

	write_recording(original, *input);

	struct outcome fast =
		run_with(sandbox, original, choices, "AUXFLOW_PIECE_SIZE", choices.amount);

	choices.flags &= ~FUZZ_VARIANT;

	struct outcome plain = run_with(sandbox, original, choices, "AUXFLOW_REFERENCE", 1);

	if (!fast.is_cut && !plain.is_cut &&
	    (fast.status != plain.status || fast.output_hash != plain.output_hash))
		fuzz_fail("in %s, with chunks of %u bytes, the reference walk differs: %s",
			  original->folder, choices.amount,
			  sandbox->commands[choices.command % sandbox->command_count]);
}

static void gather(void *trace, char *bytes, size_t size)
{
	must_append(trace, bytes, size);
}

static void make_seeds(struct sandbox *sandbox)
{
	for (size_t i = 0; i < 4 * sandbox->command_count; i++) {
		struct fuzz_choices choices = { i % original_count(), i / 4,
						i & (FUZZ_OLD_DIALECT | FUZZ_VARIANT), i % 3 * 40 };
		struct auxflow_text data = original_enter(sandbox, choices.original)->data,
				    trace = { 0 };

		visit_buffers(&data, gather, &trace);
		sandbox_seed(sandbox, choices, trace.data, trace.length);
		auxflow_text_free(&trace);
	}
}

const struct fuzz_target fuzz_trace = { "trace", run, make_seeds };
