/* The rows of images, symbols and call paths. */
#include "database.h"

#include "sample/callchain.h"

#include <private/image.h>

#define RETPOLINE_PREFIX "__x86_indirect_thunk_"

struct db_image {
	int64_t id;
	/*
	 * A quirk: perf remembers its latest search of each image. A symbol that is made up at or
	 * below that offset becomes the answer, until another offset is sought.
	 */
	uint64_t last_sought;
	const struct db_symbol *last_answer;
};

/* Each offset that has no symbol gets one of its own, called "unknown". */
struct unknown {
	const struct db_image *image;
	struct db_symbol symbol;
	struct unknown *next; /* with the same hash; newer ones come first */
};

/* A call chain being looked up. */
struct frames {
	struct database *database;
	const struct auxflow_context *context;
};

static struct db_image *image_entry(struct database *database, const struct auxflow_map *map)
{
	return map ? database_entry(database, &database->images, (uintptr_t)map->image,
				    sizeof(struct db_image))
		   : NULL;
}

static uint64_t unknown_key(const struct db_image *image, uint64_t offset)
{
	return auxflow_hash((uintptr_t)image, offset);
}

static const struct db_symbol *find_unknown(const struct database *database,
					    const struct db_image *image, uint64_t offset)
{
	const struct unknown *entry =
		auxflow_table_get(&database->unknown_symbols, unknown_key(image, offset));

	while (entry && (entry->image != image || entry->symbol.start != offset))
		entry = entry->next;
	return entry ? &entry->symbol : NULL;
}

struct db_lookup database_look_up(struct database *database, struct auxflow_location location)
{
	struct db_image *image = image_entry(database, location.map);

	if (!image)
		return (struct db_lookup){ 0 };
	if (image->last_sought != location.offset || !image->last_answer) {
		image->last_sought = location.offset;
		image->last_answer =
			location.symbol ? NULL : find_unknown(database, image, location.offset);
	}
	return (struct db_lookup){ .location = location, .made_up = image->last_answer };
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

static const struct db_symbol *make_up_symbol(struct database *database, struct db_image *image,
					      uint64_t offset)
{
	struct unknown *entry = database_alloc(database, sizeof(*entry));
	uint64_t key = unknown_key(image, offset);

	if (!entry)
		return NULL;
	entry->image = image;
	entry->next = auxflow_table_get(&database->unknown_symbols, key);
	if (auxflow_table_put(&database->unknown_symbols, key, entry))
		database_out_of_memory(database);
	put_symbol_row(database, &entry->symbol, image->id,
		       &(struct auxflow_symbol){ .start = offset, .end = offset }, "unknown");
	if (image->last_sought >= offset)
		image->last_answer = &entry->symbol;
	return &entry->symbol;
}

/* An inlined function gets a row for each address, with the range of the symbol around it. */
static const struct db_symbol *known_symbol(struct database *database, int64_t image,
					    const struct db_lookup *lookup)
{
	const struct auxflow_symbol *symbol = lookup->location.symbol;
	const char *inlined = lookup->inlined.name;
	uintptr_t key = inlined ? (uintptr_t)lookup->inlined.source : (uintptr_t)symbol;
	struct db_symbol *entry = database_entry(database, &database->symbols, key, sizeof(*entry));

	if (entry && !entry->id)
		put_symbol_row(database, entry, image, symbol,
			       inlined ? inlined : auxflow_symbol_name(symbol));
	return entry;
}

struct db_place database_place(struct database *database, const struct db_machine *machine,
			       const struct db_lookup *lookup)
{
	const struct auxflow_location *location = &lookup->location;
	struct db_image *image = image_entry(database, location->map);
	const struct db_symbol *symbol = lookup->made_up;

	if (!image)
		return (struct db_place){ 0 };
	if (!image->id) {
		image->id = new_id(database, TABLE_IMAGE);
		PUT_ROW(database, TABLE_IMAGE, "(LLNNN)", image->id, machine->id,
			string_object(auxflow_image_short_name(location->map->image)),
			string_object(auxflow_image_long_name(location->map->image)),
			build_id_object(database->script, location->map->image));
	}
	if (!symbol)
		symbol = location->symbol ? known_symbol(database, image->id, lookup)
					  : make_up_symbol(database, image, location->offset);
	return (struct db_place){ image->id, symbol,
				  symbol ? location->offset - symbol->start : 0 };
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

static void add_frame(struct database *database, struct db_lookup frame)
{
	if (auxflow_grow(&database->frames, &database->frame_capacity, database->frame_count + 1,
			 sizeof(frame)))
		database_out_of_memory(database);
	else
		database->frames[database->frame_count++] = frame;
}

static void look_up_frame(void *argument, uint8_t cpumode, uint64_t address)
{
	const struct frames *frames = argument;
	struct database *database = frames->database;
	struct db_lookup frame =
		database_look_up(database, auxflow_locate(frames->context, cpumode, address));
	const struct python_host *host = database->script->host;
	struct inlined_frames inlined = host->inlined_frames(host->self, &frame.location);

	frame.address = address;
	for (size_t step = 0; !step || step < inlined.count; step++) {
		frame.inlined = inlined_frame_at(inlined, &frame.location, step, true);
		add_frame(database, frame);
	}
}

static const struct db_symbol *frame_symbol(struct database *database, const struct db_sample *row,
					    struct db_lookup frame)
{
	const struct auxflow_map *map = frame.location.map;

	/* A quirk: for a frame with no symbol, perf tries again with its address for an offset. */
	if (map && !frame.location.symbol && !frame.made_up)
		frame = database_look_up(
			database, (struct auxflow_location){
					  map, auxflow_image_symbol_at(map->image, frame.address),
					  frame.address });
	return database_place(database, row->machine, &frame).symbol;
}

int64_t callchain_path_id(struct database *database, const struct db_sample *row)
{
	if (!*database->script->host->callchains || !sample_values(row->sample)->callchain)
		return 0;

	struct auxflow_values values = *sample_values(row->sample);

	calls_replace_callchain(database, row, &values);

	struct chain chain = chain_of(database->script->dialect, row->sample->event, &values,
				      PERF_MAX_STACK_DEPTH);
	struct frames frames = { database, row->sample->context };
	uint64_t kernel_start = auxflow_machine_kernel_start(row->machine->machine);
	struct call_path *path = &database->root;

	database->frame_count = 0;
	if (!chain_walk(&chain, true, look_up_frame, &frames) || !database->frame_count)
		return 0;
	for (size_t i = 0; i < database->frame_count; i++)
		path = call_path_child(database, path,
				       frame_symbol(database, row, database->frames[i]),
				       database->frames[i].address, kernel_start);
	return call_path_id(database, path);
}
