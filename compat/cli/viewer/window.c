#include "cli/viewer/window.h"

#include "command/window.h"
#include "perfdata/perfdata.h"

static int write_times(struct auxflow_text *text, const struct time_ranges *times,
		       struct auxflow_error *error)
{
	for (size_t i = 0; i < times->count; i++)
		auxflow_text_printf(text, "%s%s", i ? " " : "",
				    time_range_text(times->items[i]).text);
	auxflow_text_append(text, "", 1);
	return text->failed ? auxflow_out_of_memory(error) : 0;
}

int viewer_find_window(const struct viewer_request *request, struct auxflow_text *times,
		       struct auxflow_error *error)
{
	struct filter_options window = request->window;
	struct auxflow_source *source =
		common_options_open(&request->common, &(struct perfdata_options){ 0 }, error);
	struct filter filter = { 0 };

	if (!source)
		return -1;
	window.time = request->filter.time;
	window.cpus = request->filter.cpus;
	window.comms = request->comms;
	window.pids = request->pids;
	window.tids = request->tids;

	bool failed = filter_init(&filter, &window, source, error) ||
		      window_narrow(&filter, &window, &request->common, source, error) ||
		      write_times(times, &filter.times, error);

	filter_free(&filter);
	source->close(source);
	return failed ? -1 : 0;
}
