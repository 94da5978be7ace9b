/* Loading, starting and stopping a dlfilter. */
#include "dlfilter/exit_trap.h"
#include "dlfilter/host.h"
#include <auxflow/output.h>
#include <dlfcn.h>
#include <private/host.h>
#include <stdlib.h>

int dlfilter_fail(const struct dlfilter *filter, const char *function, int code,
		  struct auxflow_error *error)
{
	/* Filters return -1 for anything, and otherwise mostly a negated errno. */
	const char *meaning = code < -1 && code > INT_MIN ? strerrordesc_np(-code) : NULL;

	return auxflow_fail(error, "dlfilter %s: %s() returned %d%s%s", filter->path, function,
			    code, meaning ? ": " : "", meaning ? meaning : "");
}

static int fail_to_load(const struct dlfilter *filter, struct auxflow_error *error)
{
	const char *reason = dlerror();
	size_t length = strlen(filter->path);

	if (!strncmp(reason, filter->path, length) && !strncmp(reason + length, ": ", 2))
		reason += length + 2;
	return auxflow_fail(error, "dlfilter %s: %s", filter->path, reason);
}

static enum capture_mode before_the_samples(const struct dlfilter *filter)
{
	return filter->options.shard > 1 ? CAPTURE_DROP : CAPTURE_PASS;
}

/* Only the last shard has seen them all. */
static enum capture_mode after_the_samples(const struct dlfilter *filter)
{
	return filter->options.shard < filter->options.shard_count ? CAPTURE_DROP : CAPTURE_PASS;
}

static int load(struct dlfilter *filter, struct auxflow_error *error)
{
	/* dlopen() would take an empty name for the program itself. */
	if (!*filter->options.name)
		return auxflow_fail(error, "--dlfilter: the name is empty");
	/* C++ binds std::cout to the stream that it finds now. */
	capture_divert(filter->capture, before_the_samples(filter));
	filter->library = dlopen(filter->path, RTLD_NOW);
	capture_restore(filter->capture);
	if (!filter->library)
		return fail_to_load(filter, error);
	if (auxflow_output_check("-", error))
		return -1;

	struct dlfilter_services *services = dlsym(filter->library, "perf_dlfilter_fns");

	if (services)
		*services = dlfilter_services;
	filter->hooks[DLFILTER_EARLY] = dlsym(filter->library, "filter_event_early");
	filter->hooks[DLFILTER_LATE] = dlsym(filter->library, "filter_event");
	if (!filter->hooks[DLFILTER_EARLY] && !filter->hooks[DLFILTER_LATE])
		auxflow_warn("dlfilter %s: it has neither filter_event() nor filter_event_early()",
			     filter->path);
	return 0;
}

struct dlfilter *dlfilter_open(const struct dlfilter_options *options, struct auxflow_error *error)
{
	struct dlfilter *filter = calloc(1, sizeof(*filter));
	struct auxflow_error ignored;

	if (!filter) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	filter->options = *options;
	filter->exit_status = -1;
	filter->shown.size = sizeof(filter->shown);
	dlfilter_find(options->name, filter->path);
	filter->capture = capture_create();
	if (!filter->capture || places_init(&filter->places, options->long_image_names))
		auxflow_out_of_memory(error);
	else if (!load(filter, error))
		return filter;
	dlfilter_close(filter, &ignored);
	return NULL;
}

int dlfilter_start(struct dlfilter *filter, struct auxflow_error *error)
{
	dlfilter_starter *start = dlsym(filter->library, "start");

	filter->started = true;
	capture_divert(filter->capture, before_the_samples(filter));

	int code = start ? start(&filter->data, filter) : 0;

	capture_restore(filter->capture);
	/* Lines of samples do not go through stdio, but what is printed around a script does. */
	if (!filter->options.beside_script)
		fflush(stdout);
	if (code)
		return dlfilter_fail(filter, "start", code, error);
	return exit_trap_install() ? 0 : auxflow_out_of_memory(error);
}

/* As in perf, this follows even a start() that failed. */
static int stop(struct dlfilter *filter, struct auxflow_error *error)
{
	dlfilter_stopper *stopper = dlsym(filter->library, "stop");
	int code = stopper ? stopper(filter->data, filter) : 0;

	return code < 0 ? dlfilter_fail(filter, "stop", code, error) : 0;
}

static int unload(struct dlfilter *filter, struct auxflow_error *error)
{
	capture_divert(filter->capture, after_the_samples(filter));

	int result = filter->started && filter->exit_status < 0 ? stop(filter, error) : 0;

	dlclose(filter->library);
	capture_restore(filter->capture);
	return result;
}

int dlfilter_close(struct dlfilter *filter, struct auxflow_error *error)
{
	if (!filter)
		return 0;

	int result = filter->library ? unload(filter, error) : 0;

	if (filter->capture)
		capture_free(filter->capture);
	source_lines_free(&filter->source_lines);
	places_free(&filter->places);
	free(filter);
	return result;
}
