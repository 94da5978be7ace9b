#include "cli/viewer/window.h"

#include "command/window.h"
#include "perfdata/perfdata.h"

#include <string.h>

/* How many words from this one on make up one of the options. Short forms may be perf's own. */
static int window_option_length(char *const *words)
{
	static const char *const names[] = { "--last", "--around" };
	size_t length = strcspn(words[0], "=");

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (length == strlen(names[i]) && !strncmp(words[0], names[i], length))
			return words[0][length] || !words[1] ? 1 : 2;
	return 0;
}

int viewer_take_window(struct filter_options *window, char **argv, struct auxflow_error *error)
{
	const struct option_group groups[] = { filter_window_group(window), { 0 } };
	bool among_options = true;
	int kept = 1;

	for (int next = 1; argv[next];) {
		among_options = among_options && strcmp(argv[next], "--");

		int length = among_options ? window_option_length(argv + next) : 0;

		if (!length)
			argv[kept++] = argv[next++];
		else if (options_parse(groups, "", length + 1, argv + next - 1, error) < 0)
			return -1;
		next += length;
	}
	argv[kept] = NULL;
	return kept;
}

static int write_times(struct auxflow_text *text, const struct time_ranges *times,
		       struct auxflow_error *error)
{
	for (size_t i = 0; i < times->count; i++)
		auxflow_text_printf(text, "%s%s", i ? " " : "",
				    time_range_text(times->items[i]).text);
	auxflow_text_append(text, "", 1);
	return text->failed ? auxflow_out_of_memory(error) : 0;
}

int viewer_find_window(const struct viewer_request *request, struct filter_options window,
		       struct auxflow_text *times, struct auxflow_error *error)
{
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
