/* The parts of VM time correlation. */
#ifndef PT_VM_TIME_CORRELATE_H
#define PT_VM_TIME_CORRELATE_H

#include "pt/time/clock.h"

#include <auxflow/pt_correlate.h>
#include <auxflow/util.h>

/* One virtual CPU. */
struct vm_offset {
	uint64_t vmcs; /* the VMCS packet's payload; 0 stands for one that the trace did not name */
	uint64_t ticks; /* guest TSC minus host TSC; 0 if unknown */
	bool certain;
	bool reported_missing;
};

/* What all queues share. */
struct vm_offsets {
	struct auxflow_table by_vmcs;
	uint64_t fallback;		    /* the user's offset for any other VMCS, or 0 */
	bool met_host_time, met_guest_time; /* in TSC packets that were written in a guest */
	bool out_of_memory;
};

/* @arguments is the user's text, and may be NULL. */
int vm_offsets_parse(struct vm_offsets *offsets, const char *arguments,
		     struct auxflow_error *error);
/* NULL if @vmcs is 0 and there is no fallback, or if out of memory. */
struct vm_offset *vm_offsets_find(struct vm_offsets *offsets, uint64_t vmcs);

/* Which side of the hypervisor a packet was written on. */
enum vm_side {
	VM_EITHER,
	VM_HOST,
	VM_GUEST,
};

/* What the packets around a TSC packet say about it. */
struct vm_evidence {
	enum vm_side side;
	uint64_t vmcs;
	struct auxflow_pt_packet tma; /* of type BAD if there is none */
	struct pt_crystal crystal;    /* as it was before the PSB+, or the packet */
};

/* One queue's progress. It starts as zeroes, but for the first four members. */
struct vm_scan {
	struct vm_offsets *offsets;
	const struct pt_clock_config *config;
	FILE *report;
	bool dry_run;
	uint8_t errata;

	struct pt_clock clock;
	uint64_t buffer_end; /* the buffer's reference: all its host times are earlier */
	/* Of the TSC packets that were surely the host's. */
	uint64_t first_host_time, last_host_time;
	uint64_t vmcs;
	struct vm_evidence evidence;
	uint8_t item_size, block_type;
	bool synchronised, in_psb, tracing, in_guest, after_cyc;

	/* Since the last TSC packet: */
	bool clock_certain; /* it was surely put on the host's clock */
	bool unbroken;	    /* tracing has stayed on */
	bool no_gap;	    /* no trace has been lost */

	bool reported_range, reported_no_vmcs;
};

/* Forgets the time and the packets so far. @reference is that of the buffer that comes next. */
void vm_scan_restart(struct vm_scan *scan, uint64_t reference);
/* Follows the queue's next buffer. Unless it is a dry run, its bytes are changed. */
void vm_scan_buffer(struct vm_scan *scan, const struct auxflow_aux_data *data);

/* These return what the host's clock read when a TSC packet, or a PEBS record, held @tsc. */
uint64_t vm_host_tsc(struct vm_scan *scan, uint64_t tsc);
uint64_t vm_host_pebs_time(struct vm_scan *scan, uint64_t tsc);

/* Says, once for each queue, that a time cannot be right. */
void vm_check_time(struct vm_scan *scan, uint64_t time, bool went_back);

#endif
