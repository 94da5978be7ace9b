#include "callstack/exact/functions/functions.h"

#include "callstack/exact/functions/owners.h"
#include "symbols/table/tree.h"

#include <auxflow/source.h>
#include <inttypes.h>
#include <private/image.h>
#include <stdio.h>
#include <stdlib.h>

/* An entry of @by_start. A cold part has the start of its own, and the number of its owner. */
struct known_start {
	const struct auxflow_image *image;
	uint64_t start;
	bool has_symbol; /* code without one may follow a symbol, and lack an unwind table of its
			    own */
	uint32_t function;
};

/* The lock must be held, unless no other thread has the table yet. */
uint32_t functions_add(struct functions *functions, const struct function *function)
{
	uint32_t number = functions->count;

	if (number / FUNCTION_PAGE == FUNCTION_PAGES)
		return FUNCTION_NONE;

	struct function **page = &functions->pages[number / FUNCTION_PAGE];

	if (!*page && !(*page = malloc(FUNCTION_PAGE * sizeof(**page))))
		return FUNCTION_NONE;
	memcpy(functions_get(functions, number), function, sizeof(*function));
	functions->count = number + 1;
	return number;
}

struct functions *functions_create(struct auxflow_session *session)
{
	static const char *const names[] = { "", "[unknown]", "[guest]", "[too deep]", "[gap]" };
	static const struct auxflow_context nobody;
	static const struct auxflow_edge nowhere = { .cpumode = PERF_RECORD_MISC_KERNEL };
	struct functions *functions = calloc(1, sizeof(*functions));
	bool is_wanted = !session || auxflow_wants_edge(session, &nobody, &nowhere);

	if (!functions)
		return NULL;
	functions->session = session;
	pthread_mutex_init(&functions->lock, NULL);
	pthread_mutex_init(&functions->label_lock, NULL);
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		functions_add(functions,
			      &(struct function){ .public.offset = BOUNDS_UNKNOWN,
						  .flags = is_wanted ? AUXFLOW_MOVE_WANTED : 0,
						  .name = names[i] });
	if (functions->count == AUXFLOW_COUNT(names))
		return functions;
	functions_destroy(functions);
	return NULL;
}

void functions_destroy(struct functions *functions)
{
	if (!functions)
		return;
	for (size_t i = 0; i < FUNCTION_PAGES && functions->pages[i]; i++)
		free(functions->pages[i]);
	auxflow_table_free(&functions->by_start, NULL);
	auxflow_table_free(&functions->by_inlined_name, NULL);
	owners_free(&functions->owners);
	auxflow_table_free(&functions->by_label, NULL);
	auxflow_table_free(&functions->groups, NULL);
	auxflow_table_free(&functions->listed_sources, NULL);
	auxflow_arena_free(&functions->arena);
	auxflow_arena_free(&functions->labels);
	pthread_mutex_destroy(&functions->lock);
	pthread_mutex_destroy(&functions->label_lock);
	free(functions);
}

struct code_place code_place_at(const struct auxflow_context *context, uint64_t address)
{
	const struct auxflow_space *user = context->task ? context->task->space : NULL;
	const struct auxflow_space *space = is_kernel_address(address) ? context->kernel : user;

	return (struct code_place){ context, space, address, bounds_at(space, address) };
}

bool code_place_is_cold(const struct code_place *place)
{
	return place->bounds.symbol && symbol_is_cold(place->bounds.symbol);
}

static uint8_t cpumode_of(const struct auxflow_context *context, uint64_t address)
{
	if (is_kernel_address(address))
		return context->in_guest ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_KERNEL;
	return context->in_guest ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_USER;
}

static const char *invent_name(struct functions *functions, const struct function_bounds *bounds)
{
	const char *image = auxflow_image_short_name(bounds->map->image);
	char name[320];

	if (bounds->start != BOUNDS_UNKNOWN)
		snprintf(name, sizeof(name), "%.256s+%#" PRIx64, image, bounds->start);
	else
		snprintf(name, sizeof(name), *image == '[' ? "%.256s" : "[%.256s]", image);
	return auxflow_arena_string(&functions->arena, name);
}

static enum role role_at(const struct code_place *place, uint64_t start)
{
	const struct symbol *symbol = (const struct symbol *)place->bounds.symbol;

	if (symbol)
		return symbol->is_stub ? ROLE_STUB : role_by_name(symbol_true_name(symbol));
	if (place->bounds.start == BOUNDS_UNKNOWN)
		return ROLE_PLAIN;
	return bounds_is_part(&place->bounds) ? ROLE_STUB : role_by_code(place->space, start);
}

/* It judges by the function's start, so that it does not matter which place was met first. */
static void describe(const struct functions *functions, const struct code_place *place,
		     struct function *function)
{
	const struct function_bounds *bounds = &place->bounds;
	bool has_bounds = bounds->start != BOUNDS_UNKNOWN;
	uint64_t start = has_bounds ? auxflow_map_address(bounds->map, bounds->start) : 0;
	bool is_mapped = start >= bounds->map->start && start < bounds->map->end;
	uint64_t address = has_bounds && is_mapped ? start : place->address;
	struct auxflow_edge here = { .from = address,
				     .cpumode = cpumode_of(place->context, address) };

	*function = (struct function){
		.public = { .image = bounds->map->image,
			    .symbol = bounds->symbol,
			    .in_kernel = is_kernel_address(address),
			    .map = bounds->map,
			    .offset = bounds->start },
		.context = *place->context,
		.address = place->address,
		.role = role_at(place, start),
		.flags = auxflow_wants_edge(functions->session, place->context, &here)
				 ? AUXFLOW_MOVE_WANTED
				 : 0,
		.has_bounds = has_bounds,
	};
}

/* The lock must be held. The entry's function is none if it is new. NULL if out of memory. */
static struct known_start *find_start(struct functions *functions,
				      const struct function_bounds *bounds)
{
	const struct auxflow_image *image = bounds->map->image;
	uint64_t key = auxflow_hash(auxflow_hash(0, (uintptr_t)image), bounds->start);
	struct known_start *known;

	while ((known = auxflow_table_entry(&functions->by_start, key++, &functions->arena,
					    sizeof(*known))) &&
	       known->image &&
	       (known->image != image || known->start != bounds->start ||
		known->has_symbol != (bounds->symbol != NULL)))
		;
	if (known) {
		known->image = image;
		known->start = bounds->start;
		known->has_symbol = bounds->symbol != NULL;
	}
	return known;
}

/* Reading a function's code and unwind table takes long, so that is done without the lock. */
static uint32_t add_new(struct functions *functions, const struct code_place *place,
			struct known_start *known)
{
	struct code_place owner = *place;
	struct function function;

	owner.bounds.symbol =
		owner_of(&functions->owners, &functions->lock, place->space, &owner.bounds);
	if (owner.bounds.symbol)
		owner.bounds.start = owner.bounds.symbol->start;
	describe(functions, &owner, &function);
	pthread_mutex_lock(&functions->lock);

	struct known_start *first = find_start(functions, &owner.bounds);

	if (first && !first->function) {
		const char *name =
			owner.bounds.symbol ? NULL : invent_name(functions, &owner.bounds);

		atomic_init(&function.name, name);
		if (name || owner.bounds.symbol)
			first->function = functions_add(functions, &function);
	}

	uint32_t number = known->function = first ? first->function : FUNCTION_NONE;

	pthread_mutex_unlock(&functions->lock);
	return number;
}

uint32_t function_at(struct functions *functions, const struct code_place *place)
{
	if (!place->bounds.map)
		return FUNCTION_UNKNOWN;
	pthread_mutex_lock(&functions->lock);

	struct known_start *known = find_start(functions, &place->bounds);
	uint32_t number = known ? known->function : FUNCTION_NONE;

	pthread_mutex_unlock(&functions->lock);
	return number || !known ? number : add_new(functions, place, known);
}

static bool is_same_inlined(const struct function *a, const struct function *b)
{
	return a->public.image == b->public.image && a->public.line == b->public.line &&
	       !strcmp(a->linked_name, b->linked_name) && !strcmp(a->public.file, b->public.file);
}

uint32_t function_inlined_at(struct functions *functions, const struct code_place *place,
			     const struct auxflow_source_frame *definition)
{
	const struct function function = {
		.public = { .image = place->bounds.map->image,
			    .in_kernel = is_kernel_address(place->address),
			    .is_inlined = true,
			    .line = definition->line,
			    .file = definition->file,
			    .map = place->bounds.map,
			    .offset = BOUNDS_UNKNOWN },
		.context = *place->context,
		.address = place->address,
		.linked_name = definition->function,
	};
	uint64_t key = auxflow_hash_bytes((uintptr_t)function.public.image + definition->line,
					  definition->function, strlen(definition->function));
	uint32_t *known;

	pthread_mutex_lock(&functions->lock);
	while ((known = auxflow_table_entry(&functions->by_inlined_name, key++, &functions->arena,
					    sizeof(*known))) &&
	       *known && !is_same_inlined(functions_get(functions, *known), &function))
		;
	if (known && !*known)
		*known = functions_add(functions, &function);

	uint32_t number = known ? *known : FUNCTION_NONE;

	pthread_mutex_unlock(&functions->lock);
	return number;
}
