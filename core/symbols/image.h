/*
 * An image is one file or piece of generated code, shared by all processes that map it. The store
 * owns the images, which last until it is closed. An image's code and symbols are each searched for
 * once, on first use, under that image's own lock, and do not change afterwards.
 */
#ifndef SYMBOLS_IMAGE_H
#define SYMBOLS_IMAGE_H

#include "symbols/code_file.h"
#include "symbols/downloads.h"
#include "symbols/elf_symbols.h"
#include "symbols/kallsyms.h"
#include "symbols/table/index.h"
#include "symbols/unwind.h"

#include <private/image.h>
#include <stdatomic.h>

#define HOST_PID (-1)
#define DEFAULT_GUEST_PID 0

enum image_kind {
	IMAGE_BINARY,
	IMAGE_VDSO,
	IMAGE_OWN_VDSO,	 /* the recording has no build id for it, so ours stands in */
	IMAGE_ANONYMOUS, /* memory that cannot be executed */
	IMAGE_JIT,	 /* memory that can, named by a perf-PID.map */
	IMAGE_KERNEL,	 /* from here on they are the kernel's */
	IMAGE_MODULE,
	IMAGE_BPF_PROGRAM,
	IMAGE_BPF_TRAMPOLINE,
	IMAGE_TRAMPOLINE, /* zeroes until text is poked into it */
};

/* All that tells one image from another. */
struct image_identity {
	enum image_kind kind;
	int32_t machine_pid;
	const char *name, *short_name, *long_name;
	struct auxflow_build_id build_id;
	uint64_t variant; /* tells apart what the rest does not, such as a replaced file */
	/* The recording has several build ids for it, and @build_id is the last. */
	bool is_ambiguous;
	const struct auxflow_bpf_function *function; /* if the recording holds the code */
	/* These are in a container, or NULL. They must last as long as the store. */
	const char *root; /* stands in for the symfs; all roots that have this file are as good */
	const char *jit_map;
};

/* Set before the first use, or under the image's lock while the symbols load. */
struct image_symbols {
	struct symbol_table table;
	struct elf_pair files; /* closed once the table is filled, unless names point into them */
	bool has_elf_file, has_symtab, has_embedded_symtab;
	bool has_binary; /* the search has met the file with the code */
	struct list_file list;
	/* A kernel's table is only filled from kallsyms when it is first needed. */
	struct kallsyms *kallsyms;
	void (*fill_table)(struct auxflow_image *image);
	const struct kernel_layout *layout; /* for fill_table() */
	const char *path;
	uint64_t text_offset;		   /* of a module's code in its file */
	uint64_t link_bias;		   /* from an offset in a binary to its link-time address */
	struct auxflow_build_id binary_id; /* checks debug files if the recording has no id */
	struct auxflow_text embedded;	   /* the bytes of files.embedded */
};

/* Set under the image's lock by machine/bounds.c. */
struct image_starts {
	atomic_bool searched;
	struct function_starts functions;
	Elf *elf; /* opened again when an unwind table is first read */
	bool is_reopened;
};

struct auxflow_image {
	struct auxflow_images *store;
	struct image_identity identity; /* its build id is guarded by the store's lock */
	uint64_t hash;
	bool is_placeholder; /* only a description, from which a loaded kernel makes its own image
			      */
	struct auxflow_image *next;

	pthread_mutex_t lock;
	atomic_bool code_searched, symbols_searched, fetched;
	struct auxflow_arena arena;
	const char **tried;
	size_t tried_count, tried_capacity;
	struct auxflow_rejected_file **rejected;
	size_t rejected_count, rejected_capacity;

	struct code_file code;
	Elf *unpacked; /* owns the bytes of a compressed module */
	const char *code_path;
	bool is_kcore, is_kallsyms_only;
	atomic_int previewed_class; /* see image_preview_class(); 0 until there is an answer */

	struct image_symbols symbols;
	struct image_starts starts;
	struct symbol_index index; /* made under the lock, once there have been many lookups */
	atomic_bool is_indexed;
	atomic_uint lookups;

	const struct auxflow_placed_map *placed_maps; /* guarded by the placements' lock */

	/* A kernel's debug information, and how far the kernel ran from its link address. */
	const char *vmlinux_path;
	uint64_t relocation;

	/* Belongs to core/srcline. */
	struct image_lines *_Atomic lines;
	void (*free_lines)(struct image_lines *lines);
};

/* Belongs to machine/containers.c and machine/placement.c. */
struct placements {
	pthread_mutex_t lock;
	struct auxflow_arena arena;
	struct auxflow_table containers, candidates, decisions;
	bool has_read_decisions;
};

struct auxflow_images {
	struct auxflow_image_options options; /* symfs is never NULL, and is empty for the root */
	const struct auxflow_recording *recording;
	struct mapping_budget mappings;
	struct downloads *downloads; /* NULL unless a server is named */
	atomic_bool out_of_memory, has_failed;
	atomic_bool has_other_kernel; /* by its build id, the host's is not the running one */
	struct auxflow_error failure; /* written once, before @has_failed is set */

	pthread_mutex_t lock; /* guards what follows; no other lock is taken under it */
	struct auxflow_arena arena;
	struct auxflow_table by_hash, kernels, warnings;
	struct auxflow_image *first, **last_link;
	struct owned_arena *owned;

	struct placements placements;

	pthread_mutex_t kernel_lock; /* held while a kernel is loaded */
	struct auxflow_arena kernel_arena;
	_Atomic uint64_t lineage_count; /* of the address spaces that show its images */
};

static inline bool images_have_quirk(const struct auxflow_images *store, uint32_t quirk)
{
	return store->options.quirks & quirk;
}

/* Returns @memory, after noting a null one for auxflow_images_check(). */
void *images_check_alloc(struct auxflow_images *store, void *memory);
/* As auxflow_images_check(), and fails too if a file of code has changed. It is slow. */
int images_check_files(struct auxflow_images *images, struct auxflow_error *error);
/* An arena for one thread's use, which lives until the store is closed. */
struct auxflow_arena *images_new_arena(struct auxflow_images *store);
/* Makes auxflow_images_check() fail from now on. The first message stays. */
void images_fail(struct auxflow_images *store, const char *format, ...) AUXFLOW_PRINTF(2, 3);
/* Fails the run if the list at @path is too long, is in UTF-16, or could only be read in part. */
void images_check_list(struct auxflow_images *store, const struct list_file *list,
		       const char *path);
/* Prints each different warning once. */
void images_warn(struct auxflow_images *store, const char *format, ...) AUXFLOW_PRINTF(2, 3);

/* The one image with this identity, whose strings are copied. NULL if out of memory. */
struct auxflow_image *images_intern(struct auxflow_images *store,
				    const struct image_identity *identity, bool is_placeholder);

/* For an id that comes after the image's first map, as in a pipe. A known id stays. */
void image_adopt_build_id(struct auxflow_image *image, const struct auxflow_build_id *id);
struct auxflow_build_id image_known_build_id(struct auxflow_image *image);

enum demangling image_demangling(const struct auxflow_image *image);

/* Whether the name of a mapping is that of memory, though perf seeks a file of that name. */
bool image_is_named_memory(struct auxflow_image *image);
/* Its ELF class, or -1 if it has no file. The search stays open for a build id that comes later. */
int image_preview_class(struct auxflow_image *image, bool may_download);
/* As image_adopt_build_id(), and fails the run if the code of another build has been read. */
void image_record_build_id(struct auxflow_image *image, const struct auxflow_build_id *id);

/* What a file is wanted for. One with code may give names and lines too. */
enum file_use {
	FOR_CODE,
	FOR_DEBUG
};

/* The functions from here to image_search_symbols() need the image's lock, or an unused image. */

/* Returns a lasting copy of @path, or NULL. */
const char *image_note_attempt(struct auxflow_image *image, const char *path);
void image_reject(struct auxflow_image *image, struct auxflow_rejected_file file);
/* Forgets the rejected debug files from number @first on, once another has served. */
void image_forget_debug_files(struct auxflow_image *image, size_t first);
/* Whether @path is a file that can be read. If something else is there, it is rejected. */
bool image_can_read(struct auxflow_image *image, const char *path, enum file_use use);
/* Opens @path if it is an ELF file with the build id @wanted, and otherwise rejects it. */
Elf *image_open_build(struct auxflow_image *image, const char *path,
		      const struct auxflow_build_id *wanted, enum file_use use);
/* The same for the image's own build id, and it notes the attempt. */
Elf *image_open_elf(struct auxflow_image *image, const char *path, enum file_use use);
/* Whether @path may be the file that the debug link of @binary means. If not, it is rejected. */
bool image_fits_debug_link(struct auxflow_image *image, const char *path, Elf *binary);

/* As downloads_get() for the image's own build id, and it notes the attempt. */
const char *image_download(struct auxflow_image *image, enum download_kind kind);

/* Takes the code from @path, whatever its build. If it cannot be read, it is rejected. */
bool image_open_code(struct auxflow_image *image, const char *path);
/* own_vdso.c */
bool is_running_kernel(const struct auxflow_build_id *id);
/* Takes in the build id that the recording gives for the host's kernel, which may be empty. */
void images_note_host_kernel(struct auxflow_images *store, const struct auxflow_build_id *id);
void image_search_code(struct auxflow_image *image);
void image_search_symbols(struct auxflow_image *image);
void image_close_symbol_files(struct auxflow_image *image);

/* @path below the symfs. */
const char *images_rooted_path(const struct auxflow_images *store, struct path *result,
			       const char *path);
/* The symfs, or the root of the container that has the image's file. */
const char *image_root(const struct auxflow_image *image);
/* The image's recorded path below that. */
const char *image_binary_path(const struct auxflow_image *image, struct path *result);
/* The image's @member ("elf", "debug") in the build-id cache. Empty if it has no build id. */
const char *image_cache_path(struct auxflow_image *image, struct path *result, const char *member);

const char *build_id_debug_path(struct path *result, const char *root,
				const struct auxflow_build_id_text *hex);
/* Makes the place number @index where the debug file @link of @binary may be. False if too high. */
bool debug_link_path(struct path *result, size_t index, const char *binary, const char *link);

void image_search_once(struct auxflow_image *image, atomic_bool *done,
		       void (*search)(struct auxflow_image *image));

static inline const struct code_file *image_code(struct auxflow_image *image)
{
	if (!atomic_load_explicit(&image->code_searched, memory_order_acquire))
		image_search_once(image, &image->code_searched, image_search_code);
	return &image->code;
}

static inline const struct image_symbols *image_symbols(struct auxflow_image *image)
{
	if (!atomic_load_explicit(&image->symbols_searched, memory_order_acquire))
		image_search_once(image, &image->symbols_searched, image_search_symbols);
	return &image->symbols;
}

#endif
