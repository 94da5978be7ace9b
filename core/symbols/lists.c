#include "symbols/lists.h"

#include "symbols/image.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static bool is_utf16(const char *text)
{
	return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

bool list_open(struct list_file *list, const char *path, struct auxflow_images *store)
{
	*list = (struct list_file){ 0 };
	errno = 0;

	bool is_read = file_read_text(path, &list->text);

	if (is_read && !is_utf16(list->text.data)) {
		list->rest = list->text.data;
		return true;
	}
	if (is_read)
		images_fail(store, "%s: it is in UTF-16; save it as UTF-8", path);
	else if (list->text.failed)
		store->out_of_memory = true;
	else if (errno == EFBIG)
		images_fail(store,
			    "%s: it is larger than the limit of %d GiB for a list of symbols or "
			    "modules; remove the lines that are not needed",
			    path, LONGEST_TEXT_FILE >> 30);
	list_close(list);
	return false;
}

void list_close(struct list_file *list)
{
	auxflow_text_free(&list->text);
	list->rest = NULL;
}

/* Reads a hexadecimal number and the blank after it. Returns what follows, or NULL. */
static char *after_number(char *text, uint64_t *value)
{
	char *end;

	if (!text || !isxdigit((unsigned char)*text))
		return NULL;
	*value = strtoull(text, &end, 16);
	return isblank((unsigned char)*end) ? end + 1 : NULL;
}

/* "ffffffff81000000 T _text" */
static bool parse_kernel_symbol(char *line, struct list_entry *entry)
{
	char *type = after_number(line, &entry->address);

	if (!type || !type[0] || type[1] != ' ' || !type[2])
		return false;
	entry->type = type[0];
	entry->name = type + 2;
	for (char *end = strchr(entry->name, '\0');
	     end > entry->name && isblank((unsigned char)end[-1]);)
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

static bool next_entry(struct list_file *list, struct list_entry *entry,
		       bool (*parse)(char *line, struct list_entry *entry))
{
	char *line;

	while ((line = file_next_line(&list->rest, list->text.data + list->text.length)))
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
