#include "symbols/lists.h"

#include "symbols/file.h"

#include <errno.h>
#include <stdlib.h>

static void stop_reading(struct list_file *list, int error)
{
	if (list->is_open)
		file_close(list->descriptor);
	list->is_open = false;
	list->error = list->text.failed ? ENOMEM : error;
}

static void read_more(struct list_file *list)
{
	struct auxflow_text *text = &list->text;
	int count = file_read_more(list->descriptor, text);
	const char *last =
		count > 0 ? memrchr(text->data + text->length - count, '\n', (size_t)count) : NULL;

	if (last)
		list->lines_end = (size_t)(last + 1 - text->data);
	else if (count == 0)
		list->lines_end = text->length;
	if (count <= 0)
		stop_reading(list, count ? errno : 0);
}

static bool is_utf16(const char *text)
{
	return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

bool list_open(struct list_file *list, const char *path)
{
	*list = (struct list_file){ 0 };
	list->descriptor = file_open_text(path, &list->text);
	list->is_open = list->descriptor >= 0;
	if (list->is_open)
		read_more(list);
	else
		stop_reading(list, errno);
	if (!list->error && is_utf16(list->text.data))
		stop_reading(list, EILSEQ);
	if (list->error)
		auxflow_text_free(&list->text);
	return !list->error;
}

void list_read_whole(struct list_file *list)
{
	while (list->is_open)
		read_more(list);
}

void list_close(struct list_file *list)
{
	stop_reading(list, 0);
	auxflow_text_free(&list->text);
}

char *list_next_line(struct list_file *list)
{
	while (list->next >= list->lines_end && list->is_open)
		read_more(list);
	if (list->next >= list->lines_end)
		return NULL;

	char *line = list->text.data + list->next;
	size_t length = strcspn(line, "\r\n");

	line[length] = '\0';
	list->next += length + 1;
	return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

/* Each hexadecimal digit's value plus 1. */
static const uint8_t digit_values[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

/*
 * Reads a hexadecimal number and the blank after it. Returns what follows, or NULL. strtoull()
 * would take longer than all the rest of reading kallsyms.
 */
static char *after_number(char *text, uint64_t *value)
{
	uint64_t number = 0;
	unsigned digit;

	if (!text || !digit_values[(uint8_t)*text])
		return NULL;
	if (text[0] == '0' && (text[1] | 0x20) == 'x' && digit_values[(uint8_t)text[2]])
		text += 2;
	for (; (digit = digit_values[(uint8_t)*text]); text++)
		number = number << 4 | (digit - 1);
	*value = number;
	return is_blank(*text) ? text + 1 : NULL;
}

/* "ffffffff81000000 T _text" */
static bool parse_kernel_symbol(char *line, struct list_entry *entry)
{
	char *type = after_number(line, &entry->address);

	if (!type || !type[0] || type[1] != ' ' || !type[2])
		return false;
	entry->type = type[0];
	entry->name = type + 2;
	for (char *end = strchr(entry->name, '\0'); end > entry->name && is_blank(end[-1]);)
		*--end = '\0';
	return true;
}

/* "kvm 1142784 1 kvm_intel, Live 0xffffffffc0a00000 (OE)" */
static bool parse_module(char *line, struct list_entry *entry)
{
	char *size = strchr(line, ' ');
	char *address = size ? strstr(size, " 0x") : NULL;

	if (!address || size == line)
		return false;
	entry->size = strtoull(size, NULL, 10);
	entry->address = strtoull(address, NULL, 16);
	entry->name = line;
	*size = '\0';
	return true;
}

/* "7f0000001000 40 name". perf passes over names of one or two bytes. */
static bool parse_jit_symbol(char *line, struct list_entry *entry)
{
	entry->name = after_number(after_number(line, &entry->address), &entry->size);
	return entry->name && strlen(entry->name) > 2;
}

static inline bool next_entry(struct list_file *list, struct list_entry *entry,
			      bool (*parse)(char *line, struct list_entry *entry))
{
	char *line;

	while ((line = list_next_line(list)))
		if (parse(line, entry))
			return true;
	return false;
}

bool list_next_kernel_symbol(struct list_file *list, struct list_entry *entry)
{
	return next_entry(list, entry, parse_kernel_symbol);
}

bool list_next_module(struct list_file *list, struct list_entry *entry)
{
	return next_entry(list, entry, parse_module);
}

bool list_next_jit_symbol(struct list_file *list, struct list_entry *entry)
{
	return next_entry(list, entry, parse_jit_symbol);
}
