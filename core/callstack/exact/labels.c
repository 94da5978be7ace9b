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

/* The functions of one name that count for the label of one of them. */
struct namesakes {
	struct functions *functions;
	struct function *own;
	uint32_t first, end; /* those from @end on do not count */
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

/* Links the next function to the first one of its name. False if out of memory. */
static bool link_next(struct functions *functions)
{
	uint32_t number = functions->linked;
	struct function *function = &functions->items[number];
	const char *name = name_of(functions, function);
	uint64_t key = auxflow_hash_bytes(0, name, strlen(name));
	uint32_t *last;

	while ((last = auxflow_table_entry(&functions->by_label, key++, &functions->names,
					   sizeof(*last))) &&
	       *last && strcmp(name_of(functions, &functions->items[*last]), name) != 0)
		;
	if (!last)
		return false;
	function->first_namesake = *last ? functions->items[*last].first_namesake : number;
	if (*last)
		functions->items[*last].next_namesake = number;
	*last = number;
	functions->linked++;
	return true;
}

/* The namesake after @namesake, or the first if that is NULL. It passes over the function itself.
 */
static struct function *next_namesake(const struct namesakes *namesakes,
				      const struct function *namesake)
{
	struct function *items = namesakes->functions->items;
	uint32_t number = namesake ? namesake->next_namesake : namesakes->first;

	if (&items[number] == namesakes->own)
		number = namesakes->own->next_namesake;
	return number && number < namesakes->end ? &items[number] : NULL;
}

static const char *short_name(struct functions *functions, struct function *function)
{
	return function->public.image ? auxflow_image_short_name(function->public.image) : "";
}

static const char *full_name(struct functions *functions, struct function *function)
{
	return function->public.image ? auxflow_image_name(function->public.image) : "";
}

static const char *source_path(struct functions *functions, struct function *function)
{
	struct auxflow_source_frames lines = auxflow_source_frames(function->map, function->start);

	return lines.count ? lines.frames[lines.count - 1].file : NULL;
}

/* The symbol table lists each object file's local symbols after the name of its source. */
static const char *listed_source(struct functions *functions, const struct function *function)
{
	const char *path = auxflow_image_files(function->public.image).symbol_path;
	Elf *elf = path ? elf_file_open(path, &function->public.image->store->out_of_memory) : NULL;
	struct elf_symbols symbols =
		elf ? elf_file_symbols(elf, elf_file_symtab(elf)) : (struct elf_symbols){ 0 };
	uint64_t address = auxflow_source_address(function->map, function->start);
	const char *file = "", *found = NULL;

	for (size_t i = 0; i < symbols.count && !found; i++) {
		GElf_Sym entry;
		const char *name = elf_symbols_get(&symbols, i, &entry);

		if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
			file = name;
		else if (entry.st_value == address &&
			 entry.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC))
			found = auxflow_arena_string(&functions->names, file);
	}
	elf_end(elf);
	return found;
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

/* What @describe says of the function, if it says something else of each namesake on its machine.
 */
static const char *distinction(const struct namesakes *namesakes, describer *describe,
			       bool within_image)
{
	const char *own = describe(namesakes->functions, namesakes->own);

	if (!own || !*own)
		return NULL;
	for (struct function *namesake = NULL; (namesake = next_namesake(namesakes, namesake));) {
		if ((namesake->public.image == namesakes->own->public.image) != within_image ||
		    machine_of(namesake) != machine_of(namesakes->own))
			continue;

		const char *other = describe(namesakes->functions, namesake);

		if (other && !strcmp(own, other))
			return NULL;
	}
	return own;
}

static void add_image(struct auxflow_text *text, const struct namesakes *namesakes)
{
	const char *name = distinction(namesakes, short_name, false);
	size_t rank = 1;

	if (name || (name = distinction(namesakes, full_name, false))) {
		auxflow_text_string(text, name);
		return;
	}
	/* The file was replaced while the trace ran. */
	name = full_name(namesakes->functions, namesakes->own);
	for (struct function *namesake = NULL;
	     (namesake = next_namesake(namesakes, namesake)) && namesake < namesakes->own;)
		rank += namesake->public.image != namesakes->own->public.image &&
			!strcmp(name, full_name(namesakes->functions, namesake));
	auxflow_text_printf(text, "%s #%zu", name, rank);
}

static void add_machine(struct auxflow_text *text, const struct namesakes *namesakes)
{
	int32_t machine = machine_of(namesakes->own);

	for (struct function *namesake = NULL;
	     machine != HOST_PID && (namesake = next_namesake(namesakes, namesake));)
		if (machine_of(namesake) != machine) {
			auxflow_text_printf(text, " in guest %d", machine);
			return;
		}
}

static void add_place(struct auxflow_text *text, const struct namesakes *namesakes)
{
	const struct function *own = namesakes->own;
	const char *file = NULL;
	size_t others = 0;

	for (struct function *namesake = NULL; (namesake = next_namesake(namesakes, namesake));)
		others += namesake->public.image == own->public.image;
	if (!others)
		return;
	if (others < MOST_FILES && !(file = distinction(namesakes, source_file, true)))
		file = distinction(namesakes, source_path, true);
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
	add_machine(&text, namesakes);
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
	while (functions->linked < end)
		if (!link_next(functions))
			return NULL;

	struct namesakes namesakes = { functions, own, own->first_namesake, end };

	own->label =
		own->map && next_namesake(&namesakes, NULL) ? make_label(&namesakes) : own->name;
	return own->label;
}
