/* A recording of one thread, written packet by packet. */
#ifndef EVENTS_RIG_H
#define EVENTS_RIG_H

#include "recorder/datafile.h"
#include "recorder/tracer.h"
#include "support/support.h"

#define RIG_TID 42
#define RIG_ID 1

/* The thread's code. */
enum {
	RIG_START = 0x400000,	     /* 16 NOPs */
	RIG_LOOP = RIG_START + 16,   /* jnz RIG_START */
	RIG_PTWRITE = RIG_LOOP + 2,  /* ptwrite %eax */
	RIG_CLI = RIG_PTWRITE + 4,   /* cli */
	RIG_INDIRECT = RIG_CLI + 1,  /* jmp *%rax */
	RIG_CALL = RIG_INDIRECT + 2, /* call RIG_RETURN */
	RIG_SYSCALL = RIG_CALL + 5,  /* syscall */
	RIG_RETURN = RIG_SYSCALL + 2 /* ret */
};

struct rig {
	const char *folder;
	struct datafile file;
	struct tracer tracer;
	struct datafile_stamp stamp;
	struct perf_event_attr attr;
	uint64_t aux_offset;
};

/* Adds the traced event, whose config gets the bits of @config too. More events may follow. */
void rig_open(struct rig *rig, uint32_t pmu, uint64_t config);
/* Adds the thread's name and code. */
void rig_start_thread(struct rig *rig);
/* Adds AUXTRACE_INFO for Intel PT, and the thread. */
void rig_start_pt(struct rig *rig, const struct datafile_pt_info *info);
/* Moves the packets so far into an AUXTRACE record. */
void rig_cut(struct rig *rig, uint32_t queue);
/* Cuts if packets are left, writes perf.data and returns its folder. */
const char *rig_save(struct rig *rig, enum datafile_form form);

#define RIG_BYTES(rig, bytes) tracer_raw(&(rig)->tracer, bytes, sizeof(bytes) - 1)

/* Starts a PEBS block, and adds an 8-byte item to it. */
void rig_pebs_block(struct rig *rig, uint8_t type);
void rig_pebs_item(struct rig *rig, uint8_t number, uint64_t value);

#endif
