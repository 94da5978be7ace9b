#include "inject/kernel_first.h"

#include "perfdata/format.h"
#include "perfdata/write/encode.h"

static bool records_kernel(const struct auxflow_recording *recording)
{
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct perf_event_attr *attr = recording->events[i]->attr;

		if (!attr->exclude_kernel &&
		    !(attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
			return true;
	}
	return false;
}

/* The kernel's map comes before those of its modules. */
static void note_kernel(struct kernel_first *state, const struct auxflow_record *record)
{
	if (!state->kernel_start && record->size >= sizeof(struct mmap_record) &&
	    (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		state->kernel_start = ((const struct mmap_record *)record->bytes)->start;
}

/* What perf wrote before the recording began has no time. Without times, an exit starts decoding.
 */
static bool may_follow_trace(const struct auxflow_record *record)
{
	return (record->values.time && record->values.time != UINT64_MAX) ||
	       record->type == PERF_RECORD_EXIT || record->type == AUXFLOW_RECORD_AUXTRACE;
}

void kernel_first_see(struct kernel_first *state, const struct auxflow_recording *recording,
		      const struct auxflow_record *record, struct auxflow_text *out)
{
	if (state->is_done || !state->kernel_start || !may_follow_trace(record)) {
		note_kernel(state, record);
		return;
	}
	state->is_done = true;
	if (!records_kernel(recording))
		return;

	/* Only a text poke does it without a sample. The kernel's first byte runs only at boot. */
	const uint16_t sizes_and_byte[] = { 0, 1, 0, 0 };
	size_t start = encode_begin(out, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL);

	encode_u64(out, state->kernel_start);
	auxflow_text_append(out, sizes_and_byte, sizeof(sizes_and_byte));
	encode_end(out, start);
}
