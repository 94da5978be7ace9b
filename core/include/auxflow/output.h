/* For reports: files that appear whole or not at all, and names that stay text in any format. */
#ifndef AUXFLOW_OUTPUT_H
#define AUXFLOW_OUTPUT_H

#include <auxflow/util.h>

enum auxflow_output_flag {
	AUXFLOW_OUTPUT_PRIVATE = 1 << 0,     /* only its owner may read it */
	AUXFLOW_OUTPUT_OVER_FOLDER = 1 << 1, /* the caller moves a folder at the path away */
};

/* Errors name the path. All zeroes is an output that was never opened. */
struct auxflow_output {
	const char *path;
	int descriptor;
	bool is_stream;	 /* standard output, a pipe or a device: written in place, forwards */
	char *temporary; /* the name of the unfinished file, if it has one */
	uint64_t reserved[2];
};

/* "-" is standard output. @path must outlive the output. */
AUXFLOW_API int auxflow_output_open(struct auxflow_output *output, const char *path, uint32_t flags,
				    struct auxflow_error *error);

/* Not buffered. */
AUXFLOW_API int auxflow_output_write(struct auxflow_output *output, const void *bytes, size_t size,
				     struct auxflow_error *error);

/* Writes @text and empties it. It fails if an append to @text has. */
AUXFLOW_API int auxflow_output_drain(struct auxflow_output *output, struct auxflow_text *text,
				     struct auxflow_error *error);

/* Puts the file in place of the one at the path, or of the one that a link there leads to. */
AUXFLOW_API int auxflow_output_finish(struct auxflow_output *output, struct auxflow_error *error);

/* Instead of that: gives the file a new name on its file system. Returns 0, or -1 with errno. */
AUXFLOW_API int auxflow_output_link(struct auxflow_output *output, const char *name);

/* Says "PATH: cannot @action: " and what errno means. Returns -1. */
AUXFLOW_API int auxflow_output_fail(const char *path, const char *action,
				    struct auxflow_error *error);

/* An output that was not finished leaves nothing behind. */
AUXFLOW_API void auxflow_output_close(struct auxflow_output *output);

/* These append @string. A byte that is not part of valid UTF-8 becomes U+FFFD. */

/* As a JSON string with its quotes, or null if it is NULL. */
AUXFLOW_API void auxflow_text_json(struct auxflow_text *text, const char *string);
/* For XML text or an attribute in either quotes. Control characters become U+FFFD too. */
AUXFLOW_API void auxflow_text_xml(struct auxflow_text *text, const char *string);
/* For one line of a terminal or a text file: control characters and @separators become '_'. */
AUXFLOW_API void auxflow_text_plain(struct auxflow_text *text, const char *string,
				    const char *separators);

#endif
