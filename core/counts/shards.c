/* The counts in shards. A checkpoint holds each queue's position, and a part the workers' sums. */
#include "counts/workers.h"

#include <auxflow/shards.h>

static void checkpoint(void *self, struct auxflow_archive *archive)
{
	auxflow_archive_by_queue(archive, ((struct auxflow_counts *)self)->positions,
				 sizeof(struct position));
}

static void begin_part(void *self, struct auxflow_archive *part)
{
	((struct auxflow_counts *)self)->is_before_shard = false;
}

/* Its map is found again by an address that lies in it. */
static void archive_sum(struct auxflow_archive *part, struct sum *sum)
{
	struct sum_key *key = &sum->key;
	struct code_place *place = &sum->place;

	AUXFLOW_ARCHIVE(part, key->end);
	AUXFLOW_ARCHIVE(part, key->to);
	AUXFLOW_ARCHIVE(part, key->start);
	AUXFLOW_ARCHIVE(part, key->flags);
	AUXFLOW_ARCHIVE(part, key->length);
	AUXFLOW_ARCHIVE(part, sum->count);
	AUXFLOW_ARCHIVE(part, sum->cycles);
	AUXFLOW_ARCHIVE(part, sum->time);
	key->to_image = auxflow_archive_image(part, key->to_image);
	place->space = auxflow_archive_space(part, place->space);

	uint64_t bias = auxflow_archive_number(part, place->map ? load_bias_of(place->map) : 0);

	if (!place->map && place->space)
		place->map =
			auxflow_space_find(place->space, (key->end ? key->end : key->to) + bias);
	auxflow_archive_expect(part, place->map);
}

/* What a counter has besides its sums. */
static void archive_totals(struct auxflow_archive *part, struct auxflow_cost *cost, uint64_t *time)
{
	AUXFLOW_ARCHIVE(part, cost->instructions);
	AUXFLOW_ARCHIVE(part, cost->cycles);
	AUXFLOW_ARCHIVE(part, cost->time);
	AUXFLOW_ARCHIVE(part, *time);
}

static void write_sums(struct auxflow_archive *part, struct counter *counter)
{
	counter_drain(counter);
	archive_totals(part, &counter->sums.cost, &counter->traced_time);
	for (struct page_sums *page = counter->sums.pages; page; page = page->next)
		for (struct sum *sum = page->first; sum; sum = sum->next) {
			auxflow_archive_number(part, true);
			archive_sum(part, sum);
		}
	auxflow_archive_number(part, false);
}

static void end_part(void *self, struct auxflow_archive *part, bool is_last)
{
	const struct auxflow_counts *counts = self;

	auxflow_archive_number(part, counts->worker_count);
	for (size_t i = 0; i < counts->worker_count; i++)
		write_sums(part, &counts->workers[i]->counter);
}

static void add_sums(struct auxflow_archive *part, struct counter *counter)
{
	struct auxflow_cost cost = { 0 };
	uint64_t time = 0;

	archive_totals(part, &cost, &time);
	cost_add(&counter->sums.cost, &cost);
	counter->traced_time += time;
	while (auxflow_archive_number(part, 0)) {
		struct sum stored = { 0 }, *sum;

		archive_sum(part, &stored);
		if (auxflow_archive_check(part, NULL) ||
		    !(sum = auxflow_archive_need(
			      part, sums_entry(&counter->sums, &stored.key, &stored.place))))
			return;
		sum->count += stored.count;
		sum->cycles += stored.cycles;
		sum->time += stored.time;
	}
}

static bool add_part(void *self, struct auxflow_archive *part)
{
	const struct auxflow_counts *counts = self;

	for (uint64_t left = auxflow_archive_number(part, 0);
	     left && !auxflow_archive_check(part, NULL); left--)
		add_sums(part, &counts->in_order->counter);
	return false;
}

int auxflow_counts_join_shards(struct auxflow_counts *counts, struct auxflow_error *error)
{
	const struct auxflow_shard_ops ops = { sizeof(ops), counts,   checkpoint,
					       begin_part,  end_part, add_part };

	counts->is_before_shard = !auxflow_is_writing_report(counts->session);
	return auxflow_shards_join(counts->session, &ops, error);
}
