#include "writer.h"

/* Linux gives out no higher pid. */
#define PID_LIMIT (1U << 22)

struct label *writer_new_label(struct writer *writer, uint32_t function)
{
	if (auxflow_grow(&writer->labels, &writer->label_capacity, (size_t)function + 1,
			 sizeof(*writer->labels))) {
		writer->out.text.failed = true;
		return NULL;
	}
	while (writer->label_count <= function)
		writer->labels[writer->label_count++] = (struct label){ 0 };
	return &writer->labels[function];
}

const char *writer_function_name(struct writer *writer, uint32_t function)
{
	const char *label = auxflow_calls_label(writer->calls, function);

	writer->out.text.failed |= !label;
	return label ? label : "";
}

static const char *finished(struct writer *writer)
{
	auxflow_text_append(&writer->scratch, "", 1);
	writer->out.text.failed |= writer->scratch.failed;
	return writer->scratch.failed ? "" : writer->scratch.data;
}

const char *writer_track_name(struct writer *writer, const struct track *track)
{
	struct auxflow_text *name = &writer->scratch;

	name->length = 0;
	auxflow_text_plain(name, *track->comm ? track->comm : "[unknown]", "");
	if (track->cpu >= 0)
		auxflow_text_printf(name, " on CPU %d", track->cpu);
	else if (!track_is_host_thread(track))
		auxflow_text_printf(name, " %d", track->tid);
	return finished(writer);
}

const char *writer_group_name(struct writer *writer, const struct track *track)
{
	if (!track->in_guest)
		return "idle and unknown threads";
	if (!track->machine_pid)
		return "guests";
	writer->scratch.length = 0;
	auxflow_text_printf(&writer->scratch, "guest %d", track->machine_pid);
	return finished(writer);
}

uint32_t track_group(const struct track *track)
{
	return PID_LIMIT + (track->in_guest ? 1 + (uint32_t)track->machine_pid % PID_LIMIT : 0);
}
