/*
 * What the auxflow program needs to know of an image and its files, to print as perf does and for
 * doctor and pack. Any thread may call these functions, and what they return lasts as long as the
 * session.
 */
#ifndef PRIVATE_IMAGE_H
#define PRIVATE_IMAGE_H

#include <auxflow/source.h>
#include <auxflow/x86.h>
#include <private/export.h>

enum auxflow_image_state {
	AUXFLOW_IMAGE_FOUND,
	AUXFLOW_IMAGE_MISSING,
	AUXFLOW_IMAGE_WRONG_BUILD_ID, /* the only file is from another build, and is not used */
	AUXFLOW_IMAGE_NOT_A_FILE,     /* anonymous memory, or code that the kernel generated */
	AUXFLOW_IMAGE_UNREADABLE,
	AUXFLOW_IMAGE_AMBIGUOUS, /* its path has several build ids, so no code is used */
};

enum auxflow_image_kind {
	AUXFLOW_IMAGE_PROGRAM, /* or a library, or any other mapped file */
	AUXFLOW_IMAGE_VDSO,
	AUXFLOW_IMAGE_ANONYMOUS, /* executable memory has the symbols of a perf-PID.map */
	AUXFLOW_IMAGE_KERNEL,	 /* or a further section of it, or a kcore */
	AUXFLOW_IMAGE_MODULE,
	AUXFLOW_IMAGE_GENERATED, /* by the kernel: BPF programs and trampolines */
};

/* What became of the search for an image's files. A path is NULL if there is no such file. */
struct auxflow_image_files {
	enum auxflow_image_state state;
	const char *code_path, *symbol_path;
	const char *const *tried;
	size_t tried_count;
};

/* A file that the search met and could not use. */
struct auxflow_rejected_file {
	const char *path;
	const char *read_error; /* why it cannot be read, or NULL if it is from another build */
	/* Both are empty if only the checksum of a debug link tells the builds apart. */
	struct auxflow_build_id wanted, found;
	bool is_debug_file; /* it was to give names or lines, and no other file did */
	bool is_named;	    /* by an option */
};

/* A map whose file was told by evidence that only this machine has. */
struct auxflow_placed_map {
	int32_t pid;
	uint64_t inode;	     /* as recorded */
	bool is_unknown;     /* the evidence is that the file is gone */
	bool is_by_build_id; /* any file with the image's build id will do */
	const struct auxflow_placed_map *next;
};

/* The first line of the file in which "pack" lists them. */
#define AUXFLOW_MAPS_HEADING "auxflow maps 1"

/* Returns those that show the image, or NULL. No record may be applied while they are read. */
AUXFLOW_PRIVATE const struct auxflow_placed_map *
auxflow_image_placed_maps(struct auxflow_image *image);

AUXFLOW_PRIVATE enum auxflow_image_kind auxflow_image_kind(struct auxflow_image *image);
AUXFLOW_PRIVATE bool auxflow_image_is_kcore(struct auxflow_image *image);
/* Returns perf's "long name", which differs from the name for kernels, modules and the vDSO. */
AUXFLOW_PRIVATE const char *auxflow_image_long_name(struct auxflow_image *image);
/* Returns -1 for an image of the host. */
AUXFLOW_PRIVATE int32_t auxflow_image_machine_pid(struct auxflow_image *image);
/* It is false where perf prints no dsoff: for trampolines, and a kernel known only by kallsyms. */
AUXFLOW_PRIVATE bool auxflow_image_is_object_file(struct auxflow_image *image);
/*
 * Says whether its symbols came from an ELF file or go with a kcore. The brstackoff field then
 * prints addresses.
 */
AUXFLOW_PRIVATE bool auxflow_image_adjusts_symbols(struct auxflow_image *image);
/* Says whether it is a program or library that was found, with names for its exports at most. */
AUXFLOW_PRIVATE bool auxflow_image_is_stripped(struct auxflow_image *image);

/* Searches for both code and symbols, if that has not happened yet. */
AUXFLOW_PRIVATE struct auxflow_image_files auxflow_image_files(struct auxflow_image *image);
/* Returns the files rejected so far, and NULL after the last. It starts no search. */
AUXFLOW_PRIVATE const struct auxflow_rejected_file *
auxflow_image_rejected_file(struct auxflow_image *image, size_t index);
/* Returns a kernel's ELF file, even if its code and symbols are from a kcore, or NULL. */
AUXFLOW_PRIVATE const char *auxflow_image_vmlinux(struct auxflow_image *image);
/* Below a symfs, where "pack" keeps a vDSO that has no build id in the recording. */
#define AUXFLOW_PACKED_VDSO ".debug/vdso"
/* Returns the bytes that stand in for such a vDSO, or NULL, as for any other image. */
AUXFLOW_PRIVATE const void *auxflow_image_own_vdso(struct auxflow_image *image, size_t *size);
/* Returns the build id of the file that its code is read from. */
AUXFLOW_PRIVATE struct auxflow_build_id auxflow_image_code_build_id(struct auxflow_image *image);
/*
 * Notes that no file was found where perf would have read it, as for a sample's instruction. perf's
 * decoder then knows of that file already, and reports it once instead of twice.
 */
AUXFLOW_PRIVATE void auxflow_image_note_fetch(struct auxflow_image *image);

/* Undoes auxflow_map_offset(). */
AUXFLOW_PRIVATE uint64_t auxflow_map_address(const struct auxflow_map *map, uint64_t offset);
/* Returns the symbol after @symbol by address, or the first if that is NULL. */
AUXFLOW_PRIVATE const struct auxflow_symbol *
auxflow_image_next_symbol(struct auxflow_image *image, const struct auxflow_symbol *symbol);
/* Returns "[name]" for a symbol that kallsyms lists under a module, and otherwise NULL. */
AUXFLOW_PRIVATE const char *auxflow_symbol_module(const struct auxflow_symbol *symbol);

/* Returns the file that lines come from: one with DWARF, or else that of the symbols, or NULL. */
AUXFLOW_PRIVATE const char *auxflow_source_debug_file(struct auxflow_image *image);
/* Returns the supplement from dwz that was found for that file, with its @id, or NULL. */
AUXFLOW_PRIVATE const char *auxflow_source_supplement(struct auxflow_image *image,
						      struct auxflow_build_id *id);
/*
 * These answer as libdw alone does: a relative path is not put under the compiler's folder, and
 * without DWARF the symbol table names no file.
 */
AUXFLOW_PRIVATE const struct auxflow_source_frame *
auxflow_source_stated_line(const struct auxflow_map *map, uint64_t offset);
AUXFLOW_PRIVATE struct auxflow_source_frames
auxflow_source_stated_frames(const struct auxflow_map *map, uint64_t offset);
/* Returns the text of a line without its newline, or NULL if the file or the line is missing. */
AUXFLOW_PRIVATE const char *auxflow_source_text(const struct auxflow_map *map,
						const struct auxflow_source_frame *frame,
						size_t *length);

/*
 * Decodes as the release of perf with these AUXFLOW_IMAGE_QUIRK_* does. Before APX, D5 is AAD in
 * every mode, and vector maps 4 and 7 are empty.
 */
AUXFLOW_PRIVATE bool auxflow_x86_decode_with_quirks(const uint8_t *code, size_t size,
						    bool is_64_bit, uint32_t quirks,
						    struct auxflow_x86_instruction *instruction);

/* An instruction in AT&T syntax. */
struct auxflow_x86_text {
	char mnemonic[64]; /* with its prefixes, as in "lock cmpxchg" */
	char operands[160];
	uint8_t length;
	/* Whether the only operand is a number, such as a branch target, that a symbol may name. */
	bool has_target;
	uint64_t target;
};

/* Returns false if the bytes are no valid instruction. It is slow enough to be worth a cache. */
AUXFLOW_PRIVATE bool auxflow_x86_disassemble(const uint8_t *code, size_t size, bool is_64_bit,
					     uint64_t address, struct auxflow_x86_text *text);

#endif
