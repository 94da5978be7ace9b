/* A file or a directory that appears whole or not at all. Errors here name the path. */
#ifndef COMPAT_PERFDATA_OUTPUT_H
#define COMPAT_PERFDATA_OUTPUT_H

#include <auxflow/base.h>

struct output {
	const char *path;
	int descriptor;
	bool is_stream;	 /* standard output, a pipe or a device: written in place, and only forwards
			  */
	char *temporary; /* the name of the unfinished file, if it has one */
};

/* A folder of kernel files to copy into the finished recording, which is then a directory. */
struct output_folder {
	char *from, *name;
};

/* "-" is standard output. @path must outlive the output. Close it even if this fails. */
int output_open(struct output *output, const char *path, struct auxflow_error *error);

int output_write(struct output *output, const void *bytes, size_t size,
		 struct auxflow_error *error);
int output_seek(struct output *output, uint64_t offset, struct auxflow_error *error);

/* Puts the file in place of what was at the path. */
int output_replace(struct output *output, struct auxflow_error *error);

/* The same, but as in perf what was there is kept as PATH.old. */
int output_publish(struct output *output, const struct output_folder *folders, size_t folder_count,
		   struct auxflow_error *error);

/* An output that was not put in place leaves nothing behind. */
void output_close(struct output *output);

#endif
