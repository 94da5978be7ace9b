#include "system.h"

#define TID 42

void handmade_begin_filtered(struct handmade *made, const struct tracer_options *options,
			     uint64_t config, const char *code, size_t code_size,
			     const char *filter)
{
	struct perf_event_attr attr = {
		.type = DATAFILE_PT_PMU,
		.config = tracer_config(options) | config,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.exclude_kernel = 1,
	};
	const struct datafile_stamp stamp = { 1, 1, TID, TID, 0, PERF_RECORD_MISC_USER };
	struct datafile_map map = { TID, TID, LOW_CODE, 4096, 0, "/code" };

	*made = (struct handmade){ .folder = test_directory() };
	test_write_file(test_format("%s/code", made->folder), code, code_size);
	test_write_file(test_format("%s/args", made->folder), "--symfs=.\n", 10);
	datafile_describe_host(&made->file, 1);
	datafile_add_event(&made->file, "intel_pt//u", &attr, 1, 1);
	datafile_time_conversion(&made->file);
	datafile_pt_info(&made->file,
			 &(struct datafile_pt_info){ .has_event_trace = true, .filter = filter });
	datafile_comm(&made->file, &stamp, "handmade");
	datafile_mmap2(&made->file, &stamp, &map);
	map.start = HIGH_CODE;
	datafile_mmap2(&made->file, &stamp, &map);
	tracer_init(&made->tracer, options, TRACER_FIRST_TSC);
	tracer_psb(&made->tracer, 0);
}

void handmade_begin(struct handmade *made, const struct tracer_options *options, uint64_t config,
		    const char *code, size_t code_size)
{
	handmade_begin_filtered(made, options, config, code, code_size, NULL);
}

void handmade_map(struct handmade *made, uint64_t start, uint64_t size, uint64_t offset)
{
	const struct datafile_stamp stamp = { 1, 2, TID, TID, 0, PERF_RECORD_MISC_USER };

	datafile_mmap2(&made->file, &stamp,
		       &(struct datafile_map){ TID, TID, start, size, offset, "/code" });
}

void handmade_set_model(struct handmade *made, int model)
{
	struct auxflow_text *cpuid = &made->file.features[DATAFILE_CPUID];

	cpuid->length = 0;
	datafile_put_string(cpuid, test_format("GenuineIntel,6,%d,1", model));
}

void handmade_cut(struct handmade *made, size_t size, uint32_t queue)
{
	made->aux_offset += datafile_aux(
		&made->file,
		&(struct auxflow_aux_data){ .bytes = (const uint8_t *)made->tracer.bytes.data,
					    .size = size,
					    .offset = made->aux_offset,
					    .reference = tracer_tsc(&made->tracer),
					    .queue = queue,
					    .cpu = -1,
					    .tid = TID });
	made->tracer.bytes.length = 0;
}

const char *handmade_save(struct handmade *made, size_t size, uint32_t queue)
{
	handmade_cut(made, size, queue);
	datafile_save(&made->file, test_format("%s/perf.data", made->folder), DATAFILE_FILE);
	datafile_free(&made->file);
	tracer_free(&made->tracer);
	return made->folder;
}

const char *handmade_end(struct handmade *made)
{
	tracer_flush(&made->tracer);
	return handmade_save(made, made->tracer.bytes.length, 0);
}
