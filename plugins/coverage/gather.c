#include "gather.h"

#include "merge.h"
#include <stdlib.h>

/* Units differ in size, so a worker that is done early takes another share. */
#define SHARES_PER_WORKER 8

static int choose_binary(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct gathering *gathering = argument;
	struct binary *binary = &gathering->binaries[index];

	if (units_count(&gathering->sources[worker], binary, error))
		return -1;
	binary->counted->is_chosen = binary->unit_count;
	return 0;
}

static int list_binaries(struct gathering *gathering, const struct auxflow_counts_totals *totals)
{
	size_t workers = auxflow_worker_count(gathering->session);

	gathering->binaries = calloc(totals->image_count + 1, sizeof(*gathering->binaries));
	gathering->sources = calloc(workers, sizeof(*gathering->sources));
	if (!gathering->binaries || !gathering->sources)
		return -1;
	while (gathering->worker_count < workers)
		gathering->sources[gathering->worker_count++].with_missing =
			gathering->with_missing;
	for (size_t i = 0; i < totals->image_count; i++) {
		struct auxflow_counted_image *image = &totals->images[i];

		if (!image->is_wanted)
			continue;
		if (!gathering->with_system && is_system_library(image->image))
			gathering->has_left_out_system = true;
		else
			gathering->binaries[gathering->binary_count++].counted = image;
	}
	return 0;
}

static int index_binary(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct gathering *gathering = argument;

	return binary_index(&gathering->binaries[index]) ? auxflow_out_of_memory(error) : 0;
}

static int list_shares(struct gathering *gathering)
{
	size_t most = gathering->worker_count > 1 ? gathering->worker_count * SHARES_PER_WORKER : 1;

	for (size_t i = 0; i < gathering->binary_count; i++) {
		const struct binary *binary = &gathering->binaries[i];
		size_t count = binary->unit_count < most ? binary->unit_count : most;

		if (auxflow_grow(&gathering->shares, &gathering->share_capacity,
				 gathering->share_count + count, sizeof(*gathering->shares)))
			return -1;
		for (size_t part = 0; part < count; part++)
			gathering->shares[gathering->share_count++] =
				(struct unit_share){ binary, part, count };
	}
	return 0;
}

static int read_share(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct gathering *gathering = argument;

	return units_add(&gathering->sources[worker], &gathering->shares[index], error);
}

static int by_path(const void *left, const void *right)
{
	return strcmp((*(struct source *const *)left)->path,
		      (*(struct source *const *)right)->path);
}

static int list_files(struct gathering *gathering)
{
	size_t count = 0;

	for (size_t i = 0; i < gathering->worker_count; i++)
		count += gathering->sources[i].count;

	struct source **parts = gathering->parts = calloc(count + 1, sizeof(void *));

	if (!parts || !(gathering->files = calloc(count + 1, sizeof(*gathering->files))))
		return -1;
	count = 0;
	for (size_t i = 0; i < gathering->worker_count; i++)
		for (size_t j = 0; j < gathering->sources[i].count; j++)
			parts[count++] = gathering->sources[i].items[j];
	qsort(parts, count, sizeof(void *), by_path);
	for (size_t i = 0; i < count; i++) {
		if (!i || by_path(&parts[i - 1], &parts[i]))
			gathering->files[gathering->file_count++].parts = &parts[i];
		gathering->files[gathering->file_count - 1].part_count++;
	}
	return 0;
}

static int finish_file(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct covered_file *file = &((struct gathering *)argument)->files[index];
	struct source *source = file->parts[0];

	for (size_t i = 1; i < file->part_count; i++)
		if (source_take(source, file->parts[i]))
			return auxflow_out_of_memory(error);
	if (merge_counts(source))
		return auxflow_out_of_memory(error);
	make_consistent(source, &file->left_out);
	lcov_write(&file->text, source, &file->scores);
	source_free_counts(source);
	return 0;
}

int gather_files(struct gathering *gathering, struct auxflow_counts *counts,
		 struct auxflow_error *error)
{
	struct auxflow_session *session = gathering->session;
	const struct auxflow_counts_totals *totals = auxflow_counts_finish(counts, error);

	if (!totals)
		return -1;
	if (list_binaries(gathering, totals))
		return auxflow_out_of_memory(error);
	if (auxflow_parallel_for(session, gathering->binary_count, choose_binary, gathering,
				 error) ||
	    auxflow_counts_read(counts, error) ||
	    auxflow_parallel_for(session, gathering->binary_count, index_binary, gathering, error))
		return -1;
	if (list_shares(gathering))
		return auxflow_out_of_memory(error);
	if (auxflow_parallel_for(session, gathering->share_count, read_share, gathering, error))
		return -1;
	if (list_files(gathering))
		return auxflow_out_of_memory(error);
	return auxflow_parallel_for(session, gathering->file_count, finish_file, gathering, error);
}

void gathering_free(struct gathering *gathering)
{
	for (size_t i = 0; i < gathering->file_count; i++)
		auxflow_text_free(&gathering->files[i].text);
	for (size_t i = 0; i < gathering->binary_count; i++)
		binary_free(&gathering->binaries[i]);
	for (size_t i = 0; i < gathering->worker_count; i++)
		sources_free(&gathering->sources[i]);
	free(gathering->files);
	free(gathering->binaries);
	free(gathering->shares);
	free(gathering->sources);
	free(gathering->parts);
}
