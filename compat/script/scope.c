#include "script/scope.h"

#include "perfdata/perfdata.h"
#include "python/installed.h"

#include <private/host.h>

#define USER_STACK_SAMPLES (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN)

static bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), wanted = strlen(suffix);

	return length >= wanted && !strcasecmp(text + length - wanted, suffix);
}

static bool names_perl(const char *text)
{
	return text && (has_suffix(text, ".pl") || !strncasecmp(text, "perl:", 5) ||
			!strncasecmp(text, "pl:", 3) || !strcasecmp(text, "perl") ||
			!strcasecmp(text, "pl"));
}

const char *foreign_command(const struct script_options *options)
{
	const struct extension_options *extensions = &options->extensions;
	const char *operand = extensions->script ? NULL : extensions->operands[0];

	if (names_perl(extensions->script) || names_perl(extensions->generate) ||
	    names_perl(operand))
		return "running Perl";
	/* "record", and a name without a language, start a recording. */
	if (operand && !asks_for_report(extensions->operands) && !extensions->list_scripts)
		return "recording for one of perf's installed scripts";
	return NULL;
}

void warn_of_job_left_out(const char *job, const char *input)
{
	auxflow_warn("%s is left out: only perf does that, and it is not run on %s", job, input);
}

uint32_t aux_type_of(const struct auxflow_record *info)
{
	uint32_t type;

	memcpy(&type, info->bytes + sizeof(struct perf_event_header), sizeof(type));
	return type;
}

uint32_t find_aux_type(struct auxflow_source *source)
{
	struct auxflow_error ignored;
	struct auxflow_record record;
	uint32_t type = 0;

	if (!source->reopen || !perfdata_has_feature(source, PERFDATA_AUXTRACE))
		return 0;

	struct auxflow_source *ahead = source->reopen(source, &ignored);

	if (!ahead)
		return 0;
	while (!type && ahead->next(ahead, &record, &ignored) > 0 &&
	       record.type != PERF_RECORD_SAMPLE)
		if (record.type == AUXFLOW_RECORD_AUXTRACE_INFO)
			type = aux_type_of(&record);
	ahead->close(ahead);
	return type;
}

const char *foreign_event_job(const struct script_options *options,
			      const struct auxflow_event *event)
{
	const struct perf_event_attr *attr = event->attr;
	const struct type_fields *type = &options->print.fields.types[event_type(event)];
	bool prints_chain =
		!options->print.hide_callchains && ((type->shown & FIELD(IP)) || !type->changed);

	if (prints_chain && (attr->sample_type & USER_STACK_SAMPLES) == USER_STACK_SAMPLES)
		return "DWARF unwinding";
	if (prints_chain && options->stitch_lbr &&
	    (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		return "stitching LBR call chains";
	if (type->shown & FIELD(METRIC))
		return "computing metrics";
	if ((type->shown & FIELD(BRCNTR)) && (attr->branch_sample_type & BRANCH_SAMPLE_COUNTERS))
		return "printing branch counters";
	return NULL;
}

const char *foreign_job(const struct script_options *options, struct auxflow_source *source,
			bool *has_trace)
{
	const struct auxflow_recording *recording = source->recording;
	uint32_t aux_type = options->common.itrace.disabled ? 0 : find_aux_type(source);
	const char *job = NULL;

	*has_trace = aux_type && (options->common.plugin_count || auxflow_has_decoder(aux_type));
	if (aux_type && !*has_trace)
		return "reading AUX data that no plugin claims";
	if (perfdata_has_feature(source, PERFDATA_STAT))
		return "printing the counts of perf stat";
	for (size_t i = 0; !job && i < recording->event_count; i++)
		job = foreign_event_job(options, recording->events[i]);
	return job;
}
