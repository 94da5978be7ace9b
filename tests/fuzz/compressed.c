/*
 * The input is the records of a pipe. As a rule they are compressed here, and must read back as
 * they do when stored plainly. With FUZZ_VARIANT they are taken as they are, to damage zstd's
 * frames and the records that hold them.
 */
#include "fuzz/fuzz.h"
#include "perfdata/format.h"
#include "perfdata/perfdata.h"
#include <zstd.h>

#define PIPE_HEADER "PERFILE2\x10\0\0\0\0\0\0"

static void put_part(struct auxflow_text *to, const char *bytes, uint64_t size, bool is_padded)
{
	size_t padding = is_padded ? -size % 8 : 0;
	struct perf_event_header header = {
		.type = is_padded ? AUXFLOW_RECORD_COMPRESSED2 : AUXFLOW_RECORD_COMPRESSED,
		.size = sizeof(header) + is_padded * sizeof(size) + size + padding,
	};

	must_append(to, &header, sizeof(header));
	must_append(to, &size, is_padded * sizeof(size));
	must_append(to, bytes, size);
	auxflow_text_repeat(to, 0, padding);
}

static void put_compressed(struct auxflow_text *to, const struct fuzz_input *input)
{
	size_t room = ZSTD_compressBound(input->size), step = 1 + input->choices.amount * 7U;
	char *packed = must_have(malloc(room));
	size_t size = ZSTD_compress(packed, room, input->bytes, input->size, 1);

	if (ZSTD_isError(size))
		fuzz_fail("cannot compress: %s", ZSTD_getErrorName(size));
	for (size_t at = 0; at < size; at += step)
		put_part(to, packed + at, size - at < step ? size - at : step,
			 input->choices.command & 1);
	free(packed);
}

/* Compressed records are never nested, and what follows a record is never compressed with it. */
static bool can_be_compressed(const struct fuzz_input *input)
{
	struct perf_event_header header;

	for (size_t at = 0; at + sizeof(header) <= input->size; at += header.size) {
		memcpy(&header, input->bytes + at, sizeof(header));
		if (header.type == AUXFLOW_RECORD_COMPRESSED ||
		    header.type == AUXFLOW_RECORD_COMPRESSED2 ||
		    header.type == AUXFLOW_RECORD_AUXTRACE ||
		    header.type == AUXFLOW_RECORD_TRACING_DATA)
			return false;
		if (!header.size)
			break;
	}
	return true;
}

static uint64_t hash_records(const char *path)
{
	struct auxflow_error error = { "" };
	struct auxflow_source *source = perfdata_open(path, NULL, &error);
	struct auxflow_record record;
	uint64_t hash = 0;
	int result;

	if (!source)
		fuzz_fail("%s", error.message);
	while ((result = source->next(source, &record, &error)) > 0)
		hash = auxflow_hash_bytes(hash, record.bytes, record.size);
	if (result && !*error.message)
		fuzz_fail("reading failed without a message");
	source->close(source);
	return auxflow_hash(hash, result);
}

static uint64_t read_back(struct sandbox *sandbox, const struct fuzz_input *input, bool compress)
{
	const struct original *original = original_enter(sandbox, original_named("pipe"));
	struct auxflow_text file = { 0 };
	bool is_piped = input->choices.flags & FUZZ_PIPE;

	must_append(&file, PIPE_HEADER, sizeof(PIPE_HEADER));
	if (compress)
		put_compressed(&file, input);
	else
		must_append(&file, input->bytes, input->size);
	if (is_piped)
		sandbox_pipe(file.data, file.length);
	else
		write_file(original->data_path, file.data, file.length);
	auxflow_text_free(&file);
	sandbox_capture_messages(sandbox);

	uint64_t hash = hash_records(is_piped ? "-" : original->data_path);

	sandbox_end_capture(sandbox);
	return hash;
}

static void run(struct sandbox *sandbox, const struct fuzz_input *input)
{
	uint64_t plain = read_back(sandbox, input, false);

	if (!(input->choices.flags & FUZZ_VARIANT) && read_back(sandbox, input, true) != plain &&
	    can_be_compressed(input))
		fuzz_fail("the records differ once they are compressed");
}

static struct auxflow_text without_trace(const struct auxflow_text *pipe)
{
	struct auxflow_text records = { 0 };
	struct perf_event_header header;

	for (size_t at = FORMAT_PIPE_HEADER_SIZE; at < pipe->length; at += header.size) {
		uint64_t payload = 0;

		memcpy(&header, pipe->data + at, sizeof(header));
		if (header.type == AUXFLOW_RECORD_AUXTRACE)
			memcpy(&payload, pipe->data + at + sizeof(header), sizeof(payload));
		else
			must_append(&records, pipe->data + at, header.size);
		at += payload;
	}
	return records;
}

static void make_seeds(struct sandbox *sandbox)
{
	struct auxflow_text records =
		without_trace(&original_enter(sandbox, original_named("pipe"))->data);

	for (unsigned i = 0; i < 8; i++) {
		struct fuzz_input input = { { 0, i, i & FUZZ_PIPE, i * 30 },
					    records.data,
					    records.length };
		struct auxflow_text packed = { 0 };

		sandbox_seed(sandbox, input.choices, records.data, records.length);
		put_compressed(&packed, &input);
		input.choices.flags |= FUZZ_VARIANT;
		sandbox_seed(sandbox, input.choices, packed.data, packed.length);
		auxflow_text_free(&packed);
	}
	auxflow_text_free(&records);
}

const struct fuzz_target fuzz_compressed = { "compressed", run, make_seeds };
