/* A file or a directory that appears whole or not at all. Errors here name the path. */
#ifndef COMPAT_PERFDATA_OUTFILE_H
#define COMPAT_PERFDATA_OUTFILE_H

#include <auxflow/base.h>

struct outfile {
	const char *path;
	int descriptor;
	bool is_stream;	 /* standard output, a pipe or a device: written in place, and only forwards
			  */
	char *temporary; /* the name of the unfinished file, if it has one */
};

/* A folder of kernel files to copy into the finished recording, which is then a directory. */
struct outfile_folder {
	char *from, *name;
};

/* "-" is standard output. @path must outlive the output. Close it even if this fails. */
int outfile_open(struct outfile *output, const char *path, struct auxflow_error *error);

int outfile_write(struct outfile *output, const void *bytes, size_t size,
		  struct auxflow_error *error);
int outfile_seek(struct outfile *output, uint64_t offset, struct auxflow_error *error);

/* Puts the file in place of what was at the path. */
int outfile_replace(struct outfile *output, struct auxflow_error *error);

/* The same, but as in perf what was there is kept as PATH.old. */
int outfile_publish(struct outfile *output, const struct outfile_folder *folders,
		    size_t folder_count, struct auxflow_error *error);

/* An output that was not put in place leaves nothing behind. */
void outfile_close(struct outfile *output);

#endif
