/* Generated x86 code: real bytes for the decoder, and beside them a meaning for the simulator. */
#ifndef TESTS_SCENARIO_CODE_H
#define TESTS_SCENARIO_CODE_H

#include "scenario.h"
#include <auxflow/util.h>
#include <stdio.h>

#define PAGE 0x1000
#define KERNEL_LINK_ADDRESS UINT64_C(0xffffffff81000000)

enum op_kind {
	OP_PLAIN,
	OP_SLOW,	  /* takes long enough for the trace's clock to notice */
	OP_BRANCH,	  /* taken @argument times in 256 */
	OP_BRANCH_UNLESS, /* @argument is a condition */
	OP_JUMP,
	OP_JUMP_INDIRECT,
	OP_CALL,
	OP_CALL_INDIRECT, /* @argument is a pool */
	OP_RETURN,
	OP_SYSCALL, /* @argument is the service */
	OP_SYSRET,
	OP_IRET,
	OP_SET_IFLAG,
	OP_VMENTER,
	OP_MWAIT,
	OP_XBEGIN,
	OP_XEND,
	OP_XABORT,
	OP_PTWRITE,	     /* @argument is the payload's size */
	OP_EMULATED_PTWRITE, /* the jump that starts an emulated PTWRITE */
	OP_HOOK,	     /* a plain instruction, at which the kernel does what @argument says */
	OP_PATCHED,	     /* a no-op, a jump or a call, as text pokes have left it */
};

enum condition {
	IF_RESCHEDULE,
	IF_MAY_FORK,
	IF_CHILD,
	IF_NEXT_BIT_CLEAR,
	IF_STAYING_IN_GUEST,
	IF_TEXT_STABLE,
	IF_SWITCHING,
};

enum pool {
	POOL_OWN,     /* function number @target, or now and then one just before it */
	POOL_LIBRARY, /* libc, or in the kernel the module */
	POOL_PLUGIN,  /* the library that something is wrong with */
	POOL_SERVICE,
};

enum hook {
	HOOK_PICK,
	HOOK_EARLY_OUT,
	HOOK_EXACT_OUT,
	HOOK_SWITCH_MEMORY,
	HOOK_SWITCH_STACK,
	HOOK_LATE_OUT,
	HOOK_SWITCH_IN,
	HOOK_SLEEP,
	HOOK_FORK,
	HOOK_EXEC,
	HOOK_EXIT,
	HOOK_LOAD_VMCS,
	HOOK_SAMPLE,
};

/* The places in a kernel that the simulator enters. The services come first. */
enum entry {
	SERVICE_READ,
	SERVICE_SLEEP,
	SERVICE_FORK,
	SERVICE_EXEC,
	SERVICE_EXIT,
	SERVICE_RUN_GUEST,
	ENTRY_SYSCALL,
	ENTRY_INT80,
	ENTRY_TIMER,
	ENTRY_PAGE_FAULT,
	ENTRY_NMI,
	ENTRY_NEW_TASK,
	ENTRY_VMEXIT,
	ENTRY_JUMP_LABEL,
	ENTRY_CALL_SITE,
	ENTRY_GUEST_CODE, /* in a hypervisor: what its guest runs */
	ENTRY_MAIN,	  /* a program's start, or a kernel's idle loop */
	ENTRY_COUNT,
};

/* One instruction. */
struct op {
	uint32_t offset;
	uint32_t target; /* an index into the ops */
	uint8_t length, kind, argument;
};

struct function {
	char name[40];
	uint32_t first_op, offset, size;
	bool local;
};

/* What a program's main loop does besides computing. */
enum role {
	ROLE_WORKER,
	ROLE_SHELL, /* forks, and the child runs the tool */
	ROLE_TOOL,  /* soon exits */
	ROLE_HYPERVISOR,
};

struct image {
	char path[80];
	uint8_t build_id[20];
	int32_t machine_pid; /* of the guest that has this file; 0 for the host */
	bool is_32_bit, has_plugin, is_plugin;
	uint64_t link_address; /* of the text; one page for position-independent code */
	uint64_t traits;
	uint64_t random;
	struct auxflow_text text;
	struct op *ops;
	struct function *functions;
	size_t op_count, op_capacity, function_count, function_capacity;
	uint32_t leaf_count;   /* the first functions call nothing */
	uint32_t worker_count; /* and these are the ones that were drawn at random */
	uint32_t entries[ENTRY_COUNT];
};

static inline uint64_t draw(uint64_t *state)
{
	return auxflow_hash(0x5eed, ++*state);
}

static inline uint32_t draw_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((draw(state) >> 32) * limit >> 32);
}

static inline bool one_in(uint64_t *state, uint32_t count)
{
	return !draw_below(state, count);
}

/* assemble.c. Each returns the index of the op that it added. */
#define EMIT(image, kind, argument, bytes) emit(image, kind, argument, bytes, sizeof(bytes) - 1)
uint32_t emit(struct image *image, enum op_kind kind, int argument, const char *bytes, size_t size);
uint32_t emit_plain(struct image *image, unsigned int most);
uint32_t emit_call(struct image *image, uint32_t target);
uint32_t emit_jump(struct image *image, uint32_t target);
uint32_t emit_branch(struct image *image, enum op_kind kind, int argument);
uint32_t emit_call_indirect(struct image *image, enum pool pool);
uint32_t emit_return(struct image *image);
uint32_t begin_function(struct image *image, const char *format, ...) AUXFLOW_PRINTF(2, 3);

/* Points a relative branch at an op, or at the next one to be added. */
void aim(struct image *image, uint32_t branch, uint32_t target);
void land(struct image *image, uint32_t branch);

struct image *image_create(const char *path, uint64_t traits, uint64_t seed);
void image_free(struct image *image);

/* functions.c */
void generate_functions(struct image *image, const char *prefix, uint32_t count, bool has_library);
uint32_t any_function(struct image *image);
void generate_main(struct image *image, enum role role);

/* kernel.c */
void generate_kernel(struct image *image, uint32_t functions);

/* files.c. Folders that a path lacks are made. */
void make_parents(const char *path);
FILE *create_file(const char *path);
void close_file(FILE *file);

/* elf.c */
struct mapping {
	struct image *image;
	uint64_t address; /* of the text */
};

void write_elf(const struct image *image, const char *path);
void write_kcore(const struct mapping *mappings, size_t count, const char *path);

static inline uint64_t mapped_size(const struct image *image)
{
	return (image->text.length + PAGE - 1) / PAGE * PAGE;
}

static inline bool is_kernel(const struct image *image)
{
	return image->link_address == KERNEL_LINK_ADDRESS;
}

static inline bool is_module(const struct image *image)
{
	return strstr(image->path, ".ko");
}

#endif
