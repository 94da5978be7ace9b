/*
 * For reports: files that appear whole or not at all, and names that stay text in any format.
 *
 * The caller owns each output, and closes it whether or not it was finished. Any thread may call
 * these functions, but only one at a time for the same output or text.
 */
#ifndef AUXFLOW_OUTPUT_H
#define AUXFLOW_OUTPUT_H

#include <auxflow/util.h>

enum auxflow_output_flag {
	AUXFLOW_OUTPUT_PRIVATE = 1 << 0,     /* only its owner may read it */
	AUXFLOW_OUTPUT_OVER_FOLDER = 1 << 1, /* the caller moves a folder at the path away */
	/* It holds a recording's data: private if it is new, or if that recording is. */
	AUXFLOW_OUTPUT_COPY = 1 << 2,
	AUXFLOW_OUTPUT_OVER_INPUT = 1 << 3, /* the user asked for an input to be rewritten */
};

enum auxflow_input_flag {
	/* "-" is standard input. Unless all users may read it, new outputs are private. */
	AUXFLOW_INPUT_RECORDING = 1 << 0,
};

/*
 * From now on no output of this process changes the file at @path, under any name. The library does
 * this for all that it reads, so a plugin or a host need only name its own inputs. Any thread.
 */
AUXFLOW_API void auxflow_protect_input(const char *path, uint32_t flags);

/* Errors name the path. All zeroes is an output that was never opened. */
struct auxflow_output {
	const char *path;
	int descriptor;
	bool is_stream;	 /* standard output, a pipe or a device: written in place, forwards */
	char *temporary; /* the name of the unfinished file, if it has one */
	uint64_t reserved[2];
};

/*
 * "-" is standard output, and so is any name of the file that it goes to. An input is refused. A
 * file that is replaced passes on its permissions. @path must outlive the output.
 */
AUXFLOW_API int auxflow_output_open(struct auxflow_output *output, const char *path, uint32_t flags,
				    struct auxflow_error *error);

/* Writes at once, without a buffer. */
AUXFLOW_API int auxflow_output_write(struct auxflow_output *output, const void *bytes, size_t size,
				     struct auxflow_error *error);

/* Writes @text and empties it. It fails if an append to @text has. */
AUXFLOW_API int auxflow_output_drain(struct auxflow_output *output, struct auxflow_text *text,
				     struct auxflow_error *error);

/* Puts the file at the path, or where a link there leads. It fails if that is an input by now. */
AUXFLOW_API int auxflow_output_finish(struct auxflow_output *output, struct auxflow_error *error);

/* An output that was not finished leaves nothing behind. */
AUXFLOW_API void auxflow_output_close(struct auxflow_output *output);

/* These append @string. A byte that is not part of valid UTF-8 becomes U+FFFD. */

/* Writes a JSON string with its quotes, or null if @string is NULL. */
AUXFLOW_API void auxflow_text_json(struct auxflow_text *text, const char *string);
/* The result suits XML text and attributes. Control characters become U+FFFD too. */
AUXFLOW_API void auxflow_text_xml(struct auxflow_text *text, const char *string);
/*
 * Writes one field of CSV, in quotes if it needs them. One that a spreadsheet would take for a
 * formula gets an apostrophe in front.
 */
AUXFLOW_API void auxflow_text_csv(struct auxflow_text *text, const char *string);
/* The result suits one line of plain text: control characters and @separators become '_'. */
AUXFLOW_API void auxflow_text_plain(struct auxflow_text *text, const char *string,
				    const char *separators);

#endif
