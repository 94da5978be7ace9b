#include "callstack/exact/functions.h"

#include "symbols/tree.h"

#include <auxflow/x86.h>
#include <inttypes.h>
#include <private/image.h>
#include <stdio.h>
#include <stdlib.h>

/* One end of an edge. */
struct edge_end {
	const struct auxflow_context *context;
	const struct auxflow_space *space;
	uint64_t address;
	uint8_t cpumode;
	struct function_bounds bounds;
	const char *name;   /* as stored, or NULL */
	size_t name_length; /* without ".cold" */
};

static uint32_t add(struct functions *functions, const struct function *function)
{
	if (auxflow_grow(&functions->items, &functions->capacity, functions->count + 1,
			 sizeof(*function)))
		return FUNCTION_NONE;
	functions->items[functions->count] = *function;
	return (uint32_t)functions->count++;
}

bool functions_init(struct functions *functions, struct auxflow_session *session)
{
	static const char *const names[] = { "", "[unknown]", "[guest]", "[too deep]", "[gap]" };
	static const struct auxflow_context nobody;
	static const struct auxflow_edge nowhere = { .cpumode = PERF_RECORD_MISC_KERNEL };
	uint8_t flags = auxflow_wants_edge(session, &nobody, &nowhere) ? AUXFLOW_MOVE_WANTED : 0;

	functions->session = session;
	functions->edge_infos = calloc(EDGE_INFO_SLOTS, sizeof(*functions->edge_infos));
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		add(functions, &(struct function){ .flags = flags, .name = names[i] });
	return functions->edge_infos && functions->count == AUXFLOW_COUNT(names);
}

void functions_free(struct functions *functions)
{
	free(functions->items);
	free(functions->edge_infos);
	auxflow_table_free(&functions->by_start, NULL);
	auxflow_table_free(&functions->by_name, NULL);
	auxflow_table_free(&functions->by_label, NULL);
	auxflow_table_free(&functions->groups, NULL);
	auxflow_table_free(&functions->listed_sources, NULL);
	auxflow_arena_free(&functions->names);
}

void functions_set_role(struct functions *functions, uint32_t function, enum role role)
{
	functions->items[function].role = role;
	for (size_t i = 0; i < EDGE_INFO_SLOTS; i++)
		functions->edge_infos[i].key = 0;
}

static const struct symbol *private_symbol(const struct auxflow_symbol *symbol)
{
	return (const struct symbol *)symbol;
}

/* GCC names a cold part "f.cold" or "f.cold.1". Go's "main.coldStart" is none. */
static size_t length_without_cold(const char *name)
{
	const char *cold = strstr(name, ".cold");

	return cold && (!cold[5] || cold[5] == '.') ? (size_t)(cold - name) : strlen(name);
}

static bool is_cold(const struct edge_end *place)
{
	return place->name && place->name[place->name_length];
}

static struct edge_end edge_end_at(const struct auxflow_context *context, uint64_t address)
{
	struct edge_end place = { .context = context, .address = address };

	if (is_kernel_address(address)) {
		place.space = context->kernel;
		place.cpumode =
			context->in_guest ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_KERNEL;
	} else {
		place.space = context->task ? context->task->space : NULL;
		place.cpumode =
			context->in_guest ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_USER;
	}
	place.bounds = bounds_at(place.space, address);
	if (place.bounds.symbol && !private_symbol(place.bounds.symbol)->is_stub) {
		place.name = symbol_true_name(private_symbol(place.bounds.symbol));
		place.name_length = length_without_cold(place.name);
	}
	return place;
}

static const char *invent_name(struct functions *functions, const struct function_bounds *bounds)
{
	const char *image = auxflow_image_short_name(bounds->map->image);
	char name[320];

	if (bounds->start != BOUNDS_UNKNOWN)
		snprintf(name, sizeof(name), "%.256s+%#" PRIx64, image, bounds->start);
	else
		snprintf(name, sizeof(name), *image == '[' ? "%.256s" : "[%.256s]", image);
	return auxflow_arena_string(&functions->names, name);
}

static uint32_t describe(struct functions *functions, const struct edge_end *place)
{
	const struct function_bounds *bounds = &place->bounds;
	struct auxflow_edge here = { .from = place->address, .cpumode = place->cpumode };
	struct function function = {
		.public = { bounds->map->image, bounds->symbol, is_kernel_address(place->address) },
		.flags = auxflow_wants_edge(functions->session, place->context, &here)
				 ? AUXFLOW_MOVE_WANTED
				 : 0,
		.map = bounds->map,
		.start = bounds->start,
		.is_cold = is_cold(place),
		.has_bounds = bounds->start != BOUNDS_UNKNOWN,
	};

	if (bounds->symbol)
		function.role = place->name ? role_by_name(place->name) : ROLE_STUB;
	else if (function.has_bounds)
		function.role =
			bounds_is_part(bounds)
				? ROLE_STUB
				: role_by_code(place->space,
					       place->address - (bounds->offset - bounds->start));
	if (!bounds->symbol && !(function.name = invent_name(functions, bounds)))
		return FUNCTION_NONE;
	return add(functions, &function);
}

static bool has_name(const struct function *function, const struct edge_end *place)
{
	const struct symbol *symbol = private_symbol(function->public.symbol);

	return function->public.image == place->bounds.map->image && symbol && !symbol->is_stub &&
	       length_without_cold(symbol_true_name(symbol)) == place->name_length &&
	       !memcmp(symbol_true_name(symbol), place->name, place->name_length);
}

/*
 * The function of a symbol that is met for the first time, coming from @source. Symbols of one name
 * are one function only if one is a cold part, or if a JIT has compiled the function again.
 */
static uint32_t function_named(struct functions *functions, const struct edge_end *place,
			       uint32_t source)
{
	struct auxflow_image *image = place->bounds.map->image;

	if (is_cold(place) && has_name(&functions->items[source], place))
		return source;

	uint64_t key = auxflow_hash_bytes((uintptr_t)image, place->name, place->name_length);
	uint32_t *last =
		auxflow_table_entry(&functions->by_name, key, &functions->names, sizeof(*last));

	if (!last)
		return FUNCTION_NONE;

	struct function *known = &functions->items[*last];

	if (!has_name(known, place) || !(is_cold(place) || known->is_cold ||
					 auxflow_image_kind(image) == AUXFLOW_IMAGE_ANONYMOUS))
		return *last = describe(functions, place);
	if (known->is_cold && !is_cold(place)) {
		known->public.symbol = place->bounds.symbol;
		known->start = place->bounds.start;
		known->is_cold = false;
	}
	return *last;
}

/* @source is the function at the start of the edge, if that is known. NONE if out of memory. */
static uint32_t function_at(struct functions *functions, const struct edge_end *place,
			    uint32_t source)
{
	if (!place->bounds.map)
		return FUNCTION_UNKNOWN;

	const struct auxflow_image *image = place->bounds.map->image;
	uint64_t key = auxflow_hash(auxflow_hash(0, (uintptr_t)image), place->bounds.start);
	struct {
		const struct auxflow_image *image;
		uint64_t start;
		uint32_t function;
	} * known;

	while ((known = auxflow_table_entry(&functions->by_start, key++, &functions->names,
					    sizeof(*known))) &&
	       known->function)
		if (known->image == image && known->start == place->bounds.start)
			return known->function;
	if (!known)
		return FUNCTION_NONE;
	known->image = image;
	known->start = place->bounds.start;
	known->function =
		place->name ? function_named(functions, place, source) : describe(functions, place);
	return known->function;
}

/* A call within a function only pushes an address, as a retpoline or "call 1f; 1: pop" does. */
static bool is_no_call(const struct functions *functions, const struct auxflow_edge *edge,
		       const struct edge_info *info)
{
	if (edge->flags & (AUXFLOW_FLAG_INTERRUPT | AUXFLOW_FLAG_SYSCALL))
		return false;
	/* Some of the kernel's thunks call each other. */
	if (info->traits & FROM_STUB && info->traits & TO_STUB && is_kernel_address(edge->from))
		return true;
	if (info->from != info->to || info->traits & TO_ENTRY)
		return false;
	return functions->items[info->to].has_bounds || edge->to == edge->from + edge->length;
}

/* An exception may land in a cold part, so an indirect jump into a stub's middle needs a look. */
static bool stays_in_frame(const struct edge_info *info)
{
	return info->from == info->to ||
	       (info->traits & TO_STUB &&
		(info->traits & (IS_INDIRECT | FROM_STUB | TO_ENTRY)) != IS_INDIRECT);
}

static enum action action_of(const struct functions *functions, const struct auxflow_edge *edge,
			     const struct edge_info *info)
{
	if (!edge->from)
		return edge->to ? ACTION_BEGIN : ACTION_NONE;
	if (!edge->to || edge->flags & AUXFLOW_FLAG_TRACE_END)
		return ACTION_END;
	if (functions->items[info->from].role == ROLE_SWITCH && !is_kernel_address(edge->from) &&
	    (edge->flags & AUXFLOW_FLAG_RETURN || info->traits & IS_INDIRECT))
		return ACTION_SWITCH;
	if (edge->flags & AUXFLOW_FLAG_RETURN)
		return ACTION_RETURN;
	if (!(edge->flags & AUXFLOW_FLAG_CALL))
		return stays_in_frame(info) ? ACTION_STAY : ACTION_JUMP;
	if (is_no_call(functions, edge, info))
		return ACTION_STAY;
	return functions->items[info->to].role == ROLE_PLAIN ? ACTION_CALL : ACTION_SPECIAL_CALL;
}

static uint8_t traits_of_target(const struct edge_end *place, const struct auxflow_edge *edge)
{
	bool is_entry = place->bounds.map && place->bounds.offset == place->bounds.start;
	bool from_outside = !edge->from || is_kernel_address(edge->from);

	bool is_jump = !(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN));
	uint8_t traits = is_entry && !is_cold(place) ? TO_ENTRY : 0;

	if ((from_outside || (is_jump && is_entry)) && bounds_is_program_entry(&place->bounds))
		traits |= from_outside ? TO_PROGRAM : TO_START;
	return traits;
}

static bool classify_edge(struct functions *functions, const struct auxflow_context *context,
			  const struct auxflow_edge *edge, struct edge_info *info)
{
	struct auxflow_x86_instruction branch;

	if (edge->from) {
		struct edge_end from = edge_end_at(context, edge->from);

		info->from = function_at(functions, &from, FUNCTION_NONE);
		info->traits |= functions->items[info->from].role == ROLE_STUB ? FROM_STUB : 0;
	}
	if (edge->to) {
		struct edge_end to = edge_end_at(context, edge->to);

		info->to = function_at(functions, &to, info->from);
		if (info->traits & FROM_STUB && functions->items[info->to].role == ROLE_PLAIN &&
		    code_enters_resolver(to.space, edge->from))
			functions->items[info->to].role = ROLE_RESOLVER;
		info->traits |= functions->items[info->to].role == ROLE_STUB ? TO_STUB : 0;
		info->call_flags = AUXFLOW_MOVE_CALLED | functions->items[info->to].flags;
		info->traits |= traits_of_target(&to, edge);
	}
	info->skip = edge->flags & AUXFLOW_FLAG_ASYNC ? 0 : edge->length;
	if (info->from != info->to && !(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)) &&
	    auxflow_x86_decode(edge->bytes, edge->length, true, &branch) &&
	    branch.branch == AUXFLOW_X86_INDIRECT)
		info->traits |= IS_INDIRECT;
	info->action = action_of(functions, edge, info);
	if (info->action < ACTION_BEGIN && !is_kernel_address(edge->from ^ edge->to))
		info->traits |= IS_ORDINARY;
	return (info->from || !edge->from) && (info->to || !edge->to);
}

const struct edge_info *edge_info_of(struct functions *functions,
				     const struct auxflow_context *context,
				     const struct space_ids *ids, const struct auxflow_edge *edge)
{
	uint64_t key = edge_info_key(ids, edge);
	struct edge_info *info = &functions->edge_infos[key % EDGE_INFO_SLOTS];

	if (key && info->key == key)
		return info;
	*info = (struct edge_info){ 0 };
	if (!classify_edge(functions, context, edge, info))
		return NULL;
	info->key = key;
	return info;
}
