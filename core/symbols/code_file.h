/*
 * The bytes of an image's code, which any thread may read at any offset.
 *
 * A recording can name more files than a process may keep open or mapped. So no descriptor is kept,
 * except for a live kcore. Small code is copied, large code is mapped while the budget lasts, and
 * for all other bytes the file is opened again.
 */
#ifndef SYMBOLS_CODE_FILE_H
#define SYMBOLS_CODE_FILE_H

#include "symbols/file.h"

#include <auxflow/machine.h>

/* All zeroes is a file that is not open. */
struct code_file {
	enum {
		CODE_FILE_CLOSED,
		CODE_FILE_MAPPED,
		CODE_FILE_COPIED,
		CODE_FILE_BORROWED,
		CODE_FILE_DESCRIPTOR,
	} form;
	int descriptor;
	const uint8_t *bytes; /* the @length bytes from offset @start on */
	uint64_t start, length;

	const char *path; /* NULL for borrowed bytes */
	uint64_t size, inode, modified;
	atomic_int reopen_error; /* an errno value; ESTALE if the file has changed */

	uint8_t elf_class; /* ELFCLASSNONE unless it is an ELF file */
	/* Empty unless the first page of a 64-bit file shows it. libelf may still find one. */
	struct auxflow_build_id build_id;
};

/* @path must last until the file is closed. On failure errno is as after file_open(). */
bool code_file_open(struct code_file *file, const char *path, struct mapping_budget *budget);
/* Closes @file, and makes it show @bytes, which the caller keeps. */
void code_file_borrow(struct code_file *file, const void *bytes, size_t size);
void code_file_close(struct code_file *file);

/* Returns the number of bytes, or an auxflow_read_result. */
int code_file_read(const struct code_file *file, uint64_t offset, void *buffer, int size);
/* Fails if a read may have given the wrong answer, because the file changed meanwhile. */
int code_file_check(const struct code_file *file, struct auxflow_error *error);

#endif
