/* The rows of images, symbols and call paths. */
#include "database.h"

#include "script/chain.h"

#define RETPOLINE_PREFIX "__x86_indirect_thunk_"

/* A call chain on its way into the tree of paths. */
struct descent {
	struct database *database;
	const struct db_sample *row;
	struct call_path *path;
};

static int64_t image_id(struct database *database, const struct db_machine *machine,
			struct auxflow_image *image)
{
	int64_t *id = database_entry(database, &database->images, (uintptr_t)image, sizeof(*id));

	if (id && !*id) {
		*id = new_id(database, TABLE_IMAGE);
		PUT_ROW(database, TABLE_IMAGE, "(LLNNN)", *id, machine->id,
			string_object(auxflow_image_short_name(image)),
			string_object(auxflow_image_long_name(image)),
			build_id_object(database->script, image));
	}
	return id ? *id : 0;
}

static void put_symbol_row(struct database *database, struct db_symbol *entry, int64_t image,
			   const struct auxflow_symbol *symbol, const char *name)
{
	*entry = (struct db_symbol){
		.id = new_id(database, TABLE_SYMBOL),
		.start = symbol->start,
		.is_retpoline = !strncmp(name, RETPOLINE_PREFIX, strlen(RETPOLINE_PREFIX)),
	};
	PUT_ROW(database, TABLE_SYMBOL, "(LLLLiN)", entry->id, image, symbol->start, symbol->end,
		symbol->binding, string_object(name));
}

/* Each address that has no symbol gets one of its own. */
static const struct db_symbol *unknown_symbol(struct database *database, int64_t image,
					      uint64_t offset)
{
	struct unknown {
		struct db_symbol symbol;
		int64_t image;
	} * entry;
	uint64_t key = auxflow_hash((uint64_t)image, offset);

	do
		entry = database_entry(database, &database->unknown_symbols, key++, sizeof(*entry));
	while (entry && entry->image && (entry->image != image || entry->symbol.start != offset));
	if (entry && !entry->image) {
		entry->image = image;
		put_symbol_row(database, &entry->symbol, image,
			       &(struct auxflow_symbol){ .start = offset, .end = offset },
			       "unknown");
	}
	return entry ? &entry->symbol : NULL;
}

static const struct db_symbol *known_symbol(struct database *database, int64_t image,
					    const struct auxflow_symbol *symbol)
{
	struct db_symbol *entry =
		database_entry(database, &database->symbols, (uintptr_t)symbol, sizeof(*entry));

	if (entry && !entry->id)
		put_symbol_row(database, entry, image, symbol, auxflow_symbol_name(symbol));
	return entry;
}

struct db_place database_place(struct database *database, const struct db_machine *machine,
			       struct auxflow_location location)
{
	struct db_place place = { 0 };

	if (location.map)
		place.image_id = image_id(database, machine, location.map->image);
	if (!place.image_id)
		return place;
	place.symbol = location.symbol ? known_symbol(database, place.image_id, location.symbol)
				       : unknown_symbol(database, place.image_id, location.offset);
	place.offset = place.symbol ? location.offset - place.symbol->start : 0;
	return place;
}

struct call_path *call_path_child(struct database *database, struct call_path *parent,
				  const struct db_symbol *symbol, uint64_t address,
				  uint64_t kernel_start)
{
	struct call_path wanted = { .parent = parent,
				    .symbol = symbol,
				    .address = symbol ? 0 : address,
				    .in_kernel = address >= kernel_start };
	uint64_t key = auxflow_hash((uintptr_t)parent * 31, (uintptr_t)symbol + wanted.address);

	for (;; key++) {
		struct call_path *path =
			database_entry(database, &database->paths, key, sizeof(*path));

		if (!path)
			return &database->root;
		if (!path->parent)
			*path = wanted;
		if (path->parent == parent && path->symbol == symbol &&
		    path->address == wanted.address)
			return path;
	}
}

/* Parents are written first. A path is as deep as the traced program's recursion. */
int64_t call_path_id(struct database *database, struct call_path *path)
{
	struct call_path *unwritten = NULL;

	for (struct call_path *node = path; node && !node->id; node = node->parent) {
		node->next_unwritten = unwritten;
		unwritten = node;
	}
	for (struct call_path *node = unwritten; node; node = node->next_unwritten) {
		node->id = new_id(database, TABLE_CALL_PATH);
		PUT_ROW(database, TABLE_CALL_PATH, "(LLLL)", node->id,
			node->parent ? node->parent->id : 0, node->symbol ? node->symbol->id : 0,
			node->address);
	}
	return path->id;
}

static void descend(void *argument, uint8_t cpumode, uint64_t address)
{
	struct descent *descent = argument;
	const struct db_sample *row = descent->row;
	struct auxflow_location location = auxflow_locate(row->sample->context, cpumode, address);

	/* A quirk: for a frame with no symbol, perf takes its address for an offset. */
	if (location.map && !location.symbol) {
		location.offset = address;
		location.symbol = auxflow_image_symbol_at(location.map->image, address);
	}
	descent->path =
		call_path_child(descent->database, descent->path,
				database_place(descent->database, row->machine, location).symbol,
				address, auxflow_machine_kernel_start(row->machine->machine));
}

static void ignore_frame(void *argument, uint8_t cpumode, uint64_t address)
{
}

int64_t callchain_path_id(struct database *database, const struct db_sample *row)
{
	struct auxflow_values values = *values_of(row->sample);
	struct descent descent = { database, row, &database->root };

	if (!database->script->host->printer->callchains || !values.callchain)
		return 0;
	calls_replace_callchain(database, row, &values);

	struct chain chain = chain_of(row->sample->event, &values, PERF_MAX_STACK_DEPTH);

	/* A damaged chain must leave no rows behind. */
	if (chain_walk(&chain, true, ignore_frame, NULL))
		chain_walk(&chain, true, descend, &descent);
	return descent.path == &database->root ? 0 : call_path_id(database, descent.path);
}
