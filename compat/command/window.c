#include "command/window.h"

#include "command/window_searches.h"
#include "perfdata/perfdata.h"
#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>

/* What the pass needs while it runs. */
struct pass {
	struct auxflow_source *source;
	struct filter filter;
	struct auxflow_itrace itrace;
	const char *decoders[MOST_PLUGINS];
	struct auxflow_module *search;
	struct auxflow_sink sink;
	uint64_t last_sample;
};

/* The user's synthesizers must not run twice, but the trace may need one of their decoders. */
static int keep_decoders(struct pass *pass, struct auxflow_session_options *options,
			 struct auxflow_error *error)
{
	size_t count = 0;

	for (size_t i = 0; i < options->plugin_count; i++) {
		struct auxflow_module *module = auxflow_module_open(options->plugins[i], error);

		if (!module)
			return -1;
		if (auxflow_module_plugin(module)->aux_type)
			pass->decoders[count++] = options->plugins[i];
		auxflow_module_close(module);
	}
	options->plugins = pass->decoders;
	options->plugin_count = count;
	return 0;
}

static int note_samples(void *self, struct auxflow_samples *samples, struct auxflow_error *error)
{
	struct pass *pass = self;

	for (const struct auxflow_sample *sample = samples->items;
	     sample < samples->items + samples->count; sample++)
		if (sample->kind == AUXFLOW_SAMPLE && sample->time != UINT64_MAX &&
		    sample->time > pass->last_sample && filter_passes(&pass->filter, sample))
			pass->last_sample = sample->time;
	return 0;
}

/* Looking at samples keeps the search on one thread, so it is done only once there are some. */
static int watch_for_samples(void *self, struct auxflow_session *session,
			     const struct auxflow_record *record, bool applied,
			     struct auxflow_error *error)
{
	if (record->type == PERF_RECORD_SAMPLE)
		((struct pass *)self)->sink.select = note_samples;
	return 0;
}

static int run_pass(struct pass *pass, const struct common_options *common,
		    struct auxflow_error *error)
{
	struct auxflow_session_options options = common_options_session(common);
	const struct auxflow_itrace *given = &common->itrace.values;

	pass->itrace = (struct auxflow_itrace){ .size = sizeof(pass->itrace),
						.timeless = given->timeless,
						.max_loops = given->max_loops };
	options.itrace = options.itrace ? &pass->itrace : NULL;
	options.source = pass->source;
	options.sink = &pass->sink;
	options.filter = filter_share(&pass->filter, &pass->itrace);
	options.command = pass->search;
	if (keep_decoders(pass, &options, error))
		return -1;

	struct auxflow_session *session = auxflow_session_create(&options, error);
	int result = session ? auxflow_session_run(session, error) : -1;

	auxflow_session_destroy(session);
	return result;
}

static bool is_file(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode);
}

/* A file in the format of a pipe has no second reader, but it can be opened twice. */
static struct auxflow_source *open_again(struct auxflow_source *source,
					 const struct common_options *common,
					 struct auxflow_error *error)
{
	return source->reopen ? source->reopen(source, error)
			      : common_options_open(common, &(struct perfdata_options){ 0 }, error);
}

static int search_recording(struct search *search, const struct filter_options *given,
			    const struct common_options *common, struct auxflow_source *source,
			    struct auxflow_error *error)
{
	struct pass pass = {
		.sink = { .size = sizeof(pass.sink),
			  .self = &pass,
			  .record = search->function ? NULL : watch_for_samples },
	};
	int result = -1;

	if ((pass.source = open_again(source, common, error)) &&
	    (pass.search = search_open(search, error)) &&
	    !filter_init(&pass.filter, given, source, error))
		result = run_pass(&pass, common, error);
	if (pass.last_sample > search->found.end)
		search->found.end = pass.last_sample;
	filter_free(&pass.filter);
	auxflow_module_close(pass.search);
	if (pass.source)
		pass.source->close(pass.source);
	return result;
}

/* Cuts ":N" off the name. A C++ name has colons too, but only in pairs. */
static int split_number(char *function, uint64_t *number, struct auxflow_error *error)
{
	char *colon = strrchr(function, ':');
	int64_t value;

	if (!colon || colon == function || colon[-1] == ':' ||
	    colon[1 + strspn(colon + 1, "-0123456789")])
		return 0;
	if (!parse_decimal(colon + 1, 1, INT64_MAX, &value))
		return auxflow_fail(error, "--around: calls are counted from 1, so '%s' is none",
				    colon + 1);
	*colon = '\0';
	*number = (uint64_t)value;
	return 0;
}

static void say_which_call(const struct search *search)
{
	fprintf(stderr, "auxflow: that call%s is in thread %d, at --time %s\n",
		search->is_partial ? ", which was not seen whole," : "", search->tid,
		time_range_text(search->found).text);
}

static int find_call(struct auxflow_time_range *window, const struct filter_options *given,
		     const struct common_options *common, struct auxflow_source *source,
		     struct auxflow_error *error)
{
	char *function = strdup(given->around);
	struct search search = { .function = function };
	int result = function ? split_number(function, &search.number, error)
			      : auxflow_out_of_memory(error);

	if (!result)
		result = search_recording(&search, given, common, source, error);
	/* Reading debug information is slow, so it is left for a name that is no symbol. */
	if (search.is_unknown) {
		search = (struct search){ .function = function,
					  .number = search.number,
					  .inlines = true };
		result = search_recording(&search, given, common, source, error);
	}
	free(function);
	if (result)
		return -1;
	if (!search.found.end)
		return auxflow_fail(error, "%s: --around needs a trace with a clock",
				    source->recording->path);
	if (!common->quiet)
		say_which_call(&search);
	*window = search.found;
	return 0;
}

static int find_end(struct auxflow_time_range *window, const struct filter_options *given,
		    const struct common_options *common, struct auxflow_source *source,
		    struct auxflow_error *error)
{
	struct search search = { 0 };

	if (search_recording(&search, given, common, source, error))
		return -1;
	if (!search.found.end)
		return auxflow_fail(error, "%s: --last found nothing with a time in it",
				    source->recording->path);
	window->start = search.found.end > given->last ? search.found.end - given->last : 1;
	return 0;
}

int window_find(struct auxflow_time_range *window, const struct filter_options *given,
		const struct common_options *common, struct auxflow_source *source,
		struct auxflow_error *error)
{
	if (!given->has_last && !given->around)
		return 0;
	if (given->has_last && given->around)
		return auxflow_fail(error, "choose --last or --around, not both");
	if (!source->reopen && !is_file(common->input))
		return auxflow_fail(error,
				    "%s: %s reads the recording twice, so save it in a file first",
				    source->recording->path, given->around ? "--around" : "--last");
	return (given->around ? find_call : find_end)(window, given, common, source, error);
}

int window_narrow(struct filter *filter, const struct filter_options *given,
		  const struct common_options *common, struct auxflow_source *source,
		  struct auxflow_error *error)
{
	struct auxflow_time_range window = { 0 };

	if (window_find(&window, given, common, source, error))
		return -1;
	return window.start && time_ranges_narrow(&filter->times, window)
		       ? auxflow_out_of_memory(error)
		       : 0;
}
