#include "archive/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define MAGIC "AUXFLOW"
#define LAST_STREAM UINT32_MAX
#define LARGEST_STORED ZSTD_COMPRESSBOUND(ARCHIVE_BLOCK_SIZE)

struct file_start {
	char magic[sizeof(MAGIC) - 1], kind;
	uint32_t format;
};

struct block_start {
	uint32_t stream, size;
};

int archive_file_fail(struct archive_file *file, const char *format, ...)
{
	struct auxflow_error cause;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause.message, sizeof(cause.message), format, arguments);
	va_end(arguments);
	if (!file->failed)
		auxflow_fail(&file->error, "%s: %s",
			     file->is_reading || strcmp(file->path, "-") ? file->path
									 : "standard output",
			     cause.message);
	file->failed = true;
	return -1;
}

int archive_file_damaged(struct archive_file *file)
{
	return archive_file_fail(file, "it is damaged; make it again");
}

static void put(struct archive_file *file, const void *bytes, size_t size)
{
	file->checksum = lzma_crc64(bytes, size, file->checksum);
	file->failed =
		file->failed || auxflow_output_write(&file->output, bytes, size, &file->error);
}

int archive_file_create(struct archive_file *file, const char *path, enum archive_kind kind)
{
	struct file_start start = { .kind = (char)kind, .format = htole32(ARCHIVE_FORMAT) };

	*file = (struct archive_file){ .path = path };
	memcpy(start.magic, MAGIC, sizeof(start.magic));
	file->failed = auxflow_output_open(&file->output, path, 0, &file->error);
	if (!file->failed && isatty(file->output.descriptor))
		return archive_file_fail(file, "it is a terminal; write to a file");
	put(file, &start, sizeof(start));
	return file->failed ? -1 : 0;
}

static void put_block_start(struct archive_file *file, uint32_t stream, size_t size)
{
	struct block_start start = { htole32(stream), htole32((uint32_t)size) };

	put(file, &start, sizeof(start));
}

void archive_file_write(struct archive_file *file, uint32_t stream, const void *bytes, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	char *frame = malloc(room);
	size_t stored = frame ? ZSTD_compress(frame, room, bytes, size, 1) : 0;

	if (!frame || ZSTD_isError(stored)) {
		archive_file_fail(file, "out of memory");
	} else {
		put_block_start(file, stream, stored);
		put(file, frame, stored);
	}
	free(frame);
}

int archive_file_finish(struct archive_file *file)
{
	put_block_start(file, LAST_STREAM, sizeof(file->checksum));

	uint64_t checksum = htole64(file->checksum);

	put(file, &checksum, sizeof(checksum));
	file->failed = file->failed || auxflow_output_finish(&file->output, &file->error);
	return file->failed ? -1 : 0;
}

static int read_at(struct archive_file *file, int descriptor, void *bytes, size_t size,
		   uint64_t offset)
{
	ssize_t count = pread(descriptor, bytes, size, (off_t)offset);

	if (count < 0)
		return archive_file_fail(file, "%s", strerror(errno));
	return (size_t)count < size ? archive_file_fail(file, "it is cut short; make it again") : 0;
}

static int take(struct archive_file *file, int descriptor, void *bytes, size_t size)
{
	if (read_at(file, descriptor, bytes, size, file->end))
		return -1;
	file->checksum = lzma_crc64(bytes, size, file->checksum);
	file->end += size;
	return 0;
}

static int check_start(struct archive_file *file, int descriptor, enum archive_kind kind)
{
	const char *wanted = kind == ARCHIVE_PART ? "a shard's part" : "a file of checkpoints";
	struct file_start start;

	if (take(file, descriptor, &start, sizeof(start)))
		return -1;
	if (memcmp(start.magic, MAGIC, sizeof(start.magic)) != 0 || start.kind != (char)kind)
		return archive_file_fail(file, "it is not %s", wanted);
	if (le32toh(start.format) != ARCHIVE_FORMAT)
		return archive_file_fail(file,
					 "it has format %u, and auxflow " AUXFLOW_VERSION
					 " reads format %d; make it again",
					 le32toh(start.format), ARCHIVE_FORMAT);
	return 0;
}

static int check_end(struct archive_file *file, int descriptor)
{
	uint64_t expected = file->checksum, stored;

	if (take(file, descriptor, &stored, sizeof(stored)))
		return -1;
	return le64toh(stored) == expected ? 0 : archive_file_damaged(file);
}

static int list_blocks(struct archive_file *file, int descriptor, char *frame)
{
	for (struct block_start start; !take(file, descriptor, &start, sizeof(start));) {
		struct archive_block block = { le32toh(start.stream), le32toh(start.size),
					       file->end };

		if (block.stream == LAST_STREAM)
			return check_end(file, descriptor);
		if (block.size > LARGEST_STORED)
			return archive_file_damaged(file);
		if (auxflow_grow(&file->blocks, &file->block_capacity, file->block_count + 1,
				 sizeof(block)))
			return archive_file_fail(file, "out of memory");
		file->blocks[file->block_count++] = block;
		if (take(file, descriptor, frame, block.size))
			break;
	}
	return -1;
}

/* No descriptor is kept, since a merge may have more parts than a process may have open. */
static int open_again(struct archive_file *file)
{
	int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return descriptor < 0 ? archive_file_fail(file, "%s", strerror(errno)) : descriptor;
}

int archive_file_open(struct archive_file *file, const char *path, enum archive_kind kind,
		      uint64_t offset)
{
	*file = (struct archive_file){ .path = path, .is_reading = true, .end = offset };

	int descriptor = open_again(file);
	struct stat status;

	if (descriptor < 0)
		return -1;

	char *frame = malloc(LARGEST_STORED);

	auxflow_protect_input(path, 0);
	if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
		archive_file_fail(file, "it is not a regular file");
	else if (!frame)
		archive_file_fail(file, "out of memory");
	else if (!check_start(file, descriptor, kind) && !list_blocks(file, descriptor, frame))
		file->is_followed = file->end < (uint64_t)status.st_size;
	free(frame);
	close(descriptor);
	return file->failed ? -1 : 0;
}

static void unpack(struct archive_file *file, const struct archive_block *block, char *frame,
		   struct auxflow_text *bytes)
{
	int descriptor = open_again(file);

	if (descriptor < 0)
		return;
	if (!read_at(file, descriptor, frame, block->size, block->offset)) {
		size_t size = ZSTD_decompress(bytes->data, ARCHIVE_BLOCK_SIZE, frame, block->size);

		if (ZSTD_isError(size) || !size)
			archive_file_damaged(file);
		else
			bytes->length = size;
	}
	close(descriptor);
}

bool archive_file_read(struct archive_file *file, uint32_t stream, size_t *next,
		       struct auxflow_text *bytes)
{
	while (*next < file->block_count && file->blocks[*next].stream != stream)
		++*next;
	bytes->length = 0;
	if (file->failed || *next == file->block_count)
		return false;

	const struct archive_block *block = &file->blocks[(*next)++];
	char *frame = malloc(block->size + 1);

	if (frame && auxflow_text_reserve(bytes, ARCHIVE_BLOCK_SIZE))
		unpack(file, block, frame, bytes);
	else
		archive_file_fail(file, "out of memory");
	free(frame);
	return !file->failed;
}

void archive_file_close(struct archive_file *file)
{
	auxflow_output_close(&file->output);
	free(file->blocks);
	*file = (struct archive_file){ 0 };
}
