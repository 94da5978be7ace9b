#include "command/window_searches.h"

#include <inttypes.h>
#include <private/host.h>
#include <stdlib.h>

static int create_end(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct search *search = *self;

	search->setup = *setup;
	setup->needs->kinds |= AUXFLOW_STEP_BRANCH;
	setup->rough_order = true;
	return !setup->trace->timeless;
}

static int summarize_end(void *self, void **worker, const struct auxflow_flow *flow,
			 struct auxflow_text *summary, struct auxflow_error *error)
{
	const struct auxflow_setup *setup = &((struct search *)self)->setup;
	uint64_t last = 0;

	for (size_t i = flow->run_count; i--;) {
		const struct auxflow_run *run = &flow->runs[i];
		uint32_t count = run->count;

		while (count && !auxflow_wants_time(setup->itrace, run->steps[count - 1].time))
			count--;
		if (count && run->steps[count - 1].time > last &&
		    auxflow_wants_context(setup->session, &run->origin->context))
			last = run->steps[count - 1].time;
	}
	auxflow_text_append(summary, &last, sizeof(last));
	return summary->failed ? auxflow_out_of_memory(error) : 0;
}

static int combine_end(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		       struct auxflow_error *error)
{
	struct search *search = self;
	uint64_t last = *(const uint64_t *)summary->data;

	search->found.end = last > search->found.end ? last : search->found.end;
	return 0;
}

struct call {
	uint64_t start, end;
	uint32_t function, depth;
	int32_t tid;
	uint32_t is_partial;
};

/* Those calls of one function that may be the one that is sought. */
struct candidates {
	struct call *items;
	size_t count, capacity;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Calls can start within one tick of the clock. A caller then comes before its callees. */
static int earliest_first(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	if (a->start != b->start)
		return ORDER(a->start, b->start);
	if (a->tid != b->tid)
		return ORDER(a->tid, b->tid);
	return a->depth != b->depth ? ORDER(a->depth, b->depth) : ORDER(a->end, b->end);
}

/* As in "auxflow latency", a call that was not seen whole has no length to compete with. */
static int slowest_first(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	if (a->is_partial != b->is_partial)
		return ORDER(a->is_partial, b->is_partial);
	if (a->end - a->start != b->end - b->start)
		return ORDER(b->end - b->start, a->end - a->start);
	return earliest_first(a, b);
}

static void keep_best(const struct search *search, struct candidates *list)
{
	uint64_t wanted = search->number ? search->number : 1;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items),
		      search->number ? earliest_first : slowest_first);
	list->count = list->count < wanted ? list->count : wanted;
}

static bool add_call(const struct search *search, struct candidates *list, struct call call)
{
	if (!list || auxflow_grow(&list->items, &list->capacity, list->count + 1, sizeof(call)))
		return false;
	list->items[list->count++] = call;
	if (list->count / 2 > search->number + 1)
		keep_best(search, list);
	return true;
}

/* Says whether @move ends a call that may be the one, and describes that in @call. */
static bool ends_call(const struct search *search, struct auxflow_search *names,
		      const struct auxflow_move *move, struct call *call)
{
	/* The first part of a suspended call is partial, and must not count beside its span. */
	bool ends = (move->kind == AUXFLOW_MOVE_LEAVE && move->flags & AUXFLOW_MOVE_CALLED) ||
		    (move->kind == AUXFLOW_MOVE_SPAN && !search->number);

	if (!ends || !auxflow_search_may_match(names, search->calls, move->function))
		return false;
	*call = (struct call){
		move->start,
		move->time,
		move->function,
		move->depth,
		move->thread->tid,
		move->kind == AUXFLOW_MOVE_LEAVE && move->flags & AUXFLOW_MOVE_PARTIAL
	};
	return true;
}

static int summarize_moves(void *self, void **worker, const struct auxflow_move *moves,
			   size_t count, struct auxflow_text *out, struct auxflow_error *error)
{
	const struct search *search = self;
	struct auxflow_search *names = *worker ? *worker : (*worker = calloc(1, sizeof(*names)));
	struct call call;

	if (!names)
		return auxflow_out_of_memory(error);
	names->wanted = search->function;
	for (size_t i = 0; i < count; i++)
		if (ends_call(search, names, &moves[i], &call))
			auxflow_text_append(out, &call, sizeof(call));
	return out->failed ? auxflow_out_of_memory(error) : 0;
}

static void free_names(void *self, void *worker)
{
	auxflow_text_free(&((struct auxflow_search *)worker)->answers);
	free(worker);
}

static bool note_call(struct search *search, struct call call)
{
	return add_call(search,
			auxflow_table_entry(&search->by_function, call.function, &search->arena,
					    sizeof(struct candidates)),
			call);
}

static bool note_summary(struct search *search, const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);

	for (size_t i = 0; i < detail->size / sizeof(struct call); i++) {
		struct call call = ((const struct call *)detail->summary)[i];

		call.depth += move->depth;
		if (!note_call(search, call))
			return false;
	}
	return true;
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct search *search = self;
	struct call call;

	for (const struct auxflow_move *move = moves; move < moves + count; move++)
		if (move->kind == AUXFLOW_MOVE_SUMMARY
			    ? !note_summary(search, move)
			    : ends_call(search, &search->names, move, &call) &&
				      !note_call(search, call))
			return auxflow_out_of_memory(error);
	return 0;
}

static int create_call(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct search *search = *self;
	struct auxflow_calls_options options = {
		.size = sizeof(options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.self = search,
		.take = take,
		.spans = true,
		.summarize = summarize_moves,
		.free_worker = free_names,
		.inlines = search->inlines,
	};

	if (setup->trace->timeless)
		return 0;
	search->setup = *setup;
	search->names.wanted = search->function;
	setup->rough_order = true;
	search->calls = auxflow_calls_create(setup, &options, error);
	return search->calls ? 1 : -1;
}

static int summarize_call(void *self, void **worker, const struct auxflow_flow *flow,
			  struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_calls_summarize(((struct search *)self)->calls, worker, flow, summary,
				       error);
}

static int combine_call(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
			struct auxflow_error *error)
{
	return auxflow_calls_combine(((struct search *)self)->calls, flow, summary, error);
}

static void free_worker(void *self, void *worker)
{
	auxflow_calls_free_worker(((struct search *)self)->calls, worker);
}

static bool gather(struct search *search, struct candidates *all)
{
	for (size_t i = 0; i < search->by_function.capacity; i++) {
		const struct candidates *list = search->by_function.slots[i].value;
		int matches = list ? auxflow_search_matches(search->calls, list->items->function,
							    search->function)
				   : 0;

		if (matches < 0)
			return false;
		for (size_t j = 0; matches && j < list->count; j++)
			if (!add_call(search, all, list->items[j]))
				return false;
	}
	keep_best(search, all);
	return true;
}

static int choose(struct search *search, const struct candidates *all, struct auxflow_error *error)
{
	const char *path = auxflow_session_source(search->setup.session)->recording->path;

	if (!all->count) {
		search->is_unknown = true;
		return auxflow_search_fail(search->calls, path, search->function, error);
	}
	if (all->count < search->number)
		return auxflow_fail(error, "%s: only %zu call%s of '%s' began in what was decoded",
				    path, all->count, all->count == 1 ? "" : "s", search->function);

	const struct call *call = &all->items[all->count - 1];

	search->found = (struct auxflow_time_range){ call->start, call->end };
	search->tid = call->tid;
	search->is_partial = call->is_partial;
	return 0;
}

static int flush_call(void *self, struct auxflow_error *error)
{
	struct search *search = self;
	struct candidates all = { 0 };

	if (auxflow_calls_finish(search->calls, error))
		return -1;

	int result =
		gather(search, &all) ? choose(search, &all, error) : auxflow_out_of_memory(error);

	free(all.items);
	return result;
}

static void free_candidates(void *list)
{
	free(((struct candidates *)list)->items);
}

static void destroy_call(void *self)
{
	struct search *search = self;

	auxflow_calls_destroy(search->calls);
	auxflow_table_free(&search->by_function, free_candidates);
	auxflow_arena_free(&search->arena);
	auxflow_text_free(&search->names.answers);
}

struct auxflow_module *search_open(struct search *search, struct auxflow_error *error)
{
	static const struct auxflow_plugin end = { .name = "--last",
						   .create = create_end,
						   .summarize = summarize_end,
						   .combine = combine_end };
	static const struct auxflow_plugin call = { .name = "--around",
						    .create = create_call,
						    .summarize = summarize_call,
						    .combine = combine_call,
						    .free_worker = free_worker,
						    .flush = flush_call,
						    .destroy = destroy_call };

	return auxflow_module_wrap(search->function ? &call : &end, search, error);
}
