/*
 * Uses libipt's block decoder as a source of taken branches. The caller sets the address spaces
 * before it asks for each. The instruction decoder would not do: since libipt 2.2 it reads ahead,
 * and it does not go on after a read that was refused.
 */
#ifndef VERIFY_REFERENCE_H
#define VERIFY_REFERENCE_H

#include <auxflow/pt.h>
#include <intel-pt.h>

/* As in an edge, 0 stands for where tracing was off. */
struct finding {
	enum {
		SAW_BRANCH,
		SAW_OVERFLOW,
		SAW_END,
		SAW_ERROR, /* at @from */
	} kind;
	uint64_t from, to;
	bool is_direct; /* it needed no packet, so libipt takes it even where the trace has ended */
	bool is_conditional, ends_trace;
	enum pt_error_code code;
};

/* All zeroes is closed. */
struct reference {
	struct pt_block_decoder *decoder;
	uint8_t *trace;
	int status;
	struct last_branch {
		uint64_t ip, fall_through; /* the second only if it is conditional */
		bool waits;		   /* it is a branch, and its target is not known yet */
		bool is_conditional, is_direct;
	} last;
	struct finding held;
	bool is_holding;
	bool misreads_apx; /* as libipt does before 2.2 */
	bool met_apx;	   /* an instruction that it misreads, on the way to the last finding */

	/* Where code is read. The caller sets the first four before each call. */
	const struct auxflow_space *user, *kernel;
	uint64_t kernel_start;
	uint64_t call_as_jump; /* the address of a call that libipt must not push, or 0 */
	const struct auxflow_space *space; /* of @map */
	const struct auxflow_map *map;
	uint64_t last_read;
	bool only_peeks, lacks_file, read_apx;
};

/* Sets the clocks, and the workarounds for the errata of the processor that @cpuid names. */
void reference_configure(struct pt_config *config, const struct auxflow_pt_settings *settings,
			 const char *cpuid);

/* Takes over @trace. Returns 0, or -1 if out of memory. */
int reference_open(struct reference *reference, const struct pt_config *model, uint8_t *trace,
		   size_t size);
void reference_close(struct reference *reference);

/* Starts afresh at the PSB at @offset. A failure shows as the next finding. */
void reference_restart(struct reference *reference, uint64_t offset);
struct finding reference_next(struct reference *reference);

/* How far it has read, which is a little ahead of the flow, and the last PSB before that. */
uint64_t reference_offset(const struct reference *reference);
uint64_t reference_psb_offset(const struct reference *reference);

/* packets.c */

/* Both rewrite the trace in place. No packet outside a PSB+ moves. */
void mend_early_fups(uint8_t *trace, size_t size);
void hide_new_packets(uint8_t *trace, size_t size, bool has_event_trace);

#endif
