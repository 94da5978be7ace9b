/*
 * Counts of a session's trace errors, by cause, for a host that wants to explain them. They include
 * what the output leaves out: errors that --itrace did not ask for, and each later visit to a
 * missing file.
 *
 * The session owns the counts. Read them on its thread, or after its run has ended.
 */
#ifndef AUXFLOW_DAMAGE_H
#define AUXFLOW_DAMAGE_H

#include <auxflow/session.h>

enum auxflow_cause {
	/* These name an image. */
	AUXFLOW_CAUSE_NO_FILE,
	AUXFLOW_CAUSE_SHORT_FILE, /* it ends before the code */
	AUXFLOW_CAUSE_NOT_AN_INSTRUCTION,
	/* These do if the address is mapped. */
	AUXFLOW_CAUSE_MISMATCH,
	AUXFLOW_CAUSE_LOOP,
	/* These never do. */
	AUXFLOW_CAUSE_NO_MAP, /* has one entry for user addresses, and one for a kernel's */
	AUXFLOW_CAUSE_NO_THREAD,
	AUXFLOW_CAUSE_NO_GUEST,
	AUXFLOW_CAUSE_BAD_PACKET,
	AUXFLOW_CAUSE_OVERFLOW,
	AUXFLOW_CAUSE_LOST,
	AUXFLOW_CAUSE_BROKEN_PTWRITE,
	AUXFLOW_CAUSE_STORED, /* an AUXTRACE_ERROR record */
};

struct auxflow_error_count {
	enum auxflow_cause cause;
	struct auxflow_image *image; /* or NULL */
	uint64_t count;
	uint64_t skipped; /* bytes of trace that were passed over to find a place to go on from */
	uint64_t first_ip;
	uint64_t reserved[2];
};

/* Returns the counts in the order in which they arose, and NULL after the last. */
AUXFLOW_API const struct auxflow_error_count *
auxflow_session_error_count(struct auxflow_session *session, size_t index);

/* Returns the share of the trace's bytes that they skipped, or -1 if its size is not known. */
AUXFLOW_API double auxflow_session_skipped_share(struct auxflow_session *session);

#endif
