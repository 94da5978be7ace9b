/* Open addressing with linear probing. A null value marks a free slot. */
#include <auxflow/util.h>
#include <stdlib.h>

static size_t home_of(const struct auxflow_table *table, uint64_t key)
{
	return auxflow_hash(0, key) & (table->capacity - 1);
}

static struct auxflow_table_slot *probe(const struct auxflow_table *table, uint64_t key)
{
	size_t index = home_of(table, key);

	while (table->slots[index].value && table->slots[index].key != key)
		index = (index + 1) & (table->capacity - 1);
	return &table->slots[index];
}

static int enlarge(struct auxflow_table *table)
{
	struct auxflow_table larger = { .count = table->count };

	larger.capacity = table->capacity ? 2 * table->capacity : 16;
	larger.slots = auxflow_alloc_written(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -1;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].value)
			*probe(&larger, table->slots[i].key) = table->slots[i];
	free(table->slots);
	*table = larger;
	return 0;
}

void *auxflow_table_get(const struct auxflow_table *table, uint64_t key)
{
	return table->count ? probe(table, key)->value : NULL;
}

int auxflow_table_put(struct auxflow_table *table, uint64_t key, void *value)
{
	if (2 * table->count >= table->capacity && enlarge(table))
		return -1;

	struct auxflow_table_slot *slot = probe(table, key);

	table->count += !slot->value;
	*slot = (struct auxflow_table_slot){ key, value };
	return 0;
}

void *auxflow_table_entry(struct auxflow_table *table, uint64_t key, struct auxflow_arena *arena,
			  size_t size)
{
	void *value = auxflow_table_get(table, key);

	if (value)
		return value;
	value = auxflow_arena_alloc(arena, size);
	return value && !auxflow_table_put(table, key, value) ? value : NULL;
}

void *auxflow_table_remove(struct auxflow_table *table, uint64_t key)
{
	void *value = auxflow_table_get(table, key);

	if (!value)
		return NULL;

	size_t mask = table->capacity - 1;
	size_t hole = (size_t)(probe(table, key) - table->slots);

	/* Entries that were pushed past the hole move back, so that probing still finds them. */
	for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
		if (((i - home_of(table, table->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole].value = NULL;
	table->count--;
	return value;
}

void auxflow_table_free(struct auxflow_table *table, void (*free_value)(void *))
{
	for (size_t i = 0; free_value && i < table->capacity; i++)
		if (table->slots[i].value)
			free_value(table->slots[i].value);
	free(table->slots);
	*table = (struct auxflow_table){ 0 };
}

uint64_t auxflow_hash_bytes(uint64_t seed, const void *data, size_t size)
{
	const char *bytes = data;
	size_t done = 0;
	uint64_t word;

	for (; size - done >= sizeof(word); done += sizeof(word)) {
		memcpy(&word, bytes + done, sizeof(word));
		seed = auxflow_hash(seed, word);
	}
	if (done < size) {
		word = 0;
		for (size_t i = size; i > done; i--)
			word = word << 8 | (uint8_t)bytes[i - 1];
		seed = auxflow_hash(seed, word);
	}
	return auxflow_hash(seed, size);
}
