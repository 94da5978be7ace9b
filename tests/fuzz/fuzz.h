/*
 * The fuzz targets. Each turns some bytes into files and a command line, runs the product in this
 * process, and aborts if it misbehaves. libFuzzer drives them, and so does the replay program.
 */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "recorder/must.h"
#include <stdio.h>

/* The first bytes of each input. Tables that these index grow only at their end. */
struct fuzz_choices {
	uint8_t scene, command, flags, amount;
};

enum {
	FUZZ_OLD_DIALECT = 1 << 0,
	FUZZ_PIPE = 1 << 1,
	FUZZ_VARIANT = 1 << 2, /* each target says what this means */
};

struct fuzz_input {
	struct fuzz_choices choices;
	const char *bytes;
	size_t size;
};

/* A small simulated recording with its code. */
struct scene {
	char *folder, *arguments;
	const char *data_path; /* from within the folder */
	struct auxflow_text data;
};

#define MOST_SCENES 64
#define MOST_COMMANDS 128

/* The scratch folder, and the captured output of the latest run. */
struct stage {
	char *folder;
	struct auxflow_arena arena;
	struct scene scenes[MOST_SCENES];
	char *commands[MOST_COMMANDS];
	size_t command_count, seed_count;
	int output, messages; /* descriptors */
	FILE *usual_stderr;
	const char *seed_folder;
};

struct fuzz_target {
	const char *name;
	void (*run)(struct stage *stage, const struct fuzz_input *input);
	void (*make_seeds)(struct stage *stage);
};

extern const struct fuzz_target fuzz_recording, fuzz_compressed, fuzz_trace, fuzz_lists,
	fuzz_options;

/* stage.c */

const struct fuzz_target *fuzz_find_target(const char *name);
void fuzz_one(struct stage *stage, const struct fuzz_target *target, const void *bytes,
	      size_t size);
_Noreturn void fuzz_fail(const char *format, ...) AUXFLOW_PRINTF(1, 2);

/* Takes over standard input and output, and the environment. */
void stage_open(struct stage *stage);
void stage_close(struct stage *stage, bool keep_files);
/* Lasts until the stage is closed. */
char *stage_format(struct stage *stage, const char *format, ...) AUXFLOW_PRINTF(2, 3);
/* Gives the next run a true pipe with these bytes as its standard input. */
void stage_pipe(const void *bytes, size_t size);
void stage_seed(struct stage *stage, struct fuzz_choices choices, const void *bytes, size_t size);
void stage_capture_messages(struct stage *stage);
/* Returns whether there were any. */
bool stage_end_capture(struct stage *stage);

struct outcome {
	int status;
	uint64_t output_hash;
	bool is_cut; /* the output was so long that writing it failed */
};

/* Runs "script" or "inject". A failure must come with a message. */
struct outcome stage_run_words(struct stage *stage, char **words);
/* The same, for the chosen line of commands.txt and more words, all parted by blanks. */
struct outcome stage_run(struct stage *stage, struct fuzz_choices choices, const char *format, ...)
	AUXFLOW_PRINTF(3, 4);

void write_file(const char *path, const void *bytes, size_t size);
/* The text is followed by a zero. */
struct auxflow_text read_file(const char *path);

/* scenes.c */

size_t scene_count(void);
uint8_t scene_named(const char *name);
/* Makes it on first use, and changes to its folder. */
const struct scene *scene_enter(struct stage *stage, uint8_t choice);
/* Writes each into a subfolder. */
void scenes_write(const char *folder);

/* Calls @visit on each AUX buffer of a sound recording. */
void visit_buffers(struct auxflow_text *recording, void (*visit)(void *, char *bytes, size_t size),
		   void *argument);

#endif
