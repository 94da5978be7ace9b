#include "recorder/log.h"
#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_REFERENCES 16384

struct log *log_map(const char *path)
{
	int file = open(path, O_RDWR | O_CREAT, 0600);

	if (file < 0 || ftruncate(file, LOG_SIZE))
		err(EXIT_FAILURE, "%s", path);

	struct log *log = mmap(NULL, LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (log == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	close(file);
	if (!log->used_units)
		log_allocate(log, sizeof(*log));
	return log;
}

void *log_allocate(struct log *log, size_t size)
{
	uint32_t units = (size + LOG_UNIT - 1) / LOG_UNIT;
	uint32_t end = atomic_fetch_add(&log->used_units, units) + units;

	if (end > LOG_SIZE / LOG_UNIT)
		errx(EXIT_FAILURE, "the program runs too long for the recorder's log");
	return log_entry(log, end - units);
}

static uint32_t *new_chunk(struct log *log)
{
	uint32_t *chunk = log_allocate(log, CHUNK_REFERENCES * sizeof(*chunk));

	chunk[CHUNK_REFERENCES - 2] = LOG_CHUNK_END;
	return chunk;
}

uint32_t *log_add_chunk(struct log *log, uint32_t *cursor)
{
	uint32_t *chunk = new_chunk(log);

	cursor[1] = log_reference(log, chunk);
	return chunk;
}

uint32_t *log_add_thread(struct log *log, int32_t pid, int32_t tid)
{
	uint32_t index = log->thread_count++, *chunk = new_chunk(log);

	if (index >= LOG_MOST_THREADS)
		errx(EXIT_FAILURE, "the program starts more than %d threads", LOG_MOST_THREADS);
	log->threads[index] = (struct log_thread){ pid, tid, log_reference(log, chunk) };
	return chunk;
}
