/* A dlfilter that keeps the branches from one function to another, and counts the rest. */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns; /* the host fills it in */
static unsigned long dropped;

int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	const struct perf_dlfilter_al *from = perf_dlfilter_fns.resolve_ip(ctx);
	const struct perf_dlfilter_al *to = perf_dlfilter_fns.resolve_addr(ctx);

	if (!from || !to || !from->sym || !to->sym || strcmp(from->sym, to->sym) != 0)
		return 0;
	dropped++;
	return 1;
}

int stop(void *data, void *ctx)
{
	printf("%lu branches stayed in their function\n", dropped);
	return 0;
}
