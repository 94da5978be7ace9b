/* The names of functions, and the labels that tell those of one name apart. */
#include "callstack/exact/threads.h"
#include "symbols/elf_file.h"
#include "symbols/image.h"

#include <auxflow/source.h>
#include <inttypes.h>
#include <private/image.h>
#include <stdlib.h>

/* More functions of one name in one image are instances of a template, and share their file. */
#define MOST_FILES 16

/* What the functions of one name may also share. */
enum grouping {
	BY_NAME,
	BY_SHORT_NAME, /* of their images, on one machine */
	BY_FULL_NAME,  /* likewise */
	BY_PATH,       /* on any machine */
	BY_IMAGE,
	GROUPINGS
};

/* Keeping these up to date lets a label cost the same however many functions have its name. */
struct group {
	uint32_t first, last, count;
	uint32_t first_other; /* the first on another machine for BY_NAME, or else in another image
			       */
};

/* A function that is being labelled. */
struct namesakes {
	struct functions *functions;
	struct function *own;
	uint32_t end; /* the functions from this one on do not count */
};

/* Returns something that may tell a function from its namesakes, or NULL. */
typedef const char *describer(struct functions *functions, struct function *function);

static const char *name_of(struct functions *functions, struct function *function)
{
	const struct symbol *symbol = (const struct symbol *)function->public.symbol;

	if (function->name)
		return function->name;

	char *rust = symbol->is_stub || symbol->table->demangling == DEMANGLE_NOTHING
			     ? NULL
			     : demangle_rust(symbol->stored_name);

	function->name = rust ? auxflow_arena_string(&functions->names, rust) : NULL;
	free(rust);
	if (!function->name)
		function->name =
			symbol->alias ? symbol->alias : auxflow_symbol_name(&symbol->range);
	return function->name;
}

const char *auxflow_calls_name(const struct auxflow_calls *calls, uint32_t function)
{
	struct functions *functions = (struct functions *)&calls->tracker.functions;

	return name_of(functions, &functions->items[function]);
}

static const char *short_name(const struct function *function)
{
	return function->public.image ? auxflow_image_short_name(function->public.image) : "";
}

static const char *full_name(const struct function *function)
{
	return function->public.image ? auxflow_image_name(function->public.image) : "";
}

static const char *source_path(struct functions *functions, struct function *function)
{
	struct auxflow_source_frames lines = auxflow_source_frames(function->map, function->start);

	return lines.count ? lines.frames[lines.count - 1].file : NULL;
}

/* The symbol table lists each object file's local symbols after the name of its source. */
static bool read_listed_sources(struct functions *functions, struct auxflow_image *image)
{
	const char *path = auxflow_image_files(image).symbol_path;
	Elf *elf = path ? elf_file_open(path, &image->store->out_of_memory) : NULL;
	struct elf_symbols symbols =
		elf ? elf_file_symbols(elf, elf_file_symtab(elf)) : (struct elf_symbols){ 0 };
	struct auxflow_table *sources = &functions->listed_sources;
	char *file = NULL;
	bool failed = auxflow_table_put(sources, (uintptr_t)image, image);

	for (size_t i = 0; i < symbols.count && !failed; i++) {
		GElf_Sym entry;
		const char *name = elf_symbols_get(&symbols, i, &entry);
		uint64_t key = auxflow_hash((uintptr_t)image, entry.st_value);

		if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
			failed = !(file = auxflow_arena_string(&functions->names, name));
		else if (file && entry.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC) &&
			 !auxflow_table_get(sources, key))
			failed = auxflow_table_put(sources, key, file);
	}
	elf_end(elf);
	return !failed;
}

/* An image's own address is the key that says that its symbol table has been read. */
static const char *listed_source(struct functions *functions, const struct function *function)
{
	struct auxflow_image *image = function->public.image;
	uint64_t address = auxflow_source_address(function->map, function->start);

	if (!auxflow_table_get(&functions->listed_sources, (uintptr_t)image) &&
	    !read_listed_sources(functions, image))
		image->store->out_of_memory = true;
	return auxflow_table_get(&functions->listed_sources,
				 auxflow_hash((uintptr_t)image, address));
}

static const char *source_file(struct functions *functions, struct function *function)
{
	const struct auxflow_symbol *symbol = function->public.symbol;

	if (function->file || !symbol)
		return function->file;

	const char *path = source_path(functions, function);

	if (!path && symbol->binding == STB_LOCAL)
		path = listed_source(functions, function);
	if (!path)
		path = auxflow_symbol_module(symbol);
	function->file = !path ? "" : strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	return function->file;
}

static int32_t machine_of(const struct function *function)
{
	return function->public.image ? auxflow_image_machine_pid(function->public.image)
				      : HOST_PID;
}

/* Two groups with one hash would only get longer labels than they need. */
static uint64_t group_key(const struct function *function, enum grouping by)
{
	uint64_t key = auxflow_hash(by, (uint64_t)function->first_namesake << 8);

	if (by == BY_NAME || by == BY_IMAGE)
		return auxflow_hash(key, by == BY_IMAGE ? (uintptr_t)function->public.image : 0);

	const char *name = by == BY_SHORT_NAME ? short_name(function) : full_name(function);

	if (by != BY_PATH)
		key = auxflow_hash(key, (uint32_t)machine_of(function));
	return auxflow_hash_bytes(key, name, strlen(name));
}

static bool differ(const struct function *a, const struct function *b, enum grouping by)
{
	return by == BY_NAME ? machine_of(a) != machine_of(b) : a->public.image != b->public.image;
}

static bool join_groups(struct functions *functions, uint32_t number)
{
	struct function *items = functions->items, *function = &items[number];
	uint32_t counts[GROUPINGS];

	for (enum grouping by = BY_NAME; by < GROUPINGS; by++) {
		struct group *group =
			auxflow_table_entry(&functions->groups, group_key(function, by),
					    &functions->names, sizeof(*group));

		if (!group)
			return false;
		if (!group->count)
			group->first = number;
		else if (by == BY_IMAGE)
			items[group->last].next_in_image = number;
		if (!group->first_other && differ(function, &items[group->first], by))
			group->first_other = number;
		group->last = number;
		counts[by] = ++group->count;
	}
	function->path_rank = 1 + counts[BY_PATH] - counts[BY_IMAGE];
	return true;
}

/* NULL if no other function has its name so far. */
static const struct group *group_of(const struct functions *functions,
				    const struct function *function, enum grouping by)
{
	return auxflow_table_get(&functions->groups, group_key(function, by));
}

/* Links the next function to the first one of its name. False if out of memory. */
static bool link_next(struct functions *functions)
{
	uint32_t number = functions->linked++;
	struct function *function = &functions->items[number];
	const char *name = name_of(functions, function);
	uint64_t key = auxflow_hash_bytes(0, name, strlen(name));
	uint32_t *first;

	while ((first = auxflow_table_entry(&functions->by_label, key++, &functions->names,
					    sizeof(*first))) &&
	       *first && strcmp(name_of(functions, &functions->items[*first]), name) != 0)
		;
	if (!first)
		return false;
	function->first_namesake = *first = *first ? *first : number;
	return *first == number ||
	       ((group_of(functions, function, BY_NAME) || join_groups(functions, *first)) &&
		join_groups(functions, number));
}

/* Whether a function that counts is in the same group, but differs from this one. */
static bool group_is_mixed(const struct namesakes *namesakes, enum grouping by)
{
	const struct group *group = group_of(namesakes->functions, namesakes->own, by);

	return group->first_other && group->first_other < namesakes->end;
}

/* Lists the namesakes in the function's own image, up to MOST_FILES, and returns their number. */
static size_t list_in_image(const struct namesakes *namesakes, struct function **others)
{
	struct function *items = namesakes->functions->items;
	uint32_t number = group_of(namesakes->functions, namesakes->own, BY_IMAGE)->first;
	size_t count = 0;

	for (; number && number < namesakes->end && count < MOST_FILES;
	     number = items[number].next_in_image)
		if (&items[number] != namesakes->own)
			others[count++] = &items[number];
	return count;
}

/* What @describe says of the function, if it says something else of each of the @others. */
static const char *distinction(const struct namesakes *namesakes, describer *describe,
			       struct function **others, size_t count)
{
	const char *own = describe(namesakes->functions, namesakes->own);

	if (!own || !*own)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		const char *other = describe(namesakes->functions, others[i]);

		if (other && !strcmp(own, other))
			return NULL;
	}
	return own;
}

/* Two images have one path if the file was replaced while the trace ran. */
static void add_image(struct auxflow_text *text, const struct namesakes *namesakes)
{
	const struct function *own = namesakes->own;

	if (*short_name(own) && !group_is_mixed(namesakes, BY_SHORT_NAME))
		auxflow_text_string(text, short_name(own));
	else if (*full_name(own) && !group_is_mixed(namesakes, BY_FULL_NAME))
		auxflow_text_string(text, full_name(own));
	else
		auxflow_text_printf(text, "%s #%" PRIu32, full_name(own), own->path_rank);
}

static void add_place(struct auxflow_text *text, const struct namesakes *namesakes)
{
	const struct function *own = namesakes->own;
	struct function *others[MOST_FILES];
	size_t count = list_in_image(namesakes, others);
	const char *file = NULL;

	if (!count)
		return;
	if (count < MOST_FILES && !(file = distinction(namesakes, source_file, others, count)))
		file = distinction(namesakes, source_path, others, count);
	if (file)
		auxflow_text_printf(text, ", %s", file);
	else
		auxflow_text_printf(text, ", %#" PRIx64,
				    own->public.in_kernel
					    ? auxflow_map_address(own->map, own->start)
					    : auxflow_source_address(own->map, own->start));
}

static const char *make_label(const struct namesakes *namesakes)
{
	struct auxflow_text text = { 0 };

	auxflow_text_printf(&text, "%s (", namesakes->own->name);
	add_image(&text, namesakes);
	if (machine_of(namesakes->own) != HOST_PID && group_is_mixed(namesakes, BY_NAME))
		auxflow_text_printf(&text, " in guest %d", machine_of(namesakes->own));
	add_place(&text, namesakes);
	auxflow_text_append(&text, ")", 2);

	const char *label =
		text.failed ? NULL : auxflow_arena_string(&namesakes->functions->names, text.data);

	auxflow_text_free(&text);
	return label;
}

const char *auxflow_calls_label(struct auxflow_calls *calls, uint32_t function)
{
	struct functions *functions = &calls->tracker.functions;
	struct function *own = &functions->items[function];
	uint32_t end = calls->finished ? (uint32_t)functions->count : function + 1;

	if (own->label)
		return own->label;
	while (functions->linked < end && !functions->labels_failed)
		functions->labels_failed = !link_next(functions);
	if (functions->labels_failed)
		return NULL;

	struct namesakes namesakes = { functions, own, end };
	bool is_shared = own->first_namesake != function ||
			 (calls->finished && group_of(functions, own, BY_NAME));

	own->label = own->map && is_shared ? make_label(&namesakes) : own->name;
	return own->label;
}
