/*
 * The container of checkpoints and parts: numbered streams of bytes, in compressed blocks that may
 * alternate, with a checksum at the end. Documentation/shards.md has the layout.
 *
 * The first failure stays in the file, with its name. Nothing is written or read after it.
 */
#ifndef ARCHIVE_FILE_H
#define ARCHIVE_FILE_H

#include <auxflow/output.h>

/* It rises with any change to what a checkpoint or a part holds. */
#define ARCHIVE_FORMAT 1
#define ARCHIVE_BLOCK_SIZE (1 << 20)

enum archive_kind {
	ARCHIVE_CHECKPOINTS = 'C',
	ARCHIVE_PART = 'P',
};

/* All zeroes may be closed. */
struct archive_file {
	const char *path;
	bool is_reading, failed;
	struct auxflow_error error;
	uint64_t checksum;
	struct auxflow_output output;
	struct archive_block {
		uint32_t stream, size;
		uint64_t offset;
	} * blocks;
	size_t block_count, block_capacity;
	uint64_t end;	  /* where it ends, and another may follow */
	bool is_followed; /* by more bytes */
};

/* These three return 0, or -1 if the file has failed. "-" is standard output. */
int archive_file_create(struct archive_file *file, const char *path, enum archive_kind kind);
int archive_file_finish(struct archive_file *file);
/* Checks all of the container that starts at @offset. */
int archive_file_open(struct archive_file *file, const char *path, enum archive_kind kind,
		      uint64_t offset);
void archive_file_close(struct archive_file *file);

void archive_file_write(struct archive_file *file, uint32_t stream, const void *bytes, size_t size);
/* Replaces @bytes by the stream's first block from number *@next on. False if there is none. */
bool archive_file_read(struct archive_file *file, uint32_t stream, size_t *next,
		       struct auxflow_text *bytes);

/* These two return -1. */
int archive_file_fail(struct archive_file *file, const char *format, ...) AUXFLOW_PRINTF(2, 3);
int archive_file_damaged(struct archive_file *file);

#endif
