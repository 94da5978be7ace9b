#include "callstack/exact/paths/forests.h"

#include "callstack/exact/paths/partial.h"

#include <stdlib.h>

void forests_init(struct forests *forests, bool has_counts)
{
	pthread_mutex_init(&forests->lock, NULL);
	forests->has_counts = has_counts;
}

void forests_free(struct forests *forests)
{
	for (struct forest *forest; (forest = forests->first);) {
		forests->first = forest->next;
		tree_free(&forest->tree);
		auxflow_table_free(&forest->roots, NULL);
		free(forest);
	}
	pthread_mutex_destroy(&forests->lock);
}

/* One that has replayed a later batch may have merged a root that this one adds to. */
static struct forest *find_free(const struct forests *forests, uint64_t batch)
{
	struct forest *found = NULL;

	for (struct forest *forest = forests->first; forest; forest = forest->next)
		if (!forest->is_taken && forest->batch < batch &&
		    (!found || pthread_equal(forest->user, pthread_self())))
			found = forest;
	return found;
}

struct forest *forests_take(struct forests *forests, const struct log_header *header)
{
	pthread_mutex_lock(&forests->lock);

	struct forest *forest = find_free(forests, header->batch);

	if (!forest && (forest = calloc(1, sizeof(*forest)))) {
		forest->tree.has_counts = forests->has_counts;
		forest->heard = header->before;
		forest->next = forests->first;
		forests->first = forest;
		forests->count++;
	}
	if (forest) {
		forest->is_taken = true;
		forest->batch = header->batch;
		forest->user = pthread_self();
	}
	pthread_mutex_unlock(&forests->lock);
	return forest && forest_hear(forest, header->before) ? forest : NULL;
}

void forests_return(struct forests *forests, struct forest *forest, const struct log_header *header)
{
	forest->heard = header->after;
	pthread_mutex_lock(&forests->lock);
	forest->is_taken = false;
	pthread_mutex_unlock(&forests->lock);
}

uint32_t forest_root(const struct forest *forest, uint64_t id)
{
	return (uint32_t)(uintptr_t)auxflow_table_get(&forest->roots, id);
}

static bool seek(struct forest *forest, const struct entry *entry)
{
	const uint32_t *names = (const void *)(entry + 1);
	uint32_t node = forest_root(forest, entry->value);

	if (!node &&
	    (!(node = tree_add_root(&forest->tree)) ||
	     /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table only keeps the number. */
	     auxflow_table_put(&forest->roots, entry->value, (void *)(uintptr_t)node)))
		return false;
	forest->path[0] = node;
	for (uint32_t i = 0; node && i < entry->depth; i++)
		node = forest->path[i + 1] = tree_child(&forest->tree, node, names[i]);
	return node;
}

static bool merge(struct forest *forest, const struct entry *entry)
{
	uint32_t root = (uint32_t)(uintptr_t)auxflow_table_remove(&forest->roots, entry->value);

	return !root || (seek(forest, entry + 1) &&
			 tree_merge(&forest->tree, forest->path[entry->depth], root));
}

static bool replay_rare(struct forest *forest, const struct entry *entry)
{
	if (entry->kind == ENTRY_SEEK)
		return seek(forest, entry);
	if (entry->kind == ENTRY_MERGE)
		return merge(forest, entry);
	return partial_add((const void *)(entry + 1), &forest->tree, forest->path[entry->depth],
			   forest->numbers);
}

static bool replay(struct forest *forest, const void *entries, size_t size)
{
	struct tree *tree = &forest->tree;

	for (size_t at = 0; at < size; at += sizeof(struct entry)) {
		const struct entry *entry = (const void *)((const char *)entries + at);
		uint32_t *node = &forest->path[entry->depth];

		if (entry->kind == ENTRY_WEIGH) {
			tree->nodes[*node].weight += entry->value;
		} else if (entry->kind == ENTRY_ENTER) {
			if (!(*node = tree_child(tree, node[-1], entry->number)))
				return false;
		} else if (entry->kind == ENTRY_COUNT) {
			path_counts_add(
				&tree->counts[*node],
				&(struct auxflow_path_counts){ entry->number, entry->value, 0 });
		} else if (entry->kind == ENTRY_CYCLES) {
			tree->counts[*node].cycles += entry->value;
		} else {
			if (!replay_rare(forest, entry))
				return false;
			at += entry->number;
		}
	}
	return true;
}

bool forest_replay(struct forest *forest, const struct auxflow_text *log)
{
	return replay(forest, log->data + sizeof(struct log_header),
		      log->length - sizeof(struct log_header));
}

bool forest_hear(struct forest *forest, const struct news *latest)
{
	while (forest->heard != latest) {
		forest->heard = forest->heard->next;
		if (!replay(forest, forest->heard->entries, forest->heard->size))
			return false;
	}
	return true;
}
