/*
 * Whose trace a queue holds at the moment, according to the sideband so far. All of this is for the
 * session's thread.
 */
#ifndef AUXTRACE_DECODE_OWNER_H
#define AUXTRACE_DECODE_OWNER_H

#include "auxtrace/decode/config.h"
#include "code/reader.h"

/* The machines as of some record. The merge has one set, and the sideband prefetch another. */
struct aux_sideband {
	struct auxflow_machines *machines;
	const struct aux_config *config;
	bool has_guest_sideband, guest_code;
	/* The processes seen to enter a guest. Only for those may the prefetch set up a machine. */
	struct auxflow_table *hypervisors;
	bool is_prefetch;
};

/* What a record says of a thread that takes over a CPU. */
struct cpu_switch {
	enum {
		SWITCH_NONE,
		SWITCH_ANNOUNCED, /* by the thread before, or by the only record that there will be
				   */
		SWITCH_CONFIRMED, /* by the thread itself, after it was announced */
		SWITCH_ITRACE_START
	} kind;
	int32_t cpu, pid, tid;
	uint64_t time;
};

struct aux_ids {
	int32_t pid, tid, machine_pid, vcpu;
};

struct aux_owner {
	struct aux_sideband *sideband;
	int32_t buffer_cpu, buffer_tid;
	int32_t cpu, pid, tid;
	const struct auxflow_task *task;
	/* The rest is used only with guest sideband. */
	struct aux_ids guest;	   /* as perf has them, which can be those of an earlier guest */
	bool guest_lacks_sideband; /* so does any guest of this thread */
	struct auxflow_machine *guest_machine;
	const struct auxflow_task *guest_task;
};

struct cpu_switch cpu_switch_of_record(const struct aux_config *config,
				       const struct auxflow_record *record);
struct cpu_switch cpu_switch_of_change(const struct aux_config *config,
				       const struct auxflow_switch *change);
int aux_sideband_switch(struct aux_sideband *sideband, const struct cpu_switch *next,
			struct auxflow_error *error);
int aux_sideband_switch_guest(struct aux_sideband *sideband, const struct auxflow_switch *change,
			      struct auxflow_error *error);

void aux_owner_init(struct aux_owner *owner, struct aux_sideband *sideband, int32_t cpu,
		    int32_t tid);
void aux_owner_refresh(struct aux_owner *owner);
/* An AUX-area sample without time names its thread itself. Returns -1 if out of memory. */
int aux_owner_assign(struct aux_owner *owner, int32_t pid, int32_t tid);

/* Returns NULL, and says why in *@why, if the owner has no space for code in @domain. */
const struct auxflow_space *aux_owner_space(struct aux_owner *owner, uint8_t domain,
					    enum code_error *why);
struct aux_ids aux_owner_ids(const struct aux_owner *owner, bool in_guest);

#endif
