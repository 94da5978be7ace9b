/* Counts the trace errors by their cause and image. */
#include "session/internal.h"

#include <auxflow/damage.h>
#include <private/host.h>
#include <stdlib.h>

/* --itrace=e-o and e-l say that the user expects these. */
static bool is_expected(const struct auxflow_itrace *itrace, enum auxflow_cause cause)
{
	return (cause == AUXFLOW_CAUSE_OVERFLOW && itrace->error_minus & AUXFLOW_LETTER('o')) ||
	       (cause == AUXFLOW_CAUSE_LOST && itrace->error_minus & AUXFLOW_LETTER('l'));
}

static struct auxflow_error_count *entry_for(struct error_counts *error_counts,
					     const struct auxflow_error_count *errors)
{
	/* Code without a map has other reasons in a kernel than in user space. */
	uint64_t half =
		errors->cause == AUXFLOW_CAUSE_NO_MAP ? errors->first_ip & UINT64_C(1) << 63 : 0;
	/* Images are further apart in memory than there are causes. */
	uint64_t key = half + (uintptr_t)errors->image + errors->cause;
	struct auxflow_error_count *entry = auxflow_table_get(&error_counts->by_key, key);

	if (entry)
		return entry;
	entry = auxflow_arena_copy(&error_counts->arena, errors, sizeof(*errors));
	if (!entry ||
	    auxflow_grow(&error_counts->entries, &error_counts->capacity, error_counts->count + 1,
			 sizeof(void *)) ||
	    auxflow_table_put(&error_counts->by_key, key, entry))
		return NULL;
	entry->count = entry->skipped = 0;
	return error_counts->entries[error_counts->count++] = entry;
}

int session_count_errors(struct auxflow_session *session, const struct auxflow_error_count *errors)
{
	if (session->progress.is_outside_shard ||
	    is_expected(session->options.itrace, errors->cause))
		return 0;

	struct auxflow_error_count *entry = entry_for(&session->error_counts, errors);

	if (!entry)
		return -1;
	entry->count += errors->count;
	entry->skipped += errors->skipped;
	return 0;
}

const struct auxflow_error_count *auxflow_session_error_count(struct auxflow_session *session,
							      size_t index)
{
	return index < session->error_counts.count ? session->error_counts.entries[index] : NULL;
}

double auxflow_session_skipped_share(struct auxflow_session *session)
{
	const struct auxflow_error_count *errors;
	uint64_t size = session->progress.total, skipped = 0;

	for (size_t i = 0; (errors = auxflow_session_error_count(session, i)); i++)
		skipped += errors->skipped;
	if (!size)
		return skipped ? -1 : 0;
	return skipped < size ? (double)skipped / (double)size : 1;
}

uint64_t auxflow_session_trace_size(const struct auxflow_session *session)
{
	return session->progress.total;
}

struct auxflow_images *auxflow_session_images(struct auxflow_session *session)
{
	return session->images;
}

int session_emit_stored_error(struct auxflow_session *session,
			      const struct auxflow_trace_error *trace_error,
			      struct auxflow_error *error)
{
	struct auxflow_error_count errors = { .cause = AUXFLOW_CAUSE_STORED,
					      .count = 1,
					      .first_ip = trace_error->ip };

	if (session_count_errors(session, &errors))
		return auxflow_out_of_memory(error);
	return session_emit_shown_error(session, trace_error, error);
}

void error_counts_free(struct error_counts *error_counts)
{
	auxflow_table_free(&error_counts->by_key, NULL);
	auxflow_arena_free(&error_counts->arena);
	free((void *)error_counts->entries);
}
