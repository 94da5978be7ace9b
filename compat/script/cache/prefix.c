#include "script/cache/prefix.h"

void prefixes_begin_batch(struct prefixes *prefixes)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(prefixes->recent); i++)
		prefixes->recent[i] = &prefixes->none;
}

void prefixes_clear(struct prefixes *prefixes)
{
	for (size_t i = 0; i < PREFIX_SLOTS; i++) {
		auxflow_text_free(&prefixes->slots[i].text);
		prefixes->slots[i].event = NULL;
	}
}

static inline uint64_t digits_for(const struct prefix *prefix, uint64_t time)
{
	uint32_t passed = (uint32_t)(time - prefix->epoch);

	return eight_digits(prefix->unit == 1 ? passed : passed / 1000);
}

/* @time lies between the prefix's earliest and latest. */
static inline void set_time(struct prefix *prefix, uint64_t time)
{
	uint64_t left = prefix->latest - time;
	uint64_t same = prefix->unit == 1 ? 0 : 999 - (uint32_t)(time - prefix->epoch) % 1000;

	prefix->time = time;
	prefix->lasts = prefix->unit && same < left ? same : left;
	prefix->digits = prefix->zero_text ^ digits_for(prefix, time);
}

/* Finds the last eight characters of the time, and how long the text before them stays. */
static void find_digits(struct prefix *prefix, size_t end, bool nanoseconds)
{
	uint64_t span = nanoseconds ? NANOSECONDS_PER_SECOND / 10 : NANOSECONDS_PER_SECOND;

	prefix->digits_at = end - sizeof(prefix->digits);
	memcpy(&prefix->digits, prefix->text.data + prefix->digits_at, sizeof(prefix->digits));
	prefix->epoch = prefix->time - prefix->time % span;
	prefix->unit = nanoseconds ? 1 : 1000;
	prefix->zero_text = prefix->digits ^ digits_for(prefix, prefix->time);
	prefix->earliest = prefix->epoch;
	prefix->latest =
		prefix->epoch > UINT64_MAX - span ? prefix->time : prefix->epoch + span - 1;
}

static void limit_times(struct prefix *prefix, uint64_t latest)
{
	prefix->earliest = prefix->time;
	if (latest < prefix->latest)
		prefix->latest = latest;
}

/* Appends the parts with this dependency. Returns where the time's digits end, or 0. */
static size_t append_parts(const struct prefixes *prefixes, struct prefix *prefix,
			   enum dependency dependency)
{
	const struct layout *layout = prefix->layout;
	struct auxflow_sample sample = { .context = prefix->seen_as,
					 .event = prefix->event,
					 .time = prefix->time,
					 .period = prefix->period };
	struct line_marks marks = { 0 };
	struct line line = { prefixes->printer, layout, &sample, &prefix->text, .marks = &marks };

	for (size_t i = 0; prefixes->have_text && i < layout->prefix_parts; i++)
		if (layout->parts[i].dependency == dependency)
			layout->parts[i].print(&line);
	return marks.time_end;
}

static __attribute__((noinline)) void print_time_parts(const struct prefixes *prefixes,
						       struct prefix *prefix, uint64_t time,
						       uint64_t period)
{
	const struct filter *filter = prefixes->filter;

	prefix->time = time;
	prefix->period = period;
	prefix->text.length = prefix->fixed_length;

	size_t time_end = append_parts(prefixes, prefix, DEPENDS_ON_TIME);

	if (!auxflow_text_reserve(&prefix->text, PREFIX_OVERREAD) || prefix->text.failed) {
		auxflow_text_free(&prefix->text);
		prefix->layout = NULL;
		return;
	}
	/* Without a time, the digits fall beyond the text. */
	prefix->digits_at = prefix->text.length;
	prefix->earliest = prefix->unit = 0;
	prefix->latest = UINT64_MAX;
	prefix->hidden = prefix->context_hidden;
	if (time_end)
		find_digits(prefix, time_end, prefixes->printer->options->nanoseconds);
	if (prefixes->have_text && (prefix->layout->fields & FIELD(TOD)))
		limit_times(prefix, time);
	if (filter && filter->times.count) {
		prefix->hidden |= !time_ranges_contain(&filter->times, time);
		limit_times(prefix, time_ranges_same_until(&filter->times, time));
	}
	set_time(prefix, time);
}

void prefix_move(struct prefixes *prefixes, struct prefix *prefix, uint64_t time, uint64_t period)
{
	if (!prefix->layout)
		return;
	if ((period ^ prefix->period) & prefix->period_mask || time < prefix->earliest ||
	    time > prefix->latest)
		print_time_parts(prefixes, prefix, time, period);
	else
		set_time(prefix, time);
}

static struct auxflow_task task_of(const struct auxflow_context *context)
{
	return context->task ? *context->task : (struct auxflow_task){ 0 };
}

static void fill(struct prefixes *prefixes, struct prefix *prefix,
		 const struct auxflow_sample *sample)
{
	const struct layout *layout = &prefixes->printer->layouts[sample->event->index];
	const struct filter *filter = prefixes->filter;

	prefix->context = *sample->context;
	prefix->task = task_of(sample->context);
	prefix->event = sample->event;
	prefix->layout = prefixes->can_cache && !layout->plain ? layout : NULL;
	if (!prefix->layout)
		return;
	prefix->context_hidden = filter && !filter_passes_context(filter, sample->context);
	prefix->period_mask =
		prefixes->have_text && (layout->fields & FIELD(PERIOD)) ? UINT64_MAX : 0;
	prefix->text.length = 0;
	append_parts(prefixes, prefix, DEPENDS_ON_CONTEXT);
	prefix->fixed_length = prefix->text.length;
	print_time_parts(prefixes, prefix, sample->time, sample->period);
}

static bool fits_context(const struct prefix *prefix, const struct auxflow_context *context)
{
	const struct auxflow_context *known = &prefix->context;
	struct auxflow_task task = task_of(context);

	return known->task == context->task && known->pid == context->pid &&
	       known->tid == context->tid && known->cpu == context->cpu &&
	       known->machine_pid == context->machine_pid && known->vcpu == context->vcpu &&
	       prefix->task.thread == task.thread && prefix->task.comm == task.comm &&
	       prefix->task.pid == task.pid;
}

struct prefix *prefix_search(struct prefixes *prefixes, const struct auxflow_sample *sample)
{
	const struct auxflow_context *context = sample->context;
	uint32_t queue = (uint32_t)(context->cpu < 0 ? context->tid : context->cpu);
	/* A CPU goes back and forth between a guest and its host. */
	uint32_t way = 2 * sample->event->index + context->in_guest;
	struct prefix *prefix = &prefixes->slots[(queue + way * 67) % PREFIX_SLOTS];

	prefix->seen_as = context;
	if (prefix->event != sample->event || !fits_context(prefix, context))
		fill(prefixes, prefix, sample);
	return prefix;
}
