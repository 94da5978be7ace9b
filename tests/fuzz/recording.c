/* The input is a whole perf.data, read as a file or from a pipe, beside the code of a scene. */
#include "fuzz/fuzz.h"

static void run(struct stage *stage, const struct fuzz_input *input)
{
	const struct scene *scene = scene_enter(stage, input->choices.scene);
	bool is_piped = input->choices.flags & FUZZ_PIPE;

	if (is_piped)
		stage_pipe(input->bytes, input->size);
	else
		write_file(scene->data_path, input->bytes, input->size);
	stage_run(stage, input->choices, "%s -i %s", scene->arguments,
		  is_piped ? "-" : "perf.data");
}

static void make_seeds(struct stage *stage)
{
	for (size_t i = 0; i < 3 * stage->command_count; i++) {
		struct fuzz_choices choices = { i % scene_count(), i / 3, i & FUZZ_OLD_DIALECT, 0 };
		const struct scene *scene = scene_enter(stage, choices.scene);

		stage_seed(stage, choices, scene->data.data, scene->data.length);
	}
	for (size_t i = 0; i < stage->command_count; i++) {
		struct fuzz_choices choices = { scene_named("pipe"), i, FUZZ_PIPE, 0 };
		const struct scene *scene = scene_enter(stage, choices.scene);

		stage_seed(stage, choices, scene->data.data, scene->data.length);
	}
}

const struct fuzz_target fuzz_recording = { "recording", run, make_seeds };
