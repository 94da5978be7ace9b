/* Whose trace a queue holds at the moment, according to the sideband so far. */
#ifndef AUXTRACE_OWNER_H
#define AUXTRACE_OWNER_H

#include "auxtrace/step_buffer.h"
#include "code/reader.h"

#include <auxflow/pt.h>

/* The machines, and what is known of their guests. The merge has one, and the scout another. */
struct aux_sideband {
	struct auxflow_machines *machines;
	const struct auxflow_pt_settings *settings;
	bool has_guest_sideband, guest_code;
	/* Processes seen to enter a guest. Only for those may a scout set up a machine. */
	struct auxflow_table *hypervisors;
	bool is_prefetch;
	struct auxflow_session *session;
};

/* A record's word that a thread takes over a CPU. */
struct cpu_switch {
	enum {
		SWITCH_NONE,
		SWITCH_ANNOUNCED,
		SWITCH_CONFIRMED,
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
	struct auxflow_table *missing; /* how often each image without a file has been reported */
	int32_t buffer_cpu, buffer_tid;
	int32_t cpu, pid, tid;
	const struct auxflow_task *task;
	/* With guest sideband. */
	struct aux_ids guest;	   /* as perf has them, which can be those of an earlier guest */
	bool guest_lacks_sideband; /* any guest of this thread has no sideband */
	struct auxflow_machine *guest_machine;
	const struct auxflow_task *guest_task;
	uint64_t losses_counted_to; /* an offset in the stream */
};

struct cpu_switch cpu_switch_of_record(const struct aux_sideband *sideband,
				       const struct auxflow_record *record);
struct cpu_switch cpu_switch_of_change(const struct aux_sideband *sideband,
				       const struct auxflow_switch *change);
int aux_sideband_switch(struct aux_sideband *sideband, const struct cpu_switch *next,
			struct auxflow_error *error);
int aux_sideband_switch_guest(struct aux_sideband *sideband, const struct auxflow_switch *change,
			      struct auxflow_error *error);

void aux_owner_init(struct aux_owner *owner, struct aux_sideband *sideband,
		    struct auxflow_table *missing, int32_t cpu, int32_t tid);
void aux_owner_refresh(struct aux_owner *owner);
/* For an AUX-area sample without time, which names its thread itself. -1 if out of memory. */
int aux_owner_assign(struct aux_owner *owner, int32_t pid, int32_t tid);

const struct auxflow_space *aux_owner_space(struct aux_owner *owner, uint8_t domain,
					    enum code_error *lack);
struct aux_ids aux_owner_ids(const struct aux_owner *owner, bool in_guest);

/* A file that cannot be opened is reported twice, and then passed over in silence. */
bool pt_missing_is_silent(const struct auxflow_table *missing, const struct auxflow_image *image);
int pt_missing_report(struct auxflow_table *missing, const struct auxflow_image *image);

#endif
