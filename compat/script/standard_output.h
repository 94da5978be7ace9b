/* Writes to standard output. */
#ifndef COMPAT_SCRIPT_OUTLET_H
#define COMPAT_SCRIPT_OUTLET_H

#include <auxflow/base.h>

/* For a long stream of text. Start with zeroes. */
struct outlet {
	enum {
		OUTLET_UNTRIED,
		OUTLET_STAGED,
		OUTLET_PLAIN
	} way;
	enum {
		OUTLET_UNSEEN,
		OUTLET_OLD_FILE, /* which the run may yet come to read */
		OUTLET_HARMLESS
	} place;
	int stage[2];
};

int outlet_write(struct outlet *outlet, const char *bytes, size_t size,
		 struct auxflow_error *error);
void outlet_close(struct outlet *outlet);

/* For a little. */
int output_write(const char *bytes, size_t size, struct auxflow_error *error);

#endif
