/*
 * One pass over a recording's records. A reader belongs to one thread, and shares its catalog with
 * the other readers of that recording.
 */
#ifndef COMPAT_PERFDATA_READ_READER_H
#define COMPAT_PERFDATA_READ_READER_H

#include "perfdata/read/catalog.h"
#include "perfdata/read/deferred.h"
#include "perfdata/read/input.h"
#include "perfdata/read/order.h"

struct reader_id {
	struct auxflow_id public;
	uint64_t last_count; /* in the latest sample that read this counter */
};

struct reader {
	struct auxflow_source source;
	struct catalog *catalog;
	bool is_first; /* only the first reader changes the catalog */

	struct input *inputs;
	size_t input_count, current_input;
	uint64_t turn_start; /* where the current input stood when its turn began */

	/* What is left of the records that stand for a file's header. */
	size_t announced_events;
	struct bytes build_ids;
	bool is_announcing, old_build_ids;

	bool is_ordered, has_ended, has_failed;
	struct order order;
	struct deferred deferred;
	struct auxflow_error failure; /* reported once all before it has been delivered */

	struct auxflow_arena arena;
	struct auxflow_table ids;
	struct auxflow_table thread_counts; /* in place of last_count, for inherited counters */
	bool has_guests;

	/* What the current record points to. */
	void *copy;
	struct auxflow_aux_data aux;
	struct auxflow_trace_error trace_error;
	struct perfdata_guest_ids unchecked_guest;
	bool error_names_guest;
	struct auxflow_record group; /* a sample whose counters are being delivered */
	size_t next_counter;
	struct auxflow_counter counters[SAMPLE_MAX_COUNTERS];
	uint64_t aligned[FORMAT_MAX_RECORD_SIZE / sizeof(uint64_t) + 1];
};

/* Functions that return -1 here leave the path out of @error. */

/* ids.c */
int reader_learn_ids(struct reader *reader, const struct auxflow_event *event,
		     struct auxflow_error *error);
int reader_apply_id_index(struct reader *reader, const struct id_index_record *index,
			  struct auxflow_error *error);
/* Returns NULL if the record's id is unknown. */
const struct catalog_event *reader_event_of(const struct reader *reader,
					    const struct perf_event_header *record, bool swapped);
/* Makes the next sample of @reader's group, if another counter has advanced. */
bool reader_next_member(struct reader *reader, struct auxflow_record *record);

/* records.c */
/* The record aligned, checked and in this machine's byte order; in place if it is all that. */
const struct perf_event_header *reader_prepare(struct reader *reader, const struct raw_record *raw,
					       struct auxflow_error *error);
/* Fills in what @record's bytes say, given its bytes, file and offset. */
int reader_read_kernel_record(struct reader *reader, struct auxflow_record *record,
			      struct auxflow_error *error);
/* Delivers a sample whose call chain was deferred. */
int reader_read_held_sample(struct reader *reader, const struct held_sample *held,
			    struct auxflow_record *record, struct auxflow_error *error);
int reader_read_user_record(struct reader *reader, struct input *input,
			    struct auxflow_record *record, struct auxflow_error *error);
/* Ends the reading, so that @cause is reported after the current record and those that wait. */
void reader_stop(struct reader *reader, const struct auxflow_error *cause);

/* announce.c: returns false once the header has been delivered. */
bool reader_announce(struct reader *reader, struct auxflow_record *record);
void reader_start_announcing(struct reader *reader);

/* aux.c */
int reader_take_aux(struct reader *reader, struct input *input,
		    const struct auxtrace_record *stored, struct auxflow_error *error);
int reader_take_aux_sample(struct reader *reader, const struct auxflow_values *values,
			   struct auxflow_error *error);
int reader_visit_aux(struct auxflow_source *source,
		     int (*visit)(void *argument, const struct auxflow_aux_data *data),
		     void *argument, struct auxflow_error *error);
void reader_release_aux(struct auxflow_source *source, const uint8_t *bytes, size_t size);

/* reader.c */
void reader_name_failure(const char *path, struct auxflow_error *error);

#endif
