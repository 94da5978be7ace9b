/* The events that synthesizers declare. */
#include "session/internal.h"
#include "util/sized.h"

#include <private/host.h>

#define LONGEST_OWN_NAME 255

static uint64_t sample_type_for(const struct auxflow_session *session,
				const struct auxflow_event_spec *spec)
{
	const uint64_t inherited =
		PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER;
	const struct auxflow_itrace *itrace = session->options.itrace;
	const struct auxflow_trace *trace = &session->trace;
	uint64_t type = trace->event->attr->sample_type;

	type &= inherited | (trace->per_cpu ? PERF_SAMPLE_CPU : 0);
	type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | spec->sample_type;
	type |= trace->timeless ? 0 : PERF_SAMPLE_TIME;
	if (spec->has_stacks && itrace->callchain)
		type |= PERF_SAMPLE_CALLCHAIN;
	if (spec->has_stacks && itrace->last_branches)
		type |= PERF_SAMPLE_BRANCH_STACK;
	return type;
}

static const struct auxflow_event *declare(struct auxflow_session *session,
					   const struct auxflow_event_spec *spec,
					   struct auxflow_error *error)
{
	const struct perf_event_attr *traced = session->trace.event->attr;
	union {
		struct perf_event_attr attr;
		char padding[256];
	} padded = { .padding = { 0 } };
	struct perf_event_attr *attr = &padded.attr;
	uint64_t id = session->next_event_id++;

	attr->size = sizeof(*attr);
	attr->type = spec->type;
	attr->config = spec->config;
	attr->sample_period = spec->period;
	attr->sample_type = sample_type_for(session, spec);
	attr->read_format = traced->read_format;
	attr->exclude_user = traced->exclude_user;
	attr->exclude_kernel = traced->exclude_kernel;
	attr->exclude_hv = traced->exclude_hv;
	attr->exclude_host = traced->exclude_host;
	attr->exclude_guest = traced->exclude_guest;
	attr->sample_id_all = traced->sample_id_all;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;

	struct auxflow_event draft = { .name = spec->name,
				       .attr = attr,
				       .ids = &id,
				       .id_count = 1,
				       .fields = spec->fields,
				       .field_count = spec->field_count,
				       .synthesized = true };
	const struct auxflow_event *event =
		session->source->add_event(session->source, &draft, error);
	const struct auxflow_sink *sink = session->sink;

	return event && sink->add_event && sink->add_event(sink->self, event, error) < 0 ? NULL
											 : event;
}

static bool is_plain_name(const char *name)
{
	for (const char *at = name; at && *at; at++)
		if ((unsigned char)*at <= ' ')
			return false;
	return name && *name && strlen(name) <= LONGEST_OWN_NAME;
}

static int make_own(struct auxflow_session *session, struct auxflow_event_spec *spec,
		    struct auxflow_error *error)
{
	if (!is_plain_name(spec->name))
		return auxflow_fail(error,
				    "an own event needs a name of at most %d bytes, without spaces",
				    LONGEST_OWN_NAME);
	spec->type = AUXFLOW_TYPE_SYNTH;
	spec->config = AUXFLOW_FIRST_OWN_CONFIG + session->source->recording->event_count;
	spec->period += !spec->period;
	return 0;
}

static int check_fields(const struct auxflow_event_spec *spec, struct auxflow_error *error)
{
	if (spec->field_count && spec->type != AUXFLOW_TYPE_SYNTH)
		return auxflow_fail(error, "an event with fields needs the type AUXFLOW_TYPE_OWN");
	return auxflow_fields_check(spec->fields, spec->field_count, error);
}

const struct auxflow_event *auxflow_declare_sized_event(struct auxflow_session *session,
							const struct auxflow_event_spec *given,
							size_t size, struct auxflow_error *error)
{
	struct auxflow_event_spec spec = { 0 };

	if (!session->takes_events) {
		auxflow_fail(error, "only a synthesizer's create() may declare an event");
		return NULL;
	}
	if (sized_check(given, size, sizeof(spec), "auxflow_event_spec", error))
		return NULL;
	memcpy(&spec, given, size < sizeof(spec) ? size : sizeof(spec));
	if (spec.type == AUXFLOW_TYPE_OWN && make_own(session, &spec, error))
		return NULL;
	if (check_fields(&spec, error)) {
		auxflow_fail_in(error, spec.name ? spec.name : "an event");
		return NULL;
	}
	spec.sample_type |= spec.field_count ? PERF_SAMPLE_RAW : 0;
	return declare(session, &spec, error);
}
