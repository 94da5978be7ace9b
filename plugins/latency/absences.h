/* Finds, among the keeper's switches, when a call's thread was off the CPU and who ran instead. */
#ifndef LATENCY_ABSENCES_H
#define LATENCY_ABSENCES_H

#include "keeper.h"

/* There is none unless @in is set. */
struct absence {
	const struct kept_switch *out, *in;
};

/* The longest that one thread had the CPU meanwhile. */
struct stand_in {
	uint64_t time; /* 0 if none is known */
	const struct kept_switch *change;
};

/* These return the call's first absence, and the one that follows @last. */
struct absence absence_first(const struct keeper *keeper, const struct timed_call *call);
struct absence absence_next(const struct keeper *keeper, const struct timed_call *call,
			    struct absence last);

/* Replaces *@longest by a longer turn within @absence, if there is one. */
void absence_find_stand_in(struct absence absence, struct stand_in *longest);

#endif
