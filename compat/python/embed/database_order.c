/*
 * Calls that are open at the end get their rows thread by thread, in the order of perf's own table
 * of threads. That order decides their ids.
 */
#include "database.h"

#include <private/machines.h>

#define GOLDEN_RATIO 11400714819323198485U
#define FIRST_BUCKET_BITS 2

struct entry {
	const struct auxflow_task *task;
	uint32_t shard;
	int64_t keys[2]; /* its place in the shard */
};

struct entries {
	struct entry *items;
	size_t count, capacity;
};

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int by_place(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->shard != b->shard)
		return compare(a->shard, b->shard);
	return a->keys[0] != b->keys[0] ? compare(a->keys[0], b->keys[0])
					: compare(a->keys[1], b->keys[1]);
}

/*
 * The shard is a hash table, and @entries are in the order in which they joined it. Each went to
 * the front of its bucket, and each doubling of the table reversed all buckets.
 */
static void place_in_buckets(struct entry *entries, size_t count)
{
	unsigned bits = FIRST_BUCKET_BITS;

	for (size_t i = 0; i < count; i++) {
		if ((i + 1) * 4 / 3 > (size_t)1 << bits) {
			bits++;
			for (size_t earlier = 0; earlier < i; earlier++)
				entries[earlier].keys[1] *= -1;
		}
		entries[i].keys[1] = -(int64_t)i - 1;
	}
	for (size_t i = 0; i < count; i++)
		entries[i].keys[0] =
			(int64_t)((uint64_t)entries[i].task->tid * GOLDEN_RATIO >> (64 - bits));
}

static void sort_as_perf(const struct dialect *dialect, struct entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct auxflow_task *task = entries[i].task;

		entries[i].shard = (uint32_t)task->tid % dialect->thread_shards;
		entries[i].keys[0] = dialect->hashed_threads ? (int64_t)task->thread : task->tid;
	}
	qsort(entries, count, sizeof(*entries), by_place);
	if (!dialect->hashed_threads)
		return;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && entries[end].shard == entries[first].shard)
			end++;
		place_in_buckets(entries + first, end - first);
	}
	qsort(entries, count, sizeof(*entries), by_place);
}

static void finish_machine(struct database *database, struct auxflow_machine *machine)
{
	struct entries entries = { 0 };
	const struct auxflow_task *task;

	for (size_t cursor = 0; (task = auxflow_machine_next_task(machine, &cursor));) {
		if (auxflow_grow(&entries.items, &entries.capacity, entries.count + 1,
				 sizeof(*entries.items))) {
			database_out_of_memory(database);
			break;
		}
		entries.items[entries.count++] = (struct entry){ .task = task };
	}
	if (entries.count)
		sort_as_perf(database->script->dialect, entries.items, entries.count);
	for (size_t i = 0; i < entries.count; i++) {
		struct db_thread *thread = database_known_thread(database, entries.items[i].task);

		if (thread)
			calls_abandon(database, thread);
	}
	free(entries.items);
}

/* The host comes first, then the guests by pid, and last the threads that are gone. */
int database_finish(struct database *database)
{
	struct auxflow_heap machines = { 0 };

	for (size_t i = 0; database->has_calls && i < database->machines.capacity; i++) {
		const struct db_machine *entry = database->machines.slots[i].value;

		if (entry &&
		    auxflow_heap_push(&machines, (uint32_t)auxflow_machine_pid(entry->machine) + 1,
				      entry->machine))
			database_out_of_memory(database);
	}
	while (machines.count)
		finish_machine(database, auxflow_heap_pop(&machines));
	free(machines.items);
	for (uint32_t queue = 0; queue < AUXFLOW_MAX_QUEUES; queue++)
		if (auxflow_table_get(&database->queues, queue))
			calls_trace_thread(database, queue, NULL);
	return database->failed ? -1 : 0;
}
