#include "perfdata/read/deferred.h"

#include <stdlib.h>

struct held_thread {
	struct held_samples samples;
};

void deferred_init(struct deferred *deferred)
{
	*deferred = (struct deferred){ 0 };
	TAILQ_INIT(&deferred->all);
}

void deferred_free(struct deferred *deferred)
{
	for (struct held_sample *held = TAILQ_FIRST(&deferred->all), *next; held; held = next) {
		next = TAILQ_NEXT(held, in_order);
		free(held);
	}
	free(deferred->taken);
	auxflow_table_free(&deferred->threads, NULL);
	auxflow_arena_free(&deferred->arena);
	auxflow_text_free(&deferred->frames);
	auxflow_text_free(&deferred->chain);
}

static uint64_t thread_key(const struct auxflow_values *values)
{
	return (uint64_t)(uint32_t)values->machine_pid << 32 | (uint32_t)values->tid;
}

int deferred_hold(struct deferred *deferred, const struct auxflow_record *sample)
{
	struct held_thread *thread = auxflow_table_entry(
		&deferred->threads, thread_key(&sample->values), &deferred->arena, sizeof(*thread));
	struct held_sample *held = thread ? malloc(sizeof(*held) + sample->size) : NULL;

	if (!held)
		return -1;
	*held = (struct held_sample){ .thread = thread,
				      .file = sample->file,
				      .file_offset = sample->file_offset };
	memcpy(held->bytes, sample->bytes, sample->size);
	if (TAILQ_EMPTY(&thread->samples))
		TAILQ_INIT(&thread->samples);
	TAILQ_INSERT_TAIL(&thread->samples, held, in_thread);
	TAILQ_INSERT_TAIL(&deferred->all, held, in_order);
	return 0;
}

int deferred_add_frames(struct deferred *deferred, const struct auxflow_record *record)
{
	const struct deferred_chain_record *stored = (const void *)record->bytes;

	deferred->due = auxflow_table_get(&deferred->threads, thread_key(&record->values));
	deferred->cookie = stored->cookie;
	deferred->frames.length = 0;
	auxflow_text_append(&deferred->frames, stored->frames, stored->count * sizeof(uint64_t));
	return deferred->frames.failed ? -1 : 0;
}

const struct held_sample *deferred_take(struct deferred *deferred, bool has_ended)
{
	struct held_sample *held = deferred->due ? TAILQ_FIRST(&deferred->due->samples) : NULL;

	if (!held) {
		deferred->due = NULL;
		held = has_ended ? TAILQ_FIRST(&deferred->all) : NULL;
	}
	if (!held)
		return NULL;
	TAILQ_REMOVE(&held->thread->samples, held, in_thread);
	TAILQ_REMOVE(&deferred->all, held, in_order);
	free(deferred->taken);
	deferred->taken = held;
	return held;
}

/* After a lost record the cookies differ. perf then leaves the cookie, as if it were a frame. */
int deferred_merge(struct deferred *deferred, struct auxflow_values *values)
{
	struct auxflow_text *chain = &deferred->chain;
	size_t marker_at = values->callchain_length - 2;
	bool matches = values->callchain[marker_at + 1] == deferred->cookie;

	if (!deferred->due)
		return 0;
	chain->length = 0;
	auxflow_text_append(chain, values->callchain,
			    (values->callchain_length - matches) * sizeof(uint64_t));
	if (matches)
		auxflow_text_append(chain, deferred->frames.data, deferred->frames.length);
	if (chain->failed)
		return -1;

	uint64_t *words = (uint64_t *)chain->data;

	values->callchain = words;
	values->callchain_length = chain->length / sizeof(uint64_t);
	/* A single frame must not be taken for a cookie. */
	if (ends_in_cookie(values))
		words[marker_at] = PERF_CONTEXT_USER;
	return 0;
}
