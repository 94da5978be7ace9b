/* The -D dump: every record as bytes and as text, in the order of delivery. */
#include "parts.h"

#include <auxflow/pt_packet.h>
#include <private/host.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>

enum {
	BYTES_PER_LINE = 16,
	/* The dump of one buffer is many times its size, so it is posted in parts. */
	POST_SIZE = 256 << 10,
};

struct dump {
	struct dump_options options;
	const struct catalog *catalog;
	struct auxflow_text text;
	size_t unsent;
	uint32_t aux_type;
	struct auxflow_counter counters[SAMPLE_MAX_COUNTERS];
};

struct dump *dump_create(const struct dump_options *options)
{
	const struct auxflow_source *source = options->source;
	struct dump *dump = calloc(1, sizeof(*dump));

	if (!dump)
		return NULL;
	dump->options = *options;
	dump->catalog = catalog_of(source);
	if (!dump->catalog->recording.is_pipe && !dump->catalog->options.unordered &&
	    !source->recording->events[0]->attr->sample_id_all)
		auxflow_text_string(&dump->text, "WARNING: No sample_id_all support, falling back "
						 "to unordered processing\n");
	return dump;
}

void dump_destroy(struct dump *dump)
{
	if (dump)
		auxflow_text_free(&dump->text);
	free(dump);
}

static int post(struct dump *dump, struct auxflow_session *session, struct auxflow_error *error)
{
	struct auxflow_text *text = &dump->text;

	if (text->failed ||
	    (text->length && auxflow_session_post_text(session, text->data, text->length) < 0))
		return auxflow_out_of_memory(error);
	dump->unsent += text->length;
	text->length = 0;
	if (dump->unsent < POST_SIZE)
		return 0;
	dump->unsent = 0;
	return auxflow_session_send(session, error);
}

static void print_bytes(struct auxflow_text *out, const uint8_t *bytes, size_t size)
{
	auxflow_text_printf(out, ".\n. ... raw event: size %zu bytes\n", size);
	for (size_t at = 0; at < size; at += BYTES_PER_LINE) {
		size_t count = size - at < BYTES_PER_LINE ? size - at : BYTES_PER_LINE;
		char letters[BYTES_PER_LINE + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			letters[i] =
				(char)(bytes[at + i] >= ' ' && bytes[at + i] <= '~' ? bytes[at + i]
										    : '.');
		auxflow_text_printf(out, ".  %04zx: ", at);
		dump_hex(out, bytes + at, count, BYTES_PER_LINE);
		auxflow_text_printf(out, "  %-*s\n", BYTES_PER_LINE, letters);
	}
	auxflow_text_string(out, "\n");
}

/* The columns depend on all events that were known before the record. perf's own have zeroes. */
static void print_cpu_and_time(struct dump *dump, const struct auxflow_record *record)
{
	const struct auxflow_recording *recording = &dump->catalog->recording;
	size_t known = recording->event_count - (record->type == AUXFLOW_RECORD_ATTR);
	bool has_values = record->type < AUXFLOW_RECORD_ATTR;
	uint64_t type = 0;

	if (record->type != PERF_RECORD_SAMPLE &&
	    !(known && recording->events[0]->attr->sample_id_all)) {
		auxflow_text_string(&dump->text, "-1 -1 ");
		return;
	}
	for (size_t i = 0; i < known; i++)
		type |= recording->events[i]->attr->sample_type;
	if (type & PERF_SAMPLE_CPU)
		auxflow_text_printf(&dump->text, "%u ",
				    has_values ? (unsigned)record->values.cpu : 0);
	if (type & PERF_SAMPLE_TIME)
		auxflow_text_printf(&dump->text, "%" PRIu64 " ",
				    has_values ? record->values.time : 0);
}

static void print_frame(struct dump *dump, const struct auxflow_record *record)
{
	auxflow_text_printf(&dump->text, "\n%#" PRIx64 "@%s [%#x]: event: %u\n",
			    record->file_offset, record->file, record->size, record->type);
	print_bytes(&dump->text, record->bytes, record->size);
	print_cpu_and_time(dump, record);
	auxflow_text_printf(&dump->text, "%#" PRIx64 " [%#x]: PERF_RECORD_%s", record->file_offset,
			    record->size, dump_record_name(record->type));
}

/* A counter sample arrives as its first member's; the dump shows what was stored. */
static void print_stored_sample(struct dump *dump, const struct auxflow_record *record)
{
	struct auxflow_record stored = *record;

	if (record->values.counters) {
		const struct catalog_event *event =
			catalog_sample_event(dump->options.source, record);

		stored.event = &event->public;
		sample_parse(&event->layout, (const void *)record->bytes, &stored.values,
			     dump->counters);
	}
	dump_sample(&dump->text, dump->options.dialect, dump->catalog, &stored);
}

static bool is_filtered_out(const struct auxflow_itrace *filter,
			    const struct auxflow_values *values)
{
	bool in_time = !filter->range_count || !values->time;

	for (size_t i = 0; i < filter->range_count; i++)
		in_time |= values->time >= filter->ranges[i].start &&
			   (!filter->ranges[i].end || values->time <= filter->ranges[i].end);
	return !in_time || (filter->cpus && values->cpu >= 0 && values->cpu < AUXFLOW_MAX_CPUS &&
			    !filter->cpus[values->cpu]);
}

static int find_context(struct auxflow_session *session, const struct auxflow_values *values,
			struct auxflow_context *context, struct auxflow_error *error)
{
	*context = (struct auxflow_context){ .pid = values->pid,
					     .tid = values->tid,
					     .cpu = values->cpu,
					     .machine_pid = values->machine_pid,
					     .vcpu = values->vcpu };
	return auxflow_machines_context(auxflow_session_machines(session), values->cpumode, context,
					error);
}

static int print_owner(struct dump *dump, struct auxflow_session *session,
		       const struct auxflow_values *values, struct auxflow_error *error)
{
	struct auxflow_context context;
	int found = is_filtered_out(dump->options.filter, values)
			    ? 0
			    : find_context(session, values, &context, error);

	if (found <= 0)
		return found;

	const struct auxflow_map *map = auxflow_locate(&context, values->cpumode, values->ip).map;
	bool in_host = values->cpumode == PERF_RECORD_MISC_KERNEL ||
		       values->cpumode == PERF_RECORD_MISC_USER;
	const char *nowhere = in_host || context.in_guest ? "<not found>" : "[hypervisor]";

	auxflow_text_printf(&dump->text, " ... thread: %s:%d\n ...... dso: %s\n",
			    context.task->comm, context.task->tid,
			    map ? auxflow_image_long_name(map->image) : nowhere);
	return 0;
}

/* A lost EXIT record leaves a thread whose id another process then takes. */
static void print_stale_parent(struct dump *dump, struct auxflow_machine *machine,
			       const struct task_record *fork)
{
	const struct auxflow_task *parent = auxflow_machine_find_task(machine, fork->parent_tid);

	if (parent && parent->pid != -1 && parent->pid != fork->parent_pid)
		auxflow_text_printf(&dump->text, "removing erroneous parent thread %d/%d\n",
				    parent->pid, parent->tid);
}

static void print_losses(struct dump *dump, const struct auxflow_record *record)
{
	const uint64_t *words = ((const struct words_record *)record->bytes)->words;
	bool by_filter =
		dump->options.dialect->filtered_losses && record->misc & FORMAT_MISC_LOST_BY_FILTER;

	if (record->type == PERF_RECORD_LOST_SAMPLES)
		auxflow_text_printf(&dump->text, ": id:%" PRIu64 ": lost samples :%" PRIu64 "%s\n",
				    record->values.id, words[0], by_filter ? " (BPF)" : "");
	else if (!dump->options.shows_losses)
		auxflow_text_printf(&dump->text, ": id:%" PRIu64 ": lost:%" PRIu64 "\n", words[0],
				    words[1]);
}

static void print_kernel_record(struct dump *dump, struct auxflow_session *session,
				const struct auxflow_record *record)
{
	struct auxflow_machine *host = auxflow_machines_host(auxflow_session_machines(session));
	struct auxflow_context kernel = { 0 };

	if (record->type == PERF_RECORD_TEXT_POKE)
		kernel.kernel = auxflow_machine_kernel(host);
	if (record->type == PERF_RECORD_SAMPLE)
		print_stored_sample(dump, record);
	else if (record->type == PERF_RECORD_READ)
		dump_read(&dump->text, dump->options.dialect, record);
	else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		print_losses(dump, record);
	else if (record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED)
		dump_deferred_chain(&dump->text, dump->options.dialect, record);
	else if (record->type > PERF_RECORD_AUX_OUTPUT_HW_ID)
		auxflow_text_string(&dump->text, ": unhandled!\n");
	else if (record->type != PERF_RECORD_EXIT)
		dump_record_details(&dump->text, dump->options.dialect, record, &kernel);
	if (record->type == PERF_RECORD_FORK && !record->values.machine_pid)
		print_stale_parent(dump, host, (const void *)record->bytes);
}

static int print_trace(struct dump *dump, struct auxflow_session *session,
		       const struct auxflow_aux_data *aux, struct auxflow_error *error)
{
	struct trace_dump trace = { .aux_type = dump->aux_type,
				    .errata = auxflow_pt_errata(dump->catalog->recording.cpuid),
				    .bytes = aux->bytes,
				    .size = aux->size };
	size_t start = dump->text.length;

	auxflow_text_string(&dump->text, aux->from_sample ? "\n" : ".\n");
	if (!dump_trace_title(&dump->text, &trace)) {
		dump->text.length = start;
		return 0;
	}
	while (trace.offset < trace.size) {
		dump_trace_line(&dump->text, &trace);
		if ((dump->text.length >= POST_SIZE || dump->text.failed) &&
		    post(dump, session, error) < 0)
			return -1;
	}
	return 0;
}

static void print_user_record(struct dump *dump, const struct auxflow_record *record)
{
	if (record->type == AUXFLOW_RECORD_AUXTRACE_INFO)
		dump->aux_type = ((const struct aux_info_record *)record->bytes)->type;
	if (record->type == AUXFLOW_RECORD_FEATURE && dump->options.dialect->dumps_header_records)
		dump_feature_record(&dump->text, dump->options.dialect, dump->catalog, record);
	else if (record->type != AUXFLOW_RECORD_FINISHED_ROUND)
		dump_user_record(&dump->text, dump->options.dialect, record);
	else if (!dump->options.shows_rounds)
		auxflow_text_string(&dump->text,
				    dump->catalog->options.unordered ? ": unhandled!\n" : "\n");
}

static int print_before(struct dump *dump, struct auxflow_session *session,
			const struct auxflow_record *record, struct auxflow_error *error)
{
	if (record->type >= AUXFLOW_RECORD_ATTR) {
		print_frame(dump, record);
		print_user_record(dump, record);
		if (record->type == AUXFLOW_RECORD_AUXTRACE_ERROR && dump->options.decoding)
			dump_trace_error(&dump->text, record->error);
		return record->aux && record->aux->size && dump->options.decoding
			       ? print_trace(dump, session, record->aux, error)
			       : 0;
	}
	if (!record->repeated) {
		print_frame(dump, record);
		print_kernel_record(dump, session, record);
	}
	if (!record->ignored && (record->type == PERF_RECORD_SAMPLE ||
				 (record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED &&
				  dump->catalog->options.unmerged_chains)))
		return print_owner(dump, session, &record->values, error);
	return 0;
}

/* These come after whatever else is printed for the record. */
static int print_after(struct dump *dump, struct auxflow_session *session,
		       const struct auxflow_record *record, struct auxflow_error *error)
{
	if (record->type == PERF_RECORD_EXIT)
		dump_record_details(&dump->text, dump->options.dialect, record, NULL);
	if (record->type == PERF_RECORD_SAMPLE && record->aux && dump->options.decoding)
		return print_trace(dump, session, record->aux, error);
	return 0;
}

int dump_raw_record(struct dump *dump, struct auxflow_session *session,
		    const struct auxflow_record *record, bool applied, struct auxflow_error *error)
{
	if (record->from_header)
		return 0;
	if ((applied ? print_after : print_before)(dump, session, record, error) < 0)
		return -1;
	return post(dump, session, error);
}
