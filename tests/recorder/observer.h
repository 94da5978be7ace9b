/* Turns what is seen of one running process into log entries, however it is being watched. */
#ifndef RECORDER_OBSERVER_H
#define RECORDER_OBSERVER_H

#include "recorder/log.h"
#include <limits.h>

#define OBSERVER_MOST_MAPPINGS 256
#define OBSERVER_SIGNALS 65

/* Not for two threads at once. */
struct observer {
	struct log *log;
	const char *folder;   /* for copies of code that has no file */
	int pid;	      /* of the process that holds the memory */
	uint64_t memory_base; /* where the program's address 0 is in that process */
	const struct log_mapping *mappings[OBSERVER_MOST_MAPPINGS];
	size_t mapping_count;
	uint64_t signal_handlers[OBSERVER_SIGNALS];
	char program[PATH_MAX];
	/* As in Linux, the program and its libraries lie in two areas that move at each exec. */
	struct observer_area {
		uint64_t base;	/* where its first file goes */
		uint64_t shift; /* from real addresses to logged ones, once it has a file */
		bool has_file;
	} program_area, library_area;
};

struct observed_call {
	int64_t number;
	uint64_t arguments[3];
};

/* Returns how many bytes could be read. */
size_t observer_read(const struct observer *observer, uint64_t address, void *to, size_t size);
/* The same for code, as its file has it. */
size_t observer_read_file(struct observer *observer, uint64_t address, void *to, size_t size);
struct log_block *observer_block(struct observer *observer, uint64_t start, uint32_t instructions,
				 uint64_t last, size_t last_length);
void observer_exec(struct observer *observer, uint32_t **cursor, const char *path);
/* A system call that has returned. */
void observer_call(struct observer *observer, uint32_t **cursor, const struct observed_call *call,
		   int64_t result);

#endif
