/* Does at its Nth sample what its two arguments, TRICK and N, say. It keeps every sample. */
#include <errno.h>
#include <perf/perf_dlfilter.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNTOUCHED 0x5a

struct perf_dlfilter_fns perf_dlfilter_fns;

static const char *trick, *kept_name;
static long countdown;

static int is(const char *name)
{
	return !strcmp(trick, name);
}

int start(void **data, void *ctx)
{
	int count;
	char **words = perf_dlfilter_fns.args(ctx, &count);

	trick = words[0];
	countdown = atol(words[1]);
	return is("fail-start") ? -ENOENT : 0;
}

/* Prints how many bytes were written, and the size afterwards. */
static void resolve_with_size(void *ctx, __u64 address, __u32 size)
{
	union {
		struct perf_dlfilter_al al;
		unsigned char bytes[256];
	} place;
	size_t written = sizeof(place);

	memset(&place, UNTOUCHED, sizeof(place));
	place.al.size = size;
	perf_dlfilter_fns.resolve_address(ctx, address, &place.al);
	while (place.bytes[written - 1] == UNTOUCHED)
		written--;
	printf("wrote %zu of %u\n", written, place.al.size);
}

/* Finds the end of the map by asking, then reads across it. */
static void read_across_end(void *ctx, __u64 address)
{
	unsigned char across[16], before[16];
	__u64 page = address & ~0xfffULL;

	while (perf_dlfilter_fns.object_code(ctx, page + 0x1000, before, 1) == 1)
		page += 0x1000;

	int count = perf_dlfilter_fns.object_code(ctx, page + 0x1000 - 5, across, sizeof(across));

	perf_dlfilter_fns.object_code(ctx, page + 0x1000 - 16, before, sizeof(before));
	printf("read %d, %s\n", count, memcmp(across, before + 11, 5) ? "wrong" : "right");
}

int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	return is("fail-early") && countdown == 1 ? -1 : 0;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	if (--countdown)
		return 0;
	printf("%s\n", trick);
	if (is("exit"))
		exit(7);
	if (is("keep-name"))
		kept_name = perf_dlfilter_fns.resolve_ip(ctx)->dso;
	if (is("map-end"))
		read_across_end(ctx, sample->ip);
	for (__u32 size = 16; is("sizes") && size < 200; size += 64)
		resolve_with_size(ctx, sample->ip, size);
	for (int i = 0; is("flood") && i < 50000; i++)
		printf("%d\n", i);
	if (is("flush"))
		printf("descriptor %d, flushed %d\n", fileno(stdout), fflush(stdout));
	return is("fail") ? -EINVAL : 0;
}

int stop(void *data, void *ctx)
{
	printf("stop %s\n", kept_name ? kept_name : "");
	return is("fail-stop") ? -EIO : 0;
}
