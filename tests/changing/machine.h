/* The simulated machine that the files behind changing.h share. */
#ifndef TESTS_CHANGING_MACHINE_H
#define TESTS_CHANGING_MACHINE_H

#include "changing/changing.h"
#include "recorder/datafile.h"
#include "recorder/must.h"
#include "recorder/tracer.h"
#include "scenario/code.h"

/*
 * All code is made of slots of one size, each of which ends in a branch or a no-op. So any mixture
 * of files and pokes can be run, whichever slot a branch leads to.
 */
enum {
	SLOT_SIZE = 16,
	SLOTS = 16, /* in a function */
	FUNCTION_SIZE = SLOTS * SLOT_SIZE,
	LIBRARIES = 3,
	TRAMPOLINES = 4,
	MOST_CALLS = 48,
};

enum slot_kind {
	SLOT_NOP,
	SLOT_CONDITIONAL,
	SLOT_JUMP,
	SLOT_CALL,
	SLOT_RETURN,
	SLOT_INDIRECT_JUMP,
	SLOT_INDIRECT_CALL,
	SLOT_SYSCALL,
	SLOT_IRET,
};

struct slot {
	enum slot_kind kind;
	int32_t displacement; /* from the slot's end */
};

/* An address space. Its places each hold one function, and maps begin and end between them. */
struct layout {
	uint64_t base;
	uint8_t **places;	   /* NULL where nothing is mapped */
	uint32_t program, library; /* their first places; in a kernel, vmlinux and the module */
	uint32_t changed;	   /* the place of the latest change, which is run often */
	int32_t pid;		   /* 0 in a kernel */
};

/* Some functions of a file, and the place of the first. */
struct file_map {
	const struct image *image;
	uint32_t place, first, count;
};

struct processor {
	struct tracer tracer;
	int32_t number, pid;
	uint64_t aux_offset;
	struct layout *process, *layout; /* the second is the one that @ip is in */
	uint64_t ip, user_ip;
	uint64_t returns[MOST_CALLS];
	unsigned depth, user_depth;
	unsigned untraced; /* slots since the last packet that says where the code went */
};

struct computer {
	struct changing_settings settings;
	const char *folder;
	uint64_t random, tsc, branches, next_change;
	struct datafile file;
	struct auxflow_arena arena;

	struct image **images;
	size_t image_count, image_capacity;
	struct image *program, *libraries[LIBRARIES], *namesakes[2];

	uint32_t place_count; /* in each layout */
	struct layout kernel, guest, *processes;
	struct processor *processors;
	int32_t last_pid;
	uint64_t last_ksymbol_tsc;

	struct {
		uint64_t address; /* 0 if there is none */
		uint8_t bytes[SLOT_SIZE];
	} undo[8];
	struct {
		int32_t pid; /* 0 if there is none */
		uint64_t base;
		struct file_map map;
	} late;
};

/* slots.c */
void slot_write(uint8_t *bytes, struct slot slot, uint64_t *random);
struct slot slot_read(const uint8_t *bytes);
/* Returns a new image with that many functions, which the computer owns. */
struct image *image_generate(struct computer *computer, const char *path, uint32_t functions,
			     bool in_kernel);
void image_save(const struct computer *computer, const struct image *image, const char *path);

/* processes.c. Records get the time of computer->tsc. */
struct datafile_stamp stamp_now(const struct computer *computer, int32_t pid, uint16_t misc);
void layout_place(struct layout *layout, struct file_map map);
void processes_start(struct computer *computer);
void process_change(struct computer *computer, struct layout *process, enum change change);

/* kernel.c */
void kernel_start(struct computer *computer);
void kernel_change(struct computer *computer, enum change change);

/* run.c */
/* Returns the slot at @address, or NULL if nothing is mapped there. */
uint8_t *layout_slot(const struct computer *computer, const struct layout *layout,
		     uint64_t address);
/* Runs one time slice on every CPU, and then makes the changes that are due. */
void run_round(struct computer *computer);

static inline uint64_t place_address(const struct layout *layout, uint32_t place)
{
	return layout->base + (uint64_t)place * FUNCTION_SIZE;
}

static inline struct file_map whole_file(const struct image *image, uint32_t place)
{
	return (struct file_map){ image, place, 0, image->function_count };
}

#endif
