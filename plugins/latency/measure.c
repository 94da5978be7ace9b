/*
 * A function's total must count a moment once, however often the function is on the stack. So each
 * thread keeps its share of the total, and a call that ends sets that share to what it was when the
 * call began, plus the call's time.
 */
#include "measure.h"

#include "summary.h"

#include <stdlib.h>

#define SHARES_IN_PAGE 16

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
	struct share **pages; /* by function, in pages of SHARES_IN_PAGE; NULL until it runs one */
	size_t page_count, page_capacity;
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

	free(totals->pages);
	auxflow_arena_free(&totals->arena);
	free(totals->open);
	free(totals);
}

void measure_free(struct measure *measure)
{
	auxflow_calls_destroy(measure->calls);
	for (struct function_times *record = measure->first_chosen; record;
	     record = record->next_chosen) {
		selection_free(&record->slowest);
		selection_free(&record->sample);
	}
	sums_free(&measure->sums);
	auxflow_text_free(&measure->pending);
	auxflow_text_free(&measure->search.answers);
	auxflow_arena_free(&measure->arena);
	free(measure->records);
}

static struct function_times *add_function(struct measure *measure, uint32_t function)
{
	struct function_times *record = auxflow_arena_alloc(&measure->arena, sizeof(*record));

	if (!record || auxflow_grow(&measure->records, &measure->capacity, (size_t)function + 1,
				    sizeof(struct function_times *)))
		return NULL;
	while (measure->count <= function)
		measure->records[measure->count++] = NULL;
	record->chosen = auxflow_search_may_match(&measure->search, measure->calls, function);
	if (record->chosen) {
		record->next_chosen = measure->first_chosen;
		measure->first_chosen = record;
	}
	return measure->records[function] = record;
}

static inline struct function_times *record_of(struct measure *measure, uint32_t function)
{
	struct function_times *record =
		function < measure->count ? measure->records[function] : NULL;

	return record ? record : add_function(measure, function);
}

static struct share *add_page(struct thread_totals *totals, size_t page)
{
	if (auxflow_grow(&totals->pages, &totals->page_capacity, page + 1, sizeof(struct share *)))
		return NULL;
	while (totals->page_count <= page)
		totals->pages[totals->page_count++] = NULL;
	return totals->pages[page] =
		       auxflow_arena_alloc(&totals->arena, SHARES_IN_PAGE * sizeof(struct share));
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

/* Returns the thread's share of a function, up to date; or NULL if out of memory. */
static inline struct share *share_of(struct thread_totals *totals, uint32_t function)
{
	size_t page = function / SHARES_IN_PAGE;
	struct share *shares = page < totals->page_count ? totals->pages[page] : NULL;

	if (!shares && !(shares = add_page(totals, page)))
		return NULL;
	update_share(totals, &shares[function % SHARES_IN_PAGE]);
	return &shares[function % SHARES_IN_PAGE];
}

/* An inlined frame may be known as a call only when it is left. */
static bool tell_keeper(const struct measure *measure, const struct function_times *record,
			const struct auxflow_move *move)
{
	return !record->chosen || !measure->keeper ||
	       !(move->flags & (AUXFLOW_MOVE_CALLED | AUXFLOW_MOVE_INLINED)) ||
	       keeper_take(measure->keeper, move);
}

static bool enter(struct measure *measure, const struct auxflow_move *move)
{
	struct thread_totals *totals = move->thread->data;
	struct function_times *record = record_of(measure, move->function);
	struct share *share = share_of(totals, move->function);

	if (!record || !share ||
	    (move->depth >= totals->capacity &&
	     auxflow_grow(&totals->open, &totals->capacity, (size_t)move->depth + 1,
			  sizeof(*totals->open))))
		return false;
	/* An inferred frame is as old as its segment. */
	totals->open[move->depth] = (struct open_call){
		share, move->kind == AUXFLOW_MOVE_INFER ? 0 : share->sums[is_upper(totals, move)]
	};
	return tell_keeper(measure, record, move);
}

static bool note_chosen(struct measure *measure, const struct auxflow_thread *thread,
			const struct chosen_call *ended, enum call_steps steps)
{
	struct function_times *record = measure->records[ended->function];
	uint64_t duration = ended->end - ended->start, key = thread_key(thread);
	uint64_t draw =
		measure->keeper ? auxflow_hash(auxflow_hash(key, ended->start), ended->end) : 0;
	bool is_drawn = measure->keeper && draw >= record->sample.floor;

	if (!record->chosen)
		return true;
	if (ended->flags & AUXFLOW_MOVE_PARTIAL) {
		bool began = ended->flags & AUXFLOW_MOVE_CALLED;

		record->broken += began;
		if (began && duration > record->longest_broken)
			record->longest_broken = duration;
		return true;
	}
	if (duration < record->slowest.floor && !is_drawn)
		return true;

	struct timed_call call = { .merit = duration,
				   .start = ended->start,
				   .end = ended->end,
				   .thread = key,
				   .pid = thread->pid,
				   .tid = thread->tid,
				   .machine_pid = thread->machine_pid,
				   .steps = steps,
				   .comm = thread->comm };

	if (!selection_add(&record->slowest, &call, measure->most_slowest))
		return false;
	call.merit = draw;
	return !is_drawn || selection_add(&record->sample, &call, SAMPLED_CALLS);
}

static bool time_call(struct measure *measure, const struct auxflow_move *move)
{
	struct function_times *record = measure->records[move->function];
	bool is_span = move->kind == AUXFLOW_MOVE_SPAN;
	uint64_t duration = move->time - move->start;

	if ((is_span || !(move->flags & AUXFLOW_MOVE_PARTIAL)) &&
	    !histogram_add(&record->durations, duration, duration, 1, &measure->arena))
		return false;
	if (!record->chosen)
		return true;
	/* Its first part has been counted as a call without an end. */
	record->broken -= is_span && record->broken;
	return note_chosen(measure, move->thread,
			   &(struct chosen_call){ move->start, move->time, move->function,
						  is_span ? 0 : move->flags },
			   is_span ? STEPS_SCATTERED : STEPS_NOT_ASKED_FOR);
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
	return time_call(measure, move) && tell_keeper(measure, record, move);
}

/* A summary that does not lie in the batch's buffer may be gone by then, and is added at once. */
static bool leave_for_workers(struct measure *measure, const struct summary_head *head)
{
	size_t offset = measure->batch ? (uintptr_t)head - (uintptr_t)measure->batch->data : 0;

	if (!measure->batch || offset >= measure->batch->length)
		return sums_add(&measure->sums, head, &(size_t){ 0 }, 1);
	auxflow_text_append(&measure->pending, &offset, sizeof(offset));
	return !measure->pending.failed;
}

/* Only the shares and the chosen calls need the order. The rest is left for the workers. */
static bool add_summary(struct measure *measure, const struct auxflow_move *move)
{
	struct thread_totals *totals = move->thread->data;
	const struct summary_head *head = auxflow_move_detail(move)->summary;
	const struct summed_function *functions = summary_functions(head);
	const struct chosen_call *chosen = summary_chosen(head);

	for (const struct summed_function *sum = functions; sum < functions + head->functions;
	     sum++) {
		struct share *share = sum->total ? share_of(totals, sum->function) : NULL;

		if (share)
			share->sums[totals->marker != 0] += sum->total;
		else if (sum->total)
			return false;
	}
	for (const struct chosen_call *call = chosen; call < chosen + head->chosen; call++)
		if (!record_of(measure, call->function) ||
		    !note_chosen(measure, move->thread, call, STEPS_NOT_ASKED_FOR))
			return false;
	return leave_for_workers(measure, head);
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

/*
 * With --function, no figure of another function is shown. The filters judge each frame, since an
 * inlined function may pass them in one caller and not in another.
 */
static bool is_of_no_use(struct measure *measure, const struct auxflow_move *move)
{
	bool has_function = move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_LEAVE ||
			    move->kind == AUXFLOW_MOVE_INFER || move->kind == AUXFLOW_MOVE_SPAN;

	if (has_function && !(move->flags & AUXFLOW_MOVE_WANTED))
		return true;
	return measure->search.wanted && has_function &&
	       !auxflow_search_may_match(&measure->search, measure->calls, move->function);
}

int measure_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error)
{
	for (const struct auxflow_move *move = moves; move < moves + count; move++) {
		bool taken;

		if (is_of_no_use(self, move))
			continue;
		if (move->kind == AUXFLOW_MOVE_LEAVE)
			taken = leave(self, move);
		else if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER)
			taken = enter(self, move);
		else if (move->kind == AUXFLOW_MOVE_SUMMARY)
			taken = add_summary(self, move);
		else if (move->kind == AUXFLOW_MOVE_SPAN)
			taken = time_call(self, move);
		else
			taken = change_segment(move);
		if (!taken)
			return auxflow_out_of_memory(error);
	}
	return 0;
}

int measure_summarize(void *self, void **worker, const struct auxflow_move *moves, size_t count,
		      struct auxflow_text *out, struct auxflow_error *error)
{
	const struct measure *measure = self;

	return summary_make(measure->calls, measure->search.wanted, worker, moves, count, out,
			    error);
}

static bool keep_steps(struct measure *measure, const struct auxflow_flow *flow)
{
	for (struct function_times *record = measure->first_chosen; record;
	     record = record->next_chosen) {
		selection_trim(&record->slowest, measure->most_slowest);
		selection_trim(&record->sample, SAMPLED_CALLS);
		if (!keeper_fill(measure->keeper, flow, &record->slowest) ||
		    !keeper_fill(measure->keeper, flow, &record->sample))
			return false;
	}
	return keeper_end_batch(measure->keeper, flow);
}

/* A batch's buffer ends in this once it has been combined, after the offsets of its summaries. */
struct worker_task {
	size_t summaries;
	struct section *sections;
};

int measure_combine(struct measure *measure, const struct auxflow_flow *flow,
		    struct auxflow_text *summary, struct auxflow_error *error)
{
	measure->batch = summary;
	measure->pending.length = 0;

	int result = auxflow_calls_combine(measure->calls, flow, summary, error);
	struct worker_task task = { measure->pending.length / sizeof(size_t), NULL };

	measure->batch = NULL;
	if (result)
		return -1;
	if (measure->keeper && !keep_steps(measure, flow))
		return auxflow_out_of_memory(error);
	task.sections = measure->keeper ? sections_end_batch(&measure->keeper->sections) : NULL;
	auxflow_text_repeat(summary, 0, -summary->length % sizeof(size_t));
	auxflow_text_append(summary, measure->pending.data, measure->pending.length);
	auxflow_text_append(summary, &task, sizeof(task));
	if (summary->failed)
		return auxflow_out_of_memory(error);
	/* Such batches are not synthesized. */
	return flow->is_skipped || !flow->run_count
		       ? measure_synthesize(measure, flow, summary, error)
		       : 0;
}

int measure_synthesize(struct measure *measure, const struct auxflow_flow *flow,
		       struct auxflow_text *summary, struct auxflow_error *error)
{
	struct worker_task *task = (struct worker_task *)(summary->data + summary->length) - 1;
	const size_t *offsets = (const size_t *)task - task->summaries;
	bool is_done = (!task->summaries ||
			sums_add(&measure->sums, summary->data, offsets, task->summaries)) &&
		       sections_write(task->sections, flow);

	*task = (struct worker_task){ 0 };
	return is_done ? 0 : auxflow_out_of_memory(error);
}

static bool add_sum(struct measure *measure, uint32_t function, const struct sum *sum)
{
	struct function_times *record = record_of(measure, function);

	if (!record)
		return false;
	record->calls += sum->calls;
	record->total += sum->total;
	record->self += sum->self;
	histogram_merge(&record->durations, &sum->durations);
	return true;
}

int measure_finish(struct measure *measure, struct auxflow_error *error)
{
	if (auxflow_calls_finish(measure->calls, error))
		return -1;
	for (const struct sum_table *table = measure->sums.tables;
	     table < measure->sums.tables + SUM_TABLES; table++)
		for (uint32_t i = 0; i < table->count; i++)
			if (table->by_function[i] && !add_sum(measure, i, table->by_function[i]))
				return auxflow_out_of_memory(error);
	return 0;
}
