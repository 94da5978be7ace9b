/* The names of functions, and the labels that tell those of one name apart. */
#include "callstack/exact/threads.h"
#include "symbols/elf_file.h"
#include "symbols/image.h"
#include "symbols/table/demangle.h"

#include <auxflow/source.h>
#include <inttypes.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>

/* More functions of one name in one image are instances of a template, and share their file. */
#define MOST_FILES 16

/* What the functions of one name may also share. */
enum grouping {
	BY_NAME,
	BY_SHORT_NAME, /* of their images, on one machine */
	BY_FULL_NAME,  /* likewise */
	BY_IMAGE,
	GROUPINGS
};

/* Keeping these up to date lets a label cost the same however many functions have its name. */
struct group {
	uint32_t first, last;
	bool is_mixed; /* some are on another machine for BY_NAME, or else in another image */
};

/* A function that is being labelled. */
struct namesakes {
	struct functions *functions;
	struct function *own;
};

/* Returns something that may tell a function from its namesakes, or NULL. */
typedef const char *describer(struct functions *functions, struct function *function);

/* Returns a name to be freed, or NULL if the symbol's own will do. */
static char *better_name(const struct function *function)
{
	const struct symbol *symbol = (const struct symbol *)function->public.symbol;
	const char *stored = symbol ? symbol->stored_name : function->linked_name;
	enum demangling style =
		symbol ? symbol->table->demangling : image_demangling(function->public.image);

	if ((symbol && symbol->is_stub) || style == DEMANGLE_NOTHING)
		return NULL;

	char *rust = demangle_rust(stored);

	return rust || symbol ? rust : demangle_symbol(stored, style);
}

static const char *name_of(struct functions *functions, struct function *function)
{
	const struct symbol *symbol = (const struct symbol *)function->public.symbol;
	const char *name = function->name, *none = NULL;

	if (name)
		return name;

	char *better = better_name(function);

	if (better) {
		pthread_mutex_lock(&functions->lock);
		name = auxflow_arena_string(&functions->arena, better);
		pthread_mutex_unlock(&functions->lock);
		free(better);
	}
	if (!name && !symbol)
		name = function->linked_name;
	else if (!name)
		name = symbol->alias ? symbol->alias : auxflow_symbol_name(&symbol->range);
	atomic_compare_exchange_strong(&function->name, &none, name);
	return function->name;
}

const char *auxflow_calls_name(const struct auxflow_calls *calls, uint32_t function)
{
	return name_of(calls->tracker.functions, functions_get(calls->tracker.functions, function));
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
	if (function->public.is_inlined)
		return function->public.file;

	struct auxflow_source_frames lines =
		auxflow_source_frames(function->public.map, function->public.offset);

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
			failed = !(file = auxflow_arena_string(&functions->labels, name));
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
	uint64_t address = auxflow_source_address(function->public.map, function->public.offset);

	if (!auxflow_table_get(&functions->listed_sources, (uintptr_t)image) &&
	    !read_listed_sources(functions, image))
		image->store->out_of_memory = true;
	return auxflow_table_get(&functions->listed_sources,
				 auxflow_hash((uintptr_t)image, address));
}

static const char *source_file(struct functions *functions, struct function *function)
{
	const struct auxflow_symbol *symbol = function->public.symbol;

	if (function->file || (!symbol && !function->public.is_inlined))
		return function->file;

	const char *path = source_path(functions, function);

	if (!path && symbol && symbol->binding == STB_LOCAL)
		path = listed_source(functions, function);
	if (!path && symbol)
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

	return auxflow_hash_bytes(auxflow_hash(key, (uint32_t)machine_of(function)), name,
				  strlen(name));
}

static bool differ(const struct function *a, const struct function *b, enum grouping by)
{
	return by == BY_NAME ? machine_of(a) != machine_of(b) : a->public.image != b->public.image;
}

static bool join_groups(struct functions *functions, uint32_t number)
{
	struct function *function = functions_get(functions, number);

	for (enum grouping by = BY_NAME; by < GROUPINGS; by++) {
		struct group *group =
			auxflow_table_entry(&functions->groups, group_key(function, by),
					    &functions->labels, sizeof(*group));

		if (!group)
			return false;
		if (!group->first)
			group->first = number;
		else if (by == BY_IMAGE)
			functions_get(functions, group->last)->next_in_image = number;
		group->is_mixed |= differ(function, functions_get(functions, group->first), by);
		group->last = number;
	}
	return true;
}

/* NULL if no other function has its name so far. */
static const struct group *group_of(const struct functions *functions,
				    const struct function *function, enum grouping by)
{
	return auxflow_table_get(&functions->groups, group_key(function, by));
}

/* Reports mark inlined functions, so only another such one needs telling apart. */
static bool is_namesake(struct functions *functions, struct function *a, struct function *b)
{
	return a->public.is_inlined == b->public.is_inlined &&
	       !strcmp(name_of(functions, a), name_of(functions, b));
}

/* Links the function to the first one of its name, unless it is. False if out of memory. */
static bool link_function(struct functions *functions, uint32_t number)
{
	struct function *function = functions_get(functions, number);

	if (function->first_namesake || !number)
		return true;

	const char *name = name_of(functions, function);
	uint64_t key = auxflow_hash_bytes(0, name, strlen(name));
	uint32_t *first;

	while ((first = auxflow_table_entry(&functions->by_label, key++, &functions->labels,
					    sizeof(*first))) &&
	       *first && !is_namesake(functions, functions_get(functions, *first), function))
		;
	if (!first)
		return false;
	function->first_namesake = *first = *first ? *first : number;
	return *first == number ||
	       ((group_of(functions, function, BY_NAME) || join_groups(functions, *first)) &&
		join_groups(functions, number));
}

/* Whether some function is in the same group, but differs from this one. */
static bool group_is_mixed(const struct namesakes *namesakes, enum grouping by)
{
	return group_of(namesakes->functions, namesakes->own, by)->is_mixed;
}

/* Lists the namesakes in the function's own image, up to MOST_FILES, and returns their number. */
static size_t list_in_image(const struct namesakes *namesakes, struct function **others)
{
	uint32_t number = group_of(namesakes->functions, namesakes->own, BY_IMAGE)->first;
	size_t count = 0;

	while (number && count < MOST_FILES) {
		struct function *function = functions_get(namesakes->functions, number);

		if (function != namesakes->own)
			others[count++] = function;
		number = function->next_in_image;
	}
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

/* Two images have one path if the file was replaced while the trace ran. They count from 1. */
static uint32_t path_rank(const struct function *function)
{
	struct auxflow_image *own = function->public.image, *image = NULL;
	uint32_t rank = 1;

	while (own && (image = auxflow_images_next(own->store, image)) && image != own)
		rank += auxflow_image_machine_pid(image) == machine_of(function) &&
			!strcmp(auxflow_image_name(image), full_name(function));
	return rank;
}

static void add_image(struct auxflow_text *text, const struct namesakes *namesakes)
{
	const struct function *own = namesakes->own;

	if (*short_name(own) && !group_is_mixed(namesakes, BY_SHORT_NAME))
		auxflow_text_string(text, short_name(own));
	else if (*full_name(own) && !group_is_mixed(namesakes, BY_FULL_NAME))
		auxflow_text_string(text, full_name(own));
	else
		auxflow_text_printf(text, "%s #%" PRIu32, full_name(own), path_rank(own));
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
	else if (own->public.is_inlined)
		auxflow_text_printf(text, ", %s:%" PRIu32, own->public.file, own->public.line);
	else
		auxflow_text_printf(
			text, ", %#" PRIx64,
			own->public.in_kernel
				? auxflow_map_address(own->public.map, own->public.offset)
				: auxflow_source_address(own->public.map, own->public.offset));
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
		text.failed ? NULL : auxflow_arena_string(&namesakes->functions->labels, text.data);

	auxflow_text_free(&text);
	return label;
}

static const char *label_of(struct functions *functions, uint32_t number)
{
	struct function *own = functions_get(functions, number);

	while (functions->all_count && functions->linked < functions->count)
		functions->labels_failed |= !link_function(functions, functions->linked++);
	functions->labels_failed |= !link_function(functions, number);
	if (functions->labels_failed)
		return NULL;
	return own->public.map && group_of(functions, own, BY_NAME)
		       ? make_label(&(struct namesakes){ functions, own })
		       : own->name;
}

const char *auxflow_calls_label(struct auxflow_calls *calls, uint32_t function)
{
	struct functions *functions = calls->tracker.functions;
	struct function *own = functions_get(functions, function);

	if (own->label)
		return own->label;
	pthread_mutex_lock(&functions->label_lock);
	if (!own->label)
		own->label = label_of(functions, function);
	pthread_mutex_unlock(&functions->label_lock);
	return own->label;
}

static int order_of(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

int auxflow_calls_compare(const struct auxflow_calls *calls, uint32_t one, uint32_t other)
{
	const struct function *a = functions_get(calls->tracker.functions, one);
	const struct function *b = functions_get(calls->tracker.functions, other);
	int order = strcmp(auxflow_calls_name(calls, one), auxflow_calls_name(calls, other));

	if (order || !a->public.image || !b->public.image)
		return order ? order : order_of(!b->public.image, !a->public.image);
	if ((order = strcmp(full_name(a), full_name(b))) ||
	    (order = order_of((uint32_t)machine_of(a) + 1U, (uint32_t)machine_of(b) + 1U)))
		return order;
	if (a->public.image != b->public.image)
		return order_of(a->public.image->hash, b->public.image->hash);
	if (!a->public.is_inlined || !b->public.is_inlined)
		return order_of(a->public.offset, b->public.offset);
	if ((order = strcmp(a->public.file, b->public.file)) ||
	    (order = order_of(a->public.line, b->public.line)))
		return order;
	return strcmp(a->linked_name, b->linked_name);
}
