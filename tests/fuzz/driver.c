/* The fuzz targets without libFuzzer, for any compiler. */
#include "fuzz/fuzz.h"
#include <stdio.h>

static const char usage[] = "usage: fuzz-driver replay TARGET INPUT...\n"
			    "       fuzz-driver seeds TARGET FOLDER [RECORDING]...\n"
			    "       fuzz-driver originals FOLDER\n"
			    "Paths must be absolute. TEST_KEEP keeps the files of the last input.";

static void replay(struct sandbox *sandbox, const struct fuzz_target *target, char **paths)
{
	for (; *paths; paths++) {
		struct auxflow_text input = read_file(*paths);

		fprintf(stderr, "%s\n", *paths);
		fuzz_one(sandbox, target, input.data, input.length);
		auxflow_text_free(&input);
	}
}

/* Other suites make records and features that no original has; these lines print them. */
static void add_recordings(struct sandbox *sandbox, char **paths)
{
	static const uint8_t commands[] = { 1, 12, 13, 29, 32 };

	for (; *paths; paths++) {
		struct auxflow_text file = read_file(*paths);

		for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++)
			sandbox_seed(sandbox, (struct fuzz_choices){ .command = commands[i] },
				     file.data, file.length);
		auxflow_text_free(&file);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "originals")) {
		originals_write(argv[2]);
		return EXIT_SUCCESS;
	}
	if (argc < 4 || (strcmp(argv[1], "replay") && strcmp(argv[1], "seeds")))
		errx(EXIT_FAILURE, "%s", usage);

	const struct fuzz_target *target = fuzz_find_target(argv[2]);
	struct sandbox sandbox = { .seed_folder = argv[3] };
	bool keeps_files = getenv("TEST_KEEP");

	sandbox_open(&sandbox);
	if (keeps_files)
		fprintf(stderr, "Files are kept in %s\n", sandbox.folder);
	if (strcmp(argv[1], "seeds")) {
		replay(&sandbox, target, argv + 3);
	} else {
		target->make_seeds(&sandbox);
		add_recordings(&sandbox, argv + 4);
	}
	sandbox_close(&sandbox, keeps_files);
	return EXIT_SUCCESS;
}
