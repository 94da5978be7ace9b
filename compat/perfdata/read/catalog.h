/* All that is known about a recording apart from its records. Its readers share one. */
#ifndef COMPAT_PERFDATA_READ_CATALOG_H
#define COMPAT_PERFDATA_READ_CATALOG_H

#include "perfdata/bytes.h"
#include "perfdata/perfdata.h"
#include "perfdata/read/mapping.h"
#include "perfdata/sample.h"

#include <pthread.h>

#define CATALOG_MAX_ATTR_SIZE 4096

struct catalog_event {
	struct auxflow_event public;
	struct sample_layout layout;
	struct tep_event *format;
	bool is_named; /* by the recording, rather than after its attribute */
};

struct catalog_feature {
	const uint8_t *bytes; /* NULL if it is missing */
	size_t size;
};

struct catalog {
	struct auxflow_recording recording;
	struct perfdata_options options;
	struct auxflow_arena arena;
	atomic_uint readers;

	/* The file with the header comes first. None is mapped for a true pipe. */
	struct mapping *files;
	size_t file_count, file_capacity;
	int descriptor; /* of a true pipe, or -1 */
	bool swapped, has_old_magic;
	struct file_header header;
	struct file_section records; /* as much of the data section as is there */
	int64_t modified;
	const char *late_error; /* what to report after the last record, or NULL */

	struct catalog_event **events;
	size_t event_capacity;
	size_t recorded_count; /* of events that were not synthesized */
	int id_position, trailer_id_position;
	struct catalog_feature features[PERFDATA_FEATURE_BITS];
	struct tracing *tracing;

	pthread_mutex_t lock; /* guards the tables below */
	struct auxflow_table cgroups;
	struct auxflow_table aux_copies; /* by the address of their end */
};

/* open.c: opens the files and reads the header. Errors do not name the path. */
struct catalog *catalog_open(const char *path, const struct perfdata_options *options,
			     struct auxflow_error *error);
void catalog_put(struct catalog *catalog);

/* header.c: reads the header, attributes and features of a mapped file that is not a pipe's. */
int catalog_read_header(struct catalog *catalog, struct auxflow_error *error);

/* Copies @model, of whose attribute @attr_size bytes are read. */
struct catalog_event *catalog_add_event(struct catalog *catalog, const struct auxflow_event *model,
					size_t attr_size, struct auxflow_error *error);
int catalog_name_event(struct catalog *catalog, struct catalog_event *event, const char *name,
		       struct auxflow_error *error);

/* Takes in a feature, whose bytes must live as long as the catalog. */
int catalog_set_feature(struct catalog *catalog, unsigned feature, const uint8_t *bytes,
			size_t size, struct auxflow_error *error);

static inline struct bytes catalog_feature(const struct catalog *catalog, unsigned feature)
{
	return (struct bytes){ .at = catalog->features[feature].bytes,
			       .left = catalog->features[feature].size,
			       .swapped = catalog->swapped };
}

const struct catalog *catalog_of(const struct auxflow_source *source);
/* The event that wrote a sample which @source has just delivered, whoever it was delivered as. */
const struct catalog_event *catalog_sample_event(const struct auxflow_source *source,
						 const struct auxflow_record *record);
bool catalog_clock(const struct catalog *catalog, struct perfdata_clock *clock);

/* One entry of the feature that describes the events. */
struct event_description {
	union {
		struct perf_event_attr attr;
		uint8_t attr_bytes[256];
	};
	const char *name;
	struct bytes ids;
};

/* Call it with the count and attribute size taken from @list. Returns false if the entry is cut. */
bool catalog_take_description(struct bytes *list, uint32_t attr_size,
			      struct event_description *description);

#endif
