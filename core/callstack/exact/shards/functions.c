/* Functions and inlined code in an archive, by the places at which another run finds them again. */
#include "callstack/exact/shards/shards.h"

#include <auxflow/source.h>
#include <private/image.h>

static void write_function(struct auxflow_archive *archive, const struct function *function)
{
	struct auxflow_context context = function->context;

	auxflow_archive_context(archive, &context);
	auxflow_archive_number(archive, function->address);
	auxflow_archive_number(archive, function->role == ROLE_SWITCH);
	if (!auxflow_archive_string(archive, function->linked_name))
		return;
	auxflow_archive_string(archive, function->public.file);
	auxflow_archive_number(archive, function->public.line);
}

static uint32_t read_function(struct auxflow_archive *archive, struct edges *edges)
{
	struct auxflow_context context = { 0 };
	struct auxflow_source_frame definition = { 0 };

	auxflow_archive_context(archive, &context);

	struct code_place place = code_place_at(&context, auxflow_archive_number(archive, 0));
	bool switches = auxflow_archive_number(archive, 0);

	if ((definition.function = auxflow_archive_string(archive, NULL))) {
		definition.file = auxflow_archive_string(archive, NULL);
		AUXFLOW_ARCHIVE(archive, definition.line);
	}
	if (!auxflow_archive_expect(archive,
				    place.bounds.map && !definition.function == !definition.file))
		return FUNCTION_NONE;

	uint32_t function = definition.function
				    ? function_inlined_at(edges->functions, &place, &definition)
				    : function_at(edges->functions, &place);

	if (!function)
		auxflow_archive_need(archive, NULL);
	else if (switches && functions_role(edges->functions, function) != ROLE_SWITCH)
		edges_learn_switch(edges, function);
	return function;
}

static void add_number(struct calls_shards *shards, struct auxflow_archive *archive)
{
	struct function_numbers *numbers = &shards->numbers;
	uint32_t stored = (uint32_t)numbers->count;

	if (auxflow_grow(&numbers->own, &numbers->capacity, stored + 1, sizeof(*numbers->own)))
		auxflow_archive_need(archive, NULL);
	else
		numbers->own[numbers->count++] =
			stored > FUNCTION_GAP ? read_function(archive, shards->calls->edges)
					      : stored;
}

void archive_new_functions(struct calls_shards *shards, struct auxflow_archive *archive)
{
	const struct functions *functions = shards->calls->tracker.functions;
	struct function_numbers *numbers = &shards->numbers;
	size_t count = auxflow_archive_number(archive, functions->count);

	while (numbers->count < count && !archive->file->failed)
		if (auxflow_archive_is_reading(archive))
			add_number(shards, archive);
		else if (numbers->count++ > FUNCTION_GAP)
			write_function(archive,
				       functions_get(functions, (uint32_t)numbers->count - 1));
}

uint32_t archive_function(const struct calls_shards *shards, struct auxflow_archive *archive,
			  uint32_t function)
{
	uint64_t stored = auxflow_archive_number(archive, function);

	if (!auxflow_archive_is_reading(archive))
		return function;
	return auxflow_archive_expect(archive, stored < shards->numbers.count)
		       ? shards->numbers.own[stored]
		       : FUNCTION_NONE;
}

const struct piece *archive_piece(const struct calls_shards *shards,
				  struct auxflow_archive *archive, const struct piece *piece)
{
	const struct edges *edges = shards->calls->edges;
	uint32_t number =
		archive_function(shards, archive, piece ? piece->function : FUNCTION_NONE);
	uint64_t offset = number ? auxflow_archive_number(archive, piece ? piece->start : 0) : 0;
	const struct function *host = functions_get(edges->functions, number);
	uint16_t index;

	if (piece || !number ||
	    !auxflow_archive_expect(archive, host->public.map && edges->layouts))
		return piece;

	struct code_place place =
		code_place_at(&host->context, auxflow_map_address(host->public.map, offset));

	if (place.bounds.map && !layouts_find(edges->layouts, &place, number, &piece, &index))
		auxflow_archive_need(archive, NULL);
	if (!piece || piece->start != offset)
		archive_file_fail(archive->file, "it was made with other debug information for %s",
				  auxflow_image_name(host->public.image));
	return piece;
}

const struct scope *archive_scope(const struct calls_shards *shards,
				  struct auxflow_archive *archive, const struct scope *scope)
{
	const struct piece *piece = archive_piece(shards, archive, scope ? scope->piece : NULL);
	uint64_t depth = auxflow_archive_number(archive, scope ? scope->depth : 0);

	for (scope = piece ? piece->scope : NULL; scope && scope->depth > depth;)
		scope = scope->caller;
	auxflow_archive_expect(archive, scope && scope->depth == depth);
	return scope;
}
