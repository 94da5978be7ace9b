/* The header of a recording that is being written: a file's sections, or a pipe's first records. */
#include "perfdata/write/encode.h"
#include "perfdata/write/writer.h"

enum {
	WORD = sizeof(uint64_t),
	NAME_ALIGNMENT = 64,
	LARGEST_ATTR = 256,
	/* perf's own synthesized events, which it leaves without names in a pipe. */
	BUILT_IN_SYNTHESIZED_EVENTS = 10,
	/* The number of the empty feature that ends a pipe's, for perf 6.1 and 6.12. */
	OLDEST_END_MARK = PERFDATA_CPU_DOMAINS,
};

/* No more than is in use, since a perf refuses attributes that are larger than its own. */
static size_t used_attr_size(const struct auxflow_event *event)
{
	const uint64_t *words = (const uint64_t *)event->attr;
	size_t size = LARGEST_ATTR;

	while (size > PERF_ATTR_SIZE_VER7 && !words[size / WORD - 1])
		size -= WORD;
	return size;
}

static size_t common_attr_size(const struct auxflow_recording *recording)
{
	size_t size = PERF_ATTR_SIZE_VER7;

	for (size_t i = 0; i < recording->event_count; i++)
		if (size < used_attr_size(recording->events[i]))
			size = used_attr_size(recording->events[i]);
	return size;
}

static void put_attr(const struct writer *writer, const struct auxflow_event *event, size_t size,
		     struct auxflow_text *out)
{
	union {
		struct perf_event_attr attr;
		uint8_t bytes[LARGEST_ATTR];
	} copy;

	memcpy(copy.bytes, event->attr, sizeof(copy.bytes));
	writer_layout(writer, event, &copy.attr);
	copy.attr.size = (uint32_t)size;
	auxflow_text_append(out, copy.bytes, size);
}

static void put_ids(const struct auxflow_event *event, struct auxflow_text *out)
{
	auxflow_text_append(out, event->ids, event->id_count * WORD);
}

static void put_descriptions(const struct writer *writer, struct auxflow_text *out)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;
	size_t attr_size = common_attr_size(recording);

	encode_u32(out, (uint32_t)recording->event_count);
	encode_u32(out, (uint32_t)attr_size);
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct auxflow_event *event = recording->events[i];

		put_attr(writer, event, attr_size, out);
		encode_u32(out, (uint32_t)event->id_count);
		encode_u32(out, (uint32_t)round_up_to(strlen(event->name) + 1, NAME_ALIGNMENT));
		encode_string(out, event->name, NAME_ALIGNMENT);
		put_ids(event, out);
	}
}

static bool has_branch_stacks(const struct writer *writer)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;
	uint64_t fields = writer->options.added_fields;

	for (size_t i = 0; i < recording->event_count; i++)
		if (recording->events[i]->synthesized)
			fields |= recording->events[i]->attr->sample_type;
	return fields & PERF_SAMPLE_BRANCH_STACK ||
	       writer->catalog->features[PERFDATA_BRANCH_STACK].bytes;
}

/*
 * As in perf, a trace that has become samples leaves the group that it led. "perf report" would
 * hide the other members behind a leader without samples. Returns whether any group is left.
 */
static bool put_groups(const struct writer *writer, struct auxflow_text *out)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;
	struct bytes list = catalog_feature(writer->catalog, PERFDATA_GROUPS);
	size_t start = out->length;
	uint32_t kept = 0;

	encode_u32(out, kept);
	for (uint32_t left = bytes_u32(&list); left && !list.failed; left--) {
		const char *name = bytes_string(&list);
		uint32_t leader = bytes_u32(&list), members = bytes_u32(&list);
		bool is_trace = leader < recording->event_count &&
				recording->events[leader]->attr->type == writer->decoded_type;

		if (list.failed || (is_trace && members <= 2))
			continue;
		encode_u32(out, (uint32_t)round_up_to(strlen(name) + 1, NAME_ALIGNMENT));
		encode_string(out, name, NAME_ALIGNMENT);
		encode_u32(out, leader + is_trace);
		encode_u32(out, members - is_trace);
		kept++;
	}
	if (kept && !out->failed)
		memcpy(out->data + start, &kept, sizeof(kept));
	else
		out->length = start;
	return kept;
}

/* Appends the feature's contents. Returns false if the output does not have it. */
static bool put_feature(const struct writer *writer, unsigned feature, struct auxflow_text *out)
{
	const struct catalog_feature *original = &writer->catalog->features[feature];

	if (feature == PERFDATA_GROUPS && writer->decoded_type)
		return put_groups(writer, out);
	switch (feature) {
	case PERFDATA_EVENT_DESCRIPTIONS:
		put_descriptions(writer, out);
		return true;
	case PERFDATA_BUILD_ID:
		auxflow_text_append(out, writer->build_ids.data, writer->build_ids.length);
		return writer->build_ids.length != 0;
	case PERFDATA_AUXTRACE:
		if (writer->aux_index.length)
			encode_u64(out, writer->aux_index.length / sizeof(struct aux_index_entry));
		auxflow_text_append(out, writer->aux_index.data, writer->aux_index.length);
		return writer->aux_index.length != 0;
	case PERFDATA_BRANCH_STACK:
		return has_branch_stacks(writer);
	case PERFDATA_COMPRESSION:
	case PERFDATA_DIRECTORY_FORMAT:
		return false;
	default:
		/* A pipe ends its features with an empty one. */
		if (!original->size && feature >= OLDEST_END_MARK)
			return false;
		auxflow_text_append(out, original->bytes, original->size);
		return original->bytes != NULL;
	}
}

/* The table of sections must follow the records at once; the contents follow the table. */
static void put_features(const struct writer *writer, struct file_header *header,
			 struct auxflow_text *out)
{
	struct file_section sections[PERFDATA_FEATURE_BITS];
	struct auxflow_text contents = { 0 };
	size_t count = 0;

	for (unsigned feature = 1; feature < PERFDATA_FEATURE_BITS; feature++) {
		size_t start = contents.length;

		if (!put_feature(writer, feature, &contents))
			continue;
		header->features[feature / 64] |= UINT64_C(1) << feature % 64;
		sections[count++] = (struct file_section){ start, contents.length - start };
	}
	for (size_t i = 0; i < count; i++) {
		sections[i].offset +=
			header->data.offset + header->data.size + count * sizeof(*sections);
		auxflow_text_append(out, &sections[i], sizeof(*sections));
	}
	auxflow_text_append(out, contents.data, contents.length);
	out->failed |= contents.failed || writer->build_ids.failed || writer->aux_index.failed;
	auxflow_text_free(&contents);
}

/* All ids and then all attributes, for the file offset @offset. */
static void put_events(const struct writer *writer, struct file_header *header, uint64_t offset,
		       struct auxflow_text *out)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;
	size_t attr_size = common_attr_size(recording);

	for (size_t i = 0; i < recording->event_count; i++)
		put_ids(recording->events[i], out);
	for (size_t i = 0; i < recording->event_count; i++) {
		put_attr(writer, recording->events[i], attr_size, out);
		encode_u64(out, offset);
		encode_u64(out, recording->events[i]->id_count * WORD);
		offset += recording->events[i]->id_count * WORD;
	}
	header->attr_size = attr_size + sizeof(struct file_section);
	header->attrs = (struct file_section){ offset, recording->event_count * header->attr_size };
}

static int write_parts(struct auxflow_output *output, const struct file_header *header,
		       const struct auxflow_text *front, const struct auxflow_text *back,
		       struct auxflow_error *error)
{
	if (front->failed || back->failed)
		return auxflow_out_of_memory(error);
	if (auxflow_output_write(output, back->data, back->length, error) < 0 ||
	    outfile_seek(output, 0, error) < 0 ||
	    auxflow_output_write(output, header, sizeof(*header), error) < 0)
		return -1;
	return auxflow_output_write(output, front->data, front->length, error);
}

int writer_write_header(struct writer *writer, struct auxflow_error *error)
{
	struct file_header header = { .magic = FORMAT_MAGIC,
				      .size = sizeof(header),
				      .data = { writer->data_offset, writer->data_size } };
	struct auxflow_text front = { 0 }, back = { 0 };

	if (writer->catalog->header.event_types.offset == FORMAT_CORRELATED)
		header.event_types.offset = FORMAT_CORRELATED;
	put_features(writer, &header, &back);
	put_events(writer, &header, sizeof(header), &front);
	/* A pipe can bring more events than there was room left for. */
	if (sizeof(header) + front.length > header.data.offset) {
		front.length = 0;
		put_events(writer, &header, header.data.offset + header.data.size + back.length,
			   &back);
	}

	int result = write_parts(&writer->output, &header, &front, &back, error);

	auxflow_text_free(&front);
	auxflow_text_free(&back);
	return result;
}

int writer_check_announcements(const struct writer *writer, struct auxflow_error *error)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;

	for (size_t i = 0; i < recording->event_count; i++) {
		const struct auxflow_event *event = recording->events[i];

		if (sizeof(struct perf_event_header) + used_attr_size(event) +
			    event->id_count * WORD >
		    FORMAT_MAX_RECORD_SIZE)
			return auxflow_fail(
				error,
				"%s: %s has more ids than a pipe can carry; name a file "
				"with -o",
				recording->path, event->name);
	}
	return 0;
}

void writer_announce_event(const struct writer *writer, const struct auxflow_event *event,
			   struct auxflow_text *out)
{
	size_t start = encode_begin(out, AUXFLOW_RECORD_ATTR, 0);

	put_attr(writer, event, used_attr_size(event), out);
	put_ids(event, out);
	encode_end(out, start);
	if (event->attr->type != AUXFLOW_TYPE_SYNTH || !event->id_count ||
	    event->attr->config < BUILT_IN_SYNTHESIZED_EVENTS)
		return;
	start = encode_begin(out, AUXFLOW_RECORD_EVENT_UPDATE, 0);
	encode_u64(out, EVENT_UPDATE_NAME);
	encode_u64(out, event->ids[0]);
	encode_string(out, event->name, WORD);
	encode_end(out, start);
}

/* perf report refuses a higher mark than its own, so the oldest is used wherever it will do. */
static unsigned end_mark(const struct catalog *catalog)
{
	unsigned mark = PERFDATA_FEATURE_BITS;

	while (mark > OLDEST_END_MARK && !catalog->features[mark - 1].size)
		mark--;
	return mark;
}

/*
 * One that is too large for a record is left out, as in perf. None is padded, since its size is
 * what tells the layouts of CPU_TOPOLOGY apart.
 */
void writer_announce_features(const struct writer *writer, struct auxflow_text *out)
{
	unsigned mark = end_mark(writer->catalog);

	for (unsigned feature = PERFDATA_HOSTNAME; feature <= mark; feature++) {
		size_t start = encode_begin(out, AUXFLOW_RECORD_FEATURE, 0);

		encode_u64(out, feature);
		if (feature == mark || put_feature(writer, feature, out))
			encode_end(out, start);
		else
			out->length = start;
	}
}

void writer_announce_formats(const struct writer *writer, struct auxflow_text *out)
{
	const struct catalog_feature *formats = &writer->catalog->features[PERFDATA_TRACING_DATA];
	size_t size = round_up_to(formats->size, WORD);

	if (!formats->bytes)
		return;

	size_t start = encode_begin(out, AUXFLOW_RECORD_TRACING_DATA, 0);

	encode_u32(out, (uint32_t)size);
	encode_u32(out, 0);
	encode_end(out, start);
	auxflow_text_append(out, formats->bytes, formats->size);
	auxflow_text_repeat(out, 0, size - formats->size);
}
