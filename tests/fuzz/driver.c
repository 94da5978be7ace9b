/* The fuzz targets without libFuzzer, for any compiler. */
#include "fuzz/fuzz.h"
#include <stdio.h>

static const char usage[] = "usage: fuzz-driver replay TARGET INPUT...\n"
			    "       fuzz-driver seeds TARGET FOLDER [RECORDING]...\n"
			    "       fuzz-driver scenes FOLDER\n"
			    "Paths must be absolute. TEST_KEEP keeps the files of the last input.";

static void replay(struct stage *stage, const struct fuzz_target *target, char **paths)
{
	for (; *paths; paths++) {
		struct auxflow_text input = read_file(*paths);

		fprintf(stderr, "%s\n", *paths);
		fuzz_one(stage, target, input.data, input.length);
		auxflow_text_free(&input);
	}
}

/* Other suites make records and features that no scene has; these lines print them. */
static void add_recordings(struct stage *stage, char **paths)
{
	static const uint8_t commands[] = { 1, 12, 13, 29, 32 };

	for (; *paths; paths++) {
		struct auxflow_text file = read_file(*paths);

		for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++)
			stage_seed(stage, (struct fuzz_choices){ .command = commands[i] },
				   file.data, file.length);
		auxflow_text_free(&file);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "scenes")) {
		scenes_write(argv[2]);
		return EXIT_SUCCESS;
	}
	if (argc < 4 || (strcmp(argv[1], "replay") && strcmp(argv[1], "seeds")))
		errx(EXIT_FAILURE, "%s", usage);

	const struct fuzz_target *target = fuzz_find_target(argv[2]);
	struct stage stage = { .seed_folder = argv[3] };
	bool keeps_files = getenv("TEST_KEEP");

	stage_open(&stage);
	if (keeps_files)
		fprintf(stderr, "Files are kept in %s\n", stage.folder);
	if (strcmp(argv[1], "seeds")) {
		replay(&stage, target, argv + 3);
	} else {
		target->make_seeds(&stage);
		add_recordings(&stage, argv + 4);
	}
	stage_close(&stage, keeps_files);
	return EXIT_SUCCESS;
}
