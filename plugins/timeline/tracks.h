/* The tracks of a timeline, with what the take op remembers of each. They live until the end. */
#ifndef TIMELINE_TRACKS_H
#define TIMELINE_TRACKS_H

#include "events.h"

struct row {
	struct track track;
	struct row *next;		   /* in the order of their numbers */
	const char *comm;		   /* as it was last written */
	const struct auxflow_thread *live; /* a thread that has these ids now, or NULL */
	uint64_t first, latest;		   /* times in its calls, or 0 */

	/* Of a thread: since when it is on @cpu or, if that is NULL, off any; 0 if not known. */
	uint64_t since;
	uint64_t replaced; /* when another took over @cpu without a record of that; or 0 */
	struct row *cpu;
	bool is_running, was_preempted;

	/* Of a CPU. */
	struct row *running;
	uint64_t frequency;
	bool has_switched;
};

struct tracks {
	struct events events;
	struct auxflow_table by_id;
	struct row *first, *last;
};

/* A thread keeps its track through an exec. */
static inline struct track_id track_id_of(const struct auxflow_thread *thread)
{
	return (struct track_id){ TRACK_CALLS, thread->tid, thread->cpu, thread->machine_pid,
				  thread->in_guest };
}

static inline const char *row_comm(const struct row *thread)
{
	return thread->live ? thread->live->comm : thread->comm;
}

/* Returns NULL if there is none. */
struct row *tracks_find(const struct tracks *tracks, const struct track_id *id);

/* These make the track if it is new, and return NULL if out of memory. */
struct row *tracks_of_thread(struct tracks *tracks, const struct auxflow_thread *thread);
struct row *tracks_beside(struct tracks *tracks, struct row *thread, enum track_kind kind);
struct row *tracks_of_cpu(struct tracks *tracks, int32_t machine_pid, int32_t cpu,
			  enum track_kind kind);

/* Does nothing if the thread's tracks have this name already. */
void tracks_rename(struct tracks *tracks, struct row *thread, const char *comm);

void tracks_free(struct tracks *tracks);

#endif
