#include "tracks.h"

/* Returns the track, or else NULL and the free key for it. */
static struct row *search(const struct tracks *tracks, const struct track_id *id, uint64_t *key)
{
	struct row *row;

	*key = auxflow_hash_bytes(0, id, sizeof(*id));
	while ((row = auxflow_table_get(&tracks->by_id, *key)) &&
	       memcmp(&row->track.id, id, sizeof(*id)))
		++*key;
	return row;
}

struct row *tracks_find(const struct tracks *tracks, const struct track_id *id)
{
	uint64_t key;

	return search(tracks, id, &key);
}

static void announce(struct tracks *tracks, struct row *row, const char *comm)
{
	row->comm = comm;
	events_add(&tracks->events,
		   (struct event){ .kind = EVENT_TRACK, .track = &row->track, .text = comm });
}

static struct row *find_or_add(struct tracks *tracks, struct track track, const char *comm)
{
	uint64_t key;
	struct row *row = search(tracks, &track.id, &key);

	if (row)
		return row;
	row = auxflow_table_entry(&tracks->by_id, key, &tracks->events.listing.arena, sizeof(*row));
	if (!row)
		return NULL;
	row->track = track;
	row->track.number = (uint32_t)tracks->by_id.count;
	*(tracks->last ? &tracks->last->next : &tracks->first) = row;
	tracks->last = row;
	tracks->events.format->prepare(&row->track);
	announce(tracks, row, comm);
	return row;
}

struct row *tracks_of_thread(struct tracks *tracks, const struct auxflow_thread *thread)
{
	return find_or_add(tracks, (struct track){ .id = track_id_of(thread), .pid = thread->pid },
			   thread->comm);
}

struct row *tracks_beside(struct tracks *tracks, struct row *thread, enum track_kind kind)
{
	struct track track = { thread->track.id, thread->track.pid, .thread = &thread->track };

	track.id.kind = kind;
	return find_or_add(tracks, track, thread->comm);
}

struct row *tracks_of_cpu(struct tracks *tracks, int32_t machine_pid, int32_t cpu,
			  enum track_kind kind)
{
	struct track_id id = { kind, INT32_MIN, cpu, machine_pid, machine_pid != 0 };

	return find_or_add(tracks, (struct track){ .id = id, .pid = -1 }, "");
}

void tracks_rename(struct tracks *tracks, struct row *thread, const char *comm)
{
	static const enum track_kind kinds[] = { TRACK_CALLS, TRACK_OFF_CPU, TRACK_FREQUENCY };
	struct track_id id = thread->track.id;

	if (!strcmp(thread->comm, comm))
		return;
	for (size_t i = 0; i < AUXFLOW_COUNT(kinds); i++) {
		id.kind = kinds[i];

		struct row *row = tracks_find(tracks, &id);

		if (row)
			announce(tracks, row, comm);
	}
}

void tracks_free(struct tracks *tracks)
{
	listing_free(&tracks->events.listing);
	auxflow_table_free(&tracks->by_id, NULL);
}
