#include "events/builder.h"

void builder_open(struct builder *builder, uint32_t pmu, uint64_t config)
{
	*builder = (struct builder){
		.folder = test_directory(),
		.stamp = { BUILDER_ID, 1, BUILDER_TID, BUILDER_TID, 0, PERF_RECORD_MISC_USER },
		.attr = {
			.type = pmu,
			.config = tracer_config(&TRACER_DEFAULTS) | config,
			.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				       PERF_SAMPLE_IDENTIFIER,
			.sample_id_all = 1,
			.exclude_kernel = 1,
		},
	};
	tracer_init(&builder->tracer, &TRACER_DEFAULTS, TRACER_FIRST_TSC);
	datafile_describe_host(&builder->file, 1);
	datafile_add_event(&builder->file, "trace", &builder->attr, BUILDER_ID, 1);
	datafile_time_conversion(&builder->file);
}

void builder_start_thread(struct builder *builder)
{
	static const char code[] =
		"\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90"
		"\x75\xee\xf3\x0f\xae\xe0\xfa\xff\xe0\xe8\x02\0\0\0\x0f\x05\xc3";
	struct datafile_map map = { BUILDER_TID, BUILDER_TID,
				    CODE_START,	 4096,
				    0,		 test_format("%s/code", builder->folder) };

	test_write_file(map.path, code, sizeof(code));
	datafile_comm(&builder->file, &builder->stamp, "built");
	datafile_mmap2(&builder->file, &builder->stamp, &map);
}

void builder_start_pt(struct builder *builder, const struct datafile_pt_info *info)
{
	datafile_pt_info(&builder->file, info);
	builder_start_thread(builder);
}

void builder_cut(struct builder *builder, uint32_t queue)
{
	struct auxflow_aux_data data = {
		.offset = builder->aux_offset, .queue = queue, .cpu = -1, .tid = BUILDER_TID
	};

	tracer_flush(&builder->tracer);
	data.bytes = (uint8_t *)builder->tracer.bytes.data;
	data.size = builder->tracer.bytes.length;
	data.reference = tracer_tsc(&builder->tracer) + 1000;
	builder->aux_offset += datafile_aux(&builder->file, &data);
	builder->tracer.bytes.length = 0;
}

const char *builder_save(struct builder *builder, enum datafile_form form)
{
	if (builder->tracer.bytes.length)
		builder_cut(builder, 0);
	datafile_save(&builder->file, test_format("%s/perf.data", builder->folder), form);
	datafile_free(&builder->file);
	tracer_free(&builder->tracer);
	return builder->folder;
}

void builder_pebs_block(struct builder *builder, uint8_t type)
{
	tracer_raw(&builder->tracer, (uint8_t[]){ 0x02, 0x63, type }, 3);
}

void builder_pebs_item(struct builder *builder, uint8_t number, uint64_t value)
{
	uint8_t packet[9] = { number << 3 | 4 };

	memcpy(packet + 1, &value, sizeof(value));
	tracer_raw(&builder->tracer, packet, sizeof(packet));
}
