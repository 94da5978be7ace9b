/*
 * A set of machines under test. Records are added to a perf.data and applied at once, so that a
 * test can ask both the library and the installed perf where an address lies.
 */
#ifndef TESTS_MACHINE_FIXTURE_H
#define TESTS_MACHINE_FIXTURE_H

#include "recorder/datafile.h"
#include "support/support.h"

#include <auxflow/machine.h>

#define FIXTURE_PID 4190000	    /* above what systems hand out, so /proc has no such process */
#define FIXTURE_BASE 0x7f0000000000 /* where fixture_map_file() puts a file */
#define FIXTURE_USER PERF_RECORD_MISC_USER
#define FIXTURE_KERNEL PERF_RECORD_MISC_KERNEL

struct fixture {
	const char *folder; /* the current directory while the fixture is open */
	struct auxflow_recording recording;
	struct auxflow_images *images;
	struct auxflow_machines *machines;
	struct datafile file;
	size_t applied, build_ids_applied;
	uint64_t time;
	int32_t machine_pid; /* of the records and lookups to come */
	bool with_lines;
	const struct dialect *dialect; /* of those lines, once one was sought */
	struct auxflow_text answers;
};

/* The quirks of the installed perf. */
uint32_t fixture_perf_quirks(void);

/* @folder may be NULL for a new one. */
struct fixture *fixture_open(const char *folder, struct auxflow_image_options options);
/* Only the first checks that nothing has failed. */
void fixture_close(struct fixture *fixture);
void fixture_free(struct fixture *fixture);

/* For the next record, which the next lookup applies. */
const struct datafile_stamp *fixture_stamp(struct fixture *fixture, uint16_t misc, int32_t pid,
					   int32_t tid);
void fixture_map(struct fixture *fixture, uint16_t misc, struct datafile_map map);
/* Maps all of a file into FIXTURE_PID at FIXTURE_BASE, and returns its size. */
size_t fixture_map_file(struct fixture *fixture, const char *path);
/* Records the build id of the ELF file @file under the name @path. Returns it in hexadecimal. */
const char *fixture_identify(struct fixture *fixture, uint16_t mode, const char *path,
			     const char *file);

struct auxflow_context fixture_context(struct fixture *fixture, uint8_t mode, int32_t pid,
				       int32_t tid);
struct auxflow_location fixture_locate(struct fixture *fixture, uint8_t mode, uint64_t address);
/* Adds a sample, and returns what the library says: "comm symbol+0x1 (image)". */
const char *fixture_sample_of(struct fixture *fixture, uint8_t mode, int32_t pid, int32_t tid,
			      uint64_t address);
/* The same in FIXTURE_PID, and without the comm. */
const char *fixture_sample(struct fixture *fixture, uint8_t mode, uint64_t address);
void fixture_sweep(struct fixture *fixture, uint8_t mode, uint64_t start, uint64_t size,
		   uint64_t step);
/* The code at an address of FIXTURE_PID in hexadecimal, or "failed" or "no file". */
const char *fixture_code(struct fixture *fixture, uint8_t mode, uint64_t address, int size);

/* perf must say the same of every sample so far. This closes the fixture. */
void fixture_finish_like_perf(struct fixture *fixture, const char *arguments);

/* Writes @source to the file @name in @folder, and runs "cc @name @arguments" there. */
void fixture_compile(const char *folder, const char *name, const char *source,
		     const char *arguments);
/* The value that nm gives for a symbol. */
uint64_t fixture_address(const char *folder, const char *file, const char *symbol);

/* Sends standard error to a file from now on, and later returns what has come. */
void fixture_catch_warnings(const struct fixture *fixture);
const char *fixture_warnings(const struct fixture *fixture);

#endif
