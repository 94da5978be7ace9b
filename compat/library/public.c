/* What libauxflow-perfdata exports. It behaves as the default dialect, whatever the environment. */
#include "options/dialect.h"
#include "options/itrace.h"
#include "perfdata/perfdata.h"
#include <auxflow/perfdata.h>

struct auxflow_source *auxflow_perfdata_open(const char *path, uint32_t flags,
					     struct auxflow_error *error)
{
	const struct perfdata_options options = { .unordered = flags & AUXFLOW_PERFDATA_UNORDERED,
						  .guests = flags & AUXFLOW_PERFDATA_GUESTS };

	if (!(flags & ~(AUXFLOW_PERFDATA_UNORDERED | AUXFLOW_PERFDATA_GUESTS)))
		return perfdata_open(path, &options, error);
	auxflow_fail(error, "%s: this release does not know the flags %#x", path, flags);
	return NULL;
}

int auxflow_perfdata_itrace(struct auxflow_itrace *itrace, const char *letters,
			    struct auxflow_error *error)
{
	struct itrace_option option = { 0 };
	size_t size = itrace->size;

	if (size < sizeof(size))
		return auxflow_fail(error, "struct auxflow_itrace gives %zu as its size", size);
	if ((letters && itrace_option_apply(&option, letters, false, error)) ||
	    itrace_option_finish(&option, dialect_default(), error))
		return -1;
	option.values.size = size;
	memset(itrace, 0, size);
	memcpy(itrace, &option.values, size < sizeof(*itrace) ? size : sizeof(*itrace));
	return 0;
}
