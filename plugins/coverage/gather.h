/*
 * Turns the counts of instructions into those of source files, on all workers. It reads the DWARF
 * of the binaries that ran, and leaves the report's text for each file.
 */
#ifndef COVERAGE_GATHER_H
#define COVERAGE_GATHER_H

#include "consistency.h"
#include "lcov.h"
#include "units.h"

struct covered_file {
	struct source **parts; /* what each worker found of it; the first has the path */
	size_t part_count;
	struct auxflow_text text;
	struct scores scores;
	struct left_out left_out;
};

/* Start with zeroes, and set the first three. */
struct gathering {
	struct auxflow_session *session;
	bool with_system, with_missing;

	bool has_left_out_system;
	struct covered_file *files; /* sorted by path */
	size_t file_count;

	struct binary *binaries;
	size_t binary_count;
	struct unit_share *shares;
	size_t share_count, share_capacity;
	struct sources *sources; /* by worker */
	size_t worker_count;
	struct source **parts;
};

int gather_files(struct gathering *gathering, struct auxflow_counts *counts,
		 struct auxflow_error *error);
void gathering_free(struct gathering *gathering);

#endif
