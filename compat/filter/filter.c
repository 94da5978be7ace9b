#include "filter/filter.h"

#include "perfdata/perfdata.h"
#include <private/host.h>
#include <private/image.h>
#include <stdlib.h>

#define AT(member) offsetof(struct filter_options, member)

static int apply_last(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	struct filter_options *options = target;

	options->has_last = true;
	return auxflow_parse_duration(value, &options->last, error);
}

/* The first so many are those of filter_window_group(). */
#define WINDOW_OPTIONS 2

static const struct option_spec specs[] = {
	{ 0, "last", OPTION_CALL, 0, "DURATION", "only the end of the trace, such as its last 50us",
	  apply_last },
	{ 0, "around", OPTION_STRING, AT(around), "FUNCTION[:N]",
	  "only the time of this function's slowest call, or of its N-th", NULL },
	{ 0, "time", OPTION_STRING, AT(time), "RANGES",
	  "only samples in START,STOP or 10%/2 or 10%-30%", NULL },
	{ 'C', "cpu", OPTION_STRING, AT(cpus), "CPUS", "only samples of these CPUs", NULL },
	{ 'c', "comms", OPTION_STRING, AT(comms), "NAMES",
	  "only samples of threads with these names", NULL },
	{ 0, "pid", OPTION_STRING, AT(pids), "PIDS", "only samples of these processes", NULL },
	{ 0, "tid", OPTION_STRING, AT(tids), "TIDS", "only samples of these threads", NULL },
	{ 0, "dsos", OPTION_STRING, AT(images), "FILES", "only samples in these binaries", NULL },
	{ 'S', "symbols", OPTION_STRING, AT(symbols), "SYMBOLS",
	  "only samples in these symbols or at these addresses", NULL },
	{ 0, "addr-range", OPTION_INTEGER, AT(address_range), "N",
	  "let an address in -S stand for N bytes", NULL },
};

struct option_group filter_options_group(struct filter_options *options)
{
	return (struct option_group){ specs, AUXFLOW_COUNT(specs), options };
}

struct option_group filter_window_group(struct filter_options *options)
{
	return (struct option_group){ specs, WINDOW_OPTIONS, options };
}

/* perf asks this only of the first event of each of the kernel's own types. */
static bool records_cpus(const struct auxflow_recording *recording)
{
	bool seen[PERF_TYPE_BREAKPOINT + 1] = { false };

	for (size_t i = 0; i < recording->event_count; i++) {
		const struct perf_event_attr *attr = recording->events[i]->attr;

		if (attr->type >= AUXFLOW_COUNT(seen) || seen[attr->type])
			continue;
		if (!(attr->sample_type & PERF_SAMPLE_CPU))
			return false;
		seen[attr->type] = true;
	}
	return true;
}

static int read_cpus(struct filter *filter, const char *text, const struct auxflow_source *source,
		     struct auxflow_error *error)
{
	uint32_t count = perfdata_cpu_count(source);

	if (!records_cpus(source->recording))
		return auxflow_fail(error, "the samples do not say on which CPU they were taken");
	filter->cpus = cpu_list_parse(text, count ? count : AUXFLOW_MAX_CPUS, error);
	return filter->cpus ? 0 : -1;
}

static int read_times(struct filter *filter, const struct filter_options *given,
		      const struct auxflow_source *source, struct auxflow_error *error)
{
	struct auxflow_time_range recorded;

	if (!perfdata_sample_times(source, &recorded.start, &recorded.end))
		recorded = (struct auxflow_time_range){ 0 };
	return time_ranges_parse(&filter->times, given->time, recorded, given->relative_time,
				 error);
}

int filter_init(struct filter *filter, const struct filter_options *given,
		const struct auxflow_source *source, struct auxflow_error *error)
{
	filter->address_range = given->address_range > 0 ? (uint64_t)given->address_range : 0;
	if (given->time && read_times(filter, given, source, error))
		return auxflow_fail_in(error, "--time");
	if (given->cpus && read_cpus(filter, given->cpus, source, error))
		return auxflow_fail_in(error, "--cpu");
	if (name_list_parse(&filter->comms, given->comms, error))
		return auxflow_fail_in(error, "--comms");
	if (number_set_parse(&filter->pids, given->pids, error))
		return auxflow_fail_in(error, "--pid");
	if (number_set_parse(&filter->tids, given->tids, error))
		return auxflow_fail_in(error, "--tid");
	if (name_list_parse(&filter->images, given->images, error))
		return auxflow_fail_in(error, "--dsos");
	if (name_list_parse(&filter->symbols, given->symbols, error) ||
	    number_set_take_addresses(&filter->addresses, &filter->symbols, error))
		return auxflow_fail_in(error, "--symbols");
	return 0;
}

void filter_free(struct filter *filter)
{
	time_ranges_free(&filter->times);
	free(filter->cpus);
	name_list_free(&filter->comms);
	name_list_free(&filter->images);
	name_list_free(&filter->symbols);
	number_set_free(&filter->pids);
	number_set_free(&filter->tids);
	number_set_free(&filter->addresses);
}

void filter_warn_unmatched(const struct filter *filter, const char *where)
{
	name_list_warn_unmatched(&filter->comms, "--comms", where);
	number_set_warn_unmatched(&filter->pids, "--pid", where);
	number_set_warn_unmatched(&filter->tids, "--tid", where);
	name_list_warn_unmatched(&filter->images, "--dsos", where);
	name_list_warn_unmatched(&filter->symbols, "--symbols", where);
	number_set_warn_unmatched(&filter->addresses, "--symbols", where);
}

bool filter_passes_cpu(const struct filter *filter, int32_t cpu)
{
	return !filter->cpus || cpu == -1 ||
	       ((uint32_t)cpu < AUXFLOW_MAX_CPUS && filter->cpus[cpu]);
}

static bool passes_id(const struct number_set *list, int32_t id)
{
	return !list->count || number_set_has(list, (uint64_t)id, 0);
}

bool filter_passes_task(const struct filter *filter, const struct auxflow_task *task)
{
	if (!task)
		return !filter->comms.given && !filter->pids.count && !filter->tids.count;
	return (!filter->comms.given || name_list_has(&filter->comms, task->comm)) &&
	       passes_id(&filter->pids, task->pid) && passes_id(&filter->tids, task->tid);
}

bool filter_passes_context(const struct filter *filter, const struct auxflow_context *context)
{
	return filter_passes_cpu(filter, context->cpu) && filter_passes_task(filter, context->task);
}

bool filter_passes_mode(const struct auxflow_context *context, uint8_t cpumode)
{
	return context->in_guest ||
	       (cpumode != PERF_RECORD_MISC_GUEST_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_USER);
}

bool filter_passes_image(const struct filter *filter, const struct auxflow_location *place)
{
	if (!filter->images.given || !place->map)
		return !filter->images.given;

	/* Both are looked up, so that each counts as matched. */
	bool has_short =
		name_list_has(&filter->images, auxflow_image_short_name(place->map->image));

	return name_list_has(&filter->images, auxflow_image_long_name(place->map->image)) ||
	       has_short;
}

bool filter_passes_symbol(const struct filter *filter, const struct auxflow_location *place,
			  uint64_t address)
{
	if (!filter->symbols.given || !place->map)
		return !filter->symbols.given;

	bool has_name = place->symbol &&
			name_list_has(&filter->symbols, auxflow_symbol_name(place->symbol));

	return number_set_has(&filter->addresses, address, filter->address_range) || has_name;
}

bool filter_passes_edge(const struct filter *filter, const struct auxflow_context *context,
			const struct auxflow_edge *edge)
{
	if (!filter_passes_mode(context, edge->cpumode))
		return false;
	if (!filter->images.given && !filter->symbols.given)
		return true;

	struct auxflow_location place = auxflow_locate(context, edge->cpumode, edge->from);

	return filter_passes_image(filter, &place) &&
	       filter_passes_symbol(filter, &place, edge->from);
}

bool filter_passes(const struct filter *filter, const struct auxflow_sample *sample)
{
	return time_ranges_contain(&filter->times, sample->time) &&
	       filter_passes_context(filter, sample->context) &&
	       filter_passes_edge(filter, sample->context, sample->edge);
}

static bool wants_context(const void *self, const struct auxflow_context *context)
{
	return filter_passes_context(self, context);
}

static bool wants_edge(const void *self, const struct auxflow_context *context,
		       const struct auxflow_edge *edge)
{
	return filter_passes_edge(self, context, edge);
}

const struct auxflow_filter *filter_share(struct filter *filter, struct auxflow_itrace *itrace)
{
	itrace->ranges = filter->times.items;
	itrace->range_count = filter->times.count;
	itrace->cpus = filter->cpus;
	filter->shared = (struct auxflow_filter){ .size = sizeof(filter->shared),
						  .self = filter,
						  .context = wants_context,
						  .edge = wants_edge };
	return &filter->shared;
}
