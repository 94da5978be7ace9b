#include "machine/bench.h"

#include "machine/machines.h"
#include "options/dialect.h"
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

uint32_t bench_perf_quirks(void)
{
	return dialect_find(test_perf_dialect(), &(struct auxflow_error){ 0 })->image_quirks;
}

struct bench *bench_open(const char *folder, struct auxflow_image_options options)
{
	struct bench *bench = test_alloc(sizeof(*bench));
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER,
					.sample_id_all = 1 };
	struct auxflow_error error;

	*bench = (struct bench){ .folder = folder ? folder : test_directory(),
				 .recording.arch = "x86_64" };
	ck_assert_int_eq(chdir(bench->folder), 0);
	setenv("HOME", bench->folder, 1);
	bench->images = images_open(&options, &bench->recording, &error);
	ck_assert_ptr_nonnull(bench->images);
	bench->machines = machines_create(bench->images, &error);
	ck_assert_ptr_nonnull(bench->machines);
	datafile_describe_host(&bench->file, 1);
	datafile_add_event(&bench->file, "cpu-clock", &attr, 1, 1);
	return bench;
}

void bench_close(struct bench *bench)
{
	ck_assert_int_eq(auxflow_images_check(bench->images, &(struct auxflow_error){ 0 }), 0);
	bench_free(bench);
}

void bench_free(struct bench *bench)
{
	machines_destroy(bench->machines);
	images_close(bench->images);
	datafile_free(&bench->file);
	auxflow_text_free(&bench->answers);
}

const struct datafile_stamp *bench_stamp(struct bench *bench, uint16_t misc, int32_t pid,
					 int32_t tid)
{
	struct datafile_stamp *stamp = test_alloc(sizeof(*stamp));

	*stamp = (struct datafile_stamp){ 1, ++bench->time, pid, tid, 0, misc };
	return stamp;
}

void bench_map(struct bench *bench, uint16_t misc, struct datafile_map map)
{
	const struct datafile_stamp *stamp = bench_stamp(bench, misc, map.pid, map.tid);

	(misc == BENCH_USER ? datafile_mmap2 : datafile_mmap)(&bench->file, stamp, &map);
}

size_t bench_map_file(struct bench *bench, const char *path)
{
	struct stat status;
	size_t size = stat(path, &status) == 0 && status.st_size ? (size_t)status.st_size : 0x10000;

	bench_map(bench, BENCH_USER,
		  (struct datafile_map){ BENCH_PID, BENCH_PID, BENCH_BASE, size, 0, path });
	return size;
}

const char *bench_identify(struct bench *bench, uint16_t mode, const char *path, const char *file)
{
	_Atomic bool out_of_memory = false;
	Elf *elf = elf_file_open(file, &out_of_memory);
	struct auxflow_build_id id = elf_file_build_id(elf);

	elf_end(elf);
	ck_assert_uint_gt(id.size, 0);
	datafile_build_id(&bench->file, bench->machine_pid ? bench->machine_pid : -1, mode, path,
			  id.bytes, id.size);
	return test_format("%s", auxflow_build_id_text(&id).digits);
}

static void apply(struct bench *bench, const struct auxflow_text *records, size_t *done)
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
			.values = { .time = bench->time, .machine_pid = bench->machine_pid },
		};

		if (machines_apply(bench->machines, &record, &error))
			ck_abort_msg("%s", error.message);
		*done += header.size;
	}
}

struct auxflow_context bench_context(struct bench *bench, uint8_t mode, int32_t pid, int32_t tid)
{
	struct auxflow_context context = { pid, tid, 0, .machine_pid = bench->machine_pid };
	struct auxflow_error error;

	apply(bench, &bench->file.features[DATAFILE_BUILD_ID], &bench->build_ids_applied);
	apply(bench, &bench->file.records, &bench->applied);
	if (auxflow_machines_context(bench->machines, mode, &context, &error) != 1)
		ck_abort_msg("no context for thread %d", tid);
	return context;
}

struct auxflow_location bench_locate(struct bench *bench, uint8_t mode, uint64_t address)
{
	struct auxflow_context context = bench_context(bench, mode, BENCH_PID, BENCH_PID);

	return auxflow_locate(&context, mode, address);
}

static void note_line(struct bench *bench, struct auxflow_location place)
{
	const struct auxflow_source_frame *line = auxflow_source_line(place.map, place.offset);

	if (!line)
		auxflow_text_printf(&bench->answers, "%s[%" PRIx64 "]\n",
				    auxflow_image_short_name(place.map->image),
				    auxflow_source_address(place.map, place.offset));
	else if (line->line || strcmp(line->file, "??") != 0)
		auxflow_text_printf(&bench->answers, "%s:%u\n", path_last_part(line->file),
				    line->line);
}

const char *bench_sample_of(struct bench *bench, uint8_t mode, int32_t pid, int32_t tid,
			    uint64_t address)
{
	struct auxflow_context context = bench_context(bench, mode, pid, tid);
	struct auxflow_location place = auxflow_locate(&context, mode, address);
	const char *symbol =
		place.symbol ? test_format("%s+0x%" PRIx64, auxflow_symbol_name(place.symbol),
					   place.offset - place.symbol->start)
			     : "[unknown]";
	const char *image = place.map ? auxflow_image_name(place.map->image) : "[unknown]";

	datafile_sample(&bench->file, bench_stamp(bench, mode, pid, tid), address, 0, 1, NULL, 0);
	auxflow_text_printf(&bench->answers, "%s %" PRIx64 " %s (%s)\n", context.task->comm,
			    address, symbol, image);
	if (bench->with_lines && place.map)
		note_line(bench, place);
	return test_format("%s %s (%s)", context.task->comm, symbol, image);
}

const char *bench_sample(struct bench *bench, uint8_t mode, uint64_t address)
{
	return strchr(bench_sample_of(bench, mode, BENCH_PID, BENCH_PID, address), ' ') + 1;
}

void bench_sweep(struct bench *bench, uint8_t mode, uint64_t start, uint64_t size, uint64_t step)
{
	for (uint64_t offset = 0; offset < size; offset += step)
		bench_sample(bench, mode, start + offset);
}

const char *bench_code(struct bench *bench, uint8_t mode, uint64_t address, int size)
{
	struct auxflow_context context = bench_context(bench, mode, BENCH_PID, BENCH_PID);
	bool is_user = mode == BENCH_USER || mode == PERF_RECORD_MISC_GUEST_USER;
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

void bench_finish_like_perf(struct bench *bench, const char *arguments)
{
	datafile_save(&bench->file, "perf.data", DATAFILE_FILE);
	auxflow_text_append(&bench->answers, "", 1);
	test_assert_same_text(
		test_output(bench->folder,
			    "HOME=$PWD $PERF script -F comm,ip,sym,symoff,dso%s %s > perf.txt && "
			    "sed 's/^ *//; s/  */ /g' perf.txt",
			    bench->with_lines ? ",srcline" : "", arguments),
		bench->answers.data);
	bench_close(bench);
}

void bench_compile(const char *folder, const char *name, const char *source, const char *arguments)
{
	test_write_file(test_format("%s/%s", folder, name), source, strlen(source));
	test_output(folder, "cc %s %s", name, arguments);
}

uint64_t bench_address(const char *folder, const char *file, const char *symbol)
{
	return strtoull(test_output(folder, "nm %s | grep ' %s$'", file, symbol), NULL, 16);
}

void bench_catch_warnings(const struct bench *bench)
{
	ck_assert_ptr_nonnull(freopen(test_format("%s/warnings", bench->folder), "w", stderr));
}

const char *bench_warnings(const struct bench *bench)
{
	fflush(stderr);
	return test_read_file(test_format("%s/warnings", bench->folder), NULL);
}
