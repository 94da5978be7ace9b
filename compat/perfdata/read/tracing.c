#include "perfdata/read/tracing.h"

#include <auxflow/machine.h>
#include <errno.h>
#include <event-parse.h>
#include <private/image.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACING_MAGIC "\x17\x08\x44tracing"
#define TRIAL_SECONDS 2 /* of CPU time */

struct tracing {
	struct tep_handle *handle;
	struct tep_plugin_list *plugins;
	pthread_mutex_t lock;		       /* libtraceevent changes the handle as it prints */
	const struct auxflow_context *context; /* of the sample being printed */
	struct tracing *older;		       /* a pipe may bring formats more than once */
};

/* The next text, after its size. The caller frees it; NULL if it is cut. */
static char *take_text(struct bytes *bytes, size_t size_bytes)
{
	uint64_t size = bytes_number(bytes, size_bytes);
	const uint8_t *stored = bytes_take(bytes, size);
	char *text = stored ? strndup((const char *)stored, size) : NULL;

	bytes->failed |= !text;
	return text;
}

static void read_page_format(struct tep_handle *handle, struct bytes *bytes)
{
	bytes->failed |= strcmp(bytes_terminated_string(bytes), "header_page") != 0;

	char *text = take_text(bytes, sizeof(uint64_t));

	/*
	 * A 32-bit perf may have recorded a 64-bit kernel, whose own long is the one that counts.
	 */
	if (text &&
	    tep_parse_header_page(handle, text, strlen(text), tep_get_long_size(handle)) == 0)
		tep_set_long_size(handle, tep_get_header_page_size(handle));
	free(text);
	bytes->failed |= strcmp(bytes_terminated_string(bytes), "header_event") != 0;
	bytes_take(bytes, bytes_u64(bytes));
}

static void read_system(struct tep_handle *handle, struct bytes *bytes, const char *system)
{
	for (uint32_t left = bytes_u32(bytes); left && !bytes->failed; left--) {
		char *text = take_text(bytes, sizeof(uint64_t));

		if (text)
			tep_parse_event(handle, text, strlen(text), system);
		free(text);
	}
}

/* Lines of an address, " : " and the constant string that lives there. */
static void read_strings(struct tep_handle *handle, struct bytes *bytes)
{
	char *text = take_text(bytes, sizeof(uint32_t));

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *colon = strchr(line, ':');

		if (colon && colon[1] && colon[2])
			tep_register_print_string(handle, colon + 2, strtoull(line, NULL, 16));
	}
	free(text);
}

static bool read_formats(struct tep_handle *handle, struct bytes bytes)
{
	const uint8_t *magic = bytes_take(&bytes, strlen(TRACING_MAGIC));

	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		return false;
	bytes_terminated_string(&bytes);
	bytes.swapped = bytes_number(&bytes, 1) != 0;
	tep_set_flag(handle, TEP_NSEC_OUTPUT);
	tep_set_file_bigendian(handle, bytes.swapped ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_local_bigendian(handle, TEP_LITTLE_ENDIAN);
	tep_set_long_size(handle, (int)bytes_number(&bytes, 1));
	tep_set_page_size(handle, (int)bytes_u32(&bytes));
	read_page_format(handle, &bytes);
	read_system(handle, &bytes, "ftrace");
	for (uint32_t left = bytes_u32(&bytes); left && !bytes.failed; left--)
		read_system(handle, &bytes, bytes_terminated_string(&bytes));
	bytes_take(&bytes, bytes_u32(&bytes)); /* kallsyms, which the machines know better */
	read_strings(handle, &bytes);
	if (bytes.failed)
		return false;

	/* Old recordings end before the names of tasks. */
	char *tasks = take_text(&bytes, sizeof(uint64_t));

	if (tasks)
		tep_parse_saved_cmdlines(handle, tasks);
	free(tasks);
	return true;
}

/* libtraceevent crashes or spins on some damaged formats, so a child process goes first. */
static bool survives(void (*trial)(void *argument), void *argument)
{
	pid_t child = fork();
	int status = 0;

	if (!child) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		prctl(PR_SET_DUMPABLE, 0);
		setrlimit(RLIMIT_CPU, &(struct rlimit){ TRIAL_SECONDS, TRIAL_SECONDS });
		trial(argument);
		_exit(EXIT_SUCCESS);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status == 0;
}

static void try_parsing(void *argument)
{
	struct catalog *catalog = argument;

	read_formats(catalog->tracing->handle, catalog_feature(catalog, PERFDATA_TRACING_DATA));
}

/* The numbers differ from zero and from each other, so that a sound format can divide by them. */
static void try_printing(void *argument)
{
	struct tep_event *format = argument;
	uint8_t raw[1 << 16] = { 0 }, number = 0;
	struct tep_record record = { .data = raw, .size = sizeof(raw) };
	struct trace_seq text;

	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			raw[(uint16_t)field->offset] = ++number;
	memcpy(raw, &(uint16_t){ (uint16_t)format->id }, sizeof(uint16_t));
	trace_seq_init(&text);
	tep_print_event(format->tep, &text, &record, "%s", TEP_PRINT_INFO);
}

static enum auxflow_field_type field_type(const struct tep_format_field *field)
{
	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		return AUXFLOW_FIELD_BYTES;
	if (field->flags & TEP_FIELD_IS_STRING)
		return AUXFLOW_FIELD_STRING;
	if (field->flags & TEP_FIELD_IS_ARRAY || field->size > (int)sizeof(uint64_t))
		return AUXFLOW_FIELD_BYTES;
	if (field->flags & TEP_FIELD_IS_POINTER)
		return AUXFLOW_FIELD_HEX;
	return field->flags & TEP_FIELD_IS_SIGNED ? AUXFLOW_FIELD_SIGNED : AUXFLOW_FIELD_UNSIGNED;
}

static int expose_fields(struct catalog *catalog, struct catalog_event *event,
			 struct auxflow_error *error)
{
	const struct tep_format *format = &event->format->format;
	struct auxflow_field *fields =
		auxflow_arena_alloc(&catalog->arena, format->nr_fields * sizeof(*fields));
	size_t count = 0;

	if (!fields)
		return auxflow_out_of_memory(error);
	for (const struct tep_format_field *field = format->fields;
	     field && count < (size_t)format->nr_fields; field = field->next)
		if (field->name && field->offset >= 0 && field->size >= 0)
			fields[count++] = (struct auxflow_field){ field->name, field_type(field),
								  field->offset, field->size };
	event->public.fields = fields;
	event->public.field_count = count;
	return 0;
}

static int attach_format(struct catalog *catalog, struct catalog_event *event,
			 struct auxflow_error *error)
{
	char name[128];

	if (event->format || event->layout.attr->type != PERF_TYPE_TRACEPOINT)
		return 0;
	event->format = tep_find_event(catalog->tracing->handle, (int)event->layout.attr->config);
	if (!event->format)
		return 0;
	/* The library then lists the fields, as for a format that it does not understand. */
	if (!(event->format->flags & TEP_EVENT_FL_FAILED) && !survives(try_printing, event->format))
		event->format->flags |= TEP_EVENT_FL_FAILED | TEP_EVENT_FL_NOHANDLE;
	snprintf(name, sizeof(name), "%s:%s", event->format->system, event->format->name);
	if (!event->is_named && catalog_name_event(catalog, event, name, error) < 0)
		return -1;
	return expose_fields(catalog, event, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libtraceevent sets the signature. */
static char *name_function(void *argument, unsigned long long *address, char **module)
{
	const struct auxflow_context *context = ((struct tracing *)argument)->context;
	struct auxflow_location location = { 0 };

	if (context)
		location = auxflow_locate(context, PERF_RECORD_MISC_KERNEL, *address);
	if (!location.symbol)
		return NULL;

	const char *image = auxflow_image_short_name(location.map->image);

	*module = strncmp(image, "[kernel.", strlen("[kernel.")) == 0 ? NULL : (char *)image;
	*address = auxflow_map_address(location.map, location.symbol->start);
	return (char *)auxflow_symbol_name(location.symbol);
}

int tracing_load(struct catalog *catalog, struct auxflow_error *error)
{
	struct bytes bytes = catalog_feature(catalog, PERFDATA_TRACING_DATA);

	if (!bytes.at)
		return 0;

	struct tracing *tracing = auxflow_arena_alloc(&catalog->arena, sizeof(*tracing));

	if (!tracing || !(tracing->handle = tep_alloc()))
		return auxflow_out_of_memory(error);
	pthread_mutex_init(&tracing->lock, NULL);
	tracing->older = catalog->tracing;
	catalog->tracing = tracing;
	/* The library's plugins reword some tracepoints, and perf loads them. */
	tracing->plugins = tep_load_plugins(tracing->handle);
	if (tep_set_function_resolver(tracing->handle, name_function, tracing) < 0)
		return auxflow_out_of_memory(error);
	errno = 0;
	if (!survives(try_parsing, catalog) || !read_formats(tracing->handle, bytes))
		return errno == ENOMEM
			       ? auxflow_out_of_memory(error)
			       : auxflow_fail(error, "the formats of its tracepoints are damaged");
	for (size_t i = 0; i < catalog->recording.event_count; i++)
		if (attach_format(catalog, catalog->events[i], error) < 0)
			return -1;
	return 0;
}

void tracing_free(struct tracing *tracing)
{
	for (; tracing; tracing = tracing->older) {
		tep_unload_plugins(tracing->plugins, tracing->handle);
		tep_free(tracing->handle);
		pthread_mutex_destroy(&tracing->lock);
	}
}

struct tep_event *perfdata_tracepoint(const struct auxflow_source *source,
				      const struct auxflow_event *event)
{
	return ((const struct catalog_event *)event)->format;
}

/* libtraceevent reads fields where the format or the sample says they are, even beyond the data. */
static bool fields_fit(struct tep_handle *handle, const struct tep_format_field *field,
		       const uint8_t *raw, size_t raw_size)
{
	for (; field; field = field->next) {
		uint64_t end = (uint64_t)field->offset + (uint64_t)field->size;

		if (field->offset < 0 || field->size < 0 || end > raw_size)
			return false;
		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			continue;

		/* The low half is where the data lies, and the high half its length. */
		uint32_t place =
			(uint32_t)tep_read_number(handle, raw + field->offset, field->size);
		uint64_t base = field->flags & TEP_FIELD_IS_RELATIVE ? end : 0;

		if (base + (place & UINT16_MAX) + (place >> 16) > raw_size)
			return false;
	}
	return raw_size >= sizeof(uint64_t);
}

void perfdata_tracepoint_text(const struct auxflow_source *source,
			      const struct auxflow_event *event,
			      const struct auxflow_context *context, const void *raw,
			      size_t raw_size, struct auxflow_text *out)
{
	struct tep_event *format = perfdata_tracepoint(source, event);
	struct tracing *tracing = catalog_of(source)->tracing;
	struct tep_record record = { .cpu = context->cpu,
				     .data = (void *)raw,
				     .size = (int)raw_size };
	struct trace_seq text;

	if (!format || !fields_fit(format->tep, format->format.common_fields, raw, raw_size) ||
	    !fields_fit(format->tep, format->format.fields, raw, raw_size))
		return;
	while (tracing->handle != format->tep)
		tracing = tracing->older;
	trace_seq_init(&text);
	pthread_mutex_lock(&tracing->lock);
	tracing->context = context->kernel ? context : NULL;
	tep_print_event(format->tep, &text, &record, "%s", TEP_PRINT_INFO);
	pthread_mutex_unlock(&tracing->lock);
	if (text.state == TRACE_SEQ__GOOD)
		auxflow_text_append(out, text.buffer, strnlen(text.buffer, text.len));
	else
		out->failed = true;
	trace_seq_destroy(&text);
}
