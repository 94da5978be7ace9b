/*
 * A set of machines under test. Records are added to a perf.data and applied at once, so that a
 * test can ask both the library and the installed perf where an address lies.
 */
#ifndef TESTS_MACHINE_BENCH_H
#define TESTS_MACHINE_BENCH_H

#include "recorder/datafile.h"
#include "support/support.h"

#include <auxflow/machine.h>

#define BENCH_PID 4190000	  /* above what systems hand out, so /proc has no such process */
#define BENCH_BASE 0x7f0000000000 /* where bench_map_file() puts a file */
#define BENCH_USER PERF_RECORD_MISC_USER
#define BENCH_KERNEL PERF_RECORD_MISC_KERNEL

struct bench {
	const char *folder; /* the current directory while the bench is open */
	struct auxflow_recording recording;
	struct auxflow_images *images;
	struct auxflow_machines *machines;
	struct datafile file;
	size_t applied, build_ids_applied;
	uint64_t time;
	int32_t machine_pid; /* of the records and lookups to come */
	bool with_lines;
	struct auxflow_text answers;
};

/* The quirks of the installed perf. */
uint32_t bench_perf_quirks(void);

/* @folder may be NULL for a new one. */
struct bench *bench_open(const char *folder, struct auxflow_image_options options);
/* Only the first checks that nothing has failed. */
void bench_close(struct bench *bench);
void bench_free(struct bench *bench);

/* For the next record, which the next lookup applies. */
const struct datafile_stamp *bench_stamp(struct bench *bench, uint16_t misc, int32_t pid,
					 int32_t tid);
void bench_map(struct bench *bench, uint16_t misc, struct datafile_map map);
/* Maps all of a file into BENCH_PID at BENCH_BASE, and returns its size. */
size_t bench_map_file(struct bench *bench, const char *path);
/* Records the build id of the ELF file @file under the name @path. Returns it in hexadecimal. */
const char *bench_identify(struct bench *bench, uint16_t mode, const char *path, const char *file);

struct auxflow_context bench_context(struct bench *bench, uint8_t mode, int32_t pid, int32_t tid);
struct auxflow_location bench_locate(struct bench *bench, uint8_t mode, uint64_t address);
/* Adds a sample, and returns what the library says: "comm symbol+0x1 (image)". */
const char *bench_sample_of(struct bench *bench, uint8_t mode, int32_t pid, int32_t tid,
			    uint64_t address);
/* The same in BENCH_PID, and without the comm. */
const char *bench_sample(struct bench *bench, uint8_t mode, uint64_t address);
void bench_sweep(struct bench *bench, uint8_t mode, uint64_t start, uint64_t size, uint64_t step);
/* The code at an address of BENCH_PID in hexadecimal, or "failed" or "no file". */
const char *bench_code(struct bench *bench, uint8_t mode, uint64_t address, int size);

/* perf must say the same of every sample so far. This closes the bench. */
void bench_finish_like_perf(struct bench *bench, const char *arguments);

/* Writes @source to the file @name in @folder, and runs "cc @name @arguments" there. */
void bench_compile(const char *folder, const char *name, const char *source, const char *arguments);
/* The value that nm gives for a symbol. */
uint64_t bench_address(const char *folder, const char *file, const char *symbol);

/* Sends standard error to a file from now on, and later returns what has come. */
void bench_catch_warnings(const struct bench *bench);
const char *bench_warnings(const struct bench *bench);

#endif
