/* A recording, file or directory, that appears whole or not at all. Errors here name the path. */
#ifndef COMPAT_PERFDATA_WRITE_OUTFILE_H
#define COMPAT_PERFDATA_WRITE_OUTFILE_H

#include <auxflow/output.h>

/* A folder of kernel files to copy into the finished recording, which is then a directory. */
struct outfile_folder {
	char *from, *name;
};

/* As auxflow_output_open(), but the path may hold a recording that is a directory. */
int outfile_open(struct auxflow_output *output, const char *path, struct auxflow_error *error);

int outfile_seek(struct auxflow_output *output, uint64_t offset, struct auxflow_error *error);

/* Puts the file in place of what was at the path, even of an input. */
int outfile_replace(struct auxflow_output *output, struct auxflow_error *error);

/* The same, but as in perf what was there is kept as PATH.old. */
int outfile_publish(struct auxflow_output *output, const struct outfile_folder *folders,
		    size_t folder_count, struct auxflow_error *error);

#endif
