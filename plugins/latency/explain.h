/* --explain: chooses slow and typical calls of a function, and says what sets them apart. */
#ifndef LATENCY_EXPLAIN_H
#define LATENCY_EXPLAIN_H

#include "causes.h"
#include "measure.h"

#define FEWEST_TO_COMPARE 5

enum verdict {
	VERDICT_EXPLAINED,
	VERDICT_NO_CAUSE,
	VERDICT_TOO_FEW_CALLS,
	VERDICT_NO_CLOCK,
	VERDICT_COARSE_CLOCK,
	VERDICT_NOT_KEPT, /* the steps of the slow calls or of the typical ones are not there */
};

struct explanation {
	struct auxflow_session *session;
	struct keeper keeper;
	struct auxflow_calls *calls; /* for the followers */
	struct profile profile;
	bool traces_kernel;

	enum verdict verdict;
	const char *label; /* of the function */
	const struct function_times *record;
	size_t slow_count, typical_count;     /* that were compared */
	double slow, typical;		      /* their mean durations */
	size_t left_out[STEPS_SCATTERED + 1]; /* slow calls, by the reason */
	struct causes causes;		      /* largest first */
};

struct report;

/* From the create op. Returns NULL on failure. */
struct explanation *explanation_create(struct auxflow_setup *setup, bool inlines,
				       struct auxflow_error *error);
void explanation_destroy(struct explanation *explanation);

/* Explains the function of @report that has the slowest call. */
int explain(struct explanation *explanation, struct measure *measure, const struct report *report,
	    struct auxflow_error *error);

#endif
