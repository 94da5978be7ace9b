/*
 * For synthesizers that keep state and are to run in shards. A checkpoint holds what a plugin
 * carries from batch to batch, so that a shard can start there. A part holds what a subcommand has
 * found in one shard, for "auxflow merge" to add up. Documentation/shards.md has the formats.
 *
 * Both go through an archive, which is either being written or being read. Each function stores the
 * value that it is given, or returns the stored one, so one op serves both directions. The bytes
 * are the same on all processors. After a failure nothing is written and all reads give zeroes, and
 * the host ends the run when the op returns. One thread at a time may use an archive.
 */
#ifndef AUXFLOW_SHARDS_H
#define AUXFLOW_SHARDS_H

#include <auxflow/plugin.h>

struct auxflow_archive;

/* They run on the session's thread, while no batch is in flight. */
struct auxflow_shard_ops {
	size_t size;
	void *self;

	/*
	 * Writes the state, or reads it into a plugin that has had no flow. Its process_event op
	 * has had the earlier records. NULL if the flow leaves no state.
	 */
	void (*checkpoint)(void *self, struct auxflow_archive *archive);

	/*
	 * These three are for a subcommand, and the first may be NULL. At that its shard begins,
	 * and it forgets the results so far. It may write to @part from then on, in order.
	 */
	void (*begin_part)(void *self, struct auxflow_archive *part);
	/* Comes in place of flush. The last shard has seen the end of the trace. */
	void (*end_part)(void *self, struct auxflow_archive *part, bool is_last);
	/*
	 * In "auxflow merge", reads each part in order and adds it to the results. Flush follows
	 * the last. If this returns true, the plugin's ops get an empty flow, and it is called
	 * again.
	 */
	bool (*add_part)(void *self, struct auxflow_archive *part);
};

/* From the create op. @ops is copied. */
AUXFLOW_API int auxflow_shards_join(struct auxflow_session *session,
				    const struct auxflow_shard_ops *ops,
				    struct auxflow_error *error);

/* The same for a plugin that has only the checkpoint op. */
static inline int auxflow_shards_keep(struct auxflow_session *session, void *self,
				      void (*checkpoint)(void *self,
							 struct auxflow_archive *archive),
				      struct auxflow_error *error)
{
	struct auxflow_shard_ops ops = { sizeof(ops), self, checkpoint, NULL, NULL, NULL };

	return auxflow_shards_join(session, &ops, error);
}

/* False in a run that makes a part or checkpoints. There is no flush then, and no output is due. */
AUXFLOW_API bool auxflow_is_writing_report(const struct auxflow_session *session);

AUXFLOW_API bool auxflow_archive_is_reading(const struct auxflow_archive *archive);
/* Returns 0, or -1 with the archive's first failure in @error, unless that is NULL. */
AUXFLOW_API int auxflow_archive_check(const struct auxflow_archive *archive,
				      struct auxflow_error *error);
/* Returns @holds. If that is false, the archive fails as damaged. */
AUXFLOW_API bool auxflow_archive_expect(struct auxflow_archive *archive, bool holds);
/* Returns @memory. If that is NULL, the archive fails for want of it. */
AUXFLOW_API void *auxflow_archive_need(struct auxflow_archive *archive, void *memory);

/* Numbers near zero are short, also negative ones. */
AUXFLOW_API uint64_t auxflow_archive_number(struct auxflow_archive *archive, uint64_t number);
AUXFLOW_API void auxflow_archive_bytes(struct auxflow_archive *archive, void *bytes, size_t size);

/* Writes or reads a variable of any integer type. It is named twice. */
#define AUXFLOW_ARCHIVE(archive, variable)                                                         \
	(auxflow_archive_is_reading(archive)                                                       \
		 ? (void)((variable) = (__typeof__(variable))auxflow_archive_number(archive, 0))   \
		 : (void)auxflow_archive_number(archive, (uint64_t)(variable)))

/*
 * Returns the length of an array. When reading, it makes room as auxflow_grow() does and zeroes so
 * many items, which the caller then reads.
 */
AUXFLOW_API size_t auxflow_archive_array(struct auxflow_archive *archive, void *items,
					 size_t *capacity, size_t count, size_t item_size);

/*
 * Calls @entry for each entry of @table. When reading, the slot starts as zeroes, and is put in the
 * table if @entry gives it a value. Allocate that in an arena, since the put can fail.
 */
AUXFLOW_API void auxflow_archive_table(struct auxflow_archive *archive, struct auxflow_table *table,
				       void (*entry)(void *argument,
						     struct auxflow_archive *archive,
						     struct auxflow_table_slot *slot),
				       void *argument);

/*
 * For an array of AUXFLOW_MAX_QUEUES items that starts as zeroes, and whose items consist of
 * uint64_t alone. @items may be NULL, if it is so in all runs.
 */
AUXFLOW_API void auxflow_archive_by_queue(struct auxflow_archive *archive, void *items,
					  size_t item_size);

/* Each of these may be NULL. What they read lasts as long as the session. */
AUXFLOW_API const char *auxflow_archive_string(struct auxflow_archive *archive, const char *string);
AUXFLOW_API struct auxflow_image *auxflow_archive_image(struct auxflow_archive *archive,
							struct auxflow_image *image);
AUXFLOW_API const struct auxflow_space *auxflow_archive_space(struct auxflow_archive *archive,
							      const struct auxflow_space *space);
AUXFLOW_API const struct auxflow_task *auxflow_archive_task(struct auxflow_archive *archive,
							    const struct auxflow_task *task);
AUXFLOW_API void auxflow_archive_context(struct auxflow_archive *archive,
					 struct auxflow_context *context);

/* For a table whose keys are the addresses of images. It returns the image. */
AUXFLOW_API struct auxflow_image *auxflow_archive_image_key(struct auxflow_archive *archive,
							    struct auxflow_table_slot *slot);

#endif
