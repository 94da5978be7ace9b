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
	uint8_t original, command, flags, amount;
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
struct original {
	char *folder, *arguments;
	const char *data_path; /* from within the folder */
	struct auxflow_text data;
};

#define MOST_ORIGINALS 64
#define MOST_COMMANDS 128

/* The scratch folder, and the captured output of the latest run. */
struct sandbox {
	char *folder;
	struct auxflow_arena arena;
	struct original originals[MOST_ORIGINALS];
	char *commands[MOST_COMMANDS];
	size_t command_count, seed_count;
	int output, messages; /* descriptors */
	FILE *usual_stderr;
	const char *seed_folder;
};

struct fuzz_target {
	const char *name;
	void (*run)(struct sandbox *sandbox, const struct fuzz_input *input);
	void (*make_seeds)(struct sandbox *sandbox);
};

extern const struct fuzz_target fuzz_recording, fuzz_compressed, fuzz_trace, fuzz_lists,
	fuzz_options;

/* sandbox.c */

const struct fuzz_target *fuzz_find_target(const char *name);
void fuzz_one(struct sandbox *sandbox, const struct fuzz_target *target, const void *bytes,
	      size_t size);
_Noreturn void fuzz_fail(const char *format, ...) AUXFLOW_PRINTF(1, 2);

/* Takes over standard input and output, and the environment. */
void sandbox_open(struct sandbox *sandbox);
void sandbox_close(struct sandbox *sandbox, bool keep_files);
/* Lasts until the sandbox is closed. */
char *sandbox_format(struct sandbox *sandbox, const char *format, ...) AUXFLOW_PRINTF(2, 3);
/* Gives the next run a true pipe with these bytes as its standard input. */
void sandbox_pipe(const void *bytes, size_t size);
void sandbox_seed(struct sandbox *sandbox, struct fuzz_choices choices, const void *bytes,
		  size_t size);
void sandbox_capture_messages(struct sandbox *sandbox);
/* Returns whether there were any. */
bool sandbox_end_capture(struct sandbox *sandbox);

struct outcome {
	int status;
	uint64_t output_hash;
	bool is_cut; /* the output was so long that writing it failed */
};

/* Runs "script" or "inject". A failure must come with a message. */
struct outcome sandbox_run_words(struct sandbox *sandbox, char **words);
/* The same, for the chosen line of commands.txt and more words, all parted by blanks. */
struct outcome sandbox_run(struct sandbox *sandbox, struct fuzz_choices choices, const char *format,
			   ...) AUXFLOW_PRINTF(3, 4);

void write_file(const char *path, const void *bytes, size_t size);
/* The text is followed by a zero. */
struct auxflow_text read_file(const char *path);

/* originals.c */

size_t original_count(void);
uint8_t original_named(const char *name);
/* Makes it on first use, and changes to its folder. */
const struct original *original_enter(struct sandbox *sandbox, uint8_t choice);
/* Writes each into a subfolder. */
void originals_write(const char *folder);

/* Calls @visit on each AUX buffer of a sound recording. */
void visit_buffers(struct auxflow_text *recording, void (*visit)(void *, char *bytes, size_t size),
		   void *argument);

#endif
