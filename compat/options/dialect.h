/* The releases of perf whose output can be reproduced, and all that differs between them. */
#ifndef OPTIONS_DIALECT_H
#define OPTIONS_DIALECT_H

#include "options/real_perf.h"

/* Add a field for each difference, named for the behaviour and not for the release. */
struct dialect {
	const char *name;
	struct perf_release nearest_from; /* the first release whose text is most like this one's */
	uint32_t image_quirks;		  /* AUXFLOW_IMAGE_QUIRK_* */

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
	bool literal_event_names; /* H and G stand for exclusions, and not for what is unusual */
	bool prefixed_flags;	  /* "tr strt" and "tr end" are always followed by the kind */
	bool untaken_branches;	  /* a branch stack entry can say that it was not taken */
	uint32_t undecoded_bytes; /* that insn shows where there is no instruction */
	bool lbr_chains_from_ip;  /* their user frames start there, and not at the last target */
	bool inlined_frames;	  /* call chains have them, unless --no-inline is given */
	bool libdw_lines;	  /* see auxflow_source_stated_line() */
	uint32_t first_libdw_address; /* libdw is taken to have no lines below this one */
	bool asks_addr2line;	      /* for those lower addresses, which otherwise have none */

	/* What Python scripts are given. */
	bool script_sample_ids;		/* a sample has id, stream_id and ins_lat */
	bool script_empty_registers;	/* it has iregs and uregs even if it has no registers */
	bool script_map_offsets;	/* it has map_pgoff and addr_map_pgoff */
	bool script_checks_guests;	/* a stored error that names no guest gets zeroes */
	uint32_t script_register_room;	/* bytes for each of them, */
	uint32_t script_register_spare; /* and so many more */
	uint32_t attribute_size;
	uint32_t thread_shards; /* of perf's table of threads, whose order shows in an export */
	bool hashed_threads;	/* a shard is a hash table, and not sorted by tid */

	/* Records, headers and dumps. */
	bool explains_attributes;  /* --header names an event's type and config */
	bool retire_latency;	   /* -D reads the third part of a weight */
	bool filtered_losses;	   /* -D marks samples that a BPF filter dropped */
	bool unknown_memory_level; /* an absent data source has a level number, "not available" */
	bool names_fixed_types;	   /* --header prefers PERF_TYPE_SOFTWARE to the PMU's name */
	bool newer_attributes;	   /* it has the bits for deferred call chains and AUX pauses */
	bool notes_empty_bpf;	   /* it says so if there are no BPF programs or types */
	uint32_t feature_count;	   /* the number of the first header feature that is unknown */
	bool dumps_header_records; /* -D prints what a pipe's ATTR and FEATURE records hold */
	bool names_chain_markers;  /* -D names the PERF_CONTEXT_* words of a call chain */
	bool marks_collisions;	   /* an AUX record has the letter C */
	bool packed_read_values;   /* -D knows that a READ record leaves out absent values */
	const char *multiplier;	   /* how -D spells that word; scripts match the misspelling */
};

/* The one for a program that does not stand in for perf, and for a machine without perf. */
const struct dialect *dialect_default(void);

/*
 * @name is a release, or "installed" for the one nearest to the real perf. If it is NULL, then
 * AUXFLOW_DIALECT or the program's own name decides. Returns NULL if unknown.
 */
const struct dialect *dialect_find(const char *name, struct auxflow_error *error);

#endif
