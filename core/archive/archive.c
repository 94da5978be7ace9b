#include "archive/archive.h"

#include <stdlib.h>

/* Seven bits to a byte, the lowest first. */
#define MORE 0x80
#define LONGEST_NUMBER 10

void archive_names_free(struct archive_names *names)
{
	auxflow_table_free(&names->strings, NULL);
	auxflow_table_free(&names->tasks, NULL);
	auxflow_arena_free(&names->arena);
}

bool auxflow_archive_is_reading(const struct auxflow_archive *archive)
{
	return archive->file->is_reading;
}

int auxflow_archive_check(const struct auxflow_archive *archive, struct auxflow_error *error)
{
	if (archive->file->failed && error)
		*error = archive->file->error;
	return archive->file->failed ? -1 : 0;
}

bool auxflow_archive_expect(struct auxflow_archive *archive, bool holds)
{
	if (!holds)
		archive_file_damaged(archive->file);
	return holds;
}

void *auxflow_archive_need(struct auxflow_archive *archive, void *memory)
{
	if (!memory)
		archive_file_fail(archive->file, "out of memory");
	return memory;
}

static void write_block(struct auxflow_archive *archive)
{
	if (archive->block.failed)
		auxflow_archive_need(archive, NULL);
	else if (archive->block.length)
		archive_file_write(archive->file, archive->stream, archive->block.data,
				   archive->block.length);
	archive->block.length = 0;
}

static bool has_more(struct auxflow_archive *archive)
{
	if (archive->position < archive->block.length)
		return !archive->file->failed;
	archive->position = 0;
	return archive_file_read(archive->file, archive->stream, &archive->next_block,
				 &archive->block);
}

void archive_drop(struct auxflow_archive *archive)
{
	auxflow_text_free(&archive->block);
}

void archive_end(struct auxflow_archive *archive)
{
	if (auxflow_archive_is_reading(archive))
		auxflow_archive_expect(archive, !has_more(archive));
	else
		write_block(archive);
	archive_drop(archive);
}

static void write_bytes(struct auxflow_archive *archive, const char *bytes, size_t size)
{
	for (size_t room; size >= (room = ARCHIVE_BLOCK_SIZE - archive->block.length);) {
		auxflow_text_append(&archive->block, bytes, room);
		write_block(archive);
		bytes += room;
		size -= room;
	}
	auxflow_text_append(&archive->block, bytes, size);
}

static void read_bytes(struct auxflow_archive *archive, char *bytes, size_t size)
{
	while (size && auxflow_archive_expect(archive, has_more(archive))) {
		size_t left = archive->block.length - archive->position;
		size_t count = size < left ? size : left;

		memcpy(bytes, archive->block.data + archive->position, count);
		archive->position += count;
		bytes += count;
		size -= count;
	}
	if (size)
		memset(bytes, 0, size);
}

void auxflow_archive_bytes(struct auxflow_archive *archive, void *bytes, size_t size)
{
	if (auxflow_archive_is_reading(archive))
		read_bytes(archive, bytes, size);
	else
		write_bytes(archive, bytes, size);
}

/* The sign goes in the lowest bit. */
static void write_number(struct auxflow_archive *archive, uint64_t number)
{
	uint64_t rest = number << 1 ^ -(number >> 63);
	char bytes[LONGEST_NUMBER];
	size_t size = 0;

	for (; rest >= MORE; rest >>= 7)
		bytes[size++] = (char)(rest | MORE);
	bytes[size++] = (char)rest;
	write_bytes(archive, bytes, size);
}

static uint64_t read_number(struct auxflow_archive *archive)
{
	uint64_t bits = 0;

	for (unsigned shift = 0; auxflow_archive_expect(archive, shift < 64 && has_more(archive));
	     shift += 7) {
		uint8_t byte = (uint8_t)archive->block.data[archive->position++];

		bits |= (uint64_t)(byte % MORE) << shift;
		if (byte < MORE)
			return bits >> 1 ^ -(bits & 1);
	}
	return 0;
}

uint64_t auxflow_archive_number(struct auxflow_archive *archive, uint64_t number)
{
	if (auxflow_archive_is_reading(archive))
		return read_number(archive);
	write_number(archive, number);
	return number;
}

size_t auxflow_archive_array(struct auxflow_archive *archive, void *items, size_t *capacity,
			     size_t count, size_t item_size)
{
	count = auxflow_archive_number(archive, count);
	if (!count || !auxflow_archive_is_reading(archive))
		return count;
	if (auxflow_grow(items, capacity, count, item_size)) {
		auxflow_archive_need(archive, NULL);
		return 0;
	}

	void *first;

	memcpy(&first, items, sizeof(first));
	memset(first, 0, count * item_size);
	return count;
}

void auxflow_archive_by_queue(struct auxflow_archive *archive, void *items, size_t item_size)
{
	uint64_t *numbers = items;
	size_t most = items ? AUXFLOW_MAX_QUEUES * item_size / sizeof(*numbers) : 0;
	size_t count = auxflow_archive_is_reading(archive) ? 0 : most;

	while (count && !numbers[count - 1])
		count--;
	AUXFLOW_ARCHIVE(archive, count);
	for (size_t i = 0; i < count && auxflow_archive_expect(archive, i < most); i++)
		AUXFLOW_ARCHIVE(archive, numbers[i]);
}

void auxflow_archive_table(struct auxflow_archive *archive, struct auxflow_table *table,
			   void (*entry)(void *argument, struct auxflow_archive *archive,
					 struct auxflow_table_slot *slot),
			   void *argument)
{
	uint64_t count = auxflow_archive_number(archive, table->count);

	for (size_t i = 0; !auxflow_archive_is_reading(archive) && i < table->capacity; i++) {
		struct auxflow_table_slot slot = table->slots[i];

		if (slot.value)
			entry(argument, archive, &slot);
	}
	for (; auxflow_archive_is_reading(archive) && count && !archive->file->failed; count--) {
		struct auxflow_table_slot slot = { 0 };

		entry(argument, archive, &slot);
		if (slot.value && auxflow_table_put(table, slot.key, slot.value))
			auxflow_archive_need(archive, NULL);
	}
}

static const char *intern(struct auxflow_archive *archive, const char *string)
{
	struct archive_names *names = archive->names;
	uint64_t key = auxflow_hash_bytes(0, string, strlen(string));
	char *known;

	for (; (known = auxflow_table_get(&names->strings, key)); key++)
		if (!strcmp(known, string))
			return known;
	known = auxflow_arena_string(&names->arena, string);
	return auxflow_archive_need(
		archive, known && !auxflow_table_put(&names->strings, key, known) ? known : NULL);
}

const char *auxflow_archive_string(struct auxflow_archive *archive, const char *string)
{
	size_t size = auxflow_archive_number(archive, string ? strlen(string) + 1 : 0);

	if (!size)
		return NULL;
	if (!auxflow_archive_is_reading(archive)) {
		write_bytes(archive, string, size - 1);
		return string;
	}

	char *copy = auxflow_archive_need(archive, calloc(1, size));

	if (!copy)
		return NULL;
	read_bytes(archive, copy, size - 1);
	string = intern(archive, copy);
	free(copy);
	return string;
}
