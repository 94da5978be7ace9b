/*
 * Turns --last and --around into times. That takes a pass of its own over the recording, before the
 * command's session is created.
 */
#ifndef COMPAT_COMMAND_WINDOW_H
#define COMPAT_COMMAND_WINDOW_H

#include "filter/filter.h"
#include "options/common.h"

/*
 * Sets *@window, whose start is never zero, if one of those options is @given. It looks only at
 * what the other filters let pass, and leaves @source unread.
 */
int window_find(struct auxflow_time_range *window, const struct filter_options *given,
		const struct common_options *common, struct auxflow_source *source,
		struct auxflow_error *error);

/* Does that, and narrows the times of @filter to the window. */
int window_narrow(struct filter *filter, const struct filter_options *given,
		  const struct common_options *common, struct auxflow_source *source,
		  struct auxflow_error *error);

#endif
