/*
 * A carry is a number that no warm-up can find, and that each chunk takes from the one before it:
 * the instructions towards a period, say. A chunk whose job starts before its carry is known first
 * finds out what it does to any carry, so that later chunks need not wait for it. It then waits for
 * its own, without holding up its thread.
 *
 * Counting takes half as long as decoding, or more. So where threads are few, some chunks wait at
 * once: the next to get its carry, and one after as many counted ones as there are other threads.
 */
#include "auxtrace/decode/chunk.h"

/* More would stand idle while a chunk that has waited is decoded. */
#define FEW_THREADS 4

/* The lock is held, here and below. */
static void inform_next(const struct chunk_carry *carry)
{
	if (!carry->next)
		return;
	carry->next->carry.is_next = carry->knows_start;
	carry->next->carry.counted_before = carry->is_counted ? carry->counted_before + 1 : 0;
}

/* Returns false if the chunk has its carry already. */
static bool give(struct aux_chunk *chunk, int64_t start)
{
	struct chunk_carry *carry = &chunk->carry;

	if (carry->knows_start)
		return false;
	carry->start = start;
	carry->knows_start = true;
	inform_next(carry);
	if (carry->is_waiting)
		pool_resume(carry->chain->pool, &chunk->job, true);
	return true;
}

static void pass_on(const struct chunk_carry *carry)
{
	while (carry->next && carry->knows_change && (carry->knows_start || carry->starts_afresh) &&
	       give(carry->next, carry->change + (carry->starts_afresh ? 0 : carry->start)))
		carry = &carry->next->carry;
}

/* Returns whether the job has been paused. */
static bool wait_for_start(struct aux_chunk *chunk)
{
	struct chunk_carry *carry = &chunk->carry;

	carry->is_waiting = !carry->knows_start;
	if (carry->is_waiting)
		pool_pause(carry->chain->pool, &chunk->job);
	return carry->is_waiting;
}

void aux_chunk_follow(struct aux_chunk *chunk, struct aux_chunk *earlier)
{
	pthread_mutex_lock(&chunk->carry.chain->lock);
	earlier->carry.next = chunk;
	inform_next(&earlier->carry);
	pass_on(&earlier->carry);
	pthread_mutex_unlock(&chunk->carry.chain->lock);
}

void aux_chunk_give_carry(struct aux_chunk *chunk, int64_t start)
{
	pthread_mutex_lock(&chunk->carry.chain->lock);
	if (give(chunk, start))
		pass_on(&chunk->carry);
	pthread_mutex_unlock(&chunk->carry.chain->lock);
}

bool aux_chunk_knows_carry(struct aux_chunk *chunk)
{
	pthread_mutex_lock(&chunk->carry.chain->lock);

	bool knows = chunk->carry.knows_start;

	pthread_mutex_unlock(&chunk->carry.chain->lock);
	return knows;
}

static bool is_better_uncounted(const struct chunk_carry *carry)
{
	unsigned threads = pool_size(carry->chain->pool);

	return threads <= FEW_THREADS && (carry->is_next || carry->counted_before + 1 >= threads);
}

bool aux_chunk_awaits_carry(struct aux_chunk *chunk)
{
	struct chunk_carry *carry = &chunk->carry;

	pthread_mutex_lock(&carry->chain->lock);

	bool waits = is_better_uncounted(carry) && wait_for_start(chunk);

	carry->is_counted = !waits && !carry->knows_start;
	inform_next(carry);
	pthread_mutex_unlock(&carry->chain->lock);
	return waits;
}

bool aux_chunk_pass_carry(struct aux_chunk *chunk, int64_t at_join, bool needs_own)
{
	const struct aux_position *end = &chunk->at_end.position;
	struct chunk_carry *carry = &chunk->carry;

	pthread_mutex_lock(&carry->chain->lock);
	carry->starts_afresh = end->has_own_carry;
	carry->change = end->carry - (end->has_own_carry ? 0 : at_join);
	carry->knows_change = true;
	pass_on(carry);

	bool waits = needs_own && wait_for_start(chunk);

	pthread_mutex_unlock(&carry->chain->lock);
	return !waits;
}
