/* The fields that -F chooses, which perf keeps apart for each type of event. */
#ifndef COMPAT_SCRIPT_FIELDS_H
#define COMPAT_SCRIPT_FIELDS_H

#include <auxflow/record.h>

struct dialect;

enum field {
	FIELD_COMM,
	FIELD_TID,
	FIELD_PID,
	FIELD_TIME,
	FIELD_CPU,
	FIELD_EVENT,
	FIELD_TRACE,
	FIELD_IP,
	FIELD_SYM,
	FIELD_DSO,
	FIELD_DSOFF,
	FIELD_ADDR,
	FIELD_SYMOFF,
	FIELD_SRCLINE,
	FIELD_PERIOD,
	FIELD_IREGS,
	FIELD_UREGS,
	FIELD_BRSTACK,
	FIELD_BRSTACKSYM,
	FIELD_DATA_SRC,
	FIELD_WEIGHT,
	FIELD_BPF_OUTPUT,
	FIELD_CALLINDENT,
	FIELD_INSN,
	FIELD_DISASM,
	FIELD_INSNLEN,
	FIELD_BRSTACKINSN,
	FIELD_BRSTACKOFF,
	FIELD_SYNTH,
	FIELD_PHYS_ADDR,
	FIELD_METRIC,
	FIELD_MISC,
	FIELD_SRCCODE,
	FIELD_IPC,
	FIELD_TOD,
	FIELD_DATA_PAGE_SIZE,
	FIELD_CODE_PAGE_SIZE,
	FIELD_INS_LAT,
	FIELD_BRSTACKINSNLEN,
	FIELD_MACHINE_PID,
	FIELD_VCPU,
	FIELD_CGROUP,
	FIELD_RETIRE_LAT,
	FIELD_BRSTACKDISASM,
	FIELD_BRCNTR,
	FIELD_FLAGS, /* on or off for all types at once */
	FIELD_COUNT,
};

/* A set of fields is a uint64_t with these bits. */
#define FIELD(name) (UINT64_C(1) << FIELD_##name)

#define BRANCH_CODE_FIELDS (FIELD(BRSTACKINSN) | FIELD(BRSTACKINSNLEN) | FIELD(BRSTACKDISASM))

/* A bit of branch_sample_type that older kernel headers lack. */
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)

/* The kernel's own types come first. */
enum {
	EVENT_TYPE_SYNTH = PERF_TYPE_BREAKPOINT + 1,
	EVENT_TYPE_OTHER,
	EVENT_TYPE_COUNT,
};

struct type_fields {
	uint64_t shown;
	/* @shown, as it was when an event of the type was last checked. It governs the ip's part.
	 */
	uint64_t with_ip;
	uint64_t asked, declined; /* by name, for all types */
	bool changed;		  /* by any -F */
	bool emptied;		  /* by "-F type:" */
};

struct fields {
	struct type_fields types[EVENT_TYPE_COUNT];
	uint64_t named; /* anywhere on the command line */
	bool flags;
};

void fields_init(struct fields *fields);

/* The apply() of -F. */
int fields_apply(void *target, const char *value, bool negated, struct auxflow_error *error);

/* Refuses the fields that the dialect does not have. */
int fields_finish(struct fields *fields, const struct dialect *dialect,
		  struct auxflow_error *error);

/* All that any type shows. */
uint64_t fields_anywhere(const struct fields *fields);

const char *field_name(enum field field);
unsigned event_type(const struct auxflow_event *event);
const char *event_type_name(unsigned type);

/*
 * Both drop the default fields that the events cannot fill, and refuse those that were asked for.
 * The first is for the @count events of a file's header, the second for one that comes later.
 * @callchains is whether call chains are printed.
 */
int fields_check_header(struct fields *fields, const struct auxflow_source *source, size_t count,
			bool callchains, struct auxflow_error *error);
int fields_check_new_event(struct fields *fields, const struct auxflow_source *source, size_t index,
			   bool callchains, struct auxflow_error *error);

#endif
