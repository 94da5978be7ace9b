/* The releases of perf whose output can be reproduced, and all that differs between them. */
#ifndef OPTIONS_DIALECT_H
#define OPTIONS_DIALECT_H

#include <auxflow/base.h>

/* Add a field for each difference, named for the behaviour and not for the release. */
struct dialect {
	const char *name;
	uint32_t image_quirks; /* AUXFLOW_IMAGE_QUIRK_* */

	/* Samples in perf script. */
	int id_width; /* of the pid and tid columns */
	const char *missing_itrace_letters;
	const char *missing_fields;    /* as for -F */
	uint32_t source_line_failures; /* more in a row, and an image gets no srcline; 0 for any */
	bool forgets_itrace_period;    /* a later --itrace without i brings back the default one */
	bool frames_as_offsets;	   /* a user address in a call chain is printed as a file offset */
	bool branch_speculation;   /* a branch stack entry ends with how it was speculated */
	bool spaced_branch_images; /* in a branch stack, a space comes before "(image)" */
	bool jump_source_lines;	   /* brstackinsn gives a jump's srcline */
	bool walks_past_conditionals; /* brstackinsn's last block ends only at other branches */
	bool one_memory_level;	      /* data_src prefers the level's number to its bits */
	bool user_interrupt_events;   /* Event Trace's UINTR and UIRET have names */

	/* What Python scripts are given. */
	bool script_sample_ids;		/* a sample has id, stream_id and ins_lat */
	bool script_empty_registers;	/* it has iregs and uregs even if it has no registers */
	uint32_t script_register_room;	/* bytes for each of them, */
	uint32_t script_register_spare; /* and so many more */
	uint32_t attribute_size;
	uint32_t thread_shards; /* of perf's table of threads, whose order shows in an export */
	bool hashed_threads;	/* a shard is a hash table, and not sorted by tid */

	/* Records, headers and dumps. */
	bool explains_attributes;  /* --header names an event's type and config */
	bool bpf_features;	   /* --header and -D describe BPF programs, as with libbpf */
	bool retire_latency;	   /* -D reads the third part of a weight */
	bool filtered_losses;	   /* -D marks samples that a BPF filter dropped */
	bool unknown_memory_level; /* an absent data source has a level number, "not available" */
};

/*
 * With a null @name: the one that AUXFLOW_DIALECT names, or else the newest. Returns NULL if
 * unknown.
 */
const struct dialect *dialect_find(const char *name, struct auxflow_error *error);

#endif
