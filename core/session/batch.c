#include "session/batch.h"

#include "util/numbers.h"

#include <stdlib.h>

void auxflow_hold_put(struct auxflow_hold *hold)
{
	if (hold && !--hold->references)
		hold->release(hold);
}

static void free_origin(struct auxflow_hold *hold)
{
	free((char *)hold - offsetof(struct held_origin, hold));
}

const struct auxflow_origin *auxflow_origin_create(const struct auxflow_origin *origin,
						   struct auxflow_hold **hold)
{
	struct held_origin *held = malloc(sizeof(*held));

	if (!held)
		return NULL;
	*held = (struct held_origin){ *origin, { .references = 1, .release = free_origin } };
	*hold = &held->hold;
	return &held->origin;
}

int batch_hold(struct batch *batch, struct auxflow_hold *hold)
{
	if (hold->last_batch == batch->serial)
		return 0;
	if (auxflow_grow(&batch->holds, &batch->hold_capacity, batch->hold_count + 1,
			 sizeof(*batch->holds)))
		return -1;
	batch->holds[batch->hold_count++] = hold;
	hold->references++;
	hold->last_batch = batch->serial;
	return 0;
}

int batch_hold_steps(struct batch *batch, const struct auxflow_origin *origin,
		     struct auxflow_hold *hold)
{
	if (origin->queue >= batch->queue_count)
		batch->queue_count = origin->queue + 1;
	return batch_hold(batch, hold) || batch_hold(batch, &((struct held_origin *)origin)->hold)
		       ? -1
		       : 0;
}

int batch_defer_runs(struct batch *batch, const struct deferred_runs *deferred, size_t size,
		     uint32_t step_count)
{
	struct deferred_runs *copy = auxflow_arena_copy(&batch->arena, deferred, size);

	if (!copy || auxflow_grow(&batch->runs, &batch->run_capacity, batch->run_count + 1,
				  sizeof(*batch->runs)))
		return -1;
	*copy = (struct deferred_runs){ deferred->list, batch->next_order, batch->run_count, NULL };
	*(batch->deferred ? &batch->last_deferred->next : &batch->deferred) = copy;
	batch->last_deferred = copy;
	/* No later run may be joined to this one. */
	batch->runs[batch->run_count++].origin = NULL;
	batch->next_order += step_count;
	return 0;
}

struct auxflow_sample *batch_post(struct batch *batch, enum auxflow_sample_kind kind)
{
	struct auxflow_samples *posted = &batch->posted;
	struct auxflow_extra *extra = auxflow_arena_alloc(&batch->arena, sizeof(*extra));
	struct auxflow_edge *edge = auxflow_arena_alloc(&batch->arena, sizeof(*edge));

	if (!extra || !edge ||
	    auxflow_grow(&posted->items, &posted->capacity, posted->count + 1,
			 sizeof(*posted->items)))
		return NULL;
	posted->items[posted->count] = (struct auxflow_sample){
		.edge = edge, .extra = extra, .order = batch->next_order++, .kind = kind
	};
	return &posted->items[posted->count++];
}

struct copier {
	struct auxflow_arena *arena;
	const struct auxflow_record *from;
	const uint8_t *bytes;
	bool failed;
};

/* What lies within the record's bytes has been copied with them, and keeps its alignment. */
static const void *copy_part(struct copier *copier, const void *part, size_t size)
{
	uintptr_t offset = (uintptr_t)part - (uintptr_t)copier->from->bytes;

	if (!part)
		return NULL;
	if (offset <= copier->from->size && size <= copier->from->size - offset)
		return copier->bytes + offset;

	const void *copy = auxflow_arena_copy(copier->arena, part, size);

	copier->failed |= !copy;
	return copy;
}

static void copy_registers(struct copier *copier, struct auxflow_registers *registers)
{
	size_t count = (size_t)__builtin_popcountll(registers->mask);

	registers->values = copy_part(copier, registers->values, count * sizeof(uint64_t));
}

static void copy_values(struct copier *copier, struct auxflow_values *values)
{
	values->counters = copy_part(copier, values->counters,
				     values->counter_count * sizeof(*values->counters));
	values->callchain =
		copy_part(copier, values->callchain, values->callchain_length * sizeof(uint64_t));
	values->branches = copy_part(copier, values->branches,
				     values->branch_count * sizeof(*values->branches));
	values->branch_counters =
		copy_part(copier, values->branch_counters, values->branch_count * sizeof(uint64_t));
	copy_registers(copier, &values->user_registers);
	copy_registers(copier, &values->interrupt_registers);
	values->raw = copy_part(copier, values->raw, values->raw_size);
	values->user_stack = copy_part(copier, values->user_stack, values->user_stack_size);
	values->aux = copy_part(copier, values->aux, values->aux_size);
}

static struct auxflow_record *copy_record(struct copier *copier)
{
	const struct auxflow_record *record = copier->from;
	struct auxflow_record *copy = auxflow_arena_copy(copier->arena, record, sizeof(*record));

	copier->bytes = auxflow_arena_copy(copier->arena, record->bytes, record->size);
	if (!copy || !copier->bytes)
		return NULL;
	copy->bytes = copier->bytes;
	copy->aux = copy_part(copier, record->aux, sizeof(*record->aux));
	copy->error = copy_part(copier, record->error, sizeof(*record->error));
	copy_values(copier, &copy->values);
	return copier->failed ? NULL : copy;
}

int batch_add_notice(struct batch *batch, const struct auxflow_notice *notice)
{
	struct auxflow_arena *arena = &batch->arena;
	struct auxflow_notice copy = { .order = batch->next_order };

	if (notice->record)
		copy.record =
			copy_record(&(struct copier){ .arena = arena, .from = notice->record });
	else if (notice->change)
		copy.change = auxflow_arena_copy(arena, notice->change, sizeof(*notice->change));
	else
		copy.error = auxflow_arena_copy(arena, notice->error, sizeof(*notice->error));
	if (!(copy.record || copy.change || copy.error) ||
	    auxflow_grow(&batch->notices, &batch->notice_capacity, batch->notice_count + 1,
			 sizeof(copy)))
		return -1;
	batch->notices[batch->notice_count++] = copy;
	return 0;
}

static void swap_runs(struct batch *batch)
{
	struct auxflow_run *runs = batch->runs;
	size_t capacity = batch->run_capacity;

	batch->runs = batch->other_runs;
	batch->run_capacity = batch->other_capacity;
	batch->other_runs = runs;
	batch->other_capacity = capacity;
}

int batch_finish_runs(struct batch *batch)
{
	if (!batch->deferred)
		return 0;
	/* Batches overshoot their limit by varying amounts, and growing copies the whole array. */
	if (auxflow_grow(&batch->other_runs, &batch->other_capacity,
			 greater(batch->next_order + 1, 2 * batch->step_limit),
			 sizeof(*batch->runs)))
		return -1;

	struct auxflow_run *end = batch->other_runs;
	size_t copied = 0;

	for (const struct deferred_runs *each = batch->deferred; each; each = each->next) {
		end = mempcpy(end, batch->runs + copied, (each->place - copied) * sizeof(*end));
		end = each->list(each, end);
		copied = each->place + 1;
	}
	end = mempcpy(end, batch->runs + copied, (batch->run_count - copied) * sizeof(*end));
	swap_runs(batch);
	batch->run_count = (size_t)(end - batch->runs);
	batch->deferred = NULL;
	return 0;
}

struct auxflow_flow batch_flow(const struct batch *batch)
{
	return (struct auxflow_flow){
		.runs = batch->runs,
		.run_count = batch->run_count,
		.step_count = batch->next_order - batch->posted.count - batch->notice_count,
		.rare_kinds = batch->rare_kinds,
		.queue_count = batch->queue_count,
		.in_order = batch->in_order,
		.is_skipped = batch->is_skipped,
		.notices = batch->notices,
		.notice_count = batch->notice_count,
	};
}

int batch_copy_record(struct batch *batch, struct auxflow_sample *posted_sample,
		      const struct auxflow_record *record, const struct auxflow_context *context)
{
	struct copier copier = { .arena = &batch->arena, .from = record };
	const struct auxflow_record *copy = copy_record(&copier);

	if (!copy)
		return -1;
	posted_sample->context = copy_part(&copier, context, sizeof(*context));
	posted_sample->event = record->event;
	posted_sample->time = record->values.time;
	posted_sample->period = record->values.period;
	posted_sample->extra->record = copy;
	posted_sample->extra->values = copy->values;
	*(struct auxflow_edge *)posted_sample->edge =
		(struct auxflow_edge){ .from = record->values.ip,
				       .to = record->values.addr,
				       .cpumode = record->values.cpumode };
	return copier.failed ? -1 : 0;
}

void batch_reset(struct batch *batch)
{
	for (size_t i = 0; i < batch->hold_count; i++)
		auxflow_hold_put(batch->holds[i]);
	auxflow_arena_free(&batch->arena);
	batch->hold_count = batch->held_marks = batch->run_count = batch->notice_count = 0;
	batch->posted.count = batch->samples.count = batch->text.length = 0;
	batch->next_order = batch->rare_kinds = batch->queue_count = 0;
	batch->render_time = batch->write_time = 0;
	batch->ordered_seconds = 0;
	batch->skipped = batch->written = 0;
	batch->deferred = NULL;
	batch->synthesized = batch->is_skipped = batch->failed = false;
}

void batch_free(struct batch *batch)
{
	batch_reset(batch);
	free(batch->runs);
	free(batch->other_runs);
	free(batch->holds);
	free(batch->notices);
	free(batch->posted.items);
	free(batch->samples.items);
	auxflow_text_free(&batch->text);
}
