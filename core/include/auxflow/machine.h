/*
 * The traced machines: threads, address spaces, images and symbols.
 *
 * Only struct auxflow_machines changes as records are applied, and only one thread may use it.
 * Everything that it hands out (tasks, spaces, maps, images, symbols) never changes, lives until
 * the image store is closed, and may be used on any thread.
 */
#ifndef AUXFLOW_MACHINE_H
#define AUXFLOW_MACHINE_H

#include <auxflow/record.h>

struct auxflow_images;	 /* files and their symbols, loaded on first use */
struct auxflow_image;	 /* one binary, kernel or module */
struct auxflow_space;	 /* a set of maps, as it was at one moment */
struct auxflow_machines; /* the host and its guests */
struct auxflow_machine;

/* Ways of older releases of perf. With none set, the behaviour is that of the newest. */
enum auxflow_image_quirk {
	/* A thread keeps its name and maps after its EXIT record. */
	AUXFLOW_IMAGE_QUIRK_KEEP_EXITED_THREADS = 1 << 0,
	/* Demangled names have no parameters, and Rust names follow libiberty. */
	AUXFLOW_IMAGE_QUIRK_NO_PARAMETERS = 1 << 1,
	/* Only .plt has stubs, named in the order of their relocations. */
	AUXFLOW_IMAGE_QUIRK_PLAIN_PLT = 1 << 2,
	/* A module file gives only the symbols of .text, and none of the code sections after it. */
	AUXFLOW_IMAGE_QUIRK_MODULE_TEXT_ONLY = 1 << 3,
	/* In kallsyms, the last symbol of a module reaches to the first of the next. */
	AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN = 1 << 4,
	/* Source files are named as by addr2line of binutils 2.40, faults included, and not by
	 * LLVM. */
	AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES = 1 << 5,
	/* Code is read with auxflow_x86_decode_without_apx(). */
	AUXFLOW_IMAGE_QUIRK_NO_APX = 1 << 6,
};

/* Where code and symbols are sought. All zeroes is perf's default. */
struct auxflow_image_options {
	size_t size;
	const char *symfs, *build_id_cache;
	const char *vmlinux, *kallsyms;
	const char *guest_mount, *guest_vmlinux, *guest_kallsyms, *guest_modules;
	bool guest_code;
	bool ignore_vmlinux; /* the host's, whether it is named or found */
	bool no_demangle, demangle_kernel;
	uint32_t quirks; /* AUXFLOW_IMAGE_QUIRK_* */
};

struct auxflow_map {
	uint64_t start, end;
	uint64_t page_offset; /* use auxflow_map_offset(): not every map applies it */
	struct auxflow_image *image;
};

struct auxflow_symbol {
	uint64_t start, end; /* as offsets, see auxflow_map_offset() */
	uint8_t binding;
};

/* A thread, as it was at one moment. */
struct auxflow_task {
	uint64_t thread; /* the same in all moments of one thread, and in no other; never zero */
	int32_t pid, tid;
	int32_t cpu;  /* where it last became current, or -1 */
	int32_t vcpu; /* the guest CPU that this host thread runs, or -1 */
	const char *comm;
	const struct auxflow_space *space;
};

/* Who a sample belongs to, and all that is needed to name its addresses. */
struct auxflow_context {
	int32_t pid, tid, cpu;
	int32_t machine_pid, vcpu; /* machine_pid is 0 for the host */
	bool in_guest;		   /* whether @task and @kernel stand for a guest's */
	bool has_sites; /* its steps were decoded in these very spaces; see auxflow_edge_site() */
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
};

struct auxflow_location {
	const struct auxflow_map *map;	     /* NULL if nothing is mapped there */
	const struct auxflow_symbol *symbol; /* NULL if unknown */
	uint64_t offset;		     /* the address itself if there is no map */
};

enum auxflow_read_result {
	AUXFLOW_READ_FAILED = 0,   /* the file has no bytes at that offset */
	AUXFLOW_READ_NO_FILE = -1, /* the image has no file that can be opened */
};

struct auxflow_build_id {
	uint8_t bytes[20];
	uint8_t size; /* 0 if unknown */
};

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

struct auxflow_build_id_text {
	char digits[2 * sizeof(struct auxflow_build_id)];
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

/* @recording must outlive the store. */
AUXFLOW_API struct auxflow_images *auxflow_images_open(const struct auxflow_image_options *options,
						       const struct auxflow_recording *recording,
						       struct auxflow_error *error);
AUXFLOW_API void auxflow_images_close(struct auxflow_images *images);
/* Reports a failure in a call that cannot say so, such as loading symbols on first use. */
AUXFLOW_API int auxflow_images_check(struct auxflow_images *images, struct auxflow_error *error);
/*
 * The image after @image, or the first if that is NULL. A kernel and its modules appear once an
 * address has been looked up in their space.
 */
AUXFLOW_API struct auxflow_image *auxflow_images_next(struct auxflow_images *images,
						      struct auxflow_image *image);

/* Several sets of machines may share one store. The same records give them the same space ids. */
AUXFLOW_API struct auxflow_machines *auxflow_machines_create(struct auxflow_images *images,
							     struct auxflow_error *error);
AUXFLOW_API void auxflow_machines_destroy(struct auxflow_machines *machines);

/* Follows one record of any type. Switches are left to decoders, which know when they happen. */
AUXFLOW_API int auxflow_machines_apply(struct auxflow_machines *machines,
				       const struct auxflow_record *record,
				       struct auxflow_error *error);

/* A number that changes whenever a task, a space or the set of machines does. */
AUXFLOW_API uint64_t auxflow_machines_version(const struct auxflow_machines *machines);

/* Whether guests are followed at all: a guest option was given, or guest sideband was seen. */
AUXFLOW_API bool auxflow_machines_have_guests(const struct auxflow_machines *machines);

AUXFLOW_API struct auxflow_machine *auxflow_machines_host(struct auxflow_machines *machines);
/* The guest with exactly this pid, or NULL. */
AUXFLOW_API struct auxflow_machine *auxflow_machines_find(struct auxflow_machines *machines,
							  int32_t pid);
/* The guest with this pid, or else the default guest. Its thread 0 is its idle thread. */
AUXFLOW_API struct auxflow_machine *auxflow_machines_guest(struct auxflow_machines *machines,
							   int32_t pid);
/* The machine of a record or sample, or NULL. @pid, a guest's, counts only in a guest's mode. */
AUXFLOW_API struct auxflow_machine *auxflow_machines_select(struct auxflow_machines *machines,
							    uint8_t cpumode, int32_t pid);
/* With guest_code: the guest thread that mirrors hypervisor process @pid, or NULL. */
AUXFLOW_API const struct auxflow_task *
auxflow_machines_guest_code(struct auxflow_machines *machines, int32_t pid);

/*
 * Completes @context, whose five ids are set, for a sample in @cpumode. Like perf, it creates the
 * thread if it is new. Returns 1, 0 if perf would drop the sample for want of a machine, or -1.
 */
AUXFLOW_API int auxflow_machines_context(struct auxflow_machines *machines, uint8_t cpumode,
					 struct auxflow_context *context,
					 struct auxflow_error *error);

AUXFLOW_API int32_t auxflow_machine_pid(const struct auxflow_machine *machine);
/* The lowest kernel address. */
AUXFLOW_API uint64_t auxflow_machine_kernel_start(struct auxflow_machine *machine);
/* Cheap: the kernel's files are read only when an address is first looked up in it. */
AUXFLOW_API const struct auxflow_space *auxflow_machine_kernel(struct auxflow_machine *machine);
/* The run-time address of the first symbol of this name in the kernel proper, or 0. */
AUXFLOW_API uint64_t auxflow_machine_kernel_symbol(struct auxflow_machine *machine,
						   const char *name, bool global_only);

/* NULL if there is no such thread. */
AUXFLOW_API const struct auxflow_task *auxflow_machine_find_task(struct auxflow_machine *machine,
								 int32_t tid);
/* All threads in no order, and then NULL. *@cursor starts as 0. No record may be applied between.
 */
AUXFLOW_API const struct auxflow_task *auxflow_machine_next_task(struct auxflow_machine *machine,
								 size_t *cursor);
/* Creates the thread if it is new; @pid may be -1. NULL if out of memory. */
AUXFLOW_API const struct auxflow_task *auxflow_machine_task(struct auxflow_machine *machine,
							    int32_t pid, int32_t tid);
/* -1 if unknown. */
AUXFLOW_API int32_t auxflow_machine_current_tid(const struct auxflow_machine *machine, int32_t cpu);
AUXFLOW_API int auxflow_machine_set_current(struct auxflow_machine *machine, int32_t cpu,
					    int32_t pid, int32_t tid, struct auxflow_error *error);

/* Never zero. Spaces with the same id hold the same code and names at the same addresses. */
AUXFLOW_API uint64_t auxflow_space_id(const struct auxflow_space *space);
/* The lowest kernel address, given a kernel's space or NULL. */
AUXFLOW_API uint64_t auxflow_space_kernel_start(const struct auxflow_space *space);
AUXFLOW_API const struct auxflow_map *auxflow_space_find(const struct auxflow_space *space,
							 uint64_t address);
/*
 * Copies up to @size bytes of code at @address in @map, as patched in @space. Like perf it reads on
 * past the end of the map while the file has bytes. Returns their number or an auxflow_read_result.
 */
AUXFLOW_API int auxflow_space_read(const struct auxflow_space *space, const struct auxflow_map *map,
				   uint64_t address, void *buffer, int size);

/* The number by which perf knows @address within the map's image, and the way back. */
AUXFLOW_API uint64_t auxflow_map_offset(const struct auxflow_map *map, uint64_t address);
AUXFLOW_API uint64_t auxflow_map_address(const struct auxflow_map *map, uint64_t offset);

/* The name that the recording gives it, in short ("libc.so.6", "[kernel.kallsyms]") and in full. */
AUXFLOW_API const char *auxflow_image_short_name(struct auxflow_image *image);
AUXFLOW_API const char *auxflow_image_name(struct auxflow_image *image);
AUXFLOW_API bool auxflow_image_is_64_bit(struct auxflow_image *image);
/* perf's "long name": the same as the name, except for kernels, modules and the vDSO. */
AUXFLOW_API const char *auxflow_image_long_name(struct auxflow_image *image);
/* A kernel, a module, or code that a kernel generated. */
AUXFLOW_API bool auxflow_image_is_kernel(struct auxflow_image *image);

/*
 * Notes that no file was found where perf would have read it, as for a sample's instruction. perf's
 * decoder then knows of that file already, and reports it once instead of twice.
 */
AUXFLOW_API void auxflow_image_note_fetch(struct auxflow_image *image);
AUXFLOW_API bool auxflow_image_was_fetched(const struct auxflow_image *image);
AUXFLOW_API bool auxflow_image_is_kcore(struct auxflow_image *image);
/* False where perf prints no offset for dsoff: a kernel known from kallsyms alone, trampolines. */
AUXFLOW_API bool auxflow_image_is_object_file(struct auxflow_image *image);
/* Whether its symbols came from an ELF file or go with a kcore; brstackoff then prints addresses.
 */
AUXFLOW_API bool auxflow_image_adjusts_symbols(struct auxflow_image *image);
/* -1 for the host. */
AUXFLOW_API int32_t auxflow_image_machine_pid(struct auxflow_image *image);
/* The one in the recording, or else the one that loading the symbols found. */
AUXFLOW_API struct auxflow_build_id auxflow_image_build_id(struct auxflow_image *image);
AUXFLOW_API struct auxflow_build_id_text auxflow_build_id_text(const struct auxflow_build_id *id);
AUXFLOW_API enum auxflow_image_kind auxflow_image_kind(struct auxflow_image *image);
/* The ELF file that describes a kernel, even if its code and symbols are from a kcore; or NULL. */
AUXFLOW_API const char *auxflow_image_vmlinux(struct auxflow_image *image);
/* The build id of the file that its code is read from. */
AUXFLOW_API struct auxflow_build_id auxflow_image_code_build_id(struct auxflow_image *image);
/* Searches for both code and symbols, if that has not happened yet. */
AUXFLOW_API struct auxflow_image_files auxflow_image_files(struct auxflow_image *image);
/* The files rejected so far, and NULL after the last. It starts no search. */
AUXFLOW_API const struct auxflow_rejected_file *
auxflow_image_rejected_file(struct auxflow_image *image, size_t index);
/* Whether it is a program or a library that was found, with names for its exports at most. */
AUXFLOW_API bool auxflow_image_is_stripped(struct auxflow_image *image);

/* The symbol after @symbol by address, or the first if that is NULL. */
AUXFLOW_API const struct auxflow_symbol *
auxflow_image_next_symbol(struct auxflow_image *image, const struct auxflow_symbol *symbol);
AUXFLOW_API const struct auxflow_symbol *auxflow_image_symbol_at(struct auxflow_image *image,
								 uint64_t offset);
/* The first symbol with this name, mangled or not. It searches the whole table. */
AUXFLOW_API const struct auxflow_symbol *auxflow_image_symbol_named(struct auxflow_image *image,
								    const char *name);

/* Demangled on first use. */
AUXFLOW_API const char *auxflow_symbol_name(const struct auxflow_symbol *symbol);
/* "[name]" for a symbol that kallsyms lists under a module, and otherwise NULL. */
AUXFLOW_API const char *auxflow_symbol_module(const struct auxflow_symbol *symbol);

/* Finds @address in the space that @cpumode selects. */
AUXFLOW_API struct auxflow_location auxflow_locate(const struct auxflow_context *context,
						   uint8_t cpumode, uint64_t address);
/* The same for a branch target, which may lie in another mode than its sample. */
AUXFLOW_API struct auxflow_location auxflow_locate_target(const struct auxflow_context *context,
							  uint8_t cpumode, uint64_t address);

#endif
