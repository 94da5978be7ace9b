/*
 * What a program did, as the recorder's first pass notes it down for the second.
 *
 * The log is one sparse file that every traced thread and process maps, so nothing needs flushing
 * at a fork, an exec or a crash. It holds entries, named by references, and for each thread a chain
 * of chunks that list references in the order of execution.
 */
#ifndef RECORDER_LOG_H
#define RECORDER_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_SIZE (8ULL << 30)
#define LOG_UNIT 8	/* a reference is an offset in these; 0 is none */
#define LOG_CHUNK_END 1 /* in a chunk: the next reference is that of the next chunk */
#define LOG_MOST_THREADS 4096
#define LOG_LONGEST_INSTRUCTION 15

enum log_type {
	LOG_BLOCK,  /* struct log_block; all others are a struct log_note */
	LOG_EXEC,   /* with the new name */
	LOG_RENAME, /* likewise */
	LOG_SPAWN,  /* with the new tid */
	LOG_WAIT,   /* with the tid of the child that ended */
	LOG_SLEEP,  /* a system call that gives up the CPU */
	LOG_SIGNAL_RETURN,
};

struct log_note {
	uint32_t type;
	int32_t tid;
	char name[16];
};

/* Instructions in a row, of which only the last may branch. */
struct log_block {
	uint32_t type, mapping;
	uint64_t start, last;
	uint32_t instructions;
	bool is_signal_handler;
	uint8_t last_length, last_bytes[LOG_LONGEST_INSTRUCTION];
	/* Filled in by the second pass. */
	uint8_t kind;
	uint64_t target;
};

/* An executable segment of a file. */
struct log_mapping {
	uint64_t start, size, offset;
	uint64_t shift; /* what was added to its real addresses, also in its blocks */
	char path[];
};

/* The start of the file. */
struct log {
	_Atomic uint32_t used_units, thread_count, exec_count;
	uint64_t seed; /* for the addresses of files */
	struct log_thread {
		int32_t pid, tid;
		uint32_t first_chunk;
	} threads[LOG_MOST_THREADS];
};

/* Creates the file if there is none. */
struct log *log_map(const char *path);
/* Zeroed room for an entry. */
void *log_allocate(struct log *log, size_t size);
/* Each of these returns a cursor: the place of a thread's next reference. */
uint32_t *log_add_thread(struct log *log, int32_t pid, int32_t tid);
uint32_t *log_add_chunk(struct log *log, uint32_t *cursor);

static inline void *log_entry(struct log *log, uint32_t reference)
{
	return (char *)log + (size_t)reference * LOG_UNIT;
}

static inline uint32_t log_reference(const struct log *log, const void *entry)
{
	return ((const char *)entry - (const char *)log) / LOG_UNIT;
}

static inline void log_append(struct log *log, uint32_t **cursor, const void *entry)
{
	if (**cursor == LOG_CHUNK_END)
		*cursor = log_add_chunk(log, *cursor);
	*(*cursor)++ = log_reference(log, entry);
}

/* The entry at the cursor, or NULL at the thread's end. Increment the cursor to pass it. */
static inline void *log_peek(struct log *log, uint32_t **cursor)
{
	if (**cursor == LOG_CHUNK_END) {
		if (!(*cursor)[1])
			return NULL;
		*cursor = log_entry(log, (*cursor)[1]);
	}
	return **cursor ? log_entry(log, **cursor) : NULL;
}

#endif
