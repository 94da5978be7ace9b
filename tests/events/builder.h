/* A recording of one thread, written packet by packet. */
#ifndef EVENTS_BUILDER_H
#define EVENTS_BUILDER_H

#include "recorder/datafile.h"
#include "recorder/tracer.h"
#include "support/support.h"

#define BUILDER_TID 42
#define BUILDER_ID 1

/* The thread's code. */
enum {
	CODE_START = 0x400000,	       /* 16 NOPs */
	CODE_LOOP = CODE_START + 16,   /* jnz CODE_START */
	CODE_PTWRITE = CODE_LOOP + 2,  /* ptwrite %eax */
	CODE_CLI = CODE_PTWRITE + 4,   /* cli */
	CODE_INDIRECT = CODE_CLI + 1,  /* jmp *%rax */
	CODE_CALL = CODE_INDIRECT + 2, /* call CODE_RETURN */
	CODE_SYSCALL = CODE_CALL + 5,  /* syscall */
	CODE_RETURN = CODE_SYSCALL + 2 /* ret */
};

struct builder {
	const char *folder;
	struct datafile file;
	struct tracer tracer;
	struct datafile_stamp stamp;
	struct perf_event_attr attr;
	uint64_t aux_offset;
};

/* Adds the traced event, whose config gets the bits of @config too. More events may follow. */
void builder_open(struct builder *builder, uint32_t pmu, uint64_t config);
/* Adds the thread's name and code. */
void builder_start_thread(struct builder *builder);
/* Adds AUXTRACE_INFO for Intel PT, and the thread. */
void builder_start_pt(struct builder *builder, const struct datafile_pt_info *info);
/* Moves the packets so far into an AUXTRACE record. */
void builder_cut(struct builder *builder, uint32_t queue);
/* Cuts if packets are left, writes perf.data and returns its folder. */
const char *builder_save(struct builder *builder, enum datafile_form form);

#define BUILDER_BYTES(builder, bytes) tracer_raw(&(builder)->tracer, bytes, sizeof(bytes) - 1)

/* Starts a PEBS block, and adds an 8-byte item to it. */
void builder_pebs_block(struct builder *builder, uint8_t type);
void builder_pebs_item(struct builder *builder, uint8_t number, uint64_t value);

#endif
