/* The layouts of single records. */
#include "recorder/datafile.h"
#include "recorder/must.h"
#include "recorder/tracer.h"
#include <sys/mman.h>

#define AUX_TYPE_INTEL_PT 1

static void pad(struct auxflow_text *text)
{
	must_append(text, &(uint64_t){ 0 }, -text->length % 8);
}

void datafile_put32(struct auxflow_text *to, uint32_t value)
{
	must_append(to, &value, sizeof(value));
}

void datafile_put64(struct auxflow_text *to, uint64_t value)
{
	must_append(to, &value, sizeof(value));
}

void datafile_put_name(struct auxflow_text *to, const char *name)
{
	auxflow_text_string(to, name);
	must_append(to, &(uint64_t){ 0 }, 8 - strlen(name) % 8);
}

void datafile_put_string(struct auxflow_text *to, const char *string)
{
	datafile_put32(to, (strlen(string) / 8 + 1) * 8);
	datafile_put_name(to, string);
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

/* Writes a header with no size yet, and returns where it is. */
static size_t begin(struct datafile *file, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };

	must_append(&file->records, &header, sizeof(header));
	return file->records.length - sizeof(header);
}

static void end(struct datafile *file, size_t start)
{
	pad(&file->records);

	size_t size = file->records.length - start;

	if (size > UINT16_MAX)
		errx(EXIT_FAILURE, "a record of %zu bytes is too long", size);
	((struct perf_event_header *)(file->records.data + start))->size = size;
}

void datafile_user_record(struct datafile *file, uint32_t type, const void *body, size_t size)
{
	size_t start = begin(file, type, 0);

	must_append(&file->records, body, size);
	end(file, start);
}

void datafile_time_conversion(struct datafile *file)
{
	/* No cycles and mask; the last word says that time_zero is valid. */
	uint64_t body[] = { TRACER_TIME_SHIFT, TRACER_TIME_MULTIPLIER, TRACER_TIME_ZERO, 0, 0, 1 };

	datafile_user_record(file, AUXFLOW_RECORD_TIME_CONV, body, sizeof(body));
}

void datafile_id_index(struct datafile *file, const struct datafile_id *ids, size_t count)
{
	size_t start = begin(file, AUXFLOW_RECORD_ID_INDEX, 0);
	size_t host_size = offsetof(struct datafile_id, machine_pid);
	bool has_guest = false;

	datafile_put64(&file->records, count);
	for (size_t i = 0; i < count; i++) {
		must_append(&file->records, &ids[i], host_size);
		has_guest |= ids[i].machine_pid != 0;
	}
	for (size_t i = 0; has_guest && i < count; i++)
		must_append(&file->records, &ids[i].machine_pid, sizeof(*ids) - host_size);
	end(file, start);
}

void datafile_pt_info(struct datafile *file, const struct datafile_pt_info *info)
{
	size_t start = begin(file, AUXFLOW_RECORD_AUXTRACE_INFO, 0);
	uint64_t words[] = {
		AUX_TYPE_INTEL_PT,
		DATAFILE_PT_PMU,
		TRACER_TIME_SHIFT,
		TRACER_TIME_MULTIPLIER,
		TRACER_TIME_ZERO,
		1, /* time_zero is valid */
		TRACER_CONFIG_TSC,
		TRACER_CONFIG_NO_RETURN_COMPRESSION,
		info->switch_mode,
		info->snapshot,
		info->per_cpu,
		TRACER_CONFIG_MTC,
		TRACER_CONFIG_MTC_PERIOD(15),
		TRACER_TSC_PER_CTC * 2ULL,
		2,
		TRACER_CONFIG_CYC,
		TRACER_NOMINAL_RATIO,
		info->filter ? strlen(info->filter) : 0,
	};

	must_append(&file->records, words, sizeof(words));
	if (info->filter && *info->filter)
		datafile_put_name(&file->records, info->filter);
	datafile_put64(&file->records, info->has_event_trace);
	end(file, start);
}

void datafile_finish_round(struct datafile *file)
{
	datafile_user_record(file, AUXFLOW_RECORD_FINISHED_ROUND, NULL, 0);
}

size_t datafile_aux(struct datafile *file, const struct auxflow_aux_data *data)
{
	size_t padded = data->size + -data->size % 8;
	uint64_t body[] = { padded, data->offset, data->reference, pair(data->queue, data->tid),
			    pair(data->cpu, 0) };

	datafile_put64(&file->aux_index, file->records.length);
	datafile_put64(&file->aux_index, sizeof(struct perf_event_header) + sizeof(body));
	datafile_user_record(file, AUXFLOW_RECORD_AUXTRACE, body, sizeof(body));
	must_append(&file->records, data->bytes, data->size);
	pad(&file->records);
	return padded;
}

/* As in perf, an id that no event owns stands for the first event. */
static const struct perf_event_attr *attr_of(const struct datafile *file, uint64_t id)
{
	if (!file->event_count)
		errx(EXIT_FAILURE, "a record came before any event");
	for (size_t i = 0; i < file->event_count; i++) {
		const struct auxflow_text *ids = &file->events[i].ids;

		for (size_t at = 0; at < ids->length; at += sizeof(id)) {
			if (!memcmp(ids->data + at, &id, sizeof(id)))
				return &file->events[i].attr;
		}
	}
	return &file->events[0].attr;
}

struct optional_word {
	uint64_t sample_bit, value;
};

static void put_selected(struct datafile *file, uint64_t sample_type,
			 const struct optional_word *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (sample_type & words[i].sample_bit)
			datafile_put64(&file->records, words[i].value);
	}
}

static void end_with_stamp(struct datafile *file, size_t start, const struct datafile_stamp *stamp)
{
	const struct perf_event_attr *attr = attr_of(file, stamp->id);
	const struct optional_word words[] = {
		{ PERF_SAMPLE_TID, pair(stamp->pid, stamp->tid) },
		{ PERF_SAMPLE_TIME, stamp->time },
		{ PERF_SAMPLE_ID, stamp->id },
		{ PERF_SAMPLE_STREAM_ID, stamp->id },
		{ PERF_SAMPLE_CPU, pair(stamp->cpu, 0) },
		{ PERF_SAMPLE_IDENTIFIER, stamp->id },
	};

	pad(&file->records);
	if (attr->sample_id_all)
		put_selected(file, attr->sample_type, words, AUXFLOW_COUNT(words));
	end(file, start);
}

void datafile_sample(struct datafile *file, const struct datafile_stamp *stamp, uint64_t ip,
		     uint64_t addr, uint64_t period, const void *rest, size_t size)
{
	size_t start = begin(file, PERF_RECORD_SAMPLE, stamp->misc);
	const struct optional_word words[] = {
		{ PERF_SAMPLE_IDENTIFIER, stamp->id },
		{ PERF_SAMPLE_IP, ip },
		{ PERF_SAMPLE_TID, pair(stamp->pid, stamp->tid) },
		{ PERF_SAMPLE_TIME, stamp->time },
		{ PERF_SAMPLE_ADDR, addr },
		{ PERF_SAMPLE_ID, stamp->id },
		{ PERF_SAMPLE_STREAM_ID, stamp->id },
		{ PERF_SAMPLE_CPU, pair(stamp->cpu, 0) },
		{ PERF_SAMPLE_PERIOD, period },
	};

	put_selected(file, attr_of(file, stamp->id)->sample_type, words, AUXFLOW_COUNT(words));
	must_append(&file->records, rest, size);
	end(file, start);
}

static void named_record(struct datafile *file, const struct datafile_stamp *stamp, uint32_t type,
			 const void *body, size_t size, const char *name)
{
	size_t start = begin(file, type, stamp->misc);

	must_append(&file->records, body, size);
	if (name)
		datafile_put_name(&file->records, name);
	end_with_stamp(file, start, stamp);
}

void datafile_record(struct datafile *file, const struct datafile_stamp *stamp, uint32_t type,
		     const void *body, size_t size)
{
	named_record(file, stamp, type, body, size, NULL);
}

void datafile_comm(struct datafile *file, const struct datafile_stamp *stamp, const char *name)
{
	int32_t body[] = { stamp->pid, stamp->tid };

	named_record(file, stamp, PERF_RECORD_COMM, body, sizeof(body), name);
}

void datafile_exit(struct datafile *file, const struct datafile_stamp *stamp, int32_t parent)
{
	uint64_t body[] = { pair(stamp->pid, parent), pair(stamp->tid, parent), stamp->time };

	datafile_record(file, stamp, PERF_RECORD_EXIT, body, sizeof(body));
}

void datafile_fork(struct datafile *file, const struct datafile_stamp *stamp, int32_t pid,
		   int32_t tid)
{
	uint64_t body[] = { pair(pid, stamp->pid), pair(tid, stamp->tid), stamp->time };

	datafile_record(file, stamp, PERF_RECORD_FORK, body, sizeof(body));
}

void datafile_itrace_start(struct datafile *file, const struct datafile_stamp *stamp)
{
	int32_t body[] = { stamp->pid, stamp->tid };

	datafile_record(file, stamp, PERF_RECORD_ITRACE_START, body, sizeof(body));
}

void datafile_switch(struct datafile *file, const struct datafile_stamp *stamp, int32_t other_pid,
		     int32_t other_tid)
{
	int32_t body[] = { other_pid, other_tid };

	datafile_record(file, stamp, PERF_RECORD_SWITCH_CPU_WIDE, body, sizeof(body));
}

void datafile_mmap(struct datafile *file, const struct datafile_stamp *stamp,
		   const struct datafile_map *map)
{
	uint64_t body[] = { pair(map->pid, map->tid), map->start, map->size, map->offset };

	named_record(file, stamp, PERF_RECORD_MMAP, body, sizeof(body), map->path);
}

void datafile_mmap2(struct datafile *file, const struct datafile_stamp *stamp,
		    const struct datafile_map *map)
{
	uint64_t device = pair(8, 1), inode = auxflow_hash_bytes(0, map->path, strlen(map->path));
	uint64_t body[] = { pair(map->pid, map->tid),
			    map->start,
			    map->size,
			    map->offset,
			    device,
			    inode % 10000000,
			    0, /* the inode's generation */
			    pair(PROT_READ | PROT_EXEC, MAP_PRIVATE) };

	named_record(file, stamp, PERF_RECORD_MMAP2, body, sizeof(body), map->path);
}

void datafile_aux_written(struct datafile *file, const struct datafile_stamp *stamp,
			  uint64_t offset, uint64_t size, uint64_t flags)
{
	uint64_t body[] = { offset, size, flags };

	datafile_record(file, stamp, PERF_RECORD_AUX, body, sizeof(body));
}

void datafile_text_poke(struct datafile *file, const struct datafile_stamp *stamp, uint64_t address,
			const void *old, size_t old_size, const void *new, size_t new_size)
{
	size_t start = begin(file, PERF_RECORD_TEXT_POKE, stamp->misc);

	datafile_put64(&file->records, address);
	datafile_put32(&file->records, old_size | new_size << 16);
	must_append(&file->records, old, old_size);
	must_append(&file->records, new, new_size);
	end_with_stamp(file, start, stamp);
}

void datafile_ksymbol(struct datafile *file, const struct datafile_stamp *stamp, uint64_t address,
		      uint32_t size, const char *name, bool removed)
{
	uint32_t flags = removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0;
	uint64_t body[] = { address, pair(size, PERF_RECORD_KSYMBOL_TYPE_OOL | flags << 16) };

	named_record(file, stamp, PERF_RECORD_KSYMBOL, body, sizeof(body), name);
}
