/*
 * The traced machines: threads, address spaces, images and symbols. Use it to name an address or to
 * read the code there.
 *
 * The session owns all of these. Its machines change as records pass, so the functions that take a
 * machine are for the session's thread. The tasks, spaces, maps, images, symbols and names that
 * they hand out never change, last as long as the session, and may be used on any thread.
 */
#ifndef AUXFLOW_MACHINE_H
#define AUXFLOW_MACHINE_H

#include <auxflow/record.h>

struct auxflow_images;	 /* files and their symbols, loaded on first use */
struct auxflow_image;	 /* one binary, kernel or module */
struct auxflow_space;	 /* a set of maps, as it was at one moment */
struct auxflow_machines; /* the host and its guests */
struct auxflow_machine;

/* Ways of other releases of perf. With none set, the behaviour is that of 6.12. */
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
	/* Source files are named as by binutils 2.40, faults included, and not as by LLVM. */
	AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES = 1 << 5,
	/* Instructions are decoded as they were before APX. */
	AUXFLOW_IMAGE_QUIRK_NO_APX = 1 << 6,
	/* An opcode that 64-bit mode forbids has no operands there, and 8F can be AMD's XOP prefix.
	 */
	AUXFLOW_IMAGE_QUIRK_STRICT_OPCODES = 1 << 7,
	/* Of two symbols at one address, a function is preferred to a label. */
	AUXFLOW_IMAGE_QUIRK_TYPED_ALIASES = 1 << 8,
	/* Rust names are demangled in both schemes. */
	AUXFLOW_IMAGE_QUIRK_ALL_RUST_NAMES = 1 << 9,
	/* A file that is only below the symfs gives its build id, if the recording has none. */
	AUXFLOW_IMAGE_QUIRK_SYMFS_BUILD_IDS = 1 << 10,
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
	/*
	 * Called by one thread at a time while a file for the image @name comes from debuginfod,
	 * and then with a null @name. Both counts of bytes are 0 until the total is known. It needs
	 * @size.
	 */
	void (*download_progress)(void *argument, const char *name, uint64_t done, uint64_t total);
	void *download_argument;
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

struct auxflow_build_id_text {
	char digits[2 * sizeof(struct auxflow_build_id)];
};

AUXFLOW_API struct auxflow_machine *auxflow_machines_host(struct auxflow_machines *machines);
/* Returns the guest with exactly this pid, or NULL. */
AUXFLOW_API struct auxflow_machine *auxflow_machines_find(struct auxflow_machines *machines,
							  int32_t pid);

/*
 * Completes @context, whose five ids are set, for a sample in @cpumode. Like perf, it creates the
 * thread if it is new. Returns 1, 0 if perf would drop the sample for want of a machine, or -1.
 */
AUXFLOW_API int auxflow_machines_context(struct auxflow_machines *machines, uint8_t cpumode,
					 struct auxflow_context *context,
					 struct auxflow_error *error);

/* Returns the lowest kernel address. */
AUXFLOW_API uint64_t auxflow_machine_kernel_start(struct auxflow_machine *machine);

/* Returns NULL if there is no such thread. */
AUXFLOW_API const struct auxflow_task *auxflow_machine_find_task(struct auxflow_machine *machine,
								 int32_t tid);

/* The id is never zero. Spaces with one id hold the same code and names at the same addresses. */
AUXFLOW_API uint64_t auxflow_space_id(const struct auxflow_space *space);
AUXFLOW_API const struct auxflow_map *auxflow_space_find(const struct auxflow_space *space,
							 uint64_t address);
/*
 * Copies up to @size bytes of code at @address in @map, as patched in @space. Like perf it reads on
 * past the end of the map while the file has bytes. Returns their number or an auxflow_read_result.
 */
AUXFLOW_API int auxflow_space_read(const struct auxflow_space *space, const struct auxflow_map *map,
				   uint64_t address, void *buffer, int size);

/* Returns the number by which perf knows @address within the map's image. */
AUXFLOW_API uint64_t auxflow_map_offset(const struct auxflow_map *map, uint64_t address);

/* These return the name in the recording, in short (as "libc.so.6") and in full. */
AUXFLOW_API const char *auxflow_image_short_name(struct auxflow_image *image);
AUXFLOW_API const char *auxflow_image_name(struct auxflow_image *image);
AUXFLOW_API bool auxflow_image_is_64_bit(struct auxflow_image *image);
/* Says whether it is a kernel, a module, or code that a kernel generated. */
AUXFLOW_API bool auxflow_image_is_kernel(struct auxflow_image *image);

/* Returns the build id in the recording, or else the one that loading the symbols found. */
AUXFLOW_API struct auxflow_build_id auxflow_image_build_id(struct auxflow_image *image);
AUXFLOW_API struct auxflow_build_id_text auxflow_build_id_text(const struct auxflow_build_id *id);

/* Returns NULL if no symbol covers @offset, which is from auxflow_map_offset(). */
AUXFLOW_API const struct auxflow_symbol *auxflow_image_symbol_at(struct auxflow_image *image,
								 uint64_t offset);

/* The name is demangled on first use. */
AUXFLOW_API const char *auxflow_symbol_name(const struct auxflow_symbol *symbol);

/* Finds @address in the space that @cpumode selects. */
AUXFLOW_API struct auxflow_location auxflow_locate(const struct auxflow_context *context,
						   uint8_t cpumode, uint64_t address);
/* Does the same for a branch target, which may lie in another mode than its sample. */
AUXFLOW_API struct auxflow_location auxflow_locate_target(const struct auxflow_context *context,
							  uint8_t cpumode, uint64_t address);

#endif
