/*
 * A function's total must count a moment once, however often the function is on the stack. So each
 * thread keeps its share of the total, and a call that ends sets that share to what it was when the
 * call began, plus the call's time.
 */
#include "measure.h"

#include <stdlib.h>

/* The upper segment has its own sum: the frames below may turn out to have ended before it. */
struct share {
	uint64_t sums[2];
	uint64_t segment; /* which upper segment sums[1] is from */
	uint64_t lower;	  /* which lower segment both are from */
};

struct open_call {
	struct share *share;
	uint64_t before;
};

struct thread_totals {
	struct auxflow_table shares;
	struct auxflow_arena arena;
	struct open_call *open; /* by depth */
	size_t capacity;
	uint32_t marker;
	uint64_t segment; /* changes when an upper segment begins or ends */
	uint64_t lower;	  /* changes when a lower one does */
};

void measure_free_thread(void *data)
{
	struct thread_totals *totals = data;

	auxflow_table_free(&totals->shares, NULL);
	auxflow_arena_free(&totals->arena);
	free(totals->open);
	free(totals);
}

void measure_free(struct measure *measure)
{
	auxflow_calls_destroy(measure->calls);
	for (size_t i = 0; i < measure->count; i++)
		if (measure->records[i])
			free(measure->records[i]->slowest.items);
	auxflow_arena_free(&measure->arena);
	free(measure->records);
}

/* What follows @start in @text, or NULL if it does not start so. */
static const char *after(const char *text, const char *start)
{
	size_t length = strlen(start);

	return strncmp(text, start, length) ? NULL : text + length;
}

/* A C++ function may be named without its parameters, and any as "script" names it. */
static bool is_named(const struct measure *measure, uint32_t function)
{
	const struct auxflow_symbol *symbol =
		auxflow_calls_function(measure->calls, function)->symbol;
	const char *rest = after(auxflow_calls_name(measure->calls, function), measure->chosen);

	return (rest && (!*rest || *rest == '(')) ||
	       (symbol && !strcmp(auxflow_symbol_name(symbol), measure->chosen));
}

static bool may_be_labelled(const struct measure *measure, uint32_t function)
{
	const char *rest = after(measure->chosen, auxflow_calls_name(measure->calls, function));

	return rest && after(rest, " (");
}

bool measure_is_chosen(const struct measure *measure, uint32_t function, const char *label)
{
	return measure->records[function]->chosen &&
	       (is_named(measure, function) || !strcmp(label, measure->chosen));
}

static struct function_times *add_function(struct measure *measure, const struct auxflow_move *move)
{
	uint32_t function = move->function;
	struct function_times *record = auxflow_arena_alloc(&measure->arena, sizeof(*record));

	if (!record || auxflow_grow(&measure->records, &measure->capacity, (size_t)function + 1,
				    sizeof(struct function_times *)))
		return NULL;
	while (measure->count <= function)
		measure->records[measure->count++] = NULL;
	record->wanted = move->flags & AUXFLOW_MOVE_WANTED;
	record->chosen = record->wanted && measure->chosen &&
			 (is_named(measure, function) || may_be_labelled(measure, function));
	return measure->records[function] = record;
}

static struct share *find_share(struct thread_totals *totals, uint32_t function)
{
	return auxflow_table_entry(&totals->shares, function, &totals->arena, sizeof(struct share));
}

static void update_share(const struct thread_totals *totals, struct share *share)
{
	if (share->segment == totals->segment)
		return;

	uint64_t sum = share->lower == totals->lower ? share->sums[0] + share->sums[1] : 0;

	*share = (struct share){ { sum, 0 }, totals->segment, totals->lower };
}

static bool is_upper(const struct thread_totals *totals, const struct auxflow_move *move)
{
	return totals->marker && move->depth > totals->marker;
}

static bool enter(struct measure *measure, const struct auxflow_move *move)
{
	struct thread_totals *totals = move->thread->data;
	struct function_times *record =
		move->function < measure->count ? measure->records[move->function] : NULL;

	if ((!record && !(record = add_function(measure, move))) ||
	    (move->depth >= totals->capacity &&
	     auxflow_grow(&totals->open, &totals->capacity, (size_t)move->depth + 1,
			  sizeof(*totals->open))))
		return false;
	if (record->thread != move->thread->number) {
		if (!(record->share = find_share(totals, move->function)))
			return false;
		record->thread = move->thread->number;
	}

	struct share *share = record->share;
	bool upper = is_upper(totals, move);

	update_share(totals, share);
	/* An inferred frame is as old as its segment. */
	totals->open[move->depth] =
		(struct open_call){ share,
				    move->kind == AUXFLOW_MOVE_INFER ? 0 : share->sums[upper] };
	return true;
}

static bool note_chosen(struct measure *measure, struct auxflow_heap *heap,
			const struct auxflow_move *move)
{
	const struct auxflow_thread *thread = move->thread;
	uint64_t duration = move->time - move->start;
	bool is_full = heap->count >= measure->most_slowest;

	if (is_full && (!heap->count || duration <= heap->items[0].key))
		return true;

	struct slow_call *call = is_full ? auxflow_heap_pop(heap)
					 : auxflow_arena_alloc(&measure->arena, sizeof(*call));

	if (!call)
		return false;
	*call = (struct slow_call){ move->start,	 move->time,   thread->pid, thread->tid,
				    thread->machine_pid, thread->comm, NULL };
	return !auxflow_heap_push(heap, duration, call);
}

static bool time_call(struct measure *measure, const struct auxflow_move *move)
{
	struct function_times *record = measure->records[move->function];

	return histogram_add(&record->durations, move->time - move->start, &measure->arena) &&
	       (!record->chosen || note_chosen(measure, &record->slowest, move));
}

static bool leave(struct measure *measure, const struct auxflow_move *move)
{
	const struct thread_totals *totals = move->thread->data;
	const struct open_call *call = &totals->open[move->depth];
	struct function_times *record = measure->records[move->function];
	uint64_t duration = move->time - move->start;
	uint64_t *sum = &call->share->sums[is_upper(totals, move)];

	update_share(totals, call->share);
	record->total += call->before + duration - *sum;
	*sum = call->before + duration;
	record->self += move->self;
	record->calls += move->flags & AUXFLOW_MOVE_CALLED;
	return move->flags & AUXFLOW_MOVE_PARTIAL || time_call(measure, move);
}

static bool change_segment(const struct auxflow_move *move)
{
	struct thread_totals *totals = move->thread->data;

	if (!totals && !(totals = move->thread->data = calloc(1, sizeof(*totals))))
		return false;
	totals->marker = move->kind == AUXFLOW_MOVE_OPEN ? move->depth : 0;
	totals->lower += move->kind == AUXFLOW_MOVE_OPEN && !move->depth;
	totals->segment++;
	return true;
}

int measure_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error)
{
	for (const struct auxflow_move *move = moves; move < moves + count; move++) {
		bool taken;

		if (move->kind == AUXFLOW_MOVE_LEAVE)
			taken = leave(self, move);
		else if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER)
			taken = enter(self, move);
		else if (move->kind == AUXFLOW_MOVE_SPAN)
			taken = time_call(self, move);
		else
			taken = change_segment(move);
		if (!taken)
			return auxflow_out_of_memory(error);
	}
	return 0;
}
