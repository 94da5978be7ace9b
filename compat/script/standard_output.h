/* Writes to standard output without a buffer. Only one thread at a time may use these. */
#ifndef COMPAT_SCRIPT_STANDARD_OUTPUT_H
#define COMPAT_SCRIPT_STANDARD_OUTPUT_H

#include <auxflow/base.h>

/* This is for a long stream of text, which it moves quickly into a pipe. Start with zeroes. */
struct standard_output {
	enum {
		OUTPUT_UNTRIED,
		OUTPUT_STAGED,
		OUTPUT_PLAIN
	} way;
	enum {
		OUTPUT_UNSEEN,
		OUTPUT_OLD_FILE, /* which the run may yet come to read */
		OUTPUT_HARMLESS
	} place;
	int stage[2];
};

int standard_output_write(struct standard_output *output, const char *bytes, size_t size,
			  struct auxflow_error *error);
void standard_output_close(struct standard_output *output);

/* This is for a small amount of text. */
int write_to_standard_output(const char *bytes, size_t size, struct auxflow_error *error);

#endif
