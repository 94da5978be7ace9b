#include "auxtrace/decode/error_counts.h"
#include "session/decoders.h"
#include "symbols/store.h"

#include <auxflow/damage.h>
#include <private/host.h>
#include <private/image.h>

static const char reported_once, reported_twice;

bool aux_missing_file_is_silent(const struct aux_error_counts *counts,
				const struct auxflow_image *image)
{
	return auxflow_table_get(counts->missing_files, (uintptr_t)image) == &reported_twice;
}

int aux_report_missing_file(struct aux_error_counts *counts, const struct auxflow_image *image)
{
	bool before = auxflow_table_get(counts->missing_files, (uintptr_t)image) ||
		      image_was_fetched(image);

	return auxflow_table_put(counts->missing_files, (uintptr_t)image,
				 (void *)(before ? &reported_twice : &reported_once));
}

int aux_count_error(struct aux_error_counts *counts, const struct step_note *note)
{
	struct auxflow_error_count errors = { .cause = note->cause,
					      .image = (struct auxflow_image *)note->image,
					      .count = 1,
					      .skipped = note->skipped,
					      .first_ip = note->value };

	/* After a wrong guess the merge passes some notes a second time. */
	if (note->offset <= counts->counted_to)
		return 0;
	counts->counted_to = note->offset;
	return session_count_errors(counts->session, &errors);
}

void aux_archive_missing_file(void *unused, struct auxflow_archive *archive,
			      struct auxflow_table_slot *slot)
{
	bool is_silent = auxflow_archive_number(archive, slot->value == &reported_twice);

	auxflow_archive_image_key(archive, slot);
	slot->value = (void *)(is_silent ? &reported_twice : &reported_once);
}
