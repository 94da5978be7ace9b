/* A list of files to put in a new directory, which appears whole or not at all. */
#ifndef COMPAT_CLI_PACK_MANIFEST_H
#define COMPAT_CLI_PACK_MANIFEST_H

#include <auxflow/util.h>
#include <sys/types.h>

enum manifest_item_kind {
	MANIFEST_FOLDER,
	MANIFEST_COPY,
	MANIFEST_KCORE, /* a live one is cut down to its code */
	MANIFEST_TEXT,	/* @source is the contents */
	MANIFEST_BYTES, /* the same, with @size */
};

struct manifest_item {
	enum manifest_item_kind kind;
	const char *source;
	const char *name; /* within the directory */
	off_t size;	  /* of the source, when it was chosen */
	struct manifest_item *next;
};

/* Start with zeroes. After a failed allocation @failed stays set. */
struct manifest {
	struct auxflow_arena arena;
	struct auxflow_table by_name;
	struct manifest_item *first, *last;
	bool failed;
	uint64_t file_count, bytes; /* that have been written */
};

/* A string that lasts as long as the manifest. It is empty if memory has run out. */
const char *manifest_format(struct manifest *manifest, const char *format, ...)
	AUXFLOW_PRINTF(2, 3);

/*
 * Returns whether @name now holds @source. It does not if it could lead out of the directory, or if
 * something else has that name or the name of one of its folders.
 */
bool manifest_add(struct manifest *manifest, enum manifest_item_kind kind, const char *source,
		  const char *name);

/* The same for bytes, which are copied. */
bool manifest_add_bytes(struct manifest *manifest, const void *bytes, size_t size,
			const char *name);

/* Fails unless nothing is at @path, or an empty directory. */
int manifest_check_place(const char *path, struct auxflow_error *error);

/* A name in the directory @path, or beside it if it is yet to be made. Returns NULL on failure. */
const char *manifest_scratch_name(struct manifest *manifest, const char *path, const char *suffix,
				  struct auxflow_error *error);

/*
 * All that it makes is its owner's alone. No other thread may be running, so that a signal finds
 * none to end the process in.
 */
int manifest_write(struct manifest *manifest, const char *path, struct auxflow_error *error);

void manifest_free(struct manifest *manifest);

/* These return 0, or -1 with errno. */
int manifest_write_all(int to, const void *bytes, size_t size);
/* Copies up to @most bytes, from and to where the descriptors stand. */
int manifest_copy(int from, int to, uint64_t most);
/* kcore.c: copies the code that the kallsyms beside @kcore names. */
int kcore_extract(const char *kcore, int from, int to);

#endif
