/* The columns that say who and when. */
#include "perfdata/perfdata.h"
#include "script/print/parts.h"
#include <time.h>

#define COMM_WIDTH 16
#define MISC_WIDTH 6
#define PERIOD_WIDTH 10
#define SECONDS_WIDTH 5

void print_guest(struct line *line)
{
	const struct auxflow_context *context = line->sample->context;

	if (!context->machine_pid)
		return;
	if (line_shows(line, FIELD(MACHINE_PID)))
		auxflow_text_printf(line->out, "VM:%5d ", context->machine_pid);
	if (line_shows(line, FIELD(VCPU)))
		auxflow_text_printf(line->out, "VCPU:%03d ", context->vcpu);
}

void print_comm(struct line *line)
{
	const struct auxflow_task *task = line->sample->context->task;
	const char *comm = task ? task->comm : ":-1";
	bool heads_a_callchain = line_shows(line, FIELD(IP)) && line->layout->has_callchain;

	if (line->printer->options->latency_format)
		auxflow_text_printf(line->out, "%8.8s", comm);
	else
		put_string(line->out, comm, heads_a_callchain ? 0 : COMM_WIDTH);
	put_char(line->out, ' ');
}

void print_ids(struct line *line)
{
	const struct auxflow_context *context = line->sample->context;
	size_t width = (size_t)line->printer->dialect->id_width;

	put_signed(line->out, line_shows(line, FIELD(PID)) ? context->pid : context->tid, width);
	if (line_shows(line, FIELD(PID)) && line_shows(line, FIELD(TID))) {
		put_char(line->out, '/');

		size_t start = line->out->length;

		put_signed(line->out, context->tid, 0);
		pad_from(line->out, start, width);
	}
	put_char(line->out, ' ');
}

void print_cpu(struct line *line)
{
	if (line->printer->options->latency_format) {
		put_signed(line->out, line->sample->context->cpu, 3);
	} else {
		put_char(line->out, '[');
		put_zero_padded(line->out, line->sample->context->cpu, 3);
		put_char(line->out, ']');
	}
	put_char(line->out, ' ');
}

static const char *record_letters(const struct auxflow_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return record->misc & PERF_RECORD_MISC_MMAP_DATA ? "M" : "";
	case PERF_RECORD_COMM:
		return record->misc & PERF_RECORD_MISC_COMM_EXEC ? "E" : "";
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
			return "";
		return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
	default:
		return "";
	}
}

void print_misc(struct line *line)
{
	/* perf tests the modes as masks, although they are numbers. */
	static const char *const modes[] = { "", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg" };
	const struct auxflow_extra *extra = line->sample->extra;
	size_t start = line->out->length;

	if (extra && extra->record) {
		auxflow_text_string(line->out,
				    modes[extra->record->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
		auxflow_text_string(line->out, record_letters(extra->record));
	}
	put_char(line->out, ' ');
	pad_from(line->out, start, MISC_WIDTH);
}

static void put_fraction(const struct line *line, uint64_t time)
{
	int32_t nanoseconds = (int32_t)(time % NANOSECONDS_PER_SECOND);

	put_char(line->out, '.');
	if (line->printer->options->nanoseconds)
		put_zero_padded(line->out, nanoseconds, 9);
	else
		put_zero_padded(line->out, nanoseconds / 1000, 6);
}

void print_time_of_day(struct line *line)
{
	const struct print_options *options = line->printer->options;
	bool time_was_replaced =
		(options->relative_time || options->delta_time) && line_shows(line, FIELD(TIME));
	uint64_t time = time_was_replaced ? sample_values(line->sample)->time : line->sample->time;
	struct perfdata_clock clock;
	struct tm calendar;
	char date[64];

	if (!perfdata_clock(line->printer->source, &clock)) {
		auxflow_text_string(line->out, "disabled ");
		return;
	}
	time += clock.wall_time - clock.clock_time;

	time_t seconds = (time_t)(time / NANOSECONDS_PER_SECOND);

	if (localtime_r(&seconds, &calendar))
		auxflow_text_append(line->out, date,
				    strftime(date, sizeof(date), "%F %T", &calendar));
	put_fraction(line, time);
	put_char(line->out, ' ');
}

void print_time(struct line *line)
{
	put_unsigned(line->out, line->sample->time / NANOSECONDS_PER_SECOND, SECONDS_WIDTH);
	put_fraction(line, line->sample->time);
	if (line->marks)
		line->marks->time_end = line->out->length;
	auxflow_text_string(line->out, ": ");
}

void print_period(struct line *line)
{
	put_unsigned(line->out, line->sample->period, PERIOD_WIDTH);
	put_char(line->out, ' ');
}

void print_event_name(struct line *line)
{
	const char *name = line->layout->event->name;

	if (!atomic_load_explicit(&line->printer->name_printed, memory_order_relaxed))
		atomic_store(&line->printer->name_printed, true);
	put_string(line->out, name ? name : "[unknown]", line->printer->name_width);
	auxflow_text_string(line->out, ": ");
}
