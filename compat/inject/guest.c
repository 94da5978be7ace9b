/*
 * inject --guest-data: merges a guest's sideband into the host's recording. Each guest event gets a
 * copy with new ids, and an ID_INDEX record ties those ids to the machine and its vCPUs.
 */
#include "jobs.h"
#include "perfdata/write/encode.h"
#include "prescan.h"

struct host_id {
	uint64_t id;
	const struct auxflow_event *event;
};

struct merger {
	struct copier copier;
	const struct guest_data *guest;
	struct prescan of_host, of_guest;
	struct auxflow_arena arena;
	struct auxflow_table host_ids;	  /* by the guest's own id */
	const struct host_id *default_id; /* for records that perf made up, which have no id */
	uint64_t last_id;
	struct auxflow_table host_cpus; /* by tid: where that thread of the guest last ran */

	bool has_started, has_waiting_record, guest_has_ended;
	struct auxflow_record waiting; /* the guest's next, with the host's time */
	bool owes_round;
	uint64_t host_time; /* of the host's latest record */
};

static int fail_in_guest(const struct merger *merger, const char *cause,
			 struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: %s", merger->guest->source->recording->path, cause);
}

static uint64_t highest_id(const struct auxflow_recording *recording)
{
	uint64_t highest = 1;

	for (size_t i = 0; i < recording->event_count; i++)
		for (size_t j = 0; j < recording->events[i]->id_count; j++)
			if (highest < recording->events[i]->ids[j])
				highest = recording->events[i]->ids[j];
	return highest;
}

static uint64_t new_id(struct merger *merger)
{
	struct auxflow_source *host = merger->copier.source;

	do
		merger->last_id++;
	while (!merger->last_id || host->find_id(host, merger->last_id));
	return merger->last_id;
}

static int copy_event(struct merger *merger, const struct auxflow_event *event,
		      struct auxflow_error *error)
{
	struct auxflow_source *host = merger->copier.source;
	uint64_t *ids = auxflow_arena_alloc(&merger->arena, event->id_count * sizeof(*ids));
	struct host_id *host_ids =
		auxflow_arena_alloc(&merger->arena, event->id_count * sizeof(*host_ids));
	struct perf_event_attr attr = *event->attr;
	struct auxflow_event model = {
		.attr = &attr, .ids = ids, .id_count = event->id_count, .synthesized = true
	};

	if (!ids || !host_ids)
		return auxflow_out_of_memory(error);
	if (!attr.sample_id_all || !(attr.sample_type & PERF_SAMPLE_TIME))
		return fail_in_guest(merger, "its records have no times", error);
	attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr.exclude_host = true;
	attr.exclude_guest = false;
	for (size_t i = 0; i < event->id_count; i++)
		ids[i] = new_id(merger);

	const struct auxflow_event *copy = host->add_event(host, &model, error);

	for (size_t i = 0; copy && i < event->id_count; i++) {
		host_ids[i] = (struct host_id){ ids[i], copy };
		if (auxflow_table_put(&merger->host_ids, event->ids[i], &host_ids[i]) < 0)
			return auxflow_out_of_memory(error);
		if (!merger->default_id)
			merger->default_id = host_ids;
	}
	return copy ? 0 : -1;
}

/* To the host, a guest's event on one vCPU is an event of the thread that runs it. */
static int index_id(struct merger *merger, uint64_t guest_id, struct auxflow_error *error)
{
	struct auxflow_source *guest = merger->of_guest.reader;
	const struct host_id *host_id = auxflow_table_get(&merger->host_ids, guest_id);
	int32_t vcpu = guest->find_id(guest, guest_id)->cpu;
	struct auxflow_text *out = &merger->copier.waiting;

	if (vcpu < 0)
		return fail_in_guest(merger, "it must be recorded per CPU, as by perf record -a",
				     error);

	bool has_thread = (size_t)vcpu < merger->of_host.vcpu_count;
	struct id_place place = { .id = host_id->id,
				  .cpu = -1,
				  .tid = has_thread ? merger->of_host.vcpu_tids[vcpu] : 0 };
	struct id_guest machine = { merger->guest->machine_pid, vcpu };
	size_t start = encode_begin(out, AUXFLOW_RECORD_ID_INDEX, 0);

	encode_u64(out, 1);
	auxflow_text_append(out, &place, sizeof(place));
	auxflow_text_append(out, &machine, sizeof(machine));
	encode_end(out, start);
	return 0;
}

static int introduce_guest(struct merger *merger, struct auxflow_error *error)
{
	const struct auxflow_recording *guest = merger->guest->source->recording;

	merger->has_started = true;
	merger->last_id = highest_id(merger->copier.source->recording);
	for (size_t i = 0; i < guest->event_count; i++)
		if (copy_event(merger, guest->events[i], error) < 0)
			return -1;
	if (!merger->default_id)
		return fail_in_guest(merger, "its events have no ids", error);
	writer_announce(merger->copier.writer, &merger->copier.waiting);
	for (size_t i = 0; i < guest->event_count; i++)
		for (size_t j = 0; j < guest->events[i]->id_count; j++)
			if (index_id(merger, guest->events[i]->ids[j], error) < 0)
				return -1;
	return 0;
}

static uint16_t in_guest_mode(uint16_t misc)
{
	uint16_t mode = misc & PERF_RECORD_MISC_USER ? PERF_RECORD_MISC_GUEST_USER
						     : PERF_RECORD_MISC_GUEST_KERNEL;

	return (misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | mode;
}

static int add_build_id(struct merger *merger, const struct auxflow_record *record,
			struct auxflow_error *error)
{
	struct build_id_record *entry =
		auxflow_arena_copy(&merger->arena, record->bytes, record->size);

	if (!entry)
		return auxflow_out_of_memory(error);
	/* Those of the guest's own guests are left out. */
	if (entry->pid != -1)
		return 0;
	entry->pid = merger->guest->machine_pid;
	entry->header.misc = in_guest_mode(entry->header.misc);
	writer_add_build_id(merger->copier.writer, entry, &merger->copier.waiting);
	return 0;
}

static bool is_sideband(const struct auxflow_record *record)
{
	const uint32_t types = 1U << PERF_RECORD_MMAP | 1U << PERF_RECORD_MMAP2 |
			       1U << PERF_RECORD_COMM | 1U << PERF_RECORD_FORK |
			       1U << PERF_RECORD_EXIT | 1U << PERF_RECORD_LOST |
			       1U << PERF_RECORD_SWITCH | 1U << PERF_RECORD_SWITCH_CPU_WIDE |
			       1U << PERF_RECORD_KSYMBOL | 1U << PERF_RECORD_TEXT_POKE;

	return record->type < 32 && types >> record->type & 1;
}

/* The code of BPF programs is not in the recording, so their symbols would be of no use. */
static bool is_wanted_from_guest(const struct auxflow_record *record)
{
	const struct ksymbol_record *symbol = (const void *)record->bytes;

	return is_sideband(record) && (record->type != PERF_RECORD_KSYMBOL ||
				       symbol->type == PERF_RECORD_KSYMBOL_TYPE_OOL);
}

/* The scale is applied in double precision even if it is 1, so that times round as in perf. */
static uint64_t to_host_time(const struct merger *merger, uint64_t time)
{
	uint64_t ticks = prescan_time_to_ticks(&merger->of_guest, time) - merger->guest->tsc_offset;
	double scaled = (double)ticks / merger->guest->tsc_scale;

	if (!time)
		return 0;
	return prescan_ticks_to_time(&merger->of_host,
				     scaled < 0x1p64 ? (uint64_t)scaled : UINT64_MAX);
}

static int fetch_from_guest(struct merger *merger, struct auxflow_error *error)
{
	struct auxflow_source *guest = merger->guest->source;
	struct auxflow_record *record = &merger->waiting;

	while (!merger->has_waiting_record && !merger->guest_has_ended) {
		int result = guest->next(guest, record, error);

		if (result < 0 || (result && record->type == AUXFLOW_RECORD_BUILD_ID &&
				   add_build_id(merger, record, error) < 0))
			return -1;
		merger->guest_has_ended = !result;
		merger->has_waiting_record = result && is_wanted_from_guest(record);
		if (merger->has_waiting_record)
			record->values.time = to_host_time(merger, record->values.time);
	}
	return 0;
}

static int32_t host_cpu_of(const struct merger *merger, int32_t vcpu)
{
	const int32_t *cpu =
		auxflow_table_get(&merger->host_cpus, (uint32_t)merger->of_host.vcpu_tids[vcpu]);

	return cpu ? *cpu : 0;
}

static int write_guest_record(struct merger *merger, struct auxflow_error *error)
{
	const struct auxflow_record *record = &merger->waiting;
	const struct host_id *host_id = auxflow_table_get(&merger->host_ids, record->values.id);
	size_t framing =
		sizeof(struct perf_event_header) + sample_trailer_size(record->event->attr);
	struct auxflow_text *out = &merger->copier.waiting;
	struct auxflow_values values = record->values;

	if (record->size < framing || record->size % sizeof(uint64_t))
		return fail_in_guest(merger, "a record has an impossible size", error);
	if (values.cpu != -1 && (uint32_t)values.cpu >= merger->of_host.vcpu_count)
		return auxflow_fail(error, "%s: the host has no thread named \"CPU %d/KVM\"",
				    merger->copier.source->recording->path, values.cpu);
	if (values.cpu != -1)
		values.cpu = host_cpu_of(merger, values.cpu);
	if (!host_id)
		host_id = merger->default_id;
	values.id = values.stream_id = host_id->id;

	size_t start = encode_begin(out, record->type, in_guest_mode(record->misc));

	auxflow_text_append(out, record->bytes + sizeof(struct perf_event_header),
			    record->size - framing);
	encode_trailer(out, host_id->event->attr, &values);
	merger->has_waiting_record = false;
	return encode_end(out, start) ? 0 : fail_in_guest(merger, "a record is too large", error);
}

static int catch_up(struct merger *merger, uint64_t time, struct auxflow_error *error)
{
	while (merger->has_started) {
		if (fetch_from_guest(merger, error) < 0)
			return -1;
		if (!merger->has_waiting_record || merger->waiting.values.time > time)
			break;
		if (write_guest_record(merger, error) < 0)
			return -1;
	}
	return 0;
}

/* The records that a round lets go of come after it, and in the output they must come before. */
static int settle_round(struct merger *merger, struct auxflow_error *error)
{
	struct auxflow_text *out = &merger->copier.waiting;

	if (!merger->owes_round)
		return 0;
	merger->owes_round = false;
	if (catch_up(merger, merger->host_time, error) < 0)
		return -1;
	encode_end(out, encode_begin(out, AUXFLOW_RECORD_FINISHED_ROUND, 0));
	return 0;
}

/* As in perf, a vCPU's CPU is noted when it is the task that a switch in has replaced. */
static int follow_switch(struct merger *merger, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	const struct thread_record *other = (const void *)record->bytes;

	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT || other->pid != merger->guest->machine_pid)
		return 0;

	int32_t *cpu = auxflow_table_entry(&merger->host_cpus, (uint32_t)other->tid, &merger->arena,
					   sizeof(*cpu));

	if (!cpu)
		return auxflow_out_of_memory(error);
	*cpu = record->values.cpu;
	return 0;
}

/* The guest must come after the host's threads exist, or their FORK records would cut the tie. */
static bool ends_initial_records(const struct merger *merger, const struct auxflow_record *record)
{
	if (merger->of_host.has_finished_init)
		return record->type == AUXFLOW_RECORD_FINISHED_INIT;
	return record->type < AUXFLOW_RECORD_ATTR && record->values.time;
}

static int merge_record(struct merger *merger, const struct auxflow_record *record,
			struct auxflow_error *error)
{
	if (record->type >= AUXFLOW_RECORD_ATTR && settle_round(merger, error) < 0)
		return -1;
	if (!merger->has_started && ends_initial_records(merger, record) &&
	    (introduce_guest(merger, error) < 0 || catch_up(merger, 0, error) < 0))
		return -1;
	if (record->type == AUXFLOW_RECORD_FINISHED_ROUND) {
		merger->owes_round = true;
		return 0;
	}
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && follow_switch(merger, record, error) < 0)
		return -1;
	if (record->values.time && record->values.time != UINT64_MAX)
		merger->host_time = record->values.time;
	if (is_sideband(record) && catch_up(merger, record->values.time, error) < 0)
		return -1;
	return copier_copy(&merger->copier, record, error);
}

static int prepare(struct merger *merger, struct auxflow_error *error)
{
	struct auxflow_source *host = merger->copier.source;
	int32_t machine_pid = merger->guest->machine_pid;

	if (prescan_recording(&merger->of_host, host, machine_pid, error) < 0 ||
	    prescan_recording(&merger->of_guest, merger->guest->source, 0, error) < 0)
		return -1;

	const struct perf_event_attr *attr = host->recording->events[0]->attr;

	if (!merger->of_host.vcpu_count)
		return auxflow_fail(
			error,
			"%s: process %d has no threads named \"CPU n/KVM\": start QEMU with "
			"-name debug-threads=on",
			host->recording->path, machine_pid);
	if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_IDENTIFIER))
		return auxflow_fail(error, "%s: it must be recorded with --sample-identifier",
				    host->recording->path);
	return 0;
}

static int merge(struct merger *merger, struct auxflow_error *error)
{
	struct auxflow_source *host = merger->copier.source;
	struct auxflow_record record;
	int result;

	while ((result = host->next(host, &record, error)) > 0)
		if (merge_record(merger, &record, error) < 0)
			return -1;
	if (result < 0 || (!merger->has_started && introduce_guest(merger, error) < 0))
		return -1;
	return catch_up(merger, UINT64_MAX, error);
}

int inject_guest(struct auxflow_source *source, struct writer *writer,
		 const struct guest_data *guest, struct auxflow_error *error)
{
	struct merger merger = { .copier = { .source = source, .writer = writer }, .guest = guest };
	int result = prepare(&merger, error) < 0 ? -1 : merge(&merger, error);

	prescan_free(&merger.of_host);
	prescan_free(&merger.of_guest);
	auxflow_table_free(&merger.host_ids, NULL);
	auxflow_table_free(&merger.host_cpus, NULL);
	auxflow_arena_free(&merger.arena);
	return copier_finish(&merger.copier, result, error);
}
