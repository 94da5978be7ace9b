/*
 * The input replaces the PT or BTS bytes of a scene, whose sideband and code stay sound. The fast
 * path, whole or in pieces, must print what the reference walk does.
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

static void write_recording(const struct scene *scene, struct fuzz_input input)
{
	struct auxflow_text copy = { 0 };

	must_append(&copy, scene->data.data, scene->data.length);
	visit_buffers(&copy, overwrite, &input);
	write_file(scene->data_path, copy.data, copy.length);
	auxflow_text_free(&copy);
}

static struct outcome run_with(struct stage *stage, const struct scene *scene,
			       struct fuzz_choices choices, const char *name, unsigned value)
{
	char number[16] = "";

	if (value)
		snprintf(number, sizeof(number), "%u", value);
	setenv(name, number, 1);

	struct outcome outcome = stage_run(stage, choices, "%s -i perf.data --jobs=%d",
					   scene->arguments, choices.flags & FUZZ_VARIANT ? 2 : 1);

	unsetenv(name);
	return outcome;
}

static void run(struct stage *stage, const struct fuzz_input *input)
{
	struct fuzz_choices choices = input->choices;
	const struct scene *scene = scene_enter(stage, choices.scene);

	write_recording(scene, *input);

	struct outcome fast = run_with(stage, scene, choices, "AUXFLOW_PIECE_SIZE", choices.amount);

	choices.flags &= ~FUZZ_VARIANT;

	struct outcome plain = run_with(stage, scene, choices, "AUXFLOW_REFERENCE", 1);

	if (!fast.is_cut && !plain.is_cut &&
	    (fast.status != plain.status || fast.output_hash != plain.output_hash))
		fuzz_fail("in %s, with pieces of %u bytes, the reference walk differs: %s",
			  scene->folder, choices.amount,
			  stage->commands[choices.command % stage->command_count]);
}

static void gather(void *trace, char *bytes, size_t size)
{
	must_append(trace, bytes, size);
}

static void make_seeds(struct stage *stage)
{
	for (size_t i = 0; i < 4 * stage->command_count; i++) {
		struct fuzz_choices choices = { i % scene_count(), i / 4,
						i & (FUZZ_OLD_DIALECT | FUZZ_VARIANT), i % 3 * 40 };
		struct auxflow_text data = scene_enter(stage, choices.scene)->data, trace = { 0 };

		visit_buffers(&data, gather, &trace);
		stage_seed(stage, choices, trace.data, trace.length);
		auxflow_text_free(&trace);
	}
}

const struct fuzz_target fuzz_trace = { "trace", run, make_seeds };
