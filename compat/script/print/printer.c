#include "script/print/printer.h"

#include "options/dialect.h"
#include <private/host.h>
#include <stdlib.h>

static bool any_event_has_callchain(const struct auxflow_recording *recording)
{
	for (size_t i = 0; i < recording->event_count; i++)
		if (recording->events[i]->attr->sample_type & PERF_SAMPLE_CALLCHAIN)
			return true;
	return false;
}

/* The select stage can count failures for a sample's own source line, but not for any others. */
static bool needs_lines_in_order(const struct printer *printer)
{
	const struct print_options *options = printer->options;
	uint64_t fields = fields_anywhere(&options->fields);

	if (options->per_event_dump || fields & FIELD(SRCCODE))
		return true;
	return printer->dialect->source_line_failures && fields & FIELD(SRCLINE) &&
	       (printer->callchains || fields & BRANCH_CODE_FIELDS || printer->common->reference);
}

static int lay_out(struct printer *printer, size_t count, struct auxflow_error *error)
{
	bool width_is_open = !atomic_load(&printer->name_printed);

	if (auxflow_grow(&printer->layouts, &printer->layout_capacity, count,
			 sizeof(*printer->layouts)))
		return auxflow_out_of_memory(error);
	printer->lines_in_order = needs_lines_in_order(printer);
	if (width_is_open)
		printer->name_width = 0;
	for (size_t i = 0; i < count; i++) {
		const char *name = printer->source->recording->events[i]->name;

		layout_init(&printer->layouts[i], printer, i);
		if (width_is_open && name && strlen(name) > printer->name_width)
			printer->name_width = strlen(name);
	}
	printer->layout_count = count;
	printer->generation++;
	return 0;
}

int printer_init(struct printer *printer, const struct common_options *common,
		 const struct print_options *options, const struct auxflow_source *source,
		 struct auxflow_error *error)
{
	const struct auxflow_recording *recording = source->recording;
	size_t count = recording->is_pipe ? 0 : recording->event_count;

	printer->common = common;
	printer->options = options;
	printer->dialect = common->dialect;
	printer->source = source;
	printer->fields = options->fields;
	printer->callchains =
		!options->hide_callchains && (!count || any_event_has_callchain(recording));
	if (name_list_parse(&printer->stop_symbols, options->stop_symbols, error))
		return auxflow_fail_in(error, "--stop-bt");
	if (name_list_parse(&printer->graph_functions, options->graph_functions, error))
		return auxflow_fail_in(error, "--graph-function");
	if (filter_init(&printer->filter, &options->filter, source, error) ||
	    fields_check_header(&printer->fields, source, count, printer->callchains, error))
		return -1;
	return lay_out(printer, count, error);
}

void printer_free(struct printer *printer)
{
	filter_free(&printer->filter);
	name_list_free(&printer->stop_symbols);
	name_list_free(&printer->graph_functions);
	free(printer->layouts);
}

int printer_update(struct printer *printer, struct auxflow_error *error)
{
	size_t count = printer->source->recording->event_count;

	for (size_t i = printer->layout_count; i < count; i++)
		if (fields_check_new_event(&printer->fields, printer->source, i,
					   printer->callchains, error))
			return -1;
	return lay_out(printer, count, error);
}
