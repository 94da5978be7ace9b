/* What -D prints for the records that perf adds to the kernel's. */
#include "parts.h"

enum cpu_map_type {
	CPU_MAP_LIST,
	CPU_MAP_MASK,
	CPU_MAP_RANGE,
};

static struct bytes bytes_after(const struct auxflow_record *record, size_t offset)
{
	return (struct bytes){ .at = record->bytes + offset, .left = record->size - offset };
}

static void add_listed_cpus(struct number_list *list, struct bytes *map)
{
	for (uint64_t left = bytes_number(map, sizeof(uint16_t)); left; left--) {
		uint64_t cpu = bytes_number(map, sizeof(uint16_t));

		if (!map->failed)
			number_list_add(list, cpu == UINT16_MAX ? -1 : (int64_t)cpu);
	}
}

static void add_masked_cpus(struct number_list *list, struct bytes *map)
{
	uint64_t count = bytes_number(map, sizeof(uint16_t));
	size_t word_size = bytes_number(map, sizeof(uint16_t)) == 4 ? 4 : 8;

	bytes_take(map, word_size - 4); /* longer words follow padding */
	number_list_add_bits(list, map, count * word_size * 8, word_size);
}

static void add_cpu_range(struct number_list *list, struct bytes *map)
{
	if (bytes_number(map, sizeof(uint16_t)) & 0xff)
		number_list_add(list, -1);

	int64_t cpu = (int64_t)bytes_number(map, sizeof(uint16_t));

	for (int64_t last = (int64_t)bytes_number(map, sizeof(uint16_t)); cpu <= last; cpu++)
		number_list_add(list, cpu);
}

static void print_cpu_map(struct auxflow_text *out, const char *prefix, struct bytes map)
{
	struct number_list list = { .out = out };
	uint64_t type = bytes_number(&map, sizeof(uint16_t));

	auxflow_text_string(out, prefix);
	if (type == CPU_MAP_LIST)
		add_listed_cpus(&list, &map);
	else if (type == CPU_MAP_MASK)
		add_masked_cpus(&list, &map);
	else if (type == CPU_MAP_RANGE)
		add_cpu_range(&list, &map);
	number_list_end(&list);
	auxflow_text_string(out, "\n");
}

static void print_thread_map(struct auxflow_text *out, const struct thread_map_record *map)
{
	auxflow_text_printf(out, " nr: %" PRIu64 " thread%s: ", map->count,
			    map->count > 1 ? "s" : "");
	for (size_t i = 0; i < map->count; i++)
		auxflow_text_printf(out, "%s%d", i ? ", " : "", (int)map->entries[i].pid);
	auxflow_text_string(out, "\n");
}

static void print_event_update(struct auxflow_text *out, const struct auxflow_record *record)
{
	const struct event_update_record *update = (const void *)record->bytes;
	struct bytes data = bytes_after(record, sizeof(*update));
	double scale = 0;

	auxflow_text_printf(out, "\n... id:    %" PRIu64 "\n", update->id);
	if (update->type == EVENT_UPDATE_UNIT || update->type == EVENT_UPDATE_NAME) {
		auxflow_text_printf(out, "... %s:  %.*s\n",
				    update->type == EVENT_UPDATE_UNIT ? "unit" : "name",
				    (int)data.left, update->data);
	} else if (update->type == EVENT_UPDATE_SCALE) {
		if (data.left >= sizeof(scale))
			memcpy(&scale, data.at, sizeof(scale));
		auxflow_text_printf(out, "... scale: %f\n", scale);
	} else if (update->type == EVENT_UPDATE_CPUS) {
		print_cpu_map(out, "... ", data);
	} else {
		auxflow_text_string(out, "... unknown type\n");
	}
}

static void print_id_index(struct auxflow_text *out, const struct id_index_record *index)
{
	const struct id_guest *guests = id_index_guests(index);

	auxflow_text_printf(out, " nr: %" PRIu64 "\n", index->count);
	for (size_t i = 0; i < index->count; i++) {
		const struct id_place *place = &index->entries[i];

		auxflow_text_printf(out,
				    " ... id: %" PRIu64 "  idx: %" PRIu64 "  cpu: %" PRId64
				    "  tid: %" PRId64,
				    place->id, place->queue, place->cpu, place->tid);
		if (guests)
			auxflow_text_printf(out, "  machine_pid: %" PRId64 "  vcpu: %" PRIu64,
					    guests[i].machine_pid, (uint64_t)guests[i].vcpu);
		auxflow_text_string(out, "\n");
	}
}

static void print_auxtrace(struct auxflow_text *out, const struct auxtrace_record *trace)
{
	auxflow_text_printf(out,
			    " size: %#" PRIx64 "  offset: %#" PRIx64 "  ref: %#" PRIx64
			    "  idx: %u  tid: %d  cpu: %d\n",
			    trace->size, trace->offset, trace->reference, trace->queue, trace->tid,
			    trace->cpu);
}

static void print_time_conversion(struct auxflow_text *out, const struct dialect *dialect,
				  const struct time_conversion_record *clock)
{
	auxflow_text_printf(out,
			    "\n... Time Shift      %" PRIu64 "\n... Time %-11s%" PRIu64
			    "\n... Time Zero       %" PRIu64 "\n",
			    clock->shift, dialect->multiplier, clock->multiplier, clock->zero);
	if (clock->header.size >= sizeof(*clock))
		auxflow_text_printf(out,
				    "... Time Cycles     %" PRIu64 "\n... Time Mask       %#" PRIx64
				    "\n... Cap Time Zero   %d\n... Cap Time Short  %d\n",
				    clock->cycles, clock->mask, clock->has_zero, clock->is_short);
	auxflow_text_string(out, ": unhandled!\n");
}

void dump_user_record(struct auxflow_text *out, const struct dialect *dialect,
		      const struct auxflow_record *record)
{
	const void *bytes = record->bytes;

	if (record->type == AUXFLOW_RECORD_ATTR && dialect->dumps_header_records)
		dump_attr(out, dialect, record->event->attr);
	else if (record->type == AUXFLOW_RECORD_ID_INDEX)
		print_id_index(out, bytes);
	else if (record->type == AUXFLOW_RECORD_AUXTRACE_INFO)
		dump_trace_info(out, dialect, bytes);
	else if (record->type == AUXFLOW_RECORD_AUXTRACE)
		print_auxtrace(out, bytes);
	else if (record->type == AUXFLOW_RECORD_THREAD_MAP)
		print_thread_map(out, bytes);
	else if (record->type == AUXFLOW_RECORD_CPU_MAP)
		print_cpu_map(out, ": ", bytes_after(record, sizeof(struct perf_event_header)));
	else if (record->type == AUXFLOW_RECORD_EVENT_UPDATE)
		print_event_update(out, record);
	else if (record->type == AUXFLOW_RECORD_TIME_CONV)
		print_time_conversion(out, dialect, bytes);
	else if (record->type == FORMAT_RECORD_BPF_METADATA)
		dump_record_details(out, dialect, record, NULL);
	if (record->type >= AUXFLOW_RECORD_FINISHED_INIT)
		auxflow_text_string(out, ": unhandled!\n");
}
