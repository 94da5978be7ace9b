#include "events/rig.h"

void rig_open(struct rig *rig, uint32_t pmu, uint64_t config)
{
	*rig = (struct rig){
		.folder = test_directory(),
		.stamp = { RIG_ID, 1, RIG_TID, RIG_TID, 0, PERF_RECORD_MISC_USER },
		.attr = {
			.type = pmu,
			.config = tracer_config(&TRACER_DEFAULTS) | config,
			.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				       PERF_SAMPLE_IDENTIFIER,
			.sample_id_all = 1,
			.exclude_kernel = 1,
		},
	};
	tracer_init(&rig->tracer, &TRACER_DEFAULTS, TRACER_FIRST_TSC);
	datafile_describe_host(&rig->file, 1);
	datafile_add_event(&rig->file, "trace", &rig->attr, RIG_ID, 1);
	datafile_time_conversion(&rig->file);
}

void rig_start_thread(struct rig *rig)
{
	static const char code[] =
		"\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90"
		"\x75\xee\xf3\x0f\xae\xe0\xfa\xff\xe0\xe8\x02\0\0\0\x0f\x05\xc3";
	struct datafile_map map = { RIG_TID, RIG_TID, RIG_START,
				    4096,    0,	      test_format("%s/code", rig->folder) };

	test_write_file(map.path, code, sizeof(code));
	datafile_comm(&rig->file, &rig->stamp, "rig");
	datafile_mmap2(&rig->file, &rig->stamp, &map);
}

void rig_start_pt(struct rig *rig, const struct datafile_pt_info *info)
{
	datafile_pt_info(&rig->file, info);
	rig_start_thread(rig);
}

void rig_cut(struct rig *rig, uint32_t queue)
{
	struct auxflow_aux_data data = {
		.offset = rig->aux_offset, .queue = queue, .cpu = -1, .tid = RIG_TID
	};

	tracer_flush(&rig->tracer);
	data.bytes = (uint8_t *)rig->tracer.bytes.data;
	data.size = rig->tracer.bytes.length;
	data.reference = tracer_tsc(&rig->tracer) + 1000;
	rig->aux_offset += datafile_aux(&rig->file, &data);
	rig->tracer.bytes.length = 0;
}

const char *rig_save(struct rig *rig, enum datafile_form form)
{
	if (rig->tracer.bytes.length)
		rig_cut(rig, 0);
	datafile_save(&rig->file, test_format("%s/perf.data", rig->folder), form);
	datafile_free(&rig->file);
	tracer_free(&rig->tracer);
	return rig->folder;
}

void rig_pebs_block(struct rig *rig, uint8_t type)
{
	tracer_raw(&rig->tracer, (uint8_t[]){ 0x02, 0x63, type }, 3);
}

void rig_pebs_item(struct rig *rig, uint8_t number, uint64_t value)
{
	uint8_t packet[9] = { number << 3 | 4 };

	memcpy(packet + 1, &value, sizeof(value));
	tracer_raw(&rig->tracer, packet, sizeof(packet));
}
