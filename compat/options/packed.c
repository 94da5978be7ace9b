#include "options/packed.h"

#include "options/lines.h"
#include <unistd.h>

#define AT(member) offsetof(struct auxflow_image_options, member)

/* A directory may come from anyone, so it gets no option that runs code or writes files. */
static const struct {
	const char *name;
	size_t offset;
} paths[] = {
	{ "--symfs", AT(symfs) },
	{ "--vmlinux", AT(vmlinux) },
	{ "--kallsyms", AT(kallsyms) },
	{ "--guestmount", AT(guest_mount) },
	{ "--guestvmlinux", AT(guest_vmlinux) },
	{ "--guestkallsyms", AT(guest_kallsyms) },
	{ "--guestmodules", AT(guest_modules) },
};

struct reader {
	const char *folder, *file;
	struct auxflow_arena *arena;
	struct auxflow_image_options images;
	const char **awaited; /* the option whose value is the next word */
};

static const char *path_in(const struct reader *reader, const char *name)
{
	size_t length = strlen(reader->folder), size = length + strlen(name) + 2;
	char *path = auxflow_arena_alloc(reader->arena, size);

	while (length && reader->folder[length - 1] == '/')
		length--;
	if (path && *name == '/')
		snprintf(path, size, "%s", name);
	else if (path)
		snprintf(path, size, "%.*s/%s", (int)length, reader->folder, name);
	return path;
}

static int take_value(struct reader *reader, const char *value, struct auxflow_error *error)
{
	if (!(*reader->awaited = path_in(reader, value)))
		return auxflow_out_of_memory(error);
	reader->awaited = NULL;
	return 0;
}

static int take_word(struct reader *reader, char *word, struct auxflow_error *error)
{
	if (reader->awaited)
		return take_value(reader, word, error);
	if (!strcmp(word, "--guest-code")) {
		reader->images.guest_code = true;
		return 0;
	}

	const char *name = strsep(&word, "=");

	for (size_t i = 0; i < AUXFLOW_COUNT(paths); i++) {
		if (strcmp(name, paths[i].name))
			continue;
		reader->awaited = (const char **)((char *)&reader->images + paths[i].offset);
		return word ? take_value(reader, word, error) : 0;
	}
	return auxflow_fail(error, "%s: it has '%s', but may hold only options that locate files",
			    reader->file, name);
}

static int take_line(void *reader, char *line, struct auxflow_error *error)
{
	for (char *word; (word = strsep(&line, " \t"));)
		if (*word && take_word(reader, word, error))
			return -1;
	return 0;
}

int packed_choose_input(struct common_options *options, const char *operand,
			struct auxflow_arena *arena, struct auxflow_error *error)
{
	struct reader reader = { .folder = operand, .arena = arena };
	const char *recording = path_in(&reader, "perf.data");

	if (!recording || !(reader.file = path_in(&reader, "args")))
		return auxflow_out_of_memory(error);
	options->input = *operand && !access(recording, F_OK) ? recording : operand;
	if (options->input == operand || access(reader.file, F_OK))
		return 0;
	if (lines_read(reader.file, take_line, &reader, error))
		return -1;
	if (reader.awaited)
		return auxflow_fail(error, "%s: its last option needs a value", reader.file);
	options->images = reader.images;
	return 0;
}
