#include "calls/functions.h"

#include "symbols/bounds.h"
#include "symbols/tree.h"

#include <auxflow/x86.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One end of an edge. */
struct place {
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
	functions->facts = calloc(FACTS_CACHED, sizeof(*functions->facts));
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		add(functions, &(struct function){ .flags = flags, .name = names[i] });
	return functions->facts && functions->count == AUXFLOW_COUNT(names);
}

void functions_free(struct functions *functions)
{
	free(functions->items);
	free(functions->facts);
	auxflow_table_free(&functions->by_key, NULL);
	auxflow_arena_free(&functions->names);
}

static const struct symbol *insides(const struct auxflow_symbol *symbol)
{
	return (const struct symbol *)symbol;
}

static size_t length_without_cold(const char *name)
{
	const char *cold = strstr(name, ".cold");

	return cold ? (size_t)(cold - name) : strlen(name);
}

static struct place place_of(const struct auxflow_context *context, uint64_t address)
{
	struct place place = { .context = context, .address = address };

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
	if (place.bounds.symbol && !insides(place.bounds.symbol)->is_stub) {
		place.name = insides(place.bounds.symbol)->stored_name;
		place.name_length = length_without_cold(place.name);
	}
	return place;
}

static enum role role_by_name(const char *name)
{
	static const struct {
		const char *pattern;
		enum role role;
	} known[] = {
		{ "__x86_indirect_*", ROLE_STUB }, { "*_return_thunk", ROLE_STUB },
		{ "*_safe_ret", ROLE_STUB },	   { "__llvm_retpoline_*", ROLE_STUB },
		{ "__SCT__*", ROLE_STUB },	   { ".plt*", ROLE_STUB },
		{ "*setjmp", ROLE_SETJMP },	   { "*longjmp*", ROLE_LONGJMP },

		{ "_Unwind_R*", ROLE_LONGJMP },	   { "_Unwind_ForcedUnwind", ROLE_LONGJMP },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(known); i++)
		if (!fnmatch(known[i].pattern, name, 0))
			return known[i].role;
	return ROLE_PLAIN;
}

/* Code without a name is a stub if it starts as a PLT or a retpoline does. */
static enum role role_by_code(const struct place *place)
{
	static const char *const starts[] = {
		"\xff\x35",
		"\xff\x25",
		"\xf2\xff\x25",
		"\xf3\x0f\x1e\xfa\xff\x25",
		"\xf3\x0f\x1e\xfa\xf2\xff\x25",
	};
	static const char capture[] = "\xf3\x90\x0f\xae\xe8";
	const struct function_bounds *bounds = &place->bounds;
	char code[16] = { 0 };

	auxflow_space_read(place->space, bounds->map,
			   place->address - (bounds->offset - bounds->start), code, sizeof(code));
	for (size_t i = 0; i < AUXFLOW_COUNT(starts); i++)
		if (!strncmp(code, starts[i], strlen(starts[i])))
			return ROLE_STUB;
	return code[0] == '\xe8' && !memcmp(code + 5, capture, strlen(capture)) ? ROLE_STUB
										: ROLE_PLAIN;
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

static uint32_t describe(struct functions *functions, const struct place *place)
{
	const struct function_bounds *bounds = &place->bounds;
	struct auxflow_edge here = { .from = place->address, .cpumode = place->cpumode };
	struct function function = {
		.public = { bounds->map->image, bounds->symbol, is_kernel_address(place->address) },
		.flags = auxflow_wants_edge(functions->session, place->context, &here)
				 ? AUXFLOW_MOVE_WANTED
				 : 0,
		.start = bounds->start,
		.has_bounds = bounds->start != BOUNDS_UNKNOWN,
	};

	if (bounds->symbol)
		function.role = place->name ? role_by_name(place->name) : ROLE_STUB;
	else if (function.has_bounds)
		function.role = bounds_is_part(bounds) ? ROLE_STUB : role_by_code(place);
	if (!bounds->symbol && !(function.name = invent_name(functions, bounds)))
		return FUNCTION_NONE;
	return add(functions, &function);
}

static bool is_at(const struct function *function, const struct place *place)
{
	const struct symbol *symbol = insides(function->public.symbol);

	if (function->public.image != place->bounds.map->image)
		return false;
	if (!place->name || !symbol || symbol->is_stub)
		return !place->name && function->start == place->bounds.start;
	return length_without_cold(symbol->stored_name) == place->name_length &&
	       !memcmp(symbol->stored_name, place->name, place->name_length);
}

/* Named functions are told apart by name, so that "f.cold" is "f". NONE if out of memory. */
static uint32_t function_at(struct functions *functions, const struct place *place)
{
	if (!place->bounds.map)
		return FUNCTION_UNKNOWN;

	uint64_t seed = (uintptr_t)place->bounds.map->image;
	uint64_t key = place->name ? auxflow_hash_bytes(seed, place->name, place->name_length)
				   : auxflow_hash(auxflow_hash(0, seed), place->bounds.start);
	const uint32_t *known;

	for (; (known = auxflow_table_get(&functions->by_key, key)); key++) {
		struct function *function = &functions->items[*known];

		if (!is_at(function, place))
			continue;
		if (place->name && !place->name[place->name_length])
			function->public.symbol = place->bounds.symbol;
		return *known;
	}

	uint32_t number = describe(functions, place);
	void *kept = auxflow_arena_copy(&functions->names, &number, sizeof(number));

	return number && kept && !auxflow_table_put(&functions->by_key, key, kept) ? number
										   : FUNCTION_NONE;
}

/* A call within a function only pushes an address, as a retpoline or "call 1f; 1: pop" does. */
static bool is_no_call(const struct functions *functions, const struct auxflow_edge *edge,
		       const struct facts *facts)
{
	if (edge->flags & (AUXFLOW_FLAG_INTERRUPT | AUXFLOW_FLAG_SYSCALL))
		return false;
	/* Some of the kernel's thunks call each other. */
	if (facts->traits & FROM_STUB && facts->traits & TO_STUB && is_kernel_address(edge->from))
		return true;
	if (facts->from != facts->to || facts->traits & TO_ENTRY)
		return false;
	return functions->items[facts->to].has_bounds || edge->to == edge->from + edge->length;
}

/* An exception may land in a cold part, so an indirect jump into a stub's middle needs a look. */
static bool stays_in_frame(const struct facts *facts)
{
	return facts->from == facts->to ||
	       (facts->traits & TO_STUB &&
		(facts->traits & (IS_INDIRECT | FROM_STUB | TO_ENTRY)) != IS_INDIRECT);
}

static enum action action_of(const struct functions *functions, const struct auxflow_edge *edge,
			     const struct facts *facts)
{
	if (!edge->from)
		return edge->to ? ACTION_BEGIN : ACTION_NONE;
	if (!edge->to || edge->flags & AUXFLOW_FLAG_TRACE_END)
		return ACTION_END;
	if (edge->flags & AUXFLOW_FLAG_RETURN)
		return ACTION_RETURN;
	if (!(edge->flags & AUXFLOW_FLAG_CALL))
		return stays_in_frame(facts) ? ACTION_STAY : ACTION_JUMP;
	if (is_no_call(functions, edge, facts))
		return ACTION_STAY;
	return functions->items[facts->to].role == ROLE_PLAIN ? ACTION_CALL : ACTION_CALL_WITH_CARE;
}

static uint8_t traits_of_target(const struct place *place, const struct auxflow_edge *edge)
{
	bool is_cold = place->name && place->name[place->name_length];
	bool is_entry = place->bounds.map && place->bounds.offset == place->bounds.start;
	bool from_outside = !edge->from || is_kernel_address(edge->from);

	return (is_entry && !is_cold ? TO_ENTRY : 0) |
	       (from_outside && bounds_is_program_entry(&place->bounds) ? TO_PROGRAM : 0);
}

static bool study(struct functions *functions, const struct auxflow_context *context,
		  const struct auxflow_edge *edge, struct facts *facts)
{
	struct auxflow_x86_instruction branch;

	if (edge->from) {
		struct place from = place_of(context, edge->from);

		facts->from = function_at(functions, &from);
		facts->traits |= functions->items[facts->from].role == ROLE_STUB ? FROM_STUB : 0;
	}
	if (edge->to) {
		struct place to = place_of(context, edge->to);

		facts->to = function_at(functions, &to);
		facts->traits |= functions->items[facts->to].role == ROLE_STUB ? TO_STUB : 0;
		facts->call_flags = AUXFLOW_MOVE_CALLED | functions->items[facts->to].flags;
		facts->traits |= traits_of_target(&to, edge);
	}
	facts->skip = edge->flags & AUXFLOW_FLAG_ASYNC ? 0 : edge->length;
	if (facts->from != facts->to &&
	    !(edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)) &&
	    auxflow_x86_decode(edge->bytes, edge->length, true, &branch) &&
	    branch.branch == AUXFLOW_X86_INDIRECT)
		facts->traits |= IS_INDIRECT;
	facts->action = action_of(functions, edge, facts);
	if (facts->action < ACTION_BEGIN && !is_kernel_address(edge->from ^ edge->to))
		facts->traits |= IS_ROUTINE;
	return (facts->from || !edge->from) && (facts->to || !edge->to);
}

const struct facts *facts_of(struct functions *functions, const struct auxflow_context *context,
			     struct space_ids ids, const struct auxflow_edge *edge)
{
	struct facts *facts = facts_slot(functions, space_of(ids, edge), edge);

	if (facts_if_known(functions, ids, edge))
		return facts;
	*facts = (struct facts){ .space = space_of(ids, edge) };
	if (!study(functions, context, edge, facts))
		return NULL;
	facts->edge = (uint32_t)edge->id;
	return facts;
}
