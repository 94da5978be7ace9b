#include "auxtrace/next_change.h"

#include <stdlib.h>

/* Of switches that have been read ahead. The records beyond them count as changes. */
#define WINDOW 4096

/* The switches of one CPU are linked by their numbers, which count from 1. */
struct cpu_switches {
	uint64_t first, last;
};

struct next_change {
	struct auxflow_source *source; /* NULL once it has nothing more to say */
	const struct aux_config *config;
	uint64_t time;	 /* at which the last record that was read takes effect */
	bool is_blocked; /* that record may concern any CPU */
	uint64_t passed, count;
	struct {
		uint64_t time, next;
		int32_t cpu;
	} switches[WINDOW];
	struct cpu_switches cpus[AUXFLOW_MAX_CPUS];
};

struct next_change *next_change_create(struct auxflow_source *source,
				       const struct aux_config *config)
{
	struct next_change *ahead = source->reopen ? calloc(1, sizeof(*ahead)) : NULL;
	struct auxflow_error ignored;

	if (!ahead)
		return NULL;
	ahead->config = config;
	ahead->source = source->reopen(source, &ignored);
	return ahead;
}

void next_change_destroy(struct next_change *ahead)
{
	if (ahead && ahead->source)
		ahead->source->close(ahead->source);
	free(ahead);
}

static void add_switch(struct next_change *ahead, int32_t cpu)
{
	struct cpu_switches *list = &ahead->cpus[cpu];
	uint64_t number = ++ahead->count;

	ahead->switches[number % WINDOW].time = ahead->time;
	ahead->switches[number % WINDOW].cpu = cpu;
	ahead->switches[number % WINDOW].next = 0;
	*(list->first ? &ahead->switches[list->last % WINDOW].next : &list->first) = number;
	list->last = number;
}

static bool changes_nothing(const struct auxflow_record *record)
{
	return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_AUX ||
	       record->type == AUXFLOW_RECORD_AUXTRACE ||
	       record->type == AUXFLOW_RECORD_FINISHED_ROUND;
}

/* A record that is out of order takes effect just after the one before it. */
static void take_record(struct next_change *ahead, const struct auxflow_record *record)
{
	struct auxflow_switch change;
	bool is_switch = auxflow_record_is_switch(record, &change) && !change.in_guest;
	struct cpu_switch next = is_switch ? cpu_switch_of_change(ahead->config, &change)
					   : cpu_switch_of_record(ahead->config, record);

	if (record->type < AUXFLOW_RECORD_ATTR && !record->repeated)
		ahead->time =
			greater(ahead->time, aux_ticks_of(ahead->config, record->values.time));
	if (next.kind && next.cpu >= 0 && next.cpu < AUXFLOW_MAX_CPUS)
		add_switch(ahead, next.cpu);
	else
		ahead->is_blocked = next.kind || !(is_switch || changes_nothing(record));
}

static void forget_before(struct next_change *ahead, uint64_t now)
{
	while (ahead->passed < ahead->count &&
	       ahead->switches[(ahead->passed + 1) % WINDOW].time < now) {
		size_t slot = ++ahead->passed % WINDOW;

		ahead->cpus[ahead->switches[slot].cpu].first = ahead->switches[slot].next;
	}
}

static bool read_on(struct next_change *ahead, uint64_t now)
{
	struct auxflow_error ignored;
	struct auxflow_record record;

	if (!ahead->source || (ahead->is_blocked && ahead->time >= now) ||
	    ahead->count - ahead->passed == WINDOW)
		return false;
	ahead->is_blocked = false;
	if (ahead->source->next(ahead->source, &record, &ignored) <= 0) {
		ahead->source->close(ahead->source);
		ahead->source = NULL;
		return false;
	}
	take_record(ahead, &record);
	return true;
}

/* A thread whose process is not known can come to have maps through any record that names it. */
uint64_t next_change_of(struct next_change *ahead, const struct aux_owner *owner, uint64_t now)
{
	if (!owner->task || owner->task->pid == -1 || owner->buffer_cpu < 0 ||
	    owner->buffer_cpu >= AUXFLOW_MAX_CPUS)
		return now;

	const struct cpu_switches *list = &ahead->cpus[owner->buffer_cpu];

	do
		forget_before(ahead, now);
	while (!list->first && read_on(ahead, now));
	return greater(now, list->first ? ahead->switches[list->first % WINDOW].time : ahead->time);
}
