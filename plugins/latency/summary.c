#include "summary.h"

#include "histogram.h"

#include <stdlib.h>

#define MOST_CALLS (AUXFLOW_MOST_MOVES / 2)
#define BIN_SLOTS 4096

_Static_assert(MOST_CALLS <= UINT16_MAX, "a summary counts calls in 16 bits");

struct seen_function {
	uint32_t index; /* in the summary, unless that has another function there */
	uint16_t open;	/* its frames on the stack */
};

/*
 * Nothing is cleared between two summaries. An index into their arrays is used only if it leads to
 * what was sought, and a bin that loses its slot is merely listed twice.
 */
struct worker {
	struct auxflow_search search;
	struct seen_function *seen; /* by function */
	size_t seen_count, seen_capacity;
	struct summary_head head;
	struct auxflow_text chosen;
	uint16_t bin_slots[BIN_SLOTS];
	struct summed_function functions[MOST_CALLS];
	struct summed_bin bins[MOST_CALLS];
};

static bool meet_function(struct worker *worker, uint32_t function)
{
	if (auxflow_grow(&worker->seen, &worker->seen_capacity, (size_t)function + 1,
			 sizeof(*worker->seen)))
		return false;
	while (worker->seen_count <= function)
		worker->seen[worker->seen_count++] = (struct seen_function){ 0 };
	return true;
}

static inline void add_duration(struct worker *worker, uint32_t function, uint64_t duration)
{
	unsigned number = histogram_bin(duration);
	uint16_t *slot = &worker->bin_slots[(function * 0x9e3779b1U >> 16 ^ number) % BIN_SLOTS];
	struct summed_bin *bin = &worker->bins[*slot];

	if (*slot >= worker->head.bins || bin->function != function ||
	    (bin->longest != duration && histogram_bin(bin->longest) != number)) {
		*slot = (uint16_t)worker->head.bins++;
		worker->bins[*slot] = (struct summed_bin){ function, 1, duration, duration };
		return;
	}
	bin->count++;
	bin->least = duration < bin->least ? duration : bin->least;
	bin->longest = duration > bin->longest ? duration : bin->longest;
}

static inline void leave(struct worker *worker, const struct auxflow_move *move)
{
	struct seen_function *seen = &worker->seen[move->function];
	struct summed_function *sum = &worker->functions[seen->index];
	uint64_t duration = move->time - move->start;

	if (seen->index >= worker->head.functions || sum->function != move->function) {
		seen->index = worker->head.functions++;
		sum = &worker->functions[seen->index];
		*sum = (struct summed_function){ .function = move->function };
	}
	sum->calls += move->flags & AUXFLOW_MOVE_CALLED;
	sum->total += --seen->open ? 0 : duration;
	sum->self += move->self;
	if (!(move->flags & AUXFLOW_MOVE_PARTIAL))
		add_duration(worker, move->function, duration);
	if (worker->search.wanted)
		auxflow_text_append(&worker->chosen,
				    &(struct chosen_call){ move->start, move->time, move->function,
							   move->flags },
				    sizeof(struct chosen_call));
}

int summary_make(const struct auxflow_calls *calls, const char *wanted, void **worker,
		 const struct auxflow_move *moves, size_t count, struct auxflow_text *out,
		 struct auxflow_error *error)
{
	struct worker *own = *worker ? *worker : (*worker = calloc(1, sizeof(*own)));

	if (!own)
		return auxflow_out_of_memory(error);
	own->search.wanted = wanted;
	own->head = (struct summary_head){ 0 };
	own->chosen.length = 0;
	for (const struct auxflow_move *move = moves; move < moves + count; move++) {
		if (!(move->flags & AUXFLOW_MOVE_WANTED) ||
		    (wanted && !auxflow_search_may_match(&own->search, calls, move->function)))
			continue;
		if (move->function >= own->seen_count && !meet_function(own, move->function))
			return auxflow_out_of_memory(error);
		if (move->kind == AUXFLOW_MOVE_LEAVE)
			leave(own, move);
		else
			own->seen[move->function].open++;
	}
	own->head.chosen = (uint32_t)(own->chosen.length / sizeof(struct chosen_call));
	auxflow_text_append(out, &own->head, sizeof(own->head));
	auxflow_text_append(out, own->functions, own->head.functions * sizeof(*own->functions));
	auxflow_text_append(out, own->bins, own->head.bins * sizeof(*own->bins));
	auxflow_text_append(out, own->chosen.data, own->chosen.length);
	return out->failed || own->chosen.failed ? auxflow_out_of_memory(error) : 0;
}

void summary_renumber(void *self, void *summary, size_t size, const uint32_t *numbers)
{
	const struct summary_head *head = summary;
	struct summed_function *functions = (struct summed_function *)summary_functions(head);
	struct summed_bin *bins = (struct summed_bin *)summary_bins(head);
	struct chosen_call *chosen = (struct chosen_call *)summary_chosen(head);

	for (uint32_t i = 0; i < head->functions; i++)
		functions[i].function = numbers[functions[i].function];
	for (uint32_t i = 0; i < head->bins; i++)
		bins[i].function = numbers[bins[i].function];
	for (uint32_t i = 0; i < head->chosen; i++)
		chosen[i].function = numbers[chosen[i].function];
}

void summary_free_worker(void *self, void *worker)
{
	struct worker *own = worker;

	auxflow_text_free(&own->search.answers);
	auxflow_text_free(&own->chosen);
	free(own->seen);
	free(own);
}
