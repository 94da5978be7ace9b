#include "machine/fixture.h"

#include "machine/machines.h"
#include "sample/source_lines.h"
#include "symbols/elf_file.h"
#include "symbols/file.h"
#include "symbols/store.h"

#include <auxflow/source.h>
#include <inttypes.h>
#include <private/machines.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

uint32_t fixture_perf_quirks(void)
{
	return dialect_find(test_perf_dialect(), &(struct auxflow_error){ 0 })->image_quirks;
}

struct fixture *fixture_open(const char *folder, struct auxflow_image_options options)
{
	struct fixture *fixture = test_alloc(sizeof(*fixture));
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER,
					.sample_id_all = 1 };
	struct auxflow_error error;

	*fixture = (struct fixture){ .folder = folder ? folder : test_directory(),
				     .recording.arch = "x86_64" };
	ck_assert_int_eq(chdir(fixture->folder), 0);
	setenv("HOME", fixture->folder, 1);
	fixture->images = images_open(&options, &fixture->recording, &error);
	ck_assert_ptr_nonnull(fixture->images);
	fixture->machines = machines_create(fixture->images, &error);
	ck_assert_ptr_nonnull(fixture->machines);
	datafile_describe_host(&fixture->file, 1);
	datafile_add_event(&fixture->file, "cpu-clock", &attr, 1, 1);
	return fixture;
}

void fixture_close(struct fixture *fixture)
{
	ck_assert_int_eq(auxflow_images_check(fixture->images, &(struct auxflow_error){ 0 }), 0);
	fixture_free(fixture);
}

void fixture_free(struct fixture *fixture)
{
	machines_destroy(fixture->machines);
	images_close(fixture->images);
	datafile_free(&fixture->file);
	auxflow_text_free(&fixture->answers);
}

const struct datafile_stamp *fixture_stamp(struct fixture *fixture, uint16_t misc, int32_t pid,
					   int32_t tid)
{
	struct datafile_stamp *stamp = test_alloc(sizeof(*stamp));

	*stamp = (struct datafile_stamp){ 1, ++fixture->time, pid, tid, 0, misc };
	return stamp;
}

void fixture_map(struct fixture *fixture, uint16_t misc, struct datafile_map map)
{
	const struct datafile_stamp *stamp = fixture_stamp(fixture, misc, map.pid, map.tid);

	(misc == FIXTURE_USER ? datafile_mmap2 : datafile_mmap)(&fixture->file, stamp, &map);
}

size_t fixture_map_file(struct fixture *fixture, const char *path)
{
	struct stat status;
	size_t size = stat(path, &status) == 0 && status.st_size ? (size_t)status.st_size : 0x10000;

	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, FIXTURE_BASE, size, 0, path });
	return size;
}

const char *fixture_identify(struct fixture *fixture, uint16_t mode, const char *path,
			     const char *file)
{
	_Atomic bool out_of_memory = false;
	Elf *elf = elf_file_open(file, &out_of_memory);
	struct auxflow_build_id id = elf_file_build_id(elf);

	elf_end(elf);
	ck_assert_uint_gt(id.size, 0);
	datafile_build_id(&fixture->file, fixture->machine_pid ? fixture->machine_pid : -1, mode,
			  path, id.bytes, id.size);
	return test_format("%s", auxflow_build_id_text(&id).digits);
}

static void apply(struct fixture *fixture, const struct auxflow_text *records, size_t *done)
{
	while (*done < records->length) {
		struct perf_event_header header;
		struct auxflow_error error;

		memcpy(&header, records->data + *done, sizeof(header));

		struct auxflow_record record = {
			header.type,
			header.misc,
			header.size,
			(uint8_t *)records->data + *done,
			.values = { .time = fixture->time, .machine_pid = fixture->machine_pid },
		};

		if (machines_apply(fixture->machines, &record, &error))
			ck_abort_msg("%s", error.message);
		*done += header.size;
	}
}

struct auxflow_context fixture_context(struct fixture *fixture, uint8_t mode, int32_t pid,
				       int32_t tid)
{
	struct auxflow_context context = { pid, tid, 0, .machine_pid = fixture->machine_pid };
	struct auxflow_error error;

	apply(fixture, &fixture->file.features[DATAFILE_BUILD_ID], &fixture->build_ids_applied);
	apply(fixture, &fixture->file.records, &fixture->applied);
	if (auxflow_machines_context(fixture->machines, mode, &context, &error) != 1)
		ck_abort_msg("no context for thread %d", tid);
	return context;
}

struct auxflow_location fixture_locate(struct fixture *fixture, uint8_t mode, uint64_t address)
{
	struct auxflow_context context = fixture_context(fixture, mode, FIXTURE_PID, FIXTURE_PID);

	return auxflow_locate(&context, mode, address);
}

static void note_line(struct fixture *fixture, struct auxflow_location place)
{
	if (!fixture->dialect)
		fixture->dialect = dialect_find(test_perf_dialect(), NULL);

	const struct auxflow_source_frame *line = source_line_at(fixture->dialect, &place);

	if (!line)
		auxflow_text_printf(&fixture->answers, "%s[%" PRIx64 "]\n",
				    auxflow_image_short_name(place.map->image),
				    auxflow_source_address(place.map, place.offset));
	else if (line->line || strcmp(line->file, "??") != 0)
		auxflow_text_printf(&fixture->answers, "%s:%u\n", path_last_part(line->file),
				    line->line);
}

const char *fixture_sample_of(struct fixture *fixture, uint8_t mode, int32_t pid, int32_t tid,
			      uint64_t address)
{
	struct auxflow_context context = fixture_context(fixture, mode, pid, tid);
	struct auxflow_location place = auxflow_locate(&context, mode, address);
	const char *symbol =
		place.symbol ? test_format("%s+0x%" PRIx64, auxflow_symbol_name(place.symbol),
					   place.offset - place.symbol->start)
			     : "[unknown]";
	const char *image = place.map ? auxflow_image_name(place.map->image) : "[unknown]";

	datafile_sample(&fixture->file, fixture_stamp(fixture, mode, pid, tid), address, 0, 1, NULL,
			0);
	auxflow_text_printf(&fixture->answers, "%s %" PRIx64 " %s (%s)\n", context.task->comm,
			    address, symbol, image);
	if (fixture->with_lines && place.map)
		note_line(fixture, place);
	return test_format("%s %s (%s)", context.task->comm, symbol, image);
}

const char *fixture_sample(struct fixture *fixture, uint8_t mode, uint64_t address)
{
	return strchr(fixture_sample_of(fixture, mode, FIXTURE_PID, FIXTURE_PID, address), ' ') + 1;
}

void fixture_sweep(struct fixture *fixture, uint8_t mode, uint64_t start, uint64_t size,
		   uint64_t step)
{
	for (uint64_t offset = 0; offset < size; offset += step)
		fixture_sample(fixture, mode, start + offset);
}

const char *fixture_code(struct fixture *fixture, uint8_t mode, uint64_t address, int size)
{
	struct auxflow_context context = fixture_context(fixture, mode, FIXTURE_PID, FIXTURE_PID);
	bool is_user = mode == FIXTURE_USER || mode == PERF_RECORD_MISC_GUEST_USER;
	const struct auxflow_space *space = is_user ? context.task->space : context.kernel;
	const struct auxflow_map *map = auxflow_space_find(space, address);
	uint8_t *bytes = test_alloc(size);
	const char *text = "";

	ck_assert_ptr_nonnull(map);

	int count = auxflow_space_read(space, map, address, bytes, size);

	if (count <= 0)
		return count == AUXFLOW_READ_NO_FILE ? "no file" : "failed";
	for (int i = 0; i < count; i++)
		text = test_format("%s%02x", text, bytes[i]);
	return text;
}

/* A perf 6.12 that was built without LLVM asks binutils, which differs where DWARF is silent. */
static const char *only_numbered_lines(const char *text)
{
	const char *path = test_format("%s/lines", test_directory());

	test_write_file(path, text, strlen(text));
	return test_output(NULL, "grep -Ev '^[^ ]+(:0|\\[[0-9a-f]+\\])$' %s", path);
}

void fixture_finish_like_perf(struct fixture *fixture, const char *arguments)
{
	datafile_save(&fixture->file, "perf.data", DATAFILE_FILE);
	auxflow_text_append(&fixture->answers, "", 1);

	const char *ours = fixture->answers.data;
	const char *perfs =
		test_output(fixture->folder,
			    "HOME=$PWD $PERF script -F comm,ip,sym,symoff,dso%s %s > perf.txt && "
			    "sed 's/^ *//; s/  */ /g' perf.txt",
			    fixture->with_lines ? ",srcline" : "", arguments);

	if (strstr(perfs, "\n??:0\n")) {
		perfs = only_numbered_lines(perfs);
		ours = only_numbered_lines(ours);
	}
	test_assert_same_text(perfs, ours);
	fixture_close(fixture);
}

void fixture_compile(const char *folder, const char *name, const char *source,
		     const char *arguments)
{
	test_write_file(test_format("%s/%s", folder, name), source, strlen(source));
	test_output(folder, "cc %s %s", name, arguments);
}

uint64_t fixture_address(const char *folder, const char *file, const char *symbol)
{
	return strtoull(test_output(folder, "nm %s | grep ' %s$'", file, symbol), NULL, 16);
}

void fixture_catch_warnings(const struct fixture *fixture)
{
	ck_assert_ptr_nonnull(freopen(test_format("%s/warnings", fixture->folder), "w", stderr));
}

const char *fixture_warnings(const struct fixture *fixture)
{
	fflush(stderr);
	return test_read_file(test_format("%s/warnings", fixture->folder), NULL);
}
