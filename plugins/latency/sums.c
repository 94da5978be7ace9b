#include "sums.h"

#include "summary.h"

#include <stdlib.h>

void sums_init(struct sums *sums)
{
	for (size_t i = 0; i < SUM_TABLES; i++)
		sums->tables[i] = (struct sum_table){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static struct sum *sum_of(struct sum_table *table, uint32_t function)
{
	if (function >= table->count && auxflow_grow(&table->by_function, &table->capacity,
						     (size_t)function + 1, sizeof(struct sum *)))
		return NULL;
	while (table->count <= function)
		table->by_function[table->count++] = NULL;
	if (!table->by_function[function])
		table->by_function[function] =
			auxflow_arena_alloc(&table->arena, sizeof(struct sum));
	return table->by_function[function];
}

static bool add_summary(struct sum_table *table, const struct summary_head *head)
{
	const struct summed_function *functions = summary_functions(head);
	const struct summed_bin *bins = summary_bins(head);

	for (const struct summed_function *more = functions; more < functions + head->functions;
	     more++) {
		struct sum *sum = sum_of(table, more->function);

		if (!sum)
			return false;
		sum->calls += more->calls;
		sum->total += more->total;
		sum->self += more->self;
	}
	for (const struct summed_bin *bin = bins; bin < bins + head->bins; bin++) {
		struct sum *sum = sum_of(table, bin->function);

		if (!sum || !histogram_add(&sum->durations, bin->least, bin->longest, bin->count,
					   &table->arena))
			return false;
	}
	return true;
}

bool sums_add(struct sums *sums, const void *base, const size_t *offsets, size_t count)
{
	struct sum_table *table = sums->tables, *last = table + SUM_TABLES - 1;
	bool added = true;

	while (table < last && pthread_mutex_trylock(&table->lock))
		table++;
	if (table == last)
		pthread_mutex_lock(&table->lock);
	for (size_t i = 0; added && i < count; i++)
		added = add_summary(table,
				    (const struct summary_head *)((const char *)base + offsets[i]));
	pthread_mutex_unlock(&table->lock);
	return added;
}

void sums_free(struct sums *sums)
{
	for (size_t i = 0; i < SUM_TABLES; i++) {
		free(sums->tables[i].by_function);
		auxflow_arena_free(&sums->tables[i].arena);
	}
}
