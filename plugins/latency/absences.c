#include "absences.h"

static struct absence find_from(const struct keeper *keeper, const struct timed_call *call,
				size_t first)
{
	struct absence absence = { NULL, NULL };

	for (size_t i = first; i < keeper->switch_count && !absence.in; i++) {
		const struct kept_switch *change = &keeper->switches[i];

		if (!absence.out && change->time > call->end)
			break;
		if (change->thread == call->thread && change->out)
			absence.out = change;
		else if (change->thread == call->thread && absence.out)
			absence.in = change;
	}
	return absence;
}

struct absence absence_first(const struct keeper *keeper, const struct timed_call *call)
{
	size_t low = 0, high = keeper->switch_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (keeper->switches[middle].time < call->start)
			low = middle + 1;
		else
			high = middle;
	}
	return find_from(keeper, call, low);
}

struct absence absence_next(const struct keeper *keeper, const struct timed_call *call,
			    struct absence last)
{
	return find_from(keeper, call, (size_t)(last.in - keeper->switches) + 1);
}

/* A new thread takes its name only as it runs, so the switch that ends its turn is preferred. */
void absence_find_stand_in(struct absence absence, struct stand_in *longest)
{
	const struct kept_switch *last = absence.out;

	for (const struct kept_switch *next = last + 1; next <= absence.in; next++) {
		if (next != absence.in &&
		    (next->cpu != last->cpu || next->in_guest != last->in_guest))
			continue;
		if (!last->out && next->time > last->time + longest->time)
			*longest = (struct stand_in){ next->time - last->time,
						      next->tid == last->tid ? next : last };
		last = next;
	}
}
