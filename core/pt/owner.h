/* Whose trace a queue holds at the moment, according to the sideband so far. */
#ifndef PT_OWNER_H
#define PT_OWNER_H

#include "pt/code.h"
#include "pt/tape.h"

#include <auxflow/pt.h>

/* The machines, and what is known of their guests. The merge has one, and the scout another. */
struct pt_world {
	struct auxflow_machines *machines;
	const struct auxflow_pt_settings *settings;
	bool has_guest_sideband, guest_code;
	/* Processes seen to enter a guest. Only for those may a scout set up a machine. */
	struct auxflow_table *hypervisors;
	bool scouting;
	struct auxflow_session *session;
};

/* A record's word that a thread takes over a CPU. */
struct pt_handover {
	enum {
		PT_NO_HANDOVER,
		PT_ANNOUNCED,
		PT_CONFIRMED,
		PT_STARTED
	} kind;
	int32_t cpu, pid, tid;
	uint64_t time;
};

struct pt_ids {
	int32_t pid, tid, machine_pid, vcpu;
};

struct pt_owner {
	struct pt_world *world;
	struct auxflow_table *missing; /* how often each image without a file has been reported */
	int32_t buffer_cpu, buffer_tid;
	int32_t cpu, pid, tid;
	const struct auxflow_task *task;
	/* With guest sideband. */
	struct pt_ids guest; /* as perf has them, which can be those of an earlier guest */
	bool guest_is_bare;  /* any guest of this thread has no sideband */
	struct auxflow_machine *guest_machine;
	const struct auxflow_task *guest_task;
	uint64_t losses_counted_to; /* an offset in the stream */
};

struct pt_handover pt_handover_of_record(const struct pt_world *world,
					 const struct auxflow_record *record);
struct pt_handover pt_handover_of_switch(const struct pt_world *world,
					 const struct auxflow_switch *change);
int pt_world_hand_over(struct pt_world *world, const struct pt_handover *handover,
		       struct auxflow_error *error);
int pt_world_switch_guest(struct pt_world *world, const struct auxflow_switch *change,
			  struct auxflow_error *error);

void pt_owner_init(struct pt_owner *owner, struct pt_world *world, struct auxflow_table *missing,
		   int32_t cpu, int32_t tid);
void pt_owner_refresh(struct pt_owner *owner);
/* For an AUX-area sample without time, which names its thread itself. -1 if out of memory. */
int pt_owner_assign(struct pt_owner *owner, int32_t pid, int32_t tid);

const struct auxflow_space *pt_owner_space(struct pt_owner *owner, uint8_t domain,
					   enum pt_code_trouble *trouble);
struct pt_ids pt_owner_ids(const struct pt_owner *owner, bool in_guest);

/* A file that cannot be opened is reported twice, and then passed over in silence. */
bool pt_missing_is_silent(const struct auxflow_table *missing, const struct auxflow_image *image);
int pt_missing_report(struct auxflow_table *missing, const struct auxflow_image *image);

#endif
