/* Events, header features, and the three forms that a perf.data can take. */
#include "recorder/datafile.h"
#include "recorder/must.h"
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAGIC "PERFILE2"
#define FILE_HEADER_SIZE 104
#define SECTION_SIZE 16
#define BUILD_ID_BYTES 20
#define MISC_BUILD_ID_HAS_SIZE 0x8000
/* The largest that perf 6.1 reads, whatever the kernel headers of this machine declare. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER7

void datafile_describe_host(struct datafile *file, unsigned cpus)
{
	static const struct {
		uint32_t type;
		const char *name;
	} pmus[] = { { PERF_TYPE_RAW, "cpu" },
		     { PERF_TYPE_SOFTWARE, "software" },
		     { PERF_TYPE_TRACEPOINT, "tracepoint" },
		     { DATAFILE_BTS_PMU, "intel_bts" },
		     { DATAFILE_PT_PMU, "intel_pt" } };
	struct auxflow_text *features = file->features;

	datafile_put_string(&features[DATAFILE_HOSTNAME], "simulated");
	datafile_put_string(&features[DATAFILE_OS_RELEASE], "6.1.0");
	datafile_put_string(&features[DATAFILE_VERSION], "6.1.0");
	datafile_put_string(&features[DATAFILE_ARCH], "x86_64");
	datafile_put32(&features[DATAFILE_CPU_COUNT], cpus);
	datafile_put32(&features[DATAFILE_CPU_COUNT], cpus);
	datafile_put_string(&features[DATAFILE_CPU_DESCRIPTION], "Simulated CPU @ 2.40GHz");
	datafile_put_string(&features[DATAFILE_CPUID], "GenuineIntel,6,78,3");
	datafile_put64(&features[DATAFILE_TOTAL_MEMORY], 16 << 20);
	datafile_put32(&features[DATAFILE_COMMAND_LINE], 2);
	datafile_put_string(&features[DATAFILE_COMMAND_LINE], "perf");
	datafile_put_string(&features[DATAFILE_COMMAND_LINE], "record");
	datafile_put32(&features[DATAFILE_PMU_MAPPINGS], AUXFLOW_COUNT(pmus));
	for (size_t i = 0; i < AUXFLOW_COUNT(pmus); i++) {
		datafile_put32(&features[DATAFILE_PMU_MAPPINGS], pmus[i].type);
		datafile_put_string(&features[DATAFILE_PMU_MAPPINGS], pmus[i].name);
	}
}

void datafile_add_event(struct datafile *file, const char *name, const struct perf_event_attr *attr,
			uint64_t first_id, size_t id_count)
{
	struct datafile_event event = { .name = must_have(strdup(name)), .attr = *attr };

	event.attr.size = ATTR_SIZE;
	for (size_t i = 0; i < id_count; i++)
		datafile_put64(&event.ids, first_id + i);
	if (auxflow_grow(&file->events, &file->event_capacity, file->event_count + 1,
			 sizeof(event)))
		must_have(NULL);
	file->events[file->event_count++] = event;
}

static void put_header(struct auxflow_text *to, uint32_t type, uint16_t misc, size_t body_size)
{
	struct perf_event_header header = { type, misc, sizeof(header) + body_size };

	must_append(to, &header, sizeof(header));
}

static void put_text(struct auxflow_text *to, const struct auxflow_text *text)
{
	must_append(to, text->data, text->length);
}

void datafile_build_id(struct datafile *file, int32_t machine_pid, uint16_t cpumode,
		       const char *path, const uint8_t *id, size_t id_size)
{
	struct auxflow_text *feature = &file->features[DATAFILE_BUILD_ID], body = { 0 };
	uint8_t field[BUILD_ID_BYTES + 4] = { [BUILD_ID_BYTES] = id_size };

	memcpy(field, id, id_size < BUILD_ID_BYTES ? id_size : BUILD_ID_BYTES);
	datafile_put32(&body, machine_pid);
	must_append(&body, field, sizeof(field));
	datafile_put_name(&body, path);
	datafile_put32(&body, 0); /* keeps what follows aligned in a pipe */
	put_header(feature, AUXFLOW_RECORD_BUILD_ID, cpumode | MISC_BUILD_ID_HAS_SIZE, body.length);
	put_text(feature, &body);
	auxflow_text_free(&body);
}

static void put_event_descriptions(struct auxflow_text *to, const struct datafile *file)
{
	datafile_put32(to, file->event_count);
	datafile_put32(to, ATTR_SIZE);
	for (size_t i = 0; i < file->event_count; i++) {
		const struct datafile_event *event = &file->events[i];

		must_append(to, &event->attr, ATTR_SIZE);
		datafile_put32(to, event->ids.length / sizeof(uint64_t));
		datafile_put_string(to, event->name);
		put_text(to, &event->ids);
	}
}

static void put_aux_index(struct auxflow_text *to, const struct datafile *file, size_t data_offset)
{
	const uint64_t *words = (const uint64_t *)file->aux_index.data;
	size_t count = file->aux_index.length / SECTION_SIZE;

	datafile_put64(to, count);
	for (size_t i = 0; i < count; i++) {
		datafile_put64(to, data_offset + words[2 * i]);
		datafile_put64(to, words[2 * i + 1]);
	}
}

/* The caller's own contents, or else those that follow from the events and records. */
static struct auxflow_text feature_contents(const struct datafile *file, unsigned feature,
					    size_t data_offset)
{
	struct auxflow_text contents = { 0 };

	if (file->features[feature].length)
		put_text(&contents, &file->features[feature]);
	else if (feature == DATAFILE_EVENT_DESCRIPTIONS)
		put_event_descriptions(&contents, file);
	else if (feature == DATAFILE_AUX_INDEX && file->aux_index.length && data_offset)
		put_aux_index(&contents, file, data_offset);
	return contents;
}

/* Returns the bits of the features that it wrote. */
static uint64_t put_feature_sections(struct auxflow_text *to, const struct datafile *file,
				     size_t data_offset)
{
	struct auxflow_text contents[DATAFILE_FEATURES];
	size_t offset = data_offset + file->records.length;
	uint64_t present = 0;

	for (unsigned i = 0; i < DATAFILE_FEATURES; i++) {
		contents[i] = feature_contents(file, i, data_offset);
		if (contents[i].length) {
			present |= 1ULL << i;
			offset += SECTION_SIZE;
		}
	}
	for (unsigned i = 0; i < DATAFILE_FEATURES; i++) {
		if (contents[i].length) {
			datafile_put64(to, offset);
			datafile_put64(to, contents[i].length);
			offset += contents[i].length;
		}
	}
	for (unsigned i = 0; i < DATAFILE_FEATURES; i++) {
		put_text(to, &contents[i]);
		auxflow_text_free(&contents[i]);
	}
	return present;
}

/* What comes before and after the records in a file: header, ids, attributes; and features. */
static void frame_file(struct auxflow_text *head, struct auxflow_text *tail,
		       const struct datafile *file)
{
	size_t entry_size = ATTR_SIZE + SECTION_SIZE, attrs_size = file->event_count * entry_size;
	size_t attrs_offset = FILE_HEADER_SIZE, ids_offset = FILE_HEADER_SIZE;

	for (size_t i = 0; i < file->event_count; i++)
		attrs_offset += file->events[i].ids.length;

	size_t data_offset = attrs_offset + attrs_size;
	uint64_t header[FILE_HEADER_SIZE / 8 - 1] = {
		FILE_HEADER_SIZE,
		entry_size,
		attrs_offset,
		attrs_size,
		data_offset,
		file->records.length,
		[8] = put_feature_sections(tail, file, data_offset),
	};

	auxflow_text_string(head, MAGIC);
	must_append(head, header, sizeof(header));
	for (size_t i = 0; i < file->event_count; i++)
		put_text(head, &file->events[i].ids);
	for (size_t i = 0; i < file->event_count; i++) {
		must_append(head, &file->events[i].attr, ATTR_SIZE);
		datafile_put64(head, ids_offset);
		datafile_put64(head, file->events[i].ids.length);
		ids_offset += file->events[i].ids.length;
	}
}

static void put_piped_feature(struct auxflow_text *to, unsigned feature,
			      const struct auxflow_text *contents)
{
	size_t padding = -contents->length % 8;

	if (feature == DATAFILE_TRACING_DATA) {
		put_header(to, AUXFLOW_RECORD_TRACING_DATA, 0, sizeof(uint64_t));
		datafile_put64(to, contents->length + padding);
	} else if (feature != DATAFILE_BUILD_ID) {
		put_header(to, AUXFLOW_RECORD_FEATURE, 0, 8 + contents->length + padding);
		datafile_put64(to, feature);
	}
	put_text(to, contents);
	auxflow_text_repeat(to, 0, padding);
}

static void frame_pipe(struct auxflow_text *head, const struct datafile *file)
{
	const unsigned last_feature = 32; /* an empty record of this number ends the features */

	auxflow_text_string(head, MAGIC);
	datafile_put64(head, 16);
	for (size_t i = 0; i < file->event_count; i++) {
		put_header(head, AUXFLOW_RECORD_ATTR, 0, ATTR_SIZE + file->events[i].ids.length);
		must_append(head, &file->events[i].attr, ATTR_SIZE);
		put_text(head, &file->events[i].ids);
	}
	for (unsigned i = 0; i < DATAFILE_FEATURES; i++) {
		struct auxflow_text contents = feature_contents(file, i, 0);

		if (contents.length || i == last_feature)
			put_piped_feature(head, i, &contents);
		auxflow_text_free(&contents);
	}
}

void datafile_save(const struct datafile *file, const char *path, enum datafile_form form)
{
	struct auxflow_text head = { 0 }, tail = { 0 };
	const struct auxflow_text *parts[] = { &head, &file->records, &tail };
	char name[4096];

	if (form == DATAFILE_PIPE)
		frame_pipe(&head, file);
	else
		frame_file(&head, &tail, file);
	if (form == DATAFILE_DIRECTORY && mkdir(path, 0777) && errno != EEXIST)
		err(EXIT_FAILURE, "%s", path);
	snprintf(name, sizeof(name), "%s%s", path, form == DATAFILE_DIRECTORY ? "/data" : "");

	FILE *out = fopen(name, "wb");

	for (size_t i = 0; i < AUXFLOW_COUNT(parts); i++) {
		if (!out || (parts[i]->length && !fwrite(parts[i]->data, parts[i]->length, 1, out)))
			err(EXIT_FAILURE, "%s", name);
	}
	if (fclose(out))
		err(EXIT_FAILURE, "%s", name);
	auxflow_text_free(&head);
	auxflow_text_free(&tail);
}

void datafile_free(struct datafile *file)
{
	for (size_t i = 0; i < file->event_count; i++) {
		free(file->events[i].name);
		auxflow_text_free(&file->events[i].ids);
	}
	free(file->events);
	auxflow_text_free(&file->records);
	auxflow_text_free(&file->aux_index);
	for (unsigned i = 0; i < DATAFILE_FEATURES; i++)
		auxflow_text_free(&file->features[i]);
}
